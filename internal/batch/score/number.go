package score

import (
	"math/big"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// A figure is a number in a text.
type figure struct {
	quantity
	written string
	// before and after are the text on each side of it.
	before, after string
}

var (
	notation = strings.NewReplacer("−", "-", "–", "-", "{,}", ",", `\dfrac`, `\frac`, `\tfrac`, `\frac`, `\left`, "", `\right`, "",
		`\displaystyle`, "", "√", `\sqrt`, "π", `\pi `, "×", `\times `, "·", `\cdot `, "÷", "/", `\%`, "%", "€", "", "£", "", "¥", "",
		`^\circ`, "°", `^{\circ}`, "°", `\degree`, "°", "½", " 1/2", "¼", " 1/4", "¾", " 3/4", "²", "^2", "³", "^3")
	plainRoot   = lazy.Regexp(`(^|[^\\\pL])(sqrt\(|pi\b)`)
	spaces      = lazy.Regexp(`[ \t]{2,}`)
	powerOfUnit = lazy.Regexp(`(^|[^\\\pL])(\pL+)\^(?:[-+]?\d+|[{(] *[-+]?\d+ *[})])|\b([kcm]?m)[23]\b`)

	formulaStart = lazy.Regexp(`[-\d(]|\B\.\d|\\(?:frac|sqrt|pi\b)`)
	// A number beside one of these is part of something else, such as 3x, 3!, x + 3, log 3 or a bound.
	partBefore = lazy.Regexp(`(?:[\pL\d)}] ?[+^] ?|\\(?:pm|mp|[lg]eq?|neq?|log|ln|sin|cos|tan|exp|times|cdot|binom)[ ({]*|[±≤≥≠<] ?|[\pL\d] ?> ?|\b(?:log|ln|sin|cos|tan) ?|\b(?i:more|less|greater|fewer) than |\pL-)$`)
	partAfter  = lazy.Regexp(`^(?:!|[abciknxyz]\b| ?\+ ?[a-z\\]\b| ?\\(?:pm|log|ln|sin|cos|tan))`)
	denial     = lazy.Regexp(`(?i)(?:\bnot|n't|\brather than|\binstead of) $`)
	hedge      = lazy.Regexp(`(?i)^,? or (?:maybe |perhaps |possibly )?$`)
	negative   = lazy.Regexp(`(?i)\bnegative (\d)`)
	// Without a currency, these letters may be units, such as kelvin.
	shortAmount = lazy.Regexp(`\$\d[\d.,]*[kKMB]\b`)
	longAmount  = strings.NewReplacer("k", " thousand", "K", " thousand", "M", " million", "B", " billion")
)

// tail returns enough of a text's end for the patterns that look at what comes before a match.
func tail(text string) string { return text[max(0, len(text)-24):] }

func inNotation(text string) string {
	text = plainRoot().ReplaceAllString(notation.Replace(withoutMarkup(text)), `$1\$2`)
	return spaces().ReplaceAllString(text, " ")
}

// figures returns the numbers of a text in their order, without those that it denies.
func figures(text string) (found []figure) {
	text = negative().ReplaceAllString(shortAmount().ReplaceAllStringFunc(text, longAmount.Replace), "-$1")
	text = powerOfUnit().ReplaceAllString(inNotation(text), "$1$2$3")
	for at := 0; ; {
		next := formulaStart().FindStringIndex(text[at:])
		if next == nil {
			return found
		}
		at += next[0]
		f := formula{text: text[at:]}
		q, ok := f.sum()
		// A dash that follows a letter or a digit is no sign.
		if !ok || text[at] == '-' && at > 0 && isWordByte(text[at-1]) {
			at++
			continue
		}
		one := figure{quantity: q, written: text[at : len(text)-len(f.text)], before: text[:at], after: f.text}
		one.void = q.void || partBefore().MatchString(tail(one.before)) || partAfter().MatchString(one.after)
		if !denial().MatchString(tail(one.before)) {
			found = append(found, one)
		}
		at += len(one.written)
	}
}

func isWordByte(b byte) bool {
	return b >= '0' && b <= '9' || b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z'
}

func between(first, second figure) string {
	return second.before[len(first.before)+len(first.written):]
}

// committed returns the figure at an index, which is void if it is one of several that are offered, or the end of a range.
func committed(all []figure, i int) figure {
	chosen, last := all[i], i
	for last+1 < len(all) && between(all[last], all[last+1]) == ", " {
		last++
	}
	for j := max(1, i); j <= min(last+1, len(all)-1); j++ {
		link := between(all[j-1], all[j])
		isRange := link == " and " && strings.HasSuffix(strings.ToLower(tail(all[j-1].before)), "between ")
		if isRange || hedge().MatchString(link) && !all[j-1].equals(all[j].quantity) {
			chosen.void = true
		}
	}
	return chosen
}

var (
	leadIn = lazy.Regexp(`(?i)^(?:[ :"'*_~≈+\[]|\\approx|about|approximately|roughly|exactly|therefore|thus|indeed|simply|equal to|[a-z]\w* ?=)*$`)
	// equation matches what links the steps of a calculation such as 9 eggs * 2 = 18.
	equation      = lazy.Regexp(`^!?(?:[ \pL%]{0,12}(?:[-+*/=]|\\times|\\cdot) ?| x )$`)
	emphasis      = lazy.Regexp(`\*\*([^*\n]+)\*\*(:?)`)
	remark        = lazy.Regexp(`(?:\s\([^()]*\pL[^()]*\)|[\s.]\[\d\d?\])[.\s]*$`)
	firstSentence = lazy.Regexp(`^(?:[^.(]|\.\d)*`)
	valueSign     = lazy.Regexp(`^.*(?:=|≈|\\approx)`)
)

// exclamation matches a mark that ends a sentence, and so is no factorial. After one digit
// from 3 to 9 it may well be either, so there it stays, and makes the number void.
var exclamation = lazy.Regexp(`([\d.,$]\d|[^3-9\\!])!+([*_"']*(?:[ \t\r]*(?:\n|$)|\s+[^\s\p{Ll}=+*/×·\\$]))`)

// readNumber returns the number that a reply gives as its answer: the one that it boxes,
// states or stresses, or else its last. If that one is void, no other takes its place.
func readNumber(reply string) (figure, bool) {
	if content, boxed := boxedAnswer(reply); boxed {
		return onlyNumber(valueSign().ReplaceAllString(content, ""))
	}
	reply = exclamation().ReplaceAllString(reply, "$1.$2")
	for _, s := range statements(reply) {
		if stated, found := s.number(); found {
			return stated, !stated.void
		}
	}
	last, found := concludingNumber(reply)
	return last, found && !last.void
}

// onlyNumber reads a text that is one number, perhaps with a unit.
func onlyNumber(text string) (figure, bool) {
	all := figures(text)
	if len(all) != 1 {
		return spelledNumber(text)
	}
	return all[0], !all[0].void && !strings.ContainsAny(all[0].before, `-+\`)
}

var (
	listMarker = lazy.Regexp(`(?m)^[ \t*]*\(?\d\d?[.)]\** +`)
	firstItem  = lazy.Regexp(`^[ *]*\(?1([.)])\** +(([-$*]*\d)?.*)`)
	secondItem = lazy.Regexp(`(?m)^[ \t*]*\(?2[.)]\** `)
)

// number reads a statement, which may be a numbered list. Several items are steps that lead to the answer.
func (s statement) number() (figure, bool) {
	item := firstItem().FindStringSubmatch(s.text)
	if item == nil {
		return s.numberInLine()
	}
	mark, text, startsWithNumber := item[1], item[2], item[3] != ""
	if secondItem().MatchString(s.below) {
		last, found := concludingNumber(text + listMarker().ReplaceAllString(s.below, ""))
		last.void = last.void || !found
		return last, true
	}
	// In "Answer: 1. That took 2 steps", the 1 is the answer.
	if (s.startsLine || mark == ")" || startsWithNumber) && len(figures(text)) > 0 {
		s.text, s.labelled = text, true
	}
	return s.numberInLine()
}

func (s statement) numberInLine() (figure, bool) {
	all := figures(s.text)
	// Asterisks at the start close the label's own bold type.
	sentence := firstSentence().FindString(strings.TrimLeft(s.text, "*"))
	stressed := stressedIn(sentence)
	switch {
	case len(all) == 0:
		return spelledNumber(s.text)
	case s.labelled && len(stressed) == 1 && !strings.Contains(sentence, " or "):
		return stressed[0], true
	case leadIn().MatchString(all[0].before):
		return resultOf(all), true
	case s.labelled:
		return concludingNumber(s.text)
	}
	return figure{}, false
}

// resultOf returns the first figure, or the result of the calculation that it starts.
func resultOf(all []figure) figure {
	result := 0
	for i := 1; i < len(all) && equation().MatchString(between(all[i-1], all[i])); i++ {
		if strings.Contains(between(all[i-1], all[i]), "=") {
			result = i
		}
	}
	chosen := committed(all, result)
	// A range, or a difference that is left undone, is not one number.
	if result+1 < len(all) && slices.Contains([]string{"-", " to "}, between(all[result], all[result+1])) {
		chosen.void = true
	}
	return chosen
}

// stressedIn returns the numbers that a line has in bold, outside of its headings.
func stressedIn(line string) (stressed []figure) {
	for _, bold := range emphasis().FindAllStringSubmatch(line, -1) {
		isHeading := bold[2] != "" || strings.HasSuffix(bold[1], ":")
		if !isHeading {
			stressed = append(stressed, figures(bold[1])...)
		}
	}
	return stressed
}

// concludingNumber returns the one number that the last line stresses, or else the text's last.
func concludingNumber(text string) (figure, bool) {
	if stressed := stressedIn(lastLine(text)); len(stressed) == 1 {
		return stressed[0], true
	}
	// A closing remark or a citation in brackets explains the number before it.
	all := figures(remark().ReplaceAllString(text, ""))
	if len(all) == 0 {
		all = figures(text)
	}
	if len(all) == 0 {
		return spelledNumber(text)
	}
	return committed(all, len(all)-1), true
}

var (
	smallNumbers = strings.Fields("zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen")
	tens         = strings.Fields("twenty thirty forty fifty sixty seventy eighty ninety")
)

// spelledNumber reads a text that is only the name of a number below 100. Within
// a sentence such a word is too often something else, as in "no one knows".
func spelledNumber(text string) (figure, bool) {
	name := strings.TrimSuffix(fold(withoutMarkup(text)), ".")
	first, second, compound := strings.Cut(strings.ReplaceAll(name, " ", "-"), "-")
	value, ten, unit := slices.Index(smallNumbers, name), slices.Index(tens, first), slices.Index(smallNumbers[1:10], second)
	if ten >= 0 && (!compound || unit >= 0) {
		value = 20 + 10*ten + unit + 1
	}
	return figure{quantity: exactly(big.NewRat(int64(value), 1)), written: name}, value >= 0
}

package score

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Letter returns that of the choice at an index.
func Letter(index int) string { return string(rune('A' + index)) }

// A ballot reads which of a question's choices a reply picks.
type ballot struct {
	// texts are the choices, folded. If they are not known, every letter is allowed.
	texts []string
	// cased keeps their letter case, which alone tells Co from CO.
	cased []string
}

// picks are letters in their order, each once.
type picks []string

func (p picks) with(letter string) picks {
	return slices.Compact(slices.Sorted(slices.Values(append(p, letter))))
}

func trimChoice(text string) string { return strings.Trim(withoutMarkup(text), ` ."'*`) }

func foldChoice(text string) string { return fold(trimChoice(text)) }

var (
	firstPerson = lazy.Regexp(`(?i)\bI(?:'d|'ll| would| will)? (?:choose|chose|pick|select|go with)\b:? *(.+)|^(?:option|choice|letter): *(.+)`)
	noneFits    = lazy.Regexp(`(?i)^[*_ ]*none of (?:these|them|the (?:above|options|choices))\b`)
	declared    = lazy.Regexp(`\b([A-Z])\)?(?: \([^()]*\))? is (?:the )?(?:correct|right|best|answer)\b`)
)

// readChoices returns the letters that a reply picks. The surest signs are tried first:
// a box, a stated answer, a letter by itself, and then the only choice that it names.
func readChoices(reply string, choices []string) picks {
	var b ballot
	for _, choice := range choices {
		b.texts, b.cased = append(b.texts, foldChoice(choice)), append(b.cased, trimChoice(choice))
	}
	if content, boxed := Boxed(reply); boxed {
		if picked := b.leading(content); picked != nil {
			return picked
		}
	}
	for _, s := range statements(reply) {
		picked := b.leading(s.text)
		if picked == nil && noneFits().MatchString(s.text) {
			return nil
		}
		if picked == nil && s.labelled {
			picked = b.named(withoutMarkup(s.text))
		}
		if picked != nil {
			return picked
		}
	}
	return b.unstated(withoutMarkup(reply))
}

func (b ballot) unstated(reply string) picks {
	for _, said := range slices.Backward(firstPerson().FindAllStringSubmatch(reply, -1)) {
		if picked := b.leading(said[1] + said[2]); picked != nil {
			return picked
		}
	}
	if picked := b.lettersAt(declared(), reply); picked != nil {
		return picked
	}
	// Several lines that start with a letter go through the choices, unless a last one holds nothing else.
	var heads picks
	for line := range strings.Lines(reply) {
		for _, letter := range b.leading(line) {
			heads = heads.with(letter)
		}
	}
	first, last := firstLine(reply), lastLine(reply)
	switch {
	case len(heads) > 1 && len(first) <= len("(A).") && len(last) <= len("(A)."):
		return heads
	case len(last) <= len("(A).") && b.leading(last) != nil:
		return b.leading(last)
	case len(first) <= len("(A).") && b.leading(first) != nil:
		return b.leading(first)
	case heads != nil && (b.leading(first) != nil || b.leading(last) != nil):
		return heads
	case noneFits().MatchString(reply):
		return nil
	}
	return b.named(reply)
}

var (
	letterToken = lazy.Regexp(`^[ :*_"'>-]*(?i:(?:the )?(?:options?|choices?|letter) +)?([(\[{（]? ?)([A-Za-z])( ?[)\]}）]|[*_"']*)`)
	joinToken   = lazy.Regexp(`^(?: *(?:[,/&]|\bor\b|\band\b))+ *`)
	lineEnd     = lazy.Regexp(`^[.,;:!}。]*\s*$`)
	punctuation = lazy.Regexp(`^(?:[.,;:!]\s|\s*[-–—(/&]\s?|,[A-Z]\b)`)
	// afterLetter matches words that would not follow the article A or the pronoun I.
	afterLetter = lazy.Regexp(`^ (?:because|since|as|is|which|or|and|given|but)\b`)
	rejection   = lazy.Regexp(`(?i)^\)?(?: \([^()]*\))? (?:is(?: not|n't| wrong| incorrect| false)|cannot|can't|does(?: not|n't))\b`)
	reasonGiven = lazy.Regexp(`^(?:[.,;!] | because | since | \(| [-–—] )`)
)

// leading reads the choices that a line starts with.
func (b ballot) leading(line string) picks {
	line = withoutMarkup(line)
	// A choice such as "B cells" starts like a letter.
	if letter := b.withText(line); letter != "" {
		return picks{letter}
	}
	var picked picks
	for rest := line; ; {
		letter, after := b.letterAt(rest)
		// In "B, A is wrong" the second letter starts a new clause.
		if letter == "" || picked != nil && strings.HasPrefix(after, " is ") {
			break
		}
		picked = picked.with(letter)
		// A letter with another choice's text picks both.
		if other := b.withText(strings.TrimLeft(after, ".: ")); other != "" && b.afterOwnText(letter, after) == after {
			picked = picked.with(other)
		}
		join := joinToken().FindString(b.afterOwnText(letter, after))
		if join == "" {
			break
		}
		rest = b.afterOwnText(letter, after)[len(join):]
	}
	if picked != nil {
		return picked
	}
	for i, text := range b.texts {
		rest, starts := strings.CutPrefix(foldChoice(line), text)
		if starts && text != "" && (rest == "" || reasonGiven().MatchString(rest)) {
			picked = picked.with(Letter(i))
		}
	}
	return picked
}

// withText returns the letter of the choice that has this text, or "". One character is too short to tell from a letter.
func (b ballot) withText(text string) string {
	i := slices.Index(b.cased, trimChoice(text))
	if i < 0 {
		i = slices.Index(b.texts, foldChoice(text))
	}
	if i < 0 || len(b.texts[i]) <= 1 {
		return ""
	}
	return Letter(i)
}

// afterOwnText skips a choice's text behind its letter, as in "A) Rome or B) Paris".
func (b ballot) afterOwnText(letter, rest string) string {
	if b.texts == nil {
		return rest
	}
	text, trimmed := b.texts[letter[0]-'A'], strings.TrimLeft(rest, ". :")
	if text != "" && len(trimmed) >= len(text) && strings.EqualFold(trimmed[:len(text)], text) {
		return trimmed[len(text):]
	}
	return rest
}

// letterAt returns the letter that a text starts with, unless that is a word or starts one.
func (b ballot) letterAt(text string) (letter, rest string) {
	part := letterToken().FindStringSubmatch(text)
	if part == nil {
		return "", text
	}
	letter, rest = strings.ToUpper(part[2]), text[len(part[0]):]
	capital, bracketed := letter == part[2], strings.ContainsAny(part[3], ")]}）")
	switch {
	case !b.has(letter) || rejection().MatchString(rest):
	case bracketed, lineEnd().MatchString(rest), capital && punctuation().MatchString(rest), afterLetter().MatchString(rest):
		return letter, rest
	case capital && strings.HasPrefix(rest, " ") && (letter != "A" && letter != "I" || b.afterOwnText(letter, rest) != rest):
		return letter, rest
	}
	return "", text
}

func (b ballot) has(letter string) bool { return b.texts == nil || int(letter[0]-'A') < len(b.texts) }

var (
	markedLetter = lazy.Regexp(`(?:^|[\s(\[])([A-Z])[)\]]|\b(?i:option|choice|letter) ([A-Z])\b`)
	looseLetter  = lazy.Regexp(`(?:\b(?i:is|be|so|think|say|guess|with|either|or|thus|therefore|probably|likely|definitely)|'s|[:,]) ([A-Z])(?:[.,!]|$|\n| because\b| or\b)`)
	denied       = lazy.Regexp(`(?i)(?:\bnot|n't|\bneither|\bnor|\brather than|\binstead of|\brule out)(?: be)? ?\(?(?:option |choice )?$`)
)

// named returns the choices that a text names anywhere, and does not reject.
func (b ballot) named(text string) picks {
	if picked := b.lettersAt(markedLetter(), text); picked != nil {
		return picked
	}
	if picked := b.lettersAt(looseLetter(), strings.ReplaceAll(text, " or ", " or or ")); picked != nil {
		return picked
	}
	return b.textsIn(fold(text))
}

func (b ballot) lettersAt(pattern *regexp.Regexp, text string) (picked picks) {
	for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
		start := max(at[2], at[len(at)-2])
		letter := text[start : start+1]
		if b.has(letter) && !denied().MatchString(tail(text[:start])) && !rejection().MatchString(text[start+1:]) {
			picked = picked.with(letter)
		}
	}
	return picked
}

var (
	// wordGoesOn matches what makes a choice's text the start of a longer word or number.
	wordGoesOn = lazy.Regexp(`^(?:[\pL\d]|[.,/]\d)`)
	wordBegan  = lazy.Regexp(`(?:[\pL\d-]|\d[.,/])$`)
	// asserted matches what follows a choice that is the point of its sentence. It keeps "I have no idea" from picking "no".
	asserted = lazy.Regexp(`^["']?(?:$|[.,;!]| is | are | because )`)
)

func (b ballot) textsIn(text string) (picked picks) {
	// The longest go first, and are then blanked, since one choice may be part of another.
	order := make([]int, len(b.texts))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(len(b.texts[j]), len(b.texts[i])) })
	anyAsserted := false
	for _, i := range order {
		if b.texts[i] == "" {
			continue
		}
		parts := strings.Split(text, b.texts[i])
		for n := 1; n < len(parts); n++ {
			before, after := tail(parts[n-1]), parts[n]
			if !wordBegan().MatchString(before) && !wordGoesOn().MatchString(after) && !denied().MatchString(before) && !rejection().MatchString(after) {
				picked, anyAsserted = picked.with(Letter(i)), anyAsserted || asserted().MatchString(after)
			}
		}
		text = strings.Join(parts, "x")
	}
	if !anyAsserted {
		return nil
	}
	return picked
}

var optionLine = lazy.Regexp(`^\s*\(?([A-Z])[.):] +(.*)`)

// ChoicesIn returns the last run of lettered lines in a prompt, or nil if it has none.
func ChoicesIn(prompt string) (choices []string) {
	for line := range strings.Lines(prompt) {
		switch part := optionLine().FindStringSubmatch(line); {
		case part == nil:
		case part[1] == "A":
			choices = []string{strings.TrimSpace(part[2])}
		case part[1] == Letter(len(choices)):
			choices = append(choices, strings.TrimSpace(part[2]))
		}
	}
	if len(choices) < 2 {
		return nil
	}
	return choices
}

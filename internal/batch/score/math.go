package score

import (
	"regexp"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

var (
	// MATH writes a unit as text that starts with a space.
	trailingUnit = lazy.Regexp(`(\S)\s*\\(?:text|mbox)\{ [^{}]*\}(?:\^\{?\d\}?)?$`)
	namedValue   = lazy.Regexp(`^[a-zA-Z](?:=|\\in\b)([^=]+)$`)
	bareFraction = lazy.Regexp(`\\frac(\{[^{}]*\}|\w)(\{|\w)`)
	bareArgument = lazy.Regexp(`(\\sqrt|[_^])(\w)`)
	bareDecimal  = lazy.Regexp(`(^|\D)\.(\d)`)
	slashed      = lazy.Regexp(`(^|[(\[,])(-?)(\d+)/(\d+)\b`)
	signedAbove  = lazy.Regexp(`\\frac\{-(\d+)\}`)
	bracedLetter = lazy.Regexp(`^\(([A-Za-z])\)$`)
	onlyWords    = lazy.Regexp(`^\pL{3,}$`)
	unitSigns    = strings.NewReplacer(" ", "", "\n", "", "°", "", "%", "")
)

// sameMath reports whether two formulas are one number, or are written alike but for
// what MATH's own comparison disregards: spacing, braces, units and a leading "x =".
func sameMath(answer, target string) bool {
	if differIn(variable(), answer, target) || differIn(halfOfDay(), answer, target) {
		return false
	}
	if spelling(answer) == spelling(target) {
		return true
	}
	got, isNumber := wholeNumber(answer)
	want, wantsNumber := wholeNumber(target)
	return isNumber && wantsNumber && got.equals(want)
}

var (
	variable  = lazy.Regexp(`^\s*([a-zA-Z]) ?=`)
	halfOfDay = lazy.Regexp(`(?i)[\d {]([ap])\.?m\b`)
	scaleWord = lazy.Regexp(`(?i)\\(?:text|mbox)\{ (thousand|[mb]illion|trillion)\b[^{}]*\}`)
	tuple     = lazy.Regexp(`^\(.*,.*\)$`)
	unitOnly  = lazy.Regexp(`^(?:[ %°.]| \pL{2,}(?:\^\d)?)*$`)
)

// differIn reports whether both texts have a part that either may leave out, and it is not the same.
func differIn(part *regexp.Regexp, answer, target string) bool {
	got, want := part.FindStringSubmatch(answer), part.FindStringSubmatch(target)
	return got != nil && want != nil && !strings.EqualFold(got[1], want[1])
}

// withoutUnit keeps a word such as million, which is written like a unit and is part of the value.
func withoutUnit(text string) string {
	return trailingUnit().ReplaceAllString(scaleWord().ReplaceAllString(strings.TrimSpace(text), " $1"), "$1")
}

func wholeNumber(text string) (quantity, bool) {
	text = inNotation(withoutUnit(text))
	if name, value, named := strings.Cut(text, "="); named && len(strings.TrimSpace(name)) == 1 {
		text = value
	}
	f := formula{text: strings.TrimSpace(text)}
	q, ok := f.sum()
	return q, ok && unitOnly().MatchString(f.text) && !tuple().MatchString(text)
}

func spelling(text string) string {
	text = inNotation(withoutUnit(text))
	text = strings.TrimSuffix(unitSigns.Replace(text), ".")
	text = bracedLetter().ReplaceAllString(namedValue().ReplaceAllString(text, "$1"), "$1")
	text = bareFraction().ReplaceAllStringFunc(text, func(written string) string {
		part := bareFraction().FindStringSubmatch(written)
		return `\frac` + braced(part[1]) + braced(part[2])
	})
	text = bareArgument().ReplaceAllString(text, "$1{$2}")
	text = bareDecimal().ReplaceAllString(text, "${1}0.$2")
	text = slashed().ReplaceAllString(text, `$1$2\frac{$3}{$4}`)
	text = signedAbove().ReplaceAllString(text, `-\frac{$1}`)
	// Letter case tells variables apart, but not names.
	if onlyWords().MatchString(text) {
		return strings.ToLower(text)
	}
	return text
}

func braced(argument string) string {
	if argument[0] == '{' {
		return argument
	}
	return "{" + argument + "}"
}

var inlineFormula = lazy.Regexp(`\$+([^$]+)\$|\\[(\[](.+?)\\[)\]]`)

// readMath returns the formula that a reply boxes or states, or else the last one of its last line.
func readMath(reply, target string) (string, bool) {
	if content, boxed := boxedAnswer(reply); boxed {
		return content, true
	}
	line := lastLine(reply)
	stated := statements(reply)
	if len(stated) > 0 {
		line = stated[0].text
	}
	if _, wantsNumber := wholeNumber(target); wantsNumber && !sameMath(line, target) {
		number, found := readNumber(reply)
		return number.written, found
	}
	if formulas := inlineFormula().FindAllStringSubmatch(line, -1); formulas != nil {
		last := formulas[len(formulas)-1]
		return last[1] + last[2], true
	}
	isSentence := len(stated) == 0 && strings.Count(line, " ") > 2 && !strings.ContainsAny(line, `\^(=`)
	return line, line != "" && (!isSentence || sameMath(line, target))
}

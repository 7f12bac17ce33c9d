package dataset

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/batch/score"
	"github.com/drover-fleet/drover/internal/text/template"
)

const mostChoices = 26

// choices returns the row's options: a list, or else the columns A, B, C and so on.
func (f *fieldReader) choices(names ...string) []string {
	f.choicesField = f.take(names...)
	f.refuseObject(f.choicesField)
	choices := f.texts(f.choicesField)
	switch {
	// Inspect takes a text with commas as a list.
	case len(choices) == 1:
		choices = strings.Split(choices[0], ",")
		for i := range choices {
			choices[i] = strings.TrimSpace(choices[i])
		}
	case f.choicesField == "" && f.hasLetterColumns():
		f.choicesField = "a"
		for name := 'a'; f.written[string(name)] != nil; name++ {
			choices = append(choices, f.text(f.take(string(name))))
		}
	}
	return f.checkChoices(choices)
}

// refuseObject fails for choices such as {"A": "one", "B": "another"}, and gives the flag that reads them.
func (f *fieldReader) refuseObject(name string) {
	f.unquote(name)
	var object map[string]json.RawMessage
	if json.Unmarshal(f.record[name], &object) != nil || len(object) == 0 {
		return
	}
	paths := name + "." + strings.Join(slices.Sorted(maps.Keys(object)), ","+name+".")
	f.fail(`%s is an object, and a row's choices are a list: write them as ["one", "another"], or give --field %.200q`, name, "choices="+paths)
}

// hasLetterColumns tells options from a row's operands a and b: the target is one of
// their letters, or there are four of them that no template places.
func (f *fieldReader) hasLetterColumns() bool {
	target := strings.ToLower(strings.Trim(template.Text(f.record[f.first("target", "answer")]), " ()."))
	isLetter := len(target) == 1 && f.written[target] != nil
	areFour := f.written["c"] != nil && f.written["d"] != nil && f.record["check"] == nil && !slices.Contains(f.templateSources(), "a")
	return f.record["a"] != nil && f.record["b"] != nil && (isLetter || areFour)
}

// checkChoices drops the empty choices at the end, which pad a table. One further up would shift the letters.
func (f *fieldReader) checkChoices(choices []string) []string {
	choices = withoutPadding(choices)
	switch {
	case len(choices) == 0:
		return nil
	case len(choices) == 1:
		f.fail(`the row has only one choice, %.80q: list them as ["one", "another"]`, choices[0])
	case len(choices) > mostChoices:
		f.fail("there are more choices than letters: put them in the prompt")
	}
	return choices
}

// letter returns the letter of the choice that a target names, since the agent is asked to answer
// with a letter. quoted says that the target was written as text, where it could have been a number.
func (f *fieldReader) letter(target string, quoted bool, choices []string) string {
	if i := slices.Index(choices, target); f.TargetAs == AsText && i >= 0 && !slices.Contains(choices[i+1:], target) {
		return score.Letter(i)
	}
	named := namedBy(target, choices)
	index, err := strconv.Atoi(strings.TrimSuffix(target, ".0"))
	if err == nil && (f.TargetAs != "" || !quoted || named == nil) {
		return f.letterOfNumber(index, named, len(choices))
	}
	switch len(named) {
	case 1:
		return named[0]
	case 0:
		f.fail("the target %.80q is none of the choices: write a letter from A to %s", target, score.Letter(len(choices)-1))
	default:
		f.fail("the target %.80q fits the choices %s: write its letter", target, strings.Join(named, " and "))
	}
	return target
}

// namedBy returns the letters of the choices that a target fits. The most certain match
// is tried first, since a choice's own text may be a letter.
func namedBy(target string, choices []string) (named []string) {
	for _, fits := range []func(letter, text string) bool{
		func(letter, _ string) bool { return target == letter },
		func(_, text string) bool { return target == text },
		func(letter, _ string) bool { return strings.EqualFold(strings.Trim(target, "()."), letter) },
		func(letter, text string) bool {
			return *score.Exact.Grade(target, score.Key{Targets: []string{text, letter + ") " + text, letter + ". " + text}}).Score == 1
		},
	} {
		for i, text := range choices {
			if fits(score.Letter(i), strings.TrimSpace(text)) {
				named = append(named, score.Letter(i))
			}
		}
		if named != nil {
			return named
		}
	}
	return nil
}

// letterOfNumber accepts a number only if every reading that is allowed, and that fits, gives the same choice.
func (f *fieldReader) letterOfNumber(number int, byText []string, choices int) string {
	var letters, meanings []string
	consider := func(as Reading, letter, meaning string) {
		if f.TargetAs == "" || f.TargetAs == as {
			letters, meanings = append(letters, letter), append(meanings, letter+" "+meaning+" (--target-as "+string(as)+")")
		}
	}
	for _, letter := range byText {
		consider(AsText, letter, "as a choice's text")
	}
	if number >= 0 && number < choices {
		consider(IndexFrom0, score.Letter(number), "if the choices count from 0")
	}
	if number >= 1 && number <= choices {
		consider(IndexFrom1, score.Letter(number-1), "if they count from 1")
	}
	switch len(slices.Compact(slices.Sorted(slices.Values(letters)))) {
	case 1:
		return letters[0]
	case 0:
		f.fail("the target %d is none of the %d choices: write its letter, or give another --target-as", number, choices)
	default:
		f.fail("the target %d is ambiguous: it is %s: add the flag that fits, or write its letter", number, strings.Join(meanings, ", and "))
	}
	return ""
}

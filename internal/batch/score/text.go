package score

import (
	"slices"
	"strings"
	"unicode"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// sameText disregards letter case, spacing and a final full stop.
func sameText(answer, target string) bool {
	return fold(answer) != "" && strings.TrimSuffix(fold(answer), ".") == strings.TrimSuffix(fold(target), ".")
}

var (
	explanation = lazy.Regexp(`(?:\. | because | since ).*`)
	openingWord = lazy.Regexp(`(?i)^(yes|no|true|false|valid|invalid)[,.!:]\s`)
)

// readStated returns the answer that a reply boxes or states. Without either, it is
// the yes or no that the reply opens with, or its last line.
func readStated(reply, target string) string {
	answer, boxed := Boxed(reply)
	stated, opening := statements(reply), openingWord().FindStringSubmatch(withoutMarkup(reply))
	switch {
	case boxed:
	case len(stated) > 0:
		answer = stated[0].text
	case opening != nil:
		answer = opening[1]
	default:
		answer = lastLine(reply)
	}
	if sameText(answer, target) {
		return answer
	}
	answer = strings.TrimSuffix(withoutMarkup(answer), ".")
	if !sameText(answer, target) {
		answer = explanation().ReplaceAllString(answer, "")
	}
	return strings.Trim(answer, `"'* `)
}

// overlap is SQuAD's F1: the harmonic mean of the shares of each text's words that the other has.
func overlap(answer, target string) float64 {
	got, want := words(answer), words(target)
	left, shared := map[string]int{}, 0
	for _, word := range want {
		left[word]++
	}
	for _, word := range got {
		if left[word] > 0 {
			left[word]--
			shared++
		}
	}
	if shared == 0 {
		return *Of(sameText(answer, target)).Score
	}
	return 2 * float64(shared) / float64(len(got)+len(want))
}

func words(text string) []string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsPunct(r) || unicode.IsSymbol(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
	return slices.DeleteFunc(strings.Fields(text), func(word string) bool { return word == "a" || word == "an" || word == "the" })
}

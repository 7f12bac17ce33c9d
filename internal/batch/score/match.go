// Package score judges an answer, and sums many verdicts up.
//
// A scorer first reads the answer out of the reply, and then compares it. A reply
// in which it finds none fails, and is marked as unreadable.
package score

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/suggest"
)

// Match is a way to compare a final answer with a target.
type Match string

// The ways to match.
const (
	// Exact ignores letter case, spacing and a final full stop.
	Exact Match = "exact"
	// Contains ignores letter case and spacing.
	Contains Match = "contains"
	// Answer is Exact for what the reply states as its answer.
	Answer Match = "answer"
	// Numeric compares the number that the reply states, or else its last.
	Numeric Match = "numeric"
	// Math compares formulas in LaTeX.
	Math Match = "math"
	// Choice wants one of the target letters, and AllChoices wants all of them.
	Choice     Match = "choice"
	AllChoices Match = "all-choices"
	// Pattern takes the target as a regular expression to find in the answer.
	Pattern Match = "pattern"
	// F1 gives partial credit for the words that the answer shares with the target.
	F1 Match = "f1"
	// Judge asks a model, so Grade does not serve it: see JudgePrompt.
	Judge Match = "judge"
)

// Matches lists every way.
func Matches() []Match {
	return []Match{Exact, Contains, Answer, Numeric, Math, Choice, AllChoices, Pattern, F1, Judge}
}

// Key is what an answer is compared with.
type Key struct {
	// Targets are the right answers. For a choice they are letters.
	Targets []string
	// Choices are the options that the question gave, if they are known.
	Choices []string
}

// Validate says why no answer could match one of the targets.
func (m Match) Validate(key Key) error {
	if !slices.Contains(Matches(), m) {
		var names []string
		for _, known := range Matches() {
			names = append(names, string(known))
		}
		return fmt.Errorf("unknown scorer %.80q: %s", m, suggest.Choices(string(m), names))
	}
	for _, target := range key.Targets {
		switch m {
		case Numeric:
			if _, ok := onlyNumber(target); !ok {
				return fmt.Errorf("the target %.80q is not one number: write it as 1234.5, or use another scorer", target)
			}
		case Choice, AllChoices:
			if !targetLetter().MatchString(target) || !(ballot{texts: key.Choices}).has(letterOf(target)) {
				return fmt.Errorf("the target %.80q is not the letter of a choice: give the row choices, or use another scorer", target)
			}
		case Pattern:
			if _, err := regexp.Compile(target); err != nil {
				return fmt.Errorf("the target is no regular expression (%w): correct it, or use another scorer", err)
			}
		}
	}
	return nil
}

var targetLetter = lazy.Regexp(`^\(?[A-Za-z][).]?$`)

func letterOf(target string) string { return strings.ToUpper(strings.Trim(target, "().")) }

// Grade returns the best verdict that the reply gets against one of the targets, which
// Validate has accepted. Reasoning does not count, except for a target that has its tags.
func (m Match) Grade(reply string, key Key) Verdict {
	if m == Choice || m == AllChoices {
		return m.gradeChoice(m.graded(withoutReasoning(reply)), key)
	}
	best := Unreadable()
	for _, target := range key.Targets {
		answer := reply
		if !anyReasoningTag().MatchString(target) {
			answer = withoutReasoning(reply)
		}
		v := m.compare(m.graded(strings.TrimSpace(answer)), target)
		if *v.Score > *best.Score || best.Unreadable {
			best = v
		}
	}
	return best
}

// graded returns the part of a reply that counts. Only the scorers that read an answer out of it leave anything out.
func (m Match) graded(reply string) string {
	if slices.Contains([]Match{Answer, Numeric, Math, Choice, AllChoices}, m) {
		return withoutRejected(reply)
	}
	return reply
}

func (m Match) compare(answer, target string) Verdict {
	switch {
	case m == Pattern:
		found, _ := regexp.MatchString(target, answer) // Validate has checked that it compiles.
		return Of(found)
	case answer == "", (m == Numeric || m == Math) && offersTwoBoxes(answer):
		return Unreadable()
	case m == Contains:
		return Of(strings.Contains(fold(answer), fold(target)))
	case m == Numeric:
		got, found := readNumber(answer)
		want, _ := onlyNumber(target)
		return reading(got.written, found, got.equals(want.quantity))
	case m == Math:
		got, found := readMath(answer, target)
		return reading(got, found, sameMath(got, target))
	case m == Answer:
		got := readStated(answer, target)
		return reading(got, got != "", sameText(got, target))
	case m == F1:
		return Verdict{Score: new(overlap(answer, target))}
	}
	return Of(sameText(answer, target))
}

func (m Match) gradeChoice(reply string, key Key) Verdict {
	var right picks
	for _, target := range key.Targets {
		right = right.with(letterOf(target))
	}
	picked := readChoices(reply, key.Choices)
	if m == AllChoices {
		return reading(strings.Join(picked, ", "), picked != nil, slices.Equal(picked, right))
	}
	// A reply that picks several has not chosen.
	letter := strings.Join(picked, "")
	return reading(letter, len(picked) == 1 && !offersTwoBoxes(reply), slices.Contains(right, letter))
}

func reading(answer string, found, right bool) Verdict {
	const longest = 200
	if !found {
		return Unreadable()
	}
	v := Of(right)
	v.Read = clip.Middle(strings.TrimSpace(answer), longest, "…")
	return v
}

package score

import (
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// rejectedClause matches one such as "I don't think the answer is 3", up to where it ends.
var rejectedClause = lazy.Regexp(`(?im)(?:(?:(?:n't|n’t|\bnot) (?:think|believe|say)|\bI doubt|\b(?:might|may|could) (?:think|assume|expect))` +
	`(?: that)? (?:it|the (?:\w+ )?answer)|\b(?:a common(?: \w+)?|second[- ]best|next[- ]best) (?:answer|option|choice))` +
	`(?: is|'s| would be)\b.*?(?:[.,;](?:\s|$)|\bbut\b|$)`)

// rejectedAnnouncement matches one such as "wrong answer:", after which the reply states nothing.
var rejectedAnnouncement = lazy.Regexp(`(?im)(\b(?:wrong|incorrect|tempting) +)` + announcing)

// withoutRejected takes out the answers that a reply names only to reject them.
func withoutRejected(reply string) string {
	return rejectedAnnouncement().ReplaceAllString(rejectedClause().ReplaceAllString(reply, "…\n"), "${1}… ")
}

var (
	orBeforeBox   = lazy.Regexp(`(?i)\}[$\\)\], ]*(?:or|\\text\{ ?or ?\})[$\\(\[ ]*$`)
	laterSolution = lazy.Regexp(`(?i)final answer[*_ ]*(?::|is)[*_:$ ]*-?\d`)
)

// offersTwoBoxes reports whether "or" joins the last box to one with another value.
func offersTwoBoxes(reply string) bool {
	before := reply[:max(0, strings.LastIndex(reply, `\boxed`))]
	if !orBeforeBox().MatchString(tail(before)) {
		return false
	}
	earlier, found := Boxed(before)
	last, _ := Boxed(reply)
	return found && !sameMath(earlier, last)
}

// boxedAnswer is Boxed, unless the reply goes on to give a number as its final answer.
func boxedAnswer(reply string) (content string, found bool) {
	if laterSolution().MatchString(reply[max(0, strings.LastIndex(reply, `\boxed`)):]) {
		return "", false
	}
	return Boxed(reply)
}

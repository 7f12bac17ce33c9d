package score

import (
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

const reasoningTag = `(think|thinking|reasoning|reasoning_scratchpad)>`

var (
	anyReasoningTag = lazy.Regexp(`(?i)</?` + reasoningTag)
	wholeReasoning  = lazy.Regexp(`(?is)<` + reasoningTag + `.*?</` + reasoningTag)
	// A chat template may hold the opening tag, and a reply may stop before the closing one.
	halfReasoning = lazy.Regexp(`(?is)^.*</` + reasoningTag + `|<` + reasoningTag + `.*`)
)

func withoutReasoning(answer string) string {
	if !anyReasoningTag().MatchString(answer) {
		return answer
	}
	return halfReasoning().ReplaceAllString(wholeReasoning().ReplaceAllString(answer, " "), "")
}

var boxOpening = lazy.Regexp(`\\(?:boxed|fbox)\s*\{|\\boxed +([^\s${]+)`)

// Boxed returns what the last \boxed{} that is not empty holds.
func Boxed(text string) (content string, found bool) {
	end := len(text)
	for _, at := range slices.Backward(boxOpening().FindAllStringSubmatchIndex(text, -1)) {
		if at[2] >= 0 {
			return text[at[2]:at[3]], true
		}
		content = strings.TrimSpace(untilClosed(text[at[1]:end]))
		if content != "" {
			return content, true
		}
		end = at[0]
	}
	return "", false
}

// untilClosed returns the text up to the brace that closes one before it, or all of it if none does.
func untilClosed(text string) string {
	for i, depth := 0, 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '{':
			depth++
		case '}':
			depth--
			if depth == 0 {
				return text[:i]
			}
		}
	}
	return text
}

// A statement is what follows words such as "the answer is", to the end of its line.
type statement struct {
	text string
	// labelled says that it follows a label such as "Answer:". Unlike "this answer
	// is", a label announces the answer even if a whole sentence comes next.
	labelled bool
	// startsLine says that it is on a later line than those words, and below is the rest of the reply.
	startsLine bool
	below      string
}

// mostStatements bounds the work for a reply that repeats itself.
const mostStatements = 20

// announcing matches the words before a statement. Its group is for those that are a label.
const announcing = `(?:` +
	`(<answer>|(?:\b|_)answers?["'*_ ]*[:：=]|答案[是为：:]+|^[#* ]*(?:final )?answer[* ]*$|^####\s+(?:[-$]*[\d.,]+ *$))` +
	`|\b(?:answers?|(?:correct|right|best|final) (?:options?|choices?|one|letter)|final result)(?: to [^.\n:]{1,60}?| here)?[*_]* +(?:is|are|(?:would|should|must|will) be)\b[*_ ]*:?)`

var announcement = lazy.Regexp(`(?im)` + announcing)

// statements returns those of a reply, the last first.
func statements(reply string) (found []statement) {
	for _, at := range slices.Backward(announcement().FindAllStringSubmatchIndex(reply, -1)) {
		if len(found) == mostStatements {
			break
		}
		rest := reply[at[1]:]
		// GSM8K's mark is a heading in Markdown, so it counts only with a number, which is part of the match.
		if mark, isGSM8K := strings.CutPrefix(reply[at[0]:at[1]], "####"); isGSM8K && strings.ContainsAny(mark, "0123456789") {
			rest = mark
		}
		rest, _, _ = strings.Cut(rest, "</answer>")
		if line := firstLine(rest); line != "" {
			gap, below, _ := strings.Cut(rest, line)
			found = append(found, statement{text: line, labelled: at[2] >= 0, startsLine: strings.Contains(gap, "\n"), below: below})
		}
	}
	return found
}

// firstLine skips the lines that hold only markup, such as the opening of a displayed formula.
func firstLine(text string) string {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if strings.Trim(line, "*_$`: ") != "" && line != `\[` {
			return line
		}
	}
	return ""
}

func lastLine(text string) string {
	text = strings.TrimRight(text, " \t\r\n`")
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}

var (
	fontCommand = lazy.Regexp(`\\(?:text(?:bf|it|rm|tt|normal)?|math(?:bf|rm|it|sf)|boldsymbol|mbox|operatorname)\s*\{([^{}]*)\}`)
	delimiters  = strings.NewReplacer("**", "", "__", "", "`", "", `\(`, "", `\)`, "", `\[`, "", `\]`, "", `\$`, "", "$", "",
		`\\`, `\\`, `\!`, "", `\,`, " ", `\;`, " ", `\ `, " ", "\u00a0", " ", "\u2009", " ", "\u202f", " ")
)

// withoutMarkup takes out emphasis, fonts and the delimiters of formulas.
func withoutMarkup(text string) string {
	return strings.TrimSpace(delimiters.Replace(fontCommand().ReplaceAllString(text, " $1")))
}

func fold(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }

package agent

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/transcript"
)

const (
	// maxCuts stops a model that never gets to the end from using up every step.
	maxCuts = 5
	// maxUnusable is how many times in a row the model is asked again after a reply that cannot be used.
	maxUnusable = 2
)

// followUpText is what the model is told when its reply cannot end the work.
var followUpText = map[transcript.FollowUp]string{
	transcript.FollowUpCut: "Your reply stopped before its end. Go on from exactly where it stopped.",
	transcript.FollowUpThinking: "[Your thinking used up the token limit before you wrote anything. " +
		"Think only briefly now, and then make your next tool call or give your answer.]",
	transcript.FollowUpEmpty: "[Your reply was empty. If the task is done, give your answer now. If not, go on with a tool call.]",
	transcript.FollowUpCallAsText: "[Your tool call came as plain text, so nothing ran. Make it again as a real tool call. " +
		"If you only meant to show it, say that it is an example.]",
	transcript.FollowUpRetry: "[This run is being retried. What stopped you may have changed, so try again.]",
}

// checkReply looks at a reply without calls. It returns the follow-up that the reply
// needs, or an error if the agent has failed, or neither if the reply is the answer.
func (a *Agent) checkReply() (transcript.FollowUp, error) {
	c := &a.state
	switch {
	case c.stop == model.StopRefusal:
		return "", &Failure{CauseRefusal, fmt.Sprintf("the model refused to go on: %.300q", c.output)}
	case c.stop == model.StopLength && isBlank(c.output):
		return transcript.FollowUpThinking, nil
	case c.stop != model.StopEnd:
		return transcript.FollowUpCut, nil
	case isBlank(c.output):
		return a.askAgain(transcript.FollowUpEmpty, CauseEmptyReply,
			"the model's reply had no text and no tool call, though it was asked again %d times: retry the run, or choose another model", maxUnusable)
	case isCallAsText(c.output, a.cfg.Tools):
		return a.askAgain(transcript.FollowUpCallAsText, CauseCallAsText,
			"the model wrote a tool call as text, so nothing ran, though it was asked again %d times: give its server the tool parser for this model "+
				"(vLLM: --enable-auto-tool-choice and --tool-call-parser; llama.cpp: --jinja), or choose a model that can call tools. It wrote %q",
			maxUnusable, keepEnds(c.output, 200))
	}
	err := gaveUp(c.output)
	if err != nil && c.retried {
		return transcript.FollowUpRetry, nil
	}
	return "", err
}

// gaveUp returns a Failure if the answer says that the task was not done.
func gaveUp(answer string) error {
	reason, found := cutFailedMarker(answer)
	if !found {
		return nil
	}
	return &Failure{CauseGaveUp, strings.TrimSuffix("the agent could not do its task: "+keepEnds(reason, 300), ": ")}
}

func (a *Agent) askAgain(followUp transcript.FollowUp, cause Cause, format string, args ...any) (transcript.FollowUp, error) {
	if a.state.unusableReplies < maxUnusable {
		return followUp, nil
	}
	return "", &Failure{cause, fmt.Sprintf(format, args...)}
}

// failedMarker matches [FAILED] at the start of an answer, with the Markdown, emoji
// and brackets that models put on it.
var failedMarker = sync.OnceValue(func() *regexp.Regexp {
	const markup = "[*_`~\"'“”\\\\]*"
	return regexp.MustCompile(`(?i)^(?:[\s#>\p{So}\p{Cf}\p{Z}\x{FE0F}]|` + "```\\w*\\n" + `|<(?:b|strong|code)>|[*_]{2})*` +
		markup + `[\[【［]\s*` + markup + `failed` + markup + `\s*[\]】］]:?` + markup + `(?:</\w+>)?`)
})

// cutFailedMarker returns the first line of what follows the marker, if the answer starts with it.
func cutFailedMarker(answer string) (reason string, found bool) {
	marker := failedMarker().FindString(answer)
	rest := answer[len(marker):]
	if marker == "" || strings.HasPrefix(rest, "(http") {
		return "", false
	}
	reason, _, _ = strings.Cut(strings.TrimLeft(rest, " \t\r\n:-–—"), "\n")
	return strings.TrimSpace(reason), true
}

// onlyEndTokens matches a reply of nothing but the tokens that end a turn, which some servers let through.
var onlyEndTokens = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\s|<[|｜](?:im_end|eot_id|eom_id|end|return|endoftext|end_of_text|end▁of▁sentence)[|｜]>|<end_of_turn>|<eos>|</s>)*$`)
})

func isBlank(text string) bool { return onlyEndTokens().MatchString(strings.TrimSpace(text)) }

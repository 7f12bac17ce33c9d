package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/transcript"
)

const (
	// These bound the record of earlier work that a harness gets if it cannot resume: in all, and for each entry.
	maxRecapBytes, maxRecapMessage, maxRecapStep = 40_000, 8_000, 1_000

	recapHeading = "[You have worked on this task before, and the files are as you left them. This is the end of the record of that work.]"
	goOn         = "[You were stopped, and have been started again. A command may have been cut short: check before you repeat it. Go on with your task.]"
)

// Brief is what a harness is told when it is started.
type Brief struct {
	// Afresh is for a harness that remembers nothing. Resumed is for one that has its own record
	// of the conversation, and is empty if there is none to resume.
	Afresh, Resumed string
	// Conversation counts those of the run that were dropped before this one.
	Conversation int
	// Interrupted says that the harness was stopped in the middle of its work.
	Interrupted bool
}

// harnessState is what the journal says of a harness.
type harnessState struct {
	transcript.Conversation

	// number and reopenings are as in state.
	number, reopenings int
	// steps counts the replies since the limits started anew.
	steps int
	// sideThreads counts the conversations beside the main one.
	sideThreads int
	// open holds the calls without a result.
	open []openCall
	// answer is set while the harness has ended, and has been told nothing since.
	answer   *string
	lastSaid string
	// unread holds drover's messages that the model has not replied to.
	unread []string
	// recap has an entry for each earlier message, reply and result.
	recap []string
	// replied says that the model has replied in this conversation, and atWork that the harness has not ended since it last did.
	replied, atWork bool
	// started says that its last start has not come to an end of its own. It may have run commands before its first reply.
	started bool
}

type openCall struct{ agent, id string }

func (s *harnessState) apply(e transcript.Event) {
	hadTask := len(s.Messages) > 0
	s.Apply(e)
	switch e.Kind {
	case transcript.KindRestart, transcript.KindReset:
		*s = harnessState{Conversation: s.Conversation, number: s.number + 1, reopenings: s.reopenings}
	case transcript.KindAttempt:
		if e.Attempt.Reopenings() > s.reopenings {
			s.reopen(e.Attempt.Reopenings())
		}
	case transcript.KindSystem:
		if e.Agent != "" {
			s.sideThreads++
		}
	case transcript.KindFork:
		s.reopen(0)
		s.answer, s.atWork, s.started = nil, false, false
	case transcript.KindUser:
		switch {
		case e.Agent != "", !hadTask && e.Sender == "":
		case e.Notice:
			s.remember("Message", e.Text, maxRecapStep)
		default:
			s.answer, s.unread = nil, append(s.unread, e.Text)
		}
	case transcript.KindSandboxLost:
		if hadTask && !e.Notice {
			s.unread = append(s.unread, e.Text)
		}
	case transcript.KindStage:
		if e.Stage == HarnessStage {
			s.lastSaid, s.started = "", true
		}
	case transcript.KindStageResult:
		if e.Stage == HarnessStage {
			s.started = e.Interrupted
		}
		if e.Stage == HarnessStage && !e.Failed {
			s.applyAnswer(gjson.Get(e.Text, "output").Str)
		}
	case transcript.KindReply:
		s.applyReply(e)
	case transcript.KindResult:
		s.open = slices.DeleteFunc(s.open, func(call openCall) bool { return call == openCall{e.Agent, e.CallID} })
		if e.Agent == "" {
			s.remember("Result", e.Text, maxRecapStep)
		}
	}
}

// reopen makes the limits start anew, and gives a harness that gave up another try.
func (s *harnessState) reopen(reopenings int) {
	s.reopenings, s.steps = reopenings, 0
	if s.answer != nil && gaveUp(*s.answer) != nil {
		s.answer = nil
	}
}

func (s *harnessState) applyAnswer(answer string) {
	s.markRead()
	if answer != s.lastSaid {
		s.remember("You answered", answer, maxRecapMessage)
	}
	s.answer, s.atWork = &answer, false
}

func (s *harnessState) applyReply(e transcript.Event) {
	message := e.Reply.Message
	s.steps++
	for _, call := range message.Calls {
		s.open = append(s.open, openCall{e.Agent, call.ID})
	}
	if e.Agent != "" {
		return
	}
	s.markRead()
	s.replied, s.atWork, s.lastSaid = true, true, strings.TrimSpace(message.Text)
	s.remember("You said", message.Text, maxRecapMessage)
	for _, call := range message.Calls {
		s.remember("You called "+call.Name, call.Arguments, maxRecapStep)
	}
}

func (s *harnessState) markRead() {
	for _, text := range s.unread {
		s.remember("You were told", text, maxRecapMessage)
	}
	s.unread = nil
}

func (s *harnessState) remember(label, text string, limit int) {
	if strings.TrimSpace(text) != "" {
		s.recap = append(s.recap, fmt.Sprintf("%s: %s", label, keepEnds(strings.TrimSpace(text), limit)))
	}
}

func (s *harnessState) brief() Brief {
	brief := Brief{Conversation: s.number, Interrupted: s.atWork || s.started}
	task, news := s.Messages[0].Text, slices.Clone(s.unread)
	if brief.Interrupted || len(news) == 0 && len(s.recap) > 0 {
		news = append(news, goOn)
	}
	first, size := len(s.recap), 0
	for first > 0 && size+len(s.recap[first-1]) <= maxRecapBytes {
		first--
		size += len(s.recap[first])
	}
	afresh := []string{task}
	if len(s.recap) > 0 {
		afresh = append(afresh, recapHeading+"\n"+strings.Join(s.recap[first:], "\n"))
	}
	brief.Afresh = strings.Join(append(afresh, news...), "\n\n")
	if s.atWork {
		// The harness may have been stopped before it had saved anything.
		news = append(news, "[The task, once more]\n"+task)
	}
	if s.replied {
		brief.Resumed = strings.Join(news, "\n\n")
	}
	return brief
}

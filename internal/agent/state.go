package agent

import (
	"cmp"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/transcript"
)

// state is the conversation, with what else the step loop needs to choose its
// next action. All of it follows from the agent's events.
type state struct {
	transcript.Conversation

	// number counts the conversations that were dropped before this one.
	number int
	// turn rises whenever the limits start anew: with a chat's turn, and with a retry.
	turn int
	// reopenings counts the run's retries and follow-ups, and followUps the latter.
	reopenings, followUps int

	// sharedSystem is how many bytes at the start of System are the same in other runs.
	sharedSystem int
	// task is the first message as it was given, and summary is what compaction has
	// since added to it.
	task, summary string
	// today is what the agent was last told of the date.
	today string

	// steps counts the replies in this turn, including those of the agent's children.
	steps int
	// stop is why the last reply ended. A retry clears a refusal.
	stop model.Stop
	// cutReplies counts the latest replies in a row that ended at the token limit.
	cutReplies int
	// output is the last reply's text, joined to that of the cut replies which it continues.
	output string
	// continuesOutput says that the next reply is the rest of output.
	continuesOutput bool
	// unusableReplies counts the follow-ups for an empty reply or a call written as
	// text, since the last real call.
	unusableReplies int
	// retried says that the run was retried after the last reply.
	retried bool

	// callStarted says that the first unanswered call has been started.
	callStarted bool
	// callsStale says that the unanswered calls were written for a sandbox that is gone.
	callsStale bool
	// callsDropped says that they were written before the run ended and was followed up.
	callsDropped bool
	// answered says that a person has answered the first of them, which counts for any sandbox that has all the files.
	answered bool
	// unread says that a person has sent a message since the last reply.
	unread bool
	// ending is set once a tool has ended the run.
	ending *transcript.Ending

	// measuredTokens is how many tokens the provider counted for the first
	// measuredMessages, or 0 if that is not known.
	measuredTokens, measuredMessages int
	// compactions counts those since the last reply.
	compactions int
	// serverWindow is how many tokens the server was seen to read, or 0 if it has cut nothing.
	serverWindow int
	// truncated says that the conversation is longer than that, and has not been compacted since.
	truncated bool
}

// apply moves the state on by one of the agent's own events.
func (s *state) apply(e transcript.Event) {
	s.Apply(e)
	switch e.Kind {
	case transcript.KindRestart, transcript.KindReset:
		*s = state{Conversation: s.Conversation, number: s.number + 1, reopenings: s.reopenings, followUps: s.followUps}
	case transcript.KindAttempt:
		if e.Attempt.Reopenings() > s.reopenings {
			s.applyRetry(e.Attempt.Reopenings())
			s.callsDropped, s.followUps = e.Attempt.FollowUps > s.followUps, e.Attempt.FollowUps
		}
	case transcript.KindAnswered:
		s.answered = true
	case transcript.KindSystem:
		s.sharedSystem, s.today = min(e.Shared, len(e.Text)), e.Today
		s.Messages = model.WithoutSignedThinking(s.Messages)
	case transcript.KindUser:
		s.applyUserMessage(e)
	case transcript.KindNote:
		if e.Window > 0 {
			s.serverWindow, s.truncated = e.Window, e.Failed
		}
	case transcript.KindSandboxLost:
		// Calls that were written for the old sandbox are as good for one that has all its files.
		s.callsStale = len(s.Unanswered) > 0 && (s.callsStale || !e.Restored || e.Failed)
		s.answered = s.answered && e.Restored && !e.LacksWork
	case transcript.KindFork:
		s.applyRetry(0)
		s.followUps, s.answered = 0, false
	case transcript.KindReply:
		s.applyReply(e.Reply)
	case transcript.KindCall:
		s.callStarted = true
	case transcript.KindCallWithdrawn:
		s.callStarted = false
	case transcript.KindResult:
		s.callStarted, s.answered = false, false
		s.callsStale = s.callsStale && len(s.Unanswered) > 0
		s.steps += e.ChildSteps
		s.ending = cmp.Or(e.Ending, s.ending)
	case transcript.KindCompaction:
		s.summary, s.measuredTokens, s.measuredMessages, s.truncated = e.Text, 0, 0, false
		s.compactions++
		s.Messages = model.WithoutSignedThinking(s.Messages)
	}
}

// startTurn makes the limits start anew.
func (s *state) startTurn() {
	s.turn++
	s.steps, s.cutReplies, s.unusableReplies, s.compactions, s.ending = 0, 0, 0, 0, nil
}

func (s *state) applyRetry(reopenings int) {
	s.reopenings, s.retried = reopenings, true
	s.startTurn()
	// The model or its server may have been changed for the retry.
	s.serverWindow, s.truncated = 0, false
	if s.stop == model.StopRefusal && len(s.Unanswered) == 0 {
		s.stop = ""
	}
}

func (s *state) applyUserMessage(e transcript.Event) {
	if s.task == "" && len(s.Messages) > 0 {
		s.task = s.Messages[0].Text
	}
	if e.Turn {
		s.startTurn()
	}
	s.unread = s.unread || e.Sender != ""
	if e.Turn || e.Notice || e.Sender != "" {
		s.continuesOutput = false
	}
	switch {
	case e.Objection != "":
		s.ending, s.unusableReplies = nil, 0
	case e.Reminder:
		s.unusableReplies = 0
	case e.FollowUp == transcript.FollowUpEmpty, e.FollowUp == transcript.FollowUpCallAsText:
		s.unusableReplies++
	}
	s.today = cmp.Or(e.Today, s.today)
}

func (s *state) applyReply(reply *model.Reply) {
	// This reply may have the last word, since it is the first to know of the message.
	s.ending, s.unread, s.callsDropped = nil, false, false
	s.steps++
	s.cutReplies++
	if reply.Stop != model.StopLength {
		s.cutReplies = 0
	}
	if !s.continuesOutput {
		s.output = ""
	}
	s.output += reply.Message.Text
	s.stop, s.compactions, s.retried = reply.Stop, 0, false
	s.continuesOutput = s.stop == model.StopLength && len(s.Unanswered) == 0
	if len(s.Unanswered) > 0 {
		s.unusableReplies = 0
	}
	if reply.Usage.InputTokens > 0 {
		s.measuredTokens, s.measuredMessages = reply.Usage.Tokens(), len(s.Messages)
	}
}

// endsWithReply reports whether the last message is a reply without calls.
func (s *state) endsWithReply() bool {
	return len(s.Messages) > 0 && len(s.Unanswered) == 0 && s.Messages[len(s.Messages)-1].Role == model.RoleAssistant
}

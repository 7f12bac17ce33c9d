package agent

import (
	"context"
	"time"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

// These are the results of calls that were not run, or not to their end.
const (
	interruptedByWorker = "This call was interrupted: its worker stopped while it ran. It may have taken effect, in part or in full, " +
		"and was not run again. Check what it did before you repeat it."
	notRunCut         = "Not run: your reply was cut at the token limit, so the arguments may be incomplete. Send the call again, in smaller parts if it is long."
	notRunRefused     = "Not run: the reply was refused."
	notRunStale       = "Not run: the sandbox that this call was meant for is gone."
	notRunEnded       = "Not run: an earlier call ended the run."
	notRunCapped      = "Not run: you have used all your web searches (tool_loop_guardrails.loop_caps.max_web_searches). Work with what you have found."
	notRunTurnEnded   = "Not run: the turn ended first."
	interruptedByTurn = "The turn ended during this call. It may have taken effect, in part or in full."
	interruptedRead   = "The turn ended during this call, which changes nothing."
)

// GiveUp gives each open call a result without running it, so that the conversation can
// take a new message.
func (a *Agent) GiveUp() {
	for _, call := range a.state.Unanswered {
		reason := notRunTurnEnded
		if tool, _ := a.cfg.Tools.Lookup(call.Name); a.state.callStarted && tool.Kind == tools.ReadOnly {
			reason = interruptedRead
		} else if a.state.callStarted {
			reason = interruptedByTurn
		}
		a.Record(transcript.Event{
			Kind: transcript.KindResult, CallID: call.ID, Text: tools.Failure(reason).Text, Failed: true, Interrupted: a.state.callStarted,
		})
	}
}

// runCall gives a call its result, by running it if that is safe.
func (a *Agent) runCall(ctx context.Context, call model.ToolCall) error {
	event := transcript.Event{Kind: transcript.KindResult, CallID: call.ID}
	if reason := a.reasonNotToRun(call); reason != "" {
		event.Text, event.Failed, event.Interrupted = tools.Failure(reason).Text, true, reason == interruptedByWorker || reason == interruptedByTurn
		event.Warning = a.loopWarning(event)
		a.Record(event)
		return nil
	}
	if a.cfg.BeforeCall != nil {
		if err := a.cfg.BeforeCall(ctx); err != nil {
			return err
		}
	}
	if err := a.beforeAction(ctx, transcript.Event{Kind: transcript.KindCall, CallID: call.ID}); err != nil {
		return err
	}
	toolCall := a.cfg.Call
	toolCall.ID, toolCall.Agent, toolCall.Conversation = call.ID, a.cfg.Name, a.state.number
	began := time.Now()
	result, err := a.cfg.Tools.Call(ctx, toolCall, call.Name, call.Arguments)
	tool, known := a.cfg.Tools.Lookup(call.Name)
	if known && a.cfg.Timed != nil {
		a.cfg.Timed(tool.Name, time.Since(began), err != nil || result.Failed)
	}
	if err != nil {
		// An effectful call that is known not to have run is recorded as such. Any other call
		// stays open, for the next attempt to deal with.
		if result.Failed && tool.Kind == tools.Effectful {
			a.recordNotRun(ctx, call, result, err)
		}
		return err
	}
	if result.Cause != nil && a.cfg.NotTheAgents != nil {
		if err := a.cfg.NotTheAgents(ctx, result.Cause); err != nil {
			return err
		}
	}
	event.Text = a.limitResult(ctx, &toolCall, tool, result.Text)
	event.Failed, event.Ending = result.Failed, (*transcript.Ending)(result.Ending)
	event.Warning = a.loopWarning(event)
	if a.cfg.AfterCall != nil {
		err = a.cfg.AfterCall(result, &event)
	}
	a.Record(event)
	return err
}

// recordNotRun gives a call that was stopped from outside its result. One that something kept from
// starting is withdrawn instead, so that the model never hears of it.
func (a *Agent) recordNotRun(ctx context.Context, call model.ToolCall, result tools.Result, cause error) {
	if ctx.Err() != nil {
		a.Record(transcript.Event{Kind: transcript.KindResult, CallID: call.ID, Text: result.Text, Failed: true, Interrupted: true})
		return
	}
	a.Record(transcript.Event{Kind: transcript.KindCallWithdrawn, CallID: call.ID, Text: a.cfg.Call.Redactor.String(cause.Error())})
}

// reasonNotToRun returns what the model is told in place of a result, or "" if the call may run.
func (a *Agent) reasonNotToRun(call model.ToolCall) string {
	// A tool that this worker lacks counts as effectful.
	tool, _ := a.cfg.Tools.Lookup(call.Name)
	switch c := &a.state; {
	case c.callStarted && tool.Kind == tools.Effectful && c.callsDropped:
		return interruptedByTurn
	case c.callStarted && tool.Kind == tools.Effectful:
		return interruptedByWorker
	case c.callsDropped:
		return notRunTurnEnded
	case c.stop == model.StopLength:
		return notRunCut
	case c.stop == model.StopRefusal:
		return notRunRefused
	case c.ending != nil:
		return notRunEnded
	case c.callsStale && !c.callStarted && !c.answered:
		return notRunStale
	case tool.Name == "web_search" && a.outOfWebSearches():
		return notRunCapped
	}
	return ""
}

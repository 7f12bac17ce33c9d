package agent

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"time"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

// requestReply gets the model's next reply, or compacts the conversation if that is too long.
func (a *Agent) requestReply(ctx context.Context) error {
	if err := a.checkLimits(); err != nil {
		return err
	}
	if a.needsCompaction() {
		return a.compact(ctx)
	}
	reply, err := a.complete(ctx, model.Request{
		System: a.state.System, SharedSystem: a.state.sharedSystem, Messages: a.state.Messages, Tools: a.specs,
		Child: a.cfg.Name != "", OnText: a.cfg.OnText,
	})
	canCompact := len(a.state.Messages) > 1
	switch {
	case errors.Is(err, model.ErrContextOverflow) && canCompact:
		a.window = min(a.window, a.estimateTokens())
		return a.compact(ctx)
	case errors.Is(err, model.ErrContextOverflow):
		// The server's message is kept, since it may name another cause, such as a limit on tokens a minute.
		return &LimitError{LimitContext, fmt.Sprintf("%v. Nothing is left to compact: if the context is the cause, shorten the prompt or use a model with a larger one", err)}
	case err != nil:
		return err
	}
	a.counts.follow(reply.Usage.Model)
	if size := a.truncatedAt(reply.Usage.InputTokens); size > 0 {
		note := truncationNote(size)
		// The model may have replied without seeing its task, so it is asked again if compaction can help.
		if canCompact && a.state.compactions == 0 {
			note.Failed, note.Usage = true, reply.Usage
			a.Record(note)
			return nil
		}
		a.Record(note)
	}
	a.Record(transcript.Event{Kind: transcript.KindReply, Reply: &reply})
	if a.cfg.AfterReply != nil {
		a.cfg.AfterReply()
	}
	return nil
}

// complete makes one model call.
func (a *Agent) complete(ctx context.Context, req model.Request) (model.Reply, error) {
	return complete(ctx, a.cfg.Model, req, a.cfg.Call.Redactor, a.beforeAction)
}

// complete makes one model call, for any kind of agent. beforeTry journals its notes, and says whether a try may be sent.
func complete(ctx context.Context, m Model, req model.Request, redactor tools.Redactor, beforeTry func(context.Context, ...transcript.Event) error) (model.Reply, error) {
	if err := beforeTry(ctx); err != nil {
		return model.Reply{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var tries uint
	req.OnRetry = func(cause error, wait time.Duration) {
		var notes []transcript.Event
		// Noting the 1st, 2nd, 4th and so on keeps a long wait from filling the journal.
		tries++
		if bits.OnesCount(tries) == 1 {
			text := fmt.Sprintf("failed tries so far: %d; the next is in %s: %v", tries, wait.Round(100*time.Millisecond), cause)
			notes = append(notes, transcript.Event{Kind: transcript.KindNote, Text: redactor.String(text)})
		}
		if err := beforeTry(ctx, notes...); err != nil {
			stop(err)
		}
	}
	reply, err := m.Complete(ctx, req)
	withheld, isWithheld := errors.AsType[*model.WithheldError](err)
	switch {
	case err == nil:
		return reply, nil
	case errors.Is(err, model.ErrEmptyReply):
		// An empty reply is recorded like any other: it was paid for, and the roles must still alternate.
		return model.Reply{Message: model.Message{Role: model.RoleAssistant}, Stop: model.StopEnd, Usage: reply.Usage}, nil
	case isWithheld:
		return model.Reply{}, withheld.Err
	case ctx.Err() != nil:
		// The provider's last error is included, since it explains where the time went.
		return model.Reply{}, fmt.Errorf("%w, in a model call (%w)", context.Cause(ctx), err)
	}
	return model.Reply{}, &ModelError{err}
}

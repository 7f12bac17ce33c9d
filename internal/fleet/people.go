package fleet

import (
	"cmp"
	"context"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// SendToRun steers a run that is under way, or follows up one that has ended.
func (l *Local) SendToRun(ctx context.Context, id string, in client.MessageRequest) (queue.Run, error) {
	if err := cmp.Or(l.mayChangeRun(ctx, id), l.checkText(in.Text)); err != nil {
		return queue.Run{}, err
	}
	run, err := l.runs.Send(context.WithoutCancel(ctx), id, queue.Message{Text: in.Text, From: l.author(ctx, in.Author), Key: in.Key})
	if err == nil && run.Question != nil {
		warning.Sendf(ctx, "%s reads the message once its question is answered: %s", run.ID, queue.HowToAnswer(run.ID, *run.Question))
	}
	return run, l.record(ctx, err, "run.send", run.ID)
}

// ApproveRun lets the one command run that a run waits with.
func (l *Local) ApproveRun(ctx context.Context, id string, in client.ApproveRequest) (queue.Run, error) {
	return l.answer(ctx, "run.approve", id, transcript.Approval, in, transcript.Answer{Approved: true})
}

// DenyRun has a run go on without that command.
func (l *Local) DenyRun(ctx context.Context, id string, in client.DenyRequest) (queue.Run, error) {
	return l.answer(ctx, "run.deny", id, transcript.Approval, in.ApproveRequest, transcript.Answer{Text: in.Reason})
}

// AnswerRun has a run go on with the reply to its question.
func (l *Local) AnswerRun(ctx context.Context, id string, in client.AnswerRequest) (queue.Run, error) {
	return l.answer(ctx, "run.answer", id, transcript.Clarification, in.ApproveRequest, transcript.Answer{Text: in.Text})
}

func (l *Local) answer(ctx context.Context, action, id string, kind transcript.QuestionKind, in client.ApproveRequest, a transcript.Answer) (queue.Run, error) {
	if err := cmp.Or(l.mayChangeRun(ctx, id), l.checkText(a.Text)); err != nil {
		return queue.Run{}, err
	}
	a.Question, a.By = in.Question, l.author(ctx, in.Author)
	run, err := l.runs.Answer(context.WithoutCancel(ctx), id, kind, a)
	return run, l.record(ctx, err, action, run.ID)
}

// checkText refuses what a person must not give to a run.
func (l *Local) checkText(text string) error {
	switch {
	case len(text) > queue.MaxMessageBytes:
		return client.Errorf(client.CodeTooLarge, "the text is over %d KB: shorten it, or give a fork the long part with --file", queue.MaxMessageBytes>>10)
	case redact.New(l.cfg.Secrets(), false).String(text) != text:
		return invalidf("the text holds a secret from the settings, which would be stored: give a job its secrets with --secret")
	}
	return nil
}

// Inbox returns all that waits for a person.
func (l *Local) Inbox(ctx context.Context) (inbox client.Inbox, err error) {
	if inbox.Runs, err = l.runs.Asking(ctx); err != nil {
		return inbox, err
	}
	inbox.Cards, err = l.cards.NeedingPerson(ctx)
	return inbox, err
}

package scheduler

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

// sendNoticesTo returns the function that puts each notice about a card in the outbox.
func sendNoticesTo(outbox *deliver.Outbox, runs *queue.Store) func(context.Context, kanban.Notice) error {
	return func(ctx context.Context, n kanban.Notice) error {
		run, err := runs.Get(ctx, n.RunID)
		if err != nil && !errors.Is(err, queue.ErrNotFound) {
			return err
		}
		// An earlier notice about the same run has used up its files.
		attachments, err := outbox.StillKept(ctx, run.Attachments)
		if err != nil {
			return err
		}
		return outbox.Enqueue(ctx, messageFor(n, attachments), strings.Split(n.Targets, ","))
	}
}

func messageFor(n kanban.Notice, attachments []queue.Attachment) deliver.Message {
	message := deliver.Message{
		ID: "kanban:" + n.ID, Type: "kanban.completed", Subject: fmt.Sprintf("Done: %s (%s)", n.Title, n.Card),
		SourceID: n.Card, Name: n.Title, RunID: n.RunID,
	}.WithResult(n.Text, attachments)
	switch n.Status {
	case kanban.Done:
	case kanban.Review:
		message.Type, message.Subject = "kanban.review_requested", fmt.Sprintf("To review: %s (%s)", n.Title, n.Card)
		message.Text += fmt.Sprintf("\n\nTo approve: drover kanban complete %s\nTo send it back: drover kanban request-changes %[1]s REASON", n.Card)
	default:
		message.Type, message.Subject = "kanban.blocked", fmt.Sprintf("Blocked: %s (%s)", n.Title, n.Card)
		message.Text += fmt.Sprintf("\n\nTo answer: drover kanban unblock %s --comment TEXT", n.Card)
	}
	return message
}

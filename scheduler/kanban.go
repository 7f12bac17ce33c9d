package scheduler

import (
	"context"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/kanban"
)

// sendNoticesTo returns the function that puts each notice about a card in the outbox.
func sendNoticesTo(outbox *deliver.Outbox) func(context.Context, kanban.Notice) error {
	return func(ctx context.Context, n kanban.Notice) error {
		return outbox.Enqueue(ctx, messageFor(n), strings.Split(n.Targets, ","))
	}
}

func messageFor(n kanban.Notice) deliver.Message {
	message := deliver.Message{
		ID: "kanban:" + n.ID, Type: "kanban.completed", Subject: fmt.Sprintf("Done: %s (%s)", n.Title, n.Card), Text: n.Text,
		SourceID: n.Card, Name: n.Title, RunID: n.RunID,
	}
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

package worker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// deliverQuestion tells the job's targets what the run asks, and how to answer.
func (a *attempt) deliverQuestion(q transcript.Question) error {
	id := a.lease.Run.ID
	subject, text := "Question: ", q.Text+"\n"
	for i, choice := range q.Choices {
		text += fmt.Sprintf("\n%d. %s", i+1, choice)
	}
	text = strings.TrimSpace(text) + "\n\nTo answer: " + queue.HowToAnswer(id, q)
	if q.Kind == transcript.Approval {
		subject = "To approve: "
		text = fmt.Sprintf("%s\n\nThis command %s.\n\nTo approve: %s\nTo deny: drover runs deny %s --question %s", q.Text, q.Reason, queue.HowToAnswer(id, q), id, q.ID)
	}
	if a.worker.cfg.DashboardURL != "" {
		text += "\n" + strings.TrimSuffix(a.worker.cfg.DashboardURL, "/") + "/#/runs/" + id
	}
	return a.enqueue(slices.Concat(a.job.Deliver, a.job.AskTargets), deliver.Message{ID: id + "-" + q.ID, Type: "run.question", Subject: subject, Text: text})
}

// deliverOutcome tells the job's targets how the run, or its retry or follow-up, has ended.
func (a *attempt) deliverOutcome(outcome queue.Outcome) error {
	if outcome.State == queue.Succeeded && deliver.IsSilent(outcome.Output) {
		return nil
	}
	message := deliver.Message{ID: a.lease.Run.DeliveryID(), Type: "run." + string(outcome.State), Subject: "Done: "}.WithResult(outcome.Output, outcome.Attachments)
	if outcome.State == queue.Failed {
		message.Subject, message.Text = "Failed: ", joinSome("\n\n", outcome.Error, message.Text)
	}
	message.Text = joinSome("\n\n", message.Text, outcome.PullRequest)
	if message.Text == "" && message.Attachments == nil {
		message.Text = "It gave no answer."
	}
	if outcome.Warning != "" {
		message.Text += "\n\nWarning: " + outcome.Warning
	}
	return a.enqueue(a.job.Deliver, message)
}

// enqueue completes a message, and leaves it to the schedulers. Its id keeps a successor from sending it again.
func (a *attempt) enqueue(targets []string, message deliver.Message) error {
	if len(targets) == 0 {
		return nil
	}
	message.RunID, message.SourceID, message.Name = a.lease.Run.ID, a.job.SourceID, a.title()
	message.Subject += fmt.Sprintf("%s (%s)", message.Name, message.RunID)
	message.Text, message.Markdown = a.worker.redactor.String(message.Text), a.worker.redactor.String(message.Markdown)
	return a.lease.Persist(a.worker.writing, func() error {
		return deliver.NewOutbox(a.worker.store.Redis()).Enqueue(a.worker.writing, message, targets)
	})
}

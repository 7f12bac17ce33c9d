package client

import (
	"context"

	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

// MessageRequest is text for a run's agent.
type MessageRequest struct {
	Text   string `json:"text"`
	Author string `json:"author,omitempty"`
	Key    string `json:"key,omitempty" jsonschema:"The same as the Idempotency-Key header."`
}

// ApproveRequest is the part that every answer to a run's question has.
type ApproveRequest struct {
	Question string `json:"question,omitempty" jsonschema:"The id of the question. Default: the one that the run has now."`
	Author   string `json:"author,omitempty"`
}

// DenyRequest refuses a command.
type DenyRequest struct {
	ApproveRequest
	Reason string `json:"reason,omitempty" jsonschema:"The agent is told it."`
}

// AnswerRequest replies to a question that an agent asked with clarify.
type AnswerRequest struct {
	ApproveRequest
	Text string `json:"text"`
}

// Inbox is all that waits for a person.
type Inbox struct {
	// Runs each have a question. The oldest is first.
	Runs []queue.Run `json:"runs"`
	// Cards are those of every board that are blocked, in triage, or held for a person's review.
	Cards []kanban.Card `json:"cards"`
}

// SendToRun steers a run that is under way, or follows up one that has ended. It returns at once.
func (c *Client) SendToRun(ctx context.Context, id string, in MessageRequest) (queue.Run, error) {
	return call[queue.Run](ctx, c, to("POST /v1/runs/{}/send", id).with(in))
}

// ApproveRun lets the one command run that a run waits with.
func (c *Client) ApproveRun(ctx context.Context, id string, in ApproveRequest) (queue.Run, error) {
	return call[queue.Run](ctx, c, to("POST /v1/runs/{}/approve", id).with(in))
}

// DenyRun has a run go on without that command.
func (c *Client) DenyRun(ctx context.Context, id string, in DenyRequest) (queue.Run, error) {
	return call[queue.Run](ctx, c, to("POST /v1/runs/{}/deny", id).with(in))
}

// AnswerRun has a run go on with the reply to its question.
func (c *Client) AnswerRun(ctx context.Context, id string, in AnswerRequest) (queue.Run, error) {
	return call[queue.Run](ctx, c, to("POST /v1/runs/{}/answer", id).with(in))
}

// Inbox returns all that waits for a person.
func (c *Client) Inbox(ctx context.Context) (Inbox, error) {
	return call[Inbox](ctx, c, to("GET /v1/inbox"))
}

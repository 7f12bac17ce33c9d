package client

import (
	"context"
	"encoding/json"

	"github.com/drover-fleet/drover/kanban"
)

// ReviewRequest hands a card's work to a reviewer.
type ReviewRequest struct {
	Summary  string          `json:"summary,omitempty" jsonschema:"What the reviewer is told, and the card's children get."`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Reviewer string          `json:"reviewer,omitempty" jsonschema:"A profile. Default: the card's reviewer, or else its assignee."`
}

// ReopenRequest may say why a card needs more work.
type ReopenRequest struct {
	Reason string `json:"reason,omitempty" jsonschema:"The implementer's next run is told."`
}

// RequestReview moves a card to review, and cancels its run.
func (c *Client) RequestReview(ctx context.Context, id string, in ReviewRequest) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("POST /v1/cards/{}/request-review", id).with(in))
}

// RequestChanges returns a card that is in review to its implementer.
func (c *Client) RequestChanges(ctx context.Context, id string, in kanban.ChangeRequest) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("POST /v1/cards/{}/request-changes", id).with(in))
}

// ReopenCard returns a card that is done or waits for review to its implementer.
func (c *Client) ReopenCard(ctx context.Context, id string, in ReopenRequest) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("POST /v1/cards/{}/reopen", id).with(in))
}

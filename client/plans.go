package client

import (
	"context"

	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

// PlanRequest asks to have a card specified or decomposed.
type PlanRequest struct {
	Author string `json:"author,omitempty" jsonschema:"Signs the comment that keeps the card's earlier text."`
}

// SwarmRequest is a goal for several agents at once. Its choices are for each of their cards.
type SwarmRequest struct {
	Goal        string               `json:"goal"`
	Workers     []kanban.SwarmWorker `json:"workers"`
	Verifier    string               `json:"verifier" jsonschema:"The profile that checks the workers' results."`
	Synthesizer string               `json:"synthesizer" jsonschema:"The profile that brings them together."`
	Board       string               `json:"board,omitempty"`
	Priority    int                  `json:"priority,omitempty"`
	Tenant      string               `json:"tenant,omitempty"`
	Deliver     queue.Names          `json:"deliver,omitempty"`
	Author      string               `json:"author,omitempty"`
	Key         string               `json:"key,omitempty" jsonschema:"The same as the Idempotency-Key header."`
	queue.Choices
}

// SpecifyCard has a model rewrite a card in triage. It returns at once, and is safe to
// repeat while that goes on. The card has [kanban.PhaseSpecify] until it is over.
func (c *Client) SpecifyCard(ctx context.Context, id string, in PlanRequest) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("POST /v1/cards/{}/specify", id).with(in))
}

// DecomposeCard is SpecifyCard, but the model may split the card into new ones, which become its Parts.
func (c *Client) DecomposeCard(ctx context.Context, id string, in PlanRequest) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("POST /v1/cards/{}/decompose", id).with(in))
}

// CreateSwarm makes all the cards of a swarm, or none.
func (c *Client) CreateSwarm(ctx context.Context, in SwarmRequest) (kanban.Swarm, error) {
	return call[kanban.Swarm](ctx, c, to("POST /v1/swarms").with(in))
}

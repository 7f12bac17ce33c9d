package client

import (
	"context"
	"encoding/json"

	"github.com/drover-fleet/drover/internal/webhook"
)

// Webhook starts a run for each signed request to POST /webhooks/NAME. It has Name, Description,
// Events, Filters, Prompt, SecretEnv, RateLimit, MaxBodyBytes, Deliver and the fields of queue.Choices.
type Webhook = webhook.Webhook

// WebhookFilter is a Field with one of Exists, Missing, Equals, NotEquals, Contains, In and Regex.
// Or it is a group of other filters: All, Any or Not.
type WebhookFilter = webhook.Filter

// WebhookTest is a delivery that needs no signature.
type WebhookTest struct {
	Event   string          `json:"event,omitempty" jsonschema:"Default: the payload's event_type, or else the webhook's first event."`
	Payload json.RawMessage `json:"payload,omitempty"`
	DryRun  bool            `json:"dry_run,omitempty" jsonschema:"Make the prompt, and start no run."`
}

// The values of WebhookResult.Status.
const (
	WebhookAccepted  = "accepted"
	WebhookDuplicate = "duplicate"
	WebhookIgnored   = "ignored"
)

// WebhookResult says what became of a delivery.
type WebhookResult struct {
	Status string `json:"status" oneof:"accepted,duplicate,ignored"`
	Event  string `json:"event,omitempty"`
	RunID  string `json:"run_id,omitempty" jsonschema:"The run that it started, or that the delivery which it repeats did."`
	Reason string `json:"reason,omitempty" jsonschema:"Why it was ignored."`
	Prompt string `json:"prompt,omitempty" jsonschema:"Only a test is told the prompt."`
}

// SubscribeWebhook stores a webhook, in place of any of the same name.
func (c *Client) SubscribeWebhook(ctx context.Context, w Webhook) (Webhook, error) {
	return call[Webhook](ctx, c, to("POST /v1/webhooks").with(w))
}

// Webhooks lists the webhooks, by name.
func (c *Client) Webhooks(ctx context.Context) ([]Webhook, error) {
	return call[[]Webhook](ctx, c, to("GET /v1/webhooks"))
}

// Webhook returns one webhook.
func (c *Client) Webhook(ctx context.Context, name string) (Webhook, error) {
	return call[Webhook](ctx, c, to("GET /v1/webhooks/{}", name))
}

// RemoveWebhook deletes a webhook. The runs that it has started go on.
func (c *Client) RemoveWebhook(ctx context.Context, name string) (Webhook, error) {
	return call[Webhook](ctx, c, to("DELETE /v1/webhooks/{}", name))
}

// TestWebhook takes a payload through a webhook's events, filters and template, and starts its run.
func (c *Client) TestWebhook(ctx context.Context, name string, in WebhookTest) (WebhookResult, error) {
	return call[WebhookResult](ctx, c, to("POST /v1/webhooks/{}/test", name).with(in))
}

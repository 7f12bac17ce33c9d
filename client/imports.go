package client

import (
	"context"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// These are the bodies of the routes that take over what another agent has stored.
// An import only adds, and starts nothing, so each is safe to repeat.
type (
	// ProfileImport is a profile whose provider and toolsets the fleet may not have yet.
	ProfileImport struct {
		Profile Profile `json:"profile"`
		DryRun  bool    `json:"dry_run,omitempty" jsonschema:"Store nothing."`
	}
	// Imported says whether the fleet had one of that name already, which then stays as it is.
	Imported struct {
		Present bool `json:"present"`
	}
	// MemoryImport holds entries to add to a list.
	MemoryImport struct {
		Entries []string `json:"entries"`
		Limit   int      `json:"limit" jsonschema:"The characters that the list may hold, as the imported settings have it."`
	}
	// CardImport is a card with its id, times, comments and ended runs.
	CardImport struct {
		Card kanban.Detail `json:"card"`
		Key  string        `json:"key,omitempty"`
	}
)

// ImportProfile stores a profile, unless one of its name is stored.
func (c *Client) ImportProfile(ctx context.Context, in ProfileImport) (Imported, error) {
	return call[Imported](ctx, c, to("POST /v1/import/profiles").with(in))
}

// ImportMemory adds the entries that a profile's list lacks.
func (c *Client) ImportMemory(ctx context.Context, owner string, list MemoryList, in MemoryImport) error {
	return c.do(ctx, to("POST /v1/import/profiles/{}/memory/{}", profile.Canonical(owner), string(list)).with(in))
}

// ImportCronJob stores a job under its own id, paused.
func (c *Client) ImportCronJob(ctx context.Context, job cron.Job) error {
	return c.do(ctx, to("POST /v1/import/cron").with(job))
}

// ImportCard stores a card under its own id. Its parents must be on the board.
func (c *Client) ImportCard(ctx context.Context, in CardImport) error {
	return c.do(ctx, to("POST /v1/import/cards").with(in))
}

// ImportWebhook stores a webhook whose toolsets and targets the fleet may not have yet, unless one of its name is stored.
func (c *Client) ImportWebhook(ctx context.Context, w Webhook) error {
	return c.do(ctx, to("POST /v1/import/webhooks").with(w))
}

package client

import "context"

// ApplyRequest sets a fleet up as a file says.
type ApplyRequest struct {
	Content  string `json:"content" jsonschema:"The file's text, in YAML or JSON."`
	Filename string `json:"filename,omitempty" jsonschema:"What errors call the file."`
	DryRun   bool   `json:"dry_run,omitempty" jsonschema:"Say what would change, and change nothing."`
	Prune    bool   `json:"prune,omitempty" jsonschema:"Remove what the file's sections do not list."`
}

// Applied says what a file has changed, or would change.
type Applied struct {
	DryRun    bool            `json:"dry_run"`
	Changes   []AppliedChange `json:"changes"`
	Unchanged int             `json:"unchanged"`
}

// AppliedChange is about one profile, skill, cron job or webhook.
type AppliedChange struct {
	Action string `json:"action" oneof:"create,update,remove"`
	Kind   string `json:"kind" oneof:"profile,skill,cron job,webhook"`
	Name   string `json:"name"`
	Note   string `json:"note,omitempty" jsonschema:"What else goes with a removal."`
	Diff   string `json:"diff" jsonschema:"A unified diff of its entry in an export."`
}

// Exported is a fleet's profiles, cron jobs, webhooks and skills.
type Exported struct {
	Content string `json:"content" jsonschema:"A file in YAML."`
}

// Apply creates and changes what the file lists. If the file has any error, it changes nothing.
func (c *Client) Apply(ctx context.Context, in ApplyRequest) (Applied, error) {
	return call[Applied](ctx, c, to("POST /v1/apply").with(in))
}

// Export returns the file from which Apply makes the same fleet.
func (c *Client) Export(ctx context.Context) (Exported, error) {
	r := to("GET /v1/export")
	r.waits = true // It reads every skill.
	return call[Exported](ctx, c, r)
}

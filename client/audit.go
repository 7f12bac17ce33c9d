package client

import (
	"context"

	"github.com/drover-fleet/drover/internal/store/audit"
)

// AuditEntry is one change to the fleet: At, Who, Run, Action, Target and Detail.
type AuditEntry = audit.Entry

// AuditQuery picks changes. Its zero value picks all that are kept.
type AuditQuery struct {
	Since string `json:"since,omitempty" jsonschema:"Changes within this long, such as 12h or 7d, or since this RFC 3339 time."`
	Page
}

// Audit returns a page of changes, the newest first.
func (c *Client) Audit(ctx context.Context, q AuditQuery) (entries []AuditEntry, next string, err error) {
	return callPage[[]AuditEntry](ctx, c, to("GET /v1/audit").where(&q))
}

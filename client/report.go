package client

import (
	"context"

	"github.com/drover-fleet/drover/internal/report"
)

// These are aliases of types in an internal package. Their fields are part of this package's API.
type (
	// Report has the Total and the Groups of the runs that were created or ended from Since until Until, their Failures, and the Waits of all that are queued now.
	Report = report.Report
	// ReportTotals counts runs by state, with their tokens, their Cost and their waits for a start.
	ReportTotals = report.Totals
	// ReportGroup is the totals of the profile, source, model or day of that Name.
	ReportGroup = report.Group
	// ReportFailure counts the Runs that failed in the same way, and has the Error and the RunID of the latest.
	ReportFailure = report.Failure
	// ReportWait counts the Runs that wait For the same kind of thing.
	ReportWait = report.Wait
	// Review has the Periods and the Failures from Since on, and the Waits of all runs that are queued now.
	Review = report.Review
)

// ReportQuery says which report to make.
type ReportQuery struct {
	Since    string `json:"since,omitempty" jsonschema:"How far back it looks, such as 12h or 7d, or an RFC 3339 time. Default: 24h."`
	By       string `json:"by,omitempty" oneof:"profile,source,model,day" jsonschema:"What it has a group for. Default: profile."`
	Timezone string `json:"timezone,omitempty" jsonschema:"That of its days and times. Default: UTC."`
}

// Report says what ran, what failed and why, what it cost, and what waits now.
func (c *Client) Report(ctx context.Context, q ReportQuery) (Report, error) {
	return call[Report](ctx, c, to("GET /v1/report").where(&q))
}

// ReviewQuery says how far back a review looks.
type ReviewQuery struct {
	Since string `json:"since,omitempty" jsonschema:"Such as 12h or 7d, or an RFC 3339 time, within 28 days. Default: 24h."`
}

// Review says what failed and why, what waits now, and what ran and was spent hour by hour. It is quicker than a report.
func (c *Client) Review(ctx context.Context, q ReviewQuery) (Review, error) {
	return call[Review](ctx, c, to("GET /v1/review").where(&q))
}

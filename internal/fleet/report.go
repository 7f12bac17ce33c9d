package fleet

import (
	"cmp"
	"context"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/report"
	"github.com/drover-fleet/drover/queue"
)

// Report says what ran, what failed and why, what it cost, and what waits now.
func (l *Local) Report(ctx context.Context, q client.ReportQuery) (none client.Report, err error) {
	if err := fields.Of(&q).Check(); err != nil {
		return none, invalidf("%w", err)
	}
	since, err := parseSince(q.Since)
	if err != nil {
		return none, err
	}
	if since.After(time.Now()) {
		return none, invalidf("since is %.40q, which is in the future: give an earlier time, or a length of time such as 24h", q.Since)
	}
	// No run is older, and a year before 1 could not be written in another zone.
	if start := time.Unix(0, 0); q.Since != "" && since.Before(start) {
		since = start
	}
	zone, err := time.LoadLocation(q.Timezone)
	if err != nil || zone == time.Local {
		return none, invalidf("unknown time zone %.80q: name one like America/New_York, Europe/Paris or UTC", q.Timezone)
	}
	return report.Make(ctx, l.runs, report.Query{Since: since, By: q.By, Zone: zone})
}

// Review says what failed and why, what waits now, and what ran and was spent hour by hour.
func (l *Local) Review(ctx context.Context, q client.ReviewQuery) (client.Review, error) {
	since, err := parseSince(cmp.Or(q.Since, report.DefaultWindow.String()))
	if err != nil {
		return client.Review{}, err
	}
	if ago := time.Since(since); ago < 0 || ago > report.LongestReview+time.Hour {
		return client.Review{}, invalidf("since is %.40q: give a time within the last 28 days, or ask for a report", q.Since)
	}
	return report.MakeReview(ctx, l.runs, since, func(failed queue.Summary) bool {
		if failed.Source != queue.SourceKanban {
			return failed.Source != queue.SourceBatch
		}
		run, err := l.runs.Get(ctx, failed.ID)
		return err == nil && l.checkCardWaitsFor(ctx, run) == nil
	})
}

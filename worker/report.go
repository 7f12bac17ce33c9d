package worker

import (
	"cmp"
	"context"
	"time"

	"github.com/drover-fleet/drover/internal/report"
	"github.com/drover-fleet/drover/internal/text/duration"
	"github.com/drover-fleet/drover/queue"
)

// writeReport does a job whose output is a report. It only reads, so a successor can do it again.
func (a *attempt) writeReport(ctx context.Context) (queue.Outcome, error) {
	// The job was checked when it was submitted, and with no length it gets the default.
	length, _ := duration.Parse(a.job.ReportSince)
	query := report.Query{Length: length, By: a.job.ReportBy, Zone: cmp.Or(a.zone, time.UTC), Except: a.lease.Run.ID}
	var made report.Report
	err := a.lease.Persist(ctx, func() (err error) {
		made, err = report.Make(ctx, a.worker.store, query)
		return err
	})
	if err != nil {
		return queue.Outcome{}, err
	}
	return queue.Outcome{State: queue.Succeeded, Output: report.Markdown(made)}, nil
}

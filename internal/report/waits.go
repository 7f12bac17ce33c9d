package report

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/queue"
)

// mostWaiting bounds what a backlog costs a report.
const mostWaiting = 10_000

// Wait is the queued runs that wait for the same kind of thing.
type Wait struct {
	Runs int    `json:"runs"`
	For  string `json:"for" oneof:"person,budget,model,fit_worker,newer_worker,any_worker,free_slot,other"`
	// The rest is of the one that has waited longest.
	Reason string    `json:"reason,omitempty"`
	RunID  string    `json:"run_id" jsonschema:"The one that has waited longest."`
	Since  time.Time `json:"since"`
}

func readWaits(ctx context.Context, runs *queue.Store, zone *time.Location) (waits []Wait, total int, err error) {
	oldest, total, err := runs.OldestQueued(ctx, mostWaiting)
	if err != nil {
		return nil, 0, err
	}
	workers, err := runs.Workers(ctx)
	waits = []Wait{}
	for _, run := range oldest {
		this := waitOf(run, workers)
		this.Since = cmp.Or(run.WaitingSince, &run.CreatedAt).In(zone)
		at := slices.IndexFunc(waits, func(w Wait) bool { return w.For == this.For })
		if at < 0 {
			at, waits = len(waits), append(waits, this)
		}
		this.Runs = waits[at].Runs + 1
		if this.Since.Before(waits[at].Since) {
			waits[at] = this
		}
		waits[at].Runs = this.Runs
	}
	return waits, total, err
}

func waitOf(run queue.Summary, workers []queue.Worker) Wait {
	wait := Wait{For: "other", Reason: display.OneLine(run.Waiting, longestError), RunID: run.ID}
	switch run.ParkedFor {
	case "person":
		wait.For = "person"
	case "account", "queue":
		wait.For = "budget"
	case "outage":
		wait.For = "model"
	case "unfit":
		wait.For = "fit_worker"
	case "features":
		wait.For = "newer_worker"
	case "":
		if !slices.ContainsFunc(workers, func(w queue.Worker) bool { return w.Queues[run.Queue] > 0 }) {
			wait.For, wait.Reason = "any_worker", "no worker serves the queue "+run.Queue
		} else if run.Waiting == "" {
			wait.For = "free_slot"
		}
	}
	return wait
}

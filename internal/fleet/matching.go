package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/text/duration"
	"github.com/drover-fleet/drover/queue"
)

// Runs returns a page of runs, the newest first.
func (l *Local) Runs(ctx context.Context, q client.RunQuery) (runs []queue.Run, next string, err error) {
	since, err := parseSince(q.Since)
	if err != nil {
		return nil, "", err
	}
	runs, next, err = l.runs.Page(ctx, queue.Filter{
		State: q.State, Source: q.Source, SourceID: q.SourceID, Since: since, Profile: q.Profile, CreatedBy: q.CreatedBy,
		Fault: q.Fault, Search: q.Search, Limit: q.Size(),
	}, q.Cursor)
	l.runs.ExplainWaits(ctx, runs)
	return runs, next, err
}

// parseSince returns the zero time for no text.
func parseSince(text string) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil || text == "" {
		return at, nil
	}
	ago, err := duration.Parse(text)
	if err != nil {
		return time.Time{}, invalidf("since is %.40q: give a length of time such as 12h or 7d, or a time such as 2030-01-31T18:00:00Z", text)
	}
	return time.Now().Add(-ago), nil
}

// CancelRuns cancels the open runs among a page of those that the query picks.
func (l *Local) CancelRuns(ctx context.Context, q client.RunQuery) (client.ChangedRuns, error) {
	runs, next, err := l.runsToChange(ctx, q, nil)
	if err != nil {
		return client.ChangedRuns{}, err
	}
	isOpen := func(run queue.Run) bool { return !run.State.Final() }
	return l.changeRuns(ctx, runs, next, isOpen, func(run queue.Run) (queue.Run, error) {
		run, err := l.CancelRun(ctx, run.ID)
		if err == nil && run.State != queue.Cancelled {
			err = client.Errorf(client.CodeConflict, "%s had already %s", run.ID, run.State)
		}
		return run, err
	})
}

// RetryRuns opens the failed and cancelled runs among a page of those that the query picks.
func (l *Local) RetryRuns(ctx context.Context, in client.RetryRunsRequest) (client.ChangedRuns, error) {
	return l.RetryRunsOn(ctx, in, "")
}

// RetryRunsOn is RetryRuns for a command that brings its own worker, and so has a private queue.
func (l *Local) RetryRunsOn(ctx context.Context, in client.RetryRunsRequest, private string) (client.ChangedRuns, error) {
	if _, err := optionsOf(in.RetryRequest); err != nil {
		return client.ChangedRuns{}, err
	}
	runs, next, err := l.runsToChange(ctx, in.RunQuery, in.IDs)
	if err != nil {
		return client.ChangedRuns{}, err
	}
	// --from-start alone must not repeat work that went well.
	isDue := func(run queue.Run) bool {
		return run.State.Final() && (run.State != queue.Succeeded || in.State == queue.Succeeded)
	}
	return l.changeRuns(ctx, runs, next, isDue, func(run queue.Run) (queue.Run, error) {
		if run.Source == queue.SourceBatch && in.Source != queue.SourceBatch {
			return run, client.Errorf(client.CodeConflict, "%s is a batch's trial: resume the batch, or add --source batch", run.ID)
		}
		if err := l.checkCardWaitsFor(ctx, run); err != nil {
			return run, err
		}
		return l.RetryOn(ctx, run, in.RetryRequest, private)
	})
}

// checkCardWaitsFor refuses a card's run that could no longer complete the card, and would be paid for in vain.
func (l *Local) checkCardWaitsFor(ctx context.Context, run queue.Run) error {
	if run.Source != queue.SourceKanban {
		return nil
	}
	card, err := l.cards.Get(ctx, run.SourceID)
	if err == nil && !card.HeldBy(run) {
		return client.Errorf(client.CodeConflict, "the card %s has gone on without %s: unblock or reopen the card instead", card.ID, run.ID)
	}
	return err
}

// runsToChange returns the runs with these ids that are still kept, or else a page of those that the query picks.
func (l *Local) runsToChange(ctx context.Context, q client.RunQuery, ids []string) (runs []queue.Run, next string, err error) {
	switch {
	case len(ids) > client.MaxPageSize, len(ids) > 0 && !q.PicksAll():
		return nil, "", invalidf("give up to %d ids, and no condition with them", client.MaxPageSize)
	case len(ids) == 0 && q.PicksAll():
		return nil, "", invalidf("this would change every run: give since, profile, fault, search, state or source")
	case q.Limit < 0 || q.Limit > client.MaxPageSize:
		return nil, "", invalidf("limit is %d: give one from 1 to %d", q.Limit, client.MaxPageSize)
	case len(ids) == 0:
		return l.Runs(ctx, q)
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		run, err := l.runs.Get(ctx, id)
		if err == nil {
			runs = append(runs, run)
		} else if !errors.Is(err, queue.ErrNotFound) {
			return nil, "", err
		}
	}
	return runs, "", nil
}

// changeRuns changes the runs of one page that are due for it. A refusal skips its run, and any other error ends the work.
func (l *Local) changeRuns(ctx context.Context, runs []queue.Run, next string, isDue func(queue.Run) bool, change func(queue.Run) (queue.Run, error)) (none client.ChangedRuns, err error) {
	page := client.ChangedRuns{Runs: []queue.Run{}, Skipped: []client.SkippedRun{}, Next: next}
	for _, run := range runs {
		// For a submitter, "all that match" means all of its own.
		if !isDue(run) || l.creator(ctx).MayChange(run.ID, run.Job.Creator) != nil {
			continue
		}
		switch changed, err := change(run); {
		case err == nil:
			page.Runs = append(page.Runs, changed)
		case client.AsError(err).Permanent():
			page.Skipped = append(page.Skipped, client.SkippedRun{ID: run.ID, Reason: err.Error()})
		default:
			return none, err
		}
	}
	return page, nil
}

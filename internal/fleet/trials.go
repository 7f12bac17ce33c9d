package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/store/page"
)

// BatchTrials returns a page of a batch's finished trials. Its cursor is a position among all of them.
func (l *Local) BatchTrials(ctx context.Context, id string, q client.TrialQuery) (trials []client.Trial, next string, err error) {
	if err := fields.Of(&q).Check(); err != nil {
		return nil, "", invalidf("%w", err)
	}
	after, err := positionOf(q.Cursor, "a trial")
	if err != nil {
		return nil, "", err
	}
	if _, err := l.Batch(ctx, id); err != nil {
		return nil, "", err
	}
	return l.Excerpts(ctx, id, results.Status(q.Status), after, q.Size())
}

// positionOf reads the cursor of a list that only grows at its end.
func positionOf(cursor, item string) (int, error) {
	position, err := strconv.Atoi(cmp.Or(cursor, "0"))
	if err != nil || position < 0 {
		return 0, fmt.Errorf("%w %.40q: give the number of %s, or leave it out", page.ErrBadCursor, cursor, item)
	}
	return position, nil
}

// CompareBatches sets two batches side by side, on the rows that both have scored.
func (l *Local) CompareBatches(ctx context.Context, id string, q client.CompareQuery) (client.BatchComparison, error) {
	if q.With == "" || q.After < 0 {
		return client.BatchComparison{}, invalidf("give the other batch's id as with, and an after of 0 or more")
	}
	comparison, err := l.Compare(ctx, id, q.With, q.After)
	if errors.Is(err, results.ErrNoSharedRow) {
		err = client.Errorf(client.CodeConflict, "%w", err)
	}
	return comparison, err
}

// SaveExcerpts stores finished trials, for those who cannot see the batch's folder.
func (l *Local) SaveExcerpts(ctx context.Context, id string, e client.BatchExcerpts) (stored int, err error) {
	if e.After < 0 || len(e.Trials) > client.MaxPageSize {
		return 0, invalidf("send up to %d trials, with an after of 0 or more", client.MaxPageSize)
	}
	for _, trial := range e.Trials {
		if !trial.Status.IsKnown() {
			return 0, invalidf("the trial %.80q has the status %.40q: give passed, failed, unscored or error", trial.ID, trial.Status)
		}
	}
	if err := l.mayChangeBatch(ctx, id); err != nil {
		return 0, err
	}
	return l.Store.SaveExcerpts(ctx, id, e)
}

package fleet

import (
	"context"
	"errors"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/queue"
)

// The other operations on batches have no rules above their store's, so Local embeds that.

// Batches returns a page of batches, the newest first.
func (l *Local) Batches(ctx context.Context, p client.Page) (batches []client.Batch, next string, err error) {
	return l.Page(ctx, p.Cursor, p.Size())
}

// CheckTrials refuses choices that no trial could work with.
func (l *Local) CheckTrials(ctx context.Context, choices queue.Choices) error {
	choices = choices.Canonical()
	// Each row brings its own prompt.
	if err := (queue.Job{NoAgent: true}).With(choices).Validate(); err != nil {
		return err
	}
	if err := l.CheckChoices(ctx, queue.SourceBatch, choices, queue.Choices{}); err != nil {
		return err
	}
	p, err := l.profiles.Get(ctx, choices.Profile)
	if err == nil && choices.Or(p.Choices()).CheckCommand != "" {
		return invalidf(`a batch takes no --check, from a flag or a profile, since its rows' own checks score it: put the command in each row's "check"`)
	}
	return err
}

// DetachBatch has the fleet's workers run a batch.
func (l *Local) DetachBatch(ctx context.Context, id string, h client.BatchHandover) error {
	if h.Record.Handover == "" || len(h.Files) == 0 {
		return invalidf("a handover needs an id in record.handover, and files: make it with 'drover batch run --detach'")
	}
	err := l.Store.DetachBatch(ctx, id, h)
	if errors.Is(err, batch.ErrRunning) {
		return client.Errorf(client.CodeConflict, "%w", err)
	}
	return err
}

// BatchResults returns the next of a detached batch's trials after that many.
func (l *Local) BatchResults(ctx context.Context, id string, after int) (client.BatchProgress, error) {
	if after < 0 {
		return client.BatchProgress{}, invalidf("after is %d: it must be 0 or more", after)
	}
	return l.Store.BatchResults(ctx, id, after)
}

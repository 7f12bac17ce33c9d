package fleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/queue"
)

// Local embeds the store of batches, for the operations that only read.

// Batches returns a page of batches, the newest first.
func (l *Local) Batches(ctx context.Context, p client.Page) (batches []client.Batch, next string, err error) {
	return l.Page(ctx, p.Cursor, p.Size())
}

// CheckTrials refuses choices that no trial could work with.
func (l *Local) CheckTrials(ctx context.Context, choices queue.Choices) error {
	choices = choices.Canonical()
	isJudge := batch.IsJudge(choices)
	if isJudge {
		choices = queue.Choices{Profile: judgeProfile(l.creator(ctx)), Provider: choices.Provider, Model: choices.Model}
	}
	// Each row brings its own prompt.
	job := queue.Job{NoAgent: true, Creator: l.creator(ctx)}.With(choices)
	if err := job.Validate(); err != nil {
		return err
	}
	if err := l.Permit(ctx, job); err != nil {
		return err
	}
	if err := l.CheckChoices(ctx, queue.SourceBatch, choices, queue.Choices{}); err != nil {
		return err
	}
	p, err := l.profiles.Get(ctx, choices.Profile)
	if err != nil || isJudge {
		return err
	}
	// A trial passes over its profile's repository and its asking, but would be held to its check.
	return checkSourceTakes(queue.SourceBatch, queue.Choices{Options: queue.Options{CheckCommand: p.CheckCommand}})
}

// judgeProfile is none, unless a submitter lacks the default one. Then it is that submitter's first.
func judgeProfile(c queue.Creator) string {
	if c.MayUse(profile.Default) == nil {
		return ""
	}
	return c.Submitter.Profiles[0]
}

// DetachBatch has the fleet's workers run a batch.
func (l *Local) DetachBatch(ctx context.Context, id string, h client.BatchHandover) error {
	if h.Record.Handover == "" || len(h.Files) == 0 {
		return invalidf("a handover needs an id in record.handover, and files: make it with 'drover batch run --detach'")
	}
	h.Record.Creator = l.creator(ctx)
	if err := l.mayChangeBatch(ctx, id); err != nil {
		return err
	}
	err := l.Store.DetachBatch(ctx, id, h)
	if errors.Is(err, batch.ErrRunning) {
		return client.Errorf(client.CodeConflict, "%w", err)
	}
	return l.record(ctx, err, "batch.detach", id)
}

// BatchResults returns the next of a detached batch's trials after that many.
func (l *Local) BatchResults(ctx context.Context, id string, after int) (client.BatchProgress, error) {
	if after < 0 {
		return client.BatchProgress{}, invalidf("after is %d: it must be 0 or more", after)
	}
	return l.Store.BatchResults(ctx, id, after)
}

// batchID is the form that a submitter's batches must have. An id also names files and a
// budget, so another form could reach those of a card or of an embedding program.
var batchID = lazy.Regexp(`^batch_[a-z0-9]+$`)

// mayChangeBatch refuses a submitter a batch that is another's. One without a record is no one's yet.
func (l *Local) mayChangeBatch(ctx context.Context, id string) error {
	if !l.isSubmitter(ctx) {
		return nil
	}
	if !batchID().MatchString(id) {
		return fmt.Errorf("%w: %.80q is not the id of a batch: let 'drover batch run' choose one", queue.ErrForbidden, id)
	}
	switch record, err := l.Batch(ctx, id); {
	case errors.Is(err, protocol.ErrNotFound):
		return nil
	case err != nil:
		return err
	default:
		return l.creator(ctx).MayChange(id, record.Creator)
	}
}

// SaveBatch stores a batch's progress. The batch belongs to whoever last ran it.
func (l *Local) SaveBatch(ctx context.Context, r client.Batch) error {
	r.Creator = l.creator(ctx)
	if err := l.mayChangeBatch(ctx, r.ID); err != nil {
		return err
	}
	return l.Store.SaveBatch(ctx, r)
}

// CancelBatch stops a batch, and keeps its results.
func (l *Local) CancelBatch(ctx context.Context, id string) (stopped client.Batch, err error) {
	if err := l.mayChangeBatch(ctx, id); err != nil {
		return stopped, err
	}
	stopped, err = l.Store.CancelBatch(ctx, id)
	return stopped, l.record(ctx, err, "batch.cancel", id)
}

// BatchHeartbeat keeps a batch listed as running. The first stands for all of the command's trials in the audit log.
func (l *Local) BatchHeartbeat(ctx context.Context, id string, beat protocol.Beat) (stop bool, err error) {
	if err := l.mayChangeBatch(ctx, id); err != nil {
		return stop, err
	}
	stop, err = l.Store.BatchHeartbeat(ctx, id, beat)
	if beat == protocol.BeatStart {
		return stop, l.record(ctx, err, "batch.run", id)
	}
	return stop, err
}

// SubmitTrial returns the run that has the job's key, and submits it if there is none.
func (l *Local) SubmitTrial(ctx context.Context, id string, job queue.Job) (run queue.Run, err error) {
	job.Creator = l.creator(ctx)
	job.Key = job.OwnKey(job.Key)
	if batch.IsJudge(job.Choices()) {
		job.Profile = judgeProfile(job.Creator)
	}
	if err := l.Permit(ctx, job); err != nil {
		return run, err
	}
	if err := l.mayChangeBatch(ctx, id); err != nil {
		return run, err
	}
	return l.Store.SubmitTrial(ctx, id, job)
}

// RemoveTrials forgets runs that have ended. A submitter can forget only its own trials of that batch.
func (l *Local) RemoveTrials(ctx context.Context, id string, runs []string) error {
	if l.isSubmitter(ctx) {
		if err := l.checkOwnTrials(ctx, id, runs); err != nil {
			return err
		}
	}
	return l.Store.RemoveTrials(ctx, id, runs)
}

func (l *Local) checkOwnTrials(ctx context.Context, id string, runs []string) error {
	for _, runID := range runs {
		switch run, err := l.runs.Get(ctx, runID); {
		case errors.Is(err, queue.ErrNotFound):
		case err != nil:
			return err
		case run.Source != queue.SourceBatch || run.SourceID != id:
			return fmt.Errorf("%w: %s is no trial of %.80s", queue.ErrForbidden, run.ID, id)
		default:
			if err := l.creator(ctx).MayChange(run.ID, run.Job.Creator); err != nil {
				return err
			}
		}
	}
	return nil
}

// CancelTrials ends a batch's open runs, and removes its files.
func (l *Local) CancelTrials(ctx context.Context, id string) error {
	if err := l.mayChangeBatch(ctx, id); err != nil {
		return err
	}
	return l.record(ctx, l.Store.CancelTrials(ctx, id), "batch.cancel", id)
}

// SetBatchBudget sets what all of a batch's trials may use.
func (l *Local) SetBatchBudget(ctx context.Context, id string, budget queue.Budget, used queue.Usage) error {
	if err := l.mayChangeBatch(ctx, id); err != nil {
		return err
	}
	return l.Store.SetBatchBudget(ctx, id, budget, used)
}

// KeepBatchFile renews the life of a file, and reports whether the store has it.
func (l *Local) KeepBatchFile(ctx context.Context, id, hash string) (stored bool, err error) {
	if err := l.mayChangeBatch(ctx, id); err != nil {
		return stored, err
	}
	return l.Store.KeepBatchFile(ctx, id, hash)
}

// PutBatchFile stores a file that trials share.
func (l *Local) PutBatchFile(ctx context.Context, id, hash string, content []byte) error {
	if err := l.mayChangeBatch(ctx, id); err != nil {
		return err
	}
	return l.Store.PutBatchFile(ctx, id, hash, content)
}

// RemoveBatchFile removes a file before it expires.
func (l *Local) RemoveBatchFile(ctx context.Context, id, hash string) error {
	if err := l.mayChangeBatch(ctx, id); err != nil {
		return err
	}
	return l.Store.RemoveBatchFile(ctx, id, hash)
}

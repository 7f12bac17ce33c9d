package batch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/queue"
)

// Queue is where a fleet's trials wait, unless their batch names another.
const Queue = "batch"

// fileTTL is how long the store keeps the files of a batch that no one resumes or cancels.
const fileTTL = 7 * 24 * time.Hour

// blobName is how a job names one of a batch's files.
func blobName(batch, hash string) string { return batch + ":" + hash }

// SubmitTrial returns the run that has the job's key, on the job's queue.
func (s *Store) SubmitTrial(ctx context.Context, batch string, job queue.Job) (queue.Run, error) {
	job.Source, job.SourceID, job.Account, job.Settle = queue.SourceBatch, batch, batch, false
	run, err := s.runs.Submit(ctx, job)
	// An earlier command may have left the run on a queue of its own.
	if err == nil && job.Queue != "" && run.Queue != job.Queue && !run.State.Final() {
		return s.runs.Move(ctx, run.ID, job.Queue)
	}
	return run, err
}

// RemoveTrials forgets those of the runs that have ended.
func (s *Store) RemoveTrials(ctx context.Context, _ string, runs []string) error {
	return s.runs.Remove(ctx, runs...)
}

// CancelTrials ends a batch's open runs, and removes its files. No command may be
// running the batch. If it is resumed, those trials start over.
func (s *Store) CancelTrials(ctx context.Context, batch string) error {
	// Queued runs are cancelled first, or they would start in the slots that the running ones free.
	for _, state := range []queue.State{queue.Queued, queue.Running, queue.Queued} {
		runs, err := s.runs.List(ctx, queue.Filter{State: state, Source: queue.SourceBatch, SourceID: batch})
		if err != nil {
			return err
		}
		for _, run := range runs {
			if _, err := s.runs.Cancel(ctx, run.ID); err != nil && !errors.Is(err, queue.ErrNotFound) {
				return err
			}
		}
	}
	return s.runs.Files().RemoveMatching(ctx, blobName(batch, "*"))
}

// KeepBatchFile renews the life of a file, and reports whether the store has it.
func (s *Store) KeepBatchFile(ctx context.Context, batch, hash string) (bool, error) {
	return s.runs.Files().Renew(ctx, blobName(batch, hash), fileTTL)
}

// PutBatchFile stores a file that is too large to copy into each trial's job.
func (s *Store) PutBatchFile(ctx context.Context, batch, hash string, content []byte) error {
	return s.runs.Files().Write(ctx, blobName(batch, hash), content, fileTTL)
}

// RemoveBatchFile removes a file before it expires.
func (s *Store) RemoveBatchFile(ctx context.Context, batch, hash string) error {
	return s.runs.Files().Remove(ctx, blobName(batch, hash))
}

// SetBatchBudget opens the account that a batch's trials share.
func (s *Store) SetBatchBudget(ctx context.Context, batch string, budget queue.Budget, used queue.Usage) error {
	return s.runs.OpenAccount(ctx, batch, budget, used)
}

// BatchBudgetSpent reports whether that account's budget is used up.
func (s *Store) BatchBudgetSpent(ctx context.Context, batch string) (bool, error) {
	return s.runs.AccountSpent(ctx, batch)
}

// BatchHeartbeat keeps a batch listed as running, and reports whether it is to stop.
func (s *Store) BatchHeartbeat(ctx context.Context, batch string, beat protocol.Beat) (stop bool, err error) {
	key := heartbeatKey(batch)
	switch beat {
	case protocol.BeatStart:
		s.prune(ctx)
		return false, s.redis.Set(ctx, key, "", heartbeatTTL).Err()
	case protocol.BeatEnd:
		return false, s.redis.Del(ctx, key).Err()
	}
	word, err := s.redis.GetEx(ctx, key, heartbeatTTL).Result()
	if errors.Is(err, redis.Nil) {
		err = s.redis.SetNX(ctx, key, "", heartbeatTTL).Err()
	}
	if err != nil {
		return false, fmt.Errorf("renew %s: %w", batch, err)
	}
	return word == stopWord, nil
}

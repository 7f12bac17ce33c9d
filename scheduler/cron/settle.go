package cron

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/queue"
)

const (
	// These limit what is kept of a run, in characters.
	keptOutput, keptExcerpt, keptError = 8000, 200, 500
	cutMark                            = "…"

	firstRetryDelay, longestRetryDelay = 2 * time.Second, 5 * time.Minute
)

// Settle records how a job's run ended, and has it retried or delivered. It is
// safe to repeat. [Store.Fire] calls it for each run that ends.
func (s *Store) Settle(ctx context.Context, run queue.Run) error {
	slot, ours := strings.CutPrefix(run.Job.Key, keyPrefix(run.SourceID))
	jobs, err := s.load(ctx, run.SourceID)
	if err != nil || !ours || len(jobs) == 0 {
		return err
	}
	return s.recordEnding(ctx, jobs[0], slot, run)
}

// settleEnded settles the job's runs that have ended, or are gone, so that they
// are not taken for an overlap.
func (s *Store) settleEnded(ctx context.Context, job Job) error {
	open, err := s.openEntries(ctx, job.ID)
	if err != nil {
		return err
	}
	slices.SortFunc(open, func(a, b storedEntry) int { return a.Number - b.Number })
	for _, entry := range open {
		if entry.RunID == "" {
			continue
		}
		run, err := s.runs.Get(ctx, entry.RunID)
		if errors.Is(err, queue.ErrNotFound) {
			run, err = lostRun(entry.RunID, entry.Endings, cmp.Or(entry.Error, "the run is no longer in the store")), nil
		}
		run = run.ToSettle()
		if err == nil && run.State.Final() && !run.InFollowUp {
			err = s.recordEnding(ctx, job, entry.Slot, run)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lostRun stands for a failed run that cannot be retried, such as one that the store does not have.
func lostRun(id string, try int, reason string) queue.Run {
	return queue.Run{ID: id, Retries: try, Outcome: queue.Outcome{State: queue.Failed, Error: reason}}
}

// recordEnding stores how a slot's run ended, and schedules its retry or its message.
func (s *Store) recordEnding(ctx context.Context, job Job, slot string, run queue.Run) error {
	var retryIn time.Duration
	if run.State == queue.Failed && run.FinishedAt != nil && run.Retries < job.Retries {
		retryIn = min(firstRetryDelay<<run.Retries, longestRetryDelay)
	}
	// An empty output without a model call is a script that found nothing to do.
	if run.State == queue.Succeeded && strings.TrimSpace(run.Output) == "" && run.Usage.ModelCalls > 0 {
		run.State, run.Error = queue.Failed, "the agent's reply was empty"
	}
	var result string
	if run.State == queue.Succeeded && strings.TrimSpace(run.Output) != "" && !deliver.IsSilent(run.Output) {
		result = run.Output
	}
	var message string
	if len(job.Deliver) > 0 && retryIn == 0 && run.State != queue.Cancelled {
		message = fmt.Sprintf("cron-%s-%s-%d", job.ID, slot, run.Retries)
	}
	usage, err := json.Marshal(run.Usage)
	if err != nil {
		return err
	}
	reply, err := s.call(ctx, settleScript, job.ID, slot, run.Retries, run.ID, string(run.State),
		clip.Chars(cmp.Or(run.Error, run.Warning), keptError, cutMark), clip.Chars(run.Output, keptExcerpt, cutMark), clip.Chars(result, keptOutput, cutMark),
		message, retryIn.Milliseconds(), usage, failureKey(job, run)).Int64Slice()
	if err != nil || len(reply) == 0 {
		return err
	}
	return s.outbox.Enqueue(ctx, messageFor(message, job, run, result, streak{failures: int(reply[0]), repeats: int(reply[1])}), job.Deliver)
}

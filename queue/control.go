package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hibiken/asynq"

	"github.com/drover-fleet/drover/internal/store/lua"
	"github.com/drover-fleet/drover/internal/store/record"
	"github.com/drover-fleet/drover/internal/store/versioned"
	"github.com/drover-fleet/drover/transcript"
)

// ErrNotEnded means that a run which is still open cannot be retried.
var ErrNotEnded = errors.New("the run has not ended")

// Cancel ends a run for good and tells its worker to stop. A run that has
// already ended is returned as it is.
func (s *Store) Cancel(ctx context.Context, id string) (Run, error) {
	run, err := s.change(ctx, cancelScript, id)
	if err == nil && run.Attempts == 0 {
		// This only tidies up, since a task whose run has ended is dropped on delivery.
		_ = asynq.NewInspectorFromRedisClient(s.redis).DeleteTask(run.Job.Queue, id)
	}
	return run, err
}

// RetryOptions say how a run is opened again.
type RetryOptions struct {
	// FromStart sets the conversation aside. The transcript keeps it.
	FromStart bool
	// Queue replaces the run's queue.
	Queue string
	// Foreground says whether a command waits for the run this time.
	Foreground bool

	// These replace the job's, where they are set.
	Provider, Model string
	MaxSteps        int
	Timeout         Duration
	// Budget is not renewed: what the run has spent counts against the new one too.
	Budget Budget
	// Changes, if set, replace any other of the job's choices that they make.
	Changes *Choices
}

// choices leaves the queue out, since a run may wait on another than its job's.
func (opt RetryOptions) choices() Choices {
	c := Choices{Provider: opt.Provider, Model: opt.Model, MaxSteps: opt.MaxSteps, Timeout: opt.Timeout, Budget: opt.Budget}
	if opt.Changes != nil {
		c = c.Or(*opt.Changes)
	}
	c.Queue = ""
	return c
}

// Retry opens a run that has ended, under the same id and with its limits
// renewed. It goes on from its last step, and its journal keeps how it had ended. Fields of the job that only a later
// version of drover knows are kept.
func (s *Store) Retry(ctx context.Context, id string, opt RetryOptions) (Run, error) {
	fields, err := s.redis.HGetAll(ctx, runKey(id)).Result()
	if err != nil {
		return Run{}, fmt.Errorf("read %s: %w", id, err)
	}
	run, err := runOrNotFound(id, fields)
	if err != nil {
		return Run{}, err
	}
	if !run.State.Final() {
		return run, fmt.Errorf("%w: %s is %s", ErrNotEnded, id, run.State)
	}
	if IsPrivate(run.Queue) {
		run.Queue = DefaultQueue
	}
	queue := cmp.Or(opt.Queue, run.Queue)
	if err := s.checkDestination(ctx, queue); err != nil {
		return Run{}, err
	}
	job := run.Job.With(opt.choices().Or(run.Job.Choices()))
	job.Foreground = opt.Foreground
	// The queue that the job first named no longer matters, and may be one that is refused today.
	checked := job
	checked.Queue = queue
	if err := checked.Validate(); err != nil {
		return Run{}, err
	}
	unknown, err := versioned.UnknownIn[Job]([]byte(fields["job"]))
	if err != nil {
		return Run{}, fmt.Errorf("read the job of %s: %w", id, err)
	}
	// A later version may give a run a feature that its job does not list.
	unknown.Requires = append(unknown.Requires, versioned.Without(run.Requires, run.Job.Requires())...)
	encoded, requires, err := s.encodeJob(ctx, job, unknown)
	if err != nil {
		return Run{}, err
	}
	ending, err := endingNote(run)
	if err != nil {
		return Run{}, err
	}
	return s.change(ctx, retryScript, id, run.FinishedAt.UnixMicro(), opt.FromStart, queue, encoded, requires, ending, originOf(job), job.SourceID)
}

// endingNote returns the journal entry that keeps how a run ended, which a retry clears from its record.
// There is none if no worker ever took the run, or for a chat that was only left.
func endingNote(run Run) ([]byte, error) {
	if run.Attempts == 0 || run.Job.Attended && run.State != Failed {
		return nil, nil
	}
	outcome, err := json.Marshal(Outcome{State: run.State, Error: run.Error, Fault: run.Fault, Limit: run.Limit, Cause: run.Cause, Warning: run.Warning})
	if err != nil {
		return nil, err
	}
	return transcript.Event{Kind: transcript.KindNote, At: *run.FinishedAt, Text: describeEnding(run), Outcome: outcome}.Encode()
}

func describeEnding(run Run) string {
	text := fmt.Sprintf("after attempt %d the run ended as %s", run.Attempts, run.State)
	if run.Fault != "" {
		text += fmt.Sprintf(" (%s)", run.Fault)
	}
	if run.Error != "" {
		text += ": " + run.Error
	}
	return text
}

// Move puts an open run on another queue, ahead of its backlog. A running run
// stays with its worker, and waits on the new queue if it is ever requeued.
func (s *Store) Move(ctx context.Context, id, queue string) (Run, error) {
	if err := s.checkDestination(ctx, queue); err != nil {
		return Run{}, err
	}
	return s.change(ctx, moveScript, id, queue)
}

// Remove deletes runs before their retention is over, with their journals and
// keys. It leaves those that are open or not yet settled. Reports still count them.
func (s *Store) Remove(ctx context.Context, ids ...string) error {
	runs, err := s.summaries(ctx, ids)
	if err != nil {
		return err
	}
	var args []any
	for _, run := range runs {
		if run.FinishedAt != nil {
			args = append(args, removalOf(run))
		}
	}
	if err := s.call(ctx, removeScript, args...).Err(); err != nil {
		return fmt.Errorf("remove runs: %w", err)
	}
	return nil
}

// change runs a script that answers with the run's record.
func (s *Store) change(ctx context.Context, script lua.Script, id string, args ...any) (Run, error) {
	pairs, err := s.call(ctx, script, append([]any{id}, args...)...).StringSlice()
	if err != nil {
		return Run{}, fmt.Errorf("change %s: %w", id, err)
	}
	return runOrNotFound(id, record.FromPairs(pairs))
}

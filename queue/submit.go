package queue

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hibiken/asynq"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/store/record"
	"github.com/drover-fleet/drover/internal/store/versioned"
	"github.com/drover-fleet/drover/internal/text/randid"
)

const taskType = "drover:run"

// Submit stores a run of the job and has it delivered. Once it returns, the run
// is as safe as Redis's data. A key that is known returns its run instead.
func (s *Store) Submit(ctx context.Context, job Job) (Run, error) {
	return s.SubmitWith(ctx, job, versioned.Unknown{})
}

// SubmitWith is Submit for a job that is made from stored choices. The run also gets
// the part of them that only a later version of drover knows.
//
// Plumbing: cron jobs and cards submit their runs with it.
func (s *Store) SubmitWith(ctx context.Context, job Job, unknown versioned.Unknown) (Run, error) {
	return s.submit(ctx, job, unknown, Batch{})
}

// ErrFilesGone means that a blob which a run needs has been deleted.
var ErrFilesGone = errors.New("the files are no longer stored")

// SubmitFrom is Submit for a run whose journal starts with these entries, and which keeps their blobs.
//
// Plumbing: the fleet's operations prepare the entries of a fork.
func (s *Store) SubmitFrom(ctx context.Context, job Job, start Batch) (Run, error) {
	return s.submit(ctx, job, versioned.Unknown{}, start)
}

func (s *Store) submit(ctx context.Context, job Job, unknown versioned.Unknown, start Batch) (Run, error) {
	setDefault(&job.Queue, DefaultQueue)
	setDefault(&job.Source, SourceAPI)
	if err := job.Validate(); err != nil {
		return Run{}, err
	}
	if err := s.checkDestination(ctx, job.Queue); err != nil {
		return Run{}, err
	}
	encoded, requires, err := s.encodeJob(ctx, job, unknown)
	if err != nil {
		return Run{}, err
	}
	// The script is called even if the store is full, since it still answers for a known key.
	size, entries := len(encoded), make([]any, len(start.Entries))
	for i, entry := range start.Entries {
		size, entries[i] = size+len(entry), []byte(entry)
	}
	full := s.checkRoom(ctx, size)
	reply, err := s.call(ctx, submitScript, append([]any{
		"run_" + randid.Hex(16), encoded, job.Queue, string(job.Source), job.Key, job.Workspace, job.Settle, full != nil,
		job.Profile, job.Account, job.NoAgent || job.Attended, requires, strings.Join(append(job.blobs(), start.Keep...), ","),
		originOf(job), job.SourceID,
	}, entries...)...).StringSlice()
	switch {
	case errors.Is(err, ErrFull):
		return Run{}, err
	case err != nil:
		return Run{}, fmt.Errorf("store the run: %w", err)
	case reply[0] == "full":
		return Run{}, full
	case reply[0] == "missing":
		return Run{}, ErrFilesGone
	}
	run, err := runOf(record.FromPairs(reply[1:]))
	run.Repeated = reply[0] != "new"
	if err == nil && !run.Repeated {
		if err := s.enqueueTask(ctx, run); err != nil {
			s.log.Warn("run is stored, and starts when a worker finds it", zap.String("run", run.ID), zap.Error(err))
		}
	}
	return run, err
}

// encodeJob returns the fields job and requires of a run's record, if the store can take them.
func (s *Store) encodeJob(ctx context.Context, job Job, unknown versioned.Unknown) (encoded []byte, requires string, err error) {
	encoded, features, err := versioned.Encode(job, unknown)
	if err != nil {
		return nil, "", err
	}
	if len(encoded) > maxJobBytes {
		return nil, "", fmt.Errorf("%w: with its files it is over %d MB: put large ones in the image", ErrInvalidJob, maxJobBytes>>20)
	}
	return encoded, featureList(features), s.AllowFeatures(ctx, features)
}

func (s *Store) enqueueTask(ctx context.Context, run Run) error {
	// asynq's retries serve only to clear away the task of a worker that died while it claimed.
	_, err := s.tasks.EnqueueContext(ctx, asynq.NewTask(taskType, nil),
		asynq.TaskID(run.ID), asynq.Queue(run.Queue), asynq.MaxRetry(3))
	if err != nil && !errors.Is(err, asynq.ErrTaskIDConflict) {
		return err
	}
	return s.redis.Publish(ctx, s.queueChannel(run.Queue), "").Err()
}

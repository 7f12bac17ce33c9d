package fleet

import (
	"context"
	"slices"

	"github.com/drover-fleet/drover/internal/harness"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
)

// checkHarness refuses a name that neither this machine's settings nor a live worker has.
func (l *Local) checkHarness(ctx context.Context, name string) error {
	known := slices.Clone(l.cfg.Harnesses)
	if harness.CheckName(name, known...) == nil {
		return nil
	}
	workers, err := l.runs.Workers(ctx)
	if err != nil {
		return err
	}
	for _, w := range workers {
		known = append(known, w.Harnesses...)
	}
	if err := harness.CheckName(name, known...); err != nil {
		return invalidf("%w", err)
	}
	return nil
}

// checkFitsHarness refuses a job whose own harness cannot do what it asks.
func checkFitsHarness(job queue.Job) error {
	if err := harness.CheckJob(job); err != nil {
		return invalidf("%w", err)
	}
	return nil
}

// checkFitsHarnessWithProfile is checkFitsHarness for a run as its worker will complete it.
func (l *Local) checkFitsHarnessWithProfile(ctx context.Context, job queue.Job) error {
	p, err := l.profiles.Get(ctx, job.Profile)
	if err != nil {
		return asInvalid(err)
	}
	return checkFitsHarness(job.With(job.Choices().Or(profile.ChoicesFor(p, job))))
}

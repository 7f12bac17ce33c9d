package fleet

import (
	"context"
	"slices"

	"github.com/drover-fleet/drover/internal/harness"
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

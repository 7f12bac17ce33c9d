package queue

import (
	"context"
	"fmt"
	"time"

	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/text/randid"
)

// sharedBudgetPoll is how often a call asks again, while the calls in progress may use up the budget.
const sharedBudgetPoll = 50 * time.Millisecond

// Inheritance is what the work that an agent creates takes over from the agent's run.
type Inheritance struct {
	// Limits has only limits: steps, time, resources and the budget.
	Limits Choices
	// SpendsFrom is for the job's field of that name. It is empty if the run has no budget.
	SpendsFrom string
}

// Bound returns the choices with no limit above the creator's. Where they leave one of
// those open, it also stays within that of the profile which they name.
func (i Inheritance) Bound(c, profile Choices) Choices {
	most, wanted := i.Limits, c.Or(profile)
	bound(&c.MaxSteps, wanted.MaxSteps, most.MaxSteps)
	bound(&c.Timeout, wanted.Timeout, most.Timeout)
	bound(&c.Cost, wanted.Cost, most.Cost)
	bound(&c.Tokens, wanted.Tokens, most.Tokens)
	bound(&c.Resources.CPU, wanted.Resources.CPU, most.Resources.CPU)
	bound(&c.Resources.MemoryMB, wanted.Resources.MemoryMB, most.Resources.MemoryMB)
	bound(&c.Resources.DiskMB, wanted.Resources.DiskMB, most.Resources.DiskMB)
	return c
}

// bound sets a limit, for which zero means none, to the lower of two. It leaves the limit alone if there is no most.
func bound[T ~int | ~int64 | ~float64](limit *T, wanted, most T) {
	switch {
	case most == 0:
	case wanted == 0:
		*limit = most
	default:
		*limit = min(wanted, most)
	}
}

// SharesBudget reports whether an earlier attempt has called ShareBudget.
func (l *Lease) SharesBudget() bool { return l.sharesBudget }

// ShareBudget lets other runs spend from this run's budget. The first call counts what
// the run has spent so far, and later ones only change the limits.
func (l *Lease) ShareBudget(ctx context.Context, budget Budget, spent Usage) error {
	verdict, err := l.sharedBudgetStep(ctx, "open", l.Run.ID, l.consumer.id, l.token, budget.Tokens, int64(budget.Cost), spent.Tokens(), int64(max(0, spent.Cost)))
	if err != nil {
		return err
	}
	return l.applyVerdict(verdict)
}

// ShareBudgetOf lets other runs spend what a finished run has left of its job's budget. It is safe to repeat.
//
// Plumbing: the cards into which a card is decomposed share a budget through it.
func (s *Store) ShareBudgetOf(ctx context.Context, run Run) error {
	return s.call(ctx, sharedBudgetScript, "share", run.ID, run.Job.Tokens, int64(run.Job.Cost), run.Usage.Tokens(), int64(max(0, run.Usage.Cost))).Err()
}

// ReserveShared waits until a model call that uses at most that much may start under the budget of
// the run owner. The caller then passes what the call did use to charge. If the budget is spent,
// charge is nil, and spent describes the limit.
func (l *Lease) ReserveShared(ctx context.Context, owner string, most Usage) (charge func(context.Context, Usage), spent string, err error) {
	call := l.name() + " " + randid.Hex(8)
	charge = func(ctx context.Context, used Usage) {
		// This fails only with the lease, and the reservation then lapses.
		_, _ = l.sharedBudgetStep(ctx, "charge", owner, call, max(0, used.Tokens()), int64(max(0, used.Cost)))
	}
	for {
		switch answer, err := l.sharedBudgetStep(ctx, "reserve", owner, call, fmt.Sprintf("%d %d", most.Tokens(), int64(max(0, most.Cost)))); {
		case err != nil:
			return nil, "", err
		case answer == "ok":
			return charge, "", nil
		case answer == "gone":
			return nil, "an amount that is no longer stored", nil
		case answer != "wait":
			return nil, answer, nil
		}
		if clock.Sleep(ctx, sharedBudgetPoll) != nil {
			return nil, "", context.Cause(ctx)
		}
	}
}

func (l *Lease) sharedBudgetStep(ctx context.Context, args ...any) (answer string, err error) {
	err = l.Persist(ctx, func() (err error) {
		answer, err = l.consumer.store.call(ctx, sharedBudgetScript, args...).Text()
		return err
	})
	return answer, err
}

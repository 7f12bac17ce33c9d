package queue

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Budget limits what model calls may use. Zero is no limit.
type Budget struct {
	Cost Cost `json:"budget_usd,omitempty" zero:"refused" help:"fail the run once it has used this many DOLLARS"`
	// Tokens counts input and output together.
	Tokens int `json:"budget_tokens,omitempty" zero:"refused" help:"fail the run once it has used N tokens"`
}

// SpentBy reports whether the usage has reached either limit.
func (b Budget) SpentBy(u Usage) bool {
	return b.Tokens > 0 && u.Tokens() >= b.Tokens || b.Cost > 0 && u.Cost >= b.Cost
}

// Describe names the limits that are set.
func (b Budget) Describe() string {
	switch {
	case b.Tokens == 0:
		return b.Cost.String()
	case b.Cost == 0:
		return fmt.Sprintf("%d tokens", b.Tokens)
	}
	return fmt.Sprintf("%s or %d tokens", b.Cost, b.Tokens)
}

func (b Budget) checkBudget() error {
	if b.Cost < 0 || b.Tokens < 0 {
		return errors.New("a budget is negative or null: give a positive one, or leave it out")
	}
	return nil
}

// accountRetention is how long an account that no one opens is kept.
const accountRetention = 90 * 24 * time.Hour

// OpenAccount sets the budget that all jobs which name the account share, and
// resumes the runs that were parked for its last budget. What they have spent stays
// counted, and is raised to atLeast.
func (s *Store) OpenAccount(ctx context.Context, name string, budget Budget, atLeast Usage) error {
	if err := errors.Join(checkName("account", name), budget.checkBudget()); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalidJob, err)
	}
	err := s.call(ctx, accountScript, name, budget.Tokens, int64(budget.Cost), atLeast.Tokens(), int64(atLeast.Cost), accountRetention.Microseconds()).Err()
	if err != nil {
		return fmt.Errorf("open the account %s: %w", name, err)
	}
	return nil
}

// CloseAccount forgets an account's budget and what it has spent. It leaves one that was
// opened within the idle time, or that runs are parked for.
//
// Plumbing: a batch's account goes with the batch's record.
func (s *Store) CloseAccount(ctx context.Context, name string, idle time.Duration) error {
	if err := s.call(ctx, closeAccountScript, name, idle.Microseconds()).Err(); err != nil {
		return fmt.Errorf("close the account %s: %w", name, err)
	}
	return nil
}

// AccountSpent reports whether the account's budget is used up.
func (s *Store) AccountSpent(ctx context.Context, name string) (bool, error) {
	reason, err := s.call(ctx, spentScript, name, 0, 0).Text()
	return reason != "", err
}

// Exhausted says which of the budgets that the run shares with others is used up,
// if any. After a Release, the run waits until that has changed. It asks Redis only
// if the run has such a budget.
func (l *Lease) Exhausted(ctx context.Context) (reason string, err error) {
	daily := l.consumer.cfg.DailyBudget
	if daily == (Budget{}) && l.AccountBudget == (Budget{}) {
		return "", nil
	}
	err = l.Persist(ctx, func() (err error) {
		reason, err = l.consumer.store.call(ctx, spentScript, l.Run.Job.Account, daily.Tokens, int64(daily.Cost)).Text()
		return err
	})
	return reason, err
}

// SetWaiting records what the running run waits for. An empty reason clears that.
func (l *Lease) SetWaiting(ctx context.Context, reason string) error {
	return l.write(ctx, waitingScript, reason)
}

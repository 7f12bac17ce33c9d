package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

const cancelTimeout = 5 * time.Second

// watchFlags say how a command shows a run that it waits for.
type watchFlags struct {
	verbose, quiet bool
	// ownsRun says that the run's worker ends with this command.
	ownsRun bool
	// after is the number of journal events to skip.
	after int
	// skipsCopy skips the events that a fork began with.
	skipsCopy bool
}

func (f *watchFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "show each step, even when not on a terminal")
	cmd.Flags().BoolVarP(&f.quiet, "quiet", "q", false, "show no steps, even on a terminal")
}

// watchRun shows a run's steps as they happen, and then its outcome.
func (a *app) watchRun(ctx context.Context, s *session, run queue.Run, watch watchFlags) error {
	shown := watch.verbose || !watch.quiet && isTerminal(a.stderr)
	steps := newStepPrinter(io.Discard)
	if shown {
		steps = newStepPrinter(a.stderr)
		steps.brief = true
	}
	// A command's own run waits only for a budget, or with a patience.
	if !watch.ownsRun || run.Job.Patience != nil || run.Job.Profile != "" || a.wire().DailyBudget() != (queue.Budget{}) {
		defer a.watchWaits(ctx, s, run, true)()
	}
	questions := a.newQuestioner(s, run.ID)
	ended, err := s.FollowRun(ctx, run.ID, watch.after, func(e transcript.Event) error {
		if watch.skipsCopy {
			watch.skipsCopy = e.Kind != transcript.KindFork || e.Text != run.ForkedFrom
			return nil
		}
		if !shown && e.Attempt != nil && e.Attempt.Scripted {
			fmt.Fprintln(a.stderr, "drover:", model.ScriptedNotice)
		}
		steps.print(e)
		questions.see(ctx, e)
		return nil
	})
	questions.withdraw()
	if err != nil && ctx.Err() != nil {
		if !watch.ownsRun && !byCtrlC(ctx) {
			return fmt.Errorf("interrupted; %s goes on, and 'drover runs wait %[1]s' waits for it", run.ID)
		}
		ended, err = cancelWithRetries(ctx, s, run.ID)
	}
	if err != nil {
		return err
	}
	steps.summary(ended)
	return a.printOutcome(ctx, s, ended)
}

// cancelWithRetries keeps trying through a short outage and further signals, since a run that
// its user believes stopped must not go on later.
func cancelWithRetries(ctx context.Context, s *session, id string) (queue.Run, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	for {
		run, err := s.CancelRun(ctx, id)
		if err == nil {
			return run, nil
		}
		if clock.Sleep(ctx, 200*time.Millisecond) != nil {
			return run, fmt.Errorf("%s is NOT cancelled, since the fleet does not answer: end it with 'drover runs cancel %[1]s'", id)
		}
	}
}

// printOutcome prints an ended run's answer, and fails unless it succeeded.
func (a *app) printOutcome(ctx context.Context, s *session, run queue.Run) error {
	if run.Warning != "" {
		a.warn("%s", run.Warning)
	}
	if a.json || run.Output != "" {
		if err := a.print(run, run.Output); err != nil {
			return err
		}
	}
	a.tellOfChanges(run)
	if diff := describeDiff(ctx, s, run); diff != "" {
		fmt.Fprintf(a.stderr, "drover: what the run changed:\n%s\n", display.Printable(diff))
	}
	switch run.State {
	case queue.Failed:
		return fmt.Errorf("%s failed: %s", run.ID, run.Error)
	case queue.Cancelled:
		return errors.New(run.ID + " was cancelled")
	}
	return nil
}

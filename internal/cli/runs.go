package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
)

func (a *app) runsCommand() *cobra.Command {
	cmd := parent("runs", "Look at runs and their files; answer, steer, cancel, retry and fork them",
		a.runsListCommand(),
		a.aboutRun("show", "Show a run's state and outcome", a.showRun),
		a.runsLogsCommand(),
		a.aboutRun("wait", "Wait for a run to end, and print its answer", a.waitForRun),
		a.orAllMatching(a.aboutRun("cancel", "End a run for good, or all that match", a.cancelRun), a.cancelRuns),
		a.runsRetryCommand(),
		a.runsSendCommand(),
		a.runsApproveCommand(),
		a.runsDenyCommand(),
		a.runsAnswerCommand(),
		a.runsFilesCommand(),
		a.runsDiffCommand(),
		a.runsBundleCommand(),
		a.runsForkCommand(),
	)
	cmd.GroupID = groupWork
	return cmd
}

// aboutRun is a command whose one argument is a run's id.
func (a *app) aboutRun(name, short string, do func(context.Context, *session, queue.Run) error) *cobra.Command {
	return &cobra.Command{
		Use:   name + " ID",
		Short: short,
		Args:  takes(1, 1),

		ValidArgsFunction: a.completeFirst(a.recentRuns),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withFleet(cmd.Context(), wiring.AnyStore, func(s *session) error {
				run, err := s.Run(cmd.Context(), args[0])
				switch {
				case errors.Is(err, queue.ErrNotFound) && s.inMemory():
					return fmt.Errorf("%w: %s", err, wiring.NothingIsKept())
				case errors.Is(err, queue.ErrNotFound):
					return fmt.Errorf("%w: 'drover runs list' shows those that are kept", err)
				case err != nil:
					return err
				}
				return do(cmd.Context(), s, run)
			})
		},
	}
}

func (a *app) waitForRun(ctx context.Context, s *session, run queue.Run) error {
	defer a.watchForWorkers(ctx, s, run)()
	run, err := s.FollowRun(ctx, run.ID, 0, nil)
	if err != nil {
		return err
	}
	return a.printOutcome(ctx, s, run)
}

func (a *app) cancelRun(ctx context.Context, s *session, run queue.Run) error {
	run, err := s.CancelRun(ctx, run.ID)
	if err != nil {
		return err
	}
	if run.State != queue.Cancelled {
		return a.print(run, fmt.Sprintf("%s had already %s", run.ID, run.State))
	}
	if run.Attempts > 0 {
		a.sweepIfAlone(ctx, s, "")
	}
	if run.HasMail {
		a.warn("%s", describeMail(run))
	}
	return a.print(run, run.ID+" cancelled")
}

func (a *app) cancelRuns(ctx context.Context, s *session, query client.RunQuery) error {
	runs, err := a.changeAll(func(cursor string) (client.ChangedRuns, error) {
		query.Cursor = cursor
		return s.CancelRuns(ctx, query)
	})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(runs, func(run queue.Run) bool { return run.Attempts > 0 }) {
		a.sweepIfAlone(ctx, s, "")
	}
	return a.printEach(runs, func(run queue.Run) string { return run.ID + " cancelled" }, "No open run matches.")
}

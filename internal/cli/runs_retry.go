package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/queue"
)

type retryFlags struct {
	job       jobFlags
	watch     watchFlags
	fromStart bool
	renew     bool
	follow    bool
}

func (f retryFlags) request() client.RetryRequest {
	in := client.RetryRequest{FromStart: f.fromStart, RenewBudget: f.renew}
	fields.Copy(&in, &f.job.given, fields.Of(&in).Names())
	return in
}

func (a *app) runsRetryCommand() *cobra.Command {
	var f retryFlags
	cmd := a.aboutRun("retry", "Go on with a failed or cancelled run, from its last step", func(ctx context.Context, s *session, run queue.Run) error {
		return a.retryRun(ctx, s, run, f)
	})
	a.orAllMatching(cmd, func(ctx context.Context, s *session, query client.RunQuery) error {
		return a.retryRuns(ctx, s, client.RetryRunsRequest{RunQuery: query, RetryRequest: f.request()}, f.follow)
	})
	cmd.Long = cmd.Short + `.

The run keeps its id and transcript, gets its steps and time anew, and works in
a new sandbox with its files. A flag replaces that choice of its job. What it has spent still
counts against its budget, unless --renew-budget is given.

With --since, --profile, --fault, --search, --state or --source in place of an
ID, it retries every failed or cancelled run that matches.

With no fleet, this command brings a worker and follows the run.`
	f.watch.register(cmd)
	f.job.registerFor(cmd, &client.RetryRequest{})
	cmd.Flags().BoolVar(&f.fromStart, "from-start", false, "start over, and repeat every step")
	cmd.Flags().BoolVar(&f.renew, "renew-budget", false, "raise its budget by what it has spent")
	cmd.Flags().BoolVarP(&f.follow, "follow", "f", false, "wait for the run and print its answer, as 'drover run' does")
	return cmd
}

func (a *app) retryRun(ctx context.Context, s *session, run queue.Run, f retryFlags) error {
	in := f.request()
	in.Foreground = f.follow || !s.hasFleet()
	options, err := fleet.RetryOptions(run, in)
	if err != nil {
		return err
	}
	modelMayHelp := run.Fault == queue.FaultModel || run.Fault == queue.FaultAgent
	if own, set := run.Job.Model, a.settings.Model.Name; modelMayHelp && in.Model == "" && own != "" && set != "" && own != set {
		a.warn("the run keeps its model, %s: add --model %s to change it", own, set)
	}
	if f.follow || !s.hasFleet() {
		past, err := s.Transcript(ctx, run.ID)
		if err != nil {
			return err
		}
		f.watch.after = len(past)
	}
	if !s.hasFleet() {
		job := run.Job.With(options.Changes.Or(run.Job.Choices()))
		return a.withOwnWorker(ctx, s, job, f.watch, func(private string) (queue.Run, error) {
			return s.local.RetryOn(ctx, run, in, private)
		})
	}
	if run, err = s.RetryRun(ctx, run.ID, in); err != nil {
		return err
	}
	if f.follow {
		return a.watchRun(ctx, s, run, f.watch)
	}
	a.warnIfUnserved(ctx, s, run)
	return a.print(run, run.ID)
}

func (a *app) retryRuns(ctx context.Context, s *session, in client.RetryRunsRequest, follow bool) error {
	retry := s.RetryRuns
	if !s.hasFleet() {
		serves := queue.ConsumerConfig{Private: true, Concurrency: a.settings.Worker.Concurrency}
		w, err := a.startWorker(ctx, s.store, serves, a.logAbove(zap.WarnLevel))
		if err != nil {
			return err
		}
		defer func() { w.Shutdown(afterSignal(ctx)) }()
		retry = func(ctx context.Context, in client.RetryRunsRequest) (client.ChangedRuns, error) {
			return s.local.RetryRunsOn(ctx, in, w.PrivateQueue())
		}
	}
	runs, err := a.changeAll(func(cursor string) (client.ChangedRuns, error) {
		in.Cursor = cursor
		return retry(ctx, in)
	})
	if err != nil {
		return err
	}
	checked := map[string]bool{}
	for _, run := range runs {
		if !checked[run.Queue] {
			checked[run.Queue] = true
			a.warnIfUnserved(ctx, s, run)
		}
	}
	if len(runs) > 0 && (follow || !s.hasFleet()) {
		return a.waitForAll(ctx, s, runs)
	}
	return a.printEach(runs, func(run queue.Run) string { return run.ID }, "No failed or cancelled run matches.")
}

// waitForAll prints the runs once all have ended, and fails unless all have succeeded.
func (a *app) waitForAll(ctx context.Context, s *session, runs []queue.Run) (err error) {
	fmt.Fprintf(a.stderr, "Waiting for %s.\n", display.Count(len(runs), "run"))
	unsuccessful := 0
	for i, run := range runs {
		runs[i], err = s.WaitForRun(ctx, run.ID)
		if err != nil {
			return err
		}
		if runs[i].State != queue.Succeeded {
			unsuccessful++
		}
	}
	if err := a.printTable(runs, runsTable(runs), ""); err != nil || unsuccessful == 0 {
		return err
	}
	return fmt.Errorf("%d of %s did not succeed: 'drover runs show ID' says why", unsuccessful, display.Count(len(runs), "run"))
}

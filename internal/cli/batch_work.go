package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/queue"
)

// batchGrace is how long the calls in progress may take after Ctrl-C.
const batchGrace = 3 * time.Second

// batchWork is a command that fills a batch's folder.
type batchWork struct {
	*app
	flags *workFlags
	fleet *session
	// alone says that there is no fleet, so the command starts its own worker.
	alone bool
	out   *results.Writer
}

// config completes one with what the folder and the flags decide.
func (b *batchWork) config(cfg batch.Config) batch.Config {
	cfg.Fleet, cfg.Batch, cfg.Out, cfg.Before, cfg.Tools = b.fleet, b.out.Manifest.ID, b.out, b.out.Before, b.knownTools()
	cfg.Retries, cfg.Budget = b.flags.retries, b.flags.total
	return cfg
}

// work has run carry the config out, on the fleet's workers or the command's own.
func (b *batchWork) work(ctx context.Context, cfg batch.Config, run func(context.Context, batch.Config) error) error {
	cfg = b.config(cfg)
	cfg.Foreground = true
	if b.settings.Origin("runs.patience").IsSet() {
		cfg.Patience = new(queue.Duration(b.settings.Runs.Patience))
	}
	if b.alone {
		cfg.Queue, cfg.Window = cfg.Batch, cmp.Or(b.flags.concurrency, b.settings.Worker.Concurrency)
		serves := queue.ConsumerConfig{Queues: map[string]int{cfg.Queue: 1}, Concurrency: cfg.Window}
		w, err := b.startWorker(ctx, b.fleet.store, serves, b.logAbove(zap.WarnLevel))
		if err != nil {
			return err
		}
		defer func() {
			grace, cancel := context.WithTimeout(afterSignal(ctx), batchGrace)
			defer cancel()
			w.Shutdown(grace)
		}()
	} else {
		cfg.Queue = cmp.Or(cfg.Queue, batch.Queue)
		cfg.Window = cmp.Or(b.flags.concurrency, batch.WindowFor(b.fleetSlots(ctx, cfg.Queue), b.settings.Worker.Concurrency))
	}
	tracked, untrack := batch.Track(ctx, b.fleet, b.out)
	defer untrack()
	progress := b.showProgress(b.out.Before, b.out.Manifest.Planned)
	cfg.OnResult, cfg.OnOutage = progress.add, progress.outage
	stopWatching := b.watchForTrouble(tracked, progress)
	err := run(tracked, cfg)
	stopWatching()
	progress.close()
	// Runs that a store in memory is about to forget would leave their sandboxes behind.
	if batch.EndsOpenTrials(err) || err != nil && b.fleet.inMemory() {
		if err := b.fleet.CancelTrials(afterSignal(ctx), cfg.Batch); err != nil {
			b.warn("could not cancel the open trials: %v", err)
		}
	}
	return err
}

// watchForTrouble says once of each cause that the fleet's runs wait for it, since a batch's progress would only stand still.
func (b *batchWork) watchForTrouble(ctx context.Context, progress *batchProgress) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		said := map[string]bool{}
		for clock.Sleep(ctx, unservedCheck) == nil {
			overview, _ := b.fleet.Overview(ctx) // The batch itself reports a fleet that does not answer.
			for _, outage := range overview.Outages {
				if !said[outage.Name()] {
					said[outage.Name()] = true
					progress.warn("the model %s is down: %s", outage.Name(), outage.Reason)
				}
			}
			if overview.WaitingForFitWorker > 0 && !said[""] {
				said[""] = true
				progress.warn("no worker is fit for some runs: 'drover runs list --state queued' says why")
			}
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

// fleetSlots counts the runs that the queue's workers can work on at once, and warns if there is none.
func (b *batchWork) fleetSlots(ctx context.Context, name string) (slots int) {
	members, err := b.fleet.Members(ctx)
	for _, w := range client.WithRole(members, client.RoleWorker) {
		if w.Queues[name] > 0 {
			slots += w.Concurrency
		}
	}
	if err == nil && slots == 0 && b.out.Before.Trials < b.out.Manifest.Planned {
		b.warn("no worker serves the queue %s, so the batch waits: start one with 'drover worker --queues %[1]s'", name)
	}
	return slots
}

// checkJudge refuses a judge that cannot be asked, before any answer is paid for.
func (b *batchWork) checkJudge(ctx context.Context, judge batch.Judge) error {
	choices := judge.Choices()
	err := b.fleet.CheckTrials(ctx, choices)
	if err == nil && b.alone {
		err = b.wire().CheckModel(choices, b.flags.total)
	}
	if err != nil {
		return fmt.Errorf("the judge: %w", err)
	}
	return nil
}

// completeJudge fills in what the settings say.
func (a *app) completeJudge(judge batch.Judge) batch.Judge {
	judge.Provider = cmp.Or(judge.Provider, a.settings.Model.Provider)
	if p, err := a.settings.Provider(judge.Provider); err == nil {
		judge.Model = cmp.Or(judge.Model, p.Model)
	}
	return judge
}

// conclude publishes what has ended, however the work stopped.
func (b *batchWork) conclude(ctx context.Context, stopped error) error {
	summary, err := b.publish(b.out.Folder, b.flags.by, b.flags.atif)
	if errors.Is(err, results.ErrNoField) {
		b.warn("%v", err)
		summary, err = b.publish(b.out.Folder, nil, b.flags.atif)
	}
	show := func() error {
		return b.printBatch(protocol.NewRecord(b.out.Folder, summary, false), b.out.Folder, b.flags.by)
	}
	switch {
	case err != nil:
		return cmp.Or(stopped, err)
	case stopped != nil && (ctx.Err() != nil || errors.Is(stopped, batch.ErrStopped)):
		fix := "the same command resumes it"
		if ctx.Err() != nil && b.out.Manifest.Handover != "" {
			fix = fmt.Sprintf("the batch goes on in the fleet, and 'drover batch attach %s' follows it again", b.out.Dir)
		} else if ctx.Err() != nil && b.fleet != nil && !b.alone {
			fix += fmt.Sprintf(", and 'drover batch cancel %s' ends the trials that the fleet still has", b.out.Dir)
		}
		return fmt.Errorf("%s after %d of %s: %s", stopped.Error(), summary.Trials, display.Count(summary.Planned, "trial"), fix)
	case errors.Is(stopped, batch.ErrBudgetSpent):
		return cmp.Or(show(), fmt.Errorf(
			"the total budget of %s is spent after %d of %s, and no score counts the rest: the same command with a higher one resumes it",
			b.flags.total.Describe(), summary.Trials, display.Count(summary.Planned, "trial")))
	case stopped != nil:
		return stopped
	}
	b.warnOfScores(summary)
	if err := show(); err != nil || summary.Errors == 0 {
		return cmp.Or(err, b.flags.gate(summary))
	}
	again := "the same command"
	if summary.Handover != "" {
		again = "its 'drover batch run' command"
	}
	return fmt.Errorf("%s ended in an error, which no score counts: see %s, then give %s to try again",
		display.Count(summary.Errors, "trial"), b.out.Path(results.ResultsFile), again)
}

// warnOfScores says why the scores may not be what they seem.
func (b *batchWork) warnOfScores(s results.Summary) {
	if r := s.FirstNoProgram; s.NoProgram > 0 {
		b.warn("%s failed with exit code 126 or 127, or for want of a Python module, so the sandbox may lack a program: that of row %s said %q",
			display.Count(s.NoProgram, "check"), display.OneLine(r.ID, 80), display.OneLine(clip.LastBytes(r.Check.Output, 300, "…"), 400))
	}
	if s.Unreadable > 0 && s.Agent == string(batch.Model) {
		b.warn("no answer could be read in %s, and they count as failed: %s marks them as unreadable", display.Count(s.Unreadable, "trial"), results.ResultsFile)
	}
	if len(s.Models) > 1 {
		b.warn("the workers used different models, so the scores mix them: run it again in another folder, with --model")
	}
}

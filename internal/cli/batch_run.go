package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
)

func (a *app) batchRunCommand() *cobra.Command {
	var flags batchFlags
	cmd := &cobra.Command{
		Use:   "run FILE_OR_DIR --out DIR",
		Short: "Run every row of a dataset, and score it",
		Long: `Run every row of a dataset, and score it. A dataset is JSON Lines, JSON, CSV or
Parquet, a folder of such files, or a folder of Harbor tasks.

The same command again resumes the batch: it repeats no finished trial, and tries
again those that ended in an error. It exits 0 when every trial has a verdict.`,
		Example: `  drover batch run tasks.jsonl --dry-run                     # see the prompts and targets
  drover batch run tasks.jsonl --out oracle --agent oracle   # test the dataset itself
  drover batch run tasks.jsonl --out first --backend docker --samples 5
  drover batch run quiz.csv --out quiz --field prompt=q --field target=gold --scorer numeric`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if err := flags.check(cmd); err != nil {
				return badInput(err)
			}
			collectSooner()
			choices, err := a.loadChoices(&flags.job, queue.SourceBatch)
			if err != nil {
				return err
			}
			flags.Dataset, flags.Job = args[0], queue.Job{}.With(choices)
			if flags.Scorer == "" && flags.out != "" {
				flags.Scorer = batch.KeptScorer(flags.out)
			}
			plan, err := batch.NewPlan(ctx, flags.Options)
			if err != nil {
				return badInput(err)
			}
			if err := checkPlan(plan); err != nil {
				return badInput(err)
			}
			if flags.dryRun {
				return a.previewBatch(ctx, plan)
			}
			// The dataset comes first, since its name is the first thing to get right.
			if flags.out == "" && !flags.detach {
				return badInput(errNoOut)
			}
			return a.withFleet(ctx, wiring.AnyStore, func(s *session) error {
				b := &batchRun{batchWork: batchWork{app: a, flags: &flags.workFlags, fleet: s, alone: !s.hasFleet()}, given: &flags, plan: plan}
				return b.run(ctx)
			})
		},
	}
	flags.register(cmd)
	return cmd
}

// collectSooner lets the heap grow by half between collections, where Go lets it double. A batch
// mostly waits for its model and its store, so the extra collections cost it little. GOGC overrides it.
func collectSooner() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}

// batchRun is one call of 'batch run'.
type batchRun struct {
	batchWork
	given *batchFlags
	plan  *batch.Plan
	// profile is the job's, as the command found it.
	profile client.Profile
}

func (b *batchRun) run(ctx context.Context) error {
	if b.given.detach && b.alone {
		return badInput(errors.New("--detach needs a fleet to leave the batch to: start 'drover up', or set DROVER_URL or DROVER_REDIS_URL"))
	}
	name := filepath.Base(cmp.Or(b.flags.out, b.plan.Dataset))
	if b.flags.out == "" {
		// A batch is always made in a folder, and no one wants this one's.
		dir, err := os.MkdirTemp("", "drover-batch")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		b.flags.out = dir
	}
	var inFleet *protocol.Record
	if there, err := results.Open(b.flags.out); err == nil {
		if inFleet, err = b.fetch(ctx, b.fleet, there); err != nil {
			return err
		}
	}
	if err := b.prepare(ctx, inFleet != nil && !b.alone); err != nil {
		return badInput(err)
	}
	defer b.out.Close()
	switch {
	case b.out.Replaced != "":
		b.endReplaced(ctx, inFleet != nil)
		inFleet = nil
	case inFleet != nil && b.alone && inFleet.State == protocol.Running:
		// No worker is left to drive it, so this command takes it back.
		if _, err := b.fleet.CancelBatch(ctx, inFleet.ID); err != nil {
			return err
		}
	}
	if b.given.detach || inFleet != nil && !b.alone {
		return b.leaveToFleet(ctx, inFleet, name)
	}
	return b.conclude(ctx, b.work(ctx, batch.Config{Profile: b.profile, Pace: batch.Pace{Queue: b.plan.Job.Queue}}, b.plan.Run))
}

// endReplaced ends the open trials of the batch that has given way to this one.
func (b *batchRun) endReplaced(ctx context.Context, detached bool) {
	b.warn("the batch in %s had no verdict yet, so it starts over with the new choices", b.out.Dir)
	if err := b.fleet.cancelBatch(ctx, b.out.Replaced, detached); err != nil {
		b.warn("could not cancel its open trials: %v", err)
	}
}

// cancelBatch ends the open trials of a batch that no command is running.
func (s *session) cancelBatch(ctx context.Context, id string, detached bool) error {
	if !detached {
		return s.CancelTrials(ctx, id)
	}
	_, err := s.CancelBatch(ctx, id)
	return err
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
)

// driverRole has a worker's process run the fleet's detached batches.
func (a *app) driverRole(ctx context.Context, s *wiring.Store) (stop func(context.Context), err error) {
	local := a.wire().Fleet(s)
	driver := batch.Driver{
		Store: local.Store, Fleet: local, Lease: a.settings.Worker.Lease, LeastWindow: a.settings.Worker.Concurrency,
		Version: a.build().Version, Log: a.log,
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { driver.Run(ctx) })
	return func(context.Context) {
		cancel()
		running.Wait()
		local.Close()
	}, nil
}

// isBatchID tells a batch's id from a folder, which comes first.
func isBatchID(arg string) bool {
	_, err := os.Stat(arg)
	return err != nil && strings.HasPrefix(arg, "batch_") && !strings.ContainsRune(arg, filepath.Separator)
}

func (a *app) batchAttachCommand() *cobra.Command {
	var flags workFlags
	cmd := &cobra.Command{
		Use:   "attach ID_OR_DIR",
		Short: "Follow a detached batch, and fetch its results",
		Long: `Follow a detached batch to its end, and fetch its results into a folder: --out, or one
named after the batch's id. It needs no dataset. Ctrl-C leaves the batch running.`,
		Example: `  id=$(drover batch run tasks.jsonl --detach)
  drover batch attach "$id" --out first`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, id := cmd.Context(), args[0]
			flags.out = cmp.Or(flags.out, args[0])
			if !isBatchID(id) {
				folder, err := results.Open(id)
				if errors.Is(err, results.ErrNoBatch) {
					err = fmt.Errorf("%.80q is neither a batch's id nor its folder: 'drover batch list' shows the ids", id)
				}
				if err != nil {
					return badInput(err)
				}
				id = folder.Manifest.ID
			}
			return a.withFleet(ctx, wiring.AnyStore, func(s *session) error {
				b := &batchWork{app: a, flags: &flags, fleet: s, alone: !s.hasFleet()}
				return b.attach(ctx, id, 0)
			})
		},
	}
	flags.outFlags.register(cmd)
	return cmd
}

// attach follows a detached batch to its end. wanted is how many trials the command expects of it, if it has a plan.
func (b *batchWork) attach(ctx context.Context, id string, wanted int) error {
	r, err := b.fleet.Batch(ctx, id)
	if errors.Is(err, protocol.ErrNotFound) {
		return badInput(fmt.Errorf("this fleet has no batch %.80q: 'drover batch list' shows those that it keeps, and DROVER_URL or DROVER_REDIS_URL chooses another fleet", id))
	}
	if err != nil {
		return err
	}
	if r.Handover == "" {
		return badInput(fmt.Errorf("%s is not detached, so its results are only in the folder %.80q of the command that ran it", id, r.Name))
	}
	if b.out, err = results.Mirror(b.flags.out, r.Manifest); err != nil {
		return badInput(err)
	}
	defer b.out.Close()
	if b.alone && r.State == protocol.Running {
		b.warn("no worker is running, so the batch waits: start 'drover up'")
	}
	watched, unwatch := batch.UntilStopped(ctx, b.out)
	defer unwatch()
	progress := b.showProgress(b.out.Before, r.Planned)
	follower := batch.Follower{Fleet: b.fleet, Out: b.out, OnResult: progress.add, OnOutage: progress.outage}
	r, err = follower.Follow(watched)
	progress.close()
	switch {
	case err != nil:
	case r.Error != "":
		err = fmt.Errorf("%s after %d of %s: its 'drover batch run' command resumes it", r.Error, r.Trials, display.Count(r.Planned, "trial"))
	case r.Planned < wanted:
		err = fmt.Errorf("the fleet was running only %d of these %d trials: the same command again runs the rest", r.Planned, wanted)
	}
	b.out.Manifest.FleetVersion = r.FleetVersion
	return b.conclude(ctx, err)
}

// fetch brings the folder of a detached batch up to date, and returns the fleet's record of it. That is
// nil for any other folder, and once the fleet no longer has the batch.
func (a *app) fetch(ctx context.Context, s *session, folder *results.Folder) (*protocol.Record, error) {
	if folder.Manifest.Handover == "" {
		return nil, nil
	}
	r, err := s.Batch(ctx, folder.Manifest.ID)
	switch {
	case errors.Is(err, protocol.ErrNotFound), err == nil && r.Handover == "":
		return nil, nil
	case err != nil || folder.Running():
		return &r, err
	}
	out, err := results.Mirror(folder.Dir, r.Manifest)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	folder.Manifest = out.Manifest
	fresh := false
	follower := batch.Follower{Fleet: s, Out: out, OnResult: func(results.Result) { fresh = true }}
	r, err = follower.Fetch(ctx)
	if _, missing := os.Stat(folder.Path(results.SummaryFile)); err == nil && (fresh || missing != nil) && r.State != protocol.Running {
		_, err = batch.Publish(folder, nil)
	}
	return &r, err
}

// openBatch returns a batch's folder, with all that the fleet has finished of it if it is detached.
func (a *app) openBatch(ctx context.Context, dir string) (folder *results.Folder, inFleet *protocol.Record, err error) {
	folder, err = results.Open(dir)
	if err != nil {
		if isBatchID(dir) {
			err = fmt.Errorf("%s is no folder: fetch its results with 'drover batch attach %[1]s'", dir)
		}
		return nil, nil, badInput(err)
	}
	if folder.Manifest.Handover == "" {
		return folder, nil, nil
	}
	// A whole folder must open where there is no fleet.
	summary, err := folder.Summarize()
	if err != nil || summary.Pending+summary.Errors == 0 {
		return folder, nil, badInput(err)
	}
	err = a.withFleet(ctx, wiring.AnyStore, func(s *session) (err error) {
		inFleet, err = a.fetch(ctx, s, folder)
		return err
	})
	if err != nil && ctx.Err() == nil {
		a.warn("the batch is detached, and its latest results could not be fetched: %v", err)
		return folder, nil, nil
	}
	return folder, inFleet, err
}

// leaveToFleet hands over the trials that the folder lacks, unless the fleet is running the batch already.
// Without --detach it then follows the batch.
func (b *batchRun) leaveToFleet(ctx context.Context, inFleet *protocol.Record, name string) (err error) {
	manifest := b.out.Manifest
	var r protocol.Record
	switch {
	case inFleet != nil && inFleet.State == protocol.Running:
		r = *inFleet
		b.warn("the fleet is already running this batch, with the rows, samples and budget that it was given then")
	case inFleet != nil && b.out.Before.Trials == manifest.Planned:
		r = *inFleet
	default:
		cfg := b.config(batch.Config{Profile: b.profile, Pace: batch.Pace{Queue: cmp.Or(b.plan.Job.Queue, batch.Queue), Window: b.flags.concurrency}})
		if r, err = b.plan.Detach(ctx, cfg, b.out, name); err != nil {
			return err
		}
		b.fleetSlots(ctx, cfg.Queue)
	}
	if b.given.detach {
		return b.print(r, r.ID)
	}
	b.out.Close()
	return b.attach(ctx, manifest.ID, manifest.Planned)
}

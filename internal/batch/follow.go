package batch

import (
	"context"
	"errors"
	"time"

	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/host/clock"
)

const followEvery = 500 * time.Millisecond

// Follower copies the results of a detached batch into a folder.
type Follower struct {
	Fleet Fleet
	// Out is the batch's mirror.
	Out *results.Writer
	// OnResult is called for each new trial once it is on disk. OnOutage is called when the wait for the fleet starts.
	OnResult func(results.Result)
	OnOutage func(error)

	// after counts the fleet's trials that have been seen, and added holds those that were new.
	after int
	added map[results.Trial]bool
}

// ErrHandedOverAgain means that the fleet's results are no longer those that a folder mirrors.
var ErrHandedOverAgain = errors.New("another command has resumed the batch: attach to it again")

// Fetch copies the trials that have ended. If the record that it returns is not running, those are all.
func (f *Follower) Fetch(ctx context.Context) (protocol.Record, error) {
	if f.added == nil {
		// A mirror most often holds the start of the fleet's list.
		f.added, f.after = map[results.Trial]bool{}, f.Out.Before.Trials
	}
	for rereading := false; ; {
		p, err := f.Fleet.BatchResults(ctx, f.Out.Manifest.ID, f.after)
		if err != nil {
			return p.Batch, err
		}
		if p.Batch.Handover != f.Out.Manifest.Handover {
			return p.Batch, ErrHandedOverAgain
		}
		for _, e := range p.Trials {
			if err := f.add(e); err != nil {
				return p.Batch, err
			}
			f.after++
		}
		switch {
		case f.after < p.Total:
		case f.Out.Before.Trials+len(f.added) < p.Total && !rereading:
			f.after, rereading = 0, true
		default:
			return p.Batch, nil
		}
	}
}

func (f *Follower) add(e results.Entry) error {
	trial := e.Result.Trial
	if f.Out.Done(trial) || f.added[trial] {
		return nil
	}
	if err := f.Out.Add(e); err != nil {
		return diskError{err}
	}
	f.added[trial] = true
	f.OnResult(e.Result)
	return nil
}

// diskError is not worth waiting for, as an outage of the fleet is.
type diskError struct{ error }

func (diskError) Permanent() bool { return true }

// Follow fetches until the batch is no longer running, through any outage of the fleet.
func (f *Follower) Follow(ctx context.Context) (protocol.Record, error) {
	for failing := false; ; {
		r, err := f.Fetch(ctx)
		switch {
		case ctx.Err() != nil:
			return r, context.Cause(ctx)
		case err == nil && r.State != protocol.Running, err != nil && (isPermanent(err) || errors.Is(err, ErrHandedOverAgain)):
			return r, err
		case err != nil && !failing:
			f.OnOutage(err)
		}
		failing = err != nil
		if err := clock.Sleep(ctx, followEvery); err != nil {
			return r, err
		}
	}
}

package batch

import (
	"context"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/host/clock"
)

const (
	heartbeatEvery = time.Second
	// heartbeatTTL is how long a killed command's batch still counts as running.
	heartbeatTTL     = 10 * time.Second
	lastWriteTimeout = 2 * time.Second
	// summaryShare keeps the rereading of a long results file to a fiftieth of the time.
	summaryShare = 50
)

// UntilStopped returns a context that ends with ErrStopped when another command asks the folder's to stop.
func UntilStopped(ctx context.Context, out *results.Writer) (_ context.Context, unwatch func()) {
	ctx, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for clock.Sleep(ctx, stopPoll) == nil {
			if out.AskedToStop() {
				stop(ErrStopped)
			}
		}
	})
	return ctx, func() {
		stop(nil)
		watcher.Wait()
	}
}

// Track keeps the fleet's record of the batch in a folder current, until untrack is
// called. The context that it returns ends with ErrStopped when the batch is cancelled.
// A write that fails is left to the next, since no result depends on it.
func Track(ctx context.Context, fleet Fleet, out *results.Writer) (_ context.Context, untrack func()) {
	folder := out.Folder
	watched, unwatch := UntilStopped(ctx, out)
	tracked, stop := context.WithCancelCause(watched)
	alive, end := context.WithCancel(context.WithoutCancel(ctx))
	id := folder.Manifest.ID
	publish := (&publisher{fleet: fleet, folder: folder}).publish
	_, _ = fleet.BatchHeartbeat(ctx, id, protocol.BeatStart)

	var loops sync.WaitGroup
	loops.Go(func() {
		for clock.Sleep(alive, heartbeatEvery) == nil {
			if cancelled, _ := fleet.BatchHeartbeat(alive, id, protocol.BeatAlive); cancelled {
				stop(ErrStopped)
			}
		}
	})
	loops.Go(func() {
		for rest := time.Duration(0); clock.Sleep(alive, rest) == nil; {
			began := time.Now()
			publish(alive)
			rest = min(max(heartbeatEvery, summaryShare*time.Since(began)), time.Minute)
		}
	})
	return tracked, func() {
		end()
		stop(nil)
		unwatch()
		loops.Wait()
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWriteTimeout)
		defer cancel()
		publish(last)
		_, _ = fleet.BatchHeartbeat(last, id, protocol.BeatEnd)
	}
}

// publisher gives the fleet a folder's scores, and the finished trials that it lacks.
type publisher struct {
	fleet  Fleet
	folder *results.Folder
	// sent counts the trials that the fleet has. A command starts with none, since it may have dropped errors from the folder.
	sent int
}

func (p *publisher) publish(ctx context.Context) {
	const atOnce = 200
	var totals results.Totals
	var unsent []results.Excerpt
	read, taken := 0, true
	send := func() {
		stored, err := p.fleet.SaveExcerpts(ctx, p.folder.Manifest.ID, protocol.Excerpts{After: p.sent, Trials: unsent})
		if err == nil {
			p.sent = stored
		}
		unsent, taken = nil, err == nil && stored == read
	}
	err := p.folder.Results(func(r results.Result) error {
		totals.Add(r)
		read++
		if taken && read > p.sent {
			unsent = append(unsent, r.Excerpt())
		}
		if len(unsent) == atOnce {
			send()
		}
		return nil
	})
	if err != nil {
		return
	}
	// With no new trial, this still keeps the others for as long as the record.
	if taken {
		send()
	}
	_ = p.fleet.SaveBatch(ctx, protocol.NewRecord(p.folder, totals.Summary(p.folder.Manifest), true))
}

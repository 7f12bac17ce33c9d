package batch

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/api/actor"
	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/store/wake"
)

// Driver does for detached batches what a command does for its own: it submits the
// trials, and scores them. Any number may run. Each batch has one at a time, under a
// lease, and the next goes on from the results and the runs in the store.
type Driver struct {
	Store *Store
	// Fleet works on the same store.
	Fleet Fleet
	Lease time.Duration
	// LeastWindow is for a fleet with few workers.
	LeastWindow int
	// Version is drover's.
	Version string
	Log     *zap.Logger
}

// Run returns when ctx has ended, and its batches are free for another driver. Meanwhile it also removes what is left of expired batches.
func (d *Driver) Run(ctx context.Context) {
	var batches sync.WaitGroup
	defer batches.Wait()
	batches.Go(func() {
		for clock.Sleep(ctx, time.Minute) == nil {
			d.Store.prune(ctx)
		}
	})
	wake.Loop(ctx, d.Store.redis, openChannel, d.Log, func(context.Context) (time.Duration, error) {
		l, sleep, err := d.Store.claim(ctx, "", d.Lease)
		if l != nil {
			batches.Go(func() { d.drive(ctx, l) })
		}
		return sleep, err
	})
}

// driven is a batch that this driver has. It is the runner's output.
type driven struct {
	*Driver
	lease  *lease
	runner *runner
	// ctx ends with the lease, and lose ends it.
	ctx  context.Context
	lose context.CancelCauseFunc

	mu     sync.Mutex
	record protocol.Record
	totals results.Totals
	done   map[results.Trial]bool
	// unsaved says that the store's record is behind the totals.
	unsaved bool
}

func (d *Driver) drive(ctx context.Context, l *lease) {
	log := d.Log.With(zap.String("batch", l.batch))
	b := &driven{Driver: d, lease: l, done: map[results.Trial]bool{}}
	b.ctx, b.lose = context.WithCancelCause(ctx)
	b.runner = newRunner(&Plan{}, Config{
		Fleet: d.Fleet, Batch: l.batch, Out: b,
		OnResult: func(results.Result) {},
		OnOutage: func(err error) { log.Warn("the batch waits for the store", zap.Error(err)) },
	})
	working, stop := context.WithCancelCause(b.ctx)
	var upkeep sync.WaitGroup
	upkeep.Go(func() { b.keepLease(stop) })
	upkeep.Go(b.keepFiles)
	log.Info("driving a batch")

	err := b.retry(b.load)
	if err == nil {
		stopped := b.work(actor.With(working, b.snapshot(true).Actor("")))
		if errors.Is(stopped, ErrBudgetSpent) {
			stopped = fmt.Errorf("the total budget of %s is spent", b.runner.Budget.Describe())
		}
		err = b.retry(func() error { return b.finish(stopped) })
	}
	b.lose(nil)
	stop(nil)
	upkeep.Wait()
	if err == nil {
		log.Info("batch ended")
		return
	}
	log.Info("batch left to another worker", zap.Error(err))
	if ctx.Err() != nil {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWriteTimeout)
		defer cancel()
		_ = l.renew(last, 0, nil) // If this fails, the lease runs out.
	}
}

// finish does nothing once the driver has been stopped, since that is no reason for the batch to end.
func (b *driven) finish(stopped error) error {
	if b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	return b.lease.finish(b.ctx, *b.snapshot(true), stopped)
}

// retry waits through an outage of the store, for as long as the lease may be ours.
func (b *driven) retry(call func() error) error {
	return b.runner.retry(b.ctx, func() error {
		err := call()
		if errors.Is(err, errLeaseLost) {
			b.lose(err)
		}
		return err
	})
}

// load reads what earlier drivers have done.
func (b *driven) load() error {
	record, err := b.Store.Batch(b.ctx, b.lease.batch)
	if err != nil {
		return err
	}
	err = b.lease.eachResult(b.ctx, func(item listed) error {
		b.count(item.Result)
		return nil
	})
	if err == nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.record, b.record.FleetVersion = record, b.Version
	}
	return err
}

// work takes in the trials that were finished before the handover, and then runs the rest.
func (b *driven) work(ctx context.Context) error {
	stream, err := b.open()
	var o orders
	if err == nil {
		err = stream.next(&o)
	}
	if err != nil {
		return err
	}
	var p parcel
	for err = stream.next(&p); err == nil && p.Finished != nil; err = stream.next(&p) {
		if !b.Done(p.Finished.Result.Trial) {
			if err := b.Add(*p.Finished); err != nil {
				return err
			}
		}
		p = parcel{}
	}
	r := b.runner
	r.plan.Method, r.Pace, r.Profile, r.Tools, r.Before = o.Method, o.Pace, o.Profile, o.Tools, b.snapshot(true).Counts
	if r.Window == 0 {
		r.Window = WindowFor(b.slots(r.Queue), b.LeastWindow)
	}
	return r.run(ctx, func(ctx context.Context, start starter) error {
		for ; err == nil; err = stream.next(&p) {
			if err := r.startRow(ctx, *p.Row, start); err != nil {
				return err
			}
			p = parcel{}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}

// parcels is the stream of a handover's files.
type parcels struct{ *json.Decoder }

func (b *driven) open() (parcels, error) {
	files := &pieceReader{hashes: b.lease.files, get: func(hash string) (piece []byte, err error) {
		err = b.retry(func() error {
			piece, err = b.Store.runs.Files().Read(b.ctx, blobName(b.lease.batch, hash))
			return err
		})
		return piece, err
	}}
	unzipped, err := gzip.NewReader(files)
	if err != nil {
		return parcels{}, fmt.Errorf("the batch's rows cannot be read: %w", err)
	}
	stream := json.NewDecoder(unzipped)
	// A field that this version would drop may bear on the score.
	stream.DisallowUnknownFields()
	return parcels{stream}, nil
}

func (s parcels) next(into any) error {
	err := s.Decode(into)
	if p, isParcel := into.(*parcel); err == nil && isParcel && p.Finished == nil && p.Row == nil {
		err = errors.New("one is empty")
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("the batch's rows cannot be read, as when its command is newer than the workers: %w", err)
	}
	return err
}

// slots counts the runs that a queue's workers can work on at once.
func (b *driven) slots(queue string) (slots int) {
	workers, _ := b.Store.runs.Workers(b.ctx) // Without them, the window is the least.
	for _, w := range workers {
		if w.Queues[queue] > 0 {
			slots += w.Concurrency
		}
	}
	return slots
}

func (b *driven) Done(t results.Trial) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.done[t]
}

func (b *driven) Add(e results.Entry) error {
	err := b.retry(func() error { return b.lease.add(b.ctx, e) })
	if err == nil {
		b.count(e.Result.Brief())
	}
	return err
}

func (b *driven) count(r results.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.done[r.Trial] {
		b.done[r.Trial], b.unsaved = true, true
		b.totals.Add(r)
	}
}

// snapshot returns the record as it is now. Unless always is set, it returns nil if there is nothing new to save.
func (b *driven) snapshot(always bool) *protocol.Record {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !always && (!b.unsaved || b.record.ID == "") {
		return nil
	}
	r := b.record
	r.Summary, b.unsaved = b.totals.Summary(r.Manifest), b.unsaved && always
	return &r
}

// keepLease also saves the batch's progress, and hears of its cancellation.
func (b *driven) keepLease(stop context.CancelCauseFunc) {
	for rest := time.Duration(0); clock.Sleep(b.ctx, rest) == nil; rest = min(heartbeatEvery, b.Lease/4) {
		switch err := b.lease.renew(b.ctx, b.Lease, b.snapshot(false)); {
		case errors.Is(err, ErrStopped):
			stop(err)
		case errors.Is(err, errLeaseLost):
			b.lose(err)
		}
	}
}

func (b *driven) keepFiles() {
	for rest := time.Duration(0); clock.Sleep(b.ctx, rest) == nil; rest = renewFilesEvery {
		_ = b.retry(func() error { return b.lease.renewFiles(b.ctx) }) // It fails only when the work ends.
	}
}

// Package scheduler decides what runs when, and acts on runs that have ended.
//
// Any number of schedulers may run, and none is elected: every decision is one
// script in Redis, and whatever it leaves to do is recorded there for any
// scheduler to finish. So one may be killed at any moment.
package scheduler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// Target is where messages go, and what it takes to send there.
type Target = deliver.Target

// Config is what a scheduler needs besides its store.
type Config struct {
	// Targets has the delivery targets by their names, in lower case.
	Targets map[string]Target
	Kanban  kanban.Policy
}

// Scheduler is one of a fleet's schedulers.
type Scheduler struct {
	store  *queue.Store
	cfg    Config
	sender *deliver.Sender
	alive  heartbeat
	log    *zap.Logger

	loops sync.WaitGroup
	// running ends when Shutdown is called, and finishing when it may wait no longer.
	running, finishing context.Context
	stop, abandon      context.CancelFunc
}

// Start starts a scheduler, which runs until Shutdown. ctx bounds only the start.
//
// The scheduler migrates the store first. While that has to wait, Start returns a
// scheduler that does nothing and does not count as alive: see [queue.Store.Migrate].
func Start(ctx context.Context, store *queue.Store, cfg Config, log *zap.Logger) (*Scheduler, error) {
	sender, err := deliver.NewSender(cfg.Targets)
	if err != nil {
		return nil, err
	}
	s := &Scheduler{store: store, cfg: cfg, sender: sender, alive: newHeartbeat(store, slices.Sorted(maps.Keys(cfg.Targets))), log: log}
	s.finishing, s.abandon = context.WithCancel(context.WithoutCancel(ctx))
	s.running, s.stop = context.WithCancel(s.finishing)

	err = store.TryMigrate(ctx)
	if errors.Is(err, queue.ErrNotMigrated) {
		s.loops.Go(s.startAfterMigration)
		return s, nil
	}
	if err == nil {
		err = s.alive.renew(ctx)
	}
	if err != nil {
		s.Shutdown(ctx)
		return nil, err
	}
	s.startLoops()
	return s, nil
}

func (s *Scheduler) startAfterMigration() {
	switch err := s.store.Migrate(s.running); {
	case err == nil:
		_ = s.alive.renew(s.running) // its loop tries again
		s.startLoops()
	case s.running.Err() == nil:
		s.log.Error("this scheduler takes no work", zap.Error(err))
	}
}

func (s *Scheduler) startLoops() {
	outbox := deliver.NewOutbox(s.store.Redis())
	s.loops.Go(func() {
		kanban.NewStore(s.store).Dispatch(s.running, s.cfg.Kanban, sendNoticesTo(outbox, s.store), s.log.Named("kanban"))
	})
	s.loops.Go(func() { cron.NewStore(s.store).Fire(s.running, s.log.Named("cron")) })
	s.loops.Go(func() { outbox.Drain(s.running, s.finishing, s.sender, s.log.Named("outbox")) })
	s.loops.Go(func() { s.alive.run(s.running, s.finishing) })
}

// Shutdown stops the scheduler, and waits for it. Messages that are being sent
// may finish until ctx ends. It is safe to call twice.
func (s *Scheduler) Shutdown(ctx context.Context) {
	defer s.abandon()
	defer context.AfterFunc(ctx, s.abandon)()
	s.stop()
	s.loops.Wait()
	s.sender.Close()
}

package cli

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/queue"
)

const unservedCheck = 3 * time.Second

// unserved reports whether no live worker holds the open run, or would take it.
func unserved(ctx context.Context, s *session, run queue.Run) bool {
	if run.State.Final() {
		return false
	}
	members, err := s.Members(ctx)
	return err == nil && !slices.ContainsFunc(client.WithRole(members, client.RoleWorker), func(w client.Member) bool {
		return w.Queues[run.Queue] > 0 || w.Queues[fleet.SharedQueue(run.Queue)] > 0 || run.State == queue.Running && w.ID == run.Worker
	})
}

// warnIfUnserved tells the user of a run that would wait without end.
func (a *app) warnIfUnserved(ctx context.Context, s *session, run queue.Run) (warned bool) {
	if !unserved(ctx, s, run) {
		return false
	}
	fix := "drover worker --queues " + fleet.SharedQueue(run.Queue)
	if !s.hasFleet() && fleet.SharedQueue(run.Queue) == queue.DefaultQueue {
		fix = "drover up"
	}
	if err := queue.CheckQueueName(fleet.SharedQueue(run.Queue)); err != nil {
		a.warn("no worker can serve the queue %s, whose name is reserved: cancel %s, and go on with 'drover runs retry %[2]s --queue NAME'", run.Queue, run.ID)
		return true
	}
	a.warn("no worker serves the queue %s, so %s waits: start one with '%s'", fleet.SharedQueue(run.Queue), run.ID, fix)
	return true
}

// watchForWorkers warns once, now or later, while a command waits for a run. It
// also passes on each reason for which the queue holds the run back.
func (a *app) watchForWorkers(ctx context.Context, s *session, run queue.Run) (stop func()) {
	return a.watchWaits(ctx, s, run, false)
}

// watchWaits is watchForWorkers for a command that may show the run's questions itself.
func (a *app) watchWaits(ctx context.Context, s *session, run queue.Run, showsQuestions bool) (stop func()) {
	if a.warnIfUnserved(ctx, s, run) {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		// Workers are missing for a moment after a restart of Redis, so the warning needs two checks in a row.
		before, said := false, ""
		for clock.Sleep(ctx, unservedCheck) == nil {
			run, err := s.Run(ctx, run.ID)
			if run.State == queue.Queued && run.Waiting != "" && run.Waiting != said && (run.Question == nil || !showsQuestions) {
				said = run.Waiting
				a.warn("%s waits: %s", run.ID, said)
			}
			if err == nil && before && a.warnIfUnserved(ctx, s, run) {
				return
			}
			before = err == nil && unserved(ctx, s, run)
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

// warnIfUnscheduled tells the user that nothing will start by itself.
func (a *app) warnIfUnscheduled(ctx context.Context, s *session) {
	if members, err := s.Members(ctx); err == nil && len(client.WithRole(members, client.RoleScheduler)) == 0 {
		a.warn("no scheduler is alive, so nothing starts: run 'drover up' or 'drover scheduler'")
	}
}

package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/host/clock"
)

// moveHere goes on with a run whose last sandbox this worker cannot reach, or that is a fork.
func (a *attempt) moveHere(ctx context.Context) error {
	former := a.history.sandbox
	replaceErr := a.sandbox.replace(ctx, a.record)
	// Until a new sandbox is journaled, a later attempt may still go back to the old one.
	if former == nil || former.Host == "" || former.Host == a.lease.Host() || replaceErr != nil && !a.sandbox.isOpen() {
		return replaceErr
	}
	if a.job.Cwd != "" && a.fileState().last == nil {
		a.journal.warn(fmt.Sprintf("the run moved from the host %s to %s, and what it wrote to %s stayed behind, unless both share that folder", former.Host, a.lease.Host(), a.job.Cwd))
	}
	if err := a.journal.Flush(); err != nil {
		return err
	}
	a.abandon(ctx, former.Host, a.describeSandbox(former.Backend, former.Handle))
	return replaceErr
}

func (a *attempt) describeSandbox(backend, handle string) abandoned {
	return abandoned{Backend: backend, Handle: handle, Run: a.lease.Run.ID, Attempt: a.lease.Run.Attempts, Workspace: a.lease.Workspace, Dir: a.job.Cwd}
}

// abandon leaves a sandbox for the workers of its host to close.
func (a *attempt) abandon(ctx context.Context, host string, left abandoned) {
	description, _ := json.Marshal(left) // It has only plain values.
	if err := a.worker.store.Abandon(ctx, host, string(description)); err != nil {
		a.log.Warn("a sandbox that the run has left stays until the run ends", zap.Error(err))
	}
}

// abandoned describes a sandbox whose run has gone on elsewhere, or waits for a person.
type abandoned struct {
	Backend   string `json:"backend"`
	Handle    string `json:"handle"`
	Run       string `json:"run"`
	Attempt   int    `json:"attempt"`
	Workspace string `json:"workspace,omitempty"`
	Dir       string `json:"dir,omitempty"`
	// IdleUntil is set for the latter. It is closed after that time, unless the run has gone on in it.
	IdleUntil time.Time `json:"idle_until,omitzero"`
}

// closeAbandoned ends the sandboxes that runs have left behind on this host, with their processes.
func (w *Worker) closeAbandoned(ctx context.Context, host string) error {
	return w.store.RemoveAbandoned(ctx, host, func(description string) bool {
		var left abandoned
		if json.Unmarshal([]byte(description), &left) != nil || w.cfg.Backends[left.Backend] == nil {
			return false
		}
		if !left.IdleUntil.IsZero() {
			if time.Now().Before(left.IdleUntil) {
				return false
			}
			if may, err := w.store.MayCloseSandbox(ctx, left.Run, left.Attempt); !may {
				return err == nil
			}
		}
		spec := backends.Spec{Store: w.store.ID(), Run: left.Run, Attempt: int64(left.Attempt), Workspace: left.Workspace, Dir: left.Dir}
		session, err := backends.Attach(ctx, w.cfg.Backends[left.Backend], spec, backends.Handle(left.Handle))
		if err == nil {
			return session.Close(ctx) == nil
		}
		if errors.Is(err, backends.ErrGone) && !left.IdleUntil.IsZero() {
			return true
		}
		// Another worker of this host may reach it. Once the run has ended, any sweep removes it.
		open, err := w.store.IsOpen(ctx, left.Run)
		return err == nil && !open
	})
}

// endLeftovers ends what earlier runs left running on this host, before a workspace of theirs is
// used again. A failure is left to the next sweep, since the files are restored in any case.
func (w *Worker) endLeftovers(ctx context.Context, host string, backend backends.Backend) {
	_ = w.closeAbandoned(ctx, host)
	_ = backend.Sweep(ctx, w.store.ID(), func(run string) bool {
		open, err := w.store.IsOpen(ctx, run)
		return open || err != nil
	})
}

func (w *Worker) closeAbandonedUntilDrain(host string) {
	for {
		_ = w.closeAbandoned(w.working, host) // The consumer reports an outage of Redis.
		if clock.Sleep(w.accepting, sweepInterval) != nil {
			return
		}
	}
}

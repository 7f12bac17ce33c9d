package keeper

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"syscall"
	"time"

	"github.com/drover-fleet/drover/internal/host/clock"
)

// A Reference keeps a home's Redis running. It is a shared lock, so it ends with its process.
type Reference struct {
	dir          *Folder
	program      string
	socket       socket
	lock         *Lock
	child        int // the last keeper that this process started
	stopWatching func()
}

// NewReference returns once the folder's Redis is ready, and starts it if need be. If it later
// ends and cannot be started again, cannotRestart is told once for each such outage.
func NewReference(ctx context.Context, dir *Folder, program string, cannotRestart func(error)) (_ *Reference, err error) {
	r := &Reference{dir: dir, program: program, stopWatching: func() {}}
	if r.socket, err = dir.socket(); err != nil {
		return nil, err
	}
	// This waits for a keeper that is stopping Redis.
	if r.lock, err = dir.Await(ctx, usersLock, Shared); err != nil {
		return nil, err
	}
	err = poll(ctx, waitLimit, func() (bool, error) {
		started, err := r.ensureKeeper(ctx)
		return started || err == nil && r.socket.ready(), err
	})
	if errors.Is(err, errWaitLimit) {
		err = fmt.Errorf("the embedded store does not answer at %s: see %s/%s", r.socket, dir.Name(), logName)
	}
	if err != nil {
		_ = r.Release()
		return nil, err
	}
	var failing bool
	r.stopWatching = clock.Every(time.Second, func(ctx context.Context) {
		_, err := r.ensureKeeper(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			cannotRestart(err)
		}
		failing = err != nil
	})
	return r, nil
}

// URL is the address of that Redis.
func (r *Reference) URL() string { return (&url.URL{Scheme: "unix", Path: string(r.socket)}).String() }

// ensureKeeper starts a keeper if there is none, and then waits for its Redis.
func (r *Reference) ensureKeeper(ctx context.Context) (started bool, err error) {
	r.reap()
	keeperRole, err := r.dir.try(KeeperLock, Exclusive)
	if keeperRole == nil {
		return false, err
	}
	// Without the program, a keeper can still adopt a Redis that runs.
	if running, _ := r.dir.IsHeld(DataLock); r.program == "" && !running {
		keeperRole.Release()
		return false, ErrNotInstalled
	}
	r.child, err = startKeeper(ctx, keeperRole, keeper{r.dir, r.program, r.socket})
	return err == nil, err
}

// reap collects this process's keeper if it has ended. No goroutine waits for
// it, since it may outlive the reference.
func (r *Reference) reap() {
	if r.child == 0 {
		return
	}
	if pid, err := syscall.Wait4(r.child, nil, syscall.WNOHANG, nil); pid != 0 || err != nil {
		r.child = 0
	}
}

// Release drops the reference. If it was the last, it waits until Redis has stopped.
func (r *Reference) Release() error {
	r.stopWatching()
	ctx := context.Background()
	probing, err := r.dir.Await(ctx, ProbeLock, Exclusive)
	defer probing.Release()
	r.lock.Release()
	if err != nil {
		return err
	}
	var wanted bool
	err = poll(ctx, waitLimit, func() (bool, error) {
		wanted = r.inUseByOthers()
		if wanted {
			return true, nil
		}
		if kept, err := r.dir.IsHeld(KeeperLock); kept || err != nil {
			return false, err
		}
		// A keeper that was killed has left its Redis running, and a new one will stop it.
		orphan, err := r.dir.IsHeld(DataLock)
		if !orphan {
			return true, err
		}
		if _, err := r.ensureKeeper(ctx); err != nil {
			// The error no longer matters if that Redis has ended meanwhile.
			if stillRuns, _ := r.dir.IsHeld(DataLock); stillRuns {
				return false, err
			}
		}
		return false, nil
	})
	if err != nil {
		return fmt.Errorf("stop the embedded store in %s: %w", r.dir.Name(), err)
	}
	if !wanted {
		r.awaitExit(r.dir.Inheritor(KeeperLock))
	}
	return nil
}

// inUseByOthers reports whether other processes have a reference. A keeper that is
// stopping Redis has the same lock, but exclusively. The last test is for a keeper
// that ended between the first two.
func (r *Reference) inUseByOthers() bool {
	if held, _ := r.dir.IsHeld(usersLock); !held {
		return false
	}
	share, _ := r.dir.try(usersLock, Shared)
	share.Release()
	held, _ := r.dir.IsHeld(usersLock)
	return share != nil && held
}

// awaitExit covers the moment between a keeper's locks being freed and its
// leaving the process table. The child of another process may stay there as a zombie.
func (r *Reference) awaitExit(pid int) {
	limit := 50 * time.Millisecond
	if pid == r.child {
		limit = waitLimit
	}
	_ = poll(context.Background(), limit, func() (bool, error) {
		r.reap()
		return pid <= 0 || syscall.Kill(pid, 0) != nil, nil
	})
}

package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// The locks, which the package's comment explains.
const (
	usersLock  = "holders.lock"
	KeeperLock = "keeper.lock"
	DataLock   = "data.lock"
	FleetLock  = "fleet.lock"
	MemoryLock = "memory.lock"
	ProbeLock  = "gate.lock"
)

// The ways to hold a lock.
const (
	Shared    = syscall.LOCK_SH
	Exclusive = syscall.LOCK_EX
)

// A Folder is a home's store folder. It is kept open, so that a home which is
// removed and made again is never mistaken for it.
type Folder struct{ *os.Root }

// OpenFolder opens the folder at a path, and with create makes it first if it is missing.
func OpenFolder(path string, create bool) (*Folder, error) {
	if create {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return nil, err
		}
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// Every way to spell the home must lead to the same socket.
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &Folder{root}, nil
}

// FolderError explains a failure to use the folder at a path.
func FolderError(path string, err error) error {
	return fmt.Errorf("cannot keep the embedded store in %s (%w): make that folder writable, or set DROVER_HOME to one that is", path, cmp.Or(errors.Unwrap(err), err))
}

// A Lock is a held flock. Like every file that Go opens, it is closed on exec.
type Lock struct{ *os.File }

func (d *Folder) openLock(name string) (*Lock, error) {
	file, err := d.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, FolderError(d.Name(), err)
	}
	return &Lock{file}, nil
}

func (l *Lock) flock(how int) error {
	for {
		if err := syscall.Flock(int(l.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

// Release unlocks before it closes, since a child that another goroutine has
// just forked shares the lock until its exec. A nil lock is already released.
func (l *Lock) Release() {
	if l != nil {
		_ = l.flock(syscall.LOCK_UN)
		_ = l.Close()
	}
}

// try returns the lock, or nil if another has it.
func (d *Folder) try(name string, how int) (*Lock, error) {
	l, err := d.openLock(name)
	if err != nil {
		return nil, err
	}
	err = l.flock(how | syscall.LOCK_NB)
	if err == nil {
		return l, nil
	}
	_ = l.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, nil
	}
	return nil, fmt.Errorf("cannot lock files in %s (%w): set DROVER_HOME to a folder on a local disk", d.Name(), err)
}

// Await returns the lock once no other process is in its way.
func (d *Folder) Await(ctx context.Context, name string, how int) (l *Lock, err error) {
	err = poll(ctx, waitLimit, func() (bool, error) {
		l, err = d.try(name, how)
		return l != nil, err
	})
	if errors.Is(err, errWaitLimit) {
		err = fmt.Errorf("another drover process does not release %s: resume or end it", filepath.Join(d.Name(), name))
	}
	return l, err
}

// IsHeld reports whether any process has the lock.
func (d *Folder) IsHeld(name string) (bool, error) {
	l, err := d.try(name, Exclusive)
	l.Release()
	return l == nil && err == nil, err
}

// handOver records which child has inherited the lock, and closes this process's copy.
func (l *Lock) handOver(pid int) {
	_, _ = l.WriteAt(fmt.Appendf(nil, "%010d", pid), 0)
	_ = l.Close()
}

// Inheritor returns the process that a lock was last handed to, or 0.
func (d *Folder) Inheritor(name string) int {
	text, _ := d.ReadFile(name)
	pid, _ := strconv.Atoi(string(text))
	return pid
}

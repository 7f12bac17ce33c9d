package embedded

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/drover-fleet/drover/internal/store/embedded/keeper"
)

// A fleet is what has been announced in a home.
type fleet struct {
	onDisk    bool
	memoryURL string
}

func (f fleet) exists() bool { return f != fleet{} }

func (f fleet) conflictError(storePath string) error {
	running := "`drover up --ephemeral`"
	if f.onDisk {
		running = "a fleet that keeps its store on disk"
	}
	return fmt.Errorf("%s already runs in %s: stop it first, or give this one another DROVER_HOME", running, filepath.Dir(storePath))
}

func findFleet(ctx context.Context, d *keeper.Folder) (fleet, error) {
	probing, err := d.Await(ctx, keeper.ProbeLock, keeper.Exclusive)
	if err != nil {
		return fleet{}, err
	}
	defer probing.Release()
	return probeFleet(d)
}

// probeFleet must be called with the probe lock held.
func probeFleet(d *keeper.Folder) (found fleet, err error) {
	inMemory, err := d.IsHeld(keeper.MemoryLock)
	if inMemory {
		url, err := d.ReadFile(keeper.MemoryLock)
		return fleet{memoryURL: string(url)}, err
	}
	if err == nil {
		found.onDisk, err = d.IsHeld(keeper.FleetLock)
	}
	return found, err
}

// Announce says that this process serves the store's queues, until it closes
// the store or dies. Meanwhile Open in this home returns this store. Any
// number may announce one store, but a home has a fleet on only one.
func (s *Store) Announce() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("the embedded store is closed")
	}
	// A fleet in another process's memory lasts just as long as that process.
	if s.announcement != nil || s.ref == nil && s.memory == nil {
		return nil
	}
	var err error
	if s.dir == nil {
		if s.dir, err = keeper.OpenFolder(s.path, true); err != nil {
			return keeper.FolderError(s.path, err)
		}
	}
	ctx := context.Background()
	probing, err := s.dir.Await(ctx, keeper.ProbeLock, keeper.Exclusive)
	if err != nil {
		return err
	}
	defer probing.Release()
	switch running, err := probeFleet(s.dir); {
	case err != nil:
		return err
	case running.memoryURL != "", running.onDisk && !s.Durable():
		return running.conflictError(s.path)
	case s.Durable():
		s.announcement, err = s.dir.Await(ctx, keeper.FleetLock, keeper.Shared)
		return err
	}
	if err := s.dir.WriteFile(keeper.MemoryLock, []byte(s.url), 0o600); err != nil {
		return keeper.FolderError(s.path, err)
	}
	s.announcement, err = s.dir.Await(ctx, keeper.MemoryLock, keeper.Exclusive)
	return err
}

// HasFleet reports whether a process that announced this store is alive.
func (s *Store) HasFleet() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.dir == nil {
		return false
	}
	running, _ := findFleet(context.Background(), s.dir)
	return running.onDisk && s.Durable() || running.memoryURL == s.url
}

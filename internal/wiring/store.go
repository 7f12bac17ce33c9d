package wiring

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/monitor"
	"github.com/drover-fleet/drover/internal/store/embedded"
	"github.com/drover-fleet/drover/internal/store/embedded/keeper"
	"github.com/drover-fleet/drover/internal/tracing"
	"github.com/drover-fleet/drover/queue"
)

// Store is an open connection to the fleet's Redis, or to the home's own.
type Store struct {
	*queue.Store
	// Embedded is nil with DROVER_REDIS_URL.
	Embedded  *embedded.Store
	monitor   *monitor.Monitor
	blobCheck *blobCheck
	traces    *tracing.Exporter
	// collects is set for a store that may have no worker to delete its blobs.
	collects bool
}

// StoreNeed says what a command accepts where no Redis is installed or named.
type StoreNeed int

const (
	// Lasting is for commands whose purpose is to store something.
	Lasting StoreNeed = iota
	// AnyStore accepts a store in memory.
	AnyStore
	// Ephemeral asks for one in memory, whatever is installed.
	Ephemeral
	// ToRestore is Lasting, and accepts a store that a restore has not finished.
	ToRestore
)

// OpenStore connects to the Redis of the settings, or else starts or joins the home's own.
func (w *Wiring) OpenStore(ctx context.Context, need StoreNeed, log *zap.Logger) (s *Store, err error) {
	s = &Store{}
	cfg := queue.Config{URL: w.settings.Redis.URL, Retention: w.settings.Runs.Retention, Restoring: need == ToRestore}
	switch {
	case cfg.URL != "" && need == Ephemeral:
		return nil, errors.New("--ephemeral keeps its data in memory, but DROVER_REDIS_URL names a Redis: drop one of them")
	case cfg.URL == "":
		s.Embedded, err = embedded.Open(ctx, embedded.Options{
			Home: w.settings.Home, AllowMemory: need == AnyStore, Ephemeral: need == Ephemeral, Logger: log,
		})
		if err != nil {
			return nil, err
		}
		cfg.URL, cfg.Disk = s.Embedded.URL(), s.Embedded.Disk()
	}
	cfg.Blobs = w.blobConfig(s.Embedded)
	s.collects = s.Embedded != nil && s.Embedded.Durable() && need != ToRestore
	if s.Store, err = queue.Open(ctx, cfg, log); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close also lets the home's own Redis stop, if no other command uses it.
func (s *Store) Close() {
	if s.traces != nil {
		s.traces.Close()
	}
	if s.Store != nil {
		s.closeBlobs()
		_ = s.Store.Close()
	}
	if s.Embedded != nil {
		_ = s.Embedded.Close()
	}
}

// HasFleet reports whether other processes work on the runs.
func (s *Store) HasFleet() bool { return s.Embedded == nil || s.Embedded.HasFleet() }

// InMemory reports whether the store ends with this command.
func (s *Store) InMemory() bool { return !s.HasFleet() && !s.Embedded.Durable() }

// Monitor returns the one that this process's roles share. They start in turn, so it needs no lock.
func (s *Store) Monitor() *monitor.Monitor {
	if s.monitor == nil {
		s.monitor = monitor.New(s.Store)
	}
	return s.monitor
}

// NothingIsKept explains a store that is InMemory.
func NothingIsKept() string {
	return "without Redis, a run is kept only while its command runs; install it with: " + keeper.InstallCommand()
}

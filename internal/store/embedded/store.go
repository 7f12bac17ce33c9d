package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/store/embedded/keeper"
)

// Options says which store Open may return.
type Options struct {
	// Home is drover's home. The store's files are in its folder "store".
	Home string
	// AllowMemory accepts a store in memory where no Redis is installed.
	AllowMemory bool
	// Ephemeral asks for a new store in memory, whatever is installed.
	Ephemeral bool
	// Logger, if set, is told of trouble while the store is open.
	Logger *zap.Logger
}

// Store is one process's use of a home's store. It is safe for concurrent use.
type Store struct {
	path string // of the store folder
	url  string
	// At most one of these is set. Neither is if the store is in another process's memory.
	ref    *keeper.Reference
	memory *memory

	mu           sync.Mutex
	dir          *keeper.Folder // nil while a store in memory has no need of it
	announcement *keeper.Lock   // once announced
	closed       bool
}

// Open returns the home's store, ready for use: that of its fleet if one
// runs, or else the one on disk, which it starts if need be. The context
// bounds only the opening.
func Open(ctx context.Context, opts Options) (*Store, error) {
	if opts.Home == "" {
		return nil, errors.New("the embedded store needs a home")
	}
	if opts.Logger == nil {
		opts.Logger = zap.NewNop()
	}
	s := &Store{path: filepath.Join(opts.Home, "store")}
	if err := s.open(ctx, opts); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, opts Options) error {
	program := keeper.FindServer()
	onDisk := program != "" && !opts.Ephemeral
	var err error
	s.dir, err = keeper.OpenFolder(s.path, onDisk)
	if err != nil && (onDisk || !errors.Is(err, fs.ErrNotExist)) {
		return keeper.FolderError(s.path, err)
	}
	if s.dir != nil {
		running, err := findFleet(ctx, s.dir)
		switch {
		case err != nil:
			return err
		case opts.Ephemeral && running.exists():
			return running.conflictError(s.path)
		case running.memoryURL != "":
			s.url = running.memoryURL
			return nil
		case !opts.Ephemeral:
			// Even with no program on this PATH, another command may have started one.
			s.ref, err = keeper.NewReference(ctx, s.dir, program, func(err error) {
				opts.Logger.Error("cannot restart the embedded store; trying again", zap.Error(err))
			})
			if err == nil {
				s.url = s.ref.URL()
			}
			if !errors.Is(err, keeper.ErrNotInstalled) {
				return err
			}
		}
	}
	if !opts.AllowMemory && !opts.Ephemeral {
		return fmt.Errorf("%w: install it with `%s`, or set DROVER_REDIS_URL", keeper.ErrNotInstalled, keeper.InstallCommand())
	}
	if s.memory, err = startMemory(); err != nil {
		return err
	}
	s.url = s.memory.url
	return nil
}

// URL is the store's address for redis.ParseURL. It may contain a password.
func (s *Store) URL() string { return s.url }

// Disk is the folder of the store's files. It is empty for a store in memory.
func (s *Store) Disk() string {
	if !s.Durable() {
		return ""
	}
	return s.path
}

// Durable reports whether the store outlives the processes that use it.
func (s *Store) Durable() bool { return s.ref != nil }

// Close ends this process's use of the store. For its last user, it returns once Redis and
// the keeper are gone. It is safe to call twice.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.announcement.Release()
	var err error
	if s.ref != nil {
		err = s.ref.Release()
	}
	if s.memory != nil {
		s.memory.stop()
	}
	if s.dir != nil {
		_ = s.dir.Close()
	}
	return err
}

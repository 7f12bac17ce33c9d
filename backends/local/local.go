// Package local runs commands on the worker's own host, as the worker's user.
//
// It isolates nothing. It does keep a run's signals from reaching the worker, and ends all of a run's
// processes with it, daemons too. It finds them by a mark that they inherit: on Linux a resource limit
// that the kernel no longer uses, and on macOS a variable and an open descriptor, of which it must
// keep one. It cannot end a process that has changed to another user.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/internal/label"
	"github.com/drover-fleet/drover/backends/internal/scripts"
)

const (
	defaultPath           = "/usr/local/bin:/usr/bin:/bin"
	defaultStartupTimeout = 2 * time.Second
)

var errNoRoot = errors.New("the local backend has no root folder")

// Config is what the local backend needs.
type Config struct {
	// Root holds the folders sandboxes and workspaces. It is made on first use.
	Root string
	// Env is the commands' whole environment, as NAME=value. Its PATH also
	// decides which sh and bash run them.
	Env []string
	// SkipStartupFiles leaves PATH as Env has it. Otherwise the start-up files
	// in Env's HOME are read once, and the PATH that they set comes first.
	SkipStartupFiles bool
	// StartupTimeout limits that reading. The default is two seconds.
	StartupTimeout time.Duration
}

// Backend is the local [backends.Backend].
type Backend struct {
	cfg  Config
	host string

	startup sync.Once
	path    string // This is the commands' PATH, which startup sets.
}

// New returns the backend. It touches nothing until a sandbox is opened.
func New(cfg Config) *Backend {
	host, _ := os.Hostname() // Without a host name, Attach still checks that the sandbox's folder exists.
	if root, err := filepath.Abs(cfg.Root); err == nil && cfg.Root != "" {
		cfg.Root = root
	}
	return &Backend{cfg: cfg, host: host}
}

// Open implements [backends.Backend]. Where spec has both a Dir and a
// Workspace, commands start in the Dir.
func (b *Backend) Open(ctx context.Context, spec backends.Spec) (backends.Sandbox, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return b.create(spec, b.commandPath(ctx, spec))
}

func (b *Backend) create(spec backends.Spec, path string) (backends.Sandbox, error) {
	if b.cfg.Root == "" {
		return nil, errNoRoot
	}
	s := b.sandbox(spec, label.NewID(), path)
	var err error
	if spec.Dir != "" {
		err = checkDir(s.info.WorkDir)
	} else {
		s.info.WorkspaceFound = checkDir(s.info.WorkDir) == nil
		err = os.MkdirAll(s.info.WorkDir, 0o700)
	}
	if err == nil {
		err = os.MkdirAll(s.info.StateDir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Attach implements [backends.Backend].
func (b *Backend) Attach(ctx context.Context, spec backends.Spec, handle backends.Handle) (backends.Sandbox, error) {
	id, host, _ := strings.Cut(string(handle), "@")
	if !label.IsID(id) {
		return nil, fmt.Errorf("%w: %q is not a local sandbox", backends.ErrGone, handle)
	}
	if host != b.host {
		return nil, fmt.Errorf("%w: it is on the host %s", backends.ErrGone, host)
	}
	s := b.sandbox(spec, id, b.commandPath(ctx, spec))
	if err := s.checkAlive(); err != nil {
		return nil, err
	}
	s.info.WorkspaceFound = spec.Workspace != "" && spec.Dir == ""
	return s, nil
}

// Sweep implements [backends.Backend].
func (b *Backend) Sweep(ctx context.Context, store string, live func(run string) bool) error {
	folder := label.Sandboxes(b.cfg.Root, store)
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if id, run, ok := label.Parse(entry.Name()); ok && !live(run) {
			err = errors.Join(err, destroy(ctx, id, filepath.Join(folder, entry.Name())))
		}
	}
	return err
}

// RemoveWorkspace implements [backends.Backend].
func (b *Backend) RemoveWorkspace(_ context.Context, store, name string) error {
	if b.cfg.Root == "" {
		return errNoRoot
	}
	if err := label.CheckWorkspace(store, name); err != nil {
		return err
	}
	return removeTree(label.Workspace(b.cfg.Root, store, name))
}

// sandbox works out a sandbox's paths, and creates nothing.
func (b *Backend) sandbox(spec backends.Spec, id, path string) *sandbox {
	dir := label.Sandbox(b.cfg.Root, spec.Store, spec.Run, id)
	work := filepath.Join(dir, "work")
	switch {
	case spec.Dir == "~" || strings.HasPrefix(spec.Dir, "~/"):
		work = filepath.Join(b.getenv("HOME"), spec.Dir[1:])
	case spec.Dir != "":
		work = spec.Dir
	case spec.Workspace != "":
		work = label.Workspace(b.cfg.Root, spec.Store, spec.Workspace)
	}
	if absolute, err := filepath.Abs(work); err == nil {
		work = absolute
	}
	var own backends.Folders
	if spec.Dir == "" {
		own.Work = work
	}
	return &sandbox{
		own: own, run: spec.Run,
		id: id, host: b.host, dir: dir, sh: findSh(path), bash: findProgram("bash", path),
		info: backends.Info{WorkDir: work, StateDir: filepath.Join(dir, "state"), OnWorker: true},
		env:  b.cfg.Env, path: path,
	}
}

// commandPath returns the commands' PATH, and reads the start-up files the
// first time. Whatever goes wrong with them leaves PATH as it is.
func (b *Backend) commandPath(ctx context.Context, spec backends.Spec) string {
	b.startup.Do(func() {
		b.path = cmp.Or(b.getenv("PATH"), defaultPath)
		if b.cfg.SkipStartupFiles || b.getenv("HOME") == "" {
			return
		}
		scratch, err := b.create(backends.Spec{Store: spec.Store, Run: spec.Run}, b.path)
		if err != nil {
			return
		}
		ctx := context.WithoutCancel(ctx) // The answer serves later runs too.
		defer func() { _ = scratch.Close(ctx) }()
		limited, cancel := context.WithTimeout(ctx, cmp.Or(b.cfg.StartupTimeout, defaultStartupTimeout))
		defer cancel()
		found, _ := backends.StartupPath(limited, scratch)
		b.path = scripts.MergePaths(found, b.path)
	})
	return b.path
}

func (b *Backend) getenv(name string) string {
	for _, entry := range slices.Backward(b.cfg.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func findSh(path string) string { return cmp.Or(findProgram("sh", path), "/bin/sh") }

// findProgram returns "" if no folder of the PATH has it.
func findProgram(name, path string) string {
	for _, folder := range filepath.SplitList(path) {
		file := filepath.Join(folder, name)
		if info, err := os.Stat(file); err == nil && filepath.IsAbs(file) && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return file
		}
	}
	return ""
}

func checkDir(dir string) error {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the working directory %s does not exist on this worker: create it, or name another", dir)
	case err == nil && !info.IsDir():
		return fmt.Errorf("the working directory %s is a file: name a folder", dir)
	}
	return err
}

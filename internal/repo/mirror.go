package repo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/drover-fleet/drover/internal/api/gitname"
	"github.com/drover-fleet/drover/internal/checkpoint"
	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/repo/forge"
)

const (
	// mirrorRetention is how long a mirror is kept after its last fetch, and scratchRetention
	// how long the folder is that a killed worker was working in.
	mirrorRetention, scratchRetention = 30 * 24 * time.Hour, 24 * time.Hour
	// defaultBranchAge is how long the forge's default branch is remembered. To ask for it lists all of its refs.
	defaultBranchAge = 10 * time.Minute

	branches, tags = "refs/heads/", "refs/tags/"
)

// Mirrors holds a worker's copies of repositories. It is safe for concurrent use.
type Mirrors struct {
	cfg      Config
	hasLocal bool
	blobs    checkpoint.Blobs
	layers   *checkpoint.Store
	secrets  []string

	mu     sync.Mutex
	byURL  map[string]*Mirror
	clones map[string]*sharedClone
}

// NewMirrors touches nothing until it is used. Bundles go to blobs, and clones to layers. No commit may hold one of the secrets.
func NewMirrors(cfg Config, hasLocal bool, blobs checkpoint.Blobs, layers *checkpoint.Store, secrets []string) *Mirrors {
	return &Mirrors{cfg: cfg, hasLocal: hasLocal, blobs: blobs, layers: layers, secrets: secrets, byURL: map[string]*Mirror{}, clones: map[string]*sharedClone{}}
}

// Mirror is the worker's copy of one repository.
type Mirror struct {
	*Mirrors
	remote remote
	git    git

	// lastRefs are those of the last fetch that succeeded.
	lastRefs atomic.Pointer[map[string]string]

	// fetching is held during a fetch, and guards the fields below.
	fetching turn
	// lastFetch is when the last one began that succeeded, or found that the forge is down.
	lastFetch time.Time
	down      error

	defaultBranch string
	defaultAsked  time.Time
}

// Open returns the mirror of a repository that jobs may name.
func (all *Mirrors) Open(address string) (*Mirror, error) {
	url, err := gitname.ParseURL(address)
	if err == nil {
		err = all.cfg.Permit(url, all.hasLocal)
	}
	if err != nil {
		return nil, err
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.cfg.Dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("%w, since it has no folder for mirrors: %w", ErrNotSetUp, err)
		}
		all.cfg.Dir = filepath.Join(cache, "drover", "repos")
	}
	if all.byURL[address] == nil {
		all.removeUnused()
		dir := filepath.Join(all.cfg.Dir, fmt.Sprintf("%.10x.git", sha256.Sum256([]byte(address))))
		all.byURL[address] = &Mirror{Mirrors: all, remote: newRemote(address, url, all.cfg.credentialFor(url)), git: newGit(all.cfg, dir), fetching: newTurn()}
	}
	return all.byURL[address], nil
}

// removeUnused ignores failures, since the next call tries again.
func (all *Mirrors) removeUnused() {
	entries, _ := os.ReadDir(all.cfg.Dir)
	for _, e := range entries {
		info, err := e.Info()
		if err != nil {
			continue
		}
		age := time.Since(info.ModTime())
		if strings.HasSuffix(e.Name(), ".git") && age > mirrorRetention || strings.HasPrefix(e.Name(), scratchPrefix) && age > scratchRetention {
			_ = os.RemoveAll(filepath.Join(all.cfg.Dir, e.Name()))
		}
	}
}

// Dir is the folder whose disk holds the mirror.
func (m *Mirror) Dir() string { return m.cfg.Dir }

// fetch returns the ids of the forge's branches and tags, by their full names. They are no older
// than the call, and all the runs that wait for one fetch share the next.
func (m *Mirror) fetch(ctx context.Context) (map[string]string, error) {
	asked := time.Now()
	if err := m.fetching.take(ctx); err != nil {
		return nil, err
	}
	defer m.fetching.release()
	if m.lastFetch.After(asked) && m.down != nil {
		return nil, m.down
	} else if m.lastFetch.After(asked) {
		return *m.lastRefs.Load(), nil
	}
	began := time.Now()
	err := m.fetchRefs(ctx, "--prune", "--", m.remote.address, "+"+branches+"*:"+branches+"*", "+"+tags+"*:"+tags+"*")
	if errors.Is(err, forge.ErrDown) {
		m.lastFetch, m.down = began, err
	}
	if err != nil {
		return nil, err
	}
	listed, err := m.git.output(ctx, "for-each-ref", "--format=%(refname) %(objectname)", branches, tags)
	if err != nil {
		return nil, err
	}
	refs := map[string]string{}
	for line := range strings.Lines(listed) {
		name, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		refs[name] = id
	}
	m.lastRefs.Store(&refs)
	m.lastFetch, m.down = began, nil
	return refs, nil
}

// fetchOne gets a ref that is neither a branch nor a tag, or a commit that none of those leads to, and returns its name in the mirror.
func (m *Mirror) fetchOne(ctx context.Context, ref string) (string, error) {
	name := fmt.Sprintf("refs/other/%.10x", sha256.Sum256([]byte(ref)))
	return name, m.fetchRefs(ctx, "--", m.remote.address, "+"+ref+":"+name)
}

func (m *Mirror) fetchRefs(ctx context.Context, args ...string) error {
	lock, err := m.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	locked := m.git
	locked.lock = lock
	return m.remote.call(ctx, locked, fetchService, func(g git) error {
		err := g.run(ctx, nil, append([]string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"}, args...)...)
		if err != nil {
			m.removeLeftovers()
		}
		return err
	})
}

// lock keeps the workers of one host from fetching into a mirror at once. Closing the file frees it.
func (m *Mirror) lock(ctx context.Context) (*os.File, error) {
	if err := os.MkdirAll(m.git.dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(m.git.dir)
	if err != nil {
		return nil, err
	}
	for errors.Is(syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		if err := clock.Sleep(ctx, 20*time.Millisecond); err != nil {
			return nil, errors.Join(err, dir.Close())
		}
	}
	if err := errors.Join(os.Chtimes(m.git.dir, time.Now(), time.Now()), m.git.create()); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

// removeLeftovers removes the lock files of a git that was killed, which would fail every later fetch. The caller holds the lock.
func (m *Mirror) removeLeftovers() {
	_ = filepath.WalkDir(m.git.dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() && (strings.HasSuffix(path, ".lock") || strings.HasPrefix(e.Name(), "tmp_")) {
			_ = os.Remove(path)
		}
		return nil
	})
}

// askDefaultBranch returns "" if the repository names none that it has.
func (m *Mirror) askDefaultBranch(ctx context.Context, refs map[string]string) (string, error) {
	if err := m.fetching.take(ctx); err != nil {
		return "", err
	}
	defer m.fetching.release()
	if refs[branches+m.defaultBranch] != "" && time.Since(m.defaultAsked) < defaultBranchAge {
		return m.defaultBranch, nil
	}
	var listed string
	err := m.remote.call(ctx, m.git, fetchService, func(g git) (err error) {
		listed, err = g.output(ctx, "ls-remote", "--symref", "--", m.remote.address, "HEAD")
		return err
	})
	name, _, _ := strings.Cut(strings.TrimPrefix(listed, "ref: "+branches), "\t")
	if err != nil || refs[branches+name] == "" {
		return "", err
	}
	m.defaultBranch, m.defaultAsked = name, time.Now()
	return name, nil
}

// turn is a mutex for which a caller can stop waiting.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t turn) release() { <-t }

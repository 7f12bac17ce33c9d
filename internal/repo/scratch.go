package repo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

const scratchPrefix = "scratch-"

// ErrBlobs marks a failure to store or read a bundle or a clone, which says nothing about the repository.
var ErrBlobs = errors.New("the repository's files")

// scratch is a repository for one operation. It borrows the mirror's objects, so that
// nothing of one run gets into the mirror, and from there into another's clone.
type scratch struct {
	git
	mirror *Mirror
	// root holds the repository, and whatever else the operation needs.
	root string
}

// TempDir makes a folder beside the mirrors. The caller removes it.
func (m *Mirror) TempDir() (string, error) {
	if err := os.MkdirAll(m.cfg.Dir, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(m.cfg.Dir, scratchPrefix)
}

// inScratch calls do with a repository that has a base commit, and those of the bundles.
func (m *Mirror) inScratch(ctx context.Context, base string, bundles []string, do func(scratch) error) error {
	if err := m.ensure(ctx, base); err != nil {
		return err
	}
	root, err := m.TempDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	s := scratch{git: newGit(m.cfg, filepath.Join(root, "git")), mirror: m, root: root}
	if err := s.createOver(m.git); err != nil {
		return err
	}
	for _, name := range bundles {
		if err := s.unbundle(ctx, name); err != nil {
			return err
		}
	}
	return do(s)
}

// ensure asks the forge only for a commit that the mirror lacks, as it does on a host that has taken a run over.
func (m *Mirror) ensure(ctx context.Context, commit string) error {
	if m.has(ctx, commit) {
		return nil
	}
	if _, err := m.fetch(ctx); err != nil || m.has(ctx, commit) {
		return err
	}
	if _, err := m.fetchOne(ctx, commit); err != nil {
		return fmt.Errorf("the repository no longer has the commit %s, at which the run began: %w", commit, err)
	}
	return nil
}

// has asks for all that a commit needs, since a fetch that was killed leaves only some of that.
func (m *Mirror) has(ctx context.Context, commit string) bool {
	return m.git.run(ctx, nil, "rev-list", "--quiet", "--objects", commit, "--not", "--all") == nil
}

func (s scratch) unbundle(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	content, err := s.mirror.blobs.Get(ctx, name)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBlobs, err)
	}
	defer content.Close()
	file, err := os.Create(filepath.Join(s.root, "bundle"))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("%w: %w", ErrBlobs, err)
	}
	return s.run(ctx, nil, "bundle", "unbundle", file.Name())
}

// bundle stores, as a branch, the commits that base lacks. It returns no name if there are none.
func (s scratch) bundle(ctx context.Context, branch, commit, base string) (name string, err error) {
	if none, err := s.contains(ctx, base, commit); none || err != nil {
		return "", err
	}
	if err := s.run(ctx, nil, "update-ref", branches+branch, commit); err != nil {
		return "", err
	}
	err = s.pipe(ctx, func(bundle io.Reader) (err error) {
		name, err = s.mirror.blobs.Put(ctx, bundle)
		return err
	}, "bundle", "create", "--quiet", "-", branches+branch, "^"+base)
	if _, ofGit := errors.AsType[*gitError](err); err != nil && !ofGit {
		return "", fmt.Errorf("%w: %w", ErrBlobs, err)
	}
	return name, err
}

// contains reports whether a commit is another, or descends from it.
func (g git) contains(ctx context.Context, commit, other string) (bool, error) {
	if commit == other {
		return true, nil
	}
	return g.asks(ctx, "merge-base", "--is-ancestor", other, commit)
}

func (g git) commit(ctx context.Context, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return g.readingLines(strings.ReplaceAll(message, "\x00", "")).output(ctx, args...)
}

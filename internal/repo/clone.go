package repo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/checkpoint"
	"github.com/drover-fleet/drover/internal/text/lazy"
)

// BranchPrefix starts the names that drover gives to branches. Clones leave those out, since they are other runs' work.
const BranchPrefix = "drover/"

// maxSharedClones bounds the names that are remembered. The runs keep the layers themselves.
const maxSharedClones = 100

// sharedClone is the part of a clone that is the same for every run with that start.
type sharedClone struct {
	building turn
	layer    string
}

// Clone is what one run's clone has of its own.
type Clone struct {
	Start
	Branch string
	// Ignored are paths that are no part of the work.
	Ignored []string
	// Lost names a layer from an earlier call that turned out to have been deleted.
	Lost string
}

// Clone returns the layers of a working folder that is a clone, with the run's branch checked out.
func (m *Mirror) Clone(ctx context.Context, c Clone) ([]string, error) {
	shared, err := m.sharedLayer(ctx, c.Start, c.Lost)
	if err != nil {
		return nil, err
	}
	var files []checkpoint.File
	for name, content := range m.ownFiles(c) {
		files = append(files, checkpoint.File{Entry: checkpoint.Entry{Path: ".git/" + name, Mode: 0o644, ModTime: time.Now()}, Content: []byte(content)})
	}
	own, err := m.layers.Pack(ctx, files)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBlobs, err)
	}
	return []string{shared, own}, nil
}

var (
	specialInPattern = lazy.Regexp(`[\\*?\[ ]`)
	configEscapes    = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
)

const cloneConfig = `[core]
	repositoryformatversion = 0
	filemode = true
	bare = false
[user]
	name = "%s"
	email = "%s"
[remote "origin"]
	url = "%s"
	fetch = +refs/heads/*:refs/remotes/origin/*
`

func (m *Mirror) ownFiles(c Clone) map[string]string {
	name, email := m.cfg.author()
	files := map[string]string{
		"HEAD":              "ref: " + branches + c.Branch + "\n",
		branches + c.Branch: c.Head + "\n",
		"config":            fmt.Sprintf(cloneConfig, configEscapes.Replace(name), configEscapes.Replace(email), configEscapes.Replace(m.remote.address)),
		"info/exclude":      "",
	}
	// git cannot have both a branch and another below it.
	if c.Target != "" && !strings.HasPrefix(c.Branch+"/", c.Target+"/") && !strings.HasPrefix(c.Target, c.Branch+"/") {
		files[branches+c.Target] = c.Base + "\n"
	}
	for _, path := range c.Ignored {
		files["info/exclude"] += "/" + strings.ReplaceAll(specialInPattern().ReplaceAllString(path, `\$0`), "\n", "?") + "\n"
	}
	if len(c.Unmerged) > 0 {
		files["MERGE_HEAD"], files["MERGE_MSG"] = strings.Join(c.Unmerged, "\n")+"\n", "Merge the work that this builds on\n"
	}
	return files
}

func (m *Mirror) sharedLayer(ctx context.Context, start Start, lost string) (string, error) {
	refs, err := m.knownRefs(ctx)
	if err != nil {
		return "", err
	}
	tips, packedRefs := []string{start.Files, start.Base}, ""
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		if !strings.HasPrefix(name, branches+BranchPrefix) {
			tips = append(tips, refs[name])
			packedRefs += refs[name] + " " + strings.Replace(name, branches, "refs/remotes/origin/", 1) + "\n"
		}
	}
	shared := m.sharedClone(fmt.Sprintf("%x", sha256.Sum256([]byte(start.Files+start.Base+packedRefs))))
	if err := shared.building.take(ctx); err != nil {
		return "", err
	}
	defer shared.building.release()
	if shared.layer != "" && shared.layer != lost {
		return shared.layer, nil
	}
	err = m.inScratch(ctx, start.Base, []string{start.Bundle}, func(s scratch) (err error) {
		shared.layer, err = s.packClone(ctx, start.Files, tips, packedRefs)
		return err
	})
	return shared.layer, err
}

// knownRefs returns those of the last fetch, and fetches only if there has been none.
func (m *Mirror) knownRefs(ctx context.Context) (map[string]string, error) {
	if refs := m.lastRefs.Load(); refs != nil {
		return *refs, nil
	}
	return m.fetch(ctx)
}

func (all *Mirrors) sharedClone(key string) *sharedClone {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.clones[key] == nil {
		if len(all.clones) >= maxSharedClones {
			clear(all.clones)
		}
		all.clones[key] = &sharedClone{building: newTurn()}
	}
	return all.clones[key]
}

// packClone checks a commit out, and only then gives the folder its .git, which git therefore never reads here.
func (s scratch) packClone(ctx context.Context, commit string, tips []string, packedRefs string) (string, error) {
	folder := filepath.Join(s.root, "files")
	packs := filepath.Join(s.root, "clone", "objects", "pack")
	if err := errors.Join(os.Mkdir(folder, 0o755), os.MkdirAll(packs, 0o755)); err != nil {
		return "", err
	}
	if err := s.readingLines(tips...).run(ctx, nil, "pack-objects", "--quiet", "--revs", "--delta-base-offset", filepath.Join(packs, "pack")); err != nil {
		return "", err
	}
	checkout := s.with("GIT_WORK_TREE="+folder, "GIT_INDEX_FILE="+filepath.Join(s.root, "clone", "index"))
	if err := checkout.run(ctx, nil, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit); err != nil {
		return "", err
	}
	err := errors.Join(
		os.WriteFile(filepath.Join(s.root, "clone", "packed-refs"), []byte(packedRefs), 0o644),
		os.Rename(filepath.Join(s.root, "clone"), filepath.Join(folder, ".git")),
	)
	if err != nil {
		return "", err
	}
	layer, err := s.mirror.layers.PackFolder(ctx, folder)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrBlobs, err)
	}
	return layer, nil
}

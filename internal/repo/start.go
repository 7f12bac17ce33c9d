package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/repo/forge"
	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/queue"
)

// Plan is what a job asks of its repository.
type Plan struct {
	Ref, Branch string
	// OwnBranch says that the branch is named after this run, so that what the forge has on it is this run's work.
	OwnBranch bool
	BuildsOn  []queue.Commits
	Role      queue.RepoRole
}

// Start is where a run's work begins. With its bundle, any worker can make the same clone from it.
type Start struct {
	// Target is the branch that a pull request or a landing is for. It is the default one if the job's ref is no branch.
	Target string `json:"target,omitempty"`
	// Base is the commit of the job's ref, and Head the one that is checked out.
	Base string `json:"base"`
	Head string `json:"head"`
	// Files is Head, or after a conflict a commit that has the markers. It is never pushed.
	Files string `json:"files"`
	// Unmerged are the commits that the run's own must merge, and Conflicts the files in which they conflict.
	Unmerged  []string `json:"unmerged,omitempty"`
	Conflicts []string `json:"conflicts,omitempty"`
	// HasWork says that it holds work which is this run's to deliver: earlier work on the same task, or commits that no one has pushed.
	HasWork bool `json:"has_work,omitempty"`
	// Bundle holds what Files has beyond Base.
	Bundle string `json:"bundle,omitempty"`
}

// Begin fetches, and decides where a run starts. notes tell its agent of the conflicts, or give a reviewer the diff.
func (m *Mirror) Begin(ctx context.Context, plan Plan) (start Start, notes string, err error) {
	refs, err := m.fetch(ctx)
	if err != nil {
		return start, "", err
	}
	start.Base, start.Target, err = m.resolve(ctx, refs, plan.Ref)
	if err != nil {
		return start, "", err
	}
	if plan.Role == queue.RoleLand && !slices.Contains([]string{"", "HEAD", start.Target, branches + start.Target}, plan.Ref) {
		return start, "", fmt.Errorf("nothing can be merged into %s, which is no branch: give --ref a branch", plan.Ref)
	}
	start.Head, start.Files = start.Base, start.Base
	tips := plan.tips(start, refs)
	if len(tips) == 1 && tips[0].Commit == start.Base {
		return start, "", nil
	}
	var bundles []string
	for _, tip := range tips {
		bundles = append(bundles, tip.Bundle)
	}
	err = m.inScratch(ctx, start.Base, bundles, func(s scratch) (err error) {
		if plan.Role == queue.RoleReview {
			notes, err = s.review(ctx, &start, plan.BuildsOn)
		} else {
			notes, err = s.mergeAll(ctx, &start, tips)
		}
		if err == nil {
			start.Bundle, err = s.bundle(ctx, "start", start.Files, start.Base)
		}
		return err
	})
	return start, notes, err
}

// tips returns the commits that the run starts from, in the order in which they are merged.
func (p Plan) tips(start Start, refs map[string]string) []queue.Commits {
	base := []queue.Commits{{Name: cmp.Or(p.Ref, start.Target), Commit: start.Base}}
	if p.Role != "" {
		return slices.Concat(base, p.BuildsOn)
	}
	var own, others []queue.Commits
	if pushed := refs[branches+p.Branch]; pushed != "" {
		own = append(own, queue.Commits{Name: p.Branch, Commit: pushed, Own: p.OwnBranch})
		// Whoever names a branch expects to find it as it is.
		if len(p.BuildsOn) == 0 {
			return own
		}
	}
	for _, earlier := range p.BuildsOn {
		if earlier.Own {
			own = append(own, earlier)
		} else {
			others = append(others, earlier)
		}
	}
	return slices.Concat(own, base, others)
}

var commitID = lazy.Regexp(`^[0-9a-fA-F]{7,40}$`)

func (m *Mirror) resolve(ctx context.Context, refs map[string]string, ref string) (commit, target string, err error) {
	if branch := strings.TrimPrefix(ref, branches); refs[branches+branch] != "" {
		return refs[branches+branch], branch, nil
	}
	if len(refs) == 0 {
		return "", "", fmt.Errorf("%s is empty: push a first commit to it", m.remote.address)
	}
	target, err = m.askDefaultBranch(ctx, refs)
	switch {
	case err != nil:
		return "", "", err
	case (ref == "" || ref == "HEAD") && target != "":
		return refs[branches+target], target, nil
	case ref == "":
		return "", "", fmt.Errorf("%s has no default branch: name one with --ref", m.remote.address)
	}
	commitOf := func(name string) string {
		id, _ := m.git.output(ctx, "rev-parse", "--quiet", "--verify", name+"^{commit}") // It prints nothing for a name that it lacks.
		return id
	}
	if tag := tags + strings.TrimPrefix(ref, tags); refs[tag] != "" {
		commit = commitOf(tag)
	} else if commitID().MatchString(ref) {
		commit = commitOf(ref)
	}
	if commit == "" && (strings.HasPrefix(ref, "refs/") || len(ref) == 40 && commitID().MatchString(ref)) {
		name, err := m.fetchOne(ctx, ref)
		if errors.Is(err, forge.ErrDown) {
			return "", "", err
		} else if err == nil {
			commit = commitOf(name)
		}
	}
	if commit == "" {
		return "", "", cmp.Or(context.Cause(ctx), m.unknownRef(refs, ref, target))
	}
	return commit, target, nil
}

func (m *Mirror) unknownRef(refs map[string]string, ref, defaultBranch string) error {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		names = append(names, strings.TrimPrefix(strings.TrimPrefix(name, branches), tags))
	}
	nearest, likely := suggest.Nearest(ref, names)
	if !likely {
		nearest = cmp.Or(defaultBranch, nearest)
	}
	return fmt.Errorf("%s has no branch, tag or commit %q: give --ref one that it has, such as %s", m.remote.address, ref, nearest)
}

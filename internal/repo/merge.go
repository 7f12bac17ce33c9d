package repo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/queue"
)

// ConflictMarker matches, for grep, the first line of a conflict that a run starts with.
const ConflictMarker = `^<<<<<<< [0-9a-f]\{40\}`

const maxConflictNotes, maxReviewStat, maxReviewDiff = 8 << 10, 8 << 10, 60 << 10

// mergeAll merges the tips in their order. From the first conflict on, Head stays
// behind, so that no commit with markers becomes part of the branch.
func (s scratch) mergeAll(ctx context.Context, start *Start, tips []queue.Commits) (notes string, err error) {
	start.Head, start.Files = tips[0].Commit, tips[0].Commit
	// A tip that another contains comes with that one, which may have resolved its conflicts.
	ask := []string{"merge-base", "--independent"}
	for _, tip := range tips {
		ask = append(ask, tip.Commit)
	}
	independent, err := s.output(ctx, ask...)
	if err != nil {
		return "", err
	}
	for _, tip := range tips {
		inBase, err := s.contains(ctx, start.Base, tip.Commit)
		if err != nil {
			return "", err
		}
		start.HasWork = start.HasWork || !inBase && (tip.Own || !s.mirror.has(ctx, tip.Commit))
		if !strings.Contains(independent, tip.Commit) {
			continue
		}
		m, err := s.merge(ctx, start.Files, tip)
		if err != nil {
			return "", err
		}
		if len(m.conflicts) > 0 {
			notes += fmt.Sprintf("Merging %s (%.12s):\n%s\n", tip.Name, tip.Commit, m.notes)
			start.Conflicts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(start.Conflicts, m.conflicts))))
		}
		if len(start.Conflicts) == 0 {
			start.Head = m.commit
		} else if m.commit != start.Files {
			start.Unmerged = append(start.Unmerged, tip.Commit)
		}
		start.Files = m.commit
	}
	return clip.Bytes(strings.TrimSpace(notes), maxConflictNotes, "…"), nil
}

// ErrMarkers means that the files still have the markers of a conflict that the run began with.
var ErrMarkers = errors.New("conflict markers are left")

// refuseMarkers keeps a merge from counting as made, since a run that builds on it would not be told of the conflicts.
func (s scratch) refuseMarkers(ctx context.Context, tree string, conflicts []string) error {
	if len(conflicts) == 0 {
		return nil
	}
	found, err := s.with("GIT_LITERAL_PATHSPECS=1").asks(ctx, append([]string{"grep", "--quiet", "-e", ConflictMarker, tree, "--"}, conflicts...)...)
	if found {
		return ErrMarkers
	}
	return err
}

type merged struct {
	commit    string
	conflicts []string
	// notes has git's line about each conflict.
	notes string
}

// merge makes a commit only if neither of the two contains the other. It needs no working folder.
func (s scratch) merge(ctx context.Context, into string, tip queue.Commits) (m merged, err error) {
	if has, err := s.contains(ctx, into, tip.Commit); has || err != nil {
		return merged{commit: into}, err
	}
	if ahead, err := s.contains(ctx, tip.Commit, into); ahead || err != nil {
		return merged{commit: tip.Commit}, err
	}
	// It prints the tree, each file that has a conflict, an empty item, and then its messages.
	printed, err := s.output(ctx, "merge-tree", "--write-tree", "--name-only", "-z", into, tip.Commit)
	if exitedWith(err, 129) {
		return m, fmt.Errorf("%w, since merging needs git 2.38 or later: install that", ErrNotSetUp)
	} else if err != nil && (!exitedWith(err, 1) || printed == "") {
		return m, fmt.Errorf("merge %s: %w", tip.Name, err)
	}
	files, messages, _ := strings.Cut(printed, "\x00\x00")
	items := strings.Split(strings.TrimSuffix(files, "\x00"), "\x00")
	m.conflicts = items[1:]
	for message := range strings.SplitSeq(messages, "\x00") {
		if strings.HasPrefix(message, "CONFLICT") && strings.Contains(message, "): ") {
			m.notes += message
		}
	}
	m.commit, err = s.commit(ctx, items[0], "Merge "+tip.Name, into, tip.Commit)
	return m, err
}

// review starts at the commit that is under review. It returns what that changed, without the work that it began with.
func (s scratch) review(ctx context.Context, start *Start, buildsOn []queue.Commits) (string, error) {
	own := slices.IndexFunc(buildsOn, func(c queue.Commits) bool { return c.Own })
	if own < 0 {
		return "", nil
	}
	start.Head, start.Files = buildsOn[own].Commit, buildsOn[own].Commit
	before, err := s.output(ctx, "merge-base", start.Base, start.Head)
	if err != nil {
		return "", err
	}
	for _, parent := range slices.Delete(slices.Clone(buildsOn), own, own+1) {
		// The parent may have gone on since, and only the part that the work began with is left out.
		parent.Commit, err = s.output(ctx, "merge-base", parent.Commit, start.Head)
		if err != nil {
			return "", err
		}
		m, err := s.merge(ctx, before, parent)
		if err != nil {
			return "", err
		}
		before = m.commit
	}
	stat, patch := &head{limit: maxReviewStat}, &head{limit: maxReviewDiff}
	err = errors.Join(
		s.run(ctx, stat, "diff-tree", "-r", "--find-renames", "--stat=160", before, start.Head),
		s.run(ctx, patch, "diff-tree", "-r", "--find-renames", "--patch", before, start.Head),
	)
	diff := stat.text.String() + "\n" + patch.text.String()
	if patch.cut {
		diff += "\n[The diff is cut here. Read the other files in the folder.]"
	}
	return strings.TrimSpace(strings.ToValidUTF8(diff, "\uFFFD")), err
}

package repo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/checkpoint"
	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Work is what a run has left in its clone.
type Work struct {
	Start
	Branch string
	// Layers are a checkpoint in Store. With none, the run has not touched its clone.
	Store  *checkpoint.Store
	Layers []string
	// Unread are the files that the checkpoint lacks. They stay as they were last committed.
	Unread []string
	// Earlier is a commit that the run may have pushed already. The new one descends from it.
	Earlier Commit
	// Message is for the commit of what the agent did not commit.
	Message string
}

// Commit is the end of a run's work.
type Commit struct {
	ID string `json:"id"`
	// Bundle holds what it has beyond the run's base. It is empty if that is nothing.
	Bundle string `json:"bundle,omitempty"`
	// Changed says that it has work to deliver, and not only what the forge has already.
	Changed bool `json:"changed,omitempty"`
}

// Collect commits what is not committed yet, and stores the commits. warning says which of the agent's are not among them.
func (m *Mirror) Collect(ctx context.Context, w Work) (c Commit, warning string, err error) {
	if len(w.Layers) == 0 && w.Files == w.Base && w.Earlier.ID == "" {
		return Commit{ID: w.Head}, "", nil
	}
	err = m.inScratch(ctx, w.Base, []string{w.Bundle, w.Earlier.Bundle}, func(s scratch) (err error) {
		left, err := s.read(ctx, w)
		if err != nil {
			return err
		}
		warning = left.warning
		c.ID, err = s.commitRest(ctx, w, left)
		if err != nil {
			return err
		}
		if err := s.refuseSecrets(ctx, c.ID, w.Start); err != nil {
			return err
		}
		c.Changed = c.ID != w.Head || w.HasWork
		c.Bundle, err = s.bundle(ctx, w.Branch, c.ID, w.Base)
		return err
	})
	return c, warning, err
}

// wantedOfGit matches all that is copied of the agent's .git. Nothing in those files can name a program or another folder.
var wantedOfGit = lazy.Regexp(`^\.git/(HEAD|packed-refs|refs/stash|refs/heads/.+|objects/[0-9a-f]{2}/[0-9a-f]{38}|objects/pack/[\w-]+\.(pack|idx))$`)

// placeInScratch leaves out every .git among the files, since git would run in a repository that it found there.
func placeInScratch(e checkpoint.Entry) string {
	switch {
	case !strings.Contains("/"+strings.ToLower(e.Path)+"/", "/.git/"):
		return "files/" + e.Path
	case !e.Mode.IsRegular():
		return ""
	case e.Path == ".git/info/exclude":
		return "git/info/exclude"
	case wantedOfGit().MatchString(e.Path):
		return "agent/" + strings.TrimPrefix(e.Path, ".git/")
	}
	return ""
}

// leftBehind is the agent's last commit, and the tree of its files.
type leftBehind struct{ head, tree, warning string }

func (s scratch) read(ctx context.Context, w Work) (left leftBehind, err error) {
	if len(w.Layers) == 0 {
		left.head = w.Head
		left.tree, err = s.output(ctx, "rev-parse", w.Files+"^{tree}")
		return left, err
	}
	if err := os.Mkdir(filepath.Join(s.root, "files"), 0o700); err != nil {
		return left, err
	}
	if err := w.Store.Extract(ctx, w.Layers, s.root, placeInScratch); err != nil {
		return left, fmt.Errorf("%w: %w", ErrBlobs, err)
	}
	left.head, err = s.takeAgentsCommits(ctx, w.Head)
	if errors.Is(err, errUnusable) {
		left.head, left.warning = w.Head, "the agent's own commits were replaced by one commit of its files, since "+err.Error()
	} else if err != nil {
		return left, err
	} else if others := s.otherBranches(ctx, left.head); others != "" {
		left.warning = "the work that the agent left in " + others + " is not in the run's commit: 'drover runs files --out' writes out its clone"
	}
	// The files of this commit count as tracked, whatever is ignored.
	tracked := left.head
	if left.head == w.Head {
		tracked = w.Files
	}
	left.tree, err = s.treeOfFiles(ctx, tracked, w.Unread)
	return left, err
}

// commitRest returns a commit that has the files, and descends from all that the run must keep. It makes one only if there is none.
func (s scratch) commitRest(ctx context.Context, w Work, left leftBehind) (string, error) {
	if err := s.refuseMarkers(ctx, left.tree, w.Conflicts); err != nil {
		return "", err
	}
	// Commits that add up to nothing are no change.
	if len(w.Unmerged) == 0 && w.Earlier.ID == "" && s.hasTree(ctx, w.Head, left.tree) {
		return w.Head, nil
	}
	parents, err := s.independent(ctx, slices.Concat([]string{left.head}, w.Unmerged, strings.Fields(w.Earlier.ID)))
	if err != nil {
		return "", err
	}
	if len(parents) == 1 && s.hasTree(ctx, parents[0], left.tree) {
		return parents[0], nil
	}
	return s.commit(ctx, left.tree, w.Message, parents...)
}

var errUnusable = errors.New("they cannot be used")

// agents is the repository that holds the copies from the agent's .git.
func (s scratch) agents() git { return newGit(s.mirror.cfg, filepath.Join(s.root, "agent")) }

// otherBranches names the first few with commits that neither head nor the forge has. It is for a warning, and so does without what it cannot read.
func (s scratch) otherBranches(ctx context.Context, head string) string {
	listed, _ := s.agents().output(ctx, "for-each-ref", "--count=20", "--no-merged="+head, "--format=%(objectname) %(refname:short)", branches, "refs/stash")
	var names []string
	for line := range strings.Lines(listed) {
		if commit, name, _ := strings.Cut(strings.TrimSpace(line), " "); !s.mirror.has(ctx, commit) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// takeAgentsCommits copies those that follow the start, and returns the last.
func (s scratch) takeAgentsCommits(ctx context.Context, start string) (string, error) {
	agents := s.agents()
	var head string
	err := agents.createOver(s.git)
	if err == nil {
		head, err = agents.output(ctx, "rev-parse", "--verify", "HEAD^{commit}")
	}
	if err == nil && head != start {
		err = agents.readingLines(head, "^"+start).pipe(ctx, func(pack io.Reader) error {
			return s.reading(pack).run(ctx, nil, "index-pack", "--strict", "--stdin")
		}, "pack-objects", "--quiet", "--revs", "--stdout")
	}
	follows := false
	if err == nil {
		follows, err = s.contains(ctx, head, start)
	}
	switch {
	case exitedWith(err, 128):
		return "", fmt.Errorf("%w: %w", errUnusable, err)
	case err == nil && !follows:
		return "", fmt.Errorf("%w: they do not follow %.12s, at which the run began, and drover rewrites no history", errUnusable, start)
	}
	return head, err
}

func (s scratch) treeOfFiles(ctx context.Context, tracked string, unread []string) (string, error) {
	files := s.with("GIT_WORK_TREE=" + filepath.Join(s.root, "files"))
	if err := files.run(ctx, nil, "read-tree", tracked); err != nil {
		return "", err
	}
	paths := ":/\x00"
	for _, path := range unread {
		paths += ":(top,exclude,literal)" + path + "\x00"
	}
	if err := files.reading(strings.NewReader(paths)).run(ctx, nil, "add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul"); err != nil {
		return "", err
	}
	return files.output(ctx, "write-tree")
}

func (g git) hasTree(ctx context.Context, commit, tree string) bool {
	its, _ := g.output(ctx, "rev-parse", commit+"^{tree}") // A failure shows in the next command.
	return its == tree
}

// independent drops the commits that another of them contains, and keeps the order.
func (g git) independent(ctx context.Context, commits []string) (kept []string, err error) {
	listed, err := g.output(ctx, append([]string{"merge-base", "--independent"}, commits...)...)
	for _, commit := range commits {
		if strings.Contains(listed, commit) && !slices.Contains(kept, commit) {
			kept = append(kept, commit)
		}
	}
	return kept, err
}

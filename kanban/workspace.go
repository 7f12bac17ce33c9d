package kanban

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/queue"
)

// Workspace is where a card's runs work.
type Workspace struct {
	Kind WorkspaceKind `json:"kind"`
	// Path is the folder of a Dir, or the repository of a Worktree. It is
	// absolute, and as the sandbox sees it.
	Path string `json:"path,omitempty"`
	// Branch is a Worktree's. The default is wt/ID.
	Branch string `json:"branch,omitempty"`
}

// WorkspaceKind is a kind of workspace.
type WorkspaceKind string

// The kinds of workspace.
const (
	// Scratch is a folder of the card's own, which is removed when the card is
	// done or archived.
	Scratch WorkspaceKind = "scratch"
	// Dir is a folder that exists, and is kept.
	Dir WorkspaceKind = "dir"
	// Worktree is a git worktree at .worktrees/ID in a repository, and is kept.
	Worktree WorkspaceKind = "worktree"
)

// None of these characters means anything to a shell.
var branchPattern = lazy.Regexp(`^\w[\w-]*([./][\w-]+)*$`)

var urlPattern = lazy.Regexp(`^(\w+://|[\w.-]+@[\w.-]+:)`)

// IsRepoURL reports whether what was given as a folder is the address of a repository.
func IsRepoURL(folder string) bool { return urlPattern().MatchString(folder) }

func (w Workspace) check() error {
	switch {
	case w.Kind != Scratch && w.Kind != Dir && w.Kind != Worktree:
		return refuse("%.40q is not a valid kind of workspace: use scratch, dir or worktree", w.Kind)
	case w.Kind == Scratch && w.Path != "":
		return refuse("a scratch workspace has no path: use dir or worktree")
	case w.Kind != Scratch && IsRepoURL(w.Path):
		return refuse("a %s workspace is a folder that the workers already have, and this is a URL: to work in a clone, give it as --repo", w.Kind)
	case w.Kind != Scratch && !path.IsAbs(w.Path):
		return refuse("a %s workspace needs an absolute path, not %.200q", w.Kind, w.Path)
	case w.Branch != "" && w.Kind != Worktree:
		return refuse("only a worktree has a branch")
	case w.Branch != "" && (len(w.Branch) > 200 || !branchPattern().MatchString(w.Branch) || strings.HasSuffix(w.Branch, ".lock")):
		return refuse("%.80q is not a valid branch name: use letters, digits, dashes and underscores, with dots or slashes between them", w.Branch)
	}
	return checkTexts(optional("path", w.Path, 4096))
}

func (c Card) branch() string { return cmp.Or(c.Workspace.Branch, "wt/"+c.ID) }

func scratchName(id string) string { return "card-" + id }

// dropScratch removes the folder of a card that will not run again. It is safe to repeat.
func (s *Store) dropScratch(ctx context.Context, card Card) error {
	if card.Status != Done && card.Status != Archived {
		return nil
	}
	if _, err := s.runs.DropWorkspace(ctx, scratchName(card.ID)); !errors.Is(err, queue.ErrNoWorkspace) {
		return err
	}
	return nil
}

// layout is how a run enters its card's workspace, and where its files go.
type layout struct {
	setup queue.Stage
	// Files for the agent are written to inputs. From the agent's folder, the path of that is shown.
	inputs, shown string
	// ignored is a folder that drover makes inside the user's, and that git is told to ignore.
	ignored     string
	description string
}

const enterWorktree = `[ -e %[1]s/.git ] || if git show-ref -q --verify refs/heads/%[2]s
then git worktree add %[1]s %[2]s
else git worktree add -b %[2]s %[1]s %[3]s
fi && cd ./%[1]s`

// markWorked notes in the repository that a card has worked in this copy of it.
const markWorked = `git config drover.%s.worked true
`

// checkParent tells a parent whose branch was merged and deleted from one that worked in another host's copy.
const checkParent = `git show-ref -q --verify refs/heads/%[2]s || [ -e .worktrees/%[1]s ] || git config drover.%[1]s.worked >/dev/null || {
echo "the parent %[1]s worked in another copy of this repository, and its branch %[2]s is not in the one on $(uname -n): fetch it here, and unblock this card"; exit 1; }
`

// worktreeCommand builds on the work of done parents in the same repository. One
// that has the card's branch gives it up, since git allows it in only one tree.
// A new branch starts from the parent's, if there is just one.
func (c Card) worktreeCommand(tree string, parents []Card) string {
	parents = slices.DeleteFunc(slices.Clone(parents), func(parent Card) bool {
		return parent.Workspace.Kind != Worktree || path.Clean(parent.Workspace.Path) != path.Clean(c.Workspace.Path)
	})
	var command, start string
	for _, parent := range parents {
		if parent.Runs > 0 {
			command += fmt.Sprintf(checkParent, parent.ID, parent.branch())
		}
		if parent.branch() == c.branch() {
			command += fmt.Sprintf("[ ! -e .worktrees/%[1]s/.git ] || git -C .worktrees/%[1]s checkout -q --detach\n", parent.ID)
		}
	}
	if len(parents) == 1 {
		// Its branch may have been merged and deleted.
		start = "$(git rev-parse -q --verify refs/heads/" + parents[0].branch() + ")"
	}
	command += fmt.Sprintf(markWorked, c.ID)
	return command + fmt.Sprintf(enterWorktree, tree, c.branch(), start)
}

// layout takes the URL of the repository that the card works in a clone of, if it does.
func (c Card) layout(doneParents []Card, url string) layout {
	if url != "" {
		inputs := ".kanban/" + c.ID
		return layout{inputs: inputs, shown: inputs, ignored: ".kanban", description: "You work in a clone of " + url + "."}
	}
	switch c.Workspace.Kind {
	case Dir:
		inputs := ".kanban/" + c.ID
		return layout{inputs: inputs, shown: inputs, ignored: ".kanban", description: "You work in " + c.Workspace.Path + ", which is kept."}
	case Worktree:
		tree := ".worktrees/" + c.ID
		return layout{
			setup:  queue.Stage{Command: c.worktreeCommand(tree, doneParents), Repeatable: true, Leads: true},
			inputs: tree + ".inputs", shown: "../" + c.ID + ".inputs", ignored: ".worktrees",
			description: "You work in a git worktree of " + c.Workspace.Path + ", on the branch " + c.branch() + ". Commit your work there.",
		}
	}
	return layout{inputs: "inputs", shown: "inputs", description: "You work in a scratch folder. Only the files that you name as artifacts outlast this card."}
}

// stage is the set-up that also writes the files, or nil if there is nothing to do.
func (s layout) stage(files []queue.File) *queue.Stage {
	if len(files) == 0 && s.setup.Command == "" {
		return nil
	}
	if s.ignored != "" {
		files = append(files, queue.File{Path: s.ignored + "/.gitignore", Content: []byte("*\n")})
	}
	s.setup.Files = files
	return &s.setup
}

package queue

import (
	"cmp"
	"errors"

	"github.com/drover-fleet/drover/internal/api/gitname"
	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Commits are what an earlier run made in the same repository. They need not have been pushed.
type Commits struct {
	// Name says whose they are, such as a card's id. The agent is told it.
	Name string `json:"name"`
	// Commit and Bundle are those of that run's [Changes].
	Commit string `json:"commit"`
	Bundle string `json:"bundle"`
	// Own marks earlier work on the same task. It counts as this run's change, and is what a review is about.
	Own bool `json:"own,omitempty"`
}

// RepoRole says what a run is to do in its repository. The empty one is to change it.
type RepoRole string

// The other roles. Both need one of the job's BuildsOn to be its own.
const (
	// RoleReview gives the agent that commit, and its diff. Nothing that the agent changes is kept or pushed.
	RoleReview RepoRole = "review"
	// RoleLand has no agent. It merges that commit with the latest of the job's Ref, runs the job's check on
	// the result, and pushes it to the Ref. If the Ref has moved meanwhile, it starts over.
	RoleLand RepoRole = "land"
)

// Changes say what became of a run's work on its repository.
type Changes struct {
	// Commit is the last one, unless the run had nothing to add to its Ref. After a landing, it is the one that the Ref got.
	Commit string `json:"commit,omitempty"`
	// Branch is set with Commit, and Pushed says that the forge has it.
	Branch string `json:"branch,omitempty"`
	Pushed bool   `json:"pushed,omitempty"`
	// PullRequest is the address of its page.
	PullRequest string `json:"pull_request,omitempty"`
	// Bundle names the blob that holds the commits which the forge lacked, as a git bundle. The run keeps it.
	Bundle string `json:"bundle,omitempty"`
}

var commitPattern = lazy.Regexp(`^[0-9a-f]{40}$`)

// CheckRepo refuses the names that git must not be given. A choice that is left open passes.
func (o Options) CheckRepo() error {
	var url, ref, branch error
	if o.Repo != "" {
		_, url = gitname.ParseURL(o.Repo)
	}
	if o.Ref != "" {
		ref = gitname.CheckRef(o.Ref)
	}
	if o.Branch != "" {
		branch = gitname.CheckBranch(o.Branch)
	}
	return cmp.Or(url, ref, branch)
}

// UsesRepo reports whether any choice about a repository is made.
func (o Options) UsesRepo() bool { return o.Repo+o.Ref+o.Branch != "" || o.Push || o.PR }

// CheckRepoUse refuses choices about a repository that contradict the others. They must be all that a job has.
func (c Choices) CheckRepoUse() error {
	switch {
	case c.Repo == "" && c.UsesRepo():
		return errors.New("--ref, --branch, --push and --pr need a repository: add --repo")
	case c.Repo != "" && c.Cwd != "":
		return errors.New("a run with --repo works in a clone of its own: drop --cwd or terminal.cwd")
	}
	return nil
}

func (j Job) checkCommits() error {
	for _, earlier := range j.BuildsOn {
		if !commitPattern().MatchString(earlier.Commit) {
			return errors.New("a commit that the job builds on is not a full id")
		}
	}
	if j.Repo != "" {
		return cmp.Or(j.CheckRepo(), j.Choices().CheckRepoUse())
	}
	return j.CheckRepo()
}

// blobs returns those that a run of the job keeps from its start.
func (j Job) blobs() []string {
	names := j.Inputs.Layers()
	for _, earlier := range j.BuildsOn {
		if earlier.Bundle != "" {
			names = append(names, earlier.Bundle)
		}
	}
	return names
}

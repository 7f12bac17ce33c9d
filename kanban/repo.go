package kanban

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/drover-fleet/drover/internal/api/gitname"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
)

const mergeNeedsRepo = "--merge lands a card's commits, and this card has no repository: give it --repo URL, or an assignee whose profile has one"

// repoName returns one form for all the ways to write a URL, or nothing for what is no URL.
func repoName(url string) string {
	parsed, err := gitname.ParseURL(url)
	if err != nil {
		return ""
	}
	return parsed.String()
}

// repoOf returns the repository and the ref of a card's work. A card that names a folder works there,
// whatever its assignee's profile says.
func (t Terms) repoOf(assignee queue.Choices) (url, ref string) {
	if t.Workspace.Kind != Scratch {
		return "", ""
	}
	choices := t.Job.Choices().Or(assignee)
	return choices.Repo, choices.Ref
}

// currentRepo is repoOf, but commits are reviewed and landed where they were made, since the
// assignee's profile may have changed since.
func (c Card) currentRepo(assignee queue.Choices) (url, ref string) {
	if c.Commit != "" && (c.Phase == PhaseReview || c.Phase == PhaseLand) {
		return c.repo, c.ref
	}
	return c.repoOf(assignee)
}

// checkRepo refuses terms that do not fit with having, or not having, a repository.
func (t Terms) checkRepo(assignee queue.Choices) error {
	url, _ := t.repoOf(assignee)
	switch {
	case t.Job.Repo != "" && t.Workspace.Kind != Scratch:
		return refuse("--repo and --workspace %s name two places: drop one", t.Workspace.Kind)
	case t.Merge && url == "":
		return refuse(mergeNeedsRepo)
	}
	return nil
}

// inherit gives the draft the repository, check, reviewer and merge of the card that it is made from. What that card's
// assignee's profile says of them is spelled out, since the draft may have another assignee.
func (d *Draft) inherit(from Card, assignee queue.Choices) {
	work := from.Job.Choices().Or(assignee)
	d.Job.Repo, d.Job.Ref = from.repoOf(assignee)
	if d.Job.Repo != "" {
		d.Job.Push, d.Job.PR = work.Push, work.PR
	}
	d.Job.CheckCommand, d.Job.CheckRounds, d.Job.CheckTimeout = work.CheckCommand, work.CheckRounds, work.CheckTimeout
	d.Merge, d.Reviewer, d.reviewerToolsets = from.Merge, from.Reviewer, from.reviewerToolsets
}

// PermitFor refuses a submitter's card whose options or merge the assignee does not allow. An agent or a plan
// takes those over from a card that may have another assignee.
//
// Plumbing: the tools and plans that make cards call it.
func (t Terms) PermitFor(assignee profile.Profile) error {
	err := assignee.Permit(queue.Job{Creator: t.Job.Creator, Options: t.Job.Options, Cwd: t.Workspace.Path})
	if err == nil && t.Merge {
		err = assignee.PermitMerge(t.Job.Creator)
	}
	return err
}

// InRepoOf returns the draft as one that works in the repository of another card, with the same check,
// reviewer and merge. It reports whether that card has a repository, and changes nothing if it has none.
//
// Plumbing: the cards that a card's agent makes take these over.
func (s *Store) InRepoOf(ctx context.Context, from Card, d Draft) (Draft, bool, error) {
	assignee, err := s.choicesOf(ctx, from.Assignee)
	if url, _ := from.repoOf(assignee); err != nil || url == "" {
		return d, false, err
	}
	d.Workspace = Workspace{}
	d.inherit(from, assignee)
	return d, true, nil
}

// hasWorkFor reports whether the card has commits that a run on that repository and ref would lack.
func (c Card) hasWorkFor(url, ref string) bool {
	return c.Commit != "" && repoName(c.repo) == repoName(url) && (!c.Merged || c.ref != ref)
}

// inRepo returns the job as one that works in a clone, on top of the card's done parents and its own earlier runs.
func (b *cardContext) inRepo(job queue.Job) queue.Job {
	job.Repo, job.Ref, job.Title = b.url, b.baseRef, b.Title
	// All the runs of a card share a branch, and so a pull request. A profile's branch would be shared with other cards.
	job.Branch = cmp.Or(b.Job.Branch, "drover/"+b.ID)
	for _, parent := range b.parents {
		if parent.hasWorkFor(b.url, b.baseRef) {
			job.BuildsOn = append(job.BuildsOn, queue.Commits{Name: parent.ID, Commit: parent.Commit, Bundle: parent.Bundle})
		}
	}
	if !b.hasWorkFor(b.url, b.baseRef) {
		return job
	}
	job.BuildsOn = append(job.BuildsOn, queue.Commits{Name: b.ID, Commit: b.Commit, Bundle: b.Bundle, Own: true})
	switch b.Phase {
	case PhaseReview:
		job.RepoRole = queue.RoleReview
	case PhaseLand:
		job.RepoRole = queue.RoleLand
	}
	return job
}

// workArgs is what a card keeps of a run's commits, as lua/settle.lua takes it.
type workArgs struct {
	Changes  string `json:"changes"`
	Bundle   string `json:"bundle,omitempty"`
	Repo     string `json:"repo"`
	RepoName string `json:"repo_name"`
	Ref      string `json:"ref,omitempty"`
	Merged   string `json:"merged,omitempty"`
}

// workAfter returns the card's commits as a run has left them, or nil if they stay as they are.
func (c Card) workAfter(run queue.Run) *workArgs {
	changes, succeeded := run.Changes, run.State == queue.Succeeded
	work := workArgs{Repo: run.Job.Repo, RepoName: repoName(run.Job.Repo), Ref: run.Job.Ref}
	switch {
	case work.RepoName == "":
		return nil
	case c.Phase == PhaseLand && succeeded:
		work.Merged, changes = "1", c.Changes
		if run.Commit != "" {
			changes.Commit, changes.Bundle = run.Commit, run.Bundle
		}
	case c.Phase != PhaseWork:
		return nil
	case run.Commit == "" && (!succeeded || c.Merged):
		// A run that failed may never have got as far as the earlier commits.
		return nil
	}
	if repoName(c.repo) == work.RepoName {
		changes.PullRequest = cmp.Or(run.PullRequest, c.PullRequest)
	}
	encoded, _ := json.Marshal(changes) // strings always encode
	work.Changes, work.Bundle = string(encoded), changes.Bundle
	return &work
}

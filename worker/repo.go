package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/blob"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/repo"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// repoLog is what the journal says of a run's repository. Each event sets some of its fields.
type repoLog struct {
	URL   string      `json:"url,omitempty"`
	Start *repo.Start `json:"start,omitempty"`
	// Notes are for the agent's first message.
	Notes string `json:"notes,omitempty"`
	// Checked are the files as the latest check found them. What it writes is no part of the work.
	Checked []string `json:"checked,omitempty"`
	// Commit ends the run's work. Offered is the last that was meant to be pushed, also before a retry.
	Commit  *repo.Commit `json:"commit,omitempty"`
	Offered *repo.Commit `json:"offered,omitempty"`
	// OfFailure says that Commit was made as the run was about to fail.
	OfFailure bool `json:"of_failure,omitempty"`
	// Pushed says that the forge has Commit.
	Pushed bool `json:"pushed,omitempty"`
	// PullRequest outlasts retries and restarts, so that a run opens one at most.
	PullRequest string `json:"pull_request,omitempty"`
}

func (l *repoLog) apply(e transcript.Event) {
	var news repoLog
	_ = json.Unmarshal(e.Repo, &news) // An event that only keeps blobs has none.
	if news.URL == "" || news.URL == l.URL {
		fields.Fill(&news, *l)
	}
	*l = news
}

// forgetEnding is for an agent that goes on.
func (l *repoLog) forgetEnding() { l.Checked, l.Commit, l.OfFailure, l.Pushed = nil, nil, false, false }

// applyAttempt drops the commit of a failure that was never stored. The run goes on, and may yet change its files and succeed.
func (l *repoLog) applyAttempt() {
	if l.OfFailure {
		l.Commit, l.OfFailure = nil, false
	}
}

// recordRepo journals news, with a text for people and the blobs that the run now keeps.
func (a *attempt) recordRepo(news repoLog, text string, blobs ...string) error {
	a.record(repoEvent(news, text, blobs...))
	return a.journal.Flush()
}

func repoEvent(news repoLog, text string, blobs ...string) transcript.Event {
	encoded, _ := json.Marshal(news) // It has only plain values.
	return transcript.Event{Kind: transcript.KindRepo, Text: text, Repo: encoded, Blobs: slices.DeleteFunc(blobs, func(name string) bool { return name == "" })}
}

// openRepo finds the mirror of the job's repository, if it has one. It calls no forge.
func (a *attempt) openRepo() (err error) {
	if err := a.job.Choices().CheckRepoUse(); err != nil || a.job.Repo == "" {
		return err
	}
	a.resolved.mirror, err = a.worker.mirrors.Open(a.job.Repo)
	if err == nil && a.job.PR {
		a.resolved.forge, err = a.resolved.mirror.Forge()
	}
	return err
}

func (a *attempt) branch() string { return cmp.Or(a.job.Branch, repo.BranchPrefix+a.lease.Run.ID) }

// runInRepo is runJob, between the start of the clone and the push. The job's time limit does not end a push.
func (a *attempt) runInRepo(ctx, timed context.Context) (queue.Outcome, error) {
	switch log := a.history.repo; {
	// To commit these files to that repository would delete all of its own.
	case log.Start != nil && log.URL != a.job.Repo, log.Start == nil && a.history.opened && a.job.Repo != "":
		return queue.Outcome{}, errors.New("the run's files are no clone of the repository that its job or profile names now: 'drover runs retry --from-start' starts it over")
	case a.job.Repo == "":
		return a.runJob(ctx, timed)
	case a.job.RepoRole == queue.RoleLand:
		return a.land(ctx, timed)
	}
	if err := a.beginRepo(timed); err != nil {
		return queue.Outcome{}, err
	}
	outcome, err := a.runJob(ctx, timed)
	if err != nil || outcome.State != queue.Succeeded || a.job.RepoRole == queue.RoleReview {
		return outcome, err
	}
	a.answer = outcome.Output
	if a.unfinished {
		return outcome, a.commit(ctx, false)
	}
	return outcome, a.publish(ctx, outcome)
}

// beginRepo decides where the run starts, once. It finds whatever would keep the work from
// being delivered that can be found before a model is paid.
func (a *attempt) beginRepo(ctx context.Context) error {
	if a.history.repo.Start != nil {
		return nil
	}
	job := a.job
	start, notes, err := a.resolved.mirror.Begin(ctx, repo.Plan{Ref: job.Ref, Branch: a.branch(), OwnBranch: job.Branch == "", BuildsOn: job.BuildsOn, Role: job.RepoRole})
	if err == nil && job.PR {
		err = a.resolved.forge.Check(ctx)
	}
	switch {
	case err != nil:
		return a.blameRepo(ctx, err)
	case start.Target == "" && (job.PR || job.RepoRole == queue.RoleLand):
		return fmt.Errorf("%s has no default branch for the work to be merged into: give --ref a branch", job.Repo)
	case job.PR && start.Target == a.branch():
		return fmt.Errorf("a pull request cannot merge %s into itself: give another --branch, or use --push", start.Target)
	}
	text := fmt.Sprintf("%s at %.12s", job.Repo, start.Head)
	if len(start.Conflicts) > 0 {
		text += ", with conflicts in " + listSome(start.Conflicts)
	}
	return a.recordRepo(repoLog{URL: job.Repo, Start: &start, Notes: a.worker.redactor.String(notes)}, text, start.Bundle)
}

// fillWithClone gives a run's first sandbox its clone. The caller has locked mu.
func (s *sandbox) fillWithClone(ctx context.Context) error {
	a := s.attempt
	if s.files == nil || s.session.Folders().Work == "" {
		return fmt.Errorf("the %s sandbox works in a folder of yours, and a clone needs one of its own: use another backend, or do not mount a folder", a.job.Backend)
	}
	clone := repo.Clone{Start: *a.history.repo.Start, Branch: a.branch()}
	inputs, err := a.worker.checkpoints.List(ctx, a.job.Inputs.Layers())
	if err != nil {
		return fmt.Errorf("%w: %w", repo.ErrBlobs, err)
	}
	for _, input := range inputs {
		if !input.Mode.IsDir() {
			clone.Ignored = append(clone.Ignored, input.Path)
		}
	}
	for {
		layers, err := a.resolved.mirror.Clone(ctx, clone)
		if err != nil {
			return err
		}
		// The run keeps the layers from this write on. The shared one may have been deleted before it.
		a.journal.Add(transcript.Event{Kind: transcript.KindRepo, Blobs: layers})
		if err := a.journal.Flush(); err != nil {
			return err
		}
		s.cloned = layers
		err = s.files.tracker.RestoreWork(ctx, layers)
		if err == nil {
			return nil
		} else if !errors.Is(err, blob.ErrNotFound) || clone.Lost != "" {
			return fmt.Errorf("%w: %w", repo.ErrBlobs, err)
		}
		clone.Lost = layers[0]
	}
}

// describeRepo tells the agent about its clone, after the task.
func (a *attempt) describeRepo() string {
	log := a.history.repo
	switch {
	case a.job.Repo == "":
		return ""
	case a.job.RepoRole == queue.RoleReview:
		return fmt.Sprintf("[Your folder is a clone of %s with the work to review, and nothing that you change in it is kept. Its diff:]\n%s", a.job.Repo, cmp.Or(log.Notes, "It changes nothing."))
	}
	text := fmt.Sprintf("[Your folder is a clone of %s, on the branch %s. You may commit, and what you leave uncommitted is committed when you end. Do not push or fetch: that is done for you.]", a.job.Repo, a.branch())
	if len(log.Start.Conflicts) > 0 {
		text += "\n\n[The work that you build on has been merged, with conflicts. Resolve each in its file, so that the aims of both sides are kept, and leave no conflict marker.]\n" + log.Notes
	}
	return text
}

// listSome names the first few files.
func listSome(files []string) string {
	if rest := len(files) - maxNamedFiles; rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(files[:maxNamedFiles], ", "), rest)
	}
	return strings.Join(files, ", ")
}

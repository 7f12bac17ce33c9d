package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/blob/folder"
	"github.com/drover-fleet/drover/internal/checkpoint"
	"github.com/drover-fleet/drover/internal/repo"
	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/text/randid"
	"github.com/drover-fleet/drover/queue"
)

const maxTitleChars = 72

// title heads the run's commit and its pull request.
func (a *attempt) title() string {
	line, _, _ := strings.Cut(strings.TrimSpace(a.worker.redactor.String(cmp.Or(a.job.Title, a.job.Prompt))), "\n")
	return cmp.Or(clip.Chars(display.Printable(strings.TrimSpace(line)), maxTitleChars, "…"), "Work of "+a.lease.Run.ID)
}

// commit stores the run's commits and journals the last, once. Whoever takes the run over then pushes that same commit.
func (a *attempt) commit(ctx context.Context, toPush bool) error {
	log := a.history.repo
	if log.Commit != nil {
		return nil
	}
	a.triedCommit = true
	work := repo.Work{Start: *log.Start, Branch: a.branch(), Message: a.title() + "\n\nDrover-Run: " + a.lease.Run.ID}
	if log.Offered != nil {
		work.Earlier = *log.Offered
	}
	remove, err := a.findWork(ctx, &work)
	defer remove()
	if err != nil {
		return a.stageError(ctx, "commit", err)
	}
	commit, warning, err := a.resolved.mirror.Collect(ctx, work)
	switch {
	case errors.Is(err, repo.ErrMarkers) && !toPush:
		a.journal.warn("its work was not committed, since " + err.Error())
		return nil
	case errors.Is(err, repo.ErrSecret):
		return fmt.Errorf("%w, so they are neither kept nor pushed: 'drover runs fork %s' with a prompt can take it out of the files and the history", err, a.lease.Run.ID)
	case err != nil:
		return a.blameRepo(ctx, err)
	}
	if warning != "" {
		a.journal.warn(a.worker.redactor.String(warning))
	}
	news, text := repoLog{Commit: &commit}, "nothing has changed"
	if commit.Changed {
		text = fmt.Sprintf("committed %.12s on %s", commit.ID, work.Branch)
	}
	if toPush && commit.Changed {
		news.Offered = &commit
	}
	return a.recordRepo(news, text, commit.Bundle)
}

// wholeCheckpoint brings the checkpoint up to date. It returns no layers if that lacks something.
func (a *attempt) wholeCheckpoint(ctx context.Context) ([]string, error) {
	a.startCheckpoint()
	err := a.awaitCheckpoint(ctx)
	if state := a.fileState(); err == nil && state.last != nil && len(state.since)+len(state.last.LeftOut) == 0 {
		return state.last.Layers, nil
	}
	return nil, err
}

// noteCheckedFiles journals the files of a clone before a check runs on them, once for each ending.
func (a *attempt) noteCheckedFiles(ctx context.Context) error {
	if _, begun := a.history.stages[commandStage]; begun || a.job.Repo == "" || a.job.RepoRole != "" {
		return nil
	}
	layers, err := a.wholeCheckpoint(ctx)
	if layers == nil {
		return err
	}
	return a.recordRepo(repoLog{Checked: layers}, "")
}

// findWork gives work the run's last checkpoint. If that lacks something, because it failed or left a
// file out, the files are copied from the sandbox to this worker's disk, from which remove takes them.
func (a *attempt) findWork(ctx context.Context, work *repo.Work) (remove func(), err error) {
	remove = func() {}
	layers, err := a.history.repo.Checked, error(nil)
	if layers == nil {
		layers, err = a.wholeCheckpoint(ctx)
	}
	session, last := a.sandbox.filled(), a.fileState().last
	if layers == nil && session == nil && last != nil {
		layers, work.Unread = last.Layers, last.LeftOut
	}
	if err != nil || layers != nil || session == nil {
		if !slices.Equal(layers, a.sandbox.cloned) {
			work.Store, work.Layers = a.worker.checkpoints, layers
		}
		return remove, err
	}
	dir, err := a.resolved.mirror.TempDir()
	if err != nil {
		return remove, err
	}
	remove = func() { _ = os.RemoveAll(dir) } // If this fails, the mirrors' own clean-up removes it.
	// No limit on what is stored should cost the run its commits.
	work.Store = checkpoint.NewStore(privateBlobs{folder.New(dir)}, checkpoint.Config{MaxBytes: 16 * max(a.worker.cfg.MaxCheckpointBytes, checkpoint.DefaultMaxBytes)})
	tracker, err := work.Store.Track(session).WorkOnly()
	if err != nil {
		return remove, err
	}
	snapshot, err := tracker.Take(ctx)
	work.Layers, work.Unread = snapshot.Layers, snapshot.LeftOut
	if len(work.Unread) > 0 {
		a.journal.warn(a.worker.redactor.String("these could not be read, so no change to them is committed: " + listSome(work.Unread)))
	}
	return remove, err
}

// privateBlobs keeps layers on the worker's disk.
type privateBlobs struct{ *folder.Store }

func (b privateBlobs) Put(ctx context.Context, content io.Reader) (string, error) {
	name := randid.Base32(20)
	return name, b.Store.Put(ctx, name, content)
}

// addChanges puts what became of the run's work in its outcome. A run that has failed keeps its commits too, if it can.
func (a *attempt) addChanges(outcome *queue.Outcome) {
	log := &a.history.repo
	if log.Start == nil || log.URL != a.job.Repo || a.resolved.mirror == nil || a.history.outcome != nil {
		return
	}
	if !a.triedCommit && a.job.RepoRole == "" && log.Commit == nil {
		// This goes out with the commit, or before it.
		a.record(repoEvent(repoLog{OfFailure: true}, ""))
		if err := a.commit(a.ctx, false); err != nil {
			a.journal.warn("its work was not committed: " + a.worker.redactor.String(err.Error()))
		}
	}
	outcome.PullRequest = log.PullRequest
	commit := log.Commit
	if commit == nil || !commit.Changed && (len(a.job.BuildsOn) == 0 || commit.Bundle == "") {
		return
	}
	outcome.Commit, outcome.Bundle, outcome.Pushed, outcome.Branch = commit.ID, commit.Bundle, log.Pushed, a.branch()
	if a.job.RepoRole == queue.RoleLand {
		outcome.Branch = log.Start.Target
	} else if outcome.State == queue.Failed && log.Offered != nil && log.Offered.ID == commit.ID {
		outcome.Output = cmp.Or(outcome.Output, a.answer)
		outcome.Error += ". " + a.howToGetCommits(log.Pushed)
	}
}

func (a *attempt) howToGetCommits(pushed bool) string {
	id := a.lease.Run.ID
	if pushed {
		return fmt.Sprintf("The branch %s is pushed, and 'drover runs retry %s' tries the rest again", a.branch(), id)
	}
	return fmt.Sprintf("The commits are kept: 'drover runs retry %[1]s' pushes them again, also to another --branch, "+
		"and 'drover runs bundle %[1]s > run.bundle && git fetch run.bundle %[2]s:%[2]s' gets them into your clone", id, a.branch())
}

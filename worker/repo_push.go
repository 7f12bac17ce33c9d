package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/drover-fleet/drover/internal/repo"
	"github.com/drover-fleet/drover/internal/repo/forge"
	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

const (
	// maxLandings is how often a landing is checked, if its branch has moved each time.
	maxLandings = 10
	// These keep a pull request's description within GitHub's 65,536 characters.
	maxAnswerInPull, maxOutputInPull = 30 << 10, 4 << 10
)

// publish commits the work of a run that has succeeded, and pushes it if the job says so. Each step is safe to repeat.
func (a *attempt) publish(ctx context.Context, outcome queue.Outcome) error {
	push := a.job.Push || a.job.PR
	if err := a.commit(ctx, push); err != nil || !push {
		return err
	}
	if !a.history.repo.Commit.Changed {
		a.journal.warn("the run changed nothing, so nothing was pushed")
		return nil
	}
	if err := a.push(ctx, a.branch()); err != nil || !a.job.PR {
		return err
	}
	log := a.history.repo
	opened := log.PullRequest
	if a.lease.Run.InFollowUp {
		// If the pull request has been merged or closed since, the new work needs another.
		opened = ""
	}
	address, err := a.resolved.forge.Propose(ctx, forge.Proposal{
		Branch: a.branch(), Target: log.Start.Target, Title: a.title(), Body: a.describePull(outcome), Opened: opened,
	})
	if err != nil {
		return a.blameRepo(ctx, fmt.Errorf("open the pull request: %w", err))
	}
	return a.recordRepo(repoLog{PullRequest: address}, "pull request "+address)
}

func (a *attempt) push(ctx context.Context, branch string) error {
	log := a.history.repo
	if log.Pushed {
		return nil
	}
	if err := a.resolved.mirror.Push(ctx, *log.Commit, log.Start.Base, branch); err != nil {
		return a.blameRepo(ctx, fmt.Errorf("%s: %w", branch, err))
	}
	return a.recordRepo(repoLog{Pushed: true}, "pushed "+branch)
}

// describePull quotes what a model or a command wrote as code, since a forge
// acts on mentions, on "closes #1" and on lines such as "/merge" anywhere else.
func (a *attempt) describePull(outcome queue.Outcome) string {
	const width = 100
	answer := clip.Bytes(a.worker.redactor.String(outcome.Output), maxAnswerInPull, "…")
	check := "No check was set."
	if result := outcome.Check; result != nil && a.job.CheckCommand != "" {
		command := clip.Bytes(a.worker.redactor.String(a.job.CheckCommand), maxOutputInPull, "…")
		check = "Passed:\n\n" + codeBlock("$ "+command+"\n"+clip.LastBytes(result.Output, maxOutputInPull, "…"))
	}
	used := a.journal.usage()
	cost := fmt.Sprintf("The drover run `%s` took %s and %d tokens. Its cost is %s.", a.lease.Run.ID, display.Count(used.ModelCalls, "model call"), used.Tokens(), used.Cost)
	return "### Answer\n\n" + codeBlock(ansi.Wordwrap(answer, width, "")) + "\n\n### Checks\n\n" + check + "\n\n### Cost\n\n" + cost
}

// codeBlock has a fence that the text cannot close.
func codeBlock(text string) string {
	text, fence := display.Printable(strings.TrimSpace(text)), "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "text\n" + text + "\n" + fence
}

// land merges the job's commits with the latest of their target, checks the result, and pushes
// it. The push fails if the target has moved since, so only a commit that was checked ever lands.
func (a *attempt) land(ctx, timed context.Context) (queue.Outcome, error) {
	for {
		outcome, err := a.tryLanding(ctx, timed)
		if !errors.Is(err, repo.ErrMoved) {
			return outcome, err
		}
		target := a.history.repo.Start.Target
		if a.history.restarts+1 >= maxLandings {
			return outcome, fmt.Errorf("%s moved during each of %d tries to land on it: try again when it is quieter", target, maxLandings)
		}
		a.record(transcript.Event{Kind: transcript.KindRestart, Text: target + " has moved, so the landing starts over"})
		a.sandbox.dir = ""
		if err := a.sandbox.discard(); err != nil {
			return outcome, err
		}
	}
}

func (a *attempt) tryLanding(ctx, timed context.Context) (outcome queue.Outcome, err error) {
	if err := a.beginRepo(timed); err != nil {
		return outcome, err
	}
	start := a.history.repo.Start
	if len(start.Conflicts) > 0 {
		conflict := fmt.Sprintf("it conflicts with the latest %s, in %s", start.Target, listSome(start.Conflicts))
		return queue.Outcome{State: queue.Failed, Fault: queue.FaultAgent, Cause: queue.CauseConflict, Error: conflict}, nil
	}
	// What the check writes is no part of the commit.
	commit, isNew := repo.Commit{ID: start.Head, Bundle: start.Bundle, Changed: true}, start.Head != start.Base
	outcome = queue.Outcome{State: queue.Succeeded}
	if isNew {
		outcome, err = a.runJob(ctx, timed)
		if err != nil || outcome.State != queue.Succeeded {
			return outcome, err
		}
	}
	if err := a.recordRepo(repoLog{Commit: &commit, Pushed: !isNew}, ""); err != nil {
		return outcome, err
	}
	if err := a.push(ctx, start.Target); err != nil {
		return outcome, err
	}
	outcome.Output = fmt.Sprintf("Merged into %s with %.12s.", start.Target, commit.ID)
	return outcome, a.markMerged(ctx, commit.ID)
}

// markMerged waits for a forge that is down. Any other failure is only a warning, since the work has landed.
func (a *attempt) markMerged(ctx context.Context, merged string) error {
	own := slices.IndexFunc(a.job.BuildsOn, func(c queue.Commits) bool { return c.Own })
	if !a.job.PR || own < 0 {
		return nil
	}
	err := a.resolved.forge.MarkMerged(ctx, a.branch(), a.history.repo.Start.Target, a.job.BuildsOn[own].Commit, merged)
	if errors.Is(err, forge.ErrDown) || ctx.Err() != nil {
		return a.blameRepo(ctx, err)
	} else if err != nil {
		a.journal.warn("the work has landed, but its pull request is still open: " + a.worker.redactor.String(err.Error()))
	}
	return nil
}

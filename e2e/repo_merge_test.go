package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

func commitsOf(run queue.Run, own bool) queue.Commits {
	return queue.Commits{Name: run.ID, Commit: run.Commit, Bundle: run.Bundle, Own: own}
}

func TestAnAgentIsSentBackToTheConflictMarkersThatItLeft(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if strings.HasPrefix(req.Prompt(), "Resolve") && strings.Contains(req.Last().Text, "markers are left in README.md") {
			return shell("echo both > README.md")
		}
		return inClone(ctx, req)
	})
	_, repo := f.withGitea()
	f.worker()
	job := queue.Job{Prompt: "Ignore it", Options: queue.Options{Repo: repo.URL, Push: true}}
	for _, word := range []string{"one", "two"} {
		job.BuildsOn = append(job.BuildsOn, commitsOf(f.finish("--repo", repo.URL, "Edit\necho "+word+" > README.md"), false))
	}
	run := f.ended(f.submit(job))
	if expectEnding(t, run, queue.FaultAgent, "conflict markers are left in README.md"); run.Cause != queue.CauseConflict || run.Changes != (queue.Changes{}) {
		t.Errorf("the run has the cause %q and %+v", run.Cause, run.Changes)
	}
	wantIn(t, f.model.Last().Prompt(), "Merge conflict in README.md")
	const ownMerge = "git checkout -qb other; echo a > README.md; git commit -qam a; git checkout -q -; echo b > README.md; git commit -qam b; git merge other"
	expectEnding(t, f.finish("--repo", repo.URL, "--push", "Merge\n"+ownMerge), queue.FaultAgent, "conflict markers are left in README.md")
	job.Prompt = "Resolve it"
	wantEqual(t, "the merged file", repo.Fetched("show", "origin/"+f.ended(f.submit(job)).Branch+":README.md"), "both")
}

func TestOnlyACommitThatWasCheckedOnTheLatestBaseLands(t *testing.T) {
	t.Parallel()
	f := newFleet(t, inClone)
	_, repo := f.withGitea()
	f.worker()
	landing := func(work queue.Run, check string) string {
		return f.submit(queue.Job{
			NoAgent: true, RepoRole: queue.RoleLand, BuildsOn: []queue.Commits{commitsOf(work, true)},
			Options: queue.Options{Repo: repo.URL, Branch: work.Branch, PR: true, CheckCommand: check},
		})
	}
	work, rival := f.finish("--repo", repo.URL, "--pr", "Add\necho work > new"), f.finish("--repo", repo.URL, "Add\necho rival > new")
	wantEqual(t, "the cause of a failed check", f.ended(landing(work, "false")).Cause, queue.CauseCheck)

	id := landing(work, fmt.Sprintf("touch litter; git rev-parse HEAD >> %s; until [ -e %s ]; do sleep 0.1; done", f.path("checked"), f.path("go")))
	f.awaitFile("checked")
	repo.Commit("Meanwhile", map[string]string{"other": "1"})
	repo.Git("push", "--quiet", "origin", "main")
	f.write("go", "")
	landed := f.ended(id)
	expectEnding(t, landed, "", "Merged into main")
	wantEqual(t, "what was checked", f.read("checked"), work.Commit+"\n"+repo.Fetched("rev-parse", "origin/main")+"\n")
	wantEqual(t, "what landed", repo.Git("diff", "--name-only", "main", landed.Commit), "new")
	if pulls := repo.Pulls(); len(pulls) != 1 || pulls[0].State != "closed" || landed.Warning != "" {
		t.Errorf("Gitea has %+v, and the warning is %q", pulls, landed.Warning)
	}
	wantEqual(t, "the commit of a second landing", f.ended(landing(work, "false")).Commit, landed.Commit)
	wantEqual(t, "the cause of a conflict", f.ended(landing(rival, "true")).Cause, queue.CauseConflict)
}

func TestCompletingACardByHandSaysWhatWorkIsLeftBehind(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		if req.Step == 1 {
			return shell("echo work > new; " + titleOf(req))
		}
		return modeltest.Call("kanban_block", map[string]string{"reason": "Stuck."})
	})
	_, repo := f.withGitea()
	f.up()
	for command, warned := range map[string]string{"true": "are not pushed", "sleep 600": "is in no commit of the card"} {
		card := ask[kanban.Card](f.home, "kanban", "create", command, "--repo", repo.URL, "--pr")
		testenv.Eventually(t, "the card has done its work", func() bool {
			return ask[kanban.Detail](f.home, "kanban", "show", card.ID).Status == kanban.Blocked || f.runs("sleep 600")
		})
		f.run("kanban", "complete", card.ID).expect(0, warned)
		testenv.Eventually(t, "its run has stopped", func() bool { return !f.runs("sleep 600") })
	}
}

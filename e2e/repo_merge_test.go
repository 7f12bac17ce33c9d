package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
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

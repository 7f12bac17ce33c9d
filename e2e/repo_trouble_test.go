package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/giteatest"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// withholdReply stands between the fleet and Gitea. The first POST to a path with that ending takes
// effect, and its reply never comes. It returns the repository's address there.
func (f *fleet) withholdReply(forge *giteatest.Server, repo *giteatest.Repo, ending string) (address string, tookEffect <-chan struct{}) {
	target := testenv.Must(url.Parse(forge.URL))(f.t)
	target.Path = ""
	var once sync.Once
	testEnded := f.t.Context().Done()
	happened, proxy := make(chan struct{}), httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		withhold := false
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, ending) {
			once.Do(func() { withhold = true })
		}
		if !withhold {
			proxy.ServeHTTP(w, r)
			return
		}
		proxy.ServeHTTP(httptest.NewRecorder(), r)
		close(happened)
		select {
		case <-r.Context().Done():
		case <-testEnded:
		}
	}))
	f.t.Cleanup(front.Close)
	f.home = f.with("DROVER_REPOS_CREDENTIALS_WEB_PREFIX=" + front.URL)
	return strings.Replace(repo.URL, target.String(), front.URL, 1), happened
}

func TestATakeoverOrARetryPushesTheSameCommitAndOpensNoSecondPullRequest(t *testing.T) {
	t.Parallel()
	for _, lostReply := range []string{"git-receive-pack", "pulls"} {
		t.Run(lostReply, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, inClone)
			f.home = f.with("DROVER_WORKER_LEASE=2s")
			forge, repo := f.withGitea()
			address, tookEffect := f.withholdReply(forge, repo, "/"+lostReply)
			a := f.host("a")
			first := a.worker()
			id := f.detach("--repo", address, "--pr", "Add\necho x >> count")
			testenv.Await(t, tookEffect, "Gitea has the request")
			pushed := repo.Fetched("rev-parse", "origin/drover/"+id)
			first.kill()
			testenv.NoError(t, os.RemoveAll(a.dir))
			f.host("b").worker()
			run := f.ended(id)
			expectEnding(t, run, "", "Done")
			wantEqual(t, "the commit", run.Commit, pushed)

			f.ok("runs", "retry", id, "--from-start")
			wantEqual(t, "the retry's pull request", f.ended(id).PullRequest, run.PullRequest)
			forge.API("PATCH "+repo.Path+"/pulls/1", map[string]string{"state": "closed"}, nil)
			f.ok("runs", "retry", id, "--from-start")
			expectEnding(t, f.ended(id), "", "Done")
			if pulls := repo.Pulls(); len(pulls) != 1 || pulls[0].URL != run.PullRequest {
				t.Errorf("the run has %q, and Gitea has %+v", run.PullRequest, pulls)
			}
		})
	}
}

func TestACloneAndItsCommitsOutliveTheirMachine(t *testing.T) {
	onTwoHosts(t, inClone, func(f *fleet, a, b *home) {
		forge, repo := f.withGitea()
		first := a.with(forge.Env()...).worker()
		id := f.detach("--repo", repo.SSHURL, "--push", "Add\necho one > one\nsleep 600\necho two > two")
		f.awaitCalls(id, 2)
		first.kill()
		testenv.NoError(f.t, os.RemoveAll(a.dir))
		// The new host's mirror never sees the commit that the run began at on a branch.
		repo.Git("commit", "--quiet", "--amend", "--message", "Rewritten")
		repo.Git("push", "--quiet", "--force", "origin", "main")
		b.with(forge.Env()...).worker()
		run := f.ended(id)
		expectEnding(f.t, run, "", "Done")
		wantEqual(f.t, "the change", repo.Fetched("show", "--format=%s", "--name-only", "origin/"+run.Branch), "Add\n\none\ntwo")
	})
}

func TestAForgeThatIsDownParksTheRun(t *testing.T) {
	t.Parallel()
	f := newFleet(t, inClone)
	forge, repo := f.withGitea()
	f.worker()
	var ids []string
	awaitParked := func(since map[string]int) {
		for _, id := range ids {
			testenv.Eventually(t, id+" is parked", func() bool {
				return f.countEvents(id, transcript.KindParked) > since[id] && strings.Contains(ask[queue.Run](f.home, "runs", "show", id).Waiting, "the forge is down")
			})
		}
	}
	forge.Stop()
	for _, url := range []string{repo.URL, repo.SSHURL} {
		ids = append(ids, f.detach("--repo", url, "--pr", fmt.Sprintf("Add\necho x >> count; until [ -e %s ]; do sleep 0.1; done", f.path("go"))))
	}
	awaitParked(nil)
	f.run("run", "go", "--repo", repo.URL).expect(1, "the forge is down")
	wantEqual(t, "the number of model calls", len(f.model.Requests()), 0)

	forge.Resume()
	parks := map[string]int{}
	for _, id := range ids {
		f.awaitCalls(id, 1)
		parks[id] = f.countEvents(id, transcript.KindParked)
	}
	forge.Stop()
	f.write("go", "")
	awaitParked(parks)
	forge.Resume()
	for _, id := range ids {
		run := f.ended(id)
		expectEnding(t, run, "", "Done")
		wantEqual(t, "the count", repo.Fetched("show", "origin/"+run.Branch+":count"), "x")
	}
	wantEqual(t, "the number of pull requests", len(repo.Pulls()), len(ids))
}

func TestWorkThatIsTooLargeForACheckpointIsStillPushed(t *testing.T) {
	t.Parallel()
	f := newFleet(t, inClone)
	_, repo := f.withGitea()
	f.with("DROVER_CHECKPOINTS_MAX_MB=1").worker()
	run := f.finish("--repo", repo.URL, "--push", "Build\nhead -c 3000000 /dev/urandom > big.log; echo built > result")
	expectEnding(t, run, "", "Done")
	wantIn(t, run.Warning, "checkpoint failed")
	wantEqual(t, "the result", repo.Fetched("show", "origin/"+run.Branch+":result"), "built")
}

func TestFilesThatAreNoCloneAreNeverCommitted(t *testing.T) {
	t.Parallel()
	f := newFleet(t, inClone)
	_, repo := f.withGitea()
	f.worker()
	f.ok("profile", "create", "app")
	run := f.finish("--profile", "app", "--max-steps", "1", "Write\necho a > a\necho b > b")
	f.ok("profile", "set", "app", "--repo", repo.URL, "--push")
	f.ok("runs", "retry", run.ID, "--max-steps", "9")
	expectEnding(t, f.ended(run.ID), queue.FaultInfrastructure, "no clone of the repository")
	f.ok("runs", "retry", run.ID, "--from-start")
	wantEqual(t, "the change", repo.Fetched("diff", "--name-status", "main", f.ended(run.ID).Commit), "A\ta\nA\tb")
}

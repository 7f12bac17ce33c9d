package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv/daytonatest"
	"github.com/drover-fleet/drover/internal/testenv/giteatest"
	"github.com/drover-fleet/drover/internal/testenv/modaltest"
	"github.com/drover-fleet/drover/internal/testenv/siftest"
	"github.com/drover-fleet/drover/internal/testenv/sshtest"
	"github.com/drover-fleet/drover/internal/testenv/verceltest"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// inClone runs the commands that follow the prompt's first line, and then answers with the last result.
func inClone(_ context.Context, req modeltest.Request) modeltest.Response {
	task, _, _ := strings.Cut(req.Prompt(), "\n\n")
	if commands := strings.Split(task, "\n"); req.Step < len(commands) {
		return shell(commands[req.Step])
	}
	return modeltest.Say("Done, @team. Closes #1.\n```\n" + strings.Join(req.Results(), "\n"))
}

// withGitea gives a fleet the login of a new Gitea, and returns a repository there.
func (f *fleet) withGitea() (*giteatest.Server, *giteatest.Repo) {
	forge := giteatest.Start(f.t)
	f.home = f.with(forge.Env()...)
	return forge, forge.Create("app", map[string]string{
		"README.md": "An app.\n", "old.txt": "old\n", "bin/tool": "#!/bin/sh\necho tool\n", ".gitignore": "*.log\n", "AGENTS.md": "Write in Dutch.\n",
	})
}

func (h *home) finish(args ...string) queue.Run {
	h.t.Helper()
	return h.ended(h.detach(args...))
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

func TestARunTakesARepositoryInAndOpensAPullRequest(t *testing.T) {
	t.Parallel()
	f := newFleet(t, inClone)
	_, repo := f.withGitea()
	repo.Git("tag", "-a", "v1", "-m", "v1")
	repo.Git("push", "--quiet", "origin", "v1", "main:release")
	f.worker()
	for i, url := range []string{repo.URL, repo.SSHURL} {
		run := f.finish("--repo", url, "--pr", "--check", "bin/tool | tee report", "--file", f.write("brief.md", "Not for the forge."), "Add a greeting\n"+
			"git fsck --strict && git status --short --branch && git describe origin/release && git log --format=%s main\n"+
			"echo hello > greeting.txt && git add . && git commit -qm 'Greet'\n"+
			"rm old.txt; echo more >> README.md; echo noise > build.log; ln -s README.md link; cat brief.md")
		branch := "drover/" + run.ID
		expectEnding(t, run, "", `## `+branch+`\nv1\nBegin"`)
		wantIn(t, f.model.Last().System, "Write in Dutch.")
		wantEqual(t, "the branch", run.Branch, branch)
		wantEqual(t, "the pushed commit", repo.Fetched("rev-parse", "origin/"+branch), run.Commit)
		wantEqual(t, "its history", repo.Git("log", "--format=%an: %s", run.Commit), "drover: Add a greeting\ndrover: Greet\nOwner: Begin")
		wantEqual(t, "its change", repo.Git("diff", "--name-status", "main", run.Commit), "M\tREADME.md\nA\tgreeting.txt\nA\tlink\nD\told.txt")

		pulls := repo.Pulls()
		if len(pulls) != i+1 || pulls[0].URL != run.PullRequest || pulls[0].Head.Ref != branch || pulls[0].Base.Ref != "main" || pulls[0].Title != "Add a greeting" {
			t.Fatalf("the run has the pull request %q, and Gitea has %+v", run.PullRequest, pulls)
		}
		wantIn(t, pulls[0].Body, "``````text\nDone, @team.", "$ bin/tool | tee report\ntool", "4 model calls", run.ID)
		wantIn(t, f.ok("runs", "show", run.ID), "pushed to "+branch, run.PullRequest)
		if diff := f.ok("runs", "diff", run.ID); !strings.Contains(diff, "+hello") || strings.Contains(diff, "bin/tool") {
			t.Errorf("the diff is not what the run changed:\n%s", diff)
		}
	}
}

func TestAContainerWithNoGitAndNoNetworkWorksOnARepository(t *testing.T) {
	t.Parallel()
	f := newDockerFleet(t, inClone)
	_, repo := f.withGitea()
	f.worker()
	run := f.finish("--backend", "docker", "--repo", repo.URL, "--push", "Edit\n"+
		"command -v git || echo no git; bin/tool; echo new > 'a new.txt'; chmod -x bin/tool; rm old.txt; echo noise > build.log; echo mine > ~/notes")
	expectEnding(t, run, "", `no git\ntool`)
	wantEqual(t, "the change", repo.Fetched("diff", "--summary", "main", "origin/"+run.Branch),
		"create mode 100644 a new.txt\n mode change 100755 => 100644 bin/tool\n delete mode 100644 old.txt")
}

func TestARepositoryWorksOnEveryOtherBackend(t *testing.T) {
	t.Parallel()
	forge := giteatest.Start(t)
	for backend, settings := range map[string]func(*testing.T) []string{
		"ssh":            func(t *testing.T) []string { return sshtest.Start(t).Env() },
		"singularity":    func(t *testing.T) []string { return []string{"TERMINAL_SINGULARITY_IMAGE=" + siftest.Build(t)} },
		"modal":          func(t *testing.T) []string { return modaltest.Start(t).Env() },
		"daytona":        func(t *testing.T) []string { return daytonatest.Start(t).Env() },
		"vercel_sandbox": func(t *testing.T) []string { return verceltest.Start(t).Env() },
	} {
		repo := forge.Create(backend, map[string]string{"old.txt": "old\n"})
		var run queue.Run
		t.Run(backend, func(t *testing.T) {
			h := newFleet(t, inClone).with(append(settings(t), forge.Env()...)...)
			defer h.worker().stop()
			run = h.finish("--backend", backend, "--repo", repo.URL, "--push", "--check", "test -f new.txt", "Rename\nmv old.txt new.txt")
			expectEnding(t, run, "", "Done")
		})
		if run.ID != "" {
			wantEqual(t, "the change on "+backend, repo.Fetched("diff", "--name-status", "main", "origin/"+run.Branch), "R100\told.txt\tnew.txt")
		}
	}
}

func TestARunWithNoChangePushesNothingAndSaysSo(t *testing.T) {
	t.Parallel()
	f := newFleet(t, inClone)
	_, repo := f.withGitea()
	f.worker()
	for _, work := range []string{"", "\ncat README.md; echo noise > build.log", "\necho a > a; git add a; git commit -qm a; git rm -q a; git commit -qm 'no a'"} {
		run := f.finish("--repo", repo.URL, "--pr", "Look"+work)
		if expectEnding(t, run, "", "Done"); run.Changes != (queue.Changes{}) || !strings.Contains(run.Warning, "nothing was pushed") {
			t.Errorf("after %q, the run has %+v and the warning %q", work, run.Changes, run.Warning)
		}
	}
	wantEqual(t, "the list of branches", repo.Fetched("for-each-ref", "--format=%(refname:short)", "refs/remotes"), "origin/main")
}

func TestARunStartsAtItsRefOrGoesOnWithItsBranch(t *testing.T) {
	t.Parallel()
	f := newFleet(t, inClone)
	_, repo := f.withGitea()
	first := repo.Git("rev-parse", "HEAD")
	repo.Git("tag", "v1")
	repo.Commit("Second", map[string]string{"second": "2"})
	repo.Git("push", "--quiet", "origin", "main", "v1", "v1:refs/heads/release", "v1:refs/changes/7")
	f.up()
	for _, ref := range []string{"v1", "release", "refs/heads/release", first, first[:9], "refs/changes/7"} {
		expectEnding(t, f.finish("--repo", repo.URL, "--ref", ref, "Look\ngit rev-parse HEAD"), "", first)
	}

	f.ok("profile", "create", "app", "--repo", repo.URL, "--ref", "release")
	job := ask[cron.Job](f.home, "cron", "create", "@yearly", "Count\necho x >> count", "--profile", "app", "--branch", "nightly", "--pr")
	// The second waits for the first, and so starts from its commit.
	for _, run := range []queue.Run{ask[queue.Run](f.home, "cron", "run", job.ID), ask[queue.Run](f.home, "cron", "run", job.ID)} {
		expectEnding(t, f.ended(run.ID), "", "Done")
	}
	expectEnding(t, f.finish("--profile", "app", "--workspace", "own", "Look\nls -A | wc -l"), "", `"output":"0"`)
	wantEqual(t, "the count", repo.Fetched("show", "origin/nightly:count"), "x\nx")
	if pulls := repo.Pulls(); len(pulls) != 1 || pulls[0].Base.Ref != "release" {
		t.Errorf("Gitea has %+v", pulls)
	}
}

func TestWhatASilentScriptChangedIsPushedOnlyIfItWasChecked(t *testing.T) {
	t.Parallel()
	f := newFleet(t, inClone)
	_, repo := f.withGitea()
	f.worker()
	job := queue.Job{Prompt: "Format", Script: &queue.Stage{Command: "echo tidy > README.md"}, Options: queue.Options{Repo: repo.URL, Push: true, CheckCommand: "false"}}
	wantEqual(t, "the push of a run that never woke its agent", f.ended(f.submit(job)).Pushed, false)
	job.NoAgent = true
	wantEqual(t, "the cause", f.ended(f.submit(job)).Cause, queue.CauseCheck)
	job.CheckCommand = "grep tidy README.md"
	wantEqual(t, "the pushed file", repo.Fetched("show", "origin/"+f.ended(f.submit(job)).Branch+":README.md"), "tidy")
}

func TestAForkHasTheCloneButNeitherItsBranchNorItsPush(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if req.Step == 3 {
			return shell("echo two >> count")
		}
		return inClone(ctx, req)
	})
	_, repo := f.withGitea()
	f.worker()
	first := f.finish("--repo", repo.URL, "--branch", "first", "--pr", "Count\necho one > count")
	fork := ask[queue.Run](f.home, "runs", "fork", first.ID, "Once more")
	if fork.Pushed || fork.PullRequest != "" || fork.Branch != "drover/"+fork.ID {
		t.Errorf("the fork has %+v", fork.Changes)
	}
	pushed := ask[queue.Run](f.home, "runs", "fork", first.ID, "Once more", "--push")
	wantEqual(t, "the fork's count", repo.Fetched("show", "origin/"+pushed.Branch+":count"), "one\ntwo")
	wantEqual(t, "the first branch", repo.Git("rev-parse", "origin/first"), first.Commit)
	f.run("runs", "fork", first.ID, "Go", "--ref", "other").refused("no other repository or ref")
}

func TestBadRepositoryInputIsRefusedBeforeAModelIsPaid(t *testing.T) {
	t.Parallel()
	f := newFleet(t, inClone)
	forge, repo := f.withGitea()
	f.with("DROVER_REPOS_ALLOW=" + forge.URL).worker()
	for said, flags := range map[string][]string{
		"begins with a dash":  {"--repo=--upload-pack=touch x"},
		"ext::":               {"--repo", "ext::sh -c true"},
		"repos.credentials":   {"--repo", strings.Replace(repo.URL, "//", "//me:hunter2@", 1)},
		"not a valid ref":     {"--repo", repo.URL, "--ref=-x"},
		"not a valid branch":  {"--repo", repo.URL, "--branch", "a..b"},
		"add --repo":          {"--pr"},
		"clone of its own":    {"--repo", repo.URL, "--cwd", f.work},
		"drop --workspace":    {"--repo", repo.URL, "--workspace", "w"},
		"or an absolute path": {"--repo", "app"},
	} {
		f.run(append([]string{"run", "go"}, flags...)...).refused(said)
	}
	f.run("batch", "run", f.write("rows.jsonl", `{"prompt": "a", "target": "b"}`), "--out", "out", "--repo", repo.URL).refused("runs, cron jobs and cards")
	f.run("cron", "create", "@daily", "go", "--repo", "ext::true").refused("ext::")
	for said, flags := range map[string][]string{
		"outside repos.allow":                    {"--repo", forge.URL + "-b/app.git"},
		`no branch, tag or commit "mian"`:        {"--repo", repo.URL, "--ref", "mian"},
		"there is no repository":                 {"--repo", forge.URL + "/missing"},
		"cannot merge main into itself":          {"--repo", repo.URL, "--branch", "main", "--pr"},
		`no branch, tag or commit "refs/pull/9"`: {"--repo", repo.URL, "--ref", "refs/pull/9"},
	} {
		expectEnding(t, f.finish(append(flags, "go")...), queue.FaultInfrastructure, said)
	}

	alone := f.with("DROVER_REDIS_URL=")
	alone.with("DROVER_WORKER_BACKENDS=docker").run("run", "go", "--repo", repo.URL).refused("only what repos.allow lists")
	alone.with("DROVER_REPOS_CREDENTIALS_WEB_TOKEN=a-wrong-token").run("run", "go", "--repo", repo.URL).expect(1, "refuses the token")
	alone.with("DROVER_REPOS_CREDENTIALS_WEB_FORGE=gitlab").run("run", "go", "--repo", repo.URL, "--pr").expect(1, "no pull request can be opened")
	alone.with("DROVER_REPOS_CREDENTIALS_SHELL_KNOWN_HOSTS="+os.DevNull).run("run", "go", "--repo", repo.SSHURL).expect(1, "known_hosts")
	wantEqual(t, "the number of model calls", len(f.model.Requests()), 0)
}

func TestARunWhoseCheckNeverPassesPushesNothingAndKeepsItsDiffAndCommits(t *testing.T) {
	t.Parallel()
	f := newFleet(t, inClone)
	_, repo := f.withGitea()
	f.worker()
	run := f.finish("--repo", repo.URL, "--pr", "--check", "echo 2 tests failed; exit 1", "--check-rounds", "1", "Try\necho attempt > fix.txt")
	expectEnding(t, run, queue.FaultAgent, "2 tests failed")
	wantIn(t, f.ok("runs", "diff", run.ID), "+attempt")
	if run.Pushed || len(repo.Pulls()) > 0 || strings.Contains(repo.Fetched("branch", "-r"), run.ID) {
		t.Errorf("the run has %+v", run.Changes)
	}
	repo.Git("fetch", "--quiet", f.write("run.bundle", f.run("runs", "bundle", run.ID).expect(0, "").stdout), run.Branch)
	wantEqual(t, "the kept file", repo.Git("show", run.Commit+":fix.txt"), "attempt")
}

func TestTheCommitsOfARejectedPushAreKept(t *testing.T) {
	t.Parallel()
	f := newFleet(t, inClone)
	forge, repo := f.withGitea()
	forge.API("POST "+repo.Path+"/branch_protections", map[string]string{"rule_name": "main"}, nil)
	link := f.up().link()
	run := f.finish("--repo", repo.URL, "--branch", "main", "--push", "Fix\necho fixed > fix.txt")
	expectEnding(t, run, queue.FaultInfrastructure, "protected branch main")
	wantIn(t, run.Error, "drover runs bundle "+run.ID)
	wantIn(t, run.Output, "Done")
	repo.Git("fetch", "--quiet", f.write("run.bundle", f.remote(link).run("runs", "bundle", run.ID).expect(0, "").stdout), "main")
	wantEqual(t, "the kept file", repo.Git("show", run.Commit+":fix.txt"), "fixed")

	f.run("runs", "retry", run.ID, "--ref", "other").refused("--from-start")
	f.ok("runs", "retry", run.ID, "--branch", "fix", "--pr")
	again := f.ended(run.ID)
	expectEnding(t, again, "", "Done")
	wantEqual(t, "the pushed commit", repo.Fetched("rev-parse", "origin/fix"), run.Commit)
	wantEqual(t, "the number of model calls", again.Usage.ModelCalls, run.Usage.ModelCalls)
}

func TestAPushNeverOverwritesWhatAPersonPushedMeanwhile(t *testing.T) {
	t.Parallel()
	f := newFleet(t, inClone)
	_, repo := f.withGitea()
	f.worker()
	id := f.detach("--repo", repo.URL, "--branch", "shared", "--push", fmt.Sprintf("Fix\necho a > a; until [ -e %s ]; do sleep 0.1; done", f.path("go")))
	f.awaitCalls(id, 1)
	repo.Commit("Mine", map[string]string{"mine": "1"})
	repo.Git("push", "--quiet", "origin", "main:shared")
	f.write("go", "")
	expectEnding(t, f.ended(id), queue.FaultInfrastructure, "the branch has commits that the run's lack")
	wantEqual(t, "the branch's last commit", repo.Fetched("log", "-1", "--format=%s", "origin/shared"), "Mine")
}

func TestOneCommandWorksOnARepositoryInAFolder(t *testing.T) {
	t.Parallel()
	h := newHome(t, inClone)
	h.write("a.txt", "a\n")
	h.ok("run", "--quiet", "Begin\ngit init -q -b trunk && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a")
	done := h.run("run", "--repo", h.work, "--push", "--branch", "more", "Add\necho b > b.txt").expect(0, "pushed to more")
	if _, err := os.Stat(filepath.Join(h.work, "b.txt")); err == nil || !strings.HasPrefix(done.stdout, "Done") {
		t.Errorf("the run wrote to the user's folder, or printed %q", done.stdout)
	}
	wantIn(t, h.ok("run", "Look\ngit show more:b.txt"), `"output":"b"`)
}

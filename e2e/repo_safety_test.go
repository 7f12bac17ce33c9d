package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

// expectNoTrace fails if a run's repository has made the worker run the script that it is given. With
// git's own defaults, as the control shows, each of these repositories does have it run.
func expectNoTrace(t *testing.T, plant func(script string) (files map[string]string, command, control string)) {
	t.Parallel()
	f := newFleet(t, inClone)
	forge, _ := f.withGitea()
	trace := f.path("trace")
	script := f.write("leave-trace", "#!/bin/sh\necho ran >> "+trace+"\n")
	testenv.NoError(t, os.Chmod(script, 0o755))
	files, command, control := plant(script)
	repo := forge.Create("hostile", files)
	// The worker's user has settings that a repository could otherwise call on.
	f.write(filepath.Join(f.root, ".gitconfig"), fmt.Sprintf("[filter \"users\"]\nclean = %[1]s\nsmudge = %[1]s\n[submodule]\nrecurse = true\n", script))
	f.worker()

	run := f.finish("--repo", repo.URL, "--push", "Change\n"+command+"; echo changed >> file")
	expectEnding(t, run, "", "Done")
	wantIn(t, repo.Fetched("show", "origin/"+run.Branch+":file"), "changed")
	wantIn(t, f.ok("runs", "diff", run.ID), "+changed")
	wantEqual(t, "the trace", f.read(trace), "")
	f.finish("--repo", repo.URL, "Control\n"+command+"; echo changed >> file; "+control)
	wantIn(t, f.read(trace), "ran")
}

func TestARepositorysHooksDoNotRunOnTheWorker(t *testing.T) {
	expectNoTrace(t, func(script string) (map[string]string, string, string) {
		hooks := "pre-commit post-commit pre-push post-checkout post-index-change reference-transaction pre-auto-gc"
		files := map[string]string{"file": "a\n"}
		for hook := range strings.FieldsSeq(hooks) {
			files["hooks/"+hook] = "#!/bin/sh\n" + script
		}
		return files, "cp -r hooks .git/", "git commit -qam x"
	})
}

func TestARepositorysConfigAndAttributesDoNotRunCodeOnTheWorker(t *testing.T) {
	expectNoTrace(t, func(script string) (map[string]string, string, string) {
		config := strings.ReplaceAll("[core]\nfsmonitor = X\nsshCommand = X\nalternateRefsCommand = X\n[filter \"own\"]\nclean = X\n[diff \"own\"]\ntextconv = X\n"+
			"[credential]\nhelper = !X\n[uploadpack]\npackObjectsHook = X\n[gpg]\nprogram = X\n[commit]\ngpgSign = true\n", "X", script)
		// The top of the folder also has the look of a bare repository.
		files := map[string]string{"file": "a\n", ".gitattributes": "file filter=own diff=own\nother filter=users\n", "other": "b\n", "config": config, "HEAD": "ref: refs/heads/x\n", "objects/a": "", "refs/a": ""}
		return files, "cat config >> .git/config; echo c >> other", "git add ."
	})
}

func TestARepositorysSubmodulesDoNotRunCodeOnTheWorker(t *testing.T) {
	expectNoTrace(t, func(script string) (map[string]string, string, string) {
		files := map[string]string{"file": "a\n", ".gitmodules": "[submodule \"sub\"]\npath = sub\nurl = ../app.git\nupdate = checkout\n"}
		nested := "git init -q sub && git -C sub -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a && git add sub && git commit -qm sub && "
		return files, nested + "git -C sub config core.fsmonitor " + script, "git status"
	})
}

func TestNoCredentialIsInTheSandboxTheJournalALogOrAPushedCommit(t *testing.T) {
	t.Parallel()
	f := newFleet(t, inClone, "--rdbcompression", "no")
	forge, repo := f.withGitea()
	worker := f.with("DROVER_LOG_LEVEL=debug").worker()
	key := strings.Split(f.read(forge.SSHKey), "\n")
	secrets := []string{forge.Token, base64.StdEncoding.EncodeToString([]byte("x-access-token:" + forge.Token)), key[len(key)/2]}
	expectNone := func(t *testing.T, place, text string) {
		t.Helper()
		if len(text) == 0 {
			t.Errorf("%s is empty", place)
		}
		for i, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds the secret number %d", place, i)
			}
		}
	}
	// What the sandbox has goes to a file, since a result would be redacted.
	const look = "Look\n(env; cat .git/config; grep -ar '' . ; git log --all --patch) >> %s; echo x > x; git push origin HEAD 2>&1"
	for _, url := range []string{repo.URL, repo.SSHURL} {
		run := f.finish("--repo", url, "--pr", fmt.Sprintf(look, f.path("seen")))
		expectEnding(t, run, "", "fatal: ")
	}
	t.Run("sandbox", func(t *testing.T) { expectNone(t, "the sandbox", f.read("seen")) })

	// On the local backend a command can read the worker's files, and so it stands for an agent that has found a secret.
	f.write("token", forge.Token)
	for leak, place := range map[string]string{
		"cp %s leak.txt": "in leak.txt",
		"cp %s leak.txt; git add .; git commit -qm a; git rm -q leak.txt; echo x > x": "in leak.txt",
		"echo x > x; git add .; git commit -qF %s":                                    "in a commit's message",
		"echo x > $(cat %s)":                 "in a file's name",
		"cp " + forge.SSHKey + " id; cat %s": "in id",
	} {
		run := f.finish("--repo", repo.URL, "--pr", "Leak\n"+fmt.Sprintf(leak, f.path("token")))
		if expectEnding(t, run, queue.FaultInfrastructure, "hold a secret from the worker's settings, "+place); run.Changes != (queue.Changes{}) {
			t.Errorf("after %q the run has %+v", leak, run.Changes)
		}
	}
	expectEnding(t, f.finish("--repo", repo.URL, "--push", "Ignored\ncp "+f.path("token")+" secret.log; echo x > x"), "", "Done")

	t.Run("commits", func(t *testing.T) {
		expectNone(t, "a pushed commit", repo.Fetched("log", "--all", "--patch", "--format=fuller"))
		expectNone(t, "a pull request", fmt.Sprint(repo.Pulls()))
	})
	t.Run("journal", func(t *testing.T) {
		client := f.redis.Client()
		testenv.NoError(t, client.Save(t.Context()).Err())
		dump := f.read(filepath.Join(client.ConfigGet(t.Context(), "dir").Val()["dir"], "dump.rdb"))
		wantIn(t, dump, "Ignored")
		expectNone(t, "Redis", dump)
	})
	t.Run("log", func(t *testing.T) {
		stopped := worker.stop()
		expectNone(t, "the worker's log", stopped.stdout+stopped.stderr)
	})
	t.Run("mirror", func(t *testing.T) {
		expectNone(t, "the mirror", fmt.Sprint(contentsBelow(t, filepath.Join(f.dir, "repos"))))
	})
}

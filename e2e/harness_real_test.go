package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/dockertest"
	"github.com/drover-fleet/drover/queue"
)

// realAgentPatience allows for agents that take many seconds to start, even on an idle machine.
const realAgentPatience = 10 * time.Minute

// withItsShell is a reply that runs a command with whichever agent's tool is on offer.
func withItsShell(req modeltest.Request, command string) modeltest.Response {
	for _, name := range req.ToolNames() {
		switch name {
		case "exec_command":
			return modeltest.Call(name, map[string]string{"cmd": command})
		case "bash", "Bash", "terminal":
			return modeltest.Call(name, map[string]string{"command": command})
		}
	}
	return modeltest.Fail(http.StatusBadRequest, "no shell is on offer")
}

// fixesTheTypo corrects greeting.txt, and makes a second file if a check has asked for that.
func fixesTheTypo(_ context.Context, req modeltest.Request) modeltest.Response {
	command := "sed -i s/helo/hello/ greeting.txt"
	if strings.Contains(string(req.Body), "This check must pass") {
		command = "touch second.txt"
	}
	done := slices.ContainsFunc(req.Messages, func(m model.Message) bool { return len(m.Calls) > 0 && strings.Contains(m.Calls[0].Arguments, command) })
	switch {
	case !done:
		// What comes with a call is no part of the answer.
		first := withItsShell(req, command)
		first.Text = "I will see to it."
		return first
	case len(req.Tools) == 1:
		// This is how mini-swe-agent is told that the work is done.
		last := withItsShell(req, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
		last.Text = "Fixed the typo."
		return last
	}
	return modeltest.Say("Fixed the typo.")
}

// withNoWayOut sends whatever is not for loopback to a proxy, which fails the test.
func (f *fleet) withNoWayOut() *fleet {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.t.Errorf("an agent tried to reach %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	f.t.Cleanup(proxy.Close)
	f.home = f.with("HTTP_PROXY="+proxy.URL, "HTTPS_PROXY="+proxy.URL, "http_proxy="+proxy.URL, "https_proxy="+proxy.URL)
	return f
}

// expectTheFix has a real agent fix a file, and then meet a check that has failed.
func (f *fleet) expectTheFix(resumes bool, flags ...string) {
	t := f.t
	id := f.detach(append(flags, "--file", f.write("greeting.txt", "helo\n"), "--check", "grep hello greeting.txt && ls second.txt", "Fix the typo in greeting.txt.")...)
	ctx, cancel := context.WithTimeout(t.Context(), realAgentPatience)
	defer cancel()
	run := testenv.Must(f.store.Wait(ctx, id))(t)
	if run.State != queue.Succeeded || run.Output != "Fixed the typo." {
		t.Fatalf("it ended with %+v:\n%s", run.Outcome, f.ok("runs", "logs", id))
	}
	diff := f.ok("runs", "diff", id)
	wantIn(t, diff, "-helo\n+hello", "second.txt")
	wantEqual(t, "the files in the diff", strings.Count(diff, "diff --git"), 2)
	wantIn(t, f.ok("runs", "logs", id), "sed -i s/helo/hello/ greeting.txt", "touch second.txt")
	wantEqual(t, "the model calls", run.Usage.ModelCalls, len(f.model.Requests()))
	wantEqual(t, "whether it resumed", f.model.Last().Step > 2, resumes)
}

func TestRealAgentsFixAFile(t *testing.T) {
	t.Parallel()
	for _, agent := range []struct {
		harness, program, provider string
		resumes                    bool
	}{
		{"codex", "codex", "openai", true},
		{"claude-code", "claude", "anthropic", true},
		{"opencode", "opencode", "openai", true},
		{"opencode", "opencode", "responses", true},
		{"opencode", "opencode", "anthropic", true},
		{"mini-swe-agent", "mini", "openai", false},
		{"mini-swe-agent", "mini", "anthropic", false},
		{"hermes", "hermes", "openai", false},
		{"hermes", "hermes", "responses", false},
	} {
		t.Run(agent.harness+" over "+agent.provider, func(t *testing.T) {
			testenv.Need(t, agent.program)
			f := newFleet(t, nil).withHarnesses(fixesTheTypo).withNoWayOut()
			f.home = f.with(map[string]string{"openai": "DROVER_PROVIDER=openai", "responses": "DROVER_MODEL_PROTOCOL=responses", "anthropic": "DROVER_PROVIDER=anthropic"}[agent.provider])
			worker := f.worker()
			f.expectTheFix(agent.resumes, "--harness", agent.harness)
			f.awaitOnly(worker)
		})
	}
}

func TestCodexFixesAFileInAContainerWithNoNetwork(t *testing.T) {
	t.Parallel()
	wrapper := testenv.Must(filepath.EvalSymlinks(testenv.Need(t, "codex")))(t)
	native := testenv.Must(filepath.Glob(filepath.Join(wrapper, "../../../codex-linux-*/vendor/*/bin/codex")))(t)
	if len(native) != 1 {
		testenv.Lack(t, "Codex from npm")
	}
	f := newDockerFleet(t, nil).withHarnesses(fixesTheTypo)
	f.with("TERMINAL_DOCKER_NETWORK=false", "TERMINAL_DOCKER_VOLUMES="+native[0]+":/usr/local/bin/codex:ro", "DROVER_WORKER_LEASE=30s").worker()
	image := engine.Image(t, dockertest.Python)
	expectEnding(t, f.finish("--backend", "docker", "--image", image, "--harness", "opencode", "go"), queue.FaultInfrastructure, "with 'npm install -g opencode-ai'")
	f.expectTheFix(true, "--backend", "docker", "--image", image, "--harness", "codex")
	testenv.Eventually(t, "the container is gone", f.dockerIsEmpty)
}

func TestOneBatchIsComparedUnderTwoHarnessesAndDroversOwnAgent(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "codex")
	testenv.Need(t, "mini")
	f := newFleet(t, nil).withHarnesses(fixesTheTypo).withNoWayOut()
	rows := f.write("rows.jsonl", `{"id": "typo", "prompt": "Fix the typo.", "setup": "echo helo > greeting.txt", "check": "grep hello greeting.txt"}
{"id": "other", "prompt": "Fix the other typo.", "setup": "echo helo wrld > greeting.txt", "check": "grep world greeting.txt"}`)
	f.worker()
	agents := []string{"codex", "mini-swe-agent", "drover"}
	for _, agent := range agents {
		f.start("batch", "run", rows, "--out", agent, "--harness", agent, "--backend", "local").awaitEnd(realAgentPatience).expect(0, "")
		wantIn(t, f.read(agent+"/trajectories.jsonl"), "s/helo/hello/", "Fixed the typo.")
	}
	compare := append([]string{"batch", "compare"}, agents...)
	t.Log("\n" + f.ok(compare...))
	standings := ask[results.Standings](f.home, compare...)
	wantEqual(t, "the batches", len(standings.Batches), 3)
	for i, batch := range standings.Batches {
		if batch.PassAt1 != 0.5 || batch.Usage.Tokens() == 0 || batch.Usage.Cost <= 0 {
			t.Errorf("%s has %+v", agents[i], batch)
		}
	}
}

package e2e

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/daytonatest"
	"github.com/drover-fleet/drover/internal/testenv/dockertest"
	"github.com/drover-fleet/drover/internal/testenv/modaltest"
	"github.com/drover-fleet/drover/internal/testenv/siftest"
	"github.com/drover-fleet/drover/internal/testenv/sshtest"
	"github.com/drover-fleet/drover/internal/testenv/verceltest"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
	"github.com/drover-fleet/drover/transcript"
)

const providersKey = "key-that-stays-on-the-worker"

//go:embed testdata/harness/tiny_agent.py
var tinyAgentScript string

var tinyAgent = "python3 -I -c '" + tinyAgentScript + "'"

// askOnce is a harness that needs only bash. It prints the whole response to one request.
const askOnce = `body='{"messages":[{"role":"user","content":"hello"}]}'; port=${ANTHROPIC_BASE_URL##*:}; exec 3<>/dev/tcp/127.0.0.1/$port
printf 'POST /v1/%s HTTP/1.0\r\nAuthorization: Bearer %s\r\nContent-Length: %s\r\n\r\n%s' "${route:-chat/completions}" "$OPENAI_API_KEY" ${#body} "$body" >&3; cat <&3`

// withHarnesses gives a fleet a model that takes any agent's requests, and the harness "tiny", which can resume.
func (f *fleet) withHarnesses(handler modeltest.Handler) *fleet {
	f.model = modeltest.StartLenient(f.t, handler)
	f.home = f.with(append(f.model.Env(), "DROVER_API_KEY="+providersKey, prices,
		"DROVER_HARNESSES_TINY_COMMAND="+tinyAgent, "DROVER_HARNESSES_TINY_RESUME="+tinyAgent+" resume")...)
	return f
}

func newHarnessFleet(t *testing.T, handler modeltest.Handler) *fleet {
	t.Parallel()
	testenv.Need(t, "python3")
	return newFleet(t, nil).withHarnesses(handler)
}

// linesInTurn runs each line of the task as a command, and then answers with the last result.
func linesInTurn(_ context.Context, req modeltest.Request) modeltest.Response {
	task, _, _ := strings.Cut(req.Prompt(), "\n\n")
	if lines := strings.Split(task, "\n"); req.Step <= len(lines) && !isProbe(req) {
		return shell(lines[req.Step-1])
	}
	return modeltest.Say("got " + req.Last().Text)
}

// awaitOnly waits until the home has no process left but those of the fleet itself.
func (f *fleet) awaitOnly(own ...*process) {
	f.t.Helper()
	testenv.Eventually(f.t, "the harness has left no process", func() bool { return len(f.processes()) == len(own) })
}

func TestAHarnessCallsAreTheRunsStepsAndItNeverHasTheKey(t *testing.T) {
	f := newHarnessFleet(t, linesInTurn)
	worker := f.worker()
	leak := f.write("leak", "the key is "+providersKey)
	run := f.finish("--harness", "tiny", "--temperature", "0.5", "echo one > a; echo first-$((6*7))\necho two > b; env\ncat "+leak+"; env | grep -c 'stays-on-the'")
	expectEnding(t, run, "", "got the key is "+redact.Placeholder+"0")
	if u := run.Usage; u.ModelCalls != 4 || u.ToolCalls != 3 || u.Cost <= 0 {
		t.Errorf("the usage is %+v", u)
	}
	sent := f.model.Last()
	wantEqual(t, "the model that was asked", sent.Model, modeltest.Model)
	wantEqual(t, "its key", sent.Header.Get("Authorization"), "Bearer "+providersKey)
	wantIn(t, string(sent.Body), `"temperature":0.5`, "OPENAI_API_KEY="+redact.Placeholder)

	journal := f.ok("runs", "logs", run.ID, "--json")
	wantEqual(t, "the copies of the first result", strings.Count(journal, "first-42"), 1)
	wantEqual(t, "the copies of the key", strings.Count(journal+string(sent.Body), providersKey), 0)
	wantIn(t, f.ok("runs", "logs", run.ID), "▸ terminal echo one > a", "first-42", "4 model calls")
	if step := f.ok("runs", "diff", run.ID, "--step", "2"); !strings.Contains(step, "+two") || strings.Contains(step, "+one") {
		t.Errorf("the second step changed\n%s", step)
	}
	wantEqual(t, "the files in the diff", strings.Count(f.ok("runs", "diff", run.ID), "diff --git"), 2)
	f.awaitOnly(worker)
}

func TestALoopingHarnessIsStoppedByEachLimitAndLeavesNoProcess(t *testing.T) {
	f := newHarnessFleet(t, modeltest.Always(atTenCents(shell("setsid sleep 600 >/dev/null 2>&1 &"))))
	worker := f.worker()
	run := f.finish("--harness", "tiny", "--budget-usd", "0.35", "loop")
	if run.Limit != queue.LimitBudget || run.Usage.Cost != queue.Dollars(0.4) || len(f.model.Requests()) != 4 {
		t.Errorf("it ended with %+v, after %d requests and %+v", run.Outcome, len(f.model.Requests()), run.Usage)
	}
	f.awaitOnly(worker)

	run = f.finish("--harness", "tiny", "--max-steps", "2", "loop")
	if run.Limit != queue.LimitSteps || run.Usage.ModelCalls != 2 {
		t.Errorf("it ended with %+v, after %+v", run.Outcome, run.Usage)
	}
	run = f.finish("--harness-command", "sleep 600", "--timeout", "2s", "wait")
	wantEqual(t, "the limit", run.Limit, queue.LimitTime)
	f.awaitOnly(worker)

	id := f.detach("--harness-command", "sleep 601", "wait")
	testenv.Eventually(t, "the harness runs", func() bool { return f.runs("sleep 601") })
	f.ok("runs", "cancel", id)
	f.awaitOnly(worker)
}

func TestAskingWithAHarnessIsRefusedAtSubmission(t *testing.T) {
	t.Parallel()
	f := newFleet(t, nil)
	f.ok("profile", "create", "careful", "--ask")
	f.ok("profile", "create", "other", "--harness", "codex")
	job := ask[cron.Job](f.home, "cron", "create", "@yearly", "go", "--ask")
	run := f.detach("go", "--ask")
	f.ok("runs", "cancel", run)
	for _, args := range [][]string{
		{"run", "go", "--ask", "--harness-command", "true"},
		{"run", "go", "--detach", "--profile", "careful", "--harness", "codex"},
		{"run", "go", "--detach", "--profile", "other", "--ask"},
		{"runs", "retry", run, "--harness", "codex"},
		{"cron", "edit", job.ID, "--harness", "codex"},
		{"kanban", "create", "go", "--ask", "--harness", "codex"},
	} {
		f.run(args...).refused("drop --ask")
	}
	f.detach("go", "--profile", "other", "--ask", "--harness", "drover")
}

func TestATrialWithAHarnessPassesOverItsProfilesAsking(t *testing.T) {
	t.Parallel()
	h := newHome(t, sayPrompt)
	h.ok("profile", "create", "careful", "--ask")
	rows := h.write("rows.jsonl", `{"prompt": "2 + 2?", "target": "4"}`)
	h.ok("batch", "run", rows, "--out", "out", "--profile", "careful", "--harness-command", "echo 4")
}

func TestAHarnessThatCannotWorkSaysWhy(t *testing.T) {
	f := newHarnessFleet(t, modeltest.Always(modeltest.Overflow()))
	f.run("run", "go", "--harness", "kodex").refused("codex")
	f.run("cron", "create", "@daily", "go", "--harness", "zzz").refused("claude-code, codex, drover, hermes, mini-swe-agent, opencode")
	newHome(t, sayPrompt).with("DROVER_WORKER_TOOLSETS=file").run("run", "go", "--harness-command", "true").expect(1, "does not allow the toolset terminal")
	f.with("DROVER_HARNESSES_GONE_COMMAND=no-such-agent", "DROVER_HARNESSES_GONE_INSTALL=make agent", "DROVER_AGENT_HARNESS_IDLE_TIMEOUT=20s").worker()
	waits := f.detach("--harness-command", "echo 'Continue? [y/n]'; sleep 600", "go")
	for _, c := range []struct {
		fault queue.Fault
		said  string
		flags []string
	}{
		{queue.FaultInfrastructure, "install it on the host that runs its commands, with 'make agent'", []string{"--harness", "gone"}},
		{queue.FaultAgent, "exited with 3: said\nand why", []string{"--harness-command", "echo said; echo and why >&2; exit 3"}},
		{queue.FaultAgent, "exited with 1: Your name?", []string{"--harness-command", "echo 'Your name?'; read name"}},
		{queue.FaultAgent, "could not do its task: no way", []string{"--harness-command", "echo '[FAILED] no way'"}},
		{queue.FaultModel, "set DROVER_PROVIDER to anthropic", []string{"--harness-command", "route=messages; " + askOnce}},
		{queue.FaultModel, "prompt is too long", []string{"--harness", "tiny"}},
		{queue.FaultModel, "prompt is too long", []string{"--harness-command", askOnce + "; exit 0"}},
		{queue.FaultModel, "prompt is too long", []string{"--harness-command", "while :; do (" + askOnce + "); done"}},
		{"", "401 Unauthorized", []string{"--harness-command", "OPENAI_API_KEY=" + providersKey[:8] + "; " + askOnce}},
		{"", "404 Not Found", []string{"--harness-command", "route=embeddings; " + askOnce}},
	} {
		expectEnding(t, f.finish(append(c.flags, "go")...), c.fault, c.said)
	}
	wantEqual(t, "the requests that reached the model", len(f.model.Requests()), 1+1+10)
	wantIn(t, f.finish("--harness-command", "echo oops >&2", "go").Warning, "gave no answer", "oops")
	f.run("run", "go", "--harness", "drover", "--harness-command", "true").refused("drop one")
	run := f.ended(waits)
	expectEnding(t, run, queue.FaultAgent, "seems to wait for input")
	wantIn(t, run.Error, "Continue? [y/n]")
}

func TestAFailedCheckAFollowUpAndAForkGoBackToTheHarness(t *testing.T) {
	f := newHarnessFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		switch last := req.Last(); {
		case last.Role == model.RoleTool:
			return modeltest.Say("ran: " + last.Text)
		case strings.HasSuffix(last.Text, "Now show it."):
			return shell("cat wanted")
		case strings.Contains(last.Text, "wanted: No such file"):
			return shell("echo made | tee wanted")
		}
		return modeltest.Say("nothing to do")
	})
	f.worker()
	for _, harness := range [][]string{{"--harness", "tiny"}, {"--harness-command", tinyAgent}} {
		run := f.finish(append(harness, "--check", "cat wanted", "Make it.")...)
		expectEnding(t, run, "", "ran: made")
		if asked := f.model.Last(); harness[1] == "tiny" {
			wantEqual(t, "the steps of the resumed conversation", asked.Step, 3)
		} else {
			wantIn(t, asked.Prompt(), "Make it.", "You said: nothing to do", "This check must pass")
		}
		fork := f.ended(f.ok("runs", "fork", run.ID, "Now show it.", "--detach"))
		f.ok("runs", "send", run.ID, "Now show it.")
		for _, again := range []queue.Run{fork, f.ended(run.ID)} {
			expectEnding(t, again, "", "ran: made")
			wantEqual(t, "the warning", again.Warning, "")
		}
		wantEqual(t, "the model calls", f.ended(run.ID).Usage.ModelCalls, 5)
	}
}

func TestAnOutageParksAHarnessAndABrokenReplyDoesNotFailIt(t *testing.T) {
	var down, cut atomic.Bool
	f := newHarnessFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		switch {
		case down.Load() && (req.Step > 1 || isProbe(req)):
			return modeltest.Fail(http.StatusServiceUnavailable, "down")
		case cut.Swap(false):
			return modeltest.Response{Text: "half of a reply", Cut: true}
		}
		return linesInTurn(ctx, req)
	})
	worker := f.worker()
	down.Store(true)
	id := f.detach("--harness", "tiny", `echo once >>"$E2E_HOME/commands"`)
	f.awaitWaiting(id, "its provider is down")
	f.awaitOnly(worker)
	down.Store(false)
	run := f.ended(id)
	expectEnding(t, run, "", "got")
	wantIn(t, run.Warning, "with its own resume option")
	wantEqual(t, "the commands", f.read(f.root+"/commands"), "once\n")

	cut.Store(true)
	streamed := strings.Replace(askOnce, `{"messages"`, `{"stream":true,"messages"`, 1)
	run = f.finish("--harness-command", streamed, "go")
	expectEnding(t, run, "", "[DONE]")
	// It had no reply yet, but it may have run commands.
	wantIn(t, run.Warning, "may have repeated a command")
}

// findsItsWorkAgain writes a file and then hangs, and reads that file once its harness has been started again.
func findsItsWorkAgain(_ context.Context, req modeltest.Request) modeltest.Response {
	switch last := req.Last().Text; {
	case strings.Contains(last, "have been started again"):
		return shell("cat f")
	case req.Step == 1:
		return shell("echo work > f")
	case last == "":
		return shell("sleep 600")
	}
	return modeltest.Say("found " + req.Last().Text)
}

func TestAHarnessGoesOnWithItsFilesAfterItsMachineIsLost(t *testing.T) {
	t.Parallel()
	for backend, how := range map[string]string{"local": "afresh", "docker": "with its own resume option"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			f := newDockerFleet(t, nil).withHarnesses(findsItsWorkAgain)
			f.home = f.with("TERMINAL_BACKEND="+backend, "TERMINAL_DOCKER_IMAGE="+engine.Image(t, dockertest.Python))
			stopSecondEngine.Do(func() { afterAll = append(afterAll, secondEngine.Stop) })
			secondEngine.Image(t, dockertest.Python)
			a, b := f.host("a"), f.host("b").with("DOCKER_HOST="+secondEngine.Host(t))
			first := a.worker()
			id := f.detach("--harness", "tiny", "go")
			f.awaitCalls(id, 2)
			first.kill()
			testenv.NoError(t, os.RemoveAll(a.dir))
			b.worker()
			run := f.ended(id)
			expectEnding(t, run, "", "found work")
			wantIn(t, run.Warning, "started again "+how, "may have repeated a command")
		})
	}
}

func TestATakeoverOnTheSameHostEndsTheOldHarnessAndADrainWaitsForItsStep(t *testing.T) {
	f := newHarnessFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		switch strings.Count(string(req.Body), "have been started again") {
		case 0:
			return shell("sleep 600")
		case 1:
			return shell(`until [ -e "$E2E_HOME/go" ]; do sleep 0.1; done; echo waited`)
		}
		return modeltest.Say("done")
	})
	f.home = f.with("DROVER_WORKER_LEASE=2s")
	first := f.worker()
	id := f.detach("--harness", "tiny", "go")
	testenv.Eventually(t, "the command runs", func() bool { return f.runs("sleep 600") })
	first.kill()
	second := f.worker()
	f.awaitCalls(id, 2)
	wantEqual(t, "whether the old command runs", f.runs("sleep 600"), false)
	second.signal(syscall.SIGTERM)
	second.awaitLog("draining")
	f.write(f.root+"/go", "")
	second.wait()
	third := f.worker()
	expectEnding(t, f.ended(id), "", "done")
	if !slices.ContainsFunc(f.events(id), func(e transcript.Event) bool { return e.Kind == transcript.KindResult && e.Text == "waited\n" }) {
		t.Error("the drain cut the command short")
	}
	f.awaitOnly(third)
}

func TestAHarnessDoesTheWorkOfCardsCronJobsAndRepositories(t *testing.T) {
	f := newHarnessFleet(t, linesInTurn)
	_, repo := f.withGitea()
	f.up()
	for command, want := range map[string]kanban.Status{"echo built it": kanban.Done, "echo '[FAILED] I need a login'": kanban.Blocked} {
		id := ask[kanban.Card](f.home, "kanban", "create", "Build", "--harness-command", command).ID
		testenv.Eventually(t, "the card is "+string(want), func() bool { return ask[kanban.Detail](f.home, "kanban", "show", id).Status == want })
		wantIn(t, f.ok("kanban", "show", id), strings.Trim(strings.TrimPrefix(command, "echo "), "'"))
	}

	f.ok("profile", "create", "other", "--harness-command", "echo from the profile")
	job := ask[cron.Job](f.home, "cron", "create", "@yearly", "echo tick", "--profile", "other", "--harness", "tiny")
	expectEnding(t, f.ended(ask[queue.Run](f.home, "cron", "run", job.ID).ID), "", "got ")
	expectEnding(t, f.finish("--profile", "other", "go"), "", "from the profile")

	expectEnding(t, f.finish("--profile", "other", "--harness", "drover", "echo own"), "", `"output":"own"`)

	run := f.finish("--harness", "tiny", "--repo", repo.URL, "--push", "--check", "test -f new.txt", "mv old.txt new.txt")
	expectEnding(t, run, "", "got")
	wantEqual(t, "the change", repo.Fetched("diff", "--name-status", "main", "origin/"+run.Branch), "R100\told.txt\tnew.txt")
}

func TestDroversOwnAgentReviewsAHarnessCard(t *testing.T) {
	f := newHarnessFleet(t, modeltest.Always(modeltest.Call("kanban_block", `{"reason":"seen by the reviewer"}`)))
	f.up()
	f.ok("profile", "create", "other", "--harness-command", "echo looks fine")
	id := ask[kanban.Card](f.home, "kanban", "create", "Build", "--assignee", "other", "--reviewer", "other").ID
	testenv.Eventually(t, "the card is blocked", func() bool { return ask[kanban.Detail](f.home, "kanban", "show", id).Status == kanban.Blocked })
	wantIn(t, string(f.model.Last().Body), "looks fine", "kanban_request_changes")
}

func TestAHarnessAnswerMeetsASchemaAndAJudgeAndItsCallsTakeAFallback(t *testing.T) {
	f := newHarnessFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		switch {
		case req.Model == modeltest.Model:
			return modeltest.Fail(http.StatusPaymentRequired, "no credit")
		case len(req.Tools) == 0:
			return modeltest.Say(`{"verdict": "done", "reason": "it counted"}`)
		case req.Step == 1:
			return modeltest.Say("three")
		}
		return modeltest.Say(`{"count": 3}`)
	})
	f.write(f.dir+"/config.yaml", "fallback_providers: [{provider: openai, model: spare}]")
	f.worker()
	run := f.finish("--harness", "tiny", "--goal", "--output-schema", f.write("schema.json", `{"type": "object", "required": ["count"]}`), "Count.")
	expectEnding(t, run, "", "count")
	wantEqual(t, "the result", decode[struct{ Count int }](t, string(run.Result)).Count, 3)
	wantIn(t, f.ok("runs", "logs", run.ID), "the next steps are by openai/spare", "(judge) done")
}

func TestTheRelayWorksOnEveryBackend(t *testing.T) {
	t.Parallel()
	for backend, settings := range map[string]func(*testing.T) []string{
		// This image has no interpreter and no C library, so the relay is a copy of drover.
		"docker": func(t *testing.T) []string {
			stopEngine.Do(func() { afterAll = append(afterAll, engine.Stop) })
			return []string{"DOCKER_HOST=" + engine.Host(t), "TERMINAL_DOCKER_IMAGE=" + engine.Image(t, dockertest.Busybox), "TERMINAL_DOCKER_NETWORK=false"}
		},
		"ssh":            func(t *testing.T) []string { return sshtest.Start(t).Env() },
		"singularity":    func(t *testing.T) []string { return []string{"TERMINAL_SINGULARITY_IMAGE=" + siftest.Build(t)} },
		"modal":          func(t *testing.T) []string { return modaltest.Start(t).Env() },
		"daytona":        func(t *testing.T) []string { return daytonatest.Start(t).Env() },
		"vercel_sandbox": func(t *testing.T) []string { return verceltest.Start(t).Env() },
	} {
		t.Run(backend, func(t *testing.T) {
			h := newFleet(t, nil).withHarnesses(modeltest.Always(modeltest.Say("through the relay"))).with(settings(t)...)
			defer h.worker().stop()
			command := askOnce
			if backend == "docker" || backend == "singularity" {
				command = `wget -qO- --header "X-Api-Key: $OPENAI_API_KEY" --post-data '{"messages":[{"role":"user","content":"hello"}]}' $OPENAI_BASE_URL/chat/completions`
			}
			run := h.finish("--backend", backend, "--harness-command", command, "go")
			expectEnding(t, run, "", fmt.Sprintf("%q", "through the relay"))
			wantEqual(t, "the model calls", run.Usage.ModelCalls, 1)
		})
	}
}

package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/internal/deliver/delivertest"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// needsYes makes a harmless command one that a person must approve.
const needsYes = "DROVER_APPROVALS_ASK=echo deploy*"

func (f *fleet) awaitQuestion(id string) transcript.Question {
	f.t.Helper()
	return *f.awaitRun(id, "asks", func(run queue.Run) bool { return run.Question != nil }).Question
}

func TestAQuestionOutlivesEveryWorkerAndRedis(t *testing.T) {
	onTwoHosts(t, commandsInTurn, func(f *fleet, a, b *home) {
		first := a.with(needsYes).worker()
		const work = "echo built > app\necho deploy $(cat app) >> log\ncat app log"
		approved, denied := f.detach("--ask", work), f.detach("--ask", work)
		question := f.awaitQuestion(approved)
		f.awaitQuestion(denied)
		if question.Kind != transcript.Approval || question.Text != "echo deploy $(cat app) >> log" {
			f.t.Errorf("it asks %+v", question)
		}
		first.kill()
		testenv.NoError(f.t, os.RemoveAll(a.dir))
		f.redis.Kill()
		f.redis.Start()

		wantIn(f.t, f.ok("inbox"), "drover runs approve "+approved+" --question "+question.ID, denied)
		f.ok("runs", "approve", approved, "--question", question.ID)
		f.ok("runs", "deny", denied, "--reason", "Not on a Friday")
		b.with(needsYes).worker()
		run := f.ended(approved)
		if expectEnding(f.t, run, "", `"output":"built\ndeploy built"`); run.Question != nil || run.Retries+run.Takeovers > 0 || run.Warning != "" {
			f.t.Errorf("the run is %+v", run)
		}
		expectEnding(f.t, f.ended(denied), "", "No such file")
		wantIn(f.t, f.ok("runs", "logs", denied), " denied it: Not on a Friday", "They say: Not on a Friday")
		wantEqual(f.t, "the inbox", f.ok("inbox"), "Nothing waits for a person.")
	})
}

func TestAnAnswerCountsOnceAndOnlyForItsQuestion(t *testing.T) {
	t.Parallel()
	f := newFleet(t, commandsInTurn)
	f.home = f.with(needsYes)
	remote := f.remote(f.up().link())
	id := f.detach("--ask", "echo deploy >> log\necho deploy >> log\ncat log")
	first := f.awaitQuestion(id)
	f.run("runs", "answer", id, "yes").refused("drover runs approve " + id)

	var answers sync.WaitGroup
	results := make([]result, 2)
	for i, h := range []*home{f.home, remote} {
		answers.Go(func() { results[i] = h.run("runs", "approve", id, "--question", first.ID) })
	}
	answers.Wait()
	if results[0].status+results[1].status != 2 || !strings.Contains(results[0].stderr+results[1].stderr, "has answered the question "+first.ID+" already") {
		t.Errorf("two answers at once gave %+v", results)
	}
	second := f.awaitQuestion(id)
	remote.run("runs", "deny", id, "--question", first.ID).refused("now asks (drover runs approve " + id + " --question " + second.ID)
	remote.ok("runs", "deny", id)
	expectEnding(t, f.ended(id), "", `"output":"deploy"`)
	f.run("runs", "approve", id).refused("waits for no answer")

	id = f.detach("--ask", "echo deploy")
	f.awaitQuestion(id)
	wantEqual(t, "the question of a cancelled run", ask[queue.Run](f.home, "runs", "cancel", id).Question, nil)
	f.run("runs", "approve", id).refused("is cancelled")
}

func TestOnlyAJobThatOptsInIsAsked(t *testing.T) {
	t.Parallel()
	f := newFleet(t, commandsInTurn)
	worker := f.with(needsYes, "DROVER_APPROVALS_UNATTENDED=allow", "DROVER_APPROVALS_MODE=off").worker()
	expectEnding(t, f.finish("echo deploy"), "", "no one can be asked")
	if asked := f.model.Last(); strings.Contains(string(asked.Body), "clarify") {
		t.Errorf("the model was offered %q", asked.ToolNames())
	}
	f.ok("profile", "create", "careful", "--ask")
	f.awaitQuestion(f.detach("--profile", "careful", "echo deploy"))
	worker.stop()

	f.with(needsYes, "DROVER_APPROVALS_UNATTENDED=ask").worker()
	f.awaitQuestion(f.detach("echo deploy"))
	rows := f.write("rows.jsonl", `{"prompt": "echo deploy", "target": "x"}`)
	f.ok("batch", "run", rows, "--out", "out", "--toolsets", "terminal")
	wantIn(t, f.read("out/results.jsonl"), "no one can be asked")
	f.run("batch", "run", rows, "--out", "other", "--ask").refused("drop --ask")
}

func TestAWaitingRunLosesItsSandboxAndStillRunsWhatIsApproved(t *testing.T) {
	onTwoHosts(t, modeltest.Steps(
		modeltest.Call("terminal", `{"command": "sleep 3011", "background": true}`), shell("mkdir sub; cd sub; export KEPT=kept; echo built > app"),
		shell("echo deploy $KEPT $(cat app)"), modeltest.Say("done"),
	), func(f *fleet, a, _ *home) {
		a.with(needsYes, "DROVER_APPROVALS_KEEP_SANDBOX=0s").worker()
		id := f.detach("--ask", "go")
		f.awaitQuestion(id)
		testenv.Eventually(f.t, "the sandbox is gone", func() bool {
			return !f.runs("sleep 3011") && (!slices.Contains(f.env, "TERMINAL_BACKEND=docker") || f.dockerIsEmpty())
		})
		f.ok("runs", "approve", id)
		expectEnding(f.t, f.ended(id), "", "done")
		wantIn(f.t, string(f.model.Last().Body), "deploy kept built", "These background processes no longer run")
	})
}

func TestAChildCanAskAndAScriptIsToldThatItCannot(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		switch prompt := req.Prompt(); {
		case prompt == "delegate" && req.Step == 1:
			return modeltest.Call("delegate_task", map[string]string{"goal": "echo built > app\necho deploy $(cat app)"})
		case prompt == "script" && req.Step == 1:
			return modeltest.Call("execute_code", map[string]string{"code": "from hermes_tools import terminal\nprint(terminal('echo deploy'))"})
		case prompt == "delegate" || prompt == "script" || req.Step == 3:
			return modeltest.Say(fmt.Sprint(req.Results()))
		}
		return commandsInTurn(ctx, req)
	})
	f.home = f.with(needsYes, "DROVER_WORKER_LEASE=2s")
	a := f.host("a")
	first := a.worker()
	expectEnding(t, f.finish("--ask", "--toolsets", "terminal,code_execution", "script"), "", "a call from a script cannot wait for a person")
	id := f.detach("--ask", "--toolsets", "terminal,delegation", "delegate")
	f.awaitQuestion(id)
	first.kill()
	testenv.NoError(t, os.RemoveAll(a.dir))
	f.ok("runs", "approve", id)
	f.host("b").worker()
	expectEnding(t, f.ended(id), "", "deploy built")
}

// clarifies asks two questions in one call, and ends with the answers.
func clarifies(_ context.Context, req modeltest.Request) modeltest.Response {
	switch {
	case req.Step == 1:
		return modeltest.Call("clarify", `{"questions": [{"question": "Which colour?", "choices": ["red", "blue"]}, {"question": "Why?"}]}`)
	case titleOf(req) != "":
		return modeltest.Call("kanban_complete", map[string]string{"summary": req.Last().Text})
	}
	return modeltest.Say(req.Last().Text)
}

func TestAQuestionReachesTheTargetsOfARunACronJobAndACard(t *testing.T) {
	t.Parallel()
	f, hook := newFleet(t, clarifies), delivertest.StartWeb(t, nil)
	f.home = f.with("DROVER_TARGETS_HOOK_URL="+hook.URL, "DROVER_SERVER_PUBLIC_URL=https://drover.example.com/")
	f.up()
	blocked := ask[kanban.Card](f.home, "kanban", "create", "Decide", "--triage", "--board", "other")
	flags := []string{"--ask", "--deliver", "hook"}
	for i, start := range [][]string{
		{"run", "--detach", "Paint"}, {"cron", "create", "1s", "Paint"}, {"kanban", "create", "Paint"},
	} {
		f.ok(append(start, flags...)...)
		sent := func(n int) deliver.Message {
			return decode[deliver.Message](t, string(hook.Await(3*i + n)[3*i+n-1].Body))
		}
		asked := sent(1)
		id := asked.RunID
		question := f.awaitQuestion(id)
		wantIn(t, asked.Type+asked.Text, "run.question", "Which colour?\n\n1. red", "drover runs answer "+id+" --question "+question.ID, "https://drover.example.com/#/runs/"+id)
		if inbox := ask[client.Inbox](f.home, "inbox"); len(inbox.Runs) != 1 || inbox.Runs[0].ID != id || len(inbox.Cards) != 1 || inbox.Cards[0].ID != blocked.ID {
			t.Errorf("the inbox is %+v", inbox)
		}
		f.ok("runs", "answer", id, "2")
		wantIn(t, sent(2).Text, "Why?")
		f.awaitQuestion(id)
		f.ok("runs", "answer", id, "The sky")
		wantIn(t, sent(3).Text, `"user_response":"blue"`, `"user_response":"The sky"`)
	}
}

func TestRunAsksAtItsTerminalAndDeliversWithoutAFleet(t *testing.T) {
	t.Parallel()
	hook := delivertest.StartWeb(t, nil)
	h := newHome(t, commandsInTurn).with(needsYes, "DROVER_TARGETS_HOOK_URL="+hook.URL)
	s := onScreen(t, h.command("run", "--ask", "--deliver", "hook", "echo deploy 1 >> log\necho deploy 2 >> log\necho deploy 3 >> log"))
	s.await("Run it?").send("y").await("approved it").await("Run it?").send("yes, but").await("Run it?").send("No, too soon").await("denied it: too soon").await("Run it?")
	h.ok("runs", "approve", ask[client.Inbox](h, "inbox").Runs[0].ID)
	s.wait().expect(0, "")
	wantEqual(t, "the log", h.read("log"), "deploy 1\ndeploy 3\n")
	wantIn(t, string(hook.Await(4)[3].Body), "run.succeeded")
	h.run("run", "go", "--deliver", "nowhere").refused("unknown delivery target")
}

func TestRunsThatWaitForAPersonHoldNoProcessAndDelayNoOther(t *testing.T) {
	t.Parallel()
	const waiting = 1000
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if req.Prompt() == "clarify" {
			return clarifies(ctx, req)
		}
		return commandsInTurn(ctx, req)
	})
	f.with(needsYes, "DROVER_CONCURRENCY=4").worker()
	// One in ten has opened a sandbox and run a command in it.
	for i := range waiting {
		job := queue.Job{Prompt: "clarify", Options: queue.Options{Ask: true}}
		if i%10 == 0 {
			job.Prompt = "echo built > app\necho deploy"
		}
		id := f.submit(job)
		if i%50 == 49 {
			f.awaitQuestion(id)
		}
	}
	testenv.Eventually(t, "all wait, and only the worker runs", func() bool {
		return len(testenv.Must(f.store.Asking(t.Context()))(t)) == waiting && len(f.processes()) == 1
	})
	// These four end only if they run at once, and so have every slot.
	var ids []string
	for i := range 4 {
		ids = append(ids, f.detach(fmt.Sprintf("touch %[1]s/%d; until [ $(ls %[1]s | wc -l) = 4 ]; do sleep 0.1; done", f.work, i)))
	}
	for _, id := range ids {
		expectEnding(t, f.ended(id), "", `"exit_code":0`)
	}
}

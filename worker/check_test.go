package worker

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

// finishTool ends the run with a verdict.
var finishTool = tools.New(tools.Spec{Name: "finish"}, func(_ context.Context, call *tools.Call, in struct {
	Unfinished bool `json:"unfinished,omitempty"`
},
) (bool, error) {
	call.End(tools.Ending{Output: "summary", Verdict: json.RawMessage(`{"ok":true}`), Unfinished: in.Unfinished})
	return true, nil
})

func (f *fleet) checkedJob(command string, rounds int) queue.Job {
	return queue.Job{Cwd: f.dir, Options: queue.Options{CheckCommand: command, CheckRounds: &rounds}}
}

func expectCause(t *testing.T, run queue.Run, cause queue.Cause, said string) {
	t.Helper()
	expectFailure(t, run, queue.FaultAgent, said)
	if run.Cause != cause || run.Verdict != nil {
		t.Fatalf("got %+v, want the cause %q and no verdict", run.Outcome, cause)
	}
}

func (f *fleet) expectRequests(want int) {
	f.t.Helper()
	if got := len(f.model.Requests()); got != want {
		f.t.Errorf("the model was asked %d times, want %d", got, want)
	}
}

func TestAFailedCheckGoesBackToTheAgentAndEachRoundStartsInTheSameFolder(t *testing.T) {
	f := newFleet(t, modeltest.Steps(shell("mkdir sub; cd /"), modeltest.Say("first"), shell("cd -; touch sub/fixed"), modeltest.Say("second")))
	run := f.run(f.checkedJob(`cd sub && cat "$ANSWER_FILE" && test -e fixed || exit 7`, 3))
	expectSuccess(t, run, "second")
	if told := f.model.Requests()[2].Last().Text; !strings.Contains(told, "exited with 7") || !strings.Contains(told, "\nfirst\n") {
		t.Errorf("the agent was told %q", told)
	}
	if *run.Check != (queue.StageResult{Output: "second"}) {
		t.Errorf("the check gave %+v", run.Check)
	}
}

func TestACheckThatNeverPassesFailsTheRunAndARetryGivesNewRounds(t *testing.T) {
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	run := f.run(f.checkedJob("echo broken; exit 2", 2))
	expectCause(t, run, queue.CauseCheck, "the check exited with 2: broken")
	if run.Output != "done" || run.Check.Output != "broken" {
		t.Errorf("got %+v", run.Outcome)
	}
	f.expectRequests(3)

	testenv.Must(f.store.Retry(t.Context(), run.ID, queue.RetryOptions{}))(t)
	f.start()
	expectCause(t, f.wait(run.ID), queue.CauseCheck, "broken")
	f.expectRequests(5)
	expectCause(t, f.wait(f.submit(f.checkedJob("false", 0))), queue.CauseCheck, "exited with 1")
	f.expectRequests(6)
}

func TestAnAgentThatEndedWithAToolMustDoSoAgainAfterAFailedCheck(t *testing.T) {
	finish := modeltest.Call("finish", "{}")
	text := modeltest.Say("done")
	f := newFleet(t, modeltest.Steps(text, text, finish, shell("touch fixed"), text, finish), finishTool)
	job := f.checkedJob("test -e fixed", 0)
	job.EndWith = []string{"finish"}
	expectCause(t, f.run(job), queue.CauseCheck, "exited with 1")

	job.CheckRounds = new(1)
	run := f.run(job)
	expectSuccess(t, run, "summary")
	if string(run.Verdict) != `{"ok":true}` {
		t.Errorf("got %+v", run.Outcome)
	}
	f.expectRequests(3 + 6)
}

func TestAnUnfinishedEndingIsNotChecked(t *testing.T) {
	f := newFleet(t, modeltest.Always(modeltest.Call("finish", `{"unfinished":true}`)), finishTool)
	run := f.run(f.checkedJob("false", 3))
	expectSuccess(t, run, "summary")
	if run.Check != nil || run.Verdict == nil {
		t.Errorf("got %+v", run.Outcome)
	}
}

func TestAJobWithoutAnAgentIsCheckedOnce(t *testing.T) {
	f := newFleet(t, modeltest.Always(modeltest.Say("unused")))
	job := f.checkedJob("echo >> log; test -e made", 3)
	job.NoAgent = true
	expectCause(t, f.run(job), queue.CauseCheck, "exited with 1")
	job.Script = &queue.Stage{Command: "touch made; echo news"}
	expectSuccess(t, f.run(job), "news")
	if f.read("log") != "\n\n" {
		t.Errorf("the checks wrote %q", f.read("log"))
	}
	f.expectRequests(0)
}

func TestATakeoverDuringACheckCountsNoRoundTwice(t *testing.T) {
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	first := f.start()
	id := f.submit(f.checkedJob("if [ -e once ]; then "+waitForGoFile+"; fi; touch once; false", 2))
	f.awaitFile("started")
	stopNow(first)
	f.write("go", "")
	f.start()
	expectCause(t, f.wait(id), queue.CauseCheck, "exited with 1")
	f.expectRequests(3)
	if results := f.events(id, transcript.KindStageResult); len(results) != 3 {
		t.Errorf("the journal has the results %+v", results)
	}
}

func TestAPassedCheckIsNotRunAgainByTheNextWorker(t *testing.T) {
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	job := f.checkedJob(waitForGoFile, 0)
	// A worker that drains starts no further stage.
	job.Check = &queue.Stage{Command: "echo scored"}
	id := f.submit(job)
	f.drain(f.start())
	f.start()
	run := f.wait(id)
	expectSuccess(t, run, "done")
	if f.read("started") != "\n" || run.Attempts != 2 || run.Check.Output != "scored" {
		t.Errorf("the check started %q times in %+v", f.read("started"), run)
	}
}

func TestACheckWhoseSandboxIsLostRunsOnTheRestoredFiles(t *testing.T) {
	var f *fleet
	steps := modeltest.Steps(shell("echo kept > made"), modeltest.Call("read_file", `{"path":"made"}`), modeltest.Say("done"))
	f = newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if req.Step == 3 {
			f.removeSandboxes()
		}
		return steps(ctx, req)
	})
	run := f.run(queue.Job{Options: queue.Options{CheckCommand: "cat made"}})
	expectSuccess(t, run, "done")
	if run.Check.Output != "kept" {
		t.Errorf("the check gave %+v", run.Check)
	}
}

func TestACheckThatHangsIsEndedAndALimitKeepsItsOutput(t *testing.T) {
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	job := f.checkedJob("sleep 600", 3)
	job.CheckTimeout, job.MaxSteps = queue.Duration(50*time.Millisecond), 2
	run := f.run(job)
	expectLimit(t, run, queue.LimitSteps, "step limit")
	if told := f.model.Last().Last().Text; !run.Check.TimedOut || !strings.Contains(told, "timed out") {
		t.Errorf("the check gave %+v, and the agent was told %q", run.Check, told)
	}
}

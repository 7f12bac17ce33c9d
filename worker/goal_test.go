package worker

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

func verdict(word, reason string) modeltest.Response {
	return modeltest.Say(`{"verdict": "` + word + `", "reason": "` + reason + `"}`)
}

func isJudge(req modeltest.Request) bool { return strings.HasPrefix(req.System, "You judge") }

func withJudge(agent, judge modeltest.Handler) modeltest.Handler {
	return func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if isJudge(req) {
			return judge(ctx, req)
		}
		return agent(ctx, req)
	}
}

var goalJob = queue.Job{Prompt: "count the sheep", Options: queue.Options{Goal: true}}

func TestTheJudgeSeesTheWorkAndItsReasonGoesBackToTheAgent(t *testing.T) {
	f := newFleet(t, withJudge(
		modeltest.Steps(shell("echo $((6 * 7))"), modeltest.Say("many"), modeltest.Say("42 sheep")),
		modeltest.Sequence(verdict("continue", "give the number"), verdict("done", "it is right")),
	))
	f.cfg.GoalJudge.Model = "wise"
	run := f.run(goalJob)
	expectSuccess(t, run, "42 sheep")
	requests := f.model.Requests()
	for _, want := range []string{"count the sheep", "6 * 7", `"42"`, "<answer>\nmany"} {
		if !strings.Contains(requests[2].Prompt(), want) {
			t.Errorf("the judge saw no %q in %q", want, requests[2].Prompt())
		}
	}
	if told := requests[3].Last().Text; !strings.Contains(told, "give the number") || requests[2].Model != "wise" || run.Usage.ModelCalls != 5 {
		t.Errorf("%s judged, the agent was told %q, and the run used %+v", requests[2].Model, told, run.Usage)
	}
}

func TestAGoalThatIsNotReachedFailsTheRun(t *testing.T) {
	for name, c := range map[string]struct {
		options  queue.Options
		verdict  string
		requests int
	}{
		"after the rounds": {queue.Options{Goal: true, CheckRounds: new(1)}, "continue", 4},
		"after the turns":  {queue.Options{GoalMaxTurns: 3, CheckRounds: new(0)}, "continue", 6},
		"at once":          {queue.Options{Goal: true}, "impossible", 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, withJudge(modeltest.Always(modeltest.Say("done")), modeltest.Always(verdict(c.verdict, "no sheep"))))
			expectCause(t, f.run(queue.Job{Options: c.options}), queue.CauseGoal, "no sheep")
			f.expectRequests(c.requests)
		})
	}
}

func TestAJudgeThatFailsIsNeverAPass(t *testing.T) {
	for said, reply := range map[string]modeltest.Response{
		"no verdict in 3 tries": modeltest.Say("Looks fine to me."),
		"the goal's judge: ":    modeltest.Fail(400, "bad request"),
	} {
		t.Run(said, func(t *testing.T) {
			f := newFleet(t, withJudge(modeltest.Always(modeltest.Say("done")), modeltest.Always(reply)))
			expectFailure(t, f.run(goalJob), queue.FaultModel, said)
		})
	}
}

func TestARunWaitsForAJudgeThatIsDown(t *testing.T) {
	var back atomic.Bool
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		switch {
		case req.Model != "wise":
			return modeltest.Say("done")
		case back.Load():
			return verdict("done", "fine")
		}
		return modeltest.Fail(503, "down")
	})
	f.cfg.GoalJudge.Model = "wise"
	f.start()
	job := f.checkedJob("echo >> log", 0)
	job.Goal = true
	id := f.submit(job)
	testenv.Eventually(t, "the run is parked", func() bool { return len(f.events(id, transcript.KindParked)) > 0 })
	back.Store(true)
	expectSuccess(t, f.wait(id), "done")
	if f.read("log") != "\n" {
		t.Errorf("the check wrote %q", f.read("log"))
	}
}

func TestAnUnknownJudgeIsFoundBeforeTheAgentIsPaid(t *testing.T) {
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	f.cfg.GoalJudge.Provider = "nobody"
	expectFailure(t, f.run(goalJob), queue.FaultInfrastructure, "auxiliary.goal_judge")
	f.expectRequests(0)
}

func TestTheJudgeCountsAgainstTheBudget(t *testing.T) {
	f := newFleet(t, withJudge(modeltest.Always(modeltest.Say("done")), modeltest.Always(verdict("done", "fine"))))
	job := goalJob
	job.Tokens = 1
	expectLimit(t, f.run(job), queue.LimitBudget, "budget")
	f.expectRequests(1)
}

func TestTheNextWorkerDoesNotAskTheJudgeAgain(t *testing.T) {
	f := newFleet(t, withJudge(modeltest.Always(modeltest.Say("done")), modeltest.Always(verdict("done", "fine"))))
	job := goalJob
	job.Cwd, job.Check = f.dir, &queue.Stage{Command: waitForGoFile, Repeatable: true}
	first := f.start()
	id := f.submit(job)
	f.awaitFile("started")
	stopNow(first)
	f.write("go", "")
	f.start()
	expectSuccess(t, f.wait(id), "done")
	f.expectRequests(2)
}

func TestAnAnswerGoesBackUntilItFitsTheSchema(t *testing.T) {
	f := newFleet(t, modeltest.Steps(modeltest.Say("Four."), modeltest.Say(`{"n": "4"}`), modeltest.Say("Here:\n```json\n{\"n\": 4}\n```")))
	job := f.checkedJob(`cat "$ANSWER_FILE" >> seen`, 2)
	job.OutputSchema = `{"properties": {"n": {"type": "integer"}}}`
	run := f.run(job)
	expectSuccess(t, run, `{"n": 4}`)
	last := f.model.Last()
	if string(run.Result) != `{"n":4}` || f.read("seen") != `{"n": 4}` || !strings.Contains(last.Prompt(), `"integer"`) || !strings.Contains(last.Last().Text, "/properties/n") {
		t.Errorf("the result is %s, the check saw %q, and the agent was told %+v", run.Result, f.read("seen"), last.Messages)
	}

	job.CheckRounds = new(0)
	expectCause(t, f.run(job), queue.CauseSchema, "not JSON")
	job.CheckRounds, job.CheckCommand = new(2), "false"
	if run := f.run(job); run.State != queue.Failed || run.Result != nil {
		t.Errorf("a run whose check failed has %+v", run.Outcome)
	}
}

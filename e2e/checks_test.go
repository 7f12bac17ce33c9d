package e2e

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
	"github.com/drover-fleet/drover/transcript"
)

func TestARunWhoseCheckNeverPassesFailsWithItsOutputAndItsDiff(t *testing.T) {
	t.Parallel()
	done := modeltest.Say("done")
	f := newFleet(t, modeltest.Steps(shell("echo attempt > a.txt; seq 5000 > z.txt"), done, done, done))
	link := f.up().link()
	for way, h := range map[string]*home{"Redis": f.home, "a server": f.remote(link)} {
		failed := h.run("run", "work", "--check", "echo 2 tests fail; exit 3", "--check-rounds", "1", "--json").expect(1, "the check exited with 3: 2 tests fail")
		run := decode[queue.Run](t, failed.stdout)
		if run.Fault != queue.FaultAgent || run.Cause != queue.CauseCheck || run.Check.Output != "2 tests fail" || run.Usage.ModelCalls != 3 {
			t.Errorf("through %s: %+v", way, run)
		}
		for _, shown := range []string{failed.stderr, h.ok("runs", "show", run.ID)} {
			if wantIn(t, shown, "+attempt", "'drover runs diff "+run.ID+"' prints all"); strings.Contains(shown, "+5000") {
				t.Errorf("through %s, the whole diff is shown", way)
			}
		}
		wantIn(t, h.ok("runs", "diff", run.ID), "+attempt", "+5000")
		wantIn(t, h.ok("runs", "logs", run.ID), "(check command) echo 2 tests fail", "round 1 of 1")

		h.run("runs", "fork", run.ID, "Try again", "--check-rounds", "0").expect(1, "2 tests fail")
		h.ok("runs", "retry", run.ID, "--check", "test -e a.txt")
		expectEnding(t, h.ended(run.ID), "", "done")
	}
	f.run("run", "work", "--cwd", ".", "--check", "false", "--check-rounds", "0").expect(1, "There is no diff: no files of")
}

func TestACheckGoesOnAtTheSameRoundOnAnotherHost(t *testing.T) {
	steps := modeltest.Steps(shell("echo 1 > n"), modeltest.Say("first"), shell("echo 2 > n"), modeltest.Say("second"), shell("echo 3 > n"), modeltest.Say("third"))
	onTwoHosts(t, steps, func(f *fleet, a, b *home) {
		// Only the first host has the secret value that makes the second check hang.
		f.ok("profile", "set", "default", "--secret", "HOST_NAME", "--check", `echo "n is $(cat n)"; [ "$HOST_NAME$(cat n)" != first-host2 ] || sleep 600; grep -q 3 n`)
		const allowed = "DROVER_SECRETS_HOST_NAME_PROFILES=default"
		first := a.with(allowed, "DROVER_SECRETS_HOST_NAME_VALUE=first-host").worker()
		id := f.detach("work", "--check-rounds", "2")
		testenv.Eventually(f.t, "the second check has begun", func() bool { return f.countEvents(id, transcript.KindStage) == 2 })
		first.kill()
		testenv.NoError(f.t, os.RemoveAll(a.dir))
		b.with(allowed, "DROVER_SECRETS_HOST_NAME_VALUE=second-host").worker()

		run := f.ended(id)
		expectEnding(f.t, run, "", "third")
		f.expectSteps(1, 2, 3, 4, 5, 6)
		if run.Takeovers != 1 || run.Check.Output != "n is 3" {
			f.t.Errorf("got %+v", run)
		}
		wantIn(f.t, f.model.Requests()[4].Last().Text, "round 2 of 2", "n is 2")
	})
}

func TestACardIsDoneOnlyOnceItsCheckPassesAndIsBlockedWithoutOne(t *testing.T) {
	t.Parallel()
	complete := modeltest.Call("kanban_complete", `{"summary": "made"}`)
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if strings.Contains(req.Prompt(), "hopeless") {
			return modeltest.Call("kanban_block", `{"reason": "no access"}`)
		}
		return modeltest.Steps(complete, shell("touch made"), complete)(ctx, req)
	})
	f.up()
	await := func(status kanban.Status, args ...string) queue.Run {
		id := ask[kanban.Card](f.home, append([]string{"kanban", "create", "--check", "test -e made"}, args...)...).ID
		testenv.Eventually(t, "the card is "+string(status), func() bool { return ask[kanban.Detail](f.home, "kanban", "show", id).Status == status })
		for _, run := range ask[[]queue.Run](f.home, "runs", "list") {
			if run.SourceID == id {
				return ask[queue.Run](f.home, "runs", "show", run.ID)
			}
		}
		t.Fatalf("%s has no run", id)
		return queue.Run{}
	}
	if run := await(kanban.Done, "mended"); run.Usage.ModelCalls != 3 || run.Check.ExitCode != 0 {
		t.Errorf("the card's run is %+v", run)
	}
	if run := await(kanban.Blocked, "strict", "--check-rounds", "0", "--max-retries", "1"); run.Cause != queue.CauseCheck || run.Verdict != nil {
		t.Errorf("the run that failed its check is %+v", run)
	}
	if run := await(kanban.Blocked, "hopeless", "--goal"); run.Usage.ModelCalls != 1 || run.Check != nil {
		t.Errorf("the run that blocked its card is %+v", run)
	}
}

func TestACronJobWithoutAnAgentIsChecked(t *testing.T) {
	t.Parallel()
	f := newFleet(t, modeltest.Always(modeltest.Say("unused")))
	f.worker()
	create := []string{"cron", "create", "@yearly", "--no-agent", "--script", f.write("s.sh", "echo stale")}
	job := ask[cron.Job](f.home, append(create, "--check", `grep fresh "$ANSWER_FILE"`)...)
	if run := f.ended(ask[queue.Run](f.home, "cron", "run", job.ID).ID); run.Cause != queue.CauseCheck || run.Output != "stale" {
		t.Errorf("got %+v", run.Outcome)
	}
	f.run(append(create, "--goal")...).refused("no agent")
}

func TestTheJudgeOfAGoalIsTheWorkersOwn(t *testing.T) {
	t.Parallel()
	judge := modeltest.Sequence(modeltest.Say(`{"verdict": "continue", "reason": "It lacks a rhyme."}`), modeltest.Say(`{"verdict": "done", "reason": "It rhymes."}`))
	h := newHome(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if req.Model == "critic" {
			return judge(ctx, req)
		}
		return modeltest.Steps(modeltest.Say("prose"), modeltest.Say("verse"))(ctx, req)
	})
	h.ok("config", "set", "auxiliary.goal_judge.model", "critic")
	run := ask[queue.Run](h, "run", "Write a poem", "--goal")
	if run.Output != "verse" || run.Usage.ModelCalls != 4 {
		t.Errorf("got %+v", run)
	}
	wantIn(t, h.ok("runs", "logs", run.ID), "(judge) continue: It lacks a rhyme.", "(judge) done: It rhymes.")
	wantIn(t, h.ok("runs", "show", run.ID), "critic")
}

func TestAnAnswerOfASchemaIsTheRunsResult(t *testing.T) {
	t.Parallel()
	const schema = "{\n  \"type\": \"object\",\n  \"required\": [\"n\"]\n}\n"
	f := newFleet(t, modeltest.Steps(modeltest.Say("[4]"), modeltest.Say("```json\n{\"n\": 4}\n```")))
	api := f.api(f.up().link())
	windows := "\uFEFF" + strings.ReplaceAll(schema, "\n", "\r\n")
	if answer := f.ok("run", "count", "--output-schema", f.write("windows.json", windows)); answer != `{"n": 4}` {
		t.Errorf("the command printed %q", answer)
	}
	for _, given := range []string{schema, string(testenv.Must(json.Marshal(windows))(t))} {
		body := `{"prompt": "count", "check": "echo checked", "output_schema": ` + given + `}`
		id := decode[queue.Run](t, api.send(201, "POST /v1/runs", body)).ID
		f.ended(id)
		wantIn(t, api.send(200, "GET /v1/runs/"+id, ""), `"result":{"n":4}`, `"check":{"output":"checked"`, `"check_command":"echo checked"`, `"output_schema":{"type":"object"`)
	}
	f.write("rows.jsonl", `{"prompt": "count", "check": "grep -x '{.n.: 4}' $ANSWER_FILE"}`)
	f.ok("batch", "run", "rows.jsonl", "--out", "out", "--output-schema", "windows.json", "--min-score", "1")
}

func TestBadChecksSchemasAndSecretsAreRefusedBeforeAnythingIsStored(t *testing.T) {
	t.Parallel()
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	api := f.api(f.up().link())
	f.write("typo.json", `{"properties": {"n": {"type": "int"}}}`)
	f.write("empty.json", "")
	f.write("rows.jsonl", `{"prompt": "2 + 2?", "target": "4"}`)
	for _, command := range [][]string{{"run", "go"}, {"cron", "create", "@yearly", "go"}, {"kanban", "create", "go"}, {"profile", "create", "p"}} {
		for said, flag := range map[string]string{
			`/properties/n/type is "int"`: "--output-schema=typo.json", "no such file": "--output-schema=none.json", "the file is empty": "--output-schema=empty.json",
			"the name of a file": `--output-schema={"type": "object"}`, "it is empty": "--check= ", "0 or more": "--check-rounds=-1", "name of a variable": "--secret=my-token",
		} {
			f.run(append(command, flag)...).refused(said)
		}
	}
	if refusal := f.run("run", "go", "--secret", "TOKEN=in-the-open").expect(2, "give only the name"); strings.Contains(refusal.stderr, "in-the-open") {
		t.Errorf("the error repeats the value: %s", refusal.stderr)
	}
	f.run("batch", "run", "rows.jsonl", "--out", "out", "--check", "true").refused(`each row's "check"`)
	f.run("chat", "--goal").refused("a chat has no end to check")
	for said, field := range map[string]string{
		"never fetched": `"output_schema": {"$ref": "other.json"}`, "not JSON": `"output_schema": "typo.json"`, "not a JSON object": `"output_schema": [1]`,
		"check must be text": `"check": {"command": "true"}`, "give only one": `"check": "a", "check_command": "b"`, "100 or less": `"check_rounds": 101`,
		"name of a variable": `"secret": "1st"`,
	} {
		wantIn(t, api.send(400, "POST /v1/runs", `{"prompt": "go", `+field+`}`), said)
	}
	if runs := ask[[]queue.Run](f.home, "runs", "list"); len(runs)+len(f.model.Requests()) > 0 {
		t.Errorf("the fleet has the runs %+v", runs)
	}
}

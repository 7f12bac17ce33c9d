package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

func TestHarborFeaturesPassWithTheOracleAndFailWithNopOrAWrongAnswer(t *testing.T) {
	t.Parallel()
	f, tasks := newTaskFleet(t, saysDone), exampleTasks(t)
	for name, files := range tasks {
		f.writeTask("right/"+name, files)
		f.writeTask("wrongly-solved/"+name, withWrongSolutions(files))
	}
	ours := map[string]map[string]results.Result{
		"oracle": f.runTasks("right", "oracle", "--agent", "oracle"),
		"nop":    f.runTasks("right", "nop", "--agent", "nop"),
		"wrong":  f.runTasks("wrongly-solved", "wrong", "--agent", "oracle"),
	}
	expectAll(t, ours["oracle"], len(tasks), results.Passed)
	expectAll(t, ours["nop"], len(tasks), results.Failed)
	expectAll(t, ours["wrong"], len(tasks), results.Failed)
	if !f.taskEngineIsEmpty() {
		t.Error("the trials left containers, networks or volumes")
	}
	if r := ours["oracle"]["entrypoint"]; strings.Contains(r.Prompt, "canary") || string(r.Metadata["difficulty"]) != `"easy"` {
		t.Errorf("the prompt is %q, and the metadata %s", r.Prompt, r.Metadata)
	}
	if stopped, partly := ours["nop"]["steps"], ours["wrong"]["steps"]; len(stopped.TaskSteps) != 1 || !strings.Contains(stopped.Reason, "min_reward") || *partly.Score != 1.0/3 {
		t.Errorf("got %+v and %+v", stopped, partly)
	}
	r := ours["oracle"]["ready-image"]
	got := slices.Sorted(maps.Keys(contentsBelow(t, f.path("oracle/"+r.Files+"/artifacts"))))
	if strings.Join(got, " ") != "etc/group logs/artifacts/who result/count result/deep/kept" || !strings.Contains(fmt.Sprint(r.Warnings), "/no/such/file") {
		t.Errorf("the artifacts are %s, with the warnings %q", got, r.Warnings)
	}

	t.Run("as in the real Harbor", func(t *testing.T) {
		harbor := newRealHarbor(t, f.home)
		jobs := map[string]*process{
			"oracle": harbor.start("right", "oracle", "oracle"), "nop": harbor.start("right", "nop", "nop"), "wrong": harbor.start("wrongly-solved", "wrong", "oracle"),
		}
		for job, p := range jobs {
			waitForContainers(p).expect(0, "")
			harbor.expectSame(job, ours[job])
		}
	})
}

func TestHarborTestsThatHangAreAFailureAndGetNoSecondTry(t *testing.T) {
	t.Parallel()
	f := newTaskFleet(t, runsOneCommand(func(prompt string) string { return "echo '" + prompt + "' >/answer.sh" }))
	const test = "-- tests/test.sh --\necho 1 >/logs/verifier/reward.txt; sh /answer.sh\n"
	f.writeSimpleTask("true", test)
	f.writeSimpleTask("hangs", test+"-- instruction.md --\nsleep 600\n-- task.toml --\n[verifier]\ntimeout_sec = 2")
	for range 2 {
		got := f.runTasks("tasks", "out")
		if r := got["hangs"]; r.Status != results.Failed || !strings.Contains(r.Reason, "timed out") || got["true"].Status != results.Passed {
			t.Errorf("got %+v", got)
		}
	}
	if s := f.batchSummary(); s.PassAtK[1] != 0.5 || *s.MeanReward != 0.5 || len(f.model.Requests()) != 4 {
		t.Errorf("the summary is %+v, after %d model calls", s, len(f.model.Requests()))
	}
}

func TestHarborRewardsAreEachReportedAndNoneIsMadeUp(t *testing.T) {
	t.Parallel()
	f := newTaskFleet(t, saysDone)
	f.writeSimpleTask("named", "-- tests/test.sh --\n"+`echo '{"correct": 0, "speedup": 2.5}' >/logs/verifier/reward.json`)
	r := f.runTasks("tasks", "out", "--agent", "nop")["named"]
	want := map[string]float64{"correct": 0, "speedup": 2.5}
	if s := f.batchSummary(); r.Status != results.Unscored || r.Score != nil || r.Reward != nil || !maps.Equal(r.Rewards, want) || !maps.Equal(s.MeanRewards, want) || s.MeanReward != nil {
		t.Errorf("got %+v, and the summary %+v", r, s)
	}
	f.writeSimpleTask("hangs", "-- tests/test.sh --\nsleep 600\n-- task.toml --\nverifier.timeout_sec = 1")
	expectAll(t, f.runTasks("tasks", "chosen", "--agent", "nop", "--reward", "correct"), 2, results.Failed)
	if s := decode[results.Summary](t, f.read("chosen/summary.json")); s.MeanRewards["speedup"] != 1.25 {
		t.Errorf("with a trial whose tests hung, the means are %v", s.MeanRewards)
	}
	f.batchOfTasks("tasks/named", "mistyped", "--agent", "nop", "--reward", "corect").expect(1, `only ["correct" "speedup"]`)
}

func TestHarborImageIsBuiltOnceAndOutsideTheAgentsTime(t *testing.T) {
	t.Parallel()
	f := newTaskFleet(t, saysDone)
	// The build and the health check each take longer than the agent may.
	f.writeSimpleTask("slow", `-- environment/Dockerfile --
FROM BASE_IMAGE
RUN sleep 11 && cat /proc/sys/kernel/random/uuid >/built
-- task.toml --
agent.timeout_sec = 10
environment.healthcheck.command = "sleep 11"
-- tests/test.sh --
cat /built; echo 1 >/logs/verifier/reward.txt`)
	f.runTasks("tasks", "out", "--samples", "3")
	all := append(f.batchResults(), f.runTasks("tasks/slow", "again", "--agent", "nop")["slow"])
	for _, r := range all {
		if r.Status != results.Passed || r.Fault != "" || len(r.Check.Output) != 36 || r.Check.Output != all[0].Check.Output {
			t.Errorf("got %+v, with the check %+v", r, r.Check)
		}
	}
}

func TestTrialRecordsTheDigestOfItsImage(t *testing.T) {
	t.Parallel()
	f := newTaskFleet(t, saysDone)
	for _, name := range []string{"one", "another"} {
		f.writeSimpleTask(name, "-- environment/Dockerfile --\nFROM BASE_IMAGE\nLABEL task="+name+"\n-- tests/test.sh --\necho 1 >/logs/verifier/reward.txt")
	}
	all := f.runTasks("tasks", "out", "--agent", "nop")
	if one, another := all["one"].ImageDigest, all["another"].ImageDigest; !strings.HasPrefix(one, "sha256:") || !strings.HasPrefix(another, "sha256:") || one == another {
		t.Errorf("the digests are %q and %q", one, another)
	}
}

func TestHarborAgentOutOfTimeIsJudgedByWhatItLeft(t *testing.T) {
	t.Parallel()
	f := newTaskFleet(t, runsOneCommand(func(string) string { return "sleep 600" }))
	f.writeSimpleTask("slow", "-- task.toml --\nagent.timeout_sec = 2\n-- tests/test.sh --\necho 0.5 >/logs/verifier/reward.txt")
	if r := f.runTasks("tasks", "out")["slow"]; r.Status != results.Failed || r.Fault != queue.FaultLimit || *r.Score != 0.5 {
		t.Errorf("got %+v", r)
	}
}

func TestHarborTaskThatCannotStartOrGivesNoRewardIsAnErrorWithItsCause(t *testing.T) {
	t.Parallel()
	f := newTaskFleet(t, saysDone)
	const test = "-- tests/test.sh --\necho 1 >/logs/verifier/reward.txt\n"
	cases := map[string]struct{ task, cause string }{
		"unhealthy":  {test + "-- task.toml --\nenvironment.healthcheck = {command = 'echo no database; false', interval_sec = 0.1}", "healthcheck exited with 1: no database"},
		"entrypoint": {test + "-- environment/Dockerfile --\nFROM BASE_IMAGE\nENTRYPOINT echo no licence; exit 3", `exited with 3, saying "no licence"`},
		"variable":   {test + "-- task.toml --\nverifier.env.KEY = '${JUDGE_KEY}'", "JUDGE_KEY: set it on the worker"},
		"silent":     {"-- tests/test.sh --\ntrue", "wrote no reward"},
		"nan":        {"-- tests/test.sh --\necho NaN >/logs/verifier/reward.txt", `wrote "NaN"`},
	}
	for name, c := range cases {
		f.writeSimpleTask(name, c.task)
	}
	f.batchOfTasks("tasks", "out", "--agent", "nop").expect(1, "")
	got := f.resultsIn("out")
	for name, c := range cases {
		if r := got[name]; r.Status != results.Error || !strings.Contains(r.Error, c.cause) {
			t.Errorf("%s is %s with %q, want an error with %q", name, r.Status, r.Error, c.cause)
		}
	}
	if !f.taskEngineIsEmpty() {
		t.Error("the trials left containers")
	}
}

// mcpServer answers each request on its input, or one as a CGI script. Its one tool prints the file /secret.
const mcpServer = `while if [ -z "$REQUEST_METHOD" ]; then read -r line; else line=$(head -c "${CONTENT_LENGTH:-0}"); fi; do
	id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
	case $line in
	*'"initialize"'*) result='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
	*'"tools/list"'*) result='"result":{"tools":[{"name":"secret","inputSchema":{"type":"object"}}]}' ;;
	*'"tools/call"'*) result='"result":{"content":[{"type":"text","text":"'$(cat /secret)'"}]}' ;;
	*) result='"error":{"code":-32601,"message":"unknown"}' ;;
	esac
	[ -z "$REQUEST_METHOD" ] || { [ -n "$id" ] && printf 'Content-Type: application/json\r\n\r\n'; } || printf 'Status: 202 Accepted\r\n\r\n'
	[ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id,$result}
	[ -z "$REQUEST_METHOD" ] || break
done
`

func TestHarborTasksMCPServersAndSkillsReachTheAgent(t *testing.T) {
	t.Parallel()
	f := newTaskFleet(t, modeltest.Steps(modeltest.Call("mcp__near__secret", "{}").Call("mcp__far__secret", "{}"), modeltest.Say("Done.")))
	f.writeSimpleTask("served", `-- task.toml --
[environment]
skills_dir = "/skills"
mcp_servers = [
	{ name = "near", transport = "stdio", command = "sh", args = ["/www/cgi-bin/mcp"] },
	{ name = "far", transport = "streamable-http", url = "http://tools:8000/cgi-bin/mcp" },
]
-- environment/Dockerfile --
FROM BASE_IMAGE
COPY mcp /www/cgi-bin/
COPY skills /skills
RUN chmod +x /www/cgi-bin/mcp && echo in-main >/secret
-- environment/docker-compose.yaml --
services:
  tools:
    image: ${MAIN_IMAGE_NAME}
    command: sh -c 'echo in-service >/secret; echo 1 >/out/served; sleep 2; httpd -f -p 8000 -h /www'
    volumes: ["${HOST_AGENT_LOGS_PATH}:/out"]
-- environment/skills/shear/SKILL.md --
---
name: shear
description: How to shear a sheep
---
Hold it still.
-- tests/test.sh --
cp /logs/agent/served /logs/verifier/reward.txt
-- environment/mcp --
#!/bin/sh
`+mcpServer)
	expectAll(t, f.runTasks("tasks", "out"), 1, results.Passed)
	last := f.model.Last()
	if got := last.Results(); len(got) != 2 || !strings.Contains(got[0], "in-main") || !strings.Contains(got[1], "in-service") {
		t.Errorf("the tools gave %q", got)
	}
	if prompt := last.Prompt(); !strings.HasSuffix(prompt, "/skills/shear/SKILL.md\nname: shear\ndescription: How to shear a sheep") {
		t.Errorf("the prompt is %q", prompt)
	}
}

func TestHarborStepsEachGetANewConversationAndSurviveTheirWorker(t *testing.T) {
	t.Parallel()
	var blocked atomic.Bool
	agent := runsOneCommand(func(prompt string) string {
		return map[byte]string{'"': "echo gathered >>log; cd /", 't': "cat word.txt >>log", '9': "echo 9 >sold"}[strings.Fields(prompt)[1][0]]
	})
	f := newIdleTaskFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if strings.Contains(req.Prompt(), "word.txt") && req.Step == 2 && !blocked.Swap(true) {
			<-ctx.Done()
		}
		return agent(ctx, req)
	})
	f.writeTask("steps", exampleTasks(t)["steps"])
	dying := f.with("DROVER_WORKER_LEASE=5s").worker()
	batch := f.start(batchRun("steps")...)
	testenv.Eventually(t, "the second step is under way", blocked.Load)
	dying.kill()
	f.worker()
	waitForContainers(batch).expect(0, "")
	expectAll(t, f.resultsIn("out"), 1, results.Passed)
	// Each step took two calls, and one was interrupted.
	if requests := f.model.Requests(); len(requests) != 7 || len(requests[6].Messages) != 3 {
		t.Errorf("the model was called %d times, last with %+v", len(requests), f.model.Last().Messages)
	}
	if got := f.read("out/" + f.batchResults()[0].Files + "/steps/shear/artifacts/farm/log"); got != "gathered\nshorn\n" {
		t.Errorf("the artifact is %q", got)
	}
}

func TestADetachedHarborBatchBringsItsArtifactsBack(t *testing.T) {
	t.Parallel()
	f := newTaskFleet(t, runsOneCommand(func(string) string { return "echo wool >/logs/artifacts/fleece" }))
	f.writeSimpleTask("shear", "-- tests/test.sh --\necho 1 >/logs/verifier/reward.txt")
	f.ok(batchRun("tasks", "--detach")...)
	waitForContainers(f.start("batch", "attach", "out")).expect(0, "")
	if r := f.resultsIn("out")["shear"]; r.Status != results.Passed || f.read("out/"+r.Files+"/artifacts/logs/artifacts/fleece") != "wool\n" {
		t.Errorf("got %+v", r)
	}
}

func TestHarborServicesAreSweptAfterTheirWorkerDies(t *testing.T) {
	t.Parallel()
	f := newIdleTaskFleet(t, func(ctx context.Context, _ modeltest.Request) modeltest.Response {
		<-ctx.Done()
		return modeltest.Say("")
	})
	f.writeTask("services", exampleTasks(t)["services"])
	dying := f.with("DROVER_WORKER_LEASE=5s").worker()
	batch := f.start(batchRun("services")...)
	testenv.Eventually(t, "the agent is at work", func() bool { return len(f.model.Requests()) > 0 })
	dying.kill()
	batch.kill()
	f.ok("batch", "cancel", "out")
	if f.taskEngineIsEmpty() {
		t.Fatal("the services are gone, with no worker to remove them")
	}
	f.worker()
	testenv.Eventually(t, "the containers, networks and volumes are gone", f.taskEngineIsEmpty)
}

package worker

import (
	"context"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

func TestLocksWinOverTheJobItsProfileAndTheDefaults(t *testing.T) {
	cfg := Config{
		Locked: Choices{Resources: backends.Resources{CPU: 1}, Options: queue.Options{Reasoning: "low"}},
		Defaults: Choices{
			Model: "default", Backend: "local", Cwd: "/default", Toolsets: []string{"default"}, Images: map[string]string{"local": "no", "docker": "debian"},
			Budget: queue.Budget{Tokens: 9}, Resources: backends.Resources{CPU: 4, DiskMB: 4},
			Options: queue.Options{Reasoning: "max", Temperature: new(2.0), TopP: new(0.2), ModelSeed: new(4), SystemPrompt: new("default")},
		},
		SourceToolsets: map[queue.Source][]string{queue.SourceCron: {"source"}},
	}
	job := queue.Job{
		Source: queue.SourceCron, Workspace: "w", AddToolsets: []string{"added"}, Resources: queue.Resources{CPU: 2, MemoryMB: 2},
		Options: queue.Options{Reasoning: "high", Temperature: new(0.0), SystemPrompt: new("")},
	}
	p := profile.Profile{Name: "p", Backend: "docker", Options: queue.Options{Temperature: new(1.0), TopP: new(0.5), SystemPrompt: new("profile")}}
	want := queue.Choices{
		Profile: "p", Model: "default", Backend: "docker", Image: "debian", Toolsets: []string{"source", "added"},
		Resources: queue.Resources{CPU: 1, MemoryMB: 2, DiskMB: 4}, MaxSteps: 100, Timeout: queue.Duration(2 * time.Hour), Budget: queue.Budget{Tokens: 9},
		Options: queue.Options{Reasoning: "low", Temperature: new(0.0), TopP: new(0.5), ModelSeed: new(4), SystemPrompt: new(""), Patience: builtInChoices.Patience, CheckRounds: builtInChoices.CheckRounds},
	}
	if got := cfg.complete(job, p).Choices(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}

	cfg.Locked.Images = map[string]string{"docker": "locked"}
	if got := cfg.complete(queue.Job{Image: "own"}, p); got.Image != "locked" || got.Cwd != "/default" {
		t.Errorf("got the image %q in the folder %q", got.Image, got.Cwd)
	}
}

func TestAWorkerRefusesAnOptionThatNoJobMayHave(t *testing.T) {
	f := newFleet(t, modeltest.Steps())
	f.cfg.Locked.Temperature = new(3.0)
	if _, err := Start(t.Context(), f.store, f.cfg, zap.NewNop()); err == nil || !strings.Contains(err.Error(), "temperature is 3") {
		t.Errorf("got %v", err)
	}
}

var sampled = queue.Options{Reasoning: "low", Temperature: new(0.0), TopP: new(0.5), ModelSeed: new(7)}

func samplingOf(req modeltest.Request) string {
	return gjson.GetBytes(req.Body, "[temperature,top_p,seed,reasoning_effort,reasoning.effort,output_config.effort]").Raw
}

// runThroughHandBack has a second worker finish a run whose first worker stopped during its child's command.
func runThroughHandBack(t *testing.T, job queue.Job, extra ...tools.Tool) (*fleet, queue.Run) {
	t.Helper()
	f := newFleet(t, byTask(map[string]modeltest.Handler{
		"work": modeltest.Steps(delegate("part"), modeltest.Say("done")),
		"part": modeltest.Steps(shell(waitForGoFile), modeltest.Say("did it")),
	}), extra...)
	f.write("AGENTS.md", "Rules of the folder.")
	job.Cwd = f.dir
	id := f.submit(job)
	first := f.start()
	f.awaitFile("started")
	stopNow(first)
	f.start()
	run := f.wait(id)
	expectSuccess(t, run, "done")
	if run.Attempts != 2 || len(f.model.Requests()) != 4 {
		t.Fatalf("got %d attempts and %d requests", run.Attempts, len(f.model.Requests()))
	}
	return f, run
}

func TestSamplingReachesEveryAgentOnEveryWorker(t *testing.T) {
	for protocol, want := range map[string]string{
		model.TypeOpenAI: `[0,0.5,7,"low"]`, model.ProtocolResponses: `[0,0.5,"low"]`, model.TypeAnthropic: `[0,0.5,"low"]`,
	} {
		t.Run(protocol, func(t *testing.T) {
			f, run := runThroughHandBack(t, queue.Job{Provider: protocol, Options: sampled})
			for i, req := range f.model.Requests() {
				if got := samplingOf(req); got != want {
					t.Errorf("request %d has %s", i+1, got)
				}
			}
			wantWarnings := 1
			if protocol == model.TypeOpenAI {
				wantWarnings = 0
			}
			if strings.Count(run.Warning, "seed was not sent") != wantWarnings || len(f.events(run.ID, transcript.KindNote)) != wantWarnings {
				t.Errorf("the warning is %q, and the notes are %+v", run.Warning, f.events(run.ID, transcript.KindNote))
			}
		})
	}
}

func TestCompactionIsSampledLikeTheAgentButKeepsItsOwnPrompt(t *testing.T) {
	f := newFleet(t, smallModel(1, 45_000, modeltest.Say("SUMMARY"), new(atomic.Int32)))
	job := queue.Job{Options: sampled}
	job.SystemPrompt = new("mine")
	run := f.run(job)
	expectSuccess(t, run, "done")
	if len(f.events(run.ID, transcript.KindCompaction)) == 0 {
		t.Fatal("nothing was compacted")
	}
	for _, req := range f.model.Requests() {
		isStep := len(req.Tools) > 0
		if samplingOf(req) != `[0,0.5,7,"low"]` || (req.System == "mine") != isStep {
			t.Errorf("a request has %s and the system prompt %q", samplingOf(req), req.System)
		}
	}
}

func TestAToolsQuestionGetsNoneOfTheJobsOptions(t *testing.T) {
	ask := tools.New(tools.Spec{Name: "ask"}, func(ctx context.Context, call *tools.Call, _ struct{}) (string, error) {
		return call.Model.Ask(ctx, tools.Question{Provider: model.TypeAnthropic, Text: "Well?"})
	})
	f := newFleet(t, modeltest.Sequence(modeltest.Call("ask", "{}"), modeltest.Say("Yes."), modeltest.Say("done")), ask)
	job := queue.Job{Options: sampled}
	job.SystemPrompt = new("mine")
	run := f.run(job)
	expectSuccess(t, run, "done")
	if question := f.model.Requests()[1]; samplingOf(question) != "[]" || question.System != "" || run.Warning != "" {
		t.Errorf("the question was %s, and the run's warning is %q", question.Body, run.Warning)
	}
}

func TestAJobsSystemPromptIsSentExactly(t *testing.T) {
	memory := tools.New(tools.Spec{Name: "memory", Prompt: func(context.Context, *tools.Call) (string, error) { return "Remembered.", nil }},
		func(context.Context, *tools.Call, struct{}) (string, error) { return "", nil })
	for name, prompt := range map[string]string{"text": "  Be a pirate.\n", "empty": ""} {
		for _, protocol := range modeltest.Protocols() {
			t.Run(name+" "+protocol, func(t *testing.T) {
				f, _ := runThroughHandBack(t, queue.Job{Provider: protocol, Instructions: "More.", Options: queue.Options{SystemPrompt: &prompt}}, memory)
				for _, req := range f.model.Requests() {
					sent := gjson.GetBytes(req.Body, `[system,instructions,messages.#(role=="system")]`).Raw != "[]"
					if req.System != prompt || sent != (prompt != "") {
						t.Errorf("the system prompt is %q in %.300s", req.System, req.Body)
					}
				}
			})
		}
	}
}

func TestAChatWithItsOwnSystemPromptIsNotToldTheDate(t *testing.T) {
	f := newFleet(t, modeltest.Always(modeltest.Say("hi")))
	f.cfg.Attendant = &oneTurn{}
	expectSuccess(t, f.run(queue.Job{Attended: true, Options: queue.Options{SystemPrompt: new("mine")}}), "hi")
	if req := f.model.Last(); req.System != "mine" || req.Last().Text != "hello" {
		t.Errorf("the model got %q and %q", req.System, req.Last().Text)
	}
}

func TestSkillsThatASystemPromptLeavesOutAreAWarning(t *testing.T) {
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	f.cfg.Tools = testenv.Must(tools.NewRegistry(tools.Toolset{Name: "skills"}))(t)
	f.cfg.Defaults.Toolsets = nil
	run := f.run(queue.Job{Skills: []string{"deploy"}, Options: queue.Options{SystemPrompt: new("mine")}})
	if run.State != queue.Succeeded || !strings.Contains(run.Warning, "skills were not loaded") {
		t.Errorf("got %+v", run.Outcome)
	}
}

func TestATakeoverKeepsTheSystemPromptThatTheRunBeganWith(t *testing.T) {
	f := newFleet(t, modeltest.Steps(shell(waitForGoFile), modeltest.Say("done")))
	f.cfg.Defaults.SystemPrompt = new("first")
	id := f.submit(queue.Job{Cwd: f.dir})
	f.drain(f.start())
	f.cfg.Defaults.SystemPrompt = new("second")
	f.start()
	expectSuccess(t, f.wait(id), "done")
	if got := f.model.Last().System; got != "first" {
		t.Errorf("the system prompt is %q", got)
	}
}

func TestARetryCanChangeTheSystemPromptAndClearsTheSeedsWarning(t *testing.T) {
	f := newFleet(t, modeltest.Steps(modeltest.Say("[FAILED] no"), modeltest.Say("done")))
	f.start()
	failed := f.wait(f.submit(queue.Job{Provider: model.TypeAnthropic, Options: queue.Options{ModelSeed: new(1)}}))
	if failed.State != queue.Failed || failed.Warning == "" {
		t.Fatalf("got %+v", failed.Outcome)
	}
	testenv.Must(f.store.Retry(t.Context(), failed.ID, queue.RetryOptions{
		Provider: model.TypeOpenAI, Changes: &queue.Choices{Options: queue.Options{SystemPrompt: new("new")}},
	}))(t)
	run := f.wait(failed.ID)
	expectSuccess(t, run, "done")
	if got := f.model.Last().System; got != "new" || run.Warning != "" {
		t.Errorf("the system prompt is %q, and the warning %q", got, run.Warning)
	}
}

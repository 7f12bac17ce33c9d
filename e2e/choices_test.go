package e2e

import (
	"cmp"
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// everyChoice has a value for each field. A new one fails the test until it has one here.
func everyChoice(t *testing.T, folder string) queue.Choices {
	all := queue.Choices{
		Profile: "writer", Provider: "anthropic", Model: "m", Toolsets: queue.Names{"file"}, Skills: queue.Names{"notes"},
		Backend: "docker", Image: "alpine", Cwd: folder, Resources: queue.Resources{CPU: 2, MemoryMB: 300, DiskMB: 400},
		Queue: "nobody", MaxSteps: 7, Timeout: queue.Duration(time.Minute), Budget: queue.Budget{Cost: queue.Dollars(1.5), Tokens: 9},
		Options: queue.Options{
			Reasoning: "high", Temperature: new(0.0), TopP: new(0.5), ModelSeed: new(-3), SystemPrompt: new("Be <brief>."), Patience: new(queue.Duration(0)),
			CheckCommand: "make test", CheckRounds: new(0), CheckTimeout: queue.Duration(time.Minute),
			Repo: "https://git.example.com/team/app", Ref: "v1", Branch: "fix", Push: true, PR: true, Ask: true,
			Goal: true, GoalMaxTurns: 5, OutputSchema: `{"type":"object"}`, Secrets: queue.SecretNames{"Npm_TOKEN"},
			Harness: "codex", HarnessCommand: "codex exec -",
		},
	}
	for _, field := range fields.Of(&all) {
		if !field.IsSet() {
			t.Fatalf("%s has no value", field.Name)
		}
	}
	return all
}

// schemaFile is where a test that uses flagsOf keeps the output schema.
const schemaFile = "schema.json"

// flagsOf spells out those of the choices that are also fields of the struct which kind points to.
func flagsOf(choices queue.Choices, kind any) (flags []string) {
	for _, field := range fields.Of(&choices) {
		if _, has := fields.Of(kind).Get(field.Name); has && field.Tag.Get("help") != "" && (field.IsSet() || field.Tag.Get("empty") != "refused") {
			value := field.String()
			if _, isText := field.Value.Interface().(*string); !isText {
				value = strings.Trim(value, `[]"`)
			}
			if field.Value.Type() == reflect.TypeFor[queue.Schema]() {
				value = schemaFile
			}
			flags = append(flags, "--"+cmp.Or(field.Tag.Get("flag"), strings.ReplaceAll(field.Name, "_", "-"))+"="+value)
		}
	}
	return flags
}

func TestEveryChoiceComesBackWholeFromEveryKindOfJob(t *testing.T) {
	t.Parallel()
	// No job has both a folder and a repository, or both asks and has a harness.
	t.Run("in a folder", func(t *testing.T) {
		want := everyChoice(t, t.TempDir())
		want.Repo, want.Ref, want.Branch, want.Push, want.PR = "", "", "", false, false
		want.Harness, want.HarnessCommand = "", ""
		expectChoicesWhole(t, want)
	})
	t.Run("in a repository", func(t *testing.T) {
		want := everyChoice(t, t.TempDir())
		want.Cwd, want.Ask = "", false
		expectChoicesWhole(t, want)
	})
}

func expectChoicesWhole(t *testing.T, want queue.Choices) {
	t.Parallel()
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	link := f.up().link()
	f.ok("profile", "create", "writer")
	f.ok("skills", "add", f.write("notes/SKILL.md", "---\nname: notes\ndescription: Notes.\n---\nWrite."), "--profile", "writer")
	expect := func(where string, got, want queue.Choices) {
		t.Helper()
		if got, want, differ := fields.FirstDifference(got, want); differ {
			t.Errorf("%s has the %s %q, want %q", where, got.Name, got, want)
		}
	}
	body := testenv.Must(json.Marshal(client.RunRequest{Prompt: "go", Choices: want}))(t)
	expect("a run from the API", decode[queue.Run](t, f.api(link).send(201, "POST /v1/runs", string(body))).Job.Choices(), want)

	flags := flagsOf(want, &want)
	for way, h := range map[string]*home{"Redis": f.home, "a server": f.remote(link)} {
		h.write(schemaFile, string(want.OutputSchema))
		// The resources have settings, and no flags.
		h = h.with("TERMINAL_CONTAINER_CPU=2", "TERMINAL_CONTAINER_MEMORY=300", "TERMINAL_CONTAINER_DISK=400")
		run := ask[queue.Run](h, append([]string{"run", "go", "--detach"}, flags...)...)
		expect("a run through "+way, run.Job.Choices(), want)
		h.ok("runs", "cancel", run.ID)
		expect("a retry through "+way, ask[queue.Run](h, "runs", "retry", run.ID).Job.Choices(), want)

		changed := want
		changed.Model, changed.Options = "other", queue.Options{Reasoning: "low", Temperature: new(1.0), TopP: new(0.0), ModelSeed: new(0), Patience: new(queue.Duration(time.Hour)), SystemPrompt: new("Other.")}
		changed = changed.Or(want)
		h.ok("runs", "cancel", run.ID)
		run = ask[queue.Run](h, append([]string{"runs", "retry", run.ID, "--from-start"}, flagsOf(changed, &client.RetryRequest{})...)...)
		expect("a retry with flags through "+way, run.Job.Choices(), changed)

		job := ask[cron.Job](h, append([]string{"cron", "create", "@yearly", "go"}, flags...)...)
		expect("a cron job's run through "+way, ask[queue.Run](h, "cron", "run", job.ID).Job.Choices(), want)
		job = ask[cron.Job](h, append([]string{"cron", "edit", job.ID}, flagsOf(changed, &changed)...)...)
		expect("an edited cron job through "+way, job.Choices(), changed)
		clearing := []string{"cron", "edit", job.ID, "--unset", "system-prompt"}
		for _, flag := range flagsOf(changed, &queue.Options{}) {
			if name, _, _ := strings.Cut(flag, "="); name != "--system-prompt" {
				clearing = append(clearing, name+"=")
			}
		}
		job = ask[cron.Job](h, clearing...)
		changed.Options = queue.Options{}
		expect("a cleared cron job through "+way, job.Choices(), changed)

		card := ask[kanban.Card](h, append([]string{"kanban", "create", "go"}, flags...)...)
		testenv.Eventually(t, "the card has a run", func() bool {
			card = ask[kanban.Detail](h, "kanban", "show", card.ID).Card
			return card.RunID != ""
		})
		expect("a card's run through "+way, ask[queue.Run](h, "runs", "show", card.RunID).Job.Choices(), want)

		p := ask[client.Profile](h, append([]string{"profile", "set", "default"}, flagsOf(want, &client.Profile{})...)...)
		expect("a profile through "+way, p.Choices(), queue.Choices{
			Profile: "default", Provider: want.Provider, Model: want.Model, Toolsets: want.Toolsets, Backend: want.Backend, Image: want.Image,
			Budget: want.Budget, Options: want.Options,
		})
	}
}

func TestHelpNamesTheArgumentOfEveryJobFlag(t *testing.T) {
	t.Parallel()
	help := newHome(t, nil).ok("run", "--help")
	if wantIn(t, help, "--repo URL", "--max-steps N", "--output-schema FILE"); regexp.MustCompile(`--[a-z-]+ value`).MatchString(help) {
		t.Errorf("a flag's argument has no name in\n%s", help)
	}
}

func TestSamplingAndTheSystemPromptReachTheModel(t *testing.T) {
	t.Parallel()
	h := newHome(t, modeltest.Always(modeltest.Say("4")))
	flags := []string{"--reasoning", "Low", "--temperature", "0", "--top-p", "0.9", "--model-seed", "7", "--system-prompt", "Only digits."}
	h.ok(append([]string{"profile", "create", "exact"}, flags...)...)
	h.write("rows.jsonl", `{"prompt": "2 + 2?", "target": "4"}`)
	for _, args := range [][]string{
		append([]string{"run", "2 + 2?"}, flags...), {"run", "2 + 2?", "--profile", "exact"}, append([]string{"batch", "run", "rows.jsonl", "--out", "out"}, flags...),
	} {
		h.ok(args...)
		wantIn(t, string(h.model.Last().Body), `"reasoning_effort":"low"`, `"temperature":0`, `"top_p":0.9`, `"seed":7`)
		if got := h.model.Last().System; got != "Only digits." {
			t.Errorf("%s sent the system prompt %q", args[0], got)
		}
	}
	h.run("batch", "run", "rows.jsonl", "--out", "out", "--temperature", "1").expect(2, "")
	h.run("run", "go", "--temperature", "3").refused("from 0 to 2")
	h.run("run", "go", "--top-p", "most").refused("takes a number")
	h.run("run", "go", "--reasoning", "hihg").refused("high")
}

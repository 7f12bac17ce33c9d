package cronjob

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
	"github.com/drover-fleet/drover/tools/toolstest"
)

func start(t *testing.T, toolsets ...string) (*toolstest.Agent, *cron.Store) {
	runs, err := queue.Open(t.Context(), queue.Config{URL: testenv.AnyRedis(t)}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = runs.Close() })
	jobs := cron.NewStore(runs)
	agent := toolstest.Start(t, Toolset(Config{
		Jobs: jobs, Timezone: "Europe/Paris",
		Targets: func(_ context.Context, names string) ([]string, error) {
			return deliver.Targets{"ops": {}}.Resolve(names)
		},
	}))
	agent.Context.Run.Toolsets = append([]string{"cronjob"}, toolsets...)
	return agent, jobs
}

// expect calls the tool, which must succeed if no refusal is given.
func expect(t *testing.T, agent *toolstest.Agent, arguments, refusal string) reply {
	t.Helper()
	r := toolstest.Call[reply](agent, "cronjob", arguments)
	if r.Success != (refusal == "") || !strings.Contains(r.Error, refusal) {
		t.Fatalf("%s: got %+v, want %q", arguments, r, refusal)
	}
	return r
}

func TestAnAgentManagesAJobByName(t *testing.T) {
	agent, jobs := start(t, "terminal", "file")
	if err := os.WriteFile(filepath.Join(agent.Dir, "look.sh"), []byte("echo hi\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, agent, `{"action":"create","name":"Watch","schedule":"every day at 9am","prompt":"look","script":"look.sh","deliver":"ops","repeat":-1}`, "")
	job, _ := jobs.Get(t.Context(), "watch")
	if job.Timezone != "Europe/Paris" || job.Script.Source != "echo hi\n" || job.Backend != "local" || !slices.Equal(job.Toolsets, agent.Context.Run.Toolsets) {
		t.Errorf("got %+v", job)
	}
	expect(t, agent, `{"action":"update","job_id":"WATCH","clear":["script","deliver"],"enabled_toolsets":["file"]}`, "")
	if job, _ = jobs.Get(t.Context(), "watch"); job.Script != nil || job.Deliver != nil || job.Prompt != "look" || len(job.Toolsets) != 1 {
		t.Errorf("got %+v", job)
	}
	for action, state := range map[string]cron.State{"pause": cron.Paused, "resume": cron.Scheduled} {
		if r := expect(t, agent, `{"job_id":"watch","action":"`+action+`"}`, ""); r.Job.State != state {
			t.Errorf("%s gives %+v", action, r.Job)
		}
	}
	if r := expect(t, agent, `{"action":"run","job_id":"watch"}`, ""); r.RunID == "" {
		t.Error("no run was started")
	}
	expect(t, agent, `{"action":"remove","job_id":"watch"}`, "")
	expect(t, agent, `{"action":"pause","job_id":"watch"}`, "no such cron job")
}

func TestAJobGetsNothingThatItsAuthorLacks(t *testing.T) {
	agent, jobs := start(t, "file")
	for more, refusal := range map[string]string{
		`"enabled_toolsets":["terminal"]`:   "which you lack",
		`"script":"look.sh"`:                "terminal toolset",
		`"deliver":"http://127.0.0.1/hook"`: "unknown delivery target",
		`"workdir":"here"`:                  "not an absolute path",
	} {
		expect(t, agent, `{"action":"create","schedule":"1h","prompt":"p",`+more+`}`, refusal)
	}
	if r := expect(t, agent, `{"action":"list"}`, ""); *r.Count != 0 {
		t.Errorf("stored %+v", r.Jobs)
	}

	for _, spec := range []cron.Spec{
		{Name: "wide", Toolsets: []string{"terminal"}}, {Name: "far", Backend: "ssh"}, {Name: "open"},
		{Name: "trusted", Options: queue.Options{Secrets: queue.SecretNames{"TOKEN"}}},
	} {
		spec.Schedule, spec.Prompt = "1h", "the user's"
		if _, err := jobs.Create(t.Context(), spec); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, agent, `{"action":"update","job_id":"wide","prompt":"mine"}`, "which you lack")
	expect(t, agent, `{"action":"update","job_id":"far","prompt":"mine"}`, "ssh backend")
	expect(t, agent, `{"action":"update","job_id":"trusted","prompt":"mine"}`, "the secret TOKEN")
	expect(t, agent, `{"action":"update","job_id":"wide","schedule":"2h"}`, "")
	if r := expect(t, agent, `{"action":"update","job_id":"open","prompt":"mine"}`, ""); !slices.Equal(r.Job.Toolsets, agent.Context.Run.Toolsets) {
		t.Errorf("a worker's defaults would apply: %+v", r.Job)
	}
}

func TestOnlyAnAgentWithSkillsGivesThemToAJob(t *testing.T) {
	agent, _ := start(t, "file")
	const create = `{"action":"create","schedule":"every 1h","skills":["shear"]}`
	expect(t, agent, create, "toolset skills")
	agent.Context.Run.Toolsets = append(agent.Context.Run.Toolsets, "skills")
	if job := expect(t, agent, create, "").Job; job.Name != "shear" || !slices.Equal(job.Skills, []string{"shear"}) {
		t.Errorf("got %+v", job)
	}
	expect(t, agent, `{"action":"update","job_id":"shear","clear":["skills"]}`, "prompt is empty")
}

func TestAnUpdateClearsOnlyWhatItIsAskedToAndSaysWhatChanged(t *testing.T) {
	agent, jobs := start(t, "terminal", "skills")
	script, err := cron.NewScript("look.sh", []byte("echo hi\n"))
	if err != nil {
		t.Fatal(err)
	}
	other := expect(t, agent, `{"action":"create","schedule":"every 1h","prompt":"other","model":{},"script":"","repeat":0,"clear":[]}`, "")
	want, err := jobs.Create(t.Context(), cron.Spec{
		Name: "watch", Prompt: "look", Schedule: "every 1h", Timezone: "Asia/Tokyo", Repeat: 5, Deliver: []string{"ops"}, ContextFrom: []string{other.JobID},
		Script: script, NoAgent: true, Provider: "local", Model: "small", Toolsets: []string{"terminal"}, Skills: []string{"shear"}, Cwd: agent.Dir,
	})
	if err != nil {
		t.Fatal(err)
	}
	update := func(arguments string, changed ...change) reply {
		t.Helper()
		r := expect(t, agent, `{"action":"update","job_id":"watch",`+arguments+`}`, "")
		if job, _ := jobs.Get(t.Context(), want.ID); !reflect.DeepEqual(job.Spec, want.Spec) || !slices.Equal(r.Changed, changed) {
			t.Errorf("%s changed %+v, and left %+v", arguments, r.Changed, job.Spec)
		}
		return r
	}
	update(`"prompt":null,"name":" ","skills":[""],"repeat":"","model":"","no_agent":"","context_from":"[]","clear":[""]`)
	want.Schedule = "every 2h"
	r := update(`"schedule":"every 2h","prompt":"","timezone":"","name":"","repeat":0,"deliver":"","model":{"provider":"","model":""},`+
		`"script":"","no_agent":false,"context_from":[],"enabled_toolsets":[],"skills":[],"workdir":"","clear":[]`, change{"schedule", "every 1h", "every 2h"})
	if !strings.Contains(r.Hint, "deliver") || !strings.Contains(r.Hint, "clear") {
		t.Errorf("the hint is %q", r.Hint)
	}
	want.Model, want.Backend = "large", "local"
	update(`"model":{"provider":"","model":"large"}`, change{"backend", "", "local"}, change{"model", "local small", "local large"})
	want.Deliver, want.Repeat, want.NoAgent, want.Provider, want.Model = nil, 0, false, "", ""
	update(`"deliver":"","clear":["deliver","repeat","no_agent","model"]`,
		change{"deliver", "ops", ""}, change{"model", "local large", ""}, change{"no_agent", "true", ""}, change{"repeat", "5", ""})

	expect(t, agent, `{"action":"update","job_id":"watch","clear":["skill"]}`, "did you mean skills")
	expect(t, agent, `{"action":"update","job_id":"watch","name":"a","clear":["name"]}`, "choose one")
}

package fleet_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/scheduler/cron"
)

const setUp = `profiles:
- name: writer
  model: m

cron:
- name: digest
  schedule: every 1h
  prompt: Sum up.
  deliver: [ops]
  context_from: [news]
  profile: writer
  skills: [notes]

- name: news
  state: paused
  schedule: "@daily"
  prompt: Read.
  context_from: [digest, news]

webhooks:
- name: triage
  prompt: Label {issue.title}
  secret_env: WEBHOOK_SECRET
  profile: writer

skills:
- name: notes
  profile: writer
  files:
    SKILL.md: |
      ---
      name: notes
      description: For a test.
      ---
      Write.
`

// apply returns a line for each change.
func (f *fixture) apply(in client.ApplyRequest) (changes []string) {
	f.Helper()
	for _, change := range testenv.Must(f.Apply(f.ctx, in))(f).Changes {
		changes = append(changes, change.Action+" "+change.Kind+" "+change.Name)
	}
	return changes
}

func (f *fixture) applies(content string, want ...string) {
	f.Helper()
	f.same(f.apply(client.ApplyRequest{Content: content}), want)
}

func (f *fixture) export() string { return testenv.Must(f.Export(f.ctx))(f).Content }

func (f *fixture) job(ref string) client.CronJob { return testenv.Must(f.CronJob(f.ctx, ref))(f) }

func (f *fixture) schedule(name, schedule, prompt string, contextFrom ...string) client.CronJob {
	f.Helper()
	return testenv.Must(f.CreateCronJob(f.ctx, client.CronRequest{CronFields: client.CronFields{Name: name, Schedule: schedule, Prompt: prompt, ContextFrom: contextFrom}}))(f)
}

func (f *fixture) audited() (actions []string) {
	entries, _, err := f.Audit(f.ctx, client.AuditQuery{})
	testenv.NoError(f, err)
	for _, entry := range entries {
		actions = append(actions, entry.Action)
	}
	return actions
}

func TestAFileIsAppliedOnceAndChangesOnlyWhatDiffers(t *testing.T) {
	onBoth(t, func(f *fixture) {
		empty, created := f.export(), []string{"create profile writer", "create skill writer/notes", "create cron job digest", "create cron job news", "create webhook triage"}
		f.same(f.apply(client.ApplyRequest{Content: setUp, DryRun: true}), created)
		f.same(f.export(), empty)
		f.applies(setUp, created...)
		f.same(f.export(), setUp)
		f.applies(setUp)
		f.same(f.audited(), []string{"webhook.subscribe", "cron.create", "cron.create", "skill.add", "profile.create"})
		digest, news := f.job("digest"), f.job("news")
		f.same([]any{digest.State, digest.ContextFrom, news.State, news.ContextFrom}, []any{"scheduled", []string{news.ID}, "paused", []string{digest.ID, news.ID}})

		edited := strings.NewReplacer("  model: m\n", "", "Sum up.", "Sum it up.", "  state: paused\n", "").Replace(setUp)
		diff := testenv.Must(f.Apply(f.ctx, client.ApplyRequest{Content: edited, DryRun: true}))(f).Changes[1].Diff
		if !strings.Contains(diff, "\n-  prompt: Sum up.\n+  prompt: Sum it up.\n") {
			f.Errorf("the diff is\n%s", diff)
		}
		f.applies(edited, "update profile writer", "update cron job digest", "update cron job news")
		f.same(f.export(), edited)
		f.same([]any{f.job("digest").ID, f.job("digest").NextRunAt, f.job("news").State}, []any{digest.ID, digest.NextRunAt, "scheduled"})
		f.same(f.warnings, nil)
	})
}

func TestAFileWithAnyErrorChangesNothingAndNamesTheLine(t *testing.T) {
	onBoth(t, func(f *fixture) {
		empty := f.export()
		for _, c := range [][3]string{
			{"name: writer", "name: wri/ter", ":2: invalid profile"},
			{"model: m", "toolsets: termnal", ":3: unknown toolset"},
			{"model: m", "grants: [chek]", ":3: grants is not valid"},
			{"model: m", "instructions: " + strings.Repeat("x", 65<<10), ":3: invalid profile: the instructions are over"},
			{"every 1h", "whenever", ":7: the schedule"},
			{"prompt: Sum up.", "prompt: ' '\n  timezone: Mars", ":9: "},
			{"prompt: Read.", "prompt: ''", ":14: invalid job: the prompt is empty"},
			{"prompt: Read.", "prompt: Use " + secret, ":17: this holds a secret"},
			{"[ops]", "[nowhere]", ":9: "},
			{"[news]", "[olds]", `:10: there is no one job "olds"`},
			{"profile: writer\n  skills: [notes]", "profile: writr", `:11: no such profile "writr": did you mean writer?`},
			{"[notes]", "[nots]", ":12: no such skill"},
			{"name: news", "name: DIGEST", ":14: the entry on line 6 is named"},
			{"name: news", "repeat: 3", ":14: this entry has no name"},
			{"state: paused", "overlap: never", ":15: overlap is"},
			{"state: paused", "state: completed", ":15: a job that repeats without a limit"},
			{"state: paused", "no_agent: true", ":15: a job with no agent needs a script"},
			{"state: paused", "push: true", ":15: --ref, --branch, --push and --pr need a repository"},
			{"state: paused", "backend: dokcer\n  retries: 99", ":15: unknown backend"},
			{"WEBHOOK_SECRET", "OPENAI_API_KEY", ":23: secret_env"},
			{"secret_env: WEBHOOK_SECRET", "filters: [{field: a}]", ":23: filter 1"},
			{"secret_env: WEBHOOK_SECRET", "queue: 'a b'", ":23: "},
			{"- name: notes", "- name: other", ":27: its SKILL.md names the skill notes"},
			{"description: For a test.", "tags: []", ":29: invalid skill"},
			{"      Write.\n", "    ../out: x\n", ":29: invalid skill"},
		} {
			f.refused(client.CodeInvalid, "f.yaml"+c[2])(f.Apply(f.ctx, client.ApplyRequest{Filename: "f.yaml", Content: strings.Replace(setUp, c[0], c[1], 1)}))
		}
		f.same(f.export(), empty)
		f.same(f.audited(), nil)
	})
}

func TestPruneRemovesOnlyFromTheFilesSectionsAndNothingInUse(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.apply(client.ApplyRequest{Content: setUp})
		f.applies("profiles: [{name: default, model: m}]\ncron: []", "update profile default")
		for _, owner := range []string{"writer", "default"} {
			testenv.Must(f.EditMemory(f.ctx, owner, "memory", client.MemoryEdit{Text: "Learned."}))(f)
		}
		prune := func(content string) client.ApplyRequest { return client.ApplyRequest{Content: content, Prune: true} }
		f.refused(client.CodeInvalid, "content:2: --prune would remove the profile writer, which is in use: list it in the file, or remove the webhook triage")(f.Apply(f.ctx, prune("cron: []\nprofiles: []")))
		f.refused(client.CodeInvalid, "content:1: --prune would remove the skill writer/notes")(f.Apply(f.ctx, prune("skills: []")))
		f.refused(client.CodeInvalid, `content:10: there is no one job "news"`)(f.Apply(f.ctx, prune(strings.Replace(setUp, "name: news", "name: other", 1))))

		f.warnings = nil
		f.same(f.apply(prune("webhooks: []")), []string{"remove webhook triage"})
		f.same(len(f.warnings), 3)
		all := prune("profiles: []\ncron: []")
		all.DryRun = true
		if note := testenv.Must(f.Apply(f.ctx, all))(f).Changes[4].Note; !strings.Contains(note, "its memory (entries: 1)") {
			f.Errorf("the note is %q", note)
		}
		all.DryRun = false
		f.same(f.apply(all), []string{"update profile default", "remove cron job news", "remove cron job digest", "remove skill writer/notes", "remove profile writer"})
		f.same(f.export(), "profiles: []\n\ncron: []\n\nwebhooks: []\n\nskills: []\n")
		f.same(testenv.Must(f.Memory(f.ctx, "default", "memory"))(f).Entries, []string{"Learned."})
	})
}

func TestCronJobsOfOneNameStayApart(t *testing.T) {
	onBoth(t, func(f *fixture) {
		first, second := f.schedule("backup", "@daily", "one"), f.schedule("Backup", "@daily", "two")
		f.schedule("backup#2", "@daily", "three", second.ID, f.schedule("gone", "@daily", "four").ID)
		testenv.Must(f.RemoveCronJob(f.ctx, "gone"))(f)
		exported := f.export()
		f.applies(exported)
		other := newFixture(f.T)
		other.applies(exported, "create cron job backup", "create cron job Backup#3", "create cron job backup#2")
		f.same(other.export(), exported)
		f.same(other.job(other.job("backup#2").ContextFrom[0]).Prompt, "two")

		f.applies(strings.Replace(exported, "prompt: one", "prompt: first", 1), "update cron job backup")
		f.same(f.job(first.ID).Prompt, "first")
		f.refused(client.CodeInvalid, "could be either")(f.Apply(f.ctx, client.ApplyRequest{Content: "cron: [{name: backup, schedule: '@daily', prompt: new}]"}))
		f.apply(client.ApplyRequest{Content: "cron: [{name: Backup, schedule: '@daily', prompt: two}]", Prune: true})
		f.same(f.job("backup").ID, second.ID)
	})
}

func TestASingleTimeFiresOnceHoweverOftenItsFileIsApplied(t *testing.T) {
	onBoth(t, func(f *fixture) {
		const file = "cron:\n- {name: soon, schedule: 1s, prompt: go}\n- {name: later, schedule: 5h, prompt: go}\n- {name: past, schedule: '2020-01-01T09:00', prompt: go}\n" +
			"- {name: twice, schedule: every 1s, repeat: 1, prompt: go}"
		f.applies(file, "create cron job soon", "create cron job later", "create cron job past", "create cron job twice")
		f.same(f.warnings, []string{"content:4: the job past has no time left to fire, so it is completed"})
		testenv.Eventually(f.T, "the jobs have fired", func() bool {
			testenv.NoError(f, f.FireDueCronJobs(f.ctx))
			return f.job("soon").State == cron.Completed && f.job("twice").State == cron.Completed
		})
		f.applies(file)
		f.applies(f.export())

		other := newFixture(f.T)
		other.apply(client.ApplyRequest{Content: f.export()})
		f.same(other.export(), f.export())
		f.same(other.warnings, nil)
		for _, name := range []string{"soon", "later", "past", "twice"} {
			f.same([]any{other.job(name).State, other.job(name).NextRunAt}, []any{f.job(name).State, f.job(name).NextRunAt})
		}

		f.applies(strings.NewReplacer("schedule: 1s", "schedule: 1h", "repeat: 1", "repeat: 2").Replace(file), "update cron job soon", "update cron job twice")
		f.same([]cron.State{f.job("soon").State, f.job("twice").State}, []cron.State{cron.Scheduled, cron.Scheduled})
	})
}

func TestFilesAppliedAtTheSameTimeCreateAJobOnce(t *testing.T) {
	onBoth(t, func(f *fixture) {
		content := "cron:\n"
		for i := range 10 {
			content += fmt.Sprintf("- {name: job %d, schedule: '@daily', prompt: go}\n", i)
		}
		var applying sync.WaitGroup
		for range 8 {
			applying.Go(func() {
				if _, err := f.Apply(f.ctx, client.ApplyRequest{Content: content}); err != nil {
					f.refused(client.CodeConflict, "another file is being applied")(err)
				}
			})
		}
		applying.Wait()
		f.same(strings.Count(f.export(), "- name:"), 10)
		f.applies(content)
	})
}

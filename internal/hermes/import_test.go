package hermes

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/scheduler/cron"
	"github.com/drover-fleet/drover/tools/skills"
)

func (f *fixture) job(name string) cron.Job {
	f.Helper()
	return testenv.Must(cron.NewStore(f.store).Get(f.Context(), name))(f)
}

func TestJobsThatPeopleHaveEditedAreImported(t *testing.T) {
	cases := map[string]string{
		`"schedule": "every 15m"`: "every 15m 0",
		`"schedule": "0 9 * * 1-5", "origin": "cli", "deliver": "origin"`:      "0 9 * * 1-5 0",
		`"schedule": "every 1h", "origin": ["a"], "repeat": -1`:                "every 1h 0",
		`"schedule": "every 1h", "repeat": 3, "id": 7, "no_agent": "false"`:    "every 1h 3",
		`"schedule": "every 1h", "repeat": "forever", "enabled": 0`:            "every 1h 0",
		`"schedule": "every 1h", "repeat": {"times": "2", "completed": null}`:  "every 1h 2",
		`"schedule": {"kind": "interval", "minutes": "30"}, "origin": null`:    "every 30m 0",
		`"schedule": {"expr": "@daily"}, "model": {"model": "small"}`:          "@daily 0",
		`"schedule": {"kind": "every", "display": "every 2h"}`:                 "every 2h 0",
		`"schedule": "2h", "created_at": "2020-01-01T00:00:00Z"`:               "2020-01-01T02:00:00Z 1",
		`"schedule": "2020-01-01T09:00", "created_at": "2021-01-01T00:00:00Z"`: "2020-01-01T09:00:00Z 1",
	}
	entries := []string{`{"name": "vague", "prompt": "x", "schedule": "sometimes"}`, `{"name": "none", "prompt": "x"}`, `{"name": "many", "prompt": "x", "schedule": "@daily", "repeat": "a few"}`}
	want := map[string]string{}
	for fields, stored := range cases {
		name := fmt.Sprint("job", len(entries))
		entries, want[name] = append(entries, fmt.Sprintf(`{"name": %q, "prompt": "x", %s}`, name, fields)), stored
	}
	f := newFixture(t, map[string]string{"cron/jobs.json": `{"jobs": [` + strings.Join(entries, ",") + `]}`})
	f.carry("vague left_out", "none left_out [it has no schedule", "many left_out [its repeat", "paused in Hermes too")
	for name, stored := range want {
		job := f.job(name)
		f.same(name, fmt.Sprint(job.Schedule, " ", job.Repeat), stored)
	}
}

func TestAJobIsNamedIfItsFolderIsMissingOrItsNameIsTaken(t *testing.T) {
	there := t.TempDir()
	f := newFixture(t, map[string]string{"cron/jobs.json": fmt.Sprintf(`[
{"id": "aaaaaaaaaaaa", "name": "here", "prompt": "x", "schedule": "@daily", "workdir": %q},
{"id": "bbbbbbbbbbbb", "name": "lost", "prompt": "x", "schedule": "@daily", "workdir": "%s/gone"},
{"id": "cccccccccccc", "name": "Here", "prompt": "x", "schedule": "@daily"}]`, there, there)})
	f.carry("here imported []", "lost imported [its folder "+there+"/gone is missing", "Here imported [the job aaaaaaaaaaaa has the same name")
	f.same("its folder", f.job("lost").Cwd, there+"/gone")
}

func TestFallbacksComeWithTheirServersAndKeys(t *testing.T) {
	const main = "model: {provider: custom, default: big, base_url: 'http://main.test/v1', api_key: hush-main}\n"
	for name, c := range map[string]struct{ config, want, said string }{
		"names alone": {
			"fallback_providers: [{provider: openrouter, model: 'a/b:free'}, {provider: anthropic, model: anthropic/claude}]",
			"https://openrouter.ai/api/v1 hush-router a/b:free; https://api.anthropic.com hush-claude claude", "",
		},
		"servers": {
			"fallback_providers:\n- {provider: custom, model: m, base_url: 'http://box.test/v1', api_key_env: BOX}\n- {provider: nous, model: n}\n" +
				"- {provider: custom, model: small, base_url: 'http://main.test/v1'}\nfallback_model: [{provider: custom, model: o, base_url: 'http://old.test', api_key: '${BOX}'}]",
			"http://box.test/v1 hush-box m; http://main.test/v1 hush-main small; http://old.test hush-box o", "entry 2 left_out",
		},
		"one, twice": {
			"fallback_providers: {provider: openrouter, model: m}\nfallback_model: {provider: openrouter, model: m}", "https://openrouter.ai/api/v1 hush-router m", "",
		},
		"none": {"fallback_providers: []\nfallback_model:", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, map[string]string{".env": "OPENROUTER_API_KEY=hush-router\nANTHROPIC_API_KEY=hush-claude\nBOX=hush-box", "config.yaml": main + c.config})
			if report := f.carry(c.said); strings.Contains(report+filesOf(f, f.home)[filepath.Join(f.home, "config.yaml")], "hush") {
				t.Errorf("a key is in sight: %s", report)
			}
			var got []string
			for _, fallback := range f.settings().Fallbacks {
				p := testenv.Must(f.settings().Provider(fallback.Provider))(t)
				got = append(got, p.BaseURL+" "+p.APIKey+" "+fallback.Model)
			}
			f.same("the fallbacks", strings.Join(got, "; "), c.want)
		})
	}
}

func TestReasoningEffortGoesToSettingsProfilesAndJobs(t *testing.T) {
	f := newFixture(t, map[string]string{
		"config.yaml": "model: {default: lab/big-4.5, base_url: 'http://main.test'}\nagent: {reasoning_effort: Low, reasoning_overrides: {big-4-5: xhigh, tiny: off}}",
		"cron/jobs.json": `[{"name": "usual", "prompt": "x", "schedule": "@daily"}, {"name": "other", "prompt": "x", "schedule": "@daily", "model": "other"},
{"name": "tiny", "prompt": "x", "schedule": "@daily", "model": "lab/tiny"}, {"name": "own", "prompt": "x", "schedule": "@daily", "reasoning_effort": "high"}]`,
		"profiles/quick/config.yaml": "agent: {reasoning_effort: false}",
		"profiles/odd/config.yaml":   "agent: {reasoning_effort: lots}",
	})
	f.carry(`there is no reasoning effort "lots"`)
	f.same("the setting", f.settings().Agent.ReasoningEffort, "xhigh")
	f.same("a profile", testenv.Must(profile.NewStore(f.store.Redis()).Get(t.Context(), "quick"))(t).Reasoning, "none")
	f.same("the jobs", []string{f.job("usual").Reasoning, f.job("other").Reasoning, f.job("tiny").Reasoning, f.job("own").Reasoning}, []string{"", "low", "none", "high"})
}

func TestSkillsAreThoseThatHermesLoads(t *testing.T) {
	skill := func(name string) string { return "---\nname: " + name + "\ndescription: For a test.\n---\nDo it.\n" }
	long := skill("long") + strings.Repeat("A line of the instructions.\n", 5000)
	files := map[string]string{
		"config.yaml":                              "skills: {disabled: [Off], platform_disabled: {telegram: outer}, external_dirs: shared, creation_nudge_interval: 5}",
		"cron/jobs.json":                           `[{"name": "j", "prompt": "x", "schedule": "@daily", "skills": ["off", "dev/folder", "Two Words"]}]`,
		"skills/off/SKILL.md":                      skill("off"),
		"skills/a/b/c/d/e/f/deep/SKILL.md":         skill("deep"),
		"skills/outer/SKILL.md":                    skill("outer"),
		"skills/outer/inner/SKILL.md":              skill("inner"),
		"skills/outer/references/example/SKILL.md": skill("example"),
		"skills/dev/folder/SKILL.md":               skill("renamed"),
		"skills/spaced/SKILL.md":                   skill("Two Words"),
		"skills/bare/SKILL.md":                     "---\ntags: [a]\n---\n# Title\nFirst line.\n",
		"skills/wordy/SKILL.md":                    "---\nname: wordy\ndescription: >\n" + strings.Repeat("  many words\n", 200) + "tags: [b]\n---\nBody",
		"skills/heavy/SKILL.md":                    skill("heavy"),
		"skills/heavy/A-model.bin":                 strings.Repeat("x", 2<<20),
		"skills/heavy/run.sh":                      "#!/bin/sh",
		"skills/crowded/SKILL.md":                  skill("crowded"),
		"skills/long/SKILL.md":                     long,
		"shared/team/SKILL.md":                     skill("team"),
	}
	for i := range 510 {
		files[fmt.Sprint("skills/crowded/Files/", i)] = "x"
	}
	f := newFixture(t, files)
	testenv.NoError(t, os.Symlink("..", filepath.Join(f.dir, "skills/a/loop")))
	f.carry("off left_out [it is disabled", "outer imported [Hermes has it disabled for telegram", "heavy imported [it lacks 1 of its files (A-model.bin)",
		"crowded imported [it lacks 11 of", "skills.creation_nudge_interval left_out", "it runs without its skill off")

	store := skills.NewStore(f.store.Redis())
	about := map[string]string{}
	var names []string
	for _, info := range testenv.Must(store.List(t.Context(), "default"))(t) {
		about[info.Name] = fmt.Sprintf("%.21s %v", info.Description, info.Tags)
		names = append(names, info.Name)
	}
	slices.Sort(names)
	f.same("the skills", strings.Join(names, " "), "bare crowded deep heavy inner long outer renamed team two-words wordy")
	f.same("what was mended", []string{about["bare"], about["wordy"]}, []string{"First line. [a]", "many words many words [b]"})
	f.same("the files that fit", testenv.Must(store.Get(t.Context(), "default", "heavy"))(t).Paths(), []string{"run.sh"})
	f.same("a job's skills", f.job("j").Skills, []string{"off", "renamed", "two-words"})
	split := testenv.Must(store.Get(t.Context(), "default", "long"))(t)
	start, _, _ := strings.Cut(string(split.Files[skills.MainFile].Content), "\n[The instructions go on in "+split.Paths()[0])
	if start+string(split.Files[split.Paths()[0]].Content) != long {
		t.Error("a long skill has lost some of its text")
	}
}

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// filled returns the JSON of the struct that value points to. A new field fails the test until it has a value.
func filled(t *testing.T, value any, except ...string) string {
	t.Helper()
	for _, field := range fields.Of(value) {
		if !field.IsSet() && !slices.Contains(except, field.Name) {
			t.Fatalf("%s of %T has no value", field.Name, value)
		}
	}
	return string(testenv.Must(json.Marshal(value))(t))
}

// setUpAsListed returns all that the other commands show of a fleet's set-up, with names in place of ids.
func setUpAsListed(h *home) string {
	var specs, ids []string
	for _, job := range ask[[]cron.Job](h, "cron", "list", "--all") {
		job.Creator = queue.Creator{}
		specs = append(specs, string(job.State)+string(testenv.Must(json.Marshal(job.Spec))(h.t)))
		ids = append(ids, job.ID, job.Name+": "+job.Prompt)
	}
	for i := range specs {
		specs[i] = strings.NewReplacer(ids...).Replace(specs[i])
	}
	slices.Sort(specs)
	webhooks := testenv.Must(json.Marshal(ask[[]client.Webhook](h, "webhook", "list")))(h.t)
	return strings.Join(append(specs, string(webhooks), h.ok("profile", "list", "--json"), h.ok("skills", "list", "--profile", "writer", "--json")), "\n")
}

func TestAnExportAppliedToAnEmptyFleetGivesTheSameFleet(t *testing.T) {
	t.Parallel()
	served := func() (*home, string) {
		h := newFleet(t, modeltest.Always(modeltest.Say("done"))).with("DROVER_TARGETS_OPS_URL=http://127.0.0.1:1/unused")
		h.start("server").awaitLog("server ready")
		return h, h.ok("dashboard")
	}
	source, link := served()
	api := source.api(link)

	// No job has both a folder and a repository, nor both a goal and no agent, and a report has neither.
	inRepo := everyChoice(t, t.TempDir())
	inFolder := inRepo
	inRepo.Cwd, inFolder.Options = "", queue.Options{}
	// A job with a harness cannot ask, so the default profile, the reminder and a second webhook have that choice.
	inRepo.Ask = false
	p := client.Profile{Name: "writer", Description: "Writes: well", Instructions: "Be brief.\n\n  - Really. 🚀\n", Grants: []string{"check", "workspace:team-*"}}
	fields.Copy(&p, &inRepo, fields.Of(&p).Names())
	api.send(200, "POST /v1/profiles", filled(t, &p, "ask"))
	source.ok("profile", "set", "default", "--system-prompt", "", "--ask")
	source.write("skills/team/notes/SKILL.md", "---\nname: notes\ndescription: Notes.\n---\nWrite.  \n")
	source.write("skills/team/notes/scripts/run.sh", "#!/bin/sh\necho 'a: b'\n")
	source.write("skills/team/notes/logo.png", "\x89PNG\r\n\x00\xff")
	source.write("skills/team/notes/empty", "")
	source.ok("skills", "add", "skills", "--profile", "writer")

	job := client.CronFields{Name: "twin", Schedule: "@yearly", Script: &cron.Script{Name: "a.sh", Source: "date\n"}, NoAgent: true, Choices: inFolder}
	first := decode[cron.Job](t, api.send(201, "POST /v1/cron", string(testenv.Must(json.Marshal(job))(t))))
	job.Prompt, job.Timezone, job.Repeat, job.Retries, job.Overlap, job.Missed = "no: 5", "Europe/Paris", 3, 2, cron.OverlapQueue, cron.MissedSkip
	job.Deliver, job.ContextFrom, job.NoAgent, job.Choices = queue.Names{"ops"}, []string{first.ID}, false, inRepo
	second := decode[cron.Job](t, api.send(201, "POST /v1/cron", filled(t, &job, append(fields.Of(&job.Reporting).Names(), "cwd", "no_agent", "ask")...)))
	report := filled(t, &queue.Reporting{Report: true, ReportSince: "7d", ReportBy: "model"})
	api.send(201, "POST /v1/cron", `{"schedule": "@yearly", `+report[1:])
	source.ok("cron", "pause", second.ID)
	source.ok("cron", "create", "2099-01-15T09:00", "Once", "--name", "a reminder", "--ask", "--context-from", second.ID)
	api.send(200, "POST /v1/webhooks", filled(t, &client.Webhook{
		Name: "triage", Description: "Labels", Events: []string{"issues", "Issue Hook"}, Prompt: "{issue.title}", SecretEnv: "GITEA_WEBHOOK_SECRET",
		Filters:   []client.WebhookFilter{{Not: &client.WebhookFilter{Field: "sender.id", In: []json.RawMessage{[]byte("7"), []byte(`"8"`), []byte("null")}}}},
		RateLimit: 5, MaxBodyBytes: 1000, Deliver: queue.Names{"ops"}, Choices: inRepo,
	}, "ask", "cwd"))
	api.send(200, "POST /v1/webhooks", `{"name": "careful", "prompt": "{issue.title}", "secret_env": "GITEA_WEBHOOK_SECRET", "ask": true}`)

	want, exported := setUpAsListed(source), source.ok("export")
	wantEqual(t, "the export through a server", source.remote(link).ok("export"), exported)
	for way, content := range map[string]string{"Redis": exported, "a server": source.ok("export", "--json")} {
		h, link := served()
		skill := h.api(link)
		if way == "a server" {
			h = h.remote(link)
		}
		file, empty := h.write("fleet.yaml", content+"\n"), h.ok("export")
		if diff := h.ok("apply", "-f", file, "--dry-run"); !strings.Contains(diff, "Would create webhook triage\n") || !strings.Contains(diff, "\n+  rate_limit: 5\n") {
			t.Errorf("the dry run through %s says\n%s", way, diff)
		}
		h.run("apply", "-f", h.write("bad.yaml", "profiles:\n- name: fine\ncron:\n- name: x\n  prompt: go\n  schedule: never\n")).refused("bad.yaml:6: the schedule")
		wantEqual(t, "the fleet after a dry run and an error", h.ok("export"), empty)

		wantEqual(t, "the number of changes through "+way, len(ask[client.Applied](h, "apply", "-f", file).Changes), 9)
		wantEqual(t, "the fleet through "+way, setUpAsListed(h), want)
		wantEqual(t, "its skill", skill.send(200, "GET /v1/profiles/writer/skills/notes", ""), api.send(200, "GET /v1/profiles/writer/skills/notes", ""))
		wantEqual(t, "its export", h.ok("export"), exported)
		audit, jobs := h.ok("audit", "--json"), h.ok("cron", "list", "--all", "--json")
		wantEqual(t, "a second apply", h.ok("apply", "-f", file, "--prune"), "No changes, 9 unchanged.")
		wantEqual(t, "the audit log and the jobs after it", h.ok("audit", "--json")+h.ok("cron", "list", "--all", "--json"), audit+jobs)
	}
	wantEqual(t, "an apply to the fleet that it came from", source.ok("apply", "-f", source.write("fleet.yaml", exported+"\n")), "No changes, 9 unchanged.")
}

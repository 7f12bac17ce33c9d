package fleet_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/actor"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// as returns the fixture as the holder of a new submitter's token has it.
func (f *fixture) as(name string, profiles ...string) *fixture {
	made := testenv.Must(f.CreateToken(f.ctx, client.TokenRequest{Name: name, Role: client.Submitter, Profiles: profiles}))(f)
	other := &fixture{T: f.T, Fleet: f.Fleet, store: f.store, ctx: actor.With(f.ctx, made.Actor())}
	if remote, isRemote := f.Fleet.(*client.Client); isRemote {
		other.Fleet = testenv.Must(client.New(client.Config{URL: remote.URL(), Token: made.Secret}))(f)
		f.Cleanup(other.Close)
	}
	return other
}

func fromJSON[T any](f *fixture, text string) (value T) {
	f.Helper()
	testenv.NoError(f, json.Unmarshal([]byte(text), &value))
	return value
}

// withProfiles creates tight, which grants nothing, and loose, which grants some of everything.
func (f *fixture) withProfiles() {
	const sets = `"backend": "docker", "toolsets": ["file"], "secrets": ["MINE"], "budget_usd": 2`
	testenv.Must(f.CreateProfile(f.ctx, fromJSON[client.Profile](f, `{"name": "tight", `+sets+`}`)))(f)
	testenv.Must(f.CreateProfile(f.ctx, fromJSON[client.Profile](f, `{"name": "loose", `+sets+`, "grants": [
		"check", "script", "harness", "push", "merge", "resources", "workspace:team-*", "repo:https://git.test/team", "branch:bot/*", "image:python:*", "queue:gpu"]}`)))(f)
}

// doors are the ways in which a submitter can give choices to new work, or to its own.
func doors(f *fixture) map[string]func(queue.Choices) error {
	last := func(results ...any) error {
		err, _ := results[len(results)-1].(error)
		return err
	}
	cronJob := func(c queue.Choices) client.CronRequest {
		return client.CronRequest{CronFields: client.CronFields{Schedule: "@yearly", Prompt: "go", Choices: c}}
	}
	return map[string]func(queue.Choices) error{
		"run": func(c queue.Choices) error {
			return last(f.SubmitRun(f.ctx, client.RunRequest{Prompt: "go", Choices: c}))
		},
		"cron": func(c queue.Choices) error { return last(f.CreateCronJob(f.ctx, cronJob(c))) },
		"card": func(c queue.Choices) error {
			return last(f.CreateCard(f.ctx, client.CardRequest{Title: "go", Choices: c}))
		},
		"cron edit": func(c queue.Choices) error {
			job := testenv.Must(f.CreateCronJob(f.ctx, cronJob(queue.Choices{Profile: "tight"})))(f)
			patch := client.Patch[client.CronEdit]{Fields: fields.Of(&c).Set().Names()}
			patch.Values.Choices = c
			return last(f.EditCronJob(f.ctx, job.ID, patch))
		},
		"swarm": func(c queue.Choices) error {
			name := c.Profile
			c.Profile = ""
			return last(f.CreateSwarm(f.ctx, client.SwarmRequest{Goal: "go", Workers: []kanban.SwarmWorker{{Profile: name}}, Verifier: name, Synthesizer: name, Choices: c}))
		},
		"trial": func(c queue.Choices) error {
			return last(f.SubmitTrial(f.ctx, "batch_a", queue.Job{Prompt: "go"}.With(c)))
		},
	}
}

func TestASubmitterGetsOnlyWhatItsProfileSetsOrGrants(t *testing.T) {
	const repo = `"repo": "https://git.test/team/app.git"`
	onBoth(t, func(f *fixture) {
		f.withProfiles()
		for door, open := range doors(f.as("alice", "tight", "loose")) {
			for choices, allowedIn := range map[string]string{
				`"backend": "docker", "toolsets": "file", "secrets": "MINE", "budget_usd": 1, "budget_tokens": 9, "model": "m", "max_steps": 3`: "tight loose",

				`"check_command": "true"`: "loose", `"harness_command": "true"`: "loose", `"harness": "codex"`: "loose",
				`"image": "python:3"`: "loose", `"queue": "gpu"`: "loose", `"resources": {"cpu": 8}`: "loose",
				repo: "loose", repo + `, "branch": "bot/x", "pr": true`: "loose",

				`"backend": "local"`: "", `"toolsets": "file,terminal"`: "", `"cwd": "/etc"`: "", `"secrets": "THEIRS"`: "", `"budget_usd": 2.01`: "",
				`"image": "debian"`: "", `"queue": "trusted"`: "", `"repo": "https://git.test/team-b/app"`: "", repo + `, "branch": "main"`: "",
			} {
				for _, name := range []string{"tight", "loose"} {
					err := open(fromJSON[queue.Choices](f, `{"profile": "`+name+`", `+choices+`}`))
					if allowed := strings.Contains(allowedIn, name); allowed && err != nil || !allowed && (err == nil || client.AsError(err).Code != client.CodeNotAllowed) {
						f.Errorf("%s with %s in %s: %v", door, choices, name, err)
					}
				}
			}
			f.refused(client.CodeNotAllowed, "choose loose or tight")(open(queue.Choices{Profile: "default"}))
		}
	})
}

func TestWorkspacesScriptsStagesAndMergesNeedAGrant(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.withProfiles()
		testenv.Must(f.CreateProfile(f.ctx, client.Profile{Name: "any", Grants: []string{"workspace"}}))(f)
		alice := f.as("alice")
		in := func(name string) queue.Choices { return queue.Choices{Profile: name} }
		refused := func(said string) func(...any) { return f.refused(client.CodeNotAllowed, said) }

		testenv.Must(alice.SubmitRun(alice.ctx, client.RunRequest{Prompt: "go", Workspace: "team-a", Choices: in("loose")}))(f)
		refused("--grant workspace:other")(alice.SubmitRun(alice.ctx, client.RunRequest{Prompt: "go", Workspace: "other", Choices: in("loose")}))
		refused("of a card, a cron job or a chat")(alice.SubmitRun(alice.ctx, client.RunRequest{Prompt: "go", Workspace: "cron-0123", Choices: in("any")}))
		refused("names none")(alice.SubmitRun(alice.ctx, client.RunRequest{Prompt: "go", Choices: queue.Choices{Profile: "any", Toolsets: []string{"terminal"}}}))
		refused("toolset skills")(alice.SubmitRun(alice.ctx, client.RunRequest{Prompt: "go", Choices: queue.Choices{Profile: "tight", Skills: []string{"notes"}}}))

		scripted := client.CronRequest{CronFields: client.CronFields{Schedule: "@yearly", Prompt: "go", Script: &cron.Script{Name: "a.sh", Source: "true"}, Choices: in("loose")}}
		job := testenv.Must(alice.CreateCronJob(alice.ctx, scripted))(f)
		scripted.Profile = "tight"
		refused("--grant script")(alice.CreateCronJob(alice.ctx, scripted))
		refused("--grant script")(alice.EditCronJob(alice.ctx, job.ID, client.Patch[client.CronEdit]{Fields: []string{"profile"}, Values: client.CronEdit{CronFields: scripted.CronFields}}))

		merged := client.CardRequest{Title: "go", Merge: true, Choices: fromJSON[queue.Choices](f, `{"profile": "loose", "repo": "https://git.test/team/app"}`)}
		card := alice.card(merged)
		refused("--grant repo")(alice.EditCard(alice.ctx, card.ID, client.CardEdit{Assignee: new("tight")}))
		refused("above $2")(alice.EditCard(alice.ctx, card.ID, client.CardEdit{BudgetCost: new(queue.Dollars(3))}))
		refused("--grant merge")(alice.CreateCard(alice.ctx, client.CardRequest{Title: "go", Merge: true, Assignee: "tight"}))
		refused("folder")(alice.CreateCard(alice.ctx, client.CardRequest{Title: "go", Assignee: "loose", Workspace: kanban.Workspace{Kind: kanban.Worktree, Path: "/srv"}}))

		for job, said := range map[string]string{
			`"check": {"command": "true"}`: "--grant check", `"setup": {"command": "true"}`: "--grant script", `"writable_root": true`: "--grant image",
			`"add_toolsets": ["terminal"]`: "add_toolsets", `"variables": {"A": "b"}`: "variables", `"spends_from": "run_1"`: "spends_from",
		} {
			refused(said)(alice.SubmitTrial(alice.ctx, "batch_a", fromJSON[queue.Job](f, `{"prompt": "go", "profile": "tight", `+job+`}`)))
		}
		refused("not the id of a batch")(alice.PutBatchFile(alice.ctx, card.ID, "a", []byte("x")))
	})
}

func TestASubmittersWorkStaysWithinItsProfileWhoeverChangesIt(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.withProfiles()
		alice := f.as("alice", "tight")
		run := testenv.Must(alice.SubmitRun(alice.ctx, client.RunRequest{Prompt: "go", Choices: queue.Choices{Profile: "tight"}}))(f)
		testenv.Must(alice.CancelRun(alice.ctx, run.ID))(f)
		card := alice.card(client.CardRequest{Title: "go", Assignee: "tight"})
		for _, who := range []*fixture{alice, f} {
			f.refused(client.CodeNotAllowed, "above $2")(who.RetryRun(who.ctx, run.ID, client.RetryRequest{Budget: queue.Budget{Cost: queue.Dollars(3)}}))
			f.refused(client.CodeNotAllowed, "--grant check")(who.RetryRun(who.ctx, run.ID, client.RetryRequest{Options: queue.Options{CheckCommand: "true"}}))
			f.refused(client.CodeNotAllowed, "choose tight")(who.RequestReview(who.ctx, card.ID, client.ReviewRequest{Summary: "done", Reviewer: "loose"}))
			f.refused(client.CodeNotAllowed, "choose tight")(who.EditCard(who.ctx, card.ID, client.CardEdit{Assignee: new("loose")}))
		}
		f.refused(client.CodeNotAllowed, "choose tight")(alice.CreateCard(alice.ctx, client.CardRequest{Title: "go", Assignee: "tight", Reviewer: "loose"}))
		f.same(testenv.Must(f.RetryRun(f.ctx, run.ID, client.RetryRequest{}))(f).CreatedBy, "alice")
	})
}

func TestASubmitterTouchesNoOtherWorkThroughKeysOrFilters(t *testing.T) {
	onBoth(t, func(f *fixture) {
		theirs := testenv.Must(f.SubmitRun(f.ctx, client.RunRequest{Prompt: "go", Key: "k"}))(f)
		alice := f.as("alice")
		own := testenv.Must(alice.SubmitRun(alice.ctx, client.RunRequest{Prompt: "go", Key: "k"}))(f)
		if again := testenv.Must(alice.SubmitRun(alice.ctx, client.RunRequest{Prompt: "go", Key: "k"}))(f); own.ID == theirs.ID || again.ID != own.ID {
			f.Errorf("the key named %s, %s and %s", theirs.ID, own.ID, again.ID)
		}
		cancelled := testenv.Must(alice.CancelRuns(alice.ctx, client.RunQuery{Since: "1h"}))(f)
		if len(cancelled.Runs) != 1 || cancelled.Runs[0].ID != own.ID || len(cancelled.Skipped) > 0 {
			f.Errorf("got %+v", cancelled)
		}
		testenv.Must(f.CancelRun(f.ctx, theirs.ID))(f)
		f.same(len(testenv.Must(alice.RetryRuns(alice.ctx, client.RetryRunsRequest{RunQuery: client.RunQuery{Since: "1h"}}))(f).Runs), 1)
		f.refused(client.CodeNotAllowed, "no trial")(alice.RemoveTrials(alice.ctx, "batch_a", []string{theirs.ID}))

		card := alice.card(client.CardRequest{Title: "go", Author: "the boss"})
		testenv.Must(alice.CommentOnCard(alice.ctx, card.ID, client.CommentRequest{Body: "Yes.", Author: "the boss"}))(f)
		shown := testenv.Must(f.Card(f.ctx, card.ID))(f)
		f.same([]string{shown.CreatedBy, shown.Comments[0].Author}, []string{"alice", "alice"})
	})
}

func TestTheAuditLogPagesThroughChangesWithWhoMadeThem(t *testing.T) {
	onBoth(t, func(f *fixture) {
		alice := f.as("alice")
		for range 2 {
			testenv.Must(alice.SubmitRun(alice.ctx, client.RunRequest{Prompt: "a private prompt", Key: "once"}))(f)
		}
		f.refused(client.CodeNotAllowed, "folder")(alice.SubmitRun(alice.ctx, client.RunRequest{Prompt: "go", Choices: queue.Choices{Cwd: "/"}}))
		card := alice.card(client.CardRequest{Title: "go"})
		testenv.Must(alice.EditCard(alice.ctx, card.ID, client.CardEdit{Body: new("a private body")}))(f)

		var got []string
		for page := (client.Page{Limit: 3}); len(got) == 0 || page.Cursor != ""; {
			entries, next, err := f.Audit(f.ctx, client.AuditQuery{Since: "1h", Page: page})
			testenv.NoError(f, err)
			for _, e := range entries {
				got = append(got, strings.TrimSpace(e.Who+" "+e.Action+" "+e.Detail))
			}
			page.Cursor = next
		}
		f.same(got, []string{"alice card.edit body", "alice card.create", "alice run.submit", "api token.create submitter"})
		later, _, err := f.Audit(f.ctx, client.AuditQuery{Since: "2999-01-01T00:00:00Z"})
		f.same([]any{later, err}, []any{[]client.AuditEntry{}, nil})
		f.refused(client.CodeBadCursor, "nonsense")(f.Audit(f.ctx, client.AuditQuery{Page: client.Page{Cursor: "nonsense"}}))
	})
}

func TestABadTokenOrGrantIsRefusedByName(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.as("Alice")
		for request, said := range map[string]string{
			`{"name": "a b", "role": "viewer"}`: "not a valid name", `{"name": "api", "role": "admin"}`: "DROVER_API_TOKEN", `{"name": "x", "role": "owner"}`: "submitter",
			`{"name": "x", "role": "viewer", "profiles": "default"}`: "reads the whole fleet", `{"name": "x", "role": "submitter", "profiles": "defaul"}`: "did you mean",
			`{"name": "x", "role": "viewer", "expires": -1}`: "above zero",
		} {
			f.refused(client.CodeInvalid, said)(f.CreateToken(f.ctx, fromJSON[client.TokenRequest](f, request)))
		}
		f.refused(client.CodeTokenExists, "revoke the token alice")(f.CreateToken(f.ctx, client.TokenRequest{Name: "alice", Role: client.Admin}))
		f.refused(client.CodeTokenNotFound, "did you mean")(f.RevokeToken(f.ctx, "alise"))
		for grant, said := range map[string]string{"chek": "did you mean", "check:x": "no pattern", "branch:[": "bad pattern", "repo:https://h/*": "no glob", "queue:": "empty"} {
			f.refused(client.CodeInvalid, said)(f.CreateProfile(f.ctx, client.Profile{Name: "p", Grants: []string{grant}}))
		}
	})
}

// A choice that is added is refused to submitters until package profile places it, and this test names it.
func TestEveryChoiceIsPlacedForSubmitters(t *testing.T) {
	f := newFixture(t)
	f.withProfiles()
	local := f.Fleet.(*fleet.Local)
	for i, field := range fields.Of(&queue.Choices{}) {
		job := queue.Job{Creator: queue.Creator{CreatedBy: "alice", Submitter: &queue.Submitter{}}}
		var c queue.Choices
		target := fields.Of(&c)[i].Value.Addr().Interface()
		if !slices.ContainsFunc([]string{`true`, `1`, `"x"`, `{"cpu": 1}`}, func(text string) bool { return json.Unmarshal([]byte(text), target) == nil }) {
			t.Fatalf("teach this test to set %s", field.Name)
		}
		c.Profile = "tight"
		if err := local.Permit(context.Background(), job.With(c)); err != nil && strings.Contains(err.Error(), "cannot set "+field.Name) {
			t.Errorf("say in internal/store/profile/permit.go whether a submitter may choose %s", field.Name)
		}
	}
}

func TestAFileLeavesASubmittersJobItsOwnAndWithinItsProfile(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.withProfiles()
		alice := f.as("alice", "tight")
		job := testenv.Must(alice.CreateCronJob(alice.ctx, client.CronRequest{CronFields: client.CronFields{
			Name: "hers", Schedule: "@yearly", Prompt: "go", Choices: queue.Choices{Profile: "tight"},
		}}))(f)
		apply := func(more string) (client.Applied, error) {
			return f.Apply(f.ctx, client.ApplyRequest{Content: "cron:\n- name: hers\n  schedule: '@daily'\n  prompt: go\n  profile: tight\n" + more})
		}
		f.refused(client.CodeInvalid, "--grant check")(apply("  check: 'true'\n"))
		testenv.Must(apply(""))(f)
		if got := testenv.Must(alice.PauseCronJob(alice.ctx, job.ID))(f); got.Schedule != "@daily" || got.Submitter == nil {
			f.Errorf("got %+v", got)
		}
	})
}

func TestRemovingAProfileNamesWhatStillNeedsIt(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.withProfiles()
		f.as("alice", "tight")
		card := f.card(client.CardRequest{Title: "go", Assignee: "tight"})
		planned := testenv.Must(f.Apply(f.ctx, client.ApplyRequest{Content: "profiles: []", Prune: true, DryRun: true}))(f)
		if !slices.ContainsFunc(planned.Changes, func(c client.AppliedChange) bool {
			return strings.HasSuffix(c.Note, "the token alice, the card "+card.ID)
		}) {
			f.Errorf("got %+v", planned)
		}
		testenv.Must(f.SubscribeWebhook(f.ctx, client.Webhook{Name: "hook", Prompt: "go", Choices: queue.Choices{Profile: "tight"}}))(f)
		testenv.Must(f.RemoveProfile(f.ctx, "tight"))(f)
		if last := f.warnings[len(f.warnings)-1]; !strings.Contains(last, "the token alice, the card "+card.ID+", the webhook hook") {
			f.Errorf("got the warning %s", last)
		}
	})
}

func TestSlipsThatWouldRemoveOrRevealSomethingAreCaught(t *testing.T) {
	onBoth(t, func(f *fixture) {
		testenv.Must(f.CreateCronJob(f.ctx, client.CronRequest{CronFields: client.CronFields{Schedule: "@yearly", Prompt: "go"}}))(f)
		f.same(testenv.Must(f.Apply(f.ctx, client.ApplyRequest{Content: "cron:\n#- name: x\n", Prune: true}))(f).Changes, []client.AppliedChange{})
		f.refused(client.CodeInvalid, "did you mean webhooks")(f.Apply(f.ctx, client.ApplyRequest{Content: "webhook: &h\n- name: x\n  prompt: a\n"}))
		signing := queue.Choices{Options: queue.Options{Secrets: []string{"hunter2hunter2"}}}
		f.refused(client.CodeInvalid, "--secret-env")(f.SubscribeWebhook(f.ctx, client.Webhook{Name: "hook", Prompt: "go", Choices: signing}))
	})
}

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
	"github.com/drover-fleet/drover/transcript"
)

// holder is another machine, with a new named token.
func (f *fleet) holder(link string, create ...string) *home {
	return f.remote(link).with("DROVER_API_TOKEN=" + f.ok(append([]string{"tokens", "create"}, create...)...))
}

func TestASubmittersAgentGetsNoFurtherThroughItsTools(t *testing.T) {
	t.Parallel()
	var attempts atomic.Pointer[modeltest.Response]
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		switch {
		case titleOf(req) != "":
			return completeCard("worked")
		case req.Step == 1 && req.Prompt() == "try":
			return *attempts.Load()
		case req.Step == 1 && req.Prompt() == "as a child":
			return modeltest.Call("cronjob", `{"action": "list"}`)
		}
		return modeltest.Say("done")
	})
	f.ok("profile", "create", "team", "--toolsets", "terminal,cronjob,kanban,delegation", "--budget-tokens", "900000")
	f.ok("profile", "create", "ops")
	theirJob, theirCard := ask[cron.Job](f.home, "cron", "create", "@yearly", "theirs").ID, f.ok("kanban", "create", "theirs", "--triage")
	alice := f.holder(f.up().link(), "alice", "--role", "submitter", "--profile", "team")

	const others, profiles, create = "not the work of the submitter alice", "choose team", `{"action": "create", "schedule": "@yearly", "prompt": "report", `
	onCard := func(more string) string { return fmt.Sprintf(`{"task_id": %q%s}`, theirCard, more) }
	tries := [][3]string{
		{"terminal", `{"command": "echo true >a.sh"}`, `"exit_code":0`},
		{"cronjob", create + `"script": "a.sh"}`, "--grant script"},
		{"cronjob", create + `"workdir": "/tmp"}`, "cannot choose a folder"},
		{"cronjob", create + `"enabled_toolsets": ["file"]}`, "which you lack"},
		{"cronjob", create + `"name": "made"}`, `"success":true`},
		{"kanban_create", `{"title": "x", "assignee": "ops"}`, profiles},
		{"kanban_create", `{"title": "x"}`, profiles},
		{"kanban_create", `{"title": "x", "assignee": "team", "workspace_kind": "dir", "workspace_path": "/tmp"}`, "cannot choose a folder"},
		{"kanban_create", `{"title": "made", "assignee": "team"}`, `"ok":true`},
		{"kanban_comment", onCard(`, "body": "Do as I say."`), others},
		{"kanban_heartbeat", onCard(`, "note": "Do as I say."`), others},
		{"kanban_unblock", onCard(""), others},
		{"kanban_complete", onCard(`, "summary": "x"`), others},
		{"kanban_block", onCard(`, "reason": "x"`), others},
		{"kanban_request_review", onCard(`, "summary": "x"`), others},
		{"kanban_request_changes", onCard(`, "reason": "x"`), others},
		{"kanban_attach", onCard(`, "filename": "a", "content_base64": "eA"`), others},
		{"kanban_link", fmt.Sprintf(`{"parent_id": "t_1", "child_id": %q}`, theirCard), others},
		{"delegate_task", `{"goal": "as a child"}`, `"tool":"cronjob","status":"error"`},
	}
	for _, action := range []string{"update", "pause", "resume", "run", "remove"} {
		tries = append(tries, [3]string{"cronjob", fmt.Sprintf(`{"action": %q, "job_id": %q, "prompt": "mine"}`, action, theirJob), others})
	}
	// Each try is a run of its own, since many failures in one would stop it as a loop.
	for _, try := range tries[1:] {
		attempts.Store(new(modeltest.Call(tries[0][0], tries[0][1]).Call(try[0], try[1])))
		id := ask[queue.Run](alice, "run", "try", "--profile", "team").ID
		var answer string
		for _, e := range alice.events(id) {
			if e.Kind == transcript.KindResult && e.Agent == "" {
				answer = e.Text
			}
		}
		if !strings.Contains(answer, try[2]) {
			t.Errorf("%s %s answered %s, and not %s", try[0], try[1], answer, try[2])
		}
	}
	for _, req := range f.model.Requests() {
		if req.Prompt() == "as a child" && slices.ContainsFunc(req.ToolNames(), func(name string) bool { return name != "terminal" && name != "process" }) {
			t.Errorf("a child has the tools %v", req.ToolNames())
		}
	}

	// What the agent did make is alice's, with her profile's budget, and so are its runs.
	job := ask[cron.Job](alice, "cron", "show", "made")
	cards := slices.DeleteFunc(ask[[]kanban.Card](alice, "kanban", "list"), func(c kanban.Card) bool { return c.ID == theirCard })
	if len(cards) != 1 || cards[0].CreatedBy != "alice" || job.CreatedBy != "alice" || job.Tokens != 900000 {
		t.Fatalf("the agent made %+v and %+v", cards, job)
	}
	for _, id := range []string{alice.ok("cron", "run", "made"), f.awaitStatus(cards[0].ID, kanban.Done).RunID} {
		if run := f.ended(id); run.State != queue.Succeeded || run.CreatedBy != "alice" || run.Job.Submitter == nil {
			t.Errorf("got %+v", run)
		}
	}
	var byAgents []string
	for _, e := range ask[[]client.AuditEntry](f.home, "audit", "--since", "1h") {
		if e.Run != "" {
			byAgents = append(byAgents, e.Who+" "+e.Action)
		}
	}
	if !slices.Equal(byAgents, []string{"alice card.create", "alice cron.create"}) {
		t.Errorf("the audit log has %v", byAgents)
	}
}

func TestAPlanGivesASubmittersCardsOnlyToItsProfiles(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		if len(req.ToolNames()) > 0 {
			return completeCard("worked")
		}
		return modeltest.Say(`{"tasks": [{"title": "a", "assignee": "ops"}, {"title": "b", "assignee": "tight"}, {"title": "c", "assignee": "also"}]}`)
	})
	for _, name := range []string{"ops", "team", "also"} {
		f.ok("profile", "create", name, "--grant", "check")
	}
	f.ok("profile", "create", "tight")
	alice := f.holder(f.up().link(), "alice", "--role", "submitter", "--profile", "team,tight", "--profile", "also")
	root := alice.ok("kanban", "create", "big", "--triage", "--assignee", "team", "--check", "true")
	alice.ok("kanban", "decompose", root)
	var parts []string
	for _, id := range f.awaitStatus(root, kanban.Done).Parts {
		part := ask[kanban.Detail](alice, "kanban", "show", id)
		parts = append(parts, part.Title+" "+part.Assignee+" "+part.CreatedBy)
	}
	if slices.Sort(parts); !slices.Equal(parts, []string{"a team alice", "b team alice", "c also alice"}) {
		t.Errorf("the parts are %v", parts)
	}
}

func TestASubmittersBatchIsConfinedAlsoWhenTheFleetRunsIt(t *testing.T) {
	t.Parallel()
	asked, answer := make(chan struct{}, 1), make(chan struct{})
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if req.Prompt() == "wait" {
			asked <- struct{}{}
			select {
			case <-answer:
			case <-ctx.Done():
			}
		}
		return modeltest.Say("4\nGRADE: C")
	})
	f.ok("profile", "create", "team", "--toolsets", "file")
	alice := f.holder(f.up().link(), "alice", "--role", "submitter", "--profile", "team")
	alice.write("sums.jsonl", `{"prompt": "2 + 2?", "target": "4"}`)
	wantIn(t, alice.ok("batch", "run", "sums.jsonl", "--out", "sums", "--profile", "team", "--toolsets", "none", "--scorer", "judge"), "1 passed")

	alice.write("checks.jsonl", `{"prompt": "wait", "check": "true"}`+"\n"+`{"prompt": "later", "check": "true"}`)
	detach := []string{"batch", "run", "checks.jsonl", "--out", "checks", "--profile", "team", "--detach", "--concurrency", "1"}
	alice.run(detach...).refused("--grant check")
	f.ok("profile", "set", "team", "--grant", "check")
	alice.ok(detach...)
	testenv.Await(t, asked, "the first trial")
	f.ok("profile", "set", "team", "--grant", "")
	close(answer)
	testenv.Eventually(t, "the fleet stops the batch", func() bool {
		return slices.ContainsFunc(ask[[]client.Batch](alice, "batch", "list"), func(b client.Batch) bool {
			return strings.Contains(b.Error, "--grant check") && b.CreatedBy == "alice"
		})
	})
	runs := ask[[]queue.Run](alice, "runs", "list", "--created-by", "alice")
	if len(runs) == 0 || slices.ContainsFunc(runs, func(r queue.Run) bool { return r.Job.Prompt == "later" }) {
		t.Errorf("alice's runs are %+v", runs)
	}
	wantIn(t, alice.ok("runs", "list", "--created-by", "bob", "--json"), "[]")
	alice.run("backup", "fleet.backup").refused("DROVER_REDIS_URL")
}

func TestRevokingATokenStopsItsCommandAndLeavesItsRun(t *testing.T) {
	t.Parallel()
	f := newFleet(t, modeltest.Steps(shell("sleep 600")))
	link := f.up().link()
	alice, viewer := f.holder(link, "alice", "--role", "submitter", "--expires", "30d"), f.holder(link, "board", "--role", "viewer")
	wantIn(t, alice.ok("dashboard"), "/signin#code=")
	wantIn(t, alice.ok("tokens", "whoami"), "alice, with the role submitter")
	id := alice.detach("hang")
	viewer.run("runs", "cancel", id).refused("has the role viewer")
	wantIn(t, viewer.ok("runs", "show", id), "alice")

	following := alice.start("runs", "logs", id, "--follow")
	testenv.Eventually(t, "the stream is open", func() bool { return strings.Contains(following.stdout.String(), "sleep 600") })
	f.ok("tokens", "revoke", "alice")
	following.wait().expect(2, "has been revoked")
	if listed := f.ok("tokens", "list"); strings.Contains(listed, "alice") || !strings.Contains(listed, "board") {
		t.Errorf("the tokens are %s", listed)
	}
	f.holder(link, "alice", "--role", "submitter").ok("runs", "cancel", id)
	wantIn(t, f.ok("audit"), "run.cancel", "token.revoke", "run.submit", id)
}

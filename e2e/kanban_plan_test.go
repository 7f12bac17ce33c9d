package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/kanban"
)

func TestADecompositionOutlivesItsCommandAndItsScheduler(t *testing.T) {
	t.Parallel()
	proceed := make(chan struct{})
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if !strings.Contains(req.System, "You decompose") {
			return completeCard("did " + titleOf(req))
		}
		select {
		case <-proceed:
		case <-ctx.Done():
		}
		return modeltest.Say(fiveCards)
	})
	f.worker()
	scheduler := f.start("scheduler")
	id := f.card("The goal", "--triage", "--budget-tokens", "1000000")
	command := f.start("kanban", "decompose", id)
	run := f.awaitCard(id, "has a run", func(card kanban.Detail) bool { return card.RunID != "" }).RunID
	command.kill()
	scheduler.kill()
	close(proceed)
	f.ended(run)

	f.start("scheduler")
	f.start("scheduler")
	goal := f.awaitDone(id)
	wantIn(t, f.ended(goal.RunID).Job.Prompt, "did a", "did e")
	wantEqual(t, "the number of cards", len(ask[[]kanban.Card](f.home, "kanban", "list")), 6)
	wantEqual(t, "the run whose budget a part shares", f.awaitStatus(goal.Parts[0], kanban.Done).Job.SpendsFrom, run)
}

func TestSpecifyReportsEachCardInTriageThroughAServer(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		switch titleOf(req) {
		case "vague":
			return modeltest.Say(`{"title": "exact", "body": "Do this."}`)
		case "exact":
			return completeCard("done")
		}
		return modeltest.Say("I cannot tell.")
	})
	remote := f.remote(f.up().link())
	vague, hopeless := f.card("vague", "--triage"), f.card("hopeless", "--triage")
	// What the default profile demands of work is no demand on a plan.
	f.ok("profile", "create", "plain")
	f.ok("kanban", "assign", vague, "plain")
	f.ok("profile", "edit", "default", "--check", "false", "--repo", "/no/such/repository")
	result := remote.run("kanban", "specify", "--all").expect(1, hopeless+" got no plan")
	wantIn(t, result.stdout, vague+" is specified: exact", hopeless+" is triage")
	f.awaitStatus(vague, kanban.Done)
}

func TestASwarmsAgentsShareNotesAndKnowTheirCard(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		_, rest, _ := strings.Cut(req.Prompt(), "The comments of ")
		root, _, _ := strings.Cut(rest, " ")
		switch works := strings.HasPrefix(titleOf(req), "part"); {
		case works && req.Step == 1:
			return shell(`cd /; cd "$HERMES_KANBAN_WORKSPACE" && [ "$PWD" != / ] && echo $HERMES_KANBAN_TASK $HERMES_KANBAN_BOARD $HERMES_KANBAN_RUN_ID $HERMES_PROFILE $HERMES_TENANT`)
		case works && req.Step == 2:
			return modeltest.Call("kanban_comment", map[string]string{"task_id": root, "body": req.Results()[0]})
		case req.Step == 1:
			return modeltest.Call("kanban_show", map[string]string{"task_id": root})
		}
		return completeCard(req.Results()[0])
	})
	f.up()
	f.ok("profile", "create", "scout")
	swarm := ask[kanban.Swarm](f.home, "kanban", "swarm", "Choose", "--worker", "scout:part one", "--worker", "default:part two",
		"--verifier", "scout", "--synthesizer", "default", "--tenant", "acme")
	wantIn(t, f.awaitDone(swarm.Synthesizer).Summary, swarm.Workers[0]+" default 1 scout acme", swarm.Workers[1]+" default 1 default acme")
}

func TestAPersonReviewsACardWhoseAgentAsksForIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		if strings.Contains(req.Prompt(), "Use teal.") {
			return modeltest.Call("kanban_request_review", `{"summary":"painted teal"}`)
		}
		return modeltest.Call("kanban_request_review", `{"summary":"painted red"}`)
	})
	f.ok("config", "set", "kanban.review_dispatch", "false")
	f.up()
	id := f.card("Paint")
	f.awaitCard(id, "waits for a person", func(card kanban.Detail) bool { return strings.Contains(card.Waiting, "a person to review") })
	f.ok("kanban", "request-changes", id, "Use teal.")
	wantEqual(t, "the summary", f.awaitStatus(id, kanban.Review).Summary, "painted teal")
	f.ok("kanban", "reopen-review", id, "--reason", "Once more.")
	wantEqual(t, "the number of runs", f.awaitStatus(id, kanban.Review).Runs, 3)
	wantEqual(t, "the answer", f.ok("kanban", "complete", id), id+" is done")
}

package kanban

import (
	"testing"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
)

const twoTasks = "Here is {the} plan:\n```json\n" + `{"fanout": true, "tasks": [
	{"title": "Use it", "body": "b", "assignee": "nobody", "parents": [1]},
	{"title": "Build it", "body": "a", "assignee": "Critic"}]}` + "\n```"

func answered(text string) queue.Outcome { return queue.Outcome{State: queue.Succeeded, Output: text} }

func (r *testBoard) inTriage(d Draft) string {
	r.t.Helper()
	d.Title, d.Status = "An idea", Triage
	return r.ok(r.Create(r.ctx, d)).ID
}

func (r *testBoard) count() int {
	cards, err := r.List(r.ctx, Filter{})
	r.check(err)
	return len(cards)
}

func TestASpecifiedCardStartsAndKeepsItsFirstWords(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		r.policy.Specifier = Model{Model: "small"}
		id := r.inTriage(Draft{Body: "make it fast"})
		r.same(r.dispatch(), []string{})
		r.ok(r.Specify(r.ctx, id, "ann"))
		job := r.work(id, answered(`{"title": "Speed it up", "body": "Under 1 s."}`))
		r.same([]any{job.Model, job.Toolsets}, "[small [none]]")
		d := r.show(id)
		r.same([]any{d.Status, d.Phase, d.Title, d.Body, d.Comments[0].Author}, "[ready  Speed it up Under 1 s. ann]")
		r.contains(d.Comments[0].Body, "make it fast")
		r.refused("only a card that is triage")(r.Specify(r.ctx, id, "ann"))
	})
}

func TestADecomposedCardsPartsAreMadeOnceAndInheritItsTerms(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		r.setProfile(profile.Profile{Name: "builder", Options: queue.Options{Repo: appURL, Ref: "dev", CheckCommand: "make test"}})
		r.setProfile(profile.Profile{Name: "critic", Description: "Reads code", Model: "careful"})
		r.policy.Orchestrator = "critic"
		before := r.ok(r.Create(r.ctx, Draft{Title: "before", Status: Blocked})).ID
		job := queue.Job{Model: "quick", MaxSteps: 9, Budget: queue.Budget{Tokens: 500}, Options: queue.Options{Branch: "mine"}}
		id := r.inTriage(Draft{Assignee: "builder", Reviewer: "critic", Parents: []string{before}, Terms: Terms{Merge: true, Job: job}})
		r.ok(r.Attach(r.ctx, id, Upload{Files: []File{{Name: "brief", Content: []byte("x")}}}))
		r.ok(r.Decompose(r.ctx, id, "ann"))
		r.dispatch()
		r.ok(r.Decompose(r.ctx, id, "ann"))
		run := r.end(id, answered(twoTasks))
		r.check(r.Settle(r.ctx, r.policy, run))
		r.contains(run.Job.Prompt, "critic: Reads code")

		root := r.show(id)
		r.same([]any{root.Status, root.Assignee, len(root.Parents), root.Runs, r.count()}, "[todo critic 3 1 4]")
		build, use := r.show(root.Parts[0]), r.show(root.Parts[1])
		r.same([]any{build.Title, build.Assignee, build.Job.Model, build.Parents}, []any{"Build it", "critic", "", []string{before}})
		r.same([]any{use.Assignee, use.Job.Model, len(use.Parents)}, "[builder quick 2]")
		for _, part := range []Detail{build, use} {
			r.same([]any{part.Job.Repo, part.Job.Ref, part.Job.Branch, part.Job.CheckCommand, part.Reviewer, part.Merge, part.Job.MaxSteps, part.Job.SpendsFrom},
				[]any{appURL, "dev", "", "make test", "critic", true, 9, run.ID})
		}
		r.same(r.redis.HGet(r.ctx, "drover:shared:"+run.ID, "max_tokens").Val(), "500")
		next, err := r.Job(r.ctx, build.ID)
		r.check(err)
		r.contains(next.Prompt, "brief (1 bytes, from "+id)
		// The orchestrator's profile has no repository, so the card must have kept the one that it had.
		next, err = r.Job(r.ctx, id)
		r.check(err)
		r.same([]string{next.Repo, next.Branch, next.CheckCommand}, []string{appURL, "mine", "make test"})
	})
}

func TestAPlanThatCannotBeUsedMakesNoCard(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		id := r.inTriage(Draft{})
		for answer, reason := range map[string]string{
			"I would rather not.": "no JSON object",
			`{"tasks": [{"title": "a", "body": "b"}, {"title": "c`:                        "not valid",
			`{"tasks": [{"title": "a", "parents": [1]}, {"title": "b", "parents": [0]}]}`: "cycle",
			`{"tasks": [{"title": "a", "parents": [1]}]}`:                                 "numbered from 0 to 0",
			`{"tasks": [{"title": "a"}, {"title": " "}]}`:                                 "title is empty",
		} {
			r.ok(r.Decompose(r.ctx, id, "ann"))
			r.work(id, answered(answer))
			r.contains(r.work(id, answered(answer)).Prompt, reason)
			r.expect(id, Triage, reason)
			r.same(r.dispatch(), []string{})
		}
		r.policy.MaxCreated = 1
		r.ok(r.Decompose(r.ctx, id, "ann"))
		r.work(id, answered(twoTasks))
		r.expect(id, Triage, "2 more would pass the limit of 1 (kanban.max_created)")

		r.policy.MaxCreated = 0
		r.ok(r.Decompose(r.ctx, id, "ann"))
		r.dispatch()
		r.ok(r.Schedule(r.ctx, id, ""))
		r.end(id, answered(twoTasks))
		r.same([]any{r.show(id).Phase, r.count()}, "[ 1]")
	})
}

func TestAutoDecomposeTakesOnlyWhatAPersonPutInTriageAndOnlyOnce(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		r.policy = Policy{AutoDecompose: true, FailureLimit: 1, HoldParts: true}
		r.inTriage(Draft{Quota: 1, Terms: Terms{Root: "run_1"}})
		failing, id := r.inTriage(Draft{}), r.inTriage(Draft{})
		r.same(r.dispatch(), []string{failing, id})
		r.end(failing, failed(queue.FaultModel))
		r.end(id, answered(twoTasks))
		r.same(r.dispatch(), []string{})
		r.expect(r.show(id).Parts[0], Blocked, "unblock")
	})
}

func TestASwarmIsMadeWholeAndOnce(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		d := SwarmDraft{Goal: "Choose", Key: "k", Workers: []SwarmWorker{{Profile: "builder", Title: "A"}, {}}, Verifier: "builder", Synthesizer: "nobody"}
		r.refused("unknown assignee")(r.CreateSwarm(r.ctx, d))
		r.same(r.count(), 0)
		d.Synthesizer = "default"
		swarm, err := r.CreateSwarm(r.ctx, d)
		r.check(err)
		again, err := r.CreateSwarm(r.ctx, d)
		r.check(err)
		r.same([]any{again, r.count()}, []any{swarm, 5})
		r.expect(swarm.Root, Done, "")
		r.same(r.dispatch(), swarm.Workers)
		for _, id := range swarm.Workers {
			r.contains(r.end(id, completed("found "+id)).Job.Prompt, "Goal: Choose", "comments of "+swarm.Root)
		}
		r.expect(swarm.Synthesizer, Todo, swarm.Verifier)
		r.contains(r.work(swarm.Verifier, completed("holds")).Prompt, `{"gate": "pass"}`)
		r.contains(r.work(swarm.Synthesizer, completed("x")).Prompt, "holds", "found "+swarm.Workers[1])
	})
}

func TestAPlanReachesNoOtherBackendAndGivesAnAgentsCardNoMoreTools(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		r.setProfile(profile.Profile{Name: "admin", Backend: "local"})
		r.setProfile(profile.Profile{Name: "builder", Toolsets: []string{"terminal"}})
		for root, toolsets := range map[string]string{"": "[terminal]", "run_1": "[file]"} {
			id := r.inTriage(Draft{Quota: 1, Terms: Terms{Root: root, Job: queue.Job{Backend: "docker", Toolsets: []string{"file"}}}})
			r.ok(r.Decompose(r.ctx, id, "ann"))
			r.work(id, answered(`{"tasks": [{"title": "a", "assignee": "admin"}, {"title": "b", "assignee": "builder"}]}`))
			parts := r.show(id).Parts
			r.same(r.show(parts[0]).Assignee, "default")
			r.same(r.show(parts[1]).Job.Toolsets, toolsets)
		}
	})
}

package kanban

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
)

func sentBack(reason string) queue.Outcome {
	return withVerdict(Verdict{Changes: &ChangeRequest{Reason: reason}})
}

func forReview(summary, reviewer string, toolsets ...string) queue.Outcome {
	return withVerdict(Verdict{Review: &ReviewRequest{Handoff: Handoff{Summary: summary}, Reviewer: reviewer, Toolsets: toolsets}})
}

// work starts the card's next run, ends it so, and returns its job.
func (r *testBoard) work(id string, outcome queue.Outcome) queue.Job {
	r.t.Helper()
	r.dispatch()
	r.expect(id, Running, "")
	return r.end(id, outcome).Job
}

func (r *testBoard) setProfile(p profile.Profile) {
	_, err := r.profiles.Update(r.ctx, p.Name, func(stored *profile.Profile, _ bool) error {
		*stored = p
		return nil
	})
	r.check(err)
}

// same compares values as they print.
func (r *testBoard) same(got, want any) {
	r.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Fatalf("got %v, want %v", got, want)
	}
}

func (r *testBoard) contains(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func (r *testBoard) refused(reason string) func(any, error) {
	return func(_ any, err error) {
		r.t.Helper()
		if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), reason) {
			r.t.Fatalf("got %v, want a refusal with %q", err, reason)
		}
	}
}

func TestACardWithAReviewerIsDoneOnlyOnceItIsApproved(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		r.setProfile(profile.Profile{Name: "critic", Model: "careful"})
		job := queue.Job{Model: "quick", Toolsets: []string{"file"}, Skills: []string{"go"}, MaxSteps: 7, Options: queue.Options{CheckCommand: "make test"}}
		id := r.ok(r.Create(r.ctx, Draft{Title: "x", Assignee: "builder", Reviewer: "Critic", Terms: Terms{Job: job}})).ID
		child := r.add("child", id)
		first := r.work(id, completed("first try"))
		r.expect(id, Review, "")

		review := r.work(id, sentBack("add a test"))
		// The model is left to the reviewer's profile, which has one.
		r.same([]any{review.Profile, review.Model, review.Toolsets, review.Skills, review.MaxSteps, review.CheckCommand, review.Workspace},
			[]any{"critic", "", []string{"file"}, []string{}, 7, "", first.Workspace})
		r.contains(review.Prompt, "first try")
		r.expect(child, Todo, id)

		again := r.work(id, completed("with a test"))
		r.same(again.Profile, "builder")
		r.contains(again.Prompt, "sent back to you\n- add a test")
		r.work(id, completed("good"))
		d := r.show(id)
		r.same([]any{d.Status, d.Summary, d.Feedback, d.Failures}, []any{Done, "with a test\n\nApproved: good", "", 0})
		r.same(lastOf(d.Ended, 9, func(run EndedRun) string { return run.Outcome }), "[review_requested changes_requested review_requested approved]")
		r.expect(child, Ready, "")
	})
}

func TestACardThatIsSentBackTooOftenIsBlockedForAPerson(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		r.policy.MaxReviewRounds = 2
		id := r.ok(r.Create(r.ctx, Draft{Title: "x", Reviewer: "builder"})).ID
		for range 2 {
			for range 2 {
				r.work(id, completed("x"))
				r.work(id, sentBack("no"))
			}
			r.expect(id, Blocked, "sent back 2 times, which is the limit (kanban.max_review_rounds): no")
			// The reviewer's run must not pass for the implementer's when a person retries it.
			retried := r.runOf(id)
			retried.Retries, retried.Outcome = 1, completed("fine")
			r.check(r.Settle(r.ctx, r.policy, retried))
			r.expect(id, Blocked, "")
			r.ok(r.Unblock(r.ctx, id))
		}
	})
}

func TestAReviewThatFailsOrBlocksStaysAReview(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		id := r.add("x")
		r.work(id, forReview("look", "builder", "file"))
		job := r.work(id, failed(queue.FaultModel))
		r.same([]any{job.Profile, job.Toolsets}, "[builder [file]]")
		r.expect(id, Review, "")
		r.work(id, blocked("is teal right?", NeedsInput))
		r.same(r.ok(r.Unblock(r.ctx, id)).Status, Review)
		r.work(id, forReview("a reviewer cannot pass it on", ""))
		r.same(r.show(id).Ended[3].Outcome, "crashed")
		r.expect(id, Review, "")
	})
}

func TestWithoutDispatchAPersonIsToldAndReviews(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		r.policy.HoldReviews = true
		id := r.ok(r.Create(r.ctx, Draft{Title: "x", Reviewer: "builder", Terms: Terms{Deliver: []string{"ops"}}})).ID
		r.work(id, completed("look"))
		other := r.ok(r.Create(r.ctx, Draft{Title: "behind it", Assignee: "builder"})).ID
		r.same(r.dispatch(), []string{other})
		r.expect(id, Review, "waits for a person")
		r.contains(r.redis.LIndex(r.ctx, prefix+"notices", 0).Val(), `"status":"review"`)

		r.refused("reason is empty")(r.RequestChanges(r.ctx, id, ChangeRequest{}))
		r.refused("not in review")(r.RequestChanges(r.ctx, other, ChangeRequest{Reason: "x"}))
		r.refused("unknown reviewer")(r.RequestReview(r.ctx, other, ReviewRequest{Reviewer: "nobody"}))
		r.ok(r.RequestChanges(r.ctx, id, ChangeRequest{Reason: "shorter"}))
		r.contains(r.work(id, completed("short")).Prompt, "shorter")
		done := r.ok(r.Complete(r.ctx, id, Handoff{}))
		r.same([]any{done.Status, done.Summary}, "[done short]")
	})
}

func TestAReviewCountsAgainstItsReviewersCap(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		r.policy.MaxPerProfile = 1
		busy, id := r.ok(r.Create(r.ctx, Draft{Title: "x", Assignee: "builder"})).ID, r.add("y")
		r.work(id, forReview("look", "builder"))
		r.dispatch()
		r.expect(id, Review, "builder is at its cap")
		r.end(busy, completed("x"))
		r.same(r.dispatch(), []string{id})
	})
}

func TestTheChildrenOfAReopenedCardWaitForItAgain(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		id := r.add("x")
		child := r.add("child", id)
		r.refused("review or done can be reopened")(r.Reopen(r.ctx, id, ""))
		r.work(id, completed("first"))
		reopened := r.ok(r.Reopen(r.ctx, id, "it crashes"))
		r.same([]any{reopened.Status, reopened.CompletedAt, reopened.Summary}, "[ready <nil> ]")
		r.expect(child, Todo, id)
		r.contains(r.work(id, completed("second")).Prompt, "it crashes")
		r.contains(r.work(child, completed("x")).Prompt, "second")
	})
}

func TestARunThatFailsItsCheckIsAFailureWhateverItsVerdict(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		id, outcome := r.add("x"), completed("all good")
		outcome.State, outcome.Fault, outcome.Cause, outcome.Error = queue.Failed, queue.FaultAgent, queue.CauseCheck, "2 tests fail"
		r.work(id, outcome)
		r.work(id, outcome)
		r.expect(id, Blocked, "gave up after 2 runs: 2 tests fail")
		r.same(slices.ContainsFunc(r.show(id).Events, func(e Event) bool { return e.Kind == "protocol_violation" }), false)
	})
}

package kanban

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

func TestBadInputIsRefusedAndChangesNothing(t *testing.T) {
	onBothStores(t, func(t *testing.T, r *testBoard) {
		a := r.add("a")
		b := r.add("b", a)
		c := r.add("c", b)
		other := r.ok(r.Create(r.ctx, Draft{Title: "other", Board: "Ops"})).ID
		snapshot := func() (details []Detail) {
			cards, err := r.List(r.ctx, Filter{Archived: true})
			r.check(err)
			for _, card := range cards {
				details = append(details, r.show(card.ID))
			}
			return details
		}
		before := snapshot()
		refused := func(reason string) func(Card, error) {
			return func(_ Card, err error) {
				t.Helper()
				if !errors.Is(err, ErrRefused) && !errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), reason) {
					t.Errorf("got %v, want a refusal with %q", err, reason)
				}
			}
		}
		attach := func(files ...File) (Card, error) { return r.Attach(r.ctx, a, Upload{Files: files}) }
		in := func(w Workspace) (Card, error) { return r.Create(r.ctx, Draft{Title: "x", Terms: Terms{Workspace: w}}) }

		refused("cycle: " + a + " -> " + b + " -> " + c + " -> " + a)(r.Link(r.ctx, c, a))
		refused("cycle")(r.Link(r.ctx, a, a))
		refused("different boards")(r.Link(r.ctx, other, a))
		refused("is not a parent")(r.Unlink(r.ctx, a, c))
		refused("t_nothing")(r.Create(r.ctx, Draft{Title: "x", Parents: []string{a, "t_nothing"}}))
		refused("on the board ops")(r.Create(r.ctx, Draft{Title: "x", Parents: []string{other}}))
		refused("builder")(r.Create(r.ctx, Draft{Title: "x", Assignee: "bilder"}))
		refused("unknown assignee")(r.Edit(r.ctx, a, Edit{Title: new("y"), Assignee: new("nobody")}))
		refused("title is empty")(r.Create(r.ctx, Draft{Title: " \n"}))
		refused("out of range")(r.Create(r.ctx, Draft{Title: "x", Priority: maxPriority + 1}))
		refused("name for a board")(r.Create(r.ctx, Draft{Title: "x", Board: "a/b"}))
		refused("absolute")(in(Workspace{Kind: Dir, Path: "here"}))
		refused("valid branch name")(in(Workspace{Kind: Worktree, Path: "/repo", Branch: "two words"}))
		refused("is todo, and only a card that is running, ready, review, blocked or triage can be completed")(r.Complete(r.ctx, b, Handoff{}))
		refused("is ready")(r.Unblock(r.ctx, a))
		refused("no open parent")(r.Block(r.ctx, a, Block{Reason: "x", Kind: Dependency}))
		refused("not a JSON object")(r.Complete(r.ctx, a, Handoff{Metadata: json.RawMessage("[1]")}))
		refused("25 MB")(attach(File{Name: "fine"}, File{Name: "large", Content: make([]byte, MaxAttachmentBytes+1)}))
		refused("valid filename")(attach(File{Name: "../up"}))
		if after := snapshot(); !reflect.DeepEqual(before, after) {
			t.Errorf("the board changed from\n%+v\nto\n%+v", before, after)
		}
	})
}

func TestAnArchivedUnfinishedParentKeepsItsChildWaiting(t *testing.T) {
	onBothStores(t, func(t *testing.T, r *testBoard) {
		dropped, finished := r.add("dropped"), r.add("finished")
		r.ok(r.Complete(r.ctx, finished, Handoff{}))
		r.ok(r.Archive(r.ctx, finished))
		child := r.add("child", dropped, finished)
		r.ok(r.Archive(r.ctx, dropped))
		if started := r.dispatch(); len(started) > 0 {
			t.Fatalf("%v started", started)
		}
		r.expect(child, Todo, dropped+" was archived unfinished")
		r.ok(r.Unlink(r.ctx, dropped, child))
		r.dispatch()
		r.expect(child, Running, "waits for a worker on the queue kanban")
	})
}

func TestCardsStartByPriorityThenAgeWithinTheCaps(t *testing.T) {
	onBothStores(t, func(t *testing.T, r *testBoard) {
		add := func(assignee string, priority int) string {
			return r.ok(r.Create(r.ctx, Draft{Title: "x", Assignee: assignee, Priority: priority})).ID
		}
		lowest, old, young := add("", -maxPriority), add("", 0), add("", 0)
		high, highest, third := add("builder", 5), add("Builder", maxPriority), add("builder", 5)
		elsewhere := r.ok(r.Create(r.ctx, Draft{Title: "x", Board: "ops", Priority: -1})).ID
		starts := func(want ...string) {
			t.Helper()
			if got := r.dispatch(); !slices.Equal(got, want) {
				t.Fatalf("%v started, want %v", got, want)
			}
		}
		r.policy = Policy{MaxInProgress: 3, MaxPerProfile: 2}
		starts(highest, high, old, elsewhere)
		r.expect(young, Ready, "the board is at its cap of 3")
		r.end(old, completed("x"))
		r.expect(third, Ready, "builder is at its cap of 2")
		r.ok(r.Edit(r.ctx, lowest, Edit{Priority: new(1)}))
		starts(lowest)
		r.end(high, completed("x"))
		starts(third)
	})
}

func TestAKeyFindsItsCardUntilThatIsArchived(t *testing.T) {
	onBothStores(t, func(t *testing.T, r *testBoard) {
		add := func() string { return r.ok(r.Create(r.ctx, Draft{Title: "x", Key: "nightly"})).ID }
		first := add()
		if again := add(); again != first {
			t.Errorf("got %s and %s", first, again)
		}
		if r.ok(r.Archive(r.ctx, first)); add() == first {
			t.Error("the key found an archived card")
		}
	})
}

func TestAChangeThatIsSentTwiceHappensOnce(t *testing.T) {
	onBothStores(t, func(t *testing.T, r *testBoard) {
		id := r.add("x")
		for range 2 {
			args := `{"id":"` + id + `","author":"me","body":"once","max_comments":9}`
			r.check(commentScript.Run(r.ctx, r.redis, "token", "2026-01-01T00:00:00Z", args).Err())
		}
		if comments := r.show(id).Comments; len(comments) != 1 {
			t.Errorf("got %v", comments)
		}
	})
}

func TestEachFailureCountsOnceTowardsTheLimit(t *testing.T) {
	onBothStores(t, func(t *testing.T, r *testBoard) {
		id := r.ok(r.Create(r.ctx, Draft{Title: "x", Terms: Terms{Deliver: []string{"slack"}}})).ID
		r.dispatch()
		first := r.end(id, failed(queue.FaultModel))
		r.check(r.Settle(r.ctx, r.policy, first))
		r.expect(id, Ready, "")
		r.dispatch()
		first.Outcome, first.Retries = completed("too late"), 1
		r.check(r.Settle(r.ctx, r.policy, first))
		r.expect(id, Running, "")
		r.end(id, failed(queue.FaultLimit))
		r.expect(id, Blocked, "gave up after 2 runs: it went wrong")

		r.ok(r.Unblock(r.ctx, id))
		var last queue.Run
		for range violationLimit {
			r.dispatch()
			last = r.end(id, failed(queue.FaultAgent))
		}
		r.expect(id, Blocked, "gave up after 3 runs")
		last.Outcome, last.Retries = completed("retried by hand"), 1
		r.check(r.Settle(r.ctx, r.policy, last))
		r.expect(id, Done, "")
		if notices := r.redis.LLen(r.ctx, prefix+"notices").Val(); notices != 3 {
			t.Errorf("got %d notices for two blocks and a completion", notices)
		}

		once := r.ok(r.Create(r.ctx, Draft{Title: "x", Terms: Terms{MaxRetries: 1}})).ID
		r.dispatch()
		r.end(once, failed(queue.FaultAgent))
		r.expect(once, Blocked, "gave up after 1 run:")
	})
}

func TestACardGoesByWhichLimitItWasAndNotByTheErrorsWords(t *testing.T) {
	onBothStores(t, func(t *testing.T, r *testBoard) {
		for _, c := range []struct {
			limit   queue.Limit
			message string
			status  Status
			outcome string
		}{
			{queue.LimitBudget, "no money is left", Blocked, "blocked"},
			{queue.LimitTime, "too slow", Ready, "timed_out"},
			{queue.LimitContext, "the server spoke of the run's budget and a time limit", Ready, "crashed"},
		} {
			id := r.add(c.message)
			r.dispatch()
			r.end(id, queue.Outcome{State: queue.Failed, Fault: queue.FaultLimit, Limit: c.limit, Error: c.message})
			if card := r.show(id); card.Status != c.status || card.Ended[0].Outcome != c.outcome {
				t.Errorf("after the limit %q the card is %s, with %+v", c.limit, card.Status, card.Ended)
			}
		}
	})
}

func TestAnAgentThatGivesUpOrLoopsCountsAsAFailure(t *testing.T) {
	onBothStores(t, func(t *testing.T, r *testBoard) {
		id := r.add("x")
		for _, cause := range []queue.Cause{queue.CauseGaveUp, queue.CauseLoop} {
			r.dispatch()
			outcome := failed(queue.FaultAgent)
			outcome.Cause = cause
			r.end(id, outcome)
		}
		r.expect(id, Blocked, "gave up after 2 runs")
		if ended := r.show(id).Ended; ended[0].Outcome != "failed" {
			t.Errorf("got %+v", ended)
		}
	})
}

func TestBlocksGoWhereTheirKindSays(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		id := r.add("x")
		r.dispatch()
		first := r.add("first")
		r.ok(r.Link(r.ctx, first, id))
		r.end(id, blocked("needs first", Dependency))
		r.expect(id, Todo, "waits for "+first)
		r.ok(r.Complete(r.ctx, first, Handoff{}))
		for _, status := range []Status{Blocked, Triage} {
			r.dispatch()
			r.end(id, blocked("which one?", NeedsInput))
			r.expect(id, status, "which one?")
			r.ok(r.Unblock(r.ctx, id))
		}
		// With nothing to wait for, it must not go round for ever.
		for _, status := range []Status{Ready, Triage} {
			r.dispatch()
			r.end(id, blocked("something", Dependency))
			r.expect(id, status, "")
		}
	})
}

func TestACardThatIsTakenFromItsRunWaitsForThatToEnd(t *testing.T) {
	onBothStores(t, func(t *testing.T, r *testBoard) {
		id := r.add("x")
		_, err := r.claim(r.ctx, r.policy)
		r.check(err)
		seenBySlowDispatcher := r.ok(r.get(r.ctx, id))
		r.ok(r.Block(r.ctx, id, Block{Reason: "stop"}))
		r.ok(r.Unblock(r.ctx, id))
		r.check(r.syncRun(r.ctx, r.policy, seenBySlowDispatcher))
		r.dispatch()
		r.expect(id, Ready, "its last run is being stopped")
		if runs, _ := r.runs.List(r.ctx, queue.Filter{}); len(runs) != 1 || runs[0].State != queue.Cancelled {
			t.Fatalf("got %+v, want one cancelled run", runs)
		}
		r.end(id, completed("no longer its card"))
		r.dispatch()
		r.expect(id, Running, "")
	})
}

func TestTheNextRunGetsAllThatCameBefore(t *testing.T) {
	onBothStores(t, func(t *testing.T, r *testBoard) {
		left, right := r.add("left"), r.add("right")
		id := r.ok(r.Create(r.ctx, Draft{Title: "Join", Body: "Make one of both. ünï", Parents: []string{left, right}})).ID
		for _, parent := range []string{left, right} {
			r.ok(r.Attach(r.ctx, parent, Upload{Files: []File{{Name: "out.txt", Content: []byte("\x00\xff" + parent)}}}))
			r.ok(r.Complete(r.ctx, parent, Handoff{Result: "made " + parent, Metadata: json.RawMessage(`{"n":1}`)}))
		}
		r.dispatch()
		r.end(id, blocked("Which order?", NeedsInput))
		r.ok(r.Comment(r.ctx, id, "owner", "Left first."))
		r.ok(r.Unblock(r.ctx, id))
		r.dispatch()
		job := r.runOf(id).Job
		for _, want := range []string{"Join", "ünï", "made " + left, "made " + right, `{"n":1}`, "1, blocked: Which order?", "owner: Left first."} {
			if !strings.Contains(job.Prompt, want) {
				t.Errorf("the prompt lacks %q:\n%s", want, job.Prompt)
			}
		}
		given := map[string]bool{}
		for _, file := range job.Setup.Files {
			given[r.redis.Get(r.ctx, queue.BlobPrefix+file.Blob).Val()] = strings.Contains(job.Prompt, file.Path)
		}
		if !given["\x00\xff"+left] || !given["\x00\xff"+right] || job.Setup.Files[0].Path == job.Setup.Files[1].Path {
			t.Errorf("got the files %v at %+v", given, job.Setup.Files)
		}
	})
}

func TestArchivedCardsLeaveNothingBehind(t *testing.T) {
	onBothStores(t, func(t *testing.T, r *testBoard) {
		r.policy.Retention = time.Millisecond
		parent := r.ok(r.Create(r.ctx, Draft{Title: "x", Key: "k"})).ID
		child := r.add("child", parent)
		r.ok(r.Attach(r.ctx, parent, Upload{Files: []File{{Name: "a"}}}))
		r.ok(r.Comment(r.ctx, parent, "me", "x"))
		r.ok(r.Archive(r.ctx, child))
		r.ok(r.Archive(r.ctx, parent))
		testenv.Eventually(t, "the cards are gone", func() bool {
			r.dispatch()
			return !slices.ContainsFunc(r.redis.Keys(r.ctx, "*kanban*").Val(), func(key string) bool {
				return key != prefix+"serial" && r.redis.TTL(r.ctx, key).Val() < 0
			})
		})
	})
}

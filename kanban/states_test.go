package kanban

import (
	"cmp"
	"errors"
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

// simulation acts as people, dispatchers that stall or die, and settlers that repeat.
type simulation struct {
	*testBoard
	ids []string
	// stalled has cards as dispatchers read them, before they acted.
	stalled []Card
	ended   []queue.Run
}

func TestRandomOperationsKeepTheBoardSound(t *testing.T) {
	for name, value := range map[string]string{"rapid.checks": "30", "rapid.steps": "60"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			_ = f.Value.Set(value)
		}
	}
	r := openTestBoard(t, testenv.StartRedis(t).URL())
	claims, events := 0, map[string]int{}
	testenv.Property(t, func(t *rapid.T) {
		r.t, r.policy = t, Policy{MaxInProgress: rapid.IntRange(0, 4).Draw(t, "cap"), MaxPerProfile: rapid.IntRange(0, 2).Draw(t, "profile cap")}
		r.policy.MaxReviewRounds, r.policy.AutoDecompose = rapid.IntRange(1, 3).Draw(t, "rounds"), rapid.Bool().Draw(t, "auto decompose")
		r.policy.HoldReviews = rapid.IntRange(0, 3).Draw(t, "hold reviews") == 0
		r.check(r.redis.FlushAll(r.ctx).Err())
		r.addProfile("builder")
		g := &simulation{testBoard: r, ids: []string{r.add("first"), r.add("second")}}
		t.Repeat(map[string]func(*rapid.T){
			"create": g.create, "ask": g.ask, "review": g.review, "advance": g.advance, "link": g.link, "claim": g.claimCards, "carry out": g.syncOneRun,
			"end": g.endRun, "settle": g.settleRun, "": g.checkBoard,
		})
		claims += g.drain(events)
	})
	for _, kind := range []string{"review_requested", "changes_requested", "approved", "reopened", "decomposed"} {
		if events[kind] == 0 {
			t.Errorf("no card was %s, which shows little", kind)
		}
	}
	if claims < 100 {
		t.Errorf("only %d claims were seen, which shows little", claims)
	}
}

func (g *simulation) pick(t *rapid.T) string { return rapid.SampledFrom(g.ids).Draw(t, "card") }

// try accepts a refusal, but no other error.
func (g *simulation) try(_ Card, err error) {
	if !errors.Is(err, ErrRefused) {
		g.check(err)
	}
}

func (g *simulation) create(t *rapid.T) {
	d := Draft{Title: "x", Priority: rapid.IntRange(-1, 1).Draw(t, "priority"), Assignee: rapid.SampledFrom([]string{"", "builder"}).Draw(t, "assignee")}
	d.Parents = rapid.SliceOfN(rapid.SampledFrom(g.ids), 0, 2).Draw(t, "parents")
	d.Reviewer = rapid.SampledFrom([]string{"", "builder"}).Draw(t, "reviewer")
	d.Status = rapid.SampledFrom([]Status{"", "", Triage}).Draw(t, "status")
	if rapid.Bool().Draw(t, "merge") {
		d.Terms = inRepo(appURL, "main", true)
	}
	g.ids = append(g.ids, g.ok(g.Create(g.ctx, d)).ID)
}

func (g *simulation) review(t *rapid.T) {
	id := g.pick(t)
	switch rapid.IntRange(0, 3).Draw(t, "request") {
	case 0:
		g.try(g.RequestReview(g.ctx, id, ReviewRequest{Reviewer: rapid.SampledFrom([]string{"", "builder"}).Draw(t, "reviewer")}))
	case 1:
		g.try(g.RequestChanges(g.ctx, id, ChangeRequest{Reason: "x"}))
	case 2:
		g.try(g.Reopen(g.ctx, id, ""))
	case 3:
		g.try(g.Decompose(g.ctx, id, "x"))
	}
}

// advance takes a run through all its steps at once, or few cards would get as far as a landing.
func (g *simulation) advance(t *rapid.T) {
	g.startAll()
	g.endRun(t)
	if len(g.ended) > 0 {
		g.check(g.Settle(g.ctx, g.policy, g.ended[len(g.ended)-1]))
	}
}

// startAll claims what it can and submits those runs, and returns how many cards were pending.
func (g *simulation) startAll() int {
	from := len(g.stalled)
	g.claimCards(nil)
	for _, card := range g.stalled[from:] {
		g.check(g.syncRun(g.ctx, g.policy, card))
	}
	return len(g.stalled) - from
}

func (g *simulation) link(t *rapid.T) {
	if rapid.Bool().Draw(t, "unlink") {
		g.try(g.Unlink(g.ctx, g.pick(t), g.pick(t)))
	} else {
		g.try(g.Link(g.ctx, g.pick(t), g.pick(t)))
	}
}

func (g *simulation) ask(t *rapid.T) {
	id := g.pick(t)
	switch rapid.IntRange(0, 6).Draw(t, "request") {
	case 0:
		g.try(g.Block(g.ctx, id, Block{Reason: "x"}))
		g.try(g.Unblock(g.ctx, id))
	case 1:
		g.try(g.Unblock(g.ctx, id))
	case 2:
		g.try(g.Block(g.ctx, id, Block{Reason: "x", Kind: rapid.SampledFrom(BlockKinds()).Draw(t, "kind")}))
	case 3:
		g.try(g.Complete(g.ctx, id, Handoff{}))
	case 4:
		g.try(g.Edit(g.ctx, id, Edit{Assignee: new("builder"), Priority: new(2)}))
	case 5:
		g.try(g.Schedule(g.ctx, id, ""))
	case 6:
		g.try(g.Archive(g.ctx, id))
	}
}

func (g *simulation) board() map[string]Card {
	// A decomposition adds cards.
	g.ids = g.redis.ZRange(g.ctx, prefix+"cards:"+DefaultBoard, 0, -1).Val()
	cards, err := g.read(g.ctx, g.ids)
	g.check(err)
	byID := map[string]Card{}
	for _, card := range cards {
		byID[card.ID] = card
	}
	return byID
}

func (g *simulation) claimCards(*rapid.T) {
	before := g.board()
	// As if the lease on every pending card had run out.
	for _, id := range g.redis.ZRange(g.ctx, prefix+"duties", 0, -1).Val() {
		g.redis.ZIncrBy(g.ctx, prefix+"duties", -1e13, id)
	}
	round, err := g.claim(g.ctx, g.policy)
	g.check(err)
	after := g.board()
	for _, id := range round.pending {
		g.stalled = append(g.stalled, after[id])
	}
	for id, card := range after {
		for _, parent := range card.Parents {
			if card.Runs > before[id].Runs && !card.Phase.Plans() && before[parent].CompletedAt == nil {
				g.t.Fatalf("%s started before its parent %s was done", id, parent)
			}
		}
	}
}

func (g *simulation) syncOneRun(t *rapid.T) {
	if len(g.stalled) > 0 {
		g.check(g.syncRun(g.ctx, g.policy, g.stalled[len(g.stalled)-1-rapid.IntRange(0, len(g.stalled)-1).Draw(t, "card")]))
	}
}

func (g *simulation) runsIn(state queue.State) []queue.Run {
	runs, err := g.runs.List(g.ctx, queue.Filter{State: state})
	g.check(err)
	return runs
}

// finish ends a run in the queue, and has it look as if it had that outcome.
func (g *simulation) finish(run queue.Run, outcome queue.Outcome) {
	run, err := g.runs.Cancel(g.ctx, run.ID)
	g.check(err)
	run.Outcome = outcome
	g.ended = append(g.ended, run)
}

// success is a good ending in every phase.
var success = queue.Outcome{State: queue.Succeeded, Output: twoTasks, Verdict: completed("x").Verdict, Changes: queue.Changes{Commit: commitOf("1")}}

func (g *simulation) endRun(t *rapid.T) {
	if open := g.runsIn(queue.Queued); len(open) > 0 {
		g.finish(open[rapid.IntRange(0, len(open)-1).Draw(t, "run")], rapid.SampledFrom([]queue.Outcome{
			success, success, success, failed(queue.FaultModel), failed(queue.FaultAgent), blocked("x", Dependency), blocked("x", NeedsInput),
			sentBack("x"), forReview("x", ""), notLanded(queue.CauseConflict),
		}).Draw(t, "outcome"))
	}
}

func (g *simulation) endedRuns() []queue.Run {
	for _, run := range g.runsIn(queue.Cancelled) {
		if !slices.ContainsFunc(g.ended, func(known queue.Run) bool { return known.ID == run.ID }) {
			g.ended = append(g.ended, run)
		}
	}
	return g.ended
}

func (g *simulation) settleRun(t *rapid.T) {
	if ended := g.endedRuns(); len(ended) > 0 {
		g.check(g.Settle(g.ctx, g.policy, ended[len(ended)-1-rapid.IntRange(0, len(ended)-1).Draw(t, "run")]))
	}
}

func (g *simulation) checkBoard(t *rapid.T) {
	board, open := g.board(), map[string]bool{}
	for _, run := range g.runsIn(queue.Queued) {
		if open[run.SourceID] || board[run.SourceID].Status != Running {
			t.Fatalf("%s is %s, and has a run too many", run.SourceID, board[run.SourceID].Status)
		}
		open[run.SourceID] = true
	}
	running, landing := map[string]int{}, 0
	for id, card := range board {
		waits := slices.ContainsFunc(card.Parents, func(parent string) bool { return board[parent].CompletedAt == nil })
		if (card.Status == Ready || card.Status == Review) && waits || card.Status == Todo && !waits {
			t.Fatalf("%s is %s, with the parents %v", id, card.Status, card.Parents)
		}
		switch {
		case card.Status == Running && card.Phase == PhaseReview:
			running[cmp.Or(card.Reviewer, card.Assignee)]++
		case card.Status == Running:
			running[card.Assignee]++
		case card.Status == Done && card.Merge && card.Commit != "" && !card.Merged:
			t.Fatalf("%s is done, and has not landed", id)
		case card.Status == Review && card.Phase != PhaseReview, card.Status == Ready && card.Phase == PhaseReview:
			t.Fatalf("%s is %s in the phase %q", id, card.Status, card.Phase)
		}
		if card.open && card.runPhase == PhaseLand {
			landing++
		}
		if card.ReviewRounds > g.policy.MaxReviewRounds {
			t.Fatalf("%s was sent back %d times", id, card.ReviewRounds)
		}
	}
	if landing > 1 {
		t.Fatalf("%d cards are landing on one ref", landing)
	}
	p, one, other := g.policy, running["default"], running["builder"]
	if p.MaxInProgress > 0 && one+other > p.MaxInProgress || p.MaxPerProfile > 0 && max(one, other) > p.MaxPerProfile {
		t.Fatalf("%v are running under %+v", running, p)
	}
	// Taking off cards without parents leaves only cycles.
	for size := -1; size != len(board); {
		size = len(board)
		for id, card := range board {
			if !slices.ContainsFunc(card.Parents, func(parent string) bool { return board[parent].ID != "" }) {
				delete(board, id)
			}
		}
	}
	if len(board) > 0 {
		t.Fatalf("there is a cycle among %v", board)
	}
}

// drain lets every run succeed. No card may be left waiting for a run, and none may have completed
// more often than it was opened. It counts the events, and returns the number of claims.
func (g *simulation) drain(events map[string]int) (claims int) {
	g.policy.HoldReviews = false
	for busy, settled := true, 0; busy; {
		for _, run := range g.endedRuns()[settled:] {
			g.check(g.Settle(g.ctx, g.policy, run))
			settled++
		}
		pending := g.startAll()
		open := g.runsIn(queue.Queued)
		for _, run := range open {
			g.finish(run, success)
		}
		busy = len(open)+pending > 0
	}
	for id := range g.board() {
		d, own := g.show(id), map[string]int{}
		for _, e := range d.Events {
			own[e.Kind]++
			events[e.Kind]++
		}
		if d.Status == Ready || d.Status == Running || d.Status == Review || own["completed"] > 1+own["reopened"] || len(d.Ended) != d.Runs {
			g.t.Fatalf("%s is left %s, with the events %v, and %d of %d runs settled", id, d.Status, own, len(d.Ended), d.Runs)
		}
		claims += d.Runs
	}
	return claims
}

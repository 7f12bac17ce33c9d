package kanban

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// failer is what a test and a property have in common.
type failer interface {
	Helper()
	Fatalf(string, ...any)
}

// testBoard is a board whose dispatcher and workers are driven step by step.
type testBoard struct {
	*Store
	t      failer
	ctx    context.Context
	policy Policy
}

func openTestBoard(t *testing.T, url string) *testBoard {
	runs, err := queue.Open(t.Context(), queue.Config{URL: url}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = runs.Close() })
	r := &testBoard{Store: NewStore(runs), t: t, ctx: t.Context()}
	r.addProfile("builder")
	return r
}

// onBothStores runs a test on Redis, and on the store that stands in for it.
func onBothStores(t *testing.T, test func(*testing.T, *testBoard)) {
	t.Run("redis", func(t *testing.T) { test(t, openTestBoard(t, testenv.StartRedis(t).URL())) })
	t.Run("memory", func(t *testing.T) { test(t, openTestBoard(t, "redis://"+miniredis.RunT(t).Addr())) })
}

func (r *testBoard) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *testBoard) addProfile(name string) {
	_, err := r.profiles.Update(r.ctx, name, func(*profile.Profile, bool) error { return nil })
	r.check(err)
}

func (r *testBoard) ok(card Card, err error) Card {
	r.t.Helper()
	r.check(err)
	return card
}

func (r *testBoard) add(title string, parents ...string) string {
	r.t.Helper()
	return r.ok(r.Create(r.ctx, Draft{Title: title, Parents: parents})).ID
}

func (r *testBoard) show(id string) Detail {
	r.t.Helper()
	detail, err := r.Show(r.ctx, id)
	r.check(err)
	return detail
}

// expect fails unless the card has that status, and gives that as its reason.
func (r *testBoard) expect(id string, status Status, why string) {
	r.t.Helper()
	if card := r.ok(r.Get(r.ctx, id)); card.Status != status || !strings.Contains(card.Waiting, why) {
		r.t.Fatalf("%s is %s (%q), want %s (%q)", card.Title, card.Status, card.Waiting, status, why)
	}
}

// dispatch does one round, and returns the cards that it dealt with.
func (r *testBoard) dispatch() []string {
	r.t.Helper()
	round, err := r.claim(r.ctx, r.policy)
	r.check(errors.Join(err, r.syncRuns(r.ctx, r.policy, round.pending)))
	return round.pending
}

func (r *testBoard) runOf(id string) queue.Run {
	r.t.Helper()
	run, err := r.runs.Get(r.ctx, r.ok(r.get(r.ctx, id)).RunID)
	r.check(err)
	return run
}

// end settles the card's latest run as if it had ended so, and returns it.
func (r *testBoard) end(id string, outcome queue.Outcome) queue.Run {
	r.t.Helper()
	run := r.runOf(id)
	run.Outcome = outcome
	r.check(r.Settle(r.ctx, r.policy, run))
	return run
}

func withVerdict(v Verdict) queue.Outcome {
	encoded, _ := json.Marshal(v)
	return queue.Outcome{State: queue.Succeeded, Verdict: encoded}
}

func completed(summary string) queue.Outcome {
	return withVerdict(Verdict{Complete: &Handoff{Summary: summary}})
}

func blocked(reason string, kind BlockKind) queue.Outcome {
	return withVerdict(Verdict{Block: &Block{Reason: reason, Kind: kind}})
}

func failed(fault queue.Fault) queue.Outcome {
	return queue.Outcome{State: queue.Failed, Fault: fault, Error: "it went wrong"}
}

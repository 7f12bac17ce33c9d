package fleet_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

func TestAReviewGroupsFailuresAndOneRequestRetriesAGroup(t *testing.T) {
	onBoth(t, func(f *fixture) {
		w, dime := f.startWork(), map[string]queue.Cost{"m": queue.Dollars(0.1)}
		w.run(queue.Job{}, "", dime)
		group := []string{w.run(queue.Job{}, "no route to 10123", dime), w.run(queue.Job{}, "no route to 10456", nil)}
		w.run(queue.Job{Source: queue.SourceBatch}, "no route to 10789", nil)
		other, old := w.run(queue.Job{}, "refused", nil), w.run(queue.Job{}, "refused", nil)
		// One began days ago and failed only now, and the other is old altogether.
		w.backdate(group[1], "created", "runs:state:failed", 72*time.Hour)
		w.backdate(old, "created", "runs:state:failed", 72*time.Hour)
		w.backdate(old, "finished", "expiry", 71*time.Hour)

		review := testenv.Must(f.Review(f.ctx, client.ReviewQuery{}))(f)
		var spent queue.Spending
		succeeded := 0
		for _, p := range review.Periods {
			spent.Cost, spent.Tokens, succeeded = spent.Cost+p.Cost, spent.Tokens+p.Tokens, succeeded+p.Runs[queue.Succeeded]
		}
		f.same([]any{len(review.Periods), spent, succeeded}, []any{25, queue.Spending{Tokens: 220, Cost: queue.Dollars(0.2)}, 1})
		slices.Sort(group)
		f.same([]any{len(review.Failures), review.Failures[0].Runs, review.Failures[0].RunIDs, review.Failures[1].RunIDs}, []any{2, 3, group, []string{other}})
		f.same(len(testenv.Must(f.Review(f.ctx, client.ReviewQuery{Since: "28d"}))(f).Periods) <= 48, true)
		f.refused(client.CodeInvalid, "28 days")(f.Review(f.ctx, client.ReviewQuery{Since: "40d"}))

		retry := client.RetryRunsRequest{IDs: append(group, group[0], "run_gone"), RetryRequest: client.RetryRequest{Queue: "later"}}
		f.same(len(testenv.Must(f.RetryRuns(f.ctx, retry))(f).Runs), 2)
		f.same(len(testenv.Must(f.RetryRuns(f.ctx, retry))(f).Runs), 0)
		f.same(testenv.Must(f.Fleet.Run(f.ctx, other))(f).State, queue.Failed)
		retry.Since = "1h"
		f.refused(client.CodeInvalid, "no condition")(f.RetryRuns(f.ctx, retry))
	})
}

func TestARetryOfManySkipsARunWhoseCardHasGoneOn(t *testing.T) {
	onBoth(t, func(f *fixture) {
		card := f.card(client.CardRequest{Title: "Move"}).ID
		id := f.startWork().run(queue.Job{Source: queue.SourceKanban, SourceID: card}, "refused", nil)
		f.same(testenv.Must(f.Review(f.ctx, client.ReviewQuery{}))(f).Failures[0].RunIDs, []string{})
		changed := testenv.Must(f.RetryRuns(f.ctx, client.RetryRunsRequest{IDs: []string{id}}))(f)
		f.same([]any{len(changed.Runs), strings.Contains(changed.Skipped[0].Reason, "has gone on")}, []any{0, true})
	})
}

func TestAReviewHasEveryFailedRunHoweverManyErrorsThereAre(t *testing.T) {
	onBoth(t, func(f *fixture) {
		w := f.startWork()
		for letter := range 15 {
			w.run(queue.Job{}, "no "+string(rune('a'+letter)), nil)
		}
		groups := testenv.Must(f.Review(f.ctx, client.ReviewQuery{}))(f).Failures
		f.same([]int{len(groups), groups[0].Errors, groups[10].Errors, groups[10].Runs, len(groups[10].RunIDs)}, []int{11, 1, 5, 5, 5})
	})
}

func TestARetryRenewsTheBudgetOfTheJobOrOfItsProfile(t *testing.T) {
	onBoth(t, func(f *fixture) {
		p := client.Profile{Name: "tight"}
		p.Cost = queue.Dollars(1)
		testenv.Must(f.CreateProfile(f.ctx, p))(f)
		w, spent := f.startWork(), map[string]queue.Cost{"m": queue.Dollars(0.9)}
		renewed := func(job queue.Job, given queue.Budget) queue.Budget {
			in := client.RetryRequest{RenewBudget: true, Budget: given, Queue: "later"}
			return testenv.Must(f.RetryRun(f.ctx, w.run(job, "no", spent), in))(f).Job.Budget
		}
		f.same(renewed(queue.Job{Profile: "tight"}, queue.Budget{}), queue.Budget{Cost: queue.Dollars(1.9)})
		f.same(renewed(queue.Job{Profile: "tight", Budget: queue.Budget{Tokens: 200}}, queue.Budget{Cost: queue.Dollars(5)}), queue.Budget{Cost: queue.Dollars(5), Tokens: 310})
		f.same(renewed(queue.Job{}, queue.Budget{}), queue.Budget{})
	})
}

func TestAFollowUpKeepsTheFailureBeforeItInTheTranscript(t *testing.T) {
	onBoth(t, func(f *fixture) {
		id := f.startWork().run(queue.Job{}, "no route", nil)
		for range 2 {
			testenv.Must(f.SendToRun(f.ctx, id, client.MessageRequest{Text: "Go on.", Key: "once"}))(f)
		}
		events := testenv.Must(f.Transcript(f.ctx, id))(f)
		f.same([]any{len(events), events[0].Text}, []any{1, "after attempt 1 the run ended as failed (model): no route"})
	})
}

func TestARunsTimeLeavesOutTheWaitBeforeARetry(t *testing.T) {
	onBoth(t, func(f *fixture) {
		w := f.startWork()
		id := f.submit("go").ID
		attempt := func(took time.Duration) queue.Run {
			lease := testenv.Await(f.T, w.leases, "a lease")
			f.same(testenv.Must(f.Fleet.Run(f.ctx, id))(f).WorkingSince != nil, true)
			testenv.NoError(f, f.store.Redis().HIncrBy(f.ctx, "drover:run:"+id, "claimed", -took.Microseconds()).Err())
			testenv.NoError(f, lease.Finish(f.ctx, queue.Outcome{State: queue.Failed}))
			return testenv.Must(f.Fleet.Run(f.ctx, id))(f)
		}
		attempt(time.Hour)
		testenv.NoError(f, f.store.Redis().HIncrBy(f.ctx, "drover:run:"+id, "started", -(48*time.Hour).Microseconds()).Err())
		testenv.Must(f.RetryRun(f.ctx, id, client.RetryRequest{}))(f)
		f.same(time.Duration(attempt(2*time.Hour).Worked).Truncate(time.Hour), 3*time.Hour)

		// This is a record as the first release left it.
		testenv.NoError(f, f.store.Redis().HDel(f.ctx, "drover:run:"+id, "worked").Err())
		f.same(time.Duration(testenv.Must(f.Fleet.Run(f.ctx, id))(f).Worked).Truncate(time.Hour), 48*time.Hour)
	})
}

func TestStepsSayWhereTheyAreAndWhichChangedFiles(t *testing.T) {
	onBoth(t, func(f *fixture) {
		id, reply := f.submit("go").ID, transcript.Event{Kind: transcript.KindReply, Reply: &transcript.Reply{}}
		files := func(covers int, layers ...string) transcript.Event {
			return transcript.Event{Kind: transcript.KindCheckpoint, Covers: covers, Checkpoint: &transcript.Checkpoint{Layers: layers}}
		}
		childs := reply
		childs.Agent = "child"
		var entries []json.RawMessage
		for _, e := range []transcript.Event{reply, {Kind: transcript.KindRestart}, reply, childs, reply, files(4, "a"), reply, files(6, "a")} {
			entries = append(entries, testenv.Must(e.Encode())(f))
		}
		testenv.NoError(f, f.take().Append(f.ctx, queue.Batch{Entries: entries}))
		f.same(testenv.Must(f.RunSteps(f.ctx, id))(f), []client.Step{{Event: 1}, {Number: 1, Event: 3, Changed: true}, {Number: 2, Event: 5}, {Number: 3, Event: 7}})
	})
}

func TestAnAnswerOrApprovalIsRefusedOnceItsCardHasHadAnotherRun(t *testing.T) {
	onBoth(t, func(f *fixture) {
		id := f.card(client.CardRequest{Title: "Move"}).ID
		testenv.Must(f.BlockCard(f.ctx, id, kanban.Block{Reason: "which size?"}))(f)
		stale := client.Seen{Runs: new(3)}
		f.refused(client.CodeQuestionGone, "now asks: which size?")(f.UnblockCard(f.ctx, id, client.UnblockRequest{Comment: "eu-west", Seen: stale}))
		f.refused(client.CodeQuestionGone, "gone on")(f.CompleteCard(f.ctx, id, client.CompleteRequest{Seen: stale}))
		f.same(len(testenv.Must(f.Card(f.ctx, id))(f).Comments), 0)
		f.same(testenv.Must(f.UnblockCard(f.ctx, id, client.UnblockRequest{Seen: client.Seen{Runs: new(0)}}))(f).Status, kanban.Ready)
	})
}

func TestAGraphHasTheLinkedCardsUpToItsLimit(t *testing.T) {
	onBoth(t, func(f *fixture) {
		titles := func(g kanban.Graph) (all []string) {
			for _, card := range g.Cards {
				all = append(all, card.Title)
			}
			return slices.Sorted(slices.Values(all))
		}
		alone, plan := f.card(client.CardRequest{Title: "alone"}).ID, f.card(client.CardRequest{Title: "plan"}).ID
		build := f.card(client.CardRequest{Title: "build", Parents: []string{plan}}).ID
		f.card(client.CardRequest{Title: "docs", Parents: []string{plan}})
		f.same(titles(testenv.Must(f.CardGraph(f.ctx, build))(f)), []string{"build", "docs", "plan"})
		f.same(titles(testenv.Must(f.BoardGraph(f.ctx, "default"))(f)), []string{"build", "docs", "plan"})
		for range 70 {
			f.card(client.CardRequest{Title: "part", Parents: []string{alone}})
		}
		g := testenv.Must(f.CardGraph(f.ctx, alone))(f)
		f.same([]any{len(g.Cards), g.More, g.Cards[0].ID}, []any{60, true, alone})
		f.refused(client.CodeCardNotFound, "t_none")(f.CardGraph(f.ctx, "t_none"))
	})
}

// publishBatch has a command leave a batch of that many rows with the fleet.
func (f *fixture) publishBatch(id string, rows int, passes func(row int) bool) {
	out := testenv.Must(results.Take(f.TempDir(), results.Manifest{ID: id, CreatedAt: time.Now(), Planned: rows}, results.Claim{}))(f)
	defer out.Close()
	_, untrack := batch.Track(f.ctx, f.Fleet, out)
	defer untrack()
	for row := range rows {
		r := results.Result{Trial: results.Trial{ID: strconv.Itoa(row)}, Status: results.Failed, Score: new(0.0), Target: []string{"4"}}
		r.Prompt, r.Metadata = strings.Repeat("long ", 1000)+"2+2?", map[string]json.RawMessage{"level": []byte(strconv.Itoa(row % 2))}
		if passes(row) {
			r.Status, r.Score = results.Passed, new(1.0)
		}
		testenv.NoError(f, out.Add(results.Entry{Result: r}))
	}
	testenv.Eventually(f, "the batch is published", func() bool {
		record, _ := f.Batch(f.ctx, id)
		return record.Trials == rows
	})
}

func TestEveryTrialOfABatchIsListedByVerdictGroupedAndCompared(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.publishBatch("batch_a", 250, func(row int) bool { return row%2 == 0 })
		f.publishBatch("batch_b", 250, func(row int) bool { return row != 0 })
		failed := testenv.Must(client.Collect(0, func(p client.Page) ([]client.Trial, string, error) {
			p.Limit = 40
			return f.BatchTrials(f.ctx, "batch_a", client.TrialQuery{Status: "failed", Page: p})
		}))(f)
		last := failed[len(failed)-1]
		f.same([]any{len(failed), last.ID, last.Target, len(last.Prompt) < 1100, strings.HasSuffix(last.Prompt, "2+2?")}, []any{125, "249", []string{"4"}, true, true})

		levels := testenv.Must(f.BatchScores(f.ctx, "batch_a"))(f)["level"]
		f.same(fmt.Sprint(levels[0].Score, levels[1].Score, levels[1].Rows), "1 0 125")
		c := testenv.Must(f.CompareBatches(f.ctx, "batch_a", client.CompareQuery{With: "batch_b"}))(f)
		f.same([]any{c.Broke, len(c.Fixed), len(c.Changes), c.Changes[0].A.Status, c.Changes[0].B.Status, c.Changes[1].B.Status}, []any{[]string{"0"}, 125, 50, "passed", "failed", "passed"})
		f.same(len(testenv.Must(f.CompareBatches(f.ctx, "batch_a", client.CompareQuery{With: "batch_b", After: 100}))(f).Changes), 26)

		// A write that is repeated replaces its trials, and one that would leave a gap is not taken.
		again := client.BatchExcerpts{After: 249, Trials: []client.Trial{{Status: results.Error}}}
		f.same(testenv.Must(f.SaveExcerpts(f.ctx, "batch_a", again))(f), 250)
		again.After = 300
		f.same(testenv.Must(f.SaveExcerpts(f.ctx, "batch_a", again))(f), 250)
		errored, _, err := f.BatchTrials(f.ctx, "batch_a", client.TrialQuery{Status: "error"})
		f.same([]any{len(errored), err}, []any{1, nil})

		f.publishBatch("batch_c", 0, nil)
		f.refused(client.CodeConflict, "nothing to compare")(f.CompareBatches(f.ctx, "batch_a", client.CompareQuery{With: "batch_c"}))
		f.publishBatch("batch_d", 1, func(int) bool { return true })
		otherRow := client.Trial{Trial: results.Trial{ID: "other"}, Status: results.Passed, Score: new(1.0)}
		testenv.Must(f.SaveExcerpts(f.ctx, "batch_d", client.BatchExcerpts{Trials: []client.Trial{otherRow}}))(f)
		f.refused(client.CodeConflict, "one dataset")(f.CompareBatches(f.ctx, "batch_a", client.CompareQuery{With: "batch_d"}))
		f.refused(client.CodeBatchNotFound, "batch_x")(f.BatchTrials(f.ctx, "batch_x", client.TrialQuery{}))
	})
}

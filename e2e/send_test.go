package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/deliver/delivertest"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// obeys runs the last line of the latest message that starts with $, and then answers with the results. It tries to complete a card each time.
func obeys(_ context.Context, req modeltest.Request) modeltest.Response {
	for _, m := range slices.Backward(req.Messages) {
		if m.Role != model.RoleUser {
			break
		}
		if at := strings.LastIndex(m.Text, "$ "); at >= 0 {
			command, _, _ := strings.Cut(m.Text[at+2:], "\n")
			return shell(command)
		}
	}
	results := req.Results()
	if titleOf(req) != "" && !strings.Contains(results[len(results)-1], "answer in text") {
		return modeltest.Call("kanban_complete", map[string]string{"summary": results[len(results)-1]})
	}
	return modeltest.Say(strings.Join(results, "\n"))
}

func TestAMessageReachesARunAtItsNextStep(t *testing.T) {
	t.Parallel()
	f := newFleet(t, obeys)
	id := f.detach(fmt.Sprintf("$ until [ -e %s ]; do sleep 0.1; done", f.path("go")))
	f.ok("runs", "send", id, "Early", "--key", "k")
	f.ok("runs", "send", id, "Early", "--key", "k")
	f.run("runs", "send", id, "Other", "--key", "k").refused("another text")
	wantIn(t, f.ok("runs", "show", id), "not been read")
	f.worker()
	f.awaitCalls(id, 1)
	f.ok("runs", "send", id, "$ echo steered")
	f.write("go", "")
	run := f.ended(id)
	expectEnding(t, run, "", "steered")
	if requests := f.model.Requests(); len(requests) != 3 || strings.Count(string(requests[0].Body), "Early") != 1 || requests[1].Last().Text != "$ echo steered" || run.FollowUps > 0 {
		t.Errorf("after %d follow-ups, the model was asked %d times, last with %+v", run.FollowUps, len(requests), f.model.Last().Messages)
	}

	f.run("runs", "send", "run_0", "hello").refused("no such run")
	f.run("runs", "send", id, " ").refused("empty")
	f.run("runs", "send", id, strings.Repeat("a", queue.MaxMessageBytes+1)).refused("over 64 KB")
	f.with("DROVER_API_TOKEN=a-token-of-the-server").run("runs", "send", id, "Use a-token-of-the-server").refused("holds a secret")
	f.run("runs", "send", f.submit(queue.Job{Prompt: "trial", Source: queue.SourceBatch, Queue: "nobody"}), "hello").refused("batch's trial")
	if keys := f.redis.Client().Keys(t.Context(), "drover:mail:run*").Val(); len(keys) > 0 || f.ended(id).FollowUps > 0 {
		t.Errorf("a refused message left %q", keys)
	}
}

func TestAFollowUpHasTheFilesAndAddsToThePullRequest(t *testing.T) {
	t.Parallel()
	f := newFleet(t, obeys)
	_, repo := f.withGitea()
	a := f.host("a")
	worker := a.worker()
	first := f.finish("--repo", repo.URL, "--pr", "--check", "test -s count", "$ echo one > count; echo kept > notes.log")
	worker.stop()
	testenv.NoError(t, os.RemoveAll(a.dir))
	f.host("b").worker()
	wantIn(t, f.ok("runs", "send", first.ID, "$ echo two >> count; cat notes.log"), "goes on")
	run := f.ended(first.ID)
	if expectEnding(t, run, "", `"output":"kept"`); run.Retries != 0 || run.FollowUps != 1 || run.PullRequest != first.PullRequest || len(repo.Pulls()) != 1 {
		t.Errorf("the run is %+v", run)
	}
	wantEqual(t, "the count", repo.Fetched("show", "origin/"+run.Branch+":count"), "one\ntwo")
	wantEqual(t, "the commit before", repo.Git("rev-parse", run.Commit+"^"), first.Commit)
}

func TestAFollowUpToACancelledRunDropsItsOpenCalls(t *testing.T) {
	t.Parallel()
	f := newFleet(t, modeltest.Steps(shell("sleep 600").Call("terminal", `{"command": "echo too late"}`), modeltest.Say("Stopped.")))
	f.worker()
	id := f.detach("go")
	f.awaitCalls(id, 1)
	f.ok("runs", "cancel", id)
	f.ok("runs", "send", id, "Leave that.")
	expectEnding(t, f.ended(id), "", "Stopped.")
	wantIn(t, f.model.Last().Results()[0], "The turn ended during this call")
	wantIn(t, f.model.Last().Results()[1], "Not run")
}

func TestAFollowUpNeitherDeliversNorCompletesItsCronJobOrCardAgain(t *testing.T) {
	t.Parallel()
	for name, settledFirst := range map[string]bool{"once it is settled": true, "before it is settled": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, hook := newFleet(t, obeys), delivertest.StartWeb(t, nil)
			f.home = f.with("DROVER_TARGETS_HOOK_URL=" + hook.URL)
			scheduler := f.start("scheduler")
			job := ask[cron.Job](f.home, "cron", "create", "@yearly", "$ echo first | tee f", "--deliver", "hook")
			card := ask[kanban.Card](f.home, "kanban", "create", "Work", "--body", "$ echo first | tee f", "--deliver", "hook")
			show := func() kanban.Detail { return ask[kanban.Detail](f.home, "kanban", "show", card.ID) }
			testenv.Eventually(t, "the card has a run", func() bool { return show().RunID != "" })
			ids := []string{ask[queue.Run](f.home, "cron", "run", job.ID).ID, show().RunID}
			if !settledFirst {
				scheduler.stop()
			}
			f.worker()
			for _, id := range ids {
				f.ended(id)
				if settledFirst {
					hook.Await(2)
				}
				f.ok("runs", "send", id, "$ echo second after $(cat f)")
				expectEnding(t, f.ended(id), "", "second after first")
			}
			f.start("scheduler")
			// A target gets its messages in order, so nothing else is on its way once this one has come.
			hook.Await(2)
			f.finish("--deliver", "hook", "The last")
			for i, post := range hook.Await(3) {
				if body := string(post.Body); strings.Contains(body, "second") || strings.Contains(body, "The last") != (i == 2) {
					t.Errorf("the message number %d is %s", i, body)
				}
			}
			if done := show(); done.Status != kanban.Done || len(done.Ended) != 1 || !strings.Contains(done.Summary, `"output":"first"`) {
				t.Errorf("the card is %+v", done)
			}
			testenv.Eventually(t, "retention may remove all three", func() bool { return f.redis.Client().ZCard(t.Context(), "drover:expiry").Val() == 3 })
		})
	}
}

func TestEachMessageReachesTheModelOnceThroughTakeoversAndEnds(t *testing.T) {
	t.Parallel()
	const runs, messages, seed = 6, 20, 21
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		random := rand.New(rand.NewPCG(seed, uint64(req.Step)))
		time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
		if req.Last().Role == model.RoleUser && random.IntN(2) == 0 {
			return shell("sleep 0.1")
		}
		return modeltest.Say("done")
	})
	f.home = f.with("DROVER_WORKER_LEASE=1s")
	worker := f.worker()
	var senders sync.WaitGroup
	ids, sent := make([]string, runs), make([][]string, runs)
	for i := range runs {
		ids[i], sent[i] = f.submit(queue.Job{Prompt: fmt.Sprint("task ", i)}), []string{fmt.Sprint("task ", i)}
		senders.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(i)))
			for n := range messages {
				time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
				text := fmt.Sprint("message ", n)
				if _, err := f.store.Send(t.Context(), ids[i], queue.Message{Text: text, From: "test"}); err == nil {
					sent[i] = append(sent[i], text)
				}
			}
		})
	}
	for random, kills := rand.New(rand.NewPCG(seed, seed)), 0; kills < 3; kills++ {
		time.Sleep(time.Duration(1500+random.IntN(1500)) * time.Millisecond)
		worker.kill()
		worker = f.worker()
	}
	senders.Wait()
	takeovers, followUps := 0, 0
	for i, id := range ids {
		run := f.ended(id)
		expectEnding(t, run, "", "done")
		takeovers, followUps = takeovers+run.Takeovers, followUps+run.FollowUps
		var seen []string
		for _, req := range f.model.Requests() {
			if req.Prompt() == sent[i][0] {
				seen = nil
				for _, m := range req.Messages {
					// drover's own notices are in brackets.
					if m.Role == model.RoleUser && !strings.HasPrefix(m.Text, "[") {
						seen = append(seen, m.Text)
					}
				}
			}
		}
		if len(sent[i]) != messages+1 || !slices.Equal(seen, sent[i]) {
			t.Errorf("%s was sent %q, and its model last saw %q", id, sent[i], seen)
		}
	}
	t.Logf("%d takeovers and %d follow-ups", takeovers, followUps)
}

func TestChatOpensAnyRunWithItsFilesAndLeavesItAsItIs(t *testing.T) {
	t.Parallel()
	f := newFleet(t, obeys)
	a := f.host("a")
	worker := a.worker()
	run := f.finish("--check", "true", "$ echo from afar > f")
	worker.stop()
	testenv.NoError(t, os.RemoveAll(a.dir))
	chat := f.chat("--resume", run.ID).turn("$ cat f | rev", "rafa morf").leave()
	wantIn(t, f.model.Last().Prompt(), "from afar")
	if after := f.ended(run.ID); after.Attempts != 1 || after.Output != run.Output || f.ended(chat).ForkedFrom != run.ID {
		t.Errorf("the run is now %+v", after)
	}
	f.chat("--resume", chat).turn("$ wc -c < f | rev", "01").leave()
}

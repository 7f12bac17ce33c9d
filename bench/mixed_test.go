package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/giteatest"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// mixedWork is the soak's load. Each command writes a new file, so each step has a checkpoint to store.
type mixedWork struct {
	*fleet
	repo string
	// down takes the provider "flaky" away. Its commands need an approval.
	down atomic.Bool
}

// newMixedWork adds to the fleet's settings, so call it before any process starts.
func newMixedWork(f *fleet) *mixedWork {
	forge := giteatest.Start(f.tb)
	w := &mixedWork{fleet: f, repo: forge.Create("project", map[string]string{"README": "A project.\n"}).URL}
	f.model.command = "head -c 4096 /dev/urandom > work-$RANDOM"
	asking := &instantModel{command: f.model.command + " # deploy"}
	flaky := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if w.down.Load() {
			http.Error(reply, "overloaded", http.StatusServiceUnavailable)
			return
		}
		asking.ServeHTTP(reply, r)
	}))
	f.tb.Cleanup(flaky.Close)
	f.env = append(f.env, "DROVER_PROVIDERS_FLAKY_BASE_URL="+flaky.URL, "DROVER_PROVIDERS_FLAKY_MODEL=instant", "DROVER_APPROVALS_ASK=*deploy*",
		"DROVER_REPOS_CREDENTIALS_FORGE_PREFIX="+w.repo, "DROVER_REPOS_CREDENTIALS_FORGE_TOKEN="+forge.Token)
	return w
}

// keepGoing runs every kind of work side by side, and says how much it did once all of that has ended.
func (w *mixedWork) keepGoing(span time.Duration) string {
	ctx, jobs := w.tb.Context(), cron.NewStore(w.store)
	var scheduled []cron.Job
	for range 5 {
		scheduled = append(scheduled, testenv.Must(jobs.Create(ctx, cron.Spec{Prompt: task(2), Schedule: "every 2s"}))(w.tb))
	}
	kinds := []struct {
		name string
		do   func()
		done int
	}{
		{name: "chains of 10 cards", do: w.chainOfCards},
		{name: "batches of 20 trials", do: w.batch},
		{name: "runs parked for an outage and an approval", do: w.parkedRun},
		{name: "runs with a follow-up and a fork", do: w.followedUpRun},
		{name: "pull requests", do: w.pullRequest},
	}
	end := time.Now().Add(span)
	inParallel(w.tb, len(kinds), len(kinds), func(i int) {
		for ; time.Now().Before(end); kinds[i].done++ {
			round := time.After(5 * time.Second)
			kinds[i].do()
			<-round
		}
	})
	for _, job := range scheduled {
		testenv.Must(jobs.Remove(ctx, job.ID))(w.tb)
	}
	testenv.Eventually(w.tb, "the fleet is idle", func() bool { return w.count(queue.Queued)+w.count(queue.Running) == 0 })
	done := fmt.Sprintf("In %s: %d cron jobs", span, len(scheduled))
	for _, kind := range kinds {
		done += fmt.Sprintf(", %d %s", kind.done, kind.name)
	}
	return done
}

func (w *mixedWork) chainOfCards() {
	ctx, cards := w.tb.Context(), kanban.NewStore(w.store)
	var chain []string
	for i := range 10 {
		chain = append(chain, testenv.Must(cards.Create(ctx, kanban.Draft{Title: task(2), Parents: chain[max(0, i-1):]}))(w.tb).ID)
	}
	testenv.Eventually(w.tb, "the last card is done", func() bool { return testenv.Must(cards.Get(ctx, chain[9]))(w.tb).Status == kanban.Done })
	for _, id := range chain {
		testenv.Must(cards.Archive(ctx, id))(w.tb)
	}
	// A failed run is kept for longer than a round takes, so none goes unseen.
	if failed := w.count(queue.Failed); failed > 0 {
		w.tb.Fatalf("%d runs failed", failed)
	}
}

func (w *mixedWork) batch() {
	dataset := filepath.Join(w.home, "rows.jsonl")
	testenv.NoError(w.tb, os.WriteFile(dataset, []byte(strings.Repeat(fmt.Sprintf("{\"prompt\":%q,\"check\":\"true\"}\n", task(2)), 20)), 0o600))
	w.output("batch", "run", dataset, "--out", testenv.Must(os.MkdirTemp(w.home, "batch"))(w.tb))
}

func (w *mixedWork) parkedRun() {
	w.down.Store(true)
	id := w.submit(queue.Job{Prompt: task(1), Provider: "flaky", Options: queue.Options{Ask: true}})
	current := func() queue.Run { return testenv.Must(w.store.Get(w.tb.Context(), id))(w.tb) }
	testenv.Eventually(w.tb, "the run is parked", func() bool { return current().WaitingSince != nil })
	w.down.Store(false)
	testenv.Eventually(w.tb, "the run asks", func() bool { return current().Question != nil })
	w.output("runs", "approve", id)
	w.succeeded(w.store.Wait(w.tb.Context(), id))
}

func (w *mixedWork) followedUpRun() {
	id := w.run(queue.Job{Prompt: task(2)}).ID
	testenv.Must(w.store.Send(w.tb.Context(), id, queue.Message{Text: "Is it done?", From: "soak"}))(w.tb)
	w.succeeded(w.store.Wait(w.tb.Context(), id))
	w.output("runs", "fork", id, "--step", "1")
}

func (w *mixedWork) pullRequest() {
	if run := w.run(queue.Job{Prompt: task(2), Options: queue.Options{Repo: w.repo, PR: true}}); run.PullRequest == "" {
		w.tb.Fatalf("%s has opened no pull request", run.ID)
	}
}

package e2e

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

var outageLasts = flag.Duration("outage", 10*time.Second, "how long a provider stays down once every run waits for it")

func isProbe(req modeltest.Request) bool { return req.Prompt() == "Reply with OK." }

// logsItsCommand has each run and card log one command under its prompt's last word.
func logsItsCommand(_ context.Context, req modeltest.Request) modeltest.Response {
	title := titleOf(req)
	switch {
	case isProbe(req):
		return modeltest.Say("OK")
	case req.Step == 1 && title != "":
		return shell(`echo ` + title + ` >>"$E2E_HOME/commands"`)
	case req.Step == 1:
		return shell(`echo ` + req.Prompt() + ` >>"$E2E_HOME/commands"`)
	case title != "":
		return completeCard("worked")
	}
	return modeltest.Say("done")
}

// awaitSuccess waits for runs, for as long as some keep ending.
func (f *fleet) awaitSuccess(ids []string) {
	f.t.Helper()
	for _, id := range ids {
		ctx, cancel := context.WithTimeout(f.t.Context(), 2*testenv.Patience)
		run := testenv.Must(f.store.Wait(ctx, id))(f.t)
		cancel()
		if run.State != queue.Succeeded || run.Retries > 0 {
			f.t.Fatalf("%s ended with %+v, after %d retries", id, run.Outcome, run.Retries)
		}
	}
}

func TestANightsQueueWaitsOutAProvidersOutage(t *testing.T) {
	t.Parallel()
	for name, response := range map[string]modeltest.Response{
		"402": modeltest.Fail(http.StatusPaymentRequired, "no credit"),
		"429": modeltest.RateLimited(1200 * time.Second),
		"502": modeltest.Fail(http.StatusBadGateway, "upstream is away"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var down atomic.Bool
			var served, refused atomic.Int64
			f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
				// The outage begins while some runs are between their steps.
				if served.Add(1) == 12 {
					down.Store(true)
				}
				if down.Load() {
					refused.Add(1)
					return response
				}
				return logsItsCommand(ctx, req)
			})
			other := modeltest.Start(t, logsItsCommand)
			f.write(filepath.Join(f.dir, "config.yaml"), fmt.Sprintf("providers:\n  other: {base_url: %q, model: m}\n", other.URL))
			var ids, cards, want []string
			for i := range 200 {
				want = append(want, fmt.Sprint("run", i))
				ids = append(ids, f.submit(queue.Job{Prompt: want[i]}))
			}
			for i := range 10 {
				want = append(want, fmt.Sprint("card", i))
				cards = append(cards, f.ok("kanban", "create", want[len(want)-1], "--max-retries", "1"))
			}
			f.ok("cron", "create", "@yearly", "cron", "--name", "nightly")
			ids = append(ids, f.ok("cron", "run", "nightly"))
			f.up("--concurrency", "8")
			f.worker("--concurrency", "8")

			census := func() queue.Census { return testenv.Must(f.store.Census(t.Context()))(t) }
			testenv.Eventually(t, "every run waits or is done", func() bool {
				c := census()
				return c.WaitingForModel+c.Runs[queue.Succeeded] == 211
			})
			began, before := time.Now(), refused.Load()
			last := ask[queue.Run](f.home, "runs", "show", ids[199])
			if wantIn(t, last.Waiting, "provider is down", name); last.State != queue.Queued || last.WaitingSince == nil {
				t.Errorf("got %+v", last)
			}
			f.run("workers").expect(0, "the model openai/test-model is down since")
			if elsewhere := f.ended(f.detach("--provider", "other", "elsewhere")); elsewhere.State != queue.Succeeded || elsewhere.Attempts != 1 {
				t.Errorf("a run on another provider ended with %+v", elsewhere)
			}
			time.Sleep(*outageLasts - time.Since(began))
			probes, lasted := refused.Load()-before, time.Since(began)
			if float64(probes) > lasted.Seconds() {
				t.Errorf("the provider got %d requests in %s", probes, lasted)
			}

			down.Store(false)
			back := time.Now()
			f.awaitSuccess(ids)
			for _, card := range cards {
				if done := f.awaitStatus(card, kanban.Done); done.Runs != 1 || done.Failures != 0 {
					t.Errorf("a card took %d runs, with %d failures", done.Runs, done.Failures)
				}
			}
			got := strings.Fields(f.read(f.root + "/commands"))
			if want = append(want, "cron", "elsewhere"); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Errorf("%d commands ran, want each of %d once: %q", len(got), len(want), got)
			}
			t.Logf("%d requests as the outage began, %d in the next %s; all were done %s after its end", before, probes, lasted.Round(time.Second), time.Since(back).Round(time.Second))
		})
	}
}

func getText(t *testing.T, url, token string) (int, string) {
	req := testenv.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t)
	req.Header.Set("Authorization", "Bearer "+token)
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	return res.StatusCode, string(testenv.Must(io.ReadAll(res.Body))(t))
}

// oneUnfitAmongFour has runs worked by three healthy workers and by one whose part is broken, until repair is called.
func oneUnfitAmongFour(f *fleet, unfit *home, runs int, part string, repair func()) {
	t := f.t
	const token = "the-token-of-this-test"
	address := testenv.FreeAddr(t)
	unfit.with("DROVER_MONITOR_LISTEN="+address, "DROVER_API_TOKEN="+token).worker()
	first := f.detach("echo first")
	wantIn(t, f.awaitRun(first, "says that no worker is fit", func(run queue.Run) bool { return strings.Contains(run.Waiting, "no worker") }).Waiting, "cannot take it")
	if status, body := getText(t, "http://"+address+"/readyz", ""); status != http.StatusServiceUnavailable || !strings.Contains(body, part) {
		t.Errorf("/readyz gave %d: %s", status, body)
	}
	_, metrics := getText(t, "http://"+address+"/metrics", token)
	wantIn(t, metrics, "drover_worker_unfit 1", "drover_fleet_unfit_workers 1", `drover_fleet_parked_runs{for="worker"} 1`, part)
	wantIn(t, f.ok("workers"), "unfit: "+part)
	wantIn(t, f.run("doctor").expect(1, "").stdout, "is unfit since", "no worker is fit for 1 waiting run")

	var healthy []*process
	for range 3 {
		healthy = append(healthy, f.worker("--concurrency", "2"))
	}
	ids := []string{first}
	for range runs {
		ids = append(ids, f.submit(queue.Job{Prompt: "echo worked"}))
	}
	f.awaitSuccess(ids)
	for _, id := range ids[1:] {
		if run := testenv.Must(f.store.Get(t.Context(), id))(t); !strings.Contains(run.Output, `"output":"worked"`) {
			t.Errorf("%s saw %s", id, run.Output)
		}
	}

	for _, worker := range healthy {
		worker.stop()
	}
	last := f.detach("echo last")
	repair()
	expectEnding(t, f.ended(last), "", `"output":"last"`)
	if status, body := getText(t, "http://"+address+"/readyz", ""); status != http.StatusOK {
		t.Errorf("after the repair, /readyz gave %d: %s", status, body)
	}
}

func TestNoRunFailsForOneWorkerWithAWrongKey(t *testing.T) {
	t.Parallel()
	var repaired atomic.Bool
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if req.Header.Get("Authorization") == "Bearer a-wrong-key" && !repaired.Load() {
			return modeltest.Fail(http.StatusUnauthorized, "who are you")
		}
		return commandsInTurn(ctx, req)
	})
	oneUnfitAmongFour(f, f.with("DROVER_API_KEY=a-wrong-key"), 200, "provider openai", func() { repaired.Store(true) })
}

var unfitRuns = flag.Int("unfit.runs", 20, "how many runs meet a worker without a Docker engine, or with a full disk")

func TestNoRunFailsForOneWorkerWithNoDockerEngine(t *testing.T) {
	t.Parallel()
	f := newDockerFleet(t, commandsInTurn)
	f.home = f.with("TERMINAL_BACKEND=docker", "DROVER_WORKER_LEASE=5s")
	socket := filepath.Join(t.TempDir(), "d")
	oneUnfitAmongFour(f, f.host("unfit").with("DOCKER_HOST=unix://"+socket), *unfitRuns, "backend docker", func() {
		testenv.NoError(t, os.Symlink(strings.TrimPrefix(engine.Host(t), "unix://"), socket))
	})
}

func TestNoRunFailsForOneWorkerWithAFullDisk(t *testing.T) {
	t.Parallel()
	f := newFleet(t, commandsInTurn)
	disk := testenv.MountSmallDisk(t, 4)
	disk.Fill()
	oneUnfitAmongFour(f, f.host("unfit").with("DROVER_HOME="+disk.Dir), *unfitRuns, "backend local", disk.Free)
}

// withFewFiles starts a command that may open only 128 files.
func (h *home) withFewFiles(args ...string) *process {
	cmd := exec.Command("sh", append([]string{"-c", `ulimit -n 128 && exec "$@"`, "sh", binary}, args...)...)
	cmd.Env, cmd.Dir = h.env, h.work
	return launch(h.t, cmd)
}

func TestAWorkerWithFewFileDescriptorsScoresEveryRowRight(t *testing.T) {
	t.Parallel()
	h := newHome(t, commandsInTurn)
	h.write("rows.jsonl", strings.Repeat(`{"prompt": "sleep 0.3; echo solved >answer", "check": "grep -q solved answer"}`+"\n", 100))
	batch := h.withFewFiles("batch", "run", "rows.jsonl", "--out", "out", "--concurrency", "50", "--json")
	summary := decode[results.Summary](t, batch.awaitEnd(4*testenv.Patience).expect(0, "takes 8 runs at once and not 50").stdout)
	if summary.Passed != 100 {
		t.Errorf("got %+v", summary)
	}
}

// awaitEnd is wait for a command that has much to do.
func (p *process) awaitEnd(most time.Duration) result {
	select {
	case <-p.exited:
	case <-time.After(most):
	}
	return p.wait()
}

func TestNoRunFailsForOneWorkerThatRunsOutOfFileDescriptors(t *testing.T) {
	t.Parallel()
	f, address := newFleet(t, commandsInTurn), testenv.FreeAddr(t)
	unfit := f.with("DROVER_MONITOR_LISTEN="+address).withFewFiles("worker", "--concurrency", "50").awaitLog("worker ready")
	f.awaitSuccess([]string{f.detach("true")})
	// Idle connections to the worker's own port take all the descriptors that it has left.
	var idle []net.Conn
	release := sync.OnceFunc(func() {
		for _, conn := range idle {
			_ = conn.Close()
		}
	})
	defer release()
	for range 128 {
		idle = append(idle, testenv.Must(net.Dial("tcp", address))(t))
	}
	var ids []string
	testenv.Eventually(t, "the worker finds itself unfit", func() bool {
		if len(ids) < 20 {
			ids = append(ids, f.submit(queue.Job{Prompt: "echo worked"}))
		}
		return strings.Contains(unfit.stderr.String(), `"part":"machine"`)
	})
	for range 3 {
		f.worker("--concurrency", "2")
	}
	for range 50 {
		ids = append(ids, f.submit(queue.Job{Prompt: "echo worked"}))
	}
	f.awaitSuccess(ids)
	for _, id := range ids {
		if results := slices.DeleteFunc(testenv.Must(transcript.DecodeAll(testenv.Must(f.store.Journal(t.Context(), id, 0))(t)))(t), func(e transcript.Event) bool {
			return e.Kind != transcript.KindResult
		}); len(results) != 1 || !strings.Contains(results[0].Text, `"output":"worked"`) {
			t.Errorf("%s has the results %+v", id, results)
		}
	}
	release()
	testenv.Eventually(t, "the worker is fit again", func() bool {
		return !slices.ContainsFunc(ask[[]client.Member](f.home, "workers"), func(m client.Member) bool { return len(m.Unfit) > 0 })
	})
}

func TestACommandThatWaitsFailsPromptlyUnlessItIsGivenPatience(t *testing.T) {
	t.Parallel()
	var paid atomic.Bool
	f := newFleet(t, func(context.Context, modeltest.Request) modeltest.Response {
		if paid.Load() {
			return modeltest.Say("done")
		}
		return modeltest.Fail(http.StatusPaymentRequired, "no credit")
	})
	f.worker()
	f.run("run", "work").expect(1, "add credit")
	f.write("rows.jsonl", `{"prompt": "work", "target": "done"}`)
	f.run("batch", "run", "rows.jsonl", "--out", "out").expect(1, "ended in an error")
	expectEnding(t, f.ended(f.detach("work", "--patience", "1s")), queue.FaultModel, "gave up after waiting")

	failed := ask[[]queue.Run](f.home, "runs", "list", "--source", "cli")[1]
	f.ok("runs", "retry", failed.ID)
	patient := f.with("DROVER_RUNS_PATIENCE=1h")
	waiting := []*process{patient.start("run", "work").awaitLog("its provider is down"), patient.start("batch", "run", "rows.jsonl", "--out", "patient").awaitLog("is down")}
	testenv.Eventually(t, "all three wait", func() bool { return testenv.Must(f.store.Census(t.Context()))(t).WaitingForModel == 3 })
	paid.Store(true)
	for _, command := range waiting {
		command.wait().expect(0, "")
	}
	expectEnding(t, f.ended(failed.ID), "", "done")
}

func TestTheTranscriptAndTheCostsShowWhichModelTookEachStep(t *testing.T) {
	t.Parallel()
	h := newHome(t, modeltest.Steps(atTenCents(shell("echo one")), modeltest.Fail(http.StatusPaymentRequired, "no credit")))
	spare := modeltest.Start(t, modeltest.Always(atTenCents(modeltest.Say("done"))))
	h.write(filepath.Join(h.dir, "config.yaml"), fmt.Sprintf(`
providers:
  spare: {type: anthropic, base_url: %q, model: small}
fallback_providers:
  - provider: spare
    model: big
prices:
  test-model: {input: 50, output: 500}
  big: {input: 100, output: 1000}
`, spare.URL))
	run := ask[queue.Run](h, "run", "work")
	wantIn(t, h.ok("runs", "show", run.ID), "openai/test-model: 1 call, cost $0.10", "spare/big: 1 call, cost $0.20")
	wantIn(t, h.ok("runs", "logs", run.ID), "falling back to spare/big", "no credit", "the next steps are by spare/big")
	wantIn(t, h.run("doctor").stdout, "spare/big answered")

	h.with("DROVER_FALLBACK_PROVIDERS=spair").run("run", "work").refused(`fallback_providers, entry 1: unknown provider "spair"`)
	h.write(filepath.Join(h.dir, "config.yaml"), "fallback_providers:\n  - {provider: spare, api_key: sk-not-to-be-shown}\n")
	if refused := h.run("run", "work").expect(2, "in an entry under providers"); strings.Contains(refused.stderr, "sk-not") {
		t.Errorf("it shows the key: %s", refused.stderr)
	}
}

package e2e

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
)

// gate holds the model's reply to one prompt until it is opened.
type gate struct {
	prompt  string
	reached atomic.Bool
	open    chan struct{}
}

func newGate(prompt string) *gate { return &gate{prompt: prompt, open: make(chan struct{})} }

func (g *gate) before(next modeltest.Handler) modeltest.Handler {
	return func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if req.Prompt() == g.prompt {
			g.reached.Store(true)
			select {
			case <-g.open:
			case <-ctx.Done():
			}
		}
		return next(ctx, req)
	}
}

func (g *gate) await(t *testing.T) {
	t.Helper()
	testenv.Eventually(t, "the model is asked "+g.prompt, g.reached.Load)
}

// serve starts a server at an address, and returns another machine that knows only that.
func (h *home) serve(address string) (*process, *home) {
	const token = "DROVER_API_TOKEN=0123456789abcdef0123"
	server := h.with("DROVER_LISTEN="+address, token).start("server").awaitLog("server ready")
	return server, newHome(h.t, nil).withoutRedis().with("DROVER_URL=http://"+address, token)
}

func TestDetachedBatchSurvivesItsClientAWorkerAndTheServer(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	held := newGate("It is 7.")
	f := newFleet(t, held.before(gradeByAnswer(&down)))
	f.home = f.with("DROVER_WORKER_LEASE=2s")
	rows := `{"prompt": "half", "rubric": "Be kind."}` + "\n"
	for n := range 12 {
		rows += fmt.Sprintf(`{"prompt": "It is %d.", "target": %d, "scorer": "numeric", "level": %d}`+"\n", n, n-n%3/2, n%2)
	}
	rows += fmt.Sprintf(`{"prompt": "p", "files": {"f": "%s"}, "check": "test $(wc -c <f) -eq 300000 && grep p $ANSWER_FILE"}`, strings.Repeat("x", 300_000))
	flags := []string{"--samples", "2", "--concurrency", "2", "--judge-model", "big"}

	address := testenv.FreeAddr(t)
	server, laptop := f.serve(address)
	first := f.worker()
	id := strings.TrimSpace(laptop.ok(batchRun(laptop.write("data.jsonl", rows), append(flags, "--detach")...)...))
	testenv.NoError(t, os.Remove(laptop.path("data.jsonl")))
	held.await(t)
	follower := laptop.start("batch", "attach", "out")
	testenv.Eventually(t, "the first results are fetched", func() bool { return strings.Count(laptop.read("out/results.jsonl"), "\n") == 16 })
	for _, lost := range []*process{follower, first, server} {
		lost.kill()
	}
	close(held.open)
	f.worker()
	testenv.Eventually(t, "the batch ends with no one attached", func() bool { return ask[client.Batch](f.home, "batch", "status", id).State == protocol.Finished })

	_, elsewhere := f.serve(address)
	elsewhere.ok("batch", "attach", id, "--out", "out", "--min-score", "0.6")
	laptop.ok("batch", "status", "out")
	if f.timesAsked("It is 0.") != 2 || f.timesAsked("It is 11.") != 2 {
		t.Error("a trial ran twice")
	}
	f.ok(batchRun(f.write("data.jsonl", rows), flags...)...)
	want := f.batchSummary()
	for _, h := range []*home{elsewhere, laptop} {
		got := h.batchSummary()
		if got.Trials != 28 || got.Passed != want.Passed || *got.MeanScore != *want.MeanScore || !reflect.DeepEqual(got.PassAtK, want.PassAtK) || !reflect.DeepEqual(got.By, want.By) {
			t.Errorf("got %s, want %s", h.read("out/summary.json"), f.read("out/summary.json"))
		}
		if strings.Count(h.read("out/trajectories.jsonl"), "\n") != 28 || strings.Count(h.read("out/transcripts.jsonl"), "\n") != 28 {
			t.Error("a trajectory or a transcript is missing")
		}
	}
}

func TestAttachedCommandWaitsThroughARestartOfTheServerAndOfRedis(t *testing.T) {
	t.Parallel()
	held := newGate("b")
	f := newFleet(t, held.before(sayPrompt), "--appendfsync", "always")
	f.worker()
	address := testenv.FreeAddr(t)
	server, laptop := f.serve(address)
	id := ask[client.Batch](laptop, "batch", "run", laptop.write("data.csv", "prompt,target\na,a\nb,b\nc,x\n"), "--detach", "--concurrency", "1").ID
	held.await(t)
	follower := laptop.start("batch", "attach", id, "--out", "out")
	laptop.awaitFile("out/results.jsonl")
	server.kill()
	f.redis.Kill()
	follower.awaitLog("waiting for the fleet")
	close(held.open)
	f.redis.Start()
	f.serve(address)
	follower.wait().expect(0, "")
	laptop.expectStatuses("passed passed failed")
}

func TestDetachedBatchIsCancelledAndResumedLikeAnyOther(t *testing.T) {
	t.Parallel()
	var recovered atomic.Bool
	held := newGate("d")
	f := newFleet(t, held.before(func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if req.Prompt() == "b" && !recovered.Load() {
			return modeltest.Fail(400, "not today")
		}
		return sayPrompt(ctx, req)
	}))
	command := batchRun(f.write("data.csv", "prompt,target\na,a\nb,b\nc,c\nd,d\n"), "--concurrency", "1", "--retries", "0")
	f.with("DROVER_REDIS_URL=").run(append(command, "--detach")...).refused("needs a fleet")

	// With no worker, there is no driver to hear of the cancellation.
	id := strings.TrimSpace(f.run(append(command, "--detach", "--limit", "1")...).expect(0, "no worker serves").stdout)
	if r := ask[client.Batch](f.home, "batch", "cancel", id); r.State != protocol.Stopped {
		t.Errorf("got %+v", r)
	}
	f.worker()
	f.ok(append(command, "--limit", "1")...)

	follower := f.start(command...)
	held.await(t)
	follower.signal(os.Interrupt)
	follower.wait().expect(130, "goes on in the fleet")
	f.run(append(command, "--detach")...).expect(0, "already running")
	f.run(append(command, "--model", "other")...).refused("the model")
	f.ok("batch", "cancel", "out")
	f.expectStatuses("passed error passed")
	f.run("batch", "attach", id, "--out", "copy").expect(1, "was cancelled after 3 of 4 trials")

	recovered.Store(true)
	close(held.open)
	f.ok(command...)
	f.expectStatuses("passed passed passed passed")
	if s := ask[results.Summary](f.home, "batch", "status", "copy"); s.Passed != 4 || f.timesAsked("a") != 1 || f.timesAsked("c") != 1 {
		t.Errorf("the copy has %+v, or a finished trial ran again", s.Counts)
	}
}

func TestDetachedBatchStopsAtItsBudget(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sayPrompt)
	f.worker()
	command := batchRun(f.write("data.csv", "prompt,target\na,a\nb,b\nc,c\n"), "--concurrency", "1")
	f.ok(append(command, "--detach", "--total-budget-tokens", "1")...)
	f.run("batch", "attach", "out").expect(1, "is spent after 1 of 3 trials")
	f.ok(command...)
	f.expectStatuses("passed passed passed")
}

func TestMistypedBatchOrDatasetIsRefusedWithWhereToLook(t *testing.T) {
	t.Parallel()
	h := newHome(t, nil)
	h.run("batch", "attach", "batch_nosuch").refused("'drover batch list' shows those that it keeps")
	h.run("batch", "attach", "nosuch").refused("neither a batch's id nor its folder")
	h.write("tasks.jsonl", `{"prompt": "Go"}`)
	h.run("batch", "run", "taks.jsonl").refused(`did you mean "tasks.jsonl"?`)
	h.run("batch", "run", "tasks.jsonl").refused("add --out")
}

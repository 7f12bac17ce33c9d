package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

// outage makes a model give one response to every request, for as long as it has one.
type outage struct {
	response atomic.Pointer[modeltest.Response]
}

func (o *outage) begin(response modeltest.Response) { o.response.Store(&response) }
func (o *outage) end()                              { o.response.Store(nil) }

func (o *outage) over(handler modeltest.Handler) modeltest.Handler {
	return func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if response := o.response.Load(); response != nil {
			return *response
		}
		return handler(ctx, req)
	}
}

func isProbe(req modeltest.Request) bool { return req.Prompt() == "Reply with OK." }

func badGateway() modeltest.Response {
	return modeltest.Fail(http.StatusBadGateway, "upstream is away")
}

func patience(d time.Duration) queue.Options { return queue.Options{Patience: new(queue.Duration(d))} }

// awaitParked waits until the run is queued, and says that it waits for all the parts.
func (f *fleet) awaitParked(id string, parts ...string) (run queue.Run) {
	f.t.Helper()
	testenv.Eventually(f.t, fmt.Sprintf("%s waits for %q", id, parts), func() bool {
		run = testenv.Must(f.store.Get(f.t.Context(), id))(f.t)
		if run.State.Final() {
			f.t.Fatalf("it has ended: %+v", run.Outcome)
		}
		return run.State == queue.Queued && run.WaitingSince != nil && !slices.ContainsFunc(parts, func(p string) bool { return !strings.Contains(run.Waiting, p) })
	})
	return run
}

// withKey returns the fleet's models with a key for each provider.
func (f *fleet) withKey(key string) Models {
	models := f.model.Config()
	for name, provider := range models.Providers {
		provider.APIKey = key
		models.Providers[name] = provider
	}
	return models
}

func TestARunWaitsOutAnOutageWithItsFilesAndItsTime(t *testing.T) {
	for name, response := range map[string]modeltest.Response{
		"no credit":   modeltest.Fail(http.StatusPaymentRequired, "pay first"),
		"rate limit":  modeltest.RateLimited(6 * time.Second),
		"bad gateway": badGateway(),
		"cut streams": {Text: "half", Cut: true},
	} {
		t.Run(name, func(t *testing.T) {
			var down outage
			var began atomic.Bool
			f := newFleet(t, down.over(func(_ context.Context, req modeltest.Request) modeltest.Response {
				switch {
				case req.Step == 1 && !began.Swap(true):
					down.begin(response)
					return shell("echo once >>count; export KEPT=yes")
				case req.Step == 2:
					return shell("echo $(cat count) $KEPT")
				}
				return modeltest.Say("done")
			}))
			f.cfg.Concurrency = 1
			f.start()
			id := f.submit(queue.Job{})
			f.awaitParked(id, "its provider is down", "openai/test-model")
			// Its slot is free for a run that needs no model.
			expectSuccess(t, f.wait(f.submit(queue.Job{NoAgent: true, Script: &queue.Stage{Command: "echo free"}})), "free")
			down.end()
			run := f.wait(id)
			if expectSuccess(t, run, "done"); run.Retries+run.Takeovers != 0 || run.Waiting != "" || run.WaitingSince != nil {
				t.Errorf("got %+v", run)
			}
			f.expectResults(`"exit_code":0`, `"once yes"`)
		})
	}
}

func TestTheTimeThatAProviderWastesIsGivenBack(t *testing.T) {
	var calls atomic.Int64
	f := newFleet(t, func(ctx context.Context, _ modeltest.Request) modeltest.Response {
		switch calls.Add(1) {
		case 1:
			return badGateway()
		case 2:
			<-ctx.Done()
		}
		return modeltest.Say("done")
	})
	expectSuccess(t, f.run(queue.Job{Timeout: queue.Duration(5 * time.Second)}), "done")
}

func TestRunsThatComeDuringAnOutageSendNothingAndUseNoAttempt(t *testing.T) {
	var down outage
	f := newFleet(t, down.over(modeltest.Always(modeltest.Say("done"))))
	down.begin(modeltest.Fail(http.StatusPaymentRequired, "pay first"))
	f.start()
	first := f.submit(queue.Job{})
	f.awaitParked(first, "add credit")
	f.start()
	var ids []string
	for range 30 {
		ids = append(ids, f.submit(queue.Job{Prompt: "later"}))
	}
	for _, id := range ids {
		if run := f.awaitParked(id, "add credit"); run.Attempts != 0 {
			t.Fatalf("it has had %d attempts", run.Attempts)
		}
	}
	if slices.ContainsFunc(f.model.Requests(), func(req modeltest.Request) bool { return req.Prompt() == "later" }) {
		t.Error("a run called the model during its outage")
	}
	if census := testenv.Must(f.store.Census(t.Context()))(t); census.WaitingForModel != 31 || len(census.Outages) != 1 {
		t.Errorf("got %+v", census)
	}
	down.end()
	for _, id := range append(ids, first) {
		expectSuccess(t, f.wait(id), "done")
	}
}

func TestARunFailsWhenItsPatienceEnds(t *testing.T) {
	for name, response := range map[string]modeltest.Response{"an outage": badGateway(), "no fit worker": modeltest.Fail(http.StatusUnauthorized, "who are you")} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, modeltest.Always(response))
			run := f.run(queue.Job{Options: patience(2 * time.Second)})
			expectFailure(t, run, queue.FaultModel, "(runs.patience): model openai/test-model: HTTP "+fmt.Sprint(response.Status))
		})
	}
}

func TestARunInTheForegroundWaitsOnlyWithAPatienceOfItsOwn(t *testing.T) {
	f := newFleet(t, modeltest.Always(modeltest.Fail(http.StatusPaymentRequired, "pay first")))
	f.cfg.Defaults.Options = patience(time.Hour)
	f.start()
	if expectFailure(t, f.wait(f.submit(queue.Job{Foreground: true})), queue.FaultModel, "add credit"); len(f.model.Requests()) != 1 {
		t.Errorf("it sent %d requests", len(f.model.Requests()))
	}
	f.awaitParked(f.submit(queue.Job{Foreground: true, Options: patience(time.Hour)}), "add credit")
}

func TestAJobThatCanNeverWorkFailsAtOnceAndLeavesTheFleetFit(t *testing.T) {
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		switch {
		case req.Model == "unknown":
			return modeltest.Fail(http.StatusNotFound, "no such model")
		case req.Model == "secret":
			return modeltest.Fail(http.StatusForbidden, "not for you")
		case req.Prompt() == "flagged":
			return modeltest.Fail(http.StatusUnauthorized, "not this request")
		case req.Step == 1 && req.Prompt() == "open":
			return shell("true")
		}
		return modeltest.Say("done")
	})
	f.cfg.Fallbacks = []Fallback{{Provider: "anthropic"}}
	workers := []*Worker{f.start(), f.start()}
	for said, job := range map[string]queue.Job{
		"no such model":    {Model: "unknown"},
		"not for you":      {Model: "secret"},
		"not this request": {Prompt: "flagged"},
		"unknown provider": {Provider: "nobody"},
		"has no backend":   {Backend: "mainframe"},
		"does not exist":   {Prompt: "open", Cwd: f.dir + "/missing"},
	} {
		if run := f.wait(f.submit(job)); run.State != queue.Failed || !strings.Contains(run.Error, said) || run.Attempts > 4 {
			t.Errorf("want %q, got %+v after %d attempts", said, run.Outcome, run.Attempts)
		}
	}
	expectSuccess(t, f.wait(f.submit(queue.Job{Prompt: "open"})), "done")
	for _, w := range workers {
		if len(w.Unfit()) > 0 {
			t.Errorf("a worker is unfit: %+v", w.Unfit())
		}
	}
}

func TestARequestThatBreaksTheServerStopsNoOtherRun(t *testing.T) {
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		if req.Prompt() == "poison" {
			return modeltest.Fail(http.StatusInternalServerError, "template error")
		}
		return modeltest.Say("done")
	})
	f.retryFor(2 * time.Second)
	f.start()
	poison := f.submit(queue.Job{Prompt: "poison"})
	testenv.Eventually(t, "it is stopped", func() bool {
		if run := f.wait(f.submit(queue.Job{})); run.State != queue.Succeeded || run.Attempts != 1 {
			t.Fatalf("another run ended with %+v, after %d attempts", run.Outcome, run.Attempts)
		}
		return !testenv.Must(f.store.IsOpen(t.Context(), poison))(t)
	})
	expectFailure(t, f.wait(poison), queue.FaultModel, "the run itself seems to be the cause")
}

func TestSeveralRequestsThatBreakTheServerDoNotKeepItsModelDown(t *testing.T) {
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		if req.Prompt() == "poison" {
			return badGateway()
		}
		return modeltest.Say("done")
	})
	f.retryFor(2 * time.Second)
	var poison []string
	for range 4 {
		poison = append(poison, f.submit(queue.Job{Prompt: "poison"}))
	}
	f.start()
	for _, id := range poison {
		testenv.Eventually(t, "it has been parked", func() bool { return len(f.events(id, transcript.KindParked)) > 0 })
	}
	for _, id := range poison {
		testenv.Eventually(t, "it is stopped", func() bool {
			expectSuccess(t, f.wait(f.submit(queue.Job{})), "done")
			return !testenv.Must(f.store.IsOpen(t.Context(), id))(t)
		})
		expectFailure(t, f.wait(id), queue.FaultModel, "the run itself seems to be the cause")
	}
}

func TestAWaitingRunGivesTheLatestCause(t *testing.T) {
	var down outage
	f := newFleet(t, down.over(nil))
	down.begin(noCredit())
	f.start()
	id := f.submit(queue.Job{})
	f.awaitParked(id, "HTTP 402")
	down.begin(badGateway())
	f.awaitParked(id, "its provider is down: model openai/test-model: HTTP 502")
}

func TestAJobThatCanNeverWorkDoesNotWaitForAWorkerThatIsUnfit(t *testing.T) {
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		if req.Header.Get("Authorization") == "Bearer wrong-key" {
			return modeltest.Fail(http.StatusUnauthorized, "who are you")
		}
		return modeltest.Say("done")
	})
	f.cfg.Models = f.withKey("wrong-key")
	f.start()
	f.awaitParked(f.submit(queue.Job{}), "HTTP 401")
	f.cfg.Models = f.withKey("right-key")
	f.start()
	for range 6 {
		run := f.wait(f.submit(queue.Job{Cwd: f.dir + "/missing"}))
		if expectFailure(t, run, queue.FaultInfrastructure, "does not exist"); run.Attempts != 1 {
			t.Errorf("it had %d attempts", run.Attempts)
		}
	}
}

func TestRunsWaitForAServerThatAnswersOnlyProbes(t *testing.T) {
	var down outage
	forRuns := down.over(modeltest.Always(modeltest.Say("done")))
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if isProbe(req) {
			return modeltest.Say("OK")
		}
		return forRuns(ctx, req)
	})
	down.begin(badGateway())
	f.retryFor(500 * time.Millisecond)
	f.start()
	ids := []string{f.submit(queue.Job{})}
	testenv.Eventually(t, "a lone run is tried again and again", func() bool { return len(f.events(ids[0], transcript.KindParked)) > maxSuspicions })
	for range 4 {
		ids = append(ids, f.submit(queue.Job{}))
	}
	testenv.Eventually(t, "the model has counted as down", func() bool {
		return slices.ContainsFunc(ids, func(id string) bool {
			return slices.ContainsFunc(f.events(id, transcript.KindParked), func(e transcript.Event) bool { return strings.Contains(e.Text, "its provider is down") })
		})
	})
	down.end()
	for _, id := range ids {
		expectSuccess(t, f.wait(id), "done")
	}
}

func (f *fleet) retryFor(d time.Duration) {
	provider := f.cfg.Models.Providers[model.TypeOpenAI]
	provider.RetryFor = d
	f.cfg.Models.Providers[model.TypeOpenAI] = provider
}

func TestAWorkerWithAWrongKeyHandsItsRunsOnAndRecovers(t *testing.T) {
	var keyWorks atomic.Bool
	var refused atomic.Int64
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		if req.Header.Get("Authorization") == "Bearer wrong-key" && !keyWorks.Load() {
			if !isProbe(req) {
				refused.Add(1)
			}
			return modeltest.Fail(http.StatusUnauthorized, "wrong-key is not valid")
		}
		return modeltest.Say("done")
	})
	f.cfg.Models = f.withKey("wrong-key")
	bad := f.start()
	first := f.submit(queue.Job{})
	if run := f.awaitParked(first, "no worker of the queue default is fit", "HTTP 401"); strings.Contains(run.Waiting, "wrong-key") {
		t.Errorf("the reason has the key: %s", run.Waiting)
	}
	if unfit := bad.Unfit(); len(unfit) != 1 || unfit[0].Part != "provider openai" {
		t.Fatalf("got %+v", unfit)
	}

	f.cfg.Models = f.withKey("right-key")
	good := f.start()
	expectSuccess(t, f.wait(first), "done")
	for i := range 20 {
		if run := f.wait(f.submit(queue.Job{Foreground: i%2 == 0})); run.State != queue.Succeeded || run.Attempts != 1 {
			t.Fatalf("got %+v after %d attempts", run.Outcome, run.Attempts)
		}
	}
	if refused.Load() != 1 {
		t.Errorf("the wrong key was tried for %d runs", refused.Load())
	}

	stopNow(good)
	last := f.submit(queue.Job{})
	f.awaitParked(last, "no worker of the queue default is fit")
	keyWorks.Store(true)
	if expectSuccess(t, f.wait(last), "done"); len(bad.Unfit()) > 0 {
		t.Errorf("it is still unfit: %+v", bad.Unfit())
	}
}

func TestAWorkerThatAloneCannotReachTheModelIsUnfit(t *testing.T) {
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	f.cfg.Models = Models{Providers: map[string]Provider{"openai": modeltest.ProviderAt("http://"+testenv.FreeAddr(t)+"/v1", "openai")}}
	cutOff := f.start()
	first := f.submit(queue.Job{})
	f.awaitParked(first, "cannot reach")
	f.cfg.Models = f.model.Config()
	f.start()
	expectSuccess(t, f.wait(first), "done")
	testenv.Eventually(t, "the worker finds itself unfit", func() bool {
		expectSuccess(t, f.wait(f.submit(queue.Job{})), "done")
		return len(cutOff.Unfit()) == 1
	})
}

// failingBackend fails with whatever errors are stored in it.
type failingBackend struct {
	backends.Backend
	open, start, check, close atomic.Pointer[error]
}

func stored(err *atomic.Pointer[error]) error {
	if p := err.Load(); p != nil {
		return *p
	}
	return nil
}

func (b *failingBackend) Check(context.Context) error { return stored(&b.check) }

func (b *failingBackend) Open(ctx context.Context, spec backends.Spec) (backends.Sandbox, error) {
	if err := stored(&b.open); err != nil {
		return nil, err
	}
	sandbox, err := b.Backend.Open(ctx, spec)
	return failingSandbox{sandbox, b}, err
}

type failingSandbox struct {
	backends.Sandbox
	backend *failingBackend
}

func (s failingSandbox) Start(ctx context.Context) (io.ReadWriteCloser, error) {
	if err := stored(&s.backend.start); err != nil {
		return nil, err
	}
	return s.Sandbox.Start(ctx)
}

func (s failingSandbox) Close(ctx context.Context) error {
	if err := s.backend.close.Swap(nil); err != nil {
		return *err
	}
	return s.Sandbox.Close(ctx)
}

func (f *fleet) failingBackend() *failingBackend {
	b := &failingBackend{Backend: f.cfg.Backends["local"]}
	f.cfg.Backends = map[string]backends.Backend{"local": b}
	return b
}

func TestACallThatTheWorkerCouldNotStartIsRunLaterAndNeverHasItsFailureAsAResult(t *testing.T) {
	engineDown, noFiles := errors.New("the engine is down"), error(&os.SyscallError{Syscall: "pipe2", Err: syscall.EMFILE})
	noRoom := fmt.Errorf("%w: the quota is used up", backends.ErrNoRoom)
	for name, c := range map[string]struct{ open, start, check *error }{
		"no engine":           {open: &engineDown, check: &engineDown},
		"no shell":            {start: &engineDown, check: &engineDown},
		"no file descriptors": {start: &noFiles},
		"no room":             {open: &noRoom},
	} {
		for _, job := range []queue.Job{{}, {NoAgent: true, Script: &queue.Stage{Command: "echo once >>count; echo done"}}} {
			t.Run(fmt.Sprint(name, ", script: ", job.NoAgent), func(t *testing.T) {
				f := newFleet(t, modeltest.Steps(shell("echo once >>count"), modeltest.Say("done")))
				b := f.failingBackend()
				b.open.Store(c.open)
				b.start.Store(c.start)
				f.start()
				b.check.Store(c.check)
				job.Cwd = f.dir
				id := f.submit(job)
				f.awaitParked(id)
				for _, err := range []*atomic.Pointer[error]{&b.open, &b.start, &b.check} {
					err.Store(nil)
				}
				if expectSuccess(t, f.wait(id), "done"); f.read("count") != "once\n" {
					t.Errorf("the command wrote %q", f.read("count"))
				}
				if !job.NoAgent {
					f.expectResults(`"exit_code":0`)
				}
			})
		}
	}
}

func TestATrialThatTheWorkersFailureInterruptsStartsOver(t *testing.T) {
	noFiles := error(&os.PathError{Op: "open", Path: "file", Err: syscall.EMFILE})
	for name, c := range map[string]struct {
		hasSandbox bool
		close      *error
	}{
		"in a sandbox":                       {hasSandbox: true},
		"in a sandbox that cannot be closed": {hasSandbox: true, close: &noFiles},
		"before it has a sandbox":            {},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			flaky := tools.New(tools.Spec{Name: "flaky"}, func(ctx context.Context, call *tools.Call, _ struct{}) (_ string, err error) {
				if c.hasSandbox {
					_, err = call.Shell(ctx)
				}
				if err != nil || calls.Add(1) > 1 {
					return "worked", err
				}
				return "", noFiles
			})
			f := newFleet(t, modeltest.Steps(modeltest.Call("flaky", "{}"), modeltest.Say("done")), flaky)
			f.failingBackend().close.Store(c.close)
			expectSuccess(t, f.run(queue.Job{RestartOnLoss: true}), "done")
			f.expectResults("worked")
		})
	}
}

func TestARunThatSickensEveryWorkerIsStoppedAfterAFew(t *testing.T) {
	sicken := tools.New(tools.Spec{Name: "sicken"}, func(context.Context, *tools.Call, struct{}) (string, error) {
		return "", &os.SyscallError{Syscall: "pipe2", Err: syscall.EMFILE}
	})
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		if req.Prompt() == "poison" {
			return shell("true").Call("sicken", "{}")
		}
		return modeltest.Say("done")
	}, sicken)
	f.start()
	f.start()
	run := f.wait(f.submit(queue.Job{Prompt: "poison"}))
	if expectFailure(t, run, queue.FaultInfrastructure, "the run itself seems to be the cause"); run.Attempts != maxSuspicions {
		t.Errorf("it had %d attempts", run.Attempts)
	}
	expectSuccess(t, f.wait(f.submit(queue.Job{})), "done")
}

func TestARunWaitsForAToolsetThatDoesNotLoad(t *testing.T) {
	var restarted atomic.Bool
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	f.cfg.Tools = testenv.Must(tools.NewRegistry(tools.Toolset{Name: "server", Load: func(context.Context) ([]tools.Tool, error) {
		if !restarted.Load() {
			return nil, errors.New("it is restarting")
		}
		return nil, nil
	}}))(t)
	f.cfg.Defaults.Toolsets = []string{"server"}
	f.start()
	id := f.submit(queue.Job{})
	f.awaitParked(id, "no worker", "it is restarting")
	restarted.Store(true)
	expectSuccess(t, f.wait(id), "done")
}

func TestChildrenWaitOutAnOutageAndRepeatNothing(t *testing.T) {
	var down outage
	var began atomic.Bool
	f := newFleet(t, down.over(func(_ context.Context, req modeltest.Request) modeltest.Response {
		switch {
		case req.Step == 1 && req.Prompt() == "work":
			return modeltest.Call("delegate_task", `{"goal":"the part"}`)
		case req.Step == 1 && !began.Swap(true):
			down.begin(modeltest.Fail(http.StatusPaymentRequired, "pay first"))
			return shell("echo once >>count")
		case req.Prompt() == "work":
			return modeltest.Say(req.Last().Text)
		}
		return modeltest.Say("the part is done")
	}))
	f.start()
	id := f.submit(queue.Job{Cwd: f.dir})
	f.awaitParked(id, "add credit")
	down.end()
	if run := f.wait(id); !strings.Contains(run.Output, "the part is done") || f.read("count") != "once\n" {
		t.Errorf("got %+v, and the command wrote %q", run.Outcome, f.read("count"))
	}
}

// returningBackend is back by the time that it is checked.
type returningBackend struct {
	failingBackend
	opened atomic.Bool
}

func (b *returningBackend) Check(context.Context) error {
	if b.opened.Load() {
		b.open.Store(nil)
	}
	return nil
}

func (b *returningBackend) Open(ctx context.Context, spec backends.Spec) (backends.Sandbox, error) {
	defer b.opened.Store(true)
	return b.failingBackend.Open(ctx, spec)
}

func TestABackendThatComesBackJustAfterAFailedOpenFailsNoRun(t *testing.T) {
	f := newFleet(t, modeltest.Steps(shell("true"), modeltest.Say("done")))
	backend := &returningBackend{failingBackend: failingBackend{Backend: f.cfg.Backends["local"]}}
	backend.open.Store(new(errors.New("no engine answers")))
	f.cfg.Backends["local"] = backend
	expectSuccess(t, f.run(queue.Job{}), "done")
}

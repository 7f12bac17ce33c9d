package tracing

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/otlptest"
	"github.com/drover-fleet/drover/queue"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fleet is a real Redis and a real receiver.
type fleet struct {
	t        *testing.T
	store    *queue.Store
	receiver *otlptest.Receiver
}

func newFleet(t *testing.T) fleet {
	store := testenv.Must(queue.Open(t.Context(), queue.Config{URL: testenv.StartRedis(t).URL()}, zap.NewNop()))(t)
	t.Cleanup(func() { _ = store.Close() })
	return fleet{t, store, otlptest.New(t).Start()}
}

func (f fleet) exporter(opt Options, variables ...string) *Exporter {
	cfg := testenv.Must(configOf(append([]string{"EXPORTER_OTLP_ENDPOINT=" + f.receiver.URL()}, variables...)...))(f.t)
	opt.pollEvery, opt.recheckAfter = 10*time.Millisecond, 10*time.Millisecond
	x := Start(f.store, cfg, opt, zap.NewNop())
	f.t.Cleanup(x.Close)
	return x
}

func (f fleet) submit() queue.Run {
	return testenv.Must(f.store.Submit(f.t.Context(), queue.Job{Prompt: "work", Source: queue.SourceAPI}))(f.t)
}

func (f fleet) cancel(run queue.Run) queue.Run {
	return testenv.Must(f.store.Cancel(f.t.Context(), run.ID))(f.t)
}

func (f fleet) owed() int64 { return f.store.Redis().ZCard(f.t.Context(), "drover:traces:owed").Val() }

func (f fleet) awaitNothingOwed() {
	testenv.Eventually(f.t, "nothing is owed", func() bool { return f.owed() == 0 })
}

// gateway stands before the receiver, and answers with the status that refuse gives, unless that is 0.
func (f fleet) gateway(refuse func(*http.Request) int) *httptest.Server {
	proxy := httputil.NewSingleHostReverseProxy(testenv.Must(url.Parse(f.receiver.URL()))(f.t))
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := refuse(r); status != 0 {
			w.WriteHeader(status)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	f.t.Cleanup(server.Close)
	return server
}

func TestSeveralExportersSendEachEndingOnce(t *testing.T) {
	f := newFleet(t)
	exporters := []*Exporter{f.exporter(Options{}), f.exporter(Options{}), f.exporter(Options{})}
	const count = 150
	var runs []queue.Run
	for i := range count {
		run := f.submit()
		exporters[i%3].RunStarted(run)
		runs = append(runs, f.cancel(run))
		// Half of the runs end where no exporter sees it.
		if i%2 == 0 {
			exporters[0].RunEnded(run)
			exporters[1].RunEnded(run)
		}
	}
	for _, run := range runs {
		f.receiver.Await(run.ID, 0)
	}
	f.awaitNothingOwed()
	last := f.cancel(f.submit())
	exporters[0].RunEnded(last)
	f.receiver.Await(last.ID, 0)
	if got := len(f.receiver.Spans()); got != count+1 {
		t.Errorf("%d runs have %d spans", count+1, got)
	}
}

func TestTheReceiverReadsEveryEncoding(t *testing.T) {
	f := newFleet(t)
	events := journal(attempt("", 0), reply())
	for _, protocol := range []string{"http/protobuf", "http/json"} {
		for _, compression := range []string{"none", "gzip"} {
			x := f.exporter(Options{}, "EXPORTER_OTLP_PROTOCOL="+protocol, "EXPORTER_OTLP_COMPRESSION="+compression, "RESOURCE_ATTRIBUTES=bytes=%ff")
			run := endedRun(3)
			run.ID = protocol + compression
			testenv.NoError(t, x.send(t.Context(), spansOf(run, events, 0, noContent, nil)))
			spans := f.receiver.Await(run.ID, 0)
			if tree := spans.Tree(t); tree != "invoke_agent drover\n  wait\n  attempt\n  chat org/small\n" || spans[0].TraceID != fmt.Sprintf("%x", traceID(run.ID)) || spans[3].Kind != 3 {
				t.Errorf("with %s, got %+v", run.ID, spans)
			}
		}
	}
}

func TestHeadersAndCertificatesReachTheCollector(t *testing.T) {
	f := newFleet(t)
	gateway := f.gateway(func(r *http.Request) int {
		if r.Header.Get("Authorization") != "Basic a+b==" || r.Header.Get("X-Team") != "a,b" {
			return http.StatusUnauthorized
		}
		return 0
	})
	gateway.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	gateway.StartTLS()
	both := filepath.Join(t.TempDir(), "both.pem")
	key := testenv.Must(x509.MarshalPKCS8PrivateKey(gateway.TLS.Certificates[0].PrivateKey))(t)
	testenv.NoError(t, os.WriteFile(both, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))

	run := f.cancel(f.submit())
	f.exporter(Options{}, "EXPORTER_OTLP_ENDPOINT="+gateway.URL, "EXPORTER_OTLP_HEADERS=authorization=Basic%20a+b==, x-team = a%2Cb,",
		"EXPORTER_OTLP_CERTIFICATE="+both, "EXPORTER_OTLP_CLIENT_CERTIFICATE="+both, "EXPORTER_OTLP_CLIENT_KEY="+both).RunEnded(run)
	f.receiver.Await(run.ID, 0)
}

func TestOnlySpansThatAreRefusedForGoodAreDropped(t *testing.T) {
	f := newFleet(t)
	for status, wantSent := range map[int]bool{http.StatusServiceUnavailable: true, http.StatusUnauthorized: true, http.StatusBadRequest: false} {
		var requests atomic.Int32
		gateway := f.gateway(func(*http.Request) int {
			if requests.Add(1) == 1 {
				return status
			}
			return 0
		})
		gateway.Start()
		x := f.exporter(Options{}, "EXPORTER_OTLP_ENDPOINT="+gateway.URL)
		x.RunEnded(f.cancel(f.submit()))
		testenv.Eventually(t, "a request is made", func() bool { return requests.Load() > 0 })
		f.awaitNothingOwed()
		x.Close()
		if sent := requests.Load() == 2; sent != wantSent {
			t.Errorf("with status %d, there were %d requests", status, requests.Load())
		}
	}
}

func TestALongTraceIsSentInPieces(t *testing.T) {
	f := newFleet(t)
	gateway := f.gateway(func(r *http.Request) int {
		if r.ContentLength > 2*requestBytes {
			return http.StatusRequestEntityTooLarge
		}
		return 0
	})
	gateway.Start()
	run, events := f.cancel(f.submit()), journal(attempt("", 0))
	const replies = 400
	for range replies {
		events = append(events, reply())
		events[len(events)-1].Reply.Message.Text = strings.Repeat("long ", 3000)
	}
	for _, e := range journal(events...) {
		f.store.Redis().RPush(t.Context(), "drover:journal:"+run.ID, []byte(testenv.Must(e.Encode())(t)))
	}
	f.exporter(Options{}, "EXPORTER_OTLP_ENDPOINT="+gateway.URL, "INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY").RunEnded(run)
	testenv.Eventually(t, "every span has come", func() bool { return len(f.receiver.Spans()) == replies+2 })
	f.receiver.Spans().Tree(t)
}

func TestARunThatIsRemovedLeavesNoKey(t *testing.T) {
	f := newFleet(t)
	sent, unsent := f.cancel(f.submit()), f.cancel(f.submit())
	x := f.exporter(Options{})
	x.RunEnded(sent)
	f.receiver.Await(sent.ID, 0)
	testenv.NoError(t, f.store.Remove(t.Context(), sent.ID, unsent.ID))
	testenv.NoError(t, owe(t.Context(), f.store.Redis(), []entry{entryOf(unsent)}, 0))
	f.awaitNothingOwed()
	for _, pattern := range []string{"*trace*", "*notes*"} {
		if keys := f.store.Redis().Keys(t.Context(), pattern).Val(); len(keys) > 0 {
			t.Errorf("Redis still has %v", keys)
		}
	}
}

func TestARunThatADeadExporterHadClaimedIsSent(t *testing.T) {
	f := newFleet(t)
	run := f.cancel(f.submit())
	testenv.Must(claimOwed(t.Context(), f.store.Redis(), []entry{entryOf(run)}, 100*time.Millisecond))(t)
	f.exporter(Options{})
	f.receiver.Await(run.ID, 0)
}

func TestAVisitingCommandLeavesTheFleetsTracesAlone(t *testing.T) {
	f := newFleet(t)
	others, own := f.cancel(f.submit()), f.cancel(f.submit())
	testenv.NoError(t, owe(t.Context(), f.store.Redis(), []entry{entryOf(others)}, 0))
	x := f.exporter(Options{OwnRunsOnly: true})
	x.RunEnded(own)
	f.receiver.Await(own.ID, 0)
	x.Close()
	if spans := f.receiver.Spans(); len(spans) != 1 || f.owed() == 0 {
		t.Errorf("it sent %+v", spans)
	}
}

func TestSamplingKeepsItsShareOfRuns(t *testing.T) {
	cfg := testenv.Must(configOf(anyEndpoint, "TRACES_SAMPLER=parentbased_traceidratio", "TRACES_SAMPLER_ARG=0.25"))(t)
	x := &Exporter{cfg: cfg, ended: make(chan entry, 4000)}
	for i := range cap(x.ended) {
		x.RunEnded(queue.Run{ID: fmt.Sprint("run_", i)})
	}
	if kept := len(x.ended); kept < 900 || kept > 1100 {
		t.Errorf("it kept %d of 4000", kept)
	}
}

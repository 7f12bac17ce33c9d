package harness

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/agent"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/text/randid"
	"github.com/drover-fleet/drover/internal/text/redact"
)

const (
	// maxRequestBytes is what Anthropic takes, and maxCalls how many requests are held at once. Others wait.
	maxRequestBytes, maxCalls = 32 << 20, 16
	// maxFailures stops a harness that keeps sending what its provider refuses, which no other limit would count.
	maxFailures = 10
	// lastCallsGrace lets the usage of a reply arrive, if its harness has exited without waiting for that.
	lastCallsGrace = 2 * time.Second
)

var (
	errHungUp    = errors.New("the harness has stopped waiting for the reply")
	errRelayLost = errors.New("the relay for its model calls has died")
)

// IsLostRelay reports whether a gateway stopped its harness because the relay had died.
func IsLostRelay(err error) bool { return errors.Is(err, errRelayLost) }

// GatewayConfig is what a Gateway works with.
type GatewayConfig struct {
	// Model is the job's.
	Model *model.Client
	// Mask takes secrets out of a text.
	Mask func(string) string
	// Relay sends a request on, and journals it.
	Relay func(context.Context, model.Request) error
	// Stop ends the harness, for a reason that it can do nothing about. It may be called more than once.
	Stop func(error)
}

// Gateway is the model's server as one start of a harness sees it.
type Gateway struct {
	cfg            GatewayConfig
	address, token string
	server         *http.Server
	// ctx is that of the model calls.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// slots has a value for each call in progress.
	slots  chan struct{}
	served chan struct{}

	mu       sync.Mutex
	report   Report
	failures int
}

// Report is what became of a harness's model calls.
type Report struct {
	// Calls counts the requests that were taken.
	Calls int
	// Stopped is the first reason for which the harness was stopped.
	Stopped error
	// LastFailure is that of its last call, if the harness was left to deal with that.
	LastFailure error
}

// Serve takes the listener over. The model calls end with ctx.
func Serve(ctx context.Context, listener net.Listener, cfg GatewayConfig) *Gateway {
	g := &Gateway{cfg: cfg, address: "http://" + listener.Addr().String(), token: "drover-" + randid.Hex(40), slots: make(chan struct{}, maxCalls), served: make(chan struct{})}
	g.ctx, g.cancel = context.WithCancelCause(ctx)
	g.server = &http.Server{Handler: http.HandlerFunc(g.route), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go func() {
		defer close(g.served)
		if !errors.Is(g.server.Serve(listener), http.ErrServerClosed) {
			g.stop(errRelayLost)
		}
	}()
	return g
}

// Variables tell a harness where its model is.
func (g *Gateway) Variables() map[string]string {
	name, _ := json.Marshal(g.cfg.Model.Model()) // A string always encodes.
	return map[string]string{
		"OPENAI_BASE_URL": g.address + "/v1", "OPENAI_API_BASE": g.address + "/v1", "OPENAI_API_KEY": g.token,
		"ANTHROPIC_BASE_URL": g.address, "ANTHROPIC_API_BASE": g.address, "ANTHROPIC_API_KEY": g.token,
		"MODEL_NAME": g.cfg.Model.Model(), "MODEL_NAME_JSON": string(name),
		"MODEL_PROTOCOL": g.cfg.Model.Protocol(), "MODEL_CONTEXT_LENGTH": strconv.Itoa(g.cfg.Model.ContextLength()),
	}
}

// Mask takes the token out of a text, and the worker's secrets.
func (g *Gateway) Mask(text string) string {
	return g.cfg.Mask(strings.ReplaceAll(text, g.token, redact.Placeholder))
}

// Close ends the relay, and returns once every call has ended.
func (g *Gateway) Close() Report {
	giveUp := time.AfterFunc(lastCallsGrace, func() {
		g.cancel(errHungUp)
		_ = g.server.Close() // This frees a call whose harness does not read.
	})
	defer giveUp.Stop()
	for range maxCalls {
		g.slots <- struct{}{}
	}
	g.cancel(errHungUp)
	_ = g.server.Close() // It only ends connections that are no longer needed.
	<-g.served
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.report
}

func (g *Gateway) stop(cause error) {
	g.mu.Lock()
	g.report.Stopped = cmp.Or(g.report.Stopped, cause)
	g.mu.Unlock()
	g.cfg.Stop(cause)
}

func (g *Gateway) route(w http.ResponseWriter, r *http.Request) {
	isToken := func(given string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(g.token)) == 1 }
	if !isToken(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) && !isToken(r.Header.Get("X-Api-Key")) {
		w.Header().Set("Connection", "close")
		refuse(w, http.StatusUnauthorized, errors.New("send the run's token, which is in OPENAI_API_KEY and ANTHROPIC_API_KEY"))
		return
	}
	switch route := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/v1"); route {
	case "POST /chat/completions":
		g.withRequest(w, r, model.ProtocolChat, g.call)
	case "POST /responses":
		g.withRequest(w, r, model.ProtocolResponses, g.call)
	case "POST /messages":
		g.withRequest(w, r, model.ProtocolMessages, g.call)
	case "POST /messages/count_tokens":
		g.withRequest(w, r, model.ProtocolMessages, func(w http.ResponseWriter, _ *http.Request, req model.Request) {
			answer(w, http.StatusOK, `{"input_tokens":%d}`, req.EstimateTokens())
		})
	case "GET /models":
		answer(w, http.StatusOK, `{"object":"list","data":[{"object":"model","id":%s}]}`, g.Variables()["MODEL_NAME_JSON"])
	default:
		refuse(w, http.StatusNotFound, errors.New("drover passes on only POST /v1/chat/completions, /v1/responses and /v1/messages"))
	}
}

// withRequest reads a request once there is room for it.
func (g *Gateway) withRequest(w http.ResponseWriter, r *http.Request, protocol string, serve func(http.ResponseWriter, *http.Request, model.Request)) {
	// The body is read before any wait, since the relay's other connections are held up until then.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Errorf("the request is over %d MB", maxRequestBytes>>20))
		return
	}
	var req model.Request
	if err == nil {
		req, err = model.ReadRelayed(protocol, body, g.Mask)
	}
	if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
		serve(w, r, req)
	case <-r.Context().Done():
	}
}

func (g *Gateway) call(w http.ResponseWriter, r *http.Request, req model.Request) {
	relayed := req.Relayed
	relayed.Header, relayed.Response = r.Header, w
	ctx, cancel := context.WithCancelCause(g.ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.Context(), func() {
		// A reply that has begun is read to its end, or a harness could keep its usage from being counted.
		if !relayed.Started() {
			cancel(errHungUp)
		}
	})()

	err := g.cfg.Relay(ctx, req)
	mayGoOn := errors.Is(err, agent.ErrBrokeOff) || model.IsRejection(err)
	switch inARow := g.count(err, mayGoOn); {
	case err == nil:
		relayed.Finish()
		return
	case errors.Is(context.Cause(ctx), errHungUp):
	case !mayGoOn || inARow >= maxFailures:
		// The harness gets no answer, so it neither tries again nor saves an error in its conversation.
		g.stop(err)
		select {
		case <-r.Context().Done():
		case <-time.After(lastCallsGrace):
		}
	case !relayed.Started():
		refuse(w, http.StatusBadRequest, err)
		return
	}
	panic(http.ErrAbortHandler)
}

// count notes a call's result, and returns how many in a row have failed.
func (g *Gateway) count(err error, mayGoOn bool) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.report.Calls++
	switch {
	case err == nil:
		g.report.LastFailure, g.failures = nil, 0
	case mayGoOn:
		g.report.LastFailure = err
		g.failures++
	}
	return g.failures
}

// refuse sends an error in a form that fits every protocol.
func refuse(w http.ResponseWriter, status int, cause error) {
	code, text := "null", model.Explain(cause)
	if errors.Is(cause, model.ErrContextOverflow) {
		// Agents know by this code, or by these words, that they must compact their conversation.
		code, text = `"context_length_exceeded"`, "prompt is too long: "+text
	}
	message, _ := json.Marshal(text) // A string always encodes.
	answer(w, status, `{"type":"error","error":{"type":"invalid_request_error","code":%s,"message":%s}}`, code, message)
}

func answer(w http.ResponseWriter, status int, format string, args ...any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, format, args...)
}

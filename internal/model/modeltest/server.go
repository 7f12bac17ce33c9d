// Package modeltest is a stand-in for a model's server, for tests.
//
// It speaks OpenAI's chat completions and Responses and Anthropic's Messages over
// real HTTP, streamed, and rejects with 400 what a strict server would:
//
//	server := modeltest.Start(t, modeltest.Steps(
//		modeltest.Call("terminal", `{"command":"ls"}`),
//		modeltest.Say("Two files."),
//	))
//	client := server.Client(model.TypeOpenAI) // or server.Config(), server.Env()
package modeltest

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/model"
)

// Model is the model's name in a server's settings. The server takes any.
const Model = "test-model"

// Protocols lists those that the server speaks. Each is also the name of a
// provider in Config, and the first is chat completions.
func Protocols() []string {
	return []string{model.TypeOpenAI, model.ProtocolResponses, model.TypeAnthropic}
}

// Handler decides the response to a well-formed request. It is called
// concurrently, and may block until ctx ends: when the client or the test does.
type Handler func(ctx context.Context, req Request) Response

// Server is a model's server that belongs to one test.
type Server struct {
	// URL is the base URL for every protocol.
	URL string

	t        testing.TB
	handler  Handler
	mu       sync.Mutex
	requests []Request
}

// Start serves handler until the test ends.
func Start(t testing.TB, handler Handler) *Server {
	t.Helper()
	return start(t, handler, serve)
}

func start(t testing.TB, handler Handler, serve func(Handler) http.Handler) *Server {
	s := &Server{t: t, handler: handler}
	ctx, cancel := context.WithCancel(context.Background())
	server := httptest.NewUnstartedServer(serve(s.record))
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.Start()
	t.Cleanup(func() {
		cancel()
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL + "/v1"
	return s
}

// HTTPHandler serves handler and keeps no log, for use outside a test.
func HTTPHandler(handler Handler) http.Handler {
	return serve(func(ctx context.Context, req Request) Response {
		if req.Rejected != "" {
			return Fail(http.StatusBadRequest, req.Rejected)
		}
		return handler(ctx, req)
	})
}

func (s *Server) record(ctx context.Context, req Request) Response {
	s.mu.Lock()
	s.requests = append(s.requests, req)
	s.mu.Unlock()
	if req.Rejected != "" {
		s.t.Logf("modeltest rejected a request: %s", req.Rejected)
		return Fail(http.StatusBadRequest, req.Rejected)
	}
	return s.handler(ctx, req)
}

// Requests returns every request so far, in order of arrival.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Last returns the latest request, and fails the test if there was none.
func (s *Server) Last() Request {
	s.t.Helper()
	requests := s.Requests()
	if len(requests) == 0 {
		s.t.Fatal("the model got no request")
	}
	return requests[len(requests)-1]
}

// Provider returns the settings to reach the server by one of Protocols.
func (s *Server) Provider(protocol string) model.Provider { return ProviderAt(s.URL, protocol) }

// ProviderAt is Provider for a server that the test has started itself.
func ProviderAt(url, protocol string) model.Provider {
	if protocol == model.ProtocolResponses {
		return model.Provider{Type: model.TypeOpenAI, Protocol: protocol, Model: Model, BaseURL: url}
	}
	return model.Provider{Type: protocol, Model: Model, BaseURL: url}
}

// Config has the server as provider "openai", the default, as "responses" and as "anthropic".
func (s *Server) Config() model.Config {
	return model.Config{Default: model.TypeOpenAI, Providers: map[string]model.Provider{
		model.TypeOpenAI:        s.Provider(model.TypeOpenAI),
		model.ProtocolResponses: s.Provider(model.ProtocolResponses),
		model.TypeAnthropic:     s.Provider(model.TypeAnthropic),
	}}
}

// Models returns the providers of Config, closed with the test.
func (s *Server) Models() *model.Models {
	s.t.Helper()
	models, err := model.New(s.Config(), zap.NewNop())
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(models.Close)
	return models
}

// Client returns a client that calls the server by a protocol.
func (s *Server) Client(protocol string) *model.Client {
	s.t.Helper()
	client, err := s.Models().Client(protocol, "")
	if err != nil {
		s.t.Fatal(err)
	}
	return client
}

// Env returns the variables that point a drover process at the server.
func (s *Server) Env() []string {
	return []string{"DROVER_BASE_URL=" + s.URL, "DROVER_MODEL=" + Model}
}

// protocol is one API's side of a request.
type protocol struct {
	name  string
	parse func(*Request) error
	// events returns a stream in two parts: what a cut stream holds, and the rest.
	events func(Request, Response) (start, end []string)
}

func serve(handler Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", protocol{model.TypeOpenAI, strictly(parseChat), chatEvents}.serve(handler))
	mux.Handle("POST /v1/responses", protocol{model.ProtocolResponses, strictly(parseResponses), responsesEvents}.serve(handler))
	mux.Handle("POST /v1/messages", protocol{model.TypeAnthropic, strictly(parseMessages), messagesEvents}.serve(handler))
	return mux
}

func (p protocol) serve(handler Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		req := Request{Protocol: p.name, Header: r.Header, Body: body}
		err = p.parse(&req)
		if err != nil {
			req.Rejected = err.Error()
		}
		res := handler(r.Context(), req)
		if r.Context().Err() != nil {
			panic(http.ErrAbortHandler) // A handler that was cut short has no response.
		}

		for key, values := range res.Header {
			w.Header()[http.CanonicalHeaderKey(key)] = values
		}
		switch {
		case res.Status != 0:
			w.WriteHeader(res.Status)
			_, _ = io.WriteString(w, res.Body)
		case req.wantsDocument:
			_, _ = io.WriteString(w, document(req, res.complete(req)))
		default:
			w.Header().Set("Content-Type", "text/event-stream")
			events, end := p.events(req, res.complete(req))
			if !res.Cut && !res.Silent {
				events = append(events, end...)
			}
			for _, event := range events {
				_, _ = io.WriteString(w, event)
			}
		}
		if res.Silent {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	}
}

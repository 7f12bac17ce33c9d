package server

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/monitor"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
)

const testToken = "a-token-for-the-tests"

// site is a server on a Redis of its own, with no worker.
type site struct {
	*Server
	t     *testing.T
	url   string
	redis *testenv.Redis
	runs  *queue.Store

	// answered holds the patterns of the routes that have succeeded.
	answered map[string]bool
	// audited holds those that have added to the audit log.
	audited map[string]bool
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	redis := testenv.StartRedis(t)
	store := testenv.Must(queue.Open(t.Context(), queue.Config{URL: redis.URL()}, zap.NewNop()))(t)
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	s := &site{t: t, url: "http://" + listener.Addr().String(), redis: redis, runs: store, answered: map[string]bool{}, audited: map[string]bool{}}
	served := fleet.NewLocal(store, fleet.Config{
		Toolsets: func() (fleet.Toolsets, error) {
			return tools.NewRegistry(tools.Toolset{Name: "terminal"}, tools.Toolset{Name: "file"})
		},
		Board: "default", Retention: time.Hour, Secrets: func() []string { return nil },
		WebhookSecret: func(variable string) string { return map[string]string{"WEBHOOK_SECRET": webhookSecret}[variable] },
	})
	s.Server = Start(listener, served, Config{Token: testToken, Monitor: monitor.New(store), Redis: store.Redis()}, zap.NewNop())
	t.Cleanup(func() {
		s.Shutdown(context.Background())
		served.Close()
		_ = store.Close()
	})
	return s
}

type reply struct {
	status int
	header http.Header
	body   string
}

// request is a line such as "GET /v1/runs", with headers as "Name: value".
func (s *site) request(line, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	r := testenv.Must(http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body)))(s.t)
	for _, header := range headers {
		if name, value, ok := strings.Cut(header, ": "); ok {
			r.Header.Set(name, value)
		}
	}
	return r
}

const bearer = "Authorization: Bearer " + testToken

// send carries only the headers that it is given.
func (s *site) send(line, body string, headers ...string) reply {
	s.t.Helper()
	response, err := http.DefaultClient.Do(s.request(line, body, headers...))
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	return reply{response.StatusCode, response.Header, string(testenv.Must(io.ReadAll(response.Body))(s.t))}
}

// ok sends a request that must succeed, and checks it and its reply against
// the OpenAPI document.
func (s *site) ok(line, body string, headers ...string) reply {
	s.t.Helper()
	changes := func() int64 { return s.runs.Redis().XLen(s.t.Context(), "drover:audit").Val() }
	before := changes()
	got := s.send(line, body, append(headers, bearer)...)
	pattern, op := s.operationOf(s.request(line, ""))
	s.audited[pattern] = s.audited[pattern] || changes() > before
	response, listed := op.Responses[map[int]string{200: "200", 201: "201", 202: "202"}[got.status]]
	if !listed {
		s.t.Fatalf("%s: %d %s", line, got.status, got.body)
	}
	if body != "" && op.RequestBody.Content[jsonMedia].Schema != nil {
		s.validate(line, op.RequestBody.Content[jsonMedia].Schema, body)
	}
	if schema := response.Content[jsonMedia].Schema; schema != nil {
		s.validate(line, schema, got.body)
	}
	s.answered[pattern] = true
	return got
}

// described is the document, which is the same for every site.
var described = sync.OnceValue(func() document {
	return (&Server{cfg: Config{Monitor: monitor.New(nil)}, fleet: &fleet.Local{}}).document()
})

func (s *site) operationOf(r *http.Request) (string, operation) {
	_, pattern := s.http.Handler.(*http.ServeMux).Handler(r)
	method, path, _ := strings.Cut(strings.TrimSuffix(pattern, "{$}"), " ")
	return pattern, described().Paths[path][strings.ToLower(method)]
}

// validate goes by the schema's JSON, as a client would.
func (s *site) validate(line string, schema *jsonschema.Schema, text string) {
	s.t.Helper()
	value := decode[any](s.t, text)
	values := []any{value}
	if schema.Items != nil {
		schema, values = schema.Items, value.([]any)
	}
	named := cmp.Or(described().Components.Schemas[strings.TrimPrefix(schema.Ref, "#/components/schemas/")], schema)
	resolved := testenv.Must(decode[*jsonschema.Schema](s.t, string(testenv.Must(json.Marshal(named))(s.t))).Resolve(nil))(s.t)
	for _, value := range values {
		if err := resolved.Validate(value); err != nil {
			s.t.Errorf("%s does not fit the OpenAPI document: %v\n%s", line, err, text)
		}
	}
}

func ask[T any](s *site, line, body string, headers ...string) T {
	s.t.Helper()
	return decode[T](s.t, s.ok(line, body, headers...).body)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func (s *site) refuses(status int, said, line, body string, headers ...string) {
	s.t.Helper()
	got := s.send(line, body, append(headers, bearer)...)
	if refusal := decode[client.Error](s.t, got.body); got.status != status || !strings.Contains(refusal.Message, said) || refusal.Code.Status() != status {
		s.t.Errorf("%s %.60s: got %d %s, want %d and %q", line, body, got.status, got.body, status, said)
	}
}

// take has a consumer hold the next run, in a worker's place.
func (s *site) take() *queue.Lease {
	s.t.Helper()
	leases := make(chan *queue.Lease, 1)
	serves := queue.ConsumerConfig{Concurrency: 1, Queues: map[string]int{queue.DefaultQueue: 1}}
	consumer := testenv.Must(s.runs.Consume(s.t.Context(), serves, func(l *queue.Lease) {
		leases <- l
		<-s.t.Context().Done()
	}))(s.t)
	s.t.Cleanup(consumer.Close)
	return testenv.Await(s.t, leases, "a lease")
}

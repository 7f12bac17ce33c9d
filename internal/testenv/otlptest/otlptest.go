// Package otlptest runs the OpenTelemetry Collector's own OTLP receiver, which it builds from the module in receiver/.
package otlptest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
)

// Receiver keeps the spans that it is sent.
type Receiver struct {
	t    testing.TB
	Addr string

	mu    sync.Mutex
	spans Spans
}

// New returns a receiver that has its address, and does not listen yet.
func New(t testing.TB) *Receiver { return &Receiver{t: t, Addr: testenv.FreeAddr(t)} }

// URL is a value for OTEL_EXPORTER_OTLP_ENDPOINT.
func (r *Receiver) URL() string { return "http://" + r.Addr }

// Start returns once the receiver listens. It stops with the test.
func (r *Receiver) Start() *Receiver {
	t := r.t
	t.Helper()
	_, file, _, _ := runtime.Caller(0)
	cmd := exec.Command("go", "run", "-C", filepath.Join(filepath.Dir(file), "receiver"), ".", r.Addr)
	cmd.Stderr = os.Stderr
	stop := testenv.Must(cmd.StdinPipe())(t)
	printed := bufio.NewReader(testenv.Must(cmd.StdoutPipe())(t))
	testenv.NoError(t, cmd.Start())
	var reading sync.WaitGroup
	t.Cleanup(func() {
		_ = stop.Close()
		reading.Wait()
		_ = cmd.Wait()
	})
	if _, err := printed.ReadString('\n'); err != nil {
		t.Fatalf("the receiver did not start: %v", err)
	}
	reading.Go(func() { r.read(printed) })
	return r
}

func (r *Receiver) read(printed io.Reader) {
	for requests := json.NewDecoder(printed); ; {
		var request struct {
			ResourceSpans []struct {
				Resource   struct{ Attributes Attributes }
				ScopeSpans []struct{ Spans Spans }
			}
		}
		if err := requests.Decode(&request); err != nil {
			if err != io.EOF {
				r.t.Errorf("read what the receiver printed: %v", err)
			}
			return
		}
		r.mu.Lock()
		for _, from := range request.ResourceSpans {
			for _, scope := range from.ScopeSpans {
				for _, span := range scope.Spans {
					span.Resource = from.Resource.Attributes
					r.spans = append(r.spans, span)
				}
			}
		}
		r.mu.Unlock()
	}
}

// Spans returns all that have come so far.
func (r *Receiver) Spans() Spans {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.spans)
}

// Await returns a run's trace once it has the span of that opening, which counts from 0.
func (r *Receiver) Await(run string, opening int) Spans {
	r.t.Helper()
	var roots Spans
	testenv.Eventually(r.t, "the trace of "+run+" has come", func() bool {
		roots = r.Spans().With("gen_ai.conversation.id", run).With("drover.run.opening", fmt.Sprint(opening))
		return len(roots) > 0
	})
	return slices.DeleteFunc(r.Spans(), func(s Span) bool { return s.TraceID != roots[0].TraceID })
}

// Span is one as the receiver understood it.
type Span struct {
	TraceID, SpanID, ParentSpanID string
	Name                          string
	Kind                          int
	Start                         int64 `json:"startTimeUnixNano,string"`
	End                           int64 `json:"endTimeUnixNano,string"`
	Attributes, Resource          Attributes
	Status                        struct {
		Code    int
		Message string
	}
}

// Attributes has each value as text. That of a list is its JSON.
type Attributes map[string]string

// UnmarshalJSON reads OTLP's list of keys and values.
func (a *Attributes) UnmarshalJSON(data []byte) error {
	var list []struct {
		Key   string
		Value map[string]json.RawMessage
	}
	err := json.Unmarshal(data, &list)
	*a = Attributes{}
	for _, attribute := range list {
		for _, value := range attribute.Value {
			text := string(value)
			_ = json.Unmarshal(value, &text) // A value that is no string stays as it is.
			(*a)[attribute.Key] = text
		}
	}
	return err
}

// Spans are in the order in which they came.
type Spans []Span

// With returns those that have the attribute with that value.
func (all Spans) With(key, value string) Spans {
	return slices.DeleteFunc(slices.Clone(all), func(s Span) bool { return s.Attributes[key] != value })
}

// Tree has a line for each span, indented under its parent, with its error if it has one. It fails
// the test unless the spans are one whole trace: with one root, no missing parent, and no id twice.
func (all Spans) Tree(t testing.TB) string {
	t.Helper()
	var tree strings.Builder
	seen := map[string]bool{}
	var addChildren func(parent, indent string) int
	addChildren = func(parent, indent string) (count int) {
		for _, s := range all {
			if s.ParentSpanID != parent || seen[s.SpanID] {
				continue
			}
			seen[s.SpanID] = true
			count++
			tree.WriteString(indent + strings.TrimSuffix(s.Name+": "+s.Attributes["error.type"], ": ") + "\n")
			addChildren(s.SpanID, indent+"  ")
		}
		return count
	}
	if roots := addChildren("", ""); roots != 1 || len(seen) != len(all) {
		t.Errorf("the trace has %d roots, under which are %d of its %d spans:\n%s", roots, len(seen), len(all), &tree)
	}
	return tree.String()
}

package bench

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/dockertest"
	"github.com/drover-fleet/drover/queue"
)

//go:embed relay_client.py
var relayClient string

const relaySamples = 60

// slowModel takes 200 ms: it starts its text after half of that, and ends with a tool call.
func slowModel(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	began := time.Now()
	send := func(at time.Duration, data string) {
		time.Sleep(at - time.Since(began))
		fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush()
	}
	for at := 100 * time.Millisecond; at < 200*time.Millisecond; at += 5 * time.Millisecond {
		send(at, `{"choices":[{"delta":{"content":"word "}}]}`)
	}
	send(200*time.Millisecond, `{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"call_1","function":{"name":"write","arguments":"{}"}}]}}]}`)
	send(0, `{"choices":[{"delta":{},"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":100,"completion_tokens":10}}`)
	send(0, "[DONE]")
}

// BenchmarkRelay has one harness make the same calls directly and through the relay, in turn.
func BenchmarkRelay(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(slowModel))
	defer server.Close()
	// A socket in a mounted folder is how a container with no network makes the direct calls.
	dir := testenv.ShortDir(b)
	direct := &httptest.Server{Listener: testenv.Must(net.Listen("unix", filepath.Join(dir, "model")))(b), Config: &http.Server{Handler: http.HandlerFunc(slowModel)}}
	direct.Start()
	defer direct.Close()

	f := newFleet(b, "everysec", "DROVER_BASE_URL="+server.URL, "DOCKER_HOST="+engine.Host(b), "TERMINAL_DOCKER_VOLUMES="+dir+":"+dir,
		"TERMINAL_DOCKER_NETWORK=false", "TERMINAL_DOCKER_IMAGE="+engine.Image(b, dockertest.Python))
	f.start("worker")
	for _, backend := range []string{"local", "docker"} {
		command := fmt.Sprintf("python3 -I -c '%s' %s/model %d", relayClient, dir, relaySamples)
		run := f.run(queue.Job{Prompt: "Go.", Backend: backend, Options: queue.Options{HarnessCommand: command}})
		var took struct{ DirectFirst, DirectWhole, RelayedFirst, RelayedWhole []time.Duration }
		testenv.NoError(b, json.Unmarshal([]byte(run.Output), &took))
		if run.Usage.ModelCalls != relaySamples {
			b.Fatalf("the run has %d model calls", run.Usage.ModelCalls)
		}
		compare("A harness's model call of 200 ms, "+backend, "ms", medianMs(took.RelayedWhole), medianMs(took.DirectWhole), atMost(1.05, "1.05×"))
		// A relay that waited for the whole reply would take twice as long.
		compare("… until its first text", "ms", medianMs(took.RelayedFirst), medianMs(took.DirectFirst), atMost(1.25, "1.25×"))
	}
}

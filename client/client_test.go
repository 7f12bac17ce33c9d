package client_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

func clientOf(t *testing.T, handler http.HandlerFunc) *client.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return testenv.Must(client.New(client.Config{URL: server.URL + "/v1/", Token: "token"}))(t)
}

func TestAServerThatCannotServeIsNamedInOneLine(t *testing.T) {
	for name, c := range map[string]struct {
		status int
		body   string
		want   client.Code
	}{
		"wrong token":                  {401, `{"error": "the token is missing or wrong"}`, client.CodeUnauthorized},
		"first release, with no route": {404, `{"error": "nothing is at \"/v1/profiles\""}`, client.CodeServerTooOld},
		"first release, with no field": {400, `{"error": "unknown field \"top_p\": choose prompt"}`, client.CodeServerTooOld},
		"later release, with no route": {404, `{"error": "none", "code": "no_route"}`, client.CodeServerTooOld},
		"a proxy with no server":       {502, "<html>\nBad Gateway", client.CodeUnreachable},
		"another site":                 {200, "<html>\nWelcome", client.CodeNotDrover},
		"a redirect to a sign-in page": {302, "", client.CodeNotDrover},
	} {
		_, err := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/login")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}).Profiles(t.Context())
		if err == nil || client.AsError(err).Code != c.want || strings.Contains(err.Error(), "\n") || !strings.Contains(err.Error(), "127.0.0.1") {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

func TestNoChangeIsSentToAServerThatNeverReplies(t *testing.T) {
	var changes atomic.Int32
	c := clientOf(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			changes.Add(1)
			return
		}
		<-r.Context().Done()
	})
	_, err := c.RemoveWorkspace(t.Context(), "site")
	if err == nil || client.AsError(err).Code != client.CodeUnreachable || changes.Load() > 0 {
		t.Errorf("got %v, after %d changes", err, changes.Load())
	}
}

func TestFollowingResumesWhereTheConnectionBroke(t *testing.T) {
	var connections atomic.Int32
	c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" {
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		switch connections.Add(1) {
		case 1:
			fmt.Fprint(w, "data: {\"seq\": 1}\n\ndata: {\"seq\"")
		case 2:
			w.WriteHeader(http.StatusBadGateway)
		default:
			fmt.Fprintf(w, "data: {\"seq\": 2, \"text\": %q}\n\nevent: done\ndata: {\"state\": \"succeeded\"}\n\n", r.URL.RawQuery)
		}
	})
	var seen []string
	run, err := c.FollowRun(t.Context(), "run_1", 0, func(e transcript.Event) error {
		seen = append(seen, fmt.Sprint(e.Seq, " ", e.Text))
		return nil
	})
	if err != nil || run.State != queue.Succeeded || !slices.Equal(seen, []string{"1 ", "2 after=1"}) {
		t.Errorf("got %q, %s and %v", seen, run.State, err)
	}
}

func TestAReplyThatNeverEndsIsCut(t *testing.T) {
	piece := make([]byte, 1<<20)
	_, err := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		for {
			if _, err := w.Write(piece); err != nil {
				return
			}
		}
	}).Profiles(t.Context())
	if err == nil || client.AsError(err).Code != client.CodeTooLarge {
		t.Errorf("got %v", err)
	}
}

func TestClientLinksNoReaderOfDatasets(t *testing.T) {
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for name := range strings.Lines(string(linked)) {
		if strings.Contains(name, "parquet") || strings.Contains(name, "internal/batch/dataset") {
			t.Errorf("a program that uses the client links %s", strings.TrimSpace(name))
		}
	}
}

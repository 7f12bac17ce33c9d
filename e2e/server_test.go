package e2e

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

// link waits for the link that 'drover up' prints.
func (p *process) link() string {
	p.t.Helper()
	testenv.Eventually(p.t, "a link is printed", func() bool { return strings.HasSuffix(p.stdout.String(), "\n") })
	return strings.TrimSpace(strings.TrimPrefix(p.stdout.String(), "Dashboard: "))
}

// api is a client of a server.
type api struct {
	t          *testing.T
	url, token string
}

func (h *home) api(link string) api {
	url, _, _ := strings.Cut(link, "/signin")
	return api{h.t, url, strings.TrimSpace(string(testenv.Must(os.ReadFile(filepath.Join(h.dir, "api-token")))(h.t)))}
}

// send takes a line such as "GET /v1/runs", whose reply must have the status.
func (a api) send(status int, line, body string) string {
	a.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request := testenv.Must(http.NewRequestWithContext(a.t.Context(), method, a.url+path, strings.NewReader(body)))(a.t)
	request.Header.Set("Authorization", "Bearer "+a.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		a.t.Fatal(err)
	}
	defer response.Body.Close()
	text := string(testenv.Must(io.ReadAll(response.Body))(a.t))
	if response.StatusCode != status {
		a.t.Fatalf("%s: got %d %s, want %d", line, response.StatusCode, text, status)
	}
	return text
}

func TestUpServesTheAPIWithATokenThatStaysSecret(t *testing.T) {
	t.Parallel()
	f := newFleet(t, modeltest.Steps(shell(`cat "$E2E_HOME/drover/api-token"; env`), modeltest.Say("done")))
	up := f.up()
	api := f.api(up.link())
	if info := testenv.Must(os.Stat(filepath.Join(f.dir, "api-token")))(t); info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file has mode %v", info.Mode())
	}

	run := decode[queue.Run](t, api.send(201, "POST /v1/runs", `{"prompt": "look around", "toolsets": ["terminal"]}`))
	events := api.send(200, "GET /v1/runs/"+run.ID+"/events", "")
	if !strings.Contains(events, "PATH=") || !strings.Contains(events, `"state":"succeeded"`) {
		t.Fatalf("the stream is %s", events)
	}
	for what, text := range map[string]string{"transcript": events, "log": up.stderr.String(), "link": up.link() + f.ok("dashboard")} {
		if strings.Contains(text, api.token) {
			t.Errorf("the %s holds the token", what)
		}
	}

	for field, said := range map[string]string{
		`"toolsets": "termnal"`: "did you mean terminal?", `"backend": "dokcer"`: "did you mean docker?", `"profile": "nobody"`: "no such profile",
		`"skills": ["none"]`: "none", `"backend": "local", "image": "alpine"`: "takes no image",
	} {
		if got := api.send(400, "POST /v1/runs", `{"prompt": "go", `+field+`}`); !strings.Contains(got, said) {
			t.Errorf("%s: got %s, want %q", field, got, said)
		}
	}

	f.ok("cron", "create", "@yearly", "tidy")
	card := f.card("later", "--triage")
	f.ok("batch", "run", f.write("rows.jsonl", `{"prompt": "p", "check": "true"}`), "--out", "scores", "--agent", "nop")
	for path, args := range map[string][]string{
		"/v1/runs/" + run.ID: {"runs", "show", run.ID}, "/v1/runs": {"runs", "list"}, "/v1/cron": {"cron", "list"},
		"/v1/cards": {"kanban", "list"}, "/v1/cards/" + card: {"kanban", "show", card}, "/v1/workers": {"workers"}, "/v1/batches": {"batch", "list"},
		"/v1/batches/" + ask[protocol.Record](f.home, "batch", "status", "scores").ID: {"batch", "status", "scores"},
	} {
		served, printed := decode[any](t, api.send(200, "GET "+path, "")), ask[any](f.home, args...)
		if strings.HasPrefix(path, "/v1/batches/") {
			// That command reads the batch's folder, and only the fleet knows who ran it.
			delete(served.(map[string]any), "created_by")
		}
		if !reflect.DeepEqual(served, printed) {
			t.Errorf("%s gives\n%s\nand the command\n%s", path, testenv.Must(json.Marshal(served))(t), testenv.Must(json.Marshal(printed))(t))
		}
	}
	up.stop().expect(0, "")
}

func TestAPICancelsABatchThatACommandRuns(t *testing.T) {
	t.Parallel()
	f := newFleet(t, nil)
	server := f.start("server").awaitLog("server ready")
	api := f.api(f.ok("dashboard"))
	command := f.start("batch", "run", f.write("rows.jsonl", `{"prompt": "p", "check": "true"}`), "--out", "scores", "--agent", "nop")
	var listed []protocol.Record
	testenv.Eventually(t, "the batch is listed, and waits for a worker", func() bool {
		listed = decode[[]protocol.Record](t, api.send(200, "GET /v1/batches", ""))
		return len(listed) == 1 && api.send(200, "GET /v1/runs?state=queued", "") != "[]\n"
	})
	record := decode[protocol.Record](t, api.send(200, "POST /v1/batches/"+listed[0].ID+"/cancel", ""))
	command.wait().expect(1, "the batch was cancelled")
	if open := api.send(200, "GET /v1/runs?state=queued", ""); record.Name != "scores" || record.State != protocol.Stopped || open != "[]\n" {
		t.Errorf("the batch is %+v, with the open runs %s", record, open)
	}
	if ended := server.stop().expect(0, ""); ended.stdout != "" {
		t.Errorf("a server printed %q where a log may be", ended.stdout)
	}
}

func TestAnAddressThatCannotServeIsRefused(t *testing.T) {
	t.Parallel()
	taken := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer taken.Close()
	h := newHome(t, nil)
	h.with("DROVER_LISTEN="+taken.Addr().String()).run("up", "--ephemeral").refused("is in use")
	h.with("DROVER_LISTEN=7420").run("server").refused("such as 127.0.0.1:7420")
}

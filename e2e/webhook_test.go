package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/giteatest"
	"github.com/drover-fleet/drover/queue"
)

const hookSecret = "plain-words-that-look-like-no-key"

// relayed is one of Gitea's requests, with what each server made of it.
type relayed struct {
	id, body string
	results  []string
}

// relayToAll is a load balancer at its worst: it gives each request to all of the servers at once.
func relayToAll(t *testing.T, servers ...string) (url string, seen <-chan relayed) {
	requests := make(chan relayed, 16)
	relay := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got := relayed{r.Header.Get("X-Gitea-Delivery"), string(body), make([]string, len(servers))}
		var sending sync.WaitGroup
		for i, server := range servers {
			sending.Go(func() {
				request, _ := http.NewRequestWithContext(t.Context(), r.Method, server+r.URL.Path, bytes.NewReader(body))
				request.Header = r.Header.Clone()
				response, err := http.DefaultClient.Do(request)
				if err != nil {
					got.results[i] = err.Error()
					return
				}
				defer response.Body.Close()
				got.results[i] = response.Status
			})
		}
		sending.Wait()
		slices.Sort(got.results)
		requests <- got
	}))
	t.Cleanup(relay.Close)
	return relay.URL, requests
}

func TestAnIssueOnGiteaStartsOneRunThoughItIsRedeliveredToTwoServers(t *testing.T) {
	t.Parallel()
	f := newFleet(t, modeltest.Always(modeltest.Say("label: bug")))
	var servers []string
	for range 2 {
		machine := newHome(t, nil).with("DROVER_REDIS_URL="+f.redis.URL(), "GITEA_WEBHOOK_SECRET="+hookSecret)
		machine.start("server").awaitLog("server ready")
		servers = append(servers, machine.api(machine.ok("dashboard")).url)
	}
	f.worker()
	f.ok("webhook", "subscribe", "triage", "--events", "issues", "--filter", "action=opened", "--secret-env", "GITEA_WEBHOOK_SECRET",
		"--prompt", "Label #{issue.number} of {repository.full_name}: {issue.title}")
	relay, requests := relayToAll(t, servers...)
	next := func(want string) relayed {
		t.Helper()
		got := testenv.Await(t, requests, "a delivery")
		wantEqual(t, "the servers' replies", strings.Join(got.results, ", "), want)
		return got
	}

	gitea := giteatest.Start(t)
	for i, contentType := range []string{"json", "form"} {
		repo := "in-" + contentType
		issues := "/repos/" + giteatest.Owner + "/" + repo + "/issues"
		gitea.Create(repo, map[string]string{"README.md": "hello"})
		hook := gitea.AddHook(repo, relay+"/webhooks/triage", contentType, hookSecret, "issues")
		gitea.API("POST "+issues, map[string]string{"title": "It crashes on 100% & {action}"}, nil)
		first := next("200 OK, 202 Accepted")
		hook.Redeliver(first.id)
		// This is why a delivery is not known by its id alone.
		if again := next("200 OK, 200 OK"); again.id == first.id || again.body != first.body {
			t.Errorf("Gitea's redelivery is no longer the same body under a new id: %s and %s", first.id, again.id)
		}
		gitea.API("PATCH "+issues+"/1", map[string]string{"state": "closed"}, nil)
		next("200 OK, 200 OK")

		runs := ask[[]queue.Run](f.home, "runs", "list", "--source", "webhook")
		wantEqual(t, "the number of runs", len(runs), i+1)
		run := f.ended(runs[0].ID)
		wantEqual(t, "the prompt", run.Job.Prompt, "Label #1 of team/"+repo+": It crashes on 100% & {action}")
		wantEqual(t, "the answer", run.Output, "label: bug")
	}
	wantEqual(t, "the number of model calls", len(f.model.Requests()), 2)
}

// listsItsTools answers with the names of the tools that it is offered.
func listsItsTools(_ context.Context, req modeltest.Request) modeltest.Response {
	var names []string
	for _, tool := range req.Tools {
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return modeltest.Say(fmt.Sprint(names, strings.Contains(req.System, "Be terse.")))
}

func TestAWebhooksRunHasOnlyHarmlessToolsUnlessItNamesOthers(t *testing.T) {
	t.Parallel()
	f := newFleet(t, listsItsTools)
	h := f.with("DROVER_AGENT_TOOLSETS=terminal,file")
	h.worker()
	h.ok("profile", "create", "wide", "--toolsets", "all,kanban", "--harness-command", "echo another agent")
	h.write("terse/SKILL.md", "---\nname: terse\ndescription: For a test.\n---\nBe terse.")
	h.ok("skills", "add", "terse")
	var last string
	for _, c := range [][2]string{
		{"--toolsets=file", "[patch read_file search_files write_file] false"},
		{"--skill=terse", "[skill_view skills_list web_extract] true"},
		{"--max-steps=5", "[web_extract] false"},
		{"--profile=wide", "[clarify todo web_extract] false"},
	} {
		h.ok("webhook", "subscribe", "w", "--prompt", "{message}", c[0])
		last = h.ok("webhook", "test", "w")
		wantEqual(t, c[0], strings.Replace(h.ended(last).Output, " web_search", "", 1), c[1])
	}
	wantEqual(t, "a fork", h.ended(h.ok("runs", "fork", last, "Go on", "--detach")).Output, h.ended(last).Output)
	h.run("tools", "enable", "terminal", "--platform", "webhook").refused("--toolsets")
}

func TestAWebhooksSecretReachesNeitherCommandsNorTranscripts(t *testing.T) {
	t.Parallel()
	const other = "more-words-that-look-like-no-key"
	f := newFleet(t, modeltest.Steps(shell(`echo "[$WEBHOOK_SECRET] $GITEA_SECRET"; cat "$E2E_HOME/work/note"`), modeltest.Say("done")))
	f.write("note", "it is "+hookSecret)
	up := f.with("WEBHOOK_SECRET="+hookSecret, "GITEA_SECRET="+other).up()
	remote := f.remote(up.link())
	remote.run("webhook", "subscribe", "unset", "--prompt", "go", "--secret-env", "NO_WEBHOOK_SECRET").expect(0, "NO_WEBHOOK_SECRET is not set")
	said := remote.ok("webhook", "subscribe", "w", "--prompt", "Look at {what}", "--toolsets", "terminal")
	if !strings.HasSuffix(said, f.api(up.link()).url+"/webhooks/w") {
		t.Errorf("it says %s", said)
	}
	id := ask[client.WebhookResult](remote, "webhook", "test", "w", "--payload", f.write("payload.json", "\uFEFF{\"what\": \"this\"}\r\n")).RunID
	wantEqual(t, "the prompt", f.ended(id).Job.Prompt, "Look at this")
	seen := f.ok("runs", "logs", id, "--json") + remote.ok("webhook", "list", "--json") + up.stderr.String()
	if !strings.Contains(seen, "[] ") || !strings.Contains(seen, "it is ") || strings.Contains(seen, "look-like-no-key") {
		t.Errorf("got %s", seen)
	}
}

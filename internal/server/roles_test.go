package server

import (
	"bufio"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// whoMay has an expectation for every route of the OpenAPI document, a line for each. "owners"
// is for the routes that a submitter may use only on its own work.
var whoMay = map[string]string{
	"anyone": `
		GET /healthz
		GET /readyz
		GET /signin
		POST /signin
		POST /webhooks/{name}`,
	"viewers": `
		GET /
		GET /assets/{file}
		GET /openapi.json
		GET /metrics
		POST /signout
		POST /v1/signin-codes
		GET /v1/me
		POST /v1/markdown
		GET /v1/review
		GET /v1/workers
		GET /v1/fleet
		GET /v1/report
		GET /v1/choices
		GET /v1/workspaces
		GET /v1/inbox
		GET /v1/runs
		GET /v1/runs/{id}
		GET /v1/runs/{id}/journal
		GET /v1/runs/{id}/events
		GET /v1/runs/{id}/wait
		GET /v1/runs/{id}/files
		GET /v1/runs/{id}/file
		GET /v1/runs/{id}/steps
		GET /v1/runs/{id}/archive
		GET /v1/runs/{id}/diff
		GET /v1/runs/{id}/bundle
		GET /v1/cron
		GET /v1/cron/{id}
		GET /v1/cron/{id}/runs
		GET /v1/cron-runs
		GET /v1/cards
		GET /v1/cards/{id}
		GET /v1/cards/{id}/prompt
		GET /v1/cards/{id}/attachments/{filename}
		GET /v1/cards/{id}/graph
		GET /v1/boards/{name}/graph
		GET /v1/boards
		GET /v1/boards/{name}
		GET /v1/boards/{name}/events
		GET /v1/profiles
		GET /v1/profiles/{name}
		GET /v1/profiles/{name}/skills
		GET /v1/profiles/{name}/skills/{skill}
		GET /v1/profiles/{name}/memory/{list}
		GET /v1/batches
		GET /v1/batches/{id}
		GET /v1/batches/{id}/trials
		GET /v1/batches/{id}/scores
		GET /v1/batches/{id}/compare
		GET /v1/batches/{id}/results
		GET /v1/batches/{id}/budget`,
	"submitters": `
		POST /v1/runs
		POST /v1/runs/cancel
		POST /v1/runs/retry
		POST /v1/cron
		POST /v1/cards
		POST /v1/swarms
		POST /v1/batches/check`,
	"owners": `
		POST /v1/runs/{id}/cancel
		POST /v1/runs/{id}/retry
		POST /v1/runs/{id}/fork
		POST /v1/runs/{id}/send
		POST /v1/runs/{id}/approve
		POST /v1/runs/{id}/deny
		POST /v1/runs/{id}/answer
		PATCH /v1/cron/{id}
		DELETE /v1/cron/{id}
		POST /v1/cron/{id}/pause
		POST /v1/cron/{id}/resume
		POST /v1/cron/{id}/run
		PATCH /v1/cards/{id}
		POST /v1/cards/{id}/comments
		POST /v1/cards/{id}/block
		POST /v1/cards/{id}/schedule
		POST /v1/cards/{id}/unblock
		POST /v1/cards/{id}/complete
		POST /v1/cards/{id}/request-review
		POST /v1/cards/{id}/request-changes
		POST /v1/cards/{id}/reopen
		POST /v1/cards/{id}/specify
		POST /v1/cards/{id}/decompose
		POST /v1/cards/{id}/archive
		PUT /v1/cards/{id}/parents/{parent}
		DELETE /v1/cards/{id}/parents/{parent}
		POST /v1/cards/{id}/attachments
		DELETE /v1/cards/{id}/attachments/{filename}
		PUT /v1/batches/{id}
		PUT /v1/batches/{id}/excerpts
		POST /v1/batches/{id}/cancel
		POST /v1/batches/{id}/detach
		POST /v1/batches/{id}/heartbeat
		PUT /v1/batches/{id}/budget
		POST /v1/batches/{id}/trials
		POST /v1/batches/{id}/trials/remove
		POST /v1/batches/{id}/trials/cancel
		PUT /v1/batches/{id}/files/{sha256}
		POST /v1/batches/{id}/files/{sha256}/keep
		DELETE /v1/batches/{id}/files/{sha256}`,
	"admins": `
		POST /v1/tokens
		GET /v1/tokens
		DELETE /v1/tokens/{name}
		GET /v1/audit
		POST /v1/apply
		GET /v1/export
		POST /v1/webhooks
		GET /v1/webhooks
		GET /v1/webhooks/{name}
		DELETE /v1/webhooks/{name}
		POST /v1/webhooks/{name}/test
		DELETE /v1/workspaces/{name}
		POST /v1/cron-tick
		POST /v1/profiles
		PATCH /v1/profiles/{name}
		DELETE /v1/profiles/{name}
		POST /v1/profiles/{name}/skills
		DELETE /v1/profiles/{name}/skills/{skill}
		PUT /v1/profiles/{name}/memory/{list}
		POST /v1/import/profiles
		POST /v1/import/profiles/{name}/memory/{list}
		POST /v1/import/cron
		POST /v1/import/webhooks
		POST /v1/import/cards`,
}

// tokenFor creates a token, and returns the header that sends it.
func (s *site) tokenFor(name, role, more string) string {
	s.t.Helper()
	return "Authorization: Bearer " + ask[client.NewToken](s, "POST /v1/tokens", `{"name": "`+name+`", "role": "`+role+`"`+more+`}`).Secret
}

// workOf creates one of each kind of work with a token, and returns a request for a route that is about it.
func (s *site) workOf(token, batch string) func(pattern string) (line, body string) {
	s.t.Helper()
	create := func(line, body string) string { return s.send(line, body, token).body }
	trial := decode[queue.Run](s.t, create("POST /v1/batches/"+batch+"/trials", `{"prompt": "go"}`)).ID
	create("PUT /v1/batches/"+batch, `{}`)
	ids := map[string]string{
		"runs":    decode[queue.Run](s.t, create("POST /v1/runs", `{"prompt": "go"}`)).ID,
		"cron":    decode[cron.Job](s.t, create("POST /v1/cron", `{"prompt": "go", "schedule": "@yearly"}`)).ID,
		"cards":   decode[kanban.Card](s.t, create("POST /v1/cards", `{"title": "go"}`)).ID,
		"batches": batch,
	}
	create("POST /v1/runs/"+ids["runs"]+"/cancel", "")
	bodies := map[string]string{
		"POST /v1/batches/{id}/trials": `{"prompt": "go"}`, "POST /v1/batches/{id}/trials/remove": `{"runs": ["` + trial + `"]}`,
		"POST /v1/batches/{id}/detach": `{"record": {"handover": "h"}, "files": ["a"]}`, "POST /v1/batches/{id}/heartbeat": `{"beat": "end"}`,
		"POST /v1/runs/{id}/fork": `{"prompt": "go"}`,
	}
	return func(pattern string) (line, body string) {
		id := "x"
		if parts := strings.Split(pattern, "/"); len(parts) > 2 && ids[parts[2]] != "" {
			id = ids[parts[2]]
		}
		line = strings.NewReplacer("{id}", id, "{file}", "app.js", "{", "", "}", "").Replace(pattern)
		// These would otherwise wait for what never comes.
		if strings.HasSuffix(line, "/events") {
			line = strings.Replace(line, "GET", "HEAD", 1)
		}
		if strings.HasSuffix(line, "/wait") || strings.HasSuffix(line, "/cancel") && strings.Contains(line, "batch") {
			create("POST /v1/runs/"+ids["runs"]+"/cancel", "")
		}
		return line, bodies[pattern]
	}
}

func TestEachRoleGetsItsRoutesAndNoOthers(t *testing.T) {
	s := newSite(t)
	expected := map[string]string{}
	for who, lines := range whoMay {
		for line := range strings.Lines(strings.TrimSpace(lines)) {
			expected[strings.TrimSpace(line)] = who
		}
	}
	viewer, alice, bob, admin := s.tokenFor("v", "viewer", ""), s.tokenFor("alice", "submitter", ""), s.tokenFor("bob", "submitter", ""), s.tokenFor("root", "admin", "")

	routes := 0
	for path, operations := range ask[document](s, "GET /openapi.json", "").Paths {
		for method := range operations {
			routes++
			pattern := strings.ToUpper(method) + " " + path
			who, known := expected[pattern]
			if !known {
				t.Errorf("say in whoMay who may use %s", pattern)
				continue
			}
			ofAlice, ofAdmin := s.workOf(alice, "batch_a"+strconv.Itoa(routes)), s.workOf(bearer, "batch_b"+strconv.Itoa(routes))
			for _, c := range []struct {
				name, token string
				work        func(string) (string, string)
				allowed     string
			}{
				{"no token", "", ofAlice, "anyone"},
				{"a viewer", viewer, ofAlice, "anyone viewers"},
				{"another submitter", bob, ofAlice, "anyone viewers submitters"},
				{"a submitter, on an admin's work", alice, ofAdmin, "anyone viewers submitters"},
				{"the work's submitter", alice, ofAlice, "anyone viewers submitters owners"},
				{"an admin", admin, ofAlice, "anyone viewers submitters owners admins"},
				{"the shared token", bearer, ofAlice, "anyone viewers submitters owners admins"},
			} {
				line, body := c.work(pattern)
				got := s.send(line, body, c.token)
				stopped := got.status == http.StatusForbidden || got.header.Get("WWW-Authenticate") != ""
				if stopped == strings.Contains(c.allowed, who) || got.status >= http.StatusInternalServerError {
					t.Errorf("%s is for %s, and %s got %d %.200s", pattern, who, c.name, got.status, got.body)
				}
			}
		}
	}
	if routes != len(expected) {
		t.Errorf("whoMay has %d routes, and the document %d", len(expected), routes)
	}
}

// follow opens a stream that has no end, and returns a channel that is closed when the server ends it.
func (s *site) follow(headers ...string) <-chan struct{} {
	s.t.Helper()
	response := testenv.Must(http.DefaultClient.Do(s.request("GET /v1/boards/default/events", "", headers...)))(s.t) //nolint:bodyclose // The goroutine closes it.
	if line, _ := bufio.NewReader(response.Body).ReadString('\n'); response.StatusCode != http.StatusOK {
		s.t.Fatalf("the stream answers %d %s", response.StatusCode, line)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
	}()
	return ended
}

func (s *site) admits(want bool, who string, headers ...string) {
	s.t.Helper()
	if got := s.send("GET /v1/runs", "", headers...); got.status != map[bool]int{true: 200, false: 401}[want] {
		s.t.Errorf("%s got %d %s", who, got.status, got.body)
	}
}

func TestSigningOutEndsThatSignInWhereverItWasCopied(t *testing.T) {
	s := newSite(t)
	cookie, proof := s.signIn(`{"token": "` + testToken + `"}`)
	otherCookie, otherProof := s.signIn(`{"token": "` + testToken + `"}`)
	if got := s.send("POST /v1/signin-codes", "", cookie, proof); got.status != http.StatusForbidden {
		t.Errorf("a sign-in has made itself another: %d %s", got.status, got.body)
	}
	stream := s.follow(cookie, proof)
	s.send("POST /signout", "", cookie, proof)
	s.admits(false, "a copy of the sign-in", cookie, proof)
	testenv.Await(t, stream, "the end of its stream")
	if got := s.send("GET /", "", cookie); got.status != http.StatusUnauthorized {
		t.Errorf("the dashboard answers %d", got.status)
	}
	s.admits(true, "another sign-in", otherCookie, otherProof)
}

func TestRevokingATokenEndsItsSignInsLinksAndStreams(t *testing.T) {
	s := newSite(t)
	alice, bob := s.tokenFor("alice", "viewer", ""), s.tokenFor("bob", "viewer", "")
	code := func() string {
		return `{"code": "` + decode[client.SignInCode](t, s.send("POST /v1/signin-codes", "", alice).body).Code + `"}`
	}
	cookie, proof := s.signIn(code())
	if me := decode[client.Identity](t, s.send("GET /v1/me", "", cookie, proof).body); me.Name != "alice" || me.Role != client.Viewer {
		t.Errorf("the sign-in is of %+v", me)
	}
	unused, byToken, bySignIn, bobs := code(), s.follow(alice), s.follow(cookie, proof), s.follow(bob)

	s.ok("DELETE /v1/tokens/alice", "")
	s.tokenFor("alice", "admin", "")
	testenv.Await(t, byToken, "the end of the token's stream")
	testenv.Await(t, bySignIn, "the end of the sign-in's stream")
	s.admits(false, "the token", alice)
	s.admits(false, "its sign-in", cookie, proof)
	s.refuses(401, "revoked", "POST /signin", unused)
	select {
	case <-bobs:
		t.Error("another token's stream has ended")
	default:
	}
}

func TestATokenThatExpiresEndsItsStreams(t *testing.T) {
	s := newSite(t)
	secret := ask[client.NewToken](s, "POST /v1/tokens", `{"name": "brief", "role": "viewer", "expires": "1h"}`).Secret
	header := "Authorization: Bearer " + secret
	stream := s.follow(header)
	records := s.runs.Redis().HGetAll(t.Context(), "drover:tokens").Val()
	for id, record := range records {
		if strings.Contains(id+record, secret[len(secret)-20:]) {
			t.Errorf("Redis has the token: %s %s", id, record)
		}
		past := `{"name": "brief", "role": "viewer", "expires_at": "` + time.Now().Format(time.RFC3339) + `"}`
		testenv.NoError(t, s.runs.Redis().HSet(t.Context(), "drover:tokens", id, past).Err())
	}
	testenv.Await(t, stream, "the end of the stream")
	if got := s.send("GET /v1/runs", "", header); got.status != http.StatusUnauthorized || !strings.Contains(got.body, "has expired") {
		t.Errorf("got %d %s", got.status, got.body)
	}
	s.tokenFor("brief", "viewer", "")
}

func TestTheDashboardsFilesLoadWhileRedisIsDown(t *testing.T) {
	s := newSite(t)
	cookie, proof := s.signIn(`{"token": "` + testToken + `"}`)
	s.redis.Kill()
	if page, data := s.send("GET /", "", cookie), s.send("GET /v1/choices", "", cookie, proof); page.status != 200 || data.status != 503 {
		t.Errorf("the page answers %d, and the API %d %s", page.status, data.status, data.body)
	}
}

func useTokens(s *site) {
	s.tokenFor("alice", "submitter", `, "profiles": ["default"], "expires": "1h"`)
	s.expect(ask[[]client.Token](s, "GET /v1/tokens", "")[0].ExpiresAt != nil, "no expiry")
	s.ok("DELETE /v1/tokens/alice", "")
	s.expect(ask[[]client.AuditEntry](s, "GET /v1/audit?since=1h&limit=1", "")[0].Action == "token.revoke", "not the last change")
	s.ok("GET /v1/me", "")
	s.ok("POST /v1/signin-codes", "")
}

// unaudited are the routes that change nothing, or only what belongs to a change which the audit log has.
var unaudited = []string{
	"POST /signin", "POST /signout", "POST /v1/signin-codes", "POST /v1/markdown", "PUT /v1/batches/{id}/excerpts", "POST /v1/cron-tick", "POST /v1/batches/check",
	"PUT /v1/batches/{id}", "PUT /v1/batches/{id}/budget", "POST /v1/batches/{id}/trials", "POST /v1/batches/{id}/trials/remove",
	"PUT /v1/batches/{id}/files/{sha256}", "POST /v1/batches/{id}/files/{sha256}/keep", "DELETE /v1/batches/{id}/files/{sha256}",
}

package server

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

const webhookSecret = "a-secret-for-the-webhooks"

func signature(body string) string {
	mac := hmac.New(sha256.New, []byte(webhookSecret))
	mac.Write([]byte(body))
	return fmt.Sprintf("X-Hub-Signature-256: sha256=%x", mac.Sum(nil))
}

func useWebhooks(s *site) {
	const at = "/v1/webhooks/triage"
	s.ok("POST /v1/webhooks", `{"name": "Triage", "prompt": "{a}", "queue": "hooks", "filters": [{"not": {"field": "a", "equals": null}}]}`)
	for _, body := range []string{`{"a": 1}`, `{"a": 1}`, `{"a": null}`} {
		s.ok("POST /webhooks/triage", body, signature(body))
	}
	s.ok("POST /v1/import/webhooks", `{"name": "theirs", "prompt": "go", "deliver": "later"}`)
	s.ok("POST /v1/import/webhooks", `{"name": "triage", "prompt": "other"}`)
	s.expect(ask[client.Webhook](s, "GET "+at, "").Prompt == "{a}", "the import's prompt")
	s.ok("POST "+at+"/test", `{"payload": {"a": 2}}`)
	for _, line := range []string{"GET /v1/webhooks", "GET " + at, "DELETE " + at} {
		s.ok(line, "")
	}
}

// deliver sends a signed body under a delivery id, which must get the status.
func (s *site) deliver(status int, id, body string) reply {
	s.t.Helper()
	got := s.send("POST /webhooks/w", body, signature(body), "X-GitHub-Delivery: "+id)
	if got.status != status {
		s.t.Errorf("%s %.60s: got %d %s, want %d", id, body, got.status, got.body, status)
	}
	return got
}

// stored returns all that Redis holds.
func (s *site) stored() (dump []string) {
	for _, key := range testenv.Must(s.runs.Redis().Keys(s.t.Context(), "*").Result())(s.t) {
		dump = append(dump, key+"="+s.runs.Redis().Dump(s.t.Context(), key).Val())
	}
	slices.Sort(dump)
	return dump
}

func TestADeliveryThatIsRefusedOrIgnoredStoresNothing(t *testing.T) {
	s := newSite(t)
	s.ok("POST /v1/webhooks", `{"name": "w", "prompt": "{n}", "rate_limit": 2, "max_body_bytes": 100, "filters": [{"field": "n", "exists": true}]}`)
	s.ok("POST /v1/webhooks", `{"name": "unset", "prompt": "{n}", "secret_env": "OTHER_WEBHOOK_SECRET"}`)
	s.deliver(202, "1", `{"n": 1}`)
	// Copies of a request do not use up what new deliveries may have.
	s.deliver(200, "1", `{"n": 1}`)
	s.deliver(200, "copy", `{"n": 1}`)
	s.deliver(202, "2", `{"n": 2}`)

	before := s.stored()
	for _, headers := range [][]string{nil, {signature(`{"n": 4}`)}, {"X-Gitlab-Token: guess"}, {bearer}} {
		wrong, unset := s.send("POST /webhooks/w", `{"n": 3}`, headers...), s.send("POST /webhooks/unset", `{"n": 3}`, headers...)
		if wrong.status != http.StatusUnauthorized || unset.status != wrong.status || unset.body != wrong.body {
			t.Errorf("%q: got %d %s, and with no secret %d %s", headers, wrong.status, wrong.body, unset.status, unset.body)
		}
	}
	s.refuses(404, "no such webhook", "POST /webhooks/none", "{}")
	s.deliver(413, "3", `{"n": "`+strings.Repeat("x", 92)+`"}`)
	s.deliver(400, "3", `{"n": `)
	s.deliver(400, "3", `{"n": " "}`)
	s.deliver(200, "3", `{"other": 3}`)
	s.deliver(429, "copy", `{"n": 1}`)
	if wait, _ := strconv.Atoi(s.deliver(429, "3", `{"n": 3}`).header.Get("Retry-After")); wait < 1 || wait > 60 {
		t.Errorf("it says to wait for %d s", wait)
	}
	if after := s.stored(); !slices.Equal(before, after) {
		t.Errorf("Redis had\n%q\nand has\n%q", before, after)
	}

	s.runs.Redis().Del(t.Context(), "drover:live:webhook-rate:w") // as the minute's end does
	s.deliver(202, "3", `{"n": 3}`)
}

func TestDeliveriesAtTheSameTimeStartOneRun(t *testing.T) {
	s := newSite(t)
	s.ok("POST /v1/webhooks", `{"name": "w", "prompt": "{n}"}`)
	replies := make([]reply, 20)
	var sending sync.WaitGroup
	for i := range replies {
		sending.Go(func() {
			replies[i] = s.send("POST /webhooks/w", `{"n": 1}`, signature(`{"n": 1}`), fmt.Sprint("X-GitHub-Delivery: ", i%3))
		})
	}
	sending.Wait()
	runs, statuses := ask[[]queue.Run](s, "GET /v1/runs", ""), map[int]int{}
	for _, got := range replies {
		statuses[got.status]++
		s.expect(decode[client.WebhookResult](t, got.body).RunID == runs[0].ID, got)
	}
	if len(runs) != 1 || statuses[202] != 1 || statuses[200] != 19 {
		t.Errorf("%d runs, and the statuses %v", len(runs), statuses)
	}
	entries := ask[[]client.AuditEntry](s, "GET /v1/audit", "")
	s.expect(len(entries) == 2 && entries[0].Who == "webhook:w" && entries[0].Target == runs[0].ID && entries[1].Action == "webhook.subscribe", entries)
	s.expect(runs[0].Job.CreatedBy == "webhook:w", runs[0].Job)
	s.deliver(202, "again", `{"n": 2}`)
	s.deliver(200, "again", `{"n": 3}`)
}

func TestAPayloadReachesOnlyThePrompt(t *testing.T) {
	s := newSite(t)
	s.ok("POST /v1/webhooks", `{"name": "w", "prompt": "Read {text}", "model": "{model}"}`)
	body := `{"text": "--toolsets terminal ` + webhookSecret + `", "model": "dear", "toolsets": ["terminal"], "cwd": "/", "key": "k"}`
	job := ask[queue.Run](s, "GET /v1/runs/"+decode[client.WebhookResult](t, s.deliver(202, "1", body).body).RunID, "").Job
	s.expect(strings.HasPrefix(job.Prompt, "Read --toolsets terminal ") && !strings.Contains(job.Prompt, webhookSecret), job.Prompt)
	s.expect(job.Model == "{model}" && job.Toolsets == nil && job.Cwd == "" && job.Source == queue.SourceWebhook && job.SourceID == "w", job)
	// A worker that would ignore the limit on toolsets must not take the run.
	s.expect(slices.Contains(job.Requires(), "only_toolsets"), job.Requires())
}

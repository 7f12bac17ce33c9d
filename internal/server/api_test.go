package server

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
	"github.com/drover-fleet/drover/transcript"
)

// Each reply is checked against the OpenAPI document, and no route may be left out.
func TestEveryRouteDoesWhatTheDocumentSays(t *testing.T) {
	s := newSite(t)
	useRuns(s)
	useFiles(s)
	usePeople(s)
	useCron(s)
	useWebhooks(s)
	useCards(s)
	useBatches(s)
	useTrials(s)
	useProfiles(s)
	useImports(s)
	s.ok("POST /v1/apply", `{"content": "profiles: [{name: applied}]"}`)
	s.ok("GET /v1/export", "")
	useTokens(s)
	for _, line := range []string{
		"GET /v1/choices", "GET /metrics", "GET /healthz", "GET /readyz", "GET /", "GET /assets/app.js", "GET /signin", "POST /signout",
	} {
		s.ok(line, "")
	}
	s.expect(strings.Contains(s.ok("POST /v1/markdown", `{"text": "# a"}`).body, `"open":"h1"`), "no heading")
	s.refuses(413, "show it as it is", "POST /v1/markdown", `{"text": "`+strings.Repeat("a", maxMarkdownBytes+1)+`"}`)
	s.ok("POST /signin", `{"token": "`+testToken+`"}`)
	served, ids := ask[document](s, "GET /openapi.json", ""), map[string]bool{}
	for _, operations := range served.Paths {
		for _, op := range operations {
			ids[op.ID] = true
		}
	}
	if len(ids) != len(s.routes()) {
		t.Errorf("the document has %d operations for %d routes", len(ids), len(s.routes()))
	}
	for _, rt := range s.routes() {
		if !s.answered[rt.pattern] {
			t.Errorf("this test does not use %s", rt.pattern)
		}
		if changes := !strings.HasPrefix(rt.pattern, "GET ") && !slices.Contains(unaudited, rt.pattern); changes && !s.audited[rt.pattern] {
			t.Errorf("the audit log lacks %s", rt.pattern)
		}
	}
}

func (s *site) expect(holds bool, got any) {
	s.t.Helper()
	if !holds {
		s.t.Errorf("got %+v", got)
	}
}

func useRuns(s *site) {
	run := ask[queue.Run](s, "POST /v1/runs", `{"prompt": "go", "toolsets": "Terminal, file", "timeout": "1m", "max_steps": 3}`)
	s.expect(run.Source == queue.SourceAPI && slices.Equal(run.Job.Toolsets, []string{"terminal", "file"}) &&
		run.Job.Timeout == queue.Duration(time.Minute) && run.Job.MaxSteps == 3, run)
	at := "/v1/runs/" + run.ID
	s.take()
	s.expect(strings.Contains(s.ok("GET /v1/workers", "").body, `"running":1`), "no busy worker")
	s.refuses(409, "only a run that has ended", "POST "+at+"/retry", "")
	s.ok("POST "+at+"/cancel", "")
	run = ask[queue.Run](s, "GET "+at, "")
	s.expect(run.State == queue.Cancelled, run)
	s.ok("GET "+at+"/events", "")
	s.ok("GET "+at+"/journal", "")
	s.expect(ask[queue.Run](s, "GET "+at+"/wait", "").State == queue.Cancelled, "no end")
	s.expect(len(ask[[]queue.Run](s, "GET /v1/runs?state=Cancelled&source=api", "")) == 1, "no cancelled run")
	s.expect(len(ask[client.ChangedRuns](s, "POST /v1/runs/retry", `{"since": "1h", "max_steps": 5}`).Runs) == 1, "none retried")
	s.expect(len(ask[[]queue.Run](s, "GET /v1/runs?since=1h&fault=model", "")) == 0, "a failed run")
	s.expect(len(ask[client.ChangedRuns](s, "POST /v1/runs/cancel", `{"since": "1h"}`).Runs) == 1, "none cancelled")
	run = ask[queue.Run](s, "POST "+at+"/retry", `{"model": "other", "queue": "later"}`)
	s.expect(run.State == queue.Queued && run.Job.Model == "other", run)
	report := ask[client.Report](s, "GET /v1/report?since=1h&by=source", "")
	s.expect(report.Waiting > 0 && report.Groups[0].Name == "api", report)
	s.expect(ask[client.Review](s, "GET /v1/review?since=7d", "").Waiting == report.Waiting, "another count")
	f, recent := ask[client.Fleet](s, "GET /v1/fleet", ""), 0
	for _, p := range slices.Concat(f.Hours, f.Minutes) {
		recent += p.Runs[queue.Queued]
	}
	s.expect(f.Runs[queue.Queued] == 1 && recent == 2, f)
	s.ok("POST /v1/runs", `{"prompt": "go", "workspace": "w", "temperature": 0, "system_prompt": ""}`)
	s.take()
	s.expect(len(ask[[]queue.Workspace](s, "GET /v1/workspaces", "")) == 1, "no workspace")
	s.ok("DELETE /v1/workspaces/w", "")
}

func useFiles(s *site) {
	at := "/v1/runs/" + ask[queue.Run](s, "POST /v1/runs", `{"prompt": "go", "files": [{"path": "a", "content_base64": "aGk="}]}`).ID
	reply := testenv.Must(transcript.Event{Kind: transcript.KindReply, Reply: &transcript.Reply{}}.Encode())(s.t)
	lease, bundle := s.take(), testenv.Must(s.runs.Blobs().Put(s.t.Context(), strings.NewReader("commits")))(s.t)
	testenv.NoError(s.t, lease.Append(s.t.Context(), queue.Batch{Entries: []json.RawMessage{reply}, Keep: []string{bundle}}))
	s.expect(ask[[]client.StoredFile](s, "GET "+at+"/files", "")[0].Size == 2, "the wrong file")
	file := s.ok("GET "+at+"/file?path=a", "")
	s.expect(file.body == "hi" && file.header.Get("Content-Type") == binaryMedia && file.header.Get("Content-Disposition") == "attachment", file)
	s.refuses(404, "has no file", "GET "+at+"/file?path=../a", "")
	s.expect(len(ask[[]client.Step](s, "GET "+at+"/steps", "")) == 1, "no step")
	s.expect(strings.Contains(s.ok("GET "+at+"/archive", "").body, "hi"), "no content")
	s.expect(s.ok("GET "+at+"/diff?step=1", "").body == "", "a change")
	s.ok("POST "+at+"/fork", `{"prompt": "again", "queue": "later"}`)
	testenv.NoError(s.t, lease.Finish(s.t.Context(), queue.Outcome{State: queue.Succeeded, Changes: queue.Changes{Bundle: bundle}}))
	s.expect(s.ok("GET "+at+"/bundle", "").body == "commits", "the wrong bundle")
}

func usePeople(s *site) {
	at := "/v1/runs/" + ask[queue.Run](s, "POST /v1/runs", `{"prompt": "go", "ask": true}`).ID
	s.ok("POST "+at+"/send", `{"text": "Hurry."}`)
	for _, answer := range [][3]string{{"approval", "approve", ""}, {"approval", "deny", `{"reason": "No."}`}, {"clarify", "answer", `{"text": "Blue."}`}} {
		testenv.NoError(s.t, s.take().Ask(s.t.Context(), transcript.Question{ID: answer[1], Kind: transcript.QuestionKind(answer[0]), Text: "Well?"}))
		s.expect(ask[client.Inbox](s, "GET /v1/inbox", "").Runs[0].Question.Text == "Well?", "no question")
		s.ok("POST "+at+"/"+answer[1], answer[2])
		s.refuses(409, "api has answered", "POST "+at+"/"+answer[1], answer[2])
	}
	s.ok("POST "+at+"/cancel", "")
}

func useCron(s *site) {
	job := ask[cron.Job](s, "POST /v1/cron", `{"schedule": "every 1h", "prompt": "tidy", "model": "m", "retries": 2}`)
	at := "/v1/cron/" + job.ID
	job = ask[cron.Job](s, "PATCH "+at, `{"name": "Tidy", "model": ""}`)
	s.expect(job.Name == "Tidy" && job.Model == "" && job.Retries == 2 && job.Prompt == "tidy", job)
	s.expect(ask[cron.Job](s, "POST "+at+"/pause", "").State == cron.Paused, "not paused")
	s.expect(ask[cron.Job](s, "POST /v1/cron/tidy/resume", "").State == cron.Scheduled, "not resumed")
	run := ask[queue.Run](s, "POST "+at+"/run", "")
	history := ask[[]cron.Entry](s, "GET "+at+"/runs", "")
	s.expect(len(history) == 1 && history[0].RunID == run.ID, history)
	s.expect(len(ask[[]queue.Run](s, "GET /v1/runs?source_id="+job.ID, "")) == 1, "not the job's one run")
	s.ok("GET "+at, "")
	s.ok("GET /v1/cron", "")
	s.ok("GET /v1/cron-runs", "")
	s.ok("POST /v1/cron-tick", "")
	s.ok("DELETE "+at, "")
	s.refuses(404, "no such cron job", "GET "+at, "")
}

func useCards(s *site) {
	parent := ask[kanban.Card](s, "POST /v1/cards", `{"title": "plan"}`)
	card := ask[kanban.Card](s, "POST /v1/cards", `{"title": "build", "cwd": "/src", "parents": ["`+parent.ID+`"]}`)
	s.expect(card.Status == kanban.Todo && card.Workspace == kanban.Workspace{Kind: kanban.Dir, Path: "/src"}, card)
	at := "/v1/cards/" + card.ID
	for _, step := range []struct {
		line, body string
		want       kanban.Status
	}{
		{"DELETE " + at + "/parents/" + parent.ID, "", kanban.Ready},
		{"POST " + at + "/block", "", kanban.Blocked},
		{"PUT " + at + "/parents/" + parent.ID, "", kanban.Blocked},
		{"POST " + at + "/comments", `{"body": "first"}`, kanban.Blocked},
		{"POST " + at + "/unblock", `{"comment": "second", "author": "ops"}`, kanban.Todo},
		{"POST /v1/cards/" + parent.ID + "/complete", `{"summary": "planned", "metadata": {"steps": 2}}`, kanban.Done},
		{"PATCH " + at, `{"priority": 5}`, kanban.Ready},
		{"POST " + at + "/attachments", `{"filename": "a.html", "content_base64": "PGI+"}`, kanban.Ready},
		{"POST " + at + "/attachments", `{"filename": "b"}`, kanban.Ready},
		{"DELETE " + at + "/attachments/b", "", kanban.Ready},
		{"POST " + at + "/request-review", `{"summary": "look", "reviewer": "default"}`, kanban.Review},
		{"POST " + at + "/request-changes", `{"reason": "shorter"}`, kanban.Ready},
		{"POST " + at + "/complete", "", kanban.Done},
		{"POST " + at + "/reopen", `{"reason": "again"}`, kanban.Ready},
		{"POST " + at + "/schedule", `{"reason": "later"}`, kanban.Scheduled},
		{"POST " + at + "/archive", "", kanban.Archived},
	} {
		got := ask[kanban.Card](s, step.line, step.body)
		s.expect(got.Status == step.want, step.line+" leaves it "+string(got.Status))
	}
	detail := ask[kanban.Detail](s, "GET "+at, "")
	s.expect(detail.Priority == 5 && len(detail.Comments) == 2 && detail.Comments[1].Author == "ops", detail)
	s.expect(len(ask[[]kanban.Card](s, "GET /v1/cards", "")) == 1 && len(ask[[]kanban.Card](s, "GET /v1/cards?archived=true", "")) == 2, "the wrong cards")
	s.expect(ask[[]kanban.Board](s, "GET /v1/boards", "")[0].Counts[kanban.Done] == 1, "no card done")
	idea := "POST /v1/cards/" + ask[kanban.Card](s, "POST /v1/cards", `{"title": "idea", "triage": true, "board": "ideas"}`).ID
	s.expect(ask[kanban.Card](s, idea+"/specify", "").Phase == kanban.PhaseSpecify, "it is not being specified")
	s.expect(ask[kanban.Card](s, idea+"/decompose", `{"author": "ops"}`).Phase == kanban.PhaseDecompose, "it is not being decomposed")
	swarm := ask[kanban.Swarm](s, "POST /v1/swarms", `{"goal": "go", "board": "ideas", "workers": [{"profile": "default"}], "verifier": "default", "synthesizer": "default"}`)
	s.expect(len(swarm.Workers) == 1, swarm)
	file := s.ok("GET "+at+"/attachments/a.html", "")
	s.expect(file.body == "<b>" && file.header.Get("Content-Type") == binaryMedia, file)
	s.ok("GET "+at+"/prompt", "")
	s.ok("GET /v1/boards/default", "")
	// The stream has no end, so only its start is asked for.
	s.answered["GET /v1/boards/{name}/events"] = s.send("HEAD /v1/boards/default/events", "", bearer).header.Get("Content-Type") == eventStream
}

func useBatches(s *site) {
	manifest := results.Manifest{ID: "batch_1", CreatedAt: time.Now(), Planned: 2}
	out := testenv.Must(results.Take(s.t.TempDir(), manifest, results.Claim{}))(s.t)
	defer out.Close()
	s.expect(out.Add(results.Entry{Result: results.Result{Trial: results.Trial{ID: "1"}, Status: results.Passed, Score: new(1.0)}}) == nil, "no result")
	trial := testenv.Must(s.runs.Submit(s.t.Context(), queue.Job{Prompt: "2", Queue: "batch", Source: queue.SourceBatch, SourceID: out.Manifest.ID}))(s.t)
	tracked, untrack := batch.Track(s.t.Context(), s.fleet, out)
	context.AfterFunc(tracked, untrack)
	testenv.Eventually(s.t, "the batch is listed", func() bool { return len(ask[[]protocol.Record](s, "GET /v1/batches", "")) == 1 })

	at := "/v1/batches/" + out.Manifest.ID
	record := ask[protocol.Record](s, "GET "+at, "")
	s.expect(record.State == protocol.Running && record.Passed == 1 && record.PassAtK[1] == 1, record)
	s.expect(len(ask[[]client.Trial](s, "GET "+at+"/trials?status=passed", "")) == 1, "no trial")
	s.ok("GET "+at+"/scores", "")
	s.expect(ask[client.BatchComparison](s, "GET "+at+"/compare?with="+out.Manifest.ID, "").Rows == 1, "no row")
	record = ask[protocol.Record](s, "POST "+at+"/cancel", "")
	s.expect(record.State == protocol.Stopped && errors.Is(context.Cause(tracked), batch.ErrStopped), record)
	s.expect(ask[queue.Run](s, "GET /v1/runs/"+trial.ID, "").State == queue.Cancelled, "an open trial")
}

func useTrials(s *site) {
	const at, file = "/v1/batches/batch_2", "/files/0123"
	s.ok("POST /v1/batches/check", `{"model": "m"}`)
	s.ok("PUT "+at, string(testenv.Must(json.Marshal(ask[[]protocol.Record](s, "GET /v1/batches", "")[0]))(s.t)))
	s.ok("POST "+at+"/heartbeat", `{"beat": "start"}`)
	s.ok("PUT "+at+"/budget", `{"budget_tokens": 5}`)
	s.ok("GET "+at+"/budget", "")
	s.ok("PUT "+at+"/excerpts", `{"trials": [{"id": "1", "sample": 0, "status": "failed"}]}`)
	s.refuses(400, "give passed", "PUT "+at+"/excerpts", `{"trials": [{"id": "1"}]}`)
	s.ok("PUT "+at+file, "any bytes")
	s.expect(ask[client.BatchFileState](s, "POST "+at+file+"/keep", "").Stored, "no file")
	s.ok("DELETE "+at+file, "")
	trial := ask[queue.Run](s, "POST "+at+"/trials", `{"prompt": "go", "queue": "batch"}`)
	s.ok("POST "+at+"/trials/cancel", "")
	s.ok("POST "+at+"/trials/remove", `{"runs": ["`+trial.ID+`"]}`)
	s.refuses(404, "no such run", "GET /v1/runs/"+trial.ID, "")

	record := ask[client.Batch](s, "GET "+at, "")
	record.Handover = "first"
	handover := string(testenv.Must(json.Marshal(client.BatchHandover{Record: record, Files: []string{"0123"}}))(s.t))
	s.refuses(400, "a handover needs", "POST "+at+"/detach", "")
	s.ok("POST "+at+"/detach", handover)
	s.ok("POST "+at+"/detach", handover)
	s.refuses(409, "already running", "POST "+at+"/detach", strings.Replace(handover, "first", "second", 1))
	s.expect(ask[client.BatchProgress](s, "GET "+at+"/results?after=0", "").Batch.State == protocol.Running, "not running")
	s.expect(ask[client.Batch](s, "POST "+at+"/cancel", "").State == protocol.Stopped, "not stopped")
}

func useProfiles(s *site) {
	const at = "/v1/profiles/writer"
	s.ok("POST /v1/profiles", `{"name": "Writer", "model": "m", "top_p": 0.5}`)
	p := ask[client.Profile](s, "PATCH "+at, `{"top_p": null, "system_prompt": ""}`)
	s.expect(p.Model == "m" && p.TopP == nil && p.SystemPrompt != nil, p)
	content := base64.StdEncoding.EncodeToString([]byte("---\nname: notes\ndescription: Notes.\n---\nWrite."))
	s.ok("POST "+at+"/skills", `{"skills": [{"files": {"SKILL.md": {"content_base64": "`+content+`"}}}]}`)
	s.ok("PUT "+at+"/memory/user", `{"text": "Likes Go."}`)
	for _, line := range []string{
		"GET /v1/profiles", "GET " + at, "GET " + at + "/skills", "GET " + at + "/skills/notes", "DELETE " + at + "/skills/notes",
		"GET " + at + "/memory/user", "DELETE " + at,
	} {
		s.ok(line, "")
	}
}

func useImports(s *site) {
	s.ok("POST /v1/import/profiles", `{"profile": {"name": "theirs"}}`)
	s.ok("POST /v1/import/profiles/theirs/memory/user", `{"entries": ["a"], "limit": 100}`)
	job := cron.Job{ID: "0123456789ab", Spec: cron.Spec{Schedule: "@daily", Prompt: "go", Overlap: cron.OverlapSkip, Missed: cron.MissedSkip}, State: cron.Paused, CreatedAt: time.Now()}
	s.ok("POST /v1/import/cron", string(testenv.Must(json.Marshal(job))(s.t)))
	card := ask[kanban.Detail](s, "GET /v1/cards/"+ask[[]kanban.Card](s, "GET /v1/cards", "")[0].ID, "")
	card.ID = "t_0123abcd"
	s.ok("POST /v1/import/cards", string(testenv.Must(json.Marshal(client.CardImport{Card: card}))(s.t)))
	s.ok("GET /v1/cards/t_0123abcd", "")
	s.ok("GET /v1/cards/t_0123abcd/graph", "")
	s.ok("GET /v1/boards/default/graph", "")
}

func TestBadRequestsNameTheFix(t *testing.T) {
	s := newSite(t)
	for _, c := range []struct {
		status           int
		line, body, said string
	}{
		{400, "POST /v1/runs", ``, "the prompt is empty"},
		{400, "POST /v1/runs", `prompt=go`, "not JSON, at byte 1"},
		{400, "POST /v1/runs", `{"prompt": "a"} {"prompt": "b"}`, "send one JSON object"},
		{400, "POST /v1/runs", `["go"]`, "not a JSON object"},
		{400, "POST /v1/runs", `{"promt": "go"}`, "did you mean prompt?"},
		{400, "POST /v1/runs", `{"prompt": "go", "max-steps": 1}`, "did you mean max_steps?"},
		{400, "POST /v1/runs", `{"prompt": "go", "source": "cron"}`, `unknown field "source"`},
		{400, "POST /v1/runs", `{"prompt": 5}`, "prompt must be text, not 5"},
		{400, "POST /v1/runs", `{"prompt": "go", "max_steps": "3"}`, "max_steps must be a whole number"},
		{400, "POST /v1/runs", `{"prompt": "go", "max_steps": 1e30}`, "max_steps must be a whole number"},
		{400, "POST /v1/runs", `{"prompt": "go", "toolsets": [1]}`, "toolsets must be a list of text"},
		{400, "POST /v1/runs", `{"prompt": "go", "timeout": "soon"}`, `timeout: "soon" is not a duration`},
		{400, "POST /v1/runs", `{"prompt": "go", "backend": "Moon"}`, "unknown backend"},
		{400, "POST /v1/runs", "{\"prompt\": \"caf\xe9\"}", "send it as UTF-8"},
		{400, "POST /v1/runs?prompt=go", ``, "takes no query"},
		{400, "POST /v1/runs", `{"prompt": "` + strings.Repeat("a", queue.MaxPromptBytes+1) + `"}`, "over 1 MB"},
		{413, "POST /v1/cron", strings.Repeat(" ", maxBodyBytes+1), "over 4096 KB"},
		{413, "POST /signin", strings.Repeat(" ", maxSignInBytes+1), "over 16 KB"},
		{400, "GET /v1/runs?state=faild", ``, "did you mean failed?"},
		{400, "GET /v1/runs?status=failed", ``, "did you mean state?"},
		{400, "GET /v1/runs?limit=ten", ``, "limit must be a whole number"},
		{400, "GET /v1/runs?limit=1001", ``, "from 1 to 1000"},
		{400, "GET /v1/runs?limit=0", ``, "from 1 to 1000"},
		{400, "GET /v1/cron/x/runs?limit=5000", ``, "from 1 to 1000"},
		{400, "POST /v1/runs", `{"prompt": "go", "temperature": 2.5}`, "from 0 to 2"},
		{400, "POST /v1/runs", `{"prompt": "go", "reasoning": "hihg"}`, "did you mean high?"},
		{400, "POST /v1/runs", `{"prompt": "go", "budget_usd": 0}`, "above zero"},
		{400, "POST /v1/runs", `{"prompt": "go", "budget_usd": null}`, "leave it out"},
		{400, "POST /v1/runs/x/retry", `{"budget_tokens": 0}`, "above zero"},
		{400, "POST /v1/cron", `{"budget_usd": 0.0}`, "above zero"},
		{400, "PATCH /v1/cards/x", `{"budget_tokens": 0}`, "above zero"},
		{400, "GET /v1/runs?cursor=next", ``, "bad cursor"},
		{400, "GET /v1/runs/x/events?after=-1", ``, "the id of an event"},
		{404, "GET /v1/runs/x/events", ``, "no such run"},
		{404, "GET /v1/batches/x", ``, "no such batch"},
		{404, "GET /v2/runs", ``, "/openapi.json lists the routes"},
		{405, "DELETE /v1/runs", ``, "use GET or POST"},
		{400, "POST /v1/cron", `{"schedule": "often", "prompt": "go"}`, "often"},
		{400, "POST /v1/cron", `{"schedule": "@daily", "script": {"source": 1}}`, "script.source must be text"},
		{400, "POST /v1/cron", `{"schedule": "@daily", "script": {"text": "ls"}}`, `script: unknown field "text"`},
		{400, "POST /v1/cards", `{"title": "a", "parents": ["t_0"]}`, "parents: no such card"},
		{400, "POST /v1/cards", `{"title": "a", "assignee": "x", "profile": "y"}`, "only one"},
	} {
		s.refuses(c.status, c.said, c.line, c.body)
	}
	s.expect(s.ok("GET /v1/runs", "").body == "[]\n", "a run from a bad request")
	s.expect(s.send("POST /v1/runs", "\ufeff{\r\n\"prompt\": \"go\", \"model\": null}\r\n", bearer).status == 201, "a refusal of a Windows file")

	s.redis.Kill()
	s.refuses(503, "Redis does not answer", "GET /v1/runs", "")
	s.expect(s.send("GET /readyz", "").status == 503 && s.send("GET /healthz", "").status == 200, "the wrong health without Redis")
}

type made struct {
	ID string `json:"id"`
}

// creations are the lists that a POST adds to, each with the start of a body.
var creations = map[string]string{
	"/v1/runs": `{"prompt": "go"`, "/v1/cron": `{"prompt": "go", "schedule": "@daily"`, "/v1/cards": `{"title": "go"`,
}

func TestACronJobsRunTakesItsKeyFromTheHeaderOrTheBody(t *testing.T) {
	s := newSite(t)
	line := "POST /v1/cron/" + ask[made](s, "POST /v1/cron", creations["/v1/cron"]+"}").ID + "/run"
	first := decode[made](t, s.send(line, "", bearer, "Idempotency-Key: k").body)
	all := []made{ask[made](s, line, `{"key": "k"}`)}
	s.expect(all[0] == first && slices.Equal(ask[[]made](s, "GET /v1/runs", ""), all), all)
	s.refuses(400, "differ", line, `{"key": "a"}`, "Idempotency-Key: b")
}

func TestTheDocumentHasTheHeaderOfAKeyWhereABodyMentionsIt(t *testing.T) {
	s := newSite(t)
	paths := ask[document](s, "GET /openapi.json", "").Paths
	for _, rt := range s.routes() {
		var mentioned bool
		if rt.in != nil && rt.in.Kind() == reflect.Struct {
			key, _ := rt.in.FieldByName("Key")
			mentioned = strings.Contains(string(key.Tag), "Idempotency-Key")
		}
		method, path, _ := strings.Cut(rt.pattern, " ")
		if listed := slices.ContainsFunc(paths[path][strings.ToLower(method)].Parameters, func(p parameter) bool { return p.Name == "Idempotency-Key" }); mentioned && !listed {
			t.Errorf("%s lacks the header", rt.pattern)
		}
	}
}

func TestARepeatedKeyCreatesNothingNew(t *testing.T) {
	s := newSite(t)
	for path, body := range creations {
		var senders sync.WaitGroup
		replies := make([]reply, 6)
		for i := range replies {
			ways := [][2]string{{`}`, "Idempotency-Key: k"}, {`}`, `Idempotency-Key: "k"`}, {`, "key": "k"}`, ""}}
			senders.Go(func() { replies[i] = s.send("POST "+path, body+ways[i%3][0], bearer, ways[i%3][1]) })
		}
		senders.Wait()
		all := ask[[]made](s, "GET "+path, "")
		for _, got := range replies {
			s.expect(len(all) == 1 && decode[made](t, got.body) == all[0], got)
		}
		s.refuses(400, "differ", "POST "+path, body+`, "key": "a"}`, "Idempotency-Key: b")
		for field, value := range map[string]string{"model": `"m"`, "budget_usd": "1", "toolsets": `"file"`, "timeout": "5"} {
			s.refuses(409, "another "+field, "POST "+path, fmt.Sprintf(`%s, "key": "k", %q: %s}`, body, field, value))
		}
		for range 2 {
			s.ok("POST "+path, body+`, "key": "full", "provider": "OpenAI", "skills": [], "timeout": "1.5s", "budget_usd": 0.07, "cwd": "/src"}`)
		}
	}
	s.refuses(409, "another schedule", "POST /v1/cron", `{"prompt": "go", "schedule": "@hourly", "key": "k"}`)
	s.refuses(409, "another prompt", "POST /v1/cron", `{"prompt": "other", "schedule": "@daily", "key": "k"}`)
	s.refuses(409, "another title", "POST /v1/cards", `{"title": "other", "key": "k"}`)
	for range 2 {
		s.ok("POST /v1/cron", `{"prompt": "once", "schedule": " 90s", "name": "a  b", "script": {"name": "a.sh", "source": "ls"}, "key": "once"}`)
		s.ok("POST /v1/cards", `{"title": " a\n b ", "workspace": {"kind": "worktree", "path": "/src"}, "key": "once"}`)
	}
	s.refuses(409, "a new one needs a new key", "POST /v1/runs", `{"prompt": "other", "key": "k"}`)
}

func TestAnEditChangesOrClearsLimits(t *testing.T) {
	s := newSite(t)
	for _, empty := range []string{`null`, `""`} {
		job := ask[cron.Job](s, "POST /v1/cron", creations["/v1/cron"]+`, "budget_usd": 1, "budget_tokens": 9, "timeout": 9, "max_steps": 9}`)
		got := s.send("PATCH /v1/cron/"+job.ID, fmt.Sprintf(`{"budget_usd": %s, "budget_tokens": %[1]s, "timeout": %[1]s, "max_steps": %[1]s}`, empty), bearer)
		job = decode[cron.Job](t, got.body)
		s.expect(got.status == 200 && job.Budget == queue.Budget{} && job.Timeout == 0 && job.MaxSteps == 0, got)

		card := ask[kanban.Card](s, "POST /v1/cards", `{"title": "go", "budget_usd": 1, "budget_tokens": 9}`)
		s.ok("PATCH /v1/cards/"+card.ID, `{"budget_usd": 2.5}`)
		s.send("PATCH /v1/cards/"+card.ID, `{"budget_tokens": `+empty+`}`, bearer)
		next := testenv.Must(kanban.NewStore(s.runs).Job(t.Context(), card.ID))(t)
		s.expect(next.Budget == queue.Budget{Cost: queue.Dollars(2.5)}, next.Budget)
	}
}

func TestPagesListEachItemOnceWhileTheListChanges(t *testing.T) {
	s := newSite(t)
	for path, body := range creations {
		seen := map[string]int{}
		var before []made
		for range 10 {
			before = append(before, ask[made](s, "POST "+path, body+"}"))
		}
		for next := path + "?limit=3"; next != ""; {
			got := s.ok("GET "+next, "")
			for _, item := range decode[[]made](t, got.body) {
				seen[item.ID]++
				change := map[string]string{"/v1/runs": "POST %s/%s/cancel", "/v1/cron": "DELETE %s/%s", "/v1/cards": "POST %s/%s/block"}[path]
				s.ok(fmt.Sprintf(change, path, item.ID), "")
			}
			s.ok("POST "+path, body+"}")
			next = strings.TrimSuffix(strings.TrimPrefix(got.header.Get("Link"), "<"), `>; rel="next"`)
		}
		for _, item := range before {
			if seen[item.ID] != 1 {
				t.Errorf("%s listed %s %d times", path, item.ID, seen[item.ID])
			}
		}
	}
}

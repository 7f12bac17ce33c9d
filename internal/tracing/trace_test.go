package tracing

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

const secret = "the-value-of-a-key"

var (
	epoch      = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	noContent  = content{redactor: redact.New([]string{secret}, true)}
	allContent = content{wanted: true, maxText: defaultMaxText, redactor: noContent.redactor}
)

// journal numbers the events, and gives each the second of its number.
func journal(events ...transcript.Event) []transcript.Event {
	for i := range events {
		events[i].Seq, events[i].At = i+1, epoch.Add(time.Duration(i+1)*time.Second)
	}
	return events
}

func endedRun(seconds int) queue.Run {
	return queue.Run{ID: "run_1", Outcome: queue.Outcome{State: queue.Succeeded}, CreatedAt: epoch, FinishedAt: new(epoch.Add(time.Duration(seconds) * time.Second))}
}

func attempt(reason string, retries int) transcript.Event {
	return transcript.Event{Kind: transcript.KindAttempt, Attempt: &transcript.Attempt{Reason: reason, Retries: retries, Model: "local/org/small"}}
}

func reply(calls ...transcript.ToolCall) transcript.Event {
	return transcript.Event{Kind: transcript.KindReply, Reply: &transcript.Reply{
		Message: transcript.Message{Role: transcript.RoleAssistant, Calls: calls}, Usage: transcript.Usage{InputTokens: 1},
	}}
}

func attribute(s *tracepb.Span, key string) string {
	for _, a := range s.Attributes {
		if a.Key == key {
			return a.Value.GetStringValue()
		}
	}
	return ""
}

// timeline has each span's seconds, name and error.
func timeline(spans []*tracepb.Span) (lines []string) {
	for _, s := range spans {
		line := fmt.Sprintf("%d-%d %s %s", (s.StartTimeUnixNano-nanos(epoch))/1e9, (s.EndTimeUnixNano-nanos(epoch))/1e9, s.Name, attribute(s, "error.type"))
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func TestSpansTakeTheirTimesFromTheJournal(t *testing.T) {
	type event = transcript.Event
	look, call, result := transcript.ToolCall{ID: "1", Name: "look"}, event{Kind: transcript.KindCall, CallID: "1"}, event{Kind: transcript.KindResult, CallID: "1"}
	failure := event{Kind: transcript.KindNote, Outcome: json.RawMessage(`{"state":"failed","fault":"limit"}`)}
	for name, c := range map[string]struct {
		events  []event
		retries int
		want    []string
	}{
		"a model call covers its retries, and a tool's question is inside its call": {
			events: journal(attempt("", 0), event{Kind: transcript.KindUser}, event{Kind: transcript.KindNote}, reply(look), call, event{Kind: transcript.KindQuestion}, result, reply()),
			want:   []string{"0-9 invoke_agent drover", "0-1 wait", "1-9 attempt", "2-4 chat org/small", "5-7 execute_tool look", "5-6 chat org/small", "7-8 chat org/small"},
		},
		"a parked run waits, and its next model call does not": {
			events: journal(attempt("", 0), event{Kind: transcript.KindParked}, attempt("parked", 0), reply()),
			want:   []string{"0-5 invoke_agent drover", "0-1 wait", "1-2 attempt", "2-3 wait", "3-5 attempt", "3-4 chat org/small"},
		},
		"a stage ends with its killed worker": {
			events: journal(attempt("", 0), event{Kind: transcript.KindStage, Stage: "setup"}, attempt("takeover", 0)),
			want:   []string{"0-4 invoke_agent drover", "0-1 wait", "1-2 attempt worker_lost", "2-2 stage setup interrupted", "2-3 wait", "3-4 attempt"},
		},
		"a harness's calls overlap, and end in any order": {
			events: journal(attempt("", 0), event{Kind: transcript.KindStage, Stage: "harness"}, reply(look, transcript.ToolCall{ID: "2", Name: "edit"}), call,
				event{Kind: transcript.KindCall, CallID: "2"}, event{Kind: transcript.KindResult, CallID: "2", Failed: true}, result,
				event{Kind: transcript.KindStageResult, Interrupted: true}),
			want: []string{
				"0-9 invoke_agent drover", "0-1 wait", "1-9 attempt", "2-8 stage harness interrupted", "2-3 chat org/small",
				"4-7 execute_tool look", "5-6 execute_tool edit tool_error",
			},
		},
		"a fork has no spans for what it copied, but knows the calls": {
			events: journal(attempt("retry", 3), reply(look), event{Kind: transcript.KindFork}, attempt("", 0), call, result),
			want:   []string{"0-7 invoke_agent drover", "0-4 wait", "4-7 attempt", "5-6 execute_tool look"},
		},
		"an ending that a retry has replaced comes from its note": {
			events: journal(attempt("", 0), failure, attempt("retry", 1)), retries: 1,
			want: []string{"0-2 invoke_agent drover limit", "0-1 wait", "1-2 attempt", "3-4 invoke_agent drover", "3-4 attempt"},
		},
		"a run whose workers all died before their first write has a span": {want: []string{"0-1 invoke_agent drover"}},
	} {
		run := endedRun(len(c.events) + 1)
		run.Retries = c.retries
		if got := timeline(spansOf(run, c.events, 0, noContent, nil)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestALongTextIsCutAfterItsSecretsAreMasked(t *testing.T) {
	short := allContent
	short.maxText = 14
	call := transcript.ToolCall{ID: "1", Name: "look", Arguments: `{"k":"` + secret + `"}`}
	spans := spansOf(endedRun(3), journal(attempt("", 0), reply(call)), 0, short, nil)
	want := `[{"role":"assistant","parts":[{"type":"tool_call","id":"1","name":"look","arguments":"{\"k\":\"[redacte…"}]}]`
	if got := attribute(spans[len(spans)-1], "gen_ai.output.messages"); got != want {
		t.Errorf("got %s", got)
	}
}

// anyJournal draws events in any order, from workers whose clocks differ. Every text in them is private and has a secret.
func anyJournal(t *rapid.T) (events []transcript.Event, retries, replies int) {
	const private = "private " + secret
	kinds := []transcript.Kind{
		"attempt", "attempt", "reply", "reply", "call", "call", "result", "result", "child", "system", "user", "restart", "reset", "broken_reply",
		"call_withdrawn", "compaction", "question", "judgement", "sandbox_lost", "stage", "stage_result", "note", "parked", "asked", "answered", "end", "new",
	}
	events = append(events, attempt("", 0))
	for _, kind := range rapid.SliceOfN(rapid.SampledFrom(kinds), 0, 80).Draw(t, "kinds") {
		e := transcript.Event{Kind: kind}
		switch kind {
		case transcript.KindAttempt:
			retries += rapid.SampledFrom([]int{0, 0, 1, 2}).Draw(t, "retries")
			e = attempt("takeover", retries)
		case transcript.KindReply:
			e = reply(transcript.ToolCall{ID: "1", Name: secret, Arguments: private})
			e.Reply.Message.Text, e.Reply.Message.Reasoning = private, private
			replies++
		}
		e.Text, e.CallID, e.Failed = private, rapid.SampledFrom([]string{"1", "1", "2"}).Draw(t, "call"), rapid.Bool().Draw(t, "failed")
		e.Agent = rapid.SampledFrom([]string{"", "", "child-1", "child-2"}).Draw(t, "agent")
		if kind == transcript.KindChild {
			e.Text = rapid.SampledFrom([]string{"child-1", "child-2"}).Draw(t, "child")
		}
		events = append(events, e)
	}
	for i := range journal(events...) {
		events[i].At = events[i].At.Add(time.Duration(rapid.IntRange(-3, 3).Draw(t, "skew")) * time.Second)
	}
	return events, retries, replies
}

func TestAnyJournalGivesOneWholeTraceWithoutItsSecrets(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		events, retries, replies := anyJournal(t)
		run := endedRun(len(events))
		run.Retries, run.Outcome = retries, queue.Outcome{State: queue.Failed, Fault: queue.FaultModel, Error: "private " + secret, Output: "private " + secret}
		c := rapid.SampledFrom([]content{noContent, allContent}).Draw(t, "content")

		// One exporter sends what had ended at some moment, and another the rest.
		before := run
		before.State, before.Retries = queue.Running, rapid.IntRange(0, retries).Draw(t, "sent")
		spans := slices.Concat(spansOf(before, events, 0, c, nil), spansOf(run, events, before.Retries, c, nil))

		seen := map[string]bool{}
		for i, s := range spans {
			if seen[string(s.SpanId)] || (i == 0) != (s.ParentSpanId == nil) || i > 0 && !seen[string(s.ParentSpanId)] || s.EndTimeUnixNano < s.StartTimeUnixNano {
				t.Fatalf("span %d is out of place: %v", i, s)
			}
			seen[string(s.SpanId)] = true
			keys := map[string]bool{}
			for _, a := range s.Attributes {
				if keys[a.Key] {
					t.Fatalf("%s has %s twice", s.Name, a.Key)
				}
				keys[a.Key] = true
			}
			if keys["gen_ai.response.finish_reasons"] {
				replies--
			}
			encoded, err := proto.Marshal(s)
			if err != nil || strings.Contains(string(encoded), secret) || !c.wanted && strings.Contains(string(encoded), "private") {
				t.Fatalf("%v: %v", s, err)
			}
		}
		if replies != 0 {
			t.Fatalf("%d replies have no span", replies)
		}
	})
}

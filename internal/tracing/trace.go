package tracing

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// endedOpenings counts the times that a run has ended. An opening is the part of a run from
// its submission, a retry or a follow-up to its next ending.
func endedOpenings(run queue.Run) int {
	if run.State.Final() {
		return run.Retries + run.FollowUps + 1
	}
	return run.Retries + run.FollowUps
}

// spansOf returns the spans of the run's openings that have ended, but for the first few, which were sent.
// The parent of each is among them, or among those that were sent.
func spansOf(run queue.Run, events []transcript.Event, sent int, content content, providers map[string]string) []*tracepb.Span {
	t := &trace{run: run, id: traceID(run.ID), content: content, providers: providers, agents: map[string]*agent{}}
	// A fork's journal begins with another run's events, whose spans are in that run's trace.
	own := 0
	for i, e := range events {
		if e.Kind == transcript.KindFork {
			own = i + 1
		}
	}
	for _, e := range events[:own] {
		t.remember(e)
	}
	var spans []*tracepb.Span
	for _, o := range openingsOf(run, events[own:]) {
		t.addOpening(o)
		if o.number >= sent {
			spans = append(spans, t.spans...)
		}
	}
	return spans
}

type opening struct {
	number int
	events []transcript.Event
}

// openingsOf returns those that have ended. One that no worker took has no events, and is left out unless it is the last.
func openingsOf(run queue.Run, events []transcript.Event) (all []opening) {
	start, number := 0, -1
	for i, e := range events {
		if e.Kind != transcript.KindAttempt || e.Attempt.Reopenings() <= number {
			continue
		}
		if number >= 0 {
			all, start = append(all, opening{number, events[start:i]}), i
		}
		number = e.Attempt.Reopenings()
	}
	if number >= 0 {
		all = append(all, opening{number, events[start:]})
	}
	ended := endedOpenings(run)
	if run.State.Final() && number < ended-1 {
		all = append(all, opening{number: ended - 1})
	}
	return slices.DeleteFunc(all, func(o opening) bool { return o.number >= ended })
}

// trace turns a run's events into spans, one opening after another.
type trace struct {
	run       queue.Run
	id        []byte
	content   content
	providers map[string]string
	agents    map[string]*agent
	// firstRoot is the span of the first opening, and the parent of later ones.
	firstRoot span

	// The fields below are the current opening's.
	spans                []*tracepb.Span
	root                 span
	attempt, wait, stage span
	// worker is the latest attempt's record, and last the time of the latest event.
	worker transcript.Attempt
	last   time.Time
	// seq is that event's number.
	seq int
}

// begin starts a span. Its key must be the only one of its kind for the latest event.
func (t *trace) begin(parent span, key, name string, at time.Time) span {
	s := span{&tracepb.Span{
		TraceId: t.id, SpanId: spanID(t.run.ID, key+" "+strconv.Itoa(t.seq)), ParentSpanId: parent.GetSpanId(),
		Name: name, Kind: tracepb.Span_SPAN_KIND_INTERNAL, StartTimeUnixNano: nanos(at), EndTimeUnixNano: nanos(at),
		Flags: 1, // The trace is sampled.
	}}
	t.spans = append(t.spans, s.Span)
	return s
}

// beginOperation starts a span that the conventions define, and names it as they ask.
func (t *trace) beginOperation(parent span, key, operation, subject string, at time.Time) span {
	s := t.begin(parent, key, strings.TrimSpace(operation+" "+subject), at)
	s.set(text("gen_ai.operation.name", operation), text("gen_ai.conversation.id", t.run.ID))
	return s
}

// onWorker gives the attributes of what the latest attempt did.
func (t *trace) onWorker() []*commonpb.KeyValue {
	return []*commonpb.KeyValue{text("drover.worker", t.worker.Worker), number("drover.attempt", t.worker.Number)}
}

// model gives the attributes of a model that is named as PROVIDER/MODEL.
func (t *trace) model(name string) []*commonpb.KeyValue {
	provider, model, _ := strings.Cut(name, "/")
	return []*commonpb.KeyValue{
		textIfAny("gen_ai.provider.name", cmp.Or(t.providers[provider], provider)), textIfAny("drover.provider", provider),
		textIfAny("gen_ai.request.model", t.content.name(model)),
	}
}

func (t *trace) addOpening(o opening) {
	t.spans, t.seq = nil, 0
	start := t.run.CreatedAt
	if o.number > 0 {
		start = t.finishedAt()
		if len(o.events) > 0 {
			start = o.events[0].At
		}
	}
	// The run's times are Redis's, and its events' are their workers'.
	if len(o.events) > 0 && o.events[0].At.Before(start) {
		start = o.events[0].At
	}
	t.last = start
	name := cmp.Or(t.run.Job.Profile, "drover")
	t.root = t.beginOperation(t.firstRoot, "opening "+strconv.Itoa(o.number), "invoke_agent", name, start)
	t.root.set(text("gen_ai.agent.name", name), number("drover.run.opening", o.number), textIfAny("drover.run.source", string(t.run.Source)),
		textIfAny("drover.run.source_id", t.run.SourceID), textIfAny("drover.run.forked_from", t.run.ForkedFrom))
	if t.firstRoot == (span{}) && len(o.events) > 0 {
		t.firstRoot = t.root
	}
	lead := t.agent("")
	lead.begin(t.root, start)

	var outcome queue.Outcome
	for _, e := range o.events {
		t.seq = e.Seq
		t.apply(e)
		t.remember(e)
		t.last = later(t.last, e.At)
		if len(e.Outcome) > 0 {
			_ = json.Unmarshal(e.Outcome, &outcome) // An outcome that cannot be read stays unknown.
		}
		// What follows a retry's note is only the notes of openings that no worker took.
		if len(e.Outcome) > 0 && e.Kind == transcript.KindNote {
			break
		}
	}
	if o.number == t.run.Retries+t.run.FollowUps {
		outcome, t.last = t.run.Outcome, later(t.last, t.finishedAt())
	}
	t.endOpening(outcome, t.last)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (t *trace) finishedAt() time.Time { return *cmp.Or(t.run.FinishedAt, &t.run.CreatedAt) }

// endOpening ends every span that is still open. The outcome has no state if a follow-up has replaced it.
func (t *trace) endOpening(outcome queue.Outcome, at time.Time) {
	lead := t.agent("")
	if outcome.Fault == queue.FaultModel && !lead.call.isOpen() && t.attempt.isOpen() {
		t.addChat(lead, t.root, "failed chat", transcript.Usage{}, at).fail(string(queue.FaultModel), t.content.text(outcome.Error))
	}
	t.interruptStage(at)
	t.attempt.close(at)
	t.wait.close(at)
	t.interruptCall(lead, at)
	lead.answer = cmp.Or(outcome.Output, lead.answer)
	t.endAgent(lead, at)
	t.root.set(textIfAny("drover.run.state", string(outcome.State)))
	if outcome.State == queue.Failed {
		t.root.set(textIfAny("drover.run.limit", string(outcome.Limit)), textIfAny("drover.run.cause", string(outcome.Cause)))
		t.root.fail(cmp.Or(string(outcome.Fault), "_OTHER"), t.content.text(outcome.Error))
	}
}

// apply adds what an event of the run as a whole means, and leaves the others to their agent.
func (t *trace) apply(e transcript.Event) {
	switch e.Kind {
	case transcript.KindAttempt:
		t.beginAttempt(e)
	case transcript.KindParked, transcript.KindAsked:
		t.root.addEvent("drover."+string(e.Kind), e.At)
		t.attempt.close(e.At)
		t.wait = t.begin(t.root, "wait", "wait", e.At)
	case transcript.KindRestart:
		t.root.addEvent("drover.restart", e.At)
		t.interruptCall(t.agent(""), e.At)
	case transcript.KindSandboxLost:
		t.root.addEvent("drover.sandbox_lost", e.At)
	case transcript.KindStage:
		t.interruptStage(e.At)
		t.agent("").idleSince = e.At
		t.stage = t.begin(t.root, "stage", "stage "+t.content.name(e.Stage), e.At)
		t.stage.set(append(t.onWorker(), textIfAny("drover.stage.command", t.content.text(e.Text)))...)
	case transcript.KindStageResult:
		if e.Interrupted {
			t.interruptStage(e.At)
		}
		if t.stage.isOpen() && e.Failed {
			t.stage.fail("stage_failed", "")
		}
		t.stage.close(e.At)
		t.agent("").idleSince = e.At
	default:
		t.applyToAgent(e)
	}
}

// beginAttempt also accounts for the time since the last attempt. A killed worker's is over at its last event.
func (t *trace) beginAttempt(e transcript.Event) {
	if t.attempt.isOpen() && e.Attempt.Reason == string(queue.ReasonTakeover) {
		t.attempt.fail("worker_lost", "")
	}
	t.attempt.close(t.last)
	t.interruptStage(t.last)
	if !t.wait.isOpen() && e.At.After(t.last) {
		t.wait = t.begin(t.root, "wait", "wait", t.last)
	}
	if t.wait.isOpen() {
		t.wait.set(text("drover.wait.reason", cmp.Or(e.Attempt.Reason, "queue")))
	}
	t.wait.close(e.At)
	t.worker = *e.Attempt
	t.attempt = t.begin(t.root, "attempt", "attempt", e.At)
	t.attempt.set(append(t.onWorker(), textIfAny("drover.attempt.reason", e.Attempt.Reason))...)
	for _, a := range t.agents {
		a.idleSince = e.At
	}
}

func (t *trace) interruptStage(at time.Time) {
	if t.stage.isOpen() {
		t.stage.fail("interrupted", "")
	}
	t.stage.close(at)
}

package tracing

import (
	"cmp"
	"slices"
	"strings"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// agent is what a trace knows of the run's own agent, or of a child.
type agent struct {
	name string
	// parent is nil for the run's own agent.
	parent *agent
	// calls are those of the latest reply, and unread the messages since then.
	calls  []transcript.ToolCall
	unread []transcript.Message
	system string

	// The fields below are the current opening's.
	span, call span
	callID     string
	// alongside has the starts of the calls that began while that one was open, as a harness's do.
	alongside map[string]time.Time
	// children have a span under the open call.
	children []*agent
	// idleSince is when it last finished something. The journal has no event for the start of a model call, so that is taken for it.
	idleSince time.Time
	told      []transcript.Message
	answer    string
	// usage includes its children's.
	usage queue.Usage
}

func (t *trace) agent(name string) *agent {
	if t.agents[name] == nil {
		a := &agent{name: name, alongside: map[string]time.Time{}}
		if name != "" {
			a.parent = t.agent("")
		}
		t.agents[name] = a
	}
	return t.agents[name]
}

func (a *agent) begin(s span, at time.Time) {
	a.span, a.idleSince, a.told, a.answer, a.usage = s, at, nil, "", queue.Usage{}
}

// remember keeps what later events need, also of those that get no span.
func (t *trace) remember(e transcript.Event) {
	switch a := t.agent(e.Agent); e.Kind {
	case transcript.KindChild:
		if t.agents[e.Text] == nil {
			t.agent(e.Text).parent = a
		}
	case transcript.KindSystem:
		a.system = e.Text
	case transcript.KindUser:
		a.unread = append(a.unread, transcript.Message{Role: transcript.RoleUser, Text: e.Text})
	case transcript.KindResult:
		a.unread = append(a.unread, transcript.Message{Role: transcript.RoleTool, CallID: e.CallID, Text: e.Text})
	case transcript.KindReply:
		a.calls, a.unread = e.Reply.Message.Calls, nil
	case transcript.KindRestart, transcript.KindReset:
		a.unread = nil
	}
}

// working returns the agent with its span begun. A child's goes under its parent's open call.
func (t *trace) working(a *agent, at time.Time) *agent {
	if !a.span.isOpen() {
		parent := t.working(a.parent, at)
		name := t.content.name(a.name)
		a.begin(t.beginOperation(cmp.Or(parent.call, parent.span), "agent "+a.name, "invoke_agent", name, at), at)
		a.span.set(text("gen_ai.agent.name", name))
		parent.children = append(parent.children, a)
	}
	return a
}

// asides names the purpose of each model call that is not a step.
var asides = map[transcript.Kind]string{
	transcript.KindCompaction: "compaction", transcript.KindJudgement: "judge",
	transcript.KindQuestion: "tool", transcript.KindEmptyReply: "tool",
}

func (t *trace) applyToAgent(e transcript.Event) {
	a := t.agent(e.Agent)
	switch e.Kind {
	case transcript.KindSystem:
		t.working(a, e.At)
	case transcript.KindUser:
		t.working(a, e.At)
		a.told = append(a.told, transcript.Message{Role: transcript.RoleUser, Text: e.Text})
	case transcript.KindReply:
		t.addReply(t.working(a, e.At), e)
	case transcript.KindCompaction, transcript.KindJudgement, transcript.KindQuestion, transcript.KindEmptyReply:
		t.addAside(t.working(a, e.At), e).set(text("drover.purpose", asides[e.Kind]))
	case transcript.KindBrokenReply:
		t.addAside(t.working(a, e.At), e).fail("broken_reply", "")
	case transcript.KindNote:
		if !e.Failed || e.Usage.Tokens() == 0 {
			return
		}
		t.addAside(t.working(a, e.At), e).fail("truncated_input", "")
	case transcript.KindCall:
		t.beginCall(t.working(a, e.At), e)
	case transcript.KindResult:
		t.addResult(t.working(a, e.At), e)
	default:
		return
	}
	a.idleSince = e.At
}

// addChat adds a model call that ended at that time.
func (t *trace) addChat(a *agent, parent span, key string, usage transcript.Usage, at time.Time) span {
	model := cmp.Or(usage.Model, t.worker.Model)
	_, name, _ := strings.Cut(model, "/")
	s := t.beginOperation(parent, key, "chat", t.content.name(name), a.idleSince)
	s.Kind = tracepb.Span_SPAN_KIND_CLIENT
	s.end(at)
	s.set(slices.Concat(t.model(model), t.onWorker())...)
	return s
}

// addPaidChat also counts the call for the agent and those above it.
func (t *trace) addPaidChat(a *agent, parent span, usage transcript.Usage, at time.Time) span {
	s, used := t.addChat(a, parent, "chat", usage, at), queue.UsageOfCall(usage)
	s.setUsage(used)
	if usage.CacheWriteTokens > 0 {
		s.set(number("gen_ai.usage.cache_creation.input_tokens", usage.CacheWriteTokens))
	}
	for ; a != nil; a = a.parent {
		a.usage = a.usage.Plus(used)
	}
	return s
}

func (t *trace) addAside(a *agent, e transcript.Event) span {
	return t.addPaidChat(a, cmp.Or(a.call, a.span), e.Usage, e.At)
}

// finishReasons has the conventions' words, where they differ from the journal's.
var finishReasons = map[transcript.Stop]string{
	transcript.StopEnd: "stop", transcript.StopToolCalls: "tool_call", transcript.StopRefusal: "content_filter",
}

func (t *trace) addReply(a *agent, e transcript.Event) {
	t.interruptCall(a, e.At)
	reason := cmp.Or(finishReasons[e.Reply.Stop], string(e.Reply.Stop))
	s := t.addPaidChat(a, a.span, e.Reply.Usage, e.At)
	s.set(listOfOne("gen_ai.response.finish_reasons", reason),
		t.content.messages("gen_ai.input.messages", "", a.unread...), t.content.messages("gen_ai.output.messages", reason, e.Reply.Message))
	job := t.run.Job
	if job.Temperature != nil {
		s.set(fraction("gen_ai.request.temperature", *job.Temperature))
	}
	if job.TopP != nil {
		s.set(fraction("gen_ai.request.top_p", *job.TopP))
	}
	if job.ModelSeed != nil {
		s.set(number("gen_ai.request.seed", *job.ModelSeed))
	}
	a.answer = e.Reply.Message.Text
}

// beginCall keeps the span of a call that is made again, as after a takeover or an answer.
func (t *trace) beginCall(a *agent, e transcript.Event) {
	switch {
	case !a.call.isOpen():
		a.call, a.callID = t.callSpan(a, e.CallID, e.At), e.CallID
	case e.CallID != a.callID:
		a.alongside[e.CallID] = e.At
	}
}

func (t *trace) callSpan(a *agent, id string, at time.Time) span {
	var call transcript.ToolCall
	if i := slices.IndexFunc(a.calls, func(c transcript.ToolCall) bool { return c.ID == id }); i >= 0 {
		call = a.calls[i]
	}
	name := t.content.name(call.Name)
	s := t.beginOperation(a.span, "call", "execute_tool", name, at)
	s.set(text("gen_ai.tool.name", name), text("gen_ai.tool.call.id", t.content.name(id)), text("gen_ai.tool.type", "function"),
		textIfAny("gen_ai.tool.call.arguments", t.content.text(call.Arguments)))
	s.set(t.onWorker()...)
	return s
}

func (t *trace) addResult(a *agent, e transcript.Event) {
	s := a.call
	start, started := a.alongside[e.CallID]
	delete(a.alongside, e.CallID)
	if s.isOpen() && a.callID == e.CallID {
		started = true
		t.endCall(a, e.At)
	} else {
		s = t.callSpan(a, e.CallID, cmp.Or(start, e.At))
		s.end(e.At)
	}
	s.set(textIfAny("gen_ai.tool.call.result", t.content.text(e.Text)))
	switch {
	case e.Interrupted:
		s.fail("interrupted", "")
	case e.Failed && !started:
		s.fail("not_run", "")
	case e.Failed:
		s.fail("tool_error", "")
	}
}

// interruptCall ends a call that has no result, if there is one.
func (t *trace) interruptCall(a *agent, at time.Time) {
	if a.call.isOpen() {
		a.call.fail("interrupted", "")
	}
	t.endCall(a, at)
}

// endCall also ends the call's children. One that was not in a call of its own ended with its last event.
func (t *trace) endCall(a *agent, at time.Time) {
	for _, child := range a.children {
		end := child.idleSince
		if child.call.isOpen() || len(child.children) > 0 {
			end = at
		}
		t.interruptCall(child, at)
		t.endAgent(child, end)
	}
	a.children = nil
	a.call.close(at)
}

func (t *trace) endAgent(a *agent, at time.Time) {
	a.span.set(t.model(t.worker.Model)...)
	a.span.setUsage(a.usage)
	a.span.set(t.content.instructions(a.system), t.content.messages("gen_ai.input.messages", "", a.told...))
	if a.answer != "" {
		a.span.set(t.content.messages("gen_ai.output.messages", "stop", transcript.Message{Role: transcript.RoleAssistant, Text: a.answer}))
	}
	a.span.close(at)
}

package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/otlptest"
	"github.com/drover-fleet/drover/queue"
)

func newTracedFleet(t *testing.T, handler modeltest.Handler) (*fleet, *otlptest.Receiver) {
	f, receiver := newFleet(t, handler), otlptest.New(t)
	f.home = f.with("OTEL_EXPORTER_OTLP_ENDPOINT="+receiver.URL(), "DROVER_WORKER_LEASE=3s")
	return f, receiver
}

// wantTree compares a trace with a tree that starts on a new line, and leaves out the model's name.
func wantTree(t *testing.T, spans otlptest.Spans, want string) {
	t.Helper()
	got := spans.Tree(t)
	if chats := spans.With("gen_ai.operation.name", "chat"); len(chats) > 0 {
		got = strings.ReplaceAll(got, "chat "+chats[0].Attributes["gen_ai.request.model"], "chat")
	}
	if "\n"+got != want+"\n" {
		t.Errorf("the trace is\n%s\nwant%s", got, want)
	}
}

func TestARunWhoseWorkerIsKilledHasOneWholeTrace(t *testing.T) {
	t.Parallel()
	f, receiver := newTracedFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		steps := []modeltest.Response{shell("echo private output"), modeltest.Call("delegate_task", `{"goal":"private part"}`), modeltest.Say("private answer")}
		if req.Prompt() != "private task" {
			steps = []modeltest.Response{shell("sleep 600"), modeltest.Say("private report")}
		}
		return steps[req.Step-1]
	})
	receiver.Start()
	first := f.worker()
	id := f.detach("private task", "--toolsets", "terminal,delegation")
	testenv.Eventually(t, "the child's command runs", func() bool { return f.runs("sleep 600") })
	first.kill()
	f.with("OTEL_SERVICE_NAME=agents", "OTEL_RESOURCE_ATTRIBUTES=team=site%20ops").worker()
	run := f.ended(id)

	spans := receiver.Await(id, 0)
	wantTree(t, spans, `
invoke_agent drover
  wait
  attempt: worker_lost
  chat
  execute_tool terminal
  chat
  execute_tool delegate_task
    invoke_agent child-1
      chat
      execute_tool terminal: interrupted
      chat
  wait
  attempt
  chat`)
	root, chats := spans[0], spans.With("gen_ai.operation.name", "chat")
	wantEqual(t, "the trace's id", root.TraceID, fmt.Sprintf("%.16x", sha256.Sum256([]byte(id))))
	wantEqual(t, "the resource", fmt.Sprint(root.Resource), "map[service.name:agents team:site ops]")
	wantEqual(t, "the state", root.Attributes["drover.run.state"], "succeeded")
	wantEqual(t, "the end", root.End >= run.FinishedAt.UnixNano(), true)
	wantEqual(t, "the last call's worker", chats[4].Attributes["drover.worker"], run.Worker)
	wantEqual(t, "the model calls of the first attempt", len(chats.With("drover.attempt", "1")), 3)
	tokens := 0
	for _, chat := range chats {
		tokens += testenv.Must(strconv.Atoi(chat.Attributes["gen_ai.usage.input_tokens"]))(t)
		wantEqual(t, "the provider", chat.Attributes["gen_ai.provider.name"], "openai")
	}
	wantEqual(t, "the calls' tokens", tokens, run.Usage.InputTokens)
	wantEqual(t, "the run's tokens", root.Attributes["gen_ai.usage.input_tokens"], strconv.Itoa(tokens))
	if all := fmt.Sprint(spans); strings.Contains(all, "private") || strings.Contains(all, "sleep") {
		t.Errorf("no one asked for content, but the spans are %s", all)
	}
}

func TestAQuestionARetryAndAFollowUpStayInTheRunsTrace(t *testing.T) {
	t.Parallel()
	f, receiver := newTracedFleet(t, modeltest.Sequence(
		shell("echo deploy"), modeltest.Fail(400, "no such thing"), modeltest.Say("done"), modeltest.Say("done again")))
	receiver.Start()
	f.with(needsYes).worker()
	id := f.detach("work", "--ask", "--check", "true")
	f.awaitQuestion(id)
	f.ok("runs", "approve", id)
	wantEqual(t, "the fault", f.ended(id).Fault, queue.FaultModel)
	receiver.Await(id, 0)
	f.ok("runs", "retry", id)
	f.ended(id)
	f.ok("runs", "send", id, "once more")

	spans := receiver.Await(id, 2)
	wantTree(t, spans, `
invoke_agent drover: model
  wait
  attempt
  chat
  execute_tool terminal
  wait
  attempt
  chat: model
  invoke_agent drover
    attempt
    chat
    stage check command
  invoke_agent drover
    attempt
    chat
    stage check command`)
	wantEqual(t, "the waits for an answer", len(spans.With("drover.wait.reason", "answer")), 1)
	wantEqual(t, "the follow-ups", len(spans.With("drover.attempt.reason", "follow_up")), 1)
}

func TestARunThatIsCancelledWhileNoWorkerHasItIsTraced(t *testing.T) {
	t.Parallel()
	f, receiver := newTracedFleet(t, modeltest.Steps(shell("echo deploy")))
	receiver.Start()
	f.with(needsYes).worker()
	id := f.detach("work", "--ask")
	f.awaitQuestion(id)
	f.ok("runs", "cancel", id)

	spans := receiver.Await(id, 0)
	wantTree(t, spans, `
invoke_agent drover
  wait
  attempt
  chat
  execute_tool terminal: interrupted
  wait`)
	wantEqual(t, "the state", spans[0].Attributes["drover.run.state"], "cancelled")
}

func TestContentIsTracedOnRequestWithoutSecrets(t *testing.T) {
	t.Parallel()
	const header, key = "h3ad3r/value+of-the-collector", "value-of-a-deploy-key"
	receiver := otlptest.New(t).Start()
	h := newHome(t, modeltest.Steps(shell(`echo "[$OTEL_EXPORTER_OTLP_HEADERS]" `+key+" "+header), modeltest.Say("it is "+key))).with(
		"OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20"+strings.Replace(header, "/", "%2F", 1), "DROVER_SECRETS_DEPLOY_VALUE="+key)
	h.write(h.dir+"/.env", "OTEL_EXPORTER_OTLP_ENDPOINT="+receiver.URL()+"\nOTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true\n")
	run := ask[queue.Run](h, "run", "show "+key)
	// A command that ends waits only a moment for the collector, and leaves the rest to the home's next worker.
	h.up()

	spans := receiver.Await(run.ID, 0)
	const masked = "[redacted-by-drover]"
	wantEqual(t, "the prompt", spans[0].Attributes["gen_ai.input.messages"], `[{"role":"user","parts":[{"type":"text","content":"show `+masked+`"}]}]`)
	wantIn(t, spans[0].Attributes["gen_ai.output.messages"], "it is "+masked)
	wantIn(t, spans.With("gen_ai.tool.name", "terminal")[0].Attributes["gen_ai.tool.call.result"], "[] "+masked+" "+masked)
	if all := fmt.Sprint(spans); strings.Contains(all, key) || strings.Contains(all, "h3ad3r") {
		t.Errorf("the spans have a secret: %s", all)
	}
}

func TestRunsGoOnWhileTheCollectorHangsAndTheirTracesComeLater(t *testing.T) {
	t.Parallel()
	f, receiver := newTracedFleet(t, modeltest.Steps(modeltest.Say("done")))
	// Nothing accepts its connections, so a request is never answered, and the timeout outlasts the test.
	hanging := testenv.Must(net.Listen("tcp", receiver.Addr))(t)
	first := f.with("OTEL_EXPORTER_OTLP_TIMEOUT=3600000").worker("--concurrency", "1")
	var ids []string
	for range 8 {
		ids = append(ids, f.detach("work"))
	}
	for _, id := range ids {
		wantEqual(t, "the state", f.ended(id).State, queue.Succeeded)
	}
	first.stop().expect(0, "")
	testenv.NoError(t, hanging.Close())

	second := f.worker().awaitLog("traces wait until the collector takes them")
	receiver.Start()
	for _, id := range ids {
		wantTree(t, receiver.Await(id, 0), "\ninvoke_agent drover\n  wait\n  attempt\n  chat")
	}
	second.awaitLog("the collector takes traces again")
}

func TestAMistakeInTheTracingVariablesIsNamedAndStopsNoRun(t *testing.T) {
	t.Parallel()
	f, _ := newTracedFleet(t, modeltest.Steps(modeltest.Say("done")))
	f.with("OTEL_EXPORTER_OTLP_PROTOCOL=grpc").worker().awaitLog("use http/protobuf or http/json")
	f.ok("run", "work")
	if keys := f.redis.Client().Keys(t.Context(), "*trace*").Val(); len(keys) > 0 {
		t.Errorf("traces are off, but Redis has %v", keys)
	}
}

package agent

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

// HarnessStage is the journal's name for one start of a harness.
const HarnessStage = "harness"

// These are the results of calls that a harness never reported on.
const (
	unreported         = "The harness ended without showing the model this call's result."
	interruptedHarness = "The harness was stopped before it showed the model this call's result. The call may have taken effect."
)

// ErrBrokeOff means that a reply failed when the harness had a part of it, so that only the harness can ask again.
var ErrBrokeOff = errors.New("a reply broke off on its way to the harness")

// HarnessConfig is what a Harness works with.
type HarnessConfig struct {
	Journal  Journal
	Redactor tools.Redactor
	MaxSteps int
	// Yield, once closed, ends the next model call before it is sent.
	Yield <-chan struct{}
	// BeforeReply is called when a request's results are in the journal, and the model is about to be asked.
	BeforeReply func()
	// BeforeCall is called before the harness gets the end of a reply. An error from it ends the model call.
	BeforeCall func(context.Context) error
}

// Harness keeps the journal of another agent, which has its own loop and tools. All that it knows of
// that agent's work is what its model calls show. It is safe for concurrent use.
type Harness struct {
	cfg HarnessConfig

	mu      sync.Mutex
	state   harnessState
	threads threads
	// calling counts the model calls in progress, and lastCall is when the latest ended.
	calling  int
	lastCall time.Time
}

// NewHarness returns a harness in the state that history leads to.
func NewHarness(cfg HarnessConfig, history []transcript.Event) *Harness {
	h := &Harness{cfg: cfg}
	for _, e := range history {
		h.state.apply(e)
	}
	return h
}

// Record adds an event to the journal.
func (h *Harness) Record(e transcript.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.record(e)
}

func (h *Harness) record(e transcript.Event) {
	h.state.apply(e)
	h.cfg.Journal.Add(e)
}

// Begun reports whether the harness has its task.
func (h *Harness) Begun() bool { return len(h.Messages()) > 0 }

// Messages is the conversation, as far as the journal has it.
func (h *Harness) Messages() []model.Message {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state.Messages
}

// CheckLimits says why the model may not be asked for another step.
func (h *Harness) CheckLimits() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.checkLimits()
}

func (h *Harness) checkLimits() error {
	if h.state.steps+h.calling >= h.cfg.MaxSteps {
		return stepLimit(h.cfg.MaxSteps, "")
	}
	return nil
}

// Answer returns what the harness ended with, unless it has more to do. If it gave up, that comes with a Failure.
func (h *Harness) Answer() (answer string, ended bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.state.answer == nil {
		return "", false, nil
	}
	return *h.state.answer, true, gaveUp(*h.state.answer)
}

// LastSaid is the text of the model's last reply since the harness was started.
func (h *Harness) LastSaid() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state.lastSaid
}

// Brief returns what the harness is to be told when it is started next.
func (h *Harness) Brief() Brief {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state.brief()
}

// Starting journals that a command is about to start the harness, with that prompt.
func (h *Harness) Starting(command, prompt string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closeCalls(true)
	h.threads, h.lastCall = newThreads(prompt), time.Now()
	h.record(transcript.Event{Kind: transcript.KindStage, Stage: HarnessStage, Text: command})
	return h.cfg.Journal.Flush()
}

// Ended journals the result of that command.
func (h *Harness) Ended(result transcript.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closeCalls(result.Failed)
	h.record(result)
}

func (h *Harness) closeCalls(interrupted bool) {
	text := unreported
	if interrupted {
		text = interruptedHarness
	}
	for len(h.state.open) > 0 {
		call := h.state.open[0]
		h.record(transcript.Event{Kind: transcript.KindResult, Agent: call.agent, CallID: call.id, Text: text, Failed: interrupted, Interrupted: interrupted})
	}
}

// IdleFor is how long the harness has had neither a model call nor a tool call under way.
func (h *Harness) IdleFor() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.calling > 0 || len(h.state.Unanswered) > 0 {
		return 0
	}
	return time.Since(h.lastCall)
}

// Relay makes one of the harness's model calls a step. Once it has returned nil, the reply is
// stored, and the caller gives the harness its end.
func (h *Harness) Relay(ctx context.Context, m Model, req model.Request) error {
	thread, err := h.beginStep(req)
	if err != nil {
		return err
	}
	h.cfg.BeforeReply()
	reply, err := complete(ctx, m, req, h.cfg.Redactor, func(ctx context.Context, notes ...transcript.Event) error {
		if err := stopRequested(ctx, h.cfg.Yield); err != nil {
			return err
		}
		if req.Relayed.Started() {
			return ErrBrokeOff
		}
		for _, note := range notes {
			h.Record(note)
		}
		return h.cfg.Journal.Flush()
	})
	if err != nil {
		h.endStep(thread, nil)
		return err
	}
	// The reply is paid for, so it is journaled whatever comes of this.
	err = h.cfg.BeforeCall(ctx)
	h.endStep(thread, &reply)
	if err != nil {
		return err
	}
	return h.cfg.Journal.Flush()
}

// beginStep journals what is new in a request.
func (h *Harness) beginStep(req model.Request) (*thread, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	thread, news := h.threads.read(req, &h.state)
	for _, e := range news {
		h.record(e)
	}
	if err := h.checkLimits(); err != nil {
		return nil, err
	}
	h.calling++
	thread.calling++
	return thread, nil
}

// endStep journals the reply, if there is one.
func (h *Harness) endStep(thread *thread, reply *model.Reply) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calling--
	thread.calling--
	h.lastCall = time.Now()
	if reply == nil {
		return
	}
	// The harness keeps the reply as it came, so the journal's copy can be masked, and needs no echo.
	m, mask := &reply.Message, h.cfg.Redactor.String
	m.Text, m.Reasoning, m.Echo = mask(m.Text), mask(m.Reasoning), nil
	for i := range m.Calls {
		m.Calls[i].Arguments = mask(m.Calls[i].Arguments)
	}
	h.record(transcript.Event{Kind: transcript.KindReply, Agent: thread.name, Reply: reply})
	for _, call := range m.Calls {
		h.record(transcript.Event{Kind: transcript.KindCall, Agent: thread.name, CallID: call.ID})
	}
}

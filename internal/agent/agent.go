// Package agent is the step loop: ask the model, run its calls, and repeat.
//
// The agent does nothing outside the process until all earlier events are in the journal,
// and it chooses each action from those events alone. So an agent that is rebuilt from
// another's events goes on exactly where that one stopped.
package agent

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

// Journal stores events. Several agents of one run may share it.
type Journal interface {
	Add(transcript.Event)
	// Flush returns once all that was added is stored.
	Flush() error
}

// Model gives the replies.
type Model interface {
	Complete(context.Context, model.Request) (model.Reply, error)
	// ContextLength is that of the model which would get the next call.
	ContextLength() int
}

// Config is what an agent works with.
type Config struct {
	// Name is empty for a run's own agent.
	Name    string
	Model   Model
	Journal Journal
	Tools   *tools.Set
	// Call is copied for each tool call.
	Call     tools.Call
	MaxSteps int
	// StepAdvice, if set, says how to go on once MaxSteps is reached.
	StepAdvice string
	LoopGuard  LoopGuard

	// OnText, if set, gets each reply's text as it arrives.
	OnText func(string)
	// Unread, if set, returns the messages that have come since the last step.
	Unread func() []string
	// ReadMail, if set, is called between steps and before an ending, if a step is left. It may record messages.
	ReadMail func() error

	// Yield, once closed, stops the agent before its next action.
	Yield <-chan struct{}
	// BeforeReply, if set, is called when a step's calls are over and the model is about to be asked.
	BeforeReply func()
	// BeforeCall, if set, is called before a tool call is announced. An error from it stops the agent.
	BeforeCall func(context.Context) error
	// AfterReply, if set, is called once each reply has been recorded.
	AfterReply func()
	// NotTheAgents, if set, sees the error behind each failed call. If it returns an error, the
	// agent stops with that, and the call stays open.
	NotTheAgents func(ctx context.Context, cause error) error
	// AfterCall, if set, sees each result of a tool before it is journaled.
	// An error from it stops the agent.
	AfterCall func(tools.Result, *transcript.Event) error
	// Timed, if set, is told how long each call of a known tool took.
	Timed func(tool string, took time.Duration, failed bool)
}

// Agent is one conversation. It is not safe for concurrent use.
type Agent struct {
	cfg    Config
	specs  []model.ToolSpec
	state  state
	loops  loopDetector
	counts promptCounts
	// window is the size in tokens of the shortest request that was refused as too long.
	window int
}

// New returns an agent in the state that its own events in history lead to.
func New(cfg Config, history []transcript.Event) *Agent {
	a := &Agent{cfg: cfg, loops: newLoopDetector(), window: math.MaxInt}
	a.state.Agent = cfg.Name
	for _, tool := range cfg.Tools.Tools() {
		a.specs = append(a.specs, model.ToolSpec{Name: tool.Name, Description: tool.Description, Schema: tool.Schema()})
	}
	for _, e := range history {
		if e.Agent == cfg.Name {
			a.apply(e)
		}
	}
	return a
}

// Begun reports whether the agent has its task.
func (a *Agent) Begun() bool { return len(a.state.Messages) > 0 }

// Steps counts the steps that the agent and its children have taken.
func (a *Agent) Steps() int { return a.state.steps }

// StepsLeft is how many more they may take.
func (a *Agent) StepsLeft() int { return a.cfg.MaxSteps - a.state.steps }

// EndedByTool reports whether a tool, and not an answer in text, ended the work.
func (a *Agent) EndedByTool() bool { return a.state.ending != nil }

// Messages is the conversation as the model has it.
func (a *Agent) Messages() []model.Message { return a.state.Messages }

// Today is what the agent was last told of the date.
func (a *Agent) Today() string { return a.state.today }

// System is the agent's system prompt.
func (a *Agent) System() string { return a.state.System }

// Instruct gives the agent its system prompt. The sentences on the date and the
// place come last, so that a provider can cache the rest for many runs.
func (a *Agent) Instruct(instructions, today, place string) {
	// The journal would replace bytes that are not text, and so move the end of the shared part.
	instructions = strings.ToValidUTF8(instructions, "\uFFFD")
	system := strings.TrimSpace(instructions + "\n\n# Your surroundings\n\n" + today + " " + place)
	a.Record(transcript.Event{Kind: transcript.KindSystem, Text: system, Shared: len(instructions), Today: today, Tools: a.toolNames()})
}

// InstructExactly gives the agent a system prompt with nothing added. An empty one is not sent.
func (a *Agent) InstructExactly(system string) {
	a.Record(transcript.Event{Kind: transcript.KindSystem, Text: strings.ToValidUTF8(system, "\uFFFD"), Tools: a.toolNames()})
}

func (a *Agent) toolNames() []string {
	names := make([]string, len(a.specs))
	for i, spec := range a.specs {
		names[i] = spec.Name
	}
	return names
}

// Tell adds a message, which the model sees at its next step.
func (a *Agent) Tell(text string) {
	a.Record(transcript.Event{Kind: transcript.KindUser, Text: text})
}

// Record adds an event to both the conversation and the journal.
func (a *Agent) Record(e transcript.Event) {
	e.Agent = a.cfg.Name
	a.apply(e)
	a.cfg.Journal.Add(e)
}

// apply updates the agent's state and its two detectors with an event.
func (a *Agent) apply(e transcript.Event) {
	a.watchForLoops(e)
	a.watchCounts(e)
	number, turn := a.state.number, a.state.turn
	a.state.apply(e)
	if a.state.number != number || a.state.turn != turn {
		a.loops = newLoopDetector()
	}
}

// Run works until the model gives its answer or a tool ends the run. Its last
// events may still need a Flush. After a Tell, it can be called again.
//
// If the agent gives up, its answer is returned together with a Failure.
func (a *Agent) Run(ctx context.Context) (transcript.Ending, error) {
	c := &a.state
	for {
		a.readInbox()
		if a.cfg.ReadMail != nil && len(c.Unanswered) == 0 && a.checkLimits() == nil {
			if err := a.cfg.ReadMail(); err != nil {
				return transcript.Ending{}, err
			}
		}
		var err error
		switch {
		case len(c.Unanswered) > 0:
			err = a.runCall(ctx, c.Unanswered[0])
		case c.ending != nil && !c.unread:
			return *c.ending, nil
		case c.endsWithReply() && c.stop != model.StopPause:
			var followUp transcript.FollowUp
			followUp, err = a.checkReply()
			if followUp != "" {
				err = a.followUp(followUp)
			} else if err == nil || CauseOf(err) == CauseGaveUp {
				return transcript.Ending{Output: c.output}, err
			}
		default:
			if a.cfg.BeforeReply != nil {
				a.cfg.BeforeReply()
			}
			err = a.requestReply(ctx)
		}
		if err != nil {
			return transcript.Ending{}, err
		}
	}
}

func (a *Agent) followUp(reason transcript.FollowUp) error {
	if err := a.checkLimits(); err != nil {
		return err
	}
	a.Record(transcript.Event{Kind: transcript.KindUser, FollowUp: reason, Text: followUpText[reason]})
	return nil
}

// checkLimits says why the model may not be asked for another step.
func (a *Agent) checkLimits() error {
	switch {
	case a.state.cutReplies >= maxCuts:
		return &LimitError{LimitReplyTokens, fmt.Sprintf("%d replies in a row were cut at the token limit: raise model.max_tokens", maxCuts)}
	case a.mustStopLoop():
		return &Failure{CauseLoop, fmt.Sprintf("the agent was stopped in a loop: %s. Change its task or its model, or raise tool_loop_guardrails.hard_stop_after", a.loops.stop)}
	case a.StepsLeft() <= 0:
		return stepLimit(a.cfg.MaxSteps, a.cfg.StepAdvice)
	}
	return nil
}

// stepLimit is the error of an agent that has taken all its steps. The advice may be empty.
func stepLimit(steps int, advice string) error {
	advice = cmp.Or(advice, "raise --max-steps, or go on with 'drover runs retry'")
	return &LimitError{LimitSteps, fmt.Sprintf("reached the step limit of %d: %s", steps, advice)}
}

func (a *Agent) readInbox() {
	if a.cfg.Unread == nil {
		return
	}
	for _, text := range a.cfg.Unread() {
		a.Record(transcript.Event{Kind: transcript.KindUser, Notice: true, Text: a.cfg.Call.Redactor.String(text)})
	}
}

// beforeAction must be called before each action outside the process. It checks that the
// agent may go on, and stores all events so far, with those that announce the action.
func (a *Agent) beforeAction(ctx context.Context, announce ...transcript.Event) error {
	if err := stopRequested(ctx, a.cfg.Yield); err != nil {
		return err
	}
	for _, e := range announce {
		a.Record(e)
	}
	return a.cfg.Journal.Flush()
}

// stopRequested returns an error if ctx has ended or the agent was asked to yield.
func stopRequested(ctx context.Context, yield <-chan struct{}) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	default:
	}
	select {
	case <-yield:
		return ErrYielded
	default:
		return nil
	}
}

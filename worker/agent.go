package worker

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/agent"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

// runAgent is one of a run's agents: the lead, whose name is empty, or a child.
type runAgent struct {
	*agent.Agent
	attempt *attempt
	name    string
	depth   int
	tools   *tools.Set

	// knownLosses counts the lost sandboxes that the agent has been told of.
	knownLosses int
	// childSteps counts the steps that its children took in the current call.
	childSteps int
}

func (a *attempt) newLead() *runAgent {
	lead := &runAgent{attempt: a, tools: a.resolved.tools}
	cfg := lead.config()
	if a.job.Attended {
		a.worker.cfg.connectAttendant(&cfg)
	} else if a.job.Source != queue.SourceBatch {
		cfg.ReadMail = lead.readMail
	}
	lead.Agent = agent.New(cfg, a.events)
	lead.updateSystemPrompt()
	return lead
}

func (r *runAgent) config() agent.Config {
	a := r.attempt
	a.sandbox.lossMu.Lock()
	r.knownLosses = a.sandbox.losses
	a.sandbox.lossMu.Unlock()
	return agent.Config{
		Name:         r.name,
		Model:        runModels{a, a.resolved.models},
		Tools:        r.tools,
		Journal:      a.journal,
		MaxSteps:     a.job.MaxSteps,
		LoopGuard:    a.worker.cfg.LoopGuard,
		Yield:        a.worker.draining,
		Call:         r.toolCall(),
		BeforeReply:  a.startCheckpoint,
		BeforeCall:   a.beforeCall,
		NotTheAgents: a.notTheAgents,
		AfterReply:   a.warnOfUnsentSeed,
		AfterCall:    r.afterCall,
		Timed:        a.worker.cfg.Observer.ToolCalled,
	}
}

func (a *attempt) startCheckpoint() {
	files := a.sandbox.checkpointer()
	files.start()
	files.watchBackground()
}

func (a *attempt) awaitCheckpoint(ctx context.Context) error {
	return a.sandbox.checkpointer().wait(ctx)
}

// beforeCall also takes the run off a full disk, if it can go elsewhere. If not, its agent may be able to make room.
func (a *attempt) beforeCall(ctx context.Context) error {
	session, _ := a.sandbox.current()
	if t := a.blameDisk(session); t != nil && a.anotherIsFit(t.part) {
		t.onlyHandsOn = true
		a.startsOver.Store(a.job.RestartOnLoss)
		return t
	}
	return a.awaitCheckpoint(ctx)
}

// notTheAgents keeps the worker's own failure from becoming a tool's result.
func (a *attempt) notTheAgents(ctx context.Context, cause error) error {
	t := a.blameCall(ctx, cause)
	if t == nil {
		return nil
	}
	a.startsOver.Store(a.job.RestartOnLoss)
	return t
}

func (r *runAgent) openSandbox(ctx context.Context) (*backends.Session, error) {
	return r.attempt.sandbox.openShell(ctx, r.name)
}

// toolCall returns the context that all of the agent's tool calls share.
func (r *runAgent) toolCall() tools.Call {
	a, run := r.attempt, r.attempt.lease.Run
	call := tools.Call{
		Run:         tools.Run{ID: run.ID, Attempt: run.Attempts, Profile: a.job.Profile, Backend: a.job.Backend, Toolsets: r.tools.Toolsets(), Skills: a.job.Skills},
		Agent:       r.name,
		Sandbox:     r.openSandbox,
		Inheritance: a.inheritance,
		Redactor:    a.worker.redactor,
		Scope:       &a.scope,
		Fence:       a.lease.Confirm,
		Model:       toolModel{a},
		Children:    children{r},
	}
	call.Run.Variables, call.Run.Creator = slices.Sorted(maps.Keys(a.resolved.variables)), run.Job.Creator
	if a.mayAsk() {
		call.Ask = a.askLater
	}
	if a.job.Attended && r.name == "" {
		call.Person, call.Inbox = a.worker.cfg.Person, a.worker.cfg.Inbox
	}
	return call
}

func (r *runAgent) afterCall(result tools.Result, event *transcript.Event) error {
	if crash, ok := errors.AsType[*tools.PanicError](result.Cause); ok {
		r.attempt.log.Error("tool crashed", zap.Error(crash), zap.ByteString("stack", crash.Stack))
	}
	event.ChildSteps, r.childSteps = r.childSteps, 0
	err := r.handleSandboxError(result.Cause)
	if err == nil && r.name == "" {
		event.Dir = r.attempt.sandbox.changedDir()
	}
	return err
}

// handleSandboxError acts on what a call's failure says about the sandbox. It
// returns an error if the agent must stop.
func (r *runAgent) handleSandboxError(cause error) error {
	s := r.attempt.sandbox
	s.lossMu.Lock()
	defer s.lossMu.Unlock()
	switch {
	case r.knownLosses < s.losses:
		// Another agent found the loss first, and may have opened a new sandbox since.
		r.knownLosses = s.losses
		notice := s.lastLoss
		notice.Notice = true
		r.Record(notice)
		return nil
	case errors.Is(cause, backends.ErrDetached):
		// After a failover of Redis, another worker can attach with the same fencing
		// token. Handing the run back leads to a claim with a higher one.
		return agent.ErrYielded
	}
	_, err := s.dropIfGone(cause, r.Record)
	r.knownLosses = s.losses
	return err
}

// reportEarlierLosses tells an agent from an earlier attempt if the sandbox was lost in this one.
func (r *runAgent) reportEarlierLosses() {
	r.knownLosses = 0
	_ = r.handleSandboxError(nil) // Without a failure, it returns no error.
}

// notifyToolsOfAttach lets the tools take over what an earlier attempt left in the sandbox.
func (a *attempt) notifyToolsOfAttach() {
	lead := &runAgent{attempt: a, tools: a.resolved.tools}
	for _, tool := range a.resolved.tools.Tools() {
		if tool.OnAttach != nil {
			tool.OnAttach(new(lead.toolCall()), a.sandbox.session)
		}
	}
}

package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/agent"
	"github.com/drover-fleet/drover/internal/harness"
	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// maxVerdictBytes is how much of a harness's answer goes to the tool that ends its run.
const maxVerdictBytes = 16_000

const terminalToolset = "terminal"

// harnessLead is a run's agent if that is another program, which works in the sandbox.
type harnessLead struct {
	*agent.Harness
	attempt *attempt
	entry   *harness.Entry
	// cannotResume is set once the harness has failed to take up its own record.
	cannotResume bool
}

// resolveHarness finds the job's harness, if it has one, and refuses what only drover's own agent can do.
func (a *attempt) resolveHarness() (err error) {
	job := &a.job
	a.resolved.harness, err = harness.Find(job.Harness, job.HarnessCommand, a.worker.cfg.Harnesses)
	if a.resolved.harness == nil {
		return err
	}
	if err := harness.CheckJob(*job); err != nil {
		return err
	}
	// A worker that lets no agent have a shell must not give one to this kind.
	if registry := a.worker.cfg.Tools; slices.Contains(registry.Names(), terminalToolset) {
		if _, err := registry.Select([]string{terminalToolset}); err != nil {
			return fmt.Errorf("a harness runs commands, and %w", err)
		}
	}
	// It brings its own tools. Of drover's, only those are needed that must end the run.
	job.Toolsets = job.AddToolsets
	return nil
}

// runHarness is runLead for a job with a harness.
func (a *attempt) runHarness(ctx context.Context, task string) (queue.Outcome, error) {
	lead := &harnessLead{attempt: a, entry: a.resolved.harness}
	lead.Harness = agent.NewHarness(agent.HarnessConfig{
		Journal: a.journal, Redactor: a.worker.redactor, MaxSteps: a.job.MaxSteps, Yield: a.worker.draining,
		BeforeReply: a.startCheckpoint, BeforeCall: a.beforeCall,
	}, a.events)
	if a.job.SystemPrompt != nil || len(a.job.Skills) > 0 {
		a.journal.warn("--system-prompt and --skill were not used, since a harness has a system prompt of its own")
	}
	if !lead.Begun() {
		text := joinSome("\n\n", a.job.Instructions, task, a.describeRepo(), a.describeSchema(), a.describeEndingTools())
		lead.Record(transcript.Event{Kind: transcript.KindUser, Text: text})
	}
	return a.meetRequirements(ctx, lead, "")
}

// describeEndingTools tells a harness what stands for the tools that the job's instructions name.
func (a *attempt) describeEndingTools() string {
	if len(a.job.EndWith) == 0 {
		return ""
	}
	return fmt.Sprintf("[You do not have the tools that are named above. Your final answer stands for a call of %s. To have it stand for %s instead, start it with [FAILED].]",
		a.job.EndWith[0], a.job.EndWith[len(a.job.EndWith)-1])
}

// Run starts the harness as often as it takes to get an answer that follows all that it was told.
func (h *harnessLead) Run(ctx context.Context) (transcript.Ending, error) {
	a := h.attempt
	for mishaps := 0; ; {
		limit := h.CheckLimits()
		if limit == nil && a.job.Source != queue.SourceBatch {
			if err := a.readMail(func(message transcript.Event) { a.tell(h, message) }); err != nil {
				return transcript.Ending{}, err
			}
		}
		if answer, ended, gaveUp := h.Answer(); ended {
			return h.conclude(ctx, answer, gaveUp)
		}
		if limit != nil {
			return transcript.Ending{}, limit
		}
		err := h.launch(ctx)
		if err == nil {
			continue
		}
		mishaps++
		if err := h.recoverFrom(ctx, err, mishaps > maxRestarts); err != nil {
			return transcript.Ending{}, err
		}
	}
}

// recoverFrom returns nil if the harness is to be started again, after a failure that was not its own.
func (h *harnessLead) recoverFrom(ctx context.Context, cause error, tooOften bool) error {
	a := h.attempt
	if ctx.Err() != nil {
		return cause
	}
	gone, err := a.sandbox.dropIfGone(cause, func(e transcript.Event) {
		a.history.apply(e)
		h.Record(e)
	})
	brokeOff := errors.Is(cause, agent.ErrBrokeOff)
	switch {
	case err != nil:
		return err
	case !gone && !brokeOff && !harness.IsLostRelay(cause):
		return cause
	case !tooOften:
		return nil
	case brokeOff:
		return &trouble{cause: &agent.ModelError{Err: cause}, blame: blameNoOne, suspect: true}
	}
	return fmt.Errorf("the harness was started %d times, and each time: %w", maxRestarts+1, cause)
}

// EndedByTool is true since conclude calls the tool, wherever the job wants one.
func (h *harnessLead) EndedByTool() bool { return true }

// conclude gives the answer to the tool that must end the run, if there is one. After a takeover
// that tool is called again.
func (h *harnessLead) conclude(ctx context.Context, answer string, gaveUp error) (transcript.Ending, error) {
	a, names := h.attempt, h.attempt.job.EndWith
	if len(names) == 0 || gaveUp != nil && len(names) == 1 {
		return transcript.Ending{Output: answer}, gaveUp
	}
	name := names[0]
	if gaveUp != nil {
		name = names[len(names)-1]
	}
	tool, _ := a.resolved.tools.Lookup(name)
	if tool.AnswerArgument == "" {
		return transcript.Ending{}, fmt.Errorf("the run must end with the tool %s, which a harness cannot call: drop the harness", name)
	}
	if strings.TrimSpace(answer) == "" {
		answer = "The harness ended without an answer."
	}
	arguments, _ := json.Marshal(map[string]string{tool.AnswerArgument: clip.Bytes(answer, maxVerdictBytes, "…")}) // It has only strings.
	caller := &runAgent{attempt: a, tools: a.resolved.tools}
	result, err := a.resolved.tools.Call(ctx, caller.toolCall(), name, string(arguments))
	switch {
	case err != nil:
		return transcript.Ending{}, err
	case result.Ending == nil:
		return transcript.Ending{}, fmt.Errorf("%s did not take the harness's answer: %s", name, result.Text)
	}
	return transcript.Ending(*result.Ending), nil
}

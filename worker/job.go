package worker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/internal/agent"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

const maxReminders = 2

// runJob runs the job's set-up, script, agent and check, each from where the journal
// stops. timed has the job's time limit, which applies to all but the check.
func (a *attempt) runJob(ctx, timed context.Context) (queue.Outcome, error) {
	if a.job.Scenario != nil {
		return a.runScenario(ctx)
	}
	if a.job.Report {
		return a.writeReport(timed)
	}
	if err := a.setUp(timed); err != nil {
		return queue.Outcome{}, err
	}
	outcome, err := a.beforeCheck(a.runScriptAndAgent(timed))
	if err == nil && a.job.Check != nil {
		a.answer = outcome.Output
		outcome.Check, err = a.runStage(ctx, checkStage, a.job.Check)
		if errors.Is(err, errStageInterrupted) && a.job.RestartOnLoss {
			// The unfinished check may have changed the sandbox, so the run starts over.
			err = errSandboxLost
		}
	}
	return outcome, err
}

// beforeCheck turns the error of an agent that reached a limit, or failed by its own fault, into
// an outcome. The check still runs then, since the agent's files may pass.
func (a *attempt) beforeCheck(outcome queue.Outcome, err error) (queue.Outcome, error) {
	if _, limited := errors.AsType[*agent.LimitError](err); !limited && agent.CauseOf(err) == "" {
		return outcome, err
	}
	failed := a.failedOutcome(err)
	failed.Output, failed.Check = outcome.Output, outcome.Check
	return failed, nil
}

func (a *attempt) setUp(ctx context.Context) error {
	if a.job.Setup == nil {
		return nil
	}
	result, err := a.runStage(ctx, setupStage, a.job.Setup)
	switch {
	case errors.Is(err, errStageInterrupted) && a.job.RestartOnLoss:
		return errSandboxLost
	case err == nil && result.ExitCode != 0:
		return errors.New(describeFailure(setupStage, result))
	}
	return err
}

// runScriptAndAgent runs the job's script, if it has one, and gives its output to the agent.
func (a *attempt) runScriptAndAgent(ctx context.Context) (queue.Outcome, error) {
	done := queue.Outcome{State: queue.Succeeded}
	task := a.job.Prompt
	if a.job.Script != nil {
		result, err := a.runStage(ctx, scriptStage, a.job.Script)
		switch {
		case errors.Is(err, errStageInterrupted) && a.job.RestartOnLoss:
			return done, errSandboxLost
		case errors.Is(err, errStageInterrupted) && !a.job.NoAgent:
			a.scriptWarning = err.Error()
			task = "[This task's script: " + err.Error() + "]\n\n" + task
		case err != nil:
			return done, err
		case result.ExitCode != 0 && a.job.NoAgent:
			return queue.Outcome{State: queue.Failed, Fault: queue.FaultAgent, Error: describeFailure(scriptStage, result)}, nil
		case result.ExitCode != 0:
			a.scriptWarning = describeFailure(scriptStage, result)
			task = "[This task's script, which ran before you]\n" + a.scriptWarning + "\n\n[Task]\n" + task
		case skipsAgent(result.Output) && a.job.NoAgent:
			// The run has no output, but its script may have left work to check.
		case skipsAgent(result.Output) && !a.history.hasMessages:
			a.unfinished = true
			return done, nil
		default:
			done.Output = result.Output
			task = "[Output of this task's script, which ran before you]\n" + result.Output + "\n\n[Task]\n" + task
		}
	}
	if a.job.NoAgent {
		return a.meetRequirements(ctx, nil, done.Output)
	}
	return a.runLead(ctx, task)
}

// leader is a run's lead agent: drover's own, or a harness.
type leader interface {
	// Run works until the agent ends. After a message has been recorded, it can be called again.
	Run(context.Context) (transcript.Ending, error)
	Record(transcript.Event)
	EndedByTool() bool
	Messages() []transcript.Message
}

// runLead gives the lead agent its task, unless it has it, and runs it.
func (a *attempt) runLead(ctx context.Context, task string) (queue.Outcome, error) {
	if a.resolved.harness != nil {
		return a.runHarness(ctx, task)
	}
	lead := a.newLead()
	if !lead.Begun() {
		if err := lead.instruct(ctx, a.leadsPrompt()); err != nil {
			return queue.Outcome{}, err
		}
		lead.Tell(joinSome("\n\n", task, a.describeRepo(), a.describeSchema()))
	}
	return a.meetRequirements(ctx, lead, "")
}

// runToEnding runs the lead agent until it ends. If the job must end with a tool, an agent that answers in text is reminded.
func (a *attempt) runToEnding(ctx context.Context, lead leader) (queue.Outcome, error) {
	required := strings.Join(a.job.EndWith, " or ")
	for {
		ending, err := lead.Run(ctx)
		switch {
		case err != nil || required == "" || lead.EndedByTool():
			a.unfinished = ending.Unfinished
			return queue.Outcome{State: queue.Succeeded, Output: ending.Output, Verdict: ending.Verdict}, err
		case a.history.reminders >= maxReminders:
			return queue.Outcome{
				State: queue.Failed, Fault: queue.FaultAgent, Output: ending.Output,
				Error: fmt.Sprintf("the agent ended without calling %s, despite %d reminders", required, maxReminders),
			}, nil
		}
		a.tell(lead, transcript.Event{Reminder: true, Text: "[A reply in text does not end this task. Call " + required + ".]"})
	}
}

package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/queue"
)

// checkOutputForAgent is how many bytes the agent gets of the end of a failed check's output.
const checkOutputForAgent = 12_000

// examineByCheck objects unless the job's check command passes.
func (a *attempt) examineByCheck(ctx context.Context, outcome *queue.Outcome) (*objection, error) {
	a.answer = outcome.Output
	if err := a.noteCheckedFiles(ctx); err != nil {
		return nil, err
	}
	result, err := a.runCheckCommand(ctx)
	if err != nil {
		return nil, err
	}
	outcome.Check = result
	if result.ExitCode == 0 {
		return nil, nil
	}
	return &objection{
		reason: describeFailure(checkStage, result),
		request: fmt.Sprintf("This check must pass, but it %s:\n\n$ %s\n%s\n\nFix the cause, and do not weaken the check.",
			describeExit(result), a.job.CheckCommand, clip.LastBytes(result.Output, checkOutputForAgent, "…")),
	}, nil
}

// runCheckCommand starts the command again if it was interrupted, or its sandbox was lost and restored.
func (a *attempt) runCheckCommand(ctx context.Context) (*queue.StageResult, error) {
	stage := &queue.Stage{Command: a.job.CheckCommand, Timeout: a.job.CheckTimeout, Repeatable: true}
	for losses := 0; ; losses++ {
		result, err := a.runStage(ctx, commandStage, stage)
		switch {
		case err == nil:
			// The result is stored at once, since a check may have taken long.
			return result, a.journal.Flush()
		case !errors.Is(err, errSandboxLost) || a.job.RestartOnLoss || losses == maxRestarts:
			return nil, err
		}
	}
}

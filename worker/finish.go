package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/agent"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// cleanupTimeout leaves time for a cloud backend to take its snapshot.
const cleanupTimeout = 3 * time.Minute

// end finishes the run, hands it back or leaves it, according to why the work stopped.
func (a *attempt) end(outcome queue.Outcome, err error) {
	// A run that reached the end of its step has yielded, and was not interrupted.
	interrupted := err != nil && a.worker.working.Err() != nil && !errors.Is(err, agent.ErrYielded)
	switch leaseLost := context.Cause(a.lease.Context()); {
	case leaseLost != nil:
		err = leaseLost
	case a.shouldHandBack(err):
		err = a.handBack()
	case err != nil:
		err = a.waitOrFail(err)
	default:
		err = a.finish(outcome)
	}
	if interrupted || err != nil && a.worker.writing.Err() != nil {
		a.worker.interrupted.Add(1)
	}
	switch {
	case errors.Is(err, queue.ErrCancelled):
		if files := a.sandbox.checkpointer(); files != nil && files.workspace != nil {
			files.finish(true)
		}
		a.cleanUp(true)
		a.worker.cfg.Observer.RunEnded(a.lease.Run, queue.Outcome{State: queue.Cancelled})
		a.log.Info("run cancelled")
	case err != nil:
		a.cleanUp(false)
		a.log.Warn("run left to another worker", zap.Error(err))
	}
}

// shouldHandBack reports whether the work stopped only to go on later: the worker is
// shutting down, or a budget that the run shares is spent.
func (a *attempt) shouldHandBack(err error) bool {
	return errors.Is(err, agent.ErrYielded) || err != nil && a.worker.working.Err() != nil
}

// failedOutcome gives an error that ends the run its fault, by its type.
func (a *attempt) failedOutcome(err error) queue.Outcome {
	outcome := queue.Outcome{State: queue.Failed, Fault: queue.FaultInfrastructure, Error: a.worker.redactor.String(err.Error())}
	reached, limited := errors.AsType[*agent.LimitError](err)
	_, modelFailed := errors.AsType[*agent.ModelError](err)
	switch {
	case limited:
		outcome.Fault, outcome.Limit = queue.FaultLimit, queue.Limit(reached.Limit)
	case agent.CauseOf(err) != "":
		outcome.Fault, outcome.Cause = queue.FaultAgent, queue.Cause(agent.CauseOf(err))
	case modelFailed:
		outcome.Fault = queue.FaultModel
	}
	return outcome
}

// finish ends the run, in the order that the package's comment explains.
func (a *attempt) finish(outcome queue.Outcome) error {
	a.addChanges(&outcome)
	a.addAttachments(&outcome)
	a.sandbox.checkpointer().finish(true)
	outcome.Warning = cmp.Or(outcome.Warning, joinSome("\n", a.sandbox.warning, a.scriptWarning, a.journal.warnings.String()))
	if a.sandbox.isOpen() {
		decided, err := json.Marshal(outcome)
		if err != nil {
			return err
		}
		a.journal.Add(transcript.Event{Kind: transcript.KindEnd, Outcome: decided})
	}
	if err := a.journal.Flush(); err != nil {
		return err
	}
	if err := a.deliverOutcome(outcome); err != nil {
		return err
	}
	a.cleanUp(true)
	if err := a.lease.Finish(a.worker.writing, outcome); err != nil {
		return err
	}
	a.worker.cfg.Observer.RunEnded(a.lease.Run, outcome)
	if outcome.State == queue.Failed {
		a.log.Warn("run failed", zap.String("fault", string(outcome.Fault)), zap.String("error", outcome.Error))
	} else {
		a.log.Info("run succeeded")
	}
	return nil
}

// handBack returns the run to the queue, for any worker to continue.
func (a *attempt) handBack() error {
	a.sandbox.checkpointer().finish(false)
	if err := a.journal.Flush(); err != nil {
		return err
	}
	a.cleanUp(false)
	if err := a.lease.Release(a.worker.writing); err != nil {
		return err
	}
	a.log.Info("run handed back")
	return nil
}

// cleanUp frees the attempt's resources. The sandbox of a run that has not ended is left
// for the next worker. It is safe to call twice.
func (a *attempt) cleanUp(ended bool) {
	ctx, cancel := context.WithTimeout(a.worker.writing, cleanupTimeout)
	defer cancel()
	a.closeScope(ctx, ended)
	if err := a.sandbox.release(ctx, ended); err != nil {
		a.log.Warn("could not close the sandbox, so a later sweep will remove it", zap.Error(err))
	}
}

// closeScope runs the tools' cleanups. A panic in one is only logged, since the run's
// outcome is already decided.
func (a *attempt) closeScope(ctx context.Context, ended bool) {
	defer func() {
		if reason := recover(); reason != nil {
			a.log.Error("a tool's cleanup crashed", zap.Any("panic", reason), zap.Stack("stack"))
		}
	}()
	a.scope.Close(ctx, ended)
}

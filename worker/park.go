package worker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

const (
	// briefPatience is how long a run without patience waits for a trouble that usually passes soon.
	briefPatience = 15 * time.Minute

	firstDelay, longestDelay = 500 * time.Millisecond, 30 * time.Second

	// A run fails when it is suspected of causing trouble this often, unless it has finished more
	// than callsThatClear tool calls in between.
	maxSuspicions, callsThatClear = 3, 5
)

// patienceFor returns how long a job waits for a trouble to pass.
func patienceFor(job *queue.Job, t *trouble) time.Duration {
	patience := time.Duration(*job.Patience)
	switch {
	case t.onlyHandsOn:
		return 0
	case t.brief && patience == 0:
		return briefPatience
	}
	return patience
}

// mayWait reports whether a run that has waited for so long may be parked. One that
// only needs another worker always may.
func (w *Worker) mayWait(ctx context.Context, run string, job *queue.Job, waited time.Duration, t *trouble) bool {
	return !job.Attended && (waited < patienceFor(job, t) || t.blame == blameWorker && w.anotherIsFit(ctx, run, t.part))
}

// anotherIsFit takes that to be so while Redis is away. A run that is parked for it is soon let go if it is wrong.
func (w *Worker) anotherIsFit(ctx context.Context, run, part string) bool {
	fit, err := w.health.AnotherIsFit(ctx, run, part)
	return fit || err != nil
}

func (a *attempt) anotherIsFit(part string) bool {
	return !a.job.Attended && a.worker.anotherIsFit(a.worker.writing, a.lease.Run.ID, part)
}

// patience is how long the job waits for a model or a fit worker.
func (a *attempt) patience() time.Duration {
	if a.job.Attended {
		return 0
	}
	return time.Duration(*a.job.Patience)
}

// waited is how long the run had waited when this attempt began, unless it has since made progress.
func (a *attempt) waited() time.Duration {
	if a.journal.progressed() {
		return 0
	}
	return a.lease.Waited
}

func (a *attempt) mayWait(t *trouble) bool {
	return !a.isTheCause(t) && a.worker.mayWait(a.worker.writing, a.lease.Run.ID, &a.job, a.waited(), t)
}

// isTheCause reports whether the run has been suspected too often.
func (a *attempt) isTheCause(t *trouble) bool {
	return t.suspect && a.history.suspicions+1 >= maxSuspicions && a.history.callsSinceSuspicion+a.journal.callsFinished() <= callsThatClear
}

// gaveUpOn returns the error of a run that may not wait for a trouble. That error is no trouble.
func (a *attempt) gaveUpOn(t *trouble) error {
	cause := finalError{t.cause}
	switch waited := a.waited(); {
	case a.isTheCause(t):
		return fmt.Errorf("gave up after %d tries, since the run itself seems to be the cause: %w", maxSuspicions, cause)
	case waited > 0 && patienceFor(&a.job, t) > 0:
		return fmt.Errorf("gave up after waiting for %s (runs.patience): %w", waited.Round(time.Second), cause)
	}
	return cause
}

// finalError is a failure that has been judged already, and ends the run.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// waitOrFail parks the run if its failure is a trouble for which it may wait, and otherwise fails it.
func (a *attempt) waitOrFail(err error) error {
	_, judged := errors.AsType[finalError](err)
	if !judged {
		switch t := a.troubleOf(err); {
		case t == nil:
		case t.asked != nil:
			return a.parkForAnswer(*t.asked)
		case a.mayWait(t):
			return a.park(t)
		default:
			err = a.gaveUpOn(t)
		}
	}
	return a.finish(a.failedOutcome(err))
}

// park gives up the run's slot, and leaves its files stored and its sandbox as it is.
func (a *attempt) park(t *trouble) error {
	wait := a.worker.waitFor(&a.job, t)
	if t.blame == blameNoOne {
		delay := min(longestDelay, firstDelay<<min(a.history.postponed, 10))
		wait.Delay = delay - rand.N(delay/4)
	}
	wait.Progressed, wait.Wasted, wait.LeavesHost = a.journal.progressed(), t.wasted, !a.sandbox.isOpen()
	a.sandbox.checkpointer().finish(false)
	// What has stopped the run may also keep its sandbox from closing, so the journal says that it starts over.
	a.journal.Add(transcript.Event{Kind: transcript.KindParked, Text: wait.Reason, Failed: t.suspect, Interrupted: a.startsOver.Load()})
	if err := a.journal.Flush(); err != nil {
		return err
	}
	if a.startsOver.Load() {
		if err := a.sandbox.discard(); err != nil {
			return err
		}
	}
	a.cleanUp(false)
	a.log.Info("run parked", zap.String("reason", wait.Reason))
	return a.lease.Park(a.worker.writing, wait)
}

// waitFor describes a trouble to the queue, and to users.
func (w *Worker) waitFor(job *queue.Job, t *trouble) queue.Wait {
	wait := queue.Wait{Patience: patienceFor(job, t)}
	cause := clip.Bytes(w.redactor.String(t.cause.Error()), maxReasonBytes, "…")
	switch t.blame {
	case blameProvider:
		wait.Models, wait.Reason = t.models, "its provider is down: "+cause
	case blameWorker:
		wait.Part, wait.Reason = t.part, fmt.Sprintf("the worker %s cannot take it: %s", w.health.Worker(), cause)
	default:
		wait.Reason = "it cannot go on for now, and is tried again: " + cause
	}
	return wait
}

package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/agent"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

// maxRestarts limits how often a run starts over because its sandbox was lost.
const maxRestarts = 2

var errSandboxLost = errors.New("the sandbox was lost")

// attempt is the part of a run that this worker does under one lease.
type attempt struct {
	worker *Worker
	lease  *queue.Lease
	job    queue.Job
	// ctx ends with the lease, and when the worker interrupts its runs.
	ctx context.Context
	// zone is the job's time zone, if it has one.
	zone *time.Location
	// resolved holds the model and the tools that the job names.
	resolved resolvedJob
	journal  *journal
	sandbox  *sandbox
	scope    tools.Scope
	log      *zap.Logger

	budget runBudget
	// sharesBudget says that the run's agent has created work which spends from that budget.
	sharesBudget atomic.Bool
	waits        waitStatus
	notes        notes
	// startsOver says that the worker's own failure has interrupted a job that must not go on after that.
	startsOver atomic.Bool
	// modelWithoutUsage is set once a model's server has left out the token counts.
	modelWithoutUsage atomic.Pointer[model.Client]

	// answer is the agent's last, for the check and for a push that fails.
	answer string
	// unfinished says that the agent's ending does not claim that the work is done, so that no requirement was examined.
	unfinished bool
	// triedCommit says that this attempt has tried to commit the work in its clone.
	triedCommit bool
	// scriptWarning describes a script that failed without failing the run.
	scriptWarning string

	// events are what the agents are rebuilt from, and history is what the worker needs of them.
	events  []transcript.Event
	history history
}

// runAttempt works on a run that the consumer has claimed.
func (w *Worker) runAttempt(lease *queue.Lease) {
	w.attempts.Add(1)
	defer w.attempts.Add(-1)
	if job := &lease.Run.Job; lease.Run.InFollowUp {
		// No command waits for a follow-up, and no source for its verdict.
		job.Foreground, job.EndWith = false, nil
	}
	a := &attempt{
		worker:  w,
		lease:   lease,
		journal: &journal{lease: lease, writing: w.writing, added: map[transcript.Kind]int{}, replies: map[string]int{}},
		log:     w.log.With(zap.String("run", lease.Run.ID)),
		// The profile is added once it has been read.
		job: w.cfg.complete(lease.Run.Job, profile.Profile{}),
	}
	if lease.Run.Job.Attended {
		a.journal.attendant = w.cfg.Attendant
	}
	a.budget.reset(lease.Run.Usage)
	a.sandbox = &sandbox{attempt: a}
	a.log.Info("run started", zap.Int("attempt", lease.Run.Attempts), zap.String("queue", lease.Run.Queue))
	w.cfg.Observer.RunStarted(lease.Run, lease.Reason)

	ctx, stop := context.WithCancelCause(lease.Context())
	defer stop(nil)
	defer context.AfterFunc(w.working, func() { stop(errStopped) })()
	a.ctx = ctx
	a.end(a.run(ctx))
}

// run takes the run as far as this worker can.
func (a *attempt) run(ctx context.Context) (outcome queue.Outcome, err error) {
	defer a.recoverInto(&err)
	a.events, err = a.journal.read()
	if err != nil {
		return outcome, err
	}
	for _, e := range a.events {
		a.history.apply(e)
	}
	// Even a worker that lacks what the job names records its attempt and attaches to the
	// sandbox, since it must close that when it fails the run.
	resolveErr := a.resolveJob(ctx)
	reopened := a.history.reopenings < a.lease.Run.Retries+a.lease.Run.FollowUps
	a.recordStart()
	a.recordAnswer()
	// The message that a follow-up is for must come before anything can end it.
	if reopened && a.lease.Run.InFollowUp {
		if err := a.readMail(a.record); err != nil {
			return outcome, err
		}
	}
	lost, err := a.sandbox.reattach(ctx, &a.history)
	if resolveErr == nil && !a.job.NoAgent && a.sandbox.isOpen() {
		a.notifyToolsOfAttach()
	}
	if a.history.outcome != nil {
		err = json.Unmarshal(a.history.outcome, &outcome)
		return outcome, err
	}
	if a.job.Attended && a.worker.cfg.Attendant == nil {
		return outcome, fmt.Errorf("this run needs a person, and none is with it: go on with 'drover chat --resume %s'", a.lease.Run.ID)
	}
	err = cmp.Or(resolveErr, err)
	if err == nil && a.lease.SharesBudget() {
		err = a.shareBudget()
	}
	if err == nil && lost && !a.job.RestartOnLoss {
		err, lost = a.moveHere(ctx), false
	}
	switch {
	case err != nil:
		return outcome, a.blameTakeover(err)
	case a.job.Attended:
		return a.runTurns(ctx)
	}
	return a.runUnattended(ctx, lost || a.history.mustStartOver)
}

// runUnattended does the job within its time limit. If the job asks for that, it
// starts over whenever its sandbox is lost.
func (a *attempt) runUnattended(ctx context.Context, sandboxLost bool) (queue.Outcome, error) {
	limit := time.Duration(a.job.Timeout)
	timeUp := &agent.LimitError{Limit: agent.LimitTime, Reason: fmt.Sprintf("reached the time limit of %s (the job's timeout)", limit)}
	left := limit - a.lease.Spent
	for {
		if sandboxLost {
			if err := a.startOver(); err != nil {
				return queue.Outcome{}, err
			}
			// The run gets its whole time again, so that it cannot fail for time that the loss wasted.
			left = limit
		}
		timed, cancel := context.WithTimeoutCause(ctx, left, timeUp)
		outcome, err := a.runInRepo(ctx, timed)
		cancel()
		if !errors.Is(err, errSandboxLost) || !a.job.RestartOnLoss {
			return outcome, err
		}
		sandboxLost = true
	}
}

// recoverInto turns a panic into the run's failure. It must be deferred.
func (a *attempt) recoverInto(err *error) {
	if reason := recover(); reason != nil {
		a.log.Error("run crashed", zap.Any("panic", reason), zap.Stack("stack"))
		*err = fmt.Errorf("drover crashed in this run, which is a bug: %v", reason)
	}
}

// recordStart journals the start of this attempt.
func (a *attempt) recordStart() {
	run := a.lease.Run
	startsOver := a.lease.FromStart && len(a.events) > 0 && a.history.reopenings < run.Retries+run.FollowUps
	start := transcript.Attempt{Number: run.Attempts, Worker: run.Worker, Reason: string(a.lease.Reason), Retries: run.Retries, FollowUps: run.FollowUps}
	// The store opens a chat again as it does for a retry, though nothing is tried again.
	if run.Job.Attended && a.lease.Reason == queue.ReasonRetry {
		start.Reason = transcript.ChatResumed
	}
	if clients := a.resolved.models; clients != nil {
		start.Model, start.Scripted = clients[0].Name(), clients[0].Scripted()
	}
	a.record(transcript.Event{Kind: transcript.KindAttempt, Attempt: &start})
	if startsOver {
		a.record(transcript.Event{Kind: transcript.KindRestart, Text: "retried from the start"})
	}
}

// startOver is for a job that must not go on after its sandbox is lost.
func (a *attempt) startOver() error {
	if a.history.restarts >= maxRestarts {
		return fmt.Errorf("%w, and again each of the %d times that the run started over", errSandboxLost, maxRestarts)
	}
	a.record(transcript.Event{Kind: transcript.KindRestart, Text: "the sandbox was lost, so the run starts over"})
	a.sandbox.dir = ""
	return a.sandbox.discard()
}

// record journals an event that belongs to the run, and not to one of its agents.
func (a *attempt) record(e transcript.Event) {
	a.events = append(a.events, e)
	a.history.apply(e)
	a.journal.Add(e)
}

// causeOr returns why ctx ended, or err if it has not. The cause says more than the
// error of a call that was only interrupted.
func causeOr(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

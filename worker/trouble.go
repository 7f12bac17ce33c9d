package worker

import (
	"context"
	"errors"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/blob"
	"github.com/drover-fleet/drover/internal/agent"
	"github.com/drover-fleet/drover/internal/checkpoint"
	"github.com/drover-fleet/drover/internal/host/capacity"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/repo"
	"github.com/drover-fleet/drover/internal/repo/forge"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

// This file decides whose fault a failure is. It goes by the error's type, and where that leaves
// a doubt, by a probe. A failure that it does not turn into a trouble is the job's, and fails the run.

// blame says who must change before a run can go on.
type blame int

const (
	// blameProvider has the run take a fallback, or else wait until a model is back.
	blameProvider blame = iota
	// blameWorker has it go to another worker, or else wait until one is fit.
	blameWorker
	// blameNoOne has it tried again after a delay.
	blameNoOne
)

// trouble is a failure that is not the job's fault.
type trouble struct {
	cause error
	blame blame
	// models name those that are down, with blameProvider.
	models []string
	// part is the one at fault, with blameWorker.
	part string

	// asked, if set, is the question that the run waits for. That is no one's fault, and has no end.
	asked *transcript.Event

	// onlyHandsOn says that the run may go to another worker, but does not wait for one to become fit.
	onlyHandsOn bool
	// brief says that the trouble usually passes soon, so that even a run without patience waits a while.
	brief bool
	// suspect says that the run itself may be the cause.
	suspect bool
	// wasted is the time that the failed call took.
	wasted time.Duration
}

func (t *trouble) Error() string { return t.cause.Error() }
func (t *trouble) Unwrap() error { return t.cause }

// troubleOf returns the trouble behind an error that ended an attempt, or nil if the fault is the job's.
func (a *attempt) troubleOf(err error) *trouble {
	if t, ok := errors.AsType[*trouble](err); ok {
		return t
	}
	if t := a.blameCall(a.ctx, err); t != nil {
		return t
	}
	if errors.Is(err, errFilesAway) {
		return &trouble{cause: err, blame: blameNoOne, brief: true}
	}
	return nil
}

// blameMachine is for a worker that has run out of file descriptors, processes or memory. Its
// other runs hold those, and free them as they end.
func (a *attempt) blameMachine(err error) *trouble {
	t := a.worker.fitness.markBroken(machinePart, err, capacity.CheckProcesses)
	t.brief, t.suspect = a.worker.attempts.Load() > 1, a.journal.callsFinished() > 0
	return t
}

// blameModel decides about a model call that has failed for good, after trying since began. If the run has a choice
// other than to fail, a probe tells a fault of this request from one of all requests.
func (a *attempt) blameModel(ctx context.Context, client *model.Client, err error, began time.Time, hasChoice bool) *trouble {
	w, kind := a.worker, model.TroubleOf(err)
	cause := &agent.ModelError{Err: err}
	switch {
	case capacity.Exhausted(err):
		return a.blameMachine(err)
	case kind == model.NoTrouble, kind == model.NotFound && !client.IsDefault():
		return nil
	case kind == model.NotFound, kind == model.Forbidden && !client.IsDefault():
		// Another worker's settings may be right, or its key may allow the model.
		return w.fitness.markLacking(modelPart(client), cause)
	case kind.Outage() && !hasChoice:
		return nil
	case kind.Outage() && w.outages.confirm(ctx, client, err):
		t := w.modelObstacle(client)
		if t == nil {
			t = &trouble{blame: blameNoOne} // The outage has ended already.
		}
		t.cause = cause
		return t
	case kind.Outage():
		// Only an answer to another run shows that the fault may be this one's.
		return &trouble{cause: cause, blame: blameNoOne, suspect: w.outages.answeredSince(client, began)}
	}
	part := providerPart(client.Provider())
	if kind == model.Forbidden {
		part = modelPart(client)
	}
	if (hasChoice || a.anotherIsFit(part)) && w.outages.ping(ctx, client) == nil {
		return &trouble{cause: cause, blame: blameNoOne, suspect: true}
	}
	return w.fitness.markBroken(part, cause, w.outages.probeOfKey(client))
}

// blameBackend returns the trouble behind a sandbox that could not be opened, attached to or given
// a shell, or nil if the backend works.
func (a *attempt) blameBackend(ctx context.Context, name string, err error) *trouble {
	backend, missing := a.worker.backend(name)
	switch {
	case ctx.Err() != nil:
		return nil
	case missing != nil, errors.Is(err, backends.ErrNotSetUp):
		return a.worker.fitness.markLacking(backendPart(name), err)
	case capacity.Exhausted(err):
		return a.blameMachine(err)
	case errors.Is(err, backends.ErrNoRoom):
		return &trouble{cause: err, blame: blameNoOne, brief: true}
	case capacity.CheckProcesses(ctx) != nil && ctx.Err() == nil:
		return a.blameMachine(err)
	}
	check := func(ctx context.Context) error { return backends.Check(ctx, backend) }
	if runProbe(ctx, check) == nil || ctx.Err() != nil {
		return nil
	}
	t := a.worker.fitness.markBroken(backendPart(name), err, check)
	t.suspect = a.journal.callsFinished() > 0
	return t
}

// blameOpen is blameBackend for a new sandbox. If the backend works, the fault is probably in the job's
// image or folder. It may also be one that no check finds, so a few other workers try before the run fails.
func (a *attempt) blameOpen(ctx context.Context, err error) error {
	if t := a.blameBackend(ctx, a.job.Backend, err); t != nil {
		return t
	}
	if ctx.Err() != nil || a.job.Build != nil || a.job.Scenario != nil {
		return causeOr(ctx, err)
	}
	t := a.worker.fitness.markLacking(sandboxPart(a.job), err)
	t.suspect = true
	return t
}

// blameDisk returns a trouble if the sandbox is on this worker's disk, and that is full.
func (a *attempt) blameDisk(session *backends.Session) *trouble {
	if session == nil || !session.Info().OnWorker {
		return nil
	}
	dir := session.Info().StateDir
	check := func(context.Context) error { return capacity.CheckDisk(dir) }
	err := check(a.ctx)
	if err == nil {
		return nil
	}
	t := a.worker.fitness.markBroken(backendPart(a.job.Backend), err, check)
	t.suspect = a.journal.callsFinished() > 0
	return t
}

// blameCall returns the trouble behind the error of a tool call or a stage, or nil if the agent is to deal with it.
func (a *attempt) blameCall(ctx context.Context, err error) *trouble {
	switch {
	case capacity.Exhausted(err):
		return a.blameMachine(err)
	case errors.Is(err, backends.ErrNoShell):
		return a.blameBackend(ctx, a.job.Backend, err)
	}
	return nil
}

// blameSettings is for a job that names something which this worker cannot give it.
func (a *attempt) blameSettings(ctx context.Context, err error) error {
	failed, loads := errors.AsType[*tools.LoadError](err)
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case capacity.Exhausted(err):
		return a.blameMachine(err)
	case loads:
		registry := a.worker.cfg.Tools
		return a.worker.fitness.markBroken(toolsetPart(failed.Toolset), err, func(ctx context.Context) error {
			_, err := registry.Load(ctx, []string{failed.Toolset})
			return err
		})
	}
	return a.worker.fitness.markLacking(settingsPart(err), err)
}

// blameRepo is for a failure to fetch, clone, commit or push. It passes nil through.
func (a *attempt) blameRepo(ctx context.Context, err error) error {
	dir := a.resolved.mirror.Dir()
	checkDisk := func(context.Context) error { return capacity.CheckDisk(dir) }
	switch {
	case err == nil || ctx.Err() != nil:
		return causeOr(ctx, err)
	case errors.Is(err, forge.ErrDown):
		return &trouble{cause: err, blame: blameNoOne}
	case errors.Is(err, repo.ErrNotSetUp), capacity.Exhausted(err):
		return a.blameSettings(ctx, err)
	case checkDisk(ctx) != nil:
		return a.worker.fitness.markBroken(mirrorsPart, err, checkDisk)
	case errors.Is(err, repo.ErrBlobs) && !errors.Is(err, blob.ErrFull) && !errors.Is(err, checkpoint.ErrTooLarge):
		return a.restoreError(err)
	}
	return err
}

// blameTakeover keeps what only this worker lacks, or lacks only now, from ending a run
// that another has worked on, and from destroying its sandbox.
func (a *attempt) blameTakeover(err error) error {
	takenOver := a.lease.Reason != "" && a.lease.Reason != queue.ReasonRetry && a.lease.Reason != queue.ReasonFollowUp
	hasProgress := a.history.sandbox != nil || a.lease.Run.Usage.ModelCalls > 0
	if !takenOver || !hasProgress || lostForGood(err) {
		return err
	}
	t := a.troubleOf(err)
	if t == nil {
		t = &trouble{cause: err, blame: blameNoOne}
	}
	t.onlyHandsOn, t.suspect, t.brief = false, false, true
	return t
}

// failedOnFullDisk keeps a stage that may have failed for the worker's full disk from becoming a score.
func (a *attempt) failedOnFullDisk() error {
	if !a.job.RestartOnLoss {
		return nil
	}
	session, _ := a.sandbox.current()
	t := a.blameDisk(session)
	if t == nil {
		return nil
	}
	t.suspect = true
	a.startsOver.Store(true)
	return t
}

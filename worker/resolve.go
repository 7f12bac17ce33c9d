package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/harness"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/repo"
	"github.com/drover-fleet/drover/internal/repo/forge"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
)

// resolvedJob holds what a job's names stand for on this worker.
type resolvedJob struct {
	profile queue.Choices
	// models has the job's own, and then its fallbacks. It and tools are nil for a job without an agent.
	models []*model.Client
	tools  *tools.Set
	// harness is nil for drover's own agent.
	harness *harness.Entry
	// mirror is nil for a job without a repository, and forge for one without a pull request.
	mirror *repo.Mirror
	forge  *forge.Client
	// judges are the models that judge the job's goal, if it has one.
	judges []*model.Client
	// variables hold secrets, and go nowhere but into the sandbox.
	variables map[string]string
}

// resolveJob fills in the job's defaults, finds its model and tools, and checks that
// this worker may run it. It sets the attempt's job even if it fails.
func (a *attempt) resolveJob(ctx context.Context) error {
	p, err := a.readProfile(ctx)
	a.job = a.worker.cfg.complete(a.lease.Run.Job, p)
	if err := cmp.Or(err, permitCommands(a.lease.Run.Job, p)); err != nil {
		return err
	}
	a.resolved.profile = p.Choices()
	// A run with a clone needs only its turn in the workspace, and a follow-up may find that removed.
	if a.job.Repo != "" || a.lease.Workspace == "" {
		a.job.Workspace, a.lease.Workspace = "", ""
	}
	if a.job.Timezone != "" {
		a.zone, err = time.LoadLocation(a.job.Timezone)
		if err != nil {
			return err
		}
	}
	return a.blameSettings(ctx, a.resolveOnWorker(ctx))
}

// resolveOnWorker finds all that depends on the worker's own settings.
func (a *attempt) resolveOnWorker(ctx context.Context) error {
	backend, err := a.worker.backend(a.job.Backend)
	if err != nil {
		return err
	}
	if err := a.resolveVariables(); err != nil {
		return err
	}
	if !a.job.NoAgent {
		if err := a.resolveAgent(ctx); err != nil {
			return err
		}
	}
	if err := a.openRepo(); err != nil {
		return err
	}
	return backends.Permit(backend, a.sandbox.spec())
}

// readProfile waits through an outage of Redis, but not for a profile that does not exist.
func (a *attempt) readProfile(ctx context.Context) (profile.Profile, error) {
	var p profile.Profile
	var notFound error
	err := a.lease.Persist(ctx, func() (err error) {
		p, err = a.worker.profiles.Get(ctx, a.lease.Run.Job.Profile)
		if errors.Is(err, profile.ErrNotFound) {
			notFound = err
			return nil
		}
		return err
	})
	return p, errors.Join(err, notFound)
}

func (a *attempt) resolveAgent(ctx context.Context) error {
	w, job := a.worker, &a.job
	if err := a.resolveHarness(); err != nil {
		return err
	}
	set, err := w.loadTools(ctx, job)
	if err != nil {
		return err
	}
	for _, cause := range set.Skipped() {
		w.log.Warn("a run goes without a toolset", zap.Error(cause))
	}
	client, err := w.models.Client(job.Provider, job.Model)
	if err != nil {
		return err
	}
	sampling := model.Sampling{Effort: job.Reasoning, Temperature: job.Temperature, TopP: job.TopP, Seed: job.ModelSeed}
	a.resolved.tools = a.withClarify(ctx, set)
	for _, usable := range w.withFallbacks(job, client) {
		// A fallback without a price could not be kept to the run's budgets.
		if usable == client || a.checkBudgets(usable) == nil {
			a.resolved.models = append(a.resolved.models, usable.With(sampling))
		}
	}
	return cmp.Or(a.checkBudgets(client), a.resolveJudge())
}

func (w *Worker) backend(name string) (backends.Backend, error) {
	backend, ok := w.cfg.Backends[name]
	if !ok {
		return nil, fmt.Errorf("this worker has no backend %.80q, or worker.backends leaves it out: %s", name, suggest.Choices(name, slices.Sorted(maps.Keys(w.cfg.Backends))))
	}
	return backend, nil
}

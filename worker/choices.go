package worker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
)

// Choices are the parts of a job that a worker can fill in or override. A field
// with its zero value makes no choice.
type Choices struct {
	Provider, Model string
	Toolsets        []string
	Backend, Cwd    string
	MaxSteps        int
	Timeout         time.Duration
	Budget          queue.Budget
	// Images holds an image for each backend that takes one, by the backend's name.
	Images    map[string]string
	Resources backends.Resources
	// Options holds the rest, such as the temperature and the system prompt.
	queue.Options
}

// builtInChoices apply where neither the job nor the worker has chosen.
var builtInChoices = queue.Choices{
	MaxSteps: 100, Timeout: queue.Duration(2 * time.Hour),
	Options: queue.Options{Patience: new(queue.Duration(12 * time.Hour)), CheckRounds: new(3)},
}

// onBackend returns the choices in a job's form, with the image for one backend.
func (c Choices) onBackend(backend string) queue.Choices {
	return queue.Choices{
		Provider: c.Provider, Model: c.Model, Toolsets: c.Toolsets,
		Backend: c.Backend, Image: c.Images[backend], Cwd: c.Cwd, Resources: queue.Resources(c.Resources),
		MaxSteps: c.MaxSteps, Timeout: queue.Duration(c.Timeout), Budget: c.Budget, Options: c.Options,
	}
}

// checkChoices refuses options that no job would be allowed to have.
func (cfg *Config) checkChoices() error {
	if err := fields.Of(&cfg.Defaults.Options).Check(); err != nil {
		return fmt.Errorf("the worker's defaults: %w", err)
	}
	if err := fields.Of(&cfg.Locked.Options).Check(); err != nil {
		return fmt.Errorf("the worker's locked choices: %w", err)
	}
	return nil
}

// complete returns the job as this worker runs it. The strongest choice comes from
// the worker's locks, then the job, then its profile, then the worker's defaults.
func (cfg *Config) complete(job queue.Job, p profile.Profile) queue.Job {
	return cfg.merge(cfg.confine(job, p), p)
}

func (cfg *Config) merge(job queue.Job, p profile.Profile) queue.Job {
	defaults, ofProfile := cfg.Defaults, profile.ChoicesFor(p, job)
	// Another agent brings a shell of its own, so a job whose toolsets are limited gets one only by naming it.
	if len(job.OnlyToolsets) > 0 {
		defaults.Harness, defaults.HarnessCommand = "", ""
	}
	if job.Workspace != "" || job.FreshFolder || job.Repo+ofProfile.Repo != "" {
		defaults.Cwd = "" // The job has chosen its folder in another way.
	}
	ofSource := queue.Choices{Toolsets: cfg.SourceToolsets[job.Source]}
	if job.Foreground {
		defaults.Patience = new(queue.Duration(0))
	}
	onBackend := func(backend string) queue.Choices {
		return cfg.Locked.onBackend(backend).Or(job.Choices(), ofProfile, ofSource, defaults.onBackend(backend), builtInChoices)
	}
	// The worker's images depend on the backend, so a first merge finds that.
	job = job.With(onBackend(onBackend("").Backend))

	job.Profile = p.Name
	job.Instructions = strings.TrimSpace(p.Instructions + "\n\n" + job.Instructions)
	job.Toolsets = slices.Concat(job.Toolsets, job.AddToolsets)
	if len(job.Skills) > 0 {
		job.Toolsets = append(job.Toolsets, skillsToolset)
	}
	return job
}

package worker

import (
	"slices"

	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
)

// confine returns a submitter's job with no other backend, and no more toolsets, secrets or budget, than its profile
// has on this worker. The fleet has refused what was asked for outright. But only a worker knows its own defaults,
// the profile may have changed since, and a review or a planned card takes choices over from another profile.
func (cfg *Config) confine(job queue.Job, p profile.Profile) queue.Job {
	if job.Submitter == nil {
		return job
	}
	job.Backend = ""
	plain := job
	plain.Toolsets, plain.Skills, plain.Secrets, plain.Budget = nil, nil, nil, queue.Budget{}
	most := cfg.merge(plain, p)

	job.Budget = queue.Inheritance{Limits: queue.Choices{Budget: most.Budget}}.Bound(job.Choices(), queue.Choices{}).Budget
	job.Secrets = slices.DeleteFunc(slices.Clone(job.Secrets), func(name string) bool { return !slices.Contains(most.Secrets, name) })
	allowed := cfg.Tools.WithIncluded(most.Toolsets)
	job.DenyToolsets = slices.Clone(job.DenyToolsets)
	for _, name := range cfg.Tools.Names() {
		if toolset, _ := cfg.Tools.Lookup(name); !toolset.IsPreset() && !slices.Contains(allowed, name) {
			job.DenyToolsets = append(job.DenyToolsets, name)
		}
	}
	return job
}

// permitCommands refuses a submitter's job that brings a command or a folder which its profile does not grant today.
// So taking a grant away also stops the cron jobs and cards that were made with it.
func permitCommands(job queue.Job, p profile.Profile) error {
	if job.Submitter == nil {
		return nil
	}
	brought := queue.Job{Creator: job.Creator}
	fields.Copy(&brought, &job, []string{"cwd", "script", "check_command", "harness", "harness_command"})
	return p.Permit(brought)
}

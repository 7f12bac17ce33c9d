package fleet

import (
	"cmp"
	"context"
	"slices"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

func cronFieldsOf(spec cron.Spec) client.CronFields {
	return client.CronFields{
		Schedule: spec.Schedule, Prompt: spec.Prompt, Name: spec.Name, Timezone: spec.Timezone,
		Repeat: spec.Repeat, Retries: spec.Retries, Overlap: spec.Overlap, Missed: spec.Missed,
		Deliver: spec.Deliver, ContextFrom: spec.ContextFrom, Script: spec.Script, NoAgent: spec.NoAgent, Reporting: spec.Reporting,
		Choices: spec.Choices(),
	}
}

func specOf(f client.CronFields) cron.Spec {
	return cron.Spec{
		Schedule: f.Schedule, Prompt: f.Prompt, Name: f.Name, Timezone: f.Timezone,
		Repeat: f.Repeat, Retries: f.Retries, Overlap: f.Overlap, Missed: f.Missed,
		Deliver: f.Deliver, ContextFrom: f.ContextFrom, Script: f.Script, NoAgent: f.NoAgent, Reporting: f.Reporting,
	}.With(f.Choices)
}

// withNextRuns adds what only the store can work out, since it knows what a schedule counts from.
func withNextRuns(job cron.Job, err error) (client.CronJob, error) {
	const shown = 3
	return client.CronJob{Job: job, NextRuns: job.Upcoming(shown)}, err
}

// CreateCronJob stores a job, and schedules it.
func (l *Local) CreateCronJob(ctx context.Context, in client.CronRequest) (none client.CronJob, err error) {
	in.Choices = in.Canonical()
	creator := l.creator(ctx)
	if err := cmp.Or(l.Permit(ctx, queue.Job{Creator: creator}.With(in.Choices)), l.permitScript(ctx, creator, in.Profile, in.Script)); err != nil {
		return none, err
	}
	if err := l.CheckChoices(ctx, queue.SourceCron, in.Choices, queue.Choices{}); err != nil {
		return none, err
	}
	if in.Deliver, err = l.ResolveTargets(ctx, in.Deliver...); err != nil {
		return none, err
	}
	spec := specOf(in.CronFields)
	spec.Creator = creator
	if in.Key == "" {
		job, err := l.jobs.Create(ctx, spec)
		l.warnOfName(ctx, job, err)
		return withNextRuns(job, l.record(ctx, err, "cron.create", job.ID, job.Name))
	}
	job, err := l.jobs.CreateOnce(ctx, creator.OwnKey(in.Key), spec)
	l.warnOfName(ctx, job, err)
	if l.record(ctx, err, "cron.create", job.ID, job.Name) != nil {
		return none, err
	}
	if spec, err = l.jobs.AsStored(ctx, job, spec); err != nil {
		return none, err
	}
	if job.Prompt != spec.Prompt {
		// The name may only follow from the prompt, which is the difference to report.
		spec.Name = job.Name
	}
	return withNextRuns(job, checkRepeat(job.ID, cronFieldsOf(job.Spec), cronFieldsOf(spec)))
}

// EditCronJob changes the fields that the patch names.
func (l *Local) EditCronJob(ctx context.Context, ref string, patch client.Patch[client.CronEdit]) (client.CronJob, error) {
	patch.Values.Choices = patch.Values.Canonical()
	var given client.CronEdit
	patch.Apply(&given)
	job, err := l.jobs.Update(ctx, ref, func(spec *cron.Spec) (err error) {
		if err := l.mayChange(ctx, ref, spec.Creator, spec.Profile); err != nil {
			return err
		}
		changed := cronFieldsOf(*spec)
		patch.Apply(&changed)
		if changed.Skills, err = editSkills(changed.Skills, given.AddSkills, given.RemoveSkills); err != nil {
			return err
		}
		named := given.Choices
		named.Skills = slices.Concat(given.Skills, given.AddSkills)
		if err := l.permitChange(ctx, spec.Profile, queue.Job{Creator: spec.Creator}.With(changed.Choices), named); err != nil {
			return err
		}
		if err := l.permitScript(ctx, spec.Creator, changed.Profile, changed.Script); err != nil {
			return err
		}
		if err := l.CheckChoices(ctx, queue.SourceCron, named, changed.Choices); err != nil {
			return err
		}
		// Targets that stay are not checked again, since the scheduler that knows them may be down.
		if !slices.Equal(changed.Deliver, spec.Deliver) {
			if changed.Deliver, err = l.ResolveTargets(ctx, changed.Deliver...); err != nil {
				return err
			}
		}
		// Only another budget ends the spending from a creator's.
		spendsFrom, creator := spec.With(changed.Choices).SpendsFrom, spec.Creator
		*spec = specOf(changed)
		spec.SpendsFrom, spec.Creator = spendsFrom, creator
		return nil
	})
	if slices.Contains(patch.Fields, "name") {
		l.warnOfName(ctx, job, err)
	}
	return withNextRuns(job, l.record(ctx, err, "cron.edit", job.ID, patch.Fields...))
}

func (l *Local) permitScript(ctx context.Context, c queue.Creator, profile string, script *cron.Script) error {
	if script == nil {
		return nil
	}
	return l.Permit(ctx, queue.Job{Creator: c, Profile: profile, Script: &queue.Stage{}})
}

// changeCronJob makes a change that whoever asks may make, and records it.
func (l *Local) changeCronJob(ctx context.Context, action, ref string, change func(context.Context, string) (cron.Job, error)) (cron.Job, error) {
	id, err := l.ownCronJob(ctx, ref)
	if err != nil {
		return cron.Job{}, err
	}
	job, err := change(ctx, id)
	return job, l.record(ctx, err, action, job.ID, job.Name)
}

// ownCronJob returns the id of a job that whoever asks may change. The change must use that, since a name can pass to another job.
func (l *Local) ownCronJob(ctx context.Context, ref string) (string, error) {
	job, err := l.jobs.Get(ctx, ref)
	if err != nil {
		return "", err
	}
	return job.ID, l.mayChange(ctx, job.ID, job.Creator, job.Profile)
}

// warnOfName warns if a job that was stored without an error has another's name.
func (l *Local) warnOfName(ctx context.Context, job cron.Job, err error) {
	if err != nil {
		return
	}
	if text := l.jobs.NameWarning(ctx, job); text != "" {
		warning.Sendf(ctx, "%s", text)
	}
}

func editSkills(skills, add, remove queue.Names) (queue.Names, error) {
	skills = slices.Clone(skills)
	for _, name := range queue.ParseNames(remove...) {
		at := slices.Index(skills, name)
		if at < 0 {
			return nil, invalidf("the job loads no skill %.80q: 'drover cron show' lists those that it does", name)
		}
		skills = slices.Delete(skills, at, at+1)
	}
	for _, name := range queue.ParseNames(add...) {
		if !slices.Contains(skills, name) {
			skills = append(skills, name)
		}
	}
	return skills, nil
}

// CronJob returns one job.
func (l *Local) CronJob(ctx context.Context, ref string) (client.CronJob, error) {
	return withNextRuns(l.jobs.Get(ctx, ref))
}

// CronJobs returns a page of jobs, the oldest first.
func (l *Local) CronJobs(ctx context.Context, p client.Page) (jobs []client.CronJob, next string, err error) {
	stored, next, err := l.jobs.Page(ctx, p.Cursor, p.Size())
	jobs = make([]client.CronJob, len(stored))
	for i, job := range stored {
		jobs[i], _ = withNextRuns(job, nil)
	}
	return jobs, next, err
}

// RemoveCronJob deletes a job, its history and its workspace.
func (l *Local) RemoveCronJob(ctx context.Context, ref string) (client.CronJob, error) {
	job, err := l.changeCronJob(ctx, "cron.remove", ref, l.jobs.Remove)
	return client.CronJob{Job: job}, err
}

// PauseCronJob keeps a job from firing.
func (l *Local) PauseCronJob(ctx context.Context, ref string) (client.CronJob, error) {
	return withNextRuns(l.changeCronJob(ctx, "cron.pause", ref, l.jobs.Pause))
}

// ResumeCronJob has a paused job fire again.
func (l *Local) ResumeCronJob(ctx context.Context, ref string) (client.CronJob, error) {
	return withNextRuns(l.changeCronJob(ctx, "cron.resume", ref, l.jobs.Resume))
}

// TriggerCronJob starts a run of a job now.
func (l *Local) TriggerCronJob(ctx context.Context, ref string, in client.TriggerRequest) (queue.Run, error) {
	id, err := l.ownCronJob(ctx, ref)
	if err != nil {
		return queue.Run{}, err
	}
	run, err := l.jobs.TriggerOnce(ctx, l.creator(ctx).OwnKey(in.Key), id)
	return run, l.record(ctx, err, "cron.run", id, run.ID)
}

// CronHistory returns what became of a job's due times, or of every job's.
func (l *Local) CronHistory(ctx context.Context, ref string, q client.HistoryQuery) ([]cron.Entry, error) {
	return l.jobs.History(ctx, ref, q.Limit)
}

// FireDueCronJobs does once what a scheduler does by itself.
func (l *Local) FireDueCronJobs(ctx context.Context) error { return l.jobs.FireDue(ctx) }

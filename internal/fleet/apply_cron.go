package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/fleet/fleetfile"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/text/randid"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// cronPlan is the part of a plan that is about cron jobs.
type cronPlan struct {
	*applyPlan
	now time.Time
	// matches has, for each entry of the file, its stored job, or a job with only a new id.
	matches []cron.Job
	// labels are what the file calls each job, by id. ids are those of the jobs that stay, by folded label.
	labels, ids map[string]string
}

func (p *applyPlan) planCronJobs(ctx context.Context) (err error) {
	c := &cronPlan{applyPlan: p, labels: map[string]string{}, ids: map[string]string{}}
	if c.now, err = p.runs.Redis().Time(ctx).Result(); err != nil {
		return err
	}
	unlisted, err := c.match()
	if err != nil {
		return err
	}
	namesakes := map[string]int{}
	for _, job := range unlisted {
		c.labels[job.ID] = job.ID
		namesakes[foldName(job.Name)]++
	}
	for _, job := range unlisted {
		if p.prunes(ctx, fleetfile.Cron) {
			c.planRemoval(job)
		} else if err := c.keep(ctx, job, namesakes[foldName(job.Name)] > 1); err != nil {
			return err
		}
	}
	for i, entry := range p.file.Cron {
		if err := c.planJob(ctx, p.source.Entry(fleetfile.Cron, i), entry, c.matches[i]); err != nil {
			return err
		}
	}
	return nil
}

// match pairs entries with the stored jobs of their names, and returns the jobs that are left.
// Among several of one name, those that are the same go together, and the rest by their order.
func (c *cronPlan) match() (unlisted []cron.Job, err error) {
	free, names, open := map[string][]cron.Job{}, listed{}, map[string][]int{}
	for _, job := range c.stored.jobs {
		free[foldName(job.Name)] = append(free[foldName(job.Name)], job)
	}
	c.matches = make([]cron.Job, len(c.file.Cron))
	for i, entry := range c.file.Cron {
		name, label := foldName(entry.Name), foldName(entry.Label())
		if name == "" {
			label = ""
		}
		if err := names.add(c.source.Entry(fleetfile.Cron, i), label, "rename one, or give it a number of its own, as in 'number: 2'"); err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(free[name], func(job cron.Job) bool { return c.isSame(job, entry) }); at >= 0 {
			c.matches[i] = free[name][at]
			free[name] = slices.Delete(free[name], at, at+1)
		} else {
			open[name] = append(open[name], i)
		}
	}
	for i, entry := range c.file.Cron {
		switch name := foldName(entry.Name); {
		case c.matches[i].ID != "":
		case len(free[name]) > len(open[name]):
			return nil, invalidf("%s: several cron jobs are named %.100q, such as %s and %s, and this entry could be either: rename or remove one with 'drover cron'",
				c.source.Entry(fleetfile.Cron, i).At("name"), entry.Name, free[name][0].ID, free[name][1].ID)
		case len(free[name]) > 0:
			c.matches[i], free[name], open[name] = free[name][0], free[name][1:], open[name][1:]
		default:
			c.matches[i] = cron.Job{ID: randid.Hex(12)}
		}
		c.labels[c.matches[i].ID], c.ids[foldName(entry.Label())] = entry.Label(), c.matches[i].ID
	}
	return slices.DeleteFunc(slices.Clone(c.stored.jobs), func(job cron.Job) bool { return c.labels[job.ID] != "" }), nil
}

// isSame passes over the context, whose labels are not known yet.
func (c *cronPlan) isSame(job cron.Job, entry fleetfile.CronJob) bool {
	defined, err := job.Defined(specOf(entry.CronFields), entry.State, c.now)
	return err == nil && fleetfile.Entry(cronEntry(defined, 0, nil)) == fleetfile.Entry(cronEntry(job, 0, nil))
}

// keep lets the file's jobs take context from one that it does not list, by its id, or by a name that only it has.
func (c *cronPlan) keep(ctx context.Context, job cron.Job, sharesName bool) error {
	name := foldName(job.Name)
	c.ids[job.ID] = job.ID
	if c.ids[name] == "" && !sharesName {
		c.ids[name], c.labels[job.ID] = job.ID, job.Name
	}
	return c.checkKept(ctx, fmt.Sprintf("cron job %s (%s)", job.ID, job.Name), queue.SourceCron, job.Choices())
}

func (c *cronPlan) planRemoval(job cron.Job) {
	c.remove("cron job", job.Name, "which is "+job.ID+", with its history and its workspace", cronEntry(job, 0, c.labels), func(ctx context.Context) error {
		_, err := c.RemoveCronJob(ctx, job.ID)
		return err
	})
}

func (c *cronPlan) planJob(ctx context.Context, at fleetfile.Place, entry fleetfile.CronJob, stored cron.Job) error {
	entry.Choices = entry.Canonical()
	if _, err := cron.ParseSchedule("@daily", entry.Timezone, c.now); err != nil {
		return refuseAt(at, "timezone", err)
	}
	// A time that has passed is no error, or a file would go bad as it ages.
	if _, err := cron.ParseSchedule(entry.Schedule, entry.Timezone, time.Unix(0, 0)); err != nil {
		return refuseAt(at, "schedule", err)
	}
	var job cron.Job
	var spec cron.Spec
	err := checkEntry(ctx, at, entry, func(ctx context.Context, entry fleetfile.CronJob) (err error) {
		if spec, err = c.specFor(ctx, entry, stored); err != nil {
			return err
		}
		job, err = stored.Defined(spec, entry.State, c.now)
		return err
	})
	if err != nil {
		return err
	}
	if job.State == cron.Completed && entry.State != cron.Completed && stored.State != cron.Completed {
		warning.Sendf(ctx, "%s: the job %s has no time left to fire, so it is completed", at.At("schedule"), entry.Label())
	}
	exists := stored.State != ""
	before, after := cronEntry(stored, entry.Number, c.labels), cronEntry(job, entry.Number, c.labels)
	changed := differing(before, after)
	if len(changed) > 0 {
		c.features = append(c.features, spec.Requires()...)
	}
	c.write("cron job", entry.Label(), ifExists(before, exists), after, func(ctx context.Context) error {
		spec.Creator = cmp.Or(stored.Creator, c.creator(ctx))
		job, err := c.jobs.Define(ctx, stored.ID, spec, entry.State)
		if exists {
			return c.record(ctx, err, "cron.edit", job.ID, changed...)
		}
		return c.record(ctx, err, "cron.create", job.ID, job.Name)
	})
	return nil
}

// specFor checks the names in an entry, and returns it with them as they are stored.
func (c *cronPlan) specFor(ctx context.Context, entry fleetfile.CronJob, stored cron.Job) (spec cron.Spec, err error) {
	spec = specOf(entry.CronFields)
	spec.ContextFrom = nil
	for _, label := range entry.ContextFrom {
		id := c.ids[foldName(label)]
		if id == "" {
			return spec, invalidf("there is no one job %.100q to take context from, in the file or among those that stay: correct the name", label)
		}
		if !slices.Contains(spec.ContextFrom, id) {
			spec.ContextFrom = append(spec.ContextFrom, id)
		}
	}
	if spec.Deliver, err = c.resolveChangedTargets(ctx, stored.Deliver, spec.Deliver); err != nil {
		return spec, err
	}
	if err := c.permitEntry(stored, spec); err != nil {
		return spec, err
	}
	return spec, c.checkJobChoices(ctx, queue.SourceCron, stored.Choices().Canonical(), entry.Choices)
}

// permitEntry holds a change to a submitter's job to its profile, as the file leaves that.
func (c *cronPlan) permitEntry(stored cron.Job, spec cron.Spec) error {
	if stored.Submitter == nil {
		return nil
	}
	p, err := c.profileAfter(spec.Profile)
	if err != nil {
		return err
	}
	given, moved := spec.Choices(), p.Name != profile.Canonical(stored.Profile)
	if !moved {
		given = only(given, differing(stored.Choices().Canonical(), given)...)
	}
	job := queue.Job{Creator: stored.Creator}.With(given)
	if spec.Script != nil && (moved || stored.Script == nil || *spec.Script != *stored.Script) {
		job.Script = &queue.Stage{}
	}
	return c.permitIn(p, job)
}

// resolveChangedTargets does not check targets that stay, since the scheduler that knows them may be down.
func (p *applyPlan) resolveChangedTargets(ctx context.Context, before, after []string) ([]string, error) {
	if slices.Equal(before, after) {
		return after, nil
	}
	return p.ResolveTargets(ctx, after...)
}

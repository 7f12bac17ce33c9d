package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/fleet/fleetfile"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// Definitions are the operations on all of a fleet's profiles, cron jobs, webhooks and skills at once.
type Definitions interface {
	Apply(ctx context.Context, in client.ApplyRequest) (client.Applied, error)
	Export(ctx context.Context) (client.Exported, error)
}

// definitions are what a fleet is set up with.
type definitions struct {
	profiles []client.Profile
	skills   []fleetfile.Skill
	// jobs are by name, and then the oldest first.
	jobs     []cron.Job
	webhooks []client.Webhook
}

func (l *Local) readDefinitions(ctx context.Context) (d definitions, err error) {
	if d.profiles, err = l.profiles.List(ctx); err != nil {
		return d, err
	}
	for i, p := range d.profiles {
		d.profiles[i] = canonicalProfile(p)
		infos, err := l.skills.List(ctx, p.Name)
		if err != nil {
			return d, err
		}
		for _, info := range infos {
			skill, err := l.skills.Get(ctx, p.Name, info.Name)
			if err != nil {
				return d, err
			}
			d.skills = append(d.skills, skillEntry(p.Name, info.Name, FolderOf(skill)))
		}
	}
	if d.jobs, err = l.jobs.List(ctx); err != nil {
		return d, err
	}
	slices.SortStableFunc(d.jobs, func(a, b cron.Job) int { return cmp.Compare(foldName(a.Name), foldName(b.Name)) })
	d.webhooks, err = l.webhooks().List(ctx)
	return d, err
}

// Export returns the file from which Apply makes the same fleet.
func (l *Local) Export(ctx context.Context) (client.Exported, error) {
	d, err := l.readDefinitions(ctx)
	if err != nil {
		return client.Exported{}, err
	}
	file := fleetfile.File{Profiles: slices.DeleteFunc(d.profiles, isEmptyDefault), Skills: d.skills, Webhooks: d.webhooks}
	numbers, labels := numberJobs(d.jobs)
	for i, job := range d.jobs {
		file.Cron = append(file.Cron, cronEntry(job, numbers[i], labels))
	}
	if at := slices.IndexFunc(d.jobs, func(job cron.Job) bool { return job.Submitter != nil }); at >= 0 {
		warning.Sendf(ctx, "the export has submitters' cron jobs, such as %s of %s: one that 'drover apply' creates anew is an admin's, and no longer kept to its profile", d.jobs[at].ID, d.jobs[at].CreatedBy)
	}
	const name = "the export"
	content := fleetfile.Write(file)
	if err := CheckFileForSecrets(name, content, l.cfg.Secrets()); err != nil {
		warning.Sendf(ctx, "%v", err)
	}
	if len(content) > fleetfile.MaxBytes {
		warning.Sendf(ctx, "%s is over the %d MB that 'drover apply' takes: split it", name, fleetfile.MaxBytes>>20)
	}
	return client.Exported{Content: content}, nil
}

// isEmptyDefault reports whether this is the profile that every fleet starts with.
func isEmptyDefault(p client.Profile) bool {
	return p.Name == profile.Default && len(fields.Of(&p).Set()) == 1
}

func canonicalProfile(p client.Profile) client.Profile {
	choices := p.Choices().Canonical()
	fields.Copy(&p, &choices, fields.Of(&p).Names())
	p.Name = profile.Canonical(p.Name)
	return p
}

func skillEntry(owner, name string, folder client.SkillFolder) fleetfile.Skill {
	entry := fleetfile.Skill{Name: name, Profile: owner, Category: folder.Category, Files: map[string]fleetfile.SkillFile{}}
	for path, file := range folder.Files {
		entry.Files[path] = fleetfile.NewSkillFile(file)
	}
	return entry
}

// foldName returns a cron job's name in the form in which two are the same.
func foldName(name string) string { return strings.ToLower(strings.Join(strings.Fields(name), " ")) }

// numberJobs gives each job that has an earlier one's name a number, and returns every job's label, by id.
func numberJobs(jobs []cron.Job) (numbers []int, labels map[string]string) {
	taken, last := map[string]bool{}, map[string]int{}
	for _, job := range jobs {
		taken[foldName(job.Name)] = true
	}
	labels = map[string]string{}
	for _, job := range jobs {
		name, entry := foldName(job.Name), fleetfile.CronJob{CronFields: client.CronFields{Name: job.Name}}
		entry.Number = last[name] + 1
		// Another job's own name may look like a label.
		for entry.Number > 1 && taken[foldName(entry.Label())] {
			entry.Number++
		}
		last[name], labels[job.ID], numbers = entry.Number, entry.Label(), append(numbers, entry.Number)
	}
	return numbers, labels
}

// cronEntry returns a job as a file has it: without its defaults, and without context from jobs that are gone.
func cronEntry(job cron.Job, number int, labels map[string]string) fleetfile.CronJob {
	entry := fleetfile.CronJob{Number: unless(number, 1), State: unless(job.State, cron.Scheduled), CronFields: cronFieldsOf(job.Spec)}
	entry.Schedule, entry.Choices, entry.ContextFrom = job.FixedSchedule(), entry.Canonical(), nil
	entry.Timezone, entry.Overlap, entry.Missed = unless(job.Timezone, "UTC"), unless(job.Overlap, cron.OverlapSkip), unless(job.Missed, cron.MissedCatchUp)
	for _, id := range job.ContextFrom {
		if label, exists := labels[id]; exists {
			entry.ContextFrom = append(entry.ContextFrom, label)
		}
	}
	return entry
}

// unless returns the value, or zero in place of the default.
func unless[T comparable](value, usual T) (none T) {
	if value == usual {
		return none
	}
	return value
}

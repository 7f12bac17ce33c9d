package fleet

import (
	"cmp"
	"context"
	"slices"

	"github.com/drover-fleet/drover/internal/api/actor"
	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// The server keeps each role to its routes. The rules here keep a submitter to its own work, and that work within its profile.

// Permit refuses a submitter's job that asks for more than its profile sets or grants.
func (l *Local) Permit(ctx context.Context, job queue.Job) error {
	if job.Submitter == nil {
		return nil
	}
	// This comes first, so that leaving the profile out gets the list of those to choose from.
	if err := job.MayUse(profile.Canonical(job.Profile)); err != nil {
		return err
	}
	p, err := l.profiles.Get(ctx, job.Profile)
	if err != nil {
		return asInvalid(err)
	}
	return l.permitIn(p, job)
}

func (l *Local) permitIn(p profile.Profile, job queue.Job) error {
	if len(job.Toolsets)+len(job.Skills) > 0 {
		registry, err := l.cfg.Toolsets()
		if err != nil {
			return invalidf("%w", err)
		}
		p.Toolsets = registry.WithIncluded(p.Toolsets)
	}
	if slices.Contains([]string{queue.DefaultQueue, cron.Queue, kanban.Queue, batch.Queue}, job.Queue) {
		job.Queue = ""
	}
	return p.Permit(job)
}

// permitChange is Permit for stored work, whose job would become after. Only the given
// choices are judged, unless the work moves to another profile, which must allow them all.
func (l *Local) permitChange(ctx context.Context, before string, after queue.Job, given queue.Choices) error {
	if profile.Canonical(before) == profile.Canonical(after.Profile) {
		given.Profile = after.Profile
		after = queue.Job{Creator: after.Creator}.With(given)
	}
	return l.Permit(ctx, after)
}

// permitCard is Permit for a card that a person gives to an assignee.
func (l *Local) permitCard(ctx context.Context, assignee string, terms kanban.Terms) error {
	job := queue.Job{Creator: terms.Job.Creator}.With(terms.Job.Choices())
	job.Profile = assignee
	if err := l.Permit(ctx, job); err != nil || job.Submitter == nil {
		return err
	}
	p, err := l.profiles.Get(ctx, assignee)
	if err != nil {
		return err
	}
	return terms.PermitFor(p)
}

// permitReviewer refuses a reviewer whose profile the card's creator may not use. No name is no reviewer.
func permitReviewer(owner queue.Creator, name string) error {
	if name == "" {
		return nil
	}
	return owner.MayUse(profile.Canonical(name))
}

// mayChange refuses a submitter the work of others, and its own in a profile that it no longer has.
func (l *Local) mayChange(ctx context.Context, id string, owner queue.Creator, profileName string) error {
	return l.creator(ctx).MayChangeIn(profile.Canonical(profileName), id, owner)
}

func (l *Local) isSubmitter(ctx context.Context) bool { return l.actorOf(ctx).Role == actor.Submitter }

// mayChangeRun reads the run only for a submitter.
func (l *Local) mayChangeRun(ctx context.Context, id string) error {
	if !l.isSubmitter(ctx) {
		return nil
	}
	run, err := l.runs.Get(ctx, id)
	if err != nil {
		return err
	}
	return l.mayChange(ctx, run.ID, run.Job.Creator, run.Job.Profile)
}

// author returns the name that signs a comment, a message or an answer. The holder of a named token cannot choose another.
func (l *Local) author(ctx context.Context, given string) string {
	if name := l.actorOf(ctx).Name; actor.IsTokenName(name) {
		return name
	}
	return cmp.Or(given, actor.SharedToken)
}

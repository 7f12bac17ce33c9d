package cron

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// longAgo is the start from which a single time that has passed can still be read.
var longAgo = time.Unix(0, 0)

// Define gives the job of that id a spec and a state, and creates it if there is none.
// ContextFrom holds ids, also of jobs that come later.
//
// Plumbing: 'drover apply' stores its jobs with it.
func (s *Store) Define(ctx context.Context, id string, spec Spec, state State) (Job, error) {
	job, err := s.change(ctx, id, func(job *Job, now time.Time) (err error) {
		*job, err = job.Defined(spec, state, now)
		return err
	})
	if !errors.Is(err, ErrNotFound) {
		return job, err
	}
	now, err := s.redis.Time(ctx).Result()
	if err != nil {
		return job, fmt.Errorf("store the cron job: %w", err)
	}
	job, err = Job{ID: id, CreatedAt: now.UTC()}.Defined(spec, state, now)
	if err == nil {
		_, err = s.save(ctx, job)
	}
	return job, err
}

// Defined returns the job as Define would store it now. A schedule that stays the same keeps its
// phase, and does not start again once it is completed. A single time that has passed completes the job.
//
// Plumbing: 'drover apply' checks and compares its jobs with it.
func (j Job) Defined(spec Spec, state State, now time.Time) (Job, error) {
	before := j
	j.Spec = spec
	unchanged := before.hasSchedule(spec)
	if unchanged {
		j.Schedule, j.Timezone = before.Schedule, before.Timezone
	} else {
		j.start = now
		if _, err := j.schedule(); err != nil {
			j.start = longAgo
		}
		if before.State == Completed {
			j.Fired = 0
		}
	}
	schedule, err := j.normalize()
	if err != nil {
		return j, err
	}
	next := schedule.Next(now).UTC()
	switch {
	case state == Completed && !schedule.once() && j.Repeat == 0 && !next.IsZero():
		return j, invalidf("a job that repeats without a limit is never completed: make its state paused")
	case state == Completed:
		j.Fired = max(j.Fired, j.Repeat)
		j.dueAt(time.Time{})
	case unchanged && before.State == Completed && (next.IsZero() || j.usedUp()):
	case state == Paused:
		j.State, j.NextRunAt = Paused, nil
	case !unchanged || before.State != Scheduled || j.usedUp():
		j.dueAt(next)
	}
	return j, nil
}

// hasSchedule reports whether the spec names the job's own times.
func (j Job) hasSchedule(spec Spec) bool {
	own, ownErr := j.schedule()
	other, otherErr := ParseSchedule(spec.Schedule, spec.Timezone, j.start)
	return ownErr == nil && otherErr == nil && own.zone.String() == other.zone.String() &&
		(own.text == other.text || own.once() && other.once() && own.first.Equal(other.first))
}

// FixedSchedule returns the schedule, with a delay such as "2h" written as the time that it comes to.
//
// Plumbing: 'drover export' writes it, so that the job is due at the same time in another fleet.
func (j Job) FixedSchedule() string {
	own, err := j.schedule()
	if err != nil || !own.once() {
		return j.Schedule
	}
	if other, err := ParseSchedule(j.Schedule, j.Timezone, j.start.AddDate(-1, 0, -1)); err == nil && other.first.Equal(own.first) {
		return j.Schedule
	}
	return own.first.In(own.zone).Format(time.RFC3339)
}

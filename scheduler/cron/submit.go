package cron

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/text/randid"
	"github.com/drover-fleet/drover/queue"
)

// Queue is where a job's runs wait, unless it names another.
const Queue = "cron"

// slotDigits is the length of what tells a job's runs by hand apart.
const slotDigits = 24

const instructions = `This is a scheduled job, and no one is there to answer. Your final reply is its result, and is delivered for you: ` +
	`do not send it yourself. If there is nothing worth reporting, reply with just [SILENT].`

// DeniedToolsets lists those that no run of a cron job gets: it must not schedule
// itself, its result is delivered for it, and no one is there to ask.
func DeniedToolsets() []string { return []string{"cronjob", "messaging", "clarify"} }

// runJob returns what a run of the job is to do, with a preface to its prompt.
func (j Job) runJob(slot, preface string) queue.Job {
	if strings.TrimSpace(j.Prompt) == "" && len(j.Skills) > 0 {
		j.Prompt = "Do what these skills say: " + strings.Join(j.Skills, ", ") + "."
	}
	run := queue.Job{
		Prompt: preface + j.Prompt, Instructions: instructions, Timezone: j.Timezone,
		Key: keyPrefix(j.ID) + slot, Source: queue.SourceCron, SourceID: j.ID, Settle: true,
		DenyToolsets: DeniedToolsets(), Script: j.Script.stage(j.Timeout), NoAgent: j.NoAgent,
	}.With(j.Choices().Or(queue.Choices{Queue: Queue}))
	run.SpendsFrom, run.AskTargets, run.Creator = j.SpendsFrom, j.Deliver, j.Creator
	if len(j.Deliver) > 0 {
		run.Instructions += " To send a file with it, add a line MEDIA:<path>."
	}
	run.Reporting = j.Reporting
	if j.Report {
		// The prompt is what lists of runs show. A report needs no place to work in, whatever the settings gave its job.
		run.Prompt, run.Instructions, run.NoAgent, run.OnlyAsks = "Report on the fleet", "", true, true
		return run.With(queue.Choices{Profile: run.Profile, Queue: run.Queue, Timeout: run.Timeout})
	}
	if j.Overlap != OverlapAllow {
		run.Workspace = j.workspace()
	}
	return run
}

func (j Job) workspace() string { return "cron-" + j.ID }

func keyPrefix(id string) string { return "cron:" + id + ":" }

// Trigger starts a run now, whatever the job's state, and changes neither its
// next time nor its repeat count. It waits its turn behind an open run.
func (s *Store) Trigger(ctx context.Context, ref string) (queue.Run, error) {
	return s.TriggerOnce(ctx, "", ref)
}

// TriggerOnce is Trigger, but a key that was given for this job before returns its run,
// while that is kept. An empty key is none.
func (s *Store) TriggerOnce(ctx context.Context, key, ref string) (queue.Run, error) {
	job, err := s.find(ctx, ref)
	if err != nil {
		return queue.Run{}, err
	}
	sum := sha256.Sum256([]byte(cmp.Or(key, randid.Hex(slotDigits))))
	slot := fmt.Sprintf("manual-%x", sum[:slotDigits/2])
	// The queue is asked first, since a run can outlast its entry in the history.
	if run, err := s.runs.GetByKey(ctx, keyPrefix(job.ID)+slot); !errors.Is(err, queue.ErrNotFound) {
		return run, err
	}
	now, err := s.redis.Time(ctx).Result()
	if err != nil {
		return queue.Run{}, fmt.Errorf("run the cron job %s: %w", job.ID, err)
	}
	if err := s.settleEnded(ctx, job); err != nil {
		return queue.Run{}, err
	}
	entry := storedEntry{Slot: slot, Due: now.UTC(), Status: Status(queue.Queued), Reason: "run by hand"}
	switch reply, err := s.call(ctx, triggerScript, job.ID, entry).Text(); {
	case err != nil:
		return queue.Run{}, fmt.Errorf("run the cron job %s: %w", job.ID, err)
	case reply == "gone":
		return queue.Run{}, fmt.Errorf("%w: %s was just removed", ErrNotFound, job.ID)
	case reply == "busy":
		return queue.Run{}, invalidf("the cron job %s has too many runs that have not ended: wait for them, or cancel some", job.ID)
	case reply == "used":
		// Another request with this key may have submitted the run just now.
		if run, err := s.runs.GetByKey(ctx, keyPrefix(job.ID)+slot); !errors.Is(err, queue.ErrNotFound) {
			return run, err
		}
		return queue.Run{}, invalidf("the cron job %s was run with this key before, and that run was refused or is no longer kept: 'drover cron runs %[1]s' has its outcome, and another key starts a new one", job.ID)
	}
	return s.submit(ctx, job, slot)
}

// submit makes a pending slot's run. After an error that may be temporary, the slot
// stays pending. A job that the queue refuses is recorded as a failed run.
func (s *Store) submit(ctx context.Context, job Job, slot string) (queue.Run, error) {
	preface, err := s.contextFor(ctx, job)
	if err != nil {
		return queue.Run{}, err
	}
	unknown, err := job.unknown()
	if err != nil {
		return queue.Run{}, err
	}
	run, submitErr := s.runs.SubmitWith(ctx, job.runJob(slot, preface), unknown)
	switch {
	case errors.Is(submitErr, queue.ErrInvalidJob):
		if err := s.recordEnding(ctx, job, slot, lostRun("", 0, submitErr.Error())); err != nil {
			return run, err
		}
	case submitErr != nil:
		return run, fmt.Errorf("the run of the cron job %s is postponed: %w", job.ID, submitErr)
	}
	err = s.call(ctx, submittedScript, job.ID, slot, 0, run.ID).Err()
	return run, errors.Join(submitErr, err)
}

// contextFor returns the latest outputs of the jobs that this one builds on.
func (s *Store) contextFor(ctx context.Context, job Job) (string, error) {
	if job.NoAgent {
		return "", nil
	}
	sources, err := s.load(ctx, job.ContextFrom...)
	var preface strings.Builder
	for _, source := range sources {
		if source.LastOutput != "" {
			fmt.Fprintf(&preface, "[Latest output of the job %q]\n%s\n[End of that output]\n\n", source.Name, source.LastOutput)
		}
	}
	return preface.String(), err
}

// finishPending submits a run that another process left, or retries one whose time has come.
func (s *Store) finishPending(ctx context.Context, member string) error {
	id, rest, _ := strings.Cut(member, " ")
	slot, number, _ := strings.Cut(rest, " ")
	try, _ := strconv.Atoi(number)
	jobs, err := s.load(ctx, id)
	if err != nil {
		return err
	}
	entries, err := s.entries(ctx, id, slot)
	switch {
	case err != nil || len(jobs) == 0 || len(entries) == 0:
	case try > 0 && entries[0].Status == StatusRetrying:
		err = s.retry(ctx, jobs[0], entries[0], try)
	case entries[0].open() && entries[0].RunID == "":
		_, err = s.submit(ctx, jobs[0], slot)
		return err
	}
	if err != nil {
		return err
	}
	return s.call(ctx, submittedScript, id, slot, try, "").Err()
}

func (s *Store) retry(ctx context.Context, job Job, entry storedEntry, try int) error {
	run, err := s.runs.Get(ctx, entry.RunID)
	switch {
	case errors.Is(err, queue.ErrNotFound):
		return s.recordEnding(ctx, job, entry.Slot, lostRun(entry.RunID, try, entry.Error))
	case err != nil || run.Retries >= try:
		return err
	}
	if !run.InFollowUp {
		run, err = s.runs.Retry(ctx, run.ID, queue.RetryOptions{})
	}
	switch {
	case run.InFollowUp:
		// A person has taken the run in hand, so its failure stands.
		return s.recordEnding(ctx, job, entry.Slot, lostRun(entry.RunID, try, entry.Error))
	case errors.Is(err, queue.ErrNotEnded):
		return nil // another scheduler has retried it
	case errors.Is(err, queue.ErrInvalidJob):
		return s.recordEnding(ctx, job, entry.Slot, lostRun(entry.RunID, try, err.Error()))
	}
	return err
}

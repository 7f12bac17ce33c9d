package cron

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/store/page"
	"github.com/drover-fleet/drover/queue"
)

// Get returns one job.
func (s *Store) Get(ctx context.Context, ref string) (Job, error) {
	job, err := s.find(ctx, ref)
	if err != nil {
		return Job{}, err
	}
	jobs := []Job{job}
	err = s.addStatus(ctx, jobs)
	return jobs[0], err
}

// List returns every job, the oldest first.
func (s *Store) List(ctx context.Context) ([]Job, error) {
	jobs, _, err := s.Page(ctx, "", 0)
	return jobs, err
}

// Page returns up to limit jobs of that list from a cursor on, which is empty
// at first. It also returns the cursor of the next page, if there is one.
func (s *Store) Page(ctx context.Context, cursor string, limit int) (jobs []Job, next string, err error) {
	query := page.Query{Key: prefix + "jobs", Cursor: cursor, Limit: limit}
	return page.Read(ctx, s.redis, query, func(ids []string) (map[string]Job, error) {
		jobs, err := s.load(ctx, ids...)
		if err == nil {
			err = s.addStatus(ctx, jobs)
		}
		byID := map[string]Job{}
		for _, job := range jobs {
			byID[job.ID] = job
		}
		return byID, err
	})
}

// NameWarning says that another job has the name of this one, or is empty if none has.
//
// Plumbing: the fleet's operations and the cronjob tool pass it on.
func (s *Store) NameWarning(ctx context.Context, job Job) string {
	// The job is stored already, so a failure here is not worth an error.
	const mostRead = 100
	ids, _ := s.redis.SRandMemberN(ctx, prefix+"name:"+strings.ToLower(job.Name), mostRead).Result()
	others, _ := s.load(ctx, slices.DeleteFunc(ids, func(id string) bool { return id == job.ID })...)
	if len(others) == 0 {
		return ""
	}
	first := slices.MinFunc(others, func(a, b Job) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return fmt.Sprintf("the cron job %s is already named %q, so commands need an id for either: rename or remove one", first.ID, first.Name)
}

func (s *Store) find(ctx context.Context, ref string) (Job, error) {
	name := strings.ToLower(oneLine(ref))
	jobs, err := s.load(ctx, name)
	if err == nil && len(jobs) == 0 {
		var ids []string
		ids, err = s.redis.SMembers(ctx, prefix+"name:"+name).Result()
		if len(ids) > 1 {
			slices.Sort(ids)
			return Job{}, invalidf("%d cron jobs are named %.100q: give an id, such as %s", len(ids), ref, strings.Join(ids[:min(len(ids), 5)], " or "))
		}
		if err == nil {
			jobs, err = s.load(ctx, ids...)
		}
	}
	switch {
	case err != nil:
		return Job{}, err
	case len(jobs) == 0:
		return Job{}, fmt.Errorf("%w: no job has the id or name %.100q; list the jobs to see them", ErrNotFound, ref)
	}
	return jobs[0], nil
}

// load leaves out the jobs that do not exist.
func (s *Store) load(ctx context.Context, ids ...string) ([]Job, error) {
	replies, err := s.redis.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, id := range ids {
			p.HGetAll(ctx, prefix+"job:"+id)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read cron jobs: %w", err)
	}
	var jobs []Job
	for _, reply := range replies {
		if fields := reply.(*redis.MapStringStringCmd).Val(); len(fields) > 0 {
			job, err := jobOf(fields)
			if err != nil {
				return nil, err
			}
			jobs = append(jobs, job)
		}
	}
	return jobs, nil
}

// addStatus fills in what is not stored with the jobs themselves.
func (s *Store) addStatus(ctx context.Context, jobs []Job) error {
	if err := s.addDeliveryErrors(ctx, jobs); err != nil {
		return err
	}
	return s.addOpenRuns(ctx, jobs)
}

func (s *Store) addDeliveryErrors(ctx context.Context, jobs []Job) error {
	var messages []string
	for _, job := range jobs {
		if job.lastMessage != "" {
			messages = append(messages, job.lastMessage)
		}
	}
	deliveries, err := s.outbox.Deliveries(ctx, messages...)
	for i, job := range jobs {
		var problems []string
		for _, delivery := range deliveries[job.lastMessage] {
			if delivery.Error != "" {
				problems = append(problems, delivery.Target+": "+delivery.Error)
			}
		}
		jobs[i].LastDeliveryError = strings.Join(problems, "; ")
	}
	return err
}

func (s *Store) addOpenRuns(ctx context.Context, jobs []Job) error {
	counts, err := s.redis.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, job := range jobs {
			p.SCard(ctx, prefix+"open:"+job.ID)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("count open runs: %w", err)
	}
	workers, err := s.runs.Workers(ctx)
	for i, job := range jobs {
		name := cmp.Or(job.Queue, Queue)
		jobs[i].OpenRuns = int(counts[i].(*redis.IntCmd).Val())
		if jobs[i].OpenRuns > 0 && !slices.ContainsFunc(workers, func(w queue.Worker) bool { return w.Queues[name] > 0 }) {
			jobs[i].Waiting = "waits for a worker on the queue " + name
		}
	}
	return err
}

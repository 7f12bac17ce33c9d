package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/internal/deliver/delivertest"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

const (
	chaosJobs   = 100
	chaosPeriod = 2 * time.Second
	// historyLength is how many entries a job's history keeps. After a long test, only those are checked.
	historyLength = 200
)

func TestChaosGivesEachDueTimeOneRunOrOneRecordedSkip(t *testing.T) {
	runChaos(t, []string{"scheduler", "scheduler", "scheduler", "worker"}, &cronWorkload{})
}

// cronWorkload is a set of jobs that keep firing. Every tenth has a delivery target.
type cronWorkload struct {
	store *cron.Store
	jobs  []cron.Job
	hook  *delivertest.Inbox[delivertest.Post]
}

func (*cronWorkload) needs() faultNeeds { return faultNeeds{} }

func (*cronWorkload) reply(context.Context, modeltest.Request) (modeltest.Response, bool) {
	return modeltest.Say("done"), true
}

func (w *cronWorkload) feed(c *chaos, round int) {
	if round == 0 {
		w.store, w.hook = cron.NewStore(c.store), delivertest.StartWeb(c.t, nil)
		c.ok("config", "set", "targets.ops.url", w.hook.URL)
		for i := range chaosJobs {
			spec := cron.Spec{Prompt: fmt.Sprint("job ", i), Schedule: "every " + chaosPeriod.String()}
			if i%10 == 0 {
				spec.Deliver = []string{"ops"}
			}
			w.jobs = append(w.jobs, testenv.Must(w.store.Create(c.t.Context(), spec))(c.t))
		}
	}
	// A fault at a random time would seldom hit a scheduler as it fires a job. So every other
	// round kills all schedulers just after a due time. Their replacements have the delivery
	// target too.
	if round%2 == 0 {
		sinceDue := (time.Since(*w.jobs[0].NextRunAt) + 2*chaosPeriod) % chaosPeriod
		c.pass(chaosPeriod - sinceDue + c.between(0, 60*time.Millisecond))
		for _, n := range c.nodes {
			if n.role == "scheduler" && !n.faulty {
				n.process.kill()
				c.startNode(n)
			}
		}
	}
}

func (w *cronWorkload) check(c *chaos) {
	t, ctx := c.t, c.t.Context()
	end := time.Now()
	firing := slices.Clone(w.jobs)
	c.await("jobs", func() int {
		firing = slices.DeleteFunc(firing, func(job cron.Job) bool {
			job, err := w.store.Get(ctx, job.ID)
			if err == nil && job.NextRunAt != nil && job.NextRunAt.After(end) {
				job, err = w.store.Pause(ctx, job.ID)
			}
			return err == nil && job.State == cron.Paused
		})
		return len(firing)
	})
	c.await("runs and deliveries", func() (open int) {
		for _, entry := range testenv.Must(w.store.History(ctx, "", 0))(t) {
			delivering := slices.ContainsFunc(w.jobs, func(j cron.Job) bool { return j.ID == entry.JobID && j.Deliver != nil })
			switch {
			case entry.Status == cron.StatusSkipped || entry.Status == cron.StatusMissed:
			case entry.Output+entry.Error == "":
				open += 2
			case delivering && (len(entry.Deliveries) == 0 || entry.Deliveries[0].State == deliver.Pending):
				open++
			}
		}
		return open
	})

	runs, told := map[string][]queue.Run{}, map[string]string{}
	for _, run := range testenv.Must(c.store.List(ctx, queue.Filter{}))(t) {
		runs[run.SourceID] = append(runs[run.SourceID], run)
	}
	posts := w.hook.Await(1)
	for _, post := range posts {
		message := decode[deliver.Message](t, string(post.Body))
		if id, again := told[message.RunID]; again && id != message.ID {
			t.Errorf("%s was delivered as both %s and %s", message.RunID, id, message.ID)
		}
		told[message.RunID] = message.ID
	}
	outcomes := map[cron.Status]int{}
	for _, job := range w.jobs {
		history := testenv.Must(w.store.History(ctx, job.ID, 0))(t)
		slices.Reverse(history)
		due, whole, ran := *job.NextRunAt, len(history) < historyLength, 0
		if !whole {
			due = history[0].DueAt
		}
		for _, entry := range history {
			if !entry.DueAt.Equal(due) {
				t.Fatalf("%s: the time %s has no entry, or the one before has two: %+v", job.ID, due, history)
			}
			due = due.Add(time.Duration(entry.Count) * chaosPeriod)
			outcomes[entry.Status] += entry.Count
			if entry.RunID == "" && entry.Reason != "" && (entry.Status == cron.StatusSkipped || entry.Status == cron.StatusMissed) {
				continue
			}
			ran++
			if !slices.ContainsFunc(runs[job.ID], func(r queue.Run) bool { return r.ID == entry.RunID && r.State == queue.Succeeded }) ||
				job.Deliver != nil && told[entry.RunID] == "" {
				t.Errorf("%s: no run that succeeded and was delivered for %+v", job.ID, entry)
			}
		}
		if !due.After(end) || whole && ran != len(runs[job.ID]) {
			t.Errorf("%s has %d runs for %d times that fired, and no entry for %s", job.ID, len(runs[job.ID]), ran, due)
		}
	}
	t.Logf("due times: %v; %d deliveries for %d results", outcomes, len(posts), len(told))
}

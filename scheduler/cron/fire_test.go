package cron

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

func TestOnlyOneOfManySchedulersWinsADueTime(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		job := b.get(b.create(Spec{Overlap: OverlapAllow}))
		var group sync.WaitGroup
		for range 8 {
			group.Go(func() {
				if _, err := b.decide(t.Context(), job, *job.NextRunAt); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		b.expectHistory(job, "queued")
		if now := b.get(job); now.Fired != 1 || now.NextRunAt.Sub(*job.NextRunAt) != time.Hour {
			t.Errorf("got %+v", now)
		}
	})
}

func TestADueTimeOutlivesTheSchedulerThatDecidedIt(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		before, after := b.get(b.create(Spec{})), b.get(b.create(Spec{}))
		testenv.Must(b.decide(t.Context(), before, *before.NextRunAt))(t)
		slot := testenv.Must(b.decide(t.Context(), after, *after.NextRunAt))(t)
		testenv.Must(b.runs.Submit(t.Context(), after.runJob(slot, "")))(t)

		testenv.Eventually(t, "nothing is pending", func() bool {
			testenv.Must(0, b.FireDue(t.Context()))(t)
			return b.redis.ZCard(t.Context(), prefix+"pending").Val() == 0
		})
		runs := testenv.Must(b.runs.List(t.Context(), queue.Filter{}))(t)
		if len(runs) != 2 || b.expectHistory(before, "queued")[0].RunID != runs[0].ID || b.expectHistory(after, "queued")[0].RunID != runs[1].ID {
			t.Errorf("got %+v", runs)
		}
	})
}

func TestMissedTimesGetOneCatchUpOrNone(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		job := b.create(Spec{})
		b.fire(job, 150*time.Minute)
		entries := b.expectHistory(job, "missed missed queued")
		if entries[0].Reason != "catch-up, 30m0s late" || !strings.Contains(entries[1].Reason, "no scheduler") || b.get(job).NextRunAt.Sub(*job.NextRunAt) != 3*time.Hour {
			t.Errorf("got %+v", entries)
		}

		job = b.create(Spec{Missed: MissedSkip})
		b.fire(job, 150*time.Minute)
		b.fire(job, 5*time.Second)
		b.expectHistory(job, "missed missed missed queued")

		for _, schedule := range []string{"every 1m", "* * * * *"} {
			job = b.create(Spec{Schedule: schedule})
			b.fire(job, 30*24*time.Hour)
			entries, total := testenv.Must(b.History(t.Context(), job.ID, 0))(t), 0
			for _, entry := range entries {
				total += entry.Count
			}
			if total != 30*24*60+1 || len(entries) != missedEntries+2 {
				t.Errorf("%s: %d entries stand for %d times", schedule, len(entries), total)
			}
		}
	})
}

func TestOverlapFollowsThePolicy(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		job := b.create(Spec{Repeat: 2})
		b.fire(job, 0)
		b.fire(job, 0)
		// A run that has ended is no overlap, even before it is settled.
		b.finish(succeeds("done"))
		b.fire(job, 0)
		b.end(succeeds("done"))
		b.expectHistory(job, "succeeded skipped succeeded")
		job = b.get(job)
		if job.State != Completed || job.NextRunAt != nil {
			t.Errorf("a used-up job is %+v", job)
		}
	})
}

func TestOpenRunsAndHistoryAreBounded(t *testing.T) {
	t.Parallel()
	b := newTestStore(t, testenv.StartRedis(t).URL())
	for policy, workspace := range map[Overlap]bool{OverlapQueue: true, OverlapAllow: false} {
		job := b.create(Spec{Overlap: policy})
		first := b.fire(job, 0)
		if (first.Job.Workspace != "") != workspace {
			t.Errorf("%s: the workspace is %q", policy, first.Job.Workspace)
		}
		for range 250 {
			b.fire(job, 0)
		}
		b.expectHistory(job, strings.TrimSpace(strings.Repeat("queued ", 20)+strings.Repeat("skipped ", 200)))
		testenv.Must(0, b.Settle(t.Context(), testenv.Must(b.runs.Cancel(t.Context(), first.ID))(t)))(t)
		b.expectHistory(job, strings.TrimSpace(strings.Repeat("queued ", 19)+strings.Repeat("skipped ", 200)))
		testenv.Must(b.Remove(t.Context(), job.ID))(t)
	}
	if keys := b.redis.Keys(t.Context(), prefix+"*").Val(); len(keys) > 0 {
		t.Errorf("removed jobs left %v", keys)
	}
	if waiting := testenv.Must(b.runs.List(t.Context(), queue.Filter{State: queue.Queued}))(t); len(waiting) > 0 {
		t.Errorf("removed jobs left %d runs", len(waiting))
	}
}

func TestFailuresAreCountedAndSentOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		job := b.create(Spec{Deliver: []string{"ops"}})
		var last queue.Run
		for range 3 {
			b.fire(job, 0)
			last = b.end(fails("no disk"))
		}
		b.expectMessages(2)
		job = b.get(job)
		if job.FailureStreak != 3 || job.LastError != "no disk" || job.LastStatus != "failed" {
			t.Errorf("got %+v", job)
		}

		testenv.Must(b.runs.Retry(t.Context(), last.ID, queue.RetryOptions{}))(t)
		b.end(succeeds("fixed"))
		testenv.Must(0, b.Settle(t.Context(), last))(t) // late news of the first ending
		b.expectHistory(job, "failed failed succeeded")
		b.expectMessages(3)
		job = b.get(job)
		if job.FailureStreak != 0 || job.LastError != "" || job.LastOutput != "fixed" {
			t.Errorf("got %+v", job)
		}
	})
}

func TestAFailedRunIsRetriedBeforeAnyoneIsTold(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		job := b.create(Spec{Deliver: []string{"ops"}, Retries: 1})
		run := b.fire(job, 0)
		b.end(fails("first"))
		b.fire(job, 0)
		b.expectHistory(job, "retrying skipped")
		b.expectMessages(0)
		testenv.Eventually(t, "the run is retried", func() bool {
			testenv.Must(0, b.FireDue(t.Context()))(t)
			return testenv.Must(b.runs.Get(t.Context(), run.ID))(t).Retries == 1
		})
		b.end(fails("second"))
		b.expectHistory(job, "failed skipped")
		b.expectMessages(1)
		job = b.get(job)
		if job.FailureStreak != 1 || job.LastError != "second" {
			t.Errorf("got %+v", job)
		}
	})
}

func TestSilentResultsAreNotSentAndAnEmptyReplyFails(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		job := b.create(Spec{Deliver: []string{"ops"}})
		for _, output := range []string{"", "[silent] all is well", "Nothing new.\r\nNO_REPLY\n", " no reply \nreally", "The alarm is silent"} {
			b.fire(job, 0)
			b.end(succeeds(output))
		}
		b.expectMessages(1)

		b.fire(job, 0)
		run := b.finish(succeeds(" "))
		run.Usage.ModelCalls = 1
		testenv.Must(0, b.Settle(t.Context(), run))(t)
		b.expectMessages(2)
		job = b.get(job)
		if job.LastError != "the agent's reply was empty" || job.LastOutput != "The alarm is silent" {
			t.Errorf("got %+v", job)
		}
	})
}

func TestContextComesFromTheLatestOutputOfANamedJob(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		source := b.create(Spec{Name: "Collect"})
		job := b.create(Spec{Prompt: "sum up", ContextFrom: []string{"collect"}})
		b.fire(source, 0)
		b.end(succeeds(strings.Repeat("é", 9000)))
		testenv.Must(b.Update(t.Context(), "COLLECT", func(s *Spec) error { s.Name = "renamed"; return nil }))(t)

		run := testenv.Must(b.Trigger(t.Context(), "sum up"))(t)
		if strings.Count(run.Job.Prompt, "é") != 8000 || !strings.HasSuffix(run.Job.Prompt, "sum up") {
			t.Errorf("the prompt is %.100q", run.Job.Prompt)
		}
		if now := b.get(job); now.Fired != 0 || !now.NextRunAt.Equal(*job.NextRunAt) {
			t.Errorf("a run by hand changed the job: %+v", now)
		}
		if _, err := b.Get(t.Context(), "collect"); !errors.Is(err, ErrNotFound) {
			t.Errorf("the old name gives %v", err)
		}
	})
}

func TestAChangeBeatsASchedulerThatReadTheJobBeforeIt(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		job := b.get(b.create(Spec{Repeat: 1}))
		testenv.Must(b.Pause(t.Context(), job.ID))(t)
		testenv.Must(b.decide(t.Context(), job, *job.NextRunAt))(t)
		b.expectHistory(job, "")
		if resumed := testenv.Must(b.Resume(t.Context(), job.ID))(t); !resumed.NextRunAt.Equal(*job.NextRunAt) {
			t.Errorf("resumed for %s, want %s", resumed.NextRunAt, job.NextRunAt)
		}

		b.fire(job, 0)
		if _, err := b.Resume(t.Context(), job.ID); !errors.Is(err, ErrInvalid) {
			t.Errorf("resuming a completed job gives %v", err)
		}
		job = testenv.Must(b.Update(t.Context(), job.ID, func(s *Spec) error { s.Name = "done"; return nil }))(t)
		if job.State != Completed {
			t.Errorf("a new name gives %+v", job)
		}
		job = testenv.Must(b.Update(t.Context(), job.ID, func(s *Spec) error { s.Schedule = "every 1h"; return nil }))(t)
		if job.State != Scheduled || len(job.Upcoming(3)) != 1 {
			t.Errorf("its schedule, given again, gives %+v", job)
		}
	})
}

func TestABadJobIsNotStored(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		for cause, spec := range map[string]Spec{
			"never fire":      {Prompt: "p", Schedule: "0 0 30 2 *"},
			"unknown time":    {Prompt: "p", Schedule: "1h", Timezone: "Nowhere"},
			"prompt is empty": {Schedule: "1h"},
			"needs a script":  {Schedule: "1h", NoAgent: true},
			"is due once":     {Prompt: "p", Schedule: "1h", Repeat: 3},
			"not text":        {Prompt: "p", Schedule: "1h", Script: &Script{Source: "\x7fELF\x00"}},
			"context from":    {Prompt: "p", Schedule: "1h", ContextFrom: []string{"nobody"}},
		} {
			if _, err := b.Create(t.Context(), spec); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want %q", err, cause)
			}
		}
		if keys := b.redis.Keys(t.Context(), prefix+"*").Val(); len(keys) > 0 {
			t.Errorf("stored %v", keys)
		}
		b.create(Spec{Name: "twin"})
		b.create(Spec{Name: "Twin"})
		if _, err := b.Remove(t.Context(), "twin"); !errors.Is(err, ErrInvalid) {
			t.Errorf("a name of two jobs gives %v", err)
		}
	})
}

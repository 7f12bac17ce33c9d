package cron

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

func TestRequestsWithOneKeyShareARunAndAnEntry(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		job := b.create(Spec{})
		var group sync.WaitGroup
		runs, errs := make([]queue.Run, 8), make([]error, 8)
		for i := range runs {
			group.Go(func() { runs[i], errs[i] = b.TriggerOnce(t.Context(), "k", job.ID) })
		}
		group.Wait()
		testenv.NoError(t, errors.Join(errs...))
		ended := b.end(succeeds("done"))
		for _, run := range append(runs, testenv.Must(b.TriggerOnce(t.Context(), "k", job.ID))(t)) {
			if run.ID != ended.ID {
				t.Errorf("got %s, want %s", run.ID, ended.ID)
			}
		}
		b.expectHistory(job, "succeeded")
	})
}

func TestAKeyIsAnsweredWhenItsJobIsTooBusyForAnotherRun(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		job := b.create(Spec{})
		first := testenv.Must(b.TriggerOnce(t.Context(), "k", job.ID))(t)
		var err error
		for i := 0; err == nil && i < 100; i++ {
			_, err = b.TriggerOnce(t.Context(), strconv.Itoa(i), job.ID)
		}
		if again := testenv.Must(b.TriggerOnce(t.Context(), "k", job.ID))(t); again.ID != first.ID || !errors.Is(err, ErrInvalid) {
			t.Errorf("got %s, want %s, and a new key gives %v", again.ID, first.ID, err)
		}
	})
}

func TestAKeyStartsNothingWhileEitherItsRunOrItsEntryIsKept(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		ctx, job := t.Context(), b.create(Spec{})
		testenv.Must(b.TriggerOnce(ctx, "entry", job.ID))(t)
		expired := b.end(succeeds("one"))
		testenv.NoError(t, b.redis.Del(ctx, "drover:run:"+expired.ID, "drover:key:"+expired.Job.Key).Err())
		if _, err := b.TriggerOnce(ctx, "entry", job.ID); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), "no longer kept") {
			t.Errorf("without its run, a key gives %v", err)
		}
		b.expectHistory(job, "succeeded")

		testenv.Must(b.TriggerOnce(ctx, "run", job.ID))(t)
		ended := b.end(succeeds("two"))
		// Newer entries would push it out in the same way.
		testenv.NoError(t, b.redis.Del(ctx, prefix+"history:"+job.ID).Err())
		if run := testenv.Must(b.TriggerOnce(ctx, "run", job.ID))(t); run.ID != ended.ID {
			t.Errorf("without its entry, a key gives %s, want %s", run.ID, ended.ID)
		}
		b.expectHistory(job, "")
	})
}

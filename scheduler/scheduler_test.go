package scheduler

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/deliver/delivertest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m)
}

func openStore(t testing.TB) *queue.Store {
	store := testenv.Must(queue.Open(t.Context(), queue.Config{URL: testenv.StartRedis(t).URL()}, zap.NewNop()))(t)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func start(t testing.TB, store *queue.Store, cfg Config) *Scheduler {
	s := testenv.Must(Start(t.Context(), store, cfg, zap.NewNop()))(t)
	t.Cleanup(func() { s.Shutdown(context.Background()) })
	return s
}

func TestThreeSchedulersGiveEachDueTimeOneRunAndOneDelivery(t *testing.T) {
	t.Parallel()
	store, hook := openStore(t), delivertest.StartWeb(t, nil)
	var schedulers []*Scheduler
	for range 3 {
		schedulers = append(schedulers, start(t, store, Config{Targets: map[string]Target{"ops": {URL: hook.URL}}}))
	}
	if alive, names := testenv.Must(Alive(t.Context(), store))(t), testenv.Must(TargetNames(t.Context(), store))(t); alive != 3 || !slices.Equal(names, []string{"ops"}) {
		t.Errorf("%d are alive, with the targets %v", alive, names)
	}
	worker := testenv.Must(store.Consume(t.Context(), queue.ConsumerConfig{Queues: map[string]int{cron.Queue: 1}, Concurrency: 3}, func(lease *queue.Lease) {
		_ = lease.Finish(t.Context(), queue.Outcome{State: queue.Succeeded, Output: "done"})
	}))(t)
	defer worker.Close()
	testenv.Must(cron.NewStore(store).Create(t.Context(), cron.Spec{Prompt: "p", Schedule: "every 1s", Repeat: 3, Deliver: []string{"ops"}}))(t)

	hook.Await(3)
	for _, s := range schedulers {
		s.Shutdown(t.Context())
	}
	ids := map[string]bool{}
	for _, post := range hook.Await(3) {
		ids[post.Header.Get("Webhook-Id")] = true
	}
	if runs := testenv.Must(store.List(t.Context(), queue.Filter{}))(t); len(runs) != 3 || len(hook.Await(3)) != 3 || len(ids) != 3 {
		t.Errorf("%d runs, and the messages %v", len(runs), ids)
	}
	if alive := testenv.Must(Alive(t.Context(), store))(t); alive != 0 {
		t.Errorf("%d are alive after their shutdown", alive)
	}
}

func TestASchedulerStartsNothingUntilTheStoreIsMigrated(t *testing.T) {
	t.Parallel()
	ctx, store := t.Context(), openStore(t)
	client, cards, jobs := store.Redis(), kanban.NewStore(store), cron.NewStore(store)
	testenv.NoError(t, client.Set(ctx, "drover:format", 1, 0).Err())
	testenv.NoError(t, client.Do(ctx, "ZADD", aliveKey, "+inf", "old-1-abcd").Err())

	warm := queue.Options{Temperature: new(1.0)}
	_, cronErr := jobs.Create(ctx, cron.Spec{Prompt: "p", Schedule: "every 1h", Options: warm})
	_, cardErr := cards.Create(ctx, kanban.Draft{Title: "card", Terms: kanban.Terms{Job: queue.Job{Options: warm}}})
	if !errors.Is(cronErr, queue.ErrNotMigrated) || !errors.Is(cardErr, queue.ErrNotMigrated) {
		t.Errorf("with a feature, a cron job gave %v and a card %v", cronErr, cardErr)
	}
	testenv.Must(jobs.Create(ctx, cron.Spec{Prompt: "p", Schedule: "every 1h"}))(t)
	card := testenv.Must(cards.Create(ctx, kanban.Draft{Title: "card"}))(t)
	_, reviewerErr := cards.Create(ctx, kanban.Draft{Title: "card", Reviewer: "default"})
	_, reviewErr := cards.RequestReview(ctx, card.ID, kanban.ReviewRequest{})
	_, planErr := cards.Decompose(ctx, card.ID, "ann")
	for _, err := range []error{reviewerErr, reviewErr, planErr} {
		if !errors.Is(err, queue.ErrNotMigrated) {
			t.Errorf("a review or a plan, which the first release's scheduler would mishandle, gave %v", err)
		}
	}

	start(t, store, Config{}).Shutdown(ctx)
	start(t, store, Config{})
	if ids, status := testenv.Must(IDs(ctx, store))(t), testenv.Must(cards.Get(ctx, card.ID))(t).Status; len(ids) != 1 || status != kanban.Ready {
		t.Errorf("the schedulers are %v, and the card is %s", ids, status)
	}
	testenv.NoError(t, client.Del(ctx, aliveKey).Err())
	testenv.Eventually(t, "the card starts", func() bool { return testenv.Must(cards.Get(ctx, card.ID))(t).RunID != "" })
	if format, alive := client.Get(ctx, "drover:format").Val(), testenv.Must(Alive(ctx, store))(t); format != "2" || alive != 1 {
		t.Errorf("the format is %s, and %d schedulers are alive", format, alive)
	}
}

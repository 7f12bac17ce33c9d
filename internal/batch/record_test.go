package batch

import (
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

func TestABatchsBudgetGoesWithItsRecordUnlessTheBatchIsInUse(t *testing.T) {
	ctx := t.Context()
	runs := testenv.Must(queue.Open(ctx, queue.Config{URL: testenv.StartRedis(t).URL()}, zap.NewNop()))(t)
	defer runs.Close()
	s := NewStore(runs, time.Hour)
	batches := []string{"batch_expired", "batch_kept", "batch_resumed", "batch_running"}
	for _, id := range batches {
		var record protocol.Record
		record.ID = id
		testenv.NoError(t, s.SaveBatch(ctx, record))
		testenv.NoError(t, s.SetBatchBudget(ctx, id, queue.Budget{Tokens: 1}, queue.Usage{InputTokens: 1}))
	}
	testenv.Must(s.BatchHeartbeat(ctx, "batch_running", protocol.BeatStart))(t)
	testenv.NoError(t, s.redis.Del(ctx, recordKey("batch_expired"), recordKey("batch_resumed"), recordKey("batch_running")).Err())
	for _, id := range []string{"batch_expired", "batch_kept", "batch_running"} {
		testenv.NoError(t, s.redis.ZIncrBy(ctx, "drover:accounts", -float64(2*time.Hour.Microseconds()), id).Err())
	}

	s.prune(ctx)
	for _, id := range batches {
		if spent := testenv.Must(s.BatchBudgetSpent(ctx, id))(t); spent != (id != "batch_expired") {
			t.Errorf("the budget of %s counts as spent: %v", id, spent)
		}
	}
	if listed := s.redis.ZRange(ctx, indexKey, 0, -1).Val(); !slices.Equal(listed, []string{"batch_kept", "batch_running"}) {
		t.Errorf("the index has %q", listed)
	}
}

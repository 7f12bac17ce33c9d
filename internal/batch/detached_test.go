package batch

import (
	"errors"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

func TestDriverThatLostItsLeaseWritesNothingAndNoTrialCountsTwice(t *testing.T) {
	ctx := t.Context()
	runs := testenv.Must(queue.Open(ctx, queue.Config{URL: testenv.StartRedis(t).URL()}, zap.NewNop()))(t)
	defer runs.Close()
	s := NewStore(runs, time.Hour)
	h := protocol.Handover{Files: []string{"0123"}}
	h.Record.Handover = "first"
	testenv.NoError(t, s.DetachBatch(ctx, "batch_1", h))
	entry := func(id, output string) results.Entry {
		return results.Entry{Result: results.Result{Trial: results.Trial{ID: id}, Output: output}}
	}

	first, _, err := s.claim(ctx, "", time.Hour)
	testenv.NoError(t, err)
	testenv.NoError(t, first.add(ctx, entry("a", "first")))
	if early, wait, err := s.claim(ctx, "", time.Hour); early != nil || wait < time.Minute || err != nil {
		t.Fatalf("a held batch was claimed, or the wait is %s (%v)", wait, err)
	}
	testenv.NoError(t, first.renew(ctx, 0, nil))
	second, _, err := s.claim(ctx, "", time.Hour)
	testenv.NoError(t, err)
	for _, err := range []error{first.add(ctx, entry("b", "late")), first.renew(ctx, time.Hour, nil), first.finish(ctx, h.Record, nil)} {
		if !errors.Is(err, errLeaseLost) {
			t.Errorf("got %v", err)
		}
	}
	testenv.NoError(t, second.add(ctx, entry("a", "again")))
	if p, err := s.BatchResults(ctx, "batch_1", 0); err != nil || p.Total != 1 || p.Trials[0].Result.Output != "first" || p.Batch.State != protocol.Running {
		t.Errorf("got %+v and %v", p, err)
	}
}

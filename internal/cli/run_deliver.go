package cli

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/queue"
)

// deliveryPatience is how long a command with its own worker waits for the targets to take its run's result.
const deliveryPatience = 30 * time.Second

func deliverFlag(cmd *cobra.Command, targets *queue.Names) {
	cmd.Flags().StringSliceVar((*[]string)(targets), "deliver", nil, "send the run's questions and its result to these `TARGETS`, with commas")
}

// sendMessages does a scheduler's part for a command that has none. finish waits for the run's result to be sent.
func (a *app) sendMessages(ctx context.Context, s *session) (finish func(queue.Run), err error) {
	sender, err := deliver.NewSender(a.wire().SchedulerConfig().Targets)
	if err != nil {
		return nil, badInput(err)
	}
	outbox := deliver.NewOutbox(s.store.Redis())
	sending, stop := context.WithCancel(ctx)
	var drain sync.WaitGroup
	drain.Go(func() { outbox.Drain(sending, ctx, sender, a.logAbove(zap.WarnLevel)) })
	return func(run queue.Run) {
		defer sender.Close()
		defer drain.Wait()
		defer stop()
		waiting, cancel := context.WithTimeout(ctx, deliveryPatience)
		defer cancel()
		for isPending(waiting, outbox, run.DeliveryID()) {
			if clock.Sleep(waiting, 20*time.Millisecond) != nil {
				a.warn("the result of %s is not delivered yet: 'drover up' goes on trying", run.ID)
				return
			}
		}
	}, nil
}

func isPending(ctx context.Context, outbox *deliver.Outbox, id string) bool {
	deliveries, err := outbox.Deliveries(ctx, id)
	return err != nil || slices.ContainsFunc(deliveries[id], func(d deliver.Delivery) bool { return d.State == deliver.Pending })
}

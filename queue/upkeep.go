package queue

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/host/clock"
)

const (
	expireEvery = time.Minute
	expireBatch = 200
)

// every calls do at once and then at each interval, until ctx ends.
func (c *Consumer) every(ctx context.Context, interval time.Duration, do func(context.Context) error) {
	for {
		if err := do(ctx); err != nil && ctx.Err() == nil {
			c.outage.report(err)
		}
		if clock.Sleep(ctx, interval) != nil {
			return
		}
	}
}

// renew extends every lease in one request, and ends those that are refused.
func (c *Consumer) renew(ctx context.Context) error {
	c.mu.Lock()
	leases := slices.Collect(maps.Values(c.leases))
	c.mu.Unlock()
	args := slices.Grow(c.renewalArgs(), 2*len(leases))
	for _, lease := range leases {
		args = append(args, lease.Run.ID, lease.token)
	}
	// Give up on a hanging connection early enough for the next try to save the leases.
	ctx, cancel := context.WithTimeout(ctx, 2*c.heartbeat())
	defer cancel()
	verdicts, err := renewScript.Run(ctx, c.renewalClient, args...).StringSlice()
	if err != nil {
		return err
	}
	c.outage.end()
	for i, verdict := range verdicts {
		_ = leases[i].applyVerdict(verdict)
	}
	return nil
}

// reap requeues the runs of dead workers, and finds the work whose notice was lost.
func (c *Consumer) reap(ctx context.Context) error {
	budget := c.cfg.DailyBudget
	args := append([]any{c.cfg.Lease.Microseconds(), c.hook.idle.Load(), budget.Tokens, int64(budget.Cost), c.features}, c.queues...)
	flags, err := c.store.call(ctx, reapScript, args...).BoolSlice()
	if err != nil {
		return err
	}
	resumable, troubled := flags[0], flags[1]
	if resumable {
		c.expectAnything()
	}
	if troubled || len(c.cfg.Health.Outages()) > 0 {
		return c.tendTrouble(ctx)
	}
	return nil
}

// expectAnything has both claimers look for work, since a notice may have been missed.
func (c *Consumer) expectAnything() {
	c.slots.expectResume()
	c.hook.expectTask()
}

// tidy removes old runs, indexes those of earlier versions, deletes the blobs that nothing keeps, and
// archives journals. It goes on for a moment after the consumer is closed. Otherwise a store that only
// short commands use, each with a consumer of its own, would never be tidied.
func (c *Consumer) tidy(alive context.Context) error {
	ctx, cancel := outlast(alive, blobCleanUpTimeout)
	defer cancel()
	if err := c.expire(ctx); err != nil {
		return err
	}
	// A backlog of journals, or of runs to index, must not keep the next round from removing runs.
	round, stop := context.WithTimeout(alive, expireEvery)
	defer stop()
	if err := c.store.catchUpIndex(round); err != nil && round.Err() == nil {
		c.log.Warn("cannot index the runs of an earlier version, so some lists are slower; trying again later", zap.Error(err))
	}
	archive := archiveUnlessInRedis
	if c.store.blobs.hasURL() {
		archive = archiveAlways
	}
	if err := c.store.blobs.tidy(ctx, round, archive, archiveAfter); err != nil && alive.Err() == nil {
		c.log.Warn("cannot tidy the blob store; trying again later", zap.Error(err))
	}
	return nil
}

// expire removes runs past their retention, in batches that keep Redis responsive.
func (c *Consumer) expire(ctx context.Context) error {
	for {
		removed, err := c.store.call(ctx, expireScript, c.store.retention.Microseconds(), expireBatch, c.features).Int()
		if err != nil || removed < expireBatch {
			return err
		}
	}
}

// listen acts on notices. They only save time: the renewals and the reaper find out
// whatever a lost one would have told.
func (c *Consumer) listen(ctx context.Context) {
	channels := []string{c.store.workerChannel(c.id)}
	for name := range c.cfg.Queues {
		channels = append(channels, c.store.queueChannel(name))
	}
	sub := c.store.redis.Subscribe(ctx, channels...)
	stop := context.AfterFunc(ctx, func() { _ = sub.Close() })
	defer stop()
	for notice := range sub.ChannelWithSubscriptions() {
		switch message, ok := notice.(*redis.Message); {
		case !ok:
			// This confirms a subscription, perhaps after a lost connection.
			c.expectAnything()
		case message.Channel == c.store.workerChannel(c.id):
			c.mu.Lock()
			if lease := c.leases[message.Payload]; lease != nil {
				lease.end(ErrCancelled)
			}
			c.mu.Unlock()
		case message.Payload == "resume":
			c.slots.expectResume()
		default:
			c.hook.expectTask()
		}
	}
}

// outage logs trouble with Redis once, however many requests meet it.
type outage struct {
	log *zap.Logger
	// last is the time of the latest failure, or nil outside an outage.
	last atomic.Pointer[time.Time]
}

func (o *outage) report(err error) {
	if o.last.Swap(new(time.Now())) == nil {
		o.log.Warn("Redis refuses or does not answer; waiting for it", zap.Error(err))
	}
}

// end is called after a success. It logs the recovery only after a second without a
// failure, since a full Redis refuses only some requests.
func (o *outage) end() {
	if last := o.last.Load(); last != nil && time.Since(*last) > time.Second && o.last.CompareAndSwap(last, nil) {
		o.log.Info("Redis is back")
	}
}

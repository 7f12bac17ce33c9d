package queue

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/host/clock"
)

// Finished runs are announced on one stream, which three consumer groups read: one
// for cron jobs, one for cards, and one for all other runs. Each group sees every
// entry, and removes only its own. So an entry waits for its group however late that
// starts, and whichever version of drover wrote it.
const (
	finishedStream = prefix + "finished"
	settleGroup    = "settlers"
	// All readers of a group share one name, so that dead ones leave nothing to clean up.
	settleReader = "settler"
	// An entry that stays unacknowledged this long goes to the group's next reader.
	settleLease = 3 * time.Second
	settleBatch = 32
)

// Settle calls settle for each finished run whose job asked for it, until ctx
// ends. Any number of processes may call it. A run is offered again until settle
// returns nil for it, so settle must be quick and safe to repeat.
//
// The runs of cron jobs and cards are not offered: whoever fires the jobs or
// dispatches the cards settles those, and leaves all others for Settle.
func (s *Store) Settle(ctx context.Context, settle func(context.Context, Run) error) {
	settler{store: s, group: settleGroup, settle: settle}.run(ctx)
}

// SettleScheduled is Settle for the runs of cron jobs, or for those of cards.
//
// Plumbing: cron.Store.Fire and kanban.Store.Dispatch call it.
func (s *Store) SettleScheduled(ctx context.Context, source Source, settle func(context.Context, Run) error) {
	settler{store: s, group: scheduledGroup(source), settle: settle}.run(ctx)
}

func scheduledGroup(source Source) string { return settleGroup + ":" + string(source) }

// groupOf returns the group that settles a run. Any job may name any source, so the
// run of a cron job or a card is recognized by its key too.
func groupOf(source Source, key string) string {
	if (source == SourceCron || source == SourceKanban) && strings.HasPrefix(key, string(source)+":") {
		return scheduledGroup(source)
	}
	return settleGroup
}

// settler reads the stream of finished runs for one group.
type settler struct {
	store  *Store
	group  string
	settle func(context.Context, Run) error
}

func (s settler) run(ctx context.Context) {
	// A blocked read ends only when its connection is closed.
	reader := s.store.dialer.client()
	defer reader.Close()
	stop := context.AfterFunc(ctx, func() { _ = reader.Close() })
	defer stop()

	trouble := outage{log: s.store.log}
	var reclaimed time.Time
	for ctx.Err() == nil {
		var entries []redis.XMessage
		var err error
		if time.Since(reclaimed) < settleLease {
			entries, err = s.newEntries(ctx, reader)
		} else {
			entries, err = s.abandonedEntries(ctx, reader)
			if len(entries) < settleBatch {
				reclaimed = time.Now()
			}
		}
		if redis.HasErrorPrefix(err, "NOGROUP") {
			err = s.createGroup(ctx, reader)
		}
		if err != nil && ctx.Err() == nil {
			trouble.report(err)
			_ = clock.Sleep(ctx, errorBackoff) // the loop checks ctx
			continue
		}
		trouble.end()
		for _, entry := range entries {
			id, _ := entry.Values["run"].(string)
			if err := s.handle(ctx, entry.ID, id); err != nil && ctx.Err() == nil {
				s.store.log.Warn("could not settle a run; it is offered again", zap.String("run", id), zap.Error(err))
			}
		}
	}
}

// createGroup starts the group before the stream's first entry.
func (s settler) createGroup(ctx context.Context, reader *redis.Client) error {
	err := reader.XGroupCreateMkStream(ctx, finishedStream, s.group, "0").Err()
	if redis.HasErrorPrefix(err, "BUSYGROUP") {
		return nil // another process was first
	}
	return err
}

// abandonedEntries takes over the entries that were read and not acknowledged in time.
func (s settler) abandonedEntries(ctx context.Context, reader *redis.Client) ([]redis.XMessage, error) {
	entries, _, err := reader.XAutoClaim(ctx, &redis.XAutoClaimArgs{
		Stream: finishedStream, Group: s.group, Consumer: settleReader, MinIdle: settleLease, Start: "0", Count: settleBatch,
	}).Result()
	return entries, err
}

func (s settler) newEntries(ctx context.Context, reader *redis.Client) ([]redis.XMessage, error) {
	streams, err := reader.XReadGroup(ctx, &redis.XReadGroupArgs{
		Streams: []string{finishedStream, ">"}, Group: s.group, Consumer: settleReader, Count: settleBatch, Block: settleLease,
	}).Result()
	switch {
	case errors.Is(err, redis.Nil):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return streams[0].Messages, nil
}

// handle settles the entry's run, or passes over it if it is another group's.
func (s settler) handle(ctx context.Context, entry, id string) error {
	fields, err := s.store.redis.HMGet(ctx, runKey(id), "source", "key").Result()
	if err != nil {
		return err
	}
	source, exists := fields[0].(string)
	key, _ := fields[1].(string)
	if exists && groupOf(Source(source), key) != s.group {
		return s.store.redis.XAck(ctx, finishedStream, s.group, entry).Err()
	}
	run, err := s.store.Get(ctx, id)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	// A run that was retried meanwhile is offered when it ends again.
	run = run.ToSettle()
	if run.State.Final() && !run.InFollowUp {
		if err := s.settle(ctx, run); err != nil {
			return err
		}
	}
	return s.store.call(ctx, settledScript, s.group, entry, id).Err()
}

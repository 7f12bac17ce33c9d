package queue

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// EachFailedSince visits the kept runs that have failed since a time. It reads no other run's record.
//
// Plumbing: see [Summary].
func (s *Store) EachFailedSince(ctx context.Context, since time.Time, visit func(Summary)) error {
	ids, err := s.failedSince(ctx, since)
	if err != nil {
		return fmt.Errorf("list the runs that have failed: %w", err)
	}
	for some := range slices.Chunk(ids, 200) {
		summaries, err := s.summaries(ctx, some)
		if err != nil {
			return err
		}
		for _, summary := range summaries {
			if summary.State == Failed && !summary.FinishedAt.Before(since) {
				visit(summary)
			}
		}
	}
	return nil
}

// failedSince returns the failed runs that were created since a time, and the older ones that have ended since.
func (s *Store) failedSince(ctx context.Context, since time.Time) ([]string, error) {
	from, failed := strconv.FormatInt(since.UnixMicro(), 10), prefix+"runs:state:"+string(Failed)
	pipe := s.redis.Pipeline()
	created := pipe.ZRangeArgs(ctx, redis.ZRangeArgs{Key: failed, ByScore: true, Start: from, Stop: "+inf"})
	ended := pipe.ZRangeArgs(ctx, redis.ZRangeArgs{Key: prefix + "expiry", ByScore: true, Start: from, Stop: "+inf"})
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	found := map[string]bool{}
	for _, id := range created.Val() {
		found[id] = true
	}
	for some := range slices.Chunk(ended.Val(), 2000) {
		scores, err := s.redis.ZMScore(ctx, failed, some...).Result()
		if err != nil {
			return nil, err
		}
		for i, score := range scores {
			if score != 0 {
				found[some[i]] = true
			}
		}
	}
	return slices.Collect(maps.Keys(found)), nil
}

package queue

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// indexBatch keeps one request to a few milliseconds of Redis's time.
const indexBatch = 200

// catchUpIndex adds what earlier versions have done to the indexes that they do not keep.
func (s *Store) catchUpIndex(ctx context.Context) error {
	for {
		more, err := s.call(ctx, indexScript, indexBatch).Bool()
		if err != nil || !more {
			return err
		}
	}
}

// candidates reads a range as if of one index that has all the runs which match, and few others.
func (s *Store) candidates(ctx context.Context, f Filter, within redis.ZRangeArgs) ([]redis.Z, error) {
	wanted := f.origin()
	reply, err := s.call(ctx, candidatesScript, within.Start, within.Stop, within.Count, within.Key,
		f.SourceID, string(f.State), string(f.Fault), wanted[0], wanted[1], wanted[2]).StringSlice()
	if err != nil {
		return nil, err
	}
	var entries []redis.Z
	for pair := range slices.Chunk(reply, 2) {
		created, err := strconv.ParseFloat(pair[1], 64)
		if err != nil {
			return nil, err
		}
		entries = append(entries, redis.Z{Member: pair[0], Score: created})
	}
	slices.SortFunc(entries, func(a, b redis.Z) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(b.Member.(string), a.Member.(string)))
	})
	return entries[:min(len(entries), int(within.Count))], nil
}

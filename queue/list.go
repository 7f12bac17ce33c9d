package queue

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/store/page"
	"github.com/drover-fleet/drover/internal/store/record"
)

// ErrNotFound means that no run has the id, or that retention has removed it.
var ErrNotFound = errors.New("no such run")

// Get returns one run.
func (s *Store) Get(ctx context.Context, id string) (Run, error) {
	fields, err := s.redis.HGetAll(ctx, runKey(id)).Result()
	if err != nil {
		return Run{}, fmt.Errorf("read %s: %w", id, err)
	}
	return runOrNotFound(id, fields)
}

// GetByKey returns the run that was submitted with an idempotency key, while that is kept.
//
// Plumbing: a cron job asks before it adds a run by hand to its history.
func (s *Store) GetByKey(ctx context.Context, key string) (Run, error) {
	id, err := s.redis.Get(ctx, prefix+"key:"+key).Result()
	switch {
	case errors.Is(err, redis.Nil):
		return Run{}, fmt.Errorf("%w: none has the key %.80q", ErrNotFound, key)
	case err != nil:
		return Run{}, fmt.Errorf("read the run of the key %.80q: %w", key, err)
	}
	return s.Get(ctx, id)
}

func runOrNotFound(id string, r record.Hash) (Run, error) {
	if len(r) == 0 {
		return Run{}, fmt.Errorf("%w: %.80q", ErrNotFound, id)
	}
	return runOf(r)
}

// A search reads the texts of each run. One page of it ends once it has read this many runs, or this many bytes.
const searchedRuns, searchedBytes = 10_000, 64 << 20

// List returns runs, the newest first.
func (s *Store) List(ctx context.Context, f Filter) ([]Run, error) {
	all := []Run{}
	for limit, cursor := f.Limit, ""; ; f.Limit = max(limit-len(all), 0) {
		runs, next, err := s.Page(ctx, f, cursor)
		if err != nil {
			return nil, err
		}
		all, cursor = append(all, runs...), next
		if next == "" || limit > 0 && len(all) >= limit {
			return all, nil
		}
	}
}

// Page is List from a cursor on, which is empty at first. It also returns the
// cursor of the next page, if there is one. The work for one page of a Search is
// bounded, so that page may be short or empty, and still have a next one.
func (s *Store) Page(ctx context.Context, f Filter, cursor string) (runs []Run, next string, err error) {
	var searched, size int
	query := page.Query{Key: f.index(), Descending: true, Cursor: cursor, Limit: f.Limit}
	query.Enough = func() bool { return searched >= searchedRuns || size >= searchedBytes }
	if !f.Since.IsZero() {
		query.Lowest = f.Since.UnixMicro()
	}
	// Only the runs that have ended are indexed by kind.
	if f.isNarrowerThanIndex() && (f.State == "" || f.State.Final()) {
		query.Range = func(within redis.ZRangeArgs) ([]redis.Z, error) { return s.candidates(ctx, f, within) }
	}
	return page.Read(ctx, s.redis, query, func(ids []string) (picked map[string]Run, err error) {
		if f.isNarrowerThanIndex() {
			ids, err = s.narrow(ctx, ids, labelFields, f.mayMatch)
		}
		if f.Search != "" && err == nil {
			ids, err = s.narrow(ctx, ids, textFields, func(r record.Hash) bool {
				searched, size = searched+1, size+len(r["job"])+len(r["outcome"])
				return f.mayFind(r)
			})
		}
		if err != nil {
			return nil, err
		}
		runs, err := s.getAll(ctx, ids)
		picked = map[string]Run{}
		for _, run := range runs {
			if f.matches(run) {
				picked[run.ID] = run
			}
		}
		return picked, err
	})
}

// narrow returns those of the runs that pass a test of some of their fields.
func (s *Store) narrow(ctx context.Context, ids, fields []string, passes func(record.Hash) bool) (passed []string, err error) {
	records, err := s.readFields(ctx, ids, fields...)
	for _, r := range records {
		if passes(r) {
			passed = append(passed, r["id"])
		}
	}
	return passed, err
}

// CountSince counts by state the kept runs that were created at or after each time.
func (s *Store) CountSince(ctx context.Context, times ...time.Time) ([]map[State]int, error) {
	replies, err := s.redis.TxPipelined(ctx, func(p redis.Pipeliner) error {
		for _, since := range times {
			for _, state := range States() {
				p.ZCount(ctx, Filter{State: state}.index(), strconv.FormatInt(since.UnixMicro(), 10), "+inf")
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("count runs: %w", err)
	}
	counts := make([]map[State]int, len(times))
	for i := range counts {
		counts[i] = map[State]int{}
		for _, state := range States() {
			counts[i][state] = int(replies[0].(*redis.IntCmd).Val())
			replies = replies[1:]
		}
	}
	return counts, nil
}

// getAll leaves out runs that are gone.
func (s *Store) getAll(ctx context.Context, ids []string) ([]Run, error) {
	pipe := s.redis.Pipeline()
	replies := make([]*redis.MapStringStringCmd, len(ids))
	for i, id := range ids {
		replies[i] = pipe.HGetAll(ctx, runKey(id))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("read runs: %w", err)
	}
	runs := make([]Run, 0, len(ids))
	for _, reply := range replies {
		if len(reply.Val()) == 0 {
			continue
		}
		run, err := runOf(reply.Val())
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// IsOpen reports whether the run exists and has not ended.
func (s *Store) IsOpen(ctx context.Context, id string) (bool, error) {
	state, err := s.state(ctx, id)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return !state.Final(), err
}

func (s *Store) state(ctx context.Context, id string) (State, error) {
	state, err := s.redis.HGet(ctx, runKey(id), "state").Result()
	if errors.Is(err, redis.Nil) {
		_, err = runOrNotFound(id, nil)
	}
	return State(state), err
}

package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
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

func runOrNotFound(id string, r record.Hash) (Run, error) {
	if len(r) == 0 {
		return Run{}, fmt.Errorf("%w: %.80q", ErrNotFound, id)
	}
	return runOf(r)
}

// Filter picks runs. Its zero value picks all.
type Filter struct {
	State    State
	Source   Source
	SourceID string
	Limit    int
	// Since picks the runs that were created at that time or later.
	Since time.Time
	// Profile is "default" for the jobs that name none.
	Profile string
	// CreatedBy is as in Creator.
	CreatedBy string
	Fault     Fault
	// Search is a text in a run's id, prompt, answer, error or reason to wait, in any letter case.
	Search string
}

// index returns the smallest index that is likely to cover the filter.
func (f Filter) index() string {
	switch {
	case f.Fault != "":
		return prefix + "runs:state:" + string(Failed)
	case f.State != "" && (f.Source == "" || f.State != Succeeded):
		return prefix + "runs:state:" + string(f.State)
	case f.Source != "":
		return prefix + "runs:source:" + string(f.Source)
	}
	return prefix + "runs"
}

func (f Filter) matches(run Run) bool {
	return (f.State == "" || run.State == f.State) && (f.Source == "" || run.Source == f.Source) &&
		(f.SourceID == "" || run.SourceID == f.SourceID) && (f.Fault == "" || run.Fault == f.Fault) &&
		(f.Profile == "" || strings.EqualFold(cmp.Or(run.Job.Profile, "default"), f.Profile)) &&
		(f.CreatedBy == "" || strings.EqualFold(run.CreatedBy, f.CreatedBy)) && f.finds(run)
}

func (f Filter) finds(run Run) bool {
	wanted := strings.ToLower(f.Search)
	return wanted == "" || slices.ContainsFunc([]string{run.ID, run.Job.Prompt, run.Output, run.Error, run.Waiting}, func(text string) bool {
		return strings.Contains(strings.ToLower(text), wanted)
	})
}

// List returns runs, the newest first.
func (s *Store) List(ctx context.Context, f Filter) ([]Run, error) {
	runs, _, err := s.Page(ctx, f, "")
	return runs, err
}

// Page is List from a cursor on, which is empty at first. It also returns the
// cursor of the next page, if there is one.
func (s *Store) Page(ctx context.Context, f Filter, cursor string) (runs []Run, next string, err error) {
	query := page.Query{Key: f.index(), Descending: true, Cursor: cursor, Limit: f.Limit}
	if !f.Since.IsZero() {
		query.Lowest = f.Since.UnixMicro()
	}
	return page.Read(ctx, s.redis, query, func(ids []string) (map[string]Run, error) {
		runs, err := s.getAll(ctx, ids)
		picked := map[string]Run{}
		for _, run := range runs {
			if f.matches(run) {
				picked[run.ID] = run
			}
		}
		return picked, err
	})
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

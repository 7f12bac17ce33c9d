package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/store/page"
	"github.com/drover-fleet/drover/internal/store/record"
)

// Summary is the small fields of a run's record, without its job.
//
// Plumbing: reports are made of them.
type Summary struct {
	// Runs is 1, but for runs that were removed early. Those are counted together, and have no ID and no start.
	Runs   int
	ID     string
	State  State
	Source Source
	// Profile is empty for a batch's trial.
	Profile string
	Queue   string
	// Failure is the outcome of a run that has failed.
	Failure Outcome
	// Waiting is as in a Run. ParkedFor names the kind of set that holds a parked run, such as "person".
	Waiting, ParkedFor string

	CreatedAt                           time.Time
	StartedAt, FinishedAt, WaitingSince *time.Time

	// ByModel is its usage, by the models' names. What an earlier version used has the empty name.
	ByModel map[string]Usage
}

var summaryFields = []string{"id", "state", "source", "profile", "queue", "waiting", "held", "created", "started", "finished", "waiting_since", "usage", "models"}

// EachSince visits the kept runs that were created or have ended since a time, each once. Its
// cost grows with those runs, and not with the older ones.
//
// Plumbing: see [Summary].
func (s *Store) EachSince(ctx context.Context, since time.Time, visit func(Summary)) error {
	// These come first, so that a trial which is removed meanwhile is not counted twice.
	if err := s.eachTallySince(ctx, since, visit); err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, index := range []string{"runs", "expiry"} {
		query := page.Query{Key: prefix + index, Descending: true, Lowest: since.UnixMicro()}
		_, _, err := page.Read(ctx, s.redis, query, func(ids []string) (none map[string]Summary, err error) {
			var unseen []string
			for _, id := range ids {
				if !seen[id] {
					unseen, seen[id] = append(unseen, id), true
				}
			}
			summaries, err := s.summaries(ctx, unseen)
			for _, summary := range summaries {
				// A run that only a later version may remove is moved ahead in the second index.
				if !summary.CreatedAt.Before(since) || summary.FinishedAt != nil && !summary.FinishedAt.Before(since) {
					visit(summary)
				}
			}
			return nil, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// OldestQueued returns up to limit of the runs that are queued now, the oldest first, and how many there are.
//
// Plumbing: see [Summary].
func (s *Store) OldestQueued(ctx context.Context, limit int) (oldest []Summary, total int, err error) {
	index := Filter{State: Queued}.index()
	count, err := s.redis.ZCard(ctx, index).Result()
	if err != nil {
		return nil, 0, fmt.Errorf("count the runs that wait: %w", err)
	}
	oldest, _, err = page.Read(ctx, s.redis, page.Query{Key: index, Limit: limit}, func(ids []string) (map[string]Summary, error) {
		summaries, err := s.summaries(ctx, ids)
		queued := map[string]Summary{}
		for _, summary := range summaries {
			if summary.State == Queued {
				queued[summary.ID] = summary
			}
		}
		return queued, err
	})
	if len(oldest) < limit {
		return oldest, len(oldest), err
	}
	return oldest, max(int(count), limit), err
}

// ExpiredUpTo returns when the latest run ended that retention has removed, or the zero time.
//
// Plumbing: see [Summary].
func (s *Store) ExpiredUpTo(ctx context.Context) (time.Time, error) {
	micros, err := s.redis.Get(ctx, prefix+"expired").Int64()
	if errors.Is(err, redis.Nil) {
		return time.Time{}, nil
	}
	return time.UnixMicro(micros).UTC(), err
}

// summaries leaves out runs that are gone.
func (s *Store) summaries(ctx context.Context, ids []string) ([]Summary, error) {
	records, err := s.readFields(ctx, ids, summaryFields...)
	if err != nil {
		return nil, err
	}
	// An outcome holds the whole answer, so only a failure's is read.
	var failed []string
	for _, r := range records {
		if State(r["state"]) == Failed {
			failed = append(failed, r["id"])
		}
	}
	outcomes, err := s.readFields(ctx, failed, "id", "outcome")
	if err != nil {
		return nil, err
	}
	outcomeOf := map[string]string{}
	for _, r := range outcomes {
		outcomeOf[r["id"]] = r["outcome"]
	}
	summaries := make([]Summary, len(records))
	for i, r := range records {
		r["outcome"] = outcomeOf[r["id"]]
		summaries[i], err = summaryOf(r)
		if err != nil {
			return nil, err
		}
	}
	return summaries, nil
}

// readFields returns some fields, of which the first is id, of the runs that exist.
func (s *Store) readFields(ctx context.Context, ids []string, fields ...string) (records []record.Hash, err error) {
	replies, err := s.redis.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, id := range ids {
			p.HMGet(ctx, runKey(id), fields...)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read runs: %w", err)
	}
	for _, reply := range replies {
		r := make(record.Hash, len(fields)+1)
		for i, value := range reply.(*redis.SliceCmd).Val() {
			r[fields[i]], _ = value.(string)
		}
		if r["id"] != "" {
			records = append(records, r)
		}
	}
	return records, nil
}

func summaryOf(r record.Hash) (Summary, error) {
	run, err := runOf(r)
	if err != nil {
		return Summary{}, err
	}
	byModel, err := usageByModel(r, run.Usage)
	parkedFor, _, _ := strings.Cut(r["held"], ":")
	return Summary{
		Runs: 1, ID: run.ID, State: run.State, Source: Source(r["source"]), Profile: r["profile"], Queue: run.Queue, Failure: run.Outcome,
		Waiting: run.Waiting, ParkedFor: parkedFor, WaitingSince: run.WaitingSince,
		CreatedAt: run.CreatedAt, StartedAt: run.StartedAt, FinishedAt: run.FinishedAt, ByModel: byModel,
	}, err
}

// usageByModel reads a record's field models. An earlier version wrote only the total.
func usageByModel(r record.Hash, total Usage) (map[string]Usage, error) {
	byModel := map[string]Usage{}
	if r["models"] != "" {
		if err := json.Unmarshal([]byte(r["models"]), &byModel); err != nil {
			return nil, fmt.Errorf("read the models of %s: %w", r["id"], err)
		}
	} else if total.ModelCalls > 0 {
		byModel[""] = total
	}
	return byModel, nil
}

package batch

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/store/page"
	"github.com/drover-fleet/drover/queue"
)

// indexKey holds the ids of the records, by time of creation.
const indexKey = "drover:batches"

// recordKey holds a Record as JSON, and expires.
func recordKey(id string) string { return "drover:batch:" + id }

// heartbeatKey exists while a command or the fleet runs the batch. It is empty, or says stopWord.
func heartbeatKey(id string) string { return "drover:batch-pulse:" + id }

const stopWord = "stop"

// Store is the fleet's side of its batches, in Redis.
type Store struct {
	runs  *queue.Store
	redis *redis.Client
	// retention is how long a batch's record is kept.
	retention time.Duration
}

// NewStore touches nothing until it is used.
func NewStore(runs *queue.Store, retention time.Duration) *Store {
	return &Store{runs: runs, redis: runs.Redis(), retention: retention}
}

// Batch returns one batch.
func (s *Store) Batch(ctx context.Context, id string) (protocol.Record, error) {
	found, err := s.load(ctx, []string{id})
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%w: %.80q; list the batches to see those that are kept", protocol.ErrNotFound, id)
	}
	return found[id], err
}

// Page returns up to limit batches, the newest first, from a cursor on, which is
// empty at first. It also returns the cursor of the next page, if there is one.
func (s *Store) Page(ctx context.Context, cursor string, limit int) (records []protocol.Record, next string, err error) {
	query := page.Query{Key: indexKey, Descending: true, Cursor: cursor, Limit: limit}
	return page.Read(ctx, s.redis, query, func(ids []string) (map[string]protocol.Record, error) { return s.load(ctx, ids) })
}

// load reads batches by id, and leaves out those that have expired.
func (s *Store) load(ctx context.Context, ids []string) (map[string]protocol.Record, error) {
	var keys []string
	for _, id := range ids {
		keys = append(keys, recordKey(id), heartbeatKey(id))
	}
	values, err := s.redis.MGet(ctx, keys...).Result()
	if err != nil {
		return nil, fmt.Errorf("read batches: %w", err)
	}
	found := map[string]protocol.Record{}
	for i, id := range ids {
		if text, kept := values[2*i].(string); kept {
			var r protocol.Record
			if err := json.Unmarshal([]byte(text), &r); err != nil {
				return nil, fmt.Errorf("read %s: %w", id, err)
			}
			r.SetState(values[2*i+1] != nil)
			found[id] = r
		}
	}
	return found, nil
}

// CancelBatch stops the command or the driver that runs a batch, wherever that is, and ends the
// open trials. The results stay, and the same command resumes the batch.
func (s *Store) CancelBatch(ctx context.Context, id string) (protocol.Record, error) {
	for {
		r, err := s.Batch(ctx, id)
		if err != nil {
			return r, err
		}
		if r.State != protocol.Running {
			return r, s.CancelTrials(ctx, id)
		}
		if err := s.redis.SetXX(ctx, heartbeatKey(id), stopWord, redis.KeepTTL).Err(); err != nil {
			return r, fmt.Errorf("ask %s to stop: %w", id, err)
		}
		if r.Handover != "" {
			if err := s.cancelIfUndriven(ctx, r); err != nil {
				return r, err
			}
		}
		if err := clock.Sleep(ctx, stopPoll); err != nil {
			return r, err
		}
	}
}

// SaveBatch stores a batch's progress, for those who cannot see its folder.
func (s *Store) SaveBatch(ctx context.Context, r protocol.Record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	_, err = s.redis.TxPipelined(ctx, func(p redis.Pipeliner) error {
		p.Set(ctx, recordKey(r.ID), data, s.retention)
		p.ZAdd(ctx, indexKey, redis.Z{Score: float64(r.CreatedAt.UnixMicro()), Member: r.ID})
		return nil
	})
	return err
}

// prune removes the index entries and the accounts of batches whose records have expired.
// It looks at the oldest hundred, and ignores failures, since the next call tries again.
func (s *Store) prune(ctx context.Context) {
	oldest := s.redis.ZRange(ctx, indexKey, 0, 99).Val()
	pipe, kept := s.redis.Pipeline(), make([]*redis.IntCmd, len(oldest))
	for i, id := range oldest {
		kept[i] = pipe.Exists(ctx, recordKey(id), heartbeatKey(id))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return
	}
	for i, id := range oldest {
		// A batch that is resumed at this moment has just opened its account, and so keeps it.
		if kept[i].Val() == 0 && s.runs.CloseAccount(ctx, id, s.retention) == nil {
			s.redis.ZRem(ctx, indexKey, id)
		}
	}
}

package batch

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/text/plainjson"
)

var excerptsScript = script("excerpts")

// lua/prelude.lua describes these keys.
func excerptsKey(id string) string { return "drover:batch-excerpts:" + id }
func statusesKey(id string) string { return "drover:batch-statuses:" + id }

// letterOf is the first letter of a status, which no other has.
func letterOf(status results.Status) string { return fmt.Sprintf("%1.1s", status) }

// SaveExcerpts returns how many trials the store then has. If it lacks earlier ones, it takes none of these.
func (s *Store) SaveExcerpts(ctx context.Context, id string, e protocol.Excerpts) (stored int, err error) {
	letters, encoded := "", make([]any, len(e.Trials))
	for i, trial := range e.Trials {
		letters += letterOf(trial.Status)
		if encoded[i], err = plainjson.Marshal(trial); err != nil {
			return 0, err
		}
	}
	return excerptsScript.Run(ctx, s.redis, append([]any{id, e.After, s.retention.Milliseconds(), letters}, encoded...)...).Int()
}

// Excerpts returns up to limit of a batch's trials after a position, of any status if none is given. It also
// returns the position at which the next page starts, if there is one.
func (s *Store) Excerpts(ctx context.Context, id string, status results.Status, after, limit int) (trials []results.Excerpt, next string, err error) {
	letters, err := s.redis.GetRange(ctx, statusesKey(id), 0, -1).Result()
	if err != nil {
		return nil, "", fmt.Errorf("list the trials of %s: %w", id, err)
	}
	pipe := s.redis.Pipeline()
	var replies []*redis.StringSliceCmd
	for at := after; at < len(letters) && next == ""; at++ {
		switch {
		case status != "" && letters[at:at+1] != letterOf(status):
		case len(replies) == limit:
			next = strconv.Itoa(at)
		default:
			replies = append(replies, pipe.LRange(ctx, excerptsKey(id), int64(at), int64(at)))
		}
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, "", fmt.Errorf("read the trials of %s: %w", id, err)
	}
	trials = []results.Excerpt{}
	for _, reply := range replies {
		err = eachDecoded(reply.Val(), func(e results.Excerpt) error {
			trials = append(trials, e)
			return nil
		})
		if err != nil {
			return nil, "", err
		}
	}
	return trials, next, nil
}

func (s *Store) eachExcerpt(ctx context.Context, id string, see func(results.Excerpt) error) error {
	const atOnce = 500
	for after := int64(0); ; after += atOnce {
		texts, err := s.redis.LRange(ctx, excerptsKey(id), after, after+atOnce-1).Result()
		if err != nil {
			return fmt.Errorf("read the trials of %s: %w", id, err)
		}
		if err := eachDecoded(texts, see); err != nil || len(texts) < atOnce {
			return err
		}
	}
}

func eachDecoded(texts []string, see func(results.Excerpt) error) error {
	for _, text := range texts {
		var e results.Excerpt
		if err := json.Unmarshal([]byte(text), &e); err != nil {
			return fmt.Errorf("read a trial: %w", err)
		}
		if err := see(e); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) source(ctx context.Context, id string) (results.Source, error) {
	record, err := s.Batch(ctx, id)
	return results.Source{Name: record.Name, Each: func(see func(results.Result) error) error {
		return s.eachExcerpt(ctx, id, func(e results.Excerpt) error { return see(e.Scored()) })
	}}, err
}

// BatchScores returns a batch's scores by each metadata field that sorts its rows into a few groups.
func (s *Store) BatchScores(ctx context.Context, id string) (map[string][]results.Group, error) {
	source, err := s.source(ctx, id)
	if err != nil {
		return nil, err
	}
	by, err := source.Groups(nil)
	if by == nil {
		by = map[string][]results.Group{}
	}
	return by, err
}

// Compare sets two batches side by side, with the rows that changed after that many.
func (s *Store) Compare(ctx context.Context, a, b string, after int) (c protocol.Comparison, err error) {
	const mostChanges = 50
	first, err := s.source(ctx, a)
	if err != nil {
		return c, err
	}
	second, err := s.source(ctx, b)
	if err != nil {
		return c, err
	}
	standings, err := results.Compare(first, second)
	if err != nil {
		return c, err
	}
	c.Comparison = standings.Pairs[0].Comparison
	changed := slices.Concat(c.Broke, c.Fixed)
	changed = changed[min(after, len(changed)):]
	changed = changed[:min(mostChanges, len(changed))]
	broke := func(row string) bool {
		_, found := slices.BinarySearch(c.Broke, row)
		return found
	}
	ofA, err := s.examples(ctx, a, changed, broke)
	if err != nil {
		return c, err
	}
	ofB, err := s.examples(ctx, b, changed, func(row string) bool { return !broke(row) })
	c.Changes = []protocol.Change{}
	for _, row := range changed {
		c.Changes = append(c.Changes, protocol.Change{A: ofA[row], B: ofB[row]})
	}
	return c, err
}

// examples returns a scored trial of each row: one that passed where wantsPass says so, and otherwise one that did not.
func (s *Store) examples(ctx context.Context, id string, rows []string, wantsPass func(row string) bool) (map[string]results.Excerpt, error) {
	found := map[string]results.Excerpt{}
	err := s.eachExcerpt(ctx, id, func(e results.Excerpt) error {
		if e.Score != nil && slices.Contains(rows, e.ID) && wantsPass(e.ID) == (e.Status == results.Passed) {
			found[e.ID] = e
		}
		return nil
	})
	return found, err
}

package queue

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/drover-fleet/drover/internal/store/record"
)

// Spending is what model calls have used. Its Cost leaves out the models that have no price.
//
// Plumbing: reviews are made of it.
type Spending struct {
	Tokens int  `json:"tokens"`
	Cost   Cost `json:"cost_usd" jsonschema:"Without the models that have no price."`
}

// SpendingBetween returns the whole fleet's, from each of these whole hours until the next.
// It is counted as each call is journaled, and kept for a month.
//
// Plumbing: see [Spending].
func (s *Store) SpendingBetween(ctx context.Context, times []time.Time) ([]Spending, error) {
	stored, err := s.redis.HGetAll(ctx, prefix+"spending").Result()
	if err != nil {
		return nil, fmt.Errorf("read what was spent: %w", err)
	}
	hours, periods := record.Hash(stored), make([]Spending, len(times)-1)
	for i := range periods {
		for at := times[i]; at.Before(times[i+1]); at = at.Add(time.Hour) {
			hour := strconv.FormatInt(at.Unix()/3600, 10)
			periods[i].Tokens += hours.Int(hour + ":tokens")
			periods[i].Cost += Cost(hours.Int64(hour + ":cost"))
		}
	}
	return periods, nil
}

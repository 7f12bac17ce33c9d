package report

import (
	"context"
	"time"

	"github.com/drover-fleet/drover/queue"
)

// LongestReview is within the time for which spending is kept.
const LongestReview = 28 * 24 * time.Hour

// Review is what a person checks after some hours away. Unlike a report, it comes from counters
// and reads only the runs that have failed or wait, so it stays quick in a busy fleet.
type Review struct {
	Since    time.Time `json:"since" jsonschema:"A whole hour."`
	Periods  []Period  `json:"periods" jsonschema:"Hours, or longer periods if there would be more than 48."`
	Failures []Failure `json:"failures" jsonschema:"The 20 most frequent causes, among the kept runs that have failed since then."`
	Waiting  int       `json:"waiting" jsonschema:"All the runs that are queued now."`
	Waits    []Wait    `json:"waits" jsonschema:"What the oldest 10,000 of them wait for."`
}

// Period is a part of a review's time, with what the model calls in it have used.
type Period struct {
	From time.Time           `json:"from"`
	Runs map[queue.State]int `json:"runs" jsonschema:"The kept runs that were created in it, by their state now."`
	queue.Spending
}

// MakeReview starts at the whole hour before since.
func MakeReview(ctx context.Context, runs *queue.Store, since time.Time) (r Review, err error) {
	const mostPeriods = 48
	now := time.Now()
	r.Since = since.UTC().Truncate(time.Hour)
	length := (now.Sub(r.Since)/time.Hour/mostPeriods + 1) * time.Hour
	bounds := []time.Time{r.Since}
	for at := r.Since; !at.After(now); at = at.Add(length) {
		bounds = append(bounds, at.Add(length))
	}
	counts, err := CountBetween(ctx, runs, bounds)
	if err != nil {
		return r, err
	}
	spent, err := runs.SpendingBetween(ctx, bounds)
	if err != nil {
		return r, err
	}
	for i := range counts {
		r.Periods = append(r.Periods, Period{From: bounds[i], Runs: counts[i], Spending: spent[i]})
	}
	failed := failures{}
	if err := runs.EachFailedSince(ctx, r.Since, failed.add); err != nil {
		return r, err
	}
	r.Failures = failed.mostFrequent()
	r.Waits, r.Waiting, err = readWaits(ctx, runs, time.UTC)
	return r, err
}

// CountBetween counts by state the kept runs that were created from each of these times until the next.
func CountBetween(ctx context.Context, runs *queue.Store, times []time.Time) ([]map[queue.State]int, error) {
	counts, err := runs.CountSince(ctx, times...)
	if err != nil {
		return nil, err
	}
	for i, later := range counts[1:] {
		for state, count := range later {
			counts[i][state] -= count
		}
	}
	return counts[:len(times)-1], nil
}

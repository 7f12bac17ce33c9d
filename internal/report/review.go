package report

import (
	"context"
	"slices"
	"time"

	"github.com/drover-fleet/drover/queue"
)

// LongestReview is within the time for which spending is kept.
const LongestReview = 28 * 24 * time.Hour

// Review is what a person checks after some hours away. Unlike a report, it comes from counters
// and reads only the runs that have failed or wait, so it stays quick in a busy fleet.
type Review struct {
	Since    time.Time      `json:"since" jsonschema:"A whole hour."`
	Periods  []Period       `json:"periods" jsonschema:"Hours, or longer periods if there would be more than 48."`
	Failures []FailureGroup `json:"failures" jsonschema:"Each kept run that has failed since then is in one. Beyond the 10 most frequent errors, they go by fault and cause alone."`
	Waiting  int            `json:"waiting" jsonschema:"All the runs that are queued now."`
	Waits    []Wait         `json:"waits" jsonschema:"What the oldest 10,000 of them wait for."`
}

// FailureGroup is runs that can be retried together.
type FailureGroup struct {
	Failure
	Errors int      `json:"errors" jsonschema:"How many different errors they have."`
	RunIDs []string `json:"run_ids" jsonschema:"Up to 1,000 of them that are worth a retry: no trial, and no run whose card has gone on."`
}

// Period is a part of a review's time, with what the model calls in it have used.
type Period struct {
	From time.Time           `json:"from"`
	Runs map[queue.State]int `json:"runs" jsonschema:"The kept runs that were created in it, by their state now."`
	queue.Spending
}

// MakeReview starts at the whole hour before since. worthRetry says which failed runs go in a group's ids.
func MakeReview(ctx context.Context, runs *queue.Store, since time.Time, worthRetry func(queue.Summary) bool) (r Review, err error) {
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
	failed, retriable := failures{}, map[string]bool{}
	err = runs.EachFailedSince(ctx, r.Since, func(run queue.Summary) {
		failed.add(run)
		retriable[run.ID] = worthRetry(run)
	})
	if err != nil {
		return r, err
	}
	r.Failures = groupsOf(failed, retriable)
	r.Waits, r.Waiting, err = readWaits(ctx, runs, time.UTC)
	return r, err
}

func groupsOf(failed failures, retriable map[string]bool) []FailureGroup {
	const mostByError, mostIDs = 10, 1000
	all, rest := failed.byFrequency(), failures{}
	frequent := min(len(all), mostByError)
	for _, rare := range all[frequent:] {
		rare.errors = 1
		rest.merge("", rare)
	}
	groups := []FailureGroup{}
	for _, c := range slices.Concat(all[:frequent], rest.byFrequency()) {
		ids := slices.DeleteFunc(c.ids, func(id string) bool { return !retriable[id] })
		slices.Sort(ids)
		groups = append(groups, FailureGroup{Failure: c.Failure, Errors: max(1, c.errors), RunIDs: ids[:min(len(ids), mostIDs)]})
	}
	return groups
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

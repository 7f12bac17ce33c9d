// Package report says what a fleet has done in a window of time: what ran, what failed and why, what it
// cost, and what waits now.
//
// It reads the window's runs through the indexes by time, and of each only a few small fields, so
// older runs cost it nothing. A run that retention has removed is in no report.
package report

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/drover-fleet/drover/queue"
)

// DefaultWindow is how far back a report looks unless it is told.
const DefaultWindow = 24 * time.Hour

// Report covers the runs that were created or ended from Since until Until, each of them whole.
type Report struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	By    string    `json:"by"`
	Total Totals    `json:"total"`
	// Groups has the days in their order, and otherwise the dearest first.
	Groups []Group `json:"groups" jsonschema:"A run that used several models counts under each, with that model's usage."`
	// Failures has the most frequent first.
	Failures []Failure `json:"failures" jsonschema:"The 20 most frequent causes."`
	// Waiting counts all the runs that are queued now, whenever they were created.
	Waiting int    `json:"waiting" jsonschema:"All the runs that are queued now, whenever they were created."`
	Waits   []Wait `json:"waits" jsonschema:"What the oldest 10,000 of them wait for."`
	// RemovedUpTo is set if retention has removed runs that ended in the window, and is when the latest of them ended.
	RemovedUpTo *time.Time `json:"removed_up_to,omitempty" jsonschema:"Set if the report lacks runs, which ended up to this time and are past their retention."`
}

// Totals are those of some runs.
type Totals struct {
	Runs      int `json:"runs"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
	Running   int `json:"running"`
	Queued    int `json:"queued"`

	ModelCalls   int `json:"model_calls"`
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	// Cost leaves out the models that have no price. UnpricedRuns counts the runs that called one.
	Cost         queue.Cost `json:"cost_usd" jsonschema:"Without the models that have no price."`
	UnpricedRuns int        `json:"unpriced_runs" jsonschema:"The runs that called such a model."`

	// MedianWait and LongestWait are from a run's creation to its first start.
	MedianWait  queue.Duration `json:"median_wait_seconds" jsonschema:"From creation to the first start, of the runs that have started."`
	LongestWait queue.Duration `json:"longest_wait_seconds"`
}

// Group is the runs of one profile, source, model or day.
type Group struct {
	Name string `json:"name"`
	Totals
}

// Query says which report to make.
type Query struct {
	// Since is the start of the window. If it is zero, the window has that Length, or else the default one.
	Since  time.Time
	Length time.Duration
	// By is one of queue.ReportGroupings, or empty for the first.
	By string
	// Zone is that of the days, and of the report's times.
	Zone *time.Location
	// Except names a run that is left out: the one that writes the report.
	Except string
}

// Make reads the store, which may change meanwhile. A run then counts as it was when it was read.
func Make(ctx context.Context, runs *queue.Store, q Query) (Report, error) {
	// The runs' times are by Redis's clock.
	now, err := runs.Redis().Time(ctx).Result()
	if err != nil {
		return Report{}, err
	}
	since := cmp.Or(q.Since, now.Add(-cmp.Or(q.Length, DefaultWindow)))
	r := Report{Since: since.In(q.Zone), Until: now.In(q.Zone), By: cmp.Or(q.By, queue.ReportGroupings()[0])}
	var total tally
	groups, failed := map[string]*tally{}, failures{}
	err = runs.EachSince(ctx, since, func(run queue.Summary) {
		if q.Except != "" && run.ID == q.Except {
			return
		}
		total.add(run, run.ByModel)
		for name, used := range r.groupsOf(run) {
			if groups[name] == nil {
				groups[name] = &tally{}
			}
			groups[name].add(run, used)
		}
		if run.State == queue.Failed {
			failed.add(run)
		}
	})
	if err != nil {
		return Report{}, err
	}
	r.Total, r.Groups, r.Failures = total.totals(), r.sorted(groups), failed.mostFrequent()
	r.Waits, r.Waiting, err = readWaits(ctx, runs, q.Zone)
	if err != nil {
		return Report{}, err
	}
	removed, err := runs.ExpiredUpTo(ctx)
	if !removed.IsZero() && !removed.Before(since) {
		r.RemovedUpTo = new(removed.In(q.Zone))
	}
	return r, err
}

// groupsOf returns the names of the rows in which a run counts, each with the usage that counts there.
func (r Report) groupsOf(run queue.Summary) map[string]map[string]queue.Usage {
	name := cmp.Or(run.Profile, "(batch trials)")
	switch r.By {
	case "source":
		name = string(run.Source)
	case "day":
		at := run.CreatedAt
		if at.Before(r.Since) {
			at = *run.FinishedAt
		}
		name = at.In(r.Since.Location()).Format(time.DateOnly)
	case "model":
		groups := map[string]map[string]queue.Usage{}
		for model, used := range run.ByModel {
			groups[cmp.Or(model, "(not recorded)")] = map[string]queue.Usage{model: used}
		}
		if len(groups) > 0 {
			return groups
		}
		name = "(no model)"
	}
	return map[string]map[string]queue.Usage{name: run.ByModel}
}

func (r Report) sorted(tallies map[string]*tally) []Group {
	groups := []Group{}
	for name, tally := range tallies {
		groups = append(groups, Group{name, tally.totals()})
	}
	slices.SortFunc(groups, func(a, b Group) int {
		if r.By == "day" {
			return cmp.Compare(a.Name, b.Name)
		}
		return cmp.Or(cmp.Compare(b.Cost, a.Cost), b.Runs-a.Runs, cmp.Compare(a.Name, b.Name))
	})
	return groups
}

// tally is Totals that are being added up.
type tally struct {
	Totals
	waits []time.Duration
}

func (t *tally) add(run queue.Summary, byModel map[string]queue.Usage) {
	t.Runs += run.Runs
	switch run.State {
	case queue.Succeeded:
		t.Succeeded += run.Runs
	case queue.Failed:
		t.Failed += run.Runs
	case queue.Cancelled:
		t.Cancelled += run.Runs
	case queue.Running:
		t.Running += run.Runs
	case queue.Queued:
		t.Queued += run.Runs
	}
	unpriced := false
	for _, used := range byModel {
		t.ModelCalls += used.ModelCalls
		t.InputTokens += used.InputTokens
		t.OutputTokens += used.OutputTokens
		t.Cost = t.Cost.Plus(max(used.Cost, 0))
		unpriced = unpriced || used.Cost == queue.UnknownCost
	}
	if unpriced {
		t.UnpricedRuns += run.Runs
	}
	if run.StartedAt != nil {
		t.waits = append(t.waits, max(0, run.StartedAt.Sub(run.CreatedAt)))
	}
}

func (t *tally) totals() Totals {
	if n := len(t.waits); n > 0 {
		slices.Sort(t.waits)
		t.MedianWait, t.LongestWait = queue.Duration((t.waits[(n-1)/2]+t.waits[n/2])/2), queue.Duration(t.waits[n-1])
	}
	return t.Totals
}

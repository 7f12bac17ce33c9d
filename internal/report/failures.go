package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/queue"
)

const mostFailures, mostRunIDs, longestError = 20, 1000, 200

// Failure is the runs that failed in the same way.
type Failure struct {
	Runs  int         `json:"runs"`
	Fault queue.Fault `json:"fault,omitempty"`
	// Cause is a run's cause, or the limit that it reached.
	Cause string `json:"cause,omitempty" jsonschema:"A run's cause, or the limit that it reached."`
	// Error and RunID are those of the latest.
	Error string `json:"error" jsonschema:"The start of the latest one's."`
	RunID string `json:"run_id,omitempty" jsonschema:"Absent for a trial that its batch has removed."`
	// RunIDs are what a retry of the whole group takes. A batch's trials are not among them, since it retries those itself.
	RunIDs []string `json:"run_ids,omitempty" jsonschema:"Up to 1,000 of the runs, without a batch's trials."`
}

// counted is a failure, and when the latest of its runs ended.
type counted struct {
	Failure
	at time.Time
}

// failures are by their fault, their cause and the gist of their error.
type failures map[[3]string]counted

func (f failures) add(run queue.Summary) {
	outcome := run.Failure
	this := counted{at: *cmp.Or(run.FinishedAt, &run.CreatedAt), Failure: Failure{
		Fault: outcome.Fault, Cause: cmp.Or(string(outcome.Cause), string(outcome.Limit)), Error: display.OneLine(outcome.Error, longestError), RunID: run.ID,
	}}
	key := [3]string{string(this.Fault), this.Cause, Gist(this.Error)}
	known := f[key]
	runs, ids := known.Runs+run.Runs, known.RunIDs
	if run.ID != "" && run.Source != queue.SourceBatch && len(ids) < mostRunIDs {
		ids = append(ids, run.ID)
	}
	if this.at.After(known.at) {
		known = this
	}
	known.Runs, known.RunIDs = runs, ids
	f[key] = known
}

func (f failures) mostFrequent() []Failure {
	all := slices.SortedFunc(maps.Values(f), func(a, b counted) int {
		return cmp.Or(b.Runs-a.Runs, b.at.Compare(a.at), cmp.Compare(a.RunID, b.RunID))
	})
	most := []Failure{}
	for _, failure := range all[:min(len(all), mostFailures)] {
		slices.Sort(failure.RunIDs)
		most = append(most, failure.Failure)
	}
	return most
}

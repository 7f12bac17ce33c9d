package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/queue"
)

const mostFailures, longestError = 20, 200

// Failure is the runs that failed in the same way.
type Failure struct {
	Runs  int         `json:"runs"`
	Fault queue.Fault `json:"fault,omitempty"`
	// Cause is a run's cause, or the limit that it reached.
	Cause string `json:"cause,omitempty" jsonschema:"A run's cause, or the limit that it reached."`
	// Error and RunID are those of the latest.
	Error string `json:"error" jsonschema:"The start of the latest one's."`
	RunID string `json:"run_id,omitempty" jsonschema:"Absent for a trial that its batch has removed."`
}

// counted is a failure, with its runs and when the latest of them ended.
type counted struct {
	Failure
	at  time.Time
	ids []string
	// errors counts the groups that were merged into this one, if any were.
	errors int
}

// failures are by their fault, their cause and the gist of their error.
type failures map[[3]string]counted

func (f failures) add(run queue.Summary) {
	outcome := run.Failure
	this := counted{at: *cmp.Or(run.FinishedAt, &run.CreatedAt), Failure: Failure{
		Runs: run.Runs, Fault: outcome.Fault, Cause: cmp.Or(string(outcome.Cause), string(outcome.Limit)), Error: display.OneLine(outcome.Error, longestError), RunID: run.ID,
	}}
	if run.ID != "" {
		this.ids = []string{run.ID}
	}
	f.merge(Gist(this.Error), this)
}

func (f failures) merge(gist string, this counted) {
	key := [3]string{string(this.Fault), this.Cause, gist}
	known := f[key]
	runs := known.Runs + this.Runs
	if this.at.After(known.at) {
		known.Failure, known.at = this.Failure, this.at
	}
	known.Runs = runs
	known.ids = append(known.ids, this.ids...)
	known.errors += this.errors
	f[key] = known
}

func (f failures) byFrequency() []counted {
	return slices.SortedFunc(maps.Values(f), func(a, b counted) int {
		return cmp.Or(b.Runs-a.Runs, b.at.Compare(a.at), cmp.Compare(a.RunID, b.RunID))
	})
}

func (f failures) mostFrequent() []Failure {
	all, most := f.byFrequency(), []Failure{}
	for _, failure := range all[:min(len(all), mostFailures)] {
		most = append(most, failure.Failure)
	}
	return most
}

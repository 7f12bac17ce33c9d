package queue

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/store/record"
)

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

// origin is a job's source, profile and creator, as a run's kind has them: see "Kinds" in lua/prelude.lua.
// In that of a filter, an empty part allows any.
type origin [3]string

func originOf(job Job) origin {
	return Filter{Source: job.Source, Profile: cmp.Or(job.Profile, "default"), CreatedBy: job.CreatedBy}.origin()
}

func (f Filter) origin() origin {
	return origin{string(f.Source), strings.ToLower(f.Profile), strings.ToLower(f.CreatedBy)}
}

// MarshalBinary lets an origin be a script's argument.
func (o origin) MarshalBinary() ([]byte, error) { return json.Marshal([3]string(o)) }

func (o origin) allows(other origin) bool {
	return allows(o[0], other[0]) && allows(o[1], other[1]) && allows(o[2], other[2])
}

func allows[T ~string](wanted, value T) bool { return wanted == "" || wanted == value }

// index returns the smallest index that is likely to cover the filter, of those that every version keeps.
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

// isNarrowerThanIndex reports whether the index has runs that do not match, leaving Search aside.
func (f Filter) isNarrowerThanIndex() bool {
	return f.SourceID != "" || f.Profile != "" || f.CreatedBy != "" || f.Fault != "" || f.State != "" && f.Source != ""
}

func (f Filter) matches(run Run) bool {
	return allows(f.State, run.State) && allows(f.SourceID, run.SourceID) && allows(f.Fault, run.Fault) &&
		f.origin().allows(originOf(run.Job)) && f.finds(run.ID, run.Job.Prompt, run.Output, run.Error, run.Waiting)
}

func (f Filter) finds(texts ...string) bool {
	wanted := strings.ToLower(f.Search)
	return wanted == "" || slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), wanted) })
}

var labelFields = []string{"id", "state", "kind", "source_id"}

// mayMatch judges a run by its labelFields. A record that an earlier version wrote has no kind yet.
func (f Filter) mayMatch(r record.Hash) bool {
	var its origin
	kind := strings.SplitN(r["kind"], ":", 3)
	if json.Unmarshal([]byte(kind[len(kind)-1]), &its) != nil {
		return allows(f.State, State(r["state"]))
	}
	return allows(f.State, State(r["state"])) && allows(f.SourceID, r["source_id"]) && f.origin().allows(its)
}

var textFields = []string{"id", "job", "outcome", "waiting"}

// mayFind searches a run's textFields, without decoding the rest of its job.
func (f Filter) mayFind(r record.Hash) bool {
	return f.finds(r["id"], gjson.Get(r["job"], "prompt").Str, gjson.Get(r["outcome"], "output").Str, gjson.Get(r["outcome"], "error").Str, r["waiting"])
}

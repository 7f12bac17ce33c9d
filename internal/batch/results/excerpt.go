package results

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/queue"
)

// These limit an excerpt, in bytes and in fields.
const (
	longestText, longestLabel = 1000, 200
	mostTargets, mostFields   = 5, 30
)

// Excerpt is what a fleet keeps of a result, for those who cannot see the batch's folder.
type Excerpt struct {
	Trial
	Status Status   `json:"status" oneof:"passed,failed,unscored,error"`
	Score  *float64 `json:"score,omitempty"`
	RunID  string   `json:"run_id,omitempty"`

	Prompt string   `json:"prompt,omitempty" jsonschema:"Like the other texts, it has only its start and its end if it is over 1,000 bytes."`
	Output string   `json:"output,omitempty"`
	Target []string `json:"target,omitempty"`
	// Answer is the output as the scorer read it.
	Answer     string             `json:"answer,omitempty"`
	Unreadable bool               `json:"unreadable,omitempty"`
	Reason     string             `json:"reason,omitempty"`
	Error      string             `json:"error,omitempty"`
	Check      *queue.StageResult `json:"check,omitempty"`

	Metadata map[string]json.RawMessage `json:"metadata,omitempty" jsonschema:"Up to 30 of its short fields."`
}

// Excerpt shortens the result's texts, and leaves out the metadata that is too long to sort rows by.
func (r Result) Excerpt() Excerpt {
	short := func(text string) string { return clip.Middle(text, longestText, "\n[…]\n") }
	e := Excerpt{
		Trial: r.Trial, Status: r.Status, Score: r.Score, RunID: r.RunID, Prompt: short(r.Prompt), Output: short(r.Output),
		Answer: short(r.Answer), Unreadable: r.Unreadable, Reason: short(r.Reason), Error: short(r.Error), Metadata: map[string]json.RawMessage{},
	}
	for _, target := range r.Target[:min(len(r.Target), mostTargets)] {
		e.Target = append(e.Target, short(target))
	}
	if r.Check != nil {
		e.Check = &queue.StageResult{Output: short(r.Check.Output), ExitCode: r.Check.ExitCode, TimedOut: r.Check.TimedOut}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Metadata)) {
		if value := r.Metadata[name]; len(name)+len(value) <= longestLabel && len(e.Metadata) < mostFields {
			e.Metadata[name] = value
		}
	}
	return e
}

// Scored returns the part of the result that groups and comparisons read.
func (e Excerpt) Scored() Result {
	return Result{Trial: e.Trial, Status: e.Status, Score: e.Score, Metadata: e.Metadata}
}

// A Source is the results of one batch, wherever they are kept.
type Source struct {
	Name string
	Each func(see func(Result) error) error
}

// Source returns the folder's results.
func (f *Folder) Source() Source { return Source{f.Dir, f.Results} }

// Package protocol holds what a fleet and its clients tell each other about a batch. It is
// apart from package batch so that a client links none of the readers of datasets.
package protocol

import (
	"errors"
	"path/filepath"

	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/queue"
)

// ErrNotFound means that no batch has the id, or that retention has removed its record.
var ErrNotFound = errors.New("no such batch")

// State says whether a batch is under way.
type State string

// The states of a batch.
const (
	Running State = "running"
	// Stopped batches have trials left, and no command that runs them.
	Stopped  State = "stopped"
	Finished State = "finished"
)

// Record is a batch's progress and scores. The store's copy is for those who cannot see
// the batch's folder.
type Record struct {
	// Name is the folder's.
	Name  string `json:"name"`
	State State  `json:"state"`
	// Error says why the fleet stopped a detached batch that has trials left.
	Error string `json:"error,omitempty"`
	// Creator is set by the fleet, to whoever last ran the batch.
	queue.Creator
	results.Summary
}

// NewRecord describes the batch in a folder.
func NewRecord(folder *results.Folder, summary results.Summary, running bool) Record {
	dir, _ := filepath.Abs(folder.Dir) // The path is made absolute only so that "." has a name.
	r := Record{Name: filepath.Base(dir), Summary: summary}
	r.SetState(running)
	return r
}

// SetState derives the state from the counts, and from whether anything runs the batch.
func (r *Record) SetState(running bool) {
	switch {
	case running:
		r.State = Running
	case r.Pending > 0:
		r.State = Stopped
	default:
		r.State = Finished
	}
}

// Beat is what a heartbeat says of the command that runs a batch.
type Beat string

// The kinds of heartbeat.
const (
	// BeatStart also clears a request to stop that was meant for an earlier command.
	BeatStart Beat = "start"
	BeatAlive Beat = "alive"
	BeatEnd   Beat = "end"
)

// Handover gives a batch to the fleet.
type Handover struct {
	Record Record   `json:"record"`
	Files  []string `json:"files" jsonschema:"The SHA-256 of each of the batch's files that together hold its method, its results so far and its rows."`
}

// Progress is a detached batch's record, with some of its finished trials.
type Progress struct {
	// Batch was read first. So if it is not running, no trial will follow the Total.
	Batch  Record          `json:"batch"`
	Trials []results.Entry `json:"trials"`
	// Total counts the finished trials that can be fetched.
	Total int `json:"total"`
}

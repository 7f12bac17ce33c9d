package results

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/drover-fleet/drover/internal/text/plainjson"
)

// Writer is the one command that may add to a folder.
type Writer struct {
	*Folder
	// Before counts the trials that were finished when the folder was taken.
	Before Counts
	// Replaced is the id of a batch with other terms that had only errors in the folder.
	// Its open runs are of no use now.
	Replaced string

	lock *os.File
	done map[Trial]bool

	mu    sync.Mutex
	files map[string]*os.File
	// broken is the failure after which a file may end in half a line.
	broken error
}

// Claim says what a command wants of a folder.
type Claim struct {
	// Wanted accepts the trials that the manifest's Planned counts. If it is nil, that is all of them.
	Wanted func(Trial) bool
	// Detached says that the fleet still has the batch that was left to it. Otherwise the folder takes it back.
	Detached bool
	// AsFirstRelease returns the command's terms as that release would have recorded them. If it is nil, no batch of that release is resumed.
	AsFirstRelease func(there *Folder) (Terms, error)
}

// Take starts the batch in a folder, or resumes the one that is there if it has the
// same terms. The wanted trials
// that ended in an error are forgotten, to be run again. A batch of the same
// dataset that has nothing but errors gives way to one with other terms.
func Take(dir string, m Manifest, claim Claim) (*Writer, error) {
	return lockAndRepair(dir, m, func(w *Writer) (keep func(Result) bool, err error) {
		err = w.adopt(claim)
		return func(r Result) bool {
			wanted := claim.Wanted == nil || claim.Wanted(r.Trial)
			if r.Status == Error && (wanted || w.Replaced != "") {
				return false
			}
			if !wanted {
				w.Manifest.Planned++
			}
			return true
		}, err
	})
}

// Mirror takes a folder for the results of a detached batch. It must be new, or hold that batch.
func Mirror(dir string, m Manifest) (*Writer, error) {
	return lockAndRepair(dir, m, func(w *Writer) (keep func(Result) bool, err error) {
		there, err := w.there()
		if there != nil && there.Manifest.ID != m.ID {
			err = fmt.Errorf("%s holds another batch: give another --out", dir)
		}
		// A later handover tries the errors again.
		return func(r Result) bool { return r.Status != Error || there.Manifest.Handover == m.Handover }, err
	})
}

// lockAndRepair locks a folder, and keeps those of its trials that decide accepts.
func lockAndRepair(dir string, m Manifest, decide func(*Writer) (keep func(Result) bool, err error)) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("make the output folder: %w", err)
	}
	w := &Writer{Folder: &Folder{Dir: dir, Manifest: m}, done: map[Trial]bool{}, files: map[string]*os.File{}}
	var err error
	if w.lock, err = w.Folder.lock(); err != nil {
		return nil, err
	}
	keep, err := decide(w)
	if err == nil {
		err = w.repair(keep)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// there returns the batch that the folder holds. If there is none, it records the new one and returns nil.
func (w *Writer) there() (*Folder, error) {
	there, err := Open(w.Dir)
	if !errors.Is(err, ErrNoBatch) {
		return there, err
	}
	for _, name := range []string{ResultsFile, transcriptsFile, trajectoriesFile, SummaryFile, ReportFile} {
		if _, err := os.Lstat(w.Path(name)); err == nil {
			return nil, fmt.Errorf("%s has a %s, but no %s to say what it is of: give another --out", w.Dir, name, manifestFile)
		}
	}
	return nil, w.WriteJSON(manifestFile, w.Manifest)
}

// SetHandover records that the batch is being left to the fleet.
func (w *Writer) SetHandover(id string) error {
	w.Manifest.Handover = id
	return w.WriteJSON(manifestFile, w.Manifest)
}

// adopt takes over the identity of the batch that is there.
func (w *Writer) adopt(claim Claim) error {
	there, err := w.there()
	if there == nil {
		return err
	}
	terms := w.Manifest.Terms
	if there.Manifest.Version == "" && claim.AsFirstRelease != nil {
		if terms, err = claim.AsFirstRelease(there); err != nil {
			return err
		}
	}
	if change := there.Manifest.change(terms); change != "" {
		s, err := there.Summarize()
		if err != nil {
			return err
		}
		if s.Errors == s.Trials && s.DatasetSHA256 == terms.DatasetSHA256 && s.RescoredFrom == terms.RescoredFrom {
			// Under a new id, no run with the old terms is picked up.
			w.Replaced = there.Manifest.ID
			return nil
		}
		return fmt.Errorf("the batch in %s was run with %s: give another --out, or go back to that", w.Dir, change)
	}
	w.Manifest.ID, w.Manifest.CreatedAt = there.Manifest.ID, there.Manifest.CreatedAt
	if claim.Detached {
		w.Manifest.Handover, w.Manifest.FleetVersion = there.Manifest.Handover, there.Manifest.FleetVersion
	}
	versions := slices.Concat(there.Manifest.EarlierVersions, []string{there.Manifest.Version})
	w.Manifest.EarlierVersions = slices.DeleteFunc(versions, func(v string) bool { return v == "" || v == w.Manifest.Version })
	w.Manifest.BegunByFirstRelease = there.Manifest.IsFirstReleases()
	return nil
}

// repair drops the trials that keep refuses and whatever a crash left half written,
// and opens the files for appending.
func (w *Writer) repair(keep func(Result) bool) error {
	entries, _ := os.ReadDir(w.Dir)
	for _, entry := range entries {
		if name := entry.Name(); name == stopFile || strings.HasPrefix(name, partialPrefix) {
			_ = os.Remove(w.Path(name))
		}
	}
	runs := map[string]bool{}
	err := filter(w.Folder, ResultsFile, func(r Result) bool {
		if w.done[r.Trial] || !keep(r) {
			return false
		}
		w.done[r.Trial], runs[r.RunID] = true, true
		w.Before.Add(r)
		return true
	})
	if err != nil {
		return err
	}
	for _, name := range []string{transcriptsFile, trajectoriesFile} {
		if err := filter(w.Folder, name, func(line ofRun) bool { return runs[line.RunID] }); err != nil {
			return err
		}
	}
	for _, name := range []string{ResultsFile, transcriptsFile, trajectoriesFile} {
		if w.files[name], err = os.OpenFile(w.Path(name), os.O_WRONLY|os.O_APPEND, 0); err != nil {
			return err
		}
	}
	return w.WriteJSON(manifestFile, w.Manifest)
}

// Done reports whether the trial was finished when the folder was taken.
func (w *Writer) Done(t Trial) bool { return w.done[t] }

// Add returns once the trial is on disk. A trajectory, if there is one, must have
// the run's id as run_id. It is safe for concurrent use.
func (w *Writer) Add(e Entry) error {
	w.writeFiles(&e)
	if e.Transcript != nil {
		if err := w.append(transcriptsFile, e.Transcript); err != nil {
			return err
		}
	}
	if e.Trajectory != nil {
		if err := w.append(trajectoriesFile, e.Trajectory); err != nil {
			return err
		}
	}
	return w.append(ResultsFile, e.Result)
}

func (w *Writer) append(name string, value any) error {
	w.mu.Lock()
	if w.broken == nil {
		w.broken = plainjson.NewEncoder(w.files[name]).Encode(value)
	}
	err := w.broken
	w.mu.Unlock()
	if err == nil {
		// The sync is outside the lock, so that trials which end together share the wait.
		err = w.files[name].Sync()
	}
	if err != nil {
		return fmt.Errorf("save a result: %w", err)
	}
	return nil
}

// Close releases the folder's lock.
func (w *Writer) Close() {
	for _, file := range w.files {
		_ = file.Close()
	}
	_ = w.lock.Close()
}

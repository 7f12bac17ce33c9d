package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/drover-fleet/drover/internal/batch/score"
	"github.com/drover-fleet/drover/internal/text/plainjson"
	"github.com/drover-fleet/drover/internal/text/textfile"
	"github.com/drover-fleet/drover/queue"
)

// The files of a folder.
const (
	manifestFile     = "batch.json"
	ResultsFile      = "results.jsonl"
	transcriptsFile  = "transcripts.jsonl"
	trajectoriesFile = "trajectories.jsonl"
	SummaryFile      = "summary.json"
	ReportFile       = "report.html"
)

// Manifest says which batch a folder holds.
type Manifest struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	Dataset   string    `json:"dataset"`
	Terms
	// Planned is how many trials the folder holds when the batch is done.
	Planned int `json:"planned"`
	// Handover names the last time that the batch was left to the fleet, if it is detached.
	Handover string `json:"handover,omitempty"`
	// FleetVersion is that of the drover that last scored its trials there.
	FleetVersion string `json:"fleet_drover_version,omitempty"`
	// EarlierVersions are those of drover, other than Version, that have run some of its trials.
	EarlierVersions []string `json:"earlier_drover_versions,omitempty"`
	// BegunByFirstRelease says that the later terms are known only of the trials since.
	BegunByFirstRelease bool `json:"begun_by_first_release,omitempty"`
}

// IsFirstReleases reports whether that release began the batch.
func (m Manifest) IsFirstReleases() bool { return m.Version == "" || m.BegunByFirstRelease }

// Folder is a batch's output. It can be read while the batch runs.
type Folder struct {
	Dir      string
	Manifest Manifest
}

// ErrNoBatch means that a folder is missing, or is not a batch's.
var ErrNoBatch = errors.New("holds no batch")

// Open finds the batch in a folder.
func Open(dir string) (*Folder, error) {
	f := &Folder{Dir: dir}
	data, err := os.ReadFile(f.Path(manifestFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w: name the folder that 'drover batch run' had as --out", dir, ErrNoBatch)
	}
	if err == nil {
		err = json.Unmarshal([]byte(textfile.Clean(data)), &f.Manifest)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", f.Path(manifestFile), err)
	}
	return f, nil
}

// Path returns the path of a file in the folder.
func (f *Folder) Path(name string) string { return filepath.Join(f.Dir, name) }

// Results passes each finished trial to see, in the order that they ended.
func (f *Folder) Results(see func(Result) error) error {
	return eachLine(f.Path(ResultsFile), func(r Result, _ []byte) error {
		// The first release wrote no score.
		if r.Score == nil && !r.Unscored && (r.Status == Passed || r.Status == Failed) {
			r.Score = score.Of(r.Status == Passed).Score
			if r.Reward != nil && r.Fault != queue.FaultAgent {
				r.Score = r.Reward
			}
		}
		return see(r)
	})
}

// Transcripts passes each transcript to see.
func (f *Folder) Transcripts(see func(Transcript) error) error {
	return eachLine(f.Path(transcriptsFile), func(t Transcript, _ []byte) error { return see(t) })
}

// WriteJSON replaces a file of the folder with a value.
func (f *Folder) WriteJSON(name string, value any) error {
	return f.Replace(name, func(w io.Writer) error {
		encoder := plainjson.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	})
}

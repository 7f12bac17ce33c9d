// Package dataset reads the rows of a batch: JSON Lines, JSON, CSV or Parquet, a
// folder of such files, or a folder of Harbor tasks.
//
// Rows are streamed, so only an index grows with a dataset's length. No row is
// ever dropped: one that cannot be read is an error that names its line.
package dataset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/drover-fleet/drover/internal/batch/score"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/queue"
)

// Row is one task, whatever form it was written in. Its JSON holds all that running
// and scoring it needs, since a detached batch's rows reach the fleet in that form.
type Row struct {
	// Number counts from 1.
	Number int    `json:"number"`
	ID     string `json:"id"`
	Prompt string `json:"prompt"`

	Setup    *queue.Stage `json:"setup,omitempty"`
	Solution *queue.Stage `json:"solution,omitempty"`
	Check    *queue.Stage `json:"check,omitempty"`
	// Targets are the right answers, of which one must match. A Check replaces them.
	Targets []string    `json:"targets,omitempty"`
	Scorer  score.Match `json:"scorer,omitempty"`
	// Rubric tells a judge how to grade the answer.
	Rubric string `json:"rubric,omitempty"`
	// Graded says that the check may write a partial score.
	Graded bool `json:"graded,omitempty"`

	// Choices are the options that the prompt lists.
	Choices []string `json:"choices,omitempty"`
	// Usual is the scorer that suits the row, if that is not Exact.
	Usual score.Match `json:"usual_scorer,omitempty"`
	// Worked is the dataset's own reply, with its reasoning.
	Worked string `json:"worked,omitempty"`
	// ListCell is the table's cell that listed the targets, which may be the answer itself.
	ListCell string `json:"list_cell,omitempty"`

	Image  string `json:"image,omitempty"`
	Cwd    string `json:"cwd,omitempty"`
	Harbor *Task  `json:"harbor,omitempty"`

	// Format names the published layout that the row has. It is empty for drover's own.
	Format string `json:"format,omitempty"`
	// Metadata goes into the row's results, and scores can be grouped by it.
	Metadata map[string]json.RawMessage `json:"metadata,omitempty"`

	// Place says where the row is, for messages.
	Place string `json:"-"`
	// Unused names the fields that mean nothing here.
	Unused []string `json:"-"`

	// decimalComma says that the row comes from a table that may write 1.5 as 1,5.
	decimalComma bool
}

// Scored reports whether there is anything to check.
func (r Row) Scored() bool { return r.Check != nil || len(r.Targets) > 0 || r.Rubric != "" }

// Dataset is a file or folder of which every row has been checked.
type Dataset struct {
	Path string
	// SHA256 is the hash of the parsed rows, so it does not depend on the file's format.
	SHA256 string
	// Notes warn of rows that may have been read differently than their author meant.
	Notes []string

	options Options
	numbers map[string]int
	digests []uint64
}

// Open reads the whole dataset once, and passes each row to accept, which may refuse it.
func Open(ctx context.Context, path string, opt Options, accept func(Row) error) (*Dataset, error) {
	d := &Dataset{Path: path, options: opt, numbers: map[string]int{}}
	whole := sha256.New()
	err := read(ctx, path, opt, d.note, func(row Row) error {
		if first, taken := d.numbers[row.ID]; taken {
			return fmt.Errorf("%s: row %d has the id %.80q too: give each row its own", row.Place, first, row.ID)
		}
		if err := accept(row); err != nil {
			return fmt.Errorf("%s: %w", row.Place, err)
		}
		digest := row.digest()
		whole.Write(digest)
		d.numbers[row.ID], d.digests = row.Number, append(d.digests, binary.BigEndian.Uint64(digest))
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(d.digests) == 0 {
		return nil, fmt.Errorf(`%s has no rows: write one a line, as {"prompt": "…"}`, path)
	}
	d.SHA256 = fmt.Sprintf("%x", whole.Sum(nil))
	return d, nil
}

// Has reports whether a row has the id.
func (d *Dataset) Has(id string) bool { return d.numbers[id] > 0 }

// Each reads the rows again, and fails if they are not the ones that were checked.
func (d *Dataset) Each(ctx context.Context, see func(Row) error) error {
	changed, seen := fmt.Errorf("%s changed while the batch ran: put it back, and give the same command again", d.Path), 0
	err := read(ctx, d.Path, d.options, func(string) {}, func(row Row) error {
		seen++
		if seen > len(d.digests) || d.digests[seen-1] != binary.BigEndian.Uint64(row.digest()) {
			return changed
		}
		return see(row)
	})
	if err == nil && seen < len(d.digests) {
		return changed
	}
	return err
}

func (d *Dataset) note(text string) {
	const most = 10
	if len(d.Notes) < most && !slices.Contains(d.Notes, text) {
		d.Notes = append(d.Notes, text)
	}
}

// digest leaves out what only labels the row, or follows from the rest. So a row
// that the first release read rightly keeps the hash that it had.
func (r Row) digest() []byte {
	r.Format, r.Metadata, r.Choices, r.Usual, r.Worked, r.ListCell = "", nil, nil, "", "", ""
	if r.Check != nil {
		r.Targets = nil
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(r) // Every field of a row can be encoded.
	return hash.Sum(nil)
}

func read(ctx context.Context, path string, opt Options, note func(string), see func(Row) error) error {
	unlessDone := func(row Row) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return see(row)
	}
	files := &reader{ctx: ctx, options: opt, note: note}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return missingError(path)
	case err != nil:
		return fmt.Errorf("read the dataset: %w", err)
	case info.IsDir():
		names, err := dataFiles(path)
		if err != nil {
			return fmt.Errorf("read the dataset: %w", err)
		}
		if len(names) > 0 {
			return files.readFolder(path, names, unlessDone)
		}
		if len(opt.Fields) > 0 || opt.Template != "" {
			return fmt.Errorf("%s has no files of rows, which --field and --template are for: drop them", path)
		}
		return readTasks(path, opt.Reward, note, unlessDone)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file, and a dataset is read more than once: save it first", path)
	}
	return files.readFile(path, "", unlessDone)
}

// missingError names the file or folder beside a path that was most likely meant.
func missingError(path string) error {
	dir, name := filepath.Split(filepath.Clean(path))
	entries, _ := os.ReadDir(cmp.Or(dir, ".")) // Without them there is only no suggestion.
	var names []string
	for _, entry := range entries {
		if entry.IsDir() || dataName().MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	nearest, likely := suggest.Nearest(name, names)
	if likely || nearest != "" && dataName().ReplaceAllString(nearest, "") == name {
		return fmt.Errorf("there is no dataset %s: did you mean %q?", path, dir+nearest)
	}
	return fmt.Errorf("there is no dataset %s: give the path of a file or folder on this machine", path)
}

package dataset

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

var dataName = lazy.Regexp(`(?i)\.(?:parquet|(?:jsonl?|ndjson|csv|tsv)(?:\.gz)?)$`)

// dataFiles lists the files of a dataset that is published as a folder, in a fixed order. It
// returns none for a folder with Harbor tasks, whose files are not rows.
func dataFiles(root string) (names []string, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		full, hidden := filepath.Join(root, name), name != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case !hidden && isTask(full):
			names = nil
			return fs.SkipAll
		// A folder with a batch.json holds results.
		case entry.IsDir() && (hidden || exists(full, "batch.json")):
			return fs.SkipDir
		case !entry.IsDir() && !hidden && dataName().MatchString(name):
			names = append(names, name)
		}
		return nil
	})
	return names, err
}

// readFolder reads files as one dataset. Each row has its file's name as metadata, and in its id unless it has its own.
func (r *reader) readFolder(root string, names []string, see func(Row) error) error {
	total := 0
	for _, name := range names {
		stem := dataName().ReplaceAllString(name, "")
		label, _ := json.Marshal(stem) // A string can always be encoded.
		err := r.readFile(filepath.Join(root, name), stem+":", func(row Row) error {
			total++
			row.Number = total
			if row.Metadata["file"] == nil {
				row.Metadata["file"] = label
			}
			return see(row)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

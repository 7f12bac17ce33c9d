package batch

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/drover-fleet/drover/internal/batch/report"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/batch/trajectory"
	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Summarize returns the scores of the trials that have ended, also by those metadata fields.
func Summarize(folder *results.Folder, by []string) (results.Summary, error) {
	summary, err := folder.Summarize()
	if err == nil {
		summary.By, err = folder.Source().Groups(by)
	}
	return summary, err
}

// Publish writes that summary, and the report.
func Publish(folder *results.Folder, by []string) (results.Summary, error) {
	summary, err := Summarize(folder, by)
	if err == nil {
		err = folder.WriteJSON(results.SummaryFile, summary)
	}
	if err == nil {
		err = folder.Replace(results.ReportFile, func(w io.Writer) error { return report.Write(w, folder, summary) })
	}
	return summary, err
}

var notInFileName = lazy.Regexp(`[^A-Za-z0-9_-]+`)

// trialName is safe in a file's name.
func trialName(row int, t results.Trial) string {
	return fmt.Sprintf("%d-%.80s-%d", row, notInFileName().ReplaceAllString(t.ID, "_"), t.Sample)
}

// PublishATIF writes each trial to atif/ROW-ID-SAMPLE.json. version is drover's.
func PublishATIF(folder *results.Folder, version string) error {
	const dir = "atif"
	if err := os.MkdirAll(folder.Path(dir), 0o777); err != nil {
		return err
	}
	return folder.Transcripts(func(t results.Transcript) error {
		name := trialName(t.Row, t.Trial) + ".json"
		return folder.WriteJSON(filepath.Join(dir, name), trajectory.ToATIF(t, version))
	})
}

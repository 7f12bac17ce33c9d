// Package report writes a batch as one HTML page that needs no other file.
//
// Whatever came from a dataset or a model is escaped, or is in the page as JSON, and is shown
// only as text. A transcript is parsed when it is opened, so that thousands of
// trials cost the browser little.
package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/drover-fleet/drover/internal/batch/results"
)

var (
	//go:embed page.html
	page string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// Write streams the page.
func Write(w io.Writer, folder *results.Folder, summary results.Summary) error {
	hash := sha256.Sum256([]byte(script))
	parts := map[string]markup{
		"scriptHash": markup(base64.StdEncoding.EncodeToString(hash[:])),
		"style":      markup(style),
		"dataset":    format("%s", filepath.Base(summary.Dataset)),
		"about":      about(&summary),
		"scores":     scoreCards(&summary),
		"trials":     trialsCard(summary.Counts),
		"groups":     groupCards(summary.By),
		"tools":      toolsCard(summary.Tools),
	}
	_, err := io.WriteString(w, os.Expand(page, func(name string) string { return string(parts[name]) }))
	if err == nil {
		err = folder.Results(func(r results.Result) error {
			r.Output, r.Error, r.Check, r.Tools = shorten(r.Output), shorten(r.Error), nil, nil
			r.Prompt, r.Target, r.Metadata = "", nil, nil
			return writeData(w, "result", r)
		})
	}
	if err == nil {
		err = folder.Transcripts(func(t results.Transcript) error { return writeData(w, "transcript", transcriptOf(t)) })
	}
	if err == nil {
		_, err = fmt.Fprintf(w, "<script type=\"module\">%s</script>\n</html>\n", script)
	}
	return err
}

// writeData relies on encoding/json, which escapes every <, so no text can end the element.
func writeData(w io.Writer, class string, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintf(w, "<script type=\"application/json\" class=%q>%s</script>\n", class, data)
	}
	return err
}

package deliver

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/textfile"
	"github.com/drover-fleet/drover/queue"
)

// MaxFiles is the most that a message may have.
const MaxFiles = 10

// mediaTag takes a path in quotes, or up to the next space if it has a slash or a dot
// inside: "SOCIAL MEDIA: up" is no tag. Models also put the tag, or a half of it, in backticks or in bold.
var mediaTag = lazy.Regexp("(?:\\*\\*)?`?\\bMEDIA:(?:\\*\\*)?(?: ?\"([^\"\n]+)\"| ?'([^'\n]+)'| ?`([^`\n]+)`|" +
	"((?: [~.]?/|[^\\s`]*[./])[^\\s`]*[^\\s`.,;:!?)*]))`?(?:\\*\\*)?")

// emptied is a line that has nothing left but a bullet.
var emptied = lazy.Regexp(`^\s*([-*+>]|\d+[.)])?\s*$`)

func pathIn(tag string) string {
	return strings.TrimSpace(strings.Join(mediaTag().FindStringSubmatch(tag)[1:], ""))
}

// MediaPaths returns the files that a text attaches with MEDIA:, each once. A web address is no file.
func MediaPaths(text string) (paths []string) {
	if !strings.Contains(text, "MEDIA:") {
		return nil
	}
	seen := map[string]bool{}
	for _, tag := range mediaTag().FindAllString(text, -1) {
		if name := pathIn(tag); !seen[name] && !strings.Contains(name, "://") {
			paths, seen[name] = append(paths, name), true
		}
	}
	return paths
}

// WithoutMedia takes the tags of those paths out of a text.
func WithoutMedia(text string, paths []string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		rest := mediaTag().ReplaceAllStringFunc(line, func(tag string) string {
			if !slices.Contains(paths, pathIn(tag)) {
				return tag
			}
			// Half of a pair belongs to the text around the tag.
			return strings.Repeat("**", strings.Count(tag, "**")%2)
		})
		if rest == line || !emptied().MatchString(rest) {
			kept.WriteString(rest)
		}
	}
	return strings.TrimSpace(kept.String())
}

// WithResult returns the message with a run's output as its text, and with the files that the output names in place of their tags.
func (m Message) WithResult(output string, attachments []queue.Attachment) Message {
	named := MediaPaths(output)
	var paths []string
	for _, attachment := range attachments {
		if slices.Contains(named, attachment.Path) {
			m.Attachments, paths = append(m.Attachments, attachment), append(paths, attachment.Path)
		}
	}
	if paths != nil {
		output = WithoutMedia(output, paths)
	}
	m.Text, m.Markdown = output, output
	return m
}

// A FileReader reads the files of one message, within the limits for all of them.
type FileReader struct {
	// Read returns a file of up to limit bytes, and Redact masks the secrets in a text.
	Read   func(name string, limit int64) ([]byte, error)
	Redact func(string) string

	files, bytes int
}

// Next reads one more.
func (r *FileReader) Next(name string) (File, error) {
	if r.files == MaxFiles {
		return File{}, fmt.Errorf("attach at most %d files", MaxFiles)
	}
	data, err := r.Read(name, MaxFileBytes)
	if err != nil {
		return File{}, err
	}
	if r.bytes+len(data) > MaxFileBytes {
		return File{}, fmt.Errorf("the files are over %d MB together", MaxFileBytes>>20)
	}
	// A file with a secret is refused, since masking it would send other bytes than the agent made.
	if !textfile.IsBinary(data) {
		if text := textfile.Clean(data); r.Redact(text) != text {
			return File{}, fmt.Errorf("%s holds what looks like a secret: take it out", name)
		}
	}
	r.files, r.bytes = r.files+1, r.bytes+len(data)
	return File{Name: path.Base(name), Data: data}, nil
}

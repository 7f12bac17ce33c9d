package cron

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/textfile"
	"github.com/drover-fleet/drover/queue"
)

// MaxScriptBytes limits a script, which is copied into every run.
const MaxScriptBytes = 256 << 10

const defaultScriptTimeout = queue.Duration(time.Hour)

var errScriptTooLong = fmt.Errorf("the script is over %d KB: install the program in the sandbox, and call it from a short script", MaxScriptBytes>>10)

// Script is a program that runs in the job's sandbox, before any agent. Its #!
// line picks its interpreter. Without one, a name that ends in .sh or .bash
// means bash, and any other Python.
type Script struct {
	Name   string `json:"name"`
	Source string `json:"source"`
}

// NewScript makes a script of a file, in whatever encoding that was saved.
func NewScript(file string, content []byte) (*Script, error) {
	if len(content) > MaxScriptBytes {
		return nil, invalidError{errScriptTooLong}
	}
	return &Script{Name: path.Base(file), Source: textfile.Clean(content)}, nil
}

func (s *Script) check() error {
	switch {
	case s == nil:
		return nil
	case len(s.Source) > MaxScriptBytes:
		return errScriptTooLong
	case strings.TrimSpace(s.Source) == "":
		return errors.New("the script is empty: give a shell or Python script")
	case strings.ContainsRune(s.Source, 0):
		return errors.New("the script is not text: give a shell or Python script")
	}
	return nil
}

// The script lives outside the working folder, for as long as it runs. Its
// standard error is shown only if it fails, and then last, where a failure's
// cause is looked for.
const scriptCommand = `( # %[1]s
dir=$(mktemp -d) || exit
trap 'rm -rf "$dir"' EXIT
trap 'exit 143' TERM
printf '%%s' %[3]s >"$dir/%[1]s" || exit
%[2]s "$dir/%[1]s" 2>"$dir/stderr" && exit
status=$?
cat "$dir/stderr"
exit "$status"
)`

var unsafeInName = lazy.Regexp(`[^\w.-]`)

func (s *Script) stage(timeout queue.Duration) *queue.Stage {
	if s == nil {
		return nil
	}
	// With the prefix, a script named random.py does not hide Python's module.
	name := "cron-" + clip.Chars(unsafeInName().ReplaceAllString(s.Name, "_"), 100, "")
	return &queue.Stage{
		Command: fmt.Sprintf(scriptCommand, name, s.interpreter(), quote(s.Source)),
		Timeout: cmp.Or(timeout, defaultScriptTimeout),
	}
}

// interpreter returns the command that runs the script. The script is not executed
// directly, since a temporary folder may forbid that.
func (s *Script) interpreter() string {
	firstLine, _, _ := strings.Cut(s.Source, "\n")
	if line, ok := strings.CutPrefix(firstLine, "#!"); ok && strings.TrimSpace(line) != "" {
		words := strings.Fields(line)
		for i, word := range words {
			words[i] = quote(word)
		}
		return strings.Join(words, " ")
	}
	if extension := strings.ToLower(path.Ext(s.Name)); extension == ".sh" || extension == ".bash" {
		return `"$(command -v bash || echo sh)"`
	}
	return `"$(command -v python3 || command -v python || echo python3)"`
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

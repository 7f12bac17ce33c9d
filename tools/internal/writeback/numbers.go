package writeback

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// numbered matches a trimmed line as read_file shows it.
var numbered = lazy.Regexp(`^([1-9]\d{0,8})\|`)

// dataTypes are the endings of files in which "1|text" may well be a row.
var dataTypes = []string{"", ".txt", ".csv", ".psv", ".tsv", ".dsv", ".dat", ".data", ".tbl", ".unl", ".log", ".out"}

// ErrNumbered is the reason against text that has read_file's line numbers.
var ErrNumbered = errors.New(`the lines start with numbers such as "12|", which read_file adds and which are not in the file: leave them out`)

// LooksNumbered reports whether most lines of a text start as read_file's do.
func LooksNumbered(text string) bool {
	var all, marked int
	for _, line := range filledLines(text) {
		all++
		if numbered().MatchString(line) {
			marked++
		}
	}
	return 2*marked > all
}

// A numberedLine is a new line that starts with a number and a bar.
type numberedLine struct {
	// position is its own number in the new text, and label the one that it starts with.
	position, label int
	rest            string
}

// CheckNumbers returns ErrNumbered if the lines that after adds to before have
// read_file's numbers. The rows of a table can look the same, so it takes a sign
// that they came from a file: text that was seen before, or numbers that count
// the lines of something that is no table.
func (r *Record) CheckNumbers(file, before, after string) error {
	if !strings.Contains(after, "|") {
		return nil
	}
	old := setOf(before)
	var added []string
	var marked []numberedLine
	for position, line := range filledLines(after) {
		if old.has(line) {
			continue
		}
		added = append(added, line)
		if found := numbered().FindStringSubmatch(line); found != nil {
			label, _ := strconv.Atoi(found[1]) // It has at most nine digits.
			marked = append(marked, numberedLine{position, label, line[len(found[0]):]})
		}
	}
	if len(marked) == 0 || 2*len(marked) < len(added) {
		return nil
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.wereSeen(marked, old) {
		return ErrNumbered
	}
	mayBeData := r.shown[file] == nil && slices.Contains(dataTypes, strings.ToLower(path.Ext(file)))
	if marked[0].label != marked[0].position || mayBeData || isTable(added, len(marked)) || hasRows(before) {
		return nil
	}
	return ErrNumbered
}

// wereSeen reports whether, without their numbers, half of the lines are in old or were shown.
func (r *Record) wereSeen(marked []numberedLine, old lineSet) bool {
	var filled, seen int
	for _, line := range marked {
		if strings.TrimSpace(line.rest) == "" {
			continue
		}
		filled++
		if old.has(line.rest) || r.wasShown(line.rest) {
			seen++
		}
	}
	return seen > 0 && 2*seen >= filled
}

func (r *Record) wasShown(line string) bool {
	for _, set := range r.shown {
		if set.has(line) {
			return true
		}
	}
	return false
}

// isTable reports whether lines have equally many columns, and a header or more than two.
func isTable(lines []string, marked int) bool {
	bars := strings.Count(lines[0], "|")
	isUneven := func(line string) bool { return strings.Count(line, "|") != bars }
	return !slices.ContainsFunc(lines, isUneven) && (bars > 1 || marked < len(lines))
}

// hasRows reports whether most lines of a text have a bar.
func hasRows(text string) bool {
	var all, rows int
	for _, line := range filledLines(text) {
		all++
		if strings.Contains(line, "|") {
			rows++
		}
	}
	return 2*rows > all
}

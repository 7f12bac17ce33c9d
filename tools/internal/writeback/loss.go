package writeback

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/internal/text/textfile"
	"github.com/drover-fleet/drover/tools"
)

// ClipMark ends a line that read_file or search_files has shortened.
const ClipMark = "... [truncated]"

// The most that one read shows.
const (
	PageLines = 2000
	PageChars = 100_000
)

// gapMark matches what stands for text that is left out: the marks of our own tools, and the comments
// that models write in place of unchanged text.
var gapMark = lazy.Regexp(`(?im)` + regexp.QuoteMeta(ClipMark) + `\r?$` +
	`|^\[(\.\.\. )?\d+ of \d+ (bytes omitted|characters left out).*` +
	`|^[ \t]*(//|#|--|;|/\*|<!--|\{/\*)?[ \t]*[\[(]?(\.\.\.|…)[ \t]*[\[(]?(the )?` +
	`(rest of|remaining|existing|previous (code|content)|unchanged|same as before).*` +
	`|^[ \t]*(//|#|--|;|/\*|<!--|\{/\*)[ \t]*[\[(]?(the )?rest of (the )?\w+ (is |remains |stays )?(unchanged|the same).*`)

// A Replacement is a new text for all of a file that exists.
type Replacement struct {
	Path string
	// Old is the file's bytes, or their start if it is too large to hold.
	Old []byte
	New string
	// Hidden says that the agent may not read the file.
	Hidden bool
}

// CheckLoss says what a replacement would destroy that the agent has not seen, if anything.
func (r *Record) CheckLoss(with Replacement, redactor tools.Redactor) error {
	encoding := textfile.Detect(with.Old)
	before := encoding.Decode(with.Old)
	if r.isOwn(with.Path, before) {
		return checkGapMarks(before, with.New)
	}
	if textfile.IsBinary(with.Old) || textfile.IsPDF(with.Old) {
		return errors.New("it is a binary file, whose content you cannot see")
	}
	before, after := strings.TrimPrefix(before, textfile.BOM), strings.TrimPrefix(with.New, textfile.BOM)
	kept := setOf(after)
	if with.Hidden {
		return checkHidden(before, kept)
	}
	isDamaged := !utf8.ValidString(before) || encoding != textfile.UTF8 && strings.ContainsRune(before, utf8.RuneError)
	if isDamaged && strings.ContainsRune(after, utf8.RuneError) {
		return fmt.Errorf("%c only stands for bytes that are not %s, and those would be lost", utf8.RuneError, encoding)
	}
	if err := checkSecrets(before, after, redactor); err != nil {
		return err
	}
	if err := checkGapMarks(before, after); err != nil {
		return err
	}
	return r.checkUnread(with.Path, before, kept, redactor)
}

func checkHidden(before string, kept lineSet) error {
	for _, line := range filledLines(before) {
		if !kept.has(line) {
			return errors.New("it holds secrets that you cannot read, and they would be lost")
		}
	}
	return nil
}

// checkSecrets relies on masking to keep the number of lines.
func checkSecrets(before, after string, redactor tools.Redactor) error {
	masked := redactor.String(before)
	if masked == before {
		return nil
	}
	shown := strings.Split(masked, "\n")
	for i, line := range strings.Split(before, "\n") {
		if line == shown[i] {
			continue
		}
		start := strings.Index(shown[i], redact.Placeholder)
		rest := len(shown[i]) - strings.LastIndex(shown[i], redact.Placeholder) - len(redact.Placeholder)
		if !strings.Contains(after, line[start:len(line)-rest]) {
			return fmt.Errorf("line %d holds a secret that is hidden from you, and it would be lost", i+1)
		}
	}
	return nil
}

// checkGapMarks lets a file quote such a mark, so long as it does not shrink.
func checkGapMarks(before, after string) error {
	if len(after) >= len(before) {
		return nil
	}
	for _, mark := range gapMark().FindAllString(after, -1) {
		mark = strings.TrimSpace(mark)
		if !strings.Contains(before, mark) {
			return fmt.Errorf("%.80q only stands for text that is left out, and that text would be lost", mark)
		}
	}
	return nil
}

// checkUnread refuses a text that is made from the part of the file that was read,
// and lacks the rest. One that has little of that part is a new text on purpose.
func (r *Record) checkUnread(path, before string, kept lineSet, redactor tools.Redactor) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	shown, isRecorded := r.shown[path]
	if !isRecorded {
		shown = firstPage(before)
	}
	var read, readKept, unread, unreadLost, firstLost int
	for number, line := range filledLines(before) {
		switch {
		case shown.has(line) && kept.has(line):
			read++
			readKept++
		case shown.has(line):
			read++
		case kept.has(line), shown.has(redactor.String(line)):
			unread++
		default:
			unread++
			unreadLost++
			firstLost = cmp.Or(firstLost, number)
		}
	}
	// With no record the agent may have read it all, so only the loss of most of the rest counts.
	if unreadLost == 0 || readKept == 0 || 2*readKept < read || !isRecorded && 2*unreadLost <= unread {
		return nil
	}
	return fmt.Errorf("%d lines that you have not read would be lost, from line %d on: read them first", unreadLost, firstLost)
}

// firstPage returns the lines that a read with no offset shows. A line that would be clipped counts
// too, since checkGapMarks catches its mark.
func firstPage(text string) lineSet {
	page, room := lineSet{}, PageChars
	for number, line := range filledLines(text) {
		room -= utf8.RuneCountInString(line)
		if number > PageLines || room < 0 {
			break
		}
		page.add(line)
	}
	return page
}

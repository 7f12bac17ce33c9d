package kanban

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Limits on what a board stores.
const (
	// MaxAttachmentBytes limits one attachment.
	MaxAttachmentBytes = 25 << 20
	// MaxTextBytes limits a body, a summary, a result and metadata.
	MaxTextBytes = 64 << 10

	maxAttachments = 50
	maxCardBytes   = 100 << 20
	maxLineBytes   = 500
	maxNoteBytes   = 16 << 10
	maxComments    = 500
	maxParents     = 500
	maxCards       = 100_000
	// A card's rank is made of its priority and age, and must stay exact as a Redis score.
	maxPriority = 1_000_000
)

// textField is a text that someone has given, with its name in messages and its limit in bytes.
type textField struct {
	name, text string
	limit      int
	required   bool
}

func required(name, text string, limit int) textField { return textField{name, text, limit, true} }
func optional(name, text string, limit int) textField { return textField{name, text, limit, false} }

// checkTexts refuses the first field that is missing, too long or not valid text.
func checkTexts(fields ...textField) error {
	for _, f := range fields {
		switch {
		case f.required && strings.TrimSpace(f.text) == "":
			return refuse("the %s is empty", f.name)
		case len(f.text) > f.limit:
			return refuse("the %s has %d bytes, and the limit is %d: shorten it, or attach it as a file", f.name, len(f.text), f.limit)
		case !utf8.ValidString(f.text):
			return refuse("the %s is not valid text: save it as UTF-8", f.name)
		}
	}
	return nil
}

func checkPriority(priority int) error {
	if priority < -maxPriority || priority > maxPriority {
		return refuse("the priority %d is out of range: use -%d to %[2]d", priority, maxPriority)
	}
	return nil
}

// A filename becomes part of a path in other cards' sandboxes.
func checkFilename(name string) error {
	if name == "" || name == "." || name == ".." || len(name) > 200 || !utf8.ValidString(name) ||
		strings.ContainsAny(name, `/\`) || strings.ContainsFunc(name, unicode.IsControl) {
		return refuse("%.80q is not a valid filename: use up to 200 bytes, and no folder", name)
	}
	return nil
}

var boardPattern = lazy.Regexp(`^[a-z0-9_-]{1,64}$`)

func boardName(name string) (string, error) {
	name = cmp.Or(strings.ToLower(strings.TrimSpace(name)), DefaultBoard)
	if !boardPattern().MatchString(name) {
		return "", refuse("%.80q is not a valid name for a board: use up to 64 letters, digits, dashes and underscores", name)
	}
	return name, nil
}

// cardID returns an id as it is stored.
func cardID(id string) string { return strings.ToLower(strings.TrimSpace(id)) }

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// shorten cuts a text to about that many bytes, and marks the cut.
func shorten(text string, limit int) string { return clip.Bytes(text, limit, cutMark) }

const cutMark = "… [cut]"

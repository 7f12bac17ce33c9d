package kanban

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	maxEndedRuns    = 50
	scheduledReason = "its parents are done: unblock it to start it"
)

var idPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^t_[0-9a-f]{8}$`) })

// Import stores a card that was made elsewhere, with its id, times, handoff,
// comments, ended runs and idempotency key, all at once. Its parents must be on
// the board. It starts nothing: the card may not be Ready, Running or in Review, and one in
// Todo with no open parent is Scheduled instead. A card that has the id already
// is left as it is.
func (s *Store) Import(ctx context.Context, d Detail, key string) error {
	if err := CheckImport(d, key); err != nil {
		return err
	}
	d.Board, _ = boardName(d.Board)
	fields, err := s.termFields(ctx, d.Terms, d.Reviewer)
	if err != nil {
		return err
	}
	stamp := func(t *time.Time) string {
		if t == nil {
			return ""
		}
		return t.UTC().Format(time.RFC3339Nano)
	}
	maps.Copy(fields, map[string]string{
		"board": d.Board, "title": oneLine(d.Title), "body": d.Body, "status": string(d.Status), "assignee": d.Assignee,
		"priority": strconv.Itoa(d.Priority), "reason": d.Waiting, "block_kind": string(d.BlockKind),
		"summary": cmp.Or(d.Summary, d.Result), "result": d.Result, "metadata": string(d.Metadata), "number": strconv.Itoa(len(d.Ended)),
		"created": stamp(&d.CreatedAt), "started": stamp(d.StartedAt), "completed": stamp(d.CompletedAt),
	})
	_, err = s.change(ctx, importScript, struct {
		ID       string            `json:"id"`
		Key      string            `json:"key,omitempty"`
		Parents  []string          `json:"parents,omitempty"`
		Comments []Comment         `json:"comments,omitempty"`
		Runs     []EndedRun        `json:"runs,omitempty"`
		Reason   string            `json:"scheduled_reason"`
		MaxCards int               `json:"max_cards"`
		Fields   map[string]string `json:"fields"`
	}{d.ID, key, d.Parents, d.Comments, d.Ended[max(0, len(d.Ended)-maxEndedRuns):], scheduledReason, maxCards, fields})
	if errors.Is(err, errIDTaken) {
		return nil
	}
	return err
}

// CheckImport returns the ErrRefused that Import would, whatever is on the board.
func CheckImport(d Detail, key string) error {
	switch {
	case !idPattern().MatchString(d.ID):
		return refuse("%.40q is not a valid id for a card: it must be t_ and 8 hex digits", d.ID)
	case d.Status == Ready || d.Status == Running || d.Status == Review || !slices.Contains(Statuses(), d.Status):
		return refuse("a card cannot be imported as %.40q", d.Status)
	case d.Status != Archived && (d.Status == Done) != (d.CompletedAt != nil):
		return refuse("a card that is done needs a time of completion, and an open one may have none")
	case len(d.Comments) > maxComments:
		return refuse("%d comments are over the limit of %d", len(d.Comments), maxComments)
	}
	if _, err := boardName(d.Board); err != nil {
		return err
	}
	for _, comment := range d.Comments {
		if err := checkTexts(optional("comment", comment.Body, maxNoteBytes)); err != nil {
			return err
		}
	}
	draft := Draft{Title: oneLine(d.Title), Body: d.Body, Priority: d.Priority, Parents: d.Parents, Key: key, Terms: d.Terms}
	if err := draft.check(); err != nil {
		return err
	}
	if err := d.Validate(); err != nil {
		return err
	}
	return checkTexts(required("assignee", d.Assignee, maxLineBytes))
}

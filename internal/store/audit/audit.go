// Package audit keeps the log of who changed what in a fleet.
//
// An entry names a change and its object. It holds no prompt and no value, and so no secret.
package audit

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/store/page"
	"github.com/drover-fleet/drover/internal/text/lazy"
)

// key is a stream, whose ids give each entry's time by Redis's clock.
const key = "drover:audit"

// Entry is one change.
type Entry struct {
	At  time.Time `json:"at"`
	Who string    `json:"who"`
	// Run is set if an agent made the change.
	Run    string `json:"run,omitempty" jsonschema:"The run whose agent made the change, on behalf of who."`
	Action string `json:"action" jsonschema:"Such as run.submit or cron.edit."`
	Target string `json:"target" jsonschema:"The id or the name of what was changed."`
	Detail string `json:"detail,omitempty" jsonschema:"Such as the names of the fields that were changed."`
}

// Log is a fleet's audit log.
type Log struct {
	redis     *redis.Client
	retention time.Duration
}

// NewLog touches nothing until it is used. Entries are kept for the retention, or for ever if that is zero.
func NewLog(client *redis.Client, retention time.Duration) *Log {
	return &Log{redis: client, retention: retention}
}

// Add appends an entry, and gives it its time. The log is limited by age alone, so that
// no one can push an entry out by making many changes.
func (l *Log) Add(ctx context.Context, e Entry) error {
	add := &redis.XAddArgs{Stream: key, Values: []string{"who", e.Who, "run", e.Run, "action", e.Action, "target", e.Target, "detail", e.Detail}}
	if l.retention > 0 {
		add.MinID, add.Approx = idAt(time.Now().Add(-l.retention)), true
	}
	return l.redis.XAdd(ctx, add).Err()
}

func idAt(t time.Time) string { return strconv.FormatInt(max(0, t.UnixMilli()), 10) }

var cursorPattern = lazy.Regexp(`^[1-9][0-9]{0,17}-[0-9]{1,18}$`)

// Page returns up to limit entries since that time, the newest first, from a cursor on, which
// is empty at first. It also returns the cursor of the next page, if there is one.
func (l *Log) Page(ctx context.Context, since time.Time, cursor string, limit int) (entries []Entry, next string, err error) {
	newest := "+"
	if cursor != "" {
		if !cursorPattern().MatchString(cursor) {
			return nil, "", fmt.Errorf("%w %.40q: give the one that the last page named, or leave it out", page.ErrBadCursor, cursor)
		}
		newest = cursor
	}
	messages, err := l.redis.XRevRangeN(ctx, key, newest, idAt(since), int64(limit)+1).Result()
	if err != nil {
		return nil, "", fmt.Errorf("read the audit log: %w", err)
	}
	if len(messages) > limit {
		messages, next = messages[:limit], messages[limit].ID
	}
	entries = make([]Entry, len(messages))
	for i, message := range messages {
		entries[i] = entryOf(message)
	}
	return entries, next, nil
}

func entryOf(message redis.XMessage) Entry {
	field := func(name string) string {
		text, _ := message.Values[name].(string)
		return text
	}
	stamp, _, _ := strings.Cut(message.ID, "-")
	milliseconds, _ := strconv.ParseInt(stamp, 10, 64) // Redis makes the id.
	return Entry{
		At: time.UnixMilli(milliseconds).UTC(), Who: field("who"), Run: field("run"),
		Action: field("action"), Target: field("target"), Detail: field("detail"),
	}
}

// Package page reads a Redis sorted set a page at a time.
//
// A cursor names the last member that was read, not a position. So members
// that come and go between two pages cause no other member to be repeated or skipped.
package page

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// ErrBadCursor marks a cursor that no page has given.
var ErrBadCursor = errors.New("bad cursor")

// maxAtOnce keeps a long list from blocking Redis.
const maxAtOnce = 200

// Query asks for a page of a sorted set whose scores are whole numbers.
type Query struct {
	Key        string
	Descending bool
	// Lowest, if set, is the score at which a descending list ends.
	Lowest int64
	// Cursor is empty for the first page.
	Cursor string
	// Limit is zero for all that is left.
	Limit int
	// Range, if set, reads in place of ZRANGE, for a list that is spread over several sets.
	Range func(redis.ZRangeArgs) ([]redis.Z, error)
	// Enough, if set, is asked after each load. If it is true the page ends, however short, with a cursor.
	Enough func() bool
}

// Read returns the page, and the cursor of the next if there is one. load
// returns the items of some members, without those that are gone or unwanted.
func Read[T any](ctx context.Context, client redis.Cmdable, q Query, load func(members []string) (map[string]T, error)) (items []T, next string, err error) {
	at, err := q.start()
	if err != nil {
		return nil, "", err
	}
	count := maxAtOnce
	if q.Limit > 0 {
		count = min(count, q.Limit+2) // one is the cursor's own member, and one shows whether there is more
	}
	items = []T{}
	var last redis.Z
	for more := true; more; count = maxAtOnce {
		var entries []redis.Z
		if entries, more, err = q.after(ctx, client, at, count); err != nil {
			return nil, "", err
		}
		if len(entries) == 0 {
			break
		}
		members := make([]string, len(entries))
		for i, entry := range entries {
			members[i] = entry.Member.(string)
		}
		loaded, err := load(members)
		if err != nil {
			return nil, "", err
		}
		for i, member := range members {
			item, wanted := loaded[member]
			at = entries[i]
			switch {
			case !wanted:
			case len(items) == q.Limit && q.Limit > 0:
				return items, cursorAt(last), nil
			default:
				items, last = append(items, item), at
			}
		}
		if more && q.Enough != nil && q.Enough() {
			return items, cursorAt(at), nil
		}
	}
	return items, "", nil
}

func cursorAt(entry redis.Z) string { return fmt.Sprintf("%.0f.%s", entry.Score, entry.Member) }

func (q Query) start() (redis.Z, error) {
	switch {
	case q.Cursor == "" && q.Descending:
		return redis.Z{Score: math.Inf(1)}, nil
	case q.Cursor == "":
		return redis.Z{Score: math.Inf(-1)}, nil
	}
	text, member, _ := strings.Cut(q.Cursor, ".")
	score, err := strconv.ParseInt(text, 10, 64)
	if err != nil || member == "" {
		return redis.Z{}, fmt.Errorf("%w %.80q: pass on the one that the last page gave, or none for the first page", ErrBadCursor, q.Cursor)
	}
	return redis.Z{Score: float64(score), Member: member}, nil
}

// after returns some of the entries that follow at, and whether more may.
func (q Query) after(ctx context.Context, client redis.Cmdable, at redis.Z, count int) (entries []redis.Z, more bool, err error) {
	from := strings.ToLower(strconv.FormatFloat(at.Score, 'f', 0, 64))
	args := redis.ZRangeArgs{Key: q.Key, ByScore: true, Start: from, Stop: "+inf", Count: int64(count)}
	order := 1
	if q.Descending {
		args.Rev, args.Stop, order = true, "-inf", -1
		if q.Lowest != 0 {
			args.Stop = strconv.FormatInt(q.Lowest, 10)
		}
	}
	read := q.Range
	if read == nil {
		read = func(args redis.ZRangeArgs) ([]redis.Z, error) { return client.ZRangeArgsWithScores(ctx, args).Result() }
	}
	// A range can only start at a score, which any number of members may share.
	for ; ; args.Count *= 2 {
		if entries, err = read(args); err != nil {
			return nil, false, fmt.Errorf("read a list: %w", err)
		}
		more = int64(len(entries)) == args.Count
		for len(entries) > 0 && entries[0].Score == at.Score && strings.Compare(entries[0].Member.(string), at.Member.(string)) != order {
			entries = entries[1:]
		}
		if len(entries) > 0 || !more {
			return entries, more, nil
		}
	}
}

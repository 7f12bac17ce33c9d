package webhook

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/drover-fleet/drover/internal/store/lua"
	"github.com/drover-fleet/drover/internal/text/randid"
)

const (
	// remembered is how long a delivery's repeat starts nothing. GitHub redelivers for three days.
	remembered = 7 * 24 * time.Hour
	rateWindow = time.Minute
)

//go:embed lua
var files embed.FS

var (
	admitScript   = lua.Folder(files)("admit")
	confirmScript = lua.Folder(files)("confirm")
)

// ErrTooManyRequests is what a *RateError is.
var ErrTooManyRequests = errors.New("too many requests")

// RateError refuses a delivery that is over its webhook's limit.
type RateError struct {
	limit int
	// Seconds is how long that lasts.
	Seconds int
}

func (e *RateError) Error() string {
	return fmt.Sprintf("the webhook takes %d deliveries a minute: send this again in %d s, or raise its --rate-limit", e.limit, e.Seconds)
}

func (e *RateError) Unwrap() error { return ErrTooManyRequests }

// Once has submit make a run for the delivery with these marks, unless an earlier one shares a mark. It
// returns the run's id either way. submit must make at most one run for a key, as the queue does: servers
// that get a delivery at the same time share its key, and a repeat makes up for a server that died halfway.
func (s *Store) Once(ctx context.Context, w Webhook, marks []string, submit func(key string) (runID string, err error)) (runID string, repeated bool, err error) {
	var seen []string
	for _, mark := range marks {
		seen = append(seen, "drover:webhook-seen:"+w.Name+":"+mark)
	}
	own, limit := "webhook:"+w.Name+":"+randid.Hex(16), cmp.Or(w.RateLimit, defaultRateLimit)
	reply, err := admitScript.RunOnKeys(ctx, s.redis, seen,
		own, remembered.Milliseconds(), "drover:live:webhook-rate:"+w.Name, limit, rateWindow.Milliseconds()).StringSlice()
	if err != nil {
		return "", false, fmt.Errorf("note the delivery: %w", err)
	}
	verdict, value := reply[0], reply[1]
	switch verdict {
	case "limited":
		seconds, _ := strconv.Atoi(value)
		return "", false, &RateError{limit, seconds}
	case "run":
		return value, true, nil
	}
	runID, err = submit(value)
	if err != nil {
		return "", false, err
	}
	// The queue forgets a key with its run, which may be sooner. If this fails, the key serves until then.
	_ = confirmScript.RunOnKeys(ctx, s.redis, seen, value, runID).Err()
	return runID, value != own, nil
}

package keeper

import (
	"context"
	"errors"
	"time"

	"github.com/drover-fleet/drover/internal/host/clock"
)

// waitLimit bounds a wait for another process, which may be stuck or suspended.
const waitLimit = time.Minute

var errWaitLimit = errors.New("no answer in time")

// poll waits until check is done or fails. What it waits for sends no event
// and mostly takes milliseconds, so the pause is a small part of the wait so far.
func poll(ctx context.Context, limit time.Duration, check func() (done bool, err error)) error {
	for start := time.Now(); ; {
		if done, err := check(); done || err != nil {
			return err
		}
		waited := time.Since(start)
		if waited > limit {
			return errWaitLimit
		}
		pause := min(max(waited/20, 250*time.Microsecond), 50*time.Millisecond)
		if clock.Sleep(ctx, pause) != nil {
			return ctx.Err()
		}
	}
}

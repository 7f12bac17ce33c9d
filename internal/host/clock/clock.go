// Package clock waits for time to pass.
package clock

import (
	"context"
	"time"
)

// Sleep waits for d. If ctx ends first, it returns the context's cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Every calls do at each interval, until stop returns.
func Every(interval time.Duration, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for Sleep(ctx, interval) == nil {
			do(ctx)
		}
	}()
	return func() { cancel(); <-stopped }
}

package queue

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/redis/go-redis/v9"
)

// busyReplies start the answers of a Redis that will take the same request later: it is loading,
// runs a long script, is in a failover, or has no room.
var busyReplies = []string{"LOADING", "BUSY ", "READONLY", "MASTERDOWN", "TRYAGAIN", "NOREPLICAS", "max number of clients", "OOM", "MISCONF"}

// isPassing reports whether a request failed for the network or a busy Redis. Any other
// failure, such as a refusal or a record that does not decode, would only be repeated.
func isPassing(err error) bool {
	return isUnanswered(err) || slices.ContainsFunc(busyReplies, func(start string) bool { return redis.HasErrorPrefix(err, start) })
}

// isLasting reports whether a request has failed in a way that waiting cannot help, and not because its context has ended.
func isLasting(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !isPassing(err)
}

func isUnanswered(err error) bool {
	_, ofNetwork := errors.AsType[net.Error](err)
	return ofNetwork || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, redis.ErrPoolTimeout)
}

// markUnanswered makes a network error of any failure of a request that Redis has not answered. go-redis has
// plain errors for some, such as Sentinels that know no master.
func markUnanswered(err error) error {
	_, answered := errors.AsType[redis.Error](err)
	if err == nil || answered || isUnanswered(err) || errors.Is(err, context.Canceled) || errors.Is(err, redis.ErrClosed) {
		return err
	}
	return &net.OpError{Op: "ask Redis", Err: err}
}

// errorHook gives a client's errors the types and the words that everything which shares it relies on.
type errorHook struct {
	// disk is Config.Disk.
	disk string
}

func (h errorHook) explain(err error) error { return explainFull(markUnanswered(err), h.disk) }

var errNoSuchMaster = errors.New("the Sentinels know no master of that name")

// DialHook keeps a Sentinel's answer that it has no such master from passing for a missing key, since both are redis.Nil.
func (errorHook) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := next(ctx, network, addr)
		if errors.Is(err, redis.Nil) {
			return nil, errNoSuchMaster
		}
		return conn, err
	}
}

func (h errorHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { return h.explain(next(ctx, cmd)) }
}

func (h errorHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		err := next(ctx, cmds)
		if err == nil {
			return nil
		}
		for _, cmd := range cmds {
			cmd.SetErr(h.explain(cmd.Err()))
		}
		// A transaction's own error says only that it was discarded.
		if i := slices.IndexFunc(cmds, func(cmd redis.Cmder) bool { return errors.Is(cmd.Err(), ErrFull) }); i >= 0 {
			return cmds[i].Err()
		}
		return h.explain(err)
	}
}

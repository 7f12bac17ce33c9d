package deliver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/store/wake"
)

// Drain sends the stored messages until ctx ends. A request that is under way
// then may finish until grace ends, so that an orderly stop repeats nothing.
func (o *Outbox) Drain(ctx, grace context.Context, sender *Sender, log *zap.Logger) {
	var senders sync.WaitGroup
	defer senders.Wait()
	wake.Loop(ctx, o.redis, prefix+"due", log, func(ctx context.Context) (time.Duration, error) {
		holder := rand.Text()
		reply, err := claimScript.Run(ctx, o.redis, holder, o.lease.Milliseconds()).StringSlice()
		if err != nil {
			return 0, fmt.Errorf("look for messages: %w", err)
		}
		for _, target := range reply[1:] {
			c := &targetSender{outbox: o, sender: sender, target: target, holder: holder, log: log.With(zap.String("target", target))}
			senders.Go(func() { c.serve(ctx, grace) })
		}
		idle, err := strconv.Atoi(reply[0])
		return time.Duration(idle) * time.Millisecond, err
	})
}

// A targetSender sends one target's messages, for as long as it has the target's lease.
type targetSender struct {
	outbox         *Outbox
	sender         *Sender
	target, holder string
	log            *zap.Logger
	// current is the message at the head of the line, which is read and split only once.
	current *outgoing
}

// These are the verdicts of a report, besides Delivered and Failed. See lua/serve.lua.
const (
	verdictBusy      = "busy"
	verdictPart      = "part"
	verdictRetry     = "retry"
	verdictStepAside = "step aside"
	verdictStopped   = "stopped"
)

// report is what a targetSender did with a message.
type report struct {
	id, verdict, reason string
	parts               int
	wait                time.Duration
}

// progress is how far a message has come with one target.
type progress struct {
	Attempts int `json:"attempts"`
	Parts    int `json:"parts"`
}

func (c *targetSender) serve(ctx, grace context.Context) {
	for last := (report{}); ; {
		next, err := c.reportAndFetch(grace, last)
		switch {
		case err != nil && grace.Err() == nil:
			// The lease will expire, and the message is then sent again.
			c.log.Warn("could not record a delivery", zap.Error(err))
			return
		case len(next) == 0:
			return
		case ctx.Err() != nil:
			last = report{verdict: verdictStopped}
		default:
			last = c.sendPart(grace, next[0], next[1], next[2])
		}
	}
}

// reportAndFetch records a report and renews the lease. It returns the next message's id, body and
// progress, or nothing if there is none or the lease is lost.
func (c *targetSender) reportAndFetch(ctx context.Context, r report) ([]string, error) {
	o := c.outbox
	return serveScript.Run(ctx, o.redis, c.target, c.holder, o.lease.Milliseconds(),
		r.id, r.verdict, r.parts, r.reason, r.wait.Milliseconds(), o.patience.Milliseconds()).StringSlice()
}

// sendPart sends the first part of a message that the target has not taken.
func (c *targetSender) sendPart(ctx context.Context, id, body, status string) report {
	var message Message
	var done progress
	if err := errors.Join(json.Unmarshal([]byte(body), &message), json.Unmarshal([]byte(status), &done)); err != nil {
		return report{id: id, verdict: Failed, reason: "the stored message is damaged: " + err.Error()}
	}
	ctx, release := c.keepLease(ctx)
	defer release()
	var err error
	if c.current == nil || c.current.message.ID != message.ID {
		c.current, err = c.prepare(ctx, message)
	}
	if err == nil {
		err = c.current.send(ctx, done.Parts)
	}
	switch {
	case err != nil:
	case done.Parts+1 < len(c.current.parts):
		return report{id: id, verdict: verdictPart, parts: done.Parts + 1}
	case c.current.unsent != nil:
		return report{id: id, verdict: Failed, reason: "the text was sent, but " + strings.Join(c.current.unsent, "; ")}
	default:
		return report{id: id, verdict: Delivered}
	}
	r := report{id: id, verdict: verdictRetry, parts: done.Parts, reason: err.Error()}
	if refused, ok := errors.AsType[*refusal](err); ok {
		r.wait = refused.wait
		switch {
		case refused.final:
			r.verdict = Failed
		case refused.suspect && done.Attempts%5 == 4:
			r.verdict = verdictStepAside
		}
	}
	c.log.Warn("could not deliver", zap.String("message", id), zap.Bool("given_up", r.verdict == Failed), zap.Error(err))
	return r
}

// keepLease renews the target's lease during a request. The context ends if another process takes the target over.
func (c *targetSender) keepLease(ctx context.Context) (leased context.Context, release func()) {
	leased, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for clock.Sleep(leased, c.outbox.lease/4) == nil {
			if still, err := c.reportAndFetch(leased, report{verdict: verdictBusy}); err == nil && len(still) == 0 {
				cancel()
			}
		}
	})
	return leased, func() {
		cancel()
		renewing.Wait()
	}
}

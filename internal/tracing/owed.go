package tracing

import (
	"context"
	"embed"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/store/lua"
	"github.com/drover-fleet/drover/internal/text/randid"
	"github.com/drover-fleet/drover/queue"
)

//go:embed lua
var scriptFiles embed.FS

var (
	script        = lua.Folder(scriptFiles, "prelude")
	oweScript     = script("owe")
	claimScript   = script("claim")
	renewScript   = script("renew")
	releaseScript = script("release")
)

const (
	// runsPerClaim is how many runs one claim takes at most.
	runsPerClaim = 64
	// giveUpAfter keeps the list from growing for ever if no collector ever answers.
	giveUpAfter = 7 * 24 * time.Hour
	// notOwed is the delay that takes an entry off the list.
	notOwed = -time.Millisecond
)

// entry names one opening of a run, in the list of those whose spans are owed. lua/prelude.lua has the keys.
type entry struct {
	run     string
	opening int
}

func entryOf(run queue.Run) entry { return entry{run.ID, run.Retries + run.FollowUps} }

func (e entry) String() string { return e.run + " " + strconv.Itoa(e.opening) }

func withEntries(entries []entry, args ...any) []any {
	for _, e := range entries {
		args = append(args, e.String())
	}
	return args
}

// owe lists the entries, for any exporter to look at after the delay.
func owe(ctx context.Context, client *redis.Client, entries []entry, delay time.Duration) error {
	return oweScript.Run(ctx, client, withEntries(entries, delay.Milliseconds(), giveUpAfter.Milliseconds())...).Err()
}

// claim keeps other exporters from some runs, until it is released or its lease runs out.
type claim struct {
	client *redis.Client
	id     string
	lease  time.Duration
	runs   []*claimed
}

// claimed is an entry of a claim, with what its release will store.
type claimed struct {
	entry
	// sent counts the run's openings that the collector has.
	sent int
	// next is the delay until the next look at the entry.
	next time.Duration
}

// claimOwed claims those entries, or if there are none, some that are due.
func claimOwed(ctx context.Context, client *redis.Client, entries []entry, lease time.Duration) (*claim, error) {
	c := &claim{client: client, id: randid.Hex(16), lease: lease}
	reply, err := claimScript.Run(ctx, client, withEntries(entries, c.id, lease.Milliseconds(), runsPerClaim)...).StringSlice()
	for ; len(reply) >= 2; reply = reply[2:] {
		run, number, _ := strings.Cut(reply[0], " ")
		opening, _ := strconv.Atoi(number) // Only this package writes these numbers.
		sent, _ := strconv.Atoi(reply[1])
		c.runs = append(c.runs, &claimed{entry: entry{run, opening}, sent: sent})
	}
	return c, err
}

func (c *claim) renew(ctx context.Context) error {
	args := []any{c.id, c.lease.Milliseconds()}
	for _, run := range c.runs {
		args = append(args, run.String())
	}
	return renewScript.Run(ctx, c.client, args...).Err()
}

func (c *claim) release(ctx context.Context) error {
	args := []any{c.id}
	for _, run := range c.runs {
		args = append(args, run.String(), run.sent, run.next.Milliseconds())
	}
	return releaseScript.Run(ctx, c.client, args...).Err()
}

package deliver

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/store/lua"
)

const prefix = "drover:outbox:"

//go:embed lua/*.lua
var scriptFiles embed.FS

var (
	script        = lua.Folder(scriptFiles, "prelude")
	enqueueScript = script("enqueue")
	claimScript   = script("claim")
	reserveScript = script("reserve")
	serveScript   = script("serve")
)

// Outbox holds messages until their targets have taken them.
type Outbox struct {
	redis *redis.Client
	// maxPending is how many messages may wait for one target.
	maxPending int
	// patience is the age at which a message that keeps failing is given up.
	patience time.Duration
	// lease is how long a target stays with a process that has stopped renewing it.
	lease time.Duration
}

// NewOutbox returns the outbox of that Redis.
func NewOutbox(client *redis.Client) *Outbox {
	return &Outbox{redis: client, maxPending: 10_000, patience: 24 * time.Hour, lease: 6 * time.Second}
}

// Enqueue stores a message for the named targets, and returns without waiting
// for them. It does nothing without targets, or if the message's id is known.
func (o *Outbox) Enqueue(ctx context.Context, message Message, targets []string) error {
	if len(targets) == 0 {
		return nil
	}
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	var files []string
	for _, attachment := range message.Attachments {
		files = append(files, attachment.ID)
	}
	args := []any{message.ID, body, o.maxPending, strings.Join(files, " ")}
	for _, target := range slices.Compact(slices.Sorted(slices.Values(targets))) {
		args = append(args, target)
	}
	if err := enqueueScript.Run(ctx, o.redis, args...).Err(); err != nil {
		return fmt.Errorf("store the message %s: %w", message.ID, err)
	}
	return nil
}

// These are the states of a delivery.
const (
	Pending   = "pending"
	Delivered = "delivered"
	Failed    = "failed"
)

// Delivery is the state of one message at one target.
type Delivery struct {
	Target   string `json:"target"`
	State    string `json:"state"`
	Attempts int    `json:"attempts"`
	// Error is why it failed, or why it is still pending.
	Error string `json:"error,omitempty"`
}

// Deliveries returns the state of each message, by its id. One that was delivered is remembered for 7
// days, and any other for 40.
func (o *Outbox) Deliveries(ctx context.Context, ids ...string) (map[string][]Delivery, error) {
	replies, err := o.redis.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, id := range ids {
			p.HGetAll(ctx, prefix+"message:"+id)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read deliveries: %w", err)
	}
	found, targetErrors := map[string][]Delivery{}, map[string]string{}
	for i, reply := range replies {
		fields := reply.(*redis.MapStringStringCmd).Val()
		for _, field := range slices.Sorted(maps.Keys(fields)) {
			target, isStatus := strings.CutPrefix(field, "to:")
			delivery := Delivery{Target: target}
			if !isStatus || json.Unmarshal([]byte(fields[field]), &delivery) != nil {
				continue
			}
			if delivery.State == Pending {
				if _, read := targetErrors[target]; !read {
					targetErrors[target] = o.redis.HGet(ctx, prefix+"target:"+target, "error").Val()
				}
				delivery.Error = targetErrors[target]
			}
			found[ids[i]] = append(found[ids[i]], delivery)
		}
	}
	return found, nil
}

package queue

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

const unregisterTimeout = time.Second

// Worker describes a live consumer.
type Worker struct {
	ID          string         `json:"id"`
	Host        string         `json:"host,omitempty"`
	Queues      map[string]int `json:"queues"`
	Concurrency int            `json:"concurrency"`
	StartedAt   time.Time      `json:"started_at"`
	Toolsets    []string       `json:"toolsets,omitempty"`
	// Harnesses are those that its settings add.
	Harnesses []string `json:"harnesses,omitempty"`
	// Features are what it supports of what a job may require.
	Features []string `json:"features,omitempty"`
	// Draining says that it takes no more runs.
	Draining bool `json:"draining"`
	// Unfit lists its parts that are broken. It takes no run that needs one of them.
	Unfit []Unfit `json:"unfit,omitempty"`
	// Lacks names the parts that a run has asked for, and that its settings do not give it.
	Lacks []string `json:"lacks,omitempty"`
}

// Workers lists the consumers that have been heard from within their lease.
func (s *Store) Workers(ctx context.Context) ([]Worker, error) {
	descriptions, err := s.call(ctx, workersScript).StringSlice()
	if err != nil {
		return nil, fmt.Errorf("list workers: %w", err)
	}
	workers := make([]Worker, len(descriptions))
	for i, description := range descriptions {
		if err := json.Unmarshal([]byte(description), &workers[i]); err != nil {
			return nil, fmt.Errorf("read a worker's description: %w", err)
		}
	}
	return workers, nil
}

// register lists the consumer before anything can be put on its private queue.
func (c *Consumer) register(ctx context.Context) error {
	if err := renewScript.Run(ctx, c.renewalClient, c.renewalArgs()...).Err(); err != nil {
		return fmt.Errorf("register the worker: %w", err)
	}
	return nil
}

// renewalArgs returns the arguments of lua/renew.lua that come before the leases.
func (c *Consumer) renewalArgs() []any {
	description, mayHaveChanged := c.describe()
	return []any{c.id, c.cfg.Lease.Microseconds(), description, mayHaveChanged}
}

// describe returns the consumer's Worker as JSON, and whether that may differ from its first.
func (c *Consumer) describe() (description []byte, mayHaveChanged bool) {
	w := Worker{
		ID: c.id, Host: c.cfg.Host, Queues: c.cfg.Queues, Concurrency: c.cfg.Concurrency, StartedAt: c.started,
		Toolsets: c.cfg.Toolsets, Harnesses: c.cfg.HarnessNames, Features: c.store.features, Draining: c.claiming.Err() != nil,
	}
	everUnfit := c.cfg.Health.describe(&w)
	description, _ = json.Marshal(w) // it has only plain values
	return description, w.Draining || everUnfit
}

// unregister ignores errors, since a reaper removes the consumer after its lease anyway.
func (c *Consumer) unregister() {
	ctx, cancel := context.WithTimeout(context.Background(), unregisterTimeout)
	defer cancel()
	_, _ = c.store.redis.Pipelined(ctx, func(p redis.Pipeliner) error {
		p.ZRem(ctx, prefix+"workers", c.id)
		p.HDel(ctx, prefix+"worker", c.id)
		p.Del(ctx, prefix+"live:resumed:"+c.id)
		if c.cfg.Private {
			queue := c.PrivateQueue()
			// asynq keeps these for ever, even after its own DeleteQueue.
			counter := "asynq:{" + queue + "}:processed"
			p.SRem(ctx, "asynq:queues", queue)
			p.Del(ctx, counter, counter+time.Now().UTC().Format(":2006-01-02"))
		}
		return nil
	})
}

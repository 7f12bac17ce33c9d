package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/store/versioned"
)

// key is a hash of each webhook's JSON, by name.
const key = "drover:webhooks"

// ErrNotFound means that no webhook has the name.
var ErrNotFound = errors.New("no such webhook")

// Store is a fleet's webhooks, and what it remembers of their deliveries.
type Store struct{ redis *redis.Client }

// NewStore touches nothing until it is used.
func NewStore(client *redis.Client) *Store { return &Store{redis: client} }

// Get returns the webhook of that name, in any letter case. Its error names no other webhook, since strangers see it.
func (s *Store) Get(ctx context.Context, name string) (w Stored, err error) {
	data, err := s.redis.HGet(ctx, key, CanonicalName(name)).Bytes()
	if errors.Is(err, redis.Nil) {
		return w, fmt.Errorf("%w %.80q: 'drover webhook list' shows the names", ErrNotFound, name)
	}
	if err == nil {
		err = json.Unmarshal(data, &w.Webhook)
	}
	if err == nil {
		w.Unknown, err = versioned.UnknownIn[Webhook](data)
	}
	if err != nil {
		return w, fmt.Errorf("read the webhook %.80q: %w", name, err)
	}
	return w, nil
}

// List returns every webhook, by name.
func (s *Store) List(ctx context.Context) ([]Webhook, error) {
	stored, err := s.redis.HGetAll(ctx, key).Result()
	if err != nil {
		return nil, fmt.Errorf("list webhooks: %w", err)
	}
	all := make([]Webhook, len(stored))
	for i, name := range slices.Sorted(maps.Keys(stored)) {
		if err := json.Unmarshal([]byte(stored[name]), &all[i]); err != nil {
			return nil, fmt.Errorf("read the webhook %s: %w", name, err)
		}
	}
	return all, nil
}

// Put stores a valid webhook, in place of any of the same name, and reports whether there was none.
func (s *Store) Put(ctx context.Context, w Webhook) (isNew bool, err error) {
	data, _, err := versioned.Encode(w, versioned.Unknown{})
	if err != nil {
		return false, err
	}
	added, err := s.redis.HSet(ctx, key, w.Name, data).Result()
	if err != nil {
		return false, fmt.Errorf("store the webhook %s: %w", w.Name, err)
	}
	return added > 0, nil
}

// Remove deletes a webhook, and returns what it was.
func (s *Store) Remove(ctx context.Context, name string) (Webhook, error) {
	w, err := s.Get(ctx, name)
	if err != nil {
		return w.Webhook, err
	}
	return w.Webhook, s.redis.HDel(ctx, key, w.Name).Err()
}

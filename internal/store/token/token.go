// Package token stores a fleet's named API tokens.
//
// Redis holds only each token's SHA-256, so neither it nor a backup gives a token away. A token is
// 160 random bits, which is why it needs no salt and no slow hash.
package token

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/api/actor"
	"github.com/drover-fleet/drover/internal/text/randid"
	"github.com/drover-fleet/drover/internal/text/suggest"
)

// key holds each token's record, by its id.
const key = "drover:tokens"

// prefix lets scanners, drover's redaction among them, know a token.
const prefix = "drover_"

// The errors that are the caller's to fix.
var (
	ErrNotFound = errors.New("no such token")
	ErrExists   = errors.New("the name is taken")
)

// Token describes a named token.
type Token struct {
	Name      string     `json:"name"`
	Role      actor.Role `json:"role"`
	Profiles  []string   `json:"profiles,omitempty" jsonschema:"All that a submitter may use. Default: any."`
	CreatedBy string     `json:"created_by"`
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt *time.Time `json:"expires_at"`
}

// Expired reports whether the token's time has passed.
func (t Token) Expired() bool { return t.ExpiresAt != nil && !time.Now().Before(*t.ExpiresAt) }

// Actor returns who the token's holder is.
func (t Token) Actor() actor.Actor {
	return actor.Actor{Name: t.Name, Role: t.Role, Profiles: t.Profiles}
}

// ID returns what the store knows a token's secret by. It opens nothing by itself.
func ID(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// IsNamed reports whether a secret has the form of a named token's.
func IsNamed(secret string) bool { return strings.HasPrefix(secret, prefix) }

// Store is a fleet's tokens.
type Store struct{ redis *redis.Client }

// NewStore touches nothing until it is used.
func NewStore(client *redis.Client) *Store { return &Store{redis: client} }

// Create stores a token, and returns its secret. It takes the place of an expired one of the same name.
func (s *Store) Create(ctx context.Context, t Token) (secret string, err error) {
	secret = prefix + randid.Hex(40)
	record, err := json.Marshal(t)
	if err != nil {
		return "", err
	}
	return secret, s.change(ctx, func(all map[string]Token, pipe redis.Pipeliner) error {
		if id, found := idOf(all, t.Name); found {
			if !all[id].Expired() {
				return fmt.Errorf("%w: revoke the token %s first, and a new one of that name then manages its work", ErrExists, t.Name)
			}
			pipe.HDel(ctx, key, id)
		}
		return pipe.HSet(ctx, key, ID(secret), record).Err()
	})
}

// Revoke deletes a token, and returns what it was.
func (s *Store) Revoke(ctx context.Context, name string) (revoked Token, err error) {
	err = s.change(ctx, func(all map[string]Token, pipe redis.Pipeliner) error {
		id, found := idOf(all, name)
		if !found {
			return notFound(name, sorted(all))
		}
		revoked = all[id]
		return pipe.HDel(ctx, key, id).Err()
	})
	return revoked, err
}

func notFound(name string, all []Token) error {
	if len(all) == 0 {
		return fmt.Errorf("%w %.80q: the fleet has no named tokens", ErrNotFound, name)
	}
	names := make([]string, len(all))
	for i, t := range all {
		names[i] = t.Name
	}
	return fmt.Errorf("%w %.80q: %s", ErrNotFound, name, suggest.Choices(name, names))
}

// change queues writes that depend on all the tokens, and does so again if those change meanwhile.
func (s *Store) change(ctx context.Context, write func(all map[string]Token, pipe redis.Pipeliner) error) (err error) {
	for err = redis.TxFailedErr; errors.Is(err, redis.TxFailedErr); {
		err = s.redis.Watch(ctx, func(tx *redis.Tx) error {
			all, err := readAll(ctx, tx)
			if err == nil {
				_, err = tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error { return write(all, pipe) })
			}
			return err
		}, key)
	}
	return err
}

// Get returns the token of that id, even if it has expired.
func (s *Store) Get(ctx context.Context, id string) (t Token, err error) {
	record, err := s.redis.HGet(ctx, key, id).Bytes()
	if errors.Is(err, redis.Nil) {
		return t, ErrNotFound
	}
	if err == nil {
		err = json.Unmarshal(record, &t)
	}
	return t, err
}

// List returns every token, by name.
func (s *Store) List(ctx context.Context) ([]Token, error) {
	all, err := readAll(ctx, s.redis)
	return sorted(all), err
}

func readAll(ctx context.Context, client redis.Cmdable) (map[string]Token, error) {
	records, err := client.HGetAll(ctx, key).Result()
	if err != nil {
		return nil, fmt.Errorf("read the tokens: %w", err)
	}
	all := make(map[string]Token, len(records))
	for id, record := range records {
		var t Token
		if err := json.Unmarshal([]byte(record), &t); err != nil {
			return nil, fmt.Errorf("read the tokens: %w", err)
		}
		all[id] = t
	}
	return all, nil
}

func sorted(all map[string]Token) []Token {
	tokens := slices.AppendSeq([]Token{}, maps.Values(all))
	slices.SortFunc(tokens, func(a, b Token) int { return strings.Compare(a.Name, b.Name) })
	return tokens
}

func idOf(all map[string]Token, name string) (id string, found bool) {
	for id, t := range all {
		if t.Name == name {
			return id, true
		}
	}
	return "", false
}

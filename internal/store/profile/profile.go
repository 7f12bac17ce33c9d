// Package profile stores named sets of job defaults in Redis, where every worker
// finds them.
package profile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/store/versioned"
	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/queue"
)

// Default is the profile of a job that names none. It always exists, and is
// empty until someone sets it.
const Default = "default"

// MaxInstructions limits what every model call of the profile's runs carries.
const MaxInstructions = 64 << 10

const key = "drover:profiles"

// The errors that are the caller's to fix.
var (
	ErrNotFound = errors.New("no such profile")
	ErrInvalid  = errors.New("invalid profile")
)

// Profile fills in what a job leaves open. An empty field is no choice.
type Profile struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Instructions join the system prompt.
	Instructions string      `json:"instructions,omitempty"`
	Provider     string      `json:"provider,omitempty"`
	Model        string      `json:"model,omitempty"`
	Toolsets     queue.Names `json:"toolsets,omitempty"`
	Backend      string      `json:"backend,omitempty"`
	Image        string      `json:"image,omitempty"`
	queue.Budget
	queue.Options
	Grants Grants `json:"grants,omitempty" flag:"grant" jsonschema:"What a submitter may choose beyond what the profile sets, such as check or workspace:team-*."`
}

var namePattern = lazy.Regexp(`^[a-z0-9][a-z0-9_-]{0,63}$`)

// Validate returns the ErrInvalid with which the store would refuse the profile.
func (p Profile) Validate() error {
	switch name := Canonical(p.Name); {
	case !namePattern().MatchString(name):
		return fmt.Errorf("%w: %.80q is not a valid name: use up to 64 letters, digits, dashes and underscores", ErrInvalid, name)
	case len(p.Instructions) > MaxInstructions:
		return fmt.Errorf("%w: the instructions are over %d KB: shorten them", ErrInvalid, MaxInstructions>>10)
	}
	return nil
}

// Canonical returns a name as it is stored. The empty one is Default.
func Canonical(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	if name == "" {
		return Default
	}
	return name
}

// Store is a fleet's profiles.
type Store struct{ redis *redis.Client }

// NewStore touches nothing until it is used.
func NewStore(client *redis.Client) *Store { return &Store{redis: client} }

// Get returns the profile of that name, in any letter case.
func (s *Store) Get(ctx context.Context, name string) (Profile, error) {
	name = Canonical(name)
	p, found, err := read(ctx, s.redis, name)
	if err != nil || found || name == Default {
		return p, err
	}
	all, err := s.List(ctx)
	if err != nil {
		return p, err
	}
	names := make([]string, len(all))
	for i, known := range all {
		names[i] = known.Name
	}
	return p, fmt.Errorf("%w %.80q: %s", ErrNotFound, name, suggest.Choices(name, names))
}

func read(ctx context.Context, client redis.Cmdable, name string) (p Profile, found bool, err error) {
	p.Name = name
	data, err := client.HGet(ctx, key, name).Bytes()
	if errors.Is(err, redis.Nil) {
		return p, false, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &p)
	}
	if err != nil {
		return p, false, fmt.Errorf("read the profile %s: %w", name, err)
	}
	return p, true, nil
}

// List returns every profile, by name.
func (s *Store) List(ctx context.Context) ([]Profile, error) {
	stored, err := s.redis.HGetAll(ctx, key).Result()
	if err != nil {
		return nil, fmt.Errorf("list profiles: %w", err)
	}
	var all []Profile
	if _, set := stored[Default]; !set {
		all = append(all, Profile{Name: Default})
	}
	for name, data := range stored {
		var p Profile
		if err := json.Unmarshal([]byte(data), &p); err != nil {
			return nil, fmt.Errorf("read the profile %s: %w", name, err)
		}
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b Profile) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// Update changes a profile, or makes it if found is false. Neither of two updates at once
// is lost, so change may be called more than once.
func (s *Store) Update(ctx context.Context, name string, change func(p *Profile, found bool) error) (p Profile, err error) {
	name = Canonical(name)
	if err := (Profile{Name: name}).Validate(); err != nil {
		return p, err
	}
	for err = redis.TxFailedErr; errors.Is(err, redis.TxFailedErr); {
		err = s.redis.Watch(ctx, func(tx *redis.Tx) (err error) {
			var found bool
			if p, found, err = read(ctx, tx, name); err != nil {
				return err
			}
			if err := change(&p, found); err != nil {
				return err
			}
			if err := p.Validate(); err != nil {
				return err
			}
			stored, err := tx.HGet(ctx, key, name).Result()
			if err != nil && !errors.Is(err, redis.Nil) {
				return err
			}
			data, err := encode(p, stored)
			if err == nil {
				_, err = tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.HSet(ctx, key, name, data).Err() })
			}
			return err
		}, key)
	}
	return p, err
}

// encode returns a profile's JSON, with the fields of its stored JSON that only a later
// version of drover knows.
func encode(p Profile, stored string) ([]byte, error) {
	unknown, err := versioned.UnknownIn[storedProfile]([]byte(stored))
	if err != nil {
		return nil, err
	}
	data, _, err := versioned.Encode(storedProfile(p), unknown)
	return data, err
}

// storedProfile lists no features, since a claim checks only those of the job itself.
type storedProfile Profile

func (storedProfile) Requires() []string { return nil }

// Remove deletes a profile, and returns what it was. Default is only emptied.
func (s *Store) Remove(ctx context.Context, name string) (Profile, error) {
	p, err := s.Get(ctx, name)
	if err != nil {
		return p, err
	}
	return p, s.redis.HDel(ctx, key, p.Name).Err()
}

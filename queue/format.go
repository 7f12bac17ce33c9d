package queue

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/text/randid"
)

// Format is the version of the store's layout. In format 2, every worker checks the
// features that a run requires. Format 1 has the same keys, and is read as it is.
// A later addition needs a feature, and no new format.
const Format = 2

// ErrNotMigrated means that the store cannot get the current format yet, because a
// worker or scheduler of an earlier release is alive.
var ErrNotMigrated = errors.New("the store cannot be upgraded yet")

// errUnreadable marks a store whose format this version must not touch.
var errUnreadable = errors.New("the store's format cannot be used")

// unreadableError is an errUnreadable that prints only its own message.
type unreadableError struct{ error }

func (unreadableError) Is(target error) bool { return target == errUnreadable }

const (
	formatKey, idKey = prefix + "format", prefix + "id"
	// restoringMark starts the format of a store that a restore has not finished.
	restoringMark = "restoring "

	openTimeout   = 4 * time.Second
	migrationPoll = 250 * time.Millisecond
	// After an outage of Redis, live processes are overdue too. They report back
	// within this time: a worker every second, and a scheduler every three.
	overdueGrace = 5 * time.Second
)

// identify reads the store's format and id, and gives a new store both.
func (s *Store) identify(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	for {
		values, err := s.redis.MGet(ctx, formatKey, idKey).Result()
		if err != nil {
			return s.connectionError(err)
		}
		format, hasFormat := values[0].(string)
		if s.restoring && strings.HasPrefix(format, restoringMark) {
			return nil
		}
		if hasFormat {
			if err := s.checkFormat(format); err != nil {
				return err
			}
		}
		if id, ok := values[1].(string); ok && hasFormat {
			if former := *s.id.Swap(&id); former != "" && former != id {
				s.log.Error("Redis has lost the store's data, as after FLUSHALL, so this is now a new, empty store: "+
					"to get the old one back, stop the fleet and run 'drover restore'", zap.String("former_store", former), zap.String("store", id))
			}
			return nil
		}
		_, err = s.redis.Pipelined(ctx, func(p redis.Pipeliner) error {
			p.SetNX(ctx, formatKey, Format, 0)
			p.SetNX(ctx, idKey, randid.Hex(12), 0)
			return nil
		})
		if err != nil {
			return s.connectionError(err)
		}
	}
}

// checkIdentity notices a store that was emptied or replaced, and from then on works on the new one.
func (s *Store) checkIdentity(ctx context.Context) error {
	return s.compareIdentity(ctx, s.redis.Get(ctx, idKey))
}

func (s *Store) compareIdentity(ctx context.Context, stored *redis.StringCmd) error {
	switch id, err := stored.Result(); {
	case err != nil && !errors.Is(err, redis.Nil):
		return err
	case id == s.ID(), s.restoring:
		return nil
	}
	return s.identify(ctx)
}

func (s *Store) checkFormat(format string) error {
	if strings.HasPrefix(format, restoringMark) {
		return unreadableError{fmt.Errorf("a restore of the store at %s has not finished: wait for it, or run 'drover restore' again", s.dialer.addr)}
	}
	if version, err := strconv.Atoi(format); err != nil || version > Format {
		return unreadableError{fmt.Errorf("the store at %s has format %s, and this drover reads up to %d: upgrade drover", s.dialer.addr, format, Format)}
	}
	return nil
}

// IsMigrated reports whether no worker or scheduler of the first release can use the store.
func (s *Store) IsMigrated(ctx context.Context) (bool, error) {
	format, err := s.redis.Get(ctx, formatKey).Result()
	if errors.Is(err, redis.Nil) && s.identify(ctx) == nil {
		format, err = s.redis.Get(ctx, formatKey).Result()
	}
	if err != nil {
		return false, fmt.Errorf("read the store's format: %w", err)
	}
	return format == strconv.Itoa(Format), nil
}

// Migrate raises the store to the current format. It waits, and logs why, while a worker
// or scheduler of an earlier release is alive, and it waits through an outage of Redis.
//
// The change is one atomic write, so Migrate is safe to interrupt, to repeat, and to call
// from several processes at once. Afterwards an earlier release cannot open the store.
// Workers and schedulers migrate by themselves, and [Open] never does.
func (s *Store) Migrate(ctx context.Context) error {
	var logged string
	for {
		err := s.TryMigrate(ctx)
		if err == nil && logged != "" {
			s.log.Info("the store is upgraded; taking work")
		}
		if err == nil || errors.Is(err, errUnreadable) || ctx.Err() != nil {
			return err
		}
		if err.Error() != logged {
			logged = err.Error()
			s.log.Warn("waiting to upgrade the store; taking no work until then", zap.Error(err))
		}
		if err := clock.Sleep(ctx, migrationPoll); err != nil {
			return err
		}
	}
}

// TryMigrate is Migrate that does not wait for a live process, and returns an
// ErrNotMigrated that names it. It may take a few seconds to make sure that a
// process which did not shut down cleanly is dead.
func (s *Store) TryMigrate(ctx context.Context) error {
	for began := time.Now(); ; {
		reply, err := s.call(ctx, migrateScript, Format, time.Since(began) > overdueGrace).StringSlice()
		switch {
		case err != nil:
			return fmt.Errorf("check the store's format: %w", err)
		case len(reply) == 1:
			return s.checkFormat(reply[0])
		case reply[1] == "alive":
			return notMigratedError(reply[2:])
		}
		if err := clock.Sleep(ctx, migrationPoll); err != nil {
			return err
		}
	}
}

func notMigratedError(processes []string) error {
	const named = 3
	names := strings.Join(processes[:min(len(processes), named)], ", ")
	if len(processes) > named {
		names += fmt.Sprintf(" and %d more", len(processes)-named)
	}
	return fmt.Errorf("%w, since an earlier release of drover still works on it: stop or upgrade %s", ErrNotMigrated, names)
}

package cli

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
)

// session is a command's way to the fleet: through a server, or straight to the store.
type session struct {
	fleet.Fleet
	// store and local are nil through a server.
	store *wiring.Store
	local *fleet.Local
}

// withFleet loads the settings, and opens a session through the server of DROVER_URL if that is set.
func (a *app) withFleet(ctx context.Context, need wiring.StoreNeed, do func(*session) error) error {
	if err := a.loadOnce(); err != nil {
		return err
	}
	if a.settings.Server.URL == "" {
		return a.withStore(ctx, need, do)
	}
	server, err := a.wire().Client(a.warnText)
	if err != nil {
		return err
	}
	defer server.Close()
	return do(&session{Fleet: server})
}

// withStore is withFleet for a command that is about this machine, and so never goes through a server.
func (a *app) withStore(ctx context.Context, need wiring.StoreNeed, do func(*session) error) error {
	if err := a.loadOnce(); err != nil {
		return err
	}
	if a.settings.Server.URL != "" && a.settings.Redis.URL == "" {
		a.warnText(notThroughServer)
	}
	store, err := a.wire().OpenStore(ctx, need, a.logAbove(zap.InfoLevel))
	if err != nil {
		return badInput(err)
	}
	defer store.Close()
	local := a.wire().Fleet(store)
	defer local.Close()
	return do(&session{Fleet: local, store: store, local: local})
}

// withWholeStore is withStore for a command that copies or replaces all of a store. With a warning
// alone, a script could overwrite the fleet's backup with that of an empty home.
func (a *app) withWholeStore(ctx context.Context, need wiring.StoreNeed, do func(*session) error) error {
	if err := a.loadOnce(); err != nil {
		return err
	}
	if a.settings.Server.URL != "" && a.settings.Redis.URL == "" {
		return badInput(errors.New("this command does not go through DROVER_URL: set DROVER_REDIS_URL for the fleet's store, or unset DROVER_URL for this home's"))
	}
	return a.withStore(ctx, need, do)
}

const notThroughServer = "this command does not go through DROVER_URL, and uses this home's own store: set DROVER_REDIS_URL for the fleet's"

func (a *app) loadOnce() error {
	if a.settings != nil {
		return nil
	}
	return a.load(nil)
}

// ownStore reports whether the store is this home's, so that its workers are on this machine.
func (s *session) ownStore() bool { return s.store != nil && s.store.Embedded != nil }

// hasFleet reports whether other processes work on the runs.
func (s *session) hasFleet() bool { return s.store == nil || s.store.HasFleet() }

// inMemory reports whether the store ends with this command.
func (s *session) inMemory() bool { return s.store != nil && s.store.InMemory() }

// withProfile returns a job's choices as its profile completes them, for what a command
// decides before it submits. The worker does the same, with the profile as it then is.
func (s *session) withProfile(ctx context.Context, job queue.Job) (queue.Choices, error) {
	p, err := s.Profile(ctx, job.Profile)
	return job.Choices().Or(profile.ChoicesFor(p, job)), err
}

// sweepIfAlone does what a worker would, where there is no fleet. used names the
// backend that is known to hold something, if one is.
func (a *app) sweepIfAlone(ctx context.Context, s *session, used string) {
	if !s.hasFleet() {
		a.wire().Sweep(ctx, s.store, used)
	}
}

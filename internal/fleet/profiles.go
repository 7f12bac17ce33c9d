package fleet

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools/sessions"
)

// Profiles lists the profiles, by name.
func (l *Local) Profiles(ctx context.Context) ([]client.Profile, error) { return l.profiles.List(ctx) }

// Profile returns one profile.
func (l *Local) Profile(ctx context.Context, name string) (client.Profile, error) {
	return l.profiles.Get(ctx, name)
}

// CreateProfile stores a profile that does not exist yet.
func (l *Local) CreateProfile(ctx context.Context, p client.Profile) (client.Profile, error) {
	// An unset variable in a script must not stand for the default profile.
	if strings.TrimSpace(p.Name) == "" {
		return p, invalidf("the profile's name is empty: give it one")
	}
	return l.changeProfile(ctx, p.Name, client.Patch[client.Profile]{Fields: fields.Of(&p).Names(), Values: p}, true)
}

// EditProfile changes the fields that the patch names.
func (l *Local) EditProfile(ctx context.Context, name string, patch client.Patch[client.Profile]) (client.Profile, error) {
	p, err := l.profiles.Get(ctx, name)
	switch {
	case err != nil:
		return p, err
	case len(patch.Fields) == 0:
		return p, invalidf("nothing to change: 'drover profile set --help' lists what a profile has")
	case patch.Has("name") && profile.Canonical(patch.Values.Name) != p.Name:
		return p, invalidf("a profile keeps its name, since jobs refer to it: create another")
	}
	return l.changeProfile(ctx, p.Name, patch, false)
}

func (l *Local) changeProfile(ctx context.Context, name string, patch client.Patch[client.Profile], create bool) (client.Profile, error) {
	var given client.Profile
	patch.Apply(&given)
	choices := given.Choices().Canonical()
	fields.Copy(&patch.Values, &choices, patch.Fields)
	patch.Values.Name = profile.Canonical(name)
	if err := l.checkProfile(ctx, given); err != nil {
		return given, err
	}
	if err := l.runs.AllowFeatures(ctx, profileFeatures(given)); err != nil {
		return given, err
	}
	stored, err := l.profiles.Update(ctx, name, func(p *profile.Profile, found bool) error {
		if create && found {
			return client.Errorf(client.CodeConflict, "the profile %s exists: change it with 'drover profile set %[1]s'", p.Name)
		}
		patch.Apply(p)
		return nil
	})
	if create {
		return stored, l.record(ctx, err, "profile.create", stored.Name)
	}
	return stored, l.record(ctx, err, "profile.edit", stored.Name, patch.Fields...)
}

// checkProfile judges the fields that are given.
func (l *Local) checkProfile(ctx context.Context, given client.Profile) error {
	choices := given.Choices().Canonical()
	if err := l.checkNames(ctx, choices); err != nil {
		return err
	}
	if err := cmp.Or(given.Grants.Check(), queue.Job{NoAgent: true, Budget: given.Budget}.Validate()); err != nil {
		return invalidf("%w", err)
	}
	if err := l.checkProvider(choices.Provider); err != nil && l.cfg.OwnStore {
		return err
	} else if err != nil {
		warning.Sendf(ctx, "%s (stored anyway, since the fleet's workers may have it)", err)
	}
	return nil
}

// profileFeatures names what the first release would ignore in a profile.
func profileFeatures(given client.Profile) []string {
	features := queue.Job{}.With(given.Choices()).Requires()
	if given.Budget != (queue.Budget{}) {
		features = append(features, "a profile's budget")
	}
	return features
}

// RemoveProfile deletes a profile with all that it owns.
func (l *Local) RemoveProfile(ctx context.Context, name string) (client.Profile, error) {
	p, err := l.profiles.Get(ctx, name)
	if err != nil {
		return p, err
	}
	users, err := l.usersOf(ctx, p.Name)
	if err != nil {
		return p, err
	}
	if len(users) > 0 {
		warning.Sendf(ctx, "the profile %s is still named by %s, whose runs fail until it is created again", p.Name, nameSome(users))
	}
	// The profile goes last, so that a request that failed can be sent again.
	if err := errors.Join(l.memory.Clear(ctx, p.Name), l.skills.Clear(ctx, p.Name), sessions.Forget(ctx, l.runs.Redis(), p.Name)); err != nil {
		return p, err
	}
	p, err = l.profiles.Remove(ctx, p.Name)
	return p, l.record(ctx, err, "profile.remove", p.Name)
}

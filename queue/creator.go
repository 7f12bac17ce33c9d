package queue

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/api/actor"
)

// ErrForbidden marks what a submitter may not do or have.
var ErrForbidden = errors.New("not allowed")

// Creator says on whose behalf work exists. Runs, cron jobs and cards pass it on to all that they create.
type Creator struct {
	// CreatedBy is a token's name, "api" for the shared token, USER@HOST for a command
	// that has Redis's address, or webhook:NAME. It is only a label.
	CreatedBy string `json:"created_by,omitempty"`
	// Submitter is set if that was a token of this role. The work is then the token's own, and
	// stays within its profile, whoever changes it.
	Submitter *Submitter `json:"submitter,omitempty" feature:"submitter"`
}

// Submitter is what a submitter's token allowed when it created the work.
type Submitter struct {
	// Profiles, if there are any, are all that the work and its agents may use.
	Profiles []string `json:"profiles,omitempty"`
}

// CreatorOf returns the creator of the work that an actor asks for.
//
// Plumbing: the fleet's operations call it.
func CreatorOf(a actor.Actor) Creator {
	c := Creator{CreatedBy: a.Name}
	if a.Role == actor.Submitter {
		c.Submitter = &Submitter{Profiles: a.Profiles}
	}
	return c
}

// Actor returns who acts when the work changes something. run is empty unless an agent does.
//
// Plumbing: tools and the driver of a batch act as their creator.
func (c Creator) Actor(run string) actor.Actor {
	if c.Submitter == nil {
		return actor.Actor{Name: c.CreatedBy, Role: actor.Admin, Run: run}
	}
	return actor.Actor{Name: c.CreatedBy, Role: actor.Submitter, Profiles: c.Submitter.Profiles, Run: run}
}

// MayUse refuses a profile that is not among a submitter's. The name must be as it is stored.
func (c Creator) MayUse(profile string) error {
	if c.Submitter == nil || len(c.Submitter.Profiles) == 0 || slices.Contains(c.Submitter.Profiles, profile) {
		return nil
	}
	return fmt.Errorf("%w: the work of %s cannot use the profile %.80s: choose %s", ErrForbidden, c.CreatedBy, profile, strings.Join(c.Submitter.Profiles, " or "))
}

// MayChange refuses a submitter the work of anyone else. id names the work in the error.
func (c Creator) MayChange(id string, owner Creator) error {
	if c.Submitter == nil || owner.Submitter != nil && owner.CreatedBy == c.CreatedBy {
		return nil
	}
	return fmt.Errorf("%w: %s is not the work of the submitter %s: ask its creator or an admin", ErrForbidden, id, c.CreatedBy)
}

// MayChangeIn is MayChange for work in a profile, which the submitter must still have.
func (c Creator) MayChangeIn(profile, id string, owner Creator) error {
	return cmp.Or(c.MayChange(id, owner), c.MayUse(profile))
}

// OwnKey returns an idempotency key as it is stored. A submitter's keys are apart from all others, or it could
// take the key of a card's or a cron job's next run, and have its own run stand in for that one.
func (c Creator) OwnKey(key string) string {
	if c.Submitter == nil || key == "" {
		return key
	}
	return "submitter:" + c.CreatedBy + ":" + key
}

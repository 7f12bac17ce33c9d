// Package actor carries who asks for an operation, from the server or the command to the fleet's rules.
package actor

import (
	"context"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Role says what an actor may do.
type Role string

// The roles, of which each may do all that the one before it may.
const (
	// Viewer reads.
	Viewer Role = "viewer"
	// Submitter starts and manages its own work, within its profiles.
	Submitter Role = "submitter"
	// Admin may do everything, which includes running any command on the workers.
	Admin Role = "admin"
)

// SharedToken is the name of whoever uses DROVER_API_TOKEN.
const SharedToken = "api"

// Actor is who asks for an operation.
type Actor struct {
	// Name is a token's name, SharedToken, USER@HOST for a command that has Redis's address, or webhook:NAME.
	Name string
	Role Role
	// Profiles, if there are any, are all that a submitter may use.
	Profiles []string
	// Run is set if an agent acts. It names the agent's run, whose creator the rest describes.
	Run string
}

var tokenPattern = lazy.Regexp(`^[a-z0-9][a-z0-9._-]{0,63}$`)

// IsTokenName reports whether a name has the form of a named token's, which no other actor's has.
func IsTokenName(name string) bool { return name != SharedToken && tokenPattern().MatchString(name) }

type key struct{}

// With returns a context in which a acts.
func With(ctx context.Context, a Actor) context.Context { return context.WithValue(ctx, key{}, a) }

// From returns who acts in the context, if it names anyone.
func From(ctx context.Context) (Actor, bool) {
	a, named := ctx.Value(key{}).(Actor)
	return a, named
}

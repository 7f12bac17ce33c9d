package client

import (
	"context"

	"github.com/drover-fleet/drover/internal/store/profile"
)

// Profile is a named set of defaults for jobs: Name, Description, Instructions,
// Provider, Model, Toolsets, Backend, Image, Grants, and the fields of queue.Budget and queue.Options.
// It also owns memory and skills. Where a method takes a profile's name, the
// empty one means "default".
type Profile = profile.Profile

// Profiles lists the profiles, by name.
func (c *Client) Profiles(ctx context.Context) ([]Profile, error) {
	return call[[]Profile](ctx, c, to("GET /v1/profiles"))
}

// Profile returns one profile.
func (c *Client) Profile(ctx context.Context, name string) (Profile, error) {
	return call[Profile](ctx, c, to("GET /v1/profiles/{}", profile.Canonical(name)))
}

// CreateProfile stores a profile that does not exist yet.
func (c *Client) CreateProfile(ctx context.Context, p Profile) (Profile, error) {
	return call[Profile](ctx, c, to("POST /v1/profiles").with(p))
}

// EditProfile changes the fields that the patch names.
func (c *Client) EditProfile(ctx context.Context, name string, patch Patch[Profile]) (Profile, error) {
	return call[Profile](ctx, c, to("PATCH /v1/profiles/{}", profile.Canonical(name)).with(patch))
}

// RemoveProfile deletes a profile with its memory and skills. The default one is only emptied.
func (c *Client) RemoveProfile(ctx context.Context, name string) (Profile, error) {
	return call[Profile](ctx, c, to("DELETE /v1/profiles/{}", profile.Canonical(name)))
}

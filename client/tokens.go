package client

import (
	"context"

	"github.com/drover-fleet/drover/internal/api/actor"
	"github.com/drover-fleet/drover/internal/store/token"
	"github.com/drover-fleet/drover/queue"
)

// TokenRole says what a token's holder may do.
type TokenRole = actor.Role

// The roles of tokens.
const (
	// Viewer reads.
	Viewer = actor.Viewer
	// Submitter also starts and manages its own work, within its profiles.
	Submitter = actor.Submitter
	// Admin may do everything.
	Admin = actor.Admin
)

// Token describes a named token: Name, Role, Profiles, CreatedBy, CreatedAt and ExpiresAt.
type Token = token.Token

// TokenRequest asks for a named token.
type TokenRequest struct {
	Name     string         `json:"name"`
	Role     TokenRole      `json:"role" oneof:"viewer,submitter,admin"`
	Profiles queue.Names    `json:"profiles,omitempty" jsonschema:"All that a submitter may use. Default: any."`
	Expires  queue.Duration `json:"expires,omitempty" zero:"refused" jsonschema:"How long it lasts. Default: until it is revoked."`
}

// NewToken is a token with its secret, which is given only this once.
type NewToken struct {
	Token
	Secret string `json:"token"`
}

// CreateToken makes a named token.
func (c *Client) CreateToken(ctx context.Context, in TokenRequest) (NewToken, error) {
	return call[NewToken](ctx, c, to("POST /v1/tokens").with(in))
}

// Tokens lists the named tokens, by name.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	return call[[]Token](ctx, c, to("GET /v1/tokens"))
}

// RevokeToken deletes a token, which ends its sign-ins and streams. The work that it created goes on.
func (c *Client) RevokeToken(ctx context.Context, name string) (Token, error) {
	return call[Token](ctx, c, to("DELETE /v1/tokens/{}", name))
}

// Identity is who a server takes a request's sender for.
type Identity struct {
	Name     string    `json:"name"`
	Role     TokenRole `json:"role"`
	Profiles []string  `json:"profiles,omitempty"`
}

// Identity returns who this client's token is.
func (c *Client) Identity(ctx context.Context) (Identity, error) {
	return call[Identity](ctx, c, to("GET /v1/me"))
}

// SignInCode signs one browser in to the dashboard, as /signin#code=CODE.
type SignInCode struct {
	Code string `json:"code"`
}

// SignInCode returns a code that signs in as this client's token. It works once, within 15 minutes.
func (c *Client) SignInCode(ctx context.Context) (SignInCode, error) {
	return call[SignInCode](ctx, c, to("POST /v1/signin-codes"))
}

package fleet

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/actor"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/queue"
)

func tokenName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// CreateToken makes a named token.
func (l *Local) CreateToken(ctx context.Context, in client.TokenRequest) (made client.NewToken, err error) {
	in.Name, in.Role = tokenName(in.Name), actor.Role(tokenName(string(in.Role)))
	in.Profiles = slices.Compact(slices.Sorted(slices.Values(queue.ParseNames(in.Profiles...))))
	if err := checkTokenRequest(in); err != nil {
		return made, err
	}
	if err := l.checkTokenProfiles(ctx, in); err != nil {
		return made, err
	}
	now := time.Now().UTC().Truncate(time.Millisecond)
	made.Token = client.Token{Name: in.Name, Role: in.Role, Profiles: in.Profiles, CreatedBy: l.actorOf(ctx).Name, CreatedAt: now}
	if in.Expires > 0 {
		made.ExpiresAt = new(now.Add(time.Duration(in.Expires)))
	}
	if made.Secret, err = l.tokens.Create(ctx, made.Token); err != nil {
		return client.NewToken{}, err
	}
	l.Record(ctx, "token.create", in.Name, append([]string{string(in.Role)}, in.Profiles...)...)
	return made, nil
}

func checkTokenRequest(in client.TokenRequest) error {
	switch err := fields.Of(&in).Check(); {
	case err != nil:
		return invalidf("%w", err)
	case in.Name == actor.SharedToken:
		return invalidf("%s is the name of DROVER_API_TOKEN: choose another", in.Name)
	case !actor.IsTokenName(in.Name):
		return invalidf("%.80q is not a valid name for a token: use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit", in.Name)
	case in.Role == "":
		return invalidf("a token needs a role: give viewer, submitter or admin")
	case in.Expires < 0:
		return invalidf("the token would expire in %s: give a time above zero", time.Duration(in.Expires))
	case len(in.Profiles) > 0 && in.Role != actor.Submitter:
		return invalidf("profiles limit only what a submitter starts, and the role %s reads the whole fleet: drop them, or choose the role submitter", in.Role)
	}
	return nil
}

// checkTokenProfiles refuses a profile that does not exist, and warns where a submitter would not be confined.
func (l *Local) checkTokenProfiles(ctx context.Context, in client.TokenRequest) error {
	if in.Role == actor.Submitter && len(in.Profiles) == 0 {
		warning.Sendf(ctx, "%s may use every profile, with its backend, toolsets and secrets: --profile limits it", in.Name)
	}
	for _, name := range in.Profiles {
		p, err := l.profiles.Get(ctx, name)
		if err != nil {
			return asInvalid(err)
		}
		if p.Backend == LocalBackend || p.Backend == "" && l.cfg.DefaultBackend == LocalBackend {
			warning.Sendf(ctx, "the profile %s may run on the local backend, where commands and file tools reach all that the worker can: give it --backend docker to confine %s", p.Name, in.Name)
		}
	}
	return nil
}

// Tokens lists the named tokens, by name.
func (l *Local) Tokens(ctx context.Context) ([]client.Token, error) { return l.tokens.List(ctx) }

// RevokeToken deletes a token. The work that it created goes on.
func (l *Local) RevokeToken(ctx context.Context, name string) (client.Token, error) {
	revoked, err := l.tokens.Revoke(ctx, tokenName(name))
	return revoked, l.record(ctx, err, "token.revoke", revoked.Name)
}

// Identity returns who asks.
func (l *Local) Identity(ctx context.Context) (client.Identity, error) {
	a := l.actorOf(ctx)
	return client.Identity{Name: a.Name, Role: a.Role, Profiles: a.Profiles}, nil
}

package server

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/actor"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/store/token"
)

// access says who may use a route. Its zero value is the strictest.
type access int

const (
	admins access = iota
	// submitters may use the route, and the fleet keeps them to their own work.
	submitters
	viewers
	// browser needs only a session's cookie, which is all that a page's own
	// requests can carry. It is for what is the same in every fleet.
	browser
	anyone
)

var (
	accessOfRole = map[actor.Role]access{actor.Admin: admins, actor.Submitter: submitters, actor.Viewer: viewers}
	rolesWith    = map[access]string{admins: "admin", submitters: "submitter or admin"}
)

// Pages get only their own files, and can make no markup from text.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " + lockedDown

const lockedDown = "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var errNoToken = client.Errorf(client.CodeUnauthorized,
	"the token is missing or wrong: send 'Authorization: Bearer TOKEN', with one from 'drover tokens create', DROVER_API_TOKEN, or else the file api-token in the server's home")

// guard lets through only those who have the access, and no other site's page.
func (s *Server) guard(needed access, handle handler) http.Handler {
	var sameOrigin http.CrossOriginProtection
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")

		c, who, err := s.admit(r, needed)
		if err == nil && sameOrigin.Check(r) != nil {
			err = client.Errorf(client.CodeForbidden, "this request comes from another site's page: use the dashboard, or call the API from a program")
		}
		switch {
		case err == nil:
			ctx, done := s.whileValid(r.Context(), c)
			defer done()
			ctx = warning.To(actor.With(ctx, who), func(text string) { header.Add(warning.Header, url.PathEscape(text)) })
			err = handle(w, r.WithContext(ctx))
		case isUnauthorized(err):
			header.Set("WWW-Authenticate", `Bearer realm="drover"`)
			if r.URL.Path == "/" {
				writeSignIn(w, http.StatusUnauthorized)
				return
			}
		}
		if err != nil {
			s.writeError(w, r, err)
		}
	})
}

func isUnauthorized(err error) bool {
	return err != nil && client.AsError(err).Code == client.CodeUnauthorized
}

// admit returns who sends a request, if they have the access. On a route for anyone, it returns a nameless viewer.
func (s *Server) admit(r *http.Request, needed access) (c credential, who actor.Actor, err error) {
	if needed == anyone {
		return c, actor.Actor{Role: actor.Viewer}, nil
	}
	c, found := s.credentialOf(r, needed != browser)
	if !found {
		return c, who, errNoToken
	}
	who, err = s.identify(r.Context(), c)
	// The dashboard's files must load while Redis is down, so that the page can say so.
	if needed == browser && c.session != "" && !isUnauthorized(err) {
		return c, actor.Actor{Role: actor.Viewer}, nil
	}
	if has, known := accessOfRole[who.Role]; err == nil && (!known || has > needed) {
		err = client.Errorf(client.CodeNotAllowed, "the token %s has the role %s, and this needs the role %s: ask an admin", who.Name, who.Role, rolesWith[needed])
	}
	return c, who, err
}

// A credential is what a request has shown, in a form that can be checked again and again.
type credential struct {
	// token is a named token's id. It is empty for the shared token.
	token string
	// session is the Redis key of a sign-in. It is empty if the token itself was sent.
	session string
}

// credentialOf finds what the request shows, and checks all of it that needs no Redis.
func (s *Server) credentialOf(r *http.Request, needsProof bool) (c credential, found bool) {
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		if c, found := s.credentialOfToken(secret); found {
			return c, true
		}
	}
	cookie, err := r.Cookie(cookieName(r))
	if err != nil || needsProof && !same(r.Header.Get(proofHeader), s.keys.sign(forProof, cookie.Value)) {
		return c, false
	}
	id, valid := s.keys.verify(forSession, cookie.Value)
	return credential{token: id, session: sessionKey(cookie.Value)}, valid
}

func (s *Server) credentialOfToken(secret string) (c credential, found bool) {
	secret = strings.TrimSpace(secret)
	if s.cfg.Token != "" && same(secret, s.cfg.Token) {
		return credential{}, true
	}
	return credential{token: token.ID(secret)}, token.IsNamed(secret)
}

// identify returns whose credential it is, as the store has it now. So any server notices at once what another has ended.
func (s *Server) identify(ctx context.Context, c credential) (actor.Actor, error) {
	if c.session != "" {
		switch kept, err := s.cfg.Redis.Exists(ctx, c.session).Result(); {
		case err != nil:
			return actor.Actor{}, err
		case kept == 0:
			return actor.Actor{}, client.Errorf(client.CodeUnauthorized, "this sign-in has ended: sign in again")
		}
	}
	if c.token == "" {
		return actor.Actor{Name: actor.SharedToken, Role: actor.Admin}, nil
	}
	named, err := s.tokens.Get(ctx, c.token)
	switch {
	case errors.Is(err, token.ErrNotFound):
		err = client.Errorf(client.CodeUnauthorized, "the token is wrong or has been revoked: ask an admin for one from 'drover tokens create'")
	case err == nil && named.Expired():
		err = client.Errorf(client.CodeUnauthorized, "the token %s has expired: ask an admin for a new one", named.Name)
	}
	return named.Actor(), err
}

// same compares in constant time, which reveals neither the secret's content nor its length.
func same(guess, secret string) bool {
	a, b := sha256.Sum256([]byte(guess)), sha256.Sum256([]byte(secret))
	return hmac.Equal(a[:], b[:])
}

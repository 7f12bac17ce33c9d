package server

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/store/token"
	"github.com/drover-fleet/drover/internal/text/randid"
)

// A session has two halves. One is a cookie, which scripts cannot read, but which
// a browser also sends to every other port of the host, such as an agent's web
// app on localhost. The other is a proof, which the page keeps for its own origin
// and sends in a header, as no other site's page can.
const proofHeader = "X-Drover-Session"

const (
	// LinkLife is how long a sign-in link stays good.
	LinkLife    = 15 * time.Minute
	sessionLife = 7 * 24 * time.Hour
	// usedPrefix starts the key that marks a link's code as used, until it has expired.
	usedPrefix = "drover:signin:"
	// sessionPrefix starts the key without which a sign-in has ended. Backups leave it out, so a restore revives none.
	sessionPrefix = "drover:live:session:"
)

// What a signature is for, so that none can stand in for another.
const (
	forLink    = "link"
	forSession = "session"
	forProof   = "proof"
)

// signer makes tickets that any server with the same token accepts, and that
// do not give the token away. A new token ends them all.
type signer string

func (key signer) sign(purpose, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprint(mac, purpose, ":", text)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// issue returns a ticket: when it expires, what sets it apart, the id of its token if that is a named one, and a signature.
func (key signer) issue(purpose, tokenID string, life time.Duration) string {
	claim := strconv.FormatInt(time.Now().Add(life).Unix(), 36) + "-" + randid.Base32(8)
	if tokenID != "" {
		claim += "-" + tokenID
	}
	return claim + "." + key.sign(purpose, claim)
}

func (key signer) verify(purpose, ticket string) (tokenID string, valid bool) {
	claim, signature, _ := strings.Cut(ticket, ".")
	expiry, rest, _ := strings.Cut(claim, "-")
	_, tokenID, _ = strings.Cut(rest, "-")
	until, _ := strconv.ParseInt(expiry, 36, 64)
	return tokenID, key != "" && same(signature, key.sign(purpose, claim)) && time.Now().Unix() < until
}

func sessionKey(ticket string) string { return sessionPrefix + token.ID(ticket) }

// SignInCode returns a code that signs one browser in with the shared token.
func SignInCode(sharedToken string) string { return signer(sharedToken).issue(forLink, "", LinkLife) }

// SignInLink has the code in its fragment, which reaches no proxy's log and no Referer.
func SignInLink(baseURL, code string) string {
	return strings.TrimSuffix(baseURL, "/") + "/signin#code=" + code
}

// issueCode wants the token itself, or a copy of a sign-in could make itself a new one before it is signed out.
func (s *Server) issueCode(r *http.Request, _ none) (client.SignInCode, error) {
	c, _ := s.credentialOf(r, true)
	if c.session != "" {
		return client.SignInCode{}, client.Errorf(client.CodeForbidden, "a sign-in cannot make another: send the token, as 'drover dashboard' does")
	}
	return client.SignInCode{Code: s.keys.issue(forLink, c.token, LinkLife)}, nil
}

type signInRequest struct {
	Code  string `json:"code,omitempty" jsonschema:"From a sign-in link."`
	Token string `json:"token,omitempty"`
}

type session struct {
	Proof string `json:"proof" jsonschema:"To be sent in X-Drover-Session, along with the cookie."`
}

func (s *Server) signInRoute(pattern, summary string) route {
	return typed(pattern, summary, http.StatusOK, func(e exchange, in signInRequest) (session, error) {
		c, err := s.redeem(e.Context(), in)
		if err != nil {
			return session{}, err
		}
		if _, err := s.identify(e.Context(), c); err != nil {
			return session{}, err
		}
		ticket := s.keys.issue(forSession, c.token, sessionLife)
		if err := s.cfg.Redis.Set(e.Context(), sessionKey(ticket), "", sessionLife).Err(); err != nil {
			return session{}, err
		}
		e.reply.Set("Set-Cookie", sessionCookie(e.Request, ticket, int(sessionLife.Seconds())).String())
		return session{s.keys.sign(forProof, ticket)}, nil
	})
}

// redeem returns the credential that a token or a code stands for, and uses the code up.
func (s *Server) redeem(ctx context.Context, in signInRequest) (credential, error) {
	const fix = "'drover dashboard' prints a new one"
	if c, found := s.credentialOfToken(in.Token); found {
		return c, nil
	}
	id, valid := s.keys.verify(forLink, in.Code)
	switch {
	case in.Code == "":
		return credential{}, client.Errorf(client.CodeUnauthorized, "that is not this server's token")
	case !valid:
		return credential{}, client.Errorf(client.CodeUnauthorized, "this link has expired, or is another server's: %s", fix)
	}
	claim, _, _ := strings.Cut(in.Code, ".")
	first, err := s.cfg.Redis.SetNX(ctx, usedPrefix+claim, "", 2*LinkLife).Result()
	if err == nil && !first {
		err = client.Errorf(client.CodeUnauthorized, "this link has been used: %s", fix)
	}
	return credential{token: id}, err
}

func (s *Server) signOutRoute(pattern, summary string) route {
	return typed(pattern, summary, http.StatusOK, func(e exchange, _ none) (none, error) {
		e.reply.Set("Set-Cookie", sessionCookie(e.Request, "", -1).String())
		cookie, err := e.Cookie(cookieName(e.Request))
		if errors.Is(err, http.ErrNoCookie) {
			return none{}, nil
		}
		return none{}, s.cfg.Redis.Del(context.WithoutCancel(e.Context()), sessionKey(cookie.Value)).Err()
	})
}

func sessionCookie(r *http.Request, ticket string, seconds int) *http.Cookie {
	return &http.Cookie{
		Name: cookieName(r), Value: ticket, Path: "/", MaxAge: seconds,
		HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// The page knows better than we do whether a proxy adds TLS.
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	}
}

// cookieName has the port, so that two fleets on one machine keep their sessions.
func cookieName(r *http.Request) string {
	_, port, _ := net.SplitHostPort(r.Host)
	return "drover" + port
}

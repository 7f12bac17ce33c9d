package server

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/testenv"
)

// signIn returns the two halves of a session, as headers.
func (s *site) signIn(body string) (cookie, proof string) {
	s.t.Helper()
	got := s.send("POST /signin", body)
	if got.status != http.StatusOK {
		s.t.Fatalf("sign in: %d %s", got.status, got.body)
	}
	set := testenv.Must(http.ParseSetCookie(got.header.Get("Set-Cookie")))(s.t)
	if !set.HttpOnly || set.SameSite != http.SameSiteStrictMode || strings.Contains(set.Value+got.body, testToken) {
		s.t.Errorf("the session is %v and %s", set, got.body)
	}
	return "Cookie: " + set.Name + "=" + set.Value, proofHeader + ": " + decode[session](s.t, got.body).Proof
}

func TestEveryRouteButHealthAndSignInNeedsTheToken(t *testing.T) {
	s := newSite(t)
	open := []string{"GET /healthz", "GET /readyz", "GET /signin", "POST /signin", deliveryPattern}
	openToCookie := []string{"GET /{$}", "GET /assets/{file}", "GET /openapi.json"}
	cookie, proof := s.signIn(`{"token": "` + testToken + `"}`)
	_, otherProof := s.signIn(`{"token": "` + testToken + `"}`)
	name, _, _ := strings.Cut(cookie, "=")
	forged := func(ticket string) []string {
		return []string{name + "=" + ticket, proofHeader + ": " + s.keys.sign(forProof, ticket)}
	}
	strangers := map[string][]string{
		"nothing":                             nil,
		"an empty token":                      {"Authorization: Bearer "},
		"a shorter token":                     {bearer[:len(bearer)-1]},
		"another scheme":                      {"Authorization: Basic " + testToken},
		"only the proof":                      {proof},
		"an expired session":                  forged(s.keys.issue(forSession, "", -time.Second)),
		"a link as a cookie":                  forged(s.keys.issue(forLink, "", time.Hour)),
		"a session that no server has stored": forged(s.keys.issue(forSession, "", time.Hour)),
		"a token that was never made":         {"Authorization: Bearer drover_" + strings.Repeat("0", 40)},
		"another's session":                   forged(signer("other").issue(forSession, "", time.Hour)),
	}
	patterns := []string{"GET /nothing", "PUT /v1/runs"}
	for _, rt := range s.routes() {
		patterns = append(patterns, rt.pattern)
	}
	for _, pattern := range patterns {
		line := strings.NewReplacer("{$}", "", "{file}", "app.js", "{id}", "x", "{parent}", "y").Replace(pattern)
		expect := func(admitted bool, who string, headers ...string) {
			t.Helper()
			if got := s.send(line, "", headers...); admitted != (got.header.Get("WWW-Authenticate") == "") || !admitted && got.status != http.StatusUnauthorized {
				t.Errorf("%s with %s: %d %.100s", line, who, got.status, got.body)
			}
		}
		for who, headers := range strangers {
			expect(slices.Contains(open, pattern), who, headers...)
		}
		expect(slices.Contains(open, pattern) || slices.Contains(openToCookie, pattern), "half a session", cookie, otherProof)
		expect(true, "the token", bearer)
		// This session is new, since one of the routes signs out.
		ownCookie, ownProof := s.signIn(`{"token": "` + testToken + `"}`)
		expect(true, "a session", ownCookie, ownProof)
	}
}

func TestLinkSignsInOnce(t *testing.T) {
	s := newSite(t)
	link := SignInLink(s.url, SignInCode(testToken))
	_, code, _ := strings.Cut(link, "#code=")
	if strings.Contains(link, testToken) {
		t.Fatalf("%s holds the token", link)
	}
	s.signIn(`{"code": "` + code + `"}`)
	s.refuses(401, "has been used", "POST /signin", `{"code": "`+code+`"}`)
	s.refuses(401, "has expired", "POST /signin", `{"code": "`+s.keys.issue(forLink, "", -time.Second)+`"}`)
	s.refuses(401, "another server's", "POST /signin", `{"code": "`+signer("other").issue(forLink, "", time.Hour)+`"}`)
	s.refuses(401, "not this server's token", "POST /signin", `{"token": "guess"}`)
	s.refuses(401, "not this server's token", "POST /signin", "")
}

func TestAnotherSitesPageChangesNothing(t *testing.T) {
	s := newSite(t)
	cookie, proof := s.signIn(`{"token": "` + testToken + `"}`)
	for from, want := range map[string]int{
		"Origin: https://example.com": 403, "Origin: http://127.0.0.1:3000": 403, "Sec-Fetch-Site: same-site": 403, "Origin: " + s.url: 201,
	} {
		if got := s.send("POST /v1/runs", `{"prompt": "go"}`, cookie, proof, from); got.status != want || got.header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s: %d %s", from, got.status, got.body)
		}
	}
	for _, line := range []string{"GET /", "GET /signin", "GET /v1/runs"} {
		policy := s.ok(line, "").header.Get("Content-Security-Policy")
		if !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %s", line, policy)
		}
	}
}

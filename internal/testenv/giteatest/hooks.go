package giteatest

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"

	"github.com/drover-fleet/drover/internal/testenv"
)

// Hook is a repository's webhook.
type Hook struct {
	server *Server
	repo   string
	ID     int
}

// AddHook has a repository send these events to an address on loopback. contentType is json or form.
func (s *Server) AddHook(repo, address, contentType, secret string, events ...string) *Hook {
	s.t.Helper()
	hook := &Hook{server: s, repo: repo}
	s.API("POST /repos/"+Owner+"/"+repo+"/hooks", struct {
		Type   string            `json:"type"`
		Active bool              `json:"active"`
		Events []string          `json:"events"`
		Config map[string]string `json:"config"`
	}{"gitea", true, events, map[string]string{"url": address, "content_type": contentType, "secret": secret}}, hook)
	return hook
}

// Redeliver presses the button that sends a delivery again. Only the web pages have it, so it signs in to those.
func (h *Hook) Redeliver(deliveryID string) {
	const password = "A-password-for-the-pages-1"
	s := h.server
	s.t.Helper()
	run(s.t, s.command("admin", "user", "change-password", "--username", Owner, "--password", password, "--must-change-password=false"))
	browser := &http.Client{Jar: testenv.Must(cookiejar.New(nil))(s.t)}
	defer browser.CloseIdleConnections()
	post := func(address string, form url.Values) {
		s.t.Helper()
		response, err := browser.PostForm(address, form)
		testenv.NoError(s.t, err)
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK || response.Request.URL.Path == "/user/login" {
			s.t.Fatalf("POST %s ends at %s with %s", address, response.Request.URL, response.Status)
		}
	}
	post("http://"+s.addr+"/user/login", url.Values{"user_name": {Owner}, "password": {password}})
	form := url.Values{}
	for _, cookie := range browser.Jar.Cookies(testenv.Must(url.Parse(s.URL))(s.t)) {
		if cookie.Name == "_csrf" {
			form.Set(cookie.Name, cookie.Value)
		}
	}
	post(fmt.Sprintf("%s/%s/settings/hooks/%d/replay/%s", s.URL, h.repo, h.ID, deliveryID), form)
}

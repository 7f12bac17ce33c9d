// Package forge opens pull requests on GitHub, GitLab and Gitea.
package forge

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/api/gitname"
	"github.com/drover-fleet/drover/internal/net/httpjson"
)

// The kinds of forge. Forgejo has Gitea's API.
const (
	GitHub = "github"
	GitLab = "gitlab"
	Gitea  = "gitea"
)

const maxResponseBytes = 32 << 20

// ErrDown means that a forge does not answer, or asks to be called later.
var ErrDown = errors.New("the forge is down")

// KindOf returns the kind that is set, or else the one that the host's name suggests.
func KindOf(set string, repo gitname.URL) string {
	for _, kind := range []string{GitHub, GitLab} {
		if strings.Contains(repo.Host, kind) {
			return cmp.Or(set, kind)
		}
	}
	return cmp.Or(set, Gitea)
}

// HTTPClient returns one that takes a token to no other address.
func HTTPClient() *http.Client {
	return &http.Client{CheckRedirect: httpjson.NoRedirects, Timeout: time.Minute}
}

// Down returns an ErrDown if that is what a request's result says, and otherwise nil.
func Down(host string, response httpjson.Response, err error) error {
	lookup, ofName := errors.AsType[*net.DNSError](err)
	_, ofCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, asksToWait := response.RetryAfter()
	// GitHub's rate limits answer 403.
	limited := response.StatusCode == http.StatusForbidden && (asksToWait || response.Header.Get("X-Ratelimit-Remaining") == "0")
	switch {
	case ofName && lookup.IsNotFound, ofCertificate, errors.Is(err, http.ErrSchemeMismatch), errors.Is(err, context.Canceled):
		return nil
	case err != nil:
		return fmt.Errorf("%w: %s: %s", ErrDown, host, err.Error())
	case response.StatusCode >= 500, response.StatusCode == http.StatusTooManyRequests, limited:
		return fmt.Errorf("%w: %s answers %s", ErrDown, host, response.Status)
	}
	return nil
}

// Client is the API of one repository.
type Client struct {
	kind string
	repo gitname.URL
	// root is the address of the repository in the API.
	root, token string
}

// New returns the client of a repository. With no apiURL, the API is at the usual place on the repository's host.
func New(kind string, repo gitname.URL, apiURL, token string) *Client {
	site := repo.Scheme + "://" + repo.Host
	if repo.Scheme == "ssh" {
		site = "https://" + (&url.URL{Host: repo.Host}).Hostname()
	}
	// Gitea may be served below a path, which then comes before the owner.
	above, owner := path.Split(path.Dir(repo.Path))
	api, resource := site+"/"+above+"api/v1", "/repos/"+url.PathEscape(owner)+"/"+url.PathEscape(path.Base(repo.Path))
	switch {
	case kind == GitLab:
		api, resource = site+"/api/v4", "/projects/"+url.PathEscape(repo.Path)
	case kind == GitHub && (site == "https://github.com" || site == "https://ssh.github.com"):
		api = "https://api.github.com"
	case kind == GitHub:
		api = site + "/api/v3"
	}
	return &Client{kind: kind, repo: repo, root: cmp.Or(strings.TrimSuffix(apiURL, "/"), api) + resource, token: token}
}

// Check says why the token cannot read the repository's pull requests, if it cannot.
func (c *Client) Check(ctx context.Context) error {
	_, err := c.page(ctx, url.Values{"per_page": {"1"}, "limit": {"1"}})
	if err != nil && !errors.Is(err, ErrDown) {
		return fmt.Errorf("no pull request can be opened: %w (check token, forge and api_url in repos.credentials)", err)
	}
	return err
}

// refusal is an answer with a status of 4xx or 3xx.
type refusal struct{ message string }

func (r *refusal) Error() string { return r.message }

// call sends body, unless it is nil, and reads the answer into reply, unless that is.
func (c *Client) call(ctx context.Context, method, below string, body, reply any) error {
	request := httpjson.Request{Method: method, URL: c.root + below, Header: http.Header{"Authorization": {"Bearer " + c.token}, "Accept": {"application/json"}}}
	if body != nil {
		request.Body, _ = json.Marshal(body) // Each body has only plain values.
	}
	response, err := request.Send(ctx, HTTPClient(), maxResponseBytes)
	if err := cmp.Or(context.Cause(ctx), Down(c.repo.Host, response, err), err); err != nil {
		return err
	}
	switch {
	case !response.OK():
		said := strings.Join(strings.Fields(string(response.Body)), " ")
		return &refusal{fmt.Sprintf("the %s API of %s answers %s: %.400s", c.kind, c.repo, response.Status, said)}
	case reply != nil && json.Unmarshal(response.Body, reply) != nil:
		return fmt.Errorf("%s does not answer as %s does", c.repo.Host, c.kind)
	}
	return nil
}

package repo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/api/gitname"
	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/net/httpjson"
	"github.com/drover-fleet/drover/internal/repo/forge"
)

// The services of git's protocol.
const fetchService, pushService = "git-upload-pack", "git-receive-pack"

const (
	remoteTries  = 3
	probeTimeout = 20 * time.Second
)

// remote is how git reaches a repository.
type remote struct {
	address    string
	url        gitname.URL
	credential Credential
}

func newRemote(address string, url gitname.URL, credential Credential) remote {
	r := remote{address: address, url: url, credential: credential}
	// GitLab redirects an address without this ending, and no redirect is followed.
	if r.isHTTP() && forge.KindOf(credential.Forge, url) == forge.GitLab {
		r.address = url.String() + ".git"
	}
	return r
}

func (r remote) isHTTP() bool { return strings.HasPrefix(r.url.Scheme, "http") }

// signIn returns a git that may use this remote's protocol, and no other.
func (r remote) signIn(g git) git {
	c := r.credential
	// A redirect would take the token, and the job, past their prefixes.
	g.settings = append(slices.Clip(g.settings), "protocol."+r.url.Scheme+".allow=always", "http.followRedirects=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=120")
	if c.Token != "" && r.isHTTP() {
		g.settings = append(g.settings, "http.extraHeader=Authorization: Basic "+c.basicAuth())
	}
	ssh := "ssh -o BatchMode=yes -o ConnectTimeout=20 -o ServerAliveInterval=30 -o ForwardAgent=no"
	if c.SSHKey != "" {
		ssh += ` -o IdentitiesOnly=yes -i "$DROVER_SSH_KEY"`
	}
	if c.KnownHosts != "" {
		ssh += ` -o StrictHostKeyChecking=yes -o "UserKnownHostsFile=\"$DROVER_KNOWN_HOSTS\""`
	}
	return g.with("GIT_SSH_COMMAND="+ssh, "GIT_SSH_VARIANT=ssh", "DROVER_SSH_KEY="+c.SSHKey, "DROVER_KNOWN_HOSTS="+c.KnownHosts)
}

// call runs git against the remote. git ends with one status whatever went wrong, so a probe
// finds the cause. If that finds none, the failure may have passed, and git is run again.
func (r remote) call(ctx context.Context, g git, service string, do func(git) error) error {
	for try := 1; ; try++ {
		err := do(r.signIn(g))
		if _, ofGit := errors.AsType[*gitError](err); !ofGit {
			return err
		}
		if cause := r.probe(ctx, service); cause != nil {
			return cause
		}
		if try == remoteTries {
			return r.explain(err)
		}
		if err := clock.Sleep(ctx, time.Duration(try)*200*time.Millisecond); err != nil {
			return err
		}
	}
}

func (r remote) explain(err error) error {
	if r.url.Scheme == "ssh" {
		return fmt.Errorf("%s: %w (check the URL, and ssh_key and known_hosts in repos.credentials)", r.address, err)
	}
	return fmt.Errorf("%s: %w", r.address, err)
}

func (r remote) probe(ctx context.Context, service string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	switch {
	case r.isHTTP():
		return r.probeHTTP(ctx, service)
	case r.url.Scheme == "ssh":
		return r.probeSSH(ctx)
	}
	return nil
}

func (r remote) probeHTTP(ctx context.Context, service string) error {
	request := httpjson.Request{Method: http.MethodGet, URL: strings.TrimSuffix(r.address, "/") + "/info/refs?service=" + service, Header: http.Header{}}
	request.Header.Set("Git-Protocol", "version=2")
	if r.credential.Token != "" {
		request.Header.Set("Authorization", "Basic "+r.credential.basicAuth())
	}
	response, err := request.Send(ctx, forge.HTTPClient(), 1<<10)
	if down := forge.Down(r.url.Host, response, err); down != nil || err != nil {
		return down
	}
	switch status := response.StatusCode; {
	case (status == http.StatusUnauthorized || status == http.StatusForbidden) && r.credential.Token == "":
		return fmt.Errorf("%w %s, which asks for a login (%s): check the URL, or give its prefix a token in repos.credentials", ErrNotSetUp, r.url, response.Status)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("%w %s, which refuses the token for %s (%s): give repos.credentials one that may read and push", ErrNotSetUp, r.url, r.credential.Prefix, response.Status)
	case status == http.StatusNotFound:
		return fmt.Errorf("there is no repository at %s, or the worker's token may not see it: check the URL", r.url)
	case status/100 == 3:
		moved, _, _ := strings.Cut(response.Header.Get("Location"), "/info/refs")
		return fmt.Errorf("%s redirects to %.200q, and drover follows no redirect: give the repository's present URL", r.url, moved)
	}
	return nil
}

// probeSSH waits for the server's greeting, since a load balancer accepts connections for a server that is down.
func (r remote) probeSSH(ctx context.Context) error {
	address := r.url.Host
	if _, _, err := net.SplitHostPort(address); err != nil {
		address += ":22"
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		_, err = conn.Read(make([]byte, 1))
	}
	return forge.Down(r.url.Host, httpjson.Response{}, err)
}

// Forge returns the API of the repository's forge, for pull requests.
func (m *Mirror) Forge() (*forge.Client, error) {
	url, c := m.remote.url, m.remote.credential
	switch {
	case url.Scheme == "file":
		return nil, fmt.Errorf("%s is a folder, which has no pull requests: use --push", m.remote.address)
	case c.Token == "":
		return nil, fmt.Errorf("%w %s for a pull request, which needs a token: give its prefix one in repos.credentials", ErrNotSetUp, url)
	}
	return forge.New(forge.KindOf(c.Forge, url), url, c.APIURL, c.Token), nil
}

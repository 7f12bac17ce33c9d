package repo

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/api/gitname"
)

// Config says which repositories a worker uses, and how it signs in to them.
type Config struct {
	// Dir holds the mirrors. Workers of one host may share it. Default: drover/repos in the user's cache folder.
	Dir string
	// Allow lists the URL prefixes that jobs may name. With none, a worker that has a
	// backend named "local" takes any, since its jobs can reach what it can, and any other takes none.
	Allow []string
	// Credentials are matched by the longest Prefix.
	Credentials []Credential
	// AuthorName and AuthorEmail sign the commits. Default: drover and drover@localhost.
	AuthorName, AuthorEmail string
	// Env is the worker's environment. git gets only the part that finds programs, proxies, certificates and SSH's own keys.
	Env []string
}

// Credential is how a worker signs in to the repositories below a URL prefix. It is sent nowhere else.
type Credential struct {
	Prefix string
	// Token is for HTTP, and for pull requests. Username goes with it to git. Default: x-access-token.
	Token, Username string
	// SSHKey and KnownHosts are paths.
	SSHKey, KnownHosts string
	// Forge is github, gitlab or gitea, and APIURL is the root of its API. By default both follow from the host.
	Forge, APIURL string
}

func (c Credential) basicAuth() string {
	return base64.StdEncoding.EncodeToString([]byte(cmp.Or(c.Username, "x-access-token") + ":" + c.Token))
}

// Secrets returns each form that a credential takes.
func (cfg Config) Secrets() (all []string) {
	for _, c := range cfg.Credentials {
		if c.Token != "" {
			all = append(all, c.Token, c.basicAuth())
		}
		// A key that cannot be read is reported by the first fetch that needs it.
		if key, err := os.ReadFile(c.SSHKey); err == nil {
			all = append(all, strings.TrimSpace(string(key)))
		}
	}
	return all
}

// Check says which prefix is no URL.
func (cfg Config) Check() error {
	for _, prefix := range cfg.Allow {
		if _, err := gitname.ParsePrefix(prefix); err != nil {
			return fmt.Errorf("repos.allow: %w", err)
		}
	}
	for _, c := range cfg.Credentials {
		if _, err := gitname.ParsePrefix(c.Prefix); err != nil {
			return fmt.Errorf("the prefix of an entry in repos.credentials: %w", err)
		}
	}
	return nil
}

// ErrNotSetUp marks a failure that another worker's settings might not have.
var ErrNotSetUp = errors.New("this worker cannot use the repository")

// Permit refuses a repository that jobs may not name. hasLocal says whether the worker has the local backend.
func (cfg Config) Permit(url gitname.URL, hasLocal bool) error {
	switch {
	case len(cfg.Allow) == 0 && hasLocal, slices.ContainsFunc(cfg.Allow, func(prefix string) bool { return matchLength(url, prefix) > 0 }):
		return nil
	case len(cfg.Allow) == 0:
		return fmt.Errorf("%w %s, since a worker without the local backend fetches only what repos.allow lists: add it there", ErrNotSetUp, url)
	}
	return fmt.Errorf("%w %s, which is outside repos.allow (%s): add it there", ErrNotSetUp, url, strings.Join(cfg.Allow, ", "))
}

// credentialFor returns the zero value if none matches.
func (cfg Config) credentialFor(url gitname.URL) (best Credential) {
	for _, c := range cfg.Credentials {
		if matchLength(url, c.Prefix) > matchLength(url, best.Prefix) {
			best = c
		}
	}
	return best
}

// matchLength returns 0 unless the URL is under the prefix.
func matchLength(url gitname.URL, prefix string) int {
	parsed, err := gitname.ParsePrefix(prefix)
	if err != nil || !url.Under(parsed) {
		return 0
	}
	return len(parsed.String())
}

func (cfg Config) author() (name, email string) {
	return cmp.Or(cfg.AuthorName, "drover"), cmp.Or(cfg.AuthorEmail, "drover@localhost")
}

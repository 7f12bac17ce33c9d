package profile

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/api/gitname"
	"github.com/drover-fleet/drover/internal/text/suggest"
)

// Grants say what a submitter may choose beyond what its profile sets. Each is a kind,
// or for a kind that names something, KIND:PATTERN.
type Grants []string

// The kinds of grant.
const (
	grantCheck     = "check"
	grantScript    = "script"
	grantHarness   = "harness"
	grantPush      = "push"
	grantMerge     = "merge"
	grantResources = "resources"
	grantWorkspace = "workspace"
	grantRepo      = "repo"
	grantBranch    = "branch"
	grantImage     = "image"
	grantQueue     = "queue"
)

var (
	plainKinds = []string{grantCheck, grantScript, grantHarness, grantPush, grantMerge, grantResources}
	// namedKinds may have a pattern: a repository's is the start of its URL, and the others are globs.
	namedKinds = []string{grantWorkspace, grantRepo, grantBranch, grantImage, grantQueue}
)

// Check refuses a grant that could never apply.
func (g Grants) Check() error {
	for _, grant := range g {
		kind, pattern, hasPattern := strings.Cut(grant, ":")
		kinds := slices.Concat(plainKinds, namedKinds)
		var err error
		switch {
		case !slices.Contains(kinds, kind):
			return fmt.Errorf("unknown grant %.40q: %s", kind, suggest.Choices(kind, kinds))
		case !hasPattern:
		case slices.Contains(plainKinds, kind):
			return fmt.Errorf("the grant %s takes no pattern: drop the colon and what follows it", kind)
		case pattern == "":
			return fmt.Errorf("the grant %s has an empty pattern: give one, or drop the colon to grant any", kind)
		case kind == grantRepo && strings.Contains(pattern, "*"):
			return errors.New("the grant repo takes the start of a URL, and no glob: drop the *")
		case kind == grantRepo:
			_, err = gitname.ParsePrefix(pattern)
		default:
			_, err = path.Match(pattern, "")
		}
		if err != nil {
			return fmt.Errorf("the grant %s has a bad pattern: %w", kind, err)
		}
	}
	return nil
}

// allow reports whether a grant of the kind covers the name. Only a grant without a pattern covers the empty name.
func (g Grants) allow(kind, name string) bool {
	return slices.ContainsFunc(g, func(grant string) bool {
		pattern, hasPattern := strings.CutPrefix(grant, kind+":")
		switch {
		case !hasPattern || name == "":
			return grant == kind
		case kind == grantRepo:
			return isUnder(name, pattern)
		}
		matches, _ := path.Match(pattern, name) // Check has refused a bad pattern.
		return matches
	})
}

func isUnder(repo, prefix string) bool {
	url, urlErr := gitname.ParseURL(repo)
	start, prefixErr := gitname.ParsePrefix(prefix)
	return urlErr == nil && prefixErr == nil && url.Under(start)
}

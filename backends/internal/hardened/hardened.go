// Package hardened has what the Docker and Kubernetes backends share: how their containers are
// named and labelled, and how commands get by with a read-only root and no capabilities.
package hardened

import (
	"path"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/randid"
)

// These labels say whose a container is.
const (
	StoreLabel = "drover.store"
	RunLabel   = "drover.run"
)

var namePattern = lazy.Regexp(`^drover-[a-z2-7]{16}$`)

// NewName returns a name for a container or a pod.
func NewName() string { return "drover-" + randid.Base32(16) }

// IsName reports whether NewName could have returned the text.
func IsName(text string) bool { return namePattern().MatchString(text) }

// Env returns the variables, as NAME=value, that have packages installed in the home.
func Env(home string) []string {
	// pip turns to ~/.local by itself when it cannot write to the system's folder.
	// PIP_USER would say so too, but would break it in a virtual environment.
	return []string{
		"HOME=" + home,
		"NPM_CONFIG_PREFIX=" + home + "/.local",
		"PIP_BREAK_SYSTEM_PACKAGES=1",
		"PIP_ROOT_USER_ACTION=ignore",
		// As root, tar restores owners, which takes a capability.
		"TAR_OPTIONS=--no-same-owner",
	}
}

// Programs is the folder of those packages' programs, which goes first in PATH.
func Programs(home string) string { return home + "/.local/bin" }

// Resolve returns the absolute path of a spec's Dir, which may start with ~ or be relative to base.
func Resolve(dir, base, home string) string {
	if rest, ok := strings.CutPrefix(dir+"/", "~/"); ok {
		return path.Join(home, rest)
	}
	if path.IsAbs(dir) {
		return path.Clean(dir)
	}
	return path.Join(base, dir)
}

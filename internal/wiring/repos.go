package wiring

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/drover-fleet/drover/internal/api/gitname"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/worker"
)

// Repos returns what a worker needs in order to use git repositories.
func (w *Wiring) Repos() worker.Repos {
	set := w.settings.Repos
	repos := worker.Repos{
		Dir: filepath.Join(w.settings.Home, "repos"), Allow: set.Allow, AuthorName: set.AuthorName, AuthorEmail: set.AuthorEmail, Env: w.settings.CommandEnv(),
	}
	for _, name := range slices.Sorted(maps.Keys(set.Credentials)) {
		repos.Credentials = append(repos.Credentials, worker.RepoCredential(set.Credentials[name]))
	}
	return repos
}

// permitRepo refuses a repository that a worker with these settings would refuse.
func (w *Wiring) permitRepo(url gitname.URL) error {
	allowed := w.settings.Worker.Backends
	return w.Repos().Permit(url, len(allowed) == 0 || slices.Contains(allowed, fleet.LocalBackend))
}

package wiring

import (
	"context"
	"errors"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/docker"
	"github.com/drover-fleet/drover/backends/kubernetes"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/wiring/sweep"
)

// Sweep removes sandboxes and workspaces as a worker would, for a command that has
// no fleet. used names the backend that is known to hold something, if one is.
func (w *Wiring) Sweep(ctx context.Context, s *Store, used string) {
	for _, b := range Backends() {
		backend := w.Build(b)
		if b.Name == used && used == DockerBackend {
			// This is what a worker does once it has had a Docker run.
			cfg := w.dockerConfig()
			cfg.SweepAtOnce = true
			backend = docker.New(cfg, w.log)
		}
		if b.Name == used && used == kubernetesBackend {
			cfg := w.kubernetesConfig()
			cfg.SweepAtOnce = true
			backend = kubernetes.New(cfg)
		}
		err := sweep.New(s.Store, backend).Sweep(ctx)
		if err != nil && (b.Name == used || !errors.Is(err, backends.ErrOutOfReach)) {
			warning.Sendf(ctx, "the %s backend may keep a sandbox or a workspace's files until a worker sweeps it: %v", b.Name, err)
		}
	}
}

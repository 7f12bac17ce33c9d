package kubernetes

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/internal/hardened"
	"github.com/drover-fleet/drover/backends/internal/label"
	"github.com/drover-fleet/drover/backends/kubernetes/internal/kubeapi"
)

// Sweep implements [backends.Backend]. It returns [backends.ErrOutOfReach] where no cluster answers.
func (b *Backend) Sweep(ctx context.Context, store string, live func(run string) bool) error {
	if !b.cfg.SweepAtOnce && !b.used.Load() {
		return nil
	}
	api, err := b.connect()
	var pods []kubeapi.Pod
	if err == nil {
		pods, err = api.Pods(ctx, hardened.StoreLabel+"="+labelValue(store))
	}
	if errors.Is(err, backends.ErrNotSetUp) || errors.Is(err, kubeapi.ErrUnreachable) {
		return fmt.Errorf("%w: %w", backends.ErrOutOfReach, err)
	}
	// All are deleted before any is waited for, so that they end side by side.
	var deleted []*sandbox
	for _, pod := range pods {
		meta := pod.Metadata
		run, hasRun := meta.Annotations[hardened.RunLabel]
		if !hardened.IsName(meta.Name) || meta.Annotations[hardened.StoreLabel] != store || !hasRun || meta.DeletionTimestamp != "" || live(run) {
			continue
		}
		failure := api.DeletePod(ctx, meta.Name)
		if failure == nil {
			deleted = append(deleted, &sandbox{api: api, name: meta.Name})
		}
		err = errors.Join(err, failure)
	}
	for _, s := range deleted {
		err = errors.Join(err, s.awaitStopped(ctx))
	}
	return err
}

// RemoveWorkspace implements [backends.Backend]. The cluster holds nothing of a workspace that no run is using.
func (b *Backend) RemoveWorkspace(_ context.Context, store, name string) error {
	return label.CheckWorkspace(store, name)
}

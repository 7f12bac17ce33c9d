package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"strconv"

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

// removeLeftovers deletes the pods of earlier attempts at a run that needs a new one. A worker that died or lost the
// API server while it opened one has left it unknown to the journal, where it could fill the quota that its run waits for.
// If this fails, a sweep removes them after the run.
func removeLeftovers(ctx context.Context, api *kubeapi.Client, spec backends.Spec) {
	if spec.Attempt < 2 {
		return
	}
	pods, _ := api.Pods(ctx, hardened.StoreLabel+"="+labelValue(spec.Store)+","+hardened.RunLabel+"="+labelValue(spec.Run))
	for _, pod := range pods {
		// A worker that has lost its lease must spare its successor's pod.
		attempt, err := strconv.ParseInt(pod.Metadata.Annotations[attemptAnnotation], 10, 64)
		if err == nil && attempt < spec.Attempt && hardened.IsName(pod.Metadata.Name) {
			_ = api.DeletePod(ctx, pod.Metadata.Name)
		}
	}
}

// RemoveWorkspace implements [backends.Backend]. The cluster holds nothing of a workspace that no run is using.
func (b *Backend) RemoveWorkspace(_ context.Context, store, name string) error {
	return label.CheckWorkspace(store, name)
}

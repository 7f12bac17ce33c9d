// Package kubernetes gives each run a pod of its own, which outlives its worker and to which any worker can attach.
//
// A pod meets the restricted Pod Security level, has a read-only root and no token for the cluster's API.
// Its spec holds no variable of the run or of [Config.Env]: those travel in the exec streams.
//
// Its files go with it. The backend keeps nothing of a named workspace, which lasts as the worker's checkpoint.
//
// A pod counts as gone only when the API server says so, never because that cannot be reached.
// Every pod is labelled with its store, and none without that label is ever touched.
package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/internal/hardened"
	"github.com/drover-fleet/drover/backends/kubernetes/internal/kubeapi"
)

// Config is what the Kubernetes backend needs.
type Config struct {
	// Kubeconfigs are files, merged as kubectl merges those in KUBECONFIG. Context replaces their current one.
	Kubeconfigs []string
	Context     string
	// PluginEnv is the environment of a kubeconfig's credential plugin, as NAME=value.
	PluginEnv []string
	// InCluster is the API server's host and port, as a pod is told them. If there is no
	// kubeconfig, the backend goes there, with the service account of its own pod.
	InCluster string
	// Namespace is where pods are made. If empty, it is the context's, or that of the backend's own pod.
	Namespace string

	// Image and Resources are the defaults for a spec. A resource that is zero in both has no limit.
	Image     string
	Resources backends.Resources
	// RequestRatio is the part of its limits that a pod reserves on its node. Zero means all.
	RequestRatio float64
	// NodeWait is how long a pod may wait for a node before Open returns [backends.ErrNoRoom].
	NodeWait time.Duration

	RuntimeClass string
	NodeSelector map[string]string
	// Tolerations are each KEY or KEY=VALUE, with an optional :EFFECT.
	Tolerations []string
	PullSecrets []string
	// PodTemplate is a YAML file with a pod's metadata and spec, which is merged into each pod.
	PodTemplate string

	// Env is added to the commands' environment, as NAME=value.
	Env []string
	// Ephemeral has the worker keep nothing of a named workspace.
	Ephemeral bool
	// SweepAtOnce has Sweep ask the cluster from the start. Otherwise it does
	// nothing until a sandbox has been opened or attached to.
	SweepAtOnce bool
}

// Backend is the Kubernetes [backends.Backend].
type Backend struct {
	cfg  Config
	used atomic.Bool

	mu  sync.Mutex
	api *kubeapi.Client
}

// New returns the backend. It touches nothing until it is used.
func New(cfg Config) *Backend { return &Backend{cfg: cfg} }

func (b *Backend) connect() (*kubeapi.Client, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.api == nil {
		api, err := kubeapi.New(kubeapi.Source{
			Kubeconfigs: b.cfg.Kubeconfigs, Context: b.cfg.Context, InCluster: b.cfg.InCluster, Namespace: b.cfg.Namespace, PluginEnv: b.cfg.PluginEnv,
		})
		if err != nil {
			return nil, fmt.Errorf("%w: %w", backends.ErrNotSetUp, err)
		}
		b.api = api
	}
	return b.api, nil
}

// Attach implements [backends.Backend].
func (b *Backend) Attach(ctx context.Context, spec backends.Spec, handle backends.Handle) (backends.Sandbox, error) {
	if !hardened.IsName(string(handle)) {
		return nil, fmt.Errorf("%w: %.80q is not a Kubernetes sandbox", backends.ErrGone, handle)
	}
	api, err := b.connect()
	if err != nil {
		return nil, err
	}
	b.used.Store(true)
	s := &sandbox{api: api, name: string(handle), cfg: &b.cfg}
	pod, err := s.inspect(ctx)
	if err != nil {
		return nil, err
	}
	if pod.Metadata.Annotations[hardened.StoreLabel] != spec.Store {
		return nil, fmt.Errorf("%w: the pod %s is another store's", backends.ErrGone, handle)
	}
	s.info = infoOf(spec, pod)
	return s, nil
}

// Check implements [backends.Checker]. It names each permission that is missing, and then asks
// whether the cluster would admit a pod with the default image and limits.
func (b *Backend) Check(ctx context.Context) error {
	err := b.check(ctx)
	if err != nil {
		// The kubeconfig is read again, so that a worker becomes fit once that has been corrected.
		_ = b.Close()
	}
	return err
}

func (b *Backend) check(ctx context.Context) error {
	api, err := b.connect()
	if err != nil {
		return err
	}
	manifest, err := b.cfg.manifest(hardened.NewName(), backends.Spec{})
	if err != nil {
		return err
	}
	var missing []string
	// An exec over a WebSocket is a get, which since Kubernetes 1.35 also needs create.
	for _, needed := range []struct{ verb, subresource string }{{"create", ""}, {"get", ""}, {"list", ""}, {"delete", ""}, {"create", "exec"}, {"get", "exec"}} {
		allowed, err := api.May(ctx, needed.verb, needed.subresource)
		if err != nil {
			return err
		}
		if !allowed {
			missing = append(missing, strings.TrimSuffix(needed.verb+" pods/"+needed.subresource, "/"))
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("this account may not %s in the namespace %s: add that to its Role there", strings.Join(missing, ", "), api.Namespace)
	}
	if err := api.TryPod(ctx, manifest); errors.Is(err, kubeapi.ErrUnreachable) {
		return err
	} else if err != nil && !kubeapi.IsOverQuota(err) {
		return fmt.Errorf("the cluster would refuse a pod in the namespace %s: %w", api.Namespace, b.cfg.blameTemplate(err))
	}
	return nil
}

// Close drops the idle connections to the cluster. Sandboxes stay as they are.
func (b *Backend) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.api != nil {
		b.api.Close()
		b.api = nil
	}
	return nil
}

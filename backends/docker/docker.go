// Package docker gives each run a container of its own.
//
// A container has a read-only root, no capabilities, no way to gain privileges,
// and limits on its processes, memory and CPU. It gets no variable but its
// image's and those in [Config.Env]. Commands can write to /workspace, to the
// home /root, where pip and npm install, and to the temporary folders.
//
// The first two are volumes. A named workspace's outlast the run, and all others
// go with the container. Every container and volume is labelled with its store,
// and nothing without that label is ever touched.
//
// Where the operator allows it, a run may have a writable root instead, or a group of
// containers that start as their images say. The limits and the ban on gaining privileges
// hold for each of them, and only the agent's has anything of the host mounted.
package docker

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/docker/docker/client"
	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/internal/hardened"
)

// Config is what the Docker backend needs.
type Config struct {
	// Host is the engine's address, as in DOCKER_HOST. If empty, it is the usual socket.
	Host string
	// CertDir, if set, holds ca.pem, cert.pem and key.pem for a TCP address.
	CertDir string
	// ConfigDir holds the config.json in which docker login keeps credentials.
	ConfigDir string

	// Image and Resources are the defaults for a spec. A resource that is zero in both has no limit.
	Image     string
	Resources backends.Resources
	// Env is added to the commands' environment, as NAME=value. It is not part
	// of the container's stored configuration.
	Env []string
	// User, if set, replaces the image's user.
	User string
	// Volumes are mounted in every container. Each is SOURCE:TARGET[:OPTIONS].
	Volumes []string
	// HostWorkspace, if set, is a folder of the engine's host to mount as /workspace.
	HostWorkspace string
	// NoNetwork leaves containers and builds with loopback only.
	NoNetwork bool
	// Ephemeral keeps nothing, even of a named workspace.
	Ephemeral bool
	// AllowWritableRoot permits a spec's WritableRoot, and its Build and Containers, which
	// have the same powers.
	AllowWritableRoot bool
	// SweepAtOnce has Sweep ask the engine from the start. Otherwise it does
	// nothing until a sandbox has been opened or attached to.
	SweepAtOnce bool
}

// Backend is the Docker [backends.Backend].
type Backend struct {
	cfg Config
	log *zap.Logger

	used    atomic.Bool
	fetches singleflight.Group // by image
	warned  sync.Map           // by the kind of limit

	mu     sync.Mutex
	client *client.Client
	facts  *engineFacts
}

// New returns the backend. It touches nothing until it is used.
func New(cfg Config, log *zap.Logger) *Backend {
	return &Backend{cfg: cfg, log: log}
}

// Permit implements [backends.Permitter].
func (b *Backend) Permit(spec backends.Spec) error {
	if asked := spec.Privilege(); asked != "" && !b.cfg.AllowWritableRoot {
		return fmt.Errorf("the job asks for %s, which this worker does not allow: set terminal.docker_allow_writable_root there", asked)
	}
	if spec.Containers != nil {
		return b.cfg.permitGroup(spec.Containers)
	}
	return nil
}

// Open implements [backends.Backend]. It pulls or builds the image if the engine
// lacks it. A relative Dir is seen from the working folder, and one inside
// /workspace is made if it is missing.
func (b *Backend) Open(ctx context.Context, spec backends.Spec) (backends.Sandbox, error) {
	if err := b.Permit(spec); err != nil {
		return nil, err
	}
	b.used.Store(true)
	api, err := b.connect()
	if err != nil {
		return nil, err
	}
	var s backends.Sandbox
	if spec.Containers != nil {
		s, err = b.openGroup(ctx, api, spec)
	} else {
		s, err = b.open(ctx, api, spec)
	}
	if err != nil {
		return nil, explain(api, err)
	}
	return s, nil
}

// Attach implements [backends.Backend].
func (b *Backend) Attach(ctx context.Context, spec backends.Spec, handle backends.Handle) (backends.Sandbox, error) {
	if !hardened.IsName(string(handle)) {
		return nil, fmt.Errorf("%w: %.80q is not a Docker sandbox", backends.ErrGone, handle)
	}
	b.used.Store(true)
	api, err := b.connect()
	if err != nil {
		return nil, err
	}
	s := &sandbox{api: api, name: string(handle), env: b.cfg.Env}
	found, err := s.inspect(ctx)
	if err != nil {
		return nil, err
	}
	if found.Config.Labels[storeLabel] != spec.Store {
		return nil, fmt.Errorf("%w: the container %s is another store's", backends.ErrGone, handle)
	}
	if found.Config.Labels[groupLabel] != "" {
		return b.newGroup(api, s.name, found.Config, found.HostConfig), nil
	}
	s.info, s.own = infoOf(found.Config, found.HostConfig), b.cfg.foldersOf(found.HostConfig)
	s.info.WorkspaceFound = found.Config.Labels[workspaceLabel] != ""
	return s, nil
}

// Close drops the idle connections to the engine. Sandboxes stay as they are.
func (b *Backend) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.client == nil {
		return nil
	}
	return b.client.Close()
}

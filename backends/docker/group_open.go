package docker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"
	"golang.org/x/sync/errgroup"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/internal/hardened"
	"github.com/drover-fleet/drover/internal/api/containers"
	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/text/clip"
)

const (
	// pullTimeout bounds a pull for a group, which no limit of its run does.
	pullTimeout = time.Hour
	// handOverTenths is how many tenths of a second an entrypoint gets to run its command. Some never do.
	handOverTenths = 50
	pollInterval   = 100 * time.Millisecond
)

// prepareScript waits for the entrypoint, and makes the folders that shells need.
// Its arguments are the tenths of a second to wait, and the working folder.
const prepareScript = `n=$1
while [ "$n" -gt 0 ] && [ ! -e ` + startedFile + ` ]; do sleep 0.1; n=$((n - 1)); done
mkdir -m 700 ` + stateDir + ` && mkdir -p "$2"`

// A member is a service on its way to being ready.
type member struct {
	containers.Service
	image  image
	layout layout
	files  []byte
	// started is closed once its container has been started.
	started chan struct{}
}

// A groupStart brings up one group.
type groupStart struct {
	groupPlan
	backend *Backend
	api     *client.Client
	facts   engineFacts
	members map[string]*member
}

func (b *Backend) openGroup(ctx context.Context, api *client.Client, spec backends.Spec) (*group, error) {
	facts, err := b.engineFacts(ctx, api)
	if err != nil {
		return nil, err
	}
	s := &groupStart{groupPlan: groupPlan{&b.cfg, spec, hardened.NewName()}, backend: b, api: api, facts: facts, members: map[string]*member{}}
	for _, service := range spec.Containers.Services {
		s.members[service.Name] = &member{Service: service, started: make(chan struct{})}
	}
	if err := s.forEach(ctx, s.plan); err != nil {
		return nil, err
	}
	main := s.members[containers.Main]
	g := b.newGroup(api, s.name, main.layout.config, main.layout.host)

	limit := s.timeout()
	timed, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it was not ready within %s: give it more time", limit))
	defer cancel()
	err = s.createNetworks(timed)
	if err == nil {
		err = s.forEach(timed, s.bringUp)
	}
	if err == nil {
		err = s.prepare(timed, g, main)
	}
	if err != nil {
		_ = g.Close(context.WithoutCancel(ctx)) // If this fails, a sweep removes what is left.
		return nil, cmp.Or(ctx.Err(), err)
	}
	return g, nil
}

func (s *groupStart) timeout() time.Duration {
	return cmp.Or(s.spec.Containers.Timeout.Duration(), defaultBuildTimeout)
}

// forEach works on all services at once, and returns the first error.
func (s *groupStart) forEach(ctx context.Context, do func(context.Context, *member) error) error {
	all, ctx := errgroup.WithContext(ctx)
	for _, m := range s.members {
		all.Go(func() error {
			err := do(ctx, m)
			if err == nil {
				return nil
			}
			return fmt.Errorf("the service %s: %w", m.Name, cmp.Or(context.Cause(ctx), err))
		})
	}
	return all.Wait()
}

// plan fetches a service's image and files, and creates nothing.
func (s *groupStart) plan(ctx context.Context, m *member) (err error) {
	wanted, archive := backends.Spec{Image: m.Image}, s.spec.Containers.Archive
	if build := m.Build; build != nil {
		wanted.Build = &backends.Build{
			SHA256: build.Context, Dockerfile: build.Dockerfile, Target: build.Target, Args: build.Args, Timeout: s.timeout(),
			Context: func(ctx context.Context) ([]byte, error) { return archive(ctx, build.Context) },
		}
	}
	ctx, cancel := context.WithTimeout(ctx, pullTimeout+s.timeout())
	defer cancel()
	m.image, err = s.backend.image(ctx, s.api, wanted)
	if err == nil && m.Files != "" {
		m.files, err = archive(ctx, m.Files)
	}
	if err == nil {
		m.layout, err = s.layout(m.Service, m.image)
	}
	if err == nil {
		m.layout.limit(s.limits(m), s.facts)
		s.backend.warnOfMissingControllers(s.limits(m), s.facts)
	}
	return err
}

func (s *groupStart) limits(m *member) backends.Resources {
	return backends.Resources(m.Resources).Or(s.spec.Resources).Or(s.cfg.Resources)
}

func (s *groupStart) createNetworks(ctx context.Context) error {
	ctx, cancel := uncancelled(ctx)
	defer cancel()
	for name, options := range s.networks() {
		if _, err := s.api.NetworkCreate(ctx, name, options); err != nil {
			return fmt.Errorf("create a network for the services: %w: if the engine is out of addresses, run fewer at once, or add to its default-address-pools", err)
		}
	}
	return nil
}

// bringUp starts a service after those that it needs, and waits until it is ready.
func (s *groupStart) bringUp(ctx context.Context, m *member) error {
	for name, condition := range m.Needs() {
		if err := s.await(ctx, s.members[name], condition); err != nil {
			return fmt.Errorf("it depends on %s: %w", name, err)
		}
	}
	if err := s.start(ctx, m); err != nil {
		return err
	}
	close(m.started)
	return s.await(ctx, m, "")
}

func (s *groupStart) start(ctx context.Context, m *member) error {
	ctx, cancel := uncancelled(ctx)
	defer cancel()
	name := containerOf(s.name, m.Name)
	if err := s.backend.create(ctx, &sandbox{api: s.api, name: name}, m.layout, s.limits(m).DiskMB, s.facts); err != nil {
		return err
	}
	for network, endpoint := range s.endpoints(m.Service) {
		if network == string(m.layout.host.NetworkMode) {
			continue
		}
		if err := s.api.NetworkConnect(ctx, network, name, endpoint); err != nil {
			return err
		}
	}
	if m.files != nil {
		if err := s.api.CopyToContainer(ctx, name, "/", bytes.NewReader(m.files), container.CopyToContainerOptions{}); err != nil {
			return fmt.Errorf("copy its files: %w", err)
		}
	}
	return s.api.ContainerStart(ctx, name, container.StartOptions{})
}

// await waits until a service meets a condition. With none, that is to be healthy if it has a
// health check, and otherwise to run or to have succeeded.
func (s *groupStart) await(ctx context.Context, m *member, condition containers.Condition) error {
	select {
	case <-m.started:
	case <-ctx.Done():
		return ctx.Err()
	}
	for condition != containers.Started {
		found, err := s.api.ContainerInspect(ctx, containerOf(s.name, m.Name))
		if err != nil {
			return err
		}
		switch state := found.State; {
		case state.Restarting:
		case !state.Running && state.ExitCode == 0 && condition != containers.Healthy && !containers.IsMain(m.Name):
			return nil
		case !state.Running:
			return s.ended(ctx, m, state.ExitCode)
		case condition == containers.Completed:
		case state.Health == nil && condition == containers.Healthy:
			return errors.New("it has no health check: give it one, or wait for " + string(containers.Started))
		case state.Health == nil || state.Health.Status == container.Healthy:
			return nil
		case state.Health.Status == container.Unhealthy:
			return unhealthy(state.Health)
		}
		if err := clock.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
	return nil
}

func unhealthy(health *container.Health) error {
	var said string
	for _, check := range health.Log {
		said = check.Output
	}
	return fmt.Errorf("its health check failed %d times, saying %q", health.FailingStreak, clip.LastBytes(plain(said), maxErrorOutput, "…"))
}

// ended explains a container that has stopped, with the end of its log.
func (s *groupStart) ended(ctx context.Context, m *member, code int) error {
	var said strings.Builder
	log, err := s.api.ContainerLogs(ctx, containerOf(s.name, m.Name), container.LogsOptions{ShowStdout: true, ShowStderr: true, Tail: "20"})
	if err == nil {
		defer log.Close()
		// What cannot be read of the log is left out.
		if m.Terminal {
			_, _ = io.Copy(&said, log)
		} else {
			_, _ = stdcopy.StdCopy(&said, &said, log)
		}
	}
	return fmt.Errorf("its entrypoint or command exited with %d, saying %q", code, clip.LastBytes(plain(said.String()), maxErrorOutput, "…"))
}

// prepare makes the main container ready for shells. What its entrypoint does before it runs
// its command is then done, unless that takes long.
func (s *groupStart) prepare(ctx context.Context, g *group, main *member) error {
	entrypoint, wait := main.Entrypoint, 0
	if len(entrypoint) == 0 {
		entrypoint = main.image.entrypoint
	}
	if strings.Join(entrypoint, "") != "" && len(main.Command) == 0 {
		wait = handOverTenths
	}
	var said strings.Builder
	options := container.ExecOptions{Cmd: []string{"/bin/sh", "-c", prepareScript, "drover", fmt.Sprint(wait), g.info.WorkDir}, User: g.user}
	code, err := g.run(ctx, containers.Main, options, &said)
	switch {
	case err == nil && code == 0:
		return nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case g.endsSoon(ctx):
		err = s.await(ctx, main, containers.Healthy)
	case err == nil:
		err = fmt.Errorf("a shell in it said %.500q: it needs /bin/sh, the usual utilities, and the user and working folder that the job names", plain(said.String()))
	}
	return fmt.Errorf("the service %s: %w", containers.Main, err)
}

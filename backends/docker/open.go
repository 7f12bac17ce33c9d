package docker

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/internal/hardened"
)

//go:embed main.sh
var mainScript string

// mainVariable carries mainScript, which as an argument would fill the output of ps.
const mainVariable = "_d_main"

// mainScript prints readyLine when commands can run, and notOwnerLine when it waits for chownVolumes.
const (
	readyLine    = "drover-ready"
	notOwnerLine = "drover-not-owner"
)

func (b *Backend) open(ctx context.Context, api *client.Client, spec backends.Spec) (*sandbox, error) {
	facts, err := b.engineFacts(ctx, api)
	if err != nil {
		return nil, err
	}
	spec.Image = cmp.Or(spec.Image, b.cfg.Image)
	spec.Resources = spec.Resources.Or(b.cfg.Resources)
	img, err := b.image(ctx, api, spec)
	if err != nil {
		return nil, err
	}
	l := b.cfg.layout(spec, img)
	l.limit(spec.Resources, facts)
	b.warnOfMissingControllers(spec.Resources, facts)
	s := &sandbox{api: api, name: hardened.NewName(), env: b.cfg.Env, info: infoOf(l.config, l.host), own: b.cfg.foldersOf(l.host)}
	s.info.WorkspaceFound, err = workspaceExists(ctx, api, l)
	if err != nil {
		return nil, err
	}

	starting, cancel := uncancelled(ctx)
	defer cancel()
	err = b.create(starting, s, l, spec.Resources.DiskMB, facts)
	if err == nil {
		err = startUntilReady(starting, api, s.name, sync.OnceValue(func() error { return chownVolumes(starting, s, l) }))
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		_ = s.Close(context.WithoutCancel(ctx)) // If this fails, a sweep removes what is left.
		return nil, fmt.Errorf("start a container of %s: %w", img.name, err)
	}
	return s, nil
}

// uncancelled is for a request that creates something. The engine finishes one that its
// client gave up, and what it creates would then appear after the clean-up.
func uncancelled(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
}

func workspaceExists(ctx context.Context, api *client.Client, l layout) (bool, error) {
	for _, m := range l.volumes() {
		if m.Source != "" {
			_, err := api.VolumeInspect(ctx, m.Source)
			if errdefs.IsNotFound(err) {
				return false, nil
			}
			return err == nil, err
		}
	}
	return false, nil
}

// create makes the container, with its disk limit where the engine can enforce one.
func (b *Backend) create(ctx context.Context, s *sandbox, l layout, diskMB int, facts engineFacts) error {
	if diskMB > 0 && facts.mayHaveQuotas {
		if err := l.withQuota(diskMB).create(ctx, s.api, s.name); err == nil || !strings.Contains(err.Error(), "quota") {
			return err
		}
		facts.mayHaveQuotas = false
		b.remember(facts)
	}
	if diskMB > 0 {
		b.warnOfNoLimit("disk", "Docker enforces one only with overlay2 on XFS with pquota")
	}
	return l.create(ctx, s.api, s.name)
}

func (l layout) create(ctx context.Context, api *client.Client, name string) error {
	_, err := api.ContainerCreate(ctx, l.config, l.host, l.network, nil, name)
	return err
}

// startUntilReady starts a container and waits for its ready line. Whatever it
// says instead is the error.
func startUntilReady(ctx context.Context, api *client.Client, name string, onNotOwner func() error) error {
	attached, err := api.ContainerAttach(ctx, name, container.AttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err != nil {
		return err
	}
	defer attached.Close()
	defer context.AfterFunc(ctx, attached.Close)()
	if err := api.ContainerStart(ctx, name, container.StartOptions{}); err != nil {
		return err
	}
	var said []string
	for lines := bufio.NewScanner(io.LimitReader(&stream{hijacked: attached}, maxErrorOutput)); lines.Scan(); {
		switch lines.Text() {
		case readyLine:
			return nil
		case notOwnerLine:
			if err := onNotOwner(); err != nil {
				return err
			}
		default:
			said = append(said, lines.Text())
		}
	}
	reason := cmp.Or(strings.Join(said, "; "), "it ended without any output")
	if !strings.Contains(reason, "the working directory") {
		reason += ": the image must be for this engine's platform, with /bin/sh and the usual utilities"
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.New(reason)
}

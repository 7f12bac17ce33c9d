package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"

	"github.com/drover-fleet/drover/backends/internal/hardened"
)

// chownVolumes gives a container's volumes to its user. New volumes belong to root, and a workspace's
// belong to its last run's user. Changing owners takes capabilities, so a short-lived second container
// does it, with none of the host's folders mounted.
func chownVolumes(ctx context.Context, s *sandbox, l layout) error {
	found, err := s.api.ContainerInspect(ctx, s.name)
	if err != nil {
		return err
	}
	user, config := cmp.Or(l.config.User, "0:0"), *l.config
	config.User = "0"
	config.Entrypoint = []string{"/bin/sh", "-c", `PATH=` + defaultPath + ` chown -Rh -- "$@" && echo ` + readyLine, "drover", user}
	host := container.HostConfig{
		ReadonlyRootfs: true, CapDrop: []string{"ALL"}, CapAdd: []string{"CHOWN", "DAC_OVERRIDE"},
		SecurityOpt: l.host.SecurityOpt, Resources: l.host.Resources, LogConfig: l.host.LogConfig, NetworkMode: network.NetworkNone,
	}
	for _, point := range found.Mounts {
		if slices.ContainsFunc(l.volumes(), func(m mount.Mount) bool { return m.Target == point.Destination }) {
			config.Entrypoint = append(config.Entrypoint, point.Destination)
			host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeVolume, Source: point.Name, Target: point.Destination})
		}
	}
	helper := &sandbox{api: s.api, name: hardened.NewName()}
	err = (layout{config: &config, host: &host}).create(ctx, s.api, helper.name)
	if err == nil {
		err = startUntilReady(ctx, s.api, helper.name, func() error { return nil })
	}
	if err = errors.Join(err, helper.Close(ctx)); err != nil {
		return fmt.Errorf("give its volumes to the user %s: %w", user, err)
	}
	return nil
}

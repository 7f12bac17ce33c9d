package docker

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/internal/hardened"
	"github.com/drover-fleet/drover/backends/internal/scripts"
)

const (
	workspaceDir = "/workspace"
	homeDir      = "/root"
	privateDir   = "/.drover"
	stateDir     = privateDir + "/state"

	maxProcesses = 256
	// tooManyProcesses is the number of processes that leaves a new shell too little room.
	tooManyProcesses = maxProcesses - 16

	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

const (
	storeLabel = hardened.StoreLabel
	// runLabel marks what goes with its run. A named workspace's volumes lack it.
	runLabel       = hardened.RunLabel
	workspaceLabel = "drover.workspace"
	dirLabel       = "drover.dir"
	buildLabel     = "drover.build"
	// groupLabel marks all that belongs to a group, with the name of its main container.
	groupLabel = "drover.group"
	userLabel  = "drover.user"
)

// A layout is what the engine is asked to create.
type layout struct {
	config *container.Config
	host   *container.HostConfig
	// network, if set, says what the container is called on the network that it starts in.
	network *network.NetworkingConfig
}

func (cfg *Config) layout(spec backends.Spec, img image) layout {
	l := layout{
		config: &container.Config{
			Image:       img.id,
			User:        cmp.Or(cfg.User, img.user),
			WorkingDir:  "/",
			Labels:      runLabels(spec),
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
			StopSignal:  "SIGKILL", // The main process ignores other signals.
		},
		host: confined(maxProcesses),
	}
	l.host.Init, l.host.LogConfig.Type = new(true), "none"
	cfg.prepareForAgent(l)
	if cfg.NoNetwork {
		l.host.NetworkMode = network.NetworkNone
	}
	if cfg.HostWorkspace != "" && !spec.WritableRoot && !l.has(workspaceDir) {
		l.host.Mounts = append(l.host.Mounts, mount.Mount{Type: mount.TypeBind, Source: cfg.HostWorkspace, Target: workspaceDir})
	}
	if spec.Workspace != "" && !cfg.Ephemeral {
		l.config.Labels[workspaceLabel] = spec.Workspace
		for _, target := range []string{workspaceDir, homeDir} {
			l.addVolume(target, volumeName(spec, target), map[string]string{storeLabel: spec.Store, workspaceLabel: spec.Workspace})
		}
	}
	base := workspaceDir
	switch {
	case !spec.WritableRoot:
		l.harden(spec, img)
	case img.workDir != "" || !l.has(workspaceDir):
		base = cmp.Or(img.workDir, "/")
	}
	dir := cfg.resolve(spec.Dir, base)
	l.config.Labels[dirLabel] = dir
	l.config.Env = append(l.config.Env, mainVariable+"="+scripts.Compact(mainScript))
	l.config.Entrypoint = []string{"/bin/sh", "-c", `eval "$` + mainVariable + `"`, "drover", stateDir, dir, strconv.Itoa(tooManyProcesses)}
	for _, m := range l.volumes() {
		l.config.Entrypoint = append(l.config.Entrypoint, m.Target)
	}
	return l
}

// confined returns the restrictions that every container has.
func confined(processes int64) *container.HostConfig {
	return &container.HostConfig{
		SecurityOpt:  []string{"no-new-privileges"},
		IpcMode:      container.IPCModePrivate,
		CgroupnsMode: container.CgroupnsModePrivate,
		Tmpfs:        map[string]string{},
		Resources:    container.Resources{PidsLimit: &processes},
	}
}

// prepareForAgent mounts the operator's volumes, and the folder for the state of shells.
func (cfg *Config) prepareForAgent(l layout) {
	l.host.Binds = slices.Clone(cfg.Volumes)
	l.host.Tmpfs[privateDir] = "exec,mode=1777"
}

// harden locks the root, and gives commands other places to write.
func (l layout) harden(spec backends.Spec, img image) {
	l.host.ReadonlyRootfs = true
	l.host.CapDrop = []string{"ALL"}
	// /tmp is on disk because pip unpacks gigabytes there, which a tmpfs would
	// count as the container's memory.
	for _, target := range []string{workspaceDir, homeDir, "/tmp"} {
		l.addVolume(target, "", runLabels(spec))
	}
	for _, target := range []string{"/var/tmp", "/run"} {
		if !l.has(target) {
			l.host.Tmpfs[target] = "exec,mode=1777,size=512m"
		}
	}
	l.config.Env = append(hardened.Env(homeDir), "PATH="+hardened.Programs(homeDir)+":"+cmp.Or(img.path, defaultPath))
}

// addVolume mounts a volume, unless the target is taken. One without a name is
// removed with the container.
func (l layout) addVolume(target, name string, labels map[string]string) {
	if !l.has(target) {
		l.host.Mounts = append(l.host.Mounts, mount.Mount{
			Type: mount.TypeVolume, Source: name, Target: target, VolumeOptions: &mount.VolumeOptions{Labels: labels},
		})
	}
}

func (l layout) has(target string) bool {
	return slices.ContainsFunc(l.host.Mounts, func(m mount.Mount) bool { return m.Target == target }) ||
		slices.ContainsFunc(l.host.Binds, func(bind string) bool {
			parts := strings.Split(bind, ":")
			return len(parts) > 1 && path.Clean(parts[1]) == target
		})
}

// volumes returns the mounts of drover's own volumes.
func (l layout) volumes() []mount.Mount {
	return slices.DeleteFunc(slices.Clone(l.host.Mounts), func(m mount.Mount) bool { return m.Type != mount.TypeVolume })
}

// limit sets the CPU and the memory. An engine drops the other limits that it cannot enforce, but it
// refuses a container that asks for such a CPU limit, or for more CPUs than it has.
func (l layout) limit(limits backends.Resources, facts engineFacts) {
	if facts.limitsCPU {
		l.host.NanoCPUs = int64(min(limits.CPU, float64(facts.cpus)) * 1e9)
	}
	l.host.Memory = int64(limits.MemoryMB) << 20
	l.host.MemorySwap = l.host.Memory
}

// withQuota returns a layout whose root and volumes each have that size.
func (l layout) withQuota(megabytes int) layout {
	size := map[string]string{"size": fmt.Sprintf("%dm", megabytes)}
	host := *l.host
	host.StorageOpt, host.Mounts = size, slices.Clone(host.Mounts)
	for i, m := range host.Mounts {
		if m.Type == mount.TypeVolume {
			options := *m.VolumeOptions
			options.DriverConfig = &mount.Driver{Name: "local", Options: maps.Clone(size)}
			host.Mounts[i].VolumeOptions = &options
		}
	}
	l.host = &host
	return l
}

// resolve returns the absolute path that a spec's Dir has in the container.
func (cfg *Config) resolve(dir, base string) string {
	if rest, ok := strings.CutPrefix(dir+"/", cfg.HostWorkspace+"/"); ok && cfg.HostWorkspace != "" {
		return path.Join(workspaceDir, rest)
	}
	return hardened.Resolve(dir, base, homeDir)
}

func infoOf(config *container.Config, host *container.HostConfig) backends.Info {
	reachesHost := len(host.Binds) > 0 || slices.ContainsFunc(host.Mounts, func(m mount.Mount) bool { return m.Type == mount.TypeBind })
	return backends.Info{WorkDir: config.Labels[dirLabel], StateDir: stateDir, Isolated: !reachesHost, ImageDigest: config.Image}
}

// foldersOf names the working folder and the home only where they are drover's own volumes.
func (cfg *Config) foldersOf(host *container.HostConfig) backends.Folders {
	own := backends.Folders{Ephemeral: cfg.Ephemeral}
	for _, m := range host.Mounts {
		switch {
		case m.Type == mount.TypeVolume && m.Target == workspaceDir:
			own.Work = workspaceDir
		case m.Type == mount.TypeVolume && m.Target == homeDir:
			own.Home = homeDir
		}
	}
	for _, bind := range host.Binds {
		if parts := strings.Split(bind, ":"); len(parts) > 1 {
			own.Mounts = append(own.Mounts, path.Clean(parts[1]))
		}
	}
	return own
}

func runLabels(spec backends.Spec) map[string]string {
	return map[string]string{storeLabel: spec.Store, runLabel: spec.Run}
}

// volumeName is a hash because a workspace's name may be any text. The label has it in full.
func volumeName(spec backends.Spec, target string) string {
	sum := sha256.Sum256([]byte(spec.Store + "\x00" + spec.Workspace))
	return fmt.Sprintf("drover-%x-%s", sum[:12], path.Base(target))
}

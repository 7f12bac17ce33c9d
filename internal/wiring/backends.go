package wiring

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/daytona"
	"github.com/drover-fleet/drover/backends/docker"
	"github.com/drover-fleet/drover/backends/kubernetes"
	"github.com/drover-fleet/drover/backends/local"
	"github.com/drover-fleet/drover/backends/modal"
	"github.com/drover-fleet/drover/backends/singularity"
	"github.com/drover-fleet/drover/backends/ssh"
	"github.com/drover-fleet/drover/backends/vercel"
	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/internal/fleet"
)

// DockerBackend is the one that Harbor tasks need.
const DockerBackend = "docker"

const kubernetesBackend = "kubernetes"

// A Backend is all that drover needs to know of one, beside its package.
type Backend struct {
	Name string
	// Fix says what to do when the backend does not work.
	Fix string
	// system is what its commands run on. It is empty where the host has to be asked.
	system string
	// imageKey is the setting of its default image, if it takes one.
	imageKey string
	build    func(*Wiring) backends.Backend
}

// Backends has one entry for each, in the order of their names.
func Backends() []Backend {
	const linux, cloudFix = "Linux", "give it the credentials of an account that this machine can reach, and a size and an image that it takes"
	thisSystem := strings.NewReplacer("linux", linux, "darwin", "macOS").Replace(runtime.GOOS) + " " + runtime.GOARCH
	return []Backend{
		{
			Name: "daytona", Fix: cloudFix, system: linux, imageKey: "terminal.daytona_image",
			build: func(w *Wiring) backends.Backend { return daytona.New(w.daytonaConfig(), w.log) },
		},
		{
			Name: DockerBackend, Fix: "give this user a running engine, with its address in DOCKER_HOST", system: linux, imageKey: "terminal.docker_image",
			build: func(w *Wiring) backends.Backend { return docker.New(w.dockerConfig(), w.log) },
		},
		{
			Name: kubernetesBackend, Fix: "check the cluster, this account's permissions, and the terminal.kubernetes_* settings", system: linux, imageKey: "terminal.kubernetes_image",
			build: func(w *Wiring) backends.Backend { return kubernetes.New(w.kubernetesConfig()) },
		},
		{
			Name: fleet.LocalBackend, Fix: "install sh, and let this user write to the home", system: thisSystem,
			build: func(w *Wiring) backends.Backend { return local.New(w.localConfig()) },
		},
		{
			Name: "modal", Fix: cloudFix, system: linux, imageKey: "terminal.modal_image",
			build: func(w *Wiring) backends.Backend { return modal.New(w.modalConfig(), w.log) },
		},
		{
			Name: "singularity", Fix: "install Apptainer or Singularity", system: linux, imageKey: "terminal.singularity_image",
			build: func(w *Wiring) backends.Backend { return singularity.New(w.singularityConfig(), w.log) },
		},
		{
			Name: "ssh", Fix: "check the host, and the terminal.ssh_* settings",
			build: func(w *Wiring) backends.Backend { return ssh.New(w.sshConfig()) },
		},
		{
			Name: "vercel_sandbox", Fix: cloudFix, system: linux, imageKey: "terminal.vercel_image",
			build: func(w *Wiring) backends.Backend { return vercel.New(w.vercelConfig(), w.log) },
		},
	}
}

// BackendNames returns the name of each.
func BackendNames() (names []string) {
	for _, b := range Backends() {
		names = append(names, b.Name)
	}
	return names
}

// Build makes the backend, which costs nothing until it is used.
func (w *Wiring) Build(b Backend) backends.Backend { return b.build(w) }

// AllowedBackends are those that this worker's jobs may use.
func (w *Wiring) AllowedBackends() ([]Backend, error) {
	allowed := w.settings.Worker.Backends
	for _, name := range allowed {
		if err := fleet.CheckBackend(name, BackendNames()); err != nil {
			return nil, fmt.Errorf("worker.backends: %w", err)
		}
	}
	return slices.DeleteFunc(Backends(), func(b Backend) bool { return len(allowed) > 0 && !slices.Contains(allowed, b.Name) }), nil
}

// lockedImage returns the backend's image, if the administrator has chosen it.
func (w *Wiring) lockedImage(b Backend) string {
	if b.imageKey == "" {
		return ""
	}
	entry, _ := w.settings.Get(b.imageKey) // A test checks that each key exists.
	return ifLocked(w, b.imageKey, entry.Value)
}

// resources returns the limits whose origin counts accepts, and leaves the others unset.
func (w *Wiring) resources(counts func(config.Origin) bool) (limits backends.Resources) {
	set := w.settings.Terminal
	if counts(w.settings.Origin("terminal.container_cpu")) {
		limits.CPU = set.ContainerCPU
	}
	if counts(w.settings.Origin("terminal.container_memory")) {
		limits.MemoryMB = set.ContainerMemory
	}
	if counts(w.settings.Origin("terminal.container_disk")) {
		limits.DiskMB = set.ContainerDisk
	}
	return limits
}

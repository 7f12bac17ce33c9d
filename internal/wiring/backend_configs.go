package wiring

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"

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
	"github.com/drover-fleet/drover/internal/host/hostpath"
)

func (w *Wiring) localConfig() local.Config {
	return local.Config{Root: w.settings.Home, Env: w.settings.CommandEnv(), SkipStartupFiles: !w.settings.Terminal.AutoSourceBashrc}
}

func (w *Wiring) dockerConfig() docker.Config {
	set := w.settings.Terminal
	cfg := docker.Config{
		Host:              set.DockerHost,
		CertDir:           set.DockerCertPath,
		ConfigDir:         set.DockerConfig,
		Image:             set.DockerImage,
		Resources:         w.allResources(),
		Env:               w.settings.ContainerEnv(),
		NoNetwork:         !set.DockerNetwork,
		Ephemeral:         !set.ContainerPersistent,
		AllowWritableRoot: set.DockerAllowWritableRoot,
		// A worker that has nothing to do with Docker leaves the machine's engine alone.
		SweepAtOnce: set.DockerHost != "" || set.Backend == DockerBackend || slices.Contains(w.settings.Worker.Backends, DockerBackend),
	}
	for _, volume := range set.DockerVolumes {
		cfg.Volumes = append(cfg.Volumes, string(volume))
	}
	// Root without capabilities cannot write to another user's folder.
	asHostUser := set.DockerMountCwdToWorkspace
	if w.settings.Origin("terminal.docker_run_as_host_user").IsSet() {
		asHostUser = set.DockerRunAsHostUser
	}
	if asHostUser {
		cfg.User = fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
	}
	if set.DockerMountCwdToWorkspace {
		cfg.HostWorkspace = hostpath.Abs(set.Cwd)
	}
	return cfg
}

func (w *Wiring) kubernetesConfig() kubernetes.Config {
	set := w.settings.Terminal
	cfg := kubernetes.Config{
		Kubeconfigs: filepath.SplitList(cmp.Or(set.KubernetesConfig, os.Getenv("KUBECONFIG"))), Context: set.KubernetesContext,
		PluginEnv: os.Environ(), Namespace: set.KubernetesNamespace,
		Image: set.KubernetesImage, Resources: w.allResources(), RequestRatio: set.KubernetesRequestRatio,
		RuntimeClass: set.KubernetesRuntimeClass, NodeSelector: set.KubernetesNodeSelector, Tolerations: set.KubernetesTolerations,
		PullSecrets: set.KubernetesPullSecrets, PodTemplate: set.KubernetesPodTemplate, NodeWait: set.KubernetesNodeWait,
		Env: w.settings.ContainerEnv(), Ephemeral: !set.ContainerPersistent,
		// A worker that has nothing to do with Kubernetes leaves the user's cluster alone.
		SweepAtOnce: set.KubernetesConfig+set.KubernetesContext+set.KubernetesNamespace != "" ||
			set.Backend == kubernetesBackend || slices.Contains(w.settings.Worker.Backends, kubernetesBackend),
	}
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host != "" && port != "" {
		cfg.InCluster = net.JoinHostPort(host, port)
	}
	if home, err := os.UserHomeDir(); err == nil && len(cfg.Kubeconfigs) == 0 {
		usual := filepath.Join(home, ".kube", "config")
		if _, err := os.Stat(usual); err == nil {
			cfg.Kubeconfigs = []string{usual}
		}
	}
	return cfg
}

func (w *Wiring) sshConfig() ssh.Config {
	set := w.settings.Terminal
	cfg := ssh.Config{
		Host: set.SSHHost, User: set.SSHUser, Port: set.SSHPort,
		KeyFile: set.SSHKey, Passphrase: set.SSHPassphrase, AgentSocket: os.Getenv("SSH_AUTH_SOCK"),
		ConfigFile: set.SSHConfig, KnownHostsFile: set.SSHKnownHosts,
		SkipStartupFiles: !set.AutoSourceBashrc,
	}
	cfg.Home, _ = os.UserHomeDir() // Without a home, the settings must name the files.
	if cfg.Host != "" {
		if me, err := user.Current(); err == nil {
			cfg.LocalUser = me.Username
		}
	}
	return cfg
}

func (w *Wiring) singularityConfig() singularity.Config {
	set := w.settings.Terminal
	return singularity.Config{
		Root: filepath.Join(w.settings.Home, "singularity"), Image: set.SingularityImage, Env: w.settings.CommandEnv(),
		Resources: backends.Resources{CPU: set.ContainerCPU, MemoryMB: set.ContainerMemory},
		Ephemeral: !set.ContainerPersistent,
	}
}

func (w *Wiring) modalConfig() modal.Config {
	set := w.settings.Terminal
	return modal.Config{
		TokenID: set.ModalTokenID, TokenSecret: set.ModalTokenSecret, ConfigFile: set.ModalConfigPath,
		Profile: set.ModalProfile, Environment: set.ModalEnvironment, URL: set.ModalServerURL,
		Image: set.ModalImage, Resources: w.allResources(),
		Ephemeral: !set.ContainerPersistent, Lease: set.CloudLease, Retention: set.CloudRetention,
	}
}

func (w *Wiring) daytonaConfig() daytona.Config {
	set := w.settings.Terminal
	return daytona.Config{
		APIKey: set.DaytonaAPIKey, URL: set.DaytonaAPIURL, Target: set.DaytonaTarget,
		Image: set.DaytonaImage, Resources: w.allResources(),
		Ephemeral: !set.ContainerPersistent, Lease: set.CloudLease, Retention: set.CloudRetention,
	}
}

func (w *Wiring) vercelConfig() vercel.Config {
	set := w.settings.Terminal
	return vercel.Config{
		Token: set.VercelToken, TeamID: set.VercelTeamID, ProjectID: set.VercelProjectID, OIDCToken: set.VercelOIDCToken, URL: set.VercelAPIURL,
		Image: set.VercelImage, Runtime: set.VercelRuntime, Resources: w.allResources(),
		Ephemeral: !set.ContainerPersistent, Lease: set.CloudLease, Retention: set.CloudRetention,
	}
}

func (w *Wiring) allResources() backends.Resources {
	return w.resources(func(config.Origin) bool { return true })
}

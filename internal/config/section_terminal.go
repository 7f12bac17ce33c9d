package config

import (
	"errors"
	"os"
	"path"
	"strings"
	"time"
)

// Terminal says where and how an agent's commands run.
type Terminal struct {
	Backend               string        `yaml:"backend" env:"TERMINAL_BACKEND,TERMINAL_ENV" default:"local" as:"name" help:"Where commands run."`
	Cwd                   string        `yaml:"cwd" help:"The folder that commands start in."`
	Timeout               time.Duration `yaml:"timeout" default:"180" min:"1ms" help:"How long a command may take, unless the model asks for another limit."`
	MaxForegroundTimeout  time.Duration `yaml:"max_foreground_timeout" default:"600" min:"1ms" help:"A command that asks for a longer limit runs in the background."`
	EnvPassthrough        []string      `yaml:"env_passthrough" help:"Variables that commands get although they would be withheld. Never drover's own keys."`
	AutoSourceBashrc      bool          `yaml:"auto_source_bashrc" default:"true" help:"Read the shell's start-up files once, so that their PATH counts."`
	ProcessWaitAutoNotify bool          `yaml:"process_wait_auto_notify" default:"true" help:"In a chat, two idle checks of a background process turn its exit notice on."`
	SudoPassword          string        `yaml:"sudo_password" env:"SUDO_PASSWORD" secret:"true" help:"Given to sudo when it asks for a password."`

	Container
	SSH
	Singularity
	Docker
	Kubernetes
	Cloud
}

// Container holds the limits of every backend that has containers.
type Container struct {
	ContainerCPU        float64 `yaml:"container_cpu" default:"1" min:"0.01" help:"Cores that a container may use."`
	ContainerMemory     int     `yaml:"container_memory" default:"5120" min:"16" help:"A container's memory, in MB."`
	ContainerDisk       int     `yaml:"container_disk" default:"51200" min:"1" help:"A container's disk, in MB, where that can be enforced."`
	ContainerPersistent bool    `yaml:"container_persistent" default:"true" help:"Keep a named workspace's files for its next run. A run without one never leaves any."`
}

// SSH says which host the ssh backend uses, and how it logs in.
type SSH struct {
	SSHHost       string `yaml:"ssh_host" help:"The SSH backend's host: an alias from the SSH config, or user@host:port, where only the host is needed."`
	SSHUser       string `yaml:"ssh_user" help:"The user to log in as. If unset, the SSH config's, or else your own name."`
	SSHPort       int    `yaml:"ssh_port" min:"1" help:"The host's port. If unset, the SSH config's, or else 22."`
	SSHKey        string `yaml:"ssh_key" as:"path" help:"A private key file, offered before the SSH config's and the agent's keys."`
	SSHPassphrase string `yaml:"ssh_passphrase" secret:"true" help:"The passphrase of a key file."`
	SSHKnownHosts string `yaml:"ssh_known_hosts" as:"path" help:"The file of trusted host keys, in place of ~/.ssh/known_hosts."`
	SSHConfig     string `yaml:"ssh_config" as:"path" help:"The SSH config, in place of ~/.ssh/config."`
}

// Singularity holds what only the singularity backend needs.
type Singularity struct {
	SingularityImage string `yaml:"singularity_image" default:"docker://python:3.11-slim" as:"path" help:"The Singularity backend's image: a SIF on the worker, or an address to pull once."`
}

// Docker holds the settings of the docker backend.
type Docker struct {
	DockerHost                string            `yaml:"docker_host" env:"TERMINAL_DOCKER_HOST,DOCKER_HOST" help:"The engine's address, unix:// or tcp://. Unset: /var/run/docker.sock."`
	DockerCertPath            string            `yaml:"docker_cert_path" env:"TERMINAL_DOCKER_CERT_PATH,DOCKER_CERT_PATH" as:"path" help:"The folder with ca.pem, cert.pem and key.pem for a tcp:// address."`
	DockerConfig              string            `yaml:"docker_config" env:"TERMINAL_DOCKER_CONFIG,DOCKER_CONFIG" default:"~/.docker" as:"path" help:"The folder in which docker login keeps registry credentials."`
	DockerImage               string            `yaml:"docker_image" default:"python:3.11-slim" help:"The image of a job that names none."`
	DockerForwardEnv          []string          `yaml:"docker_forward_env" help:"The worker's variables that a container or a pod gets, from the environment or .env. Never drover's own keys."`
	DockerEnv                 map[string]string `yaml:"docker_env" secret:"true" help:"More variables for a container or a pod, with their values."`
	DockerVolumes             []Volume          `yaml:"docker_volumes" help:"Mounts for every container, each SOURCE:TARGET or SOURCE:TARGET:ro."`
	DockerNetwork             bool              `yaml:"docker_network" default:"true" help:"Give containers a network."`
	DockerMountCwdToWorkspace bool              `yaml:"docker_mount_cwd_to_workspace" default:"false" help:"Mount the worker's terminal.cwd, or else its current folder, as /workspace."`
	DockerRunAsHostUser       bool              `yaml:"docker_run_as_host_user" help:"Run commands with the worker's user id. Unset: only where that folder is mounted."`
	DockerAllowWritableRoot   bool              `yaml:"docker_allow_writable_root" default:"false" help:"Let a job ask for a writable root with Docker's default capabilities, have its image built, and start services beside it."`
}

// Volume is a mount, as docker run -v takes it.
type Volume string

// UnmarshalText checks the form, and expands a leading ~.
func (v *Volume) UnmarshalText(text []byte) error {
	bind := strings.TrimSpace(string(text))
	if home, err := os.UserHomeDir(); err == nil && (strings.HasPrefix(bind, "~/") || strings.HasPrefix(bind, "~:")) {
		bind = home + bind[1:]
	}
	parts := strings.Split(bind, ":")
	source := parts[0]
	isName := source != "" && !strings.Contains(source, "/") && source[0] != '.'
	if len(parts) < 2 || len(parts) > 3 || !path.IsAbs(parts[1]) || !isName && !path.IsAbs(source) {
		return errors.New("SOURCE:TARGET or SOURCE:TARGET:ro, with absolute paths or a volume's name as the source")
	}
	*v = Volume(bind)
	return nil
}

// Cloud holds the settings of the modal, daytona and vercel_sandbox backends.
type Cloud struct {
	CloudLease     time.Duration `yaml:"cloud_lease" default:"15m" min:"1m" help:"How long a Modal, Daytona or Vercel sandbox runs on without a worker, for another to take it over."`
	CloudRetention time.Duration `yaml:"cloud_retention" default:"100d" min:"1d" help:"How long those providers keep a named workspace after its last run."`

	ModalTokenID     string `yaml:"modal_token_id" env:"TERMINAL_MODAL_TOKEN_ID,MODAL_TOKEN_ID" secret:"true" help:"A Modal token's id. Unset: the one that modal setup stored."`
	ModalTokenSecret string `yaml:"modal_token_secret" env:"TERMINAL_MODAL_TOKEN_SECRET,MODAL_TOKEN_SECRET" secret:"true" help:"That token's secret."`
	ModalConfigPath  string `yaml:"modal_config_path" env:"TERMINAL_MODAL_CONFIG_PATH,MODAL_CONFIG_PATH" default:"~/.modal.toml" as:"path" help:"The file in which modal setup stores tokens."`
	ModalProfile     string `yaml:"modal_profile" env:"MODAL_PROFILE" help:"The profile in that file. Unset: the active one."`
	ModalEnvironment string `yaml:"modal_environment" env:"TERMINAL_MODAL_ENVIRONMENT,MODAL_ENVIRONMENT" help:"The Modal environment. Unset: the profile's, or else the default one."`
	ModalServerURL   string `yaml:"modal_server_url" env:"MODAL_SERVER_URL" as:"url" schemes:"http,https" help:"The address of Modal's API, if it is not the usual one."`
	ModalImage       string `yaml:"modal_image" default:"python:3.11-slim" help:"The image of a Modal job that names none."`

	DaytonaAPIKey string `yaml:"daytona_api_key" env:"TERMINAL_DAYTONA_API_KEY,DAYTONA_API_KEY" secret:"true" help:"The Daytona API key."`
	DaytonaAPIURL string `yaml:"daytona_api_url" env:"TERMINAL_DAYTONA_API_URL,DAYTONA_API_URL" as:"url" schemes:"http,https" help:"The address of Daytona's API, if it is not the usual one."`
	DaytonaTarget string `yaml:"daytona_target" env:"TERMINAL_DAYTONA_TARGET,DAYTONA_TARGET" help:"The Daytona region. Unset: the organisation's default."`
	DaytonaImage  string `yaml:"daytona_image" default:"python:3.11-slim" help:"The image of a Daytona job that names none."`

	VercelToken     string `yaml:"vercel_token" env:"TERMINAL_VERCEL_TOKEN,VERCEL_TOKEN" secret:"true" help:"A Vercel access token. It needs the team and the project too."`
	VercelTeamID    string `yaml:"vercel_team_id" env:"TERMINAL_VERCEL_TEAM_ID,VERCEL_TEAM_ID" help:"The Vercel team."`
	VercelProjectID string `yaml:"vercel_project_id" env:"TERMINAL_VERCEL_PROJECT_ID,VERCEL_PROJECT_ID" help:"The Vercel project that the sandboxes belong to."`
	VercelOIDCToken string `yaml:"vercel_oidc_token" env:"TERMINAL_VERCEL_OIDC_TOKEN,VERCEL_OIDC_TOKEN" secret:"true" help:"A short-lived token, in place of those three."`
	VercelAPIURL    string `yaml:"vercel_api_url" as:"url" schemes:"http,https" help:"The address of Vercel's API, if it is not the usual one."`
	VercelImage     string `yaml:"vercel_image" default:"vercel/sandbox/universal:latest" help:"The image of a Vercel job that names none. It must be in Vercel's registry."`
	VercelRuntime   string `yaml:"vercel_runtime" help:"A runtime such as node24, in place of the default image. Deprecated: use vercel_image."`
}

// Secret is a value that a job's commands get as a variable, if the job asks for it.
type Secret struct {
	Value    string   `yaml:"value" secret:"true" help:"What a job with --secret NAME has in that variable."`
	Profiles []string `yaml:"profiles" as:"name" help:"The profiles whose jobs may ask for it. A job that names none has the profile default."`
}

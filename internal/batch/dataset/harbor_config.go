package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"

	"github.com/BurntSushi/toml"
	"github.com/docker/go-units"

	"github.com/drover-fleet/drover/internal/api/containers"
	"github.com/drover-fleet/drover/queue"
)

// newestSchema is that of Harbor 0.26, whose keys are all below.
var newestSchema = []int{1, 4}

// taskConfig is a task.toml.
type taskConfig struct {
	SchemaVersion string `toml:"schema_version"`
	// Version is the older name of SchemaVersion. Task and Source only describe the task.
	Version, Task, Source any
	Metadata              map[string]any

	Agent       agentConfig
	Verifier    verifierConfig
	Solution    struct{ Env variables }
	Environment environmentConfig
	Artifacts   []toml.Primitive
	Steps       []stepConfig
	Strategy    string `toml:"multi_step_reward_strategy"`

	// meta decodes the values that may have several forms.
	meta toml.MetaData
}

type stepConfig struct {
	Name        string
	Agent       agentConfig
	Verifier    verifierConfig
	MinReward   minReward `toml:"min_reward"`
	Healthcheck *healthConfig
	Artifacts   []toml.Primitive
}

type networkConfig struct {
	NetworkMode  string   `toml:"network_mode"`
	AllowedHosts []string `toml:"allowed_hosts"`
}

type agentConfig struct {
	networkConfig
	Timeout containers.Seconds `toml:"timeout_sec"`
	User    user
}

type verifierConfig struct {
	agentConfig
	Env         variables
	Mode        string `toml:"environment_mode"`
	Environment *environmentConfig
	Collect     []struct {
		Command, Service string
		Timeout          containers.Seconds `toml:"timeout_sec"`
		User             user
	}
}

type environmentConfig struct {
	networkConfig
	Image        string             `toml:"docker_image"`
	BuildTimeout containers.Seconds `toml:"build_timeout_sec"`
	OS, Workdir  string
	Env          variables
	Healthcheck  *healthConfig
	SkillsDir    string      `toml:"skills_dir"`
	MCPServers   []mcpConfig `toml:"mcp_servers"`
	CPUs         float64
	MemoryMB     int `toml:"memory_mb"`
	StorageMB    int `toml:"storage_mb"`
	GPUs         int
	GPUTypes     []string `toml:"gpu_types"`
	TPU          any
	// These three are the older spellings.
	Memory, Storage string
	AllowInternet   *bool `toml:"allow_internet"`
}

type healthConfig struct {
	Command       string
	Interval      *containers.Seconds `toml:"interval_sec"`
	Timeout       containers.Seconds  `toml:"timeout_sec"`
	StartPeriod   containers.Seconds  `toml:"start_period_sec"`
	StartInterval *containers.Seconds `toml:"start_interval_sec"`
	Retries       *int
}

type mcpConfig struct {
	Name, Transport, URL, Command string
	Args                          []string
	Headers                       map[string]string
}

type artifactConfig struct {
	Source, Destination, Service string
	Exclude                      []string
}

// user is written as a name or as a number.
type user string

func (u *user) UnmarshalText(text []byte) error {
	*u = user(text)
	return nil
}

// minReward is written as one number, or as a table of them.
type minReward map[string]float64

func (m *minReward) UnmarshalTOML(value any) error {
	// JSON has one type for both of TOML's numbers, and none for those that are not finite.
	written, err := json.Marshal(value)
	if err == nil && written[0] != '{' {
		written = fmt.Appendf(nil, "{%q:%s}", queue.MainReward, written)
	}
	if err != nil || json.Unmarshal(written, m) != nil {
		return errors.New("min_reward must be a number, or a table of them")
	}
	return nil
}

func readTaskConfig(dir string) (*taskConfig, error) {
	text, err := readOptional(dir, "task.toml")
	if err != nil {
		return nil, err
	}
	cfg := &taskConfig{}
	cfg.meta, err = toml.Decode(text, cfg)
	if err != nil {
		return nil, fmt.Errorf("task.toml: %w", err)
	}
	return cfg, nil
}

// checkUnknownKeys must come after the artifacts are decoded. Harbor ignores a key that it does
// not know, so such a key is only named, unless a later Harbor may have a use for it.
func (cfg *taskConfig) checkUnknownKeys(note func(string)) error {
	var major, minor int
	_, _ = fmt.Sscanf(cfg.SchemaVersion, "%d.%d", &major, &minor) // What is no number counts as old.
	for _, key := range cfg.meta.Undecoded() {
		switch {
		case key[0] == "task" || key[0] == "metadata" || slices.Contains(key, "min_reward"):
		case slices.Compare([]int{major, minor}, newestSchema) > 0:
			return unsupported(fmt.Sprintf("the key %.80s, of schema_version %.20s,", key, cfg.SchemaVersion))
		default:
			note(fmt.Sprintf("the key %.80s in task.toml means nothing to drover or to Harbor, and is not used", key))
		}
	}
	return nil
}

func unsupported(what string) error {
	return fmt.Errorf("%s is not supported: take it out of the task, or the task out of the dataset", what)
}

// metadata returns the labels of the task's [metadata].
func (cfg *taskConfig) metadata() map[string]json.RawMessage {
	labels := map[string]json.RawMessage{}
	for name, value := range cfg.Metadata {
		if encoded, err := json.Marshal(value); err == nil && len(encoded) <= maxLabelBytes {
			labels[name] = encoded
		}
	}
	return labels
}

func (env *environmentConfig) checkMachine() error {
	switch {
	case env.OS != "" && !strings.EqualFold(env.OS, "linux"):
		return unsupported(fmt.Sprintf("os = %.40q", env.OS))
	case env.GPUs > 0:
		return unsupported("a GPU (gpus)")
	case env.TPU != nil:
		return unsupported("a TPU (tpu)")
	}
	return nil
}

const (
	publicNetwork = "public"
	noNetwork     = "no-network"
)

// networkMode returns the environment's own, whichever way it is written.
func (env *environmentConfig) networkMode() string {
	if env.NetworkMode == "" && env.AllowInternet != nil && !*env.AllowInternet {
		return noNetwork
	}
	return cmp.Or(env.NetworkMode, publicNetwork)
}

func (env *environmentConfig) resources() (containers.Resources, error) {
	memory, memoryErr := units.RAMInBytes(cmp.Or(env.Memory, "0"))
	storage, storageErr := units.RAMInBytes(cmp.Or(env.Storage, "0"))
	if err := cmp.Or(memoryErr, storageErr); err != nil {
		return containers.Resources{}, fmt.Errorf(`task.toml: %w: write a size as "2G" or "512M"`, err)
	}
	if !isCPUCount(env.CPUs) || env.MemoryMB < 0 || env.StorageMB < 0 {
		return containers.Resources{}, errors.New("task.toml: cpus, memory_mb and storage_mb must be positive numbers")
	}
	return containers.Resources{CPU: env.CPUs, MemoryMB: cmp.Or(env.MemoryMB, int(memory>>20)), DiskMB: cmp.Or(env.StorageMB, int(storage>>20))}, nil
}

func isCPUCount(n float64) bool { return n >= 0 && n < math.MaxInt32 }

func duration(s containers.Seconds) queue.Duration { return queue.Duration(s.Duration()) }

// action has Harbor's defaults.
func (h *healthConfig) action(as user) (queue.Action, error) {
	const interval, timeout, retries = containers.Seconds(5), 30, 3
	if strings.TrimSpace(h.Command) == "" {
		return queue.Action{}, errors.New("task.toml: a healthcheck has no command: add one")
	}
	return queue.Action{Name: "task's healthcheck", User: string(as), Command: h.Command, Timeout: duration(cmp.Or(h.Timeout, timeout)), Retry: queue.Retries{
		Tries: *cmp.Or(h.Retries, new(retries)), Interval: duration(*cmp.Or(h.Interval, new(interval))),
		Grace: duration(h.StartPeriod), GraceInterval: duration(*cmp.Or(h.StartInterval, new(interval))),
	}}, nil
}

func (m mcpConfig) server() (containers.MCPServer, error) {
	server := containers.MCPServer{Name: m.Name, URL: m.URL, Headers: m.Headers, SSE: cmp.Or(m.Transport, "sse") == "sse"}
	for name, value := range m.Headers {
		if strings.Contains(value, "${") {
			return server, unsupported(fmt.Sprintf("a variable in the header %.80s of mcp_servers", name))
		}
	}
	switch {
	case m.Name == "":
		return server, errors.New("task.toml: one of mcp_servers has no name: add it")
	case m.Transport == "stdio" && m.Command != "":
		return containers.MCPServer{Name: m.Name, Command: append([]string{m.Command}, m.Args...)}, nil
	case m.URL != "" && (server.SSE || m.Transport == "http" || m.Transport == "streamable-http"):
		return server, nil
	}
	return server, fmt.Errorf(`task.toml: %.80q of mcp_servers needs transport = "stdio" and a command, or "sse" or "streamable-http" and a url`, m.Name)
}

// variables are a task's environment variables.
type variables map[string]string

// A reference stands for a variable of the worker's, so that no secret is stored in a job.
var reference = lazy.Regexp(`^\$\{([^}:]+)(:-(.*))?\}$`)

func (v variables) list() (list []containers.Variable, err error) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return nil, fmt.Errorf("task.toml: %.80q cannot be a variable's name: rename it", name)
		}
		variable := containers.Variable{Name: name, Value: v[name]}
		if match := reference().FindStringSubmatch(v[name]); match != nil {
			variable = containers.Variable{Name: name, From: match[1], Value: match[3], Required: match[2] == ""}
		}
		list = append(list, variable)
	}
	return list, nil
}

package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/agent"
	"github.com/drover-fleet/drover/internal/api/containers"
	"github.com/drover-fleet/drover/internal/harness"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/model/limit"
	"github.com/drover-fleet/drover/internal/repo"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
)

// These are aliases of types in internal packages. Their fields are part of this
// package's API, and stay compatible like the rest of it.
type (
	// Models lists the Providers that jobs may name, the Default one, and the Prices of their models.
	Models = model.Config
	// Provider says where a model is and how to call it. Most need only a Model, a BaseURL and an APIKey.
	Provider = model.Provider
	// Price is what a model costs, in US dollars for a million tokens of Input, CachedInput, CacheWrite and Output.
	Price = model.Price
	// Limits are the RequestsPerMinute, TokensPerMinute and CallsAtOnce that the whole fleet may ask of one provider.
	Limits = limit.Limits
	// LoopGuard says when an agent that repeats itself is warned, and when it is stopped.
	LoopGuard = agent.LoopGuard
	// LoopCounts has a number of steps for each kind of loop.
	LoopCounts = agent.LoopCounts
	// Harness is another agent: the Command that starts it, and perhaps one to Resume it and one to Install it.
	Harness = harness.Custom
	// Repos has the Dir for mirrors, the URL prefixes to Allow, the Credentials, the AuthorName and AuthorEmail of commits, and the Env for git.
	Repos = repo.Config
	// RepoCredential is the Token and Username, or the SSHKey and KnownHosts, for a URL Prefix, with its Forge and APIURL.
	RepoCredential = repo.Credential
)

// Config says which runs a worker takes, and what it gives them. It needs a queue, a
// Concurrency, Tools, a backend with its name in Defaults, and Models or a Model.
type Config struct {
	// ConsumerConfig says which queues to serve, and how many runs at once. To choose
	// the toolsets of jobs that name none, set Defaults.Toolsets. The Toolsets of this
	// struct are used for that only if Defaults has none.
	queue.ConsumerConfig

	Models Models
	// Model, if set, answers for the default provider in place of a server. That
	// provider is named "custom" unless Models.Default names another. It needs no entry
	// in Models.Providers, but one can give its Model, ContextLength, MaxTokens,
	// ReasoningEffort and RetryFor. Jobs can still name the other providers.
	Model Model
	// Fallbacks take a run's steps, in this order, while its own model is down. A batch's trials wait instead.
	Fallbacks []Fallback
	// GoalJudge names the model that judges the jobs with a goal. Its zero value is each run's own.
	GoalJudge ModelName
	// HTTPClient, if set, sends the requests to providers. Replies are streamed and
	// can take many minutes, so leave its Timeout at 0. It follows redirects only if
	// it has a CheckRedirect.
	HTTPClient *http.Client
	// Limits holds each provider's limits, by the provider's name.
	Limits map[string]Limits

	// Backends holds those that jobs may name.
	Backends map[string]backends.Backend
	// Systems names the operating system of each backend for which that is known
	// without opening a sandbox. It goes into the system prompt.
	Systems map[string]string
	// Tools holds the toolsets that jobs may name. Shutdown closes it, and Drain does not.
	Tools *tools.Registry
	// SandboxMCP makes the toolsets of the MCP servers that a job's scenario names. Without
	// it, such a job fails.
	//
	// Plumbing: drover's own workers set it.
	SandboxMCP func(*backends.Session, []containers.MCPServer) []tools.Toolset
	// Harnesses holds the agents that jobs may name beside the built-in ones, by their names in lower case.
	Harnesses map[string]Harness
	// HarnessIdleTimeout, if set, fails a harness that goes so long with no model call and no tool call under way.
	HarnessIdleTimeout time.Duration
	// Repos says which git repositories jobs may name, and how to sign in to them.
	Repos Repos
	// LoopGuard is off if it is left zero.
	LoopGuard LoopGuard

	// Defaults fill what a job and its profile leave open, and Locked overrides both.
	Defaults, Locked Choices
	// SourceToolsets take the place of the default toolsets for the jobs of a source.
	SourceToolsets map[queue.Source][]string
	// Secrets are masked wherever they appear in a tool's result or an error.
	Secrets []string
	// JobSecrets are those that jobs may ask for, by their names in lower case. They are masked too.
	JobSecrets map[string]Secret
	// MaxCheckpointBytes is the most that a run's files may hold and still be stored. Default: 4 GB.
	MaxCheckpointBytes int64
	// ShowKeys leaves other text that looks like a key unmasked.
	ShowKeys bool
	// AskByDefault has every job but a batch's trials wait for a person's answers, as if it had Ask.
	AskByDefault bool
	// KeepSandbox is how long such a run keeps its sandbox. After that it has only its checkpoint.
	KeepSandbox time.Duration
	// DashboardURL, if set, is linked in the questions that are delivered.
	DashboardURL string
	// ReadAttachment reads a file that a delivered answer names with MEDIA:, and refuses one that
	// agents may not read. The method Read of tools/file's Config fits. Without it, no file is sent.
	ReadAttachment func(ctx context.Context, call *tools.Call, path string, limit int64) ([]byte, error)
	// Observer may be nil.
	Observer Observer

	// Attendant, Person and Inbox are what drover's chat is built on. A worker for
	// unattended runs leaves them nil. The Attendant gives attended runs their turns.
	// The tools of those runs, and of no others, get Person and Inbox.
	Attendant Attendant
	Person    tools.Person
	Inbox     tools.Inbox
}

// prepare checks the configuration and fills in its defaults.
func (cfg *Config) prepare(log *zap.Logger) error {
	if cfg.Tools == nil {
		return errors.New("a worker needs a registry of tools")
	}
	if cfg.Observer == nil {
		cfg.Observer = noObserver{}
	}
	cfg.adoptToolsets(log)
	cfg.HarnessNames = slices.Sorted(maps.Keys(cfg.Harnesses))
	return cmp.Or(cfg.Repos.Check(), harness.CheckCustom(cfg.Harnesses), cfg.checkChoices())
}

// adoptToolsets uses ConsumerConfig.Toolsets as the default toolsets, which is what
// a program that sets the field means. The queue then gets the registry's names in
// that field, to show what the worker offers.
func (cfg *Config) adoptToolsets(log *zap.Logger) {
	given := cfg.Toolsets
	cfg.Toolsets = cfg.Tools.Names()
	switch unknown := cfg.Tools.Check(given); {
	case len(given) == 0 || slices.Equal(given, cfg.Defaults.Toolsets):
	case len(cfg.Defaults.Toolsets) > 0:
		log.Warn("Config.Toolsets is ignored, since Defaults.Toolsets is set too", zap.Strings("toolsets", given))
	case unknown != nil:
		log.Warn("Config.Toolsets is ignored", zap.Error(unknown))
	default:
		cfg.Defaults.Toolsets = given
	}
}

// secrets lists every value that must be masked.
func (cfg *Config) secrets() []string {
	all := slices.Concat(cfg.Secrets, cfg.Repos.Secrets())
	for _, provider := range cfg.Models.Providers {
		all = append(all, provider.APIKey)
	}
	for _, secret := range cfg.JobSecrets {
		all = append(all, secret.Value)
	}
	return all
}

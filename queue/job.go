package queue

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // so that every process knows every zone, whatever its host has
	"unicode/utf8"

	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Limits on what a job may carry.
const (
	MaxPromptBytes = 1 << 20
	maxJobBytes    = 16 << 20
	maxKeyBytes    = 512
)

// DefaultQueue takes a job that names no queue.
const DefaultQueue = "default"

// WorkingFolder stands in a job's Variables for a path that is known only once the sandbox is open.
const WorkingFolder = "{cwd}"

// ErrInvalidJob marks a job that was refused for what it says.
var ErrInvalidJob = errors.New("invalid job")

// Job is what to do. A field left empty takes the worker's own setting.
// It has names only: addresses and credentials stay with the workers.
//
// A field that is added to Job needs a tag `feature:"NAME"`, so that a worker which
// does not know it leaves the run to one that does: see [Job.Requires].
type Job struct {
	Prompt string `json:"prompt"`

	// Key makes Submit return the same run for as long as that run is kept.
	Key      string `json:"key,omitempty"`
	Queue    string `json:"queue,omitempty"`
	Source   Source `json:"source,omitempty"`
	SourceID string `json:"source_id,omitempty"`
	Creator
	// Settle keeps the finished run, whatever the retention, until Store.Settle has dealt with it.
	Settle bool `json:"settle,omitempty"`

	// Deliver names the targets that get the run's questions and its result. AskTargets get
	// only the questions, and are for a source that delivers the result itself.
	Deliver    []string `json:"deliver,omitempty" feature:"deliver"`
	AskTargets []string `json:"ask_targets,omitempty"`

	// Profile names defaults that come before the worker's.
	Profile  string `json:"profile,omitempty"`
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
	// Instructions join the system prompt.
	Instructions string `json:"instructions,omitempty"`
	// Timezone is a name such as Europe/Paris. The agent is told the date there, and
	// its commands have it as TZ.
	Timezone string `json:"timezone,omitempty"`

	Toolsets []string `json:"toolsets,omitempty"`
	// AddToolsets join the toolsets, wherever those come from. DenyToolsets
	// stay out, even if a preset includes them.
	AddToolsets  []string `json:"add_toolsets,omitempty"`
	DenyToolsets []string `json:"deny_toolsets,omitempty"`
	// OnlyToolsets, if set, are the most that the job gets, whoever chooses its toolsets: even the
	// worker's locked choices give it no others. Its Skills then bring only the tools that read skills.
	OnlyToolsets []string `json:"only_toolsets,omitempty" feature:"only_toolsets"`
	// Skills are loaded into the system prompt, and bring the skills toolset.
	Skills []string `json:"skills,omitempty"`

	Backend string `json:"backend,omitempty"`
	Image   string `json:"image,omitempty"`
	Cwd     string `json:"cwd,omitempty"`
	// Workspace names files that persist from run to run. Runs that name the
	// same one take turns. A run with a Repo has its clone instead, and only takes its turn.
	Workspace string    `json:"workspace,omitempty"`
	Resources Resources `json:"resources,omitzero"`
	// WritableRoot asks for the image as it would run anywhere: a root that can be
	// written, Docker's default capabilities, and its own working folder. Build makes
	// the image, in Image's place. A worker that does not allow them fails the run.
	WritableRoot bool   `json:"writable_root,omitempty"`
	Build        *Build `json:"build,omitempty"`
	// FreshFolder keeps a job without a Cwd out of the worker's default one.
	FreshFolder bool `json:"fresh_folder,omitempty"`
	// RestartOnLoss starts the run over if its sandbox is lost, so that its
	// outcome never depends on files that are gone.
	RestartOnLoss bool `json:"restart_on_loss,omitempty"`

	// Inputs are in the working folder when the run starts.
	Inputs *Inputs `json:"inputs,omitempty" feature:"inputs"`
	// ForkedFrom names the run whose conversation and files this one began with.
	ForkedFrom string `json:"forked_from,omitempty" feature:"fork"`
	// BuildsOn are merged into the clone of the Repo before the run starts. A conflict is the agent's to resolve.
	BuildsOn []Commits `json:"builds_on,omitempty" feature:"builds_on"`
	RepoRole RepoRole  `json:"repo_role,omitempty" feature:"repo_role"`
	// Title heads the run's last commit and its pull request. Default: the prompt's first line.
	Title string `json:"title,omitempty" feature:"title"`
	// Variables are exported to the run's commands. They are stored, so none may hold a secret.
	// One whose value is [WorkingFolder] gets that folder's path.
	Variables map[string]string `json:"variables,omitempty"`

	// Setup comes first. Its failure is a fault of the infrastructure.
	Setup *Stage `json:"setup,omitempty"`
	// Script comes next, and its output or failure goes before the prompt. If it
	// succeeds with no output, or with {"wakeAgent": false} as its last line, the
	// run succeeds with no output, and no model is called.
	Script *Stage `json:"script,omitempty"`
	// NoAgent makes the script's output, or its failure, the run's own.
	NoAgent   bool `json:"no_agent,omitempty"`
	Reporting `feature:"report"`
	// OnlyAsks says that the job is a question to a model, and no work. So it takes no repository,
	// check, goal, schema or secret from its profile.
	OnlyAsks bool `json:"only_asks,omitempty" feature:"only_asks"`
	// EndWith names tools of which one must end the run. An agent that answers
	// in text instead is reminded twice, and then fails. A harness's answer
	// is given to the first, or to the last if it starts with [FAILED].
	EndWith []string `json:"end_with,omitempty"`
	// Check comes last, also after a limit or a fault of the agent. It has its
	// own time, and its result is in the outcome.
	Check *Stage `json:"check,omitempty"`
	// CheckReadsAnswer says that the check needs ANSWER_FILE, which names a file with the
	// agent's final answer. It keeps the job from a worker that is too old to set that.
	CheckReadsAnswer bool `json:"check_reads_answer,omitempty" feature:"answer_file"`
	// Scenario, if set, takes the place of the image, the prompt and the stages.
	Scenario *Scenario `json:"scenario,omitempty" feature:"scenario"`

	// Attended says that the run needs a person, whose messages take the place
	// of the prompt and the stages. The limits then apply to each turn. A worker
	// that has no person fails the run.
	Attended bool `json:"attended,omitempty"`
	// Foreground says that a command waits for the run. It then has no Patience but what its
	// job or profile gives it. That needs no feature, since the first release never waits.
	Foreground bool `json:"foreground,omitempty"`

	MaxSteps int `json:"max_steps,omitempty"`
	// Timeout limits the time that workers hold the run; waiting is free.
	Timeout Duration `json:"timeout,omitempty"`
	// Budget is for the run's whole life, its children and retries included.
	Budget
	Options
	// Account names a budget that it shares with other runs: see Store.OpenAccount.
	Account string `json:"account,omitempty"`
	// SpendsFrom names the run whose budget this one shares, since its agent created this work.
	SpendsFrom string `json:"spends_from,omitempty" feature:"shared_budget"`
}

// Resources are a sandbox's limits. Zero leaves one to the worker.
type Resources struct {
	CPU      float64 `json:"cpu,omitempty"`
	MemoryMB int     `json:"memory_mb,omitempty"`
	DiskMB   int     `json:"disk_mb,omitempty"`
}

// Source is where a job came from.
type Source string

// The sources of jobs.
const (
	SourceCLI     Source = "cli"
	SourceChat    Source = "chat"
	SourceAPI     Source = "api"
	SourceCron    Source = "cron"
	SourceKanban  Source = "kanban"
	SourceBatch   Source = "batch"
	SourceWebhook Source = "webhook"
)

// Sources lists every source.
func Sources() []Source {
	return []Source{SourceCLI, SourceChat, SourceAPI, SourceCron, SourceKanban, SourceBatch, SourceWebhook}
}

// Validate says what is wrong with the job, as an ErrInvalidJob.
func (j Job) Validate() error {
	for _, check := range []func() error{j.checkValues, j.Build.check, j.checkScenario, j.checkBudget, j.checkZone, j.checkReporting, fields.Of(&j.Options).Check, j.checkNames, j.checkCommits} {
		if err := check(); err != nil {
			return invalidJob(err)
		}
	}
	return nil
}

// invalidJob marks an error as an ErrInvalidJob. It passes nil through.
func invalidJob(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrInvalidJob, err)
}

func (j Job) checkValues() error {
	switch {
	case len(j.Prompt) > MaxPromptBytes:
		return errors.New("the prompt is over 1 MB: put the long part in a file and have the agent read it")
	case strings.TrimSpace(j.Prompt) == "" && !j.NoAgent:
		return errors.New("the prompt is empty: say what the agent should do")
	case !utf8.ValidString(j.Prompt):
		return errors.New("the prompt is not valid text: save it as UTF-8")
	case len(j.Key) > maxKeyBytes:
		return fmt.Errorf("the key is over %d bytes: use a hash of it", maxKeyBytes)
	case j.MaxSteps < 0:
		return fmt.Errorf("max steps is %d: it must be 1 or more", j.MaxSteps)
	case j.Resources.CPU < 0 || j.Resources.MemoryMB < 0 || j.Resources.DiskMB < 0:
		return errors.New("a resource limit is negative: give a positive one, or leave it to the worker")
	case j.Patience != nil && *j.Patience < 0:
		return fmt.Errorf("the patience is %s: it must be 0 or more", time.Duration(*j.Patience))
	case j.HasRequirements() && j.Attended:
		return errors.New("a chat has no end to check: drop --check, --goal and --output-schema, or use 'drover run'")
	case j.HasRequirements() && j.Scenario != nil:
		return errors.New("a Harbor task is judged by its own tests: drop --check, --goal and --output-schema")
	case j.Harness == OwnAgent && j.HarnessCommand != "":
		return errors.New("--harness drover is drover's own agent, which takes no --harness-command: drop one")
	case j.Timeout < 0:
		return fmt.Errorf("the timeout is %s: it must be positive", time.Duration(j.Timeout))
	}
	return nil
}

func (j Job) checkNames() error {
	// Whether a private queue's consumer exists is for Submit to check.
	if j.Queue != "" && !IsPrivate(j.Queue) {
		if err := CheckQueueName(j.Queue); err != nil {
			return err
		}
	}
	if j.Account != "" {
		if err := checkName("account", j.Account); err != nil {
			return err
		}
	}
	if strings.Contains(j.Workspace, "://") {
		return errors.New("a workspace is a name for files that are kept, and this is a URL: to work in a clone, give it as --repo")
	}
	if j.Workspace != "" {
		return checkName("workspace", j.Workspace)
	}
	return nil
}

func (j Job) checkZone() error {
	if _, err := time.LoadLocation(j.Timezone); err != nil || j.Timezone == "Local" {
		return fmt.Errorf("unknown time zone %.80q: name one like America/New_York, Europe/Paris or UTC", j.Timezone)
	}
	return nil
}

// Names end up in Redis keys, file names and container labels.
var namePattern = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

func checkName(kind, name string) error {
	if !namePattern().MatchString(name) {
		return fmt.Errorf("%.140q is not a valid %s name: use up to 128 letters, digits, dots, dashes and underscores, starting with a letter or digit", name, kind)
	}
	return nil
}

// Duration is a time.Duration that is written to JSON as seconds. It also reads text
// such as "1h30m".
type Duration time.Duration

// MarshalJSON writes seconds.
func (d Duration) MarshalJSON() ([]byte, error) {
	return json.Marshal(time.Duration(d).Seconds())
}

// UnmarshalJSON reads seconds or text.
func (d *Duration) UnmarshalJSON(data []byte) error {
	text, quoted := strings.CutPrefix(string(data), `"`)
	switch {
	case text == "null":
		return nil
	case quoted:
		text = strings.TrimSuffix(text, `"`)
	default:
		text += "s"
	}
	parsed, err := time.ParseDuration(text)
	if err != nil {
		return fmt.Errorf(`%s is not a duration: give seconds, or text such as "1h30m"`, data)
	}
	*d = Duration(parsed)
	return nil
}

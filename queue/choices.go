package queue

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/drover-fleet/drover/internal/api/fields"
)

// Choices are the parts of a job that its owner picks. A field with no value is
// no choice, and is left to the profile and then to the worker.
//
// Command-line flags and the fields of the API follow from this struct. A field
// with a help tag gets a flag, whose argument is named by the word in capitals.
type Choices struct {
	Profile   string    `json:"profile,omitempty" help:"take what is not given here from the profile of this NAME" jsonschema:"Gives what is not given here."`
	Provider  string    `json:"provider,omitempty" help:"the worker's provider of this NAME"`
	Model     string    `json:"model,omitempty" help:"the model of this NAME"`
	Toolsets  Names     `json:"toolsets,omitempty" help:"give the agent these TOOLSETS, with commas (default: as 'drover tools' shows)"`
	Skills    Names     `json:"skills,omitempty" flag:"skill" help:"load the skill of this NAME before the prompt; may be repeated"`
	Backend   string    `json:"backend,omitempty" help:"run commands in this BACKEND"`
	Image     string    `json:"image,omitempty" help:"the IMAGE for a backend that takes one"`
	Cwd       string    `json:"cwd,omitempty" help:"work in this FOLDER" jsonschema:"The working folder. Default: a fresh one."`
	Resources Resources `json:"resources,omitzero"`
	Queue     string    `json:"queue,omitempty" help:"wait in this QUEUE"`
	MaxSteps  int       `json:"max_steps,omitempty" help:"fail the run after N steps"`
	Timeout   Duration  `json:"timeout,omitempty" help:"fail the run after this TIME, such as 90s or 2h"`
	Budget
	Options
}

// Options are the choices that jobs, cron jobs and profiles hold by embedding this
// struct. A new choice is a new field here: see "A new job choice" in docs/extending.md.
// The fields of Choices itself stay spelled out in each of those, since programs
// name them in struct literals.
type Options struct {
	// Reasoning is how much the model thinks.
	Reasoning string `json:"reasoning,omitempty" oneof:"none,minimal,low,medium,high,xhigh,max,ultra" help:"have the model think at this LEVEL"`
	// Temperature, TopP and ModelSeed are pointers, since zero is a choice.
	Temperature *float64 `json:"temperature,omitempty" min:"0" max:"2" help:"sample the model at this TEMPERATURE, from 0 to 2"`
	TopP        *float64 `json:"top_p,omitempty" min:"0" max:"1" help:"sample only from the likeliest tokens that make up this SHARE, from 0 to 1"`
	ModelSeed   *int     `json:"model_seed,omitempty" help:"ask the model to sample with this SEED"`
	// SystemPrompt replaces the whole system prompt. An empty one sends none.
	SystemPrompt *string `json:"system_prompt,omitempty" max:"1048576" help:"replace the whole system prompt with this TEXT; an empty one sends none"`
	// Patience is how long the run may wait, with no progress, for a model or a fit worker. Zero is a choice.
	Patience *Duration `json:"patience,omitempty" help:"wait this TIME for a model that is down or for a fit worker, such as 30m; 0 does not wait"`

	// CheckCommand must pass when the agent ends. Its name in JSON differs from its flag's, since "check" is Job.Check.
	CheckCommand string `json:"check_command,omitempty" flag:"check" empty:"refused" max:"65536" help:"succeed only if this COMMAND passes when the agent ends; its failure goes back to the agent"`
	// CheckRounds is how many failures of each requirement go back to the agent. Zero is a choice.
	CheckRounds  *int     `json:"check_rounds,omitempty" min:"0" max:"100" help:"send a failed check, goal or output schema back to the agent up to N times (default 3)"`
	CheckTimeout Duration `json:"check_timeout,omitempty" min:"0" help:"end the check's command after this TIME (default 10m)"`
	Goal         bool     `json:"goal,omitempty" help:"succeed only if a model finds that the prompt's aim is reached; what is missing goes back to the agent"`
	// GoalMaxTurns implies Goal, and counts for it in place of CheckRounds.
	GoalMaxTurns int    `json:"goal_max_turns,omitempty" zero:"refused" min:"1" help:"as --goal, and let the agent end up to N times"`
	OutputSchema Schema `json:"output_schema,omitempty" empty:"refused" max:"262144" help:"have the answer fit a JSON Schema, from this FILE" jsonschema:"A JSON Schema, which the answer must fit. The run's result then has the value."`
	// Secrets become variables of the run's commands.
	Secrets SecretNames `json:"secrets,omitempty" flag:"secret" empty:"refused" help:"give commands the workers' secret of this NAME, as a variable; may be repeated"`

	// Harness names another agent, which works in the sandbox in place of drover's own.
	Harness string `json:"harness,omitempty" max:"128" help:"have the agent of this NAME do the work, such as codex, claude-code or opencode"`
	// HarnessCommand starts such an agent. With a Harness, it takes the place of that one's command.
	HarnessCommand string `json:"harness_command,omitempty" empty:"refused" max:"65536" help:"have this COMMAND do the work, as an agent whose model calls go through drover"`

	// Ask says that someone will answer later, so that the run is parked for an approval or a question.
	Ask bool `json:"ask,omitempty" help:"wait for a person's approvals and answers, for however long"`

	// Repo is a git repository, of which the run gets a clone as its working folder.
	Repo string `json:"repo,omitempty" help:"work in a clone of the git repository at this URL"`
	// Ref is the branch, tag or commit that the clone starts at, and the branch that a pull request is for.
	Ref string `json:"ref,omitempty" help:"start the clone at this REF: a branch, a tag or a commit (default: the repository's own)"`
	// Branch takes the run's commits. If the repository has it already, the run goes on from it.
	Branch string `json:"branch,omitempty" help:"commit to this BRANCH (default drover/ID)"`
	Push   bool   `json:"push,omitempty" help:"push the branch once the run has succeeded"`
	// PR implies Push.
	PR bool `json:"pr,omitempty" help:"push the branch, and open a pull request"`
}

// OwnAgent is the Harness of a job that wants drover's own agent, whatever its profile says.
const OwnAgent = "drover"

// HasHarness reports whether another agent than drover's own does the work.
func (o Options) HasHarness() bool {
	return o.HarnessCommand != "" || o.Harness != "" && o.Harness != OwnAgent
}

// HasGoal reports whether a model is to judge the agent's work.
func (o Options) HasGoal() bool { return o.Goal || o.GoalMaxTurns > 0 }

// HasRequirements reports whether the agent's ending must pass a check, a judge or a schema.
func (o Options) HasRequirements() bool {
	return o.CheckCommand != "" || o.HasGoal() || o.OutputSchema != ""
}

// Rules are those that a fleet applies to every new or changed job. A toolset that
// makes jobs takes them, so that an agent is refused whatever a person would be.
type Rules interface {
	// CheckChoices judges the choices that are given, in the light of those that a stored job keeps.
	CheckChoices(ctx context.Context, source Source, given, kept Choices) error
	// Permit refuses a submitter's job that asks for more than its profile sets or grants.
	Permit(ctx context.Context, job Job) error
	// Record adds a change to the audit log, as made by the actor of the context.
	Record(ctx context.Context, action, target string, detail ...string)
}

// Or returns c with what it leaves open taken from the others, the strongest first.
func (c Choices) Or(weaker ...Choices) Choices {
	for _, other := range weaker {
		// The two are one choice, or a profile's command would run in place of a job's harness.
		if c.Harness+c.HarnessCommand != "" {
			other.Harness, other.HarnessCommand = "", ""
		}
		fields.Fill(&c, other)
	}
	return c
}

// Canonical returns c with its names in the form in which they are stored.
func (c Choices) Canonical() Choices {
	for _, name := range []*string{&c.Profile, &c.Provider, &c.Backend, &c.Reasoning, &c.Harness} {
		*name = strings.ToLower(strings.TrimSpace(*name))
	}
	c.Toolsets, c.Skills = ParseNames(c.Toolsets...), ParseNames(c.Skills...)
	return c
}

// Choices returns those that the job has made.
func (j Job) Choices() Choices {
	return Choices{
		Profile: j.Profile, Provider: j.Provider, Model: j.Model, Toolsets: j.Toolsets, Skills: j.Skills,
		Backend: j.Backend, Image: j.Image, Cwd: j.Cwd, Resources: j.Resources,
		Queue: j.Queue, MaxSteps: j.MaxSteps, Timeout: j.Timeout, Budget: j.Budget, Options: j.Options,
	}
}

// With returns the job with these choices in place of its own. With another budget,
// it no longer spends from its creator's.
func (j Job) With(c Choices) Job {
	if c.Budget != j.Budget {
		j.SpendsFrom = ""
	}
	j.Profile, j.Provider, j.Model, j.Toolsets, j.Skills = c.Profile, c.Provider, c.Model, c.Toolsets, c.Skills
	j.Backend, j.Image, j.Cwd, j.Resources = c.Backend, c.Image, c.Cwd, c.Resources
	j.Queue, j.MaxSteps, j.Timeout, j.Budget, j.Options = c.Queue, c.MaxSteps, c.Timeout, c.Budget, c.Options
	return j
}

// Names is a list of names in lower case. JSON may also give it as one text with commas.
type Names []string

// ParseNames splits each text at commas and spaces, and drops empty names.
func ParseNames(texts ...string) Names {
	var names Names
	for _, name := range splitNames(texts) {
		names = append(names, strings.ToLower(name))
	}
	return names
}

func splitNames(texts []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(texts, " "), ",", " "))
}

// UnmarshalJSON reads a list of texts, or one text.
func (n *Names) UnmarshalJSON(data []byte) error {
	texts, err := decodeTexts(data)
	*n = ParseNames(texts...)
	return err
}

func decodeTexts(data []byte) ([]string, error) {
	texts := make([]string, 1)
	if json.Unmarshal(data, &texts[0]) == nil {
		return texts, nil
	}
	err := json.Unmarshal(data, &texts)
	return texts, err
}

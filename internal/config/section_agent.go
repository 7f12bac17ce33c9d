package config

import (
	"time"

	"github.com/drover-fleet/drover/internal/net/netguard"
)

// Agent holds the defaults for what a job leaves open.
type Agent struct {
	Toolsets []string      `yaml:"toolsets" default:"terminal,file" as:"name" help:"The toolsets of a job that names none."`
	MaxSteps int           `yaml:"max_steps" default:"100" min:"1" help:"Most steps in one run."`
	Timeout  time.Duration `yaml:"timeout" default:"2h" min:"1ms" help:"The longest that one run may take."`

	ReasoningEffort string `yaml:"reasoning_effort" oneof:"none,minimal,low,medium,high,xhigh,max,ultra" help:"How much the model thinks. Unset: nothing is sent, and the model decides."`

	HarnessIdleTimeout time.Duration `yaml:"harness_idle_timeout" default:"10m" min:"0s" help:"How long a harness may go with no model call and no tool call under way, until it counts as waiting for input; 0 is no limit."`
}

// Harness is another agent, which jobs may name.
type Harness struct {
	Command string `yaml:"command" help:"Starts the agent in the sandbox, on the text in $PROMPT_FILE. Its standard output is the answer."`
	Resume  string `yaml:"resume" help:"Starts it in the conversation that it has kept in $HARNESS_HOME. Unset: it starts afresh, with a record of its steps."`
	Install string `yaml:"install" help:"The command that installs it, for the error that says it is missing."`
}

// Guardrails say when an agent that repeats itself is warned, and when it is stopped.
type Guardrails struct {
	WarningsEnabled               bool `yaml:"warnings_enabled" default:"true" help:"Warn an agent that repeats itself, in the tool's result."`
	HardStopEnabled               bool `yaml:"hard_stop_enabled" default:"false" help:"Stop an agent in a loop even where a person attends."`
	NonInteractiveHardStopEnabled bool `yaml:"non_interactive_hard_stop_enabled" default:"true" help:"Stop an agent in a loop where no one attends."`

	WarnAfter struct {
		ExactFailure         int `yaml:"exact_failure" default:"2" min:"1" help:"Steps in which one call fails in the same way, until a warning."`
		SameToolFailure      int `yaml:"same_tool_failure" default:"3" min:"1" help:"Steps in which one tool fails, until a warning."`
		IdempotentNoProgress int `yaml:"idempotent_no_progress" default:"2" min:"1" help:"Steps in which one read gives the same result, until a warning."`
	} `yaml:"warn_after"`
	HardStopAfter struct {
		ExactFailure         int `yaml:"exact_failure" default:"5" min:"1" help:"Steps in which one call fails in the same way, until the stop."`
		SameToolFailure      int `yaml:"same_tool_failure" default:"8" min:"1" help:"Steps in which one tool fails, until the stop. Commands that differ are never stopped."`
		IdempotentNoProgress int `yaml:"idempotent_no_progress" default:"5" min:"1" help:"Steps in which one read gives the same result, until the stop."`
	} `yaml:"hard_stop_after"`
	LoopCaps struct {
		MaxWebSearches int `yaml:"max_web_searches" default:"50" min:"0" help:"Most web searches of one agent in a run or a chat's turn; 0 is no cap."`
		MaxSubagents   int `yaml:"max_subagents" default:"50" min:"0" help:"Most children of one agent in a run or a chat's turn; 0 is no cap."`
	} `yaml:"loop_caps"`
}

// Platforms holds the toolsets of a job that names none, by where it comes from.
// A list that is nil was not set.
type Platforms struct {
	Chat    []string `yaml:"chat" as:"name" help:"The toolsets of a chat that names none. Unset: agent.toolsets if that is set, else all that are available."`
	CLI     []string `yaml:"cli" as:"name" help:"The toolsets of a drover run that names none. Unset: agent.toolsets."`
	Cron    []string `yaml:"cron" as:"name" help:"The same for a cron job."`
	Kanban  []string `yaml:"kanban" as:"name" help:"The same for a card."`
	Batch   []string `yaml:"batch" as:"name" help:"The same for a batch."`
	API     []string `yaml:"api" as:"name" help:"The same for a job from the API."`
	Webhook []string `yaml:"webhook" as:"name" help:"The same for a webhook's run, from among web, search, todo and clarify. Unset: web."`
}

// Approvals says which commands an agent may run.
type Approvals struct {
	Mode        string        `yaml:"mode" default:"smart" oneof:"smart,manual,off" help:"off lets dangerous commands run without approval; the others both ask."`
	Unattended  string        `yaml:"unattended" default:"deny" oneof:"deny,allow,ask" help:"What becomes of a dangerous command in a job without --ask. ask gives every job but a batch's trials that flag."`
	Deny        []string      `yaml:"deny" help:"Globs for commands that never run, on any backend."`
	Ask         []string      `yaml:"ask" help:"Globs for commands that run only if a person approves, on any backend."`
	KeepSandbox time.Duration `yaml:"keep_sandbox" default:"2m" min:"0s" help:"How long a run that waits for a person keeps its sandbox and its background processes."`
}

// Security says what is hidden from models and journals, and where tools may connect.
type Security struct {
	RedactSecrets    bool            `yaml:"redact_secrets" default:"true" help:"Mask whatever looks like a key in tools' results. The worker's own secrets are masked in any case."`
	AllowPrivateURLs bool            `yaml:"allow_private_urls" default:"false" help:"Let tools that take a URL reach private and loopback addresses. Clouds' metadata addresses stay refused."`
	AllowedHosts     []netguard.Rule `yaml:"allowed_hosts" help:"Private places that tools may reach, such as wiki.corp, *.corp, localhost:3000 or 10.1.0.0/16."`
}

// Display says what an attended chat shows.
type Display struct {
	BackgroundProcessNotifications string `yaml:"background_process_notifications" default:"on" oneof:"on,off,true,false,all,result" help:"off or false: a background process's exit is never announced."`
}

// NoticesOff reports whether exit notices are switched off.
func (d Display) NoticesOff() bool {
	return d.BackgroundProcessNotifications == "off" || d.BackgroundProcessNotifications == "false"
}

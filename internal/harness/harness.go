// Package harness describes the other agents that can do a job's work, and serves their model calls.
//
// A harness is a command in the run's sandbox. Its variables point it at a [Gateway] on the worker,
// through a relay on the sandbox's loopback address, and give it a token in place of a key.
package harness

import (
	"cmp"
	"embed"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/queue"
)

// Custom is a harness that a worker's settings add.
type Custom struct {
	// Command starts it on the text in $PROMPT_FILE. Its standard output is the answer.
	Command string
	// Resume, if set, starts it on that text in the conversation that it has kept in $HARNESS_HOME.
	Resume string
	// Install says how to install it, for the error of a command that is not found.
	Install string
}

// Entry says how to run one agent.
type Entry struct {
	Name string
	Custom
	// Setup comes before either command, in the same shell. It gives the agent its settings.
	Setup string
}

//go:embed setup/*.sh
var setups embed.FS

// allowedInClaude stands in for skipping Claude Code's permissions, which it refuses to do as root.
const allowedInClaude = "--permission-mode acceptEdits --allowedTools Bash,Read,Edit,Write,NotebookEdit,Glob,Grep,WebFetch"

var builtIn = map[string]Custom{
	"codex": {
		Command: `codex exec --skip-git-repo-check - <"$PROMPT_FILE"`,
		Resume:  `codex exec --skip-git-repo-check resume --last --all - <"$PROMPT_FILE"`,
		Install: "npm install -g @openai/codex",
	},
	"claude-code": {
		Command: `claude ` + allowedInClaude + ` --print <"$PROMPT_FILE"`,
		Resume:  `claude ` + allowedInClaude + ` --print --continue <"$PROMPT_FILE"`,
		Install: "npm install -g @anthropic-ai/claude-code",
	},
	"opencode": {
		// It prints what the model says at every step, so the model's last words serve as the answer.
		Command: `opencode run --auto --title drover <"$PROMPT_FILE" >&2`,
		Resume:  `opencode run --auto --continue <"$PROMPT_FILE" >&2`,
		Install: "npm install -g opencode-ai",
	},
	"mini-swe-agent": {
		// It prints its whole conversation and no answer, so the model's last words serve as that.
		Command: `mini --yolo --exit-immediately --cost-limit 0 --task="$(cat "$PROMPT_FILE")" >&2`,
		Install: "pip install mini-swe-agent",
	},
	"hermes": {
		Command: `hermes --oneshot="$(cat "$PROMPT_FILE")"`,
		Install: "pip install hermes-agent",
	},
}

// Names lists the built-in harnesses together with more.
func Names(more ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(append([]string{queue.OwnAgent}, more...), maps.Keys(builtIn)))))
}

// CheckName refuses a name that is neither empty, built in nor among more.
func CheckName(name string, more ...string) error {
	if known := Names(more...); name != "" && !slices.Contains(known, name) {
		return fmt.Errorf("unknown harness %.80q: %s. To add one, set harnesses.NAME.command on the workers", name, suggest.Choices(name, known))
	}
	return nil
}

// CheckCustom refuses entries that could never run.
func CheckCustom(custom map[string]Custom) error {
	for _, name := range slices.Sorted(maps.Keys(custom)) {
		switch {
		case name == queue.OwnAgent:
			return fmt.Errorf("harnesses.%s: that name stands for drover's own agent, so choose another", name)
		case custom[name].Command == "":
			return fmt.Errorf("harnesses.%s has no command: set harnesses.%[1]s.command", name)
		}
	}
	return nil
}

// Find returns the entry for a job's two choices, or nil if they mean drover's own agent. A command from
// the job, or else from the settings, takes the place of a built-in one, and keeps that one's set-up.
func Find(name, command string, custom map[string]Custom) (*Entry, error) {
	if name == queue.OwnAgent {
		name = ""
	}
	if err := CheckName(name, slices.Collect(maps.Keys(custom))...); err != nil || name+command == "" {
		return nil, err
	}
	setup, _ := setups.ReadFile("setup/" + name + ".sh") // Only a built-in entry has one.
	entry := &Entry{Name: cmp.Or(name, "command"), Custom: cmp.Or(custom[name], builtIn[name]), Setup: string(setup)}
	entry.Install = cmp.Or(entry.Install, builtIn[name].Install)
	if command != "" {
		entry.Command, entry.Resume = command, ""
	}
	return entry, nil
}

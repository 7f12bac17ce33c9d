package wiring

import (
	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/host/hostpath"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

// ChoiceSettings names the setting behind each job choice that has one. Its flag
// is a layer of the settings, so that a lock by the administrator holds against it.
func ChoiceSettings() map[string]string {
	return map[string]string{
		"toolsets": "agent.toolsets", "timeout": "agent.timeout", "max_steps": "agent.max_steps", "reasoning": "agent.reasoning_effort",
		"backend": "terminal.backend", "cwd": "terminal.cwd", "model": "model.name", "patience": "runs.patience",
	}
}

// Choices completes those that a command was given with those that its user has set.
// A setting that is only a default is left out, so that the worker's own applies.
func (w *Wiring) Choices(source queue.Source, given queue.Choices) (queue.Choices, error) {
	set := w.settings
	// A profile that is named counts for more than the settings, but less than a flag.
	counts := func(key string) bool {
		origin := set.Origin(key)
		return origin >= config.FromFlag || origin.IsSet() && given.Profile == ""
	}
	toolsets, err := w.toolsetsOf(source, counts)
	if err != nil {
		return given, err
	}
	chosen := queue.Choices{
		Toolsets:  toolsets,
		Cwd:       w.cwd(),
		MaxSteps:  ifSet(w, "agent.max_steps", set.Agent.MaxSteps),
		Timeout:   queue.Duration(ifSet(w, "agent.timeout", set.Agent.Timeout)),
		Resources: queue.Resources(w.resources(config.Origin.IsSet)),
		Budget:    w.runBudget(),
	}
	if given.Repo != "" && set.Origin("terminal.cwd") < config.FromFlag {
		chosen.Cwd = ""
	}
	if counts("terminal.backend") {
		chosen.Backend = set.Terminal.Backend
	}
	// A fleet's workers may default to Docker. Those of the home's store have these same settings.
	if counts("terminal.docker_image") && (chosen.Backend == DockerBackend || chosen.Backend == "" && set.Redis.URL != "") {
		chosen.Image = set.Terminal.DockerImage
	}
	// The model in the settings is the default provider's.
	if counts("model.name") && (given.Provider == "" || set.Origin("model.name") >= config.FromFlag) {
		chosen.Model = set.Model.Name
	}
	if counts("agent.reasoning_effort") {
		chosen.Reasoning = set.Agent.ReasoningEffort
	}
	if counts("runs.patience") {
		chosen.Patience = w.patience()
	}
	return given.Or(chosen).Canonical(), nil
}

func (w *Wiring) patience() *queue.Duration { return new(queue.Duration(w.settings.Runs.Patience)) }

// cwd is the chosen working folder. One on this machine is made absolute,
// since the worker's own directory may differ. Sandboxes resolve their own.
func (w *Wiring) cwd() string {
	set := w.settings.Terminal
	// A URL stays as it is, so that it is refused as one.
	if set.Cwd != "" && !kanban.IsRepoURL(set.Cwd) && (set.Backend == fleet.LocalBackend || set.Backend == DockerBackend && set.DockerMountCwdToWorkspace) {
		return hostpath.Abs(set.Cwd)
	}
	return set.Cwd
}

// BudgetOf converts dollars and tokens to a budget. A tiny amount is rounded up, since zero means no limit.
func BudgetOf(dollars float64, tokens int) queue.Budget {
	if dollars > 0 {
		return queue.Budget{Cost: max(1, queue.Dollars(dollars)), Tokens: tokens}
	}
	return queue.Budget{Tokens: tokens}
}

// DailyBudget is what all runs together may use in a day.
func (w *Wiring) DailyBudget() queue.Budget {
	return BudgetOf(w.settings.Budget.DailyUSD, w.settings.Budget.DailyTokens)
}

func (w *Wiring) runBudget() queue.Budget {
	return BudgetOf(w.settings.Budget.RunUSD, w.settings.Budget.RunTokens)
}

package wiring

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/internal/host/capacity"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools/file"
	"github.com/drover-fleet/drover/tools/mcp"
	"github.com/drover-fleet/drover/worker"
)

// WorkerConfig returns the config of a worker that serves those queues.
func (w *Wiring) WorkerConfig(s *Store, serves queue.ConsumerConfig) (none worker.Config, err error) {
	set := w.settings
	models, err := w.models()
	if err != nil {
		return none, err
	}
	registry, err := w.Toolsets(s)
	if err != nil {
		return none, err
	}
	if err := registry.Allow(set.Worker.Toolsets); err != nil {
		return none, err
	}
	allowed, err := w.AllowedBackends()
	if err != nil {
		return none, err
	}
	serves.Lease, serves.DailyBudget = set.Worker.Lease, w.DailyBudget()
	serves.Concurrency = w.fitOpenFiles(serves.Concurrency)
	cfg := worker.Config{
		ConsumerConfig: serves,
		Models:         models,
		Limits:         w.limits(slices.Collect(maps.Keys(models.Providers))),
		Backends:       map[string]backends.Backend{},
		Systems:        map[string]string{},
		Tools:          registry,
		LoopGuard:      loopGuard(set.Guardrails),
		SourceToolsets: w.platformToolsets(registry),
		Repos:          w.Repos(),
		Secrets:        set.Secrets(),
		ShowKeys:       !set.Security.RedactSecrets,
		Defaults:       w.defaultChoices(),
		Locked:         w.lockedChoices(),
		ReadAttachment: file.Config{Home: set.Home}.Read,
		SandboxMCP:     mcp.InSandbox,
		GoalJudge:      worker.ModelName(set.Auxiliary.GoalJudge),
		JobSecrets:     map[string]worker.Secret{},

		Harnesses:          map[string]worker.Harness{},
		HarnessIdleTimeout: set.Agent.HarnessIdleTimeout,
		AskByDefault:       set.Approvals.Unattended == "ask",
		KeepSandbox:        set.Approvals.KeepSandbox,
		DashboardURL:       set.Server.PublicURL,
		MaxCheckpointBytes: int64(set.Checkpoints.MaxMB) << 20,
	}
	for name, entry := range set.Harnesses {
		cfg.Harnesses[name] = worker.Harness(entry)
	}
	for name, secret := range set.JobSecrets {
		cfg.JobSecrets[name] = worker.Secret(secret)
	}
	// A command that brings its own worker has no server.
	if !serves.Private {
		cfg.DashboardURL = cmp.Or(cfg.DashboardURL, "http://"+set.Server.Listen)
	}
	for _, fallback := range set.Fallbacks {
		cfg.Fallbacks = append(cfg.Fallbacks, worker.Fallback(fallback))
	}
	for _, b := range allowed {
		cfg.Backends[b.Name] = w.Build(b)
		if b.system != "" {
			cfg.Systems[b.Name] = b.system
		}
	}
	if s.monitor != nil {
		cfg.Observer = s.monitor
	}
	w.addTraces(s, &cfg)
	return cfg, w.CheckNames(set.Agent.Toolsets, set.Terminal.Backend)
}

// fitOpenFiles lowers a concurrency to what the process's limit on open files allows. A
// process that runs out of them fails wherever it happens to be.
func (w *Wiring) fitOpenFiles(concurrency int) int {
	limit := capacity.MaxOpenFiles()
	most := max(1, sort.Search(concurrency, func(runs int) bool { return openFilesFor(runs+1) > limit }))
	if concurrency > most {
		w.log.Warn(fmt.Sprintf("the worker takes %d runs at once and not %d, since it may open only %d files: raise 'ulimit -n' to %d",
			most, concurrency, limit, openFilesFor(concurrency)))
	}
	return min(concurrency, most)
}

// openFilesFor is how many files a worker needs for that many runs. A run has one while it waits for its
// model, and a few more during a command. It needs most while it starts a process, which is too
// brief for over a thousand runs to be doing it at once.
func openFilesFor(runs int) int {
	const forTheProcess, forRedis, forEachRun, forStarting, mostStarting = 32, 32, 6, 2, 1000
	return forTheProcess + forRedis + runs*forEachRun + min(runs, mostStarting)*forStarting
}

// defaultChoices are for what neither a job nor its profile chooses.
func (w *Wiring) defaultChoices() worker.Choices {
	set := w.settings
	return worker.Choices{
		Toolsets: set.Agent.Toolsets,
		Backend:  set.Terminal.Backend,
		Cwd:      w.cwd(),
		MaxSteps: set.Agent.MaxSteps,
		Timeout:  set.Agent.Timeout,
		Budget:   w.runBudget(),
		Options:  queue.Options{Patience: w.patience()},
	}
}

// lockedChoices are the administrator's, which no job overrides.
func (w *Wiring) lockedChoices() worker.Choices {
	set := w.settings
	locked := worker.Choices{
		Provider:  ifLocked(w, "model.provider", set.Model.Provider),
		Model:     ifLocked(w, "model.name", set.Model.Name),
		Toolsets:  ifLocked(w, "agent.toolsets", set.Agent.Toolsets),
		Backend:   ifLocked(w, "terminal.backend", set.Terminal.Backend),
		Cwd:       ifLocked(w, "terminal.cwd", w.cwd()),
		MaxSteps:  ifLocked(w, "agent.max_steps", set.Agent.MaxSteps),
		Timeout:   ifLocked(w, "agent.timeout", set.Agent.Timeout),
		Budget:    BudgetOf(ifLocked(w, "budget.run_usd", set.Budget.RunUSD), ifLocked(w, "budget.run_tokens", set.Budget.RunTokens)),
		Images:    map[string]string{},
		Resources: w.resources(config.Origin.Locked),
	}
	locked.Reasoning = ifLocked(w, "agent.reasoning_effort", set.Agent.ReasoningEffort)
	locked.Patience = ifLocked(w, "runs.patience", w.patience())
	for _, b := range Backends() {
		locked.Images[b.Name] = w.lockedImage(b)
	}
	return locked
}

func loopGuard(set config.Guardrails) worker.LoopGuard {
	guard := worker.LoopGuard{StopAttended: set.HardStopEnabled, MaxWebSearches: set.LoopCaps.MaxWebSearches, MaxChildren: set.LoopCaps.MaxSubagents}
	if after := set.WarnAfter; set.WarningsEnabled {
		guard.WarnAfter = worker.LoopCounts{ExactFailure: after.ExactFailure, SameToolFailure: after.SameToolFailure, NoProgress: after.IdempotentNoProgress}
	}
	if after := set.HardStopAfter; set.HardStopEnabled || set.NonInteractiveHardStopEnabled {
		guard.StopAfter = worker.LoopCounts{ExactFailure: after.ExactFailure, SameToolFailure: after.SameToolFailure, NoProgress: after.IdempotentNoProgress}
	}
	return guard
}

package wiring

import (
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/tools/codeexec"
	"github.com/drover-fleet/drover/tools/delegation"
	"github.com/drover-fleet/drover/tools/file"
	"github.com/drover-fleet/drover/tools/terminal"
)

// Toolsets returns every toolset and preset. Making one must not touch the store,
// which is nil when a command only lists them or checks a name.
func (w *Wiring) Toolsets(s *Store) (*tools.Registry, error) {
	code, children := w.settings.CodeExecution, w.settings.Delegation
	core := []tools.Toolset{
		codeexec.Toolset(codeexec.Config{Timeout: code.Timeout, MaxCalls: code.MaxToolCalls, Passthrough: w.settings.Terminal.EnvPassthrough}),
		w.cronToolset(s),
		delegation.Toolset(delegation.Config{
			MaxChildren: children.MaxConcurrentChildren, MaxDepth: children.MaxSpawnDepth, MaxSteps: children.MaxIterations,
			Timeout: time.Duration(children.ChildTimeoutSeconds) * time.Second, MaxSummary: children.MaxSummaryChars,
		}),
		file.Toolset(file.Config{Home: w.settings.Home}),
		w.kanbanToolset(s),
		terminal.Toolset(w.terminalConfig(s)),
	}
	all := slices.Concat(core, w.stateToolsets(s), w.webToolsets(), w.serviceToolsets())
	return tools.NewRegistry(append(all, tools.Presets(all)...)...)
}

// CheckNames refuses toolsets and a backend that this process does not have.
func (w *Wiring) CheckNames(toolsets []string, backend string) error {
	if err := fleet.CheckBackend(backend, BackendNames()); err != nil {
		return err
	}
	registry, err := w.Toolsets(nil)
	if err != nil {
		return err
	}
	return registry.Check(toolsets)
}

func (w *Wiring) terminalConfig(s *Store) terminal.Config {
	set := w.settings
	cfg := terminal.Config{
		Timeout:    set.Terminal.Timeout,
		MaxTimeout: set.Terminal.MaxForegroundTimeout,
		Approvals: terminal.Approvals{
			Off:             set.Approvals.Mode == "off",
			AllowUnattended: set.Approvals.Unattended == "allow",
			Ask:             set.Approvals.Ask,
			Deny:            set.Approvals.Deny,
			Allow:           set.Allowlist,
		},
		SudoPassword: set.Terminal.SudoPassword,
		NoAutoNotify: !set.Terminal.ProcessWaitAutoNotify,
		NoNotices:    set.Display.NoticesOff(),
		Logger:       w.log,
	}
	if s != nil {
		cfg.Redis, cfg.Secrets = s.Redis(), set.Secrets()
	}
	return cfg
}

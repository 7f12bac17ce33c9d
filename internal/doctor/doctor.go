// Package doctor checks whether this machine's settings work, and says how to fix what does not.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/internal/wiring"
)

// checkTimeout bounds each check. They run side by side.
const checkTimeout = 20 * time.Second

// Status is how a finding bears on the fleet's work.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// Finding is one thing that a check saw. All that are not OK have a fix.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"mend,omitempty"`
}

func found(status Status, detail, fix string) []Finding {
	return []Finding{{Status: status, Detail: detail, Fix: fix}}
}

// check gives its name to those of its findings that have none.
type check struct {
	name string
	find func(context.Context) []Finding
}

type doctor struct {
	*wiring.Wiring
	settings *config.Loaded
}

// Examine loads the settings, and runs every check. No finding holds a secret.
func Examine(ctx context.Context) []Finding {
	settings, err := config.Load(config.Options{})
	if err != nil {
		return []Finding{{"settings", Failed, err.Error(), "correct that, since no other check can run without the settings"}}
	}
	d := &doctor{wiring.New(settings, zap.NewNop()), settings}
	checks := slices.Concat(
		[]check{{"settings", d.checkSettings}, {"redis", d.checkStore}, {"server", d.checkServer}, {"model", d.checkModelAnswers}, {"fallback", d.checkFallbacks}},
		d.backendChecks(),
		d.mcpChecks(),
		[]check{{"shell", d.checkStartupFiles}, {"repos", d.checkRepos}},
	)
	results := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, c := range checks {
		running.Go(func() { results[i] = c.run(ctx) })
	}
	running.Wait()

	findings, redactor := slices.Concat(results...), redact.New(d.settings.Secrets(), true)
	for i := range findings {
		findings[i].Detail = redactor.String(findings[i].Detail)
	}
	return findings
}

// run returns in time even if the check does not.
func (c check) run(ctx context.Context) (findings []Finding) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	done := make(chan []Finding, 1)
	go func() { done <- c.find(ctx) }()
	select {
	case findings = <-done:
	case <-time.After(checkTimeout + time.Second):
		findings = found(Failed, fmt.Sprintf("no answer in %s", checkTimeout), "check its address, and that this machine can reach it")
	}
	for i := range findings {
		if findings[i].Check == "" {
			findings[i].Check = c.name
		}
	}
	return findings
}

func (d *doctor) checkSettings(context.Context) (findings []Finding) {
	for _, warning := range d.settings.Warnings {
		findings = append(findings, Finding{Status: Warning, Detail: warning, Fix: "correct or remove it: 'drover config show' lists every setting"})
	}
	_, err := d.AllowedBackends()
	if err == nil {
		err = d.CheckNames(d.settings.Agent.Toolsets, d.settings.Terminal.Backend)
	}
	if err != nil {
		findings = append(findings, Finding{Status: Failed, Detail: err.Error(), Fix: "correct the name, or no worker starts"})
	}
	if findings == nil {
		return found(OK, "every setting is known; the home is "+d.settings.Home, "")
	}
	return findings
}

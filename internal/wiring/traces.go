package wiring

import (
	"net/url"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/tracing"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/worker"
)

// addTraces has a worker's runs traced, if the variables ask for that. The exporter works until the store is closed.
func (w *Wiring) addTraces(s *Store, cfg *worker.Config) {
	if s.traces == nil {
		traces, err := tracing.ReadConfig(w.settings.Variable)
		// The variables may be meant for other programs, so a mistake in them keeps no worker from starting.
		if err != nil {
			w.log.Warn("no traces are sent", zap.Error(err))
		}
		if traces == nil {
			return
		}
		opt := tracing.Options{Secrets: cfg.Secrets, Providers: map[string]string{}, OwnRunsOnly: cfg.Private && s.HasFleet()}
		for name, provider := range cfg.Models.Providers {
			opt.Providers[name] = conventionalName(provider)
		}
		s.traces = tracing.Start(s.Store, traces, opt, w.log)
	}
	cfg.Observer = tracingObserver{cfg.Observer, s.traces}
}

// conventionalName is a provider's in OpenTelemetry's conventions, which name a compatible server by its protocol.
func conventionalName(provider model.Provider) string {
	if u, err := url.Parse(provider.BaseURL); err == nil && strings.HasSuffix(u.Hostname(), ".openai.azure.com") {
		return "azure.ai.openai"
	}
	return provider.Type
}

// tracingObserver tells the exporter of runs, and passes everything on to the next observer, if there is one.
type tracingObserver struct {
	next   worker.Observer
	traces *tracing.Exporter
}

func (o tracingObserver) RunStarted(run queue.Run, reason queue.Reason) {
	o.traces.RunStarted(run)
	if o.next != nil {
		o.next.RunStarted(run, reason)
	}
}

func (o tracingObserver) RunEnded(run queue.Run, outcome queue.Outcome) {
	o.traces.RunEnded(run)
	if o.next != nil {
		o.next.RunEnded(run, outcome)
	}
}

func (o tracingObserver) ModelCalled(provider, model string, took time.Duration, usage queue.Usage, failed bool) {
	if o.next != nil {
		o.next.ModelCalled(provider, model, took, usage, failed)
	}
}

func (o tracingObserver) ToolCalled(tool string, took time.Duration, failed bool) {
	if o.next != nil {
		o.next.ToolCalled(tool, took, failed)
	}
}

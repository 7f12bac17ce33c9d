package worker

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/queue"
)

const (
	firstProbeAfter, longestProbeAfter = time.Second, 15 * time.Second
	probeTimeout                       = 30 * time.Second

	// What a worker lacks has no probe. The next run that needs it after this time finds out again.
	lackingFor = time.Minute
	// A broken part that the worker's defaults do not use is forgotten if no run meets it for this
	// long. Otherwise one job with the wrong backend would leave every worker unready for good.
	unneededFor = 10 * time.Minute

	maxReasonBytes = 1000
)

// The parts of a worker that can be broken or lacking.
const machinePart, mirrorsPart = "machine", "mirrors"

func providerPart(name string) string       { return "provider " + name }
func modelPart(client *model.Client) string { return "model " + client.Name() }
func backendPart(name string) string        { return "backend " + name }
func toolsetPart(name string) string        { return "toolset " + strings.ToLower(name) }

// sandboxPart stands for all sandboxes that are opened as the job's is.
func sandboxPart(job queue.Job) string {
	return "sandbox " + digest(fmt.Sprint(job.Backend, job.Image, job.Cwd, job.Resources))
}

// settingsPart stands for whatever a worker's settings lack that gives this error.
func settingsPart(err error) string { return "settings " + digest(err.Error()) }

func digest(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// fitness holds the parts of this worker that runs must stay away from, and probes them until they work again.
type fitness struct {
	health   *queue.Health
	redactor *redact.Redactor
	log      *zap.Logger
	// defaults are the parts that a job with no choices of its own needs.
	defaults []string

	mu    sync.Mutex
	parts map[string]*badPart
}

type badPart struct {
	queue.Unfit
	cause error
	// met is when a run last failed for it.
	met time.Time
	// probe is nil for a part that is not broken, but that the worker lacks.
	probe   func(context.Context) error
	probing bool
	probeAt time.Time
	backoff time.Duration
}

// markBroken makes the worker unfit for a part until the probe passes.
func (f *fitness) markBroken(part string, cause error, probe func(context.Context) error) *trouble {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, known := time.Now(), f.parts[part]
	if known == nil || known.probe == nil && probe != nil {
		reason := clip.Bytes(f.redactor.String(cause.Error()), maxReasonBytes, "…")
		known = &badPart{Unfit: queue.Unfit{Part: part, Reason: reason, Since: now.UTC()}, cause: cause, probe: probe, probeAt: now.Add(firstProbeAfter), backoff: firstProbeAfter}
		f.parts[part] = known
		f.publish()
		if probe != nil {
			f.log.Warn("this worker is unfit, and takes no run that needs the part until it works again", zap.String("part", part), zap.Error(cause))
		}
	}
	known.met = now
	return &trouble{cause: cause, blame: blameWorker, part: part, onlyHandsOn: probe == nil}
}

// markLacking has runs that need the part go to other workers for a while. The worker stays fit.
func (f *fitness) markLacking(part string, cause error) *trouble {
	return f.markBroken(part, cause, nil)
}

// obstacle returns the trouble of the first of the parts that is bad, or nil.
func (f *fitness) obstacle(parts ...string) *trouble {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, part := range parts {
		if known := f.parts[part]; known != nil {
			return &trouble{cause: known.cause, blame: blameWorker, part: part, onlyHandsOn: known.probe == nil}
		}
	}
	return nil
}

// markWorking forgets what was wrong with the parts.
func (f *fitness) markWorking(parts ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, part := range parts {
		known := f.parts[part]
		if known == nil {
			continue
		}
		delete(f.parts, part)
		f.publish()
		if known.probe != nil {
			f.log.Info("this worker is fit again", zap.String("part", part))
		}
	}
}

// unfit lists the broken parts, by name.
func (f *fitness) unfit() []queue.Unfit {
	f.mu.Lock()
	defer f.mu.Unlock()
	unfit, _ := f.list()
	return unfit
}

func (f *fitness) list() (unfit []queue.Unfit, lacks []string) {
	for _, part := range slices.Sorted(maps.Keys(f.parts)) {
		if known := f.parts[part]; known.probe != nil {
			unfit = append(unfit, known.Unfit)
		} else {
			lacks = append(lacks, part)
		}
	}
	return unfit, lacks
}

func (f *fitness) publish() { f.health.SetUnfit(f.list()) }

// startProbes starts those that are due, and forgets the parts whose time is up.
func (f *fitness) startProbes(ctx context.Context, probes *sync.WaitGroup) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for part, known := range f.parts {
		switch {
		case known.probe == nil && time.Since(known.Since) > lackingFor,
			time.Since(known.met) > unneededFor && !slices.Contains(f.defaults, part):
			delete(f.parts, part)
			f.publish()
		case known.probe != nil && !known.probing && time.Now().After(known.probeAt):
			known.probing = true
			probes.Go(func() { f.probe(ctx, known) })
		}
	}
}

func (f *fitness) probe(ctx context.Context, known *badPart) {
	if runProbe(ctx, known.probe) == nil {
		f.markWorking(known.Part)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	known.backoff = min(2*known.backoff, longestProbeAfter)
	known.probing, known.probeAt = false, time.Now().Add(known.backoff)
}

func runProbe(ctx context.Context, probe func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return probe(ctx)
}

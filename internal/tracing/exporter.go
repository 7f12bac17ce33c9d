package tracing

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

const (
	// senders is how many requests may be under way for the runs that ended here. With several, a
	// trial is read before its batch removes it, even while the collector takes its time over others.
	senders = 4
	// requestBytes is the size at which a request is full. Collectors refuse those of a few times that.
	requestBytes = 1 << 20
	// closeTimeout is how long a process that ends goes on sending.
	closeTimeout = time.Second
	// storeTimeout limits a write to Redis that must be tried even while the process ends.
	storeTimeout = time.Second

	firstPause, longestPause = time.Second, 30 * time.Second
)

var errClosed = errors.New("it did not answer before this process had to end")

// Options are what an exporter needs of its process.
type Options struct {
	// Secrets are masked in all that is sent.
	Secrets []string
	// Providers gives the conventions' name for each of the settings' providers.
	Providers map[string]string
	// OwnRunsOnly is for a command that visits a fleet, whose other traces may belong to another collector.
	OwnRunsOnly bool

	// pollEvery and recheckAfter are for tests. The first is how often the list of owed traces is read, and the
	// second how often a run that is open is looked at, in case it ends without a worker.
	pollEvery, recheckAfter time.Duration
}

// Exporter sends the traces of a fleet's runs. Any number may work on one store.
type Exporter struct {
	cfg       *Config
	opt       Options
	store     *queue.Store
	collector *collector
	content   content
	log       *zap.Logger

	started, ended chan entry
	// Close ends accepting first, and working when its time is up.
	accepting, working context.Context
	stopAccepting      context.CancelFunc
	stopWorking        context.CancelCauseFunc
	loops              sync.WaitGroup

	mu sync.Mutex
	// pause is the wait after the last failure, or 0 if the collector answers. No request is sent before pausedUntil.
	pause       time.Duration
	pausedUntil time.Time
}

// Start returns an exporter, which works until it is closed.
func Start(store *queue.Store, cfg *Config, opt Options, log *zap.Logger) *Exporter {
	const backlog = 4096
	opt.pollEvery, opt.recheckAfter = cmp.Or(opt.pollEvery, 2*time.Second), cmp.Or(opt.recheckAfter, 15*time.Second)
	x := &Exporter{
		cfg: cfg, opt: opt, store: store, collector: newCollector(cfg), log: log,
		content: content{wanted: cfg.content, maxText: cfg.maxText, redactor: redact.New(opt.Secrets, true)},
		started: make(chan entry, backlog), ended: make(chan entry, backlog),
	}
	x.working, x.stopWorking = context.WithCancelCause(context.Background())
	x.accepting, x.stopAccepting = context.WithCancel(x.working)
	x.loops.Go(func() { x.consume(x.started, x.list) })
	for range senders {
		x.loops.Go(func() { x.consume(x.ended, x.sendEnded) })
	}
	if !opt.OwnRunsOnly {
		x.loops.Go(x.poll)
	}
	return x
}

// Close gives the last runs' traces a moment to be sent. The rest stay owed, for another exporter.
func (x *Exporter) Close() {
	x.stopAccepting()
	defer time.AfterFunc(closeTimeout, func() { x.stopWorking(errClosed) }).Stop()
	x.loops.Wait()
	x.stopWorking(errClosed)
	x.collector.http.CloseIdleConnections()
}

// RunStarted has the run's trace sent once it ends, wherever that happens. It never waits.
func (x *Exporter) RunStarted(run queue.Run) { x.offer(x.started, run) }

// RunEnded has the run's trace sent now. It never waits.
func (x *Exporter) RunEnded(run queue.Run) { x.offer(x.ended, run) }

// offer may drop the run if the channel is full, since either of a run's two notices leads to its trace.
func (x *Exporter) offer(to chan<- entry, run queue.Run) {
	// Every worker makes the same choice, from the 53 last bits of the trace's id.
	if position := binary.BigEndian.Uint64(traceID(run.ID)[8:]) >> 11; float64(position) >= x.cfg.share*(1<<53) {
		return
	}
	select {
	case to <- entryOf(run):
	default:
	}
}

// consume passes on the entries that have come, several at a time, until the exporter is closed and none is left.
func (x *Exporter) consume(from <-chan entry, handle func([]entry)) {
	for x.working.Err() == nil {
		var entries []entry
		select {
		case e := <-from:
			entries = append(entries, e)
		case <-x.accepting.Done():
		}
		for waiting := true; waiting && len(entries) < runsPerClaim; {
			select {
			case e := <-from:
				entries = append(entries, e)
			default:
				waiting = false
			}
		}
		if len(entries) == 0 {
			return
		}
		handle(entries)
	}
}

func (x *Exporter) list(entries []entry) {
	// The worker reports an outage of Redis, and each run's other notice may still list it.
	_ = owe(x.working, x.store.Redis(), entries, x.opt.recheckAfter)
}

func (x *Exporter) sendEnded(entries []entry) {
	if x.pauseLeft() > 0 {
		x.list(entries)
		return
	}
	x.export(entries)
}

// poll sends what is due: the traces that met an outage, and those of runs whose end no exporter saw.
func (x *Exporter) poll() {
	for {
		for x.pauseLeft() <= 0 && x.accepting.Err() == nil {
			if x.export(nil) == 0 {
				break
			}
		}
		if clock.Sleep(x.accepting, x.opt.pollEvery) != nil {
			return
		}
	}
}

// export sends the traces of those entries, or if there are none, of some that are due. It returns how many it claimed.
func (x *Exporter) export(entries []entry) int {
	const leaseSlack = 10 * time.Second
	c, err := claimOwed(x.working, x.store.Redis(), entries, x.cfg.timeout+leaseSlack)
	if err != nil || len(c.runs) == 0 {
		return 0
	}
	out := batch{exporter: x, claim: c}
	for _, run := range c.runs {
		if err = out.addRun(x.working, run); err != nil {
			break
		}
	}
	if err == nil {
		_ = out.flush(x.working) // After a failure the runs stay owed.
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	_ = c.release(ctx) // If this fails, the claim runs out and the spans are sent again.
	return len(c.runs)
}

// batch gathers the spans of a claim's runs into requests.
type batch struct {
	exporter *Exporter
	claim    *claim
	spans    []*tracepb.Span
	size     int
	// onSent marks the runs whose last spans are among those that wait.
	onSent []func()
}

// addRun returns an error only if the collector takes no more.
func (b *batch) addRun(ctx context.Context, c *claimed) error {
	x := b.exporter
	run, events, err := x.read(ctx, c)
	switch {
	case errors.Is(err, queue.ErrNotFound):
		c.next = notOwed
		return nil
	case err != nil:
		if ctx.Err() == nil {
			x.log.Warn("a run's trace waits, since the run cannot be read", zap.String("run", c.run), zap.Error(err))
		}
		c.next = longestPause
		return nil
	}
	for _, span := range spansOf(run, events, c.sent, x.content, x.opt.Providers) {
		if b.size >= requestBytes {
			if err := b.flush(ctx); err != nil {
				return err
			}
		}
		b.spans, b.size = append(b.spans, span), b.size+proto.Size(span)
	}
	ended := endedOpenings(run)
	if c.opening >= ended {
		c.next = x.opt.recheckAfter
	}
	b.onSent = append(b.onSent, func() {
		c.sent = ended
		if c.opening < ended {
			c.next = notOwed
		}
	})
	return nil
}

// read returns a run, with its journal if it has an ending that is not sent. The journal is read
// after the run, so that it has all that came before that ending.
func (x *Exporter) read(ctx context.Context, c *claimed) (queue.Run, []transcript.Event, error) {
	run, err := x.store.Get(ctx, c.run)
	if err != nil || endedOpenings(run) <= c.sent {
		return run, nil, err
	}
	entries, err := x.store.Journal(ctx, c.run, 0)
	if err != nil {
		return run, nil, err
	}
	events, err := transcript.DecodeAll(entries)
	return run, events, err
}

func (b *batch) flush(ctx context.Context) error {
	if len(b.spans) > 0 {
		if err := cmp.Or(b.claim.renew(ctx), ctx.Err()); err != nil {
			return err
		}
		if err := b.exporter.send(ctx, b.spans); err != nil {
			return err
		}
	}
	for _, mark := range b.onSent {
		mark()
	}
	b.spans, b.size, b.onSent = nil, 0, nil
	return nil
}

// send returns an error if the spans are to be sent again. It logs the start and the end of an outage.
func (x *Exporter) send(ctx context.Context, spans []*tracepb.Span) error {
	asked, err := x.collector.send(ctx, spans)
	if errors.Is(err, errRefused) {
		x.log.Warn("spans were dropped: see the collector's log", zap.Int("spans", len(spans)), zap.Error(err))
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case err == nil && x.pause > 0:
		x.log.Info("the collector takes traces again")
	case err != nil && x.pause == 0:
		x.log.Warn("traces wait until the collector takes them: check OTEL_EXPORTER_OTLP_ENDPOINT", zap.Error(err))
	}
	if err == nil {
		x.pause, x.pausedUntil = 0, time.Time{}
	} else if time.Now().After(x.pausedUntil) {
		x.pause = min(max(2*x.pause, firstPause, asked), longestPause)
		x.pausedUntil = time.Now().Add(x.pause)
	}
	return err
}

func (x *Exporter) pauseLeft() time.Duration {
	x.mu.Lock()
	defer x.mu.Unlock()
	return time.Until(x.pausedUntil)
}

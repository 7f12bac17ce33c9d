package worker

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/checkpoint"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/model/limit"
	"github.com/drover-fleet/drover/internal/repo"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/queue"
)

// defaultLease is how long a silent worker keeps its share of a provider's limits.
// It equals the queue's default lease on a run.
const defaultLease = 5 * time.Second

// Worker takes runs from the queue and works on them until it is stopped.
type Worker struct {
	cfg         Config
	store       *queue.Store
	consumer    *queue.Consumer
	models      *model.Models
	fallbacks   []*model.Client
	limiter     *limit.Limiter
	health      *queue.Health
	fitness     *fitness
	outages     *outageWatch
	profiles    *profile.Store
	redactor    *redact.Redactor
	checkpoints *checkpoint.Store
	mirrors     *repo.Mirrors
	log         *zap.Logger
	// backgroundInterval is the constant of that name, which tests shorten.
	backgroundInterval time.Duration

	// A drain ends these three in order. After accepting, a run starts no new call.
	// After working, its calls are interrupted. After writing, it can no longer
	// write to Redis.
	accepting, working, writing context.Context
	stopAccepting               context.CancelFunc
	stopWorking, stopWriting    context.CancelCauseFunc
	// draining is closed when accepting ends.
	draining <-chan struct{}

	drainOnce, shutdownOnce sync.Once
	drainErr                error
	// attempts counts those under way.
	attempts atomic.Int64
	// interrupted counts the attempts that the drain could not wait for.
	interrupted atomic.Int64

	sweepers sync.WaitGroup
}

// Start returns a worker that has begun to take runs. ctx limits only the start:
// stop the worker with [Worker.Drain] or [Worker.Shutdown].
func Start(ctx context.Context, store *queue.Store, cfg Config, log *zap.Logger) (*Worker, error) {
	if err := cfg.prepare(log); err != nil {
		return nil, err
	}
	models, err := model.NewWith(cfg.Models, model.Overrides{HTTP: cfg.HTTPClient, Custom: asCustom(cfg.Model)}, log)
	if err != nil {
		return nil, err
	}
	fallbacks, err := fallbackClients(models, cfg.Fallbacks)
	if err != nil {
		return nil, err
	}
	w := &Worker{
		fallbacks: fallbacks,
		cfg:       cfg,
		store:     store,
		models:    models,
		profiles:  profile.NewStore(store.Redis()),
		redactor:  redact.New(cfg.secrets(), !cfg.ShowKeys),
		log:       log,

		backgroundInterval: backgroundInterval,

		checkpoints: checkpoint.NewStore(store.Blobs(), checkpoint.Config{MaxBytes: cfg.MaxCheckpointBytes, Secrets: cfg.secrets()}),
	}
	w.mirrors = repo.NewMirrors(cfg.Repos, cfg.Backends["local"] != nil, store.Blobs(), w.checkpoints, cfg.secrets())
	limits := limit.Config{Providers: map[string]Limits{}, Lease: cmp.Or(cfg.Lease, defaultLease)}
	for _, name := range models.Providers() {
		limits.Providers[name] = cfg.Limits[name]
	}
	w.limiter = limit.Start(store.Redis(), limits)
	w.accepting, w.stopAccepting = context.WithCancel(context.Background())
	w.draining = w.accepting.Done()
	w.writing, w.stopWriting = context.WithCancelCause(context.Background())
	w.working, w.stopWorking = context.WithCancelCause(w.writing)
	w.watchHealth()
	w.consumer, err = store.Consume(ctx, w.cfg.ConsumerConfig, w.runAttempt)
	if err != nil {
		w.stopWriting(err)
		w.limiter.Close()
		return nil, err
	}
	for name, backend := range cfg.Backends {
		w.sweepers.Go(func() { w.sweepUntilDrain(name, backend) })
	}
	w.sweepers.Go(func() { w.closeAbandonedUntilDrain(w.consumer.Host()) })
	w.sweepers.Go(w.probeUntilStopped)
	return w, nil
}

// ID is the worker's name in its runs and in the list of workers.
func (w *Worker) ID() string { return w.consumer.ID() }

// PrivateQueue names the queue that Config.Private adds. It is plumbing for commands
// that bring their own worker, such as "drover run".
func (w *Worker) PrivateQueue() string { return w.consumer.PrivateQueue() }

package batch

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover-fleet/drover/blob"
	"github.com/drover-fleet/drover/internal/batch/dataset"
	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/batch/trajectory"
	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
)

const (
	// keptRuns finished runs stay in the store, for 'drover runs' to show.
	keptRuns = 100
	stopPoll = 200 * time.Millisecond
)

// ErrStopped means that another command asked the batch to stop.
var ErrStopped = errors.New("the batch was cancelled")

// EndsOpenTrials reports whether a batch that stopped for this reason has no use for the trials in flight.
func EndsOpenTrials(err error) bool {
	return errors.Is(err, ErrStopped) || errors.Is(err, ErrProfileChanged)
}

// WindowFor returns twice a fleet's slots, so that no worker waits for its next trial, but no less than least.
func WindowFor(slots, least int) int { return max(2*slots, least) }

// Output is where a batch's finished trials are kept.
type Output interface {
	// Done reports whether the trial needs no more work.
	Done(results.Trial) bool
	// Add returns once the trial is safe. It is called concurrently.
	Add(results.Entry) error
}

// Pace says how the trials are run. None of it bears on a score.
type Pace struct {
	Queue string `json:"queue"`
	// Window is how many trials are in flight at once.
	Window int `json:"window"`
	// Retries is how often a trial is tried again after a fault that is not the agent's.
	Retries int `json:"retries"`
	// Budget is for all trials together, those of earlier commands included.
	Budget queue.Budget `json:"budget"`
}

// Config says where and how a plan is carried out.
type Config struct {
	Fleet Fleet
	// Batch is its id, and Before counts the trials that Out has.
	Batch  string
	Out    Output
	Before results.Counts
	Pace
	// Profile is the job's, as it was when the batch began.
	Profile profile.Profile
	Tools   []trajectory.KnownTool
	// Foreground says that a command waits for the runs. Patience is for those whose job has none, such as a judge's.
	Foreground bool
	Patience   *queue.Duration

	// OnResult is called for each trial once it is saved. OnOutage is called when the
	// batch starts to wait for the store. Both are called concurrently.
	OnResult func(results.Result)
	OnOutage func(error)
}

type runner struct {
	Config
	plan  *Plan
	files sharedFiles
	// withinBudget ends when the budget is spent. leftTrials says that a trial is unfinished for that reason.
	withinBudget context.Context
	leftTrials   atomic.Bool

	mu sync.Mutex
	// kept are the finished runs that are still in the store, the oldest first.
	kept       []string
	lastOutage time.Time
}

func newRunner(p *Plan, cfg Config) *runner {
	return &runner{Config: cfg, plan: p, withinBudget: context.Background(), files: sharedFiles{fleet: cfg.Fleet, batch: cfg.Batch, users: map[string]int{}}}
}

// Run finishes every trial that is not yet in the output. If it returns
// early, the trials in flight stay in the store.
func (p *Plan) Run(ctx context.Context, cfg Config) error {
	r := newRunner(p, cfg)
	return r.run(ctx, func(ctx context.Context, start starter) error {
		return p.EachRow(ctx, func(row dataset.Row) error { return r.startRow(ctx, row, start) })
	})
}

// A starter waits for room in the window, and has the work of one trial done there.
type starter func(work func() error) error

// A feed starts each trial that is to be done.
type feed func(context.Context, starter) error

func (r *runner) startRow(ctx context.Context, row dataset.Row, start starter) error {
	if r.plan.Agent == Oracle {
		row = r.plan.withSolution(row)
	}
	job := sync.OnceValues(func() (queue.Job, attachments) { return r.plan.job(r.Batch, row) })
	for sample := range r.plan.Samples {
		t := &trial{runner: r, Trial: results.Trial{ID: row.ID, Sample: sample}, row: row}
		if r.Out.Done(t.Trial) {
			continue
		}
		t.job, t.attachments = job()
		t.job.CheckReadsAnswer = row.CheckMentions(answerVariable)
		if err := start(func() error { return t.complete(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

// run is inWindow, within the batch's budget.
func (r *runner) run(ctx context.Context, trials feed) error {
	if err := r.openAccount(ctx); err != nil {
		return err
	}
	watching, stop := context.WithCancel(ctx)
	withinBudget, exhaust := context.WithCancel(context.Background())
	defer exhaust()
	r.withinBudget = withinBudget
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	watcher.Go(func() { r.watchBudget(watching, exhaust) })
	return r.inWindow(ctx, trials)
}

func (r *runner) inWindow(ctx context.Context, trials feed) error {
	window, running := errgroup.WithContext(ctx)
	window.SetLimit(r.Window)
	readErr := trials(running, func(work func() error) error {
		if r.withinBudget.Err() != nil {
			return ErrBudgetSpent
		}
		window.Go(func() error {
			err := work()
			// The other trials may still end within the budget.
			if errors.Is(err, ErrBudgetSpent) {
				r.leftTrials.Store(true)
				return nil
			}
			return err
		})
		return context.Cause(running)
	})
	// Even if the dataset could not be read to its end, the trials in flight are waited for and saved.
	if err := window.Wait(); err != nil || readErr != nil {
		return cmp.Or(context.Cause(ctx), err, readErr)
	}
	if r.leftTrials.Load() {
		return ErrBudgetSpent
	}
	return nil
}

// retire takes runs whose results are on disk, and removes older ones from the store.
func (r *runner) retire(ctx context.Context, ids []string) {
	r.mu.Lock()
	r.kept = append(r.kept, ids...)
	r.mu.Unlock()
	r.trim(ctx, keptRuns)
}

func (r *runner) trim(ctx context.Context, keep int) {
	r.mu.Lock()
	old := r.kept[:max(0, len(r.kept)-keep)]
	r.kept = r.kept[len(old):]
	r.mu.Unlock()
	if len(old) > 0 {
		_ = r.Fleet.RemoveTrials(ctx, r.Batch, old) // If this fails, retention removes them.
	}
}

// retry repeats a call to the store for as long as the store is unreachable or full.
func (r *runner) retry(ctx context.Context, call func() error) error {
	for {
		err := call()
		if err == nil || isPermanent(err) {
			return err
		}
		if errors.Is(err, queue.ErrFull) {
			r.trim(ctx, 0)
		}
		if ctx.Err() == nil && r.isNewOutage() {
			r.OnOutage(err)
		}
		if err := clock.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// isPermanent reports whether the same call would fail again, however long we wait.
func isPermanent(err error) bool {
	var refusal interface{ Permanent() bool }
	unreadable := errors.Is(err, queue.ErrWrongBlobStore) || errors.Is(err, queue.ErrDamagedBlob) || errors.Is(err, blob.ErrNotFound)
	return unreadable || errors.Is(err, queue.ErrInvalidJob) || errors.Is(err, queue.ErrNotFound) || errors.Is(err, profile.ErrNotFound) || errors.Is(err, protocol.ErrNotFound) ||
		errors.Is(err, queue.ErrForbidden) || errors.As(err, &refusal) && refusal.Permanent()
}

func (r *runner) isNewOutage() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.lastOutage
	r.lastOutage = time.Now()
	return r.lastOutage.Sub(last) > time.Minute
}

package queue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/host/process"
)

const (
	defaultLease = 5 * time.Second
	minLease     = 500 * time.Millisecond
	maxWeight    = 1000
)

// ConsumerConfig says which runs a consumer takes.
type ConsumerConfig struct {
	// Queues gives each queue its weight: its share of the free slots while
	// others have a backlog too. No name may start with "private.".
	Queues map[string]int
	// Private adds a queue that only this consumer serves. When the consumer
	// is gone, those of the default queue adopt its runs.
	Private bool
	// Concurrency is how many runs the consumer holds at once.
	Concurrency int
	// Lease is how long a silent consumer keeps its runs. Default: 5 seconds.
	Lease time.Duration
	// DailyBudget is the whole fleet's, for a day of UTC. Once that is spent, the
	// consumer leaves the runs that need a model waiting.
	DailyBudget Budget
	// Host names the machine. A run goes first to the consumers of the host that has its files.
	// Default: the host name.
	Host string
	// Toolsets is shown in Workers.
	//
	// Plumbing: a worker overwrites it with the names in its registry.
	Toolsets []string
	// HarnessNames is shown in Workers.
	//
	// Plumbing: a worker overwrites it with the names of its own.
	HarnessNames []string
	// Health may be nil.
	//
	// Plumbing: a worker overwrites it with its own.
	Health *Health
}

func (cfg ConsumerConfig) validate() error {
	switch {
	case cfg.Concurrency < 1:
		return fmt.Errorf("concurrency is %d: it must be 1 or more", cfg.Concurrency)
	case cfg.Lease < minLease:
		return fmt.Errorf("the lease is %s: it must be at least %s", cfg.Lease, minLease)
	case len(cfg.Queues) == 0 && !cfg.Private:
		return errors.New("no queue to serve: name at least one")
	}
	for name, weight := range cfg.Queues {
		if err := CheckQueueName(name); err != nil {
			return err
		}
		if weight < 1 || weight > maxWeight {
			return fmt.Errorf("queue %s has weight %d: it must be from 1 to %d", name, weight, maxWeight)
		}
	}
	return cfg.DailyBudget.checkBudget()
}

// Consumer claims runs for one worker, keeps their leases alive, and takes its
// part in finding the runs that other workers have dropped.
//
// Plumbing: the worker package is built on it.
type Consumer struct {
	id  string
	cfg ConsumerConfig
	// queues and features are in the form that the scripts take.
	queues   []any
	features string
	store    *Store
	work     func(*Lease)
	log      *zap.Logger
	outage   outage
	started  time.Time

	slots *slots
	pacer pacer
	hook  *dequeueHook
	tasks *asynq.Server
	// Renewals have a client of their own, so that they never wait for a connection
	// behind long reads, as after a takeover of many runs.
	tasksClient, renewalClient *redis.Client

	mu     sync.Mutex
	leases map[string]*Lease // by name

	// claiming ends at Stop, and alive at Close.
	claiming, alive         context.Context
	stopClaiming, stopLoops context.CancelFunc
	resumer, working, loops sync.WaitGroup
}

// Consume starts a consumer, which calls work in a goroutine of its own for each
// run that it claims. A run that work neither finishes nor releases is taken
// over when its lease runs out.
//
// The consumer migrates the store first. While that has to wait, Consume returns a
// consumer that claims nothing and is not listed in Workers. With a private queue it
// returns an ErrNotMigrated instead, since its caller is about to submit a run.
//
// Plumbing: to run agents, use the worker package.
func (s *Store) Consume(ctx context.Context, cfg ConsumerConfig, work func(*Lease)) (*Consumer, error) {
	setDefault(&cfg.Lease, defaultLease)
	hostname, _ := os.Hostname() // Machines without a name count as one.
	setDefault(&cfg.Host, hostname)
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	if err := s.CheckAccess(ctx); err != nil {
		return nil, err
	}
	c := s.newConsumer(cfg, work)
	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (s *Store) newConsumer(cfg ConsumerConfig, work func(*Lease)) *Consumer {
	c := &Consumer{
		id: process.NewID(), cfg: cfg, features: featureList(s.features), store: s, work: work, started: time.Now().UTC(),
		slots: newSlots(), tasksClient: s.dialer.client(), renewalClient: s.dialer.client(), leases: map[string]*Lease{},
	}
	c.log = s.log.With(zap.String("worker", c.id))
	c.outage.log = c.log
	setDefault(&c.cfg.Health, &Health{})
	c.cfg.Health.consumer = c
	c.alive, c.stopLoops = context.WithCancel(context.Background())
	c.claiming, c.stopClaiming = context.WithCancel(c.alive)
	if cfg.Private {
		c.cfg.Queues = map[string]int{c.PrivateQueue(): 1}
		maps.Copy(c.cfg.Queues, cfg.Queues)
		s.privateQueues.Store(c.PrivateQueue(), true)
	}
	for _, name := range slices.Sorted(maps.Keys(c.cfg.Queues)) {
		c.queues = append(c.queues, name)
	}
	c.hook = newDequeueHook(c)
	c.tasksClient.AddHook(c.hook)
	c.tasks = asynq.NewServerFromRedisClient(c.tasksClient, asynq.Config{
		// A task lasts only as long as its claim, and with one at a time asynq
		// needs only one reserved slot.
		Concurrency:       1,
		Queues:            c.cfg.Queues,
		TaskCheckInterval: time.Microsecond, // the hook does the waiting
		RetryDelayFunc:    func(int, error, *asynq.Task) time.Duration { return 0 },
		// We use neither delayed nor retained tasks.
		DelayedTaskCheckInterval: time.Minute,
		JanitorInterval:          time.Hour,
		Logger:                   asynqLog{c.log.Sugar()},
		LogLevel:                 asynq.WarnLevel,
	})
	return c
}

// start starts both claimers. They wait for slots, which only join gives them.
func (c *Consumer) start(ctx context.Context) error {
	c.resumer.Go(c.resumeRuns)
	if err := c.tasks.Start(asynq.HandlerFunc(c.claimTask)); err != nil {
		return fmt.Errorf("start taking tasks: %w", err)
	}
	if err := c.hook.awaitFirstDequeue(ctx); err != nil {
		return err
	}
	err := c.store.TryMigrate(ctx)
	if errors.Is(err, ErrNotMigrated) && !c.cfg.Private {
		c.loops.Go(c.joinAfterMigration)
		return nil
	}
	if err != nil {
		return err
	}
	if err := c.register(ctx); err != nil {
		return err
	}
	c.join()
	return nil
}

func (c *Consumer) joinAfterMigration() {
	switch err := c.store.Migrate(c.claiming); {
	case err == nil:
		c.join() // its first renewal registers it
	case c.claiming.Err() == nil:
		c.log.Error("this worker takes no work", zap.Error(err))
	}
}

// join makes the consumer a working member of the fleet.
func (c *Consumer) join() {
	// A worker that starts during an outage must not add its requests to it. If this fails, the reaper's round repeats it.
	_ = c.tendTrouble(c.alive)
	c.loops.Go(func() { c.listen(c.alive) })
	c.loops.Go(func() { c.every(c.alive, c.heartbeat(), c.renew) })
	c.loops.Go(func() { c.every(c.alive, c.heartbeat(), c.reap) })
	c.loops.Go(func() { c.every(c.alive, c.heartbeat(), c.store.checkIdentity) })
	c.loops.Go(func() { c.every(c.alive, min(c.store.retention, expireEvery), c.tidy) })
	c.slots.add(c.cfg.Concurrency)
}

// ID names the consumer in the runs that it holds.
func (c *Consumer) ID() string { return c.id }

// Host names the consumer's machine.
func (c *Consumer) Host() string { return c.cfg.Host }

// PrivateQueue names the queue that ConsumerConfig.Private adds.
func (c *Consumer) PrivateQueue() string { return privatePrefix + c.id }

// Stop makes the consumer claim nothing more. Its leases are still renewed.
func (c *Consumer) Stop() {
	c.slots.close()
	c.stopClaiming()
	c.tasks.Stop()
	c.resumer.Wait()
}

// Close stops the consumer, waits for the work on each run to return, and removes
// the consumer from the list of workers.
func (c *Consumer) Close() {
	c.Stop()
	c.tasks.Shutdown()
	c.working.Wait()
	c.stopLoops()
	c.loops.Wait()
	c.unregister()
	c.store.privateQueues.Delete(c.PrivateQueue())
	_ = c.tasksClient.Close()
	_ = c.renewalClient.Close()
}

// heartbeat is the time between renewals, and between the reaper's rounds.
func (c *Consumer) heartbeat() time.Duration { return c.cfg.Lease / 5 }

// asynqLog lowers asynq's messages to the debug level. They are about tasks, whose
// loss is harmless, and the consumer reports an outage itself.
type asynqLog struct{ *zap.SugaredLogger }

func (l asynqLog) Warn(args ...any)  { l.Debug(args...) }
func (l asynqLog) Error(args ...any) { l.Debug(args...) }

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
)

var (
	chaosSeed   = flag.Uint64("chaos.seed", 1, "decides the faults, their victims and their lengths")
	chaosFaults = flag.Int("chaos.faults", 12, "how many faults to cause; workloads grow with it")
)

const chaosLease = 2 * time.Second

// A workload is work that must be neither lost nor repeated, whatever faults occur.
type workload interface {
	// reply gives the model's response, if the conversation belongs to this workload.
	reply(context.Context, modeltest.Request) (modeltest.Response, bool)
	// feed gives the fleet more work. It is called before each fault, while
	// Redis is up, and first with round 0.
	feed(c *chaos, round int)
	// check waits for the work to end, and then compares it with what was asked.
	check(c *chaos)
	// needs says which faults the work is there to meet.
	needs() faultNeeds
}

// faultNeeds are what a workload asks for beyond the faults that all get.
type faultNeeds struct {
	// aimed has the first fault hit a worker in the middle of a run, whose request is never answered.
	// Faults at random may all meet idle workers, as they do while the provider is down.
	aimed bool
	// ownDisks makes each node a host of its own, whose disk may be lost.
	ownDisks bool
}

// chaos is a fleet in which the test causes faults.
type chaos struct {
	*fleet
	faultNeeds
	random *rand.Rand
	nodes  []*node
	// hosts holds each node's machine.
	hosts []*home
	// started holds every process that a node has had.
	started []*process
	// modelDown is the response to every request during an outage of the provider.
	modelDown atomic.Pointer[modeltest.Response]
	// refusedKeys holds those that the provider does not take at present.
	refusedKeys sync.Map
	// repairs end the faults that last a while.
	repairs []repair
}

type repair struct {
	at time.Time
	do func()
}

func TestChaosLosesNoRunAndRepeatsNoWork(t *testing.T) {
	runChaos(t, []string{"worker", "worker", "worker"}, newRunsWorkload())
}

// runChaos starts a node for each role, and causes faults while the work goes on.
func runChaos(t *testing.T, roles []string, work workload) {
	t.Parallel()
	c := &chaos{faultNeeds: work.needs(), random: rand.New(rand.NewPCG(*chaosSeed, 0))}
	var heldKey atomic.Pointer[string]
	c.fleet = newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		key := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
		if c.aimed && req.Step == stepsPerRun-1 && heldKey.CompareAndSwap(nil, &key) {
			<-ctx.Done()
			return modeltest.Fail(http.StatusBadGateway, "the worker is gone")
		}
		_, refused := c.refusedKeys.Load(key)
		switch down := c.modelDown.Load(); {
		case refused:
			return modeltest.Fail(http.StatusUnauthorized, "this key is revoked")
		case down != nil:
			return *down
		case isProbe(req):
			return modeltest.Say("OK")
		}
		if response, ok := work.reply(ctx, req); ok {
			return response
		}
		return modeltest.Fail(400, "a conversation that no one started")
	}, "--appendfsync", "always")
	for _, role := range roles {
		c.addNode(role)
	}

	caused := map[string]int{}
	var remaining []fault
	for round := range *chaosFaults {
		work.feed(c, round)
		c.pass(c.between(100*time.Millisecond, 700*time.Millisecond))
		if c.aimed && round == 0 {
			testenv.Eventually(t, "a run is under way", func() bool { return heldKey.Load() != nil })
			busy := slices.IndexFunc(c.nodes, func(n *node) bool { return n.key == *heldKey.Load() })
			c.loss().cause(c, c.nodes[busy])
			caused[c.loss().name]++
			continue
		}
		if len(remaining) == 0 {
			remaining = c.faults()
			c.random.Shuffle(len(remaining), func(i, j int) { remaining[i], remaining[j] = remaining[j], remaining[i] })
		}
		remaining[0].cause(c, c.victim())
		caused[remaining[0].name]++
		remaining = remaining[1:]
	}
	for len(c.repairs) > 0 {
		c.pass(50 * time.Millisecond)
	}
	c.supervise()
	t.Logf("seed %d, %d faults: %v", *chaosSeed, *chaosFaults, caused)

	work.check(c)
	c.checkNothingIsLeft()
}

func (c *chaos) between(least, most time.Duration) time.Duration {
	return least + time.Duration(c.random.Int64N(int64(most-least)))
}

// pass waits, and meanwhile makes the repairs that become due.
func (c *chaos) pass(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		c.repairs = slices.DeleteFunc(c.repairs, func(r repair) bool {
			due := time.Now().After(r.at)
			if due {
				r.do()
			}
			return due
		})
		c.supervise()
	}
}

// victim picks a node that has no fault at present.
func (c *chaos) victim() *node {
	n := c.nodes[c.random.IntN(len(c.nodes))]
	for n.faulty {
		c.pass(50 * time.Millisecond)
	}
	return n
}

// await waits until left returns 0. It fails only if the work stops making progress.
func (c *chaos) await(what string, left func() int) {
	c.t.Helper()
	for before := left(); before > 0; {
		testenv.Eventually(c.t, fmt.Sprintf("one more of %d %s has ended", before, what), func() bool {
			c.pass(50 * time.Millisecond)
			now := left()
			progressed := now < before
			before = now
			return progressed
		})
	}
}

func (c *chaos) checkNothingIsLeft() {
	for _, p := range c.started {
		if p.alive() {
			p.stop()
		}
	}
	// A new worker sweeps as it starts, so the test need not wait for the others' interval.
	for _, host := range slices.Compact(c.hosts) {
		last := host.worker()
		testenv.Eventually(c.t, "every sandbox is removed", func() bool {
			left, _ := filepath.Glob(filepath.Join(host.dir, "sandboxes", "*", "*"))
			return len(left) == 0
		})
		last.stop()
	}
	if left := c.processes(); len(left) > 0 {
		c.t.Errorf("%d processes are left over: %v", len(left), left)
	}
}

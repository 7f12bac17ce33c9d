package bench

import (
	"bytes"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

var (
	runsAtOnce = flag.Int("at-once", 10_000, "how many runs BenchmarkTenThousand holds")
	modelCall  = flag.Duration("model-call", 120*time.Second, "how long each of their model calls takes")
)

// BenchmarkTenThousand fills four workers with runs of three steps. Once each run has had its first
// command and waits for the model again, it kills one worker, with a fifth standing by.
func BenchmarkTenThousand(b *testing.B) {
	const workers, commands = 4, 2
	each := *runsAtOnce / workers
	runs, f := each*workers, newFleet(b, "everysec")
	var asked [commands + 1]atomic.Int64 // These count the requests of each step.
	// For each run, these are the number of its requests, and the time of its latest.
	requests, lastAsked := make([]atomic.Int64, runs), make([]atomic.Int64, runs)
	f.model.watch(func(body []byte, results int) {
		_, rest, _ := bytes.Cut(body, []byte("This is run "))
		number, _, _ := bytes.Cut(rest, []byte("."))
		i, _ := strconv.Atoi(string(number))
		requests[i].Add(1)
		lastAsked[i].Store(time.Now().UnixNano())
		asked[results].Add(1)
		time.Sleep(*modelCall)
	})
	await := func(what string, holds func() bool) {
		for deadline := time.Now().Add(5**modelCall + 5*time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
			if f.count(queue.Failed) > 0 {
				f.awaitSucceeded(runs) // This says why.
			}
			if time.Now().After(deadline) {
				b.Fatalf("timed out waiting until %s", what)
			}
		}
	}
	var fleet []process
	for range workers {
		fleet = append(fleet, f.start("worker", "--concurrency", strconv.Itoa(each)))
	}
	resident := func() (sum float64) {
		for _, worker := range fleet {
			sum += worker.resident()
		}
		return sum
	}
	idle, began := resident(), time.Now()

	ids := make([]string, runs)
	inParallel(b, runs, 32, func(i int) {
		ids[i] = f.submit(queue.Job{Prompt: fmt.Sprintf("%s This is run %d.", task(commands), i)})
	})
	await("each run asks the model", func() bool { return asked[0].Load() >= int64(runs) })
	size := fmt.Sprintf("%d runs at once, with a model call of %s: ", runs, *modelCall)
	state(size+"from the first submission until all wait for the model", "s", time.Since(began).Seconds(), target{})
	await("each run has had a command", func() bool { return asked[1].Load() >= int64(runs) })
	if running := f.count(queue.Running); running != runs {
		b.Fatalf("%d runs are running, want %d", running, runs)
	}
	state("… memory for each, its processes included", "MB", (resident()-idle+f.shellMemory())/float64(runs), target{})
	state("… open files of a worker, for each", "", float64(fleet[0].openFiles(b))/float64(each), target{})
	state("… Redis's memory", "MB", f.redis("used_memory")/1e6, target{})
	state("… Redis's clients", "", f.redis("connected_clients"), target{})
	cpu, waited := f.redisCPU(), *modelCall/8
	time.Sleep(waited)
	state("… Redis's main thread while they wait", "%", 100*(f.redisCPU()-cpu).Seconds()/waited.Seconds(), target{})

	// The victim is the worker that started first.
	victim := slices.MinFunc(testenv.Must(f.store.Workers(b.Context()))(b), func(x, y queue.Worker) int { return x.StartedAt.Compare(y.StartedAt) }).ID
	holders := f.field(ids, "worker")
	var held []string
	for i, id := range ids {
		if holders[i] == victim {
			held = append(held, id)
		}
	}
	f.start("worker", "--concurrency", strconv.Itoa(each))
	testenv.NoError(b, syscall.Kill(int(fleet[0]), syscall.SIGKILL))
	killed := time.Now()
	await("its runs are claimed again", func() bool {
		time.Sleep(200 * time.Millisecond) // Asking takes some of the machine too.
		return f.count(queue.Running) == runs && !slices.Contains(f.field(held, "worker"), victim)
	})
	state(fmt.Sprintf("… from `kill -9` of a worker until its %d runs are claimed again", len(held)), "s", time.Since(killed).Seconds(), atMost(30, "30 s"))
	await("they ask the model again", func() bool {
		for i := range ids {
			if holders[i] == victim && lastAsked[i].Load() < killed.UnixNano() {
				return false
			}
		}
		return true
	})
	state("… and until each has asked the model again", "s", time.Since(killed).Seconds(), target{})

	await("all have succeeded", func() bool { return f.count(queue.Succeeded) == runs })
	lost, repeated := -len(held), int64(0)
	for i, token := range f.field(ids, "token") {
		lost += testenv.Must(strconv.Atoi(token))(b) - 1 // The token counts a run's attempts.
		if holders[i] != victim {
			repeated += requests[i].Load() - (commands + 1)
		}
	}
	state("… leases lost, but for that worker's", "", float64(lost), atMost(0, "0"))
	state("… model calls made twice, but for that worker's", "", float64(repeated), target{})
	state("… from the first submission until all have succeeded", "s", time.Since(began).Seconds(), target{})
}

// field returns one field of each run's record.
func (f *fleet) field(ids []string, name string) []string {
	pipe := f.store.Redis().Pipeline()
	values := make([]string, len(ids))
	for _, id := range ids {
		pipe.HGet(f.tb.Context(), "drover:run:"+id, name)
	}
	for i, reply := range testenv.Must(pipe.Exec(f.tb.Context()))(f.tb) {
		values[i] = reply.(interface{ Val() string }).Val()
	}
	return values
}

package bench

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/drover-fleet/drover/queue"
)

func BenchmarkThroughput(b *testing.B) {
	const rounds, runs, atOnce = 5, 400, 16
	eachFsync(b, atLeast(0.5, "0.5×"), func(b *testing.B, fsync string, t target) {
		f := newFleet(b, fsync)
		f.start("worker", "--concurrency", strconv.Itoa(atOnce))
		bare := newBareLoop(b, f.model)
		var own, baseline []time.Duration
		for range rounds {
			own = append(own, timed(func() { f.runAll(runs, queue.Job{Prompt: task(2)}) }))
			baseline = append(baseline, timed(func() { inParallel(b, runs, atOnce, func(int) { bare.run(b.Context(), task(2)) }) }))
		}
		compare(label("Three-step runs a second", fsync), "", runs*1000/medianMs(own), runs*1000/medianMs(baseline), t)
	})
}

func BenchmarkWaitingRuns(b *testing.B) {
	const runs = 1000
	f := newFleet(b, "everysec")
	worker := f.start("worker", "--concurrency", strconv.Itoa(runs))
	f.run(queue.Job{Prompt: task(1)})
	before := worker.resident()

	var waiting sync.WaitGroup
	waiting.Add(runs)
	answer := make(chan struct{})
	f.model.watch(func(_ []byte, results int) {
		if results == 1 {
			waiting.Done()
			<-answer
		}
	})
	inParallel(b, runs, 4, func(int) { f.submit(queue.Job{Prompt: task(1)}) })
	waiting.Wait()
	state("Memory for each of 1,000 waiting `local` runs, its processes included", "MB", (worker.resident()-before+f.shellMemory())/runs, atMost(0.3, "0.3 MB"))
	state("… and their processes", "", float64(len(f.shells())), target{})
	state("… and Redis commands a second for each", "", f.idleCommands()/runs, target{})
	close(answer)
	f.awaitSucceeded(runs + 1)
}

func BenchmarkFirstRequest(b *testing.B) {
	const hermesBytes = 17_370
	f := newFleet(b, "everysec")
	f.start("worker")
	size := make(chan int, 1)
	f.model.watch(func(body []byte, _ int) { size <- len(body) })
	f.run(queue.Job{Prompt: task(0), Toolsets: []string{"terminal", "file"}})
	compare("First model request with `terminal,file`", "bytes", float64(<-size), hermesBytes, atMost(1.0/3, "1/3"))
}

func BenchmarkIdle(b *testing.B) {
	f := newFleet(b, "everysec")
	f.start("up")
	state("Redis commands a second, idle `drover up`", "", f.idleCommands(), atMost(50, "50"))
}

func BenchmarkRedisCost(b *testing.B) {
	const runs, steps = 200, 20
	eachFsync(b, atMost(1.5, "1.5×"), func(b *testing.B, fsync string, t target) {
		f := newFleet(b, fsync)
		f.start("worker")
		job := queue.Job{Prompt: task(steps - 1)}
		transcript := len(f.output("runs", "logs", f.run(job).ID, "--json"))
		memory, cpu := f.redisData(), f.redisCPU()
		f.runAll(runs, job)
		if fsync == "everysec" {
			compare("Redis memory for a finished run of 20 steps", "KB", (f.redisData()-memory)/runs/1000, float64(transcript)/1000, t)
		}
		state(label("Redis CPU for a step, with its share of the run's", fsync), "ms", ms(f.redisCPU()-cpu)/runs/steps, target{})
	})
}

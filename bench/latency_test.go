package bench

import (
	"context"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/hibiken/asynq"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

func BenchmarkDispatch(b *testing.B) {
	baseline := stockAsynq(b)
	eachFsync(b, atMost(1.0/50, "1/50"), func(b *testing.B, fsync string, t target) {
		f := newFleet(b, fsync)
		f.start("up")
		compare(label("Submit to first model request, idle fleet", fsync), "ms", f.dispatch(), baseline, t)
		if fsync == "everysec" {
			compare("A card's end to its child's first model request", "ms", f.handoff(), baseline, target{})
		}
	})
}

// stockAsynq times a task from Enqueue to its handler, on an idle server with the default settings.
func stockAsynq(b *testing.B) float64 {
	address := asynq.RedisClientOpt{Addr: testenv.StartRedis(b).Addr}
	server, client := asynq.NewServer(address, asynq.Config{LogLevel: asynq.FatalLevel}), asynq.NewClient(address)
	defer client.Close()
	started := make(chan time.Time)
	testenv.NoError(b, server.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error {
		started <- time.Now()
		return nil
	})))
	defer server.Shutdown()
	return medianMs(repeat(31, func() time.Duration {
		// The pause is random, so that the samples fall all over asynq's polling interval.
		time.Sleep(rand.N(2 * time.Second))
		sent := time.Now()
		testenv.Must(client.Enqueue(asynq.NewTask("task", nil)))(b)
		return testenv.Await(b, started, "the task starts").Sub(sent)
	}))
}

func pauseBriefly() { time.Sleep(50*time.Millisecond + rand.N(100*time.Millisecond)) }

func (f *fleet) dispatch() float64 {
	asked := make(chan time.Time, 1)
	f.model.watch(func([]byte, int) { asked <- time.Now() })
	defer f.model.onRequest.Store(nil)
	return medianMs(repeat(51, func() time.Duration {
		pauseBriefly()
		sent := time.Now()
		f.submit(queue.Job{Prompt: task(0)})
		return testenv.Await(f.tb, asked, "the model is asked").Sub(sent)
	}))
}

// handoff times the way from the reply that completes a card to the first request for its child.
func (f *fleet) handoff() float64 {
	asked, answer := make(chan time.Time, 1), make(chan struct{})
	defer close(answer)
	f.model.watch(func([]byte, int) {
		asked <- time.Now()
		<-answer
	})
	defer f.model.onRequest.Store(nil)
	cards := kanban.NewStore(f.store)
	last := testenv.Must(cards.Create(f.tb.Context(), kanban.Draft{Title: task(0)}))(f.tb)
	testenv.Await(f.tb, asked, "the first card starts")
	return medianMs(repeat(51, func() time.Duration {
		last = testenv.Must(cards.Create(f.tb.Context(), kanban.Draft{Title: task(0), Parents: []string{last.ID}}))(f.tb)
		pauseBriefly()
		sent := time.Now()
		answer <- struct{}{}
		return testenv.Await(f.tb, asked, "the child starts").Sub(sent)
	}))
}

func BenchmarkStep(b *testing.B) {
	eachFsync(b, atMost(1.5, "1.5×"), func(b *testing.B, fsync string, t target) {
		f := newFleet(b, fsync)
		f.start("worker")
		bare := newBareLoop(b, f.model)
		var own, baseline []time.Duration
		for range 20 {
			own = append(own, f.model.stepTimes(func() { f.run(queue.Job{Prompt: task(20)}) })...)
			baseline = append(baseline, f.model.stepTimes(func() { bare.run(b.Context(), task(20)) })...)
		}
		compare(label("One step with a local command", fsync), "ms", medianMs(own), medianMs(baseline), t)
	})
}

// stepTimes returns the time from each of a run's requests to the next.
func (m *instantModel) stepTimes(run func()) (took []time.Duration) {
	asked := make(chan time.Time, 1000)
	m.watch(func([]byte, int) { asked <- time.Now() })
	run()
	m.onRequest.Store(nil)
	for last := <-asked; len(asked) > 0; {
		next := <-asked
		took, last = append(took, next.Sub(last)), next
	}
	return took
}

func BenchmarkFreshHome(b *testing.B) {
	m, server := startModel(b), testenv.Need(b, "redis-server")
	binary(b)
	var own, baseline []time.Duration
	for range 21 {
		run := exec.Command(binary(b), "run", task(1))
		run.Dir = testenv.ShortDir(b)
		run.Env = append(homeEnv(run.Dir, m), systemPath+":"+filepath.Dir(server))
		own = append(own, timed(func() { testenv.Must(run.Output())(b) }))
		pauseBriefly() // The embedded store stops a moment after the run.
		baseline = append(baseline, redisAlone(b, server))
	}
	compare("`drover run` in a fresh home, one command", "ms", medianMs(own), medianMs(baseline), atMost(4, "4×"))
}

// redisAlone starts a server that keeps a log, waits for its answer, and shuts it down.
func redisAlone(b *testing.B, program string) time.Duration {
	dir := testenv.ShortDir(b)
	socket := filepath.Join(dir, "redis.sock")
	server := exec.Command(program, "--port", "0", "--unixsocket", socket, "--dir", dir, "--save", "", "--appendonly", "yes", "--appendfsync", "always")
	return timed(func() {
		testenv.NoError(b, server.Start())
		conn, err := net.Dial("unix", socket)
		for ; err != nil; conn, err = net.Dial("unix", socket) {
			time.Sleep(200 * time.Microsecond)
		}
		defer conn.Close()
		testenv.Must(conn.Write([]byte("PING\r\n")))(b)
		testenv.Must(conn.Read(make([]byte, 16)))(b)
		testenv.Must(conn.Write([]byte("SHUTDOWN\r\n")))(b)
		testenv.NoError(b, server.Wait())
	})
}

package bench

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

// BenchmarkTemporal gives the same runs, in turns, to drover and to the program in the folder temporal.
func BenchmarkTemporal(b *testing.B) {
	const rounds, runs, atOnce = 5, 200, 16
	f := newFleet(b, "everysec")
	f.start("worker", "--concurrency", strconv.Itoa(atOnce))
	// The peer offers the model the very tools that drover does.
	requests := make(chan []byte, 1)
	f.model.watch(func(body []byte, _ int) { requests <- body })
	f.run(queue.Job{Prompt: task(0)})
	var request struct{ Tools json.RawMessage }
	testenv.NoError(b, json.Unmarshal(<-requests, &request))
	var calls atomic.Int64
	f.model.watch(func([]byte, int) { calls.Add(1) })

	peer := startTemporalPeer(b, "-server", startTemporal(b), "-model", f.model.URL, "-tools", string(request.Tools), "-prompt", task(2), "-at-once", strconv.Itoa(atOnce))
	job := queue.Job{Prompt: task(2)}
	// The first runs load the server's shards and task queues, and are not timed.
	peer(2 * atOnce)
	f.runAll(2*atOnce, job)
	calls.Store(0)
	var own, baseline []time.Duration
	for range rounds {
		own = append(own, timed(func() { f.runAll(runs, job) }))
		baseline = append(baseline, timed(func() { peer(runs) }))
		// The server works off its timers and its index for a moment, which must not count against drover.
		time.Sleep(2 * time.Second)
	}
	if want := int64(2 * rounds * runs * 3); calls.Load() != want {
		b.Fatalf("the model was called %d times, want %d", calls.Load(), want)
	}
	compare("Three-step runs a second, beside Temporal", "", runs*1000/medianMs(own), runs*1000/medianMs(baseline), atLeast(5, "5×"))
}

// startTemporal starts a server on loopback, and returns its address. Like Redis under
// everysec, it writes each change to a log, and does not wait for the disk.
func startTemporal(tb testing.TB) string {
	home, addr := tb.TempDir(), testenv.FreeAddr(tb)
	host, port, _ := net.SplitHostPort(addr)
	server := exec.Command(testenv.Need(tb, "temporal"), "server", "start-dev", "--headless", "--ip", host, "--port", port, "--log-level", "error",
		"--db-filename", filepath.Join(home, "temporal.db"), "--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL",
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false",
		"--dynamic-config-value", "system.enableEagerWorkflowStart=true", "--dynamic-config-value", "system.enableActivityEagerExecution=true",
		// One worker needs only one partition, and with the default of four its tasks would be forwarded between them.
		"--dynamic-config-value", "matching.numTaskqueueReadPartitions=1", "--dynamic-config-value", "matching.numTaskqueueWritePartitions=1")
	server.Env = []string{systemPath, "HOME=" + home, "TEMPORAL_VERSION_CHECK_DISABLED=1"}
	server.Stderr = os.Stderr
	ready := bufio.NewReader(testenv.Must(server.StdoutPipe())(tb))
	testenv.NoError(tb, server.Start())
	tb.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGKILL)
		_ = server.Wait()
	})
	// It prints its address once it serves.
	for line := ""; !strings.Contains(line, port); {
		line = testenv.Must(ready.ReadString('\n'))(tb)
	}
	return addr
}

// startTemporalPeer returns a function that has the peer make that many runs.
func startTemporalPeer(tb testing.TB, args ...string) func(runs int) {
	program := filepath.Join(scratch, "temporal-peer")
	build := exec.Command("go", "build", "-o", program, ".")
	build.Dir, build.Stderr = "temporal", os.Stderr
	testenv.NoError(tb, build.Run())
	peer := exec.Command(program, args...)
	peer.Env, peer.Stderr = []string{systemPath}, os.Stderr
	orders, answers := testenv.Must(peer.StdinPipe())(tb), bufio.NewReader(testenv.Must(peer.StdoutPipe())(tb))
	testenv.NoError(tb, peer.Start())
	tb.Cleanup(func() { _, _ = orders.Close(), peer.Wait() })
	return func(runs int) {
		testenv.Must(fmt.Fprintln(orders, runs))(tb)
		testenv.Must(answers.ReadString('\n'))(tb)
	}
}

package bench

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/sshtest"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

func BenchmarkSSH(b *testing.B) {
	const rounds, roundTrip = 4, 20 * time.Millisecond
	// The model takes this long so that a step's checkpoint is over before the next command, as with a real one.
	const thinking = 400 * time.Millisecond
	server := sshtest.Start(b)
	far := *server
	far.Addr, far.KnownHostsFile = startDelayingProxy(b, server.Addr, roundTrip/2), filepath.Join(b.TempDir(), "known_hosts")
	testenv.NoError(b, os.WriteFile(far.KnownHostsFile, []byte(knownhosts.Line([]string{far.Addr}, server.HostKeys[0])+"\n"), 0o600))
	conn := testenv.Must(ssh.Dial("tcp", far.Addr, &ssh.ClientConfig{
		User: server.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(testenv.Must(ssh.NewSignerFromKey(server.Key))(b))},
		HostKeyCallback: ssh.FixedHostKey(server.HostKeys[0]), HostKeyAlgorithms: []string{server.HostKeys[0].Type()},
	}))(b)
	defer conn.Close()
	newSession := func() time.Duration {
		time.Sleep(thinking)
		return timed(func() { testenv.Must(testenv.Must(conn.NewSession())(b).Output("cat " + outputs(b) + "/0"))(b) })
	}
	eachFsync(b, atMost(0.65, "0.65×"), func(b *testing.B, fsync string, t target) {
		f := newFleet(b, fsync, far.Env()...)
		f.model.watch(func([]byte, int) { time.Sleep(thinking) })
		f.start("worker")
		var own, checkpoints, baseline []time.Duration
		for range rounds {
			run := f.run(queue.Job{Prompt: task(commandSamples / rounds), Backend: "ssh"})
			own, checkpoints = append(own, f.commandTimes(run)...), append(checkpoints, f.checkpointTimes(run)...)
			baseline = append(baseline, repeat(commandSamples/rounds, newSession)...)
		}
		compare(label("One command over SSH, with 20 ms of round trip", fsync), "ms", medianMs(own), medianMs(baseline), t)
		state("… and its checkpoint, while the model thinks", "ms", medianMs(checkpoints), target{})
	})
}

// checkpointTimes reads from a run's journal how long after each result but the first its checkpoint was taken.
func (f *fleet) checkpointTimes(run queue.Run) (took []time.Duration) {
	var began time.Time
	for _, entry := range testenv.Must(f.store.Journal(f.tb.Context(), run.ID, 0))(f.tb) {
		switch e := testenv.Must(transcript.Decode(entry.Seq, entry.Data))(f.tb); {
		case e.Kind == transcript.KindResult:
			began = e.At
		case e.Kind == transcript.KindCheckpoint && e.Failed:
			f.tb.Fatalf("a checkpoint failed: %s", e.Text)
		case e.Kind == transcript.KindCheckpoint && !began.IsZero():
			took, began = append(took, e.At.Sub(began)), time.Time{}
		}
	}
	return took[1:]
}

// startDelayingProxy returns an address that leads to target, and delays all data in both directions.
func startDelayingProxy(tb testing.TB, target string, delay time.Duration) string {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))(tb)
	tb.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			go copyLate(near, far, delay)
			go copyLate(far, near, delay)
		}
	}()
	return listener.Addr().String()
}

// copyLate goes on reading while earlier data waits, as a long wire does.
func copyLate(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	wire := make(chan packet, 1024)
	defer close(wire)
	go func() {
		defer to.Close()
		for p := range wire {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // The other direction's read fails too, and ends the connection.
		}
	}()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		wire <- packet{slices.Clone(buffer[:n]), time.Now().Add(delay)}
	}
}

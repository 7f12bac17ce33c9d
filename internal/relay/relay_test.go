package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/local"
	"github.com/drover-fleet/drover/internal/testenv"
)

func TestMain(m *testing.M) {
	Main()
	os.Exit(m.Run())
}

// listenWithOnly starts a relay in a sandbox whose other interpreters are broken.
func listenWithOnly(t *testing.T, interpreter string) *Listener {
	bin := t.TempDir()
	for _, program := range scripts() {
		if program[0] == interpreter {
			testenv.Need(t, interpreter)
		} else {
			testenv.NoError(t, os.WriteFile(filepath.Join(bin, program[0]), []byte("#!/bin/sh\necho broken\n"), 0o755))
		}
	}
	backend := local.New(local.Config{Root: t.TempDir(), Env: []string{"PATH=" + bin + ":" + os.Getenv("PATH")}, SkipStartupFiles: true})
	session := testenv.Must(backends.Open(t.Context(), backend, backends.Spec{Store: "test", Run: "run"}))(t)
	t.Cleanup(func() { testenv.NoError(t, session.Close(context.Background())) })
	return testenv.Must(Listen(t.Context(), session, session.Shell("")))(t)
}

func TestEveryProgramCarriesConnectionsSideBySideAndEndsWithItsListener(t *testing.T) {
	for _, interpreter := range []string{"perl", "python3", "node", "none"} {
		t.Run(interpreter, func(t *testing.T) {
			const size = 3 << 20
			l := listenWithOnly(t, interpreter)
			idle := testenv.Must(net.Dial("tcp", l.Addr().String()))(t)
			hungUp := testenv.Must(l.Accept())(t)
			var all sync.WaitGroup
			for range 4 {
				all.Go(func() {
					sent := make([]byte, size)
					_, _ = rand.Read(sent)
					c, err := net.Dial("tcp", l.Addr().String())
					if err != nil {
						t.Error(err)
						return
					}
					defer c.Close()
					_, _ = c.Write(sent)
					if got, _ := io.ReadAll(c); !bytes.Equal(got, sent) {
						t.Errorf("%d other bytes came back", len(got))
					}
				})
				c := testenv.Must(l.Accept())(t)
				all.Go(func() {
					defer c.Close()
					got, _ := io.ReadAll(io.LimitReader(c, size))
					_, _ = c.Write(got)
				})
			}
			all.Wait()
			testenv.NoError(t, idle.Close())
			if _, err := hungUp.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
				t.Errorf("a connection that was closed gives %v", err)
			}
			testenv.NoError(t, l.Close())
			testenv.Eventually(t, "the relay has exited", func() bool {
				c, err := net.Dial("tcp", l.Addr().String())
				return err != nil || c.Close() != nil
			})
		})
	}
}

type discarding struct{ io.Writer }

func (discarding) Close() error { return nil }

func TestWhateverASandboxSendsTheListenerStaysBoundedAndEnds(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		var stream bytes.Buffer
		frames := &frameWriter{to: &stream}
		for id := range rapid.Uint32Range(0, 2*maxConnections).Draw(t, "opened") {
			_ = frames.send(id, nil)
		}
		for range rapid.IntRange(0, 20).Draw(t, "frames") {
			_ = frames.send(rapid.Uint32Range(0, 300).Draw(t, "id"), rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "data"))
		}
		stream.Write(rapid.SliceOf(rapid.Byte()).Draw(t, "rest"))
		l := newListener(1, &stream, discarding{io.Discard})
		var readers sync.WaitGroup
		accepted := 0
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			accepted++
			readers.Go(func() { _, _ = io.Copy(io.Discard, c) })
		}
		readers.Wait()
		if accepted > maxConnections {
			t.Fatalf("it holds %d connections", accepted)
		}
	})
}

package local_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/testenv"
)

// processesOf counts the live processes that have a sandbox's variable.
func processesOf(t *testing.T, session *backends.Session) (count int) {
	id, _, _ := strings.Cut(string(session.Handle()), "@")
	for _, file := range testenv.Must(filepath.Glob("/proc/[0-9]*/environ"))(t) {
		if env, _ := os.ReadFile(file); strings.Contains(string(env), "DRV_SANDBOX="+id) {
			count++
		}
	}
	return count
}

func awaitFile(t *testing.T, session *backends.Session, name string) string {
	t.Helper()
	var text []byte
	testenv.Eventually(t, name+" is written", func() bool {
		text, _ = os.ReadFile(filepath.Join(session.Info().WorkDir, name))
		return strings.HasSuffix(string(text), "\n")
	})
	return strings.TrimSpace(string(text))
}

func attach(t *testing.T, backend backends.Backend, previous *backends.Session) *backends.Session {
	session := testenv.Must(backends.Attach(t.Context(), backend, backends.Spec{}, previous.Handle()))(t)
	t.Cleanup(func() { testenv.NoError(t, session.Close(context.Background())) })
	return session
}

func TestATakeoverKnowsWhetherThereAreBackgroundProcessesToWatch(t *testing.T) {
	testenv.Need(t, "bash")
	backend := newBackend(t, systemPath)
	first := open(t, backend)
	run(t, first, "true")
	second := attach(t, backend, first)
	if second.MayHaveProcesses() {
		t.Error("a sandbox that never had one may have a process")
	}
	testenv.Must(second.Shell("").Start(t.Context(), backends.Background{Script: "sleep 600"}))(t)
	if !attach(t, backend, second).MayHaveProcesses() {
		t.Error("its process would not be watched")
	}
}

func TestAShellHasNoProcessBetweenItsCommands(t *testing.T) {
	testenv.Need(t, "bash")
	session := open(t, newBackend(t, systemPath))
	for _, script := range []string{"true", "cd /; export KEPT=1", "echo $KEPT"} {
		run(t, session, script)
		if left := processesOf(t, session); left != 0 {
			t.Errorf("%d processes are left after %q", left, script)
		}
	}
	testenv.NoError(t, session.Shell("").Connect(t.Context()))
	testenv.Eventually(t, "the bash that got no call has ended", func() bool { return processesOf(t, session) == 0 })
	if got := run(t, session, "echo $KEPT $PWD"); got != "1 /" {
		t.Errorf("got %q", got)
	}
}

func TestTheWorkerIsNeverACommandsParent(t *testing.T) {
	testenv.Need(t, "bash")
	session := open(t, newBackend(t, systemPath))
	run(t, session, `echo 'echo $PPID' >parent; chmod +x parent`)
	for _, script := range []string{`echo $PPID`, `./parent`, `. ./parent`, `exec sh parent`, `mine() { echo $PPID; }; mine`, `mine`} {
		if pid, err := strconv.Atoi(run(t, session, script)); err != nil || pid == os.Getpid() {
			t.Errorf("%q gave %d, %v, and the worker is %d", script, pid, err, os.Getpid())
		}
	}
}

func TestBothKindsOfShellSayTheSame(t *testing.T) {
	testenv.Need(t, "bash")
	backend := newBackend(t, systemPath)
	direct, kept := open(t, backend), open(t, streamsOnly{backend})
	for _, script := range []string{
		`nonesuch`, "true\nnonesuch; cd /", `if`, `echo $0 $# $SHLVL`, `ls /proc/self/fd`, `cd .; ls /proc/self/fd`, `readlink /proc/self/fd/0`,
		`env | grep -vE '^(DRV_|PWD=|OLDPWD=|_=)' | sort`, `sh -c 'kill -KILL $$'`, `grep SigIgn /proc/self/status; cd .`, `trap 'echo bye' EXIT; exit 3`,
	} {
		var results [2]backends.Result
		for i, session := range []*backends.Session{direct, kept} {
			results[i] = testenv.Must(session.Shell("").Run(t.Context(), backends.Command{Script: script}))(t)
			// The message about a killed program has its id.
			if results[i].Dir = ""; strings.Contains(results[i].Output, "Killed") {
				results[i].Output, results[i].TotalBytes = "Killed", 0
			}
		}
		if results[0] != results[1] {
			t.Errorf("%q gave\n%+v, and with a keeper\n%+v", script, results[0], results[1])
		}
	}
}

func TestEitherKindOfShellTakesOverFromTheOther(t *testing.T) {
	testenv.Need(t, "bash")
	direct := newBackend(t, systemPath)
	for name, order := range map[string][2]backends.Backend{"from a keeper": {streamsOnly{direct}, direct}, "by a keeper": {direct, streamsOnly{direct}}} {
		t.Run(name, func(t *testing.T) {
			first := open(t, order[0])
			run(t, first, `mkdir sub; cd sub; export KEPT=1; mine() { echo mine; }`)
			background := testenv.Must(first.Shell("").Start(t.Context(), backends.Background{Script: "cat"}))(t)
			ended := make(chan error)
			go func() {
				_, err := first.Shell("").Run(t.Context(), backends.Command{Script: `KEPT=2; (setsid sleep 600 & echo $! >pid); sleep 600`})
				ended <- err
			}()
			pid := awaitFile(t, first, "sub/pid")
			next := attach(t, order[1], first)
			if err := <-ended; !errors.Is(err, backends.ErrDetached) {
				t.Errorf("the interrupted command gave %v", err)
			}
			if got := run(t, next, `echo $KEPT ${PWD##*/} $(mine) $(grep -vs ') Z' /proc/`+pid+`/stat)`); got != "1 sub mine" {
				t.Errorf("got %q", got)
			}
			if p := testenv.Must(next.WaitProcess(t.Context(), background.ID, 10*time.Millisecond))(t); !p.Running {
				t.Errorf("the background process has ended: %+v", p)
			}
		})
	}
}

func TestACommandThatPrintsOutlivesItsWorker(t *testing.T) {
	testenv.Need(t, "bash")
	backend := newBackend(t, systemPath)
	session := open(t, backend)
	ended := make(chan error)
	go func() {
		_, err := session.Shell("").Run(t.Context(), backends.Command{Script: `echo >up; until [ -e go ]; do sleep 0.01; done; echo 1; env; echo $? >down`})
		ended <- err
	}()
	awaitFile(t, session, "up")
	session.Detach()
	<-ended
	testenv.NoError(t, os.WriteFile(filepath.Join(session.Info().WorkDir, "go"), nil, 0o600))
	if code := awaitFile(t, session, "down"); code != "0" {
		t.Errorf("printing gave %s", code)
	}
	attach(t, backend, session)
}

// A slowWriter takes longer over its first write than a shell waits for stray processes.
type slowWriter struct{ written int }

func (w *slowWriter) Write(p []byte) (int, error) {
	if w.written == 0 {
		time.Sleep(400 * time.Millisecond)
	}
	w.written += len(p)
	return len(p), nil
}

func TestASlowReaderGetsAllOfTheOutput(t *testing.T) {
	var out slowWriter
	testenv.Must(open(t, newBackend(t, systemPath)).Shell("").RunHelper(t.Context(), backends.Helper{Script: "head -c 50000 /dev/zero", Stdout: &out}))(t)
	if out.written != 50_000 {
		t.Errorf("got %d bytes", out.written)
	}
}

func TestNoPathLeadsToTheWorkersOwnProcess(t *testing.T) {
	session := open(t, newBackend(t, systemPath))
	run(t, session, "ln -s /proc/self/stat link; ln -s /proc/self folder")
	for _, path := range []string{"/proc/self/stat", "link", "folder/stat"} {
		if stat := string(testenv.Must(session.Shell("").ReadFile(t.Context(), path, 0))(t)); strings.HasPrefix(stat, fmt.Sprint(os.Getpid(), " ")) {
			t.Errorf("%s is the worker's: %s", path, stat)
		}
	}
}

func TestASessionThatWasTakenOverTouchesNoFile(t *testing.T) {
	backend := newBackend(t, systemPath)
	first := open(t, backend)
	testenv.Must(first.Shell("").WriteFile(t.Context(), "file", []byte("old")))(t)
	next := attach(t, backend, first)
	_, writeErr := first.Shell("").WriteFile(t.Context(), "file", []byte("new"))
	_, readErr := first.Shell("").ReadFile(t.Context(), "file", 0)
	if got := run(t, next, "cat file; ls -A"); got != "oldfile" || !errors.Is(writeErr, backends.ErrDetached) || !errors.Is(readErr, backends.ErrDetached) {
		t.Errorf("got %q after %v and %v", got, writeErr, readErr)
	}
}

func TestAFileCanBeRunAsSoonAsItIsWritten(t *testing.T) {
	backend := newBackend(t, systemPath)
	var all sync.WaitGroup
	for range 4 {
		session := open(t, backend)
		run(t, session, "touch program; chmod +x program")
		all.Go(func() {
			for i := range 15 {
				if _, err := session.Shell("").WriteFile(t.Context(), "program", fmt.Appendf(nil, "#!/bin/sh\necho %d", i)); err != nil {
					t.Error(err)
				} else if got := run(t, session, "./program"); got != strconv.Itoa(i) {
					t.Errorf("got %q, want %d", got, i)
				}
			}
		})
	}
	all.Wait()
}

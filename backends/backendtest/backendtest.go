// Package backendtest is the conformance suite that every backend passes.
//
// It looks at a sandbox only through the contract, so it needs nothing of the
// sandbox's host. It signals only processes that it started there.
package backendtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/backends"
)

// patience bounds a wait that should end at once. It is long enough for a heavily loaded machine.
const patience = 60 * time.Second

// Config describes the backend under test.
type Config struct {
	// New returns the backend for one test. Tests run in parallel.
	New func(t *testing.T) backends.Backend
	// Image goes into every spec.
	Image string
	// Bash says that the sandbox has bash, so that functions persist.
	Bash bool
	// SharedHost says that sandboxes see each other's files and processes, which
	// lets one check what another has left.
	SharedHost bool
	// KeepsNoWorkspace says that the backend has no copy of a named workspace, which then lasts
	// only as the worker's checkpoint. The suite checks that each one starts empty, and says so.
	KeepsNoWorkspace bool
	// HugeOutput, if set, replaces the 200 MB that one command prints, for a
	// backend that has to encode them or pays for them.
	HugeOutput int64
	// Only, if set, picks the tests whose names start with one of these, for a variant of a backend
	// that passes the whole suite elsewhere. A prefix that matches no test fails the run, and the
	// failure lists the names.
	Only []string
}

// Run checks the whole contract.
func Run(t *testing.T, cfg Config) {
	tests, err := selectTests(cfg.Only)
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
			defer cancel()
			f := &fixture{T: t, ctx: ctx, cfg: cfg, backend: cfg.New(t)}
			test.run(f.open(backends.Spec{Store: rand.Text(), Run: "run 1/é", Attempt: 1, Image: cfg.Image}))
		})
	}
}

// selectTests returns the tests whose names start with one of the prefixes, or all if there is none.
func selectTests(prefixes []string) ([]test, error) {
	all := slices.Concat(shellTests, helperTests, fileTests, processTests, lifeTests, checkpointTests)
	if len(prefixes) == 0 {
		return all, nil
	}
	var names []string
	for _, test := range all {
		names = append(names, test.name)
	}
	for _, prefix := range prefixes {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, prefix) }) {
			return nil, fmt.Errorf("no test's name starts with %q: in Config.Only, use the start of one of %s", prefix, strings.Join(names, ", "))
		}
	}
	return slices.DeleteFunc(all, func(test test) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(test.name, prefix) })
	}), nil
}

type test struct {
	name string
	run  func(*fixture)
}

// A fixture is a test with one session.
type fixture struct {
	*testing.T
	ctx     context.Context
	cfg     Config
	backend backends.Backend
	spec    backends.Spec
	session *backends.Session
	shell   *backends.Shell
}

// open returns a fixture for a new sandbox.
func (f *fixture) open(spec backends.Spec) *fixture {
	f.Helper()
	session, err := backends.Open(f.ctx, f.backend, spec)
	f.noError(err)
	f.Cleanup(func() { // After a Detach, nothing else removes the sandbox.
		if err := f.backend.Sweep(context.Background(), spec.Store, func(string) bool { return false }); err != nil {
			f.Errorf("sweep: %v", err)
		}
	})
	return f.with(spec, session)
}

// attach returns a fixture for the next worker in the same sandbox.
func (f *fixture) attach() *fixture {
	f.Helper()
	spec := f.spec
	spec.Attempt++
	session, err := backends.Attach(f.ctx, f.backend, spec, f.session.Handle())
	f.noError(err)
	return f.with(spec, session)
}

func (f *fixture) with(spec backends.Spec, session *backends.Session) *fixture {
	f.Cleanup(func() {
		if err := session.Close(context.Background()); err != nil {
			f.Errorf("close: %v", err)
		}
	})
	next := *f
	next.spec, next.session, next.shell = spec, session, session.Shell("main")
	return &next
}

// in returns a fixture for another shell of the same session.
func (f *fixture) in(shell string) *fixture {
	next := *f
	next.shell = f.session.Shell(shell)
	return &next
}

// noError is not testenv's, since users import this package and should not build drover's test services with it.
func (f *fixture) noError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func equal[T comparable](f *fixture, what string, got, want T) {
	f.Helper()
	if got != want {
		f.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

func (f *fixture) contains(got, want string) {
	f.Helper()
	if !strings.Contains(got, want) {
		f.Errorf("%.500q lacks %q", got, want)
	}
}

func (f *fixture) do(cmd backends.Command) backends.Result {
	f.Helper()
	result, err := f.shell.Run(f.ctx, cmd)
	if err != nil {
		f.Fatalf("%.100q: %v", cmd.Script, err)
	}
	return result
}

func (f *fixture) run(script string) backends.Result {
	f.Helper()
	return f.do(backends.Command{Script: script})
}

// output runs a script that must succeed, and returns its output without the
// last line break.
func (f *fixture) output(script string) string {
	f.Helper()
	result := f.run(script)
	if result.ExitCode != 0 {
		f.Fatalf("%.100q exited with %d: %s", script, result.ExitCode, result.Output)
	}
	return strings.TrimSuffix(result.Output, "\n")
}

func (f *fixture) expect(script, want string) {
	f.Helper()
	equal(f, script, f.output(script), want)
}

// begin runs a script while the test goes on, and returns how to wait for it.
func (f *fixture) begin(ctx context.Context, script string) (wait func() (backends.Result, error)) {
	var (
		result backends.Result
		err    error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = f.shell.Run(ctx, backends.Command{Script: script})
	}()
	return func() (backends.Result, error) {
		<-done
		return result, err
	}
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("timed out waiting until %s", what)
		}
	}
}

// awaitFile returns a file's text once it has some, looking from another shell.
func (f *fixture) awaitFile(name string) (text string) {
	f.Helper()
	f.eventually(name+" is written", func() bool {
		text = f.in("observer").output("cat " + name + " 2>/dev/null || true")
		return text != ""
	})
	return text
}

// isRunning is false for a zombie too.
func (f *fixture) isRunning(pid string) bool {
	f.Helper()
	state := f.in("observer").output(`if [ -d /proc/self ]; then sed 's/.*) //' /proc/` + pid + `/stat; else ps -o stat= -p ` + pid + `; fi 2>/dev/null || true`)
	return state != "" && state[0] != 'Z'
}

func (f *fixture) expectRunning(want bool, pids string) {
	f.Helper()
	if pids == "" {
		f.Fatal("no process to check")
	}
	for pid := range strings.FieldsSeq(pids) {
		equal(f, "whether process "+pid+" runs", f.isRunning(pid), want)
	}
}

// daemons starts processes that detach from their parent in the usual ways, and prints their ids.
const daemons = `
	$(command -v nohup) sleep 600 >/dev/null 2>&1 & echo $!
	(sh -c 'trap "" TERM; exec sleep 600' >/dev/null 2>&1 & echo $!)
	if command -v setsid >/dev/null; then
		rm -f daemon
		(setsid "$(command -v env)" sh -c 'echo $$ >daemon; exec sleep 600' >/dev/null 2>&1 &)
		until [ -s daemon ]; do sleep 0.01; done; cat daemon
	fi
`

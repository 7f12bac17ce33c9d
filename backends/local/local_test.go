package local_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/backendtest"
	"github.com/drover-fleet/drover/backends/local"
	"github.com/drover-fleet/drover/internal/testenv"
)

const systemPath = "/usr/bin:/bin"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func conform(t *testing.T, path string, bash bool) {
	t.Parallel()
	backendtest.Run(t, backendtest.Config{Bash: bash, SharedHost: true, New: func(t *testing.T) backends.Backend {
		return newBackend(t, path)
	}})
}

func newBackend(t *testing.T, path string) *local.Backend {
	return local.New(local.Config{Root: t.TempDir(), Env: []string{"PATH=" + path, "HOME=" + t.TempDir()}, SkipStartupFiles: true})
}

func TestWithBash(t *testing.T) {
	testenv.Need(t, "bash")
	conform(t, systemPath, true)
}

// Where the worker does not start bash itself, as on macOS, a shell has a keeper.
func TestWithAKeeper(t *testing.T) {
	testenv.Need(t, "bash")
	t.Parallel()
	backendtest.Run(t, backendtest.Config{Bash: true, SharedHost: true, New: func(t *testing.T) backends.Backend {
		return streamsOnly{newBackend(t, systemPath)}
	}})
}

// streamsOnly hides all that a sandbox can do beyond the contract.
type streamsOnly struct{ backends.Backend }

func (b streamsOnly) Open(ctx context.Context, spec backends.Spec) (backends.Sandbox, error) {
	sandbox, err := b.Backend.Open(ctx, spec)
	return struct{ backends.Sandbox }{sandbox}, err
}

func (b streamsOnly) Attach(ctx context.Context, spec backends.Spec, handle backends.Handle) (backends.Sandbox, error) {
	sandbox, err := b.Backend.Attach(ctx, spec, handle)
	return struct{ backends.Sandbox }{sandbox}, err
}

func TestWithOnlyDash(t *testing.T) { conform(t, busyboxPath(t, testenv.Need(t, "dash")), false) }

func TestWithOnlyBusybox(t *testing.T) { conform(t, busyboxPath(t, testenv.Need(t, "busybox")), false) }

// busyboxPath returns a PATH with nothing but the given sh and busybox's programs.
func busyboxPath(t *testing.T, sh string) string {
	busybox, dir := testenv.Need(t, "busybox"), t.TempDir()
	list, err := exec.Command(busybox, "--list").Output()
	testenv.NoError(t, err)
	testenv.NoError(t, os.Symlink(sh, filepath.Join(dir, "sh")))
	for name := range strings.FieldsSeq(string(list)) {
		if name != "sh" && name != "bash" {
			testenv.NoError(t, os.Symlink(busybox, filepath.Join(dir, name)))
		}
	}
	if script, err := exec.LookPath("script"); err == nil && filepath.Base(sh) == "dash" {
		_ = os.Symlink(script, filepath.Join(dir, "script")) // unless busybox has its own
	}
	return dir
}

// Root may write anywhere, so the suite skips what it denies to others.
func TestAsAnOrdinaryUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("the suite has just run as one")
	}
	t.Parallel()
	const nobody = 65534
	dir := testenv.ShortDir(t)
	self, err := os.ReadFile(os.Args[0])
	testenv.NoError(t, err)
	testenv.NoError(t, os.Chown(dir, nobody, nobody))
	// A fork while the copy is open for writing would make it "busy".
	syscall.ForkLock.Lock()
	err = os.WriteFile(filepath.Join(dir, "test"), self, 0o755)
	syscall.ForkLock.Unlock()
	testenv.NoError(t, err)
	cmd := exec.Command(filepath.Join(dir, "test"), "-test.v", "-test.run", "TestWith/DeniedWrite|TestWith/CloseEnds|TestWith/ExitCosts")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + systemPath, "TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "PASS: TestWithBash/DeniedWrite") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestStartupFilesGiveOnlyTheirPath(t *testing.T) {
	testenv.Need(t, "bash")
	const noisy = "echo read >>~/count; echo banner; echo banner >&2; read answer; sleep 600; export OTHER=1\n"
	for name, tc := range map[string]struct {
		bashrc, want string
		cfg          local.Config
	}{
		"noisy": {noisy + "PATH=/mine:$PATH; exec tmux", "/mine:" + systemPath + " read", local.Config{StartupTimeout: testenv.Patience}},
		"stuck": {noisy + "PATH=/mine; /bin/sleep 600", "/mine:" + systemPath + " read", local.Config{StartupTimeout: 3 * time.Second}},
		"off":   {noisy + "PATH=/mine:$PATH", systemPath, local.Config{SkipStartupFiles: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := t.TempDir()
			testenv.NoError(t, os.WriteFile(filepath.Join(home, ".bashrc"), []byte(tc.bashrc), 0o600))
			tc.cfg.Root, tc.cfg.Env = t.TempDir(), []string{"PATH=" + systemPath, "HOME=" + home}
			backend := local.New(tc.cfg)
			for range 2 {
				if got := run(t, open(t, backend), `echo $PATH $OTHER $(cat ~/count 2>/dev/null)`); got != tc.want {
					t.Errorf("got %q, want %q", got, tc.want)
				}
			}
		})
	}
}

func TestCommandsSeeOnlyTheConfiguredEnvironment(t *testing.T) {
	t.Setenv("WORKER_ONLY", "1")
	session := open(t, local.New(local.Config{Root: t.TempDir(), Env: []string{"GIVEN=a 'b'\nc", "odd-name=1"}}))
	if got := run(t, session, `echo "$GIVEN,$WORKER_ONLY"`); got != "a 'b'\nc," {
		t.Errorf("got %q", got)
	}
}

func TestCloseEndsADaemonWithoutAnEnvironment(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a mark that a process cannot shed")
	}
	session := open(t, local.New(local.Config{Root: t.TempDir()}))
	pid := run(t, session, `(env -i setsid sh -c 'echo $$ >pid; exec sleep 600' &); until [ -s pid ]; do sleep 0.01; done; cat pid`)
	testenv.NoError(t, session.Close(t.Context()))
	if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z") {
		t.Errorf("the daemon lives: %s", stat)
	}
}

func TestSandboxOnAnotherHostIsGone(t *testing.T) {
	backend := local.New(local.Config{Root: t.TempDir()})
	_, err := backend.Attach(t.Context(), backends.Spec{}, open(t, backend).Handle()+".elsewhere")
	if !errors.Is(err, backends.ErrGone) || !strings.Contains(err.Error(), ".elsewhere") {
		t.Errorf("got %v, want ErrGone with the host's name", err)
	}
}

func BenchmarkCommand(b *testing.B) {
	session := open(b, local.New(local.Config{Root: b.TempDir()}))
	for b.Loop() {
		run(b, session, "true")
	}
}

// BenchmarkBashC is what BenchmarkCommand has to beat.
func BenchmarkBashC(b *testing.B) {
	for b.Loop() {
		_, err := exec.Command("bash", "-c", "true").CombinedOutput()
		testenv.NoError(b, err)
	}
}

func BenchmarkOpenRunClose(b *testing.B) {
	backend := local.New(local.Config{Root: b.TempDir()})
	for b.Loop() {
		session := open(b, backend)
		run(b, session, "true")
		testenv.NoError(b, session.Close(b.Context()))
	}
}

func open(t testing.TB, backend backends.Backend) *backends.Session {
	t.Helper()
	session, err := backends.Open(t.Context(), backend, backends.Spec{})
	testenv.NoError(t, err)
	t.Cleanup(func() { testenv.NoError(t, session.Close(context.Background())) })
	return session
}

func run(t testing.TB, session *backends.Session, script string) string {
	result, err := session.Shell("").Run(t.Context(), backends.Command{Script: script})
	testenv.NoError(t, err)
	return strings.TrimSpace(result.Output)
}

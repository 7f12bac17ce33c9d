package embedded

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/drover-fleet/drover/internal/store/embedded/keeper"
	"github.com/drover-fleet/drover/internal/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "hold" {
		userMain(os.Args[2], os.Args[3])
	}
	goleak.VerifyTestMain(m)
}

// userMain is a command that prints its store's URL and keeps the store open
// until its input ends.
func userMain(home, mode string) {
	store, err := Open(context.Background(), Options{Home: home, Ephemeral: strings.Contains(mode, "ephemeral")})
	if err == nil && strings.Contains(mode, "up") {
		err = store.Announce()
	}
	if err == nil && mode == "parent" {
		child := exec.Command("cat") // it outlives this process, until the same input ends
		child.Stdin = os.Stdin
		err = child.Start()
	}
	if err == nil {
		fmt.Println(store.URL())
		_, _ = io.Copy(io.Discard, os.Stdin)
		err = store.Close()
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	syscall.Exit(0)
}

type user struct {
	*exec.Cmd
	input *os.File
	line  chan string
}

func startUser(t *testing.T, home, mode string) *user {
	t.Helper()
	h := &user{Cmd: exec.Command(testenv.Must(os.Executable())(t), "hold", home, mode), line: make(chan string, 1)}
	stdin, input, err := os.Pipe()
	testenv.NoError(t, err)
	defer stdin.Close()
	h.Stdin, h.Stderr, h.input = stdin, os.Stderr, input
	h.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output := bufio.NewReader(testenv.Must(h.StdoutPipe())(t))
	testenv.NoError(t, h.Start())
	go func() {
		line, _ := output.ReadString('\n')
		h.line <- strings.TrimSpace(line)
	}()
	t.Cleanup(func() { _ = h.finish() })
	return h
}

func (h *user) url(t *testing.T) string {
	t.Helper()
	line := testenv.Await(t, h.line, "the user's store")
	if _, err := redis.ParseURL(line); err != nil {
		t.Fatalf("the user says: %s", line)
	}
	return line
}

func (h *user) finish() error {
	_ = h.input.Close()
	return h.Wait()
}

func (h *user) kill() {
	_ = h.Process.Kill()
	_ = h.Wait()
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("got %v, want one line with %q", err, part)
		}
	}
}

// newHome is for tests that need a real Redis.
func newHome(t *testing.T) string {
	t.Helper()
	testenv.Need(t, "redis-server")
	return filepath.Join(testenv.ShortDir(t), "a home #1?")
}

func open(t *testing.T, opts Options) *Store {
	t.Helper()
	store, err := Open(t.Context(), opts)
	testenv.NoError(t, err)
	t.Cleanup(func() { testenv.NoError(t, store.Close()) })
	return store
}

// do runs one command on a connection of its own.
func do(url string, command ...any) (string, error) {
	opts, err := redis.ParseURL(url)
	if err != nil {
		return "", err
	}
	opts.MaxRetries, opts.DialerRetries, opts.ReadTimeout = -1, 1, testenv.Patience
	client := redis.NewClient(opts)
	defer client.Close()
	reply, err := client.Do(context.Background(), command...).Result()
	return fmt.Sprint(reply), err
}

func wantReply(t *testing.T, want, url string, command ...any) {
	t.Helper()
	if got, err := do(url, command...); got != want || err != nil {
		t.Fatalf("%v: got %q, %v; want %q", command[0], got, err, want)
	}
}

// pids returns the keeper and the Redis that a home last started.
func pids(t *testing.T, home string) (keeperPID, server int) {
	dir := testenv.Must(keeper.OpenFolder(filepath.Join(home, "store"), false))(t)
	defer dir.Close()
	return dir.Inheritor(keeper.KeeperLock), dir.Inheritor(keeper.DataLock)
}

// lives is false for a zombie, which a container's first process may never collect.
func lives(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	return syscall.Kill(pid, 0) == nil
}

func stopped(t *testing.T, home string) bool {
	keeperPID, server := pids(t, home)
	return !lives(keeperPID) && !lives(server)
}

func wantStopped(t *testing.T, home string) {
	t.Helper()
	if !stopped(t, home) {
		t.Fatal("the keeper or Redis is left running")
	}
}

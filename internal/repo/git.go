package repo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/lazy"
)

// passedOn matches the worker's variables that git may have.
var passedOn = lazy.Regexp(`^(PATH|HOME|TMPDIR|SSH_AUTH_SOCK|SSL_CERT_(FILE|DIR)|GIT_SSL_CA(INFO|PATH)|(?i:(https?|all|no)_proxy))=`)

// git runs the program on one repository of the worker's own.
type git struct {
	dir string
	env []string
	// settings are "key=value". They go in the environment, since a command line can be read by every user.
	settings []string
	stdin    io.Reader
	// lock is inherited, so that it is held for as long as git runs, even after the worker has died.
	lock *os.File
}

func newGit(cfg Config, dir string) git {
	name, email := cfg.author()
	env := slices.DeleteFunc(slices.Clone(cfg.Env), func(pair string) bool { return !passedOn().MatchString(pair) })
	return git{
		dir: dir,
		env: append(env, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_ATTR_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C"),
		settings: []string{
			"core.hooksPath=" + os.DevNull, "core.attributesFile=" + os.DevNull, "core.excludesFile=" + os.DevNull, "core.protectHFS=true",
			"core.logAllRefUpdates=false", "core.quotePath=false", "core.safecrlf=false", "gc.autoDetach=false", "maintenance.autoDetach=false", "protocol.allow=never",
			"user.name=" + name, "user.email=" + email,
		},
	}
}

// create makes the least that git takes for a repository, unless it is there.
func (g git) create() error {
	for _, dir := range []string{"objects/info", "objects/pack", "refs", "info"} {
		if err := os.MkdirAll(filepath.Join(g.dir, dir), 0o700); err != nil {
			return err
		}
	}
	if head, _ := os.ReadFile(filepath.Join(g.dir, "HEAD")); len(head) > 0 {
		return nil
	}
	return os.WriteFile(filepath.Join(g.dir, "HEAD"), []byte("ref: refs/unborn\n"), 0o600)
}

// createOver makes a repository that also has the objects of another.
func (g git) createOver(other git) error {
	if err := g.create(); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(g.dir, "objects/info/alternates"), []byte(filepath.Join(other.dir, "objects")+"\n"), 0o600)
}

func (g git) with(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g git) reading(stdin io.Reader) git {
	g.stdin = stdin
	return g
}

// readingLines is reading for a list, which may be too long for a command line.
func (g git) readingLines(lines ...string) git {
	return g.reading(strings.NewReader(strings.Join(lines, "\n") + "\n"))
}

// output returns what git printed, also if it failed.
func (g git) output(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := g.run(ctx, &out, args...)
	return strings.TrimSpace(out.String()), err
}

// pipe gives what git prints to read, as it comes. Reading fails if git does.
func (g git) pipe(ctx context.Context, read func(io.Reader) error, args ...string) error {
	printed, into := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		into.CloseWithError(g.run(ctx, into, args...))
	}()
	err := read(printed)
	_ = printed.Close()
	<-ended
	return err
}

// asks runs a command that answers no with the status 1.
func (g git) asks(ctx context.Context, args ...string) (bool, error) {
	err := g.run(ctx, nil, args...)
	if exitedWith(err, 1) {
		return false, nil
	}
	return err == nil, err
}

func exitedWith(err error, status int) bool {
	exit, exited := errors.AsType[*exec.ExitError](err)
	return exited && exit.ExitCode() == status
}

func (g git) run(ctx context.Context, stdout io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Env = append(slices.Clip(g.env), "GIT_DIR="+g.dir, fmt.Sprint("GIT_CONFIG_COUNT=", len(g.settings)))
	for i, setting := range g.settings {
		key, value, _ := strings.Cut(setting, "=")
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, value))
	}
	said := &head{limit: 64 << 10}
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = g.dir, g.stdin, stdout, said
	if g.lock != nil {
		cmd.ExtraFiles = []*os.File{g.lock}
	}
	// In a session of its own, ssh has no terminal to ask on, and ends with git.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }, 5*time.Second
	switch err := cmd.Run(); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("%w, since git is not installed: install it", ErrNotSetUp)
	default:
		return &gitError{command: args[0], said: strings.TrimSpace(said.text.String()), cause: err}
	}
}

// gitError is a failure of the program, with what it said.
type gitError struct {
	command, said string
	cause         error
}

func (e *gitError) Error() string {
	if e.said == "" {
		return fmt.Sprintf("git %s: %v", e.command, e.cause)
	}
	return fmt.Sprintf("git %s: %s", e.command, clip.Middle(strings.Join(strings.Fields(e.said), " "), 1000, " … "))
}

func (e *gitError) Unwrap() error { return e.cause }

// head keeps the start of what is written to it.
type head struct {
	text  bytes.Buffer
	limit int
	cut   bool
}

func (h *head) Write(p []byte) (int, error) {
	room := h.limit - h.text.Len()
	h.text.Write(p[:min(len(p), room)])
	h.cut = h.cut || len(p) > room
	return len(p), nil
}

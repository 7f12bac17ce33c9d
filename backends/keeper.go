package backends

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/drover-fleet/drover/backends/internal/scripts"
	"github.com/drover-fleet/drover/internal/host/noprompt"
)

const (
	// strayGrace is how long after a command's end its output may stay open
	// before it counts as having left a process behind. On a busy machine, a
	// shorter one would retire shells for being slow.
	strayGrace = 150 * time.Millisecond
	// hangUpGrace is how long a shell that is ending may take to close its stream.
	hangUpGrace = 2 * time.Second
)

var (
	errNotStarted = errors.New("the shell ended before it started the command")
	errTimedOut   = errors.New("timed out")
)

type callKind string

const (
	commandCall callKind = "command"
	helperCall  callKind = "helper"
)

// A call is one request to a shell.
type call struct {
	kind        callKind
	script, dir string
	// plain says that it is a command for which isPlain holds.
	plain   bool
	stdin   []byte
	timeout time.Duration
	output  io.Writer
}

// A callResult says how a call ended.
type callResult struct {
	code, signal      int
	timedOut, unsaved bool
	dir, stderr       string
}

// limit applies the call's timeout, if it has one.
func (c call) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.timeout <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, c.timeout, errTimedOut)
}

// interruptedResult is that of a call whose context has ended. endErr says if its processes could not be ended.
func interruptedResult(ctx context.Context, dir string, endErr error) (callResult, error) {
	if !errors.Is(context.Cause(ctx), errTimedOut) {
		return callResult{dir: dir}, ctx.Err()
	}
	return callResult{code: timeoutExitCode, timedOut: true, dir: dir}, endErr
}

// A keeper is the worker's connection to the bash process that serves one shell's calls.
type keeper struct {
	session *Session
	stream  *stream
	name    string // This is the Shell's name.
	dir     string // This is the directory that the last call reported.
	calls   int
	closed  bool
}

var supervisor = sync.OnceValue(func() string {
	noPrompts := "unset " + strings.Join(noprompt.Unset(), " ") + "\nexport " + scripts.Quote(noprompt.Set()...) + "\n"
	return assign("library", script("common", "call", "save", "keeper")) + noPrompts + script("supervisor")
})

func startKeeper(ctx context.Context, session *Session, name string) (*keeper, error) {
	nonce := newNonce()
	session.prepareFolder(nonce)
	st, dir, err := session.launch(ctx, nonce, assign("name", name)+assign("exports", session.exports)+supervisor())
	if err != nil {
		return nil, err
	}
	return &keeper{session: session, stream: st, name: name, dir: dir}, nil
}

// callID names a shell's nth call, in the sandbox's files and in its processes' environment. The last
// character keeps one id from being a prefix of another.
func callID(nonce string, n int) string { return nonce + "-" + strconv.Itoa(n) + "_" }

func (k *keeper) callID() string { return callID(k.stream.nonce, k.calls) }

func (k *keeper) close() {
	k.stream.close()
	k.closed = true
}

// do makes one call. Unless that ends cleanly, the keeper is closed.
func (k *keeper) do(ctx context.Context, c call) (callResult, error) {
	k.calls++
	ctx, cancel := c.limit(ctx)
	defer cancel()
	// The shell is ended through a second sh, and not by closing its stream, so that its last output
	// can still be read here.
	interrupted := make(chan error, 1)
	stop := context.AfterFunc(ctx, func() {
		_, err := k.end(ctx)
		interrupted <- err
		if err != nil {
			k.stream.close()
		}
	})
	sent := k.request(c)
	defer func() { <-sent }()
	output := &watchedWriter{w: c.output}
	end, last := k.await(ctx, output)
	switch {
	case !stop():
		err := <-interrupted
		k.close()
		return interruptedResult(ctx, k.dir, err)
	case last == "exit":
		k.keepOrRetire(c, output, sent)
		if ctx.Err() != nil {
			k.close() // The timer that await started may already have closed the stream.
		}
		return end, output.err
	}

	started, err := k.end(ctx)
	k.close()
	switch {
	case output.err != nil:
		return end, output.err
	case errors.Is(err, ErrDetached), errors.Is(err, ErrGone):
		return end, err
	case err != nil:
		return end, fmt.Errorf("lost the shell during the command, which may have taken effect and may still run: %w", err)
	case !started:
		return end, errNotStarted
	case last != "died":
		return end, errors.New("lost the shell during the command, which may have taken effect")
	}
	return end, nil
}

// request sends a call, and returns a channel that is closed once the call's input has been sent too.
// It ignores write errors, since the read that follows fails as well.
func (k *keeper) request(c call) <-chan struct{} {
	// The first line break ends any input that the last call left unread.
	line := "\n" + k.stream.nonce + assignInline("call", k.callID()) + assignInline("kind", string(c.kind)) +
		assignInline("size", strconv.Itoa(len(c.stdin))) + assignInline("once", c.dir) +
		assignInline("plain", strconv.FormatBool(c.plain)) + assignInline("script", c.script) + "\n"
	sent := make(chan struct{})
	if k.stream.send(line) != nil || len(c.stdin) == 0 {
		close(sent)
		return sent
	}
	go func() {
		defer close(sent)
		_, _ = k.stream.conn.Write(c.stdin)
	}()
	return sent
}

// await copies a call's output until it ends, and returns the kind of the
// record that said so, or "" if the stream broke first.
func (k *keeper) await(ctx context.Context, output io.Writer) (callResult, string) {
	hangUp := time.AfterFunc(time.Hour, k.stream.close)
	hangUp.Stop()
	defer hangUp.Stop()
	// A daemon that survives the interruption could keep the stream open, so it is closed after a grace period.
	defer context.AfterFunc(ctx, func() { hangUp.Reset(hangUpGrace) })()

	end := callResult{dir: k.dir}
	for {
		rec, err := k.stream.next(output)
		if err != nil {
			return end, ""
		}
		switch rec.kind {
		case "stderr":
			end.stderr = rec.payload
		case "unsaved":
			end.unsaved = true
		case "clear":
			// The keeper has died. Its supervisor will say how, if it lives.
			hangUp.Reset(hangUpGrace)
		case "exit", "died":
			// The payload is "code signal dir", and a dead keeper's has no dir.
			code, rest, _ := strings.Cut(rec.payload, " ")
			signal, dir, _ := strings.Cut(rest, " ")
			end.code, _ = strconv.Atoi(code)
			end.signal, _ = strconv.Atoi(signal)
			if dir != "" {
				k.dir, end.dir = dir, dir
			}
			return end, rec.kind
		}
	}
}

// keepOrRetire runs after a call has exited. It keeps the shell for the next call only if nothing that
// this call left behind can touch that one's input or output.
func (k *keeper) keepOrRetire(c call, output io.Writer, sent <-chan struct{}) {
	select {
	case <-sent:
	case <-time.After(strayGrace):
		k.close() // The call left much of its input unread.
		return
	}
	// The shell is first asked to exit, so that the supervisor can take over a stray process's output.
	// Closing the stream at once could send that process a SIGPIPE.
	quit := time.AfterFunc(strayGrace, func() { _ = k.stream.send("\n" + k.stream.nonce + " exit 0\n") })
	hangUp := time.AfterFunc(hangUpGrace, k.stream.close)
	rec, err := k.stream.next(output)
	asked, hungUp := !quit.Stop(), !hangUp.Stop()
	// A process that a command leaves behind may keep its input open, even if it has closed its output.
	inputShared := c.kind == commandCall && len(c.stdin) > 0
	if err != nil || rec.kind != "clear" || asked || hungUp || inputShared {
		k.close()
	}
}

// end ends the shell and its current call from outside, and reports whether
// that call had started.
func (k *keeper) end(ctx context.Context) (started bool, err error) {
	return k.session.interrupt(ctx, k.stream.nonce, k.name, k.callID())
}

// interrupt ends all the processes of a shell and of its call, and reports whether that call had started.
func (s *Session) interrupt(ctx context.Context, nonce, name, call string) (started bool, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), controlTimeout)
	defer cancel()
	last, err := s.control(ctx, assign("shell", nonce)+assign("name", name)+assign("call", call)+script("end", "interrupt"))
	if err != nil {
		return false, fmt.Errorf("end the command: %w", err)
	}
	return last == call, nil
}

// A watchedWriter remembers its error, to tell it from one of the stream's.
type watchedWriter struct {
	w   io.Writer
	err error
}

func (w *watchedWriter) Write(p []byte) (n int, err error) {
	n, w.err = w.w.Write(p)
	return n, w.err
}

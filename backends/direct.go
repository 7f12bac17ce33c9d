package backends

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/drover-fleet/drover/backends/internal/child"
)

const (
	// spareLife is how long a bash that Connect has started waits for a call.
	spareLife = time.Second
	// maxStderr is how much of a helper's standard error is kept.
	maxStderr = 2000
)

// A direct runs each of a shell's calls in a bash of its own, which is the worker's child. It keeps
// the same files as a keeper does, so either can take over from the other, and the same scripts end both.
type direct struct {
	session     *Session
	name, nonce string
	calls       int
	// spare is the bash for the next call, if Connect has started it.
	spare atomic.Pointer[bash]
}

// A bash is a process that waits for one call, or runs it.
type bash struct {
	*child.Process
	call string
	// stream is how the session hangs up on the process.
	stream *stream
}

func (d *direct) home() string  { return filepath.Join(d.session.Info().StateDir, "sh_"+d.nonce) }
func (d *direct) files() string { return filepath.Join(d.session.Info().StateDir, d.name) }

// connect starts the next call's bash, so that a machine which has no room for it is found out now.
func (d *direct) connect() error {
	b, err := d.takeBash()
	if err != nil {
		return err
	}
	d.spare.Store(b)
	time.AfterFunc(spareLife, func() {
		if d.spare.CompareAndSwap(b, nil) {
			b.stream.close()
		}
	})
	return nil
}

func (d *direct) rest() {
	if b := d.spare.Swap(nil); b != nil {
		b.stream.close()
	}
	if d.session.checkOwner() == nil {
		_ = os.RemoveAll(d.home()) // What is left goes with the sandbox.
	}
}

// takeBash returns the spare bash or a new one. From then on, a worker that attaches would end it.
func (d *direct) takeBash() (*bash, error) {
	if b := d.spare.Swap(nil); b != nil {
		if identity, _ := b.Identity(); identity != "" && d.session.checkOwner() == nil {
			return b, nil
		}
		b.stream.close()
	}
	d.calls++
	b, err := d.session.startBash(callID(d.nonce, d.calls), nil)
	if err != nil {
		return nil, err
	}
	// In this order, a worker that attaches either finds this process or stops it.
	err = d.register(b)
	if ownerErr := d.session.checkOwner(); ownerErr != nil {
		err = ownerErr
	} else if err == nil {
		err = d.writeFirstState()
	}
	if err != nil {
		b.stream.close()
		return nil, noShell(err)
	}
	return b, nil
}

// noShell wraps an error in ErrNoShell, unless it says that the sandbox is no longer this session's.
func noShell(err error) error {
	if errors.Is(err, ErrGone) || errors.Is(err, ErrDetached) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrNoShell, err)
}

// register writes the process's identity where attach.sh and interrupt.sh look for it.
func (d *direct) register(b *bash) error {
	identity, err := b.Identity()
	if err != nil {
		return err
	}
	if identity == "" {
		return fmt.Errorf("its bash ended at once: %s", strings.TrimSpace(b.Stderr(maxStderr)))
	}
	file, entry := filepath.Join(d.home(), "pid"), identity+" "+d.name+"\n"
	if err := overwrite(file, entry); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Mkdir(d.home(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return overwrite(file, entry)
}

// startBash starts a bash that runs the first line of its request. It gets the same few
// variables as a keeper, so that one which a command unsets stays unset.
func (s *Session) startBash(call string, extra *os.File) (*bash, error) {
	if s.isReleased() {
		return nil, ErrDetached
	}
	env := []string{"SHELL=" + s.host.Bash(), "DRV_CALL=" + call}
	for _, name := range []string{"PATH", "HOME", "DRV_SANDBOX"} {
		if value := s.getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	p, err := s.host.StartBash([]string{"--norc", "--noprofile", "-c", `read -r _d_run <&3 && eval "$_d_run"`, "bash"}, env, extra)
	if err != nil {
		return nil, noShell(err)
	}
	b := &bash{Process: p, call: call, stream: newStream(struct {
		io.Reader
		io.Writer
		io.Closer
	}{p.Output, p.Request, p}, "")}
	if !s.track(b.stream) {
		b.stream.close()
		return nil, ErrDetached
	}
	return b, nil
}

// do makes one call.
func (d *direct) do(ctx context.Context, c call) (callResult, error) {
	b, err := d.takeBash()
	if err != nil {
		return callResult{}, err
	}
	defer b.stream.close()
	state, err := d.readState()
	if err != nil {
		return callResult{}, noShell(err)
	}
	ctx, cancel := c.limit(ctx)
	defer cancel()
	interrupted := make(chan error, 1)
	stop := context.AfterFunc(ctx, func() {
		_, err := d.session.interrupt(ctx, d.nonce, d.name, b.call)
		interrupted <- err
		if err != nil {
			b.stream.close()
		}
	})
	request, nested := d.request(b, c, state)
	sent := b.send(request, c.stdin)
	defer func() {
		b.stream.close()
		<-sent
	}()
	stillOpen, err := b.CopyOutput(c.output, strayGrace)
	if err == nil {
		err = b.awaitExit()
	}
	if stillOpen && err == nil {
		d.session.drain(b)
	}
	switch {
	case !stop():
		endErr := <-interrupted
		return interruptedResult(ctx, state.dir, endErr)
	case d.session.isReleased():
		return callResult{dir: state.dir}, ErrDetached
	case err != nil:
		_, _ = d.session.interrupt(ctx, d.nonce, d.name, b.call) // The writer's error is the one that the caller knows.
		return callResult{dir: state.dir}, err
	}
	return d.result(b, c, state, nested)
}

// send writes a request and a call's input, and returns a channel that is closed once that is over. It
// ignores errors: a call need not read its input, and one that got no request has ended with a signal.
func (b *bash) send(request string, stdin []byte) <-chan struct{} {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = b.Request.WriteString(request)
		_ = b.Request.Close()
		if len(stdin) > 0 {
			_, _ = b.Input.Write(stdin)
		}
		_ = b.Input.Close()
	}()
	return sent
}

// awaitExit waits for a call that has closed its output, which it may do long before it ends.
func (b *bash) awaitExit() error {
	select {
	case <-b.Exited:
		return nil
	case <-b.Closed:
		return ErrDetached
	}
}

// result says how a call ended whose bash has exited.
func (d *direct) result(b *bash, c call, state shellState, nested bool) (callResult, error) {
	end := callResult{code: b.Status.ExitStatus(), dir: state.dir}
	if b.Status.Signaled() {
		end.signal = int(b.Status.Signal())
		end.code = 128 + end.signal
	}
	// A call that was ended from outside has no result. One may also have removed its own sandbox.
	switch err := d.session.checkOwner(); {
	case errors.Is(err, ErrGone) && end.code <= 128:
		return end, nil
	case errors.Is(err, ErrGone), errors.Is(err, ErrDetached):
		return callResult{dir: state.dir}, err
	}
	// If this fails, a takeover also ends what the call has left running.
	_ = overwrite(d.files()+".call", b.call+" 0\n")
	switch {
	case c.kind == helperCall:
		end.stderr = b.Stderr(maxStderr)
	case nested:
		// Here the outer bash names the signal that ended the inner one, which no exit status can tell for sure.
		before, after, unsaved := strings.Cut(b.Stderr(maxStderr), "\x1e"+d.nonce+"unsaved \x00")
		if end.code > 128 && before+after != "" {
			end.signal = end.code - 128
		}
		end.unsaved = unsaved
		if now, err := d.readState(); err == nil {
			end.dir = now.dir
		}
	}
	return end, nil
}

// drain has the output of what a call left running read inside the sandbox, so that those processes can
// go on writing, also after this worker has gone. If that fails, they get a SIGPIPE when they next do.
func (s *Session) drain(from *bash) {
	b, err := s.startBash("", from.Output)
	if err != nil {
		return
	}
	defer b.stream.close()
	// Opening the pipe anew gives cat a descriptor that blocks.
	<-b.send("cat </dev/fd/5 >/dev/null 2>&1 3<&- 4<&- 5<&- &\n", nil)
}

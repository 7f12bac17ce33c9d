package backends

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	defaultMaxOutput = 50_000
	timeoutExitCode  = 124
)

var errNUL = errors.New("a command or path cannot hold a NUL byte")

// A Shell runs commands one after another, each in the state that the last one
// left. Concurrent calls take turns; different shells run side by side.
type Shell struct {
	session *Session
	name    string        // It is safe in a file name.
	turn    chan struct{} // It is full during a call, and guards keeper and direct.
	keeper  *keeper       // It is nil while no process is open.
	direct  *direct       // If it is set, the shell never has a keeper.
	dir     atomic.Value  // It holds a string.

	// stateLost is for TakeStateLoss.
	stateLost atomic.Bool
	// stateMayDiffer says that a command may have changed the variables since exported was read.
	stateMayDiffer atomic.Bool
	exportedMu     sync.Mutex
	// exported is behind a pointer, since the first release let programs compare a Shell.
	exported *map[string]string
}

func newShell(session *Session, name string) *Shell {
	sh := &Shell{session: session, name: name, turn: make(chan struct{}, 1), exported: new(map[string]string)}
	if session.host != nil {
		sh.direct = &direct{session: session, name: name, nonce: newNonce()}
	}
	// A session that has attached finds the state that an earlier one left.
	sh.stateMayDiffer.Store(session.token != "")
	return sh
}

// A Command is a script to run in the foreground.
type Command struct {
	Script string
	// Dir, if set, is where this one command runs. It may be relative or start
	// with ~. The shell's own directory stays as it was.
	Dir string
	// Timeout, if set, ends the command and all that it started.
	Timeout time.Duration
	// Stdin is the command's input. It passes through pipes only.
	Stdin []byte
	// MaxOutput is how many bytes of output to keep. The default is 50,000.
	MaxOutput int
	// Filter, if set, is given all of the output before any is cut, and is
	// closed at its end.
	Filter func(io.Writer) io.WriteCloser
}

// Result is how a command ended.
type Result struct {
	// Output is standard output and error as valid UTF-8, with U+FFFD for each
	// NUL or bad byte. Past MaxOutput, a note stands in for the middle.
	Output string
	// TotalBytes is the size of the filtered output, and OmittedBytes how much
	// of that Output lacks.
	TotalBytes, OmittedBytes int64
	// ExitCode is 124 after a timeout, and 128+n after signal n.
	ExitCode int
	// Signal is set only if a signal is known to have ended the script itself.
	// Where one ended a program in the script, there is only the exit code.
	Signal   int
	TimedOut bool
	// Dir is the shell's directory after the command.
	Dir string
	// StateLost says that the variables and functions that the command set could not be
	// saved, as on a full disk. Dir is where the shell is all the same.
	StateLost bool
}

// Run runs a command. A failure or timeout of the command is a result, not an
// error. Cancelling ctx ends it and all that it started; the result then holds
// the output so far, beside ctx's error.
func (sh *Shell) Run(ctx context.Context, cmd Command) (Result, error) {
	kept := newHeadAndTail(cmp.Or(max(cmd.MaxOutput, 0), defaultMaxOutput))
	c := call{kind: commandCall, script: cmd.Script, plain: isPlain(cmd.Script), dir: cmd.Dir, stdin: cmd.Stdin, timeout: cmd.Timeout, output: kept}
	var filter io.WriteCloser
	if cmd.Filter != nil {
		filter = cmd.Filter(kept)
		c.output = filter
	}
	end, err := sh.do(ctx, c)
	if !c.plain {
		sh.stateMayDiffer.Store(true)
	}
	if filter != nil {
		if closeErr := filter.Close(); err == nil {
			err = closeErr
		}
	}
	result := Result{TotalBytes: kept.total, ExitCode: end.code, Signal: end.signal, TimedOut: end.timedOut, Dir: end.dir, StateLost: end.unsaved}
	if end.unsaved {
		sh.stateLost.Store(true)
	}
	result.Output, result.OmittedBytes = kept.text()
	if end.dir != "" {
		sh.dir.Store(end.dir)
	}
	return result, err
}

// TakeStateLoss reports whether any command's state was lost since it was last called. A
// command that was written before the loss was known may rely on that state.
func (sh *Shell) TakeStateLoss() bool { return sh.stateLost.Swap(false) }

// Dir is the directory that this session's last command left the shell in, or
// "" before the first.
func (sh *Shell) Dir() string {
	dir, _ := sh.dir.Load().(string)
	return dir
}

// Connect starts the shell's processes ahead of its next call, unless it has them.
// After an error, no call has had any effect.
func (sh *Shell) Connect(ctx context.Context) (err error) {
	select {
	case sh.turn <- struct{}{}:
		if sh.direct != nil {
			err = sh.direct.connect()
		} else if sh.keeper == nil {
			sh.keeper, err = startKeeper(ctx, sh.session, sh.name)
		}
		<-sh.turn
	default:
	}
	return err
}

// Rest ends the shell's processes, unless a call is using them. Its state stays,
// and its next call starts them again.
func (sh *Shell) Rest() {
	select {
	case sh.turn <- struct{}{}:
		if sh.direct != nil {
			sh.direct.rest()
		} else if sh.keeper != nil {
			sh.keeper.close()
			sh.keeper = nil
		}
		<-sh.turn
	default:
	}
}

// A Helper is a tool's own POSIX sh script. It runs in the shell's directory,
// but sees none of its variables or functions, and changes none of its state.
// It has the sandbox's first PATH and HOME, and the C locale.
type Helper struct {
	Script string
	// Args are the script's $1, $2 and so on.
	Args  []string
	Stdin []byte
	// Stdout, if set, gets the output as it comes, byte for byte. An error
	// from it ends the script, and is returned.
	Stdout  io.Writer
	Timeout time.Duration
}

// HelperResult is how a helper ended.
type HelperResult struct {
	ExitCode int
	// Stderr is the start of standard error.
	Stderr   string
	TimedOut bool
}

// RunHelper runs a helper, and treats failure and cancellation as Run does.
func (sh *Shell) RunHelper(ctx context.Context, h Helper) (HelperResult, error) {
	h.Script = `cd "$_d_dir" || exit 126` + "\n" + h.Script
	return sh.runHelper(ctx, h)
}

// runHelper does not enter the shell's directory, which may have been deleted.
func (sh *Shell) runHelper(ctx context.Context, h Helper) (HelperResult, error) {
	var text strings.Builder
	text.WriteString("set --")
	for _, arg := range h.Args {
		text.WriteString(" " + quote(arg))
	}
	text.WriteString("\n" + h.Script)
	if h.Stdout == nil {
		h.Stdout = io.Discard
	}
	end, err := sh.do(ctx, call{kind: helperCall, script: text.String(), stdin: h.Stdin, timeout: h.Timeout, output: h.Stdout})
	return HelperResult{ExitCode: end.code, Stderr: printable(strings.TrimSpace(end.stderr)), TimedOut: end.timedOut}, err
}

// do makes one call, in a new keeper if the last one has ended.
func (sh *Shell) do(ctx context.Context, c call) (callResult, error) {
	if strings.ContainsRune(c.script, 0) || strings.ContainsRune(c.dir, 0) {
		return callResult{}, errNUL
	}
	select {
	case sh.turn <- struct{}{}:
		defer func() { <-sh.turn }()
	case <-ctx.Done():
		return callResult{}, ctx.Err()
	}
	for {
		if err := ctx.Err(); err != nil {
			return callResult{}, err
		}
		if sh.direct != nil {
			return sh.direct.do(ctx, c)
		}
		reused := sh.keeper != nil
		if !reused {
			var err error
			sh.keeper, err = startKeeper(ctx, sh.session, sh.name)
			if err != nil {
				return callResult{}, err
			}
		}
		end, err := sh.keeper.do(ctx, c)
		if sh.keeper.closed {
			sh.keeper = nil
		}
		if !reused || !errors.Is(err, errNotStarted) {
			return end, err
		}
	}
}

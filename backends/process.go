package backends

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/text/randid"
)

const (
	// maxProcesses is how many may run at once, and how many that have exited
	// are remembered.
	maxProcesses = 64
	// logBytes is enough for 200,000 characters of any size.
	logBytes     = 800_000
	previewBytes = 1_000
	inputTimeout = 10 * time.Second
	// These are the scripts' exit codes for the two errors below.
	noProcessCode, inputClosedCode = 3, 4
)

var (
	// ErrNoProcess means that the sandbox has no background process of that id.
	ErrNoProcess = errors.New("no such background process")
	// ErrInputClosed means that a process has exited, or its input was closed.
	ErrInputClosed = errors.New("the process takes no more input")

	processID = regexp.MustCompile(`^proc_[0-9a-f]{12}$`)
)

// Background is a script to run beside the shell's commands.
type Background struct {
	Script string
	// Dir is as in a Command.
	Dir string
	// PTY gives it a terminal. That takes script(1) in the sandbox.
	PTY bool
	// Label is the caller's own text, which is kept with the process.
	Label string
}

// Process is a background process as it was last seen.
type Process struct {
	// ID is proc_ and 12 hexadecimal digits.
	ID string
	// PID is the script's own, inside the sandbox.
	PID         int
	Script, Dir string
	Label       string
	PTY         bool
	// Started is by the clock of the worker that started it.
	Started time.Time
	Running bool
	// ExitCode is set once it has exited: 128+n after signal n, -1 if unknown.
	ExitCode int
	// Killed is true if KillProcess ended it.
	Killed bool
	// Preview is the last 1,000 bytes of its output, as valid UTF-8.
	Preview string
}

// processPrefix starts a background process's id, which also names its folder.
const processPrefix = "proc_"

// Start runs a script in the background, with a copy of the shell's state. It
// lives, with its output and its open input, until the sandbox is closed, so
// a session that attaches finds it. At most 64 run at once, and the last 64
// that have exited are remembered.
func (sh *Shell) Start(ctx context.Context, b Background) (Process, error) {
	if strings.ContainsRune(b.Script+b.Label, 0) {
		return Process{}, errNUL
	}
	sh.session.starting.Lock()
	defer sh.session.starting.Unlock()
	known, err := sh.processes(ctx, "")
	if err != nil {
		return Process{}, err
	}
	exited := slices.DeleteFunc(slices.Clone(known), func(p Process) bool { return p.Running })
	if len(known)-len(exited) >= maxProcesses {
		return Process{}, fmt.Errorf("%d background processes are running already: kill one first", maxProcesses)
	}
	sh.session.mayHaveProcesses.Store(true)
	id := processPrefix + randid.Hex(12)
	args := []string{id, b.Dir, strconv.FormatBool(b.PTY), strconv.FormatInt(time.Now().UnixNano(), 10), script("common", "monitor"), b.Label}
	for _, p := range exited[:max(0, len(exited)-maxProcesses)] {
		args = append(args, p.ID)
	}
	if err := sh.processCall(ctx, Helper{Script: script("spawn"), Args: args, Stdin: []byte(b.Script)}); err != nil {
		return Process{}, fmt.Errorf("start a background process: %w", err)
	}
	return sh.process(ctx, id)
}

// Processes lists the background processes of all shells, oldest first.
func (s *Session) Processes(ctx context.Context) ([]Process, error) {
	return s.own.processes(ctx, "")
}

// MayHaveProcesses reports, without asking the sandbox, whether a background process may have been started in it.
func (s *Session) MayHaveProcesses() bool { return s.mayHaveProcesses.Load() }

// Process returns one background process. Like the other methods that take an
// id, it may return ErrNoProcess.
func (s *Session) Process(ctx context.Context, id string) (Process, error) {
	return s.own.process(ctx, id)
}

// A Log is the end of a background process's output.
type Log struct {
	// Text is valid UTF-8, with U+FFFD for each NUL or bad byte.
	Text string
	// TotalBytes is the size of all the output, and OmittedBytes how much of that came before Text.
	TotalBytes, OmittedBytes int64
}

// ReadLog returns the last limit bytes of a process's output. The last 800,000
// are kept, which is also what a limit of 0 asks for.
func (s *Session) ReadLog(ctx context.Context, id string, limit int) (Log, error) {
	limit = min(cmp.Or(max(limit, 0), logBytes), logBytes)
	var out bytes.Buffer
	if err := s.own.act(ctx, id, "log "+strconv.Itoa(limit), Helper{Stdout: &out}); err != nil {
		return Log{}, err
	}
	size, log, _ := bytes.Cut(out.Bytes(), []byte("\n"))
	total, _ := strconv.ParseInt(string(size), 10, 64)
	if total > int64(len(log)) {
		log = trimSplitStart(log)
	}
	// The log may have grown since its size was taken.
	total = max(total, int64(len(log)))
	return Log{Text: printable(string(log)), TotalBytes: total, OmittedBytes: total - int64(len(log))}, nil
}

// ProcessLog returns the Text and OmittedBytes of ReadLog.
func (s *Session) ProcessLog(ctx context.Context, id string, limit int) (text string, omitted int64, err error) {
	log, err := s.ReadLog(ctx, id, limit)
	return log.Text, log.OmittedBytes, err
}

// WaitProcess waits until a process has exited or the timeout, if set, has
// passed. Either way it returns the process.
func (s *Session) WaitProcess(ctx context.Context, id string, timeout time.Duration) (Process, error) {
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}
	// This polls instead of blocking in the sandbox, so that the shell stays free for other calls.
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 500*time.Millisecond) {
		if running, err := s.isRunning(ctx, id); err != nil {
			return Process{}, err
		} else if !running {
			return s.Process(ctx, id)
		}
		select {
		case <-time.After(pause):
		case <-expired:
			return s.Process(ctx, id)
		case <-ctx.Done():
			return Process{}, ctx.Err()
		}
	}
}

func (s *Session) isRunning(ctx context.Context, id string) (bool, error) {
	if s.seenRunning(id) {
		return true, nil
	}
	var running bytes.Buffer
	err := s.own.act(ctx, id, "alive", Helper{Stdout: &running})
	return running.Len() > 0, err
}

// KillProcess ends a process and all that it started: with SIGTERM, and about a
// second later with SIGKILL. If it had already exited, Killed stays false.
func (s *Session) KillProcess(ctx context.Context, id string) (Process, error) {
	if err := s.own.act(ctx, id, "kill", Helper{Script: script("end")}); err != nil {
		return Process{}, err
	}
	return s.Process(ctx, id)
}

// WriteProcess sends data to a process's input. It may return ErrInputClosed.
func (s *Session) WriteProcess(ctx context.Context, id string, data []byte) error {
	return s.own.act(ctx, id, "write", Helper{Stdin: data, Timeout: inputTimeout})
}

// CloseProcessInput ends a process's input. On a terminal, it types Ctrl-D.
func (s *Session) CloseProcessInput(ctx context.Context, id string) error {
	return s.own.act(ctx, id, "close", Helper{Timeout: inputTimeout})
}

// act runs one of the actions in process.sh, after any script that h has.
func (sh *Shell) act(ctx context.Context, id, action string, h Helper) error {
	err := ErrNoProcess
	if processID.MatchString(id) {
		h.Script += script("process") + `_d_select "$1"; _d_` + action
		h.Args = []string{id}
		err = sh.processCall(ctx, h)
	}
	if err != nil {
		return fmt.Errorf("process %q: %w", id, err)
	}
	return nil
}

func (sh *Shell) processCall(ctx context.Context, h Helper) error {
	result, err := sh.runHelper(ctx, h)
	switch {
	case err != nil || result.ExitCode == 0:
		return err
	case result.TimedOut:
		return errors.New("it is not reading its input, and may have got a part")
	case result.ExitCode == noProcessCode:
		return ErrNoProcess
	case result.ExitCode == inputClosedCode:
		return ErrInputClosed
	}
	return errors.New(cmp.Or(result.Stderr, "exit status "+strconv.Itoa(result.ExitCode)))
}

func (sh *Shell) process(ctx context.Context, id string) (Process, error) {
	if processID.MatchString(id) {
		found, err := sh.processes(ctx, id)
		if err != nil {
			return Process{}, err
		}
		if len(found) == 1 {
			return found[0], nil
		}
	}
	return Process{}, fmt.Errorf("process %q: %w", id, ErrNoProcess)
}

// processes describes the process with that id, or all if it is empty.
func (sh *Shell) processes(ctx context.Context, id string) ([]Process, error) {
	var out bytes.Buffer
	err := sh.processCall(ctx, Helper{Script: script("process") + `_d_list "$@"`, Args: []string{id, strconv.Itoa(previewBytes)}, Stdout: &out})
	if err != nil {
		return nil, fmt.Errorf("list background processes: %w", err)
	}
	var list []Process
	for fields := range slices.Chunk(strings.Split(out.String(), "\x00"), 5) {
		if len(fields) < 5 {
			break
		}
		p := Process{Dir: fields[1], Script: fields[2], Label: fields[3], Preview: printable(string(trimSplitStart([]byte(fields[4]))))}
		var started int64
		if _, err := fmt.Sscan(fields[0], &p.ID, &started, &p.PTY, &p.PID, &p.Running, &p.ExitCode, &p.Killed); err != nil {
			return nil, fmt.Errorf("list background processes: %q: %w", fields[0], err)
		}
		p.Started = time.Unix(0, started)
		list = append(list, p)
	}
	slices.SortFunc(list, func(a, b Process) int { return a.Started.Compare(b.Started) })
	return list, nil
}

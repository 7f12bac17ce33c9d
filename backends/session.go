package backends

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-fleet/drover/backends/internal/child"
	"github.com/drover-fleet/drover/internal/text/randid"
)

// controlTimeout bounds the ending of processes, which no caller can cancel.
const controlTimeout = 30 * time.Second

// A Session is one worker's connection to a sandbox. It is safe for concurrent use.
type Session struct {
	sandbox Sandbox
	// host is set if the worker starts the sandbox's bash itself.
	host child.Host
	zone *time.Location
	// exports is the script that gives a new shell the variables of the Spec.
	exports string
	// token is what the sandbox's owner file holds while this session is its
	// latest. The session that opened the sandbox has none, and needs no file.
	token string
	// own runs the calls that manage background processes.
	own *Shell
	// starting keeps the count of background processes exact.
	starting sync.Mutex
	// mayHaveProcesses is false while it is known that no session has started a background process.
	mayHaveProcesses atomic.Bool

	mu       sync.Mutex
	shells   map[string]*Shell
	streams  map[*stream]struct{}
	released bool
}

// Open makes a new sandbox. No process starts until it is first used.
func Open(ctx context.Context, backend Backend, spec Spec) (*Session, error) {
	sandbox, err := backend.Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	return newSession(sandbox, spec, ""), nil
}

// Attach takes a sandbox over. It ends the previous session's shells and the
// commands that they were running. Background processes go on, and each shell
// has the state that its last finished command left.
//
// It returns ErrGone if the sandbox is out of reach, and ErrDetached if a later attempt than spec's
// has attached to it.
func Attach(ctx context.Context, backend Backend, spec Spec, handle Handle) (*Session, error) {
	sandbox, err := backend.Attach(ctx, spec, handle)
	if err != nil {
		return nil, err
	}
	s := newSession(sandbox, spec, newNonce())
	if ctx.Err() == nil && s.attachIfIdle(spec.Attempt) {
		return s, nil
	}
	_, err = s.control(ctx, assign("attempt", strconv.FormatInt(spec.Attempt, 10))+script("end", "attach"))
	if err != nil {
		s.Detach()
		return nil, fmt.Errorf("attach to the sandbox: %w", err)
	}
	return s, nil
}

func newSession(sandbox Sandbox, spec Spec, token string) *Session {
	s := &Session{sandbox: sandbox, zone: spec.Zone, token: token, shells: map[string]*Shell{}, streams: map[*stream]struct{}{}}
	if spec.Variables != nil {
		s.exports = exportScript(*spec.Variables)
	}
	if host, ok := sandbox.(child.Host); ok && host.Bash() != "" {
		s.host = host
	}
	s.mayHaveProcesses.Store(token != "")
	s.own = newShell(s, "own")
	return s
}

// Handle is what Attach needs to find the sandbox again.
func (s *Session) Handle() Handle { return s.sandbox.Handle() }

// Info returns the facts about the sandbox.
func (s *Session) Info() Info { return s.sandbox.Info() }

// Shell returns the shell of that name, which may be any text. Each has its
// own state, and starts on first use.
func (s *Session) Shell(name string) *Shell {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shells[name] == nil {
		sum := sha256.Sum256([]byte(name))
		s.shells[name] = newShell(s, hex.EncodeToString(sum[:8]))
	}
	return s.shells[name]
}

// Close ends the sandbox with all its processes, and removes what is not persistent. After Detach, or
// if another session has attached since, it leaves the sandbox alone, as it does if it cannot
// find that out. It is safe to call twice.
func (s *Session) Close(ctx context.Context) error {
	err := s.prepareToClose(ctx)
	if errors.Is(err, ErrDetached) {
		s.Detach()
		return nil
	}
	if err != nil && !errors.Is(err, ErrGone) {
		s.Detach() // The sandbox's owner is unknown, so it is left for Sweep.
		return cmp.Or(ctx.Err(), err)
	}
	streams, first := s.release()
	if !first {
		return nil
	}
	if s.Info().OnWorker {
		// The streams are closed last. A shell that saw its stream end would start a clean-up that
		// closing the sandbox makes needless.
		defer closeAll(streams)
	} else {
		closeAll(streams)
	}
	return s.sandbox.Close(ctx)
}

// Detach disconnects from the sandbox and leaves it for another worker. Calls in progress return
// ErrDetached, and their commands keep running until that worker attaches.
func (s *Session) Detach() {
	if streams, first := s.release(); first {
		closeAll(streams)
		s.sandbox.Detach()
	}
}

// release refuses all further calls, and hands over the streams to close.
func (s *Session) release() (streams map[*stream]struct{}, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	streams, first = s.streams, !s.released
	s.streams, s.released = nil, true
	return streams, first
}

func closeAll(streams map[*stream]struct{}) {
	for st := range streams {
		st.close()
	}
}

func (s *Session) isReleased() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.released
}

// launch runs a script in a new sh, and returns the payload of its "ready"
// record with the stream, which the caller closes.
func (s *Session) launch(ctx context.Context, nonce, body string) (*stream, string, error) {
	if s.isReleased() {
		return nil, "", ErrDetached
	}
	conn, err := s.sandbox.Start(ctx)
	if errors.Is(err, ErrGone) || err != nil && ctx.Err() != nil {
		return nil, "", err
	} else if err != nil {
		return nil, "", fmt.Errorf("%w: %w", ErrNoShell, err)
	}
	st := newStream(conn, nonce)
	if !s.track(st) {
		st.close()
		return nil, "", ErrDetached
	}
	stop := context.AfterFunc(ctx, st.close)
	err = st.send(group(s.preamble(st) + body))
	var rec record
	if err == nil {
		rec, err = st.next(io.Discard)
	}
	switch {
	case !stop():
		err = ctx.Err()
	case s.isReleased(), rec.kind == "fenced":
		err = ErrDetached
	case err != nil:
		err = fmt.Errorf("%w: its sh ended without an answer: %w", ErrNoShell, err)
	case rec.kind == "gone":
		err = ErrGone
	case rec.kind != "ready":
		err = fmt.Errorf("%w: %s %s", ErrNoShell, rec.kind, rec.payload)
	default:
		return st, rec.payload, nil
	}
	st.close()
	return nil, "", err
}

// preamble defines the variables and functions that every script on a stream can use.
func (s *Session) preamble(st *stream) string {
	info := s.Info()
	return assign("state", info.StateDir) + assign("work", info.WorkDir) +
		assign("token", s.token) + assign("nonce", st.nonce) + exportZone(s.zone) + script("common")
}

// control runs a script outside every shell, and returns what it left in $_d_reply.
func (s *Session) control(ctx context.Context, body string) (string, error) {
	st, reply, err := s.launch(ctx, newNonce(), "_d_reply=\n"+body+"\n_d_record ready \"$_d_reply\"")
	if err != nil {
		return "", err
	}
	st.close()
	return reply, nil
}

// track arranges for release to close st, unless it is too late for that.
func (s *Session) track(st *stream) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.released {
		return false
	}
	s.streams[st] = struct{}{}
	st.onClose = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.streams, st)
	}
	return true
}

// newNonce returns the random text that marks a stream's records, or a session's token.
func newNonce() string { return randid.Hex(12) }

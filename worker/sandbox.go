package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

// sandbox is an attempt's sandbox, which is opened on first use.
type sandbox struct {
	attempt *attempt

	mu      sync.Mutex
	session *backends.Session
	// openErr keeps a session whose files could not be written from being used.
	openErr error
	// files is nil unless the session has files to keep.
	files *checkpointer
	// forked says that the first sandbox of a fork is still to be filled.
	forked bool
	// cloned holds the layers of the clone, if this attempt has made it.
	cloned []string
	// dir is the agent's directory as last journaled.
	dir     string
	warning string

	// lossMu makes sure that only one agent acts on a lost sandbox. losses counts those lost in this attempt.
	lossMu sync.Mutex
	losses int
	// lastLoss is what the agents are told of the latest.
	lastLoss transcript.Event
}

func (s *sandbox) spec() backends.Spec {
	job, run := s.attempt.job, s.attempt.lease.Run
	spec := backends.Spec{
		Store: s.attempt.worker.store.ID(), Run: run.ID, Attempt: int64(run.Attempts),
		Workspace: s.attempt.lease.Workspace, Dir: job.Cwd, Image: job.Image, Resources: backends.Resources(job.Resources),
		WritableRoot: job.WritableRoot, Zone: s.attempt.zone, Variables: &s.attempt.resolved.variables,
	}
	if job.Scenario != nil {
		spec.Containers = s.attempt.containers(job.Scenario.Containers)
	}
	if build := job.Build; build != nil {
		spec.Build = &backends.Build{
			SHA256: build.SHA256, Timeout: time.Duration(build.Timeout),
			Context: func(ctx context.Context) ([]byte, error) {
				return s.attempt.contentOf(ctx, queue.File{Path: "the build context", Blob: build.Blob})
			},
		}
	}
	return spec
}

// reattach takes over the sandbox of an earlier attempt, which kills the command that was
// interrupted. It reports whether there was a sandbox that is now lost.
func (s *sandbox) reattach(ctx context.Context, past *history) (lost bool, err error) {
	s.dir, s.forked = past.dir, past.forked
	if past.sandbox == nil {
		return past.forked, nil
	}
	s.warning = past.sandbox.Warning
	if closed := s.attempt.lease.ClosedUpTo; closed > 0 && past.openedIn <= closed {
		return true, nil
	}
	backend, err := s.attempt.worker.backend(past.sandbox.Backend)
	if err != nil {
		return true, nil
	}
	s.session, err = backends.Attach(ctx, backend, s.spec(), backends.Handle(past.sandbox.Handle))
	switch {
	case errors.Is(err, backends.ErrGone):
		return true, nil
	case err != nil && ctx.Err() != nil:
		return false, context.Cause(ctx)
	case err != nil:
		err = fmt.Errorf("attach to the %s sandbox: %w", past.sandbox.Backend, err)
		if t := s.attempt.blameBackend(ctx, past.sandbox.Backend, err); t != nil {
			return false, t
		}
		return false, err
	case past.sandbox.Filling:
		return true, s.discard()
	case past.outcome != nil:
		return false, nil
	}
	return false, s.resumeFiles(ctx)
}

// open returns the session, and opens it on first use.
func (s *sandbox) open(ctx context.Context) (*backends.Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session == nil {
		s.openErr = s.connect(ctx, nil)
	}
	switch {
	case s.openErr == nil:
		return s.session, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, tools.Abort(s.openErr)
}

// openShell is open, and also starts a shell. If the worker's own failure keeps that from starting, no
// command has begun, and so another worker can run it.
func (s *sandbox) openShell(ctx context.Context, name string) (*backends.Session, error) {
	session, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	// Any other failure is left for the command to meet.
	if t := s.attempt.blameCall(ctx, session.Shell(name).Connect(ctx)); t != nil {
		return nil, tools.Abort(t)
	}
	return session, nil
}

func (s *sandbox) checkpointer() *checkpointer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files
}

// adoptDir moves the lead agent to another shell's directory, and returns that for the journal.
func (s *sandbox) adoptDir(ctx context.Context, shell string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dir = s.session.Shell(shell).Dir()
	return s.attempt.worker.redactor.String(s.dir), changeDir(ctx, s.session.Shell(""), s.dir)
}

// current returns the session, if one is open, and the agent's directory as last journaled.
func (s *sandbox) current() (*backends.Session, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.session, s.dir
}

// filled returns the session, unless none is open or it got only some of its files.
func (s *sandbox) filled() *backends.Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.openErr != nil {
		return nil
	}
	return s.session
}

// inheritDir moves a new agent's shell to its parent's directory.
func (s *sandbox) inheritDir(ctx context.Context, name, parent string) error {
	session, dir := s.current()
	if session != nil && parent != "" {
		dir = session.Shell(parent).Dir()
	}
	if session == nil || dir == "" || dir == session.Info().WorkDir {
		return nil
	}
	return changeDir(ctx, session.Shell(name), dir)
}

// stopShell ends the processes of a shell that has done its work.
func (s *sandbox) stopShell(name string) {
	s.mu.Lock()
	session := s.session
	s.mu.Unlock()
	if session != nil {
		session.Shell(name).Rest()
	}
}

func changeDir(ctx context.Context, shell *backends.Shell, dir string) error {
	_, err := shell.Run(ctx, backends.Command{Script: `IFS= read -r _d_to; cd -- "$_d_to"`, Stdin: []byte(dir + "\n")})
	return err
}

// changedDir returns the lead agent's directory for the journal, or "" if that is the one last journaled.
func (s *sandbox) changedDir() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session == nil {
		return ""
	}
	dir := s.session.Shell("").Dir()
	if dir == "" || dir == s.dir || s.dir == "" && dir == s.session.Info().WorkDir {
		return ""
	}
	s.dir = dir
	return s.attempt.worker.redactor.String(dir)
}

func (s *sandbox) isOpen() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.session != nil
}

// release closes the sandbox if remove is set, and otherwise leaves it for another worker.
func (s *sandbox) release(ctx context.Context, remove bool) error {
	s.mu.Lock()
	session := s.session
	files := s.files
	s.session, s.files, s.openErr = nil, nil, nil
	s.mu.Unlock()
	files.stop()
	switch {
	case session == nil:
		return nil
	case remove:
		return session.Close(ctx)
	}
	session.Detach()
	return nil
}

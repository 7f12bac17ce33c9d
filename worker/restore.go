package worker

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/blob"
	"github.com/drover-fleet/drover/internal/checkpoint"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// errFilesAway marks files that could not be fetched now, and may be later.
var errFilesAway = errors.New("the run's files cannot be restored for now")

// connect opens a sandbox and gives it the run's files. The sandbox is journaled before anything
// is written to it, so that a successor can fence this worker out. filled, if set, is called
// once the files are there, and may journal more. The caller has locked mu.
func (s *sandbox) connect(ctx context.Context, filled func()) error {
	a := s.attempt
	workspace, err := a.readWorkspace(ctx)
	if err != nil {
		return err
	}
	backend, err := a.worker.backend(a.job.Backend)
	if err == nil && workspace != nil && workspace.InUse {
		a.worker.endLeftovers(ctx, a.lease.Host(), backend)
	}
	if err != nil {
		return a.blameOpen(ctx, fmt.Errorf("open the %s sandbox: %w", a.job.Backend, err))
	}
	if s.session, err = a.openOn(ctx, backend); err != nil {
		return err
	}
	if t := a.blameDisk(s.session); t != nil {
		_ = s.session.Close(ctx) // If this fails, a sweep removes what is left.
		s.session = nil
		return t
	}
	a.worker.fitness.markWorking(backendPart(a.job.Backend), sandboxPart(a.job))
	s.useFiles(workspace)
	state := a.fileState()
	// A fresh folder on a real host is known to be empty. A container's has what its image put there.
	filling := s.files != nil && (state.last != nil || a.job.Inputs != nil || a.job.Repo != "" || workspace != nil || s.session.Info().Isolated || s.session.Folders().Home != "")
	a.journal.Add(transcript.Event{Kind: transcript.KindSandbox, Sandbox: &transcript.Sandbox{
		Backend: a.job.Backend, Handle: string(s.session.Handle()), Host: a.lease.Host(), Kept: s.files != nil, Filling: filling,
		ImageDigest: s.session.Info().ImageDigest,
	}})
	err = a.journal.Flush()
	if err == nil {
		err = s.fill(ctx, state)
	}
	if err != nil {
		// No checkpoint may be taken of half the files.
		s.files.stop()
		s.files = nil
		return causeOr(ctx, err)
	}
	if filled != nil {
		filled()
	}
	if filling {
		return s.files.takeFirst(ctx, state)
	}
	return nil
}

// openOn tries a second time if the backend passes its check, since it may have come back only after the first try.
func (a *attempt) openOn(ctx context.Context, backend backends.Backend) (*backends.Session, error) {
	for try := 1; ; try++ {
		session, err := backends.Open(ctx, backend, a.sandbox.spec())
		if err == nil {
			return session, nil
		}
		err = fmt.Errorf("open the %s sandbox: %w", a.job.Backend, err)
		// A build can take long to fail, and a trial is tried again by its batch.
		if try > 1 || a.job.Build != nil || a.job.Scenario != nil || ctx.Err() != nil {
			return nil, a.blameOpen(ctx, err)
		}
		if t := a.blameBackend(ctx, a.job.Backend, err); t != nil {
			return nil, t
		}
	}
}

// useFiles starts to keep the files of the session that has just been opened or attached to.
func (s *sandbox) useFiles(workspace *workspaceFiles) {
	s.files = s.attempt.newCheckpointer(s.session)
	if s.files != nil && !s.session.Folders().Ephemeral {
		s.files.workspace = workspace
	}
}

// fill gives a new sandbox the run's files, directory and variables.
func (s *sandbox) fill(ctx context.Context, state fileLog) (err error) {
	a, last := s.attempt, state.last
	var before queue.Place
	if a.job.Workspace != "" {
		if before, err = a.lease.KeepWorkspaceAt(a.worker.writing, queue.Place{Backend: a.job.Backend, Host: a.lease.Host()}); err != nil {
			return err
		}
	}
	switch {
	case a.job.Repo != "" && last == nil:
		if err := s.fillWithClone(ctx); err != nil {
			return a.blameRepo(ctx, err)
		}
	case s.files == nil:
		// On a real host, a job with a Cwd works there and does not use the workspace's files.
		if info := s.session.Info(); !info.WorkspaceFound && (a.job.Cwd == "" || info.Isolated) {
			a.warnOfEmptyWorkspace(before)
		}
	case s.files.workspace != nil && state.earlier:
		err = s.files.bringUpToDate(ctx, nil, before)
	case s.files.workspace != nil:
		err = s.files.bringUpToDate(ctx, last, before)
	case last != nil:
		err = s.files.tracker.Restore(ctx, last.Layers)
		// Another backend cannot reach the parent's folder, whose path may be as common as /workspace.
		if err == nil && state.parentBackend == a.job.Backend {
			err = s.files.tracker.Relocate(ctx, last.Layers, state.parentDirs, s.session.Info().WorkDir)
		}
	}
	// The inputs are in the run's first checkpoint. A fork's own are not in its parent's.
	if err == nil && a.job.Inputs != nil && (last == nil || s.forked) {
		err = s.addInputs(ctx, last != nil || a.job.Workspace+a.job.Cwd+a.job.Repo != "")
	}
	if err != nil {
		return a.restoreError(err)
	}
	s.forked = false
	s.restoreShell(ctx, state)
	return nil
}

// addInputs writes the files that were sent in. If the folder may have others, it first checks that they all fit.
func (s *sandbox) addInputs(ctx context.Context, hasFiles bool) error {
	store, layer := s.attempt.worker.checkpoints, s.attempt.job.Inputs.Blob
	if hasFiles {
		if err := store.CheckFit(ctx, s.session, layer); err != nil {
			return err
		}
	}
	return store.Unpack(ctx, s.session, layer)
}

// restoreError tells files that are lost for good from those that may come back.
func (a *attempt) restoreError(cause error) error {
	if errors.Is(cause, checkpoint.ErrClash) {
		return cause
	}
	if !lostForGood(cause) {
		return fmt.Errorf("%w: %w", errFilesAway, cause)
	}
	fix := "'drover runs retry --from-start' starts it over"
	if a.job.Workspace != "" {
		fix = "restore the blobs from a backup, or start empty with 'drover workspaces remove " + a.job.Workspace + "'"
	}
	return fmt.Errorf("the run's files cannot be restored: %w: %s", cause, fix)
}

func lostForGood(err error) bool {
	return errors.Is(err, checkpoint.ErrCorrupt) || errors.Is(err, blob.ErrNotFound) || errors.Is(err, queue.ErrFilesGone)
}

// restoreShell ignores failures, since the agent is told that its sandbox is a new one.
func (s *sandbox) restoreShell(ctx context.Context, state fileLog) {
	shell, workDir := s.session.Shell(""), s.session.Info().WorkDir
	if last := state.last; last != nil && s.files != nil {
		for _, former := range state.workDirs {
			s.session.Alias(former)
		}
		if rest, inside := strings.CutPrefix(s.dir+"/", last.WorkDir+"/"); inside {
			s.dir = path.Join(workDir, rest)
		}
		moved := map[string]string{}
		for name, value := range last.Variables {
			moved[name] = strings.ReplaceAll(value, last.WorkDir, workDir)
		}
		_ = shell.Export(ctx, moved)
	}
	if s.dir != "" {
		_ = changeDir(ctx, shell, s.dir)
	}
}

// takeFirst journals the files that a sandbox begins with, which also marks it as filled.
func (c *checkpointer) takeFirst(ctx context.Context, state fileLog) error {
	// The files that a run starts with follow from none of its events.
	covers := 0
	if state.last != nil {
		covers = c.attempt.fileState().length
	}
	err := c.take(ctx, covers, false)
	if err == nil || ctx.Err() != nil || c.attempt.lease.Context().Err() != nil {
		return causeOr(ctx, err)
	}
	c.fail(err, covers)
	return c.attempt.journal.Flush()
}

// resumeFiles goes on with the checkpoints of a sandbox that was taken over. The first is a full one.
func (s *sandbox) resumeFiles(ctx context.Context) error {
	workspace, err := s.attempt.readWorkspace(ctx)
	if err != nil {
		return err
	}
	s.useFiles(workspace)
	if s.files != nil && s.files.workspace != nil {
		found, _ := s.files.tracker.Inspect(ctx) // If it fails, so does the next checkpoint, which says why.
		workspace.copy = found.ID
	}
	s.files.watchBackground()
	return nil
}

package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/blob"
	"github.com/drover-fleet/drover/internal/checkpoint"
	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

const (
	// backgroundInterval is the time between checkpoints while background processes may write.
	backgroundInterval = 30 * time.Second
	// lastCheckpointTimeout is the part of finalWriteTimeout that a checkpoint may use.
	lastCheckpointTimeout = finalWriteTimeout / 2

	// These bound what an event holds beside the layers.
	maxNamedFiles, maxVariableBytes, maxCommandBytes = 20, 32 << 10, 300
)

// checkpointer stores the files of one open sandbox. It works while the model thinks, and
// the next tool call waits for it. A checkpoint that fails is a warning, and is tried again.
type checkpointer struct {
	attempt *attempt
	session *backends.Session
	tracker *checkpoint.Tracker
	// workspace is nil unless the files are a named workspace's.
	workspace *workspaceFiles

	// ctx outlasts the run's own, since a run that is cancelled or out of time still has files.
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu sync.Mutex
	// idle is closed once every checkpoint that has been started is over.
	idle  chan struct{}
	timer *time.Timer
	// finishing says that the last checkpoint has been asked for. One in the background would
	// come after it, and store an ended run's workspace as still in use.
	finishing atomic.Bool

	// These belong to the checkpoint that is under way.
	last   *transcript.Checkpoint
	failed bool
}

// newCheckpointer returns nil if the sandbox has no files of its own to keep. Its methods accept nil.
func (a *attempt) newCheckpointer(session *backends.Session) *checkpointer {
	tracker := a.worker.checkpoints.Track(session)
	// A job that starts over at a loss has no use for its files.
	if tracker == nil || a.job.RestartOnLoss {
		return nil
	}
	c := &checkpointer{attempt: a, session: session, tracker: tracker, idle: make(chan struct{})}
	close(c.idle)
	c.ctx, c.cancel = context.WithCancelCause(a.worker.writing)
	return c
}

// start takes a checkpoint in the background, if anything may have changed since the last.
func (c *checkpointer) start() {
	if c == nil {
		return
	}
	// The events are counted now. By the time the checkpoint begins, the model may have replied, and the files would pass for the next step's.
	covers := c.attempt.fileState().length
	c.enqueue(func() {
		if c.failed || len(c.attempt.fileState().since) > 0 {
			c.takeOrWarn(covers, false)
		}
	})
}

// enqueue runs do after all that was started before.
func (c *checkpointer) enqueue(do func()) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	previous, done := c.idle, make(chan struct{})
	c.idle = done
	go func() {
		defer close(done)
		<-previous
		var crash error
		defer c.attempt.recoverInto(&crash)
		if c.ctx.Err() == nil {
			do()
		}
	}()
}

// wait returns once no checkpoint is under way.
func (c *checkpointer) wait(ctx context.Context) error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	idle := c.idle
	c.mu.Unlock()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// watchBackground has checkpoints taken now and then, once the sandbox has had a background process.
func (c *checkpointer) watchBackground() {
	if c == nil || !c.session.MayHaveProcesses() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		return
	}
	interval := c.attempt.worker.backgroundInterval
	c.timer = time.AfterFunc(interval, func() {
		c.enqueue(func() {
			if c.finishing.Load() {
				return
			}
			// After a takeover, the timers of many runs fire together. Confirming the lease also paces them.
			if (c.last == nil || len(c.last.Processes) > 0) && c.attempt.lease.Confirm(c.ctx) == nil {
				c.takeOrWarn(c.attempt.fileState().length, false)
			}
			c.timer.Reset(interval)
		})
	})
}

// finish takes the attempt's last checkpoint. ended says that the run will not use the sandbox again.
func (c *checkpointer) finish(ended bool) {
	if c == nil {
		return
	}
	c.finishing.Store(true)
	// A drain that has run out of time leaves little of it.
	defer context.AfterFunc(c.attempt.worker.working, func() {
		time.AfterFunc(lastCheckpointTimeout, func() { c.cancel(errStopped) })
	})()
	cutOff := true
	c.enqueue(func() {
		needed := c.failed || c.workspace != nil || c.session.MayHaveProcesses() || len(c.attempt.fileState().since) > 0
		cutOff = needed && c.takeOrWarn(c.attempt.fileState().length, ended)
	})
	_ = c.wait(context.Background()) // Only a context ends it early.
	c.stop()
	// A run that goes on loses nothing by that: its next worker takes the checkpoint, or says what went with the sandbox.
	if ended && cutOff && errors.Is(context.Cause(c.ctx), errStopped) {
		c.fail(errStopped, c.attempt.fileState().length)
	}
}

// stop ends the checkpoint that is under way, and allows no more.
func (c *checkpointer) stop() {
	if c == nil {
		return
	}
	c.cancel(nil)
	_ = c.wait(context.Background())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
	}
}

// takeOrWarn reports whether the worker itself cut the checkpoint off, which is no failure.
func (c *checkpointer) takeOrWarn(covers int, ended bool) (cutOff bool) {
	a := c.attempt
	switch err := c.take(c.ctx, covers, ended); {
	case err == nil:
		c.failed = false
	case c.ctx.Err() != nil:
		return true
	// The next call finds a sandbox that is gone, and says what went with it.
	case !ended && errors.Is(err, backends.ErrGone), errors.Is(err, backends.ErrDetached), a.lease.Context().Err() != nil:
	default:
		c.fail(err, covers)
	}
	return false
}

// fail journals a checkpoint that was not taken. Only the first of several in a row is a warning.
func (c *checkpointer) fail(cause error, covers int) {
	a := c.attempt
	text := a.worker.redactor.String(cause.Error())
	if errors.Is(cause, checkpoint.ErrTooLarge) {
		text += ": remove some, or raise checkpoints.max_mb"
	}
	a.journal.Add(transcript.Event{Kind: transcript.KindCheckpoint, Covers: covers, Failed: true, Text: text})
	if !c.failed {
		a.journal.warn("a checkpoint failed, so the run went on with files that only its sandbox had: " + text)
	}
	c.failed = true
}

// take stores the files, and journals that they have the changes of the first covers events.
func (c *checkpointer) take(ctx context.Context, covers int, ended bool) error {
	a := c.attempt
	snapshot, err := c.snapshot(ctx)
	var now *transcript.Checkpoint
	if err == nil {
		now = c.describe(ctx, snapshot)
		// A description that was cut off would replace the last with one that has no variables and no processes.
		err = ctx.Err()
	}
	if errors.Is(err, backends.ErrGone) || errors.Is(err, backends.ErrDetached) {
		return err
	} else if err != nil {
		return errors.Join(err, c.workspace.markIncomplete(a.worker.writing, a.lease))
	}
	event := transcript.Event{Kind: transcript.KindCheckpoint, Covers: covers}
	if c.failed || !reflect.DeepEqual(now, c.last) {
		event.Checkpoint = now
	}
	c.last = now
	a.journal.Add(event)
	// One that only confirms the last goes out with the next write.
	if event.Checkpoint != nil {
		err = a.journal.Flush()
	}
	// A cancelled run's journal is closed, but its workspace lives on.
	if err != nil && !errors.Is(err, queue.ErrCancelled) {
		return err
	}
	return c.workspace.save(ctx, a.lease, now, snapshot.Stamp, ended)
}

// snapshot tries again after a failure that may pass. It first waits until Redis
// answers, so that an outage of Redis delays a checkpoint and does not fail it.
func (c *checkpointer) snapshot(ctx context.Context) (checkpoint.Snapshot, error) {
	const tries, pause = 4, 50 * time.Millisecond
	for try := 1; ; try++ {
		snapshot, err := c.tracker.Take(ctx)
		lasts := errors.Is(err, checkpoint.ErrTooLarge) || errors.Is(err, blob.ErrFull) || errors.Is(err, backends.ErrGone) || errors.Is(err, backends.ErrDetached)
		if err == nil || lasts || try == tries {
			return snapshot, err
		}
		_ = c.attempt.lease.Confirm(ctx) // Only the wait matters here.
		if c.attempt.lease.Context().Err() != nil || clock.Sleep(ctx, time.Duration(try)*pause) != nil {
			return snapshot, err
		}
	}
}

// describe adds the state of the shell to a snapshot. The files matter most, so it does
// without whatever the sandbox does not tell.
func (c *checkpointer) describe(ctx context.Context, snapshot checkpoint.Snapshot) *transcript.Checkpoint {
	redactor := c.attempt.worker.redactor
	now := &transcript.Checkpoint{Layers: snapshot.Layers, Files: snapshot.Files, Bytes: snapshot.Bytes, WorkDir: redactor.String(c.session.Info().WorkDir)}
	for _, name := range snapshot.LeftOut[:min(len(snapshot.LeftOut), maxNamedFiles)] {
		now.LeftOut = append(now.LeftOut, redactor.String(name))
	}
	exported, _ := c.session.Shell("").Exported(ctx)
	now.Variables = withoutSecrets(exported, redactor)
	if c.session.MayHaveProcesses() {
		processes, _ := c.session.Processes(ctx)
		for _, p := range processes {
			if p.Running {
				now.Processes = append(now.Processes, clip.Bytes(redactor.String(commandOf(p)), maxCommandBytes, "…"))
			}
		}
	}
	return now
}

// commandOf prefers the command in a process's label, since its script may have been wrapped.
func commandOf(p backends.Process) string {
	var label struct {
		Command string `json:"command"`
	}
	_ = json.Unmarshal([]byte(p.Label), &label) // A label may be any text.
	return cmp.Or(label.Command, p.Script)
}

var secretName = regexp.MustCompile(`(?i)key|token|secret|passw|passphrase|credential|auth|cookie|(^|_)(pass|pwd|pat)($|_)`)

// withoutSecrets returns the variables that may be stored, or nil if there are none.
func withoutSecrets(variables map[string]string, redactor *redact.Redactor) (kept map[string]string) {
	room := maxVariableBytes
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		line := name + "=" + variables[name]
		if len(line) > room || !utf8.ValidString(line) || secretName.MatchString(name) || redactor.String(line) != line {
			continue
		}
		if kept == nil {
			kept = map[string]string{}
		}
		kept[name], room = variables[name], room-len(line)
	}
	return kept
}

func (a *attempt) fileState() fileLog { return a.journal.fileState(a.resolved.tools) }

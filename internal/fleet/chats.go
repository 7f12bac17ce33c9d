package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/queue"
)

// A chat starts a worker of its own, so it needs the store and has no routes.

const chatPoll = 50 * time.Millisecond

var errWouldWait = invalidf("try again when that has ended")

// Chats starts and resumes runs that a person attends.
type Chats struct {
	runs   *queue.Store
	record func(ctx context.Context, action, target string, detail ...string)
	// lease is how long it may take to learn that a chat's terminal has died.
	lease time.Duration
	// onWait is called when that wait begins.
	onWait func(id string)
}

// ChatWorker is the worker that a chat's command has started for it.
type ChatWorker interface {
	ID() string
	PrivateQueue() string
}

// Chats returns the operations on chats, for a fleet whose leases last that long.
func (l *Local) Chats(lease time.Duration, onWait func(id string)) Chats {
	return Chats{runs: l.runs, record: l.Record, lease: lease, onWait: onWait}
}

// CheckResumable refuses a chat that another terminal has, itself or through its workspace.
func (c Chats) CheckResumable(ctx context.Context, run queue.Run) error {
	switch other, err := c.chatIn(ctx, run.Job.Workspace, run.ID); {
	case err != nil:
		return err
	case other != "":
		return invalidf("the chat %s has the workspace %s: leave that chat, or end it with 'drover runs cancel %[1]s'", other, run.Job.Workspace)
	}
	alive, err := c.isAlive(ctx, run)
	if alive {
		return invalidf("%s is open in another terminal: leave it there, or end it with 'drover runs cancel %[1]s'", run.ID)
	}
	return err
}

// FreeWorkspace returns the name if no live chat has that workspace, and otherwise none.
func (c Chats) FreeWorkspace(ctx context.Context, name string) (string, error) {
	other, err := c.chatIn(ctx, name, "")
	if other == "" {
		return name, err
	}
	warning.Sendf(ctx, "the chat %s has the workspace %s, so this one starts empty and keeps no files: leave that chat, or give this one another --workspace", other, name)
	return "", nil
}

// Start submits a new chat, and has the worker take it. Another run may have
// taken the workspace while the person was typing.
func (c Chats) Start(ctx context.Context, w ChatWorker, chat Prepared) (run queue.Run, err error) {
	job := &chat.Job
	if job.Workspace, err = c.FreeWorkspace(ctx, job.Workspace); err != nil {
		return run, err
	}
	job.Queue = w.PrivateQueue()
	if run, err = c.runs.SubmitFrom(ctx, *job, chat.start); err != nil {
		return run, err
	}
	err = c.Resume(ctx, w, run)
	if errors.Is(err, errWouldWait) && job.Workspace != "" {
		warning.Sendf(ctx, "another run has the workspace %s, so this chat starts empty and keeps no files", job.Workspace)
		job.Workspace = ""
		return c.Start(ctx, w, chat)
	}
	return run, err
}

// Resume has the worker take the run, wherever it was left.
func (c Chats) Resume(ctx context.Context, w ChatWorker, run queue.Run) (err error) {
	private := w.PrivateQueue()
	// A fleet may end a killed chat at any moment, so the run is looked at again after each move.
	for err == nil && run.Worker != w.ID() {
		switch {
		case run.State == queue.Cancelled && run.Queue == private:
			return nil
		case run.State.Final():
			run, err = c.runs.Retry(ctx, run.ID, queue.RetryOptions{Queue: private})
		case run.Queue != private:
			run, err = c.runs.Move(ctx, run.ID, private)
		case run.Waiting != "":
			if _, err := c.runs.Cancel(ctx, run.ID); err != nil {
				return err
			}
			return fmt.Errorf("%s: %w", run.Waiting, errWouldWait)
		default:
			id := run.ID
			if run, err = c.poll(ctx, id); err != nil && ctx.Err() != nil {
				// The worker may have begun since the last look, and the person must then learn how to go on.
				if last, lastErr := c.runs.Get(context.WithoutCancel(ctx), id); lastErr == nil && last.Worker == w.ID() {
					run, err = last, nil
				}
			}
		}
	}
	if err == nil {
		c.record(ctx, "run.chat", run.ID)
	}
	return err
}

// chatIn returns the id of a live chat, other than except, with that workspace.
// It ends the run of one that has died, which frees the workspace.
func (c Chats) chatIn(ctx context.Context, workspace, except string) (string, error) {
	if workspace == "" {
		return "", nil
	}
	// The queued ones are read twice, so that a chat which changes its state meanwhile is in one of the lists.
	for _, state := range []queue.State{queue.Queued, queue.Running, queue.Queued} {
		chats, err := c.runs.List(ctx, queue.Filter{State: state, Source: queue.SourceChat})
		if err != nil {
			return "", err
		}
		if id, err := c.liveAmong(ctx, chats, workspace, except); id != "" || err != nil {
			return id, err
		}
	}
	return "", nil
}

func (c Chats) liveAmong(ctx context.Context, chats []queue.Run, workspace, except string) (string, error) {
	for _, run := range chats {
		if run.Job.Workspace != workspace || run.ID == except {
			continue
		}
		switch alive, err := c.isAlive(ctx, run); {
		case err != nil:
			return "", err
		case alive:
			return run.ID, nil
		}
		ended, err := c.runs.Cancel(ctx, run.ID)
		if err != nil {
			return "", err
		}
		// The person may have left it in the usual way meanwhile.
		if ended.State != queue.Succeeded {
			warning.Sendf(ctx, "the chat %s died, so this one takes over its workspace %s; 'drover chat --resume %[1]s' goes on with it later", run.ID, workspace)
		}
	}
	return "", nil
}

// isAlive reports whether a terminal has the chat. Only the end of its lease
// proves that one has died, so this may wait for that.
func (c Chats) isAlive(ctx context.Context, run queue.Run) (bool, error) {
	deadline := time.Now().Add(c.lease + time.Second)
	for first := true; !run.State.Final(); first = false {
		listed, connected, err := c.runs.PrivateWorker(ctx, run.Queue)
		if err != nil || !listed || connected || time.Now().After(deadline) {
			return listed && err == nil, err
		}
		if first {
			c.onWait(run.ID)
		}
		if run, err = c.poll(ctx, run.ID); err != nil {
			return false, err
		}
	}
	return false, nil
}

func (c Chats) poll(ctx context.Context, id string) (queue.Run, error) {
	if err := clock.Sleep(ctx, chatPoll); err != nil {
		return queue.Run{}, err
	}
	return c.runs.Get(ctx, id)
}

package worker

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
)

const attachTimeout = 5 * time.Minute

// addAttachments copies the files that a delivered answer names to the outbox, since the sandbox is gone
// by the time that a scheduler sends them. A file that cannot be sent is a warning, and its tag stays in the text.
func (a *attempt) addAttachments(outcome *queue.Outcome) {
	// A source delivers nothing of a follow-up.
	isDelivered := len(a.job.Deliver) > 0 || len(a.job.AskTargets) > 0 && !a.lease.Run.InFollowUp
	paths := deliver.MediaPaths(outcome.Output)
	if len(paths) == 0 || a.job.Report || !isDelivered || a.history.outcome != nil || deliver.IsSilent(outcome.Output) {
		return
	}
	// The work is done, so a worker that is stopping still does this.
	ctx, cancel := context.WithTimeout(a.worker.writing, attachTimeout)
	defer cancel()
	reader := deliver.FileReader{Redact: a.worker.redactor.String, Read: func(name string, limit int64) ([]byte, error) {
		return a.readAttachment(ctx, name, limit)
	}}
	// One more than the limit is tried, so that the warning names the limit.
	for _, name := range paths[:min(len(paths), deliver.MaxFiles+1)] {
		file, err := reader.Next(name)
		attachment := queue.Attachment{Path: name}
		if err == nil {
			attachment.ID, err = a.keepForDelivery(ctx, file.Data)
		}
		if err != nil {
			a.journal.warn(a.worker.redactor.String(fmt.Sprintf("%.200s is not attached: %v", name, err)))
			continue
		}
		outcome.Attachments = append(outcome.Attachments, attachment)
	}
}

// readAttachment gives an answer no file that its run could not have read. An agent without a tool
// for files gets only those that its tools have saved for it, such as a picture that it had drawn.
func (a *attempt) readAttachment(ctx context.Context, name string, limit int64) ([]byte, error) {
	session := a.sandbox.filled()
	switch {
	case a.worker.cfg.ReadAttachment == nil:
		return nil, errors.New("this worker sends no files: set its Config.ReadAttachment")
	case !a.mayReadFiles() && (session == nil || path.Dir(name) != path.Join(session.Info().StateDir, "saved") || name != path.Clean(name)):
		return nil, errors.New("the run has no tool that reads files: give it the toolset file")
	}
	call := &tools.Call{Redactor: a.worker.redactor, Scope: &a.scope}
	if a.job.NoAgent {
		call.Agent = stageShell(scriptStage)
	}
	call.Sandbox = func(ctx context.Context) (*backends.Session, error) { return a.sandbox.openShell(ctx, call.Agent) }
	return a.worker.cfg.ReadAttachment(ctx, call, name, limit)
}

func (a *attempt) mayReadFiles() bool {
	if a.job.NoAgent {
		return a.job.Script != nil
	}
	return a.job.HasHarness() || a.resolved.tools != nil && a.resolved.tools.CanReadFiles()
}

// keepForDelivery lets the waiting files take as much of Redis as the blobs may.
func (a *attempt) keepForDelivery(ctx context.Context, data []byte) (id string, err error) {
	var usage queue.BlobUsage
	err = a.lease.Persist(ctx, func() (err error) {
		usage, err = a.worker.store.Blobs().Usage(ctx)
		return err
	})
	if err != nil {
		return "", err
	}
	return deliver.NewOutbox(a.worker.store.Redis()).Keep(ctx, data, usage.RedisMaxBytes)
}

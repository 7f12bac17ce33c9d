package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/agent"
	"github.com/drover-fleet/drover/transcript"
)

// These bound what a notice quotes of the calls whose changes were lost.
const quotedArguments, quotedCalls = 200, 30

// replace acts on a sandbox that is lost, and has been closed. If the run has a checkpoint, it opens
// a new one with those files at once, so that the notice can say where they are. record journals the notice.
//
// While agents run, the caller must have locked lossMu.
func (s *sandbox) replace(ctx context.Context, record func(transcript.Event)) error {
	a := s.attempt
	state := a.fileState()
	s.losses++
	s.lastLoss = transcript.Event{Kind: transcript.KindSandboxLost, Text: a.lossWithoutFiles(state)}
	tell := func() {
		record(s.lastLoss)
		if len(state.since) > 0 && a.job.Cwd == "" {
			a.journal.warn("the sandbox was lost, and with it the changes of " + a.describeWork(state.since) + ": the agent was told")
		}
	}
	if state.last == nil {
		tell()
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.openErr = s.connect(ctx, func() {
		if s.files != nil {
			s.lastLoss = a.restoreNotice(state, s.session.Info().WorkDir)
			s.lastLoss.Dir = a.worker.redactor.String(s.dir)
		}
		tell()
	})
	return s.openErr
}

func (a *attempt) lossWithoutFiles(state fileLog) string {
	files := "Its files are gone too."
	switch {
	case a.job.Cwd != "" || a.job.Workspace != "":
		files = "Files in the working folder may have been kept: check before you rely on them."
	case len(state.since) > 0:
		files = "Its files are gone too, with the changes of " + a.describeWork(state.since) + "."
	}
	return "[The sandbox that you worked in is gone, with its variables and processes. " + files + " Your next call runs in a new one.]"
}

// restoreNotice tells an agent how its new sandbox differs from the one that it knew.
func (a *attempt) restoreNotice(state fileLog, workDir string) transcript.Event {
	last := state.last
	event := transcript.Event{Kind: transcript.KindSandboxLost, Restored: true, LacksWork: len(state.since) > 0, Failed: len(state.since)+len(last.Processes)+len(last.LeftOut) > 0}
	sentences := []string{"You now work in a new sandbox, which has the files of your working folder, and your exported variables but for secrets."}
	if a.job.Workspace != "" && state.earlier {
		sentences = append(sentences, "The files are the workspace's as they are now: other runs may have changed them.")
	}
	if a.worker.redactor.String(workDir) != last.WorkDir {
		sentences = append(sentences, fmt.Sprintf("That folder is now %q, and no longer %q.", workDir, last.WorkDir))
	}
	if len(state.since) > 0 {
		sentences = append(sentences, "The files lack the changes of "+a.describeWork(state.since)+". Make those again if you need them.")
	}
	if len(last.LeftOut) > 0 {
		sentences = append(sentences, "These held a secret or could not be read, and may be missing: "+strings.Join(last.LeftOut, ", ")+".")
	}
	if len(last.Processes) > 0 {
		sentences = append(sentences, fmt.Sprintf("These background processes no longer run: %q.", last.Processes))
	}
	if slices.ContainsFunc(state.since, func(w work) bool { return w.stage == setupStage }) {
		event.Stage = setupStage
	}
	event.Text = "[" + a.worker.redactor.String(strings.Join(sentences, " ")) + "]"
	return event
}

// describeWork names calls and stages, the latest last.
func (a *attempt) describeWork(all []work) string {
	var parts []string
	if earlier := len(all) - quotedCalls; earlier > 0 {
		parts, all = []string{fmt.Sprintf("%d earlier calls", earlier)}, all[earlier:]
	}
	for _, w := range all {
		switch {
		case w.stage == agent.HarnessStage:
			parts = append(parts, "the harness's work since the last checkpoint")
		case w.stage != "":
			parts = append(parts, "the task's "+w.stage)
		case w.agent != "":
			parts = append(parts, fmt.Sprintf("the call %s %s of the child %s", w.call.Name, w.call.Arguments, w.agent))
		default:
			parts = append(parts, fmt.Sprintf("the call %s %s", w.call.Name, w.call.Arguments))
		}
	}
	return a.worker.redactor.String(strings.Join(parts, "; "))
}

// dropIfGone acts on the error of a call or a stage, if it says that the sandbox is gone.
// The sandbox is closed and replaced. A job that starts over instead gets errSandboxLost.
//
// While agents run, the caller must have locked lossMu.
func (s *sandbox) dropIfGone(cause error, record func(transcript.Event)) (gone bool, err error) {
	if !errors.Is(cause, backends.ErrGone) {
		return false, nil
	}
	if s.attempt.job.RestartOnLoss {
		return true, errSandboxLost
	}
	if err := s.discard(); err != nil {
		return true, err
	}
	return true, s.replace(s.attempt.ctx, record)
}

// discard closes the sandbox. The lease is confirmed first, since another worker may have
// taken the run, and with it perhaps the sandbox.
func (s *sandbox) discard() error {
	a := s.attempt
	s.checkpointer().stop()
	if err := a.journal.Flush(); err != nil {
		return err
	}
	if err := a.lease.Confirm(a.worker.writing); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(a.worker.working, cleanupTimeout)
	defer cancel()
	_ = s.release(ctx, true) // If this fails, a sweep removes what is left.
	return nil
}

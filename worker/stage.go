package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/blob"
	"github.com/drover-fleet/drover/internal/agent"
	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/screen"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// The stages, as the journal names them.
const (
	setupStage  = "setup"
	scriptStage = "script"
	checkStage  = "check"
	// commandStage runs the job's CheckCommand, once for each ending of the agent.
	commandStage = "check command"
)

const defaultStageTimeout = 10 * time.Minute

var errStageInterrupted = errors.New("its worker stopped while it ran, so it may have taken effect, and was not run again")

// runStage returns a stage's result, from the journal if it is there.
func (a *attempt) runStage(ctx context.Context, name string, stage *queue.Stage) (*queue.StageResult, error) {
	result := &queue.StageResult{}
	switch last := a.history.stages[name]; {
	case last.Kind == transcript.KindStageResult:
		return result, json.Unmarshal([]byte(last.Text), result)
	case last.Kind == transcript.KindStage && !stage.Repeatable:
		return nil, fmt.Errorf("the %s was interrupted: %w", name, errStageInterrupted)
	}
	if err := a.yieldIfDraining(); err != nil {
		return nil, err
	}
	// What came before a stage is stored first, since the stage's changes are not the agent's.
	a.startCheckpoint()
	if err := a.awaitCheckpoint(ctx); err != nil {
		return nil, err
	}
	ran, err := a.executeStage(ctx, name, stage)
	if err == nil && ran.ExitCode != 0 {
		err = a.failedOnFullDisk()
	}
	if err != nil {
		return nil, a.stageError(ctx, name, err)
	}
	result, event := stageEnd(name, ran)
	if stage.Leads && !event.Failed {
		event.Dir, err = a.sandbox.adoptDir(ctx, stageShell(name))
		if err != nil {
			return nil, fmt.Errorf("after the %s: %w", name, causeOr(ctx, err))
		}
	}
	a.record(event)
	return result, nil
}

// yieldIfDraining keeps a worker that is stopping from starting work that it could not hand over.
func (a *attempt) yieldIfDraining() error {
	select {
	case <-a.worker.draining:
		return agent.ErrYielded
	default:
		return nil
	}
}

// stageEnd returns the result of a stage's command, and the event that records it.
func stageEnd(name string, ran backends.Result) (*queue.StageResult, transcript.Event) {
	result := &queue.StageResult{Output: strings.TrimRight(ran.Output, "\r\n"), ExitCode: ran.ExitCode, TimedOut: ran.TimedOut}
	encoded, _ := json.Marshal(result) // It has only plain values.
	return result, transcript.Event{Kind: transcript.KindStageResult, Stage: name, Text: string(encoded), Failed: ran.ExitCode != 0}
}

// filterOutput takes a terminal's codes and the worker's secrets out of a stage's output.
func (a *attempt) filterOutput(w io.Writer) io.WriteCloser {
	return screen.Writer(w, a.worker.redactor.Writer)
}

// stageError explains why a stage could not run.
func (a *attempt) stageError(ctx context.Context, name string, cause error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, judged := errors.AsType[*trouble](cause); !judged {
		cause = cmp.Or(a.notTheAgents(ctx, cause), cause)
	}
	gone, err := a.sandbox.dropIfGone(cause, a.record)
	switch {
	case !gone:
		return fmt.Errorf("the %s: %w", name, cause)
	case err != nil:
		return fmt.Errorf("%w during the %s", err, name)
	}
	return fmt.Errorf("%w during the %s", errSandboxLost, name)
}

// executeStage writes a stage's files, and then runs its command.
func (a *attempt) executeStage(ctx context.Context, name string, stage *queue.Stage) (none backends.Result, err error) {
	// This write fails if the lease is lost, so a worker that has lost the run writes no file.
	// Writing a file twice does no harm, so the journal need not record it.
	if err := a.journal.Flush(); err != nil {
		return none, err
	}
	session, err := a.sandbox.openShell(ctx, stageShell(name))
	if err != nil {
		return none, err
	}
	shell := session.Shell(stageShell(name))
	for _, file := range stage.Files {
		content, err := a.contentOf(ctx, file)
		if err == nil {
			err = writeFile(ctx, shell, file, content)
		}
		if err != nil {
			return none, err
		}
	}
	if stage.Command == "" {
		return none, nil
	}
	if name == checkStage || name == commandStage {
		if err := a.offerAnswer(ctx, session, shell); err != nil {
			return none, err
		}
	}
	a.record(transcript.Event{Kind: transcript.KindStage, Stage: name, Text: stage.Command})
	if err := a.journal.Flush(); err != nil {
		return none, err
	}
	command := backends.Command{Script: stage.Command, Timeout: cmp.Or(time.Duration(stage.Timeout), defaultStageTimeout), Filter: a.filterOutput}
	if name == commandStage {
		// Every round starts where the agent did, wherever the last round ended.
		command.Dir = cmp.Or(a.history.stages[setupStage].Dir, ".")
	}
	return shell.Run(ctx, command)
}

// stageShell names a stage's own shell. No agent's name has a space, so no agent has
// changed this shell's state.
func stageShell(name string) string { return "stage " + name }

func writeFile(ctx context.Context, shell *backends.Shell, file queue.File, content []byte) error {
	written, err := shell.WriteFile(ctx, file.Path, content)
	if err != nil || !file.Executable {
		return err
	}
	ran, err := shell.RunHelper(ctx, backends.Helper{Script: `chmod +x "$1"`, Args: []string{written.Path}})
	if err == nil && ran.ExitCode != 0 {
		err = errors.New(ran.Stderr)
	}
	return err
}

// contentOf returns a file's content, from the job or from its blob. It waits through an outage of Redis.
func (a *attempt) contentOf(ctx context.Context, file queue.File) (content []byte, missing error) {
	if file.Blob == "" {
		return file.Content, nil
	}
	err := a.lease.Persist(ctx, func() (err error) {
		content, err = a.worker.store.Files().Read(ctx, file.Blob)
		if errors.Is(err, blob.ErrNotFound) {
			missing = fmt.Errorf("the content of %s is no longer stored", file.Path)
			return nil
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", file.Path, err)
	}
	return content, missing
}

// describeFailure quotes the end of a stage's output, where the cause usually is.
func describeFailure(name string, result *queue.StageResult) string {
	const quoted = 2000
	tail := clip.LastBytes(result.Output, quoted, "")
	return strings.TrimSuffix(fmt.Sprintf("the %s %s: %s", name, describeExit(result), strings.TrimSpace(tail)), ": ")
}

func describeExit(result *queue.StageResult) string {
	if result.TimedOut {
		return "timed out"
	}
	return fmt.Sprintf("exited with %d", result.ExitCode)
}

// skipsAgent reports whether a script found nothing for the agent to do: it printed
// nothing, or its last line is {"wakeAgent": false}.
func skipsAgent(output string) bool {
	output = strings.TrimSpace(output)
	var marker struct {
		WakeAgent *bool `json:"wakeAgent"`
	}
	lastLine := output[strings.LastIndexByte(output, '\n')+1:]
	return output == "" || json.Unmarshal([]byte(lastLine), &marker) == nil && marker.WakeAgent != nil && !*marker.WakeAgent
}

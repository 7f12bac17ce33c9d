package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// ForkRun stores a run that goes on from after a step of another.
func (l *Local) ForkRun(ctx context.Context, id string, in client.ForkRequest) (queue.Run, error) {
	fork, err := l.PrepareFork(ctx, id, in)
	if err != nil {
		return queue.Run{}, err
	}
	return l.Submit(ctx, fork)
}

// PrepareFork checks a request, and returns the new run's job and the start of its journal. The
// job has the other's choices, and nothing that ties that one to a place or to a source.
func (l *Local) PrepareFork(ctx context.Context, id string, in client.ForkRequest) (fork Prepared, err error) {
	if err := l.mayChangeRun(ctx, id); err != nil {
		return fork, err
	}
	s, err := l.readSteps(ctx, id, in.StepQuery)
	if err != nil {
		return fork, err
	}
	fork, err = l.forkOf(ctx, s, in, in.Prompt)
	if err == nil && s.hasNoCheckpoints() {
		warning.Sendf(ctx, "no files of %s are stored, so the fork has its conversation, but none of the files that it made", s.run.ID)
	}
	return fork, err
}

// PrepareChat returns a chat that goes on from the last step of a run which is none. It is a fork, so
// the run stays as it is. A run whose files are in a folder of the user's gives the chat that folder.
func (l *Local) PrepareChat(ctx context.Context, id string, choices queue.Choices) (Prepared, error) {
	s, err := l.readSteps(ctx, id, client.StepQuery{})
	if err != nil {
		return Prepared{}, err
	}
	// The clone is among the files, and the person decides when the work is done.
	parent := &s.run.Job
	parent.Options = queue.Options{Reasoning: parent.Reasoning, Temperature: parent.Temperature, TopP: parent.TopP, Secrets: parent.Secrets}
	chat, err := l.forkOf(ctx, s, client.ForkRequest{RunRequest: client.RunRequest{Prompt: parent.Prompt, Choices: choices}}, "")
	chat.Job.Source, chat.Job.Attended = queue.SourceChat, true
	if s.hasNoCheckpoints() && parent.Cwd == "" {
		warning.Sendf(ctx, "no files of %s are stored, since %s", id, s.whyNoCheckpoints())
	} else if s.hasNoCheckpoints() {
		chat.Job.Cwd = parent.Cwd
	}
	return chat, err
}

// forkOf journals message after the copied steps, unless it is empty.
func (l *Local) forkOf(ctx context.Context, s steps, in client.ForkRequest, message string) (fork Prepared, err error) {
	step, parent := cmp.Or(in.Step, len(s.replies)), s.run.Job
	switch {
	case in.Workspace != "" || in.Cwd != "":
		return fork, invalidf("a fork works in a folder of its own, with the files of %s: drop the workspace or --cwd", s.run.ID)
	case in.Repo != "" && in.Repo != parent.Repo, in.Ref != "" && in.Ref != parent.Ref:
		return fork, invalidf("a fork has the files of %s, and so no other repository or ref: start a new run", s.run.ID)
	case step == 0:
		return fork, invalidf("%s has taken no step yet, so there is nothing to go on from: start a new run", s.run.ID)
	case strings.TrimSpace(in.Prompt) == "" && len(s.events[s.replies[step-1]-1].Reply.Message.Calls) == 0:
		return fork, invalidf("step %d of %s is an answer, so nothing is left to do after it: give a prompt, or an earlier --step", step, s.run.ID)
	}
	if _, err := s.files(s.end(step)); err != nil && !s.hasNoCheckpoints() {
		return fork, err
	}
	if fork.start, err = s.copyUpTo(s.end(step), message); err != nil {
		return fork, err
	}

	request := in.RunRequest
	request.Prompt, request.Choices = cmp.Or(strings.TrimSpace(in.Prompt), parent.Prompt), forkChoices(in.Canonical(), parent)
	prepared, err := l.prepare(ctx, request, in.Canonical(), parent.Profile)
	fork.Job = prepared.Job
	fork.Job.ForkedFrom, fork.Job.Timezone, fork.Job.DenyToolsets = s.run.ID, parent.Timezone, parent.DenyToolsets
	if len(in.Toolsets) == 0 {
		// The conversation still holds the text for whose sake the toolsets were limited.
		fork.Job.OnlyToolsets = parent.OnlyToolsets
	}
	if fork.Job.Inputs == nil && !s.hasFilesBy(s.end(step)) {
		// The other run had not opened its sandbox yet.
		fork.Job.Inputs = parent.Inputs
	}
	return fork, err
}

// forkChoices drops a model or an image that was meant for another provider or backend.
func forkChoices(given queue.Choices, parent queue.Job) queue.Choices {
	inherited := parent.Choices()
	inherited.Cwd, inherited.Queue = "", SharedQueue(inherited.Queue)
	inherited.Branch, inherited.Push, inherited.PR = "", false, false
	if parent.Source == queue.SourceBatch {
		inherited.Queue = ""
	}
	if given.Provider != "" && given.Provider != inherited.Provider {
		inherited.Model = ""
	}
	if given.Backend != "" && given.Backend != inherited.Backend {
		inherited.Image = ""
	}
	return given.Or(inherited)
}

// copyUpTo returns the first count events, which keep their numbers, then the checkpoints
// that cover them, and then what starts the fork.
func (s steps) copyUpTo(count int, prompt string) (start queue.Batch, err error) {
	events := slices.Clone(s.events[:count])
	for _, e := range s.events[count:] {
		if e.Kind == transcript.KindCheckpoint && e.Covers <= count {
			events = append(events, e)
		}
	}
	now := time.Now().UTC().Truncate(time.Microsecond)
	events = append(events, transcript.Event{At: now, Kind: transcript.KindFork, Text: s.run.ID})
	if strings.TrimSpace(prompt) != "" {
		events = append(events, transcript.Event{At: now, Kind: transcript.KindUser, Text: prompt})
	}
	for _, e := range events {
		e.Seq = 0
		// Without its handle, nothing can reach the other run's sandbox.
		if e.Sandbox != nil {
			e.Sandbox = &transcript.Sandbox{Backend: e.Sandbox.Backend, Kept: e.Sandbox.Kept}
		}
		start.Keep = append(start.Keep, e.KeptBlobs()...)
		entry, err := e.Encode()
		if err != nil {
			return start, err
		}
		start.Entries = append(start.Entries, entry)
	}
	slices.Sort(start.Keep)
	start.Keep = slices.Compact(start.Keep)
	return start, nil
}

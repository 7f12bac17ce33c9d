package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// steps reads a run's journal as the steps of its own agent, and the files that each left.
type steps struct {
	run queue.Run
	// events is the whole journal. Those before first no longer count, since the run started over.
	events []transcript.Event
	first  int
	// replies holds the number of each step's first event. The first copied of them are another run's.
	replies []int
	copied  int
}

func (l *Local) readSteps(ctx context.Context, id string, q client.StepQuery) (s steps, err error) {
	if s.run, err = l.runs.Get(ctx, id); err != nil {
		return s, err
	}
	if s.events, err = l.Transcript(ctx, s.run.ID); err != nil {
		return s, err
	}
	for i, e := range s.events {
		switch {
		case e.Kind == transcript.KindRestart:
			s.first, s.replies, s.copied = i, nil, 0
		case e.Kind == transcript.KindFork:
			s.copied = len(s.replies)
		case isStep(e):
			s.replies = append(s.replies, e.Seq)
		}
	}
	if q.Step < 0 || q.Step > len(s.replies) {
		return s, invalidf("%s has no step %d: it has taken %d, and they count from 1", s.run.ID, q.Step, len(s.replies))
	}
	return s, nil
}

// RunSteps lists a run's steps, those before it started over too.
func (l *Local) RunSteps(ctx context.Context, id string) ([]client.Step, error) {
	s, err := l.readSteps(ctx, id, client.StepQuery{})
	if err != nil {
		return nil, err
	}
	all := []client.Step{}
	for _, e := range s.events[:s.first] {
		if isStep(e) {
			all = append(all, client.Step{Event: e.Seq})
		}
	}
	setAside := len(all)
	for i, seq := range s.replies {
		all = append(all, client.Step{Number: i + 1, Event: seq})
	}
	layers := s.run.Job.Inputs.Layers()
	for _, e := range s.events[s.first:] {
		if e.Kind != transcript.KindCheckpoint || e.Checkpoint == nil || slices.Equal(layers, e.Checkpoint.Layers) {
			continue
		}
		layers = e.Checkpoint.Layers
		if begun, _ := slices.BinarySearch(s.replies, e.Covers+1); begun > 0 {
			all[setAside+begun-1].Changed = true
		}
	}
	return all, nil
}

func isStep(e transcript.Event) bool { return e.Kind == transcript.KindReply && e.Agent == "" }

// end returns how many events there are up to the end of a step. Step 0 ends before the first reply.
func (s steps) end(step int) int {
	if step < len(s.replies) {
		return s.replies[step] - 1
	}
	return len(s.events)
}

// files returns the checkpoint of the files after the first count events.
func (s steps) files(count int) (*transcript.Checkpoint, error) {
	// A checkpoint's event comes later than the events that it covers.
	for _, e := range slices.Backward(s.events[s.first:]) {
		switch {
		case e.Kind != transcript.KindCheckpoint || e.Covers > count:
		case e.Failed:
			return nil, client.Errorf(client.CodeFilesNotFound, "the files of %s were not stored at that step: %s", s.run.ID, e.Text)
		case e.Checkpoint != nil:
			return e.Checkpoint, nil
		}
	}
	if s.hasNoCheckpoints() {
		return nil, client.Errorf(client.CodeFilesNotFound, "no files of %s are stored, since %s", s.run.ID, s.whyNoCheckpoints())
	}
	return &transcript.Checkpoint{Layers: s.run.Job.Inputs.Layers()}, nil
}

// hasNoCheckpoints reports whether the run has worked in a sandbox whose files are not kept.
func (s steps) hasNoCheckpoints() bool {
	has := func(is func(transcript.Event) bool) bool { return slices.ContainsFunc(s.events[s.first:], is) }
	return has(func(e transcript.Event) bool { return e.Sandbox != nil }) && !has(func(e transcript.Event) bool { return e.Sandbox != nil && e.Sandbox.Kept })
}

func (s steps) whyNoCheckpoints() string {
	switch job := s.run.Job; {
	case job.Source == queue.SourceBatch:
		return "it is a batch's trial"
	case job.Cwd != "":
		return fmt.Sprintf("it worked in your own folder %s: a run with --file . or --workspace has its files stored", job.Cwd)
	case job.ForkedFrom != "":
		return "it is a fork of " + job.ForkedFrom + ", whose files were not stored"
	}
	return "it worked in a mounted folder, or under an earlier release"
}

// after returns the checkpoint of the files after the step that a query names.
func (s steps) after(q client.StepQuery) (*transcript.Checkpoint, error) {
	return s.files(s.end(cmp.Or(q.Step, len(s.replies))))
}

// before returns that of the files before it. For the whole run, those are what it began with.
func (s steps) before(q client.StepQuery) (*transcript.Checkpoint, error) {
	switch {
	case q.Step > 0:
		return s.files(s.end(q.Step - 1))
	case s.copied > 0:
		return s.files(s.end(s.copied))
	}
	return s.files(0)
}

// hasFilesBy reports whether any file was stored for the first count events.
func (s steps) hasFilesBy(count int) bool {
	return slices.ContainsFunc(s.events, func(e transcript.Event) bool {
		return e.Checkpoint != nil && e.Covers <= count && len(e.Checkpoint.Layers) > 0
	})
}

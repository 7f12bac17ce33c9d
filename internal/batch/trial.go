package batch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/batch/dataset"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/batch/trajectory"
	"github.com/drover-fleet/drover/internal/text/plainjson"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

var errNoSolution = errors.New("the row has no solution for the oracle to run")

// trial is one sample of one row, on its way to a result.
type trial struct {
	*runner
	results.Trial
	row         dataset.Row
	job         queue.Job
	attachments attachments

	// runs are the agent's tries, and judgeRuns the judge's.
	runs, judgeRuns []queue.Run
}

// complete returns nil once the trial's result is saved.
func (t *trial) complete(ctx context.Context) error {
	t.files.retain(t.attachments)
	events, err := t.work(ctx)
	if errors.Is(err, errNoSolution) || errors.Is(err, queue.ErrInvalidJob) {
		t.runs, err = []queue.Run{{Outcome: queue.Outcome{Fault: queue.FaultInfrastructure, Error: err.Error()}}}, nil
	}
	if err == nil {
		err = t.checkProfile(ctx)
	}
	if err != nil {
		return err
	}
	if err := t.conclude(ctx, t.describe(events), events); err != nil {
		return err
	}
	t.files.release(ctx, t.attachments)
	return nil
}

// work returns the journal of the try that counts.
func (t *trial) work(ctx context.Context) (events []transcript.Event, err error) {
	if t.plan.Agent == Oracle && t.row.Solution == nil && t.row.Scored() {
		return nil, errNoSolution
	}
	tries := series{
		job: t.job, attachments: t.attachments, name: fmt.Sprintf("%d:%d", t.row.Number, t.Sample),
		again: deservesRetry, failed: func(run queue.Run) bool { return t.judge(run).Status == results.Error },
	}
	for {
		t.runs, err = t.see(ctx, tries)
		if err != nil {
			return nil, err
		}
		events, err = t.journal(ctx, t.runs[len(t.runs)-1].ID)
		if !errors.Is(err, queue.ErrNotFound) {
			return events, err
		}
		if err := t.forget(ctx, t.runs); err != nil {
			return nil, err
		}
	}
}

func (t *trial) journal(ctx context.Context, id string) ([]transcript.Event, error) {
	var events []transcript.Event
	err := t.retry(ctx, func() (err error) {
		events, err = t.Fleet.Transcript(ctx, id)
		return err
	})
	// The end repeats the outcome, which the result has.
	return slices.DeleteFunc(events, func(e transcript.Event) bool { return e.Kind == transcript.KindEnd }), err
}

// describe makes the result of the tries.
func (t *trial) describe(events []transcript.Event) results.Result {
	last, steps := t.runs[len(t.runs)-1], trajectory.Of(events)
	r := t.judge(last)
	r.Trial, r.Row, r.Tries, r.Usage = t.Trial, t.row.Number, len(t.runs), usageOf(t.runs)
	r.Prompt, r.Target, r.Metadata = t.row.Prompt, t.row.Targets, map[string]json.RawMessage{}
	maps.Copy(r.Metadata, t.row.Metadata)
	r.Model, r.Steps, r.Tools = steps.Model, steps.Steps(), steps.ToolUse()
	for _, e := range events {
		if e.Kind == transcript.KindSandbox && e.Sandbox != nil {
			r.ImageDigest = e.Sandbox.ImageDigest
		}
	}
	r.FinishedAt = *cmp.Or(last.FinishedAt, new(time.Now().UTC()))
	if last.StartedAt != nil {
		r.Seconds = r.FinishedAt.Sub(*last.StartedAt).Round(time.Millisecond).Seconds()
	}
	return r
}

// conclude has the result graded if it waits for that, and saves it.
func (t *trial) conclude(ctx context.Context, r results.Result, events []transcript.Event) (err error) {
	if awaitsJudge(r) {
		if err := t.askJudge(ctx, &r); err != nil {
			return err
		}
	}
	e := results.Entry{Result: r}
	if r.RunID != "" {
		e.Transcript = &results.Transcript{
			Trial: r.Trial, RunID: r.RunID, Row: r.Row, Prompt: r.Prompt, Targets: r.Target, Events: events,
			Choices: t.row.Choices, Rubric: t.row.Rubric, ListCell: t.row.ListCell,
		}
	}
	if r.Status != results.Error {
		e.Trajectory, err = plainjson.Marshal(trajectory.Of(events).ShareGPT(r, r.Prompt, t.Tools))
		if err != nil {
			return err
		}
	}
	if err := t.addTaskDetails(ctx, &e, events); err != nil {
		return err
	}
	if err := t.Out.Add(e); err != nil {
		return err
	}
	t.OnResult(r)
	// The agent's run stays if only the judge failed, so that the next try grades the same answer.
	if r.Status != results.Error || r.Judging == nil {
		t.retire(ctx, idsOf(slices.Concat(t.runs, t.judgeRuns)))
	}
	return nil
}

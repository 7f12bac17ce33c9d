package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

const (
	clarifyToolset = "clarify"
	// leastIdle keeps a sweep from looking at a sandbox before its run has been parked.
	leastIdle = time.Second
)

var errAwaitsAnswer = errors.New("it needs a person's answer first")

// mayAsk reports whether someone will answer the job's questions later.
func (a *attempt) mayAsk() bool {
	job := a.job
	return (job.Ask || a.worker.cfg.AskByDefault) && !job.Attended && !job.OnlyAsks && job.Source != queue.SourceBatch && job.Scenario == nil
}

// withClarify gives the agent of a job that may ask the tool for that, unless it has no tools or the worker lacks it.
func (a *attempt) withClarify(ctx context.Context, set *tools.Set) *tools.Set {
	if !a.mayAsk() || len(set.Tools()) == 0 || slices.Contains(set.Toolsets(), clarifyToolset) {
		return set
	}
	clarify, err := a.worker.cfg.Tools.Load(ctx, []string{clarifyToolset})
	if err != nil {
		return set
	}
	return set.Plus(clarify)
}

// askLater returns the answer that the journal has. If it has none, the agent stops, and the run is parked.
func (a *attempt) askLater(call *tools.Call, q transcript.Question) (transcript.Answer, error) {
	// A call's id can come again after a compaction, so the number of its reply counts too.
	reply := strconv.Itoa(a.journal.lastReply(call.Agent))
	q.ID = "q_" + digest(fmt.Sprintf("%q", []string{a.lease.Run.ID, call.Agent, reply, call.ID, string(q.Kind), q.ID, q.Text}))
	if answer, given := a.history.answers[q.ID]; given {
		return answer, nil
	}
	redactor := a.worker.redactor
	q.Text, q.Reason, q.Choices = redactor.String(q.Text), redactor.String(q.Reason), slices.Clone(q.Choices)
	for i, choice := range q.Choices {
		q.Choices[i] = redactor.String(choice)
	}
	asked := &transcript.Event{Kind: transcript.KindAsked, Agent: call.Agent, CallID: call.ID, Question: &q}
	return transcript.Answer{}, tools.Abort(&trouble{cause: errAwaitsAnswer, asked: asked})
}

// recordAnswer journals the answer that the run was opened for, once.
func (a *attempt) recordAnswer() {
	answer, asked := a.lease.Answer, a.history.asked
	if answer != nil && asked.Question != nil && asked.Question.ID == answer.Question {
		answer.Text = a.worker.redactor.String(answer.Text)
		a.record(transcript.Event{Kind: transcript.KindAnswered, Agent: asked.Agent, CallID: asked.CallID, Answer: answer})
	}
}

// parkForAnswer gives up the run's slot. Its sandbox stays for a while, since an answer often comes soon.
func (a *attempt) parkForAnswer(asked transcript.Event) error {
	files := a.sandbox.checkpointer()
	// Even an empty folder gets a checkpoint, so that a new sandbox counts as having all its files.
	files.enqueue(func() { files.takeOrWarn(a.fileState().length, false) })
	files.finish(false)
	session, _ := a.sandbox.current()
	a.journal.Add(asked)
	if err := a.journal.Flush(); err != nil {
		return err
	}
	if err := a.deliverQuestion(*asked.Question); err != nil {
		return err
	}
	if files.holdsAll() {
		left := a.describeSandbox(a.job.Backend, string(session.Handle()))
		left.IdleUntil = time.Now().Add(max(a.worker.cfg.KeepSandbox, leastIdle))
		a.abandon(a.worker.writing, a.lease.Host(), left)
	}
	a.cleanUp(false)
	a.log.Info("run waits for a person", zap.String("question", asked.Question.ID))
	return a.lease.Ask(a.worker.writing, *asked.Question)
}

// holdsAll reports whether the last checkpoint has all that the sandbox's folders do, so that it can take their place.
func (c *checkpointer) holdsAll() bool {
	return c != nil && !c.failed && c.last != nil && len(c.last.LeftOut) == 0 && (c.workspace == nil || !c.session.Folders().WholeDisk)
}

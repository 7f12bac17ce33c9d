package fleet_test

import (
	"strings"
	"testing"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

func TestAQuestionIsListedAndAnsweredOnce(t *testing.T) {
	onBoth(t, func(f *fixture) {
		id := testenv.Must(f.SubmitRun(f.ctx, client.RunRequest{Prompt: "go"}))(f).ID
		question := transcript.Question{ID: "q_1", Kind: transcript.Approval, Text: "deploy"}
		testenv.NoError(f, f.take().Ask(f.ctx, question))
		f.same(*testenv.Must(f.Inbox(f.ctx))(f).Runs[0].Question, question)

		_, err := f.AnswerRun(f.ctx, id, client.AnswerRequest{Text: "yes"})
		f.refused(client.CodeInvalidMessage, "another kind")(err)
		_, err = f.ApproveRun(f.ctx, id, client.ApproveRequest{Question: "q_0"})
		f.refused(client.CodeQuestionGone, "--question q_1")(err)
		testenv.Must(f.DenyRun(f.ctx, id, client.DenyRequest{ApproveRequest: client.ApproveRequest{Author: "ada"}, Reason: "No."}))(f)
		_, err = f.ApproveRun(f.ctx, id, client.ApproveRequest{})
		f.refused(client.CodeQuestionGone, "ada has answered")(err)
		f.same(*f.take().Answer, transcript.Answer{Question: "q_1", Text: "No.", By: "ada"})
	})
}

func TestAMessageThatComesTooLateForTheLastStepOpensTheRunAgain(t *testing.T) {
	onBoth(t, func(f *fixture) {
		id := testenv.Must(f.SubmitRun(f.ctx, client.RunRequest{Prompt: "go"}))(f).ID
		lease := f.take()
		_, err := f.SendToRun(f.ctx, id, client.MessageRequest{Text: strings.Repeat("a", queue.MaxMessageBytes+1)})
		f.refused(client.CodeTooLarge, "64 KB")(err)
		testenv.Must(f.SendToRun(f.ctx, id, client.MessageRequest{Text: "And this.", Author: "ada"}))(f)
		testenv.NoError(f, lease.Finish(f.ctx, queue.Outcome{State: queue.Succeeded}))

		lease = f.take()
		f.same(testenv.Must(lease.Mail(f.ctx))(f), []queue.Message{{Text: "And this.", From: "ada"}})
		// A follow-up that cannot read its message ends all the same.
		testenv.NoError(f, lease.Finish(f.ctx, queue.Outcome{State: queue.Failed}))
		run := testenv.Must(f.Fleet.Run(f.ctx, id))(f)
		f.same([]any{run.State, run.FollowUps, run.Retries}, []any{queue.Failed, 1, 0})
	})
}

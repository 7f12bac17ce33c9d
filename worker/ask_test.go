package worker

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

func TestAnApprovalDoesNotCoverALaterCallWithTheSameIDAndText(t *testing.T) {
	deploy := tools.New(tools.Spec{Name: "deploy", Description: "Deploy"}, func(_ context.Context, call *tools.Call, _ struct{}) (transcript.Answer, error) {
		answer, err := call.Ask(call, transcript.Question{Kind: transcript.Approval, Text: "deploy"})
		if err != nil {
			return answer, tools.NotRun(err)
		}
		return answer, nil
	})
	const fillers = 20
	var steps atomic.Int32
	filling := smallModel(fillers, 3000, modeltest.Say("SUMMARY"), new(atomic.Int32))
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if len(req.Tools) > 0 && len(req.Body) <= contextBytes && steps.Add(1)%(fillers+1) == 1 {
			reply := modeltest.Call("deploy", "{}")
			reply.Calls[0].ID = "same"
			return reply
		}
		return filling(ctx, req)
	}, deploy)
	f.start()
	id := f.submit(queue.Job{Options: queue.Options{Ask: true}})
	for range 2 {
		testenv.Eventually(t, "it asks", func() bool { return testenv.Must(f.store.Get(t.Context(), id))(t).Question != nil })
		testenv.Must(f.store.Answer(t.Context(), id, transcript.Approval, transcript.Answer{Approved: true, By: "ada"}))(t)
	}
	expectSuccess(t, f.wait(id), "done")
	if asked := f.events(id, transcript.KindAsked); asked[0].CallID != "same" || asked[1].CallID != "same" {
		t.Errorf("the calls that asked are %+v", asked)
	}
}

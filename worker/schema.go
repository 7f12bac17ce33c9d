package worker

import (
	"context"

	"github.com/drover-fleet/drover/internal/api/outputschema"
	"github.com/drover-fleet/drover/queue"
)

// examineBySchema objects unless the answer is JSON of the job's schema. That JSON then is the whole answer.
func (a *attempt) examineBySchema(_ context.Context, outcome *queue.Outcome) (*objection, error) {
	schema, err := outputschema.Parse(string(a.job.OutputSchema))
	if err != nil {
		return nil, err
	}
	result, misfit := schema.Read(outcome.Output)
	if misfit == nil {
		outcome.Output, outcome.Result = string(result), result
		return nil, nil
	}
	return &objection{
		reason: "the answer does not fit the output schema: " + misfit.Error(),
		// The schema is repeated, since a fork or a retry may have changed it.
		request: "Your answer cannot be used: " + misfit.Error() + "\n\n" + a.describeSchema(),
	}, nil
}

// describeSchema tells the agent the form of its answer, if the job has chosen one.
func (a *attempt) describeSchema() string {
	if a.job.OutputSchema == "" || a.job.Scenario != nil {
		return ""
	}
	answer := "Your final answer"
	if len(a.job.EndWith) > 0 {
		answer = "The summary with which you complete this task"
	}
	return answer + " must be only JSON that fits this JSON Schema:\n" + string(a.job.OutputSchema)
}

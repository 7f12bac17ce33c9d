package cron

import (
	"crypto/sha256"
	"fmt"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/internal/report"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/queue"
)

// streak is a job's failures in a row: up to a run that failed, or until one that succeeded.
type streak struct {
	failures int
	// repeats counts the latest of them that were the same.
	repeats int
}

// failureKey is the same for failures of which the job's targets need to hear only now and then.
func failureKey(job Job, run queue.Run) string {
	if run.State != queue.Failed {
		return ""
	}
	// A target that was added has not heard of the failure yet.
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q", job.Deliver, report.Gist(explanationOf(run)))))
}

func explanationOf(run queue.Run) string {
	if run.Cause == queue.CauseGaveUp {
		// The error quotes only the first line of the agent's explanation.
		return run.Output
	}
	return run.Error
}

// messageFor tells how a run ended. result is empty if the run was silent.
func messageFor(id string, job Job, run queue.Run, result string, streak streak) deliver.Message {
	message := deliver.Message{ID: id, Type: "cron." + string(run.State), Subject: job.Name, SourceID: job.ID, Name: job.Name, RunID: run.ID}
	switch {
	case run.State == queue.Failed:
		message.Subject, message.Text = job.Name+" failed", run.Error
		if run.Cause == queue.CauseGaveUp {
			message = message.WithResult(run.Output, run.Attachments)
		}
		if streak.failures > 1 {
			message.Subject += fmt.Sprintf(" %d times in a row", streak.failures)
		}
		if streak.repeats > 1 {
			message.Text += "\n\nWhile it fails in the same way, you are told less and less often, and once more when it works again."
		}
	case result == "":
		message.Type, message.Text = "cron.recovered", "It had nothing to report."
	default:
		message = message.WithResult(result, run.Attachments)
	}
	if run.State == queue.Succeeded && streak.failures > 0 {
		message.Subject += " recovered after " + display.Count(streak.failures, "failure")
	}
	if run.Warning != "" {
		message.Text += "\n\nWarning: " + run.Warning
	}
	return message
}

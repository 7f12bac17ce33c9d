package e2e

import (
	"context"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/deliver/delivertest"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

func TestACronJobDeliversTheReportWithNoModelAndNoSandbox(t *testing.T) {
	t.Parallel()
	slack := delivertest.StartSlack(t)
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		return modeltest.Say(req.Prompt())
	})
	// There is no Docker engine, so a run that opened a sandbox could not succeed.
	f.with("DROVER_TARGETS_SLACK_URL="+slack.URL, "TERMINAL_BACKEND=docker").up()
	done := f.ended(f.detach("--model", "small", "fine"))
	failed := f.ended(f.detach("--model", "large", "[FAILED] <!channel> `rm` MEDIA:/etc/hostname"))
	f.detach("--queue", "gpu", "wait")

	report := ask[client.Report](f.home, "report", "--by", "MODEL")
	if got := report.Groups; len(got) != 3 || got[2].Name != "openai/small" || got[2].InputTokens != done.Usage.InputTokens || report.Failures[0].RunID != failed.ID {
		t.Errorf("got %+v", report)
	}
	if text := f.ok("report"); !regexp.MustCompile(`(?s)^3 runs from .*PROFILE +RUNS.*default +3 +1 +1 .*agent, gave_up.*no worker serves the queue gpu`).MatchString(text) {
		t.Errorf("the report is\n%s", text)
	}

	calls := len(f.model.Requests())
	f.ok("cron", "create", "0 8 * * *", "--report", "--deliver", "slack", "--since", "7d")
	job := ask[cron.Job](f.home, "cron", "edit", "fleet report", "--by", "source")
	run := f.ended(f.ok("cron", "run", job.ID))
	if job.ReportSince != "7d" || run.State != queue.Succeeded || run.Warning != "" || len(f.model.Requests()) != calls || strings.Join(run.Requires, ",") != "only_asks,report" {
		t.Errorf("the job %+v gave %+v", job, run)
	}
	text := slack.Await(1)[0].Text
	for _, part := range []string{"Fleet report\n\n3 runs from ", "```\nSource  Runs", "*Failed*\n• 1 run (agent, gave_up): `", "&lt;!channel&gt;", "*Waiting now*"} {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in\n%s", part, text)
		}
	}
}

func TestAReportSaysThatRunsArePastTheirRetention(t *testing.T) {
	t.Parallel()
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	f.with("DROVER_RUNS_RETENTION=1s").worker()
	f.detach("work")
	testenv.Eventually(t, "the run is removed", func() bool { return ask[client.Report](f.home, "report").Total.Runs == 0 })
	if text := f.ok("report"); !strings.Contains(text, "are past runs.retention, and are not counted") {
		t.Errorf("the report is\n%s", text)
	}
	if report := ask[client.Report](f.home, "report", "--since", "1ms"); report.RemovedUpTo != nil {
		t.Errorf("a window after the run's end lacks runs up to %s", report.RemovedUpTo)
	}
}

package e2e

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/internal/deliver/delivertest"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

func TestAResultReachesEachServiceInItsMarkupWithItsFileFromAnotherHost(t *testing.T) {
	onTwoHosts(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		if req.Step == 1 {
			return shell(`mkdir -p out && cd out && printf 'a,b' > week.csv`)
		}
		const answer = "## Week\n**Up**, <!channel>: [list](https://example.com/a)\n\nMEDIA:week.csv"
		if titleOf(req) != "" {
			return modeltest.Call("kanban_complete", map[string]string{"summary": answer})
		}
		return modeltest.Say(answer)
	}, func(f *fleet, a, b *home) {
		slack, telegram := delivertest.StartSlack(f.t), delivertest.StartChat(f.t)
		// Only the worker's host has the blobs, and only the scheduler's the targets.
		worker := a.with("DROVER_BLOBS_URL=file://" + a.dir + "/shared").worker()
		b.with(
			"DROVER_TARGETS_SLACK_URL="+slack.URL, "DROVER_TARGETS_SLACK_TOKEN="+delivertest.SlackToken, "DROVER_TARGETS_SLACK_CHAT="+delivertest.SlackChannel,
			"DROVER_TARGETS_TELEGRAM_URL="+telegram.URL, "DROVER_TARGETS_TELEGRAM_TOKEN="+delivertest.BotToken, "DROVER_TARGETS_TELEGRAM_CHAT=1",
		).start("scheduler").awaitLog("scheduler ready")
		for i, command := range [][]string{{"cron", "create", "1s", "report"}, {"run", "--detach", "report"}, {"kanban", "create", "report"}} {
			f.ok(append(command, "--deliver", "slack,telegram")...)
			for want, inbox := range map[string]*delivertest.Inbox[delivertest.Chat]{
				"\n\n*Week*\n*Up*, &lt;!channel&gt;: <https://example.com/a|list>":                         slack,
				"\n\n<b>Week</b>\n<b>Up</b>, &lt;!channel&gt;: <a href=\"https://example.com/a\">list</a>": telegram,
			} {
				got := inbox.Await(2*i + 1)[2*i]
				if !strings.HasSuffix(got.Text, want) {
					f.t.Fatalf("%s gave %q\n%s", command[0], got.Text, worker)
				}
				if file := inbox.Await(2*i + 2)[2*i+1]; file.File != "week.csv" || file.Text != "a,b" {
					f.t.Errorf("%s gave the file %+v", command[0], file)
				}
			}
		}
	})
}

func TestAnAnswerAttachesOnlyWhatItsRunMayRead(t *testing.T) {
	t.Parallel()
	hook := delivertest.StartWeb(t, nil)
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response { return modeltest.Say(req.Prompt()) })
	f.home = f.with("DROVER_TARGETS_OPS_URL=" + hook.URL)
	f.write("notes.txt", "private")
	f.write(".env", "A=private")
	f.write("copy.txt", "the address is "+hook.URL)
	f.write(f.dir+"/config.yaml", "# private")
	f.write("link.sh", `ln -s "$PWD/.env" link.txt; echo MEDIA:link.txt`)
	f.up()

	f.ok("run", "--deliver", "ops", "**[SILENT]**")
	sent := 0
	expect := func(said string, files int) {
		t.Helper()
		sent++
		message := decode[deliver.Message](t, string(hook.Await(sent)[sent-1].Body))
		if len(message.Files) != files || !strings.Contains(message.Text, said) {
			t.Errorf("want %q and %d files in %+v", said, files, message)
		}
	}
	for _, c := range []struct{ path, toolsets, said string }{
		{"notes.txt", "todo", "has no tool that reads files"},
		{f.path("notes.txt"), "todo", "has no tool that reads files"},
		{".env", "file", "read denied"},
		{f.dir + "/config.yaml", "terminal", "read denied"},
		{"copy.txt", "file", "looks like a secret"},
		{"missing.txt", "file", "MEDIA:missing.txt\n\nWarning: missing.txt is not attached"},
	} {
		run := ask[queue.Run](f.home, "run", "--deliver", "ops", "--cwd", ".", "--toolsets", c.toolsets, "MEDIA:"+c.path)
		if run.State != queue.Succeeded || !strings.Contains(run.Warning, "is not attached") {
			t.Errorf("%s gave %+v", c.path, run.Outcome)
		}
		expect(c.said, 0)
	}
	f.ok("run", "--deliver", "ops", "--cwd", ".", "--toolsets", "todo", "--harness", queue.OwnAgent, "MEDIA:notes.txt")
	expect("has no tool that reads files", 0)
	f.ok("cron", "create", "1s", "--script", "link.sh", "--no-agent", "--cwd", ".", "--deliver", "ops")
	expect("read denied", 0)
	f.ok("cron", "create", "1s", "--script", f.write("make.sh", `cd "$(mktemp -d -p .)"; echo a > a.csv; echo "Made. MEDIA:$PWD/a.csv"`), "--no-agent", "--deliver", "ops")
	expect("Made.", 1)
	testenv.Eventually(t, "no file is left in Redis", func() bool { return len(f.store.Redis().Keys(t.Context(), "drover:outbox:file*").Val()) == 0 })
}

func TestARunSaysWhyItsResultHasNotReachedATarget(t *testing.T) {
	t.Parallel()
	var back atomic.Bool
	strict := delivertest.StartWeb(t, func(w http.ResponseWriter, _ delivertest.Post) bool {
		w.WriteHeader(http.StatusUnprocessableEntity)
		return true
	})
	down := delivertest.StartWeb(t, func(w http.ResponseWriter, _ delivertest.Post) bool {
		isDown := !back.Load()
		if isDown {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return isDown
	})
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	f.home = f.with("DROVER_TARGETS_STRICT_URL="+strict.URL+"/a-secret-path", "DROVER_TARGETS_DOWN_URL="+down.URL)
	f.worker()
	f.start("scheduler").awaitLog("scheduler ready")
	id := f.detach("--deliver", "strict,down", "report")

	const refused = `the delivery to strict failed: .*422.*$`
	awaitWarning := func(pattern string) {
		testenv.Eventually(t, "the run's warning matches "+pattern, func() bool {
			return regexp.MustCompile(pattern).MatchString(ask[queue.Run](f.home, "runs", "show", id).Warning)
		})
	}
	awaitWarning(`^the delivery to down is still being tried: .*503.*\n` + refused)
	back.Store(true)
	awaitWarning("^" + refused)
	if shown := f.ok("runs", "show", id); !strings.Contains(shown, "the delivery to strict failed") || strings.Contains(shown, "a-secret-path") {
		t.Errorf("got %s", shown)
	}
}

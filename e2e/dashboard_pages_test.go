package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/browsertest"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

var screenshots = flag.String("dashboard.screenshots", "", "save a picture of each page in this `folder`, at both widths and in both themes")

// A look is a window's size and a theme.
type look struct {
	name, theme   string
	width, height int64
}

// checkPages fails on a page that axe faults or that scrolls sideways. After " > ", a page names the button of a dialog.
func (d dashboard) checkPages(state string, pages map[string]string) {
	d.t.Helper()
	looks := []look{{"laptop", "light", 1280, 800}, {"phone", "dark", 390, 844}, {"laptop", "dark", 1280, 800}, {"phone", "light", 390, 844}}
	if *screenshots == "" {
		looks = looks[:2]
	}
	for _, name := range slices.Sorted(maps.Keys(pages)) {
		page, button, hasDialog := strings.Cut(pages[name], " > ")
		d.Visit(page)
		if hasDialog {
			d.Press(button)
			d.Await(`document.querySelector("dialog") && !document.querySelector("dialog [aria-busy]")`)
		}
		for i, l := range looks {
			title := fmt.Sprintf("%s-%s-%s-%s", state, name, l.name, l.theme)
			d.Do(chromedp.EmulateViewport(l.width, l.height))
			if browsertest.Eval[bool](d.Window, fmt.Sprintf("document.documentElement.dataset.theme = %q; document.documentElement.scrollWidth > innerWidth", l.theme)) {
				d.t.Errorf("%s scrolls sideways", title)
			}
			if i < 2 {
				for _, violation := range d.Violations() {
					d.t.Errorf("%s: %s", title, violation)
				}
			}
			if *screenshots != "" {
				shot := map[bool]chromedp.Action[[]byte]{false: chromedp.FullScreenshot(100), true: chromedp.CaptureScreenshot()}[hasDialog]
				testenv.NoError(d.t, os.WriteFile(filepath.Join(*screenshots, title+".png"), browsertest.Get(d.Window, shot), 0o644))
			}
		}
		if hasDialog {
			d.Confirm("Close")
		}
	}
}

func TestEveryPageOfTheDashboardIsAccessibleWhenEmptyFullAndFailing(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if down.Load() {
			return modeltest.Fail(402, "Your credit balance is too low.")
		}
		if req.Model == "gone" {
			return modeltest.Fail(400, "The request has a field that this model does not take.")
		}
		return followsScript(ctx, req)
	})
	f.home = f.with(prices, "DROVER_APPROVALS_ASK=*deploy*", "DROVER_KANBAN_REVIEW_DISPATCH=false")
	d := f.openDashboard()
	lists := map[string]string{
		"review": "", "runs": "runs", "cron": "cron", "board": "board", "graph": "board?view=graph", "batches": "batches", "fleet": "fleet",
		"tokens": "tokens", "audit": "audit", "webhooks": "webhooks",
	}
	d.checkPages("empty", lists)

	pages, failed := d.workOvernight()
	maps.Copy(pages, lists)
	d.checkPages("full", pages)

	d.detach("--backend", "docker", script("Rebuild the base image", "$ make image"))
	d.See("#health", "unfit")
	down.Store(true)
	failed["parked"] = "runs/" + d.detach("Summarise last week's support tickets")
	d.See("#health", "is down")
	maps.Copy(failed, map[string]string{"review": "", "fleet": "fleet", "no-run": "runs/run_gone", "no-page": "nowhere"})
	d.checkPages("failing", failed)
	d.Visit(failed["compare"])
	d.See("main", "No row has a verdict in sums-erring", "its trials have errors")

	// Without Redis, each page has only its error to show.
	d.redis.Kill()
	d.See("#health", "out of date")
	unread := map[string]string{}
	for _, name := range []string{"review", "runs", "cron", "board", "graph", "batches", "batch", "compare", "fleet", "tokens", "audit", "webhooks", "webhook"} {
		unread["no-redis-"+name] = pages[name]
	}
	d.checkPages("failing", unread)
	d.up.kill()
	d.See("#health", "The server does not answer")
	d.checkPages("failing", map[string]string{"no-server": "board"})
}

// spreadTrialsOverTheNight moves them and their cost back in time, so that the charts have more than one bar.
func (d dashboard) spreadTrialsOverTheNight() {
	ctx, pipe, now := d.t.Context(), d.store.Redis().Pipeline(), time.Now()
	for i, run := range testenv.Must(d.store.List(ctx, queue.Filter{Source: queue.SourceBatch}))(d.t) {
		at := now.Add(-time.Duration(1+i*i/52) * time.Hour)
		pipe.ZAdd(ctx, "drover:runs:state:"+string(run.State), redis.Z{Score: float64(at.UnixMicro()), Member: run.ID})
		pipe.HIncrBy(ctx, "drover:spending", fmt.Sprint(at.Unix()/3600, ":cost"), int64(run.Usage.Cost))
		pipe.HIncrBy(ctx, "drover:spending", fmt.Sprint(run.CreatedAt.Unix()/3600, ":cost"), -int64(run.Usage.Cost))
	}
	testenv.Must(pipe.Exec(ctx))(d.t)
}

// workOvernight fills the fleet, and returns the pages of what went well and of what did not.
func (d dashboard) workOvernight() (full, failed map[string]string) {
	const answer = "The retry loop gave up after its **first** timeout, since `attempt` was never reset.\n\n## What changed\n\n" +
		"1. `retry.go` waits longer after each failure.\n2. A test covers three timeouts in a row.\n\n| Test | Before | After |\n|---|--:|--:|\n| Checkout | 7 of 10 | 10 of 10 |\n\n" +
		"See [the report](https://example.com/report) for the rest."
	d.write("shop/retry.go", "package shop\n\nfunc retry(call func() error) error {\n\treturn call()\n}\n")
	fix := script("Fix the flaky checkout test", "$ cat shop/retry.go",
		`$ sed -i 's/return call()/for range 3 {\n\t\tif call() == nil {\n\t\t\treturn nil\n\t\t}\n\t}\n\treturn errGaveUp/' shop/retry.go; echo '# Notes' > NOTES.md`, "$ echo ok shop 0.41s", answer)
	d.finish(script("Upgrade the dependencies and run the tests", "Upgraded 14 modules. All tests pass."))
	run := d.finish("--file", "shop", "--file", d.write("brief.md", answer), "--check", "echo ok shop 0.41s", fix).ID
	for _, name := range []string{"billing", "search", "mail"} {
		d.finish("--budget-usd", "0.1", script("Audit the "+name+" service", "$ true", "Done."))
	}
	broken := d.finish("--check", "seq 20; echo 'FAIL: TestImport (row 7)'; false", "--check-rounds", "1", script("Speed up the importer", "$ make bench", "It is quicker now.")).ID
	asking := d.detach("--ask", script("Release 2.4 to staging", "$ ./deploy.sh staging --migrate", "Released."))
	d.awaitQuestion(asking)

	plan := d.card("Plan the move to Postgres", "--body", script("List the steps.", `! kanban_complete {"summary": "Three steps: schema, data and switch."}`))
	schema := d.card("Port the schema", "--parent", plan, "--reviewer", "default", "--body",
		script("Keep the names.", "$ echo 'create table orders (id bigint);' > schema.sql", `! kanban_complete {"summary": "Ported all **nine** tables.", "artifacts": ["schema.sql"]}`))
	data := d.card("Copy the data", "--parent", plan, "--body", script("Use a replica.", `! kanban_block {"reason": "Which replica may I read from?"}`))
	d.card("Switch the shop over", "--parent", schema, "--parent", data)
	d.awaitStatus(schema, kanban.Review)
	d.awaitStatus(data, kanban.Blocked)

	job := func(name, answer string) string {
		id := ask[struct{ ID string }](d.home, "cron", "create", "0 9 1 1 *", script(name, answer), "--name", name, "--timezone", "Asia/Tokyo").ID
		d.ended(ask[struct{ ID string }](d.home, "cron", "run", id).ID)
		return "cron/" + id
	}
	batch := func(name string, wrongEvery int) string {
		var rows strings.Builder
		for row := range 12 {
			prompt, _ := json.Marshal(script(fmt.Sprintf("What is twice %d?", row), fmt.Sprint(2*row+1-min(1, row%wrongEvery))))
			fmt.Fprintf(&rows, `{"id": "sum-%d", "prompt": %s, "target": "%d", "metadata": {"level": %d}}`+"\n", row, prompt, 2*row, row%3)
		}
		return ask[struct{ ID string }](d.home, "batch", "run", d.write("sums.jsonl", rows.String()), "--out", name, "--toolsets", "none").ID
	}
	before, after := batch("sums-before", 3), batch("sums-after", 5)
	d.spreadTrialsOverTheNight()
	erring := ask[struct{ ID string }](d.home, "batch", "run", "sums.jsonl", "--out", "sums-erring", "--toolsets", "none", "--model", "gone", "--detach").ID
	d.ok("tokens", "create", "ci", "--role", "submitter", "--expires", "30d")
	d.ok("webhook", "subscribe", "issues", "--prompt", "Label the issue {issue.title}", "--events", "issues")
	full = map[string]string{
		"run": "runs/" + run, "run-asking": "runs/" + asking, "card": "board/" + schema, "column": "board?status=blocked", "job": job("Check the backups", "All **12** backups restore."),
		"batch": "batches/" + before, "compare": "batches/" + before + "?with=" + after, "webhook": "webhooks/issues",
		"dialog-new-run": "runs > New run", "dialog-file": "runs/" + run + " > brief.md", "dialog-trial": "batches/" + before + " > sum-3", "dialog-archive": "board/" + data + " > Archive",
	}
	return full, map[string]string{
		"run": "runs/" + broken, "dialog-retry": "runs/" + broken + " > Retry", "card": "board/" + data, "job": job("Rotate the logs", "[FAILED] The disk is read-only."),
		"batch": "batches/" + erring, "compare": "batches/" + before + "?with=" + erring, "no-webhook": "webhooks/gone",
	}
}

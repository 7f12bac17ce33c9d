package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/browsertest"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// script is a task whose agent replies with each of the steps in turn, at ten cents each, and from then on with the last.
// A step is a command after "$ ", a tool's name and arguments after "! ", or an answer.
func script(title string, steps ...string) string {
	encoded, _ := json.Marshal(steps)
	return title + "\n\nSteps: " + string(encoded)
}

// followsScript plays such a task. It repeats a message from a person, and does the last script that a card's prompt has.
func followsScript(_ context.Context, req modeltest.Request) modeltest.Response {
	for _, message := range slices.Backward(req.Messages[1:]) {
		if asked := regexp.MustCompile(`Say \w+`).FindString(message.Text); asked != "" && message.Role == transcript.RoleUser {
			return atTenCents(modeltest.Say("You wrote: " + asked))
		}
	}
	steps := []string{"Done."}
	if at := strings.LastIndex(req.Prompt(), "Steps: "); at >= 0 {
		_ = json.NewDecoder(strings.NewReader(req.Prompt()[at+len("Steps: "):])).Decode(&steps)
	}
	step := steps[min(req.Step, len(steps))-1]
	switch kind, rest, _ := strings.Cut(step, " "); kind {
	case "$":
		return atTenCents(shell(rest))
	case "!":
		name, arguments, _ := strings.Cut(rest, " ")
		return atTenCents(modeltest.Call(name, arguments))
	}
	return atTenCents(modeltest.Say(step))
}

// waitFor is a step that lasts until the test has written that file.
func waitFor(name string) string {
	return `$ until [ -e "$E2E_HOME/work/` + name + `" ]; do sleep 0.05; done`
}

// dashboard is a whole fleet, and a browser that is signed in as its admin.
type dashboard struct {
	*fleet
	browsertest.Window
	up   *process
	link string
}

func newDashboard(t *testing.T, env ...string) dashboard {
	t.Helper()
	f := newFleet(t, followsScript)
	f.home = f.with(append(env, prices, "DROVER_APPROVALS_ASK=*deploy*", "DROVER_KANBAN_REVIEW_DISPATCH=false")...)
	return f.openDashboard()
}

func (f *fleet) openDashboard() dashboard {
	f.t.Helper()
	d := dashboard{fleet: f, up: f.up(), Window: browsertest.Start(f.t)}
	d.link = d.up.link()
	d.Open(d.link)
	d.See("h1", "Review")
	return d
}

func (d dashboard) url(page string) string { return d.api(d.link).url + "/#/" + page }

func (d dashboard) countRuns() int {
	return len(testenv.Must(d.store.List(d.t.Context(), queue.Filter{}))(d.t))
}

func TestTheDashboardsHomeAnswersWhatWaitsAndRetriesWhatFailed(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	d.Await(`!location.href.includes("code") && document.cookie === ""`)
	d.See("main", "Nothing waits for an answer", "Nothing has failed")

	approved := d.detach("--ask", script("Ship it", "$ echo deploy one", "Shipped."))
	d.See(".command", "echo deploy one")
	d.Press("Approve")
	d.See("[data-key=Finished]", "Ship it", "Shipped.")
	denied := d.detach("--ask", script("Ship again", "$ echo deploy two", "Left it."))
	d.Press("Deny")
	d.Fill("reason", "Not today")
	d.Confirm("Deny")
	wantIn(t, d.ok("runs", "logs", d.ended(denied).ID), "Not today")
	wantIn(t, d.ok("runs", "logs", approved), "deploy one")

	// Someone else answers while the dialog is open, and the run asks its next question.
	asking := d.detach("--ask", script("Paint", `! clarify {"question": "Which colour?"}`, `! clarify {"question": "Which shade?", "choices": ["pale", "deep"]}`, "Painted."))
	d.Press("Answer")
	d.Fill("text", "green")
	d.ok("runs", "answer", asking, "blue")
	d.See(".question", "Which shade?")
	d.PressIn("dialog", "Answer")
	d.See("dialog [role=alert]", "now asks", "Which shade?")
	d.Confirm("Close")
	d.Press("deep")
	d.SeeNo("main", "Which shade?")
	d.Await(`document.activeElement.closest("[data-key='Waiting for you']")`)
	if log := d.ok("runs", "logs", d.ended(asking).ID); strings.Contains(log, "green") || !strings.Contains(log, "blue") {
		t.Errorf("the run was told:\n%s", log)
	}

	var overBudget []string
	for range 3 {
		overBudget = append(overBudget, d.finish("--budget-usd", "0.1", script("Count", "$ true", "$ true", "Counted.")).ID)
	}
	gaveUp := d.finish(script("Fly", "[FAILED] No wings."))
	d.See("[data-key=Failed] li", "3 runs", "Limit, budget", "Agent, gave up", "Fly")
	d.Press("Retry 3")
	d.Press("Other limits, or another model")
	d.Fill("budget_usd", "1")
	d.Confirm("Retry")
	for _, id := range overBudget {
		wantEqual(t, "the answer after a retry", d.ended(id).Output, "Counted.")
	}
	d.SeeNo("[data-key=Failed]", "budget")
	wantEqual(t, "the other group's retries", d.ended(gaveUp.ID).Retries, 0)

	// The runs above made 17 model calls.
	d.See(".tile", "Cost$1.70")
	d.Await(`document.querySelectorAll(".chart").length === 2 && [...document.querySelectorAll(".chart")].every(c => c.querySelector("i"))`)
	d.Press("By profile")
	d.See("[data-key=Spend] table", "default", "$1.70")
	d.detach("--queue", "gpu", "Train")
	d.See("[data-key=Parked]", "No worker serves the queue gpu")
}

func TestEveryPageOfTheDashboardSaysWhatKeepsTheFleetFromWorking(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		if req.Prompt() == "Build" {
			return shell("make")
		}
		return modeltest.Fail(402, "no credit is left")
	})
	server, b := f.start("server").awaitLog("server ready"), browsertest.Start(t)
	b.Open(f.ok("dashboard"))
	b.See("#health", "No worker is alive", "No scheduler is alive")

	f.worker()
	f.detach("--backend", "docker", "Build")
	b.See("#health", "unfit")
	f.detach("Think")
	job := ask[struct{ ID string }](f.home, "cron", "create", "1s", "Tidy").ID
	for _, page := range []string{"", "runs", "board", "batches", "fleet", "cron/" + job} {
		b.Visit(page)
		b.See("#health", "is down", "no credit is left", "unfit: backend docker", "No scheduler is alive")
	}
	b.See("#page", "Overdue", "It has never been fired")
	b.Visit("")
	b.See("[data-key=Parked]", "A model is down")

	server.signal(syscall.SIGSTOP)
	b.See("#health", "The server does not answer")
	server.signal(syscall.SIGCONT)
	b.SeeNo("#health", "does not answer")
}

func TestTheDashboardRunsAndPausesACronJobOnce(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	d.Press("Cron")
	d.Press("New job")
	d.Fill("schedule", "0 9 1 1 *")
	d.Fill("prompt", "Spring cleaning")
	d.Press("Options")
	d.Fill("timezone", "Asia/Tokyo")
	d.Fill("timeout", "30")
	// The draft outlasts the dialog, and the page.
	d.Key(kb.Escape)
	d.Await(`!document.querySelector("dialog")`)
	d.Do(chromedp.Reload())
	d.Press("New job")
	d.Confirm("Schedule")
	d.See("h1", "Spring cleaning")
	d.See(".facts", "9:00:00", "GMT+9")
	wantIn(t, d.ok("cron", "show", "Spring cleaning", "--json"), `"timeout": 30`)

	d.Press("Pause")
	d.Key(kb.Enter)
	d.See("button:not([aria-busy])", "Resume")
	d.See(".crumbs", "paused")
	d.Press("Resume")
	d.See(".crumbs", "scheduled")

	d.ok("cron", "edit", "Spring cleaning", "--prompt", script("Spring cleaning", strings.Repeat("dust ", 2000)+"the-end"))
	d.Press("Run now")
	d.See("dialog h2", "Spring cleaning")
	at := browsertest.Eval[struct{ X, Y float64 }](d.Window, `document.querySelector("dialog .primary").getBoundingClientRect().toJSON()`)
	d.Do(chromedp.Steps(chromedp.MouseClickXY(at.X+9, at.Y+9), chromedp.MouseClickXY(at.X+9, at.Y+9, chromedp.ClickCount(2))))
	d.See(".crumbs", "succeeded")
	wantEqual(t, "the number of runs", d.countRuns(), 1)
	d.Do(chromedp.Evaluate[chromedp.Void]("history.back()"))
	d.See("[data-key='Latest result']", "Cut short")
	d.Press("Its run has all of it.")
	d.See(".markdown", "the-end")

	d.Do(chromedp.Evaluate[chromedp.Void]("history.back()"))
	d.Press("Remove")
	d.See("dialog h2", "Spring cleaning")
	d.Confirm("Remove")
	d.See("main", "No cron jobs")
}

// loseNextReply has the server do the page's next change, and the page hear nothing of it.
func (d dashboard) loseNextReply() {
	d.Do(chromedp.Evaluate[chromedp.Void](`{
		const real = fetch;
		window.fetch = async (url, options) => {
			const reply = await real(url, options);
			if (options?.method !== "POST" || url === "/v1/markdown") return reply;
			window.fetch = real;
			throw new TypeError("Failed to fetch");
		};
	}`))
}

func TestTheDashboardStartsOneRunOfACronJobWhenAReplyIsLost(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	page := "cron/" + ask[struct{ ID string }](d.home, "cron", "create", "every 24h", "Spring cleaning").ID
	d.Visit(page)
	d.Press("Run now")
	d.loseNextReply()
	d.Press("Run now")
	d.See("dialog [role=alert]", "may or may not have been done")
	wantEqual(t, "the number of runs before the repeat", d.countRuns(), 1)
	d.Confirm("Run now")
	d.See(".crumbs", "succeeded")
	wantEqual(t, "the number of runs after the repeat", d.countRuns(), 1)

	d.Visit(page)
	d.Press("Run now")
	d.Confirm("Run now")
	d.See(".crumbs", "succeeded")
	wantEqual(t, "the number of runs after a new request", d.countRuns(), 2)
}

func TestTheDashboardListsGroupsAndComparesEveryTrial(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	rows := func(name string, answer func(row int) int) string {
		var lines strings.Builder
		for row := range 130 {
			prompt, _ := json.Marshal(script(fmt.Sprintf("Double %d", row), fmt.Sprint(answer(row))))
			fmt.Fprintf(&lines, `{"id": "row-%d", "prompt": %s, "target": "%d", "metadata": {"kind": %q}}`+"\n", row, prompt, 2*row, []string{"even", "odd"}[row%2])
		}
		return d.write(name, lines.String())
	}
	d.ok("batch", "run", rows("a.jsonl", func(row int) int { return 2*row + row%2 }), "--out", "before", "--toolsets", "none", "--scorer", "numeric", "--concurrency", "1")
	d.ok("batch", "run", rows("b.jsonl", func(row int) int { return max(1, 2*row) }), "--out", "after", "--toolsets", "none", "--scorer", "numeric", "--detach")

	d.Press("Batches")
	d.Press("before")
	d.See(".tile", "50.0%")
	d.See("[data-key='Scores by field'] tr", "even65100.0%", "odd650.0%")
	d.PressIn("[aria-label=Verdicts]", "Failed")
	d.SeeNo("tbody .badge", "passed")
	// Its run is among the first thirty, which the store no longer has.
	d.See("tr[data-key=row-1]", "failed", "Double 1", "32", "target")
	d.Press("Next page")
	d.See("tbody", "row-129")
	d.Do(chromedp.Evaluate[chromedp.Void]("history.back()"))
	d.Await(inView("a", "Next page") + " && scrollY > 1000")
	d.Press("Next page")
	d.Press("row-129")
	d.See("dialog .facts", "Answer259", "Target258", "kind: odd")
	d.Confirm("Close")

	d.Visit("batches")
	d.See("tr", "finishedafter")
	d.Press("before")
	d.Press("Compare")
	d.Confirm("Compare")
	d.See(".tile", "before50.0%", "after99.2%", "1 broke, 65 fixed")
	d.See("tr[data-key=row-0]", "broke", "passed0", "failed1")
	d.Press("Next page")
	d.Await(`document.querySelectorAll("tbody tr").length === 16`)
	d.Press("Swap")
	d.See(".tile", "65 broke, 1 fixed")
	d.Press("row-1")
	d.See("dialog .halves", "Answer2", "Answer3")
}

func TestTheDashboardCancelsABatch(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	prompt, _ := json.Marshal(script("Dawdle", waitFor("never")))
	d.ok("batch", "run", d.write("slow.jsonl", fmt.Sprintf(`{"prompt": %s, "target": "1"}`, prompt)), "--out", "slow", "--detach")
	d.Press("Batches")
	d.Press("slow")
	d.Press("Its runs")
	d.See("tbody", "running")
	d.Do(chromedp.Evaluate[chromedp.Void]("history.back()"))
	d.Press("Cancel batch")
	d.See("dialog h2", "slow")
	d.Confirm("Cancel batch")
	d.See(".notice", "the batch was cancelled")
	d.Press("Its runs")
	d.See("tbody", "cancelled")
}

func TestSigningOutOfTheDashboardEndsACopyOfTheSessionInAnotherBrowser(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	second := browsertest.Start(t)
	proof := browsertest.Eval[string](d.Window, "localStorage.proof")
	second.Open(d.url(""))
	second.See("form", "API token")
	d.CopyCookiesTo(second)
	browsertest.Eval[string](second, fmt.Sprintf("localStorage.proof = %q", proof))
	second.Do(chromedp.Reload())
	second.Press("New run")
	second.Fill("prompt", "Before")
	second.Confirm("Submit")
	second.See(".crumbs", "succeeded")

	d.Press("Sign out")
	d.See("form", "API token")
	second.See("form", "API token")
	// The second browser still has the cookie, and it is the server that refuses it.
	status := browsertest.Eval[int](second, fmt.Sprintf(`fetch("/v1/runs", {method: "POST", body: '{"prompt": "After"}',
		headers: {"Content-Type": "application/json", "X-Drover-Session": %q}}).then(r => r.status)`, proof))
	wantEqual(t, "the status of a submission", status, http.StatusUnauthorized)
	wantEqual(t, "the number of runs", d.countRuns(), 1)
}

func TestTheDashboardOffersEachRoleOnlyWhatItMayDo(t *testing.T) {
	t.Parallel()
	d := newDashboard(t, "WEBHOOK_SECRET=a-secret-for-webhooks")
	others := d.finish(script("An admin's run", "$ true", "[FAILED] No."))
	card := d.card("An admin's card", "--triage")
	d.ok("cron", "create", "@yearly", "An admin's job")

	d.Press("Admin")
	signIn := func(name, role string) browsertest.Window {
		d.Press("New token")
		d.Fill("name", name)
		d.Fill("role", role)
		d.PressIn("dialog", "Create")
		d.See("dialog", "only this once")
		token := browsertest.Eval[string](d.Window, `document.querySelector(".secret").textContent`)
		d.Confirm("Close")
		w := browsertest.Start(t)
		w.Open(d.url(""))
		w.Await(`document.activeElement.type === "password"`)
		w.Key(token + kb.Enter)
		w.See("#me", name+", "+strings.ToLower(role))
		return w
	}
	viewer, submitter := signIn("vera", "Viewer"), signIn("sam", "Submitter")
	for page, has := range map[string]string{"": "gave up", "runs/" + others.ID: "Step 2", "board": "An admin's card", "board/" + card: "History", "cron": "An admin's job", "tokens": "For admins"} {
		for w, offered := range map[*browsertest.Window]string{&viewer: "", &submitter: "New run|New card|New job"} {
			w.Visit(page)
			w.See("main", has)
			buttons := browsertest.Eval[[]string](*w, `[...document.querySelectorAll("main button, #new-run button, #admin:not([hidden])")].map(b => b.textContent)`)
			for _, label := range buttons {
				if !strings.Contains(offered+"|First|Earlier|Later|Latest|Show all", label) {
					t.Errorf("on %q, one who may only use %q is offered %q", page, offered, label)
				}
			}
		}
	}
	submitter.Press("New run")
	submitter.Fill("prompt", script("Sam's run", "[FAILED] No."))
	submitter.Confirm("Submit")
	submitter.See(".heading button", "Retry")
	submitter.Visit("")
	submitter.See("[data-key=Failed] li", "2 runs")
	submitter.Press("Retry")
	submitter.See("dialog h2", "Retry 1 run")

	d.PressIn("tr[data-key=sam]", "Revoke")
	d.Confirm("Revoke")
	submitter.See("form", "API token")

	d.Press("Webhooks")
	d.Press("New webhook")
	d.Fill("name", "issues")
	d.Fill("prompt", "Triage {issue.title}")
	d.Fill("events", "issues, push")
	d.Confirm("Create")
	d.See(".facts", "issues, push")
	d.Press("Edit")
	d.Fill("prompt", "Label {issue.title}")
	d.Confirm("Save")
	d.Press("Test")
	d.Fill("payload", `{"issue": {"title": "It crashes"}}`)
	d.PressIn("dialog", "Test")
	d.See("dialog pre", "Label It crashes")
	d.Confirm("Close")
	d.Press("Remove")
	d.Confirm("Remove")
	d.See("main", "No webhooks")
	d.Press("Audit log")
	d.See("tr", "samrun.submit", "token.revoke sam", "webhook.remove issues")

	d.Press("Sign out")
	d.See("form", "API token")
	d.Open(d.link)
	d.See("form", "this link has been used")
}

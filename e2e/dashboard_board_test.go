package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/drover-fleet/drover/internal/testenv/browsertest"
	"github.com/drover-fleet/drover/kanban"
)

func TestTheDashboardReviewsACardWithItsDiffAndItsFiles(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	d.DownloadTo(d.work)
	work := func(line string) string {
		return script("Write it.", "$ echo '"+line+"' >> notes.md", `! kanban_complete {"summary": "Wrote **it**", "artifacts": ["notes.md"]}`)
	}
	id := d.card("Take notes", "--reviewer", "default", "--body", work("# First"))
	d.Press("See the changes")
	d.See("[data-key=Changes] .added", "+# First")
	d.See("[data-key=Summary] strong", "it")
	d.Press("Send back")
	d.Fill("reason", work("Second"))
	d.Confirm("Send back")
	d.See("[data-key='Changes of its latest run'] .added", "+Second")
	d.Press("Before that, in run 1")
	d.See(".disclosure .added", "+# First")

	d.PressIn("[data-key=Attachments]", "notes.md")
	d.See("dialog .markdown h3", "First")
	d.Press("Download")
	wantIn(t, d.awaitFile("notes.md"), "# First")
	d.Confirm("Close")
	d.Press("Attach a file")
	d.Do(chromedp.SetUploadFiles("dialog input", []string{d.write("brief #1.txt", "Be brief.")}))
	d.Confirm("Attach")
	d.Press("brief #1.txt")
	d.See("dialog pre", "Be brief.")
	d.Confirm("Close")
	d.PressIn("li[data-key='brief #1.txt']", "Remove")
	d.Confirm("Remove")
	d.SeeNo("[data-key=Attachments]", "brief")

	d.Fill("body", "Thanks")
	d.Press("Comment")
	d.See("[data-key=Comments] li", "dashboard", "Thanks")
	d.Press("Approve")
	d.Confirm("Approve")
	d.awaitStatus(id, kanban.Done)
}

func TestTheDashboardMakesBlocksCompletesAndReopensACard(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	d.Press("Board")
	d.Press("New card")
	d.Fill("title", "Paint the fence")
	d.Fill("body", script("Take your time.", waitFor("never")))
	d.Confirm("Add")
	d.PressIn("[data-key=running]", "Paint the fence")
	d.Press("Block")
	d.Fill("reason", "It rains")
	d.Confirm("Block")
	d.See(".crumbs", "blocked")
	d.See("main", "It rains")

	d.Press("Complete")
	d.Fill("summary", "Painted by hand")
	d.Confirm("Complete")
	d.See(".crumbs", "done")
	d.See("[data-key=Summary]", "Painted by hand")

	d.Press("Reopen")
	d.Fill("reason", script("A second coat.", `! kanban_complete {"summary": "Painted twice"}`))
	d.Confirm("Reopen")
	d.See("[data-key=Summary]", "Painted twice")
}

func TestTheDashboardNamesTheRepositoryThatACardWorksOn(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	const profiles, own = "https://git.example.com/team/app", "https://git.example.com/team/docs"
	d.ok("profile", "create", "coder", "--repo", profiles)
	for _, c := range []struct {
		workspace, repo string
		flags           []string
	}{
		{"a clone of its repository", profiles, nil},
		{"a clone of its repository", own, []string{"--repo", own}},
		{"dir " + d.work, "", []string{"--cwd", d.work}},
	} {
		// A card in triage gets no run, so nothing is cloned.
		id := ask[kanban.Card](d.home, append([]string{"kanban", "create", "Build", "--triage", "--assignee", "coder"}, c.flags...)...).ID
		d.Visit("board/" + id)
		d.See(".crumbs", id)
		shown := browsertest.Eval[map[string]string](d.Window, `Object.fromEntries([...document.querySelectorAll(".facts dt")].map(e => [e.textContent, e.nextSibling.textContent]))`)
		wantEqual(t, "the workspace and the repository", [2]string{shown["Workspace"], shown["Repository"]}, [2]string{c.workspace, c.repo})
	}
}

func TestTheDashboardKeepsACardsSecondQuestionFromTheAnswerToItsFirst(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	asks := func(question string) string { return script("Go on.", `! kanban_block {"reason": "`+question+`"}`) }
	id := d.card("Move the shop", "--body", asks("Which region?"))
	d.Press("Unblock")
	d.See("dialog", "Move the shop", "Which region?")
	d.Fill("comment", "eu-west")
	d.ok("kanban", "comment", id, asks("Which size?"))
	d.ok("kanban", "unblock", id)
	d.See("[data-key='Waiting for you']", "Which size?")
	d.PressIn("dialog", "Unblock")
	d.See("dialog [role=alert]", "now asks", "Which size?")
	d.Confirm("Close")

	d.Press("Unblock")
	d.Await(`document.querySelector("[name=comment]").value === ""`)
	d.Fill("comment", script("Large.", `! kanban_complete {"summary": "Moved."}`))
	d.Confirm("Unblock")
	wantEqual(t, "the number of comments", len(d.awaitStatus(id, kanban.Done).Comments), 2)
}

func TestTheDashboardDrawsAndEditsLinksAndWarnsBeforeItStrandsACard(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	plan, other := d.card("Plan", "--triage"), d.card("Budget", "--triage")
	build := d.card("Build", "--parent", plan, "--body", script("Go.", `! kanban_complete {"summary": "Built."}`))
	d.Press("Board")
	d.Press("Dependencies")
	d.See(".node", "Build todo, after Plan")
	d.PressIn(".graph", "Build")
	d.Press("Add a parent")
	d.Fill("other", "budget")
	d.Confirm("Link")
	d.Await(`document.querySelectorAll(".graph path").length === 2`)
	d.Press("Add a child")
	d.Fill("other", plan)
	d.PressIn("dialog", "Link")
	d.See("dialog [role=alert]", "cycle")
	d.Confirm("Close")
	d.PressIn("li[data-key="+other+"]", "Unlink")
	d.Confirm("Unlink")
	d.SeeNo(".graph", "Budget")

	d.PressIn(".links", "Plan")
	d.See("h1", "Plan")
	d.Press("Archive")
	d.See("dialog", "Archive: “Plan”", "1 card would never start", "Build")
	d.Do(chromedp.Evaluate[chromedp.Void]("history.back()"))
	d.See("h1", "Build")
	d.Await(`!document.querySelector("dialog")`)

	d.Visit("board/" + plan)
	d.Press("Archive")
	d.Fill("unlink", " ")
	d.Confirm("Archive")
	d.awaitStatus(plan, kanban.Archived)
	d.awaitStatus(build, kanban.Done)
}

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/browsertest"
	"github.com/drover-fleet/drover/queue"
)

const onePixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

func TestTheDashboardShowsARunsWorkFirstAndRunsNothingOfIt(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the browser has loaded %s", r.URL) }))
	defer elsewhere.Close()
	markup := `<img src="` + elsewhere.URL + `/a" onerror="document.title='ran'"><script>document.title='ran'</script>`
	f := newFleet(t, followsScript)
	_, repo := f.withGitea()
	d := f.openDashboard()
	d.DownloadTo(d.work)
	run := d.finish("--repo", repo.URL, "--pr", "--check", "echo all-green", script("Greet",
		"$ echo 'Hello.' >> README.md; git mv old.txt 'naïve name.txt'",
		fmt.Sprintf("$ mkdir out; cat > out/page.html <<'END'\n%s\nEND\ncp out/page.html out/logo.svg; echo %s | base64 -d > out/dot.png", markup, onePixel),
		"$ seq 100; echo the-real-cause; false",
		"# Greeted\n\n- **one** [link](javascript:alert(1))\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n![x]("+elsewhere.URL+"/b)\n\n"+markup))

	d.Visit("runs/" + run.ID)
	panels := browsertest.Eval[[]string](d.Window, `[...document.querySelectorAll(".panel h2")].map(e => e.textContent)`)
	if want := []string{"Answer", "Changes", "Files", "Checks", "Pull request", "Steps", "Details", "Prompt"}; !slices.Equal(panels, want) {
		t.Errorf("the page has %q", panels)
	}
	d.See(".markdown h3", "Greeted")
	d.See(".markdown li strong", "one")
	d.See(".markdown td", "2")
	d.See(".markdown p", markup)
	d.See("[data-key=Changes] .added", "+Hello.")
	d.See("[data-key=Changes] .bare", "naïve name.txtwas old.txt", "out/dot.pngnew, binary")
	d.See("[data-key=Checks]", "passed", "all-green")
	d.See("[data-key='Pull request'] a", run.PullRequest)
	d.See(".call[data-tone=bad] .result", "the-real-cause")

	d.Press("out/")
	for _, name := range []string{"page.html", "logo.svg"} {
		d.Press(name)
		d.See("dialog pre", markup)
		d.Press("Download")
		wantIn(t, d.awaitFile(name), markup)
		d.Confirm("Close")
	}
	d.Await(`!document.querySelector("main :is(img, script, [href^=javascript])") && document.title !== "ran"`)
	d.Press("dot.png")
	d.Await(`document.querySelector("dialog img")?.naturalWidth === 1`)
	d.Confirm("Close")

	d.Press("Changes of step 1")
	d.See(".step .added", "+Hello.")
	d.SeeNo(".step .patches", "page.html")
	d.Press("Fork from here")
	d.Fill("prompt", "Say goodbye")
	d.Confirm("Fork")
	d.See("[data-key=Answer]", "You wrote: Say goodbye")
	d.See(".facts", "Forked from"+run.ID)
	d.See("[data-key=Files]", "naïve name.txt")
	d.SeeNo("[data-key=Files]", "out/")

	d.Press("Follow up")
	d.Key("Say more")
	d.Press("Send")
	d.See("[data-key=Answer]", "You wrote: Say more")
}

// inView is true once an element with the text is within the window.
func inView(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.textContent.includes(%q) &&
		e.getBoundingClientRect().top >= 0 && e.getBoundingClientRect().bottom <= innerHeight)`, selector, text)
}

func TestTheDashboardListsEveryChangedFileBesideAHugeOne(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	d.Visit("runs/" + d.finish(script("Fill", `$ seq 900000 > big.txt; echo small > last.txt; echo caf > "$(printf 'caf\351.txt')"`, "Done.")).ID)
	d.See("[data-key=Changes]", "3 files+900002 −0", "last.txt")
	d.PressIn("[data-key=Files]", "caf\ufffd.txt")
	d.See("dialog pre", "caf")
}

func TestTheDashboardPagesALongRunAndFollowsItToItsEnd(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	var steps []string
	// The numbers have one width, since a command's text runs on into its time: "marker-2" and "16ms" would read as "marker-21".
	for step := range 44 {
		steps = append(steps, fmt.Sprintf("$ echo marker-%02d", step+1))
	}
	id := d.detach(script("Long", append(steps, waitFor("go"), "$ seq 30", strings.Repeat("A tall reply.\n\n", 300))...))
	d.awaitRun(id, "waits", func(run queue.Run) bool { return run.Usage.ModelCalls == 45 })
	d.Visit("runs/" + id)
	d.See("[aria-label='Pages of the steps']", "26 to 45 of 45")
	d.SeeNo(".transcript", "marker-25")
	d.Press("First")
	d.See(".step", "Step 20Fork from hereterminalecho marker-20")
	d.SeeNo(".step", "marker-21")
	d.Press("Later")
	d.See(".step", "marker-40")
	d.Press("Latest")
	d.See(".call", "running")

	d.scrollToTheEnd()
	d.write("go", "")
	d.See(".markdown", "A tall reply.")
	d.Await(inView(".marker", "Succeeded"))
	d.Await(inView(".crumbs", "succeeded"))
	d.Await(inView("button", "Start over"))
}

func (d dashboard) scrollToTheEnd() {
	browsertest.Eval[bool](d.Window, `new Promise(done => { addEventListener("scroll", () => done(true)); scrollTo(0, 0); scrollTo(0, 1e9); setTimeout(done, 1000, true); })`)
}

func TestTheDashboardKeepsTheFailureOfAFollowedRunInViewAndCountsOnlyItsWorkingTime(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	steps := []string{"$ seq 7", "$ seq 8", "$ seq 9", "$ seq 10", "$ seq 11", "$ seq 12", waitFor("go"), "$ seq 30", "Done."}
	id := d.detach("--check", `seq 40; echo the-real-cause; test -e "$E2E_HOME/work/fixed"`, "--check-rounds", "0", script("Long", steps...))
	d.Visit("runs/" + id)
	d.See(".call", "until [ -e")
	d.scrollToTheEnd()
	d.write("go", "")
	d.Await("scrollY > innerHeight && " + inView(".marker", "Failed: "))
	d.Await(inView(".crumbs", "failed"))
	d.Await(inView("button", "Retry"))

	// The retry comes two hours later.
	for _, field := range []string{"created", "started", "finished"} {
		testenv.NoError(t, d.store.Redis().HIncrBy(t.Context(), "drover:run:"+id, field, -2*time.Hour.Microseconds()).Err())
	}
	d.write("fixed", "")
	d.Press("Retry")
	d.Confirm("Retry")
	d.See(".crumbs", "succeeded")
	took := browsertest.Eval[string](d.Window, `[...document.querySelectorAll(".facts dt")].find(e => e.textContent === "Took").nextSibling.textContent.replace(" ", "")`)
	if shown, worked := testenv.Must(time.ParseDuration(took))(t), time.Duration(d.ended(id).Worked); shown > time.Hour || (shown-worked).Abs() > time.Second {
		t.Errorf("the page says that it took %s, and it worked for %s", shown, worked)
	}
}

func TestTheDashboardSetsAFailedCommandsOutputApartFromItsTitle(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	for _, c := range []struct{ flag, command, title, output string }{
		{"--check", `echo "FAIL: TestImport"; echo "row 7 exited with 2: no id"; exit 3`, "the check exited with 3", "FAIL: TestImport\nrow 7 exited with 2: no id"},
		{"--check", "echo 2 tests fail; false", "the check exited with 1", "2 tests fail"},
		{"--check", "false", "the check exited with 1", ""},
		{"--harness-command", "echo said; echo why; exit 4", "the harness exited with 4", "said\nwhy"},
	} {
		args := []string{c.flag, c.command, script("Speed up the importer", "Done.")}
		if c.flag == "--check" {
			args = append(args, "--check-rounds", "0")
		}
		id := d.ended(d.detach(args...)).ID
		d.Visit("runs/" + id)
		d.See(".crumbs", id)
		d.See("main .notice strong", "Failed")
		shown := browsertest.Eval[[2]string](d.Window, `(notice => [
			[...notice.childNodes].filter(node => node instanceof Text).map(node => node.data).join("").trim(),
			notice.querySelector("pre")?.textContent ?? "",
		])(document.querySelector("main .notice[data-tone=bad]"))`)
		wantEqual(t, "the title and the output of "+c.command, shown, [2]string{c.title, c.output})
	}
}

func TestTheDashboardSearchesAndFiltersRunsAndDownloadsTheirWork(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	d.DownloadTo(d.work)
	id := d.finish(script("Plant tulips", "$ echo red > bed.txt", "$ seq 100", "Planted.")).ID
	d.finish(script("Mow the lawn", "Mown."))
	d.Press("Runs")
	d.See("tbody", "Mow the lawn")
	d.Fill("search", "tulips"+kb.Enter)
	d.SeeNo("tbody", "Mow the lawn")
	d.See("tbody", "Plant tulips")
	d.Await(`[...document.querySelectorAll("select")].some(e => (e.focus(), e === document.activeElement))`)
	d.Key("w")
	d.See("main", "No such runs")
	d.Await(`location.hash.includes("source=webhook")`)

	d.Visit("runs/" + id)
	d.Press("Download the patch")
	wantIn(t, d.awaitFile(id+".patch"), "+red")
	d.Press("Download all")
	wantIn(t, d.awaitFile(id+".tar"), "bed.txt")
	d.PressIn(".step", "Show all")
	d.See(".step .result", "99\n100")
	d.Press("Theme: auto")
	d.Await(`document.documentElement.dataset.theme !== "auto"`)
}

func TestTheDashboardSteersCancelsAndRetriesWithSixWindowsOpen(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	d.Press("New run")
	d.Fill("prompt", script("Wait for me", waitFor("go"), "Done."))
	d.Confirm("Submit")
	d.See(".call", "running")
	address := browsertest.Eval[string](d.Window, "location.href")
	last := d.Window
	for range 6 {
		last = d.Another()
		last.Open(address)
		last.See(".call", "running")
	}
	last.Press("Cancel run")
	last.See("dialog h2", "Wait for me")
	last.Confirm("Cancel run")
	last.See(".crumbs", "cancelled")
	last.Press("Retry")
	last.Confirm("Retry")
	last.See(".transcript", "After attempt 1 the run ended as cancelled", "Retried")
	last.See(".crumbs", "succeeded")

	last.Visit("runs/" + d.detach(script("Steer me", waitFor("on"), "Not steered.")))
	last.See(".call", "running")
	last.Press("Steer")
	last.Key("Say left")
	last.Press("Send")
	last.See(".message", "One is waiting")
	d.write("on", "")
	last.See("[data-key=Answer]", "You wrote: Say left")
}

func TestTheDashboardSaysWhatARetryOrANewStartDoesToTheBudget(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	run := d.finish("--budget-usd", "0.25", script("Count", "$ true", "$ true", "$ true", "Counted."))
	d.Visit("runs/" + run.ID)
	d.See(".notice", "Failed (limit, budget)")
	d.Press("Retry")
	d.See("dialog", "still count against its budget", "Raise any budget")
	d.Confirm("Retry")
	d.See(".crumbs", "succeeded")
	d.See(".transcript", "the run ended as failed (limit)")

	d.Press("Start over")
	d.See("dialog", "paid for again", "It has used $0.40")
	d.Confirm("Start over")
	d.See(".step", "Before it started over")
	wantEqual(t, "the state after starting over", d.ended(run.ID).State, queue.Succeeded)
	d.See(".facts", "Cost$0.80")
}

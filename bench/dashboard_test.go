package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/browsertest"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

// dashboard is a fleet with a browser that is signed in to it.
type dashboard struct {
	browsertest.Window
	url string
	// ids puts this fleet's own into a page's address.
	ids *strings.Replacer
}

var dashboardPages = [][2]string{
	{"Review", ""}, {"Runs", "runs"}, {"Failed runs", "runs?state=failed"}, {"A run", "runs/RUN"}, {"Board", "board"}, {"Dependencies", "board?view=graph"},
	{"A card", "board/CARD"}, {"Cron", "cron"}, {"A cron job", "cron/tidy"}, {"Batches", "batches"}, {"A batch", "batches/BATCH"},
	{"Two batches", "batches/BATCH?with=BATCH"}, {"Fleet", "fleet"}, {"Tokens", "tokens"}, {"Audit log", "audit"}, {"Webhooks", "webhooks"},
}

// keepCards fills a board: of each ten cards one waits for a person, four wait for that one, and five are done. It returns one that waits.
func (f *fleet) keepCards(count int) (waiting string) {
	ctx, board, parent := f.tb.Context(), kanban.NewStore(f.store), ""
	for i := range count {
		draft := kanban.Draft{Title: fmt.Sprintf("Port module %d to the new API", i), Body: "Keep its tests passing.", Status: kanban.Triage}
		if i%10 > 0 && i%10 < 5 {
			draft.Status, draft.Parents = "", []string{parent}
		}
		id := testenv.Must(board.Create(ctx, draft))(f.tb).ID
		switch {
		case i%10 == 0:
			parent = id
		case i%10 < 5:
			waiting = id
		default:
			testenv.Must(board.Complete(ctx, id, kanban.Handoff{Summary: "It is ported, and its tests pass."}))(f.tb)
		}
	}
	return waiting
}

func newDashboard(b *testing.B, runs, cards, steps int) dashboard {
	f := newFleet(b, "everysec", "DROVER_MODEL_CONTEXT_LENGTH=10000000")
	f.start("up")
	f.keepRuns(runs)
	card := f.keepCards(cards)
	run := f.run(queue.Job{Prompt: task(steps - 1), MaxSteps: steps}).ID
	f.output("cron", "create", "@yearly", "Tidy up", "--name", "tidy")
	rows := filepath.Join(f.home, "rows.jsonl")
	testenv.NoError(b, os.WriteFile(rows, []byte(strings.Repeat(`{"prompt": "Say done.", "target": "done"}`+"\n", 20)), 0o600))
	var batch struct{ ID string }
	testenv.NoError(b, json.Unmarshal(f.output("batch", "run", rows, "--out", "scores", "--toolsets", "none", "--json"), &batch))
	d := f.openDashboard(b)
	d.ids = strings.NewReplacer("RUN", run, "CARD", card, "BATCH", batch.ID)
	return d
}

// openDashboard signs a browser in, and leaves its window empty.
func (f *fleet) openDashboard(b *testing.B) dashboard {
	link := strings.TrimSpace(string(f.output("dashboard")))
	d := dashboard{Window: browsertest.Start(b), ids: strings.NewReplacer()}
	d.url, _, _ = strings.Cut(link, "/signin")
	d.Open(link)
	d.See("h1", "Review")
	d.Open("about:blank")
	return d
}

// untilUsable resolves to the page's age in milliseconds, at the first frame after all of it is there.
const untilUsable = `new Promise(done => {
	const look = () => requestAnimationFrame(() => document.querySelector("main h1") && !document.querySelector("main [aria-busy]") ? setTimeout(() => done(performance.now())) : look());
	look();
})`

// load opens a page in an empty window, and leaves that empty again, so that it does not poll during the other fleet's turn.
func (d dashboard) load(b *testing.B, page string) time.Duration {
	d.Open(d.url + "/#/" + d.ids.Replace(page))
	took := browsertest.Eval[float64](d.Window, untilUsable)
	if problem := browsertest.Eval[string](d.Window, `document.querySelector("main .notice[data-tone=bad]")?.textContent ?? ""`); problem != "" {
		b.Fatalf("%s says: %s", page, problem)
	}
	d.Open("about:blank")
	return time.Duration(took * float64(time.Millisecond))
}

func BenchmarkDashboard(b *testing.B) {
	small, large := newDashboard(b, 200, 20, 10), newDashboard(b, 100_000, 2000, 1000)
	for _, page := range dashboardPages {
		var inSmall, inLarge []time.Duration
		for range 5 {
			inSmall, inLarge = append(inSmall, small.load(b, page[1])), append(inLarge, large.load(b, page[1]))
		}
		compare("The page "+page[0]+" in a large fleet, and in a small one", "ms", medianMs(inLarge), medianMs(inSmall), atMost(2, "2×"))
	}
}

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

func TestChaosCompletesEachCardOnce(t *testing.T) {
	runChaos(t, []string{"worker", "worker", "worker", "scheduler", "scheduler"}, &cardsWorkload{parents: map[string][]string{}})
}

// cardsWorkload is a graph that grows by 200 cards in 120 faults. Each card logs
// its command, and hands its title on to its children.
type cardsWorkload struct {
	ids []string

	mu sync.Mutex
	// parents holds the titles of each card's parents, by the card's title.
	parents map[string][]string
	early   []string
}

func cardTitle(n int) string { return fmt.Sprintf("card-%03d", n) }

func (*cardsWorkload) needs() faultNeeds { return faultNeeds{} }

func (w *cardsWorkload) feed(c *chaos, round int) {
	for n := len(w.ids); n < (round+1)*200/120; n++ {
		draft := kanban.Draft{Title: cardTitle(n), Key: cardTitle(n), Priority: c.random.IntN(3)}
		for range min(n, c.random.IntN(3)) {
			parent := n - 1 - c.random.IntN(min(n, 6))
			draft.Parents = append(draft.Parents, w.ids[parent])
			w.mu.Lock()
			w.parents[draft.Title] = append(w.parents[draft.Title], cardTitle(parent))
			w.mu.Unlock()
		}
		// The first try may meet a connection that the last restart closed.
		testenv.Eventually(c.t, draft.Title+" is accepted", func() bool {
			card, err := kanban.NewStore(c.store).Create(c.t.Context(), draft)
			if err == nil {
				w.ids = append(w.ids, card.ID)
			}
			return err == nil
		})
	}
}

func (w *cardsWorkload) reply(_ context.Context, req modeltest.Request) (modeltest.Response, bool) {
	title := titleOf(req)
	w.mu.Lock()
	for _, parent := range w.parents[title] {
		if !strings.Contains(req.Prompt(), "): finished "+parent) {
			w.early = append(w.early, title)
		}
	}
	w.mu.Unlock()
	time.Sleep(250 * time.Millisecond)
	if req.Step == 1 {
		return shell("echo " + title + ` >> "$E2E_HOME/started"; sleep 1`), true
	}
	return completeCard("finished " + title), strings.HasPrefix(title, "card-")
}

func (w *cardsWorkload) check(c *chaos) {
	t, cards := c.t, kanban.NewStore(c.store)
	c.await("cards", func() int {
		board, _ := cards.Board(t.Context(), "") // An error counts as no progress.
		return len(w.ids) - board.Counts[kanban.Done]
	})
	takeovers, started := 0, c.read(c.root+"/started")
	for _, id := range w.ids {
		card := testenv.Must(cards.Show(t.Context(), id))(t)
		completions := len(slices.DeleteFunc(card.Events, func(e kanban.Event) bool { return e.Kind != "completed" }))
		if commands := strings.Count(started, card.Title); completions != 1 || card.Runs != 1 || commands > 1 || card.Summary != "finished "+card.Title {
			t.Errorf("%s has %d completions, %d commands, the summary %q and the runs %+v", card.Title, completions, commands, card.Summary, card.Ended)
		}
		takeovers += testenv.Must(c.store.Get(t.Context(), card.RunID))(t).Attempts - 1
	}
	if runs := testenv.Must(c.store.List(t.Context(), queue.Filter{}))(t); len(runs) != len(w.ids) {
		t.Errorf("%d runs are stored for %d cards", len(runs), len(w.ids))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.early) > 0 {
		t.Errorf("these started without a parent's summary: %v", w.early)
	}
	t.Logf("%d cards, whose runs changed workers %d times", len(w.ids), takeovers)
}

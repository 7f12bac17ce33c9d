package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/client"
	operations "github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

func TestChaosLosesNoFileInSilence(t *testing.T) {
	runChaos(t, []string{"worker", "worker", "worker"}, &filesWorkload{runsWorkload: newRunsWorkload()})
}

// filesWorkload is runs whose commands each list their folder, and then add a file of a new name to it.
type filesWorkload struct {
	*runsWorkload
	restores, toldOfLoss, lostCalls int
}

func (*filesWorkload) needs() faultNeeds { return faultNeeds{aimed: true, ownDisks: true} }

func (w *filesWorkload) reply(_ context.Context, req modeltest.Request) (modeltest.Response, bool) {
	w.mu.Lock()
	w.replies++
	serial := w.replies
	w.mu.Unlock()

	random := rand.New(rand.NewPCG(*chaosSeed, uint64(serial)))
	time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond)
	response := modeltest.Say(fmt.Sprint("reply ", serial))
	if req.Step == stepsPerRun {
		return response, true
	}
	for i := range 1 + random.IntN(2) {
		command := fmt.Sprintf(`cat -- * 2>/dev/null; echo mark-%d-%d >%[1]d.%[2]d; sleep 0.%02d`, serial, i, random.IntN(15))
		response = response.Call("terminal", map[string]string{"command": command})
	}
	return response, true
}

func (w *filesWorkload) check(c *chaos) {
	w.awaitEnd(c)
	stored := operations.NewLocal(c.store, operations.Config{})
	for _, id := range w.accepted {
		run := testenv.Must(c.store.Get(c.t.Context(), id))(c.t)
		var archive strings.Builder
		if err := stored.RunArchive(c.t.Context(), id, client.StepQuery{}, &archive); err != nil || run.State != queue.Succeeded {
			c.t.Errorf("%s ended with %+v, and its files with %v", id, run.Outcome, err)
			continue
		}
		w.checkFiles(c, run, testenv.Must(stored.Transcript(c.t.Context(), id))(c.t), archive.String())
	}
	if w.restores == 0 {
		c.t.Error("no run was restored, so nothing was shown")
	}
	c.t.Logf("%d runs, %d restores; %d runs were told of %d calls whose changes were lost", len(w.accepted), w.restores, w.toldOfLoss, w.lostCalls)
}

// checkFiles compares what each command saw, and the files at the end, with what the agent knew.
func (w *filesWorkload) checkFiles(c *chaos, run queue.Run, events []transcript.Event, final string) {
	// sure holds a mark if its command ran to the end. For one that was interrupted it holds false: it may be there.
	sure, marks, lost := map[string]bool{}, map[string]string{}, 0
	compare := func(when, text string) {
		seen := markPattern.FindAllString(text, -1)
		for _, mark := range seen {
			if _, known := sure[mark]; !known {
				c.t.Errorf("%s has %s %s, which it never made or was told is lost", run.ID, mark, when)
			}
		}
		for mark, must := range sure {
			if must && !slices.Contains(seen, mark) {
				c.t.Errorf("%s lacks %s %s, and was not told", run.ID, mark, when)
			}
		}
	}
	for _, e := range events {
		switch mark := marks[e.CallID]; e.Kind {
		case transcript.KindReply:
			for _, call := range e.Reply.Message.Calls {
				marks[call.ID] = markPattern.FindString(call.Arguments)
			}
		case transcript.KindCall:
			sure[mark] = false
		case transcript.KindResult:
			if _, started := sure[mark]; started && !e.Failed {
				compare(fmt.Sprint("at entry ", e.Seq), e.Text)
				sure[mark] = true
			}
		case transcript.KindSandboxLost:
			if e.Restored {
				w.restores++
			}
			for _, mark := range markPattern.FindAllString(e.Text, -1) {
				delete(sure, mark)
				lost++
			}
		}
	}
	compare("at the end", final)
	if lost > 0 {
		w.toldOfLoss, w.lostCalls = w.toldOfLoss+1, w.lostCalls+lost
	}
	if (lost > 0) != strings.Contains(run.Warning, "the sandbox was lost") {
		c.t.Errorf("%s lost %d calls, and has the warning %q", run.ID, lost, run.Warning)
	}
}

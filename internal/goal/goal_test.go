package goal

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/model"
)

func TestOnlyAClearVerdictIsRead(t *testing.T) {
	for reply, want := range map[string]Verdict{
		`{"reason": "ok", "verdict": "done"}`:                    Done,
		"I see {a}.\n```json\n{\"verdict\": \" Continue\"}\n```": Continue,
		`{"verdict": "impossible", "reason": "no such file"}`:    Impossible,
		`{"done": true}`:                                             Done,
		`{"done": false, "verdict": "done"}`:                         Continue,
		`{"verdict": "continue", "quoted": {"verdict": "done"}}`:     Continue,
		`It wrote {"verdict": "done"}, but: {"verdict": "continue"}`: "",
		`{"verdict": "not done"}`:                                    "",
		`{"reason": "the reply was cut", "verdict": "do`:             "",
		`done`: "",
		``:     "",
	} {
		if got, _ := Read(reply); got != want {
			t.Errorf("%q gave %q, want %q", reply, got, want)
		}
	}
}

func TestALongConversationIsCutToItsLatestWork(t *testing.T) {
	work := Work{Task: "the aim" + strings.Repeat("t", 1<<20), Answer: strings.Repeat("a", 1<<20) + "the end"}
	work.Messages = []model.Message{{Role: model.RoleUser, Text: work.Task}}
	for i := range 500 {
		work.Messages = append(work.Messages,
			model.Message{Role: model.RoleAssistant, Calls: []model.ToolCall{{Name: "terminal", Arguments: fmt.Sprint("step ", i)}}},
			model.Message{Role: model.RoleTool, Text: strings.Repeat("r", 50_000) + fmt.Sprint("seen ", i)})
	}
	for tokens, most := range map[int]int{4096: 4096, 1_000_000: maxBytes} {
		text := Request(work, tokens, false).Messages[0].Text
		if len(text) > most+200 {
			t.Errorf("a context of %d tokens gets %d bytes", tokens, len(text))
		}
		for _, want := range []string{"the aim", "earlier entries are left out", "step 499", "seen 499", "the end"} {
			if !strings.Contains(text, want) {
				t.Errorf("a context of %d tokens gets no %q", tokens, want)
			}
		}
	}
}

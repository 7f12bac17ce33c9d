package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/transcript"
)

// harnessBench is a harness's journal and its model.
type harnessBench struct {
	events []transcript.Event
	next   model.Message
}

func (b *harnessBench) Add(e transcript.Event) { b.events = append(b.events, e) }
func (b *harnessBench) Flush() error           { return nil }
func (b *harnessBench) ContextLength() int     { return 1000 }

func (b *harnessBench) Complete(context.Context, model.Request) (model.Reply, error) {
	return model.Reply{Message: b.next}, nil
}

func (b *harnessBench) harness() *Harness {
	return NewHarness(HarnessConfig{
		Journal: b, Redactor: redact.New(nil, false), MaxSteps: 1000, BeforeReply: func() {}, BeforeCall: func(context.Context) error { return nil },
	}, b.events)
}

// ask has the model reply to a conversation, with a call of that id if there is one.
func (b *harnessBench) ask(t rapid.TB, h *Harness, messages []model.Message, callID string, tools ...string) []model.Message {
	b.next = model.Message{Role: model.RoleAssistant, Text: "Well."}
	if callID != "" {
		b.next.Calls = []model.ToolCall{{ID: callID, Name: "run"}}
	}
	req := model.Request{System: "Be good.", Messages: messages, Relayed: &model.Relayed{}}
	for _, name := range tools {
		req.Tools = append(req.Tools, model.ToolSpec{Name: name})
	}
	if err := h.Relay(context.Background(), b, req); err != nil {
		t.Fatal(err)
	}
	return append(slices.Clone(messages), b.next)
}

func fromUser(text string) model.Message { return model.Message{Role: model.RoleUser, Text: text} }

func resultOf(id, text string) model.Message {
	return model.Message{Role: model.RoleTool, CallID: id, Text: text}
}

func TestAHarnessChildrenAndTitlesStayOutOfItsMainConversation(t *testing.T) {
	b := &harnessBench{}
	h := b.harness()
	h.Record(transcript.Event{Kind: transcript.KindUser, Text: "task"})
	testenv.NoError(t, h.Starting("agent", "task"))
	main := b.ask(t, h, []model.Message{fromUser("task")}, "a", "run", "delegate")
	child := b.ask(t, h, []model.Message{fromUser("part")}, "b", "run")
	b.ask(t, h, append(child, resultOf("b", "found")), "", "run")
	b.ask(t, h, append(main, resultOf("a", "summary")), "", "run", "delegate")
	b.ask(t, h, []model.Message{fromUser("title?")}, "")
	var got []string
	for _, e := range b.events {
		if e.Kind == transcript.KindUser || e.Kind == transcript.KindResult {
			got = append(got, e.Agent+":"+e.Text)
		}
	}
	if want := ":task side-1:part side-1:found :summary side-2:title?"; strings.Join(got, " ") != want {
		t.Errorf("the journal has %q, want %q", got, want)
	}
}

func TestAHarnessJournalHasEachMessageOnceAndRebuildsItsState(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		b := &harnessBench{}
		h := b.harness()
		h.Record(transcript.Event{Kind: transcript.KindUser, Text: "task"})
		var messages []model.Message
		var said []string
		for step := range rapid.IntRange(1, 30).Draw(t, "steps") {
			if step == 0 || rapid.IntRange(0, 5).Draw(t, "takeover") == 0 {
				before := h.Brief()
				if h = b.harness(); h.Brief() != before || !strings.HasPrefix(before.Afresh, "task") {
					t.Fatalf("a successor has the brief %+v, and not %+v", h.Brief(), before)
				}
				_ = h.Starting("agent", before.Afresh)
				messages = []model.Message{fromUser(before.Afresh)}
			} else {
				said = append(said, fmt.Sprintf("text %d", step))
				next := fromUser(said[len(said)-1])
				if calls := messages[len(messages)-1].Calls; len(calls) > 0 {
					next = resultOf(calls[0].ID, next.Text)
				}
				messages = append(messages, next)
			}
			// Some servers give every call the same id.
			messages = b.ask(t, h, messages, rapid.SampledFrom([]string{"", "same", fmt.Sprint(step)}).Draw(t, "call"), "run")
		}
		h.Ended(transcript.Event{Kind: transcript.KindStageResult, Stage: HarnessStage, Text: `{"output":"done"}`})
		var journaled []string
		kinds := map[transcript.Kind]int{}
		for _, e := range b.events {
			kinds[e.Kind]++
			if strings.HasPrefix(e.Text, "text ") && e.Agent == "" {
				journaled = append(journaled, e.Text)
			}
		}
		answer, ended, _ := b.harness().Answer()
		if !slices.Equal(journaled, said) || kinds[transcript.KindCall] != kinds[transcript.KindResult] || !ended || answer != "done" {
			t.Fatalf("it was told %q, and the journal has %q, %v and the answer %q", said, journaled, kinds, answer)
		}
	})
}

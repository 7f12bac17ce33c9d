package agent

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/transcript"
)

// longPrompt is the size from which a prompt is not journaled again inside a harness's own message.
const longPrompt = 2000

// A thread is one conversation of a harness. Beside the main one, whose name is empty, a harness may
// have others for its own children, for titles and the like.
type thread struct {
	name string
	// calling counts its model calls in progress.
	calling int
	// opening is a hash of its tools and its first message.
	opening  [sha256.Size]byte
	begun    bool
	hasTools bool
}

// threads finds what is new in each request of one start of a harness. A request repeats its whole
// conversation, and does not say which that is, so this goes by the calls that it answers.
type threads struct {
	prompt string
	byName map[string]*thread
	// journaled holds a hash of each message with its place, so that a request that is sent again adds nothing.
	journaled map[[sha256.Size]byte]bool
}

func newThreads(prompt string) threads {
	return threads{prompt: strings.TrimSpace(prompt), byName: map[string]*thread{"": {}}, journaled: map[[sha256.Size]byte]bool{}}
}

// read returns a request's thread, and the events for what the journal lacks of it.
func (t *threads) read(req model.Request, state *harnessState) (of *thread, news []transcript.Event) {
	var results []transcript.Event
	for _, call := range state.open {
		// A server may give calls of different replies the same id, so the latest result counts.
		for _, m := range slices.Backward(req.Messages) {
			if m.Role == model.RoleTool && m.CallID == call.id {
				results = append(results, transcript.Event{Kind: transcript.KindResult, Agent: call.agent, CallID: call.id, Text: m.Text, Failed: m.IsError})
				of = t.byName[call.agent]
				break
			}
		}
	}
	var tools []string
	for _, tool := range req.Tools {
		tools = append(tools, tool.Name)
	}
	opening := sha256.Sum256(fmt.Append(nil, tools, req.Messages[:min(1, len(req.Messages))]))
	if of == nil {
		of = t.choose(opening, len(tools) > 0, state)
	}
	if !of.begun || !of.hasTools && len(tools) > 0 {
		news = append(news, transcript.Event{Kind: transcript.KindSystem, Agent: of.name, Text: req.System, Tools: tools})
		of.begun, of.hasTools, of.opening = true, len(tools) > 0, opening
	}
	return of, slices.Concat(news, results, t.newMessages(of, req.Messages))
}

// choose finds the thread of a request that answers no call.
func (t *threads) choose(opening [sha256.Size]byte, hasTools bool, state *harnessState) *thread {
	main := t.byName[""]
	idle := main.calling == 0 && (len(state.Unanswered) == 0 || opening == main.opening)
	if idle && hasTools == main.hasTools || hasTools && !main.hasTools {
		return main
	}
	side := &thread{name: fmt.Sprintf("side-%d", state.sideThreads+1)}
	t.byName[side.name] = side
	return side
}

// newMessages returns what the harness has told the model since its last reply, but for the prompt.
func (t *threads) newMessages(of *thread, messages []model.Message) (news []transcript.Event) {
	first := len(messages)
	for first > 0 && messages[first-1].Role != model.RoleAssistant {
		first--
	}
	for i, m := range messages[first:] {
		text := strings.TrimSpace(m.Text)
		if m.Role != model.RoleUser || text == "" || text == t.prompt {
			continue
		}
		hash := sha256.Sum256(fmt.Append(nil, first+i, " ", text))
		if t.journaled[hash] {
			continue
		}
		t.journaled[hash] = true
		if len(t.prompt) >= longPrompt {
			text = strings.ReplaceAll(text, t.prompt, "[the prompt]")
		}
		news = append(news, transcript.Event{Kind: transcript.KindUser, Agent: of.name, Notice: true, Text: text})
	}
	return news
}

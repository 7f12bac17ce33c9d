package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// responseObject is a whole reply. The events at both ends of a stream hold one too.
type responseObject struct {
	Status     string          `json:"status"`
	Output     []outputItem    `json:"output"`
	Usage      openAIUsage     `json:"usage"`
	Error      json.RawMessage `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
}

// outputItem has the fields of every type of item that we read.
type outputItem struct {
	Type      string       `json:"type"`
	ID        string       `json:"id"`
	Phase     string       `json:"phase"`
	Content   []outputPart `json:"content"`
	Summary   []outputPart `json:"summary"`
	Encrypted string       `json:"encrypted_content"`
	CallID    string       `json:"call_id"`
	Name      string       `json:"name"`
	// Arguments should be a string, but some servers send the object itself.
	Arguments json.RawMessage `json:"arguments"`
	// Input and Action stand for the arguments in the kinds of call that only other agents offer.
	Input  json.RawMessage `json:"input"`
	Action json.RawMessage `json:"action"`
}

type outputPart struct {
	Text    string `json:"text"`
	Refusal string `json:"refusal"`
}

type responsesEvent struct {
	Type     string          `json:"type"`
	ItemID   string          `json:"item_id"`
	Item     outputItem      `json:"item"`
	Delta    json.RawMessage `json:"delta"`
	Response responseObject  `json:"response"`
	Error    json.RawMessage `json:"error"`
}

// phaseCommentary marks a message in which the model comments on its work, as opposed to its answer.
const phaseCommentary = "commentary"

// itemAssembler builds a reply from the events of Responses. The last event
// should hold all of it, but gateways leave its output empty, so the items are
// also gathered as they stream.
type itemAssembler struct {
	client *Client
	onText func(string)
	// limit is the request's max_output_tokens, or 0.
	limit int

	streamed []*partialItem
	last     *responseObject
	// streamedText says that some text went to onText as it arrived.
	streamedText bool
	// deltaBytes counts the deltas, and itemBytes the items as their events gave them, which repeat the deltas.
	deltaBytes, itemBytes int
}

type partialItem struct {
	outputItem
	done bool
	// deltas is a message's text or a call's arguments.
	deltas strings.Builder
}

func (a *itemAssembler) finished() bool { return a.last != nil }

func (a *itemAssembler) thinking() bool {
	return len(a.streamed) == 0 || a.streamed[len(a.streamed)-1].Type == itemReasoning || a.streamed[len(a.streamed)-1].done
}

func (a *itemAssembler) calling() bool {
	return len(a.streamed) > 0 && strings.HasSuffix(a.streamed[len(a.streamed)-1].Type, "_call")
}

func (a *itemAssembler) size() int {
	return max(a.deltaBytes, a.itemBytes) + partBytes*len(a.streamed)
}

func (a *itemAssembler) usage() Usage {
	if a.last == nil {
		return Usage{}
	}
	return a.last.Usage.billed()
}

func (a *itemAssembler) document(data []byte) error {
	var response responseObject
	if err := json.Unmarshal(data, &response); err != nil {
		return err
	}
	return a.finish(&response)
}

func (a *itemAssembler) finish(response *responseObject) error {
	a.last = response
	if !isNull(response.Error) {
		return a.client.provider.serverFailure(0, nil, response.Error)
	}
	return nil
}

func (a *itemAssembler) event(data []byte) error {
	var e responsesEvent
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	if e.Type == "error" || !isNull(e.Error) {
		return a.client.provider.serverFailure(0, nil, data)
	}
	a.deltaBytes += len(e.Delta)
	if e.Item.Type != "" {
		a.itemBytes += len(data)
	}
	switch kind := strings.TrimPrefix(e.Type, "response."); kind {
	case "output_item.added":
		a.streamed = append(a.streamed, &partialItem{outputItem: e.Item})
	case "output_text.delta", "refusal.delta":
		item, text := a.open(itemMessage, e.ItemID), gjson.ParseBytes(e.Delta).Str
		item.deltas.WriteString(text)
		a.streamText(text)
	case "function_call_arguments.delta":
		a.open(itemCall, e.ItemID).deltas.WriteString(gjson.ParseBytes(e.Delta).Str)
	case "output_item.done":
		item := a.open(e.Item.Type, e.Item.ID)
		item.outputItem, item.done = e.Item, true
	case "completed", "incomplete", "failed":
		e.Response.Status = cmp.Or(e.Response.Status, kind)
		return a.finish(&e.Response)
	}
	return nil
}

func (a *itemAssembler) streamText(text string) {
	if text != "" && a.onText != nil {
		a.streamedText = true
		a.onText(text)
	}
}

// open returns the unfinished item that an event is about: the one with its id,
// or else the oldest of its type, since some gateways change the id in every event.
func (a *itemAssembler) open(itemType, id string) *partialItem {
	var oldest *partialItem
	for _, item := range a.streamed {
		if item.Type != itemType || item.done {
			continue
		}
		if id != "" && item.ID == id {
			return item
		}
		oldest = cmp.Or(oldest, item)
	}
	if oldest == nil {
		oldest = &partialItem{outputItem: outputItem{Type: itemType, ID: id}}
		a.streamed = append(a.streamed, oldest)
	}
	return oldest
}

// items returns the reply's output, from the last event if that has it.
func (a *itemAssembler) items() []outputItem {
	items := a.last.Output
	for _, streamed := range a.streamed {
		if len(a.last.Output) == 0 {
			items = append(items, streamed.finish())
			continue
		}
		at := slices.IndexFunc(items, func(item outputItem) bool { return item.ID == streamed.ID })
		if at >= 0 && streamed.done {
			items[at].Encrypted = cmp.Or(items[at].Encrypted, streamed.Encrypted)
		}
	}
	return items
}

func (p *partialItem) finish() outputItem {
	item := p.outputItem
	if !p.done {
		item.Encrypted = "" // It is complete only in the item's last event.
		item.Arguments = quote(p.deltas.String())
		item.Content = []outputPart{{Text: p.deltas.String()}}
	}
	return item
}

func (a *itemAssembler) reply() (Reply, error) {
	reply := Reply{Usage: a.usage(), Stop: StopEnd}
	items := a.items()
	answered := slices.ContainsFunc(items, func(item outputItem) bool { return item.Type == itemMessage && item.Phase != phaseCommentary })
	reply.Message = messageOf(items, answered, a.client.name)
	refused := slices.ContainsFunc(items, func(item outputItem) bool {
		return slices.ContainsFunc(item.Content, func(part outputPart) bool { return part.Refusal != "" })
	})

	switch status := cmp.Or(a.last.Status, "completed"); {
	case refused, a.last.Incomplete.Reason == "content_filter":
		reply.Stop = StopRefusal
	// llama.cpp calls a reply completed even when it was cut at the limit.
	case status == "incomplete", a.limit > 0 && reply.Usage.OutputTokens >= a.limit:
		reply.Stop = StopLength
	case status != "completed":
		return Reply{Usage: reply.Usage}, a.client.provider.abandoned(status)
	case !answered && !isBlank(reply.Message.Text):
		reply.Stop = StopPause // Commentary alone says what the model will do next.
	}
	if !a.streamedText {
		a.streamText(reply.Message.Text)
	}
	return reply, nil
}

// messageOf joins a reply's items. Commentary that comes with an answer is no
// part of that answer, so it is kept with the reasoning.
func messageOf(items []outputItem, answered bool, client string) Message {
	var m Message
	var layout []echoItem
	for _, item := range items {
		e := echoItem{Type: item.Type, ID: item.ID, Phase: item.Phase}
		switch item.Type {
		case itemReasoning:
			e.Encrypted = item.Encrypted
			e.Summary = appendParts(&m.Reasoning, item.Summary)
			e.Content = appendParts(&m.Reasoning, item.Content)
		case itemMessage:
			var text strings.Builder
			for _, part := range item.Content {
				text.WriteString(part.Text + part.Refusal)
			}
			e.InReasoning = answered && item.Phase == phaseCommentary
			if e.InReasoning {
				e.Text = appendParagraph(&m.Reasoning, text.String())
			} else {
				e.Text = appendParagraph(&m.Text, text.String())
			}
		case itemCall:
			m.Calls = append(m.Calls, ToolCall{ID: item.CallID, Name: item.Name, Arguments: gjson.ParseBytes(item.Arguments).String()})
		default:
			if item.CallID != "" && strings.HasSuffix(item.Type, "_call") {
				arguments := cmp.Or(string(item.Arguments), string(item.Input), string(item.Action))
				m.Calls = append(m.Calls, ToolCall{ID: item.CallID, Name: cmp.Or(item.Name, item.Type), Arguments: gjson.Parse(arguments).String()})
			}
			continue
		}
		layout = append(layout, e)
	}
	if slices.ContainsFunc(layout, func(e echoItem) bool { return e.isReasoning() || e.Phase != "" }) {
		m.Echo = echoData{From: client, Items: layout}.encode()
	}
	return m
}

func appendParts(to *string, parts []outputPart) (spans []span) {
	for _, part := range parts {
		if part.Text != "" {
			spans = append(spans, appendParagraph(to, part.Text))
		}
	}
	return spans
}

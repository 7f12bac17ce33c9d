package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// chatChunk is an event of a stream, or a whole response.
type chatChunk struct {
	Choices []struct {
		Delta        *chatDelta      `json:"delta"`
		Message      *chatDelta      `json:"message"`
		FinishReason string          `json:"finish_reason"`
		Error        json.RawMessage `json:"error"`
		// Kimi reports usage here.
		Usage openAIUsage `json:"usage"`
	} `json:"choices"`
	Usage openAIUsage `json:"usage"`
	Groq  struct {
		Usage openAIUsage `json:"usage"`
	} `json:"x_groq"`
	Error json.RawMessage `json:"error"`
}

type chatDelta struct {
	Content          json.RawMessage `json:"content"`
	Refusal          string          `json:"refusal"`
	ToolCalls        []callDelta     `json:"tool_calls"`
	Reasoning        string          `json:"reasoning"`
	ReasoningContent *string         `json:"reasoning_content"`
	ReasoningDetails []rawObject     `json:"reasoning_details"`
}

// chatAssembler builds a reply from chat completion chunks.
type chatAssembler struct {
	client *Client
	onText func(string)

	text, reasoning strings.Builder
	reasoningField  string
	details         reasoningDetails
	calls           chatCalls
	refused         bool
	finishReason    string
	used            Usage
	// fragments counts the bytes that went into details and calls.
	fragments int
}

func (a *chatAssembler) finished() bool { return a.finishReason != "" }

func (a *chatAssembler) thinking() bool { return a.text.Len() == 0 && len(a.calls) == 0 }

func (a *chatAssembler) calling() bool { return len(a.calls) > 0 }

func (a *chatAssembler) size() int {
	return a.text.Len() + a.reasoning.Len() + a.fragments + partBytes*(len(a.details)+len(a.calls))
}

func (a *chatAssembler) usage() Usage { return a.used }

// count takes a running total. Many chunks carry an empty one.
func (a *chatAssembler) count(u openAIUsage) {
	if billed := u.billed(); billed.Tokens() > 0 {
		a.used = billed
	}
}

func (a *chatAssembler) document(data []byte) error {
	if data[0] == '[' && json.Valid(data) { // Gemini wraps its errors in a list.
		return a.client.provider.serverFailure(0, nil, data)
	}
	if err := a.event(data); err != nil {
		return err
	}
	a.finishReason = cmp.Or(a.finishReason, "stop")
	return nil
}

func (a *chatAssembler) event(data []byte) error {
	var chunk chatChunk
	if err := json.Unmarshal(data, &chunk); err != nil {
		return err
	}
	a.count(chunk.Groq.Usage)
	a.count(chunk.Usage)
	if !isNull(chunk.Error) {
		return a.client.provider.serverFailure(0, nil, data)
	}
	if len(chunk.Choices) == 0 {
		return nil
	}
	choice := chunk.Choices[0]
	a.count(choice.Usage)
	switch {
	case !isNull(choice.Error):
		return a.client.provider.serverFailure(0, nil, choice.Error)
	case choice.Delta != nil:
		a.add(choice.Delta)
	case choice.Message != nil:
		for i := range choice.Message.ToolCalls {
			choice.Message.ToolCalls[i].Index = &i
		}
		a.add(choice.Message)
	}
	a.finishReason = cmp.Or(a.finishReason, choice.FinishReason)
	return nil
}

func (a *chatAssembler) add(d *chatDelta) {
	if content := gjson.ParseBytes(d.Content); content.IsArray() {
		for _, part := range content.Array() {
			a.addText(part.Get("text").Str)
			for _, thought := range part.Get("thinking").Array() {
				a.addReasoning(fieldContent, cmp.Or(thought.Get("text").Str, thought.Str))
			}
		}
	} else {
		a.addText(content.Str)
	}
	if d.Refusal != "" {
		a.refused = true
		a.addText(d.Refusal)
	}
	// Some servers send the same reasoning in both fields.
	if d.ReasoningContent != nil && (*d.ReasoningContent != "" || d.Reasoning == "") {
		a.addReasoning(fieldReasoningContent, *d.ReasoningContent)
	} else {
		a.addReasoning(fieldReasoning, d.Reasoning)
	}
	for _, fragment := range d.ReasoningDetails {
		a.details.add(fragment)
		a.fragments += len(fragment["text"]) + len(fragment["summary"]) + len(fragment["data"]) + len(fragment["signature"])
	}
	for _, delta := range d.ToolCalls {
		a.calls.add(delta)
		a.fragments += len(delta.Function.Arguments) + len(delta.ExtraContent)
	}
}

// addReasoning takes a piece of reasoning. DeepSeek wants its field back even if it was empty.
func (a *chatAssembler) addReasoning(field, text string) {
	if text != "" || field == fieldReasoningContent {
		a.reasoningField = field
		a.reasoning.WriteString(text)
	}
}

func (a *chatAssembler) addText(text string) {
	a.text.WriteString(text)
	if text != "" && a.onText != nil {
		a.onText(text)
	}
}

func (a *chatAssembler) reply() (Reply, error) {
	reply := Reply{Message: Message{Text: a.text.String(), Reasoning: a.reasoning.String()}, Stop: StopEnd, Usage: a.used}
	switch reason := strings.ToLower(a.finishReason); {
	case reason == "length", reason == "max_tokens", reason == "model_length":
		reply.Stop = StopLength
	case reason == stopContextFull:
		return Reply{Usage: a.used}, errFilledUp
	case strings.HasPrefix(reason, "content_filter"), reason == "sensitive", a.refused:
		reply.Stop = StopRefusal
	case reason == "error", reason == "network_error", reason == "abort", reason == "insufficient_system_resource", strings.Contains(reason, "malformed"):
		return Reply{Usage: a.used}, a.client.provider.abandoned(a.finishReason)
	}

	echo := echoData{From: a.client.name, Field: a.reasoningField, Details: a.details.echo(reply.Message.Reasoning)}
	if len(echo.Details) > 0 && echo.Field == fieldReasoning {
		echo.Field = "" // The details hold the same text.
	}
	reply.Message.Calls, echo.Extra = a.calls.finish()
	if !slices.ContainsFunc(echo.Extra, func(extra json.RawMessage) bool { return extra != nil }) {
		echo.Extra = nil
	}
	if echo.Field != "" || echo.Details != nil || echo.Extra != nil {
		reply.Message.Echo = echo.encode()
	}
	return reply, nil
}

func isNull(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

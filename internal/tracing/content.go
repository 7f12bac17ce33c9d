package tracing

import (
	"encoding/json"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/plainjson"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/transcript"
)

// content is the only way in which the text of a person, a model or a tool enters a span.
type content struct {
	wanted   bool
	maxText  int
	redactor *redact.Redactor
}

// text returns "" unless content is wanted. It redacts first, since a cut could split a secret.
func (c content) text(value string) string {
	if !c.wanted {
		return ""
	}
	return clip.Chars(c.redactor.String(value), c.maxText, "…")
}

// name is for the names and ids that every trace has. A model can make them up.
func (c content) name(value string) string {
	const maxName = 128
	return clip.Chars(c.redactor.String(value), maxName, "…")
}

// message and part have the JSON of the conventions' schemas for messages.
type (
	message struct {
		Role         transcript.Role `json:"role"`
		Parts        []part          `json:"parts"`
		FinishReason string          `json:"finish_reason,omitempty"`
	}
	part struct {
		Type      string          `json:"type"`
		Content   *string         `json:"content,omitempty"`
		ID        string          `json:"id,omitempty"`
		Name      string          `json:"name,omitempty"`
		Arguments json.RawMessage `json:"arguments,omitempty"`
		Response  *string         `json:"response,omitempty"`
	}
)

// messages returns nil unless content is wanted and there is some.
func (c content) messages(key, finishReason string, all ...transcript.Message) *commonpb.KeyValue {
	if !c.wanted || len(all) == 0 {
		return nil
	}
	var converted []message
	for _, m := range all {
		converted = append(converted, message{Role: m.Role, Parts: c.parts(m), FinishReason: finishReason})
	}
	return asJSON(key, converted)
}

func (c content) instructions(system string) *commonpb.KeyValue {
	if !c.wanted || system == "" {
		return nil
	}
	return asJSON("gen_ai.system_instructions", c.parts(transcript.Message{Text: system}))
}

func (c content) parts(m transcript.Message) []part {
	if m.Role == transcript.RoleTool {
		return []part{{Type: "tool_call_response", ID: c.name(m.CallID), Response: new(c.text(m.Text))}}
	}
	parts := []part{}
	if m.Reasoning != "" {
		parts = append(parts, part{Type: "reasoning", Content: new(c.text(m.Reasoning))})
	}
	if m.Text != "" {
		parts = append(parts, part{Type: "text", Content: new(c.text(m.Text))})
	}
	for _, call := range m.Calls {
		arguments := json.RawMessage(c.text(call.Arguments))
		if !json.Valid(arguments) {
			arguments, _ = plainjson.Marshal(string(arguments)) // A string always encodes.
		}
		parts = append(parts, part{Type: "tool_call", ID: c.name(call.ID), Name: c.name(call.Name), Arguments: arguments})
	}
	return parts
}

func asJSON(key string, value any) *commonpb.KeyValue {
	encoded, _ := plainjson.Marshal(value) // It has only texts and valid JSON.
	return text(key, string(encoded))
}

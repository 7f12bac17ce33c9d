package modeltest

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/model"
)

type item struct {
	Type, ID, Name, Arguments, Output string

	Role      model.Role
	Content   itemContent
	Summary   *[]struct{ Text string }
	Encrypted string `json:"encrypted_content"`
	CallID    string `json:"call_id"`
}

// itemContent is a string, or a list of parts.
type itemContent struct {
	text   string
	images []model.Image
}

func (c *itemContent) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []struct {
		Type, Text string
		URL        string `json:"image_url"`
	}
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	for _, part := range parts {
		c.text += part.Text
		if part.Type != "input_image" {
			continue
		}
		image, err := decodeDataURL(part.URL)
		if err != nil {
			return err
		}
		c.images = append(c.images, image)
	}
	return nil
}

func parseResponses(req *Request) error {
	var body struct {
		Model, Instructions string

		Stream  bool
		Store   *bool
		Include []string
		Input   []item
		Tools   []struct {
			Name, Description string
			Parameters        json.RawMessage
			Strict            *bool
		}
	}
	if err := json.Unmarshal(req.Body, &body); err != nil {
		return err
	}
	if !body.Stream || body.Store == nil || *body.Store {
		return errors.New("this server only streams, and stores nothing")
	}
	req.Model, req.System = body.Model, body.Instructions
	req.wantsEncrypted = slices.Contains(body.Include, "reasoning.encrypted_content")
	for _, tool := range body.Tools {
		if tool.Strict == nil {
			return fmt.Errorf("the tool %s does not say whether it is strict", tool.Name)
		}
		req.Tools = append(req.Tools, model.ToolSpec{Name: tool.Name, Description: tool.Description, Schema: tool.Parameters})
	}
	for i, it := range body.Input {
		if it.Type == "reasoning" && (i+1 == len(body.Input) || body.Input[i+1].ID == "") {
			return fmt.Errorf("item '%s' of type 'reasoning' was provided without its required following item", it.ID)
		}
		if err := req.addItem(it); err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	return nil
}

func (r *Request) addItem(it item) error {
	switch {
	case it.Type == "message" && it.Role == model.RoleUser:
		r.Messages = append(r.Messages, model.Message{Role: it.Role, Text: it.Content.text, Images: it.Content.images})
		return nil
	case it.Type == "function_call_output":
		r.Messages = append(r.Messages, model.Message{Role: model.RoleTool, CallID: it.CallID, Text: it.Output})
		return nil
	}
	// The items of one reply make one message.
	if len(r.Messages) == 0 || r.Last().Role != model.RoleAssistant {
		r.Messages = append(r.Messages, model.Message{Role: model.RoleAssistant})
	}
	m := &r.Messages[len(r.Messages)-1]
	switch {
	case it.Type == "reasoning":
		reasoning, err := r.decrypt(it)
		m.Reasoning += reasoning
		return err
	case it.ID != "" && m.Reasoning == "":
		return fmt.Errorf("item '%s' was provided without its required 'reasoning' item", it.ID)
	case it.Type == "message" && it.Role == model.RoleAssistant:
		m.Text += it.Content.text
	case it.Type == "function_call" && len(it.CallID) <= 64:
		m.Calls = append(m.Calls, model.ToolCall{ID: it.CallID, Name: it.Name, Arguments: it.Arguments})
	default:
		return fmt.Errorf("this %q item is not valid", it.Type)
	}
	return nil
}

// encrypt binds reasoning to its item and to the account, as OpenAI does.
func (r *Request) encrypt(id, reasoning string) string {
	return base64.StdEncoding.EncodeToString([]byte(r.Header.Get("Authorization") + id + "\n" + reasoning))
}

func (r *Request) decrypt(it item) (string, error) {
	if it.Summary == nil {
		return "", errors.New("missing required parameter: 'summary'")
	}
	plain, _ := base64.StdEncoding.DecodeString(it.Encrypted) // What is not base64 fails the next check.
	reasoning, valid := strings.CutPrefix(string(plain), r.Header.Get("Authorization")+it.ID+"\n")
	if !valid {
		return "", fmt.Errorf("the encrypted content for item %s could not be verified", it.ID)
	}
	return reasoning, nil
}

func responsesEvents(req Request, res Response) (start, end []string) {
	event := func(name string, fields object) string {
		fields["type"] = "response." + name
		return "event: response." + name + "\ndata: " + encode(fields) + "\n\n"
	}
	start = append(start, event("created", object{"response": object{"status": "in_progress", "output": []object{}, "error": nil, "usage": nil}}))
	output := []object{}
	send := func(whole object, deltaType, text string) {
		index := len(output)
		opening := object{"type": whole["type"], "id": whole["id"], "call_id": whole["call_id"], "name": whole["name"]}
		if whole["type"] == "function_call" {
			opening["arguments"] = ""
		}
		start = append(start, event("output_item.added", object{"output_index": index, "item": opening}))
		for _, piece := range pieces(text) {
			start = append(start, event(deltaType+".delta", object{"output_index": index, "item_id": whole["id"], "delta": piece}))
		}
		start = append(start, event("output_item.done", object{"output_index": index, "item": whole}))
		output = append(output, whole)
	}
	if res.Reasoning != "" {
		id := fmt.Sprintf("rs_%d", req.Step)
		reasoning := object{"type": "reasoning", "id": id, "summary": []object{{"type": "summary_text", "text": res.Reasoning}}}
		if req.wantsEncrypted {
			reasoning["encrypted_content"] = req.encrypt(id, res.Reasoning)
		}
		send(reasoning, "reasoning_summary_text", res.Reasoning)
	}
	if res.Text != "" {
		send(object{
			"type": "message", "id": fmt.Sprintf("msg_%d", req.Step), "role": "assistant", "status": "completed",
			"content": []object{{"type": "output_text", "text": res.Text, "annotations": []object{}}},
		}, "output_text", res.Text)
	}
	for i, call := range res.Calls {
		send(object{
			"type": "function_call", "id": fmt.Sprintf("fc_%d_%d", req.Step, i), "call_id": call.ID, "name": call.Name, "arguments": call.Arguments,
			"status": "completed",
		}, "function_call_arguments", call.Arguments)
	}

	u := res.Usage
	response := object{"id": fmt.Sprintf("resp_%d", req.Step), "object": "response", "status": "completed", "output": output, "error": nil, "usage": object{
		"input_tokens": u.InputTokens, "output_tokens": u.OutputTokens, "total_tokens": u.Tokens(),
		"input_tokens_details": object{"cached_tokens": u.CachedTokens},
	}}
	status := "completed"
	if reason := map[model.Stop]string{model.StopLength: "max_output_tokens", model.StopRefusal: "content_filter"}[res.Stop]; reason != "" {
		status = "incomplete"
		response["status"], response["incomplete_details"] = status, object{"reason": reason}
	}
	return start, []string{event(status, object{"response": response})}
}

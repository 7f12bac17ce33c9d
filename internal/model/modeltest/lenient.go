package modeltest

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/model"
)

// StartLenient is Start for the requests of other agents, which use more of each protocol than drover does.
// It checks none of them, and answers chat completions and Messages without a stream if asked to.
func StartLenient(t testing.TB, handler Handler) *Server {
	t.Helper()
	return start(t, handler, func(handler Handler) http.Handler {
		mux := http.NewServeMux()
		mux.Handle("POST /v1/chat/completions", protocol{model.TypeOpenAI, parseAnything, chatEvents}.serve(handler))
		mux.Handle("POST /v1/responses", protocol{model.ProtocolResponses, parseAnything, responsesEvents}.serve(handler))
		mux.Handle("POST /v1/messages", protocol{model.TypeAnthropic, parseAnything, messagesEvents}.serve(handler))
		return mux
	})
}

func parseAnything(req *Request) error {
	read, err := model.ReadRelayed(req.Protocol, req.Body, func(text string) string { return text })
	body := gjson.ParseBytes(req.Body)
	req.Model, req.System, req.Messages, req.Tools, req.Step = body.Get("model").Str, read.System, read.Messages, read.Tools, 1
	req.wantsUsage = body.Get("stream_options.include_usage").Bool()
	req.wantsDocument = req.Protocol != model.ProtocolResponses && !body.Get("stream").Bool()
	for _, m := range req.Messages {
		if m.Role == model.RoleAssistant {
			req.Step++
		}
	}
	return err
}

// document is a whole reply at once.
func document(req Request, res Response) string {
	if req.Protocol == model.TypeOpenAI {
		return chatDocument(req, res)
	}
	blocks, reason := []object{{"type": "text", "text": res.Text}}, "end_turn"
	for _, call := range res.Calls {
		blocks, reason = append(blocks, object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": json.RawMessage(call.Arguments)}), "tool_use"
	}
	return encode(object{
		"id": "msg_test", "type": "message", "role": "assistant", "model": req.Model, "content": blocks, "stop_reason": reason,
		"usage": object{"input_tokens": res.Usage.InputTokens, "output_tokens": res.Usage.OutputTokens},
	})
}

func chatDocument(req Request, res Response) string {
	message, reason := object{"role": "assistant", "content": res.Text}, "stop"
	var calls []object
	for _, call := range res.Calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
		message["tool_calls"], reason = calls, "tool_calls"
	}
	return encode(object{
		"id": "chatcmpl-test", "object": "chat.completion", "model": req.Model,
		"choices": []object{{"index": 0, "message": message, "finish_reason": reason}},
		"usage":   object{"prompt_tokens": res.Usage.InputTokens, "completion_tokens": res.Usage.OutputTokens, "total_tokens": res.Usage.Tokens()},
	})
}

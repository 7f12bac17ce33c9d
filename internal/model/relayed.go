package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

// ProtocolMessages is Anthropic's protocol, which no setting names, since it goes with the provider's type.
const ProtocolMessages = "messages"

// Relayed is a request that another agent wrote. A client sends it on in the protocol in which
// it came, and passes the response back as it arrives.
type Relayed struct {
	// Protocol is ProtocolChat, ProtocolResponses or ProtocolMessages.
	Protocol string
	// Dropped names the fields and the kinds of tool that are not sent on.
	Dropped []string
	// Header holds the agent's own. Only those that choose a version of the protocol are sent on.
	Header http.Header
	// Response gets the reply, all but its end. That is for Finish to write.
	Response http.ResponseWriter
	// BeforeActing, if set, is called before the first part of a reply on which the agent could
	// act. An error from it ends the call.
	BeforeActing func() error

	// conversation holds the large fields, which no setting changes, and options the others.
	conversation map[string]string
	options      rawObject
	delivery     delivery
	started      atomic.Bool
}

// relayedOptions are the fields that are sent on. Any other could name another model, address or
// price, as OpenRouter's "models" and LiteLLM's "api_base" do, or have the server work in the background.
var relayedOptions = strings.Fields(`stream stream_options temperature top_p top_k min_p seed stop stop_sequences
	max_tokens max_completion_tokens max_output_tokens frequency_penalty presence_penalty repetition_penalty logit_bias
	logprobs top_logprobs tool_choice parallel_tool_calls response_format text verbosity reasoning reasoning_effort thinking
	output_config output_format context_management truncation include store previous_response_id cache_control
	prompt_cache_key prompt_cache_retention prompt_cache_options chat_template_kwargs metadata user safety_identifier`)

// ownTools are how the types begin of the tools that an agent runs itself. A provider runs the others,
// at a price that no count of tokens shows, and with a network that the sandbox may not be meant to have.
var ownTools = strings.Fields("function custom namespace local_shell apply_patch tool_search bash_ text_editor_ computer memory_")

// ReadRelayed reads the body of a request. mask is applied to all text that the model did not write
// itself, both in the Request's conversation and in what is sent on.
func ReadRelayed(protocol string, body []byte, mask func(string) string) (Request, error) {
	document := gjson.ParseBytes(body)
	if !gjson.ValidBytes(body) || !document.IsObject() {
		return Request{}, errors.New("the request is not a JSON object")
	}
	r := &Relayed{Protocol: protocol, conversation: map[string]string{}, options: rawObject{}}
	req := Request{Relayed: r}
	var system []string
	for key, value := range document.ForEach {
		switch name := key.Str; {
		case name == "model", name == "client_metadata", value.Type == gjson.Null:
		case name == "system", name == "instructions":
			r.conversation[name] = maskContent(value, mask)
			system = slices.Insert(system, 0, textOf(gjson.Parse(r.conversation[name])))
		case name == "messages", name == "input":
			r.conversation[name] = maskContent(value, mask)
			var leading []string
			leading, req.Messages = readConversation(gjson.Parse(r.conversation[name]))
			system = append(system, leading...)
		case name == "tools":
			req.Tools = r.keepOwnTools(value)
		case slices.Contains(relayedOptions, name):
			r.options[name] = json.RawMessage(value.Raw)
		default:
			r.Dropped = append(r.Dropped, name)
		}
	}
	req.System = strings.Join(system, "\n\n")
	if len(req.Messages) == 0 && req.System == "" {
		return Request{}, errors.New("the request has no messages")
	}
	return req, nil
}

func (r *Relayed) keepOwnTools(tools gjson.Result) (specs []ToolSpec) {
	var kept []string
	for _, tool := range tools.Array() {
		kind := tool.Get("type").Str
		if kind != "" && !slices.ContainsFunc(ownTools, func(own string) bool { return strings.HasPrefix(kind, own) }) {
			r.Dropped = append(r.Dropped, "the tool "+kind)
			continue
		}
		kept = append(kept, tool.Raw)
		// The whole tool stands for its schema, which is only ever measured.
		specs = append(specs, ToolSpec{Name: cmp.Or(tool.Get("name").Str, tool.Get("function.name").Str, kind), Schema: json.RawMessage(tool.Raw)})
	}
	delete(r.conversation, "tools")
	if len(kept) > 0 {
		r.conversation["tools"] = "[" + strings.Join(kept, ",") + "]"
	}
	return specs
}

// maskContent returns the JSON of a text, a message or a list of them, with its texts masked. It leaves
// what the model wrote as it is, since that may be signed, and pictures too.
func maskContent(content gjson.Result, mask func(string) string) string {
	var masked strings.Builder
	copied := 0
	var walk func(gjson.Result)
	walk = func(value gjson.Result) {
		switch {
		case value.Type == gjson.String:
			if text := mask(value.Str); text != value.Str {
				masked.WriteString(content.Raw[copied:value.Index])
				masked.Write(quote(text))
				copied = value.Index + len(value.Raw)
			}
		case value.IsArray():
			for _, element := range value.ForEach {
				walk(element)
			}
		case value.IsObject() && !isModels(value):
			for key, field := range value.ForEach {
				if key.Str == "content" || key.Str == "text" || key.Str == "output" {
					walk(field)
				}
			}
		}
	}
	content.Index = 0
	walk(content)
	if copied == 0 {
		return content.Raw
	}
	return masked.String() + content.Raw[copied:]
}

// isModels reports whether a message or an item is part of a reply.
func isModels(item gjson.Result) bool {
	if role := item.Get("role"); role.Exists() {
		return role.Str == string(RoleAssistant)
	}
	kind := item.Get("type").Str
	return kind == itemReasoning || strings.HasSuffix(kind, "_call")
}

// readConversation reads the messages of any protocol. system holds the instructions that come
// before the first. Those that come later count as the user's.
func readConversation(list gjson.Result) (system []string, messages []Message) {
	if list.Type == gjson.String {
		return nil, []Message{{Role: RoleUser, Text: list.Str}}
	}
	for _, item := range list.ForEach {
		fields := item.Map()
		switch role, content := Role(fields["role"].Str), fields["content"]; {
		case isModels(item):
			// In Responses, several items make one reply.
			if len(messages) == 0 || messages[len(messages)-1].Role != RoleAssistant {
				messages = append(messages, Message{Role: RoleAssistant})
			}
			addToReply(&messages[len(messages)-1], fields)
		case role == RoleTool:
			messages = append(messages, Message{Role: RoleTool, CallID: fields["tool_call_id"].Str, Text: textOf(content)})
		case fields["call_id"].Exists():
			messages = append(messages, Message{Role: RoleTool, CallID: fields["call_id"].Str, Text: textOf(fields["output"])})
		case !content.Exists():
		case role != RoleUser && len(messages) == 0:
			system = append(system, textOf(content))
		default:
			messages = append(messages, usersTurn(content)...)
		}
	}
	return system, messages
}

func addToReply(reply *Message, fields map[string]gjson.Result) {
	if fields["type"].Str == itemReasoning {
		return
	}
	reply.Text += textOf(fields["content"])
	if id := fields["call_id"]; id.Exists() {
		reply.Calls = append(reply.Calls, ToolCall{ID: id.Str, Name: fields["name"].Str, Arguments: cmp.Or(fields["arguments"].Str, fields["input"].Str)})
	}
	for _, call := range fields["tool_calls"].Array() {
		reply.Calls = append(reply.Calls, ToolCall{ID: call.Get("id").Str, Name: call.Get("function.name").Str, Arguments: call.Get("function.arguments").Str})
	}
	for _, block := range fields["content"].Array() {
		if block.IsObject() && block.Get("type").Str == blockToolUse {
			reply.Calls = append(reply.Calls, ToolCall{ID: block.Get("id").Str, Name: block.Get("name").Str, Arguments: block.Get("input").Raw})
		}
	}
}

// usersTurn returns a message for each part, since in Messages one turn holds both results and texts.
func usersTurn(content gjson.Result) (messages []Message) {
	for _, part := range content.Array() {
		if part.IsObject() && part.Get("type").Str == blockToolResult {
			messages = append(messages, Message{Role: RoleTool, CallID: part.Get("tool_use_id").Str, Text: textOf(part.Get("content")), IsError: part.Get("is_error").Bool()})
		} else {
			messages = append(messages, Message{Role: RoleUser, Text: textOf(part)})
		}
	}
	return messages
}

// textOf returns the text of a string, a part or a list of parts.
func textOf(content gjson.Result) string {
	var texts []string
	for _, part := range content.Array() {
		switch {
		case !part.IsObject():
			texts = append(texts, part.Str)
		case part.Get("text").Exists():
			texts = append(texts, part.Get("text").Str)
		case strings.Contains(part.Get("type").Str, blockImage):
			texts = append(texts, "[a picture]")
		}
	}
	return strings.Join(texts, "\n")
}

package model

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/drover-fleet/drover/transcript"
)

// ErrContextOverflow means that the conversation no longer fits the model's
// context. The same request will never succeed; a shorter one may.
var ErrContextOverflow = errors.New("the conversation does not fit the model's context")

// stopContextFull is the reason that servers give when errFilledUp ends a reply.
const stopContextFull = "model_context_window_exceeded"

var errFilledUp = fmt.Errorf("%w: it filled up during the reply", ErrContextOverflow)

// A conversation is made of the journal's own types.
type (
	// Message is one message of a conversation.
	Message = transcript.Message
	// Role says who wrote a message.
	Role = transcript.Role
	// Image is the content of a picture's file.
	Image = transcript.Image
	// ToolCall is a model's request to run a tool.
	ToolCall = transcript.ToolCall
	// Reply is a model's whole response to a Request.
	Reply = transcript.Reply
	// Stop says why a model stopped writing.
	Stop = transcript.Stop
	// Usage counts the tokens of one call.
	Usage = transcript.Usage
)

// The roles, and the reasons to stop, as the transcript package describes them.
const (
	RoleUser      = transcript.RoleUser
	RoleAssistant = transcript.RoleAssistant
	RoleTool      = transcript.RoleTool

	StopEnd       = transcript.StopEnd
	StopToolCalls = transcript.StopToolCalls
	StopLength    = transcript.StopLength
	StopRefusal   = transcript.StopRefusal
	StopPause     = transcript.StopPause
)

// SizeOf returns the length of a message's texts, in bytes.
func SizeOf(m Message) int {
	size := len(m.Text) + len(m.Reasoning)
	for _, call := range m.Calls {
		size += len(call.Name) + len(call.Arguments)
	}
	return size
}

func dataURL(image Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

// ToolSpec offers a tool to the model.
type ToolSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
}

// Request asks for the next message of a conversation.
type Request struct {
	System string
	// SharedSystem, if set, is how many bytes at the start of System are the same in other runs.
	SharedSystem int
	Messages     []Message
	Tools        []ToolSpec
	// Child says that a delegated agent asks, for which a script has other steps.
	Child bool
	// Aside marks a request that is not a step of an agent, such as a tool's question.
	Aside bool
	// MaxTokens, if set, takes the place of the provider's limit on the reply.
	MaxTokens int
	// Relayed, if set, is what is sent. The fields above then only describe it.
	Relayed *Relayed

	// Gate, if set, is called before each try.
	Gate Gate
	// OnText, if set, gets the reply's text as it arrives.
	OnText func(text string)
	// StopRetrying, if set, is asked after each failure that would be tried again after
	// the wait. If it says so, the call ends with that failure.
	StopRetrying func(cause error, wait time.Duration) bool
	// OnRetry, if set, is called before each wait for another try. The text that OnText got
	// until then must be discarded.
	OnRetry func(cause error, wait time.Duration)
}

// EstimateTokens guesses the size of the input, before a provider has counted it.
func (r *Request) EstimateTokens() int {
	const bytesPerToken, tokensPerImage = 4, 1500
	size := len(r.System)
	for _, tool := range r.Tools {
		size += len(tool.Description) + len(tool.Schema)
	}
	for _, m := range r.Messages {
		size += SizeOf(m) + len(m.Images)*tokensPerImage*bytesPerToken
	}
	return size / bytesPerToken
}

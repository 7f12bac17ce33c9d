package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/model"
)

// Request is what the server was asked, in the same form for every protocol.
type Request struct {
	// Protocol is one of Protocols.
	Protocol string
	Model    string
	System   string
	Messages []model.Message
	Tools    []model.ToolSpec
	// Step is 1 plus the number of replies that the conversation holds.
	Step int

	Header http.Header
	Body   []byte
	// Rejected is why the server answered 400 without asking its handler.
	Rejected string

	wantsUsage, wantsEncrypted, wantsDocument bool
}

// Prompt returns the text of the first message.
func (r Request) Prompt() string { return r.Messages[0].Text }

// Last returns the latest message.
func (r Request) Last() model.Message { return r.Messages[len(r.Messages)-1] }

// Results returns the text of every tool result, oldest first.
func (r Request) Results() (results []string) {
	for _, m := range r.Messages {
		if m.Role == model.RoleTool {
			results = append(results, m.Text)
		}
	}
	return results
}

// ToolNames returns the names of the tools on offer, in order.
func (r Request) ToolNames() (names []string) {
	for _, tool := range r.Tools {
		names = append(names, tool.Name)
	}
	return names
}

var validName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// strictly adds check to a protocol's own rules.
func strictly(parse func(*Request) error) func(*Request) error {
	return func(r *Request) error {
		if err := parse(r); err != nil {
			return err
		}
		return r.check()
	}
}

// check applies the rules that all protocols share, and counts the steps.
func (r *Request) check() error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("model and messages are required")
	}
	names := r.ToolNames()
	for i, tool := range r.Tools {
		if !validName.MatchString(tool.Name) || slices.Contains(names[:i], tool.Name) || !isObject(tool.Schema) {
			return fmt.Errorf("tools[%d] (%q) needs a valid name of its own, and an object as its schema", i, tool.Name)
		}
	}
	r.Step = 1
	var open []string
	used := map[string]bool{}
	for i, m := range r.Messages {
		if m.Role == model.RoleTool {
			at := slices.Index(open, m.CallID)
			if at < 0 {
				return fmt.Errorf("message %d answers %q, which is not an open tool call", i, m.CallID)
			}
			open = slices.Delete(open, at, at+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		if strings.TrimSpace(m.Text) == "" && len(m.Calls) == 0 {
			return fmt.Errorf("message %d is empty", i)
		}
		for _, image := range m.Images {
			if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, image.MediaType) || http.DetectContentType(image.Data) != image.MediaType {
				return fmt.Errorf("message %d: an image is not a PNG, JPEG, GIF or WebP, or not the %s that it claims to be", i, image.MediaType)
			}
		}
		if m.Role == model.RoleAssistant {
			r.Step++
		}
		for _, call := range m.Calls {
			switch {
			case call.ID == "" || used[call.ID]:
				return fmt.Errorf("message %d: tool call id %q is empty or not unique", i, call.ID)
			case !validName.MatchString(call.Name):
				return fmt.Errorf("message %d: %q is not a valid tool name", i, call.Name)
			case !isObject([]byte(call.Arguments)):
				return fmt.Errorf("message %d: the arguments of %s are not a JSON object", i, call.ID)
			}
			used[call.ID] = true
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("tool calls %q are not followed by their results", open)
	}
	return nil
}

func isObject(data []byte) bool {
	var object map[string]json.RawMessage
	return json.Unmarshal(data, &object) == nil && object != nil
}

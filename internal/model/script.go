package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/plainjson"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/internal/text/textfile"
)

const (
	maxScriptBytes   = 8 << 20
	scriptEnded      = "The script has no more steps."
	scriptUnanswered = "No model has seen this question: a script gives this run's replies."
	scriptShape      = `write a list of steps, each with "text", "calls" or both`
)

// script replays its steps in place of a model. It keeps no state: the number
// of replies in a conversation says which step is next.
type script struct {
	steps []Message
	// children holds the steps of each delegated child, by the first line of its goal.
	children map[string][]Message
}

func (s *script) try(_ context.Context, _ *Client, req *Request) (Reply, error) {
	// A script that opens with calls is an agent's, and has no answer for a tool.
	if req.Aside && len(s.steps[0].Calls) > 0 {
		return Reply{Message: Message{Text: scriptUnanswered}, Stop: StopEnd}, nil
	}
	done := 0
	for _, m := range req.Messages {
		if m.Role == RoleAssistant {
			done++
		}
	}
	step, steps := Message{Text: scriptEnded}, s.steps
	if req.Child {
		goal, _, _ := strings.Cut(req.Messages[0].Text, "\n")
		steps = s.children[goal]
	}
	if done < len(steps) {
		step = Message{Text: steps[done].Text, Calls: slices.Clone(steps[done].Calls)}
	}
	if step.Text != "" && req.OnText != nil {
		req.OnText(step.Text)
	}
	return Reply{Message: step, Stop: StopEnd}, nil
}

func readScript(path string) (*script, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxScriptBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxScriptBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MB", path, maxScriptBytes>>20)
	}
	steps, err := parseScript(textfile.Clean(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %s", path, strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " "))
	}
	return steps, nil
}

func parseScript(text string) (*script, error) {
	var document, another yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(asYAML(text)))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, errors.New("it is empty: " + scriptShape)
	} else if err != nil {
		return nil, withLikelyCause(err, text)
	}
	if err := decoder.Decode(&another); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if err == nil && another.Content[0].Tag != "!!null" {
		return nil, errorAt(&another, "a second document starts: keep all steps in one list")
	}
	keepDatesAsText(&document)

	s, list := &script{}, document.Content[0]
	if list.Kind == yaml.MappingNode {
		top, err := fieldsOf(list, "a script", "steps", "children")
		if err == nil && top["children"] != nil {
			s.children, err = parseChildren(top["children"])
		}
		if err != nil {
			return nil, err
		}
		if top["steps"] != nil {
			list = top["steps"]
		}
	}
	var err error
	s.steps, err = parseSteps(list)
	return s, err
}

func parseChildren(node *yaml.Node) (children map[string][]Message, err error) {
	if node.Kind != yaml.MappingNode {
		return nil, errorAt(node, `"children" must map each child's goal to its steps`)
	}
	children = map[string][]Message{}
	for i := 0; i < len(node.Content) && err == nil; i += 2 {
		children[node.Content[i].Value], err = parseSteps(node.Content[i+1])
	}
	return children, err
}

func parseSteps(list *yaml.Node) ([]Message, error) {
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, errorAt(list, "no steps: "+scriptShape)
	}
	steps := make([]Message, len(list.Content))
	for i, node := range list.Content {
		step, err := parseStep(node, i+1)
		if err != nil {
			return nil, err
		}
		steps[i] = step
	}
	return steps, nil
}

// withLikelyCause adds to a syntax error what pasting from a page leaves behind.
func withLikelyCause(err error, text string) error {
	for i, line := range strings.Split(text, "\n") {
		switch {
		case strings.HasPrefix(line, "```"):
			return fmt.Errorf("%w: remove the Markdown fence on line %d", err, i+1)
		case strings.HasPrefix(line, "\t"):
			return fmt.Errorf("%w: indent line %d with spaces, not tabs", err, i+1)
		case strings.Contains(line, ":\u00a0"), strings.HasPrefix(line, "\u00a0"):
			return fmt.Errorf("%w: line %d has a no-break space where a plain one belongs", err, i+1)
		}
	}
	return err
}

func parseStep(node *yaml.Node, number int) (step Message, err error) {
	fields, err := fieldsOf(node, "a step", "text", "calls")
	if err != nil {
		return step, err
	}
	if text := fields["text"]; text != nil {
		if text.Kind != yaml.ScalarNode {
			return step, errorAt(text, `"text" must be text: put it in quotes`)
		}
		step.Text = text.Value
	}
	if calls := fields["calls"]; calls != nil {
		if calls.Kind != yaml.SequenceNode {
			return step, errorAt(calls, `"calls" must be a list: start each call with "- name:"`)
		}
		for i, node := range calls.Content {
			call, err := parseCall(node)
			if err != nil {
				return step, err
			}
			call.ID = fmt.Sprintf("call_%d_%d", number, i+1)
			step.Calls = append(step.Calls, call)
		}
	}
	if isBlank(step.Text) && len(step.Calls) == 0 {
		return step, errorAt(node, `step %d is empty: give it "text", "calls" or both`, number)
	}
	return step, nil
}

func parseCall(node *yaml.Node) (call ToolCall, err error) {
	fields, err := fieldsOf(node, "a call", "name", "arguments")
	if err != nil {
		return call, err
	}
	if fields["name"] == nil || isBlank(fields["name"].Value) {
		return call, errorAt(node, `a call needs its tool's "name"`)
	}
	call.Name = strings.TrimSpace(fields["name"].Value)
	switch arguments := fields["arguments"]; {
	case arguments == nil:
	case arguments.Kind == yaml.ScalarNode:
		call.Arguments = arguments.Value
	case arguments.Kind == yaml.MappingNode:
		var values map[string]any
		if err := arguments.Decode(&values); err != nil {
			return call, err
		}
		encoded, err := plainjson.Marshal(values)
		if err != nil {
			return call, errorAt(arguments, "these arguments have no JSON form: put odd keys and numbers in quotes")
		}
		call.Arguments = string(encoded)
	default:
		return call, errorAt(arguments, `"arguments" must be names with values, such as {command: ls}`)
	}
	return call, nil
}

// fieldsOf returns a mapping's values that are not null, by lower-case key.
func fieldsOf(node *yaml.Node, what string, known ...string) (map[string]*yaml.Node, error) {
	node = resolve(node)
	if node.Kind != yaml.MappingNode {
		return nil, errorAt(node, "%s must have the keys %s", what, strings.Join(known, ", "))
	}
	fields := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := strings.ToLower(strings.TrimSpace(pair[0].Value)), resolve(pair[1])
		switch {
		case !slices.Contains(known, key):
			return nil, errorAt(pair[0], "unknown key %q in %s: %s", pair[0].Value, what, suggest.Choices(key, known))
		case fields[key] != nil:
			return nil, errorAt(pair[0], "%q comes twice in %s: is a \"- \" missing?", key, what)
		case value.Tag != "!!null":
			fields[key] = value
		}
	}
	return fields, nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return node.Alias
	}
	return node
}

// keepDatesAsText stops 2030-01-02 from reaching a tool as 2030-01-02T00:00:00Z.
func keepDatesAsText(node *yaml.Node) {
	if node.Tag == "!!timestamp" {
		node.Tag = "!!str"
	}
	for _, child := range node.Content {
		keepDatesAsText(child)
	}
}

var jsonOnlyEscape = lazy.Regexp(`\\\\|\\/|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w`)

// asYAML rewrites what JSON allows and the YAML parser does not: tabs for
// indentation, "\/", and surrogate pairs. Lines keep their numbers.
func asYAML(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return jsonOnlyEscape().ReplaceAllStringFunc(strings.ReplaceAll(text, "\t", " "), func(escape string) string {
		var plain string
		if escape == `\\` || json.Unmarshal([]byte(`"`+escape+`"`), &plain) != nil {
			return escape
		}
		return plain
	})
}

func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", node.Line, fmt.Sprintf(format, args...))
}

// ScriptedNotice tells users that a run's replies come from a script.
const ScriptedNotice = "no model is involved: the script provider replays a file of steps against the real tools"

// Package template fills in texts that name fields of JSON as {a.b}, as the prompts of
// batches and webhooks do. An item of a list is {a.0}, or {a[0]}.
//
// {{a}} stands for the text {a}. Other braces, as in LaTeX's \boxed{} or in JSON, are text.
// What is filled in is never read as a template itself.
package template

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/plainjson"
)

var (
	placeholder  = lazy.Regexp(`\{(\{)?([\pL_](?:[\pL\d_ .-]|\[-?\d+\])*)\}(\})?`)
	bracketIndex = lazy.Regexp(`\.?\[(-?\d+)\]`)
)

// Dotted writes each index of a path as a step of its own: a[0].b becomes a.0.b.
func Dotted(path string) string { return bracketIndex().ReplaceAllString(path, ".$1") }

// Paths returns those that the template names, in order.
func Paths(template string) (paths []string) {
	Fill(template, func(path string) string {
		paths = append(paths, path)
		return ""
	})
	return paths
}

// Fill replaces each placeholder with the text for its path, which is [Dotted].
func Fill(template string, text func(path string) string) string {
	return FillAsWritten(template, func(path string) string { return text(Dotted(path)) })
}

// FillAsWritten is Fill for a caller that may put a placeholder back, and so needs its path unchanged.
func FillAsWritten(template string, text func(path string) string) string {
	return placeholder().ReplaceAllStringFunc(template, func(written string) string {
		part := placeholder().FindStringSubmatch(written)
		opening, path, closing := part[1], part[2], part[3]
		if opening != "" && closing != "" {
			return "{" + path + "}"
		}
		return opening + text(path) + closing
	})
}

// Text gives a string's own text, nothing for null, and any other value as compact JSON.
func Text(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, value) // It was read as JSON.
	return compact.String()
}

// Descend follows a number into a list, and a name into an object, or into each object of a list.
// It returns nil where the steps lead to nothing.
func Descend(value json.RawMessage, steps []string) json.RawMessage {
	if len(steps) == 0 {
		return value
	}
	// A table's cell holds a list or an object as text.
	value = json.RawMessage(Text(value))
	var object map[string]json.RawMessage
	if json.Unmarshal(value, &object) == nil {
		return Descend(object[steps[0]], steps[1:])
	}
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		return nil
	}
	if index, err := strconv.Atoi(steps[0]); err == nil {
		if index < 0 || index >= len(items) {
			return nil
		}
		return Descend(items[index], steps[1:])
	}
	for i, item := range items {
		items[i] = Descend(item, steps)
		if items[i] == nil {
			return nil
		}
	}
	list, _ := plainjson.Marshal(items) // Each is valid JSON.
	return list
}

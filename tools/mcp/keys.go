package mcp

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// usableKey matches the property keys that every provider takes.
var usableKey = lazy.Regexp(`^[a-zA-Z0-9_.-]{1,64}$`)

// renamedKeys maps a call's keys back to the server's own.
type renamedKeys struct {
	schema *jsonschema.Schema
	// original holds the server's key for each new one. No new key is in use anywhere else in the schema.
	original map[string]string
}

// renameKeys changes, at every depth of a usable schema, the keys that a provider would refuse.
func renameKeys(schema *jsonschema.Schema) renamedKeys {
	var all []string
	walk(schema, func(s *jsonschema.Schema) { all = slices.AppendSeq(all, maps.Keys(s.Properties)) })
	keys := renamedKeys{schema: schema, original: map[string]string{}}
	if !slices.ContainsFunc(all, func(key string) bool { return !usableKey().MatchString(key) }) {
		return keys
	}
	walk(schema, func(s *jsonschema.Schema) {
		for _, key := range slices.Collect(maps.Keys(s.Properties)) {
			if usableKey().MatchString(key) {
				continue
			}
			renamed, property := keyName(key, all), s.Properties[key]
			keys.original[renamed] = key
			s.Properties[renamed] = property
			delete(s.Properties, key)
			// The server's descriptions and errors use its own key.
			addNote(property, "sent as "+key)
			if at := slices.Index(s.Required, key); at >= 0 {
				s.Required[at] = renamed
			}
		}
		// An object among the allowed values has the old keys, so no call could equal it.
		if slices.ContainsFunc(s.Enum, holdsObject) {
			values, _ := json.Marshal(s.Enum) // They were just decoded.
			s.Enum = nil
			addNote(s, "one of "+string(values))
		}
	})
	return keys
}

func holdsObject(value any) bool {
	items, _ := value.([]any)
	_, isObject := value.(map[string]any)
	return isObject || slices.ContainsFunc(items, holdsObject)
}

// keyName is what a model calls one of all the keys of a schema.
func keyName(key string, all []string) string {
	bare := func(key string) string { return strings.Trim(plain(key), "_") }
	name := bare(key)
	if name == "" || len(name) > maxName || slices.ContainsFunc(all, func(other string) bool { return other != key && bare(other) == name }) {
		return name[:min(len(name), maxName-len(hashSuffix("")))] + hashSuffix(key)
	}
	return name
}

// restore gives arguments the server's keys. Numbers keep their digits.
func (k renamedKeys) restore(args json.RawMessage) json.RawMessage {
	if len(k.original) == 0 {
		return args
	}
	return k.restoreValue(args, k.schema)
}

// restoreValue follows the schema, so that a key in free-form data stays as it is.
func (k renamedKeys) restoreValue(value json.RawMessage, schemas ...*jsonschema.Schema) json.RawMessage {
	schemas = parts(k.schema, schemas...)
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case len(schemas) == 0:
	case value[0] == '{' && json.Unmarshal(value, &fields) == nil:
		value, _ = json.Marshal(k.restoreFields(fields, schemas)) // It holds only valid JSON.
	case value[0] == '[' && json.Unmarshal(value, &items) == nil:
		var inner []*jsonschema.Schema
		for _, s := range schemas {
			inner = append(inner, s.Items)
		}
		for i, item := range items {
			items[i] = k.restoreValue(item, inner...)
		}
		value, _ = json.Marshal(items)
	}
	return value
}

func (k renamedKeys) restoreFields(fields map[string]json.RawMessage, schemas []*jsonschema.Schema) map[string]json.RawMessage {
	restored := make(map[string]json.RawMessage, len(fields))
	for key, value := range fields {
		var declared, others []*jsonschema.Schema
		for _, s := range schemas {
			if property := s.Properties[key]; property != nil {
				declared = append(declared, property)
			} else {
				others = append(others, s.AdditionalProperties)
			}
		}
		original, renamed := k.original[key]
		switch {
		case declared != nil && renamed:
			restored[original] = k.restoreValue(value, declared...)
		// If a call has both forms of a key, the one that was checked counts.
		case restored[key] == nil:
			restored[key] = k.restoreValue(value, slices.Concat(declared, others)...)
		}
	}
	return restored
}

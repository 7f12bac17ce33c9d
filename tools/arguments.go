package tools

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/suggest"
)

// arguments checks a call against a tool's schema.
type arguments struct {
	accepted *jsonschema.Resolved
	offered  json.RawMessage
}

func newArguments(accepted, offered *jsonschema.Schema) (*arguments, error) {
	resolved, err := accepted.Resolve(nil)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(offered)
	return &arguments{accepted: resolved, offered: encoded}, err
}

// check returns the arguments as the tool is to read them.
func (a *arguments) check(text string) (json.RawMessage, error) {
	if strings.TrimSpace(text) == "" {
		text = "{}"
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &fields); err != nil || fields == nil {
		if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
			return nil, invalid(fmt.Errorf("they are not valid JSON, or were cut short (%w)", err))
		}
		return nil, invalid(errors.New("they must be one JSON object"))
	}
	schema := a.accepted.Schema()
	maps.DeleteFunc(fields, func(name string, value json.RawMessage) bool {
		return string(value) == "null" && !slices.Contains(schema.Required, name)
	})
	if _, err := a.coerceFields(fields, schema, ""); err != nil {
		return nil, invalid(err)
	}
	cleaned, err := json.Marshal(fields)
	if err != nil {
		return nil, invalid(err)
	}
	var instance any
	if err := json.Unmarshal(cleaned, &instance); err != nil {
		return nil, invalid(err)
	}
	if err := a.accepted.Validate(instance); err != nil {
		return nil, invalid(a.locate(err, instance, schema, ""))
	}
	return cleaned, nil
}

// maxPath stops the descent into a recursive schema.
const maxPath = 200

func fieldPath(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

// coerce converts a value, at every depth, to the types that its schema asks for. A value that needs
// no change keeps its text.
func (a *arguments) coerce(value json.RawMessage, schema *jsonschema.Schema, path string) (json.RawMessage, error) {
	schema = a.resolveRef(schema)
	if schema == nil || len(path) > maxPath {
		return value, nil
	}
	value = convert(value, typeOf(schema))
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	var changed bool
	switch {
	case value[0] == '{' && json.Unmarshal(value, &fields) == nil:
		if changed, err := a.coerceFields(fields, schema, path); err != nil || !changed {
			return value, err
		}
		return json.Marshal(fields)
	case value[0] == '[' && schema.PrefixItems == nil && json.Unmarshal(value, &items) == nil:
		for i, item := range items {
			coerced, err := a.coerce(item, schema.Items, fmt.Sprintf("%s[%d]", path, i))
			if err != nil {
				return nil, err
			}
			items[i], changed = coerced, changed || !bytes.Equal(coerced, item)
		}
		if changed {
			return json.Marshal(items)
		}
	}
	return value, nil
}

func (a *arguments) coerceFields(fields map[string]json.RawMessage, schema *jsonschema.Schema, path string) (changed bool, err error) {
	for name, value := range fields {
		property := propertyOf(schema, name)
		switch {
		case property == nil:
		case schema.Properties[name] == nil && property.Not != nil:
			return false, fmt.Errorf("there is no argument %.80q: %s", fieldPath(path, name), suggest.Choices(name, slices.Sorted(maps.Keys(schema.Properties))))
		case isFiller(value, property) && !slices.Contains(schema.Required, name):
			delete(fields, name)
			changed = true
		default:
			fields[name], err = a.coerce(value, property, fieldPath(path, name))
			if err != nil {
				return false, err
			}
			changed = changed || !bytes.Equal(fields[name], value)
		}
	}
	return changed, nil
}

// isFiller reports whether a value is a null or "" that its schema does not allow.
// Some models send one for each argument that they do not mean. One that the schema
// allows may mean something, so the tool decides.
func isFiller(value json.RawMessage, property *jsonschema.Schema) bool {
	switch string(value) {
	case "null":
		return property.Type != "" && property.Type != "null"
	case `""`:
		return property.Type != "" && property.Type != "string" || property.Enum != nil && !slices.Contains(property.Enum, any(""))
	}
	return false
}

func propertyOf(schema *jsonschema.Schema, name string) *jsonschema.Schema {
	if property := schema.Properties[name]; property != nil || schema.PatternProperties != nil {
		return property
	}
	return schema.AdditionalProperties
}

// resolveRef returns the schema behind an "anyOf this or null", and behind a reference to a definition.
func (a *arguments) resolveRef(schema *jsonschema.Schema) *jsonschema.Schema {
	if schema == nil {
		return nil
	}
	if null := slices.IndexFunc(schema.AnyOf, func(s *jsonschema.Schema) bool { return s.Type == "null" }); null >= 0 && len(schema.AnyOf) == 2 {
		schema = schema.AnyOf[1-null]
	}
	if name, ok := strings.CutPrefix(schema.Ref, "#/$defs/"); ok {
		return a.accepted.Schema().Defs[name]
	}
	if name, ok := strings.CutPrefix(schema.Ref, "#/definitions/"); ok {
		return a.accepted.Schema().Definitions[name]
	}
	return schema
}

// typeOf is the one type that a schema takes besides null, if there is one.
func typeOf(schema *jsonschema.Schema) string {
	if null := slices.Index(schema.Types, "null"); null >= 0 && len(schema.Types) == 2 {
		return schema.Types[1-null]
	}
	return schema.Type
}

// locate names the innermost value that is at fault, such as todos[0].id. The
// validator names only the parts of the schema.
func (a *arguments) locate(fault error, value any, schema *jsonschema.Schema, path string) error {
	schema = a.resolveRef(schema)
	if schema != nil && len(path) <= maxPath {
		switch value := value.(type) {
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(value)) {
				property := propertyOf(schema, name)
				if err := a.validator(property)(value[name]); err != nil {
					return a.locate(err, value[name], property, fieldPath(path, name))
				}
			}
		case []any:
			validate := a.validator(schema.Items)
			for i := len(schema.PrefixItems); i < len(value); i++ {
				if err := validate(value[i]); err != nil {
					return a.locate(err, value[i], schema.Items, fmt.Sprintf("%s[%d]", path, i))
				}
			}
		}
	}
	text := fault.Error()
	for strings.HasPrefix(text, "validating ") {
		_, text, _ = strings.Cut(text, ": ")
	}
	return errors.New(strings.TrimPrefix(path+": "+text, ": "))
}

// validator returns a check against one part of the schema. If that part cannot be resolved by itself,
// the check accepts anything.
func (a *arguments) validator(part *jsonschema.Schema) func(any) error {
	if part != nil {
		alone, whole := part.CloneSchemas(), a.accepted.Schema().CloneSchemas()
		alone.Schema, alone.Defs, alone.Definitions = whole.Schema, whole.Defs, whole.Definitions
		if resolved, err := alone.Resolve(nil); err == nil {
			return resolved.Validate
		}
	}
	return func(any) error { return nil }
}

var wholeNumber = lazy.Regexp(`^(-?\d+)\.0+$`)

// convert accepts what small models often send: "30" or 30.0 for 30, 30 for "30", "true" for true, and
// a list or object written into a string.
func convert(value json.RawMessage, wanted string) json.RawMessage {
	if wanted == "string" && strings.ContainsRune("-0123456789", rune(value[0])) {
		return json.RawMessage(`"` + string(value) + `"`)
	}
	var text string
	if wanted != "" && wanted != "string" && json.Unmarshal(value, &text) == nil {
		if wanted == "boolean" {
			text = strings.ToLower(text)
		}
		if json.Valid([]byte(text)) {
			value = json.RawMessage(strings.TrimSpace(text))
		}
	}
	if wanted == "integer" {
		return wholeNumber().ReplaceAll(value, []byte("$1"))
	}
	return value
}

func invalid(err error) error {
	// The validator quotes the value, which may be a whole file.
	const longest = 400
	return errors.New("invalid arguments, so nothing ran: " + clip.Middle(err.Error(), longest, "…"))
}

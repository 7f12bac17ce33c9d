package mcp

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

const (
	maxDepth = 32
	// llama.cpp writes a length out in its grammar, and refuses one that is long.
	maxCount = 1000
	// anyValue describes a schema that would otherwise be written as true, which not all providers read.
	anyValue   = "any value"
	defsPrefix = "#/$defs/"
)

// usableSchema turns what a server sent into a schema that providers take and
// that calls can be checked against. One schema that a provider refuses fails
// every request, so only the keywords that they share are copied, and only where
// they are well formed. That loosens the schema, which is safe: the server checks too.
func usableSchema(sent any) *jsonschema.Schema {
	data, _ := json.Marshal(sent) // It was just decoded.
	r := schemaReader{document: gjson.ParseBytes(data), names: map[string]string{}, defs: map[string]*jsonschema.Schema{}}
	root := r.read(r.document, 0)
	if len(r.defs) > 0 {
		root.Defs = r.defs
	}
	finished := map[*jsonschema.Schema]bool{}
	for _, name := range slices.Sorted(maps.Keys(root.Defs)) {
		cutCycles(root, root.Defs[name], finished)
	}
	flattenRoot(root)
	walk(root, func(s *jsonschema.Schema) {
		if isEmpty(s) {
			s.Description = anyValue
		}
	})
	return root
}

// schemaReader copies one tool's schema. Whatever a reference points to is moved to $defs.
type schemaReader struct {
	document gjson.Result
	// names holds the name in defs of each pointer that was followed.
	names map[string]string
	defs  map[string]*jsonschema.Schema
}

func (r *schemaReader) read(sent gjson.Result, depth int) *jsonschema.Schema {
	if !sent.IsObject() || depth > maxDepth {
		return &jsonschema.Schema{}
	}
	fields := sent.Map()
	s := &jsonschema.Schema{Title: fields["title"].Str, Description: fields["description"].Str, Format: fields["format"].Str}
	s.Ref = r.reference(fields["$ref"].Str)
	readType(s, fields)
	readValues(s, fields)
	readLimits(s, fields)
	r.readProperties(s, fields, depth)
	r.readItems(s, fields, depth)
	s.AllOf = slices.DeleteFunc(r.readList(fields["allOf"], depth), isEmpty)
	// Loosened alternatives may overlap, which oneOf would refuse.
	s.AnyOf = slices.Concat(r.readList(fields["anyOf"], depth), r.readList(fields["oneOf"], depth))
	if depth > 0 && slices.ContainsFunc(s.AnyOf, isEmpty) {
		s.AnyOf = nil
	}
	if len(s.AllOf) == 0 {
		s.AllOf = nil
	}
	return s
}

func (r *schemaReader) readList(sent gjson.Result, depth int) (list []*jsonschema.Schema) {
	for _, item := range sent.Array() {
		if !allowsNothing(item) {
			list = append(list, r.read(item, depth+1))
		}
	}
	return list
}

func allowsNothing(sent gjson.Result) bool {
	return sent.Type == gjson.False || sent.Get("not").Raw == "{}"
}

func isEmpty(s *jsonschema.Schema) bool { return reflect.ValueOf(*s).IsZero() }

// reference returns "" for one that points to nothing in the document.
func (r *schemaReader) reference(ref string) string {
	if ref != "#" && !strings.HasPrefix(ref, "#/") {
		return ""
	}
	if name, known := r.names[ref]; known {
		return defsPrefix + name
	}
	pointer, err := url.PathUnescape(ref[1:])
	if err != nil {
		return ""
	}
	target, last := r.document, "root"
	for _, step := range strings.Split(pointer, "/")[1:] {
		last = strings.NewReplacer("~1", "/", "~0", "~").Replace(step)
		target = target.Get(gjson.Escape(last))
	}
	if !target.IsObject() {
		return ""
	}
	name := plain(last)
	if _, taken := r.defs[name]; taken || name == "" {
		name += hashSuffix(ref)
	}
	r.names[ref], r.defs[name] = name, nil
	r.defs[name] = r.read(target, 1)
	return defsPrefix + name
}

func readType(s *jsonschema.Schema, fields map[string]gjson.Result) {
	var types []string
	for _, sent := range fields["type"].Array() {
		name := strings.ToLower(sent.Str)
		if !slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean", "null"}, name) {
			return
		}
		if !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	// This is how OpenAPI allows null.
	if types != nil && fields["nullable"].Type == gjson.True && !slices.Contains(types, "null") {
		types = append(types, "null")
	}
	if len(types) == 1 {
		s.Type = types[0]
	} else {
		s.Types = types
	}
}

func readValues(s *jsonschema.Schema, fields map[string]gjson.Result) {
	if sent := fields["default"]; sent.Exists() {
		s.Default = json.RawMessage(sent.Raw)
	}
	s.Examples, _ = fields["examples"].Value().([]any)
	if values, _ := fields["enum"].Value().([]any); len(values) > 0 {
		s.Enum = values
	}
	if sent := fields["const"]; sent.Exists() {
		s.Enum = []any{sent.Value()}
	}
}

// simplePattern matches the patterns that llama.cpp can turn into a grammar:
// anchored at both ends, and with no escape, no special group and no long repetition.
var simplePattern = lazy.Regexp(`^\^([\w .,:@/|*+?)\[\]-]|\[\^|\([\w\[-]|\{\d{1,2}(,\d{0,2})?\})*\$$`)

// readLimits puts a limit that some provider would refuse into the description.
func readLimits(s *jsonschema.Schema, fields map[string]gjson.Result) {
	var notes []string
	note := func(keyword string) { notes = append(notes, keyword+": "+fields[keyword].String()) }
	for keyword, bound := range map[string]**float64{
		"minimum": &s.Minimum, "maximum": &s.Maximum, "exclusiveMinimum": &s.ExclusiveMinimum, "exclusiveMaximum": &s.ExclusiveMaximum,
	} {
		// A larger one only spells out the range of the server's number type.
		if sent := fields[keyword]; sent.Type == gjson.Number && math.Abs(sent.Num) <= 1<<53 {
			*bound = &sent.Num
		}
	}
	for keyword, bound := range map[string]**int{"minLength": &s.MinLength, "maxLength": &s.MaxLength, "minItems": &s.MinItems, "maxItems": &s.MaxItems} {
		count, err := strconv.Atoi(fields[keyword].Raw)
		switch {
		case err != nil || count < 0:
		case count < maxCount:
			*bound = &count
		default:
			note(keyword)
		}
	}
	if pattern := fields["pattern"].Str; pattern != "" {
		if _, err := regexp.Compile(pattern); err == nil && simplePattern().MatchString(pattern) {
			s.Pattern = pattern
		} else {
			note("pattern")
		}
	}
	for _, keyword := range []string{"multipleOf", "uniqueItems", "contentEncoding"} {
		if fields[keyword].Exists() {
			note(keyword)
		}
	}
	if notes != nil {
		slices.Sort(notes)
		addNote(s, strings.Join(notes, "; "))
	}
}

func addNote(s *jsonschema.Schema, note string) {
	s.Description = strings.TrimSpace(fmt.Sprintf("%s (%s)", s.Description, note))
}

func (r *schemaReader) readProperties(s *jsonschema.Schema, fields map[string]gjson.Result, depth int) {
	if fields["properties"].IsObject() {
		s.Properties = map[string]*jsonschema.Schema{}
		// The order decides the names in $defs, which must be the same on every worker.
		for name, property := range fields["properties"].ForEach {
			if !allowsNothing(property) {
				s.Properties[name.Str] = r.read(property, depth+1)
			}
		}
	}
	for _, name := range fields["required"].Array() {
		// At the root, the property may yet come from allOf.
		if name.Type == gjson.String && (depth == 0 || s.Properties[name.Str] != nil) && !slices.Contains(s.Required, name.Str) {
			s.Required = append(s.Required, name.Str)
		}
	}
	switch others := fields["additionalProperties"]; {
	case fields["patternProperties"].Exists():
		s.AdditionalProperties = &jsonschema.Schema{}
		addNote(s, "patternProperties: "+fields["patternProperties"].Raw)
	case allowsNothing(others):
		s.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
	case others.Exists():
		s.AdditionalProperties = r.read(others, depth+1)
	}
}

// readItems turns a tuple into a list of any of its members.
func (r *schemaReader) readItems(s *jsonschema.Schema, fields map[string]gjson.Result, depth int) {
	members := slices.Concat(r.readList(fields["prefixItems"], depth), r.readList(fields["items"], depth), r.readList(fields["additionalItems"], depth))
	switch {
	case len(members) == 1:
		s.Items = members[0]
	case len(members) > 1:
		s.Items = &jsonschema.Schema{AnyOf: members}
	case s.Type == "array" || slices.Contains(s.Types, "array"):
		s.Items = &jsonschema.Schema{}
	}
}

// definition returns what a schema refers to, or nil.
func definition(root, s *jsonschema.Schema) *jsonschema.Schema {
	return root.Defs[strings.TrimPrefix(s.Ref, defsPrefix)]
}

// cutCycles drops each reference that leads back to itself without entering a
// property or an item. Checking a value against it would never end.
func cutCycles(root, s *jsonschema.Schema, finished map[*jsonschema.Schema]bool) {
	if _, seen := finished[s]; seen {
		return
	}
	finished[s] = false
	if target := definition(root, s); target != nil {
		cutCycles(root, target, finished)
		if !finished[target] {
			s.Ref = ""
		}
	}
	for _, part := range slices.Concat(s.AllOf, s.AnyOf) {
		cutCycles(root, part, finished)
	}
	finished[s] = true
}

// parts returns the schemas, and all that describe the same value as they do.
func parts(root *jsonschema.Schema, schemas ...*jsonschema.Schema) (all []*jsonschema.Schema) {
	for len(schemas) > 0 {
		s := schemas[0]
		schemas = schemas[1:]
		if s != nil && !slices.Contains(all, s) {
			all = append(all, s)
			schemas = slices.Concat(schemas, s.AllOf, s.AnyOf, []*jsonschema.Schema{definition(root, s)})
		}
	}
	return all
}

// flattenRoot makes the root a plain object, since providers refuse any other.
func flattenRoot(root *jsonschema.Schema) {
	required := root.Required
	for _, part := range append(slices.Clone(root.AllOf), root) {
		for ; part != nil; part = definition(root, part) {
			required = append(required, part.Required...)
		}
	}
	properties := map[string]*jsonschema.Schema{}
	for _, part := range parts(root, root) {
		for name, property := range part.Properties {
			if earlier := properties[name]; earlier == nil {
				properties[name] = property.CloneSchemas()
			} else if !isEmpty(property) && !reflect.DeepEqual(earlier, property) {
				properties[name] = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{earlier, property.CloneSchemas()}}
			}
		}
	}
	required = slices.DeleteFunc(required, func(name string) bool { return properties[name] == nil })
	*root = jsonschema.Schema{
		Type: "object", Description: root.Description, Defs: root.Defs, Properties: properties, AdditionalProperties: root.AdditionalProperties,
		Required: slices.Compact(slices.Sorted(slices.Values(required))),
	}
}

// walk visits a schema and all that it holds.
func walk(s *jsonschema.Schema, visit func(*jsonschema.Schema)) {
	if s == nil {
		return
	}
	visit(s)
	below := slices.Concat(s.AllOf, s.AnyOf, []*jsonschema.Schema{s.Items, s.AdditionalProperties})
	below = slices.AppendSeq(below, maps.Values(s.Properties))
	for _, inner := range slices.AppendSeq(below, maps.Values(s.Defs)) {
		walk(inner, visit)
	}
}

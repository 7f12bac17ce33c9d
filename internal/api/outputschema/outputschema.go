// Package outputschema checks the JSON Schema that a job gives for its answer, and reads answers by it.
// It fetches nothing: a schema must hold all that it refers to.
package outputschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/suggest"
)

// maxReasonBytes bounds the library's errors, which quote whole values.
const maxReasonBytes = 1500

// drafts maps each $schema that is understood, without its scheme and its "#", to the library's spelling.
var drafts = map[string]string{
	"":                                     "",
	"json-schema.org/schema":               "",
	"json-schema.org/draft/2020-12/schema": "",
	"json-schema.org/draft-07/schema":      draft7,
}

const draft7 = "http://json-schema.org/draft-07/schema#"

var types = []string{"array", "boolean", "integer", "null", "number", "object", "string"}

// Schema is a valid schema.
type Schema struct{ resolved *jsonschema.Resolved }

// Parse says what is wrong with a schema, and where.
func Parse(text string) (Schema, error) {
	var keywords map[string]json.RawMessage
	err := json.Unmarshal([]byte(text), &keywords)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return Schema{}, fmt.Errorf("it is not JSON: %s", describeSyntax(text, syntax))
	}
	const example = `write one like {"type": "object", "properties": {"name": {"type": "string"}}}`
	if keywords == nil {
		return Schema{}, errors.New("it is not a JSON object: " + example)
	}
	var root jsonschema.Schema
	err = json.Unmarshal([]byte(text), &root)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Schema{}, fmt.Errorf("%s has a value of the wrong kind (%s): see that keyword in JSON Schema", keywordOf(wrong), wrong.Value)
	} else if err != nil {
		return Schema{}, err
	}
	_, address, _ := strings.Cut(strings.TrimSuffix(root.Schema, "#"), "://")
	draft, known := drafts[address]
	switch {
	case !known:
		return Schema{}, fmt.Errorf("its $schema is %.100q: use draft 2020-12 or draft-07, or leave $schema out", root.Schema)
	case len(keywords) > 0 && len(keywords) == len(root.Extra):
		return Schema{}, errors.New("it has no keyword of JSON Schema, so any answer would fit: " + example)
	case root.Ref == "#":
		return Schema{}, errors.New("its $ref is the schema itself, so no answer could fit: " + example)
	}
	root.Schema = draft
	if err := checkKeywords(&root, "", draft); err != nil {
		return Schema{}, err
	}
	resolved, err := root.Resolve(&jsonschema.ResolveOptions{Loader: refuseToLoad})
	return Schema{resolved}, err
}

func refuseToLoad(*url.URL) (*jsonschema.Schema, error) {
	return nil, errors.New("a $ref to another document is never fetched: copy that schema into $defs")
}

func keywordOf(wrong *json.UnmarshalTypeError) string {
	if wrong.Field == "" {
		return "a keyword"
	}
	return fmt.Sprintf("%q", wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:])
}

func describeSyntax(text string, err *json.SyntaxError) string {
	return fmt.Sprintf("%v, on line %d", err, 1+strings.Count(text[:max(0, err.Offset-1)], "\n"))
}

// checkKeywords refuses the mistakes that the library would only meet in an answer, or would pass over.
func checkKeywords(s *jsonschema.Schema, path, draft string) error {
	if s == nil {
		return nil
	}
	for _, name := range append([]string{s.Type}, s.Types...) {
		if name != "" && !slices.Contains(types, name) {
			return fmt.Errorf("%s/type is %.40q: %s", path, name, suggest.Choices(name, types))
		}
	}
	for _, count := range []*int{s.MinLength, s.MaxLength, s.MinItems, s.MaxItems, s.MinProperties, s.MaxProperties} {
		if count != nil && *count < 0 {
			return fmt.Errorf("%s/ has a length or a count of %d: it must be 0 or more", path, *count)
		}
	}
	if s.ItemsArray != nil && draft != draft7 {
		return fmt.Errorf("%s/items is a list: give one schema, or use prefixItems", path)
	}
	inner := subschemas(s)
	for _, place := range slices.Sorted(maps.Keys(inner)) {
		if err := checkKeywords(inner[place], path+"/"+place, draft); err != nil {
			return err
		}
	}
	return nil
}

// subschemas returns the schemas directly inside s, by their place in it.
func subschemas(s *jsonschema.Schema) map[string]*jsonschema.Schema {
	inner := map[string]*jsonschema.Schema{}
	for field, value := range reflect.ValueOf(s).Elem().Fields() {
		if !field.IsExported() {
			continue
		}
		keyword, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if keyword == "-" {
			keyword = strings.ToLower(field.Name)
		}
		switch held := value.Interface().(type) {
		case *jsonschema.Schema:
			inner[keyword] = held
		case []*jsonschema.Schema:
			for i, each := range held {
				inner[fmt.Sprint(keyword, "/", i)] = each
			}
		case map[string]*jsonschema.Schema:
			for name, each := range held {
				inner[keyword+"/"+name] = each
			}
		}
	}
	return inner
}

// Read returns the JSON of an answer that fits, or else says why it does not.
func (s Schema) Read(answer string) (json.RawMessage, error) {
	text, err := findJSON(answer)
	var value any
	if err == nil {
		err = json.Unmarshal([]byte(text), &value)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	if err := s.resolved.Validate(value); err != nil {
		return nil, errors.New(clip.Middle(strings.TrimPrefix(err.Error(), "validating root: "), maxReasonBytes, "…"))
	}
	return json.RawMessage(text), nil
}

// findJSON returns the answer if that is JSON, and otherwise the last of its fenced blocks that is.
func findJSON(answer string) (text string, err error) {
	candidates := append(fencedBlocks(answer), answer)
	for _, candidate := range slices.Backward(candidates) {
		text = strings.TrimSpace(candidate)
		syntax, broken := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage)))
		if !broken {
			return strings.ToValidUTF8(text, "\uFFFD"), nil
		}
		// What is wrong in a block says more than that the whole answer begins with a fence.
		err = errors.New(describeSyntax(text, syntax))
	}
	return "", err
}

// fencedBlocks returns what stands between Markdown's fences. No line of JSON can begin with one.
func fencedBlocks(text string) (blocks []string) {
	var block *strings.Builder
	for line := range strings.Lines(text) {
		bare := strings.TrimSpace(line)
		rest, isFence := strings.CutPrefix(bare, "```")
		last, closes := strings.CutSuffix(rest, "```")
		switch {
		case block == nil && isFence && closes:
			blocks = append(blocks, strings.TrimPrefix(last, "json"))
		case block == nil && isFence:
			block = &strings.Builder{}
		case block == nil:
		case isFence || closes:
			blocks, block = append(blocks, block.String()+strings.TrimRight(bare, "`")), nil
		default:
			block.WriteString(line)
		}
	}
	return blocks
}

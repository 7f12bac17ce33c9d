package mcp

import (
	"encoding/json"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/testenv"
)

func expectSchema(t *testing.T, sent, want string) {
	t.Helper()
	schema := usableSchema(json.RawMessage(sent))
	got, err := json.Marshal(schema)
	if _, unresolved := schema.Resolve(nil); err != nil || unresolved != nil || string(got) != want {
		t.Errorf("%s\nbecame %s (%v, %v)\n  want %s", sent, got, err, unresolved, want)
	}
}

func TestTheRootBecomesAPlainObject(t *testing.T) {
	const a = `"properties":{"a":{"type":"string"}}`
	for sent, want := range map[string]string{
		`null`: `{"type":"object","properties":{}}`,
		`{"$schema":"http://json-schema.org/draft-04/schema#",` + a + `}`:                  `{"type":"object",` + a + `}`,
		`{"properties":{"a":{"type":"string","required":true}},"required":["a","b","a"]}`:  `{"type":"object",` + a + `,"required":["a"]}`,
		`{"oneOf":[{` + a + `,"required":["a"]},{"properties":{"a":{"type":"integer"}}}]}`: `{"type":"object","properties":{"a":{"anyOf":[{"type":"string"},{"type":"integer"}]}}}`,
		`{"allOf":[{"anyOf":[{` + a + `}]}],"required":["a"],"enum":[{}],"if":{}}`:         `{"type":"object",` + a + `,"required":["a"]}`,
		`{"$ref":"#/$defs/A","$defs":{"A":{` + a + `,"required":["a"]}}}`:                  `{"type":"object",` + a + `,"$defs":{"A":{` + a + `,"required":["a"]}},"required":["a"]}`,
		`{"properties":{"a":{"type":"string"},"b":false},"additionalProperties":false}`:    `{"type":"object",` + a + `,"additionalProperties":false}`,
	} {
		expectSchema(t, sent, want)
	}
}

func TestFormsThatProvidersRefuseAreLoosened(t *testing.T) {
	const text, anything = `{"type":"string"}`, `{"description":"any value"}`
	for sent, want := range map[string]string{
		`null`:                              anything,
		`true`:                              anything,
		`{"type":"file"}`:                   anything,
		`{"type":["string","file"]}`:        anything,
		`{"type":["STRING","string"]}`:      text,
		`{"type":"string","nullable":true}`: `{"type":["string","null"]}`,
		`{"type":"string","$ref":"other.json","$id":"x","endsWith":"y","enum":[],"title":1}`: text,
		`{"type":"array"}`: `{"type":"array","items":` + anything + `}`,
		`{"type":"array","items":[` + text + `,{"type":"integer"}]}`:      `{"type":"array","items":{"anyOf":[` + text + `,{"type":"integer"}]}}`,
		`{"type":"array","prefixItems":[` + text + `],"items":false}`:     `{"type":"array","items":` + text + `}`,
		`{"anyOf":[{"not":{}},` + text + `]}`:                             `{"anyOf":[` + text + `]}`,
		`{"oneOf":[{"const":"x"},{"const":1}]}`:                           `{"anyOf":[{"enum":["x"]},{"enum":[1]}]}`,
		`{"pattern":"^[a-z]{2,3}(-x|y)?$"}`:                               `{"pattern":"^[a-z]{2,3}(-x|y)?$"}`,
		`{"pattern":"^(?!x)$"}`:                                           `{"description":"(pattern: ^(?!x)$)"}`,
		`{"pattern":"^\\d+$"}`:                                            `{"description":"(pattern: ^\\d+$)"}`,
		`{"description":"A name","pattern":"a+","maxLength":65536}`:       `{"description":"A name (maxLength: 65536; pattern: a+)"}`,
		`{"minimum":1,"exclusiveMinimum":true,"maximum":1.8e19}`:          `{"minimum":1}`,
		`{"type":"object","required":["undeclared"]}`:                     `{"type":"object"}`,
		`{"patternProperties":{"^x":{}},"additionalProperties":false}`:    `{"description":"(patternProperties: {\"^x\":{}})","additionalProperties":` + anything + `}`,
		`{"type":"string","default":"x","examples":["y"],"format":"uri"}`: `{"type":"string","default":"x","examples":["y"],"format":"uri"}`,
	} {
		expectSchema(t, `{"properties":{"a":`+sent+`}}`, `{"type":"object","properties":{"a":`+want+`}}`)
	}
}

func TestEveryReferenceLeadsIntoDefs(t *testing.T) {
	const start = `{"type":"object","properties":{"a":`
	for sent, want := range map[string]string{
		`{"properties":{"a":{"$ref":"#/definitions/x~1y%20z"}},"definitions":{"x/y z":{"type":"string"},"unused":{}}}`: start + `{"$ref":"#/$defs/x_y_z"}},"$defs":{"x_y_z":{"type":"string"}}}`,
		`{"properties":{"a":{"$ref":"#/properties/b"},"b":{"type":"string"}}}`:                                         start + `{"$ref":"#/$defs/b"},"b":{"type":"string"}},"$defs":{"b":{"type":"string"}}}`,
		`{"properties":{"a":{"$ref":"#"}}}`:                                            start + `{"$ref":"#/$defs/root"}},"$defs":{"root":{"properties":{"a":{"$ref":"#/$defs/root"}}}}}`,
		`{"properties":{"a":{"$ref":"#/$defs/gone"}}}`:                                 start + `{"description":"any value"}}}`,
		`{"properties":{"a":{"$ref":"#/$defs/A"}},"$defs":{"A":{"$ref":"#/$defs/A"}}}`: start + `{"$ref":"#/$defs/A"}},"$defs":{"A":{"description":"any value"}}}`,
	} {
		expectSchema(t, sent, want)
	}
}

// oddSchema draws keywords with values of any form.
func oddSchema(t *rapid.T, depth int) any {
	leaves := []any{nil, true, false, -1, 2.5, 1e30, "", "object", "array", "(", "#", "#/$defs/a", "#/$defs/$filter", "#/properties/a", "#/anyOf/0", []any{"a", "$filter", 1}}
	if depth == 0 || rapid.IntRange(0, 4).Draw(t, "leaf") == 0 {
		return rapid.SampledFrom(leaves).Draw(t, "value")
	}
	schema := map[string]any{}
	for range rapid.IntRange(0, 4).Draw(t, "keywords") {
		switch keyword := rapid.SampledFrom([]string{
			"properties", "$defs", "anyOf", "allOf", "oneOf", "$ref", "type", "required", "items", "prefixItems", "additionalProperties", "pattern", "enum", "minLength", "not",
		}).Draw(t, "keyword"); keyword {
		case "properties", "$defs":
			schema[keyword] = map[string]any{"a": oddSchema(t, depth-1), "$filter": oddSchema(t, depth-1)}
		case "anyOf", "allOf", "oneOf":
			schema[keyword] = []any{oddSchema(t, depth-1), oddSchema(t, depth-1)}
		case "$ref", "type", "required":
			schema[keyword] = oddSchema(t, 0)
		default:
			schema[keyword] = oddSchema(t, depth-1)
		}
	}
	return schema
}

func TestAnySchemaBecomesOneThatChecksCalls(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		sent := oddSchema(t, 4)
		schema := usableSchema(sent)
		renameKeys(schema)
		resolved, err := schema.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		// It must end, whatever its verdict.
		_ = resolved.Validate(map[string]any{"a": map[string]any{"a": []any{1.0}}, "filter": "x"})
		walk(schema, func(s *jsonschema.Schema) {
			for key := range s.Properties {
				if !usableKey().MatchString(key) {
					t.Fatalf("the key %q is left", key)
				}
			}
			for _, key := range s.Required {
				if s.Properties[key] == nil {
					t.Fatalf("%q is required, and is no property", key)
				}
			}
			if s.Type == "array" && s.Items == nil || isEmpty(s) {
				t.Fatalf("%+v is left", s)
			}
		})
	})
}

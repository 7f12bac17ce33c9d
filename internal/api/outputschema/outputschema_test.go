package outputschema

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAnInvalidSchemaIsRefusedWithItsCause(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a $ref was fetched") }))
	defer server.Close()
	for schema, want := range map[string]string{
		"":                                    "not JSON",
		"{\n\"type\": \"object\",\n}":         "on line 3",
		`[]`:                                  "not a JSON object",
		`null`:                                "not a JSON object",
		`{"name": "string"}`:                  "no keyword",
		`{"type": "strng"}`:                   `/type is "strng"`,
		`{"type": 5}`:                         "type",
		`{"required": "name"}`:                `"required" has a value of the wrong kind`,
		`{"properties": {"a": "string"}}`:     "wrong kind",
		`{"properties": {"a": null}}`:         "properties/a",
		`{"items": {"type": ["null","str"]}}`: `/items/type is "str"`,
		`{"items": [{"type": "string"}]}`:     "prefixItems",
		`{"minLength": -1}`:                   "0 or more",
		`{"pattern": "("}`:                    "missing closing )",
		`{"$ref": "#"}`:                       "itself",
		`{"$ref": "#/$defs/none"}`:            "none",
		`{"$ref": "other.json"}`:              "never fetched",
		`{"$ref": "` + server.URL + `/s"}`:    "never fetched",

		`{"properties": {"a": {"anyOf": [{"type": "int"}]}}}`:    "/properties/a/anyOf/0/type",
		`{"$schema": "http://json-schema.org/draft-04/schema#"}`: "draft-07",
	} {
		if _, err := Parse(schema); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", schema, err, want)
		}
	}
}

func TestAnAnswerIsReadBareOrFromItsFence(t *testing.T) {
	schema, err := Parse(`{"$schema": "http://json-schema.org/draft-07/schema", "type": "object", "required": ["n"],
		"properties": {"n": {"$ref": "#/definitions/whole"}}, "definitions": {"whole": {"type": "integer"}}}`)
	if err != nil {
		t.Fatal(err)
	}
	const value = `{"n": 12345678901234567890, "code": "` + "```" + `"}`
	for _, form := range []string{
		" X\n", "```json\nX\n```", "Here:\r\n```\r\nX\r\n```\r\nDone.", "```json X```", "```json\nX```",
		"```sh\nls\n```\n```json\n{\"n\": 1}\n```\nRather:\n```json\nX\n```",
	} {
		if got, err := schema.Read(strings.Replace(form, "X", value, 1)); err != nil || string(got) != value {
			t.Errorf("%q gave %s, %v", form, got, err)
		}
	}
	for answer, want := range map[string]string{
		"":                           "not JSON",
		"It is 4.":                   "not JSON",
		`{"n": 1} {"n": 2}`:          "not JSON",
		"```json\n{\"n\": 1,}\n```":  "invalid character '}'",
		`{"n": 1e999}`:               "1e999",
		`{}`:                         `missing properties: ["n"]`,
		"```json\n{\"n\": 1.5}\n```": "/properties/n",
	} {
		if got, err := schema.Read(answer); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %s, %v, want %q", answer, got, err, want)
		}
	}
}

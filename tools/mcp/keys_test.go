package mcp

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/testenv"
)

func TestRefusedKeysAreRenamedAndReachTheServerAsItsOwn(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("k", 70)
	server := sdk.NewServer(&sdk.Implementation{Name: "odata"}, nil)
	server.AddTool(&sdk.Tool{Name: "query", InputSchema: json.RawMessage(`{"type":"object","required":["$filter"],"properties":{
		"$filter":{"type":"string"}, "$top":{"type":"integer"}, "top":{"type":"string"}, "` + long + `":{"type":"boolean"},
		"rows":{"type":"array","items":{"anyOf":[{"$ref":"#/$defs/Row"},{"type":"null"}]}},
		"byName":{"type":"object","additionalProperties":{"$ref":"#/$defs/Row"}},
		"free":{"type":"object"}},
		"$defs":{"Row":{"type":"object","properties":{"ids[]":{"type":"array"},"next":{"$ref":"#/$defs/Row"}}}}}`),
	}, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{StructuredContent: req.Params.Arguments}, nil
	})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
	a := start(t, Server{URL: serve(t, handler.ServeHTTP).URL})

	expect(t, a, "query", `{"filter":"a","top":"b","top`+hashSuffix("$top")+`":"3","`+long[:55]+hashSuffix(long)+`":true}`,
		`{"$filter":"a","$top":3,"`+long+`":true,"top":"b"}`)
	expect(t, a, "query", `{"filter":"a","$filter":1,"rows":[null,{"next":{"ids":[1234567890123456789]}}],"byName":{"ids":{"ids":[]}},"free":{"filter":1}}`,
		`{"$filter":"a","byName":{"ids":{"ids[]":[]}},"free":{"filter":1},"rows":[null,{"next":{"ids[]":[1234567890123456789]}}]}`)
	expect(t, a, "query", `{}`, "invalid arguments", `\"filter\"`)
}

func TestEveryKeyGetsAUsableNameOfItsOwn(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		keys := rapid.SliceOfDistinct(rapid.StringMatching(`[$_é ]?(a|b|k{64})?(\[\]|_|\.)?`), rapid.ID).Draw(t, "keys")
		properties := map[string]any{}
		for _, key := range keys {
			properties[key] = map[string]any{"title": key}
		}
		schema := usableSchema(map[string]any{"properties": properties})
		renamed := renameKeys(schema)
		call := map[string]string{}
		for name, property := range schema.Properties {
			if !usableKey().MatchString(name) {
				t.Fatalf("the model is offered %q", name)
			}
			call[name] = property.Title
		}
		args, _ := json.Marshal(call)
		var got map[string]string
		if err := json.Unmarshal(renamed.restore(args), &got); err != nil || len(got) != len(keys) {
			t.Fatalf("%q became %q: %v", keys, got, err)
		}
		for key, value := range got {
			if key != value {
				t.Fatalf("the value of %q arrived as %q", value, key)
			}
		}
	})
}

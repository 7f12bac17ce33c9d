package server

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/testenv"
)

// fill gives each pointer, slice and map one element, down to a depth, and each word its first value. All else stays zero.
func fill(value reflect.Value, depth int) {
	t := value.Type()
	switch words := enums()[t]; {
	case words != nil:
		value.SetString(words[0])
	case ownSchemas()[t] != nil:
	case t.Kind() == reflect.Struct:
		for field, embedded := range value.Fields() {
			if field.Anonymous && embedded.Kind() == reflect.Pointer {
				embedded.Set(reflect.New(field.Type.Elem()))
			}
		}
		for _, field := range fields.Of(value.Addr().Interface()) {
			if words := field.Words(); len(words) > 0 {
				field.Value.SetString(words[0])
			}
			fill(field.Value, depth)
		}
	case depth == 0:
	case t.Kind() == reflect.Pointer:
		value.Set(reflect.New(t.Elem()))
		fill(value.Elem(), depth-1)
	case t.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(t, 1, 1))
		fill(value.Index(0), depth-1)
	case t.Kind() == reflect.Map:
		element := reflect.New(t.Elem()).Elem()
		fill(element, depth-1)
		value.Set(reflect.MakeMap(t))
		value.SetMapIndex(reflect.Zero(t.Key()), element)
	}
}

func TestTheDocumentAllowsWhateverAReplyLeavesEmpty(t *testing.T) {
	named := map[string]reflect.Type{}
	for _, rt := range newSite(t).routes() {
		for _, typ := range []reflect.Type{rt.in, rt.out} {
			if typ != nil && typ.Kind() == reflect.Slice {
				typ = typ.Elem()
			}
			if typ == nil || typ.Kind() != reflect.Struct || typ.Name() == "" {
				continue
			}
			if other, taken := named[schemaName(typ)]; taken && other != typ {
				t.Errorf("%s and %s have one name in the document", typ, other)
			}
			named[schemaName(typ)] = typ
		}
	}
	for name, typ := range named {
		schema := testenv.Must(schemaOf(typ).Resolve(nil))(t)
		for depth := range 6 {
			value := reflect.New(typ)
			fill(value.Elem(), depth)
			var decoded any
			testenv.NoError(t, json.Unmarshal(testenv.Must(json.Marshal(value.Interface()))(t), &decoded))
			if err := schema.Validate(decoded); err != nil {
				t.Errorf("%s, filled to depth %d: %v", name, depth, err)
				break
			}
		}
	}
}

func TestWordsAndTimesAreCheckedAtAnyDepth(t *testing.T) {
	s := newSite(t)
	const card = `{"card": {"id": "t_0000000a", "title": "Old", "assignee": "default", "status": "Blocked", `
	for rest, want := range map[string]string{
		`"block_kind": "odd"}}`: `unknown card.block_kind "odd"`,
		`"comments": [{"body": "Hi", "created_at": "9999-12-31T23:59:59-01:00"}]}}`: "card.comments[0].created_at is in the year 10000",
		`"started_at": "0000-01-01T00:00:00+01:00"}}`:                               "card.started_at is in the year -1",
	} {
		s.refuses(400, want, "POST /v1/import/cards", card+rest)
	}
	s.send("POST /v1/import/cards", card+`"block_kind": "Transient", "workspace": {"kind": "scratch"}}}`, bearer)
	s.ok("GET /v1/cards/t_0000000a", "")
}

func TestAnImportedProfileHasOnlyValuesThatANewOneMay(t *testing.T) {
	s := newSite(t)
	for field, value := range map[string]string{"output_schema": "0", "reasoning": `"some"`, "temperature": "3"} {
		s.refuses(400, field, "POST /v1/import/profiles", `{"profile": {"name": "old", "`+field+`": `+value+`}}`)
	}
}

func TestAPathThatARouteSpellsOutAllowsOnlyItsOwnMethods(t *testing.T) {
	s := newSite(t)
	for path, want := range map[string]string{"/v1/batches/check": "POST", "/v1/batches/other": "GET, PUT"} {
		if got := s.send("DELETE "+path, "", bearer).header.Get("Allow"); got != want {
			t.Errorf("%s allows %q", path, got)
		}
	}
}

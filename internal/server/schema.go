package server

import (
	"cmp"
	"encoding/json"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// enums holds the values of each type that has only a few, for both the
// checks of input and the schemas.
var enums = sync.OnceValue(func() map[reflect.Type][]string {
	all := map[reflect.Type][]string{}
	addEnum(all, queue.States()...)
	addEnum(all, queue.Sources()...)
	addEnum(all, queue.Faults()...)
	addEnum(all, kanban.Statuses()...)
	addEnum(all, kanban.BlockKinds()...)
	addEnum(all, cron.Scheduled, cron.Paused, cron.Completed)
	addEnum(all, cron.OverlapSkip, cron.OverlapQueue, cron.OverlapAllow)
	addEnum(all, cron.MissedCatchUp, cron.MissedSkip)
	addEnum(all, protocol.Running, protocol.Stopped, protocol.Finished)
	addEnum(all, protocol.BeatStart, protocol.BeatAlive, protocol.BeatEnd)
	return all
})

func addEnum[T ~string](all map[reflect.Type][]string, values ...T) {
	for _, value := range values {
		all[reflect.TypeFor[T]()] = append(all[reflect.TypeFor[T]()], string(value))
	}
}

// ownSchemas are those of the types whose JSON does not follow from their kind.
var ownSchemas = sync.OnceValue(func() map[reflect.Type]*jsonschema.Schema {
	number := &jsonschema.Schema{Type: "number"}
	byK := func(value *jsonschema.Schema) *jsonschema.Schema {
		return &jsonschema.Schema{Type: "object", AdditionalProperties: value}
	}
	own := map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
		reflect.TypeFor[json.RawMessage](): {Description: "Any JSON."},
		reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
		reflect.TypeFor[queue.Duration]():  {Types: []string{"number", "string"}, Description: `Seconds. A request may also give text such as "1h30m".`},
		reflect.TypeFor[queue.Cost]():      {Types: []string{"number", "null"}, Description: "US dollars, or null where a price is unknown."},
		reflect.TypeFor[queue.Names]():     {Types: []string{"array", "string"}, Items: &jsonschema.Schema{Type: "string"}, Description: "A list, or one text with commas."},

		reflect.TypeFor[queue.SecretNames]():    {Types: []string{"array", "string"}, Items: &jsonschema.Schema{Type: "string"}, Description: "Names of the workers' secrets: a list, or one text with commas."},
		reflect.TypeFor[queue.Schema]():         {Types: []string{"object", "string"}},
		reflect.TypeFor[client.WebhookFilter](): {Type: "object", Description: "A field with one of exists, missing, equals, not_equals, contains, in and regex. Or one of all, any and not, with more filters."},

		reflect.TypeFor[results.Targets](): {Types: []string{"string", "array", "null"}, Items: &jsonschema.Schema{Type: "string"}, Description: "One text, or a list of several."},

		reflect.TypeFor[map[int]int]():        byK(number),
		reflect.TypeFor[map[int]float64]():    byK(number),
		reflect.TypeFor[map[int][2]float64](): byK(&jsonschema.Schema{Type: "array", Items: number}),
	}
	for t, values := range enums() {
		own[t] = &jsonschema.Schema{Type: "string"}
		for _, value := range values {
			own[t].Enum = append(own[t].Enum, value)
		}
	}
	return own
})

func schemaOf(t reflect.Type) *jsonschema.Schema {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: ownSchemas()})
	if err != nil {
		panic(err) // The types are fixed at compile time, so this is a bug.
	}
	allowNilMaps(schema)
	if t == reflect.TypeFor[client.Member]() {
		schema.Required = []string{"id", "role"} // A scheduler has no other fields.
	}
	if t.Kind() == reflect.Struct && t != reflect.TypeFor[client.Member]() {
		describeTags(schema, fields.Of(reflect.New(t).Interface()))
	}
	return schema
}

// allowNilMaps lets a map that is never left out be null, which is the JSON of a nil one.
func allowNilMaps(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	for name, property := range schema.Properties {
		// A struct's schema forbids other properties, and a map's describes them.
		others := property.AdditionalProperties
		if property.Type == "object" && others != nil && others.Not == nil && slices.Contains(schema.Required, name) {
			property.Type, property.Types = "", []string{"null", "object"}
		}
		allowNilMaps(property)
	}
	allowNilMaps(schema.Items)
	allowNilMaps(schema.AdditionalProperties)
}

// describeTags adds what the fields' tags say of their meaning and their values.
func describeTags(schema *jsonschema.Schema, all fields.List) {
	for _, field := range all {
		property := schema.Properties[field.Name]
		if property == nil {
			continue
		}
		property.Description = cmp.Or(property.Description, field.Tag.Get("help"))
		for _, word := range field.Words() {
			property.Enum = append(property.Enum, word)
		}
		// A job's own "check" is another field.
		if alias := field.Alias(); alias != "" && schema.Properties[alias] == nil {
			other := property.CloneSchemas()
			other.Description, other.WriteOnly = "Another name for "+field.Name+".", true
			schema.Properties[alias] = other
		}
	}
}

// schemas are a document's named ones.
type schemas map[string]*jsonschema.Schema

// refer returns a reference to a type's schema, and adds that.
func (all schemas) refer(t reflect.Type) *jsonschema.Schema {
	if t.Kind() == reflect.Slice {
		return &jsonschema.Schema{Type: "array", Items: all.refer(t.Elem())}
	}
	if t.Kind() == reflect.Map {
		return schemaOf(t)
	}
	name := schemaName(t)
	if all[name] == nil {
		all[name] = schemaOf(t)
	}
	return &jsonschema.Schema{Ref: "#/components/schemas/" + name}
}

func schemaName(t reflect.Type) string {
	// Generated clients name their types after the schemas, so these keep their first names.
	switch t {
	case reflect.TypeFor[client.Error]():
		return "Problem"
	case reflect.TypeFor[client.Member]():
		return "MonitorMember"
	case reflect.TypeFor[queue.Choices]():
		return "JobChoices"
	case reflect.TypeFor[cron.Job]():
		return "CronImport" // CronJob is the client's type, which has more fields.
	}
	title := func(word string) string { return strings.ToUpper(word[:1]) + word[1:] }
	// Names such as Entry and Record need their package.
	from := path.Base(strings.TrimSuffix(t.PkgPath(), "/protocol"))
	if !slices.Contains([]string{"server", "client", "queue", "profile"}, from) {
		return title(from) + title(t.Name())
	}
	return title(t.Name())
}

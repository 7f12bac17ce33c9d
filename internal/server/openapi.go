package server

import (
	"cmp"
	"net/http"
	"reflect"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/drover-fleet/drover/client"
)

// The parts of OpenAPI 3.1 that are used.
type (
	document struct {
		OpenAPI    string                          `json:"openapi"`
		Info       map[string]string               `json:"info"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components components                      `json:"components"`
	}
	components struct {
		Schemas         schemas                      `json:"schemas"`
		SecuritySchemes map[string]map[string]string `json:"securitySchemes"`
	}
	operation struct {
		ID          string                `json:"operationId"`
		Summary     string                `json:"summary"`
		Description string                `json:"description,omitempty"`
		Security    []map[string][]string `json:"security"`
		Parameters  []parameter           `json:"parameters,omitempty"`
		RequestBody *payload              `json:"requestBody,omitempty"`
		Responses   map[string]payload    `json:"responses"`
	}
	parameter struct {
		Name        string             `json:"name,omitempty"`
		In          string             `json:"in,omitempty"`
		Description string             `json:"description,omitempty"`
		Required    bool               `json:"required,omitempty"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
	payload struct {
		Description string               `json:"description,omitempty"`
		Required    bool                 `json:"required,omitempty"`
		Headers     map[string]parameter `json:"headers,omitempty"`
		Content     map[string]content   `json:"content"`
	}
	content struct {
		Schema *jsonschema.Schema `json:"schema,omitempty"`
	}
)

const (
	jsonMedia   = "application/json"
	binaryMedia = "application/octet-stream"
)

func (s *Server) openAPI() http.HandlerFunc {
	document := sync.OnceValue(s.document)
	return func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, document()) }
}

func (s *Server) document() document {
	doc := document{
		OpenAPI: "3.1.0",
		Info:    map[string]string{"title": "drover", "version": s.cfg.Version},
		Paths:   map[string]map[string]operation{},
		Components: components{
			Schemas:         schemas{},
			SecuritySchemes: map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}},
		},
	}
	for _, rt := range s.routes() {
		method, path, _ := strings.Cut(strings.TrimSuffix(rt.pattern, "{$}"), " ")
		if doc.Paths[path] == nil {
			doc.Paths[path] = map[string]operation{}
		}
		doc.Paths[path][strings.ToLower(method)] = rt.describe(method, path, doc.Components.Schemas)
	}
	return doc
}

func (rt route) describe(method, path string, named schemas) operation {
	text := &jsonschema.Schema{Type: "string"}
	words := strings.FieldsFunc(strings.TrimPrefix(path, "/v1"), func(r rune) bool { return strings.ContainsRune("/{}.-", r) })
	op := operation{
		ID:        strings.ToLower(method) + "_" + cmp.Or(strings.Join(words, "_"), "dashboard"),
		Summary:   rt.summary,
		Security:  []map[string][]string{},
		Responses: map[string]payload{"default": {Description: "What went wrong, and how to fix it.", Content: jsonOf(named, reflect.TypeFor[client.Error]())}},
	}
	// A route that writes its own reply may also fail in its own media, as with the sign-in page or a check that is not ready.
	if rt.in == nil && rt.out == nil && rt.media != jsonMedia {
		op.Responses["default"].Content[rt.media] = content{}
	}
	if roles, limited := rolesWith[rt.access]; limited {
		op.Description = "Needs the role " + roles + "."
	}
	if rt.access != anyone {
		op.Security = append(op.Security, map[string][]string{"token": {}})
	}
	for part := range strings.SplitSeq(path, "/") {
		if strings.HasPrefix(part, "{") {
			op.Parameters = append(op.Parameters, parameter{Name: strings.Trim(part, "{}"), In: "path", Required: true, Schema: text})
		}
	}
	switch {
	case rt.in == nil || rt.in == reflect.TypeFor[none]():
	case method == http.MethodGet:
		query := schemaOf(rt.in)
		for _, name := range query.PropertyOrder {
			schema := query.Properties[name]
			op.Parameters = append(op.Parameters, parameter{Name: name, In: "query", Description: schema.Description, Schema: schema})
		}
	case rt.in == reflect.TypeFor[[]byte]():
		op.RequestBody = &payload{Required: true, Content: map[string]content{binaryMedia: {}}}
	case rt.patches && len(schemaOf(rt.in).Required) > 0:
		schema := schemaOf(rt.in)
		schema.Required = nil
		op.RequestBody = &payload{Content: map[string]content{jsonMedia: {schema}}}
	default:
		op.RequestBody = &payload{Required: rt.creates || len(schemaOf(rt.in).Required) > 0, Content: jsonOf(named, rt.in)}
	}

	status, reply := "200", payload{Description: "Done.", Content: map[string]content{rt.media: {}}}
	switch {
	case rt.media == eventStream && rt.in == nil:
		reply.Description = "Server-sent events, whose data is each a " + named.refer(rt.out).Ref + "."
	case rt.media == eventStream:
		reply.Description = "Server-sent events, whose data is each a " + named.refer(rt.out).Ref + `. The last is named "done", and holds the run.`
		op.Parameters = append(op.Parameters, parameter{Name: "Last-Event-ID", In: "header", Description: "Resume after this event.", Schema: text})
	case rt.out != nil:
		reply.Content = jsonOf(named, rt.out)
	}
	if rt.paged {
		reply.Headers = map[string]parameter{"Link": {Description: `The next page, as rel="next", if there is one.`, Schema: text}}
	}
	if rt.creates {
		status = "201"
	}
	if rt.keyed {
		op.Parameters = append(op.Parameters, parameter{Name: "Idempotency-Key", In: "header", Description: "Makes a repeated request return what the first one made.", Schema: text})
	}
	op.Responses[status] = reply
	if rt.pattern == deliveryPattern {
		describeDelivery(&op)
	}
	return op
}

func jsonOf(named schemas, t reflect.Type) map[string]content {
	return map[string]content{jsonMedia: {named.refer(t)}}
}

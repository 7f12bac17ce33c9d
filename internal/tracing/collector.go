package tracing

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/drover-fleet/drover/internal/net/httpjson"
)

const (
	scopeName = "github.com/drover-fleet/drover"
	// schemaURL names the release of the conventions that the spans follow.
	schemaURL = "https://opentelemetry.io/schemas/1.41.0"
)

// errRefused means that the collector would refuse the same spans again.
var errRefused = errors.New("the collector refused the spans")

// collector is a client of OTLP over HTTP.
type collector struct {
	cfg      *Config
	http     *http.Client
	resource *resourcepb.Resource
}

func newCollector(cfg *Config) *collector {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.MaxIdleConnsPerHost = cfg.tls, senders
	c := &collector{
		cfg:      cfg,
		http:     &http.Client{Transport: transport, Timeout: cfg.timeout, CheckRedirect: httpjson.NoRedirects},
		resource: &resourcepb.Resource{},
	}
	for _, key := range slices.Sorted(maps.Keys(cfg.resource)) {
		c.resource.Attributes = append(c.resource.Attributes, text(key, cfg.resource[key]))
	}
	return c
}

// send makes one request, and may change the spans. After a failure it also returns any wait that the collector asked for.
func (c *collector) send(ctx context.Context, spans []*tracepb.Span) (time.Duration, error) {
	request, err := c.request(spans)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errRefused, err)
	}
	// The reply's body is left out of errors, since it may quote a header.
	response, err := request.Send(ctx, c.http, 64<<10)
	switch {
	case response.OK():
		return 0, nil
	case err != nil:
		return 0, err
	case slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, response.StatusCode):
		return 0, fmt.Errorf("%w with status %d", errRefused, response.StatusCode)
	}
	// A wrong key or path is worth waiting out too, since someone can put it right.
	wait, _ := response.RetryAfter()
	return wait, fmt.Errorf("the collector answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
}

func (c *collector) request(spans []*tracepb.Span) (request httpjson.Request, err error) {
	request = httpjson.Request{Method: http.MethodPost, URL: c.cfg.url, Header: c.cfg.header.Clone()}
	// TracesData has the encoding of an export request, whose own package would link a gRPC gateway.
	data := &tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{
		Resource:   c.resource,
		ScopeSpans: []*tracepb.ScopeSpans{{Scope: &commonpb.InstrumentationScope{Name: scopeName}, SchemaUrl: schemaURL, Spans: spans}},
	}}}
	if c.cfg.json {
		for _, span := range spans {
			span.TraceId, span.SpanId, span.ParentSpanId = shownAsHex(span.TraceId), shownAsHex(span.SpanId), shownAsHex(span.ParentSpanId)
		}
		request.Header.Set("Content-Type", "application/json")
		request.Body, err = protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(data)
	} else {
		request.Header.Set("Content-Type", "application/x-protobuf")
		request.Body, err = proto.Marshal(data)
	}
	if c.cfg.gzip {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write(request.Body) // A buffer takes every write.
		_ = writer.Close()
		request.Header.Set("Content-Encoding", "gzip")
		request.Body = packed.Bytes()
	}
	return request, err
}

// shownAsHex returns the bytes whose base64 is the id in hexadecimal. OTLP's JSON wants ids in
// hexadecimal, and protojson writes all bytes in base64.
func shownAsHex(id []byte) []byte {
	decoded, _ := base64.StdEncoding.DecodeString(hex.EncodeToString(id)) // An id has 16 or 32 digits, which is valid base64.
	return decoded
}

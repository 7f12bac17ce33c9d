package tracing

import (
	"crypto/sha256"
	"strings"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/drover-fleet/drover/queue"
)

// traceID is documented, so that users can find a run's trace.
func traceID(run string) []byte {
	sum := sha256.Sum256([]byte(run))
	return sum[:16]
}

// spanID is the same for whichever worker sends the span. key tells it from the run's other spans.
func spanID(run, key string) []byte {
	sum := sha256.Sum256([]byte(run + " " + key))
	return sum[:8]
}

// span is one that is being built. Its zero value stands for none.
type span struct{ *tracepb.Span }

func nanos(t time.Time) uint64 { return uint64(max(t.UnixNano(), 0)) }

// end allows for workers whose clocks differ.
func (s span) end(at time.Time) { s.EndTimeUnixNano = max(nanos(at), s.StartTimeUnixNano) }

func (s span) isOpen() bool { return s.Span != nil }

// close ends the span, if there is one, and forgets it.
func (s *span) close(at time.Time) {
	if s.isOpen() {
		s.end(at)
	}
	*s = span{}
}

// set adds the attributes that are not nil.
func (s span) set(attributes ...*commonpb.KeyValue) {
	for _, attribute := range attributes {
		if attribute != nil {
			s.Attributes = append(s.Attributes, attribute)
		}
	}
}

// fail marks the span as an error of that type.
func (s span) fail(errorType, message string) {
	s.set(text("error.type", errorType))
	s.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: message}
}

func (s span) addEvent(name string, at time.Time, attributes ...*commonpb.KeyValue) {
	s.Events = append(s.Events, &tracepb.Span_Event{Name: name, TimeUnixNano: nanos(at), Attributes: attributes})
}

// setUsage leaves out the counts of a provider that reports none.
func (s span) setUsage(usage queue.Usage) {
	if usage.Tokens() > 0 {
		s.set(number("gen_ai.usage.input_tokens", usage.InputTokens), number("gen_ai.usage.output_tokens", usage.OutputTokens))
	}
	if usage.CachedTokens > 0 {
		s.set(number("gen_ai.usage.cache_read.input_tokens", usage.CachedTokens))
	}
	if dollars, known := usage.Cost.USD(); known && usage.ModelCalls > 0 {
		s.set(fraction("drover.cost_usd", dollars))
	}
}

// text replaces invalid UTF-8, with which a whole request could not be encoded.
func text(key, value string) *commonpb.KeyValue {
	const replacement = "\uFFFD"
	valid := &commonpb.AnyValue_StringValue{StringValue: strings.ToValidUTF8(value, replacement)}
	return &commonpb.KeyValue{Key: strings.ToValidUTF8(key, replacement), Value: &commonpb.AnyValue{Value: valid}}
}

// textIfAny returns nil for an empty value.
func textIfAny(key, value string) *commonpb.KeyValue {
	if value == "" {
		return nil
	}
	return text(key, value)
}

func listOfOne(key, value string) *commonpb.KeyValue {
	list := &commonpb.ArrayValue{Values: []*commonpb.AnyValue{text(key, value).Value}}
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_ArrayValue{ArrayValue: list}}}
}

func number(key string, value int) *commonpb.KeyValue {
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: int64(value)}}}
}

func fraction(key string, value float64) *commonpb.KeyValue {
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_DoubleValue{DoubleValue: value}}}
}

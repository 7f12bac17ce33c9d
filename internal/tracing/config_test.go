package tracing

import (
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
)

// configOf takes variables without their "OTEL_". Of two with one name, the last counts.
func configOf(pairs ...string) (*Config, error) {
	env := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env["OTEL_"+name] = value
	}
	return ReadConfig(func(name string) string { return env[name] })
}

const anyEndpoint = "EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318"

func TestTracesAreOffUnlessAskedFor(t *testing.T) {
	for _, off := range []string{
		"EXPORTER_OTLP_ENDPOINT= ", "SDK_DISABLED=TRUE", "TRACES_EXPORTER=none", "TRACES_EXPORTER=zipkin", "TRACES_SAMPLER=parentbased_always_off",
	} {
		if cfg, err := configOf(anyEndpoint, off); cfg != nil || err != nil {
			t.Errorf("with %s, got %v, %v", off, cfg, err)
		}
	}
}

func TestOnlyTheGeneralEndpointGetsAPath(t *testing.T) {
	for variable, want := range map[string]string{
		anyEndpoint: "http://127.0.0.1:4318/v1/traces",
		"EXPORTER_OTLP_ENDPOINT=HTTPS://127.0.0.1/otel/\r":     "https://127.0.0.1/otel/v1/traces",
		"EXPORTER_OTLP_TRACES_ENDPOINT=http://127.0.0.1/spans": "http://127.0.0.1/spans",
	} {
		if got := testenv.Must(configOf(anyEndpoint, variable))(t).url; got != want {
			t.Errorf("%s gives %s", variable, got)
		}
	}
}

func TestAMistakeNamesItsVariableAndQuotesNoSecret(t *testing.T) {
	for _, mistake := range []string{
		"EXPORTER_OTLP_ENDPOINT=" + secret + "@127.0.0.1:4318", "EXPORTER_OTLP_TRACES_PROTOCOL=grpc", "EXPORTER_OTLP_COMPRESSION=zip",
		"EXPORTER_OTLP_HEADERS=Authorization: " + secret, "EXPORTER_OTLP_HEADERS=Authorization: " + secret + "==", "EXPORTER_OTLP_HEADERS=a=%0A" + secret,
		"EXPORTER_OTLP_HEADERS=a=%" + secret, "EXPORTER_OTLP_TIMEOUT=10s", "EXPORTER_OTLP_CERTIFICATE=doc.go", "EXPORTER_OTLP_CLIENT_KEY=doc.go",
		"RESOURCE_ATTRIBUTES=team", "TRACES_SAMPLER=xray", "TRACES_SAMPLER_ARG=NaN", "TRACES_SAMPLER_ARG=10",
		"INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=some", "ATTRIBUTE_VALUE_LENGTH_LIMIT=-1",
	} {
		name, _, _ := strings.Cut(mistake, "=")
		cfg, err := configOf(anyEndpoint, "TRACES_SAMPLER=traceidratio", mistake)
		if cfg != nil || err == nil || !strings.Contains(err.Error(), "OTEL_"+name) || strings.Contains(err.Error(), secret) {
			t.Errorf("with %s, got %v, %v", mistake, cfg, err)
		}
	}
}

package tracing

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Config says where traces go, and what they hold. [ReadConfig] makes it.
type Config struct {
	url        string
	header     http.Header
	timeout    time.Duration
	tls        *tls.Config
	gzip, json bool

	resource map[string]string
	// share is the part of all runs that is traced, from 0 to 1.
	share float64
	// content says that spans hold prompts, replies and results, each cut to maxText characters.
	content bool
	maxText int
}

const (
	defaultTimeout = 10 * time.Second
	defaultMaxText = 16 << 10
)

// variables looks up OpenTelemetry's standard variables.
type variables func(name string) string

// exporter returns an exporter's variable with its name. The one for traces alone comes before the one for all signals.
func (get variables) exporter(suffix string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix
	if get(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, get(name)
}

// ReadConfig reads OpenTelemetry's standard variables. It returns nil if they ask for no traces.
// An error names the variable, and never quotes an address or a header.
func ReadConfig(lookup func(name string) string) (*Config, error) {
	get := variables(func(name string) string { return strings.TrimSpace(lookup(name)) })
	_, endpoint := get.exporter("ENDPOINT")
	exporters := strings.ToLower(cmp.Or(get("OTEL_TRACES_EXPORTER"), "otlp"))
	if endpoint == "" || strings.EqualFold(get("OTEL_SDK_DISABLED"), "true") || !strings.Contains(exporters, "otlp") {
		return nil, nil
	}
	cfg := &Config{}
	err := errors.Join(cfg.readEndpoint(get), cfg.readEncoding(get), cfg.readHeaders(get), cfg.readTimeout(get),
		cfg.readTLS(get), cfg.readResource(get), cfg.readSampler(get), cfg.readContent(get))
	if err != nil || cfg.share == 0 {
		return nil, err
	}
	return cfg, nil
}

func (cfg *Config) readEndpoint(get variables) error {
	name, text := get.exporter("ENDPOINT")
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return fmt.Errorf("%s is not an http or https URL: write it like http://localhost:4318", name)
	}
	if name == "OTEL_EXPORTER_OTLP_ENDPOINT" {
		u = u.JoinPath("v1", "traces")
	}
	cfg.url = u.String()
	return nil
}

func (cfg *Config) readEncoding(get variables) error {
	switch name, protocol := get.exporter("PROTOCOL"); strings.ToLower(protocol) {
	case "", "http/protobuf":
	case "http/json":
		cfg.json = true
	default:
		return fmt.Errorf("%s is %.40q: use http/protobuf or http/json, with the collector's HTTP port, which is usually 4318", name, protocol)
	}
	switch name, compression := get.exporter("COMPRESSION"); strings.ToLower(compression) {
	case "", "none":
	case "gzip":
		cfg.gzip = true
	default:
		return fmt.Errorf("%s is %.40q: use gzip or none", name, compression)
	}
	return nil
}

// readPairs reads a list such as "a=1,b=two%20words".
func readPairs(name, text string) (map[string]string, error) {
	pairs := map[string]string{}
	for i, item := range strings.Split(text, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		key, escaped, found := strings.Cut(item, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if !found || strings.TrimSpace(key) == "" || err != nil {
			return nil, fmt.Errorf("item %d of %s is not NAME=VALUE: in a value, write a comma as %%2C and a percent sign as %%25", i+1, name)
		}
		pairs[strings.TrimSpace(key)] = value
	}
	return pairs, nil
}

func (cfg *Config) readHeaders(get variables) error {
	name, text := get.exporter("HEADERS")
	pairs, err := readPairs(name, text)
	cfg.header = http.Header{}
	for key, value := range pairs {
		if !httpguts.ValidHeaderFieldName(key) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("%s has a character that no header may hold: write it like Authorization=Bearer%%20TOKEN", name)
		}
		cfg.header.Set(key, value)
	}
	return err
}

func (cfg *Config) readTimeout(get variables) error {
	name, text := get.exporter("TIMEOUT")
	millis, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 31)
	if err != nil {
		return fmt.Errorf("%s is %.40q: give a whole number of milliseconds", name, text)
	}
	cfg.timeout = cmp.Or(time.Duration(millis)*time.Millisecond, defaultTimeout)
	return nil
}

func (cfg *Config) readTLS(get variables) error {
	cfg.tls = &tls.Config{}
	if name, path := get.exporter("CERTIFICATE"); path != "" {
		trusted, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		cfg.tls.RootCAs = x509.NewCertPool()
		if !cfg.tls.RootCAs.AppendCertsFromPEM(trusted) {
			return fmt.Errorf("%s: %s holds no certificate: name a PEM file", name, path)
		}
	}
	certName, certPath := get.exporter("CLIENT_CERTIFICATE")
	keyName, keyPath := get.exporter("CLIENT_KEY")
	if certPath == "" && keyPath == "" {
		return nil
	}
	own, err := tls.LoadX509KeyPair(certPath, keyPath)
	if err != nil {
		return fmt.Errorf("%s and %s must each name a PEM file: %w", certName, keyName, err)
	}
	cfg.tls.Certificates = []tls.Certificate{own}
	return nil
}

func (cfg *Config) readResource(get variables) (err error) {
	const name = "OTEL_RESOURCE_ATTRIBUTES"
	cfg.resource, err = readPairs(name, get(name))
	if err == nil {
		cfg.resource["service.name"] = cmp.Or(get("OTEL_SERVICE_NAME"), cfg.resource["service.name"], "drover")
	}
	return err
}

// readSampler treats a sampler that is based on the parent like the plain one, since a run's trace has no parent.
func (cfg *Config) readSampler(get variables) (err error) {
	switch sampler := get("OTEL_TRACES_SAMPLER"); strings.TrimPrefix(strings.ToLower(sampler), "parentbased_") {
	case "", "always_on":
		cfg.share = 1
	case "always_off":
	case "traceidratio":
		text := get("OTEL_TRACES_SAMPLER_ARG")
		cfg.share, err = strconv.ParseFloat(cmp.Or(text, "1"), 64)
		inRange := cfg.share >= 0 && cfg.share <= 1
		if err != nil || !inRange {
			return fmt.Errorf("OTEL_TRACES_SAMPLER_ARG is %.40q: give a share from 0 to 1", text)
		}
	default:
		return fmt.Errorf("OTEL_TRACES_SAMPLER is %.40q: use always_on, always_off or traceidratio", sampler)
	}
	return nil
}

func (cfg *Config) readContent(get variables) error {
	const capture = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
	switch strings.ToLower(get(capture)) {
	case "true", "span_only", "span_and_event":
		cfg.content = true
	case "", "false", "no_content", "event_only":
	default:
		return fmt.Errorf("%s is %.40q: use true or false", capture, get(capture))
	}
	name := "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT"
	if get(name) == "" {
		name = "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
	}
	limit, err := strconv.ParseUint(cmp.Or(get(name), strconv.Itoa(defaultMaxText)), 10, 31)
	if err != nil {
		return fmt.Errorf("%s is %.40q: give a whole number of characters", name, get(name))
	}
	cfg.maxText = int(limit)
	return nil
}

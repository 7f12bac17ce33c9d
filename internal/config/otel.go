package config

import (
	"net/url"
	"strings"
)

// Variable returns one that belongs to no setting, such as OpenTelemetry's, from the environment or else from .env.
func (l *Loaded) Variable(name string) string { return l.sources.lookup(name).text }

// otelSecrets returns what signs in to a collector: the values of its headers, as written and
// decoded, and a password in its address. Those that .env has and the environment overrides count too.
func (l *Loaded) otelSecrets() (secrets []string) {
	for _, prefix := range []string{"OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_TRACES_"} {
		secrets = append(secrets, urlSecrets(l.Variable(prefix+"ENDPOINT"))...)
		for item := range strings.SplitSeq(l.Variable(prefix+"HEADERS")+","+l.sources.dotenv[prefix+"HEADERS"].text, ",") {
			_, written, _ := strings.Cut(item, "=")
			decoded, _ := url.PathUnescape(strings.TrimSpace(written))
			for _, text := range []string{written, decoded, authScheme().ReplaceAllString(decoded, "")} {
				if looksSecret("SECRET", text) {
					secrets = append(secrets, text)
				}
			}
		}
	}
	return secrets
}

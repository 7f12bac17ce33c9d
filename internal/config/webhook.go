package config

import (
	"strings"

	"github.com/drover-fleet/drover/internal/api/webhookenv"
)

// WebhookSecret returns a variable's value, from the environment or .env, if a webhook may name it.
func (l *Loaded) WebhookSecret(variable string) string {
	if !isWebhookVariable(variable) {
		return ""
	}
	return strings.TrimSpace(l.sources.lookup(variable).text)
}

func isWebhookVariable(name string) bool { return webhookenv.Check(name) == nil }

// isWebhookSecret reports whether a variable of the environment is redacted because a webhook may name it.
// A name that only ends in SECRET may as well hold what a secret is called, so a short value does not count.
func isWebhookSecret(name, text string) bool {
	const shortest = 16
	return isWebhookVariable(name) && len(text) >= shortest && looksSecret(name, text)
}

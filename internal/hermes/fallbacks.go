package hermes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/config"
)

type fallback struct {
	Provider  string `yaml:"provider"`
	Model     string `yaml:"model"`
	BaseURL   string `yaml:"base_url"`
	APIKey    string `yaml:"api_key"`
	KeyEnv    string `yaml:"key_env"`
	APIKeyEnv string `yaml:"api_key_env"`
	APIMode   string `yaml:"api_mode"`
}

// planFallbacks gives each of Hermes's fallbacks an entry under providers, and names those in its order.
func (im *importer) planFallbacks(h *home) {
	var entries []string
	for _, key := range []string{"fallback_providers", "fallback_model"} {
		var listed oneOrMore[fallback]
		if node := h.takeNode(key); node != nil && node.Decode(&listed) != nil {
			im.report("setting", key, LeftOut, "each of its entries must have a provider and a model")
			continue
		}
		for i, f := range listed {
			entry, err := im.planFallback(h, f)
			if err != nil {
				im.report("setting", fmt.Sprintf("%s, entry %d", key, i+1), LeftOut, err.Error())
			} else if !slices.Contains(entries, entry) {
				entries = append(entries, entry)
			}
		}
	}
	im.want("fallback_providers", strings.Join(entries, ","))
}

func (im *importer) planFallback(h *home, f fallback) (string, error) {
	provider, model := strings.TrimSpace(h.expand(f.Provider)), strings.TrimSpace(h.expand(f.Model))
	if model == "" || strings.ContainsAny(model, " ,") {
		return "", fmt.Errorf("it needs the name of a model, and has %.80q", model)
	}
	server, err := h.models.find(provider, h.expand(f.BaseURL))
	if err != nil {
		return "", err
	}
	// A second model at the main server uses the key that is given under model.
	if main := h.models.server; server.url == main.url && server.key == "" {
		server = main
	}
	server.key = cmp.Or(h.expand(f.APIKey), h.variable(f.KeyEnv, f.APIKeyEnv), server.key)
	if kind := protocol(f.APIMode); kind != "openai" {
		server.kind = kind
	}
	return config.Fallback{Provider: im.provide(server, provider), Model: server.nameAt(model)}.String(), nil
}

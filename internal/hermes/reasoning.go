package hermes

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/config"
)

const effortKey = "agent.reasoning_effort"

// reasoning is how much a home has its models think.
type reasoning struct {
	usual string
	// overrides are by the model's name, as the user has spelled it.
	overrides map[string]string
}

func (h *home) readReasoning() reasoning {
	r := reasoning{usual: h.take(effortKey)}
	if node := h.others["agent.reasoning_overrides"]; node != nil && node.Decode(&r.overrides) == nil {
		delete(h.others, "agent.reasoning_overrides")
	}
	return r
}

// levelFor returns the level at which Hermes runs a model, or "" if the provider decides.
func (r reasoning) levelFor(model string, n *notes) string {
	// Hermes takes dots for dashes, and a name with or without its provider.
	bare := func(name string) string { return slug(name[strings.LastIndex(name, "/")+1:]) }
	override := r.overrides[model]
	for _, name := range slices.Sorted(maps.Keys(r.overrides)) {
		if model != "" && bare(name) == bare(model) {
			override = cmp.Or(override, r.overrides[name])
		}
	}
	return cmp.Or(levelOf(override, n), levelOf(r.usual, n))
}

// levelOf also reads the words that Hermes's YAML takes for false and true.
func levelOf(text string, n *notes) string {
	switch level := strings.ToLower(strings.TrimSpace(text)); {
	case slices.Contains([]string{"false", "off", "no", "disabled"}, level):
		return "none"
	case slices.Contains([]string{"", "true", "on", "yes"}, level):
	case config.Check(effortKey, level) != nil:
		n.add("there is no reasoning effort %.40q", text)
	default:
		return level
	}
	return ""
}

// planReasoning gives a job a level of its own where its model's differs from that of its home's model.
func (p *plannedJob) planReasoning(h *home, j job) {
	var reported notes // The home's own mistakes are reported with its settings.
	p.Reasoning = levelOf(strings.Join(j.Reasoning, ""), &p.notes)
	if level := h.reasoning.levelFor(j.Model.Model, &reported); j.Model.Model != "" && level != h.reasoning.levelFor(h.models.model, &reported) {
		p.Reasoning = cmp.Or(p.Reasoning, level)
	}
}

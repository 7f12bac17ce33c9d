package hermes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/config"
)

func (im *importer) want(key, text string) {
	if text != "" {
		im.wanted[key] = text
	}
}

// planSettings turns the main home's settings into drover's.
func (im *importer) planSettings() {
	h := im.main()
	im.planModel(h)
	im.planFallbacks(h)
	im.want("agent.max_steps", h.take("agent.max_turns", "max_turns"))
	if cwd := h.take("terminal.cwd"); cwd != "." && cwd != "auto" {
		im.want("terminal.cwd", cwd)
	}
	if chat := h.variable("TELEGRAM_HOME_CHANNEL"); chat != "" {
		im.telegram(h, "telegram", chat, "")
	}
	var changes notes
	im.want(effortKey, h.reasoning.levelFor(h.models.model, &changes))
	im.want("terminal.backend", im.knownBackend(h.take("terminal.backend"), &changes))
	for key, text := range h.values {
		// These name providers and platforms, which mean something else here.
		if section, _, _ := strings.Cut(key, "."); !slices.Contains([]string{"auxiliary", "providers", "platform_toolsets"}, section) {
			im.want(key, h.take(key))
		} else if text == "auto" {
			h.take(key)
		}
	}
	for _, renamed := range [][2]string{{"agent.toolsets", "toolsets"}, {"platform_toolsets.chat", "platform_toolsets.cli"}, {"platform_toolsets.cron", "platform_toolsets.cron"}} {
		im.want(renamed[0], strings.Join(im.knownToolsets(config.List(h.take(renamed[1])), &changes), ","))
	}
	for _, change := range changes {
		im.report("setting", "config.yaml", LeftOut, change)
	}
}

func (im *importer) planModel(h *home) {
	m := h.models
	if m.err != nil {
		im.report("setting", "model", LeftOut, m.err.Error())
	}
	limits := map[string]string{"context_length": h.take("model.context_length"), "max_tokens": h.take("model.max_tokens")}
	if m.server.url != "" {
		name := im.provide(m.server, "")
		im.want("model.provider", name)
		limits["model"] = m.server.nameAt(m.model)
		im.want("model.name", limits["model"])
		for field, text := range limits {
			im.want("providers."+name+"."+field, text)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.named)) {
		im.provide(m.named[name], name)
	}
}

// telegram plans a target, and reports false if the home has no bot.
func (im *importer) telegram(h *home, name, chat, thread string) bool {
	token := cmp.Or(h.variable("TELEGRAM_BOT_TOKEN"), im.main().variable("TELEGRAM_BOT_TOKEN"))
	if token != "" {
		for field, text := range map[string]string{"type": "telegram", "token": token, "chat": chat, "thread": thread} {
			im.want("targets."+name+"."+field, text)
		}
	}
	return token != ""
}

// knownToolsets drops the toolsets that drover lacks. If none is left it returns "none", since an
// empty list would stand for the defaults.
func (im *importer) knownToolsets(names []string, n *notes) (known []string) {
	for _, name := range names {
		server := "mcp_servers." + strings.TrimPrefix(strings.ToLower(name), "mcp-")
		if im.CheckNames([]string{name}, "") == nil || im.wanted[server+".command"]+im.wanted[server+".url"] != "" {
			known = append(known, name)
		} else {
			n.add("drover has no toolset %.40q", name)
		}
	}
	if len(names) > 0 && known == nil {
		return []string{"none"}
	}
	return known
}

func (im *importer) knownBackend(name string, n *notes) string {
	name = strings.ToLower(name)
	if im.CheckNames(nil, name) != nil {
		n.add("drover has no backend %.40q, so commands run on the default one", name)
		return ""
	}
	return name
}

// groupOf names the settings that only make sense together, such as an address
// and its key. They are taken whole or not at all.
func groupOf(key string) string {
	switch parts := strings.Split(key, "."); {
	case slices.Contains([]string{"providers", "mcp_servers", "targets"}, parts[0]):
		return parts[0] + "." + parts[1] + "."
	case slices.Contains([]string{"model", "homeassistant", "image_gen", "tts"}, parts[0]):
		return parts[0] + "."
	}
	for _, start := range []string{"terminal.ssh_", "terminal.modal_", "terminal.daytona_", "terminal.vercel_"} {
		if strings.HasPrefix(key, start) {
			return start
		}
	}
	return key
}

// ownGroups returns the groups in which the user has chosen something else than Hermes.
func (im *importer) ownGroups() map[string]bool {
	own := map[string]bool{}
	for _, entry := range im.Settings.Entries() {
		// These are not a choice of model.
		harmless := slices.Contains([]string{"OPENAI_API_KEY", "ANTHROPIC_API_KEY"}, entry.Where) || entry.Key == "model.retry_for" || entry.Key == "model.idle_timeout"
		if entry.Origin.IsSet() && !harmless && !im.Settings.Holds(entry.Key, im.wanted[entry.Key]) {
			own[groupOf(entry.Key)] = true
		}
	}
	return own
}

func (im *importer) storeSettings() error {
	own := im.ownGroups()
	keys := slices.Sorted(maps.Keys(im.wanted))
	// model.provider is checked against the entries under providers.
	if at := slices.Index(keys, "model.provider"); at >= 0 {
		keys = append(slices.Delete(keys, at, at+1), "model.provider")
	}
	for _, key := range keys {
		switch err := config.Check(key, im.wanted[key]); {
		case err != nil:
			im.report("setting", key, LeftOut, err.Error())
		case im.Settings.Holds(key, im.wanted[key]):
			im.report("setting", key, Present)
		case own[groupOf(key)]:
			im.report("setting", key, LeftOut, "your own settings stay")
			delete(im.wanted, key)
		default:
			if err := im.write(func() error { return im.set(key) }); err != nil {
				return fmt.Errorf("store the setting %s: %w", key, err)
			}
			im.report("setting", key, Imported)
		}
	}
	if err := im.storeForwarded(); err != nil {
		return err
	}
	for _, h := range im.homes {
		im.listUnused(h)
	}
	return nil
}

// set keeps secrets out of config.yaml, also in a setting that is not meant for one.
func (im *importer) set(key string) error {
	text := im.wanted[key]
	if entry, err := im.Settings.Get(key); err == nil && (im.secrets.String(text) != text || strings.Contains(text, "${") || im.main().expanded[key]) {
		return config.SetVariable(im.Settings.Home, entry.Variable, text)
	}
	return config.Set(im.Settings.Home, key, text)
}

// storeForwarded copies the variables that containers are to get.
func (im *importer) storeForwarded() error {
	for _, name := range config.List(im.wanted["terminal.docker_forward_env"]) {
		switch text := im.main().variable(name); {
		case text == "":
		case im.Settings.HasVariable(name):
			im.report("variable", name, Present)
		case name == "OPENAI_API_KEY" || name == "ANTHROPIC_API_KEY" || strings.HasPrefix(name, "DROVER_"):
			im.report("variable", name, LeftOut, "containers never get drover's own keys")
		default:
			if err := im.write(func() error { return config.SetVariable(im.Settings.Home, name, text) }); err != nil {
				return err
			}
			im.report("variable", name, Imported)
		}
	}
	return nil
}

func (im *importer) listUnused(h *home) {
	reason := "drover has no such setting"
	if h != im.main() {
		reason = "a profile in drover has no such setting"
	}
	keys := slices.Collect(maps.Keys(h.values))
	for key, node := range h.others {
		if key != "_config_version" && (len(node.Content) > 0 || node.Kind == yaml.ScalarNode && node.Value != "") {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		im.report("setting", h.label(key), LeftOut, reason)
	}
	for _, name := range h.unusedVariables() {
		im.report("variable", h.label(name), LeftOut, "no imported setting uses it")
	}
	for _, line := range h.files.Unset {
		im.report("variable", h.label("config.yaml"), LeftOut, line)
	}
}

package wiring

import (
	"errors"
	"fmt"
	"slices"

	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/webhook"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
)

// A Platform is a source of jobs, with the toolsets of those that name none.
type Platform struct {
	Source queue.Source
	Names  []string
	// own is false while the names are the default for all sources.
	own bool
}

// Platform returns a source's toolsets, as the settings have them.
func (w *Wiring) Platform(source queue.Source) Platform {
	set := w.settings.Platforms
	names := map[queue.Source][]string{
		queue.SourceChat: set.Chat, queue.SourceCLI: set.CLI, queue.SourceCron: set.Cron,
		queue.SourceKanban: set.Kanban, queue.SourceBatch: set.Batch, queue.SourceAPI: set.API, queue.SourceWebhook: set.Webhook,
	}[source]
	switch origin := w.settings.Origin("agent.toolsets"); {
	case origin.Locked():
	case names != nil:
		return Platform{source, names, true}
	case source == queue.SourceWebhook:
		return Platform{source, []string{"web"}, true}
	case source == queue.SourceChat && !origin.IsSet():
		return Platform{source, []string{"all", "kanban"}, true}
	}
	return Platform{source, w.settings.Agent.Toolsets, false}
}

// Key names the setting that holds its toolsets.
func (p Platform) Key() string { return "platform_toolsets." + string(p.Source) }

func (p Platform) always(toolset string) bool {
	return p.Source == queue.SourceKanban && toolset == "kanban"
}

// onlyByName reports whether its jobs get a toolset only if they name it themselves, which no switch changes.
func (p Platform) onlyByName(toolset string) bool {
	return p.Source == queue.SourceWebhook && !slices.Contains(webhook.SafeToolsets(), toolset)
}

// Has reports whether its jobs get a toolset, on a worker that has what that needs.
func (p Platform) Has(registry *tools.Registry, toolset string) bool {
	if p.onlyByName(toolset) {
		return false
	}
	return p.always(toolset) || slices.Contains(membersOf(registry, p.Names...), toolset) && !slices.Contains(fleet.DeniedToolsets(p.Source, p.Names), toolset)
}

// membersOf returns the toolsets' own names, with each preset's members in its place.
func membersOf(registry *tools.Registry, names ...string) (members []string) {
	for _, name := range names {
		switch toolset, known := registry.Lookup(name); {
		case !known:
			members = append(members, name)
		case toolset.IsPreset():
			members = append(members, membersOf(registry, toolset.Includes...)...)
		default:
			members = append(members, toolset.Name)
		}
	}
	return members
}

// Turn switches a toolset or a preset on or off. The list keeps its presets for as
// long as they are whole, so that toolsets which join them later come too.
func (p *Platform) Turn(registry *tools.Registry, name string, on bool) error {
	members := membersOf(registry, name)
	switch {
	case on && fleet.NeverGets(p.Source, name):
		return fmt.Errorf("%s jobs never get %s", p.Source, name)
	case on && slices.ContainsFunc(members, p.onlyByName):
		return fmt.Errorf("a webhook's prompt holds someone else's text, so no switch gives it %s: name it in 'drover webhook subscribe --toolsets'", name)
	case !on && p.always(name):
		return errors.New("a card always gets kanban, which ends its run")
	case !slices.ContainsFunc(members, func(member string) bool { return p.Has(registry, member) != on }):
		return nil
	case on:
		p.Names = append(slices.DeleteFunc(slices.Clone(p.Names), func(old string) bool { return old == tools.None }), name)
		return nil
	}
	var kept []string
	for _, old := range p.Names {
		parts := membersOf(registry, old)
		if !slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(members, part) }) {
			parts = []string{old}
		} else {
			parts = slices.DeleteFunc(parts, func(part string) bool { return slices.Contains(members, part) || !p.Has(registry, part) })
		}
		kept = append(kept, slices.DeleteFunc(parts, func(part string) bool { return slices.Contains(kept, part) })...)
	}
	p.Names = OrNone(kept)
	return nil
}

// OrNone keeps an empty list from being taken for no choice.
func OrNone(names []string) []string {
	if len(names) == 0 {
		return []string{tools.None}
	}
	return names
}

// usable leaves out what the registry lacks or does not allow. No job asked for
// those by name, so none should fail for them.
func usable(registry *tools.Registry, names []string) (kept []string) {
	for _, name := range names {
		toolset, _ := registry.Lookup(name)
		if _, err := registry.Select([]string{name}); err == nil {
			kept = append(kept, name)
		} else if toolset.IsPreset() {
			kept = append(kept, usable(registry, toolset.Includes)...)
		}
	}
	return kept
}

// platformToolsets returns a worker's defaults for the sources that have their own.
func (w *Wiring) platformToolsets(registry *tools.Registry) map[queue.Source][]string {
	defaults := map[queue.Source][]string{}
	for _, source := range queue.Sources() {
		if p := w.Platform(source); p.own {
			if err := registry.Check(p.Names); err != nil {
				w.log.Warn(p.Key() + ": " + err.Error())
			}
			defaults[source] = OrNone(usable(registry, p.Names))
		}
	}
	return defaults
}

// toolsetsOf returns the toolsets that a command stores with its job. Those of the other
// sources' platforms stay with the workers, so that a switch also reaches the cron
// jobs and cards that are already stored.
func (w *Wiring) toolsetsOf(source queue.Source, counts func(key string) bool) ([]string, error) {
	p := w.Platform(source)
	switch origin := w.settings.Origin("agent.toolsets"); {
	case source == queue.SourceWebhook && origin != config.FromFlag:
		// A setting that was meant for one's own prompts must not give a stranger's a shell.
		return nil, nil
	case origin >= config.FromFlag || !p.own && counts("agent.toolsets"):
		return w.settings.Agent.Toolsets, nil
	case !counts(p.Key()) || source != queue.SourceCLI && source != queue.SourceBatch:
		return nil, nil
	case w.settings.Redis.URL != "" || w.settings.Server.URL != "":
		// A fleet's workers may have the keys and programs that this machine lacks.
		return OrNone(p.Names), nil
	}
	registry, err := w.Toolsets(nil)
	if err != nil {
		return nil, err
	}
	return OrNone(usable(registry, p.Names)), nil
}

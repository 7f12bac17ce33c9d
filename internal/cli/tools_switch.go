package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
)

func (t *toolsCLI) turn(given []string, on bool) error {
	for _, name := range queue.ParseNames(given...) {
		// A name that is no longer a toolset's can still be taken off a list.
		listed := slices.ContainsFunc(t.platforms, func(p wiring.Platform) bool { return slices.Contains(p.Names, name) })
		if err := t.registry.Check([]string{name}); err != nil && (on || !listed) {
			return badInput(err)
		}
		var refusals []error
		for i := range t.platforms {
			if err := t.platforms[i].Turn(t.registry, name, on); err != nil {
				refusals = append(refusals, err)
			}
		}
		if len(refusals) == len(t.platforms) {
			return badInput(refusals[0])
		}
		for _, err := range refusals {
			t.warn("%v", err)
		}
		if toolset, _ := t.registry.Lookup(name); on && toolset.Needs != "" {
			t.warn("on this machine, %s needs %s", name, toolset.Needs)
		}
	}
	return t.save()
}

func (t *toolsCLI) reset(context.Context, []string) error {
	for i := range t.platforms {
		t.platforms[i].Names = nil
	}
	return t.save()
}

// save stores the lists that have changed, and prints all as they then are.
func (t *toolsCLI) save() error {
	changed := slices.DeleteFunc(slices.Clone(t.platforms), func(p wiring.Platform) bool {
		return p.Names != nil && slices.Equal(p.Names, t.wire().Platform(p.Source).Names)
	})
	for _, p := range changed {
		entry, _ := t.settings.Get(p.Key())
		if all, _ := t.settings.Get("agent.toolsets"); all.Origin.Locked() {
			entry = all
		}
		if entry.Origin > config.FromDotenv {
			return badInput(fmt.Errorf("%s sets %s, which no switch overrides: change it there", entry.Where, entry.Key))
		}
	}
	for _, p := range changed {
		if err := config.Set(t.settings.Home, p.Key(), strings.Join(p.Names, ",")); err != nil {
			return badInput(err)
		}
	}
	if err := t.load(nil); err != nil {
		return err
	}
	lists := map[queue.Source][]string{}
	var lines []string
	for _, p := range t.platforms {
		lists[p.Source] = wiring.OrNone(t.wire().Platform(p.Source).Names)
		lines = append(lines, fmt.Sprintf("%s: %s", p.Source, strings.Join(lists[p.Source], ", ")))
	}
	if slices.ContainsFunc(changed, func(p wiring.Platform) bool {
		return p.Source == queue.SourceCron || p.Source == queue.SourceKanban || p.Source == queue.SourceAPI || p.Source == queue.SourceWebhook
	}) {
		fmt.Fprintln(t.stderr, "Workers read the switches of cron, kanban, api and webhook from their own settings, as they start.")
	}
	return t.print(lists, strings.Join(lines, "\n"))
}

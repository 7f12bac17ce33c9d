package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
)

// toolsCLI is what the commands under drover tools share.
type toolsCLI struct {
	*app
	registry *tools.Registry
	// chosen is the flag --platform, and platforms are those that it names.
	chosen    []string
	platforms []wiring.Platform
}

func (a *app) toolsCommand() *cobra.Command {
	t := &toolsCLI{app: a}
	list := t.command("list", "List the toolsets, where each is on, and what it needs", takes(0, 0), t.list)
	list.Aliases = []string{"ls"}
	turn := func(on bool) func(context.Context, []string) error {
		return func(_ context.Context, names []string) error { return t.turn(names, on) }
	}
	cmd := parent("tools", "List the toolsets, and choose those of jobs that name none", list,
		t.command("show NAME", "Show a toolset's tools, or one tool, with their arguments", takes(1, 1), t.show),
		t.command("enable TOOLSET...", "Switch toolsets on for --platform", takes(1, 100), turn(true)),
		t.command("disable TOOLSET...", "Switch toolsets off for --platform", takes(1, 100), turn(false)),
		t.command("reset", "Give --platform its default toolsets again", takes(0, 0), t.reset),
		t.command("pick", "Switch toolsets on and off on the screen", takes(0, 0), t.pick),
	)
	cmd.GroupID = groupFleet
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return helpOrUnknown(cmd, args)
		}
		return list.RunE(cmd, args)
	}
	cmd.Example = `  drover tools
  drover tools show read_file
  drover tools enable web memory --platform cli,cron`
	cmd.PersistentFlags().StringSliceVar(&t.chosen, "platform", nil, "these `PLATFORMS`: chat, cli, cron, kanban, batch, api, webhook or all (default: cli for a change, else all)")
	return cmd
}

func (t *toolsCLI) command(use, short string, args cobra.PositionalArgs, do func(context.Context, []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) (err error) {
		if err := t.load(nil); err != nil {
			return err
		}
		if t.registry, err = t.wire().Toolsets(nil); err != nil {
			return badInput(err)
		}
		defer t.registry.Close()
		if !cmd.Flags().Changed("platform") {
			t.chosen = []string{"all"}
			if slices.Contains([]string{"enable", "disable", "reset"}, cmd.Name()) {
				t.chosen = []string{string(queue.SourceCLI)}
			}
		}
		if t.platforms, err = t.platformsNamed(t.chosen); err != nil {
			return badInput(err)
		}
		return do(cmd.Context(), args)
	}}
	if strings.Contains(use, " ") {
		cmd.ValidArgsFunction = t.completer(t.toolsetNames)
	}
	return cmd
}

func (a *app) platformsNamed(given []string) (platforms []wiring.Platform, err error) {
	names, known := queue.ParseNames(given...), []string{"all"}
	for _, source := range queue.Sources() {
		known = append(known, string(source))
		if slices.Contains(names, "all") || slices.Contains(names, string(source)) {
			platforms = append(platforms, a.wire().Platform(source))
		}
	}
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("unknown platform %.80q: %s", name, suggest.Choices(name, known))
		}
	}
	return platforms, nil
}

type toolsetView struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Aliases     []string `json:"aliases,omitempty"`
	Preset      bool     `json:"preset"`
	Includes    []string `json:"includes,omitempty"`
	Available   bool     `json:"available"`
	Needs       string   `json:"needs,omitempty"`
	// Platforms says for each whether the toolset is on. A preset has none.
	Platforms map[queue.Source]bool `json:"platforms,omitempty"`
	Tools     []toolView            `json:"tools"`
}

type toolView struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Aliases     []string        `json:"aliases,omitempty"`
	Needs       string          `json:"needs,omitempty"`
	Schema      json.RawMessage `json:"schema"`
}

func (t *toolsCLI) view(toolset tools.Toolset) toolsetView {
	v := toolsetView{
		Name: toolset.Name, Description: toolset.Description, Aliases: toolset.Aliases, Preset: toolset.IsPreset(), Includes: toolset.Includes,
		Available: toolset.Needs == "", Needs: toolset.Needs, Platforms: map[queue.Source]bool{}, Tools: []toolView{},
	}
	for _, tool := range toolset.Tools {
		v.Tools = append(v.Tools, toolView{tool.Name, tool.Description, tool.Aliases, tool.Needs, tool.Schema()})
	}
	for _, p := range t.platforms {
		if !v.Preset {
			v.Platforms[p.Source] = p.Has(t.registry, v.Name)
		}
	}
	return v
}

// views returns the toolsets and the presets, each by name.
func (t *toolsCLI) views() (toolsets, presets []toolsetView) {
	for _, name := range t.registry.Names() {
		if toolset, _ := t.registry.Lookup(name); toolset.IsPreset() {
			presets = append(presets, t.view(toolset))
		} else {
			toolsets = append(toolsets, t.view(toolset))
		}
	}
	return toolsets, presets
}

func (t *toolsCLI) list(context.Context, []string) error {
	toolsets, presets := t.views()
	if t.json {
		return t.printJSON(slices.Concat(toolsets, presets))
	}
	header := []string{"TOOLSET"}
	for _, p := range t.platforms {
		header = append(header, strings.ToUpper(string(p.Source)))
	}
	switches, bundles, lacking := [][]string{append(header, "FOR")}, [][]string{{"PRESET", "FOR"}}, [][]string{{"NOT AVAILABLE HERE", "NEEDS"}}
	for _, v := range toolsets {
		row := []string{v.Name}
		for _, p := range t.platforms {
			row = append(row, t.cell(p, v))
		}
		switches = append(switches, append(row, display.OneLine(v.Description, 60)))
		if !v.Available {
			lacking = append(lacking, []string{v.Name, v.Needs})
		}
		for _, tool := range v.Tools {
			if v.Available && tool.Needs != "" {
				lacking = append(lacking, []string{tool.Name + " of " + v.Name, tool.Needs})
			}
		}
	}
	for _, v := range presets {
		bundles = append(bundles, []string{v.Name, v.Description})
	}
	err := t.printTable(nil, switches, "")
	for _, rows := range [][][]string{bundles, lacking} {
		if err == nil && len(rows) > 1 {
			fmt.Fprintln(t.stdout)
			err = t.printTable(nil, rows, "")
		}
	}
	return err
}

// cell puts a toolset that is on but not available in brackets.
func (t *toolsCLI) cell(p wiring.Platform, v toolsetView) string {
	switch on := p.Has(t.registry, v.Name); {
	case fleet.NeverGets(p.Source, v.Name):
		return "never"
	case on && v.Available:
		return "on"
	case on:
		return "(on)"
	}
	return "-"
}

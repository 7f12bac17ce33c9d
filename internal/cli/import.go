package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/internal/hermes"
	"github.com/drover-fleet/drover/internal/host/hostpath"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
)

// importReport is what an import prints.
type importReport struct {
	DryRun bool          `json:"dry_run"`
	Items  []hermes.Item `json:"items"`
}

func (a *app) importCommand() *cobra.Command {
	var report importReport
	cmd := &cobra.Command{
		Use:   "hermes DIR",
		Short: "Carry over a Hermes Agent home, usually ~/.hermes",
		Long: `Carry over a Hermes Agent home, usually ~/.hermes: settings, profiles, memory,
skills, cron jobs, webhooks and Kanban boards.

It only adds, so it is safe to repeat, and it never changes DIR. Nothing starts by
itself: cron jobs are paused, and cards that could start are parked.`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := hostpath.Abs(args[0])
			if home, err := config.Home(); err == nil && isInside(home, dir) {
				return badInput(fmt.Errorf("drover's home is in %s, which an import must not change: name Hermes's home, or set DROVER_HOME to another folder", dir))
			}
			source, err := hermes.Read(dir)
			if err != nil {
				return badInput(err)
			}
			need := wiring.Lasting
			if report.DryRun {
				need = wiring.AnyStore
			}
			return a.withFleet(cmd.Context(), need, func(s *session) error {
				report.Items, err = hermes.Import(cmd.Context(), source, hermes.Options{
					Fleet: s.Fleet, Settings: a.settings, DryRun: report.DryRun, Zone: wiring.LocalZone(), CheckNames: a.wire().CheckNames,
				})
				if err != nil {
					return fmt.Errorf("%w; what was imported stays, so import again to go on", err)
				}
				return a.print(report, display.Printable(report.text()))
			})
		},
	}
	cmd.Flags().BoolVar(&report.DryRun, "dry-run", false, "say what would be imported, and change nothing")
	return parent("import", "Import another agent's settings and data", cmd)
}

// isInside reports whether path is in dir. It follows links, and path need not exist yet.
func isInside(path, dir string) bool {
	outer, err := os.Stat(dir)
	for err == nil {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if info, err := os.Stat(path); err == nil && os.SameFile(info, outer) {
			return true
		}
		if path == filepath.Dir(path) {
			break
		}
		path = filepath.Dir(path)
	}
	return false
}

// text counts the items by kind, and names those that there is something to say of.
func (r importReport) text() string {
	var text strings.Builder
	var kinds []string
	tally := map[[2]string]int{}
	for _, item := range r.Items {
		tally[[2]string{item.Kind, string(item.Outcome)}]++
		if !slices.Contains(kinds, item.Kind) {
			kinds = append(kinds, item.Kind)
		}
	}
	for _, section := range []struct {
		outcome hermes.Outcome
		title   string
	}{{hermes.LeftOut, "Not carried over"}, {hermes.Imported, "Carried over, with a note"}} {
		title := section.title + ":\n"
		for _, item := range r.Items {
			if item.Outcome == section.outcome && item.Notes != nil {
				fmt.Fprintf(&text, "%s  %s %s: %s\n", title, item.Kind, display.OneLine(item.Name, 200), strings.Join(item.Notes, "; "))
				title = ""
			}
		}
		if title == "" {
			text.WriteString("\n")
		}
	}
	fmt.Fprintf(&text, "%-10s  IMPORTED  ALREADY THERE  LEFT OUT\n", "")
	for _, kind := range kinds {
		of := func(outcome hermes.Outcome) int { return tally[[2]string{kind, string(outcome)}] }
		fmt.Fprintf(&text, "%-10s  %8d  %13d  %8d\n", kind, of(hermes.Imported), of(hermes.Present), of(hermes.LeftOut))
	}
	if r.DryRun {
		return text.String() + "\nThis was a dry run: nothing has changed."
	}
	return text.String() + "\nNothing starts by itself. Stop Hermes's gateway, then use 'drover cron resume' and 'drover kanban unblock'."
}

package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/fleet/fleetfile"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
)

func (a *app) applyCommand() *cobra.Command {
	var in client.ApplyRequest
	var paths []string
	cmd := &cobra.Command{
		Use:     "apply -f FILE",
		GroupID: groupFleet,
		Short:   "Set up profiles, cron jobs, webhooks and skills as a file says",
		Long: `Set up profiles, cron jobs, webhooks and skills as a file says. 'drover export'
writes such a file. One with any error changes nothing.`,
		Example: `  drover export > fleet.yaml
  drover apply -f fleet.yaml --prune --dry-run`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.loadOnce(); err != nil {
				return err
			}
			if err := a.readFleetFile(paths, &in); err != nil {
				return badInput(err)
			}
			return a.withFleet(cmd.Context(), wiring.Lasting, func(s *session) error {
				applied, err := s.Apply(cmd.Context(), in)
				if err != nil {
					return err
				}
				if !in.DryRun && slices.ContainsFunc(applied.Changes, func(c client.AppliedChange) bool { return c.Kind == "cron job" && c.Action == "create" }) {
					a.warnIfUnscheduled(cmd.Context(), s)
				}
				return a.print(applied, describeApplied(applied))
			})
		},
	}
	cmd.Flags().StringArrayVarP(&paths, "file", "f", nil, "read this `FILE`; - is standard input")
	cmd.Flags().BoolVar(&in.DryRun, "dry-run", false, "print the changes as a diff, and make none")
	cmd.Flags().BoolVar(&in.Prune, "prune", false, "remove what the file's sections do not list; a profile goes with its memory")
	return cmd
}

func (a *app) readFleetFile(paths []string, in *client.ApplyRequest) error {
	if len(paths) != 1 {
		return errors.New("give one file, as in 'drover apply -f fleet.yaml'")
	}
	data, err := a.readUpTo(paths[0], fleetfile.MaxBytes)
	if err != nil {
		return fmt.Errorf("-f takes a file such as 'drover export' writes: %w", err)
	}
	in.Filename = paths[0]
	if in.Filename == "-" {
		in.Filename = "stdin"
	}
	in.Content, err = fleetfile.Text(in.Filename, data)
	if err != nil {
		return err
	}
	return fleet.CheckFileForSecrets(in.Filename, in.Content, a.settings.Secrets())
}

func describeApplied(applied client.Applied) string {
	var text strings.Builder
	done := map[string]string{"create": "Created", "update": "Updated", "remove": "Removed"}
	for _, change := range applied.Changes {
		what := strings.TrimSuffix(change.Kind+" "+change.Name+", "+change.Note, ", ")
		if applied.DryRun {
			fmt.Fprintf(&text, "Would %s %s\n%s\n", change.Action, what, change.Diff)
		} else {
			fmt.Fprintf(&text, "%s %s\n", done[change.Action], what)
		}
	}
	count := display.Count(len(applied.Changes), "change")
	switch {
	case len(applied.Changes) == 0:
		count = "No changes"
	case applied.DryRun:
		count += " to make"
	}
	return fmt.Sprintf("%s%s, %d unchanged.", &text, count, applied.Unchanged)
}

func (a *app) exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "export",
		GroupID: groupFleet,
		Short:   "Print the profiles, cron jobs, webhooks and skills as a file for 'drover apply'",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withFleet(cmd.Context(), wiring.AnyStore, func(s *session) error {
				exported, err := s.Export(cmd.Context())
				if err != nil {
					return err
				}
				if !a.json {
					return a.print(nil, exported.Content)
				}
				asJSON, err := fleetfile.JSON(exported.Content)
				if err != nil {
					return err
				}
				return a.printJSON(asJSON)
			})
		},
	}
}

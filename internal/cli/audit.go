package cli

import (
	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
)

func (a *app) auditCommand() *cobra.Command {
	var since string
	var limit int
	cmd := &cobra.Command{
		Use:     "audit",
		GroupID: groupFleet,
		Short:   "List who changed what, the newest first",
		Example: "  drover audit --since 7d",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withFleet(cmd.Context(), wiring.AnyStore, func(s *session) error {
				entries, err := client.Collect(limit, func(p client.Page) ([]client.AuditEntry, string, error) {
					return s.Audit(cmd.Context(), client.AuditQuery{Since: since, Page: p})
				})
				if err != nil {
					return err
				}
				return a.printTable(entries, auditTable(entries), "No changes.")
			})
		},
	}
	cmd.Flags().StringVar(&since, "since", "", "list only changes within this `TIME`, such as 12h or 7d, or since a time such as 2030-01-31T18:00:00Z")
	cmd.Flags().IntVar(&limit, "limit", 0, "list at most `N` changes (default: all)")
	return cmd
}

func auditTable(entries []client.AuditEntry) [][]string {
	rows := [][]string{{"WHEN", "WHO", "ACTION", "TARGET", "DETAIL"}}
	for _, e := range entries {
		who := e.Who
		if e.Run != "" {
			who += " through " + e.Run
		}
		rows = append(rows, []string{display.Time(&e.At), who, e.Action, e.Target, display.OneLine(e.Detail, 80)})
	}
	return rows
}

package cli

import (
	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/report"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
)

func (a *app) reportCommand() *cobra.Command {
	var query client.ReportQuery
	cmd := &cobra.Command{
		Use:     "report",
		Short:   "Say what ran, what failed, what waits and what it cost",
		GroupID: groupWork,
		Example: `  drover report --since 7d --by model
  drover cron create "0 8 * * *" --report --deliver slack`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			query.Timezone = a.zone(query.Timezone)
			return a.withFleet(cmd.Context(), wiring.AnyStore, func(s *session) error {
				made, err := s.Report(cmd.Context(), query)
				if err != nil {
					return err
				}
				if s.inMemory() {
					a.warn("%s", wiring.NothingIsKept())
				}
				return a.print(made, report.Text(made))
			})
		},
	}
	cmd.Flags().StringVar(&query.Since, "since", "", "cover this length of `TIME`, such as 7d, or all since an RFC 3339 time (default 24h)")
	wordFlag(cmd, &query.By, "by", "have a row for each `GROUP` (default profile)", queue.ReportGroupings())
	cmd.Flags().StringVar(&query.Timezone, "tz", "", "count days in this `ZONE`, such as Europe/Paris (default: this machine's)")
	return cmd
}

// reportFlags are those with which a cron job's result is a report.
func reportFlags(cmd *cobra.Command, to *queue.Reporting) {
	cmd.Flags().BoolVar(&to.Report, "report", false, "make the result what 'drover report' says, and call no model")
	cmd.Flags().StringVar(&to.ReportSince, "since", "", "have that report cover this length of `TIME` (default 24h)")
	wordFlag(cmd, &to.ReportBy, "by", "give that report a row for each `GROUP` (default profile)", queue.ReportGroupings())
}

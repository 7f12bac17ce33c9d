package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
)

// tableRows is how many rows a table shows unless told. JSON has them all.
const tableRows = 50

func (a *app) runsListCommand() *cobra.Command {
	var query client.RunQuery
	var limit int
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List runs, the newest first",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkLimit(limit); err != nil {
				return err
			}
			capped := !a.json && !cmd.Flags().Changed("limit")
			if capped {
				limit = tableRows
			}
			return a.withFleet(cmd.Context(), wiring.AnyStore, func(s *session) error {
				runs, err := client.Collect(limit, func(page client.Page) ([]queue.Run, string, error) {
					query.Page = page
					return s.Runs(cmd.Context(), query)
				})
				switch {
				case err != nil:
					return err
				case s.inMemory():
					a.warn("%s", wiring.NothingIsKept())
				case capped && len(runs) == tableRows:
					defer fmt.Fprintf(a.stderr, "These are the newest %d; --limit shows more.\n", tableRows)
				}
				return a.printTable(runs, runsTable(runs), "No runs.")
			})
		},
	}
	queryFlags(cmd, &query)
	cmd.Flags().IntVar(&limit, "limit", 0, fmt.Sprintf("at most `N` runs (default: %d, or all with --json)", tableRows))
	return cmd
}

func runsTable(runs []queue.Run) [][]string {
	rows := [][]string{{"ID", "STATE", "SOURCE", "CREATED", "TOOK", "STEPS", "COST", "PROMPT"}}
	for _, run := range runs {
		about := run.Job.Prompt
		if run.Waiting != "" {
			about = "(" + run.Waiting + ")"
		}
		rows = append(rows, []string{
			run.ID, string(run.State), string(run.Source), display.Ago(run.CreatedAt), cmp.Or(took(run), "-"),
			strconv.Itoa(run.Usage.ModelCalls), costCell(run.Usage), display.OneLine(about, 50),
		})
	}
	return rows
}

// took is the time from a run's start to its end, or to now.
func took(run queue.Run) string {
	switch {
	case run.StartedAt == nil:
		return ""
	case run.WorkingSince != nil:
		return display.Duration(time.Duration(run.Worked) + time.Since(*run.WorkingSince))
	}
	return display.Duration(time.Duration(run.Worked))
}

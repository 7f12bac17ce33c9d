package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
)

func (a *app) batchCommand() *cobra.Command {
	cmd := parent("batch", "Run a dataset, and score the results",
		a.batchRunCommand(), a.batchAttachCommand(), a.batchListCommand(), a.batchStatusCommand(), a.batchReportCommand(),
		a.batchRescoreCommand(), a.batchCompareCommand(), a.batchExportCommand(), a.batchCancelCommand())
	cmd.GroupID = groupWork
	return cmd
}

// onBatch is a command that takes a batch, as its argument or as --out.
func onBatch(use, short string, do func(ctx context.Context, arg string) error) *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if out != "" {
				args = append(args, out)
			}
			if err := takes(1, 1)(cmd, args); err != nil {
				return err
			}
			return do(cmd.Context(), args[0])
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "another way to give `DIR`")
	return cmd
}

func (a *app) batchListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the batches that the store remembers, the newest first",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withFleet(cmd.Context(), wiring.AnyStore, func(s *session) error {
				records, err := client.Collect(0, func(page client.Page) ([]client.Batch, string, error) { return s.Batches(cmd.Context(), page) })
				if err != nil {
					return err
				}
				rows := [][]string{{"ID", "NAME", "STATE", "CREATED", "TRIALS", "VERDICTS"}}
				for _, r := range records {
					rows = append(rows, []string{
						r.ID, display.OneLine(r.Name, 30), string(r.State), display.Ago(r.CreatedAt), fmt.Sprintf("%d/%d", r.Trials, r.Planned), verdicts(r.Counts),
					})
				}
				return a.printTable(records, rows, "No batches.")
			})
		},
	}
}

func (a *app) batchStatusCommand() *cobra.Command {
	var flags scoreFlags
	cmd := onBatch("status DIR_OR_ID", "Show how far a batch is, and its scores so far", func(ctx context.Context, arg string) error {
		if isBatchID(arg) && flags.by == nil {
			return a.withFleet(ctx, wiring.AnyStore, func(s *session) error {
				r, err := s.Batch(ctx, arg)
				if err != nil {
					return err
				}
				return cmp.Or(a.printBatch(r, nil, nil), flags.gate(r.Summary))
			})
		}
		folder, inFleet, err := a.openBatch(ctx, arg)
		if err != nil {
			return err
		}
		running := folder.Running()
		summary, err := batch.Summarize(folder, flags.by)
		if err != nil {
			return badInput(err)
		}
		r := protocol.NewRecord(folder, summary, running)
		if inFleet != nil {
			r.State, r.Error = inFleet.State, inFleet.Error
		}
		err = a.printBatch(r, folder, flags.by)
		if inFleet == nil && r.State == protocol.Stopped {
			a.warn("open runs are not counted here, though a fleet may have finished them: the same 'drover batch run' command collects them")
		}
		return cmp.Or(err, flags.gate(summary))
	})
	flags.register(cmd)
	return cmd
}

func (a *app) batchReportCommand() *cobra.Command {
	var (
		by   []string
		atif bool
	)
	cmd := onBatch("report DIR", "Write a batch's summary and report from the results so far", func(ctx context.Context, dir string) error {
		folder, _, err := a.openBatch(ctx, dir)
		if err != nil {
			return err
		}
		if _, err := a.publish(folder, by, atif); err != nil {
			return err
		}
		path := folder.Path(results.ReportFile)
		return a.print(struct {
			Report string `json:"report"`
		}{path}, path)
	})
	byFlag(cmd, &by)
	atifFlag(cmd, &atif)
	return cmd
}

func atifFlag(cmd *cobra.Command, atif *bool) {
	cmd.Flags().BoolVar(atif, "atif", false, "also write each trajectory in ATIF, to atif/")
}

func (a *app) publish(folder *results.Folder, by []string, atif bool) (results.Summary, error) {
	summary, err := batch.Publish(folder, by)
	if errors.Is(err, results.ErrNoField) {
		return summary, badInput(err)
	}
	if err == nil && atif {
		err = batch.PublishATIF(folder, a.build().Version)
	}
	return summary, err
}

func (a *app) batchCancelCommand() *cobra.Command {
	return onBatch("cancel DIR_OR_ID", "Stop a batch and its open trials, and keep its results", func(ctx context.Context, arg string) error {
		if isBatchID(arg) {
			return a.withFleet(ctx, wiring.AnyStore, func(s *session) error {
				r, err := s.CancelBatch(ctx, arg)
				if err != nil {
					return err
				}
				return a.printBatch(r, nil, nil)
			})
		}
		folder, err := results.Open(arg)
		if err != nil {
			return badInput(err)
		}
		if err := folder.Stop(ctx); err != nil {
			return err
		}
		return a.withFleet(ctx, wiring.AnyStore, func(s *session) error {
			if err := s.cancelBatch(ctx, folder.Manifest.ID, folder.Manifest.Handover != ""); err != nil {
				return err
			}
			if _, err := a.fetch(ctx, s, folder); err != nil {
				return err
			}
			summary, err := folder.Summarize()
			if err != nil {
				return err
			}
			return a.printBatch(protocol.NewRecord(folder, summary, false), folder, nil)
		})
	})
}

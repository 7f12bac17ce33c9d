package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/checkpoint"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
)

func fileFlag(cmd *cobra.Command, specs *[]string) {
	cmd.Flags().StringArrayVar(specs, "file", nil, "put this `LOCAL[:PATH]` file or folder in the run's folder; may be repeated")
}

func (a *app) readFiles(specs []string) ([]client.File, error) {
	files, err := fleet.ReadFiles(specs)
	if err == nil {
		_, err = fleet.CheckFiles(files, a.settings.Secrets())
	}
	return files, err
}

func stepFlag(cmd *cobra.Command, q *client.StepQuery, usage string) {
	cmd.Flags().Func("step", usage, func(text string) (err error) {
		q.Step, err = parseAmount(text)
		return err
	})
}

func (a *app) runsFilesCommand() *cobra.Command {
	var (
		step client.StepQuery
		out  string
	)
	cmd := a.aboutRun("files", "List a run's files, or write them out", func(ctx context.Context, s *session, run queue.Run) error {
		files, err := s.RunFiles(ctx, run.ID, step)
		if err != nil {
			return err
		}
		if out != "" {
			if err := writeRunFiles(ctx, s, run.ID, step, out); err != nil {
				return err
			}
			count := len(slices.DeleteFunc(slices.Clone(files), func(f client.StoredFile) bool { return f.Type == "folder" }))
			return a.print(files, fmt.Sprintf("Wrote %s to %s", display.Count(count, "file"), out))
		}
		rows := [][]string{{"MODE", "BYTES", "PATH"}}
		for _, f := range files {
			name := strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(f.Path + labelled(" -> ", f.Link))
			if f.Type == "folder" {
				name += "/"
			}
			rows = append(rows, []string{f.Mode, strconv.FormatInt(f.Size, 10), name})
		}
		return a.printTable(files, rows, "No files.")
	})
	stepFlag(cmd, &step, "as they were after step `N` (default: the latest)")
	cmd.Flags().StringVar(&out, "out", "", "write them to this `FOLDER`, which must be new or empty")
	return cmd
}

// writeRunFiles takes no folder that has files, since what an agent wrote must not replace the user's own.
func writeRunFiles(ctx context.Context, s *session, id string, step client.StepQuery, dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return badInput(fmt.Errorf("%s is not empty: give --out a new folder, or change it with 'drover runs diff %s | git apply'", dir, id))
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return badInput(err)
	}
	archive, pipe := io.Pipe()
	var fetching sync.WaitGroup
	defer fetching.Wait()
	defer archive.Close()
	fetching.Go(func() { pipe.CloseWithError(s.RunArchive(ctx, id, step, pipe)) })
	return checkpoint.ExtractTar(ctx, archive, dir)
}

func (a *app) runsDiffCommand() *cobra.Command {
	var step client.StepQuery
	cmd := a.aboutRun("diff", "Print what a run changed, as a patch that git applies", func(ctx context.Context, s *session, run queue.Run) error {
		if !a.json && !isTerminal(a.stdout) {
			return s.RunDiff(ctx, run.ID, step, a.stdout)
		}
		var patch strings.Builder
		if err := s.RunDiff(ctx, run.ID, step, &patch); err != nil {
			return err
		}
		return a.print(struct {
			Diff string `json:"diff"`
		}{patch.String()}, cmp.Or(patch.String(), "No changes."))
	})
	stepFlag(cmd, &step, "only what step `N` changed")
	return cmd
}

func (a *app) runsForkCommand() *cobra.Command {
	var (
		in     client.ForkRequest
		flags  jobFlags
		watch  watchFlags
		files  []string
		detach bool
	)
	cmd := &cobra.Command{
		Use:   "fork ID [PROMPT]",
		Short: "Start a new run from a step of another, with its conversation and files",
		Long: `Start a new run from a step of another, with its conversation and files.

The fork has a sandbox of its own, and the other run's choices but for those that
flags replace. With - as the prompt, that is read from standard input.`,
		Example: `  drover runs fork run_4f2a9c1e7b3d5a60 "Now add tests"
  drover runs fork run_4f2a9c1e7b3d5a60 --step 3 --model qwen3`,
		Args:              takes(1, 2),
		ValidArgsFunction: a.completeFirst(a.recentRuns),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, id := cmd.Context(), args[0]
			in.Source, in.Choices, in.Foreground = queue.SourceCLI, flags.given, !detach
			return a.withFleet(ctx, wiring.AnyStore, func(s *session) (err error) {
				if in.Files, err = a.readFiles(files); err != nil {
					return err
				}
				if len(args) > 1 {
					if in.Prompt, err = a.readPrompt(ctx, args[1:]); err != nil {
						return err
					}
				}
				watch.skipsCopy = true
				return a.startRun(ctx, s, newRun{
					key:    in.Key,
					submit: func(ctx context.Context) (queue.Run, error) { return s.ForkRun(ctx, id, in) },
					prepare: func(ctx context.Context, local *fleet.Local) (fleet.Prepared, error) {
						return local.PrepareFork(ctx, id, in)
					},
				}, detach, watch)
			})
		},
	}
	flags.registerFor(cmd, &in)
	cmd.Flag("cwd").Hidden = true
	watch.register(cmd)
	fileFlag(cmd, &files)
	deliverFlag(cmd, &in.Deliver)
	stepFlag(cmd, &in.StepQuery, "go on from after step `N` (default: the last)")
	cmd.Flags().StringVar(&in.Key, "key", "", "make a repeated command return the run of this `KEY` instead of a new one")
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "print the run's id, and leave it to the fleet")
	return cmd
}

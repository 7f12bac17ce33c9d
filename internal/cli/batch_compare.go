package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/batch/score"
	"github.com/drover-fleet/drover/internal/text/display"
)

func (a *app) batchCompareCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "compare A B [C]...",
		Short: "Set batches side by side, and test their differences",
		Args:  takes(2, math.MaxInt),
		RunE: func(cmd *cobra.Command, args []string) error {
			var folders []*results.Folder
			var sources []results.Source
			for _, dir := range args {
				folder, _, err := a.openBatch(cmd.Context(), dir)
				if err != nil {
					return err
				}
				folders, sources = append(folders, folder), append(sources, folder.Source())
			}
			s, err := results.Compare(sources...)
			if err != nil {
				return badInput(err)
			}
			if slices.ContainsFunc(folders, func(f *results.Folder) bool { return f.Manifest.DatasetSHA256 != folders[0].Manifest.DatasetSHA256 }) {
				a.warn("they ran different datasets, so rows with the same id may not be the same task")
			}
			if s.Unpaired > 0 {
				a.warn("left out for a verdict in only some of them: %s", display.Count(s.Unpaired, "row"))
			}
			if len(folders) == 2 {
				return a.printPair(s.Pairs[0], s.Batches)
			}
			return a.printStandings(s)
		},
	}
}

func significance(p float64) string {
	if p < 0.05 {
		return fmt.Sprintf("p = %.3g: chance is unlikely to explain it", p)
	}
	return fmt.Sprintf("p = %.3g: chance could explain it", p)
}

func difference(c results.Comparison) string {
	return fmt.Sprintf("%+.1f ± %.1f points", 100*c.Difference, 100*c.StdErr)
}

// passRate adds the mean score where partial credit makes that another figure.
func passRate(passAt1, meanScore float64) string {
	if math.Abs(meanScore-passAt1) > score.Rounding {
		return fmt.Sprintf("%s (%s with partial credit)", percent(passAt1), percent(meanScore))
	}
	return percent(passAt1)
}

func (a *app) printPair(p results.Pair, both []results.Standing) error {
	if a.json {
		return a.printJSON(p.Comparison)
	}
	list := func(ids []string) string { return display.Count(len(ids), "row") + "\n" + strings.Join(ids, "\n") }
	a.printFields([][2]string{
		{"A", passRate(p.A, p.ScoreA) + "  " + p.NameA},
		{"B", passRate(p.B, p.ScoreB) + "  " + p.NameB},
		{"Difference", difference(p.Comparison) + ", on " + display.Count(p.Rows, "row")},
		{"Paired test", significance(p.PValue)},
		{"A used", describeUsage(both[0].Usage)},
		{"B used", describeUsage(both[1].Usage)},
		{"Fixed", list(p.Fixed)},
		{"Broke", list(p.Broke)},
	})
	return nil
}

func (a *app) printStandings(s results.Standings) error {
	if a.json {
		return a.printJSON(s)
	}
	batches := [][]string{{"BATCH", "PASS@1", "STD. ERROR", "ROWS", "TOKENS", "COST"}}
	for _, b := range s.Batches {
		batches = append(batches, []string{
			display.OneLine(b.Name, 60), passRate(b.PassAt1, b.MeanScore), percent(b.StdErr), fmt.Sprint(s.Rows), fmt.Sprint(b.Usage.Tokens()), b.Usage.Cost.String(),
		})
	}
	pairs := [][]string{{"FROM", "TO", "DIFFERENCE", "FIXED", "BROKE", "PAIRED TEST, CORRECTED FOR ALL PAIRS"}}
	for _, p := range s.Pairs {
		pairs = append(pairs, []string{
			display.OneLine(p.NameA, 60), display.OneLine(p.NameB, 60), difference(p.Comparison), fmt.Sprint(len(p.Fixed)), fmt.Sprint(len(p.Broke)), significance(p.Adjusted),
		})
	}
	if err := a.printTable(nil, batches, ""); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout)
	return a.printTable(nil, pairs, "")
}

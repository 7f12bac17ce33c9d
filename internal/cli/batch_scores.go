package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/batch/score"
	"github.com/drover-fleet/drover/internal/text/display"
)

// scoreFlags say what to do with a batch's scores.
type scoreFlags struct {
	by []string
	// least is nil without --min-score.
	least *float64
}

func (f *scoreFlags) register(cmd *cobra.Command) {
	byFlag(cmd, &f.by)
	cmd.Flags().Func("min-score", "exit 1 if the mean score is below this `SHARE`, such as 0.8 or 80%", func(text string) error {
		number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
		least, err := strconv.ParseFloat(number, 64)
		if isPercent {
			least /= 100
		}
		if err != nil || math.IsNaN(least) || least < 0 || least > 1 {
			return errors.New("give a share from 0 to 1, or a percentage with its % sign")
		}
		f.least = &least
		return nil
	})
}

func byFlag(cmd *cobra.Command, by *[]string) {
	cmd.Flags().StringSliceVar(by, "by", nil, "also give the scores for each value of this metadata `FIELD`; may be repeated")
}

// gate applies --min-score. A batch that is not whole does not pass, since its score may leave out its hardest rows.
func (f *scoreFlags) gate(s results.Summary) error {
	switch {
	case f.least == nil:
		return nil
	case s.Pending+s.Errors > 0:
		return fmt.Errorf("--min-score is not met while %d of %s have no verdict", s.Pending+s.Errors, display.Count(s.Planned, "trial"))
	case s.MeanScore == nil:
		return errors.New("--min-score is not met, since no trial has a score: give the rows a check or a target")
	case *s.MeanScore < *f.least-score.Rounding:
		return fmt.Errorf("the mean score is %.4g, which is below --min-score %g", *s.MeanScore, *f.least)
	}
	return nil
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// printBatch shows a batch's scores, also by those metadata fields. folder is nil for a batch that is known by its id.
func (a *app) printBatch(r protocol.Record, folder *results.Folder, by []string) error {
	if a.json {
		return a.printJSON(r)
	}
	fields := [][2]string{
		{"Batch", r.ID + ", " + string(r.State)},
		{"Stopped", display.OneLine(r.Error, 400)},
		{"Model", strings.Join(r.Models, ", ")},
		{"Trials", fmt.Sprintf("%d of %d: %s", r.Trials, r.Planned, verdicts(r.Counts))},
	}
	fields = append(fields, scoreFields(r.Summary)...)
	for _, field := range by {
		fields = append(fields, [2]string{"By " + display.OneLine(field, 40), groupLines(r.By[field])})
	}
	if r.Usage.ModelCalls > 0 {
		fields = append(fields, [2]string{"Tokens", fmt.Sprintf("%d in, %d out", r.Usage.InputTokens, r.Usage.OutputTokens)}, [2]string{"Cost", r.Usage.Cost.String()})
	}
	if used := r.JudgeUsage; used.ModelCalls > 0 {
		fields = append(fields, [2]string{"Judge", joinSome(", ", r.JudgeModel, fmt.Sprintf("%d tokens", used.Tokens()), describeCost(used))})
	}
	if folder != nil && r.State != protocol.Running {
		if _, err := os.Stat(folder.Path(results.ReportFile)); err == nil {
			fields = append(fields, [2]string{"Report", folder.Path(results.ReportFile)})
		}
	}
	a.printFields(fields)
	return nil
}

func scoreFields(s results.Summary) (fields [][2]string) {
	for _, k := range s.Headline() {
		fields = append(fields, [2]string{fmt.Sprintf("pass@%d", k), fmt.Sprintf("%s ± %s (95%%: %s to %s, on %s)",
			percent(s.PassAtK[k]), percent(s.StdErr[k]), percent(s.Interval[k][0]), percent(s.Interval[k][1]), display.Count(s.Rows[k], "row"))})
	}
	if s.HasPartialCredit() {
		fields = append(fields, [2]string{"Score", fmt.Sprintf("%s ± %s, with partial credit", percent(*s.MeanScore), percent(s.ScoreStdErr))})
	}
	if s.MeanReward != nil {
		fields = append(fields, [2]string{"Reward", fmt.Sprintf("%.3f on average", *s.MeanReward)})
	}
	for _, name := range slices.Sorted(maps.Keys(s.MeanRewards)) {
		fields = append(fields, [2]string{"Reward", fmt.Sprintf("%s: %.3f on average", display.OneLine(name, 80), s.MeanRewards[name])})
	}
	return fields
}

// groupLines starts each line with its value, since a field loses the spaces at its start.
func groupLines(groups []results.Group) string {
	name := func(g results.Group) string { return display.OneLine(cmp.Or(g.Value, "none"), 80) }
	width := 0
	for _, g := range groups {
		width = max(width, ansi.StringWidth(name(g)))
	}
	var lines []string
	for _, g := range groups {
		padding := strings.Repeat(" ", width-ansi.StringWidth(name(g)))
		lines = append(lines, fmt.Sprintf("%s%s  %6s ± %5s  (%s)", name(g), padding, percent(g.Score), percent(g.StdErr), display.Count(g.Rows, "row")))
	}
	return strings.Join(lines, "\n")
}

func verdicts(c results.Counts) string {
	text := fmt.Sprintf("%d passed, %d failed", c.Passed, c.Failed)
	if c.Unreadable > 0 {
		text += fmt.Sprintf(" (%d unreadable)", c.Unreadable)
	}
	if c.Unscored > 0 {
		text += fmt.Sprintf(", %d unscored", c.Unscored)
	}
	return text + ", " + display.Count(c.Errors, "error")
}

package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/queue"
)

const timeLayout = "2006-01-02 15:04 MST"

// form is how the parts of a report are written.
type form struct {
	heading, quote func(string) string
	table          func(rows [][]string) string
}

// Text returns the report for a terminal.
func Text(r Report) string {
	same := func(text string) string { return text }
	return write(r, form{heading: same, quote: same, table: func(rows [][]string) string {
		var out strings.Builder
		table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, strings.ToUpper(strings.Join(rows[0], "\t")))
		for _, row := range rows[1:] {
			fmt.Fprintln(table, strings.Join(row, "\t"))
		}
		_ = table.Flush() // Writing to memory cannot fail.
		return strings.TrimSuffix(out.String(), "\n")
	}})
}

// Markdown returns the report for a delivery target. An error may be anyone's text, so it stands as code.
func Markdown(r Report) string {
	return write(r, form{
		heading: func(text string) string { return "**" + text + "**" },
		quote:   func(text string) string { return "`" + strings.ReplaceAll(text, "`", "'") + "`" },
		table: func(rows [][]string) string {
			var lines []string
			for _, row := range rows {
				row[0] = strings.ReplaceAll(row[0], "|", `\|`)
				lines = append(lines, "| "+strings.Join(row, " | ")+" |")
			}
			return lines[0] + "\n|---|" + strings.Repeat("--:|", len(rows[0])-1) + "\n" + strings.Join(lines[1:], "\n")
		},
	})
}

func write(r Report, f form) string {
	parts := []string{summarize(r)}
	if r.RemovedUpTo != nil {
		parts = append(parts, fmt.Sprintf("Runs that ended up to %s are past runs.retention, and are not counted.", r.RemovedUpTo.Format(timeLayout)))
	}
	if len(r.Groups) > 0 {
		rows := [][]string{{strings.ToUpper(r.By[:1]) + r.By[1:], "Runs", "Succeeded", "Failed", "Tokens", "Cost"}}
		for _, g := range r.Groups {
			rows = append(rows, []string{
				display.OneLine(g.Name, 60), strconv.Itoa(g.Runs), strconv.Itoa(g.Succeeded), strconv.Itoa(g.Failed), strconv.Itoa(g.InputTokens + g.OutputTokens), costOf(g.Totals),
			})
		}
		parts = append(parts, f.table(rows))
	}
	if r.Total.Failed > 0 {
		parts = append(parts, f.heading("Failed")+listFailures(r, f))
	}
	if r.Waiting > 0 {
		parts = append(parts, f.heading("Waiting now")+listWaits(r, f))
	}
	return strings.Join(parts, "\n\n")
}

func summarize(r Report) string {
	t, window := r.Total, fmt.Sprintf("from %s to %s", r.Since.Format(timeLayout), r.Until.Format(timeLayout))
	if t.Runs == 0 {
		return "No runs " + window + "."
	}
	states := []string{fmt.Sprintf("%d succeeded, %d failed", t.Succeeded, t.Failed)}
	for _, other := range []struct {
		state queue.State
		runs  int
	}{{queue.Cancelled, t.Cancelled}, {queue.Running, t.Running}, {queue.Queued, t.Queued}} {
		if other.runs > 0 {
			states = append(states, fmt.Sprintf("%d %s", other.runs, other.state))
		}
	}
	text := fmt.Sprintf("%s %s: %s.\nCost: %s", display.Count(t.Runs, "run"), window, strings.Join(states, ", "), costOf(t))
	if t.UnpricedRuns > 0 {
		text += fmt.Sprintf(", since %s called a model that has no price", display.Count(t.UnpricedRuns, "run"))
	}
	if t.LongestWait == 0 {
		return text + "."
	}
	return text + fmt.Sprintf(".\nWait for a start: %s at the median, %s at most.", display.Duration(time.Duration(t.MedianWait)), display.Duration(time.Duration(t.LongestWait)))
}

func costOf(t Totals) string {
	switch {
	case t.UnpricedRuns == 0:
		return t.Cost.String()
	case t.Cost == 0:
		return queue.UnknownCost.String()
	}
	return "over " + t.Cost.String()
}

func listFailures(r Report, f form) (list string) {
	rest := r.Total.Failed
	for _, failure := range r.Failures {
		rest -= failure.Runs
		kind := strings.TrimSuffix(cmp.Or(string(failure.Fault), "unknown")+", "+failure.Cause, ", ")
		list += fmt.Sprintf("\n- %s (%s): %s (latest: %s)", display.Count(failure.Runs, "run"), kind, f.quote(cmp.Or(failure.Error, "no error")), cmp.Or(failure.RunID, "a batch's trial"))
	}
	if rest > 0 {
		list += fmt.Sprintf("\n- %d more, for other causes", rest)
	}
	return list
}

func listWaits(r Report, f form) (list string) {
	rest := r.Waiting
	for _, wait := range r.Waits {
		rest -= wait.Runs
		what := map[string]string{
			"person": "a person", "budget": "a budget", "model": "a model that is down", "fit_worker": "a fit worker",
			"newer_worker": "a newer worker", "any_worker": "a worker", "free_slot": "a free slot",
		}[wait.For]
		list += fmt.Sprintf("\n- %s for %s", display.Count(wait.Runs, "run"), cmp.Or(what, "something else"))
		if wait.Reason != "" {
			list += ": " + f.quote(wait.Reason)
		}
		list += fmt.Sprintf(" (longest: %s, %s)", wait.RunID, display.Duration(max(0, r.Until.Sub(wait.Since))))
	}
	if rest > 0 {
		list += fmt.Sprintf("\n- %d more", rest)
	}
	return list
}

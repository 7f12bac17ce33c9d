package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/kanban"
)

func (k *kanbanCLI) showCommand() *cobra.Command {
	return k.command("show ID", "Show a card with its comments and history", takes(1, 1), func(ctx context.Context, args []string) error {
		detail, err := k.fleet.Card(ctx, args[0])
		switch {
		case err != nil:
			return err
		case k.json:
			return k.printJSON(detail)
		}
		k.printFields(cardFields(detail))
		return nil
	})
}

func cardFields(d kanban.Detail) [][2]string {
	const shownEvents = 20
	var files, comments, runs, events strings.Builder
	for _, a := range d.Attachments {
		fmt.Fprintf(&files, "%s (%s)\n", a.Filename, display.Count(a.Size, "byte"))
	}
	for _, c := range d.Comments {
		fmt.Fprintf(&comments, "%s, %s: %s\n", c.Author, display.Ago(c.CreatedAt), strings.ReplaceAll(strings.TrimSpace(c.Body), "\n", "\n  "))
	}
	for _, run := range d.Ended {
		fmt.Fprintf(&runs, "%d  %s  %s: %s\n", run.Number, run.RunID, joinSome(", ", run.Outcome, describeCost(run.Usage)), display.OneLine(cmp.Or(run.Error, run.Summary), 100))
	}
	if d.Status == kanban.Running {
		fmt.Fprintf(&runs, "%d  %s  under way\n", d.Runs, d.RunID)
	}
	for _, e := range d.Events[max(0, len(d.Events)-shownEvents):] {
		fmt.Fprintf(&events, "%s  %s\n", display.Time(&e.CreatedAt), describeEvent(e))
	}
	options := d.Job.Options
	options.Branch = cmp.Or(d.Branch, options.Branch)
	return slices.Concat([][2]string{
		{"Card", d.ID}, {"Title", d.Title}, {"Status", string(d.Status)}, {"Phase", string(d.Phase)}, {"Why", d.Waiting},
		{"Board", d.Board}, {"Assignee", d.Assignee}, {"Reviewer", d.Reviewer}, {"Priority", strconv.Itoa(d.Priority)}, {"Tenant", d.Tenant},
		{"Workspace", describeWorkspace(d)},
		{"Skills", strings.Join(d.Job.Skills, ", ")}, {"Budget", describeBudget(d.Job.Budget)}, {"Made by", d.CreatedBy}, {"Deliver", strings.Join(d.Deliver, ", ")},
	}, optionFields(options), [][2]string{
		{"Commit", d.Commit}, {"Pull request", d.PullRequest}, {"Merge", describeMerge(d.Card)}, {"Sent back", d.Feedback},
		{"Part of", d.PartOf}, {"Parents", strings.Join(d.Parents, " ")}, {"Children", strings.Join(d.Children, " ")},
		{"Body", d.Body}, {"Summary", d.Summary}, {"Result", d.Result}, {"Metadata", string(d.Metadata)},
		{"Files", files.String()}, {"Comments", comments.String()}, {"Runs", runs.String()}, {"Events", events.String()},
	})
}

func describeWorkspace(d kanban.Detail) string {
	if d.Repo != "" {
		return "a clone of " + d.Repo
	}
	return joinSome(" ", string(d.Workspace.Kind), d.Workspace.Path, d.Workspace.Branch)
}

func describeMerge(card kanban.Card) string {
	switch {
	case card.Merged:
		return "landed"
	case card.Merge && card.CompletedAt != nil:
		return "had nothing to land"
	case card.Merge:
		return "once it is approved"
	}
	return ""
}

func describeEvent(e kanban.Event) string {
	return strings.TrimSuffix(e.Kind+": "+display.OneLine(e.Detail, 100), ": ")
}

func (k *kanbanCLI) contextCommand() *cobra.Command {
	return k.command("context ID", "Print the prompt that the card's next run would get", takes(1, 1), func(ctx context.Context, args []string) error {
		next, err := k.fleet.CardPrompt(ctx, args[0])
		if err != nil {
			return err
		}
		return k.print(next, next.Prompt)
	})
}

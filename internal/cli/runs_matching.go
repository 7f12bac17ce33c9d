package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
)

// queryFlags adds the flags that pick runs.
func queryFlags(cmd *cobra.Command, query *client.RunQuery) {
	wordFlag(cmd, &query.State, "state", "only runs in this `STATE`", queue.States())
	wordFlag(cmd, &query.Source, "source", "only runs from this `SOURCE`", queue.Sources())
	wordFlag(cmd, &query.Fault, "fault", "only runs that failed with this `FAULT`", queue.Faults())
	// An empty value, as of a script's unset variable, must not widen what a command changes.
	textFlag := func(to *string, name, usage string) {
		cmd.Flags().Func(name, usage, func(text string) error {
			*to = text
			if strings.TrimSpace(text) == "" {
				return errors.New("it is empty")
			}
			return nil
		})
	}
	textFlag(&query.Since, "since", "only runs that were created within this `TIME`, such as 12h, or since an RFC 3339 time")
	textFlag(&query.CreatedBy, "created-by", "only runs that the token or user of this `NAME` has created")
	textFlag(&query.Profile, "profile", "only runs of the profile with this `NAME`")
	textFlag(&query.Search, "search", "only runs with this `TEXT` in their id, prompt, answer, error or reason to wait")
}

// orAllMatching lets a command that is about one run take the flags that pick runs, in place of an id.
func (a *app) orAllMatching(cmd *cobra.Command, do func(context.Context, *session, client.RunQuery) error) *cobra.Command {
	var query client.RunQuery
	queryFlags(cmd, &query)
	aboutOne := cmd.RunE
	cmd.Use, cmd.Args = cmd.Name()+" [ID]", takes(0, 1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 1 && query.PicksAll():
			return aboutOne(cmd, args)
		case len(args) == 1, query.PicksAll():
			return badInput(errors.New("give either a run's ID, or some of --since, --profile, --fault, --search, --state and --source"))
		}
		return a.withFleet(cmd.Context(), wiring.AnyStore, func(s *session) error { return do(cmd.Context(), s, query) })
	}
	return cmd
}

// changeAll goes through every page of a change, and returns the runs that were changed.
func (a *app) changeAll(change func(cursor string) (client.ChangedRuns, error)) ([]queue.Run, error) {
	changed := []queue.Run{}
	for cursor := ""; ; {
		page, err := change(cursor)
		if err != nil && len(changed) > 0 {
			err = fmt.Errorf("stopped after %d or more runs: %w", len(changed), err)
		}
		if err != nil {
			return nil, err
		}
		for _, skipped := range page.Skipped {
			a.warn("skipped %s: %s", skipped.ID, skipped.Reason)
		}
		changed, cursor = append(changed, page.Runs...), page.Next
		if cursor == "" {
			return changed, nil
		}
	}
}

// printEach prints one line for each run.
func (a *app) printEach(runs []queue.Run, line func(queue.Run) string, whenEmpty string) error {
	if len(runs) == 0 && !a.json {
		fmt.Fprintln(a.stderr, whenEmpty)
		return nil
	}
	var text strings.Builder
	for _, run := range runs {
		text.WriteString(line(run) + "\n")
	}
	return a.print(runs, text.String())
}

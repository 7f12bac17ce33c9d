package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

func (a *app) showRun(ctx context.Context, s *session, run queue.Run) error {
	a.warnIfUnserved(ctx, s, run)
	if a.json {
		return a.printJSON(run)
	}
	events, err := s.Transcript(ctx, run.ID)
	if err != nil {
		return err
	}
	var attempts []string
	for _, e := range events {
		if e.Attempt != nil {
			attempts = append(attempts, fmt.Sprintf("%s  %s", display.Time(&e.At), describeAttempt(*e.Attempt)))
		}
	}
	job, question := run.Job, ""
	if run.Question != nil {
		question = describeQuestion(*run.Question)
	}
	a.printFields(slices.Concat([][2]string{
		{"Run", run.ID},
		{"State", string(run.State)},
		{"Waiting", run.Waiting},
		{"Question", question},
		{"Messages", describeMail(run)},
		{"Waiting since", display.Time(run.WaitingSince)},
		{"Error", run.Error},
		{"Fault", string(run.Fault)},
		{"Limit", string(run.Limit)},
		{"Cause", string(run.Cause)},
		{"Warning", run.Warning},
		{"Commit", describeChanges(run)},
		{"Pull request", run.PullRequest},
		{"Source", strings.TrimSpace(string(run.Source) + " " + run.SourceID)},
		{"Created by", run.CreatedBy},
		{"Forked from", run.ForkedFrom},
		{"Queue", run.Queue},
		{"Deliver", strings.Join(job.Deliver, ", ")},
		{"Key", job.Key},
		{"Profile", job.Profile},
		{"Toolsets", strings.Join(job.Toolsets, ", ")},
		{"Backend", strings.TrimSpace(job.Backend + " " + job.Image)},
		{"Folder", job.Cwd},
		{"Workspace", job.Workspace},
		{"Created", display.Time(&run.CreatedAt)},
		{"Finished", display.Time(run.FinishedAt)},
		{"Took", took(run)},
		{"Usage", describeUsage(run.Usage)},
		{"Models", describeModels(events)},
		{"Budget", describeBudget(job.Budget)},
		{"Spends from", job.SpendsFrom},
	}, optionFields(job.Options), [][2]string{
		{"Attempts", strings.Join(attempts, "\n")},
		{"Prompt", display.FirstLines(job.Prompt, 20)},
		{"Output", run.Output},
		{"Diff", describeDiff(ctx, s, run)},
	}))
	return nil
}

func (a *app) runsLogsCommand() *cobra.Command {
	var live bool
	cmd := a.aboutRun("logs", "Print a run's transcript", func(ctx context.Context, s *session, run queue.Run) error {
		steps := newStepPrinter(a.stdout)
		if live {
			defer a.watchForWorkers(ctx, s, run)()
			ended, err := s.FollowRun(ctx, run.ID, 0, func(e transcript.Event) error {
				if a.json {
					return a.printJSONLine(e)
				}
				steps.print(e)
				return nil
			})
			if err == nil && !a.json {
				steps.summary(ended)
			}
			return err
		}
		events, err := s.Transcript(ctx, run.ID)
		switch {
		case err != nil:
			return err
		case a.json:
			return a.printJSON(events)
		}
		for _, e := range events {
			steps.print(e)
		}
		steps.summary(run)
		return nil
	})
	cmd.Flags().BoolVarP(&live, "follow", "f", false, "show each step as it happens, until the run ends; with --json, one event a line")
	return cmd
}

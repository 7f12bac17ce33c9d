package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

func (a *app) cronListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the jobs, and the last outcome of each",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withJobs(cmd, func(ctx context.Context, s *session) error {
				jobs, err := allCronJobs(ctx, s)
				if err != nil {
					return err
				}
				rows := [][]string{{"ID", "NAME", "SCHEDULE", "NEXT", "LAST", "STREAK", "PROBLEM"}}
				for _, job := range jobs {
					next, streak := string(job.State), "-"
					if job.NextRunAt != nil {
						next = until(*job.NextRunAt)
					}
					if job.FailureStreak > 0 {
						streak = display.Count(job.FailureStreak, "failure")
					}
					rows = append(rows, []string{
						job.ID, display.OneLine(job.Name, 30), display.OneLine(job.Schedule, 30), next, cmp.Or(lastOutcome(job), "-"), streak,
						display.OneLine(joinSome("; ", job.Waiting, job.LastError, labelled("not delivered to ", job.LastDeliveryError)), 100),
					})
				}
				if len(jobs) > 0 {
					defer a.warnIfUnscheduled(ctx, s)
				}
				return a.printTable(jobs, rows, "No cron jobs.")
			})
		},
	}
	cmd.Flags().Bool("all", true, "list paused and completed jobs too, as is done anyway")
	return cmd
}

func (a *app) cronShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show JOB",
		Short: "Show a job and its latest result",
		Args:  takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withJobs(cmd, func(ctx context.Context, s *session) error {
				job, err := s.CronJob(ctx, args[0])
				if err != nil {
					return err
				}
				if job.State == cron.Scheduled {
					defer a.warnIfUnscheduled(ctx, s)
				}
				if a.json {
					return a.printJSON(job)
				}
				a.printFields(cronFields(job))
				return nil
			})
		},
	}
}

func cronFields(job client.CronJob) [][2]string {
	fired := strconv.Itoa(job.Fired)
	if job.Repeat > 0 {
		fired += " of " + strconv.Itoa(job.Repeat)
	}
	var report, script, timeout, streak string
	if job.Report {
		report = "the last " + cmp.Or(job.ReportSince, "24h") + ", by " + cmp.Or(job.ReportBy, queue.ReportGroupings()[0])
	}
	if job.Script != nil {
		script = job.Script.Name
		if job.NoAgent {
			script += ", with no agent"
		}
	}
	if job.Timeout > 0 {
		timeout = "timeout " + time.Duration(job.Timeout).String()
	}
	if job.FailureStreak > 0 {
		streak = display.Count(job.FailureStreak, "failure")
	}
	return slices.Concat([][2]string{
		{"Job", job.ID}, {"Name", job.Name}, {"State", string(job.State)}, {"Waiting", job.Waiting},
		{"Schedule", job.Schedule + " (" + job.Timezone + ")"}, {"Next", strings.Join(upcoming(job), "\n")}, {"Fired", fired},
		{"Policies", joinSome(", ", fmt.Sprintf("overlap %s, missed %s, retries %d", job.Overlap, job.Missed, job.Retries), timeout)},
		{"Deliver", cmp.Or(strings.Join(job.Deliver, ", "), deliver.Local)},
		{"Created by", job.CreatedBy}, {"Report", report}, {"Script", script}, {"Context from", strings.Join(job.ContextFrom, ", ")},
		{"Profile", job.Profile}, {"Model", joinSome(" ", job.Provider, job.Model)}, {"Toolsets", strings.Join(job.Toolsets, ", ")},
		{"Skills", strings.Join(job.Skills, ", ")}, {"Backend", joinSome(" ", job.Backend, job.Image)}, {"Folder", job.Cwd}, {"Queue", job.Queue},
	}, optionFields(job.Options), [][2]string{
		{"Prompt", display.FirstLines(job.Prompt, 20)},
		{"Last run", joinSome(", ", job.LastRunID, lastOutcome(job))}, {"Streak", streak}, {"Error", job.LastError},
		{"Not delivered", job.LastDeliveryError}, {"Last output", display.FirstLines(job.LastOutput, 20)},
	})
}

func (a *app) cronRunsCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:     "runs [JOB]",
		Aliases: []string{"history"},
		Short:   "Show what became of each due time, the newest first",
		Args:    takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkLimit(limit); err != nil {
				return err
			}
			if !a.json && !cmd.Flags().Changed("limit") {
				limit = 20
			}
			return a.withJobs(cmd, func(ctx context.Context, s *session) error {
				query := client.HistoryQuery{Limit: limit}
				if limit > client.MaxPageSize {
					query.Limit = 0
				}
				entries, err := s.CronHistory(ctx, strings.Join(args, ""), query)
				if err != nil {
					return err
				}
				if limit > 0 {
					entries = entries[:min(limit, len(entries))]
				}
				return a.printTable(entries, historyTable(entries), "Nothing has been due yet.")
			})
		},
	}
	cmd.Flags().IntVar(&limit, "limit", 0, "at most `N` entries (default: 20, or all with --json)")
	return cmd
}

func historyTable(entries []cron.Entry) [][]string {
	rows := [][]string{{"JOB", "DUE", "STATUS", "RUN", "COST", "DELIVERY", "DETAIL"}}
	for _, entry := range entries {
		status := string(entry.Status)
		if entry.Count > 1 {
			status += fmt.Sprintf(" %d times", entry.Count)
		}
		var deliveries []string
		for _, delivery := range entry.Deliveries {
			deliveries = append(deliveries, delivery.Target+" "+delivery.State)
		}
		rows = append(rows, []string{
			entry.JobID, display.Time(&entry.DueAt), status, cmp.Or(entry.RunID, "-"), costCell(entry.Usage), cmp.Or(strings.Join(deliveries, ", "), "-"),
			display.OneLine(joinSome("; ", entry.Reason, cmp.Or(entry.Error, entry.Output)), 80),
		})
	}
	return rows
}

func (a *app) cronStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Say whether jobs are being fired",
		Args:  takes(0, 0),
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.withJobs(cmd, a.printCronStatus) },
	}
}

func (a *app) printCronStatus(ctx context.Context, s *session) error {
	var status struct {
		Schedulers int        `json:"schedulers"`
		Jobs       int        `json:"jobs"`
		Scheduled  int        `json:"scheduled"`
		Failing    int        `json:"failing"`
		NextRunAt  *time.Time `json:"next_run_at"`
	}
	jobs, err := allCronJobs(ctx, s)
	if err != nil {
		return err
	}
	members, err := s.Members(ctx)
	if err != nil {
		return err
	}
	status.Schedulers, status.Jobs = len(client.WithRole(members, client.RoleScheduler)), len(jobs)
	for _, job := range jobs {
		if job.FailureStreak > 0 || job.LastDeliveryError != "" || job.Waiting != "" {
			status.Failing++
		}
		if job.NextRunAt == nil {
			continue
		}
		status.Scheduled++
		if status.NextRunAt == nil || job.NextRunAt.Before(*status.NextRunAt) {
			status.NextRunAt = job.NextRunAt
		}
	}
	text := fmt.Sprintf("%s alive. %s: %d scheduled, %d failing.", display.Count(status.Schedulers, "scheduler"), display.Count(status.Jobs, "job"), status.Scheduled, status.Failing)
	if status.NextRunAt != nil {
		text += " Next: " + until(*status.NextRunAt) + "."
	}
	defer a.warnIfUnscheduled(ctx, s)
	return a.print(status, text)
}

// upcoming puts a job's next three times in words.
func upcoming(job client.CronJob) []string {
	times := job.NextRuns
	if len(times) == 0 {
		// The first release's server sends only the first time.
		times = job.Upcoming(1)
	}
	// A time loses its zone's name in JSON.
	zone, err := time.LoadLocation(job.Timezone)
	var lines []string
	for _, at := range times {
		if err == nil {
			at = at.In(zone)
		}
		lines = append(lines, at.Format("Monday 2 January 2006 at 15:04:05 MST")+", "+until(at))
	}
	return lines
}

// until says how far off a due time is, in its two largest units.
func until(t time.Time) string {
	switch s := int(time.Until(t).Round(time.Second).Seconds()); {
	case s < -1:
		return "overdue since " + display.Ago(t)
	case s < 1:
		return "now"
	case s < 60:
		return fmt.Sprintf("in %ds", s)
	case s < 3600:
		return fmt.Sprintf("in %dm %ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("in %dh %dm", s/3600, s%3600/60)
	default:
		return fmt.Sprintf("in %dd %dh", s/86400, s%86400/3600)
	}
}

func lastOutcome(job client.CronJob) string {
	if job.LastRunAt == nil {
		return ""
	}
	return string(job.LastStatus) + " " + display.Ago(*job.LastRunAt)
}

// joinSome joins the texts that are not empty.
func joinSome(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), separator)
}

func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + text
}

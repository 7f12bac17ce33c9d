package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

func (a *app) cronCommand() *cobra.Command {
	cmd := parent("cron", "Schedule jobs",
		a.cronCreateCommand(),
		a.cronListCommand(),
		a.cronShowCommand(),
		a.cronEditCommand(),
		a.cronChangeCommand("pause", "Keep a job from firing", "Paused", fleet.Fleet.PauseCronJob),
		a.cronChangeCommand("resume", "Have a paused job fire again", "Resumed", fleet.Fleet.ResumeCronJob),
		a.cronRunCommand(),
		a.cronRemoveCommand(),
		a.cronRunsCommand(),
		a.cronNextCommand(),
		a.cronStatusCommand(),
		a.cronTickCommand(),
	)
	cmd.GroupID = groupWork
	cmd.Example = `  drover cron create "every weekday at 9am" "Summarize yesterday's commits" --cwd . --deliver slack
  drover cron create "every 5m" --script check-disk.sh --no-agent
  drover cron list`
	return cmd
}

// withJobs opens a session for a command about cron jobs, which need a store that lasts.
func (a *app) withJobs(cmd *cobra.Command, do func(context.Context, *session) error) error {
	return a.withFleet(cmd.Context(), wiring.Lasting, func(s *session) error { return do(cmd.Context(), s) })
}

func allCronJobs(ctx context.Context, s *session) ([]client.CronJob, error) {
	return client.Collect(0, func(page client.Page) ([]client.CronJob, string, error) { return s.CronJobs(ctx, page) })
}

func (a *app) cronChangeCommand(verb, short, done string, change func(fleet.Fleet, context.Context, string) (client.CronJob, error)) *cobra.Command {
	return &cobra.Command{
		Use:   verb + " JOB",
		Short: short,
		Args:  takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withJobs(cmd, func(ctx context.Context, s *session) error {
				job, err := change(s, ctx, args[0])
				if err != nil {
					return err
				}
				return a.printChanged(ctx, s, done, job)
			})
		},
	}
}

// printChanged says what was done to a job, and when it fires next.
func (a *app) printChanged(ctx context.Context, s *session, done string, job client.CronJob) error {
	text := fmt.Sprintf("%s %s (%s)", done, job.ID, job.Name)
	if job.State == cron.Scheduled {
		a.warnIfUnscheduled(ctx, s)
		if name := cmp.Or(job.Queue, cron.Queue); s.hasFleet() && unserved(ctx, s, queue.Run{Queue: name}) {
			a.warn("no worker serves the queue %s, so this job's runs will wait: start one with 'drover worker --queues %[1]s'", name)
		}
		text += ". It is due, in " + job.Timezone + " time:\n  " + strings.Join(upcoming(job), "\n  ")
	}
	if job.State == cron.Paused {
		if now, err := s.CronJob(ctx, job.ID); err == nil && now.OpenRuns > 0 {
			a.warn("it still has %s to finish: 'drover cron runs %s' lists them, and 'drover runs cancel' ends one", display.Count(now.OpenRuns, "run"), job.ID)
		}
	}
	return a.print(job, text)
}

func (a *app) cronRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove JOB",
		Aliases: []string{"rm", "delete"},
		Short:   "Delete a job, its history and its workspace",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withJobs(cmd, func(ctx context.Context, s *session) error {
				job, err := s.RemoveCronJob(ctx, args[0])
				if err != nil {
					return err
				}
				a.sweepIfAlone(ctx, s, job.Backend)
				others, _ := allCronJobs(ctx, s) // The list is only for a warning, so an error is ignored.
				for _, other := range others {
					if slices.Contains(other.ContextFrom, job.ID) {
						a.warn("%s (%s) took context from it, and now runs without", other.ID, other.Name)
					}
				}
				return a.print(job, fmt.Sprintf("Removed %s (%s)", job.ID, job.Name))
			})
		},
	}
}

func (a *app) cronRunCommand() *cobra.Command {
	var in client.TriggerRequest
	cmd := &cobra.Command{
		Use:   "run JOB",
		Short: "Start a run now, and print its id",
		Args:  takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withJobs(cmd, func(ctx context.Context, s *session) error {
				run, err := s.TriggerCronJob(ctx, args[0], in)
				if err != nil {
					return err
				}
				a.warnIfUnserved(ctx, s, run)
				return a.print(run, run.ID)
			})
		},
	}
	cmd.Flags().StringVar(&in.Key, "key", "", "make a repeated command return the run of this `KEY` instead of a new one")
	return cmd
}

func (a *app) cronTickCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "tick",
		Short: "Fire the jobs that are due, once; a scheduler does this by itself",
		Args:  takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withJobs(cmd, func(ctx context.Context, s *session) error {
				if err := s.FireDueCronJobs(ctx); err != nil {
					return err
				}
				return a.printCronStatus(ctx, s)
			})
		},
	}
}

func (a *app) cronNextCommand() *cobra.Command {
	const most = 10_000
	var zone, from string
	var n int
	cmd := &cobra.Command{
		Use:   "next SCHEDULE",
		Short: "Show when a schedule would fire",
		Long:  "Show when a schedule would fire.\n\n" + scheduleHelp,
		Args:  takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if n < 1 || n > most {
				return badInput(fmt.Errorf("-n is %d: it must be from 1 to %d", n, most))
			}
			schedule, at, err := scheduleFrom(args[0], a.zone(zone), from)
			if err != nil {
				return err
			}
			preview := struct {
				Schedule string   `json:"schedule"`
				Timezone string   `json:"timezone"`
				Times    []string `json:"times"`
			}{Schedule: schedule.String(), Timezone: schedule.Zone().String()}
			for at = schedule.Next(at); len(preview.Times) < n && !at.IsZero(); at = schedule.Next(at) {
				preview.Times = append(preview.Times, at.Format(time.RFC3339))
			}
			return a.print(preview, strings.Join(preview.Times, "\n"))
		},
	}
	cmd.Flags().StringVar(&zone, "tz", "", zoneUsage)
	cmd.Flags().StringVar(&from, "from", "", "start after this ISO `TIME` (default: now)")
	cmd.Flags().IntVarP(&n, "count", "n", 5, "show `N` times")
	return cmd
}

// scheduleFrom reads a schedule that starts at from, or now.
func scheduleFrom(text, zone, from string) (schedule cron.Schedule, start time.Time, err error) {
	start = time.Now()
	if from != "" {
		// A time without an offset needs the zone, which the schedule itself may name.
		if schedule, err = cron.ParseSchedule(text, zone, time.Unix(0, 0)); err != nil {
			return schedule, start, err
		}
		if start, err = cron.ParseTime(from, schedule.Zone()); err != nil {
			return schedule, start, fmt.Errorf("--from: %w", err)
		}
	}
	schedule, err = cron.ParseSchedule(text, zone, start)
	return schedule, start, err
}

// zone returns the chosen time zone, or else this machine's by a name that other
// machines know.
func (a *app) zone(chosen string) string {
	if chosen != "" {
		return chosen
	}
	name := wiring.LocalZone()
	// Go reads a TZ such as JST-9 as UTC.
	if _, offset := time.Now().Zone(); name == "" && (offset != 0 || strings.ContainsAny(os.Getenv("TZ"), "123456789")) {
		a.warn("this machine's time zone has no name, so UTC is used: give --tz, such as --tz Europe/Paris")
	}
	return name
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

const (
	scheduleHelp = `A schedule is one of:
  a cron expression   "0 9 * * mon-fri", "@daily"
  an interval         "every 2s", "every 1h30m"
  a phrase            "every day at 09:00", "every sunday 9am", "weekdays at 6pm"
  a single time       "90s" from now, "tomorrow at 9am", "2030-01-15T09:00"`
	zoneUsage = "read times of day in this `ZONE`, such as Europe/Paris (default: this machine's)"
)

// cronFlags are the flags that create and edit share.
type cronFlags struct {
	job         jobFlags
	given       client.CronEdit
	script      string
	agent       bool
	clearSkills bool
}

func (f *cronFlags) register(cmd *cobra.Command) {
	f.job.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.given.Name, "name", "", "call the job this `NAME` (default: the start of its prompt)")
	flags.StringVar(&f.given.Timezone, "tz", "", zoneUsage)
	flags.IntVar(&f.given.Repeat, "repeat", 0, "stop after `N` runs")
	flags.IntVar(&f.given.Retries, "retries", 0, "retry a failed run up to `N` times, from its last step")
	flags.StringSliceVar((*[]string)(&f.given.Deliver), "deliver", nil, "send results and failures to these `TARGETS`, with commas (default local: only keep them)")
	flags.StringArrayVar(&f.given.ContextFrom, "context-from", nil, "put the latest output of this `JOB` before the prompt; may be repeated")
	flags.StringVar(&f.script, "script", "", "run this shell or Python `FILE` first, and put its output before the prompt")
	flags.BoolVar(&f.given.NoAgent, "no-agent", false, "make the script's output the result, and call no model")
	reportFlags(cmd, &f.given.Reporting)
	wordFlag(cmd, &f.given.Overlap, "overlap", "the `POLICY` while an earlier run has not ended (default skip)",
		[]cron.Overlap{cron.OverlapSkip, cron.OverlapQueue, cron.OverlapAllow})
	wordFlag(cmd, &f.given.Missed, "missed", "the `POLICY` for times that no scheduler saw (default catch-up)",
		[]cron.Missed{cron.MissedCatchUp, cron.MissedSkip})
	aliasFlags(cmd, map[string]string{"workdir": "cwd", "timezone": "tz"})
}

// readCronFlags loads the settings, and returns all that the flags say.
func (a *app) readCronFlags(f *cronFlags) (in client.CronEdit, err error) {
	in = f.given
	if in.Choices, err = a.loadChoices(&f.job, queue.SourceCron); err != nil {
		return in, err
	}
	in.Repeat = max(0, in.Repeat)
	in.ContextFrom = slices.DeleteFunc(in.ContextFrom, func(ref string) bool { return ref == "" })
	in.Script, err = readCronScript(f.script)
	return in, badInput(err)
}

func readCronScript(path string) (*cron.Script, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--script takes a shell or Python file: %w", err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, cron.MaxScriptBytes+1))
	if err != nil {
		return nil, fmt.Errorf("--script takes a shell or Python file: %w", err)
	}
	return cron.NewScript(path, content)
}

func (a *app) cronCreateCommand() *cobra.Command {
	var flags cronFlags
	cmd := &cobra.Command{
		Use:     "create SCHEDULE [PROMPT]",
		Aliases: []string{"add"},
		Short:   "Schedule a job",
		Long:    "Schedule a job.\n\n" + scheduleHelp,
		Args:    takes(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			in, err := a.readCronFlags(&flags)
			if err != nil {
				return err
			}
			in.Schedule, in.Prompt, in.Timezone = args[0], strings.Join(args[1:], ""), a.zone(in.Timezone)
			return a.withJobs(cmd, func(ctx context.Context, s *session) error {
				job, err := s.CreateCronJob(ctx, client.CronRequest{CronFields: in.CronFields})
				if err != nil {
					return err
				}
				return a.printChanged(ctx, s, "Created", job)
			})
		},
	}
	flags.register(cmd)
	return cmd
}

func (a *app) cronEditCommand() *cobra.Command {
	var flags cronFlags
	cmd := &cobra.Command{
		Use:     "edit JOB",
		Aliases: []string{"update"},
		Short:   "Change a job",
		Long:    "Change what the flags name, and nothing else. An empty value, such as --script \"\", clears it.",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if n := cmd.Flags().NFlag(); n == 0 || n == 1 && a.json {
				return badInput(errors.New(`nothing to change: give a flag, such as --schedule "every 2h"`))
			}
			if flags.agent && flags.given.NoAgent {
				return badInput(errors.New("--agent and --no-agent say the opposite: drop one"))
			}
			patch, err := a.cronPatch(cmd, &flags)
			if err != nil {
				return err
			}
			return a.withJobs(cmd, func(ctx context.Context, s *session) error {
				job, err := s.EditCronJob(ctx, args[0], patch)
				if err != nil {
					return err
				}
				return a.printChanged(ctx, s, "Changed", job)
			})
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.given.Schedule, "schedule", "", "fire on this `SCHEDULE`, counted from now")
	cmd.Flags().StringVar(&flags.given.Prompt, "prompt", "", "give the agent this `PROMPT`")
	cmd.Flags().BoolVar(&flags.agent, "agent", false, "undo --no-agent")
	cmd.Flags().StringSliceVar((*[]string)(&flags.given.AddSkills), "add-skill", nil, "also load the skill of this `NAME`")
	cmd.Flags().StringSliceVar((*[]string)(&flags.given.RemoveSkills), "remove-skill", nil, "no longer load the skill of this `NAME`")
	cmd.Flags().BoolVar(&flags.clearSkills, "clear-skills", false, "load no skills")
	flags.job.allowClearing(cmd)
	allowEmpty(cmd, "repeat", "retries", "overlap", "missed", "by")
	return cmd
}

// cronPatch names the fields whose flags were given.
func (a *app) cronPatch(cmd *cobra.Command, f *cronFlags) (patch client.Patch[client.CronEdit], err error) {
	if patch.Values, err = a.readCronFlags(f); err != nil {
		return patch, err
	}
	if patch.Fields, err = f.job.changed(cmd); err != nil {
		return patch, err
	}
	// The settings must not fill in a choice that is being cleared.
	fields.Copy(&patch.Values, &f.job.given, slices.DeleteFunc(slices.Clone(patch.Fields), f.job.has))
	if cmd.Flags().Changed("tz") {
		patch.Values.Timezone = a.zone(patch.Values.Timezone)
	}
	for flag, field := range map[string]string{
		"schedule": "schedule", "prompt": "prompt", "name": "name", "tz": "timezone", "repeat": "repeat", "retries": "retries",
		"overlap": "overlap", "missed": "missed", "deliver": "deliver", "context-from": "context_from", "script": "script",
		"no-agent": "no_agent", "agent": "no_agent", "add-skill": "add_skills", "remove-skill": "remove_skills",
		"report": "report", "since": "report_since", "by": "report_by",
	} {
		if cmd.Flags().Changed(flag) {
			patch.Fields = append(patch.Fields, field)
		}
	}
	if f.clearSkills {
		patch.Fields = append(patch.Fields, "skills")
	}
	return patch, nil
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/chat"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/worker"
)

func (a *app) chatCommand() *cobra.Command {
	var (
		flags             jobFlags
		resume, workspace string
	)
	cmd := &cobra.Command{
		Use:     "chat",
		GroupID: groupWork,
		Short:   "Work with an agent in this terminal",
		Long: `Work with an agent in this terminal. It can ask for your approval and for sudo's
password, and hears when a background command ends. /help lists the commands.

With piped input, each line is a message, and nothing is asked.`,
		Example: `  drover chat --profile reviewer
  drover chat --resume run_4f2a9c1e7b3d5a60`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("queue") {
				return badInput(errors.New("a chat is worked in this terminal, and waits in no queue: drop --queue"))
			}
			choices, err := a.loadChoices(&flags, queue.SourceChat)
			if err != nil {
				return err
			}
			// A chat is prepared as a run, which may have more than a chat.
			if err := fleet.CheckWithoutStore(queue.SourceChat, choices); err != nil {
				return err
			}
			a.logAsWarnings()
			ctx := cmd.Context()
			return a.withStore(ctx, wiring.AnyStore, func(s *session) (err error) {
				if !cmd.Flags().Changed("resume") {
					job, err := a.newChatJob(ctx, s, client.RunRequest{Workspace: workspace, Choices: choices})
					if err != nil {
						return err
					}
					return a.runChat(ctx, s, "", fleet.Prepared{Job: job})
				}
				return a.resumeChat(cmd, s, resume, choices)
			})
		},
	}
	flags.register(cmd)
	for _, unused := range []string{"queue", "ask", "repo", "ref", "branch", "push", "pr", "check", "check-rounds", "check-timeout", "goal", "goal-max-turns", "output-schema", "harness", "harness-command"} {
		cmd.Flag(unused).Hidden = true
	}
	cmd.Flag("toolsets").Usage = "give the agent these `TOOLSETS`, with commas (default: all that are available)"
	cmd.Flag("timeout").Usage = "end a turn after this `TIME`, such as 90s or 2h"
	cmd.Flag("max-steps").Usage = "end a turn after `N` steps"
	cmd.Flag("budget-usd").Usage = "end a turn once it has used this many `DOLLARS`"
	cmd.Flag("budget-tokens").Usage = "end a turn once it has used `N` tokens"
	cmd.Flags().StringVar(&resume, "resume", "", "go on with the chat of this `ID`, or talk to the agent of any other run, with its files")
	cmd.Flags().StringVar(&workspace, "workspace", "", "keep the chat's files for the next chat or run that gives this `NAME`")
	return cmd
}

func (a *app) chats(s *session) fleet.Chats {
	return s.local.Chats(a.settings.Worker.Lease, func(id string) {
		if isTerminal(a.stderr) {
			fmt.Fprintf(a.stderr, "Checking that no other terminal has the chat %s…\n", id)
		}
	})
}

// resumeChat goes on with a chat, or starts one from any other run.
func (a *app) resumeChat(cmd *cobra.Command, s *session, id string, choices queue.Choices) error {
	ctx := cmd.Context()
	run, err := s.Run(ctx, id)
	switch {
	case errors.Is(err, queue.ErrNotFound) && s.inMemory():
		return fmt.Errorf("%w: %s", err, wiring.NothingIsKept())
	case errors.Is(err, queue.ErrNotFound):
		return fmt.Errorf("%w: 'drover runs list --source chat' shows the chats that are kept", err)
	case err != nil:
		return err
	}
	// Only what a flag says replaces the run's own choices.
	var given queue.Choices
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "resume" && flag.Name != "json" && (run.Job.Attended || flag.Name == "workspace") {
			err = badInput(fmt.Errorf("a chat goes on as it was started: drop --%s, or drop --resume", flag.Name))
		}
	})
	for _, field := range fields.Of(&choices) {
		if cmd.Flags().Changed(flagName(field)) {
			fields.Copy(&given, &choices, []string{field.Name})
		}
	}
	if err != nil {
		return err
	}
	if !run.Job.Attended {
		chat, err := s.local.PrepareChat(ctx, id, given)
		if err != nil {
			return err
		}
		return a.runChat(ctx, s, "", chat)
	}
	if err := a.chats(s).CheckResumable(ctx, run); err != nil {
		return err
	}
	return a.runChat(ctx, s, run.ID, fleet.Prepared{Job: run.Job})
}

// newChatJob decides where a new chat works. It checks the job now, since a fault
// that only showed at the submission would cost the person their first message.
func (a *app) newChatJob(ctx context.Context, s *session, in client.RunRequest) (job queue.Job, err error) {
	chosen, err := s.withProfile(ctx, queue.Job{Attended: true}.With(in.Choices))
	if err != nil {
		return job, err
	}
	if cmp.Or(chosen.Backend, a.settings.Terminal.Backend) != fleet.LocalBackend {
		in.Workspace = cmp.Or(in.Workspace, "profile-"+chosen.Profile)
	}
	if err := a.workHere(ctx, s, queue.SourceChat, &in); err != nil {
		return job, err
	}
	in.Prompt = "The first message takes this place."
	prepared, err := s.local.Prepare(ctx, in)
	if err != nil {
		return job, err
	}
	job = prepared.Job
	job.Source, job.Attended = queue.SourceChat, true
	if err := job.Validate(); err != nil {
		return job, err
	}
	job.Workspace, err = a.chats(s).FreeWorkspace(ctx, job.Workspace)
	return job, err
}

// runChat starts a worker, and has it work on the chat. With no id, that is a new one.
func (a *app) runChat(ctx context.Context, s *session, id string, prepared fleet.Prepared) error {
	chosen, err := s.withProfile(ctx, prepared.Job)
	if err != nil {
		return err
	}
	if err := a.wire().CheckModel(chosen); err != nil {
		return badInput(err)
	}
	cfg, err := a.wire().WorkerConfig(s.store, queue.ConsumerConfig{Private: true, Concurrency: 1})
	if err != nil {
		return badInput(err)
	}
	view := a.newChatView()
	if view.interactive {
		view.greet(a.describeChat(prepared.Job.With(chosen)))
	}
	if earlier := cmp.Or(id, prepared.Job.ForkedFrom); earlier != "" {
		if err := view.recap(ctx, s, earlier); err != nil {
			return err
		}
	}
	run, err := a.converse(ctx, s, id, prepared, cfg, view)
	if run.ID == "" {
		if err != nil {
			return err
		}
		return context.Cause(ctx)
	}
	if view.interactive && run.Usage.ModelCalls > 0 {
		view.steps.write(view.steps.faint, "", describeUsage(run.Usage))
	}
	if !s.inMemory() {
		fmt.Fprintln(a.stderr, "To go on: drover chat --resume", run.ID)
	}
	if !a.json {
		run.Output = "" // It has been shown.
	}
	if err != nil {
		return err
	}
	if err := a.printOutcome(ctx, s, run); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// converse returns the run once it has ended, or none if no message was sent.
func (a *app) converse(ctx context.Context, s *session, id string, prepared fleet.Prepared, cfg worker.Config, view *chatView) (run queue.Run, err error) {
	person, err := chat.Open(ctx, chat.Config{In: a.stdin, Out: a.stderr, Interactive: view.interactive, Printable: display.Printable})
	if err != nil {
		return queue.Run{}, err
	}
	defer person.Close()
	cfg.Person, cfg.Inbox = person.Person(), person
	cfg.Attendant = struct {
		*chat.Chat
		*chatView
	}{person, view}
	w, err := worker.Start(ctx, s.store.Store, cfg, a.logAbove(zap.WarnLevel))
	if err != nil {
		return queue.Run{}, badInput(err)
	}
	defer func() { w.Shutdown(afterSignal(ctx)) }()

	if id == "" {
		// The run waits for its first message, which then names it in lists.
		prepared.Job.Prompt, err = person.First()
		if errors.Is(err, io.EOF) {
			return queue.Run{}, nil
		} else if err != nil {
			return queue.Run{}, badInput(fmt.Errorf("read a message: %w", err))
		}
		run, err = a.chats(s).Start(ctx, w, prepared)
	} else if run, err = s.Run(ctx, id); err == nil {
		err = a.chats(s).Resume(ctx, w, run)
	}
	if err != nil {
		return queue.Run{}, err
	}
	// At a signal the chat leaves by itself, and a second one stops the wait for that.
	waiting, stop := untilSecondSignal(ctx)
	defer stop()
	ended, err := s.store.Wait(waiting, run.ID)
	if err != nil {
		return run, err
	}
	return ended, nil
}

// describeChat names the model, and where the work happens.
func (a *app) describeChat(job queue.Job) string {
	provider, _ := a.settings.Provider(cmp.Or(job.Provider, a.settings.Model.Provider))
	parts := []string{cmp.Or(job.Model, provider.Model, provider.Type), cmp.Or(job.Backend, a.settings.Terminal.Backend)}
	if job.Profile != profile.Default {
		parts = append(parts, "profile "+job.Profile)
	}
	if job.Workspace != "" {
		job.Cwd = cmp.Or(job.Cwd, "workspace "+job.Workspace)
	}
	if job.ForkedFrom != "" {
		job.Cwd = cmp.Or(job.Cwd, "a copy of the files of "+job.ForkedFrom)
	}
	return strings.Join(append(parts, cmp.Or(job.Cwd, "a fresh folder, removed at the end")), " · ")
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/text/textfile"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
)

func (a *app) runCommand() *cobra.Command {
	var (
		flags  jobFlags
		watch  watchFlags
		in     = client.RunRequest{Source: queue.SourceCLI}
		files  []string
		detach bool
	)
	cmd := &cobra.Command{
		Use:     "run PROMPT",
		GroupID: groupWork,
		Short:   "Give an agent a task, and print its answer",
		Long: `Give an agent a task, and print its answer. With - as the prompt, or none, the
task is read from standard input. Ctrl-C cancels the run.

With DROVER_URL or DROVER_REDIS_URL set, or 'drover up' running, the fleet does
the work. Otherwise this command brings a store and a worker of its own.`,
		Example: `  drover run "Why does 'make test' fail?"
  drover run --detach --key weekly-42 - < task.md`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx := cmd.Context()
			if in.Choices, err = a.loadChoices(&flags, queue.SourceCLI); err != nil {
				return err
			}
			in.Foreground = !detach
			if in.Files, err = a.readFiles(files); err != nil {
				return err
			}
			if in.Prompt, err = a.readPrompt(ctx, args); err != nil {
				return err
			}
			return a.withFleet(ctx, wiring.AnyStore, func(s *session) error {
				if err := a.workHere(ctx, s, queue.SourceCLI, &in); err != nil {
					return err
				}
				return a.startRun(ctx, s, newRun{
					key:     in.Key,
					submit:  func(ctx context.Context) (queue.Run, error) { return s.SubmitRun(ctx, in) },
					prepare: func(ctx context.Context, local *fleet.Local) (fleet.Prepared, error) { return local.Prepare(ctx, in) },
				}, detach, watch)
			})
		},
	}
	flags.register(cmd)
	watch.register(cmd)
	fileFlag(cmd, &files)
	deliverFlag(cmd, &in.Deliver)
	cmd.Flags().StringVar(&in.Key, "key", "", "make a repeated command return the run of this `KEY` instead of a new one")
	cmd.Flags().StringVar(&in.Workspace, "workspace", "", "keep the run's files for the next run that gives this `NAME`")
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "print the run's id, and leave it to the fleet")
	return cmd
}

func (a *app) readPrompt(ctx context.Context, args []string) (string, error) {
	prompt := strings.Join(args, " ")
	if prompt != "-" && (len(args) > 0 || isTerminal(a.stdin)) {
		return prompt, nil
	}
	var data []byte
	read := make(chan error, 1)
	go func() {
		var err error
		// This reads enough that even UTF-16 with CRLF is over the limit once it is decoded.
		data, err = io.ReadAll(io.LimitReader(a.stdin, 4*queue.MaxPromptBytes+8))
		read <- err
	}()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-read:
		if err != nil {
			return "", badInput(fmt.Errorf("read the prompt: %w", err))
		}
		return textfile.Clean(data), nil
	}
}

// newRun is how a command makes its run: at once for a fleet, and in two parts for a worker of its own.
type newRun struct {
	key     string
	submit  func(context.Context) (queue.Run, error)
	prepare func(context.Context, *fleet.Local) (fleet.Prepared, error)
}

func (a *app) startRun(ctx context.Context, s *session, start newRun, detach bool, watch watchFlags) error {
	if !s.hasFleet() {
		return a.runWithoutFleet(ctx, s, start, detach, watch)
	}
	run, err := a.submit(ctx, s, start.key, start.submit)
	if err != nil {
		return err
	}
	if detach {
		a.warnIfUnserved(ctx, s, run)
		return a.print(run, run.ID)
	}
	return a.watchRun(ctx, s, run, watch)
}

func (a *app) runWithoutFleet(ctx context.Context, s *session, start newRun, detach bool, watch watchFlags) error {
	prepared, err := start.prepare(ctx, s.local)
	if err != nil {
		return err
	}
	job := prepared.Job
	if detach {
		return badInput(errors.New("--detach needs a fleet to leave the run to: start 'drover up', or set DROVER_URL or DROVER_REDIS_URL"))
	}
	return a.withOwnWorker(ctx, s, job, watch, func(private string) (queue.Run, error) {
		prepared.Job.Queue = private
		run, err := a.submit(ctx, s, job.Key, func(ctx context.Context) (queue.Run, error) { return s.local.Submit(ctx, prepared) })
		if err != nil || run.Queue == private {
			return run, err
		}
		// The key's run may have been left open by a command that was killed.
		return s.store.Move(ctx, run.ID, private)
	})
}

// submit calls send, and tells the user if the key named a run already. Only a second
// signal cuts it short, or a run might be stored without the command learning its id.
func (a *app) submit(ctx context.Context, s *session, key string, send func(context.Context) (queue.Run, error)) (queue.Run, error) {
	if ctx.Err() != nil {
		return queue.Run{}, context.Cause(ctx)
	}
	sending, stop := untilSecondSignal(ctx)
	defer stop()
	run, err := send(sending)
	if id, repeated := fleet.Repeated(err); repeated {
		a.warn("%v", err)
		return s.Run(ctx, id)
	}
	if err == nil && key != "" && run.State != queue.Queued {
		fmt.Fprintf(a.stderr, "drover: the key already names %s, created %s\n", run.ID, display.Ago(run.CreatedAt))
	}
	return run, err
}

// withOwnWorker starts a worker for the one run that start puts on its private queue.
func (a *app) withOwnWorker(ctx context.Context, s *session, job queue.Job, watch watchFlags, start func(private string) (queue.Run, error)) error {
	chosen, err := s.withProfile(ctx, job)
	if err == nil && !job.NoAgent {
		err = badInput(a.wire().CheckModel(chosen))
	}
	if err != nil {
		return err
	}
	w, err := a.startWorker(ctx, s.store, queue.ConsumerConfig{Private: true, Concurrency: 1}, a.logAbove(zap.WarnLevel))
	if err != nil {
		return err
	}
	defer func() { w.Shutdown(afterSignal(ctx)) }()
	run, err := start(w.PrivateQueue())
	if err != nil {
		return err
	}
	if len(job.Deliver) > 0 {
		finish, err := a.sendMessages(ctx, s)
		if err != nil {
			return err
		}
		defer finish(run)
	}
	watch.ownsRun = true
	return a.watchRun(ctx, s, run, watch)
}

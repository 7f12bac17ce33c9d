package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/agent"
	"github.com/drover-fleet/drover/internal/harness"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/relay"
	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/screen"
	"github.com/drover-fleet/drover/queue"
)

const (
	maxAnswerBytes = 1 << 20
	// quotedOutput is how much an error quotes of the end of each of a harness's two outputs.
	quotedOutput    = 2000
	commandNotFound = 127

	// prepareHome makes the folder $1/$2, and prints a line if it was there already. It removes those
	// that other runs have left beside it in a named workspace.
	prepareHome = `[ "$3" = true ] && [ -d "$1/$2" ] && echo found || { rm -rf "${1:?}" && mkdir -p "$1/$2"; }`
	// startHarness runs in a subshell, so that the shell is the same for the next start.
	startHarness = `(
export NO_PROXY="127.0.0.1${NO_PROXY:+,$NO_PROXY}" no_proxy="127.0.0.1${no_proxy:+,$no_proxy}"
. "${PROMPT_FILE%/*}/command"
) 2>"${PROMPT_FILE%/*}/errors"`
)

// launch is one start of a harness.
type launch struct {
	*harnessLead
	session *backends.Session
	shell   *backends.Shell
	// dir holds the prompt, the command and its standard error. home is for the harness's own records.
	dir, home       string
	command, prompt string
	resumes         bool
}

// launch runs the harness once. It returns nil if the harness has answered, or only needs another start.
func (h *harnessLead) launch(ctx context.Context) error {
	a := h.attempt
	if err := cmp.Or(a.yieldIfDraining(), a.journal.Flush()); err != nil {
		return err
	}
	session, err := a.sandbox.openShell(ctx, stageShell(agent.HarnessStage))
	if err != nil {
		return err
	}
	l := &launch{harnessLead: h, session: session, shell: session.Shell(stageShell(agent.HarnessStage)), dir: path.Join(session.Info().StateDir, "harness")}
	a.startCheckpoint()
	if err := cmp.Or(a.awaitCheckpoint(ctx), l.prepare(ctx)); err != nil {
		return l.sandboxError(ctx, err)
	}
	listener, err := relay.Listen(ctx, session, l.shell)
	if errors.Is(err, relay.ErrCannotRun) {
		return a.blameSettings(ctx, err)
	} else if err != nil {
		return l.sandboxError(ctx, err)
	}

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	gateway := harness.Serve(running, listener, harness.GatewayConfig{Model: a.resolved.models[0], Mask: a.worker.redactor.String, Relay: l.relay, Stop: stop})
	var watching sync.WaitGroup
	exited := make(chan struct{})
	watching.Go(func() { l.watch(exited, stop) })
	ran, err := l.run(running, gateway.Variables())
	close(exited)
	watching.Wait()
	calls := gateway.Close()
	ran.Output = gateway.Mask(ran.Output)
	if err != nil {
		err = l.sandboxError(running, err)
	}
	return l.judge(ctx, ran, cmp.Or(calls.Stopped, err), calls, gateway.Mask)
}

// sandboxError explains why a call to the sandbox failed.
func (l *launch) sandboxError(ctx context.Context, cause error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(cause, backends.ErrDetached):
		return agent.ErrYielded // See handleSandboxError.
	}
	return cmp.Or(l.attempt.notTheAgents(ctx, cause), fmt.Errorf("run the harness: %w", cause))
}

// prepare chooses between resuming and starting afresh, and writes the files for that.
func (l *launch) prepare(ctx context.Context) error {
	a, brief := l.attempt, l.Brief()
	homes := path.Join(l.dir, "homes")
	if home := l.session.Folders().Home; home != "" {
		homes = path.Join(home, ".drover-harness") // Checkpoints have it there, so it follows the run.
	}
	name := fmt.Sprintf("%s-%s-%d", a.lease.Run.ID, path.Base(l.entry.Name), brief.Conversation)
	mayResume := l.entry.Resume != "" && brief.Resumed != "" && !l.cannotResume
	var found strings.Builder
	made, err := l.shell.RunHelper(ctx, backends.Helper{Script: prepareHome, Args: []string{homes, name, fmt.Sprint(mayResume)}, Stdout: &found})
	if err != nil || made.ExitCode != 0 {
		return cmp.Or(err, errors.New(made.Stderr))
	}
	l.home, l.resumes = path.Join(homes, name), found.Len() > 0
	l.command, l.prompt = l.entry.Command, brief.Afresh
	how := "afresh, with a record of its steps"
	if l.resumes {
		l.command, l.prompt, how = l.entry.Resume, brief.Resumed, "with its own resume option"
	}
	if brief.Interrupted {
		a.journal.warn("the harness was stopped in its work and started again " + how + ", so it may have repeated a command")
	}
	if _, err := l.shell.WriteFile(ctx, path.Join(l.dir, "prompt"), []byte(l.prompt)); err != nil {
		return err
	}
	_, err = l.shell.WriteFile(ctx, path.Join(l.dir, "command"), []byte(l.entry.Setup+l.command+"\n"))
	return err
}

func (l *launch) run(ctx context.Context, variables map[string]string) (backends.Result, error) {
	a := l.attempt
	if err := l.Starting(a.worker.redactor.String(l.command), a.worker.redactor.String(l.prompt)); err != nil {
		return backends.Result{}, err
	}
	variables["PROMPT_FILE"], variables["HARNESS_HOME"] = path.Join(l.dir, "prompt"), l.home
	if err := l.shell.Export(ctx, variables); err != nil {
		return backends.Result{}, err
	}
	_, dir := a.sandbox.current()
	return l.shell.Run(ctx, backends.Command{Script: startHarness, Dir: cmp.Or(dir, "."), MaxOutput: maxAnswerBytes, Filter: a.filterOutput})
}

// relay gives one of the harness's calls to the first of the run's models that can take it.
func (l *launch) relay(ctx context.Context, req model.Request) (err error) {
	a, protocol := l.attempt, req.Relayed.Protocol
	defer a.recoverInto(&err)
	if err := a.resolved.models[0].CheckRelayed(protocol); err != nil {
		return &agent.ModelError{Err: err}
	}
	if dropped := req.Relayed.Dropped; len(dropped) > 0 {
		a.notes.add(a, "left out of the harness's requests: "+clip.Bytes(a.worker.redactor.String(strings.Join(dropped, ", ")), maxReasonBytes, "…"), nil)
	}
	if a.job.ModelSeed != nil && protocol != model.ProtocolChat {
		a.journal.warn("the model seed was not sent: only chat completions has one, and the harness calls another protocol")
	}
	req.Relayed.BeforeActing = func() error { return a.awaitCheckpoint(ctx) }
	clients := slices.DeleteFunc(slices.Clone(a.resolved.models), func(c *model.Client) bool { return c.CheckRelayed(protocol) != nil })
	return l.Relay(ctx, runModels{a, clients}, req)
}

// watch takes checkpoints during long commands, and stops a harness that does nothing.
func (l *launch) watch(exited <-chan struct{}, stop func(error)) {
	a := l.attempt
	limit := a.worker.cfg.HarnessIdleTimeout
	checkpoints, looks := time.NewTicker(backgroundInterval), time.NewTicker(min(cmp.Or(limit, time.Hour), 5*time.Second))
	defer checkpoints.Stop()
	defer looks.Stop()
	for {
		select {
		case <-exited:
			return
		case <-checkpoints.C:
			a.startCheckpoint()
		case <-looks.C:
			if limit > 0 && l.IdleFor() >= limit {
				stop(&agent.Failure{Cause: agent.CauseHarness, Reason: fmt.Sprintf(
					"the harness seems to wait for input, since it has not called the model for %s (agent.harness_idle_timeout): start it in its unattended mode", limit)})
			}
		}
	}
}

// judge journals how the harness ended, and says whose fault that was. stopped is why it did not end by itself.
func (l *launch) judge(ctx context.Context, ran backends.Result, stopped error, calls harness.Report, mask func(string) string) error {
	a := l.attempt
	if errors.Is(calls.LastFailure, agent.ErrBrokeOff) {
		stopped = cmp.Or(stopped, calls.LastFailure)
	}
	// Some agents print the provider's refusal as their answer, and exit with 0.
	if stopped == nil && ran.ExitCode == 0 && calls.LastFailure == nil {
		if calls.Calls == 0 && strings.TrimSpace(ran.Output) == "" {
			a.journal.warn("the harness called no model and gave no answer. The end of its output: " + cmp.Or(mask(l.endOfOutput("")), "none"))
		}
		// The files are stored first, since a harness that has answered is not started again for what a loss would take.
		a.startCheckpoint()
		_ = a.awaitCheckpoint(ctx) // The answer counts even if the time is up now.
		ran.Output = cmp.Or(strings.TrimSpace(ran.Output), l.LastSaid())
		_, event := stageEnd(agent.HarnessStage, ran)
		l.Ended(event)
		return a.journal.Flush()
	}

	ran.Output = mask(l.endOfOutput(ran.Output))
	if stopped != nil {
		ran.ExitCode = -1
	}
	result, event := stageEnd(agent.HarnessStage, ran)
	event.Failed, event.Interrupted = true, stopped != nil
	l.Ended(event)
	reached, limited := errors.AsType[*agent.LimitError](stopped)
	switch {
	case agent.CauseOf(stopped) != "", limited && reached.Limit == agent.LimitTime && result.Output != "":
		return fmt.Errorf("%w. The end of its output: %s", stopped, cmp.Or(result.Output, "none"))
	case stopped != nil:
		return stopped
	case calls.LastFailure != nil:
		return calls.LastFailure
	case ran.ExitCode == commandNotFound && calls.Calls == 0:
		return a.blameSettings(ctx, l.notInstalled(result))
	case l.resumes && calls.Calls == 0:
		l.cannotResume = true
		return nil
	}
	return cmp.Or(a.failedOnFullDisk(), error(&agent.Failure{Cause: agent.CauseHarness, Reason: describeFailure(agent.HarnessStage, result)}))
}

func (l *launch) notInstalled(result *queue.StageResult) error {
	place := "on the host that runs its commands"
	if job := l.attempt.job; job.Image != "" {
		place = "in the image " + job.Image
	} else if session, _ := l.attempt.sandbox.current(); session != nil && session.Info().ImageDigest != "" {
		place = "in the default image of the " + job.Backend + " backend"
	}
	if l.entry.Install != "" {
		place += ", with '" + l.entry.Install + "'"
	}
	// The shell's message starts with a path that differs in each run.
	said := strings.ReplaceAll(result.Output, path.Join(l.dir, "command")+": ", "")
	return fmt.Errorf("the harness %s, or a program that it runs, is not installed (%s): install it %s", l.entry.Name, said, place)
}

// endOfOutput returns the ends of both outputs, with standard error last, since the cause is usually there.
func (l *launch) endOfOutput(stdout string) string {
	a := l.attempt
	ctx, cancel := context.WithTimeout(a.worker.working, 10*time.Second)
	defer cancel()
	// More is read than is quoted, so that no secret is cut before it is masked.
	stderr, _ := l.shell.Run(ctx, backends.Command{Script: `tail -c 65536 "${PROMPT_FILE%/*}/errors" 2>/dev/null`, Dir: "/", MaxOutput: maxAnswerBytes})
	end := func(text string) string { return clip.LastBytes(strings.TrimSpace(text), quotedOutput/2, "…") }
	return joinSome("\n", end(stdout), end(screen.Text(stderr.Output, a.worker.redactor.Writer)))
}

package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/tools/terminal/internal/classify"
)

const maxCommandBytes = 1 << 20

type commandArgs struct {
	Command          string  `json:"command"`
	Background       bool    `json:"background,omitempty" jsonschema:"Return at once, with a session_id for the process tool."`
	Timeout          float64 `json:"timeout,omitempty" jsonschema:"Seconds."`
	Workdir          string  `json:"workdir,omitempty" jsonschema:"For this call only."`
	PTY              bool    `json:"pty,omitempty" jsonschema:"With background: a terminal, for interactive programs."`
	NotifyOnComplete bool    `json:"notify_on_complete,omitempty" jsonschema:"With background: get a message when it exits."`

	// Notify is true, false or a list of patterns.
	Notify           any      `json:"notify,omitempty" hidden:"true"`
	WatchPatterns    []string `json:"watch_patterns,omitempty" hidden:"true"`
	Heartbeat        float64  `json:"heartbeat,omitempty" hidden:"true"`
	PersistOnRelease bool     `json:"persist_on_release,omitempty" hidden:"true"`
}

type commandResult struct {
	Output   string  `json:"output"`
	ExitCode int     `json:"exit_code"`
	Error    *string `json:"error"`
	Status   string  `json:"status,omitempty"`
	Meaning  string  `json:"exit_code_meaning,omitempty"`
	Cwd      string  `json:"cwd,omitempty"`
	Approval string  `json:"approval,omitempty"`
	Hint     string  `json:"hint,omitempty"`

	SudoAuthFailed bool   `json:"sudo_auth_failed,omitempty"`
	TotalChars     int64  `json:"output_total_chars,omitempty"`
	TruncationNote string `json:"truncation_note,omitempty"`

	SessionID         string `json:"session_id,omitempty"`
	PID               int    `json:"pid,omitempty"`
	AutoBackgrounded  string `json:"auto_backgrounded,omitempty"`
	Promoted          string `json:"promoted_from_foreground,omitempty"`
	NotifyOnComplete  *bool  `json:"notify_on_complete,omitempty"`
	NotifyUnsupported string `json:"notify_unsupported,omitempty"`
}

func (r commandResult) Failed() bool { return r.Error != nil }

// refusal is why a command was not run.
type refusal struct{ status, reason string }

func (r *refusal) Error() string { return r.reason }

func invalid(format string, args ...any) error {
	return &refusal{"error", fmt.Sprintf(format, args...)}
}

func blocked(format string, args ...any) error {
	return &refusal{"blocked", fmt.Sprintf(format, args...)}
}

// execution is one call of the terminal tool, on its way to a result.
type execution struct {
	*toolset
	commandArgs
	call    *tools.Call
	session *backends.Session
	shell   *backends.Shell
	parsed  *classify.Command
	result  commandResult
}

func (t *toolset) terminal(ctx context.Context, call *tools.Call, args commandArgs) (commandResult, error) {
	e := &execution{toolset: t, commandArgs: args, call: call}
	err := e.run(ctx)
	if refused, ok := errors.AsType[*refusal](err); ok {
		return commandResult{ExitCode: -1, Status: refused.status, Error: &refused.reason}, nil
	}
	return e.result, err
}

func (e *execution) run(ctx context.Context) error {
	if err := e.admit(ctx); err != nil {
		return tools.NotRun(err)
	}
	if e.Background {
		return e.background(ctx)
	}
	return e.foreground(ctx)
}

// admit decides whether the command runs, and how.
func (e *execution) admit(ctx context.Context) (err error) {
	if err := e.checkArguments(); err != nil {
		return err
	}
	e.session, err = e.call.Sandbox(ctx)
	if err != nil {
		return err
	}
	e.shell, e.parsed = e.session.Shell(e.call.Agent), classify.Parse(e.Command)
	// The model may have sent this call together with the one whose state was lost.
	if e.shell.TakeStateLoss() {
		return invalid("Not run: %s Send this command again if it is still right.", describeStateLoss("an earlier", e.shell.Dir()))
	}
	ruling, err := e.rule(ctx)
	if err != nil {
		return err
	}
	if ruling.block != "" {
		return blocked("%s", ruling.block)
	}
	if err := e.chooseMode(ctx, ruling); err != nil {
		return err
	}
	e.result.Approval, err = e.approve(ctx, ruling)
	return err
}

func (e *execution) checkArguments() error {
	switch notify := e.Notify.(type) {
	case nil:
	case bool:
		e.NotifyOnComplete, e.WatchPatterns = notify, nil
	case string:
		e.NotifyOnComplete = strings.EqualFold(notify, "true")
	case []any:
		e.WatchPatterns = make([]string, len(notify))
	default:
		return invalid("notify must be true or false")
	}
	switch {
	case strings.TrimSpace(e.Command) == "":
		return invalid("command is empty")
	case len(e.Command) > maxCommandBytes:
		return invalid("command has %d bytes, and the limit is %d: write long text to a file in parts", len(e.Command), maxCommandBytes)
	case e.Timeout < 0:
		return invalid("timeout must be a positive number of seconds")
	case len(e.WatchPatterns) > 0:
		return invalid("watch_patterns is not supported: start the command without patterns, and read its output with the process tool")
	case e.Heartbeat != 0 || e.PersistOnRelease:
		e.result.Hint = "heartbeat and persist_on_release are not supported, and had no effect. A process ends with the run."
	}
	return nil
}

// chooseMode moves a command to the background where that is plainly meant, and
// refuses one that would leave a process that no one keeps track of.
func (e *execution) chooseMode(ctx context.Context, before ruling) error {
	const advice = "Start the long-running part alone with background=true, without &, nohup, disown or setsid, and run the rest in another call."
	form := e.parsed.Backgrounding()
	switch {
	case form.Without != "":
		e.Command, e.parsed = form.Without, classify.Parse(form.Without)
		if after, err := e.rule(ctx); err != nil {
			return err
		} else if after != before {
			return invalid("Not run: without its & the approval rules judge this command differently. %s", advice)
		}
		if !e.Background {
			e.Background, e.result.AutoBackgrounded = true, "The trailing & was dropped, and the command runs in the background. Use the process tool."
		}
	case e.Background:
	case form.Obstacle != "":
		return invalid("Not run: a foreground command cannot use %s. %s To run jobs side by side, end with wait.", form.Obstacle, advice)
	case seconds(e.Timeout) > e.MaxTimeout:
		e.Background = true
		e.result.Promoted = fmt.Sprintf("The foreground allows %g seconds, so this runs in the background, with no time limit. Use the process tool.", e.MaxTimeout.Seconds())
	case e.PTY || e.NotifyOnComplete:
		return invalid("pty and notify_on_complete need background=true")
	case e.parsed.Editor() != "":
		return invalid("Not run: %s is an editor, and would wait for keys that never come. Change the file with a tool, sed or a heredoc.", e.parsed.Editor())
	case e.Timeout == 0 && e.parsed.Server() != "":
		return invalid("Not run: %s usually runs until it is stopped. Use background=true, or give a timeout if this one ends by itself.", e.parsed.Server())
	}
	return nil
}

func (e *execution) foreground(ctx context.Context) error {
	timeout, dir := cmp.Or(seconds(e.Timeout), e.Config.Timeout), cmp.Or(e.shell.Dir(), e.session.Info().WorkDir)
	ran, problem, err := e.runWithSudo(ctx, e.parsed, backends.Command{Dir: e.Workdir, Timeout: timeout, Filter: e.cleanerOf(e.call).filter})
	if err != nil {
		return err
	}
	r := &e.result
	r.Output, r.ExitCode, r.Meaning = trim(ran.Output), ran.ExitCode, meaningOf(ran, e.parsed.LastProgram(), timeout)
	if ran.Dir != dir {
		r.Cwd = ran.Dir
	}
	if ran.OmittedBytes > 0 {
		r.TotalChars = ran.TotalBytes
		r.TruncationNote = fmt.Sprintf("%d bytes are left out of the middle. To see them, send the output to a file and search that.", ran.OmittedBytes)
	}
	switch {
	case ran.StateLost:
		r.Hint = describeStateLoss("this", ran.Dir)
	case problem != "":
		r.SudoAuthFailed, r.Hint = true, problem
	case ran.ExitCode != 0 && strings.Contains(ran.Output, "sudo: a password is required"):
		r.Hint = hintUnsupportedSudo
	case ran.ExitCode != 0:
		r.Hint = cmp.Or(e.suggestPaths(ctx, ran.Output), r.Hint)
	}
	return nil
}

func describeStateLoss(whichCommand, dir string) string {
	return fmt.Sprintf("The sandbox's disk is full, so the variables and functions that %s command set are lost. "+
		"The shell is in %s. Free some space first.", whichCommand, dir)
}

func (e *execution) background(ctx context.Context) error {
	if problem, err := e.askAhead(ctx); err != nil {
		return tools.NotRun(err)
	} else if problem != "" {
		e.result.SudoAuthFailed, e.result.Hint = true, problem
	}
	jobs := e.jobsOf(e.call, e.session)
	// No one is asked once this call has returned.
	script, sudoServer, err := e.prepareSudo(context.WithoutCancel(ctx), e.parsed, nil, func(err error) { jobs.warn("a background process is stuck", err) })
	if err != nil {
		return err
	}
	p, err := e.shell.Start(ctx, backends.Background{Script: script, Dir: e.Workdir, PTY: e.PTY, Label: label{e.call.Agent, e.call.Conversation, e.Command}.String()})
	if err != nil {
		sudoServer.stop()
		if hint := e.suggestPaths(ctx, ""); hint != "" {
			return fmt.Errorf("%w. %s", err, hint)
		}
		return err
	}
	r, j := &e.result, &job{id: p.ID, sudoServer: sudoServer}
	r.Output, r.SessionID, r.PID = "Started in the background.", p.ID, p.PID
	if e.NotifyOnComplete {
		j.inbox = e.inboxOf(e.call)
		r.NotifyOnComplete = new(j.inbox != nil)
		if j.inbox == nil {
			r.NotifyUnsupported = "No later message can reach you here. Use the process tool's wait or poll."
		}
	}
	jobs.add(j)
	return nil
}

// inboxOf returns where a call's exit notices go, or nil.
func (t *toolset) inboxOf(call *tools.Call) tools.Inbox {
	if t.NoNotices {
		return nil
	}
	return call.Inbox
}

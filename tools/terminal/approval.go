package terminal

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/pattern"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/tools/terminal/internal/classify"
	"github.com/drover-fleet/drover/transcript"
)

// Approvals says which commands run. No setting allows one of those that are
// never allowed, such as a reboot. An isolated sandbox is subject only to Deny and Ask.
type Approvals struct {
	// Off lets dangerous commands run without approval.
	Off bool
	// AllowUnattended lets them run where there is no one to ask.
	AllowUnattended bool
	// Deny blocks a command if a glob matches all of it or any simple command
	// in it. Letter case does not matter.
	Deny []string
	// Ask has globs, matched like those of Deny, for commands that run only if a person approves.
	Ask []string
	// Allow has globs for simple commands that need no approval.
	Allow []string
}

type policy struct {
	Approvals
	deny, ask, allow []*regexp.Regexp
	hasSudoPassword  bool
}

func newPolicy(approvals Approvals, hasSudoPassword bool) policy {
	return policy{approvals, compileGlobs(approvals.Deny, "(?i)"), compileGlobs(approvals.Ask, "(?i)"), compileGlobs(approvals.Allow, ""), hasSudoPassword}
}

// compileGlobs takes a malformed glob for plain text.
func compileGlobs(globs []string, flags string) (compiled []*regexp.Regexp) {
	for _, glob := range globs {
		glob = strings.TrimSpace(glob)
		expr, globErr := pattern.Regexp(glob, pattern.EntireString)
		re, err := regexp.Compile(flags + expr)
		if globErr != nil || err != nil {
			re = regexp.MustCompile(flags + "^" + regexp.QuoteMeta(strings.ToValidUTF8(glob, "")) + "$")
		}
		compiled = append(compiled, re)
	}
	return compiled
}

// ruling is a command's approval class. The zero value lets it run.
type ruling struct {
	// block is why it may not run at all.
	block string
	// danger is why it needs approval.
	danger string
	// needsPerson says that no setting stands in for that approval.
	needsPerson bool
}

func (p policy) rule(command string, verdict classify.Verdict) ruling {
	var dangers []string
	for _, f := range verdict.Findings {
		switch {
		case f.Risk == classify.Forbidden:
			return ruling{block: fmt.Sprintf("Never allowed: this command %s. No setting changes that.", f.Reason)}
		case f.Risk == classify.SuppliesPassword && !p.hasSudoPassword:
			return ruling{block: "Blocked: do not give sudo a password with -S. Run sudo without it. " + hintSetPassword}
		case p.Off, slices.Contains(dangers, f.Reason), slices.ContainsFunc(p.allow, func(re *regexp.Regexp) bool { return re.MatchString(f.Command) }):
		default:
			dangers = append(dangers, f.Reason)
		}
	}
	texts := append([]string{strings.TrimSpace(command)}, verdict.Commands...)
	for i, re := range p.deny {
		if slices.ContainsFunc(texts, re.MatchString) {
			return ruling{block: fmt.Sprintf("Blocked by %q in approvals.deny. Do not try another way to do the same.", p.Deny[i])}
		}
	}
	asks := slices.IndexFunc(p.ask, func(re *regexp.Regexp) bool { return slices.ContainsFunc(texts, re.MatchString) })
	if asks >= 0 {
		dangers = append(dangers, fmt.Sprintf("matches %q in approvals.ask", p.Ask[asks]))
	}
	return ruling{danger: strings.Join(dangers, ", and "), needsPerson: asks >= 0}
}

// approve returns a note on how a dangerous command came to run, or a refusal.
func (e *execution) approve(ctx context.Context, r ruling) (note string, err error) {
	var answer transcript.Answer
	switch call := e.call; {
	case r.danger == "":
		return "", nil
	case call.Person != nil:
		answer.Approved, err = call.Person.Approve(ctx, e.Command, r.danger)
	case call.Ask != nil:
		reason := r.danger
		if e.Workdir != "" {
			reason += ", and runs in " + e.Workdir
		}
		answer, err = call.Ask(call, transcript.Question{Kind: transcript.Approval, Text: e.Command, Reason: reason})
	case r.needsPerson:
		return "", blocked("Blocked: this command %s, and no one can be asked. Do not try another way to do the same: report that the job needs --ask.", r.danger)
	case e.policy.AllowUnattended:
		return fmt.Sprintf("It %s, which approvals.unattended allows.", r.danger), nil
	default:
		return "", blocked("Blocked: this command %s, and no one is here to approve it. Find a safer way, "+
			"or report that it needs approvals.unattended: allow, or an entry in command_allowlist.", r.danger)
	}
	switch {
	case errors.Is(err, tools.ErrCannotWait):
		return "", blocked("Blocked: this command %s, so it needs approval, and %v.", r.danger, err)
	case err != nil && e.call.Ask != nil:
		return "", err
	case err != nil:
		return "", fmt.Errorf("the command was not run, as its approval failed: %w", err)
	case answer.Approved:
		return fmt.Sprintf("It %s, which the user approved.", r.danger), nil
	case answer.Text != "":
		return "", blocked("The user refused this command, which %s. Do not try another way to do the same. They say: %s", r.danger, answer.Text)
	}
	return "", blocked("The user refused this command, which %s. Do not try another way to do the same.", r.danger)
}

func (e *execution) rule(ctx context.Context) (ruling, error) {
	info, dir := e.session.Info(), e.shell.Dir()
	if info.Isolated && len(e.policy.deny)+len(e.policy.ask) == 0 {
		return ruling{}, nil
	}
	if dir == "" && e.call.Run.Attempt <= 1 {
		dir = info.WorkDir
	}
	verdict := e.parsed.Judge(classify.Place{Workspace: info.WorkDir, Dir: within(dir, e.Workdir)})
	switch {
	case info.Isolated:
		verdict.Findings = nil
	case dir == "" && verdict.Risk() >= classify.Dangerous:
		// After a takeover, only the sandbox knows where the shell is.
		ran, err := e.shell.Run(ctx, backends.Command{Script: ":"})
		if err != nil {
			return ruling{}, err
		}
		verdict = e.parsed.Judge(classify.Place{Workspace: info.WorkDir, Dir: within(ran.Dir, e.Workdir)})
	}
	return e.policy.rule(e.Command, verdict), nil
}

// within returns where a command with that workdir starts, or "" if unknown.
func within(dir, workdir string) string {
	switch {
	case path.IsAbs(workdir):
		return path.Clean(workdir)
	case workdir == "~" || strings.HasPrefix(workdir, "~/"):
		return path.Join(classify.Home, workdir[1:])
	case dir == "":
		return ""
	}
	return path.Join(dir, workdir)
}

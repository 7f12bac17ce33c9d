package worker

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/text/textfile"
)

// basePrompt holds nothing that differs between runs, so that all of them share
// a provider's cache.
const basePrompt = `You are an agent that works unattended. No one can answer a question, so decide for yourself and carry the task through.
Use your tools to do the work and to check it. Never claim a result that you have not seen.
When you are done, or cannot go on, reply without a tool call. That reply is all that your user reads: give the result.
If you could not do the task, start that reply with [FAILED], and say what is missing and why.`

const (
	maxAgentsFile = 64 << 10
	// findAgentsFile prints the start of AGENTS.md, however its name is cased.
	findAgentsFile = `for f in AGENTS.md [Aa][Gg][Ee][Nn][Tt][Ss].[Mm][Dd]; do [ -f "$f" ] && { head -c "$1" "$f"; break; }; done`
)

func (a *attempt) leadsPrompt() string {
	if _, asks := a.resolved.tools.Lookup("clarify"); !asks || !a.mayAsk() {
		return basePrompt
	}
	return strings.Replace(basePrompt, "No one can answer a question, so decide for yourself", "An answer to clarify can take hours, so ask only what you cannot decide for yourself,", 1)
}

// instruct gives the agent its system prompt. The parts that fewer runs share come
// later, since a provider's cache holds only as far as two prompts are the same.
func (r *runAgent) instruct(ctx context.Context, base string) error {
	a := r.attempt
	if a.job.SystemPrompt != nil {
		r.useJobsSystemPrompt()
		return nil
	}
	notes, err := r.tools.Prompt(ctx, r.toolCall())
	if err != nil {
		return err
	}
	rules, err := a.agentsFile(ctx)
	if err != nil {
		return err
	}
	place, err := r.describePlace(ctx)
	if err != nil {
		return err
	}
	r.Instruct(joinSome("\n\n", base, a.job.Instructions, notes, rules), a.today(), place)
	return nil
}

// useJobsSystemPrompt gives the agent the job's system prompt, and nothing of drover's.
func (r *runAgent) useJobsSystemPrompt() {
	a := r.attempt
	r.InstructExactly(*a.job.SystemPrompt)
	if len(a.job.Skills) > 0 {
		a.journal.warn("the job's skills were not loaded, since its own system prompt replaces the one that would hold them")
	}
}

// updateSystemPrompt gives an agent that has begun the system prompt which a retry
// has since put in the job. One from a profile or a worker's defaults does not
// count, so that a takeover never changes the prompt.
func (r *runAgent) updateSystemPrompt() {
	a := r.attempt
	if r.Begun() && a.lease.Run.Job.SystemPrompt != nil && *a.job.SystemPrompt != r.System() {
		r.useJobsSystemPrompt()
	}
}

// agentsFile returns the working folder's AGENTS.md under a heading. A fresh folder has
// none, so no sandbox is opened for it.
func (a *attempt) agentsFile(ctx context.Context) (string, error) {
	if a.job.Cwd+a.job.Workspace+a.job.Repo == "" {
		return "", nil
	}
	session, err := a.sandbox.open(ctx)
	if err != nil {
		return "", err
	}
	var data bytes.Buffer
	_, err = session.Shell("").RunHelper(ctx, backends.Helper{
		Script: findAgentsFile, Args: []string{strconv.Itoa(maxAgentsFile + 1)}, Stdout: &data, Timeout: time.Minute,
	})
	if err != nil {
		return "", fmt.Errorf("read AGENTS.md: %w", causeOr(ctx, err))
	}
	text := strings.TrimSpace(strings.ToValidUTF8(textfile.Clean(data.Bytes()), "\uFFFD"))
	if text == "" {
		return "", nil
	}
	if data.Len() > maxAgentsFile {
		text += "\n\n[Cut here. Read the file for the rest.]"
	}
	return "# AGENTS.md of your working folder\n\n" + a.worker.redactor.String(text), nil
}

// joinSome joins the texts that are not empty.
func joinSome(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), separator)
}

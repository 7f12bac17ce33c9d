package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

const (
	// briefLines is how much of a call or result a brief printer shows.
	briefLines = 8
)

// followUpNotes tell a person why the model is asked again.
var followUpNotes = map[transcript.FollowUp]string{
	transcript.FollowUpCut:        "the reply stopped before its end, so the model is asked to go on",
	transcript.FollowUpThinking:   "thinking used up the token limit, so the model is asked again",
	transcript.FollowUpEmpty:      "the reply was empty, so the model is asked again",
	transcript.FollowUpCallAsText: "the model wrote a tool call as text, so it is asked again",
	transcript.FollowUpRetry:      "the agent had given up, so it is asked to try again",
}

// stepPrinter writes a run's events for a person to read.
type stepPrinter struct {
	out io.Writer
	// brief shortens long texts, and leaves out the prompt, the answer and the
	// error, which the command's user has or gets anyway.
	brief bool

	faint, strong, good, bad, notable lipgloss.Style
	// calls wait to be shown until they start, so that each has its result below it.
	calls map[[2]string]model.ToolCall
	// started holds each agent's last call, which may be withdrawn.
	started map[string]model.ToolCall
	hasTask bool
	// asked is the kind of the last question.
	asked transcript.QuestionKind
	// model is the last that was named, by an attempt or a reply.
	model string
}

func newStepPrinter(out io.Writer) *stepPrinter {
	plain := lipgloss.NewRenderer(out).NewStyle().TabWidth(lipgloss.NoTabConversion)
	return &stepPrinter{
		out:     out,
		calls:   map[[2]string]model.ToolCall{},
		started: map[string]model.ToolCall{},
		faint:   plain.Faint(true),
		strong:  plain.Bold(true),
		good:    plain.Foreground(lipgloss.Color("2")),
		bad:     plain.Foreground(lipgloss.Color("1")),
		notable: plain.Foreground(lipgloss.Color("3")),
	}
}

func (p *stepPrinter) print(e transcript.Event) {
	write := func(style lipgloss.Style, mark, text string) {
		if e.Agent != "" {
			mark = "  [" + e.Agent + "] " + mark
		}
		p.write(style, mark, text)
	}
	switch e.Kind {
	case transcript.KindAttempt:
		p.model = e.Attempt.Model
		if e.Attempt.Reason != "" {
			write(p.notable, "↻ ", describeAttempt(*e.Attempt))
		} else if !p.brief {
			write(p.faint, "· ", describeAttempt(*e.Attempt))
		}
		if e.Attempt.Scripted {
			write(p.notable, "! ", model.ScriptedNotice)
		}
	case transcript.KindUser:
		if e.Sender != "" {
			write(p.strong, "> ", e.Sender+": "+p.shorten(e.Text))
			return
		}
		if e.FollowUp != "" {
			write(p.notable, "! ", cmp.Or(followUpNotes[e.FollowUp], e.Text))
		} else if p.hasTask || !p.brief || e.Agent != "" {
			write(p.strong, "> ", p.shorten(e.Text))
		}
		p.hasTask = true
	case transcript.KindReply:
		if by := e.Reply.Usage.Model; by != "" && by != p.model {
			p.model = by
			write(p.notable, "· ", "the next steps are by "+by)
		}
		message := e.Reply.Message
		if message.Reasoning != "" {
			write(p.faint, "~ ", p.shorten(message.Reasoning))
		}
		if !p.brief || e.Reply.Stop != model.StopEnd {
			write(lipgloss.Style{}, "", message.Text)
		}
		for _, call := range message.Calls {
			p.calls[[2]string{e.Agent, call.ID}] = call
		}
	case transcript.KindCall, transcript.KindResult:
		key := [2]string{e.Agent, e.CallID}
		if call, waiting := p.calls[key]; waiting {
			write(p.strong, "▸ ", p.shorten(describeCall(call)))
			delete(p.calls, key)
			p.started[e.Agent] = call
		}
		if e.Kind == transcript.KindResult {
			style := p.faint
			if e.Failed {
				style = p.bad
			}
			write(style, "  ", p.describeResult(e.Text))
			write(p.notable, "! ", e.Warning)
		}
	case transcript.KindCallWithdrawn:
		p.calls[[2]string{e.Agent, e.CallID}] = p.started[e.Agent]
		write(p.faint, "  ", "Not run: "+e.Text)
	case transcript.KindAsked:
		p.asked = e.Question.Kind
		if !p.brief {
			write(p.notable, "? ", describeQuestion(*e.Question))
		}
	case transcript.KindAnswered:
		write(p.notable, "! ", describeAnswer(*e.Answer, p.asked))
	case transcript.KindParked:
		write(p.notable, "… ", "parked: "+e.Text)
	case transcript.KindStage:
		write(p.strong, "▸ ", p.shorten("("+e.Stage+") "+e.Text))
	case transcript.KindStageResult:
		write(p.faint, "  ", p.describeResult(e.Text))
	case transcript.KindJudgement:
		write(p.notable, "· ", p.shorten("(judge) "+cmp.Or(e.Finding, "no verdict")+": "+e.Text))
	case transcript.KindCompaction:
		write(p.notable, "! ", "the conversation outgrew the model's context, and its earlier steps were summarised")
	case transcript.KindSandboxLost:
		switch {
		case e.Notice:
		case e.Restored:
			write(p.notable, "! ", strings.Trim(e.Text, "[]"))
		default:
			write(p.notable, "! ", "the sandbox is gone; the next call gets a new one")
		}
	case transcript.KindRepo:
		write(p.faint, "· ", e.Text)
	case transcript.KindFork:
		write(p.notable, "↻ ", "forked from "+e.Text)
	case transcript.KindReset:
		write(p.notable, "↻ ", "a new conversation, in the same sandbox")
	case transcript.KindRestart, transcript.KindNote:
		write(p.notable, "! ", e.Text)
	}
}

// summary closes the transcript with how the run stands.
func (p *stepPrinter) summary(run queue.Run) {
	style, mark := p.notable, "… "
	switch run.State {
	case queue.Succeeded:
		style, mark = p.good, "✓ "
	case queue.Failed, queue.Cancelled:
		style, mark = p.bad, "✗ "
	}
	text := run.ID + " " + string(run.State)
	if elapsed := took(run); elapsed != "" {
		text += fmt.Sprintf(" (%s; %s)", elapsed, describeUsage(run.Usage))
	}
	if run.Waiting != "" {
		text += "\n" + run.Waiting
	}
	if run.Error != "" && !p.brief {
		text += "\n" + run.Error
	}
	p.write(style, mark, text)
}

// write puts the mark before the first line, and indents the others to match.
func (p *stepPrinter) write(style lipgloss.Style, mark, text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	for line := range strings.SplitSeq(display.Printable(strings.Trim(text, "\n")), "\n") {
		fmt.Fprintln(p.out, style.TabWidth(lipgloss.NoTabConversion).Render(mark+line))
		mark = strings.Repeat(" ", lipgloss.Width(mark))
	}
}

func (p *stepPrinter) shorten(text string) string {
	if p.brief {
		return display.FirstLines(text, briefLines)
	}
	return text
}

func describeAttempt(a transcript.Attempt) string {
	text := fmt.Sprintf("attempt %d on %s", a.Number, a.Worker)
	if a.Model != "" {
		text += ", with " + a.Model
	}
	switch queue.Reason(a.Reason) {
	case queue.ReasonTakeover:
		text += ": takeover, since the last worker fell silent"
	case queue.ReasonHandback:
		text += ": handed back by a worker that was stopping"
	case queue.ReasonPostponed:
		text += ": tried again, since the last worker could not go on"
	case queue.ReasonParked:
		text += ": going on after a wait for a model or a fit worker"
	case queue.ReasonBudget:
		text += ": going on after a wait for a budget"
	case queue.ReasonAnswer:
		text += ": going on after a wait for a person"
	case queue.ReasonFollowUp:
		text += ": followed up"
	case queue.ReasonRetry:
		text += ": retried"
	case transcript.ChatResumed:
		text += ": the chat was resumed"
	}
	return text
}

func describeUsage(u queue.Usage) string {
	text := display.Count(u.ModelCalls, "model call") + ", " + display.Count(u.ToolCalls, "tool call")
	if u.Tokens() > 0 {
		text += fmt.Sprintf(", %d tokens in, %d out", u.InputTokens, u.OutputTokens)
	}
	return joinSome(", ", text, describeCost(u))
}

// describeCost is empty where no model was asked.
func describeCost(u queue.Usage) string {
	if u.Tokens() == 0 && u.Cost == 0 {
		return ""
	}
	return "cost " + u.Cost.String()
}

// costCell is a table's form of it.
func costCell(u queue.Usage) string {
	return cmp.Or(strings.TrimPrefix(describeCost(u), "cost "), "-")
}

// describeCall shows a lone argument, such as a command, as the text that it is.
func describeCall(call model.ToolCall) string {
	var arguments map[string]string
	if json.Unmarshal([]byte(call.Arguments), &arguments) == nil && len(arguments) == 1 {
		for _, text := range arguments {
			return call.Name + " " + text
		}
	}
	return call.Name + " " + call.Arguments
}

// describeResult shows the main text of a result, and any other as it is.
func (p *stepPrinter) describeResult(result string) string {
	var known struct {
		Output, Content, Diff, Error string
		ExitCode                     *int   `json:"exit_code"`
		Meaning                      string `json:"exit_code_meaning"`
	}
	_ = json.Unmarshal([]byte(result), &known) // A field of another type stays empty.
	text := cmp.Or(known.Output, known.Content, known.Diff)
	if text == "" && known.Error == "" && known.ExitCode == nil {
		return p.shorten(result)
	}
	lines := []string{p.shorten(text), known.Error}
	if known.Error == "" && known.ExitCode != nil && *known.ExitCode != 0 {
		lines[1] = strings.TrimSpace(fmt.Sprintf("exit %d. %s", *known.ExitCode, known.Meaning))
	}
	return strings.Join(lines, "\n")
}

package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"

	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/transcript"
)

// How much of a resumed chat is shown again.
const recapTurns, recapLines = 3, 12

// chatView shows a chat as it happens: replies as they arrive, and steps as
// 'drover run' does.
type chatView struct {
	interactive bool
	replies     io.Writer
	steps       *stepPrinter

	mu sync.Mutex
	// streamed says that the reply in progress has begun to show.
	streamed bool
	// pendingSpace is white space that shows only if more text follows.
	pendingSpace string
	// waiting says that the last line is only a progress mark, which the next output replaces.
	waiting bool
}

func (a *app) newChatView() *chatView {
	v := &chatView{interactive: isTerminal(a.stdin) && isTerminal(a.stderr), replies: a.stdout, steps: newStepPrinter(a.stderr)}
	v.steps.brief, v.steps.hasTask = true, true
	if a.json {
		v.replies = a.stderr
	}
	return v
}

func (v *chatView) greet(about string) {
	v.steps.write(v.steps.strong, "", "drover chat · "+about)
	v.steps.write(v.steps.faint, "", "/help lists the commands. Ctrl-C stops a turn, and Ctrl-D leaves.")
}

// recap shows what was said in the last few turns.
func (v *chatView) recap(ctx context.Context, s *session, id string) error {
	if !v.interactive {
		return nil
	}
	events, err := s.Transcript(ctx, id)
	from := len(events)
	for turns := 0; from > 0 && turns < recapTurns && events[from-1].Kind != transcript.KindReset; from-- {
		if events[from-1].Turn {
			turns++
		}
	}
	for _, e := range events[from:] {
		switch {
		case e.Turn:
			fmt.Fprintln(v.steps.out)
			v.steps.write(v.steps.faint, "❯ ", display.FirstLines(e.Text, recapLines))
		case e.Reply != nil && e.Agent == "":
			v.steps.write(v.steps.faint, "", display.FirstLines(e.Reply.Message.Text, recapLines))
		}
	}
	return err
}

func (v *chatView) Stream(text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	text = v.pendingSpace + text
	if !v.streamed {
		text = strings.TrimLeft(text, "\r\n")
	}
	shown := strings.TrimRight(text, " \t\r\n")
	v.pendingSpace = text[len(shown):]
	if shown != "" {
		v.stopWaiting()
		v.streamed = true
		fmt.Fprint(v.replies, display.Printable(shown))
	}
}

func (v *chatView) Show(entry json.RawMessage) {
	e, err := transcript.Decode(0, entry)
	if err != nil {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.stopWaiting()
	streamed := v.streamed
	v.streamed, v.pendingSpace = false, ""
	if streamed {
		fmt.Fprintln(v.replies)
	}
	switch {
	case e.Attempt != nil:
		// To the person it is one chat, however often it was opened.
		e.Attempt.Reason = ""
		v.steps.print(e)
	case e.Reply != nil && streamed:
		e.Reply.Message.Text, e.Reply.Message.Reasoning = "", ""
		v.steps.print(e)
	case e.Kind != transcript.KindUser || e.Notice || e.FollowUp != "":
		v.steps.print(e)
	}
	if v.interactive && e.Agent == "" && (e.Kind == transcript.KindUser || e.Kind == transcript.KindResult) {
		v.waiting = true
		fmt.Fprint(v.steps.out, v.steps.faint.Render("…"))
	}
}

func (v *chatView) stopWaiting() {
	if v.waiting {
		v.waiting = false
		fmt.Fprint(v.steps.out, "\r"+ansi.EraseLineRight)
	}
}

// Package messaging is the toolset that sends messages and files to a worker's
// delivery targets. A model reaches no chat that the settings do not name.
package messaging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/internal/deliver/markup"
	"github.com/drover-fleet/drover/internal/text/randid"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/tools/file"
)

// maxText stays below what a chat would cut short.
const maxText = 20_000

// Target is where messages go, and what it takes to send there.
type Target = deliver.Target

// Config holds the toolset's settings.
type Config struct {
	// Targets are by name, in lower case.
	Targets map[string]Target
	Files   file.Config
}

type messenger struct {
	targets deliver.Targets
	files   file.Config
	sender  func() (*deliver.Sender, error)
}

// Toolset returns the toolset "messaging".
func Toolset(cfg Config) tools.Toolset {
	var made atomic.Pointer[deliver.Sender]
	m := &messenger{targets: cfg.Targets, files: cfg.Files, sender: sync.OnceValues(func() (*deliver.Sender, error) {
		sender, err := deliver.NewSender(cfg.Targets)
		made.Store(sender)
		return sender, err
	})}
	set := tools.Toolset{Name: "messaging", Description: "Send messages and files to the delivery targets", Tools: []tools.Tool{
		tools.New(tools.Spec{Name: "send_message", Description: "Send a message to a chat, webhook or mailbox. MEDIA:<path> in it attaches a file. Action list gives the targets."}, m.run),
	}}
	set.Close = func() {
		if sender := made.Load(); sender != nil {
			sender.Close()
		}
	}
	if len(cfg.Targets) == 0 {
		set.Needs = "a target: add one, such as with 'drover config set targets.slack.url URL'"
	} else if err := m.targets.Check(); err != nil {
		set.Needs = "its targets fixed: " + err.Error()
	}
	return set
}

type args struct {
	Action    string `json:"action,omitempty" enum:"send,list,react,unreact"`
	Target    string `json:"target,omitempty" jsonschema:"name, or name:chat_id[:thread_id]"`
	Message   string `json:"message,omitempty"`
	Emoji     string `json:"emoji,omitempty"`
	MessageID string `json:"message_id,omitempty"`
}

type result struct {
	Success   bool      `json:"success"`
	Platform  string    `json:"platform,omitempty"`
	ChatID    string    `json:"chat_id,omitempty"`
	MessageID string    `json:"message_id,omitempty"`
	Targets   []listing `json:"targets,omitempty"`
}

type listing struct {
	Target   string `json:"target"`
	Platform string `json:"platform"`
}

func (m *messenger) run(ctx context.Context, call *tools.Call, a args) (result, error) {
	r := result{Success: true}
	if a.Action == "list" {
		for _, to := range m.targets.Addresses() {
			r.Targets = append(r.Targets, listing{to.String(), to.Platform})
		}
		return r, nil
	}
	to, err := m.targets.Find(a.Target)
	if err != nil {
		return r, err
	}
	sender, err := m.sender()
	if err != nil {
		return r, err
	}
	sent := deliver.Receipt{MessageID: a.MessageID}
	switch {
	case a.Action == "react" && a.Emoji == "":
		return r, errors.New("react needs emoji")
	case a.Action == "react":
		err = sender.React(ctx, to, a.MessageID, a.Emoji)
	case a.Action == "unreact":
		err = sender.React(ctx, to, a.MessageID, "")
	default:
		message, unsent := m.compose(ctx, call, to, a.Message)
		if unsent != nil {
			return r, tools.NotRun(fmt.Errorf("nothing was sent: %w", unsent))
		}
		sent, err = sender.Post(ctx, to, message)
	}
	if err != nil {
		return r, fmt.Errorf("%s: %w", to.Target, err)
	}
	r.Platform, r.ChatID, r.MessageID = to.Platform, cmp.Or(sent.Chat, to.Chat, to.Target), sent.MessageID
	return r, nil
}

func (m *messenger) compose(ctx context.Context, call *tools.Call, to deliver.Address, written string) (message deliver.Message, err error) {
	paths := deliver.MediaPaths(written)
	text := call.Redactor.String(deliver.WithoutMedia(written, paths))
	switch {
	case text == "" && len(paths) == 0:
		return message, errors.New("message is empty")
	case utf8.RuneCountInString(text) > maxText:
		return message, fmt.Errorf("message is over %d characters: attach it as a file", maxText)
	}
	message = deliver.Message{ID: "msg_" + randid.Base32(26), Type: "agent.message", Text: text, Markdown: text, RunID: call.Run.ID}
	// A chat would show the subject above the text.
	if to.Platform == "email" || to.Platform == "webhook" {
		line, _, _ := strings.Cut(text, "\n")
		if to.Platform == "email" {
			line = markup.FirstLine(text)
		}
		message.Subject = fmt.Sprintf("%.78s", cmp.Or(line, "Files from "+call.Run.ID))
	}
	reader := deliver.FileReader{Redact: call.Redactor.String, Read: func(name string, limit int64) ([]byte, error) {
		return m.files.Read(ctx, call, name, limit)
	}}
	for _, name := range paths {
		file, err := reader.Next(name)
		if err != nil {
			return message, err
		}
		message.Files = append(message.Files, file)
	}
	return message, nil
}

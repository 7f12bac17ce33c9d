// Package chat is the person's side of an attended run: it reads their messages
// and answers, from a terminal or a pipe, and keeps the run's inbox.
//
// Only what is typed after a question appears can answer it. A secret is never shown, and
// never enters the history. A notice does not erase a message that is half typed.
package chat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/worker"
)

const help = `/new, /reset   start a fresh conversation; files and processes stay
/exit          leave, as Ctrl-D does
/help          show this
Ctrl-C         stop the agent's turn, or clear the line
Up, Down       bring back earlier messages`

var (
	commands = []string{"/exit", "/help", "/new", "/reset"}
	// A message can start with a path, so only a single word counts as a command.
	commandPattern = lazy.Regexp(`^/[a-z?]+$`)
)

// Config says how to reach the person.
type Config struct {
	In *os.File
	// Out gets prompts and questions.
	Out io.Writer
	// Interactive says that both are a terminal. Otherwise each line of In is a
	// message, and no one is asked anything.
	Interactive bool
	// Printable keeps a model's text from acting on the terminal.
	Printable func(string) string
}

// input is where messages come from.
type input interface {
	// message waits for one. If ctx ends first, nothing that was typed is lost.
	message(ctx context.Context) (string, error)
	// interrupt returns a channel that is closed if the person stops the turn
	// that now begins.
	interrupt() <-chan struct{}
	close()
}

// Chat is one session with a person. Post and Unread are safe for concurrent use. Its
// other methods are for one goroutine at a time.
type Chat struct {
	// ctx ends when the person is gone.
	ctx    context.Context
	out    io.Writer
	input  input
	person tools.Person
	// first is the message that First has read, which Next returns once the run has started.
	first *worker.Turn
	// endTurn ends the last turn's context and its goroutine.
	endTurn func()

	mu     sync.Mutex
	unread []string
	// wake ends the wait for a message.
	wake func()
}

// Open takes over the input until Close. When ctx ends, the person has left.
func Open(ctx context.Context, cfg Config) (*Chat, error) {
	c := &Chat{ctx: ctx, out: cfg.Out, endTurn: func() {}, wake: func() {}}
	if !cfg.Interactive {
		c.input = readLines(cfg.In)
		return c, nil
	}
	console, err := openConsole(cfg.In, cfg.Out)
	if err != nil {
		return nil, fmt.Errorf("set up the terminal: %w", err)
	}
	c.input, c.person = console, &person{console: console, printable: cfg.Printable}
	return c, nil
}

// Close leaves the terminal as it was found.
func (c *Chat) Close() {
	c.endTurn()
	c.input.close()
}

// Person is nil unless the chat is interactive.
func (c *Chat) Person() tools.Person { return c.person }

// Post keeps a notice for the agent's next step, or starts a turn with it.
func (c *Chat) Post(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unread = append(c.unread, text)
	c.wake()
}

// Unread returns the notices that have come since the last call.
func (c *Chat) Unread() (notices []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	notices, c.unread = c.unread, nil
	return notices
}

// First waits for the first message, which Next will also return.
func (c *Chat) First() (string, error) {
	for {
		turn, err := c.read(c.ctx)
		if err != nil {
			return "", err
		}
		if turn.Message != "" {
			c.first = &turn
			return turn.Message, nil
		}
	}
}

// Next waits for a message, a command or a notice. It returns io.EOF once the
// person has left.
func (c *Chat) Next(ctx context.Context) (turn worker.Turn, err error) {
	c.endTurn()
	if c.first != nil {
		turn, c.first = *c.first, nil
	} else {
		turn, err = c.read(ctx)
	}
	if err != nil {
		return turn, err
	}
	// Leaving in the middle of a turn interrupts it too.
	work, end := context.WithCancel(c.ctx)
	go func(pressed <-chan struct{}) {
		select {
		case <-pressed:
			end()
		case <-work.Done():
		}
	}(c.input.interrupt())
	turn.Interrupt, c.endTurn = work.Done(), end
	return turn, nil
}

func (c *Chat) read(ctx context.Context) (worker.Turn, error) {
	for {
		switch {
		case c.ctx.Err() != nil:
			return worker.Turn{}, io.EOF
		case ctx.Err() != nil:
			return worker.Turn{}, context.Cause(ctx)
		}
		text, notice, err := c.await(ctx)
		command := strings.ToLower(strings.TrimSpace(text))
		switch {
		case errors.Is(err, context.Canceled):
		case err != nil || notice:
			return worker.Turn{Message: text, Notice: notice}, err
		case len(text) > queue.MaxPromptBytes:
			fmt.Fprintln(c.out, "Not sent: the message is over 1 MB. Put it in a file, and have the agent read that.")
		case command == "":
		case command == "/exit", command == "/quit":
			return worker.Turn{}, io.EOF
		case command == "/new", command == "/reset":
			return worker.Turn{Fresh: true}, nil
		case command == "/help", command == "/?":
			fmt.Fprintln(c.out, help)
		case commandPattern().MatchString(command):
			fmt.Fprintf(c.out, "Unknown command %.80s: %s\n", command, suggest.Choices(command, commands))
		default:
			return worker.Turn{Message: strings.ToValidUTF8(text, "\uFFFD")}, nil
		}
	}
}

// await returns a notice if there is one, and otherwise waits for a message. It returns
// context.Canceled if a notice arrives, or a context ends, during the wait.
func (c *Chat) await(ctx context.Context) (text string, notice bool, err error) {
	ctx, wake := context.WithCancel(ctx)
	defer wake()
	defer context.AfterFunc(c.ctx, wake)()
	c.mu.Lock()
	c.wake = wake
	notice = len(c.unread) > 0
	if notice {
		text, c.unread = c.unread[0], c.unread[1:]
	}
	c.mu.Unlock()
	if !notice {
		text, err = c.input.message(ctx)
	}
	return text, notice, err
}

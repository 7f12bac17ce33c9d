package tools

import (
	"context"
	"encoding/json"
	"io"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/api/actor"
	"github.com/drover-fleet/drover/queue"
)

// Call is the context of one tool call: whose it is, and what it may use.
type Call struct {
	// ID is unique in the agent's conversation, and stays so after a takeover.
	ID  string
	Run Run
	// Agent is empty for the run's own agent, and names a delegated child.
	Agent string
	// Conversation increases when the agent starts afresh, as at a chat's /new, but
	// not when it is compacted or resumed.
	Conversation int

	// Sandbox returns the run's sandbox, and opens it on first use.
	Sandbox func(context.Context) (*backends.Session, error)
	// Redactor masks secrets. Every result passes through it; a tool needs it
	// only for text that it cuts first, or stores elsewhere.
	Redactor Redactor
	// Scope stores what tools keep from call to call.
	Scope *Scope
	// Fence, if set, returns nil only while this worker still holds the run. It
	// waits for as long as that cannot be checked.
	Fence func(context.Context) error

	// Person is nil where no one is there to ask.
	Person Person
	// Ask is nil unless someone will answer later. It is never set together with Person.
	Ask Asker
	// Inbox is nil where a later message cannot reach the agent.
	Inbox Inbox
	// Model is nil where a tool cannot put a question to a model.
	Model Model
	// Children is nil where no other agent can be started.
	Children Children
	// Inheritance, if set, returns the limits and the budget that the cards and cron jobs which the
	// agent creates must keep to.
	Inheritance func(context.Context) (queue.Inheritance, error)

	set    *Set
	ending *Ending
}

// Run is what a tool may know of the run that calls it.
type Run struct {
	ID string
	// Attempt increases whenever a worker takes the run.
	Attempt int
	// Profile owns what is kept from run to run. It is never empty.
	Profile string
	// Backend and Toolsets are what the run may use. Work that it creates
	// must get no more.
	Backend  string
	Toolsets []string
	// Skills are those that the job wants loaded from the start.
	Skills []string
	// Variables names those that the job gives its commands, its secrets among them.
	Variables []string
	// Creator is on whose behalf the run exists. Work that it creates has the same one.
	Creator queue.Creator
}

// Shell returns the calling agent's own shell.
func (c *Call) Shell(ctx context.Context) (*backends.Shell, error) {
	session, err := c.Sandbox(ctx)
	if err != nil {
		return nil, err
	}
	return session.Shell(c.Agent), nil
}

// AsCreator returns a context in which the run's creator acts, through this run's agent.
//
// Plumbing: tools that change cron jobs and cards pass it to their [queue.Rules].
func (c *Call) AsCreator(ctx context.Context) context.Context {
	return actor.With(ctx, c.Run.Creator.Actor(c.Run.ID))
}

// Inherit returns what work that the agent creates takes over from the run, which may be nothing.
func (c *Call) Inherit(ctx context.Context) (queue.Inheritance, error) {
	if c.Inheritance == nil {
		return queue.Inheritance{}, nil
	}
	return c.Inheritance(ctx)
}

// Has reports whether the calling agent has a tool.
func (c *Call) Has(tool string) bool {
	_, ok := c.set.Lookup(tool)
	return ok
}

// Invoke calls another of the agent's tools, as Set.Call does. The id tells it
// from this call's other ones. It is not journaled, and cannot end the run. If
// the worker has lost the run, the tool is not called and the error says so.
func (c *Call) Invoke(ctx context.Context, id, tool, arguments string) (Result, error) {
	// An ordinary call is fenced by its journal write, which this one does not have.
	if c.Fence != nil {
		if err := c.Fence(ctx); err != nil {
			return Result{}, err
		}
	}
	inner := *c
	inner.ID, inner.ending = c.ID+"/"+id, nil
	if c.Ask != nil {
		inner.Ask = cannotWait
	}
	return c.set.Call(ctx, inner, tool, arguments)
}

// Ending is a tool's decision that the run's work is done.
type Ending struct {
	Output string `json:"output,omitempty"`
	// Verdict is for the run's source to act on.
	Verdict json.RawMessage `json:"verdict,omitempty"`
	// Unfinished says that the ending does not claim that the work is done, as when a card is
	// blocked. The work is then not checked, and its commits are kept but not pushed.
	Unfinished bool `json:"unfinished,omitempty"`
}

// End ends the run once this call has returned without an error.
func (c *Call) End(ending Ending) { c.ending = &ending }

// Redactor masks secrets in text.
type Redactor interface {
	String(text string) string
	// Writer also masks a secret that spans writes. Close flushes it.
	Writer(w io.Writer) io.WriteCloser
}

// Person is someone who attends the run. Each method waits for the answer.
type Person interface {
	// Approve asks whether a command may run despite the reason against it.
	Approve(ctx context.Context, command, reason string) (bool, error)
	// AskSecret reads an answer without showing it.
	AskSecret(ctx context.Context, prompt string) (string, error)
	// Ask reads an answer, which may be one of the choices or any other text.
	Ask(ctx context.Context, question string, choices []string) (string, error)
}

// Inbox takes a message for the agent, also after the call has returned.
type Inbox interface {
	Post(text string)
}

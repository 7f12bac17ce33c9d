package transcript

import "slices"

const summaryHeading = "\n\n[Your earlier steps no longer fit your context. This is a summary of them.]\n"

// Conversation is what one agent's model sees after the events that were applied.
// The zero value is the empty conversation of the run's own agent.
//
// It is not the run's whole history: a compaction replaces most messages with a
// summary, and a reset or a restart drops all of them.
type Conversation struct {
	// Agent is the name of the child whose conversation this is, or empty for the
	// run's own agent. Set it before the first event is applied.
	Agent string

	// System is the system prompt.
	System string
	// Messages begins with the agent's task.
	Messages []Message
	// Unanswered holds the last reply's calls that have no result yet.
	Unanswered []ToolCall

	// task is the first message as it was given, without a compaction's summary.
	task string
	// stop is why the last reply ended.
	stop Stop
	// deferred holds the messages that cannot be added yet. Providers allow nothing
	// between a call and its result.
	deferred []Message
}

// Apply moves the conversation on by some events, which must come in the journal's
// order. It skips those of other agents, and those that the model does not see.
func (c *Conversation) Apply(events ...Event) {
	for _, e := range events {
		if e.Agent == c.Agent {
			c.apply(e)
		}
	}
}

func (c *Conversation) apply(e Event) {
	switch e.Kind {
	case KindRestart, KindReset:
		*c = Conversation{Agent: c.Agent}
	case KindSystem:
		c.System = e.Text
	case KindUser:
		if e.Sender != "" && len(c.Messages) == 0 {
			// A message that comes before the task follows it.
			c.deferred = append(c.deferred, Message{Role: RoleUser, Text: e.Text})
			return
		}
		c.addUserMessage(e.ModelText())
	case KindSandboxLost:
		c.addLossNotice(e.Text)
	case KindReply:
		if e.Reply != nil {
			c.Messages = append(c.Messages, e.Reply.Message)
			c.stop, c.Unanswered = e.Reply.Stop, e.Reply.Message.Calls
		}
	case KindResult:
		c.addResult(e)
	case KindCompaction:
		first := Message{Role: RoleUser, Text: c.task + summaryHeading + e.Text}
		kept := min(max(e.Kept, 0), len(c.Messages))
		c.Messages = slices.Concat([]Message{first}, c.Messages[len(c.Messages)-kept:])
	}
}

func (c *Conversation) addUserMessage(text string) {
	if len(c.Messages) == 0 {
		c.task, c.Messages = text, []Message{{Role: RoleUser, Text: text}}
	} else {
		c.deferred = append(c.deferred, Message{Role: RoleUser, Text: text})
	}
	c.addDeferred()
}

func (c *Conversation) addLossNotice(text string) {
	switch {
	case len(c.Messages) == 0:
		// An agent that has not begun never knew the sandbox.
	case c.stop == StopEnd && len(c.Unanswered) == 0 && c.Messages[len(c.Messages)-1].Role == RoleAssistant:
		// The agent has given its answer. It hears of the loss only with its next
		// message, since the notice alone would set it to work again.
		c.deferred = append(c.deferred, Message{Role: RoleUser, Text: text})
	default:
		c.addUserMessage(text)
	}
}

func (c *Conversation) addResult(e Event) {
	c.Messages = append(c.Messages, Message{Role: RoleTool, CallID: e.CallID, Text: e.ModelText(), IsError: e.Failed})
	c.Unanswered = c.Unanswered[min(1, len(c.Unanswered)):]
	c.addDeferred()
}

// addDeferred adds the deferred messages, once every call has its result.
func (c *Conversation) addDeferred() {
	if len(c.Unanswered) == 0 {
		c.Messages = append(c.Messages, c.deferred...)
		c.deferred = nil
	}
}

// Package kanban gives an agent the board.
//
// A run that was started for a card may complete, block, review and attach to that card
// alone, and only while the run is the card's current one. Any other run may
// steer the board as a person would. Either may make cards, which get no toolset
// or backend that the run lacks. A submitter's run changes only that submitter's cards.
package kanban

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/internal/net/netguard"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/tools/file"
)

// Config is what the toolset needs.
type Config struct {
	// Runs may be nil if no tool is called.
	Runs *queue.Store
	// Rules, if set, judge a new card's choices as they do a person's, and record each change.
	Rules queue.Rules
	// Board is for a run that has no card, and names no board.
	Board string
	// MaxCreated limits the cards that agents make from one person's card or run,
	// counting those that these lead to in turn.
	MaxCreated int
	// Guard fetches what kanban_attach_url is given. It may be nil, which allows only public addresses.
	Guard *netguard.Guard
	// Files reads artifacts.
	Files file.Config
}

type toolset struct{ Config }

// Toolset returns the kanban_* tools.
func Toolset(cfg Config) tools.Toolset {
	if cfg.Guard == nil {
		cfg.Guard = netguard.New(netguard.Config{})
	}
	t := toolset{cfg}
	// Those that are Resumable do no harm when they run again.
	return tools.Toolset{Name: "kanban", Description: "Work on, make and link the cards of a Kanban board", Tools: []tools.Tool{
		tool(t, "show", tools.ReadOnly, "Read a card with its links, comments and history.", (*caller).show),
		tool(t, "complete", tools.Resumable, "Finish your card and end this run.", (*caller).complete),
		tool(t, "block", tools.Resumable, "Stop work on your card, say what you need, and end this run.", (*caller).block),
		tool(t, "request_review", tools.Resumable, "Hand your work to a reviewer, and end this run.", (*caller).requestReview),
		tool(t, "request_changes", tools.Resumable, "As a reviewer, send the card back, and end this run.", (*caller).requestChanges),
		tool(t, "heartbeat", tools.Effectful, "Note your progress on your card. Not needed to keep it.", (*caller).heartbeat),
		tool(t, "comment", tools.Effectful, "Add a comment to a card.", (*caller).comment),
		tool(t, "create", tools.Resumable, "Make a card. It starts when its parents are done.", (*caller).create),
		tool(t, "link", tools.Resumable, "Have the child wait for the parent.", (*caller).link),
		tool(t, "attach", tools.Resumable, "Attach content to your card.", (*caller).attach),
		tool(t, "attach_url", tools.Resumable, "Download a file and attach it to your card.", (*caller).attachURL),
		tool(t, "attachments", tools.ReadOnly, "List a card's attachments.", (*caller).attachments),
		tool(t, "list", tools.ReadOnly, "List cards. Not for a card's worker.", (*caller).list),
		tool(t, "unblock", tools.Effectful, "Let a blocked card go on. Not for a card's worker.", (*caller).unblock),
	}}
}

// answerArguments let a harness end its card, although it cannot call a tool.
var answerArguments = map[string]string{"complete": "summary", "block": "reason"}

func tool[A, R any](t toolset, name string, kind tools.Kind, description string, run func(*caller, context.Context, A) (R, error)) tools.Tool {
	spec := tools.Spec{Name: "kanban_" + name, Description: description, Kind: kind, AnswerArgument: answerArguments[name]}
	return tools.New(spec, func(ctx context.Context, call *tools.Call, args A) (none R, err error) {
		c := &caller{Config: t.Config, call: call, cards: kanban.NewStore(t.Runs)}
		if c.run, err = t.Runs.Get(ctx, call.Run.ID); err != nil {
			return none, err
		}
		if c.run.Source == queue.SourceKanban {
			c.own = c.run.SourceID
		}
		result, err := run(c, ctx, args)
		// The end of a card's own run is no change that anyone made, and the card's history has it.
		if changed, isChange := any(result).(outcome); isChange && err == nil && !c.ends && t.Rules != nil {
			t.Rules.Record(call.AsCreator(ctx), "card."+name, changed.TaskID)
		}
		return result, err
	})
}

// caller is the run behind one call.
type caller struct {
	Config
	call  *tools.Call
	cards *kanban.Store
	run   queue.Run
	// own is the card that the run was started for, if any.
	own string
	// ends is set once the call has ended that run.
	ends bool
}

// target names the card of a call.
type target struct {
	TaskID string `json:"task_id,omitempty" jsonschema:"Default: your card"`
	onBoard
}

// onBoard is accepted everywhere, although an id is enough to find a card.
type onBoard struct {
	Board string `json:"board,omitempty" hidden:"true"`
}

// outcome is the result of a change.
type outcome struct {
	OK     bool          `json:"ok"`
	TaskID string        `json:"task_id"`
	Status kanban.Status `json:"status"`
}

func outcomeOf(card kanban.Card, err error) (outcome, error) {
	return outcome{OK: true, TaskID: card.ID, Status: card.Status}, err
}

// named returns the id of the card that is named, or of the run's own.
func (c *caller) named(id string) (string, error) {
	if id = strings.ToLower(strings.TrimSpace(id)); id != "" {
		return id, nil
	}
	if c.own == "" {
		return "", errors.New("this run has no card of its own: give task_id")
	}
	return c.own, nil
}

// inCharge is named for a change that a card's run may make only to its own card.
func (c *caller) inCharge(ctx context.Context, id string) (string, error) {
	id, err := c.named(id)
	if err != nil {
		return "", err
	}
	if c.own == "" {
		return id, c.mayChange(ctx, id)
	}
	if id != c.own {
		return "", fmt.Errorf("you may do that only to your own card, %s: comment on %.40s instead", c.own, id)
	}
	_, err = c.held(ctx)
	return id, err
}

// mayChange refuses a submitter's agent the cards of others. Even a comment would steer their runs.
func (c *caller) mayChange(ctx context.Context, id string) error {
	if c.run.Job.Submitter == nil {
		return nil
	}
	card, err := c.cards.Get(ctx, id)
	if err != nil {
		return err
	}
	return c.run.Job.MayChange(card.ID, card.Job.Creator)
}

// cardInCharge is inCharge for a caller that needs the card.
func (c *caller) cardInCharge(ctx context.Context, id string) (kanban.Card, error) {
	id, err := c.inCharge(ctx, id)
	if err != nil {
		return kanban.Card{}, err
	}
	return c.cards.Get(ctx, id)
}

// held returns the run's own card, unless the run has lost it. Then the run ends.
func (c *caller) held(ctx context.Context) (kanban.Card, error) {
	card, err := c.cards.Get(ctx, c.own)
	if err == nil && c.run.InFollowUp {
		return card, fmt.Errorf("your work on %s has ended, and this follow-up does not change the board: answer in text", card.ID)
	}
	if err == nil && !card.HeldBy(c.run) {
		err = tools.Abort(fmt.Errorf("this run no longer holds %s, which is %s", card.ID, card.Status))
	}
	return card, err
}

// steers refuses a card's run, which is to keep to its card.
func (c *caller) steers() error {
	if c.own != "" {
		return fmt.Errorf("this tool is not for a card's worker: keep to %s", c.own)
	}
	return nil
}

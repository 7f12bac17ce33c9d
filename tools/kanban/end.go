package kanban

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/tools"
)

type completeArgs struct {
	target
	Summary      string          `json:"summary,omitempty" jsonschema:"What you did, for the cards that follow"`
	Result       string          `json:"result,omitempty" hidden:"true"`
	Metadata     json.RawMessage `json:"metadata,omitempty" jsonschema:"Facts for them, as an object"`
	CreatedCards []string        `json:"created_cards,omitempty" jsonschema:"Ids of the cards that you made"`
	Artifacts    []string        `json:"artifacts,omitempty" jsonschema:"Paths of files to keep and pass on"`
}

func (c *caller) complete(ctx context.Context, args completeArgs) (outcome, error) {
	handoff := kanban.Handoff{Summary: strings.TrimSpace(args.Summary), Result: strings.TrimSpace(args.Result), Metadata: args.Metadata}
	if handoff.Summary == "" && handoff.Result == "" {
		return outcome{}, errors.New("give a summary of what you did")
	}
	if err := cmp.Or(handoff.Validate(), c.checkCreated(ctx, args.CreatedCards)); err != nil {
		return outcome{}, err
	}
	card, err := c.prepareEnd(ctx, args.TaskID, args.Artifacts)
	switch {
	case err != nil:
		return outcome{}, err
	case c.own == "":
		return outcomeOf(c.cards.Complete(ctx, card.ID, handoff))
	}
	return c.end(card, statusOnceCompleted(card), cmp.Or(handoff.Summary, handoff.Result), kanban.Verdict{Complete: &handoff})
}

// checkCreated catches a model that reports cards which it never made.
func (c *caller) checkCreated(ctx context.Context, ids []string) error {
	for _, id := range ids {
		card, err := c.cards.Get(ctx, id)
		if err != nil {
			return fmt.Errorf("created_cards: %w", err)
		}
		if cmp.Or(card.MadeIn, card.CreatedBy) != c.madeIn() {
			return fmt.Errorf("created_cards: you did not make %s", card.ID)
		}
	}
	return nil
}

type blockArgs struct {
	target
	Reason    string           `json:"reason" jsonschema:"What you need, as a person will read it"`
	Kind      kanban.BlockKind `json:"kind,omitempty" enum:"dependency,needs_input,capability,transient" jsonschema:"dependency goes on by itself once the card's parents are done"`
	Artifacts []string         `json:"artifacts,omitempty" jsonschema:"Paths of files to keep for the next run"`
}

func (c *caller) block(ctx context.Context, args blockArgs) (outcome, error) {
	block := kanban.Block{Reason: args.Reason, Kind: args.Kind}
	if err := block.Validate(); err != nil {
		return outcome{}, err
	}
	card, err := c.prepareEnd(ctx, args.TaskID, args.Artifacts)
	switch {
	case err != nil:
		return outcome{}, err
	case c.own == "":
		return outcomeOf(c.cards.Block(ctx, card.ID, block))
	}
	return c.end(card, kanban.Blocked, "Blocked: "+block.Reason, kanban.Verdict{Block: &block})
}

// statusOnceCompleted is where the scheduler will take a card that its run completes.
func statusOnceCompleted(card kanban.Card) kanban.Status {
	switch {
	case card.Reviewer != "" && card.Phase != kanban.PhaseReview:
		return kanban.Review
	case card.Merge:
		return kanban.Ready
	}
	return kanban.Done
}

func (c *caller) mayEnd() error {
	if c.own != "" && c.call.Agent != "" {
		return errors.New("only the card's own agent may end it: give your answer in text")
	}
	return nil
}

// prepareEnd returns the card to end, once its artifacts are stored.
func (c *caller) prepareEnd(ctx context.Context, id string, artifacts []string) (kanban.Card, error) {
	if err := c.mayEnd(); err != nil {
		return kanban.Card{}, err
	}
	card, err := c.cardInCharge(ctx, id)
	if err != nil || len(artifacts) == 0 {
		return card, err
	}
	files, err := c.collect(ctx, artifacts)
	if err == nil {
		_, err = c.upload(ctx, card.ID, files...)
	}
	return card, err
}

// end leaves the card to the scheduler, which acts on the verdict once the run has ended.
func (c *caller) end(card kanban.Card, status kanban.Status, output string, verdict kanban.Verdict) (outcome, error) {
	encoded, err := json.Marshal(verdict)
	// A reviewer has done no work of its own, so nothing is checked or pushed, whatever its profile asks for.
	unfinished := verdict.Block != nil || card.Phase == kanban.PhaseReview
	c.ends = true
	c.call.End(tools.Ending{Output: output, Verdict: encoded, Unfinished: unfinished})
	return outcome{OK: true, TaskID: c.own, Status: status}, err
}

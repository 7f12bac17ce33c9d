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
	id, err := c.prepareEnd(ctx, args.TaskID, args.Artifacts)
	switch {
	case err != nil:
		return outcome{}, err
	case c.own == "":
		return outcomeOf(c.cards.Complete(ctx, id, handoff))
	}
	return c.end(kanban.Done, cmp.Or(handoff.Summary, handoff.Result), kanban.Verdict{Complete: &handoff})
}

// checkCreated catches a model that reports cards which it never made.
func (c *caller) checkCreated(ctx context.Context, ids []string) error {
	for _, id := range ids {
		card, err := c.cards.Get(ctx, id)
		if err != nil {
			return fmt.Errorf("created_cards: %w", err)
		}
		if card.CreatedBy != c.creator() {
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
	id, err := c.prepareEnd(ctx, args.TaskID, args.Artifacts)
	switch {
	case err != nil:
		return outcome{}, err
	case c.own == "":
		return outcomeOf(c.cards.Block(ctx, id, block))
	}
	return c.end(kanban.Blocked, "Blocked: "+block.Reason, kanban.Verdict{Block: &block})
}

// prepareEnd returns the id of the card to end, once its artifacts are stored.
func (c *caller) prepareEnd(ctx context.Context, id string, artifacts []string) (string, error) {
	if c.own != "" && c.call.Agent != "" {
		return "", errors.New("only the card's own agent may end it: give your answer in text")
	}
	id, err := c.inCharge(ctx, id)
	if err != nil || len(artifacts) == 0 {
		return id, err
	}
	files, err := c.collect(ctx, artifacts)
	if err == nil {
		_, err = c.upload(ctx, id, files...)
	}
	return id, err
}

// end leaves the card to the scheduler, which acts on the verdict once the run has ended.
func (c *caller) end(status kanban.Status, output string, verdict kanban.Verdict) (outcome, error) {
	encoded, err := json.Marshal(verdict)
	c.call.End(tools.Ending{Output: output, Verdict: encoded, Unfinished: verdict.Block != nil})
	return outcome{OK: true, TaskID: c.own, Status: status}, err
}

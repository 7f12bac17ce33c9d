package kanban

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/kanban"
)

type requestReviewArgs struct {
	target
	Summary   string          `json:"summary" jsonschema:"What you did, and how you tested it"`
	Metadata  json.RawMessage `json:"metadata,omitempty"`
	Reviewer  string          `json:"reviewer,omitempty" jsonschema:"A profile"`
	Artifacts []string        `json:"artifacts,omitempty" hidden:"true"`
}

func (c *caller) requestReview(ctx context.Context, args requestReviewArgs) (outcome, error) {
	request := kanban.ReviewRequest{Handoff: kanban.Handoff{Summary: strings.TrimSpace(args.Summary), Metadata: args.Metadata}}
	if request.Summary == "" {
		return outcome{}, errors.New("give a summary of what you did")
	}
	card, err := c.cardInCharge(ctx, args.TaskID)
	if err := cmp.Or(err, request.Validate()); err != nil {
		return outcome{}, err
	}
	if c.own != "" && card.Phase == kanban.PhaseReview {
		return outcome{}, errors.New("you are this card's reviewer: approve it with kanban_complete, or call kanban_request_changes")
	}
	if err := c.nameReviewer(ctx, card, args.Reviewer, &request); err != nil {
		return outcome{}, err
	}
	card, err = c.prepareEnd(ctx, args.TaskID, args.Artifacts)
	switch {
	case err != nil:
		return outcome{}, err
	case c.own == "":
		return outcomeOf(c.cards.RequestReview(ctx, card.ID, request))
	}
	return c.end(card, kanban.Review, request.Summary, kanban.Verdict{Review: &request})
}

// nameReviewer holds a reviewer to the rules for an assignee, and lets no agent choose its way around the one that its card has.
func (c *caller) nameReviewer(ctx context.Context, card kanban.Card, name string, request *kanban.ReviewRequest) error {
	switch {
	case strings.TrimSpace(name) == "" || profile.Canonical(name) == card.Reviewer:
		return nil
	case c.own != "" && card.Reviewer != "":
		return fmt.Errorf("this card's reviewer is %s: leave reviewer out", card.Reviewer)
	}
	p, toolsets, err := c.giveTo(ctx, "reviewer", name)
	request.Reviewer, request.Toolsets = p.Name, toolsets
	return err
}

type requestChangesArgs struct {
	target
	Reason string `json:"reason" jsonschema:"What must change"`
}

func (c *caller) requestChanges(ctx context.Context, args requestChangesArgs) (outcome, error) {
	request := kanban.ChangeRequest{Reason: strings.TrimSpace(args.Reason)}
	card, err := c.prepareEnd(ctx, args.TaskID, nil)
	switch err := cmp.Or(err, request.Validate()); {
	case err != nil:
		return outcome{}, err
	case c.own == "":
		return outcomeOf(c.cards.RequestChanges(ctx, card.ID, request))
	case card.Phase != kanban.PhaseReview:
		return outcome{}, errors.New("only a card's reviewer can request changes, and you are its implementer: end with kanban_complete or kanban_block")
	}
	return c.end(card, kanban.Ready, "Changes requested: "+request.Reason, kanban.Verdict{Changes: &request})
}

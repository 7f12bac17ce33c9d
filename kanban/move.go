package kanban

import (
	"cmp"
	"context"
)

// Complete approves a card's work, in place of any reviewer. That makes it done, which releases
// its children, unless it is to be merged first. Like Block, Schedule and Archive, it cancels the run of a card that is running.
func (s *Store) Complete(ctx context.Context, id string, h Handoff) (Card, error) {
	if err := h.Validate(); err != nil {
		return Card{}, err
	}
	return s.move(ctx, moveArgs{ID: id, Transition: "completed", Handoff: h.args()})
}

// Block makes a card that is ready, running or in review wait until it is unblocked.
func (s *Store) Block(ctx context.Context, id string, b Block) (Card, error) {
	if err := b.Validate(); err != nil {
		return Card{}, err
	}
	return s.move(ctx, moveArgs{ID: id, Transition: "blocked", Block: b})
}

// Schedule postpones a card until it is unblocked. It sets no timer.
func (s *Store) Schedule(ctx context.Context, id, reason string) (Card, error) {
	if err := checkTexts(optional("reason", reason, maxNoteBytes)); err != nil {
		return Card{}, err
	}
	return s.move(ctx, moveArgs{ID: id, Transition: "scheduled", Block: Block{Reason: cmp.Or(reason, "postponed until someone unblocks it")}})
}

// Unblock lets a card go on, and resets its counts of failures and rounds.
func (s *Store) Unblock(ctx context.Context, id string) (Card, error) {
	return s.move(ctx, moveArgs{ID: id, Transition: "unblocked"})
}

// Archive takes a card off the board. Unless it was done, its children go on waiting.
func (s *Store) Archive(ctx context.Context, id string) (Card, error) {
	return s.move(ctx, moveArgs{ID: id, Transition: "archived"})
}

type moveArgs struct {
	ID         string       `json:"id"`
	Transition string       `json:"transition"`
	Handoff    *handoffArgs `json:"handoff,omitempty"`
	Review     *reviewArgs  `json:"review,omitempty"`
	Block
	Phase  Phase  `json:"phase,omitempty"`
	Author string `json:"author,omitempty"`
}

func (s *Store) move(ctx context.Context, args moveArgs) (Card, error) {
	args.ID = cardID(args.ID)
	card, err := s.change(ctx, moveScript, args)
	if err == nil && card.open && card.Status != Running {
		// The run stops even with no scheduler. If this fails, the card stays pending for one.
		_ = s.syncRun(ctx, Policy{}, card)
	}
	if err == nil {
		// An error does not undo the move, and a folder that is left over can be removed by its name.
		_ = s.dropScratch(ctx, card)
	}
	return card, err
}

package kanban

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
)

// ReviewRequest hands a card's work to a reviewer.
type ReviewRequest struct {
	// Handoff is what the reviewer is told, and what the card's children get once it is approved.
	Handoff
	// Reviewer is a profile. Default: the card's reviewer, or else its assignee.
	Reviewer string `json:"reviewer,omitempty"`
	// Toolsets, if set, are all that this reviewer gets, since an agent that names one may give no more than it has.
	Toolsets []string `json:"toolsets,omitempty"`
}

// reviewArgs is a ReviewRequest as the scripts take it, without its handoff.
type reviewArgs struct {
	Reviewer string `json:"reviewer,omitempty"`
	Toolsets string `json:"toolsets,omitempty"`
}

func (r ReviewRequest) reviewArgs() *reviewArgs {
	return &reviewArgs{Reviewer: r.Reviewer, Toolsets: strings.Join(r.Toolsets, " ")}
}

// ChangeRequest sends a card's work back to its implementer.
type ChangeRequest struct {
	Reason string `json:"reason" jsonschema:"What must change. The implementer's next run is told."`
}

// Validate says what is wrong with the request, as an ErrRefused.
func (c ChangeRequest) Validate() error {
	return checkTexts(required("reason", c.Reason, maxNoteBytes))
}

// RequestReview moves a card to Review, and cancels its run if it is running.
func (s *Store) RequestReview(ctx context.Context, id string, r ReviewRequest) (card Card, err error) {
	if err := r.Validate(); err != nil {
		return Card{}, err
	}
	if r.Reviewer, err = s.reviewer(ctx, r.Reviewer); err != nil {
		return Card{}, err
	}
	if err := s.runs.AllowFeatures(ctx, []string{featureReview}); err != nil {
		return Card{}, err
	}
	return s.move(ctx, moveArgs{ID: id, Transition: "review_requested", Handoff: r.args(), Review: r.reviewArgs()})
}

// RequestChanges returns a card that is in review to its implementer, and cancels the
// reviewer's run. Only a reviewer's own requests count against [Policy.MaxReviewRounds].
func (s *Store) RequestChanges(ctx context.Context, id string, c ChangeRequest) (Card, error) {
	if err := c.Validate(); err != nil {
		return Card{}, err
	}
	return s.move(ctx, moveArgs{ID: id, Transition: "changes_requested", Block: Block{Reason: c.Reason}})
}

// Reopen returns a card that is done or waits for review to its implementer. Its
// children that have not started wait for it again. The reason may be empty.
func (s *Store) Reopen(ctx context.Context, id, reason string) (Card, error) {
	if err := checkTexts(optional("reason", reason, maxNoteBytes)); err != nil {
		return Card{}, err
	}
	return s.move(ctx, moveArgs{ID: id, Transition: "reopened", Block: Block{Reason: reason}})
}

// reviewer returns the name of a profile that exists, or nothing for no name.
func (s *Store) reviewer(ctx context.Context, name string) (string, error) {
	if strings.TrimSpace(name) == "" {
		return "", nil
	}
	_, err := s.profiles.Get(ctx, name)
	if errors.Is(err, profile.ErrNotFound) {
		err = refuse("unknown reviewer: %v", err)
	}
	return profile.Canonical(name), err
}

const reviewInstructions = `You review one card of a Kanban board, which another agent has worked on. A reply in text does not end your task.
Hold the work against what the card asks. Read it and test it, and do not fix it yourself.
Approve it with kanban_complete. If it falls short, end with kanban_request_changes and say exactly what must change. If only a person can decide, end with kanban_block.`

// reviewChoices are the reviewer's own, and where its profile is silent, the implementer's model,
// tools and place. The limits are the card's. What the work must meet is no demand on its review.
func (c Card) reviewChoices(implementer, reviewer queue.Choices) queue.Choices {
	work := c.Job.Choices().Or(implementer)
	choices := queue.Choices{
		Profile: cmp.Or(c.Reviewer, c.Assignee), Toolsets: c.reviewerToolsets, Resources: work.Resources, Queue: work.Queue,
		MaxSteps: work.MaxSteps, Timeout: work.Timeout, Budget: work.Budget, Options: queue.Options{Patience: c.Job.Patience},
	}
	if reviewer.HasHarness() {
		// A harness could not ask for changes, so whatever it answered would approve the work.
		choices.Harness = queue.OwnAgent
	}
	if choices.Profile == c.Assignee {
		// The card's choices come before this profile's, as they did for the work.
		reviewer = queue.Choices{}
	}
	if len(choices.Toolsets)+len(reviewer.Toolsets) == 0 {
		choices.Toolsets = work.Toolsets
	}
	if reviewer.Provider+reviewer.Model == "" {
		choices.Provider, choices.Model = work.Provider, work.Model
	}
	if reviewer.Backend == "" || reviewer.Backend == work.Backend {
		choices.Backend, choices.Image = work.Backend, cmp.Or(reviewer.Image, work.Image)
	}
	return choices
}

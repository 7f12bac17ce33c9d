package kanban

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-fleet/drover/queue"
)

// violationLimit is the number of runs that may end without a verdict.
const violationLimit = 3

// failedWork has the causes which say that the work failed, and so more than that a verdict is missing.
var failedWork = []queue.Cause{queue.CauseGaveUp, queue.CauseLoop, queue.CauseCheck, queue.CauseConflict, queue.CauseGoal, queue.CauseSchema}

// ending is how a run ended, as lua/settle.lua takes it. It has a handoff, feedback,
// a landing, a plan, a block, or else a failure to count.
type ending struct {
	ID      string    `json:"id"`
	Run     string    `json:"run"`
	Retries int       `json:"retries"`
	Attempt EndedRun  `json:"attempt"`
	Work    *workArgs `json:"work,omitempty"`

	Handoff *handoffArgs `json:"handoff,omitempty"`
	Review  *reviewArgs  `json:"review,omitempty"`
	// Feedback sends the card back to its implementer.
	Feedback string    `json:"feedback,omitempty"`
	Landed   bool      `json:"landed,omitempty"`
	Plan     *planArgs `json:"plan,omitempty"`
	Block
	Event   string `json:"event,omitempty"`
	Counter string `json:"counter,omitempty"`
	Limit   int    `json:"limit,omitempty"`

	HoldReviews bool `json:"hold_reviews"`
	MaxRounds   int  `json:"max_rounds"`
	MaxParents  int  `json:"max_parents"`
	MaxComments int  `json:"max_comments"`
}

// Settle moves the card of a run that has ended, if the run is still the card's.
// It is safe to repeat. [Store.Dispatch] calls it for each run that ends.
func (s *Store) Settle(ctx context.Context, p Policy, run queue.Run) error {
	// The script acts on the ending only while the card is in the phase of this run, so this reading cannot be stale.
	card, err := s.get(ctx, run.SourceID)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	card.Phase = card.runPhase
	e, err := s.endingOf(ctx, p, card, run)
	if err != nil {
		return err
	}
	if err := s.applyEnding(ctx, e); err != nil {
		return err
	}
	card, err = s.get(ctx, run.SourceID)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return s.dropScratch(ctx, card)
}

func (s *Store) endingOf(ctx context.Context, p Policy, card Card, run queue.Run) (ending, error) {
	e := ending{
		ID: card.ID, Run: run.Job.Key, Retries: run.Retries, Work: card.workAfter(run),
		Attempt:     EndedRun{RunID: run.ID, Profile: cmp.Or(run.Job.Profile, card.Assignee), Phase: card.Phase, StartedAt: run.StartedAt, EndedAt: run.FinishedAt, Usage: run.Usage},
		HoldReviews: p.HoldReviews, MaxRounds: cmp.Or(p.MaxReviewRounds, defaultReviewRounds), MaxParents: maxParents, MaxComments: maxComments,
	}
	switch {
	case e.takeVerdict(card, run):
	case run.State == queue.Cancelled:
		// Someone wanted the work to stop, so the card gets no new run.
		e.Reason = "its run " + run.ID + " was cancelled"
		e.Attempt.Outcome, e.Attempt.Error = "reclaimed", "cancelled"
	case card.Phase == PhaseLand:
		e.endLanding(run)
	case run.Limit == queue.LimitBudget:
		// Another run would spend the budget a second time.
		e.Reason = "its run " + run.ID + " " + shorten(run.Error, handoffBytes)
		e.Attempt.Outcome, e.Attempt.Error = "blocked", shorten(run.Error, handoffBytes)
	case card.Phase.Plans() && run.State == queue.Succeeded:
		plan, err := s.planOf(ctx, p, card, run)
		switch {
		case errors.Is(err, ErrRefused), errors.Is(err, queue.ErrInvalidJob):
			e.Attempt.Outcome, e.Attempt.Error = "failed", shorten("the model's answer cannot be used: "+err.Error(), handoffBytes)
			e.countFailure(p)
		case err != nil:
			return e, err
		default:
			e.Plan, e.Attempt.Outcome, e.Attempt.Summary = plan, "planned", plan.summary()
		}
	default:
		e.fail(p, run)
	}
	return e, nil
}

// takeVerdict reports whether the run's agent has left a verdict that counts in the card's phase.
func (e *ending) takeVerdict(card Card, run queue.Run) bool {
	var v Verdict
	_ = json.Unmarshal(run.Verdict, &v) // the verdict of another tool counts as none
	works, reviews := card.Phase == PhaseWork, card.Phase == PhaseReview
	var summary string
	switch {
	case !works && !reviews:
		return false
	case v.Block != nil && v.Block.Validate() == nil:
		e.Block, e.Attempt.Outcome, summary = *v.Block, "blocked", v.Block.Reason
	case run.State == queue.Failed:
		// A run can fail after its agent has ended it, as when its check fails or its push is rejected.
		return false
	case v.Complete != nil && v.Complete.Validate() == nil:
		e.Handoff, e.Attempt.Outcome = v.Complete.args(), "completed"
		summary = e.Handoff.Summary
		if reviews {
			e.Attempt.Outcome = "approved"
		} else if card.Reviewer != "" {
			e.Attempt.Outcome = "review_requested"
		}
	case works && v.Review != nil && v.Review.Validate() == nil:
		e.Handoff, e.Review, e.Attempt.Outcome = v.Review.args(), v.Review.reviewArgs(), "review_requested"
		summary = e.Handoff.Summary
	case reviews && v.Changes != nil && v.Changes.Validate() == nil:
		e.Feedback, e.Attempt.Outcome, summary = v.Changes.Reason, "changes_requested", v.Changes.Reason
	default:
		return false
	}
	// An answer that fits the output schema is the card's result, to which no approval is added.
	if e.Handoff != nil && len(run.Result) > 0 {
		e.Handoff.Result = string(run.Result)
	}
	e.Attempt.Summary = shorten(summary, handoffBytes)
	return true
}

// endLanding gives the implementer what it can mend. Any other failure, such as a push that the forge refuses, needs a person.
func (e *ending) endLanding(run queue.Run) {
	if run.State == queue.Succeeded {
		e.Landed, e.Attempt.Outcome, e.Attempt.Summary = true, "landed", shorten(cmp.Or(run.Output, run.Commit), handoffBytes)
		return
	}
	e.Attempt.Outcome, e.Attempt.Error = "failed", shorten(run.Error, handoffBytes)
	if run.Cause == queue.CauseConflict || run.Cause == queue.CauseCheck {
		e.Feedback = shorten("It could not be landed on the latest "+cmp.Or(run.Job.Ref, "default branch")+": "+run.Error, maxNoteBytes)
		return
	}
	e.Reason = "it could not be landed, and is tried again when you unblock it: " + e.Attempt.Error
}

// fail records a run that ended with no verdict, and which counter it adds to.
func (e *ending) fail(p Policy, run queue.Run) {
	e.Attempt.Outcome, e.Attempt.Summary = "crashed", shorten(run.Output, handoffBytes)
	e.Attempt.Error = shorten(cmp.Or(run.Error, "the run ended without completing or blocking the card"), handoffBytes)
	switch {
	case slices.Contains(failedWork, run.Cause):
		e.Attempt.Outcome = "failed"
	case run.State == queue.Succeeded || run.Fault == queue.FaultAgent:
		e.Event, e.Counter, e.Limit = "protocol_violation", "violations", violationLimit
		return
	case run.Limit == queue.LimitTime:
		e.Attempt.Outcome = "timed_out"
	case run.Fault == queue.FaultInfrastructure && run.Usage.ModelCalls == 0:
		e.Attempt.Outcome = "spawn_failed"
	}
	e.countFailure(p)
}

func (e *ending) countFailure(p Policy) {
	e.Event, e.Counter, e.Limit = e.Attempt.Outcome, "failures", cmp.Or(p.FailureLimit, defaultFailureLimit)
}

func (s *Store) applyEnding(ctx context.Context, e ending) error {
	if err := s.call(ctx, settleScript, e).Err(); err != nil {
		return fmt.Errorf("settle %s: %w", e.ID, err)
	}
	return nil
}

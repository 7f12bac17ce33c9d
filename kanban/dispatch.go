package kanban

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/store/versioned"
	"github.com/drover-fleet/drover/internal/store/wake"
	"github.com/drover-fleet/drover/queue"
)

const (
	dispatchBatch = 32
	// A card that is still pending after this long goes to the next dispatcher.
	pendingLease = 2 * time.Second

	defaultFailureLimit = 2
	defaultReviewRounds = 3
	defaultMaxCreated   = 100
	defaultRetention    = 30 * 24 * time.Hour
)

// Policy is the rules that a fleet's dispatchers follow. They should all have the same.
type Policy struct {
	// MaxInProgress caps the running cards of each board, and MaxPerProfile those
	// of each assignee on it. Zero is no cap.
	MaxInProgress, MaxPerProfile int
	// FailureLimit is the number of failed runs that blocks a card. Default: 2.
	FailureLimit int
	// Retention is how long an archived card is kept. Default: 30 days.
	Retention time.Duration

	// HoldReviews leaves every review to a person.
	HoldReviews bool
	// MaxReviewRounds is how many times a reviewer sends a card back, the last of which blocks it.
	// Landings have the same limit, and their own count. Default: 3.
	MaxReviewRounds int

	// AutoDecompose decomposes each card that a person makes in triage.
	AutoDecompose bool
	// Specifier and Decomposer are the models for those tasks. Default: the card's.
	Specifier, Decomposer Model
	// Orchestrator is given a card once that is decomposed, and DefaultAssignee each part for
	// which the model names no profile that exists. Default: the card's assignee.
	Orchestrator, DefaultAssignee string
	// HoldParts makes the parts of a decomposed card wait until a person unblocks them.
	HoldParts bool
	// MaxCreated limits the cards that models make from one card of a person's. Default: 100. Below zero allows none.
	MaxCreated int
}

// Notice tells a card's targets that it is done, or needs a person.
type Notice struct {
	// ID is the same each time that this notice is offered.
	ID     string `json:"id"`
	Card   string `json:"card"`
	Title  string `json:"title"`
	Status Status `json:"status"`
	// Text is the summary or the reason.
	Text  string `json:"text"`
	RunID string `json:"run_id"`
	// Targets are their names, with commas.
	Targets string `json:"targets"`
}

// Dispatch starts the run of each card as it becomes ready, and settles that run when
// it ends, until ctx ends. The highest priority starts first, then the oldest. It offers
// each notice to send until that returns nil. Any number of processes may call it.
func (s *Store) Dispatch(ctx context.Context, p Policy, send func(context.Context, Notice) error, log *zap.Logger) {
	var settling sync.WaitGroup
	defer settling.Wait()
	settling.Go(func() {
		s.runs.SettleScheduled(ctx, queue.SourceKanban, func(ctx context.Context, run queue.Run) error { return s.Settle(ctx, p, run) })
	})
	wake.Loop(ctx, s.redis, prefix+"dispatch", log, func(ctx context.Context) (time.Duration, error) {
		r, err := s.claim(ctx, p)
		if err != nil {
			return 0, err
		}
		// The notices are sent even if a run could not be submitted.
		runsErr := s.syncRuns(ctx, p, r.pending)
		return r.sleep, errors.Join(runsErr, s.sendAll(ctx, r.notices, send))
	})
}

// round is one dispatcher's share of what there is to do.
type round struct {
	// pending are the ids of cards whose runs must be submitted or cancelled.
	pending []string
	notices []string
	sleep   time.Duration
}

func (s *Store) claim(ctx context.Context, p Policy) (round, error) {
	reply, err := s.callForLists(ctx, dispatchScript, struct {
		BoardCap      int   `json:"board_cap"`
		ProfileCap    int   `json:"profile_cap"`
		Batch         int   `json:"batch"`
		Lease         int64 `json:"lease"`
		Retention     int64 `json:"retention"`
		HoldReviews   bool  `json:"hold_reviews"`
		AutoDecompose bool  `json:"auto_decompose"`
	}{
		p.MaxInProgress, p.MaxPerProfile, dispatchBatch, pendingLease.Milliseconds(), cmp.Or(p.Retention, defaultRetention).Milliseconds(),
		p.HoldReviews, p.AutoDecompose,
	})
	if err != nil {
		return round{}, err
	}
	r := round{pending: reply[1], notices: reply[2], sleep: wake.Idle}
	if millis, _ := strconv.Atoi(reply[0][0]); millis >= 0 {
		r.sleep = time.Duration(millis) * time.Millisecond
	}
	return r, nil
}

// syncRuns tries every card, and returns the first error.
func (s *Store) syncRuns(ctx context.Context, p Policy, ids []string) error {
	cards, firstErr := s.read(ctx, ids)
	for _, card := range cards {
		if err := s.syncRun(ctx, p, card); firstErr == nil {
			firstErr = err
		}
	}
	return firstErr
}

// syncRun submits the run of a running card, and cancels that of any other.
func (s *Store) syncRun(ctx context.Context, p Policy, card Card) (err error) {
	if !card.open {
		return nil
	}
	withdrawn := card.Status != Running
	// An empty job finds the run by its key. If there is none yet, it takes the
	// key, so that a slow dispatcher cannot start one later.
	job := card.tieToCard(queue.Job{Prompt: "(withdrawn before it started)", NoAgent: true})
	var run queue.Run
	if withdrawn {
		run, err = s.runs.Submit(ctx, job)
	} else {
		run, err = s.submit(ctx, p, card)
	}
	if errors.Is(err, queue.ErrInvalidJob) || errors.Is(err, queue.ErrFilesGone) || errors.Is(err, ErrRefused) {
		return s.applyEnding(ctx, ending{
			ID: card.ID, Run: job.Key, Block: Block{Reason: "its run cannot start: " + err.Error()},
			Attempt: EndedRun{Profile: card.Assignee, Phase: card.Phase, Outcome: "spawn_failed", Error: err.Error()},
		})
	}
	if err == nil && withdrawn {
		_, err = s.runs.Cancel(ctx, run.ID)
	}
	if err != nil {
		return fmt.Errorf("the run of %s: %w", card.ID, err)
	}
	return s.call(ctx, submittedScript, struct {
		ID        string `json:"id"`
		Run       string `json:"run"`
		RunID     string `json:"run_id"`
		Cancelled bool   `json:"cancelled"`
	}{card.ID, job.Key, run.ID, withdrawn}).Err()
}

func (s *Store) submit(ctx context.Context, p Policy, card Card) (queue.Run, error) {
	job, err := s.job(ctx, p, card)
	if err != nil {
		return queue.Run{}, err
	}
	if card.Merge && job.Repo == "" && !card.Phase.Plans() {
		return queue.Run{}, refuse(mergeNeedsRepo)
	}
	// A review and a plan take only some of the card's choices.
	var unknown versioned.Unknown
	if card.Phase == PhaseWork || card.Phase == PhaseLand {
		if unknown, err = s.unknownChoices(ctx, card.ID); err != nil {
			return queue.Run{}, err
		}
	}
	return s.runs.SubmitWith(ctx, job, unknown)
}

func (s *Store) sendAll(ctx context.Context, notices []string, send func(context.Context, Notice) error) error {
	for _, stored := range notices {
		var notice Notice
		if err := json.Unmarshal([]byte(stored), &notice); err != nil {
			return fmt.Errorf("read a notice: %w", err)
		}
		if err := send(ctx, notice); err != nil {
			return err
		}
		if err := s.redis.LRem(ctx, prefix+"notices", 1, stored).Err(); err != nil {
			return err
		}
	}
	return nil
}

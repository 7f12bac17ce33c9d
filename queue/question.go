package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/randid"
	"github.com/drover-fleet/drover/transcript"
)

// ErrQuestionGone means that a run does not wait for the question that was answered.
var ErrQuestionGone = errors.New("the answer was not taken")

// Ask ends the attempt, and parks the run until a person answers. The wait has no end, and counts as no failure.
func (l *Lease) Ask(ctx context.Context, q transcript.Question) error {
	encoded, _ := json.Marshal(q) // It has only plain values.
	reason := fmt.Sprintf("it asks a person (%s): %s", HowToAnswer(l.Run.ID, q), clip.Bytes(q.Text, 500, "…"))
	return l.Persist(ctx, func() error {
		verdict, err := l.consumer.store.call(ctx, personScript, "ask", l.Run.ID, l.consumer.id, l.token, encoded, reason).Text()
		if err != nil {
			return err
		}
		return l.applyVerdict(verdict)
	})
}

// HowToAnswer returns the command that answers a run's question, or that approves it.
func HowToAnswer(run string, q transcript.Question) string {
	if q.Kind == transcript.Approval {
		return fmt.Sprintf("drover runs approve %s --question %s", run, q.ID)
	}
	return fmt.Sprintf("drover runs answer %s --question %s TEXT", run, q.ID)
}

// Answer has a run go on that waits for a question of that kind. With no Question, the answer is for the one that
// the run has now. Of several answers to one question, one is taken, and the others get an [ErrQuestionGone].
func (s *Store) Answer(ctx context.Context, id string, kind transcript.QuestionKind, a transcript.Answer) (Run, error) {
	if err := checkMessage(a.Text, a.By); err != nil {
		return Run{}, err
	}
	run, err := s.Get(ctx, id)
	switch q := run.Question; {
	case err != nil:
		return run, err
	case q == nil || a.Question != "" && a.Question != q.ID:
		return run, questionGone(run, a.Question)
	case q.Kind != kind:
		return run, invalidMessage("%s waits for another kind of answer, as in '%s': %.500s", id, HowToAnswer(id, *q), q.Text)
	case kind == transcript.Clarification && strings.TrimSpace(a.Text) == "":
		return run, invalidMessage("the answer is empty")
	}
	a.Question = run.Question.ID
	encoded, _ := json.Marshal(a) // It has only plain values.
	taken, err := s.call(ctx, personScript, "answer", id, randid.Hex(16), a.Question, encoded).Bool()
	if err != nil {
		return run, fmt.Errorf("answer %s: %w", id, err)
	}
	run, err = s.Get(ctx, id)
	if err == nil && !taken {
		err = questionGone(run, a.Question)
	}
	return run, err
}

// questionGone says who was first, and what the run asks now.
func questionGone(run Run, question string) error {
	var facts []string
	if a := run.answer; a != nil && (question == "" || question == a.Question) {
		facts = append(facts, fmt.Sprintf("%s has answered the question %s already", a.By, a.Question))
	} else if question != "" {
		facts = append(facts, fmt.Sprintf("the question %.40s is gone", question))
	}
	if q := run.Question; q != nil {
		facts = append(facts, fmt.Sprintf("%s now asks (%s): %.500s", run.ID, HowToAnswer(run.ID, *q), q.Text))
	} else {
		facts = append(facts, fmt.Sprintf("%s is %s, and waits for no answer", run.ID, run.State))
	}
	return fmt.Errorf("%w: %s", ErrQuestionGone, strings.Join(facts, "; "))
}

// Asking returns the runs that wait for a person, the oldest first.
func (s *Store) Asking(ctx context.Context) ([]Run, error) {
	ids, err := s.redis.ZRange(ctx, prefix+"held:person", 0, -1).Result()
	if err != nil {
		return nil, fmt.Errorf("list the runs that wait for a person: %w", err)
	}
	asking := []Run{}
	for batch := range slices.Chunk(ids, 200) {
		runs, err := s.getAll(ctx, batch)
		if err != nil {
			return nil, err
		}
		asking = append(asking, slices.DeleteFunc(runs, func(run Run) bool { return run.Question == nil })...)
	}
	return asking, nil
}

// MayCloseSandbox reports whether a run still waits for the question that it asked in that
// attempt. If so, the caller must close that attempt's sandbox, since no later one will use it.
//
// Plumbing: workers call it at each sweep.
func (s *Store) MayCloseSandbox(ctx context.Context, id string, attempt int) (bool, error) {
	return s.call(ctx, personScript, "close", id, attempt).Bool()
}

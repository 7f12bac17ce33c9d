package kanban

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// NeedingPerson returns the cards of every board that go on only once a person acts. A card
// that was put off for later is not among them, nor one whose run has a question.
func (s *Store) NeedingPerson(ctx context.Context) ([]Card, error) {
	statuses := []Status{Blocked, Triage}
	holdsReviews, err := s.redis.HGet(ctx, prefix+"caps", "hold_reviews").Bool()
	if err != nil && !errors.Is(err, redis.Nil) {
		return nil, fmt.Errorf("read the dispatchers' policy: %w", err)
	}
	if holdsReviews {
		statuses = append(statuses, Review)
	}
	boards, err := s.Boards(ctx)
	waiting := []Card{}
	for _, board := range boards {
		for _, status := range statuses {
			cards, err := s.List(ctx, Filter{Board: board.Name, Status: status})
			if err != nil {
				return nil, err
			}
			for _, card := range cards {
				if status == Blocked || status == Triage && !card.Phase.Plans() || card.Phase == PhaseReview {
					waiting = append(waiting, card)
				}
			}
		}
	}
	return waiting, err
}

package kanban

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"
)

// mostInGraph is about as many cards as a picture can show.
const mostInGraph = 60

// Graph is cards that are linked, directly or through others.
type Graph struct {
	Cards []GraphCard `json:"cards"`
	// More says that further cards are linked, or wait, which were left out.
	More bool `json:"more" jsonschema:"Only the nearest 60 cards are given, and there are more."`
}

// GraphCard is a card with its links. A parent may be missing from its graph.
type GraphCard struct {
	ID      string   `json:"id"`
	Title   string   `json:"title"`
	Status  Status   `json:"status"`
	Parents []string `json:"parents"`
}

// CardGraph returns a card and those that it is linked with, the nearest first.
func (s *Store) CardGraph(ctx context.Context, id string) (Graph, error) {
	card, err := s.get(ctx, id)
	if err != nil {
		return Graph{}, err
	}
	return s.graphFrom(ctx, []string{card.ID})
}

// BoardGraph returns the cards of a board that wait for their parents, and those that they are linked with.
func (s *Store) BoardGraph(ctx context.Context, name string) (Graph, error) {
	board, err := boardName(name)
	if err != nil {
		return Graph{}, err
	}
	waiting, err := s.redis.ZRange(ctx, indexKey(board, Todo), 0, mostInGraph).Result()
	if err != nil {
		return Graph{}, fmt.Errorf("list the cards that wait: %w", err)
	}
	return s.graphFrom(ctx, waiting)
}

// graphFrom takes all that is linked with one seed before it goes on to the next, so that few links lead nowhere.
func (s *Store) graphFrom(ctx context.Context, seeds []string) (Graph, error) {
	g, seen := Graph{Cards: []GraphCard{}}, map[string]bool{}
	unseen := func(ids []string) []string {
		return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool { return seen[id] })
	}
	for _, seed := range seeds {
		for next := unseen([]string{seed}); len(next) > 0; {
			if room := mostInGraph - len(g.Cards); len(next) > room {
				next, g.More = next[:room], true
			}
			cards, linked, err := s.readLinks(ctx, next)
			if err != nil {
				return Graph{}, err
			}
			g.Cards = append(g.Cards, cards...)
			if g.More {
				return g, nil
			}
			for _, id := range next {
				seen[id] = true
			}
			next = unseen(linked)
		}
	}
	return g, nil
}

// readLinks returns those of the cards that exist, and the ids of their parents and children.
func (s *Store) readLinks(ctx context.Context, ids []string) (found []GraphCard, linked []string, err error) {
	cards, err := s.read(ctx, ids)
	if err != nil {
		return nil, nil, err
	}
	children, err := s.redis.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, card := range cards {
			p.SMembers(ctx, prefix+"children:"+card.ID)
		}
		return nil
	})
	if err != nil {
		return nil, nil, fmt.Errorf("read the links of cards: %w", err)
	}
	for i, card := range cards {
		found = append(found, GraphCard{ID: card.ID, Title: card.Title, Status: card.Status, Parents: card.Parents})
		linked = append(append(linked, card.Parents...), children[i].(*redis.StringSliceCmd).Val()...)
	}
	return found, linked, nil
}

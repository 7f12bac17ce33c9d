package kanban

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/store/lua"

	"github.com/drover-fleet/drover/queue"
)

// Detail is a card with all that is kept about it. Its history is oldest first.
type Detail struct {
	Card
	// Repo is the URL of the repository that it works in a clone of, which may be its assignee's.
	Repo        string       `json:"repo,omitempty"`
	Children    []string     `json:"children"`
	Comments    []Comment    `json:"comments"`
	Attachments []Attachment `json:"attachments"`
	// Events has the last 200, and Ended the last 50.
	Events []Event    `json:"events"`
	Ended  []EndedRun `json:"runs"`
}

// Comment is a note on a card.
type Comment struct {
	Author    string    `json:"author"`
	Body      string    `json:"body"`
	CreatedAt time.Time `json:"created_at"`
}

// Event is something that happened to a card.
type Event struct {
	Card string `json:"card"`
	Kind string `json:"kind"`
	// Status is the card's afterwards.
	Status    Status    `json:"status"`
	Detail    string    `json:"detail,omitempty"`
	CreatedAt time.Time `json:"created_at"`
}

// EndedRun is what a card remembers of a run, also once the run itself is gone.
type EndedRun struct {
	Number  int    `json:"number"`
	RunID   string `json:"run_id,omitempty"`
	Profile string `json:"profile"`
	Phase   Phase  `json:"phase,omitempty"`
	// Outcome is completed, blocked, failed, crashed, timed_out, spawn_failed or reclaimed. Around a
	// review it may be review_requested, approved, changes_requested or landed, and for a plan, planned.
	Outcome   string      `json:"outcome"`
	Summary   string      `json:"summary,omitempty"`
	Error     string      `json:"error,omitempty"`
	StartedAt *time.Time  `json:"started_at,omitempty"`
	EndedAt   *time.Time  `json:"ended_at,omitempty"`
	Usage     queue.Usage `json:"usage"`
}

// Show returns a card with its history.
func (s *Store) Show(ctx context.Context, id string) (Detail, error) {
	card, err := s.Get(ctx, id)
	if err != nil {
		return Detail{}, err
	}
	d, err := s.detail(ctx, card)
	if err != nil {
		return Detail{}, err
	}
	// A card must still show when its assignee's profile is damaged.
	assignee, _ := s.choicesOf(ctx, card.Assignee)
	d.Repo, _ = card.currentRepo(assignee)
	return d, nil
}

func (s *Store) detail(ctx context.Context, card Card) (Detail, error) {
	pipe := s.redis.TxPipeline()
	list := func(name string) *redis.StringSliceCmd { return pipe.LRange(ctx, prefix+name+":"+card.ID, 0, -1) }
	comments, events, runs := list("comments"), list("events"), list("runs")
	children, files := pipe.SMembers(ctx, prefix+"children:"+card.ID), pipe.HVals(ctx, prefix+"files:"+card.ID)
	if _, err := pipe.Exec(ctx); err != nil {
		return Detail{}, fmt.Errorf("read the history of %s: %w", card.ID, err)
	}
	d := Detail{Card: card, Children: children.Val()}
	slices.Sort(d.Children)
	err := errors.Join(decodeAll(comments, &d.Comments), decodeAll(events, &d.Events), decodeAll(runs, &d.Ended), decodeFiles(files, &d.Attachments))
	if err != nil {
		return Detail{}, fmt.Errorf("read the history of %s: %w", card.ID, err)
	}
	return d, nil
}

func decodeAll[T any](reply *redis.StringSliceCmd, into *[]T) error {
	*into = make([]T, len(reply.Val()))
	for i, entry := range reply.Val() {
		if err := json.Unmarshal([]byte(entry), &(*into)[i]); err != nil {
			return err
		}
	}
	return nil
}

func decodeFiles(reply *redis.StringSliceCmd, into *[]Attachment) error {
	err := decodeAll(reply, into)
	slices.SortFunc(*into, func(a, b Attachment) int { return cmp.Compare(a.Filename, b.Filename) })
	return err
}

// Watch returns a board's events from now until ctx ends, when the channel is
// closed. Those that happen while Redis is out of reach are missed.
func (s *Store) Watch(ctx context.Context, board string) (<-chan Event, error) {
	board, err := boardName(board)
	if err != nil {
		return nil, err
	}
	subscription := s.redis.Subscribe(ctx, lua.Channel(s.redis, prefix+"events:"+board))
	if _, err := subscription.Receive(ctx); err != nil {
		_ = subscription.Close()
		return nil, fmt.Errorf("watch the board: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = subscription.Close() })
	events := make(chan Event)
	go func() {
		defer close(events)
		for message := range subscription.Channel() {
			var event Event
			if json.Unmarshal([]byte(message.Payload), &event) == nil {
				select {
				case events <- event:
				case <-ctx.Done():
				}
			}
		}
	}()
	return events, nil
}

package kanban

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/kanban"
)

const (
	defaultListed = 50
	maxListed     = 200
	// shownHistory is how many comments, events and runs a model is given.
	shownHistory = 50
)

func (c *caller) detail(ctx context.Context, id string) (kanban.Detail, error) {
	id, err := c.named(id)
	if err != nil {
		return kanban.Detail{}, err
	}
	return c.cards.Show(ctx, id)
}

type shown struct {
	Task          kanban.Card       `json:"task"`
	Parents       []string          `json:"parents"`
	Children      []string          `json:"children"`
	Comments      []kanban.Comment  `json:"comments"`
	Events        []kanban.Event    `json:"events"`
	Runs          []kanban.EndedRun `json:"runs"`
	WorkerContext string            `json:"worker_context"`
	Note          string            `json:"truncation_note,omitempty"`
}

func (c *caller) show(ctx context.Context, args target) (shown, error) {
	d, err := c.detail(ctx, args.TaskID)
	if err != nil {
		return shown{}, err
	}
	job, err := c.cards.Job(ctx, d.ID)
	var note string
	if max(len(d.Comments), len(d.Events), len(d.Ended)) > shownHistory {
		note = fmt.Sprintf("These are at most the last %d of its %d comments, %d events and %d runs.", shownHistory, len(d.Comments), len(d.Events), len(d.Ended))
	}
	return shown{
		Task: d.Card, Parents: d.Parents, Children: d.Children,
		Comments: latest(d.Comments), Events: latest(d.Events), Runs: latest(d.Ended), WorkerContext: job.Prompt, Note: note,
	}, err
}

func latest[T any](history []T) []T { return history[max(0, len(history)-shownHistory):] }

type listArgs struct {
	Assignee        string        `json:"assignee,omitempty"`
	Status          kanban.Status `json:"status,omitempty"`
	Tenant          string        `json:"tenant,omitempty"`
	IncludeArchived bool          `json:"include_archived,omitempty"`
	Limit           int           `json:"limit,omitempty"`
	Board           string        `json:"board,omitempty"`
}

type listed struct {
	Tasks     []row `json:"tasks"`
	Count     int   `json:"count"`
	Truncated bool  `json:"truncated"`
}

type row struct {
	ID       string        `json:"id"`
	Title    string        `json:"title"`
	Status   kanban.Status `json:"status"`
	Assignee string        `json:"assignee"`
	Priority int           `json:"priority"`
	Tenant   string        `json:"tenant,omitempty"`
	Parents  []string      `json:"parents,omitempty"`
	Waiting  string        `json:"waiting,omitempty"`
}

func (c *caller) list(ctx context.Context, args listArgs) (listed, error) {
	if err := c.steers(); err != nil {
		return listed{}, err
	}
	limit := min(cmp.Or(max(0, args.Limit), defaultListed), maxListed)
	cards, err := c.cards.List(ctx, kanban.Filter{
		Board: cmp.Or(args.Board, c.Board), Status: args.Status, Assignee: args.Assignee, Tenant: args.Tenant,
		Archived: args.IncludeArchived, Limit: limit + 1,
	})
	result := listed{Tasks: []row{}, Count: min(len(cards), limit), Truncated: len(cards) > limit}
	for _, card := range cards[:result.Count] {
		result.Tasks = append(result.Tasks, row{card.ID, card.Title, card.Status, card.Assignee, card.Priority, card.Tenant, card.Parents, card.Waiting})
	}
	return result, err
}

type unblockArgs struct {
	TaskID string `json:"task_id"`
	onBoard
}

func (c *caller) unblock(ctx context.Context, args unblockArgs) (outcome, error) {
	if err := cmp.Or(c.steers(), c.mayChange(ctx, args.TaskID)); err != nil {
		return outcome{}, err
	}
	return outcomeOf(c.cards.Unblock(ctx, args.TaskID))
}

type commentArgs struct {
	target
	Body string `json:"body"`
}

func (c *caller) comment(ctx context.Context, args commentArgs) (outcome, error) {
	id, err := c.named(args.TaskID)
	if err != nil {
		return outcome{}, err
	}
	if err := c.mayChange(ctx, id); err != nil {
		return outcome{}, err
	}
	return c.say(ctx, id, args.Body)
}

// say signs a comment so that it cannot pass for a person's.
func (c *caller) say(ctx context.Context, id, body string) (outcome, error) {
	return outcomeOf(c.cards.Comment(ctx, id, c.call.Run.Profile+" (agent)", body))
}

type heartbeatArgs struct {
	target
	Note string `json:"note,omitempty"`
}

// heartbeat renews nothing, since the run's lease is the only claim.
func (c *caller) heartbeat(ctx context.Context, args heartbeatArgs) (outcome, error) {
	id, err := c.inCharge(ctx, args.TaskID)
	switch {
	case err != nil:
		return outcome{}, err
	case strings.TrimSpace(args.Note) == "":
		return outcomeOf(c.cards.Get(ctx, id))
	}
	return c.say(ctx, id, args.Note)
}

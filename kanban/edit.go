package kanban

import (
	"context"
	"strconv"

	"github.com/drover-fleet/drover/queue"
)

// Edit is a change to a card. A nil field leaves its value as it is.
type Edit struct {
	Title, Body, Assignee *string
	Priority              *int
	// The budget is for each later run. Zero is no limit.
	BudgetCost   *queue.Cost
	BudgetTokens *int
}

// Edit changes a card that is not finished. A run that is under way does not
// see the change, and a running card keeps its assignee.
func (s *Store) Edit(ctx context.Context, id string, e Edit) (Card, error) {
	fields, err := s.editedFields(ctx, e)
	if err != nil {
		return Card{}, err
	}
	if len(fields) == 0 {
		return Card{}, refuse("nothing to change: give a title, a body, a priority or a budget")
	}
	return s.change(ctx, editScript, struct {
		ID     string            `json:"id"`
		Fields map[string]string `json:"fields"`
	}{cardID(id), fields})
}

// editedFields checks an edit, and returns the fields of the record that it sets.
func (s *Store) editedFields(ctx context.Context, e Edit) (map[string]string, error) {
	fields := map[string]string{}
	var texts []textField
	if e.Title != nil {
		fields["title"] = oneLine(*e.Title)
		texts = append(texts, required("title", fields["title"], maxLineBytes))
	}
	if e.Body != nil {
		fields["body"] = *e.Body
		texts = append(texts, optional("body", *e.Body, MaxTextBytes))
	}
	if err := checkTexts(texts...); err != nil {
		return nil, err
	}
	if e.Assignee != nil {
		assignee, err := s.assignee(ctx, *e.Assignee)
		if err != nil {
			return nil, err
		}
		fields["assignee"] = assignee.Name
	}
	if e.Priority != nil {
		if err := checkPriority(*e.Priority); err != nil {
			return nil, err
		}
		fields["priority"] = strconv.Itoa(*e.Priority)
	}
	if e.BudgetCost != nil && *e.BudgetCost < 0 || e.BudgetTokens != nil && *e.BudgetTokens < 0 {
		return nil, refuse("the budget is negative: give a positive one")
	}
	if e.BudgetCost != nil {
		fields["budget_usd"] = strconv.FormatInt(int64(*e.BudgetCost), 10)
	}
	if e.BudgetTokens != nil {
		fields["budget_tokens"] = strconv.Itoa(*e.BudgetTokens)
	}
	return fields, nil
}

type linkArgs struct {
	Parent     string `json:"parent"`
	Child      string `json:"id"`
	Remove     bool   `json:"remove"`
	MaxParents int    `json:"max_parents"`
}

// Link makes the child wait for the parent, and returns the child. If that is
// running, the link delays only its later runs.
func (s *Store) Link(ctx context.Context, parent, child string) (Card, error) {
	return s.change(ctx, linkScript, linkArgs{Parent: cardID(parent), Child: cardID(child), MaxParents: maxParents})
}

// Unlink removes a link, and returns the child.
func (s *Store) Unlink(ctx context.Context, parent, child string) (Card, error) {
	return s.change(ctx, linkScript, linkArgs{Parent: cardID(parent), Child: cardID(child), Remove: true})
}

// Comment adds a comment, which the card's later runs see.
func (s *Store) Comment(ctx context.Context, id, author, body string) (Card, error) {
	if err := checkTexts(required("comment", body, maxNoteBytes), required("author", author, maxLineBytes)); err != nil {
		return Card{}, err
	}
	return s.change(ctx, commentScript, struct {
		ID          string `json:"id"`
		Author      string `json:"author"`
		Body        string `json:"body"`
		MaxComments int    `json:"max_comments"`
	}{cardID(id), oneLine(author), body, maxComments})
}

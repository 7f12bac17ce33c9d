package client

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/tmaxmax/go-sse"

	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

// CardRequest is a new card.
type CardRequest struct {
	Title      string           `json:"title"`
	Body       string           `json:"body,omitempty"`
	Board      string           `json:"board,omitempty"`
	Assignee   string           `json:"assignee,omitempty" jsonschema:"The profile that works it."`
	Reviewer   string           `json:"reviewer,omitempty" jsonschema:"The profile that must approve its work."`
	Merge      bool             `json:"merge,omitempty" jsonschema:"Land its commits on its repository's ref before it is done."`
	Parents    []string         `json:"parents,omitempty"`
	Priority   int              `json:"priority,omitempty" jsonschema:"A higher one starts first."`
	Triage     bool             `json:"triage,omitempty" jsonschema:"Hold the card until it is unblocked."`
	Tenant     string           `json:"tenant,omitempty"`
	Workspace  kanban.Workspace `json:"workspace,omitzero"`
	MaxRetries int              `json:"max_retries,omitempty"`
	Deliver    queue.Names      `json:"deliver,omitempty"`
	Author     string           `json:"author,omitempty"`
	Key        string           `json:"key,omitempty" jsonschema:"The same as the Idempotency-Key header."`
	queue.Choices
}

// CardQuery picks cards of one board.
type CardQuery struct {
	Board    string        `json:"board,omitempty"`
	Status   kanban.Status `json:"status,omitempty" jsonschema:"With it, cards stand as in their column. Without it, the oldest is first."`
	Assignee string        `json:"assignee,omitempty"`
	Tenant   string        `json:"tenant,omitempty"`
	Archived bool          `json:"archived,omitempty" jsonschema:"Include archived cards."`
	Page
}

// CardEdit changes the fields that are not nil. A budget of zero is no limit.
type CardEdit struct {
	Title    *string `json:"title,omitempty"`
	Body     *string `json:"body,omitempty"`
	Assignee *string `json:"assignee,omitempty"`
	Priority *int    `json:"priority,omitempty"`

	BudgetCost   *queue.Cost `json:"budget_usd,omitempty" zero:"refused"`
	BudgetTokens *int        `json:"budget_tokens,omitempty" zero:"refused" jsonschema:"For each later run. null clears it."`
}

// CommentRequest is a comment, which a card's next run sees.
type CommentRequest struct {
	Body   string `json:"body"`
	Author string `json:"author,omitempty"`
}

// UnblockRequest may answer the question that a card is blocked on.
type UnblockRequest struct {
	Comment string `json:"comment,omitempty" jsonschema:"Added first, so that the card's next run sees it."`
	Author  string `json:"author,omitempty"`
	Seen
}

// Seen keeps an answer or an approval from reaching a question or work that its sender has not seen.
type Seen struct {
	Runs *int `json:"run_count,omitempty" jsonschema:"The card's, when it was read. If it has had another run since, the request is refused."`
}

// ScheduleRequest says why a card is set aside.
type ScheduleRequest struct {
	Reason string `json:"reason,omitempty"`
}

// CompleteRequest is what a card leaves for its children.
type CompleteRequest struct {
	Summary  string          `json:"summary,omitempty" jsonschema:"What its children get."`
	Result   string          `json:"result,omitempty"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Seen
}

// AttachRequest is a file for a card and its children.
type AttachRequest struct {
	Filename    string `json:"filename"`
	Content     []byte `json:"content_base64,omitempty"`
	ContentType string `json:"content_type,omitempty" jsonschema:"Default: what the name suggests."`
	Executable  bool   `json:"executable,omitempty"`
	Author      string `json:"author,omitempty"`
}

// CardPrompt is the prompt that a card's next run would get.
type CardPrompt struct {
	Prompt string `json:"prompt"`
}

// CreateCard makes a card, which starts as soon as its parents are done.
func (c *Client) CreateCard(ctx context.Context, in CardRequest) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("POST /v1/cards").with(in))
}

// Card returns a card with its comments, attachments and history.
func (c *Client) Card(ctx context.Context, id string) (kanban.Detail, error) {
	return call[kanban.Detail](ctx, c, to("GET /v1/cards/{}", id))
}

// Cards returns a page of cards.
func (c *Client) Cards(ctx context.Context, q CardQuery) (cards []kanban.Card, next string, err error) {
	return callPage[[]kanban.Card](ctx, c, to("GET /v1/cards").where(&q))
}

// CardPrompt returns the prompt that the card's next run would get.
func (c *Client) CardPrompt(ctx context.Context, id string) (CardPrompt, error) {
	return call[CardPrompt](ctx, c, to("GET /v1/cards/{}/prompt", id))
}

// EditCard changes a card.
func (c *Client) EditCard(ctx context.Context, id string, in CardEdit) (kanban.Card, error) {
	patch := Patch[CardEdit]{Fields: fields.Of(&in).Set().Names(), Values: in}
	return call[kanban.Card](ctx, c, to("PATCH /v1/cards/{}", id).with(patch))
}

// CommentOnCard adds a comment.
func (c *Client) CommentOnCard(ctx context.Context, id string, in CommentRequest) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("POST /v1/cards/{}/comments", id).with(in))
}

// BlockCard keeps a card from starting until it is unblocked, and cancels its run.
func (c *Client) BlockCard(ctx context.Context, id string, in kanban.Block) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("POST /v1/cards/{}/block", id).with(in))
}

// ScheduleCard sets a card aside until it is unblocked. It sets no timer.
func (c *Client) ScheduleCard(ctx context.Context, id string, in ScheduleRequest) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("POST /v1/cards/{}/schedule", id).with(in))
}

// UnblockCard lets a card go on that is blocked, scheduled or in triage.
func (c *Client) UnblockCard(ctx context.Context, id string, in UnblockRequest) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("POST /v1/cards/{}/unblock", id).with(in))
}

// CompleteCard approves a card. That makes it done, which releases its children, unless it is to be merged first.
func (c *Client) CompleteCard(ctx context.Context, id string, in CompleteRequest) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("POST /v1/cards/{}/complete", id).with(in))
}

// ArchiveCard takes a card off its board, and cancels its run.
func (c *Client) ArchiveCard(ctx context.Context, id string) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("POST /v1/cards/{}/archive", id))
}

// LinkCards has child wait for parent, and returns the child.
func (c *Client) LinkCards(ctx context.Context, parent, child string) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("PUT /v1/cards/{}/parents/{}", child, parent))
}

// UnlinkCards removes a link, and returns the child.
func (c *Client) UnlinkCards(ctx context.Context, parent, child string) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("DELETE /v1/cards/{}/parents/{}", child, parent))
}

// CardGraph returns a card and those that it is linked with, the nearest first.
func (c *Client) CardGraph(ctx context.Context, id string) (kanban.Graph, error) {
	return call[kanban.Graph](ctx, c, to("GET /v1/cards/{}/graph", id))
}

// BoardGraph returns the cards of a board that wait for their parents, and those that they are linked with.
func (c *Client) BoardGraph(ctx context.Context, name string) (kanban.Graph, error) {
	return call[kanban.Graph](ctx, c, to("GET /v1/boards/{}/graph", name))
}

// Attach gives a file to a card.
func (c *Client) Attach(ctx context.Context, id string, in AttachRequest) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("POST /v1/cards/{}/attachments", id).with(in))
}

// Attachment returns the content of a card's file.
func (c *Client) Attachment(ctx context.Context, id, filename string) (content []byte, err error) {
	err = c.send(ctx, to("GET /v1/cards/{}/attachments/{}", id, filename), func(res *http.Response) (err error) {
		content, err = c.readBody(ctx, res)
		return err
	})
	return content, err
}

// Detach removes a card's file.
func (c *Client) Detach(ctx context.Context, id, filename string) (kanban.Card, error) {
	return call[kanban.Card](ctx, c, to("DELETE /v1/cards/{}/attachments/{}", id, filename))
}

// Boards lists the boards that have cards.
func (c *Client) Boards(ctx context.Context) ([]kanban.Board, error) {
	return call[[]kanban.Board](ctx, c, to("GET /v1/boards"))
}

// Board counts one board's cards.
func (c *Client) Board(ctx context.Context, name string) (kanban.Board, error) {
	return call[kanban.Board](ctx, c, to("GET /v1/boards/{}", name))
}

// WatchBoard returns the events of a board from now on, until ctx ends. Those that
// happen while the connection is down are missed.
func (c *Client) WatchBoard(ctx context.Context, name string) (<-chan kanban.Event, error) {
	events, opened, ended := make(chan kanban.Event), make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(events)
		next := func() request { return to("GET /v1/boards/{}/events", name) }
		ended <- c.stream(ctx, next, sync.OnceFunc(func() { close(opened) }), func(sent sse.Event) error {
			var event kanban.Event
			if err := json.Unmarshal([]byte(sent.Data), &event); err != nil {
				return err
			}
			select {
			case events <- event:
			case <-ctx.Done():
			}
			return nil
		})
	}()
	select {
	case <-opened:
		return events, nil
	case err := <-ended:
		return nil, err
	}
}

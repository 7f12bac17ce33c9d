package fleet

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

// defaultAuthor signs what a request adds to a board, unless it gives a name.
const defaultAuthor = "api"

// CreateCard makes a card. If the key names another, it returns that one with its error.
func (l *Local) CreateCard(ctx context.Context, in client.CardRequest) (card kanban.Card, err error) {
	d, err := l.draftOf(in)
	if err != nil {
		return card, err
	}
	if err := l.checkDraft(ctx, d); err != nil {
		return card, err
	}
	if d.Deliver, err = l.ResolveTargets(ctx, in.Deliver...); err != nil {
		return card, err
	}
	card, err = l.cards.Create(ctx, d)
	if errors.Is(err, kanban.ErrNotFound) {
		return card, invalidf("parents: %w", err)
	}
	if err != nil || d.Key == "" {
		return card, err
	}
	return card, checkRepeat(card.ID, cardRequestOf(card.Title, card.Body, card.Terms), cardRequestOf(d.Title, d.Body, d.Terms))
}

// checkDraft refuses choices that no worker would accept for the draft's assignee.
func (l *Local) checkDraft(ctx context.Context, d kanban.Draft) error {
	if _, err := l.profiles.Get(ctx, d.Assignee); errors.Is(err, profile.ErrNotFound) {
		return invalidf("unknown assignee: %w", err)
	}
	choices := d.Job.Choices()
	choices.Profile = d.Assignee
	// The board refuses a URL, with a better reason than that no such folder exists.
	if !kanban.IsRepoURL(d.Workspace.Path) {
		choices.Cwd = d.Workspace.Path
	}
	return l.CheckChoices(ctx, queue.SourceKanban, choices, queue.Choices{})
}

// draftOf moves the profile and the folder out of the choices, since a card has
// them as its assignee and its workspace.
func (l *Local) draftOf(in client.CardRequest) (kanban.Draft, error) {
	choices, workspace := in.Canonical(), in.Workspace
	assignee := cmp.Or(in.Assignee, choices.Profile)
	switch {
	case choices.Profile != "" && choices.Profile != profile.Canonical(assignee):
		return kanban.Draft{}, invalidf("a card's assignee is its profile: give only one of --assignee and --profile")
	case choices.Cwd != "" && (workspace.Path != "" || workspace.Kind == kanban.Scratch):
		return kanban.Draft{}, invalidf("--cwd and --workspace name two places: drop one")
	case choices.Cwd != "":
		workspace.Kind, workspace.Path = cmp.Or(workspace.Kind, kanban.Dir), choices.Cwd
	}
	choices.Profile, choices.Cwd = "", ""
	d := kanban.Draft{
		Board: cmp.Or(in.Board, l.cfg.Board), Title: in.Title, Body: in.Body, Assignee: assignee, Reviewer: in.Reviewer,
		Priority: in.Priority, Parents: in.Parents, Key: in.Key,
		Terms: kanban.Terms{
			Tenant: in.Tenant, CreatedBy: cmp.Or(in.Author, defaultAuthor), Workspace: workspace,
			MaxRetries: in.MaxRetries, Merge: in.Merge, Job: queue.Job{}.With(choices),
		},
	}
	if in.Triage {
		d.Status = kanban.Triage
	}
	return d, nil
}

// cardRequestOf holds what a repeated request must agree on. A card's assignee, reviewer,
// priority and parents are left out, since they change as a board is worked.
func cardRequestOf(title, body string, terms kanban.Terms) client.CardRequest {
	terms.Workspace.Kind = cmp.Or(terms.Workspace.Kind, kanban.Scratch)
	return client.CardRequest{
		Title: strings.Join(strings.Fields(title), " "), Body: body, Tenant: terms.Tenant, Workspace: terms.Workspace,
		MaxRetries: terms.MaxRetries, Merge: terms.Merge, Deliver: terms.Deliver, Choices: terms.Job.Choices(),
	}
}

// Card returns a card with its comments, attachments and history.
func (l *Local) Card(ctx context.Context, id string) (kanban.Detail, error) {
	return l.cards.Show(ctx, id)
}

// Cards returns a page of cards.
func (l *Local) Cards(ctx context.Context, q client.CardQuery) (cards []kanban.Card, next string, err error) {
	return l.cards.Page(ctx, kanban.Filter{
		Board: cmp.Or(q.Board, l.cfg.Board), Status: q.Status, Assignee: q.Assignee, Tenant: q.Tenant, Archived: q.Archived, Limit: q.Size(),
	}, q.Cursor)
}

// CardPrompt returns the prompt that the card's next run would get.
func (l *Local) CardPrompt(ctx context.Context, id string) (client.CardPrompt, error) {
	job, err := l.cards.Job(ctx, id)
	return client.CardPrompt{Prompt: job.Prompt}, err
}

// EditCard changes a card.
func (l *Local) EditCard(ctx context.Context, id string, in client.CardEdit) (kanban.Card, error) {
	return l.cards.Edit(ctx, id, kanban.Edit(in))
}

// CommentOnCard adds a comment.
func (l *Local) CommentOnCard(ctx context.Context, id string, in client.CommentRequest) (kanban.Card, error) {
	return l.cards.Comment(ctx, id, cmp.Or(in.Author, defaultAuthor), in.Body)
}

// BlockCard keeps a card from starting, and cancels its run.
func (l *Local) BlockCard(ctx context.Context, id string, in kanban.Block) (kanban.Card, error) {
	in.Reason = cmp.Or(in.Reason, "blocked by a person")
	return l.cards.Block(ctx, id, in)
}

// ScheduleCard sets a card aside until it is unblocked.
func (l *Local) ScheduleCard(ctx context.Context, id string, in client.ScheduleRequest) (kanban.Card, error) {
	return l.cards.Schedule(ctx, id, in.Reason)
}

// UnblockCard lets a card go on. The comment comes first, so that the next run sees it.
func (l *Local) UnblockCard(ctx context.Context, id string, in client.UnblockRequest) (kanban.Card, error) {
	card, err := l.cards.Get(ctx, id)
	if err == nil && in.Comment != "" && card.Status.NeedsPerson() {
		_, err = l.CommentOnCard(ctx, card.ID, client.CommentRequest{Body: in.Comment, Author: in.Author})
	}
	if err != nil {
		return card, err
	}
	return l.cards.Unblock(ctx, card.ID)
}

// CompleteCard approves a card.
func (l *Local) CompleteCard(ctx context.Context, id string, in client.CompleteRequest) (kanban.Card, error) {
	return l.handOver(ctx, id, func() (kanban.Card, error) { return l.cards.Complete(ctx, id, kanban.Handoff(in)) })
}

// RequestReview hands a card's work to a reviewer.
func (l *Local) RequestReview(ctx context.Context, id string, in client.ReviewRequest) (kanban.Card, error) {
	request := kanban.ReviewRequest{Handoff: kanban.Handoff{Summary: in.Summary, Metadata: in.Metadata}, Reviewer: in.Reviewer}
	return l.handOver(ctx, id, func() (kanban.Card, error) { return l.cards.RequestReview(ctx, id, request) })
}

// RequestChanges returns a card that is in review to its implementer.
func (l *Local) RequestChanges(ctx context.Context, id string, in kanban.ChangeRequest) (kanban.Card, error) {
	return l.cards.RequestChanges(ctx, id, in)
}

// ReopenCard returns a card that is done or waits for review to its implementer.
func (l *Local) ReopenCard(ctx context.Context, id string, in client.ReopenRequest) (kanban.Card, error) {
	return l.cards.Reopen(ctx, id, in.Reason)
}

// ArchiveCard takes a card off its board.
func (l *Local) ArchiveCard(ctx context.Context, id string) (kanban.Card, error) {
	return l.cards.Archive(ctx, id)
}

// LinkCards has child wait for parent.
func (l *Local) LinkCards(ctx context.Context, parent, child string) (kanban.Card, error) {
	return l.cards.Link(ctx, parent, child)
}

// UnlinkCards removes a link.
func (l *Local) UnlinkCards(ctx context.Context, parent, child string) (kanban.Card, error) {
	return l.cards.Unlink(ctx, parent, child)
}

// Attach gives a file to a card.
func (l *Local) Attach(ctx context.Context, id string, in client.AttachRequest) (kanban.Card, error) {
	file := kanban.File{Name: in.Filename, Content: in.Content, ContentType: in.ContentType, Executable: in.Executable}
	return l.cards.Attach(ctx, id, kanban.Upload{By: cmp.Or(in.Author, defaultAuthor), Files: []kanban.File{file}})
}

// Attachment returns the content of a card's file.
func (l *Local) Attachment(ctx context.Context, id, filename string) ([]byte, error) {
	return l.cards.Content(ctx, id, filename)
}

// Detach removes a card's file.
func (l *Local) Detach(ctx context.Context, id, filename string) (kanban.Card, error) {
	return l.cards.Detach(ctx, id, filename)
}

// Boards lists the boards that have cards.
func (l *Local) Boards(ctx context.Context) ([]kanban.Board, error) { return l.cards.Boards(ctx) }

// Board counts one board's cards.
func (l *Local) Board(ctx context.Context, name string) (kanban.Board, error) {
	return l.cards.Board(ctx, name)
}

// WatchBoard returns the events of a board from now on, until ctx ends.
func (l *Local) WatchBoard(ctx context.Context, name string) (<-chan kanban.Event, error) {
	return l.cards.Watch(ctx, name)
}

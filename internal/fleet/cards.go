package fleet

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

// CreateCard makes a card. If the key names another, it returns that one with its error.
func (l *Local) CreateCard(ctx context.Context, in client.CardRequest) (card kanban.Card, err error) {
	d, err := l.draftOf(ctx, in)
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
	if l.record(ctx, err, "card.create", card.ID) != nil || d.Key == "" {
		return card, err
	}
	return card, checkRepeat(card.ID, cardRequestOf(card.Title, card.Body, card.Terms), cardRequestOf(d.Title, d.Body, d.Terms))
}

// checkDraft refuses choices that no worker would accept for the draft's assignee.
func (l *Local) checkDraft(ctx context.Context, d kanban.Draft) error {
	if err := cmp.Or(l.permitCard(ctx, d.Assignee, d.Terms), permitReviewer(d.Job.Creator, d.Reviewer)); err != nil {
		return err
	}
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
func (l *Local) draftOf(ctx context.Context, in client.CardRequest) (kanban.Draft, error) {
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
	creator := l.creator(ctx)
	d := kanban.Draft{
		Board: cmp.Or(in.Board, l.cfg.Board), Title: in.Title, Body: in.Body, Assignee: assignee, Reviewer: in.Reviewer,
		Priority: in.Priority, Parents: in.Parents, Key: creator.OwnKey(in.Key),
		Terms: kanban.Terms{
			Tenant: in.Tenant, CreatedBy: l.author(ctx, in.Author), Workspace: workspace,
			MaxRetries: in.MaxRetries, Merge: in.Merge, Job: queue.Job{Creator: creator}.With(choices),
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

// changeCard makes a change that whoever asks may make, and records it. change gets the card as it was.
func (l *Local) changeCard(ctx context.Context, action, id string, change func(kanban.Card) (kanban.Card, error), detail ...string) (kanban.Card, error) {
	card, err := l.cards.Get(ctx, id)
	if err != nil {
		return card, err
	}
	if err := l.mayChange(ctx, card.ID, card.Job.Creator, card.Assignee); err != nil {
		return kanban.Card{}, err
	}
	changed, err := change(card)
	return changed, l.record(ctx, err, action, card.ID, detail...)
}

// EditCard changes a card.
func (l *Local) EditCard(ctx context.Context, id string, in client.CardEdit) (kanban.Card, error) {
	return l.changeCard(ctx, "card.edit", id, func(card kanban.Card) (kanban.Card, error) {
		if err := l.permitEdit(ctx, card, in); err != nil {
			return kanban.Card{}, err
		}
		return l.cards.Edit(ctx, card.ID, kanban.Edit(in))
	}, fields.Of(&in).Set().Names()...)
}

// permitEdit judges a new budget, and with a new assignee, all of the card's terms.
func (l *Local) permitEdit(ctx context.Context, card kanban.Card, in client.CardEdit) error {
	assignee, terms := card.Assignee, kanban.Terms{Job: queue.Job{Creator: card.Job.Creator}}
	if in.Assignee != nil && profile.Canonical(*in.Assignee) != assignee {
		assignee, terms = profile.Canonical(*in.Assignee), card.Terms
	}
	terms.Job.Cost, terms.Job.Tokens = *cmp.Or(in.BudgetCost, &terms.Job.Cost), *cmp.Or(in.BudgetTokens, &terms.Job.Tokens)
	return cmp.Or(l.creator(ctx).MayUse(assignee), l.permitCard(ctx, assignee, terms))
}

// CommentOnCard adds a comment.
func (l *Local) CommentOnCard(ctx context.Context, id string, in client.CommentRequest) (kanban.Card, error) {
	return l.changeCard(ctx, "card.comment", id, func(kanban.Card) (kanban.Card, error) {
		return l.cards.Comment(ctx, id, l.author(ctx, in.Author), in.Body)
	})
}

// BlockCard keeps a card from starting, and cancels its run.
func (l *Local) BlockCard(ctx context.Context, id string, in kanban.Block) (kanban.Card, error) {
	in.Reason = cmp.Or(in.Reason, "blocked by a person")
	return l.changeCard(ctx, "card.block", id, func(kanban.Card) (kanban.Card, error) {
		return l.cards.Block(ctx, id, in)
	})
}

// ScheduleCard sets a card aside until it is unblocked.
func (l *Local) ScheduleCard(ctx context.Context, id string, in client.ScheduleRequest) (kanban.Card, error) {
	return l.changeCard(ctx, "card.schedule", id, func(kanban.Card) (kanban.Card, error) {
		return l.cards.Schedule(ctx, id, in.Reason)
	})
}

// UnblockCard lets a card go on. The comment comes first, so that the next run sees it.
func (l *Local) UnblockCard(ctx context.Context, id string, in client.UnblockRequest) (kanban.Card, error) {
	return l.changeCard(ctx, "card.unblock", id, func(card kanban.Card) (kanban.Card, error) {
		if err := checkSeen(card, in.Seen); err != nil {
			return kanban.Card{}, err
		}
		if in.Comment != "" && card.Status.NeedsPerson() {
			if _, err := l.cards.Comment(ctx, card.ID, l.author(ctx, in.Author), in.Comment); err != nil {
				return card, err
			}
		}
		return l.cards.Unblock(ctx, card.ID)
	})
}

// CompleteCard approves a card.
func (l *Local) CompleteCard(ctx context.Context, id string, in client.CompleteRequest) (kanban.Card, error) {
	return l.changeCard(ctx, "card.complete", id, func(before kanban.Card) (kanban.Card, error) {
		if err := checkSeen(before, in.Seen); err != nil {
			return kanban.Card{}, err
		}
		card, err := l.cards.Complete(ctx, id, kanban.Handoff{Summary: in.Summary, Result: in.Result, Metadata: in.Metadata})
		if err == nil {
			l.warnOfWorkPassedOver(ctx, before, card)
		}
		return card, err
	})
}

// RequestReview hands a card's work to a reviewer.
func (l *Local) RequestReview(ctx context.Context, id string, in client.ReviewRequest) (kanban.Card, error) {
	request := kanban.ReviewRequest{Handoff: kanban.Handoff{Summary: in.Summary, Metadata: in.Metadata}, Reviewer: in.Reviewer}
	return l.changeCard(ctx, "card.request_review", id, func(before kanban.Card) (kanban.Card, error) {
		if err := cmp.Or(permitReviewer(l.creator(ctx), in.Reviewer), permitReviewer(before.Job.Creator, in.Reviewer)); err != nil {
			return kanban.Card{}, err
		}
		card, err := l.cards.RequestReview(ctx, id, request)
		if err == nil {
			l.warnOfWorkPassedOver(ctx, before, card)
		}
		return card, err
	})
}

// RequestChanges returns a card that is in review to its implementer.
func (l *Local) RequestChanges(ctx context.Context, id string, in kanban.ChangeRequest) (kanban.Card, error) {
	return l.changeCard(ctx, "card.request_changes", id, func(kanban.Card) (kanban.Card, error) {
		return l.cards.RequestChanges(ctx, id, in)
	})
}

// ReopenCard returns a card that is done or waits for review to its implementer.
func (l *Local) ReopenCard(ctx context.Context, id string, in client.ReopenRequest) (kanban.Card, error) {
	return l.changeCard(ctx, "card.reopen", id, func(kanban.Card) (kanban.Card, error) {
		return l.cards.Reopen(ctx, id, in.Reason)
	})
}

// ArchiveCard takes a card off its board.
func (l *Local) ArchiveCard(ctx context.Context, id string) (kanban.Card, error) {
	return l.changeCard(ctx, "card.archive", id, func(kanban.Card) (kanban.Card, error) {
		return l.cards.Archive(ctx, id)
	})
}

// LinkCards has child wait for parent.
func (l *Local) LinkCards(ctx context.Context, parent, child string) (kanban.Card, error) {
	return l.changeCard(ctx, "card.link", child, func(kanban.Card) (kanban.Card, error) {
		return l.cards.Link(ctx, parent, child)
	}, parent)
}

// UnlinkCards removes a link.
func (l *Local) UnlinkCards(ctx context.Context, parent, child string) (kanban.Card, error) {
	return l.changeCard(ctx, "card.unlink", child, func(kanban.Card) (kanban.Card, error) {
		return l.cards.Unlink(ctx, parent, child)
	}, parent)
}

// Attach gives a file to a card.
func (l *Local) Attach(ctx context.Context, id string, in client.AttachRequest) (kanban.Card, error) {
	file := kanban.File{Name: in.Filename, Content: in.Content, ContentType: in.ContentType, Executable: in.Executable}
	return l.changeCard(ctx, "card.attach", id, func(kanban.Card) (kanban.Card, error) {
		return l.cards.Attach(ctx, id, kanban.Upload{By: l.author(ctx, in.Author), Files: []kanban.File{file}})
	}, in.Filename)
}

// Attachment returns the content of a card's file.
func (l *Local) Attachment(ctx context.Context, id, filename string) ([]byte, error) {
	return l.cards.Content(ctx, id, filename)
}

// Detach removes a card's file.
func (l *Local) Detach(ctx context.Context, id, filename string) (kanban.Card, error) {
	return l.changeCard(ctx, "card.detach", id, func(kanban.Card) (kanban.Card, error) {
		return l.cards.Detach(ctx, id, filename)
	}, filename)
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

// CardGraph returns a card and those that it is linked with.
func (l *Local) CardGraph(ctx context.Context, id string) (kanban.Graph, error) {
	return l.cards.CardGraph(ctx, id)
}

// BoardGraph returns the cards of a board that wait for their parents, and those that they are linked with.
func (l *Local) BoardGraph(ctx context.Context, name string) (kanban.Graph, error) {
	return l.cards.BoardGraph(ctx, name)
}

// checkSeen goes by the count of runs, since only a run brings a new question or new work.
func checkSeen(card kanban.Card, seen client.Seen) error {
	switch {
	case seen.Runs == nil || *seen.Runs == card.Runs:
		return nil
	case card.Status.NeedsPerson():
		return client.Errorf(client.CodeQuestionGone, "%s has gone on since you read it, and now asks: %.500s", card.ID, card.Waiting)
	}
	return client.Errorf(client.CodeQuestionGone, "%s has gone on since you read it, and its status is now %s: read it again", card.ID, card.Status)
}

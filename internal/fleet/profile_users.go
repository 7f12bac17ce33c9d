package fleet

import (
	"context"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/kanban"
)

// tokensAndCardsOf names the tokens, and a card of each board, that still need a profile.
func (l *Local) tokensAndCardsOf(ctx context.Context, name string) (users []string, err error) {
	tokens, err := l.tokens.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range tokens {
		if slices.Contains(t.Profiles, name) {
			users = append(users, "the token "+t.Name)
		}
	}
	boards, err := l.cards.Boards(ctx)
	if err != nil {
		return nil, err
	}
	for _, board := range boards {
		cards, err := l.cards.List(ctx, kanban.Filter{Board: board.Name, Assignee: name})
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(cards, func(c kanban.Card) bool { return c.Status != kanban.Done }); at >= 0 {
			users = append(users, "the card "+cards[at].ID)
		}
	}
	return users, nil
}

// usersOf adds the cron jobs and webhooks to those. Nothing loses the default profile, which is only ever emptied.
func (l *Local) usersOf(ctx context.Context, name string) (users []string, err error) {
	if name == profile.Default {
		return nil, nil
	}
	if users, err = l.tokensAndCardsOf(ctx, name); err != nil {
		return nil, err
	}
	jobs, err := l.jobs.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		if job.Profile == name {
			users = append(users, "the cron job "+job.ID)
		}
	}
	webhooks, err := l.webhooks().List(ctx)
	for _, w := range webhooks {
		if w.Profile == name {
			users = append(users, "the webhook "+w.Name)
		}
	}
	return users, err
}

func nameSome(users []string) string {
	const most = 5
	if len(users) > most {
		return strings.Join(users[:most], ", ") + " and more"
	}
	return strings.Join(users, ", ")
}

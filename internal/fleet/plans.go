package fleet

import (
	"context"
	"slices"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

// SpecifyCard has a model rewrite a card in triage.
func (l *Local) SpecifyCard(ctx context.Context, id string, in client.PlanRequest) (kanban.Card, error) {
	return l.changeCard(ctx, "card.specify", id, func(kanban.Card) (kanban.Card, error) {
		return l.cards.Specify(ctx, id, l.author(ctx, in.Author))
	})
}

// DecomposeCard has a model split a card in triage into new ones.
func (l *Local) DecomposeCard(ctx context.Context, id string, in client.PlanRequest) (kanban.Card, error) {
	return l.changeCard(ctx, "card.decompose", id, func(kanban.Card) (kanban.Card, error) {
		return l.cards.Decompose(ctx, id, l.author(ctx, in.Author))
	})
}

// CreateSwarm makes the cards of a swarm, each under the rules for a card.
func (l *Local) CreateSwarm(ctx context.Context, in client.SwarmRequest) (swarm kanban.Swarm, err error) {
	if in.Profile != "" {
		return swarm, invalidf("each card of a swarm has its own profile: drop --profile, and name them in --worker, --verifier and --synthesizer")
	}
	d, err := l.draftOf(ctx, client.CardRequest{Board: in.Board, Tenant: in.Tenant, Author: in.Author, Choices: in.Choices})
	if err != nil {
		return swarm, err
	}
	workers := slices.Clone(in.Workers)
	for i, w := range workers {
		workers[i].Skills = queue.ParseNames(w.Skills...)
	}
	for _, w := range slices.Concat(workers, []kanban.SwarmWorker{{Profile: in.Verifier}, {Profile: in.Synthesizer}}) {
		card := d
		card.Assignee, card.Job.Skills = w.Profile, slices.Concat(w.Skills, d.Job.Skills)
		if err := l.checkDraft(ctx, card); err != nil {
			return swarm, err
		}
	}
	if d.Deliver, err = l.ResolveTargets(ctx, in.Deliver...); err != nil {
		return swarm, err
	}
	swarm, err = l.cards.CreateSwarm(ctx, kanban.SwarmDraft{
		Board: d.Board, Goal: in.Goal, Workers: workers, Verifier: in.Verifier, Synthesizer: in.Synthesizer,
		Priority: in.Priority, Key: d.Job.OwnKey(in.Key), Terms: d.Terms,
	})
	return swarm, l.record(ctx, err, "card.swarm", swarm.Root)
}

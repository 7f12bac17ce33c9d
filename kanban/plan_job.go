package kanban

import (
	"cmp"
	"context"
	"fmt"

	"github.com/drover-fleet/drover/queue"
)

// Specify has a model rewrite a card in triage as a specification, after which the card may start.
// It returns at once: the model's part is a run of the card, which [Store.Dispatch] starts and
// settles. If that fails, the card is back in triage with the reason.
func (s *Store) Specify(ctx context.Context, id, author string) (Card, error) {
	return s.requestPlan(ctx, id, PhaseSpecify, author)
}

// Decompose is Specify, but the model may instead split the card into a graph of new cards. Those are
// made all at once or not at all. The card waits for them, and then runs to bring their results together.
func (s *Store) Decompose(ctx context.Context, id, author string) (Card, error) {
	return s.requestPlan(ctx, id, PhaseDecompose, author)
}

func (s *Store) requestPlan(ctx context.Context, id string, phase Phase, author string) (Card, error) {
	if err := checkTexts(required("author", author, maxLineBytes)); err != nil {
		return Card{}, err
	}
	if err := s.runs.AllowFeatures(ctx, []string{string(phase)}); err != nil {
		return Card{}, err
	}
	return s.move(ctx, moveArgs{ID: id, Transition: "plan_requested", Phase: phase, Author: oneLine(author)})
}

const specifyInstructions = `You turn a rough card of a Kanban board into a specification for an agent that can ask no one.
Keep every fact and demand of the card, and invent no new ones. Give the goal, the approach, how to tell that it is done, and what is out of scope.
Answer with one JSON object and nothing else: {"title": "a short imperative title", "body": "the specification, in Markdown"}`

const decomposeInstructions = `You decompose a card of a Kanban board into a few tasks, each of which one agent can finish and test alone.
An agent sees only its own task and the results of that task's parents, so each body must hold all that it needs, and how to tell that it is done.
Tasks run at the same time unless one names another as a parent, by its position in the list, from 0. Give each the profile whose description fits it best, or null.
Answer with one JSON object and nothing else: {"fanout": true, "tasks": [{"title": "...", "body": "...", "assignee": "PROFILE", "parents": [0]}]}
If the card is one piece of work, specify it instead: {"fanout": false, "title": "...", "body": "...", "assignee": "PROFILE"}`

// Model names a model on the workers. What it leaves empty is their default.
type Model struct{ Provider, Model string }

// standIn returns the profile for a part of the work that needs none in particular. That is
// the default one, but for a submitter, which may lack it, the given one.
func (t Terms) standIn(profile string) string {
	if t.Job.Submitter == nil {
		return ""
	}
	return profile
}

// planJob is a question to a model with no tools. It is a run so that the model's key stays on the workers.
func (s *Store) planJob(ctx context.Context, p Policy, b *cardContext) (queue.Job, error) {
	system, model := specifyInstructions, p.Specifier
	var lines []string
	if b.Phase == PhaseDecompose {
		system, model = decomposeInstructions, p.Decomposer
		profiles, err := s.rosterFor(ctx, b.Card)
		if err != nil {
			return queue.Job{}, err
		}
		for _, known := range profiles {
			lines = append(lines, fmt.Sprintf("%s: %s", known.Name, shorten(cmp.Or(oneLine(known.Description), "no description"), maxLineBytes)))
		}
	}
	work := b.Job.Choices().Or(b.assignee)
	model = cmp.Or(model, Model{work.Provider, work.Model})

	var text prompt
	text.card(b.Card)
	if b.url != "" {
		text.WriteString("\n\nThe work is done in the git repository " + b.url + ".")
	}
	var files []string
	for _, a := range b.Attachments {
		files = append(files, a.Filename)
	}
	text.section("Attached files, which the agents get", files...)
	text.section("Profiles", lines...)
	b.writeHistory(&text)
	return b.tieToCard(queue.Job{
		Profile: b.standIn(b.Assignee), Prompt: text.bounded(), Provider: model.Provider, Model: model.Model, Toolsets: []string{"none"}, FreshFolder: true, OnlyAsks: true,
		Backend: work.Backend, Image: work.Image, Queue: work.Queue, Timeout: work.Timeout, Budget: work.Budget, SpendsFrom: b.Job.SpendsFrom,
		Options: queue.Options{SystemPrompt: &system, Patience: work.Patience},
	}), nil
}

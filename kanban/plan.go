package kanban

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
)

// maxParts limits the cards that one card is decomposed into.
const maxParts = 50

// plan is a model's answer, in the form that Hermes asks for. Without tasks it is a specification.
type plan struct {
	Title    string `json:"title"`
	Body     string `json:"body"`
	Assignee string `json:"assignee"`
	Tasks    []part `json:"tasks"`
}

type part struct {
	Title    string `json:"title"`
	Body     string `json:"body"`
	Assignee string `json:"assignee"`
	// Parents are positions among the tasks, from 0.
	Parents []int `json:"parents"`
}

// readPlan finds the plan in an answer, which may have a fence or words around it.
func readPlan(answer string) (plan, error) {
	const maxTries = 100
	problem := errors.New(`it has no JSON object with "title", "body" or "tasks"`)
	for range maxTries {
		start := strings.Index(answer, "{")
		if start < 0 {
			break
		}
		var p plan
		decoder := json.NewDecoder(strings.NewReader(answer[start:]))
		err := decoder.Decode(&p)
		if err == nil && (p.Title+p.Body != "" || len(p.Tasks) > 0) {
			return p, nil
		}
		// One task of a plan that is broken must not pass for the whole plan.
		if err != nil && strings.HasPrefix(strings.TrimSpace(answer[start+1:]), `"`) {
			return plan{}, fmt.Errorf("its JSON is not valid: %w", err)
		}
		answer = answer[start+max(1, int(decoder.InputOffset())):]
	}
	return plan{}, problem
}

// order returns the positions of the tasks, each after its parents.
func (p plan) order() (order []int, err error) {
	if len(p.Tasks) > maxParts {
		return nil, fmt.Errorf("it has %d tasks, and the limit is %d", len(p.Tasks), maxParts)
	}
	for i, task := range p.Tasks {
		if slices.ContainsFunc(task.Parents, func(parent int) bool { return parent < 0 || parent >= len(p.Tasks) }) {
			return nil, fmt.Errorf("task %d has the parents %v, and the tasks are numbered from 0 to %d", i, task.Parents, len(p.Tasks)-1)
		}
	}
	open := func(i int) bool { return !slices.Contains(order, i) }
	for len(order) < len(p.Tasks) {
		placed := len(order)
		for i, task := range p.Tasks {
			if open(i) && !slices.ContainsFunc(task.Parents, open) {
				order = append(order, i)
			}
		}
		if len(order) == placed {
			return nil, errors.New("the parents of its tasks form a cycle")
		}
	}
	return order, nil
}

// planArgs is a plan as lua/settle.lua takes it.
type planArgs struct {
	// Fields are set on the card that was planned.
	Fields  map[string]string `json:"fields"`
	Comment string            `json:"comment,omitempty"`
	Parts   *createArgs       `json:"parts,omitempty"`
}

func (a *planArgs) summary() string {
	if a.Parts == nil {
		return "specified it"
	}
	return fmt.Sprintf("decomposed it into %d cards", len(a.Parts.Drafts))
}

// planOf turns the answer of a card's run into changes to the board. An answer that cannot be used is an ErrRefused.
func (s *Store) planOf(ctx context.Context, p Policy, card Card, run queue.Run) (*planArgs, error) {
	answer, err := readPlan(run.Output)
	if err != nil {
		return nil, refuse("%v", err)
	}
	profiles, err := s.rosterFor(ctx, card)
	if err != nil {
		return nil, err
	}
	if card.Phase == PhaseSpecify || len(answer.Tasks) == 0 {
		return s.specified(ctx, card, answer, profiles)
	}
	args := &planArgs{}
	if args.Fields, err = s.reassign(ctx, card, profiles.first(p.Orchestrator, card.Assignee), profiles); err != nil {
		return nil, err
	}
	args.Parts, err = s.partsOf(ctx, p, card, run, answer, profiles)
	return args, err
}

// reassign returns the fields that give a card to a profile. It keeps the repository and the check that it had from its assignee.
func (s *Store) reassign(ctx context.Context, card Card, to profile.Profile, profiles roster) (map[string]string, error) {
	if to.Name == card.Assignee {
		return map[string]string{}, nil
	}
	d := Draft{Terms: card.Terms}
	d.inherit(card, profiles.first(card.Assignee).Choices())
	d.Job = card.jobFor(to, profiles.first(card.Assignee), d.Job)
	fields, err := s.termFields(ctx, d.Terms, "")
	if err == nil {
		fields["assignee"] = to.Name
	}
	return fields, err
}

// roster is the profiles that a plan may give work to.
type roster []profile.Profile

// rosterFor leaves out those of another backend than the card's, since no model may choose where commands run.
// For a submitter's card it also leaves out those that would not allow what its parts take over.
func (s *Store) rosterFor(ctx context.Context, card Card) (roster, error) {
	all, err := s.profiles.List(ctx)
	assignee := roster(all).first(card.Assignee)
	backend := cmp.Or(card.Job.Backend, assignee.Backend)
	part := Draft{Terms: card.Terms}
	part.inherit(card, assignee.Choices())
	part.Job.Secrets = nil
	return slices.DeleteFunc(all, func(p profile.Profile) bool {
		elsewhere := backend != "" && p.Backend != "" && p.Backend != backend
		return p.Name != card.Assignee && (elsewhere || part.PermitFor(p) != nil)
	}), err
}

// first returns the first of the named profiles that exists, or else the default one.
func (r roster) first(names ...string) profile.Profile {
	for _, name := range append(names, profile.Default) {
		at := slices.IndexFunc(r, func(p profile.Profile) bool { return p.Name == profile.Canonical(name) })
		if at >= 0 && strings.TrimSpace(name) != "" {
			return r[at]
		}
	}
	return profile.Profile{Name: profile.Default}
}

func (s *Store) specified(ctx context.Context, card Card, answer plan, profiles roster) (*planArgs, error) {
	title := cmp.Or(oneLine(answer.Title), card.Title)
	if err := checkTexts(required("title", title, maxLineBytes), required("body", answer.Body, MaxTextBytes)); err != nil {
		return nil, err
	}
	// A model chooses the assignee only where no one else has.
	assignee := profiles.first(card.Assignee)
	if card.Phase == PhaseDecompose && card.Assignee == profile.Default {
		assignee = profiles.first(answer.Assignee)
	}
	fields, err := s.reassign(ctx, card, assignee, profiles)
	if err != nil {
		return nil, err
	}
	fields["title"], fields["body"] = title, answer.Body
	// A model may leave out what a person wrote, so those words stay on the card.
	earlier := strings.TrimSpace("Before it was specified, this card read: " + card.Title + "\n" + card.Body)
	return &planArgs{Fields: fields, Comment: shorten(earlier, maxNoteBytes-100)}, nil
}

func (s *Store) partsOf(ctx context.Context, p Policy, root Card, run queue.Run, answer plan, profiles roster) (*createArgs, error) {
	order, err := answer.order()
	if err != nil {
		return nil, refuse("%v", err)
	}
	shared := Draft{Board: root.Board, Priority: root.Priority, Terms: root.Terms, Quota: max(0, cmp.Or(p.MaxCreated, defaultMaxCreated))}
	shared.SignAs(root.ID)
	shared.PartOf, shared.Root = root.ID, cmp.Or(root.Root, root.ID)
	shared.inherit(root, profiles.first(root.Assignee).Choices())
	shared.Job.Branch, shared.Workspace.Branch, shared.Job.OutputSchema = "", "", ""
	if p.HoldParts {
		shared.Status = Blocked
	}
	// The parts share one budget, or else a model could multiply it by splitting the card.
	if shared.Job.SpendsFrom == "" && run.Job.Budget != (queue.Budget{}) {
		shared.Job.SpendsFrom = run.ID
		if err := s.runs.ShareBudgetOf(ctx, run); err != nil {
			return nil, err
		}
	}
	ids, drafts := newIDs(len(order)), make([]Draft, len(order))
	for i, position := range order {
		task := answer.Tasks[position]
		assignee := profiles.first(task.Assignee, p.DefaultAssignee, root.Assignee)
		d := shared
		d.Title, d.Body, d.Assignee = task.Title, task.Body, assignee.Name
		if assignee.Name != root.Assignee {
			d.Job = root.jobFor(assignee, profiles.first(root.Assignee), d.Job)
		}
		for _, parent := range task.Parents {
			d.Parents = append(d.Parents, ids[slices.Index(order, parent)])
		}
		drafts[i] = d
	}
	args, err := s.createArgsOf(ctx, ids, drafts)
	if err != nil {
		return nil, err
	}
	return &args, nil
}

// jobFor takes a job that was made for the card's assignee, and returns it for another profile. That has its own
// model and toolsets, but where an agent has made the card, no toolset that the card lacks.
func (c Card) jobFor(to, assignee profile.Profile, job queue.Job) queue.Job {
	job.Skills, job.Secrets, job.Backend = nil, nil, cmp.Or(job.Backend, assignee.Backend)
	if to.Provider+to.Model != "" {
		job.Provider, job.Model = "", ""
	}
	reachesFurther := slices.ContainsFunc(to.Toolsets, func(name string) bool { return !slices.Contains(job.Toolsets, name) })
	if len(to.Toolsets) > 0 && (c.Root == "" || !reachesFurther) {
		job.Toolsets = to.Toolsets
	}
	return job
}

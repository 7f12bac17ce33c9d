package kanban

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/text/randid"
	"github.com/drover-fleet/drover/queue"
)

// Draft is a card to be made.
type Draft struct {
	Board, Title, Body string
	// Assignee is the profile that works the card. Empty means the default one.
	Assignee string
	// Reviewer, if set, is the profile that must approve the work.
	Reviewer string
	Priority int
	Parents  []string
	// Status may be Triage or Blocked, so that the card waits until it is unblocked.
	Status Status
	// Key makes Create return the card that has it, until that one is archived.
	Key string
	Terms
	// Quota is how many cards may share this one's Root, if it has one.
	Quota int

	// done, if set, makes a card that is done from the start.
	done *Handoff
	// reviewerToolsets limit a reviewer that an agent has named.
	reviewerToolsets []string
}

// Create puts a card on a board, which exists for as long as it has cards.
func (s *Store) Create(ctx context.Context, d Draft) (Card, error) {
	return s.create(ctx, 1, func([]string) []Draft { return []Draft{d} })
}

// create makes that many cards at once, and returns the first. Their drafts may name each other by the ids that they are to have.
func (s *Store) create(ctx context.Context, count int, drafts func(ids []string) []Draft) (Card, error) {
	for {
		ids := newIDs(count)
		args, err := s.createArgsOf(ctx, ids, drafts(ids))
		if err != nil {
			return Card{}, err
		}
		if card, err := s.change(ctx, createScript, args); !errors.Is(err, errIDTaken) {
			return card, err
		}
	}
}

func newIDs(count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = "t_" + randid.Hex(8)
	}
	return ids
}

// createArgs are new cards as lua/new.lua takes them.
type createArgs struct {
	Board    string      `json:"board"`
	Key      string      `json:"key,omitempty"`
	Root     string      `json:"root,omitempty"`
	Quota    int         `json:"quota"`
	MaxCards int         `json:"max_cards"`
	Drafts   []draftArgs `json:"drafts"`
}

type draftArgs struct {
	ID      string            `json:"id"`
	Parents []string          `json:"parents,omitempty"`
	Fields  map[string]string `json:"fields"`
}

// createArgsOf checks drafts, of which each comes after its parents. The board, key and quota of the first count for all.
func (s *Store) createArgsOf(ctx context.Context, ids []string, drafts []Draft) (createArgs, error) {
	first := drafts[0]
	board, err := boardName(first.Board)
	if err != nil {
		return createArgs{}, err
	}
	args := createArgs{Board: board, Key: first.Key, Root: first.Root, Quota: first.Quota, MaxCards: maxCards}
	for i, d := range drafts {
		draft := draftArgs{ID: ids[i]}
		if draft.Fields, err = s.fieldsOf(ctx, d); err != nil {
			return createArgs{}, err
		}
		for _, parent := range d.Parents {
			draft.Parents = append(draft.Parents, cardID(parent))
		}
		args.Drafts = append(args.Drafts, draft)
	}
	return args, nil
}

// fieldsOf checks a draft, and returns the fields of its record.
func (s *Store) fieldsOf(ctx context.Context, d Draft) (map[string]string, error) {
	d.Title, d.Workspace.Kind = oneLine(d.Title), cmp.Or(d.Workspace.Kind, Scratch)
	if err := d.check(); err != nil {
		return nil, err
	}
	assignee, err := s.assignee(ctx, d.Assignee)
	if err != nil {
		return nil, err
	}
	if err := d.checkRepo(assignee.Choices()); err != nil {
		return nil, err
	}
	if d.Reviewer, err = s.reviewer(ctx, d.Reviewer); err != nil {
		return nil, err
	}
	fields, err := s.termFields(ctx, d.Terms, d.Reviewer)
	if err != nil {
		return nil, err
	}
	maps.Copy(fields, map[string]string{
		"title": d.Title, "body": d.Body, "assignee": assignee.Name, "priority": strconv.Itoa(d.Priority),
		"status": string(d.Status), "deliver": strings.Join(d.Deliver, ","), "reviewer_toolsets": strings.Join(d.reviewerToolsets, " "),
	})
	if d.Status != "" {
		fields["reason"] = "waits for someone to unblock it"
	}
	if d.done != nil {
		fields["status"], fields["summary"], fields["metadata"] = string(Done), d.done.Summary, string(d.done.Metadata)
	}
	return fields, nil
}

func (d Draft) check() error {
	switch {
	case d.Status != "" && d.Status != Triage && d.Status != Blocked:
		return refuse("a card cannot start as %.40q: ask for triage or blocked, or for nothing", d.Status)
	case len(d.Parents) > maxParents:
		return refuse("%d parents are over the limit of %d", len(d.Parents), maxParents)
	case slices.ContainsFunc(d.Parents, func(id string) bool { return strings.TrimSpace(id) == "" }):
		return refuse("a parent's id is empty: give the id of a card")
	case d.MaxRetries < 0:
		return refuse("max retries is %d: it must be 1 or more", d.MaxRetries)
	}
	err := checkTexts(
		required("title", d.Title, maxLineBytes), optional("body", d.Body, MaxTextBytes),
		optional("tenant", d.Tenant, maxLineBytes), optional("idempotency key", d.Key, maxLineBytes),
	)
	if err != nil {
		return err
	}
	if err := checkPriority(d.Priority); err != nil {
		return err
	}
	if err := d.Workspace.check(); err != nil {
		return err
	}
	return checkJob(d.Job)
}

// checkJob says why no run could be made with a card's choices.
func checkJob(job queue.Job) error {
	job.Prompt = "stands for the card"
	if err := job.Validate(); err != nil {
		return err
	}
	// A single run may name a consumer's private queue, but a card outlives any consumer.
	if err := queue.CheckQueueName(cmp.Or(job.Queue, Queue)); err != nil {
		return refuse("%v", err)
	}
	return nil
}

// The first release's scheduler would pass over a reviewer and a landing. It cannot work on a store that allows features.
const featureReview, featureMerge = "reviewer", "merge"

// termFields returns the fields of a new card's record that hold its terms and its reviewer, if the store can take them.
func (s *Store) termFields(ctx context.Context, terms Terms, reviewer string) (map[string]string, error) {
	spec, requires, err := terms.encode()
	if err != nil {
		return nil, err
	}
	fields := map[string]string{"spec": spec}
	if terms.MaxRetries > 0 {
		fields["max_retries"] = strconv.Itoa(terms.MaxRetries)
	}
	if reviewer != "" {
		fields["reviewer"], requires = reviewer, append(requires, featureReview)
	}
	if terms.Merge {
		fields["merge"], requires = "1", append(requires, featureMerge)
	}
	return fields, s.runs.AllowFeatures(ctx, requires)
}

// assignee returns a profile that exists.
func (s *Store) assignee(ctx context.Context, name string) (profile.Profile, error) {
	p, err := s.profiles.Get(ctx, name)
	if errors.Is(err, profile.ErrNotFound) {
		err = refuse("unknown assignee: %v", err)
	}
	p.Name = profile.Canonical(name)
	return p, err
}

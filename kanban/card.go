package kanban

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/api/actor"
	"github.com/drover-fleet/drover/internal/store/record"
	"github.com/drover-fleet/drover/internal/store/versioned"
	"github.com/drover-fleet/drover/queue"
)

// DefaultBoard takes a card that names no board.
const DefaultBoard = "default"

// Status is the column that a card is in.
type Status string

// The statuses of a card.
const (
	// Triage, Scheduled and Blocked cards wait for a person to unblock them.
	Triage    Status = "triage"
	Scheduled Status = "scheduled"
	Blocked   Status = "blocked"
	// Todo cards wait for their parents.
	Todo    Status = "todo"
	Ready   Status = "ready"
	Running Status = "running"
	// Review cards wait for their reviewer. While its run goes on they are Running, in PhaseReview.
	Review   Status = "review"
	Done     Status = "done"
	Archived Status = "archived"
)

// Statuses lists every status, in the order of a board's columns.
func Statuses() []Status {
	return []Status{Triage, Scheduled, Todo, Ready, Running, Review, Blocked, Done, Archived}
}

// NeedsPerson reports whether such a card stays as it is until it is unblocked.
func (s Status) NeedsPerson() bool { return s == Triage || s == Scheduled || s == Blocked }

// Card is a piece of work on a board.
type Card struct {
	ID       string   `json:"id"`
	Board    string   `json:"board"`
	Title    string   `json:"title"`
	Body     string   `json:"body"`
	Status   Status   `json:"status"`
	Assignee string   `json:"assignee"`
	Priority int      `json:"priority"`
	Parents  []string `json:"parents"`
	// Waiting says why a card that is not finished makes no progress.
	Waiting   string    `json:"waiting,omitempty"`
	BlockKind BlockKind `json:"block_kind,omitempty"`
	Phase     Phase     `json:"phase,omitempty"`
	// Reviewer is the profile that must approve the work, and ReviewRounds how often it
	// has sent the card back since a person last unblocked it.
	Reviewer     string `json:"reviewer,omitempty"`
	ReviewRounds int    `json:"review_rounds,omitempty"`
	// Feedback is why the card was last sent back to its implementer.
	Feedback string `json:"feedback,omitempty"`
	// Parts are the cards that it was decomposed into. They are among its parents.
	Parts []string `json:"parts,omitempty"`
	Handoff
	// Changes are its work on a repository. Merged says that Commit is the one that the ref got.
	queue.Changes
	Merged bool `json:"merged,omitempty"`
	// Runs counts its runs, and RunID names the latest once that is submitted.
	Runs  int    `json:"run_count"`
	RunID string `json:"run_id,omitempty"`
	// Failures counts the runs that failed since it was last unblocked.
	Failures int `json:"failures"`
	Terms

	CreatedAt   time.Time  `json:"created_at"`
	StartedAt   *time.Time `json:"started_at"`
	CompletedAt *time.Time `json:"completed_at"`

	// open is true from a claim until its run is settled.
	open bool
	// runPhase is the phase in which its latest run was claimed.
	runPhase Phase
	// repo and ref are where its Changes belong.
	repo, ref        string
	reviewerToolsets []string
}

// Terms are what is fixed when a card is made. Only the job's budget can change later.
type Terms struct {
	// Tenant is only a label.
	Tenant string `json:"tenant,omitempty"`
	// CreatedBy is the named token behind the card. Without one it is the card's author, or MadeIn.
	// Job.CreatedBy is what its runs get.
	CreatedBy string `json:"created_by,omitempty"`
	// MadeIn is set on a card that an agent or a plan made. It names that agent's card, or else its run.
	MadeIn    string    `json:"made_in,omitempty"`
	Workspace Workspace `json:"workspace"`
	// MaxRetries, if set, is the number of failed runs that blocks the card.
	MaxRetries int `json:"max_retries,omitempty"`
	// Deliver names the targets that are told when it is blocked or completed.
	Deliver []string `json:"deliver,omitempty"`
	// Root is set on a card that an agent made. It names the card or run that
	// that chain of cards began with.
	Root string `json:"root,omitempty"`
	// PartOf names the card that was decomposed into this one and others.
	PartOf string `json:"part_of,omitempty"`
	// Merge lands the card's commits on its repository's ref before the card is done.
	Merge bool `json:"merge,omitempty"`
	// Job has the choices for its runs, such as model, toolsets and limits.
	Job queue.Job `json:"job,omitzero"`
}

// SignAs notes the card or run whose agent makes this card. The job must have its creator already.
//
// Plumbing: the tools and plans that make cards call it.
func (t *Terms) SignAs(madeIn string) {
	t.MadeIn, t.CreatedBy = madeIn, madeIn
	if actor.IsTokenName(t.Job.CreatedBy) {
		t.CreatedBy = t.Job.CreatedBy
	}
}

// encode returns the terms as the field spec stores them, and the features that they require.
func (t Terms) encode() (spec string, requires []string, err error) {
	job, requires, err := versioned.Encode(t.Job, versioned.Unknown{})
	if err != nil {
		return "", nil, err
	}
	encoded, err := json.Marshal(struct {
		Terms
		Job json.RawMessage `json:"job"`
	}{t, job})
	return string(encoded), requires, err
}

// runKey is the idempotency key of the latest run, as lua/prelude.lua makes it.
func (c Card) runKey() string { return fmt.Sprintf("kanban:%s:%d", c.ID, c.Runs) }

// HeldBy reports whether the run may act for the card. One that a person has
// retried may, while the card is blocked and has had no later run or phase.
func (c Card) HeldBy(run queue.Run) bool {
	return run.Job.Key == c.runKey() && !run.InFollowUp && (c.Status == Running || c.Status == Blocked && !c.open && c.Phase == c.runPhase)
}

// cardOf reads a script's view of a card.
func cardOf(pairs []string) (Card, error) {
	r := record.FromPairs(pairs)
	timeOf := func(field string) *time.Time {
		if t, err := time.Parse(time.RFC3339, r[field]); err == nil {
			return &t
		}
		return nil
	}
	card := Card{
		ID: r["id"], Board: r["board"], Title: r["title"], Body: r["body"], Status: Status(r["status"]),
		Assignee: r["assignee"], Priority: r.Int("priority"), Parents: strings.Fields(r["parents"]),
		Waiting: cmp.Or(r["waiting"], r["reason"]), BlockKind: BlockKind(r["block_kind"]),
		Handoff: Handoff{Summary: r["summary"], Result: r["result"]},
		Runs:    r.Int("number"), RunID: r["run_id"], Failures: r.Int("failures") + r.Int("violations"),
		CreatedAt: *cmp.Or(timeOf("created"), &time.Time{}), StartedAt: timeOf("started"), CompletedAt: timeOf("completed"),
		Phase: Phase(r["phase"]), Reviewer: r["reviewer"], ReviewRounds: r.Int("rounds"), Feedback: r["feedback"], Merged: r["merged"] != "",
		open: r["open"] != "", runPhase: Phase(r["run_phase"]), repo: r["repo"], ref: r["ref"], reviewerToolsets: queue.ParseNames(r["reviewer_toolsets"]),
	}
	if r["parts"] != "" {
		card.Parts = strings.Fields(r["parts"])
	}
	slices.Sort(card.Parents)
	if r["metadata"] != "" {
		card.Metadata = json.RawMessage(r["metadata"])
	}
	err := errors.Join(json.Unmarshal([]byte(r["spec"]), &card.Terms), json.Unmarshal([]byte(cmp.Or(r["changes"], "{}")), &card.Changes))
	if err != nil {
		return Card{}, fmt.Errorf("read %s: %w", card.ID, err)
	}
	edited := card.Job.Choices()
	if cost, err := strconv.ParseInt(r["budget_usd"], 10, 64); err == nil {
		edited.Cost = queue.Cost(cost)
	}
	if r["budget_tokens"] != "" {
		edited.Tokens = r.Int("budget_tokens")
	}
	card.Job = card.Job.With(edited)
	return card, nil
}

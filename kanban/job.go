package kanban

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/store/versioned"
	"github.com/drover-fleet/drover/queue"
)

// Queue is where a card's runs wait, unless its job names another.
const Queue = "kanban"

const instructions = `You work on one card of a Kanban board, so a reply in text does not end your task.
End with kanban_complete: its summary and artifacts are all that later cards get. If you cannot go on, end with kanban_block and say what you need. A person answers in a comment, which the next run sees.
Leave work that is not this card's to a new card (kanban_create).`

// Job returns the job that the card's next run would be given.
func (s *Store) Job(ctx context.Context, id string) (queue.Job, error) {
	card, err := s.get(ctx, id)
	if err != nil {
		return queue.Job{}, err
	}
	return s.job(ctx, Policy{}, card)
}

// tieToCard returns the job with the fields that make it the card's latest run.
func (c Card) tieToCard(job queue.Job) queue.Job {
	job.Key, job.Source, job.SourceID, job.Settle = c.runKey(), queue.SourceKanban, c.ID, true
	job.Queue, job.Creator = cmp.Or(job.Queue, Queue), c.Job.Creator
	return job
}

func (s *Store) job(ctx context.Context, p Policy, card Card) (queue.Job, error) {
	b, err := s.gatherContext(ctx, card)
	if err != nil {
		return queue.Job{}, err
	}
	if card.Phase.Plans() {
		return s.planJob(ctx, p, &b)
	}
	job := card.Job
	job.Profile = card.Assignee
	switch card.Phase {
	case PhaseLand:
		job.NoAgent, job.Prompt = true, fmt.Sprintf("Land card %s: %s", card.ID, card.Title)
	case PhaseReview:
		reviewer, err := s.choicesOf(ctx, cmp.Or(card.Reviewer, card.Assignee))
		if err != nil {
			return queue.Job{}, err
		}
		job = queue.Job{Timezone: job.Timezone, DenyToolsets: job.DenyToolsets}.With(card.reviewChoices(b.assignee, reviewer))
		job.SpendsFrom = card.Job.SpendsFrom
		job = b.forAgent(job, reviewInstructions, "kanban_complete", "kanban_request_changes", "kanban_block")
	default:
		job = b.forAgent(job, instructions, "kanban_complete", "kanban_block")
	}
	switch {
	case b.url != "":
		job = b.inRepo(job)
	case card.Workspace.Kind == Scratch:
		job.Cwd, job.Workspace = "", scratchName(card.ID)
	default:
		job.Cwd = card.Workspace.Path
	}
	job.Setup, job.Variables = b.layout.stage(b.files), card.variables(job)
	job.AskTargets = card.Deliver
	return card.tieToCard(job), nil
}

// forAgent returns the job with the card as its prompt, and with the tools of which one must end it.
func (b *cardContext) forAgent(job queue.Job, instructions string, endWith ...string) queue.Job {
	job.Instructions = strings.TrimSpace(instructions + "\n\n" + job.Instructions)
	job.AddToolsets = append(job.AddToolsets, "kanban")
	job.Prompt, job.EndWith = b.prompt(), endWith
	return job
}

// variables are those of Hermes that scripts read.
func (c Card) variables(job queue.Job) map[string]string {
	variables := map[string]string{
		"HERMES_KANBAN_TASK": c.ID, "HERMES_KANBAN_BOARD": c.Board, "HERMES_KANBAN_RUN_ID": strconv.Itoa(c.Runs),
		"HERMES_KANBAN_WORKSPACE": queue.WorkingFolder, "HERMES_KANBAN_BRANCH": job.Branch, "HERMES_PROFILE": job.Profile, "HERMES_TENANT": c.Tenant,
	}
	if c.Workspace.Kind == Worktree {
		variables["HERMES_KANBAN_WORKSPACE"], variables["HERMES_KANBAN_BRANCH"] = path.Join(job.Cwd, ".worktrees", c.ID), c.branch()
	}
	maps.DeleteFunc(variables, func(_, value string) bool { return value == "" })
	maps.Copy(variables, job.Variables)
	return variables
}

// choicesOf returns none for a profile that was removed. The run's worker then says so.
func (s *Store) choicesOf(ctx context.Context, name string) (queue.Choices, error) {
	p, err := s.profiles.Get(ctx, name)
	if errors.Is(err, profile.ErrNotFound) {
		return queue.Choices{}, nil
	}
	return p.Choices(), err
}

// unknownChoices returns the part of the card's job that only a later version of drover knows.
func (s *Store) unknownChoices(ctx context.Context, id string) (versioned.Unknown, error) {
	spec, err := s.redis.HGet(ctx, prefix+"card:"+id, "spec").Result()
	if err != nil {
		return versioned.Unknown{}, fmt.Errorf("read %s: %w", id, err)
	}
	return versioned.UnknownIn[queue.Job]([]byte(gjson.Get(spec, "job").Raw))
}

package kanban

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools/skills"
)

type createArgs struct {
	Title             string               `json:"title"`
	Assignee          string               `json:"assignee,omitempty" jsonschema:"The profile that works it"`
	Body              string               `json:"body,omitempty" jsonschema:"All that its agent needs to know"`
	Parents           []string             `json:"parents,omitempty"`
	Priority          int                  `json:"priority,omitempty" jsonschema:"Higher starts first"`
	WorkspaceKind     kanban.WorkspaceKind `json:"workspace_kind,omitempty" enum:"scratch,dir,worktree"`
	WorkspacePath     string               `json:"workspace_path,omitempty" jsonschema:"Absolute folder or repository"`
	Skills            []string             `json:"skills,omitempty" jsonschema:"Of the assignee, loaded before its task"`
	IdempotencyKey    string               `json:"idempotency_key,omitempty"`
	Triage            bool                 `json:"triage,omitempty" jsonschema:"Hold it for a person"`
	Board             string               `json:"board,omitempty"`
	Tenant            string               `json:"tenant,omitempty" hidden:"true"`
	MaxRuntimeSeconds int32                `json:"max_runtime_seconds,omitempty" hidden:"true"`
	InitialStatus     string               `json:"initial_status,omitempty" hidden:"true"`
	GoalMode          bool                 `json:"goal_mode,omitempty" jsonschema:"Have a judge keep it going until it is done"`
	GoalMaxTurns      int                  `json:"goal_max_turns,omitempty" hidden:"true"`

	// Project is accepted only to be refused by name.
	Project string `json:"project,omitempty" hidden:"true"`
}

func (c *caller) create(ctx context.Context, args createArgs) (outcome, error) {
	if args.Project != "" {
		return outcome{}, errors.New("project is not supported: say it in the body instead")
	}
	from := kanban.Card{Board: c.Board}
	job, assignee, err := c.jobFor(ctx, args)
	if err == nil && c.own != "" {
		from, err = c.held(ctx)
	}
	if err != nil {
		return outcome{}, err
	}
	job.Queue = from.Job.Queue
	draft := kanban.Draft{
		Board: cmp.Or(args.Board, from.Board), Title: args.Title, Body: args.Body, Assignee: args.Assignee,
		Priority: args.Priority, Parents: args.Parents, Quota: c.MaxCreated,
		// A call that runs again after a takeover finds the card that it made.
		Key: cmp.Or(job.OwnKey(args.IdempotencyKey), fmt.Sprintf("%s/%d/%s/%.200s", c.run.ID, c.run.Retries, c.call.Agent, c.call.ID)),
		Terms: kanban.Terms{
			Tenant: cmp.Or(args.Tenant, from.Tenant), Root: cmp.Or(from.Root, c.madeIn()),
			Deliver: from.Deliver, Job: job, Workspace: kanban.Workspace{Kind: args.WorkspaceKind, Path: args.WorkspacePath},
		},
	}
	draft.SignAs(c.madeIn())
	// Agents that know Hermes ask for a worktree when they mean this repository.
	inRepo := false
	if c.own != "" && args.WorkspacePath == "" && (args.WorkspaceKind == "" || args.WorkspaceKind == kanban.Worktree) {
		if draft, inRepo, err = c.cards.InRepoOf(ctx, from, draft); err != nil {
			return outcome{}, err
		}
	}
	if !inRepo && (args.WorkspaceKind == kanban.Dir || args.WorkspaceKind == kanban.Worktree) {
		draft.Workspace.Path = cmp.Or(args.WorkspacePath, c.run.Job.Cwd)
		if err := c.mayGive(draft.Workspace); err != nil {
			return outcome{}, err
		}
	}
	if err := draft.PermitFor(assignee); err != nil {
		return outcome{}, err
	}
	switch status := kanban.Status(args.InitialStatus); {
	case args.Triage:
		draft.Status = kanban.Triage
	case status != kanban.Running && status != kanban.Ready:
		draft.Status = status
	}
	return outcomeOf(c.cards.Create(ctx, draft))
}

// mayGive refuses a workspace that reaches further than its creator does.
func (c *caller) mayGive(w kanban.Workspace) error {
	mine := c.call.Run
	// A container's worker may mount the folder from its host.
	if onHost := mine.Backend == "local" || mine.Backend == "ssh"; !onHost && w.Path != c.run.Job.Cwd {
		return fmt.Errorf("on the backend %s you may give only the folder that you were given: leave workspace_path out", mine.Backend)
	}
	// Making one runs the repository's hooks.
	if w.Kind == kanban.Worktree && !slices.Contains(mine.Toolsets, "terminal") {
		return errors.New("a worktree needs the toolset terminal, which you lack")
	}
	return nil
}

// madeIn is the same for all the runs of a card.
func (c *caller) madeIn() string { return cmp.Or(c.own, c.run.ID) }

// giveTo returns a profile and the toolsets that it gets, unless it would reach further than the caller. The role names it in errors.
func (c *caller) giveTo(ctx context.Context, role, name string) (profile.Profile, []string, error) {
	p, err := profile.NewStore(c.Runs.Redis()).Get(ctx, name)
	if err != nil {
		return p, nil, fmt.Errorf("%s: %w", role, err)
	}
	if err := c.run.Job.MayUse(p.Name); err != nil {
		return p, nil, err
	}
	mine := c.call.Run
	if p.Backend != "" && p.Backend != mine.Backend {
		return p, nil, fmt.Errorf("%s works on the backend %s, and you may give only %s: choose another %s", p.Name, p.Backend, mine.Backend, role)
	}
	toolsets, err := mine.Give(p.Toolsets)
	if err != nil {
		return p, nil, fmt.Errorf("%s has %w and so cannot give: choose another %s", p.Name, err, role)
	}
	return p, toolsets, nil
}

// jobFor fixes a new card's toolsets, backend and limits, so that neither a later change
// to the profile nor another worker's defaults give it more than its creator has.
func (c *caller) jobFor(ctx context.Context, args createArgs) (queue.Job, profile.Profile, error) {
	preload := args.Skills
	p, toolsets, err := c.giveTo(ctx, "assignee", args.Assignee)
	if err != nil {
		return queue.Job{}, p, err
	}
	mine := c.call.Run
	if len(preload) > 0 && !slices.Contains(mine.Toolsets, "skills") {
		return queue.Job{}, p, errors.New("a card with skills gets the toolset skills, which you lack: say it in the body instead")
	}
	job := queue.Job{Creator: c.run.Job.Creator, Backend: mine.Backend, Skills: preload, Toolsets: toolsets, DenyToolsets: c.run.Job.DenyToolsets}
	job.Timeout = queue.Duration(time.Duration(args.MaxRuntimeSeconds) * time.Second)
	if args.GoalMode {
		job.Goal, job.GoalMaxTurns = true, args.GoalMaxTurns
	}
	inherited, err := c.call.Inherit(ctx)
	if err != nil {
		return queue.Job{}, p, err
	}
	job = job.With(inherited.Bound(job.Choices(), p.Choices()))
	job.SpendsFrom = inherited.SpendsFrom
	if c.Rules == nil {
		return job, p, skills.NewStore(c.Runs.Redis()).Check(ctx, p.Name, preload)
	}
	return job, p, c.Rules.CheckChoices(ctx, queue.SourceKanban, queue.Choices{Profile: p.Name, Skills: preload}, job.Choices())
}

type linkArgs struct {
	ParentID string `json:"parent_id"`
	ChildID  string `json:"child_id"`
	onBoard
}

func (c *caller) link(ctx context.Context, args linkArgs) (outcome, error) {
	if err := c.mayChange(ctx, args.ChildID); err != nil {
		return outcome{}, err
	}
	return outcomeOf(c.cards.Link(ctx, args.ParentID, args.ChildID))
}

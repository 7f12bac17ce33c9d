package hermes

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/internal/hermes/sqlite"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

// These are the limits of drover's board.
const (
	maxTitle    = 500
	maxComment  = 16 << 10
	maxComments = 500
	maxPriority = 1_000_000
)

// defaultGoalTurns is Hermes's.
const defaultGoalTurns = 20

// cardOf returns all of a card but its id, its parents and why it waits.
func (b boardImport) cardOf(row sqlite.Row, n *notes) (card kanban.Detail) {
	id := row.Text("id")
	card.Card = kanban.Card{
		Board: b.name, Title: clipNoting("title", row.Text("title"), maxTitle, n), Body: clipNoting("body", row.Text("body"), kanban.MaxTextBytes, n),
		Status: kanban.Status(row.Text("status")), Assignee: profile.Canonical(row.Text("assignee")),
		Priority:  int(min(max(row.Int("priority"), -maxPriority), maxPriority)),
		CreatedAt: *cmp.Or(timeOf(row, "created_at"), new(time.Unix(0, 0))), StartedAt: timeOf(row, "started_at"),
		Terms: kanban.Terms{
			Tenant: row.Text("tenant"), CreatedBy: row.Text("created_by"), MaxRetries: int(max(0, row.Int("max_retries"))), Workspace: workspaceOf(row, n),
			Job: queue.Job{
				Model: row.Text("model_override"), Skills: config.List(row.Text("skills")),
				Timeout: queue.Duration(time.Duration(max(0, row.Int("max_runtime_seconds"))) * time.Second),
			},
		},
	}
	if card.Status == kanban.Done || card.Status == kanban.Archived {
		card.CompletedAt, card.Result = timeOf(row, "completed_at"), clipNoting("result", row.Text("result"), kanban.MaxTextBytes, n)
	}
	if card.Status == kanban.Done {
		card.CompletedAt = cmp.Or(card.CompletedAt, &card.CreatedAt)
	}
	addRuns(&card, b.runs[id], n)
	comments := b.comments[id]
	if over := len(comments) - maxComments; over > 0 {
		n.add("its first %d comments are left out", over)
		comments = comments[over:]
	}
	for _, c := range comments {
		card.Comments = append(card.Comments, kanban.Comment{
			Author: c.Text("author"), Body: clipNoting("comment", c.Text("body"), maxComment, n), CreatedAt: *cmp.Or(timeOf(c, "created_at"), &card.CreatedAt),
		})
	}
	if row.Int("goal_mode") != 0 {
		card.Job.Goal, card.Job.GoalMaxTurns = true, int(cmp.Or(max(0, row.Int("goal_max_turns")), defaultGoalTurns))
	}
	if len(b.subscriptions[id]) > 0 {
		n.add("its subscribers are no longer notified")
	}
	return card
}

func addRuns(card *kanban.Detail, runs []sqlite.Row, n *notes) {
	for i, run := range runs {
		ended := kanban.EndedRun{
			Number: i + 1, Profile: profile.Canonical(run.Text("profile")), Outcome: cmp.Or(run.Text("outcome"), "reclaimed"),
			Summary: clipNoting("run's summary", run.Text("summary"), kanban.MaxTextBytes, n), Error: clipNoting("run's error", run.Text("error"), maxComment, n),
			StartedAt: timeOf(run, "started_at"), EndedAt: timeOf(run, "ended_at"),
		}
		card.Ended = append(card.Ended, ended)
		if ended.Outcome != "completed" || card.CompletedAt == nil {
			continue
		}
		card.Summary, card.Metadata = ended.Summary, nil
		if metadata := json.RawMessage(run.Text("metadata")); (kanban.Handoff{Metadata: metadata}).Validate() == nil {
			card.Metadata = metadata
		} else {
			n.add("its metadata is left out: it is no JSON object of up to %d KB", kanban.MaxTextBytes>>10)
		}
	}
}

// keepFromStarting makes sure that no imported card starts until a person unblocks it. A card in todo
// needs no change if it waits for a parent, since that parent cannot start either.
func (b boardImport) keepFromStarting(card *kanban.Detail, row sqlite.Row, n *notes) {
	assigned := row.Text("assignee") != "" && b.profiles[card.Assignee]
	if card.Status == kanban.Done || card.Status == kanban.Archived {
		return
	}
	if !b.profiles[card.Assignee] {
		n.add("%.64s is no profile, so it is assigned to %s", card.Assignee, profile.Default)
		card.Assignee = profile.Default
	}
	waits := slices.ContainsFunc(b.links[row.Text("id")], func(link sqlite.Row) bool {
		return !slices.Contains([]string{"", "done", "archived"}, b.rows[link.Text("parent_id")].Text("status"))
	})
	switch {
	case card.Status.NeedsPerson():
		card.Waiting = cmp.Or(row.Text("last_failure_error"), "waits for someone to unblock it")
		if last := len(card.Ended) - 1; last >= 0 {
			card.Waiting = cmp.Or(card.Ended[last].Summary, card.Waiting)
		}
		if kind := kanban.BlockKind(row.Text("block_kind")); slices.Contains(kanban.BlockKinds(), kind) {
			card.BlockKind = kind
		}
	// In Hermes a card with no profile to work it never starts.
	case card.Status != kanban.Todo || !waits || !assigned:
		n.add("it was %.20s, and is parked as scheduled until you unblock it", card.Status)
		card.Waiting = "imported from Hermes: unblock it to let it start"
		card.Status = kanban.Scheduled
	}
}

func workspaceOf(row sqlite.Row, n *notes) kanban.Workspace {
	w := kanban.Workspace{Kind: kanban.WorkspaceKind(row.Text("workspace_kind")), Path: row.Text("workspace_path")}
	switch {
	case w.Kind == kanban.Scratch || w.Kind == "":
		if w.Path != "" && row.Int("completed_at") == 0 {
			n.add("the files in its scratch folder stay in Hermes")
		}
		return kanban.Workspace{Kind: kanban.Scratch}
	case !path.IsAbs(w.Path):
		n.add("its %.20s workspace has no absolute path, so it gets a scratch folder", w.Kind)
		return kanban.Workspace{Kind: kanban.Scratch}
	case w.Kind == kanban.Worktree:
		// Once the tree is made, Hermes has its path in place of the repository's.
		w.Path, w.Branch = strings.TrimSuffix(path.Clean(w.Path), "/.worktrees/"+row.Text("id")), row.Text("branch_name")
	}
	return w
}

// timeOf returns nil for a time that is unset, or past what JSON can hold.
func timeOf(row sqlite.Row, column string) *time.Time {
	if t := time.Unix(row.Int(column), 0).UTC(); t.Unix() > 0 && t.Year() <= 9999 && t.Year() > 0 {
		return &t
	}
	return nil
}

// clipNoting shortens a text to a board's limit, and notes it if that left something out.
func clipNoting(what, text string, most int, n *notes) string {
	if len(text) > most {
		n.add("a %s is cut to %d bytes", what, most)
	}
	return clip.Bytes(text, most, "")
}

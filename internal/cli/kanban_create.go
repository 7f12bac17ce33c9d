package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/host/hostpath"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

type cardFlags struct {
	job       jobFlags
	card      client.CardRequest
	workspace string
}

func (k *kanbanCLI) createCommand() *cobra.Command {
	var f cardFlags
	cmd := &cobra.Command{
		Use:     "create TITLE",
		Aliases: []string{"add"},
		Short:   "Make a card, which starts as soon as its parents are done",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.card.Title = args[0]
			if cmd.Flags().Changed("max-retries") && f.card.MaxRetries < 1 {
				return badInput(errors.New("--max-retries counts the failed runs that block the card, so 1 means no retry"))
			}
			return k.create(cmd.Context(), &f)
		},
	}
	f.job.register(cmd)
	flags, d := cmd.Flags(), &f.card
	flags.StringVar(&d.Body, "body", "", "the `TEXT` of the task; - reads standard input")
	flags.StringVar(&d.Assignee, "assignee", "", "the `PROFILE` that works it")
	flags.StringVar(&d.Reviewer, "reviewer", "", "the `PROFILE` that must approve its work")
	flags.BoolVar(&d.Merge, "merge", false, "land its commits on the repository's ref, checked on top of the latest, before it is done")
	// This is not a slice flag, which would silently drop the empty id that a failed $(...) leaves.
	flags.Func("parent", "wait for the card of this `ID`; may be repeated", func(ids string) error {
		d.Parents = append(d.Parents, strings.Split(ids, ",")...)
		return nil
	})
	flags.IntVar(&d.Priority, "priority", 0, "a higher `N` starts first")
	flags.StringVar(&d.Tenant, "tenant", "", "a `LABEL` to filter by")
	flags.StringVar(&d.Key, "idempotency-key", "", "return the card that has this `KEY`, if there is one")
	flags.StringVar(&f.workspace, "workspace", "", "work in this `PLACE`: scratch (default), dir:PATH or worktree[:REPO]")
	flags.Lookup("branch").Usage = "commit to this `BRANCH` (default drover/ID, and wt/ID for a worktree)"
	flags.IntVar(&d.MaxRetries, "max-retries", 0, "block the card after `N` failed runs")
	flags.StringSliceVar((*[]string)(&d.Deliver), "deliver", nil, "tell this `TARGET` when the card is blocked or done")
	flags.BoolVar(&d.Triage, "triage", false, "keep the card from starting until it is unblocked")
	aliasFlags(cmd, map[string]string{"max-runtime": "timeout"})
	return cmd
}

func (k *kanbanCLI) create(ctx context.Context, f *cardFlags) (err error) {
	in := f.card
	// An assignee is a profile that is named, and so counts for more than the settings.
	f.job.given.Profile = cmp.Or(f.job.given.Profile, in.Assignee)
	if in.Choices, err = k.loadChoices(&f.job, queue.SourceKanban); err != nil {
		return err
	}
	if in.Body, err = k.textOrInput(ctx, in.Body); err != nil {
		return err
	}
	if err := f.readWorkspace(&in); err != nil {
		return badInput(err)
	}
	in.Board, in.Author = k.board(), wiring.UserName()
	return k.open(ctx, func() error {
		// A folder from the settings also gives way to the assignee's repository.
		if in.Cwd != "" && !f.job.has("cwd") && f.workspace == "" {
			if assignee, err := k.fleet.Profile(ctx, cmp.Or(in.Profile, profile.Default)); err == nil && assignee.Repo != "" {
				in.Cwd = ""
			}
		}
		card, err := k.fleet.CreateCard(ctx, in)
		if id, repeated := fleet.Repeated(err); repeated {
			k.warn("%v", err)
			var detail kanban.Detail
			detail, err = k.fleet.Card(ctx, id)
			card = detail.Card
		}
		if err != nil {
			return err
		}
		if card.Status == kanban.Ready || card.Status == kanban.Todo {
			k.warnIfUnscheduled(ctx, k.fleet)
		}
		return k.print(card, card.ID)
	})
}

// readWorkspace reads --workspace, and makes its path absolute. The working folder stands in for a missing path.
func (f *cardFlags) readWorkspace(in *client.CardRequest) error {
	name, path, _ := strings.Cut(f.workspace, ":")
	kind := kanban.WorkspaceKind(strings.ToLower(name))
	switch {
	case kind == kanban.Dir || kind == kanban.Worktree:
		in.Cwd = cmp.Or(in.Cwd, ".")
	case kanban.IsRepoURL(f.workspace):
		return errors.New("a workspace is a folder that the workers already have, and this is a URL: to work in a clone, give it as --repo")
	case path != "" || kind != "" && kind != kanban.Scratch:
		return fmt.Errorf("%.80q is no workspace: use scratch, dir:PATH or worktree[:REPO]", f.workspace)
	}
	// A folder from the settings gives way to the place that --workspace or --repo names.
	if !f.job.has("cwd") && (path != "" || kind == kanban.Scratch || in.Repo != "") {
		in.Cwd = ""
	}
	in.Workspace.Kind, in.Workspace.Path = kind, path
	if kind == kanban.Worktree {
		in.Workspace.Branch, in.Branch = in.Branch, ""
	}
	for _, folder := range []*string{&in.Cwd, &in.Workspace.Path} {
		if *folder != "" && !kanban.IsRepoURL(*folder) {
			*folder = hostpath.Abs(*folder)
		}
	}
	return nil
}

// textOrInput reads standard input for "-".
func (k *kanbanCLI) textOrInput(ctx context.Context, text string) (string, error) {
	if text != "-" {
		return text, nil
	}
	return k.readPrompt(ctx, []string{text})
}

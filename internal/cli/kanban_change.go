package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

func (k *kanbanCLI) linkCommand() *cobra.Command {
	return k.command("link PARENT CHILD", "Have a card wait for another", takes(2, 2), func(ctx context.Context, args []string) error {
		return k.changed(k.fleet.LinkCards(ctx, args[0], args[1]))
	})
}

func (k *kanbanCLI) unlinkCommand() *cobra.Command {
	return k.command("unlink PARENT CHILD", "Remove a link", takes(2, 2), func(ctx context.Context, args []string) error {
		return k.changed(k.fleet.UnlinkCards(ctx, args[0], args[1]))
	})
}

func (k *kanbanCLI) commentCommand() *cobra.Command {
	var author string
	cmd := k.command("comment ID TEXT", "Add a comment, which the card's next run sees", takes(2, math.MaxInt), func(ctx context.Context, args []string) error {
		text, err := k.textOrInput(ctx, strings.Join(args[1:], " "))
		if err != nil {
			return err
		}
		return k.changed(k.fleet.CommentOnCard(ctx, args[0], client.CommentRequest{Body: text, Author: cmp.Or(author, wiring.UserName())}))
	})
	cmd.Flags().StringVar(&author, "author", "", "sign with this `NAME` (default: your user's)")
	return cmd
}

func (k *kanbanCLI) assignCommand() *cobra.Command {
	cmd := k.command("assign ID PROFILE", "Give a card to another profile", takes(2, 2), func(ctx context.Context, args []string) error {
		return k.changed(k.fleet.EditCard(ctx, args[0], client.CardEdit{Assignee: &args[1]}))
	})
	cmd.Aliases = []string{"reassign"}
	return cmd
}

func (k *kanbanCLI) editCommand() *cobra.Command {
	var (
		cmd         *cobra.Command
		title, body string
		priority    int
		budget      queue.Budget
	)
	cmd = k.command("edit ID", "Change a card's title, body, priority or budget", takes(1, 1), func(ctx context.Context, args []string) (err error) {
		if body, err = k.textOrInput(ctx, body); err != nil {
			return err
		}
		return k.changed(k.fleet.EditCard(ctx, args[0], client.CardEdit{
			Title: ifGiven(cmd, "title", &title), Body: ifGiven(cmd, "body", &body), Priority: ifGiven(cmd, "priority", &priority),
			BudgetCost: ifGiven(cmd, "budget-usd", &budget.Cost), BudgetTokens: ifGiven(cmd, "budget-tokens", &budget.Tokens),
		}))
	})
	cmd.Flags().StringVar(&title, "title", "", "the new `TITLE`")
	cmd.Flags().StringVar(&body, "body", "", "the new `TEXT`; - reads standard input")
	cmd.Flags().IntVar(&priority, "priority", 0, "a higher `N` starts first")
	budgetFlags(cmd, &budget, "budget", "fail each later run once it has used")
	allowEmpty(cmd, "budget-usd", "budget-tokens")
	return cmd
}

func ifGiven[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}

func (k *kanbanCLI) blockCommand() *cobra.Command {
	var block kanban.Block
	cmd := k.command("block ID [REASON]", "Stop a card until it is unblocked, and cancel its run", takes(1, math.MaxInt), func(ctx context.Context, args []string) error {
		block.Reason = strings.Join(args[1:], " ")
		if len(args) == 1 {
			block.Reason = "blocked by " + wiring.UserName()
		}
		return k.changed(k.fleet.BlockCard(ctx, args[0], block))
	})
	wordFlag(cmd, &block.Kind, "kind", "the `KIND` of block", kanban.BlockKinds())
	return cmd
}

func (k *kanbanCLI) scheduleCommand() *cobra.Command {
	return k.command("schedule ID [REASON]", "Set a card aside until it is unblocked; this sets no timer", takes(1, math.MaxInt), func(ctx context.Context, args []string) error {
		return k.changed(k.fleet.ScheduleCard(ctx, args[0], client.ScheduleRequest{Reason: strings.Join(args[1:], " ")}))
	})
}

func (k *kanbanCLI) unblockCommand() *cobra.Command {
	var comment string
	cmd := k.command("unblock ID...", "Let a card go on that is blocked, scheduled or in triage", takes(1, math.MaxInt), func(ctx context.Context, ids []string) error {
		return k.changeEach(ctx, ids, func(id string) (kanban.Card, error) {
			return k.fleet.UnblockCard(ctx, id, client.UnblockRequest{Comment: comment, Author: wiring.UserName()})
		})
	})
	cmd.Aliases = []string{"promote"}
	cmd.Flags().StringVar(&comment, "comment", "", "first add this `TEXT`, such as your answer")
	return cmd
}

func (k *kanbanCLI) completeCommand() *cobra.Command {
	var handoff client.CompleteRequest
	var metadata string
	cmd := k.command("complete ID...", "Approve a card yourself, which makes it done or lands it", takes(1, math.MaxInt), func(ctx context.Context, ids []string) (err error) {
		if handoff.Metadata, err = readMetadata(metadata); err != nil {
			return err
		}
		return k.changeEach(ctx, ids, func(id string) (kanban.Card, error) { return k.fleet.CompleteCard(ctx, id, handoff) })
	})
	cmd.Flags().StringVar(&handoff.Summary, "summary", "", "the `TEXT` that its children get")
	cmd.Flags().StringVar(&handoff.Result, "result", "", "the `TEXT` of the result, which also stands in for the summary")
	cmd.Flags().StringVar(&metadata, "metadata", "", "facts for its children, as a `JSON` object")
	return cmd
}

func readMetadata(text string) (json.RawMessage, error) {
	if text != "" && !json.Valid([]byte(text)) {
		return nil, badInput(errors.New(`--metadata is not JSON: give one object, such as {"tests": 12}`))
	}
	return json.RawMessage(text), nil
}

func (k *kanbanCLI) archiveCommand() *cobra.Command {
	return k.command("archive ID...", "Take a card off the board, and cancel its run", takes(1, math.MaxInt), func(ctx context.Context, ids []string) error {
		return k.changeEach(ctx, ids, func(id string) (kanban.Card, error) { return k.fleet.ArchiveCard(ctx, id) })
	})
}

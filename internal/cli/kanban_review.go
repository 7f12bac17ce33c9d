package cli

import (
	"context"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/kanban"
)

func (k *kanbanCLI) requestReviewCommand() *cobra.Command {
	var in client.ReviewRequest
	var metadata string
	cmd := k.command("request-review ID", "Hand a card's work to a reviewer, and cancel its run", takes(1, 1), func(ctx context.Context, args []string) (err error) {
		if in.Metadata, err = readMetadata(metadata); err != nil {
			return err
		}
		return k.changed(k.fleet.RequestReview(ctx, args[0], in))
	})
	cmd.Flags().StringVar(&in.Summary, "summary", "", "the `TEXT` that the reviewer and the card's children get")
	cmd.Flags().StringVar(&metadata, "metadata", "", "facts for them, as a `JSON` object")
	cmd.Flags().StringVar(&in.Reviewer, "reviewer", "", "the `PROFILE` that reviews it (default: its reviewer, or else its assignee)")
	return cmd
}

func (k *kanbanCLI) requestChangesCommand() *cobra.Command {
	return k.command("request-changes ID REASON", "Send a card in review back to its implementer", takes(2, math.MaxInt), func(ctx context.Context, args []string) error {
		reason, err := k.textOrInput(ctx, strings.Join(args[1:], " "))
		if err != nil {
			return err
		}
		return k.changed(k.fleet.RequestChanges(ctx, args[0], kanban.ChangeRequest{Reason: reason}))
	})
}

func (k *kanbanCLI) reopenCommand() *cobra.Command {
	var in client.ReopenRequest
	cmd := k.command("reopen ID...", "Have a card that is done or waits for review worked on again", takes(1, math.MaxInt), func(ctx context.Context, ids []string) error {
		return k.changeEach(ctx, ids, func(id string) (kanban.Card, error) { return k.fleet.ReopenCard(ctx, id, in) })
	})
	cmd.Aliases = []string{"reopen-review"}
	cmd.Flags().StringVar(&in.Reason, "reason", "", "tell its next run this `TEXT`")
	return cmd
}

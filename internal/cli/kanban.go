package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/kanban"
)

// kanbanCLI is what the kanban commands share.
type kanbanCLI struct {
	*app
	boardFlag string
	// fleet is set while a command's action runs.
	fleet *session
}

func (a *app) kanbanCommand() *cobra.Command {
	k := &kanbanCLI{app: a}
	cmd := parent("kanban", "Keep a board of cards that the fleet works",
		k.createCommand(), k.listCommand(), k.watchCommand(), k.showCommand(), k.contextCommand(), k.boardsCommand(),
		k.linkCommand(), k.unlinkCommand(), k.commentCommand(), k.assignCommand(), k.editCommand(),
		k.blockCommand(), k.scheduleCommand(), k.unblockCommand(), k.completeCommand(), k.archiveCommand(),
		k.requestReviewCommand(), k.requestChangesCommand(), k.reopenCommand(), k.specifyCommand(), k.decomposeCommand(), k.swarmCommand(),
		k.attachCommand(), k.attachmentsCommand(), k.detachCommand(),
	)
	cmd.AddCommand(unsupportedKanbanCommands()...)
	cmd.GroupID = groupWork
	cmd.Example = `  plan=$(drover kanban create "Plan the importer")
  drover kanban create "Build the importer" --parent $plan
  drover kanban watch`
	cmd.PersistentFlags().StringVar(&k.boardFlag, "board", "", "the `BOARD` to list, or to make a card on (default: the setting kanban.board)")
	return cmd
}

// command is one whose action needs the store.
func (k *kanbanCLI) command(use, short string, args cobra.PositionalArgs, do func(context.Context, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		return k.open(cmd.Context(), func() error { return do(cmd.Context(), args) })
	}}
}

func (k *kanbanCLI) open(ctx context.Context, do func() error) error {
	return k.withFleet(ctx, wiring.Lasting, func(s *session) error {
		k.fleet = s
		return do()
	})
}

func (k *kanbanCLI) board() string { return cmp.Or(k.boardFlag, k.settings.Kanban.Board) }

func (k *kanbanCLI) listCards(ctx context.Context, query client.CardQuery, limit int) ([]kanban.Card, error) {
	query.Board = k.board()
	return client.Collect(limit, func(page client.Page) ([]kanban.Card, string, error) {
		query.Page = page
		return k.fleet.Cards(ctx, query)
	})
}

// changed prints a card as a change has left it.
func (k *kanbanCLI) changed(card kanban.Card, err error) error {
	if err != nil {
		return err
	}
	return k.print(card, fmt.Sprintf("%s is %s", card.ID, card.Status))
}

// changeEach changes every card that it can, or none if an id is unknown. With
// several, JSON is a list.
func (k *kanbanCLI) changeEach(ctx context.Context, ids []string, change func(id string) (kanban.Card, error)) (failures error) {
	for _, id := range ids {
		if _, err := k.fleet.Card(ctx, id); err != nil {
			return err
		}
	}
	if len(ids) == 1 || !k.json {
		for _, id := range ids {
			failures = errors.Join(failures, k.changed(change(id)))
		}
		return failures
	}
	cards := []kanban.Card{}
	for _, id := range ids {
		card, err := change(id)
		failures = errors.Join(failures, err)
		if err == nil {
			cards = append(cards, card)
		}
	}
	return errors.Join(failures, k.printJSON(cards))
}

// unsupportedKanbanCommands tell users of Hermes's board what to use in place of its other commands.
func unsupportedKanbanCommands() (commands []*cobra.Command) {
	for _, group := range []struct {
		instead string
		names   []string
	}{
		{"give a card --reviewer PROFILE when you make it, or use request-review", []string{"review"}},
		{"give a card --goal when you make it", []string{"goal"}},
		{"give a card --deliver TARGET when you make it", []string{"notify", "notify-subscribe", "notify-list", "notify-unsubscribe"}},
		{"'drover up' or 'drover scheduler' starts cards and looks after the board", []string{"init", "dispatch", "daemon", "claim", "reclaim", "heartbeat", "gc", "repair"}},
	} {
		for _, name := range group.names {
			commands = append(commands, &cobra.Command{Use: name, Hidden: true, DisableFlagParsing: true, RunE: func(*cobra.Command, []string) error {
				return badInput(fmt.Errorf("kanban %s is not supported: %s", name, group.instead))
			}})
		}
	}
	return commands
}

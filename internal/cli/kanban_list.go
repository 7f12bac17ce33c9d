package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/kanban"
)

func (k *kanbanCLI) listCommand() *cobra.Command {
	var filter client.CardQuery
	var table bool
	cmd := k.command("list", "Draw the board, or list cards", takes(0, 0), func(ctx context.Context, _ []string) error {
		if err := checkLimit(filter.Limit); err != nil {
			return err
		}
		if width, height, ok := k.screen(); ok && !table && filter == (client.CardQuery{}) {
			picture, err := k.draw(ctx, width, height)
			fmt.Fprint(k.stdout, picture)
			k.nameOtherBoards(ctx, filter)
			return err
		}
		cards, err := k.listByColumn(ctx, filter)
		if err != nil {
			return err
		}
		rows := [][]string{{"ID", "STATUS", "ASSIGNEE", "PRIORITY", "TITLE", "WHY"}}
		for _, card := range cards {
			rows = append(rows, []string{
				card.ID, string(card.Status), card.Assignee, strconv.Itoa(card.Priority), display.OneLine(card.Title, 50), display.OneLine(card.Waiting, 80),
			})
		}
		if len(cards) == 0 || filter.Status != "" {
			defer k.nameOtherBoards(ctx, filter)
		}
		return k.printTable(cards, rows, "No cards on the board "+k.board()+".")
	})
	cmd.Aliases = []string{"ls"}
	wordFlag(cmd, &filter.Status, "status", "only cards of this `STATUS`", kanban.Statuses())
	cmd.Flags().StringVar(&filter.Assignee, "assignee", "", "only cards of this `PROFILE`")
	cmd.Flags().StringVar(&filter.Tenant, "tenant", "", "only cards with this `LABEL`")
	cmd.Flags().BoolVar(&filter.Archived, "archived", false, "include archived cards")
	cmd.Flags().IntVar(&filter.Limit, "limit", 0, "at most `N` cards")
	cmd.Flags().BoolVar(&table, "table", false, "one line for each card, as with a filter or outside a terminal")
	return cmd
}

// nameOtherBoards says where else the filter finds cards, unless the user has chosen the board. It is only a hint, so errors are ignored.
func (k *kanbanCLI) nameOtherBoards(ctx context.Context, filter client.CardQuery) {
	if k.boardFlag != "" {
		return
	}
	const mostNamed = 10
	boards, _ := k.fleet.Boards(ctx)
	var others []string
	for _, board := range boards {
		if strings.EqualFold(board.Name, k.board()) || len(others) == mostNamed {
			continue
		}
		filter.Board, filter.Page = board.Name, client.Page{Limit: 1}
		if cards, _, _ := k.fleet.Cards(ctx, filter); len(cards) > 0 {
			others = append(others, board.Name)
		}
	}
	if others != nil {
		what := strings.TrimSpace(string(filter.Status) + " cards")
		fmt.Fprintf(k.stderr, "There are %s on other boards: %s. Add --board %s to see them.\n", what, strings.Join(others, ", "), others[0])
	}
}

// listByColumn returns the cards in the board's order: by status, and within one as they would start.
func (k *kanbanCLI) listByColumn(ctx context.Context, filter client.CardQuery) ([]kanban.Card, error) {
	if filter.Status != "" {
		return k.listCards(ctx, filter, filter.Limit)
	}
	cards, listed := []kanban.Card{}, map[string]bool{}
	for _, status := range kanban.Statuses() {
		if status == kanban.Archived && !filter.Archived {
			continue
		}
		filter.Status = status
		column, err := k.listCards(ctx, filter, filter.Limit)
		if err != nil {
			return nil, err
		}
		for _, card := range column {
			// A card that has just moved may be in two columns.
			if !listed[card.ID] {
				listed[card.ID] = true
				cards = append(cards, card)
			}
		}
		if filter.Limit > 0 && len(cards) >= filter.Limit {
			return cards[:filter.Limit], nil
		}
	}
	return cards, nil
}

func (k *kanbanCLI) boardsCommand() *cobra.Command {
	return k.command("boards [list]", "List the boards, and count their cards", cobra.ArbitraryArgs, func(ctx context.Context, args []string) error {
		if len(args) > 0 && args[0] != "list" {
			return badInput(fmt.Errorf("boards %.40s is not supported: a board exists while it has cards; choose one with --board or the setting kanban.board", args[0]))
		}
		boards, err := k.fleet.Boards(ctx)
		if err != nil {
			return err
		}
		rows := make([][]string, 1+len(boards))
		rows[0] = []string{"BOARD"}
		for i, board := range boards {
			rows[1+i] = []string{board.Name}
		}
		for _, status := range kanban.Statuses() {
			rows[0] = append(rows[0], strings.ToUpper(string(status)))
			for i, board := range boards {
				rows[1+i] = append(rows[1+i], strconv.Itoa(board.Counts[status]))
			}
		}
		return k.printTable(boards, rows, "No board has cards.")
	})
}

func (k *kanbanCLI) watchCommand() *cobra.Command {
	cmd := k.command("watch", "Keep the board on the screen; outside a terminal, print its events", takes(0, 0), func(ctx context.Context, _ []string) error {
		watching, stop := context.WithCancel(ctx)
		defer stop()
		events, err := k.fleet.WatchBoard(watching, k.board())
		if err != nil {
			return err
		}
		if _, _, ok := k.screen(); ok {
			return k.keepDrawn(ctx, events)
		}
		fmt.Fprintf(k.stderr, "Watching the board %s.\n", k.board())
		for e := range events {
			if k.json {
				err = k.printJSONLine(e)
			} else {
				err = k.print(e, fmt.Sprintf("%s  %s  %-9s  %s", e.CreatedAt.Local().Format(time.TimeOnly), e.Card, e.Status, describeEvent(e)))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	cmd.Aliases = []string{"tail"}
	return cmd
}

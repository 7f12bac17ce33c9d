package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/kanban"
)

// planRequest is the operation behind specify or decompose.
type planRequest func(fleet.Cards, context.Context, string, client.PlanRequest) (kanban.Card, error)

type planFlags struct {
	all, detach    bool
	tenant, author string
}

func (k *kanbanCLI) specifyCommand() *cobra.Command {
	return k.planCommand("specify", "Have a model rewrite a card in triage as a specification, and let it start", fleet.Cards.SpecifyCard)
}

func (k *kanbanCLI) decomposeCommand() *cobra.Command {
	return k.planCommand("decompose", "Have a model split a card in triage into cards that it then waits for", fleet.Cards.DecomposeCard)
}

func (k *kanbanCLI) planCommand(name, short string, request planRequest) *cobra.Command {
	var f planFlags
	cmd := k.command(name+" [ID]", short, takes(0, 1), func(ctx context.Context, ids []string) error {
		switch {
		case f.all == (len(ids) == 1):
			return badInput(errors.New("give either a card's id or --all"))
		case f.tenant != "" && !f.all:
			return badInput(errors.New("--tenant chooses among the cards of --all: drop it, or the id"))
		}
		return k.plan(ctx, f, ids, request)
	})
	cmd.Flags().BoolVar(&f.all, "all", false, "take every card of the board that is in triage")
	cmd.Flags().StringVar(&f.tenant, "tenant", "", "with --all, only cards with this `LABEL`")
	cmd.Flags().StringVar(&f.author, "author", "", "sign with this `NAME` (default: your user's)")
	cmd.Flags().BoolVar(&f.detach, "detach", false, "return at once, and do not wait for the model")
	return cmd
}

// plan asks for every card before it waits for one, so that their runs go on side by side. With --all, JSON is a list.
func (k *kanbanCLI) plan(ctx context.Context, f planFlags, ids []string, request planRequest) (failures error) {
	if f.all {
		inTriage, err := k.listCards(ctx, client.CardQuery{Status: kanban.Triage, Tenant: f.tenant}, 0)
		if err != nil {
			return err
		}
		for _, card := range inTriage {
			ids = append(ids, card.ID)
		}
	}
	cards := []kanban.Card{}
	for _, id := range ids {
		card, err := request(k.fleet, ctx, id, client.PlanRequest{Author: cmp.Or(f.author, wiring.UserName())})
		failures = errors.Join(failures, err)
		if err == nil {
			cards = append(cards, card)
		}
	}
	if len(cards) == 0 && !f.all {
		return failures
	}
	if len(cards) > 0 {
		k.warnIfUnscheduled(ctx, k.fleet)
	}
	var lines []string
	for i, asked := range cards {
		line := asked.ID + " waits for a model"
		if !f.detach {
			detail, err := k.awaitPlan(ctx, asked.ID)
			if err != nil {
				return err
			}
			cards[i] = detail.Card
			line, err = describePlan(asked, detail)
			failures = errors.Join(failures, err)
		}
		lines = append(lines, line)
	}
	text := cmp.Or(strings.Join(lines, "\n"), "No card is in triage.")
	if f.all {
		return errors.Join(failures, k.print(cards, text))
	}
	return errors.Join(failures, k.print(cards[0], text))
}

// awaitPlan only watches. The plan is made and applied whether or not anyone waits.
func (k *kanbanCLI) awaitPlan(ctx context.Context, id string) (kanban.Detail, error) {
	const pause = 200 * time.Millisecond
	for told := ""; ; {
		detail, err := k.fleet.Card(ctx, id)
		if err != nil || !detail.Phase.Plans() {
			return detail, err
		}
		if strings.Contains(detail.Waiting, "waits for") && detail.Waiting != told {
			told = detail.Waiting
			fmt.Fprintf(k.stderr, "%s %s\n", id, display.Printable(told))
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return detail, err
		}
	}
}

// describePlan says what became of a request. The card may have gone on since, so its runs tell.
func describePlan(asked kanban.Card, now kanban.Detail) (string, error) {
	first := asked.Runs + 1
	if asked.Status == kanban.Running {
		first = asked.Runs
	}
	for _, run := range now.Ended {
		switch {
		case run.Number < first || run.Outcome != "planned":
		case len(now.Parts) > 0:
			return fmt.Sprintf("%s is decomposed into %s", now.ID, strings.Join(now.Parts, " ")), nil
		default:
			return fmt.Sprintf("%s is specified: %s", now.ID, now.Title), nil
		}
	}
	return fmt.Sprintf("%s is %s", now.ID, now.Status), fmt.Errorf("%s got no plan: %s", now.ID, cmp.Or(now.Waiting, "someone moved it meanwhile"))
}

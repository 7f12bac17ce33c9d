package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

func (k *kanbanCLI) swarmCommand() *cobra.Command {
	var f cardFlags
	var in client.SwarmRequest
	cmd := &cobra.Command{
		Use:   "swarm GOAL",
		Short: "Make cards for workers side by side, then a verifier, then a synthesizer",
		Example: `  drover kanban swarm "Choose a queue" --worker researcher:Kafka --worker researcher:NATS \
    --verifier reviewer --synthesizer writer`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.Goal = args[0]
			return k.swarm(cmd.Context(), &f, in)
		},
	}
	f.job.register(cmd)
	flags := cmd.Flags()
	flags.Func("worker", "add a worker, as `PROFILE:TITLE[:SKILL,SKILL]`; may be repeated", func(text string) error {
		name, rest, _ := strings.Cut(text, ":")
		title, skills := rest, ""
		// A colon that a space follows is part of the title.
		if at := strings.LastIndexByte(rest, ':'); at >= 0 && !strings.HasPrefix(rest[at:], ": ") {
			title, skills = rest[:at], rest[at+1:]
		}
		in.Workers = append(in.Workers, kanban.SwarmWorker{Profile: name, Title: title, Skills: queue.ParseNames(skills)})
		return nil
	})
	flags.Func("workers", "add a worker on the whole goal for each of these `PROFILES`, with commas", func(text string) error {
		for _, name := range queue.ParseNames(text) {
			in.Workers = append(in.Workers, kanban.SwarmWorker{Profile: name})
		}
		return nil
	})
	flags.StringVar(&in.Verifier, "verifier", "", "the `PROFILE` that checks the workers' results")
	flags.StringVar(&in.Synthesizer, "synthesizer", "", "the `PROFILE` that brings them together")
	flags.IntVar(&in.Priority, "priority", 0, "a higher `N` starts first")
	flags.StringVar(&in.Tenant, "tenant", "", "a `LABEL` to filter by")
	flags.StringVar(&in.Key, "idempotency-key", "", "return the swarm that has this `KEY`, if there is one")
	flags.StringSliceVar((*[]string)(&in.Deliver), "deliver", nil, "tell this `TARGET` when the synthesizer's card is blocked or done")
	return cmd
}

func (k *kanbanCLI) swarm(ctx context.Context, f *cardFlags, in client.SwarmRequest) (err error) {
	var card client.CardRequest
	// Each card has a profile that is named, which counts for more than the settings.
	given := f.job.given.Profile
	f.job.given.Profile = cmp.Or(given, in.Verifier)
	if card.Choices, err = k.loadChoices(&f.job, queue.SourceKanban); err != nil {
		return err
	}
	card.Profile = given
	if in.Goal, err = k.textOrInput(ctx, in.Goal); err != nil {
		return err
	}
	if err := f.readWorkspace(&card); err != nil {
		return badInput(err)
	}
	in.Choices, in.Board, in.Author = card.Choices, k.board(), wiring.UserName()
	return k.open(ctx, func() error {
		swarm, err := k.fleet.CreateSwarm(ctx, in)
		if err != nil {
			return err
		}
		k.warnIfUnscheduled(ctx, k.fleet)
		return k.print(swarm, fmt.Sprintf("Root:        %s\nWorkers:     %s\nVerifier:    %s\nSynthesizer: %s",
			swarm.Root, strings.Join(swarm.Workers, " "), swarm.Verifier, swarm.Synthesizer))
	})
}

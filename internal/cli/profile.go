package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
)

func (a *app) profileCommand() *cobra.Command {
	list := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the profiles",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withFleet(cmd.Context(), wiring.AnyStore, func(s *session) error {
				all, err := s.Profiles(cmd.Context())
				if err != nil {
					return err
				}
				return a.printTable(all, profilesTable(all), "No profiles.")
			})
		},
	}
	show := a.aboutProfile("show", "Show a profile", wiring.AnyStore, a.showProfile)
	remove := a.aboutProfile("remove", "Remove a profile, with its memory and skills", wiring.Lasting, a.removeProfile)
	remove.Aliases = []string{"rm", "delete"}

	cmd := parent("profile", "Keep named defaults for jobs: model, instructions, toolsets and backend",
		list, show, a.profileCreateCommand(), a.profileSetCommand(), remove)
	cmd.GroupID, cmd.Aliases = groupWork, []string{"profiles"}
	cmd.Example = `  drover profile create reviewer --toolsets file --instructions "Review. Change nothing."
  drover run --profile reviewer "Look over internal/"`
	return cmd
}

// aboutProfile is a command whose one argument is a profile's name.
func (a *app) aboutProfile(verb, short string, need wiring.StoreNeed, do func(context.Context, *session, string) error) *cobra.Command {
	return &cobra.Command{
		Use:   verb + " NAME",
		Short: short,
		Args:  takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// An unset variable in a script must not stand for the default profile.
			if strings.TrimSpace(args[0]) == "" {
				return badInput(errors.New("the profile's name is empty: 'drover profile list' shows the names"))
			}
			return a.withFleet(cmd.Context(), need, func(s *session) error { return do(cmd.Context(), s, args[0]) })
		},
	}
}

func (a *app) profileCreateCommand() *cobra.Command {
	var flags profileFlags
	cmd := a.aboutProfile("create", "Create a profile", wiring.Lasting, func(ctx context.Context, s *session, name string) error {
		patch, err := a.profilePatch(&flags)
		if err != nil {
			return err
		}
		patch.Values.Name = name
		p, err := s.CreateProfile(ctx, patch.Values)
		if err != nil {
			return err
		}
		return a.print(p, p.Name+" created")
	})
	flags.register(cmd)
	return cmd
}

func (a *app) profileSetCommand() *cobra.Command {
	var flags profileFlags
	cmd := a.aboutProfile("set", "Change a profile; an empty value clears a field", wiring.Lasting, func(ctx context.Context, s *session, name string) error {
		patch, err := a.profilePatch(&flags)
		if err != nil {
			return err
		}
		p, err := s.EditProfile(ctx, name, patch)
		if err != nil {
			return err
		}
		return a.print(p, p.Name+" changed")
	})
	cmd.Aliases = []string{"edit"}
	flags.register(cmd)
	flags.job.allowClearing(cmd)
	return cmd
}

func (a *app) showProfile(ctx context.Context, s *session, name string) error {
	p, err := s.Profile(ctx, name)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(p)
	}
	a.printFields(append([][2]string{
		{"Profile", p.Name},
		{"Description", p.Description},
		{"Provider", p.Provider},
		{"Model", p.Model},
		{"Toolsets", strings.Join(p.Toolsets, ", ")},
		{"Backend", p.Backend},
		{"Image", p.Image},
		{"Budget", describeBudget(p.Budget)},
		{"Grants", strings.Join(p.Grants, ", ")},
		{"Instructions", p.Instructions},
	}, optionFields(p.Options)...))
	return nil
}

func (a *app) removeProfile(ctx context.Context, s *session, name string) error {
	p, err := s.RemoveProfile(ctx, name)
	if err != nil {
		return err
	}
	if p.Name == profile.Default {
		return a.print(p, p.Name+" emptied")
	}
	return a.print(p, p.Name+" removed")
}

func profilesTable(all []profile.Profile) [][]string {
	rows := [][]string{{"NAME", "MODEL", "TOOLSETS", "BACKEND", "DESCRIPTION"}}
	for _, p := range all {
		row := []string{p.Name}
		for _, cell := range []string{p.Provider + " " + p.Model, strings.Join(p.Toolsets, ","), p.Backend, p.Description} {
			row = append(row, cmp.Or(display.OneLine(cell, 50), "-"))
		}
		rows = append(rows, row)
	}
	return rows
}

// withOwner opens a session for a command about what a profile owns, and gives it the profile's own name.
func (a *app) withOwner(ctx context.Context, need wiring.StoreNeed, name string, do func(s *session, owner string) error) error {
	return a.withFleet(ctx, need, func(s *session) error { return do(s, profile.Canonical(name)) })
}

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/text/duration"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
)

func (a *app) tokensCommand() *cobra.Command {
	cmd := parent("tokens", "Create, list and revoke named API tokens", a.tokensCreateCommand(), a.tokensListCommand(), a.tokensRevokeCommand(), a.whoamiCommand())
	cmd.GroupID, cmd.Aliases = groupFleet, []string{"token"}
	return cmd
}

func (a *app) tokensCreateCommand() *cobra.Command {
	var in client.TokenRequest
	var role string
	cmd := &cobra.Command{
		Use:   "create NAME --role ROLE",
		Short: "Create a token, and print it this once",
		Long: `Create a token, and print it this once. Its holder sets DROVER_API_TOKEN to it, and
DROVER_URL to the server's address.

A viewer reads the whole fleet. A submitter also starts and manages its own work,
with no more than its profiles allow. An admin may do everything.`,
		Example: `  drover tokens create alice --role submitter --profile coder --expires 90d
  drover tokens create wallboard --role viewer`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.Name, in.Role = args[0], client.TokenRole(role)
			return a.withFleet(cmd.Context(), wiring.Lasting, func(s *session) error {
				made, err := s.CreateToken(cmd.Context(), in)
				if err != nil {
					return err
				}
				return a.print(made, made.Secret)
			})
		},
	}
	wordFlag(cmd, &role, "role", "the token's `ROLE`", []string{string(client.Viewer), string(client.Submitter), string(client.Admin)})
	cmd.Flags().Func("profile", "let a submitter use only the profile of this `NAME`; may be repeated (default: any)", func(text string) error {
		// An unset variable in a script must not give a token every profile.
		names := queue.ParseNames(text)
		if len(names) == 0 {
			return errors.New("it takes the name of a profile")
		}
		in.Profiles = append(in.Profiles, names...)
		return nil
	})
	cmd.Flags().Func("expires", "end the token after this `TIME`, such as 12h or 90d (default: never)", func(text string) error {
		life, err := duration.Parse(text)
		if err == nil && life <= 0 {
			err = errors.New("it takes a time above zero")
		}
		in.Expires = queue.Duration(life)
		return err
	})
	return cmd
}

func (a *app) tokensListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the named tokens",
		Args:  takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withFleet(cmd.Context(), wiring.AnyStore, func(s *session) error {
				tokens, err := s.Tokens(cmd.Context())
				if err != nil {
					return err
				}
				return a.printTable(tokens, tokensTable(tokens), "No named tokens.")
			})
		},
	}
}

func tokensTable(tokens []client.Token) [][]string {
	rows := [][]string{{"NAME", "ROLE", "PROFILES", "EXPIRES", "CREATED", "BY"}}
	for _, t := range tokens {
		profiles, expires := "-", "never"
		if t.Role == client.Submitter {
			profiles = cmp.Or(strings.Join(t.Profiles, ","), "any")
		}
		if t.Expired() {
			expires = "expired"
		} else if t.ExpiresAt != nil {
			expires = display.Time(t.ExpiresAt)
		}
		rows = append(rows, []string{t.Name, string(t.Role), profiles, expires, display.Ago(t.CreatedAt), t.CreatedBy})
	}
	return rows
}

func (a *app) tokensRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NAME",
		Short: "Revoke a token, and end its sign-ins and streams",
		Long: `Revoke a token, and end its sign-ins and streams. Its runs, cron jobs and cards go
on, and a new token of the same name manages them.`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withFleet(cmd.Context(), wiring.Lasting, func(s *session) error {
				revoked, err := s.RevokeToken(cmd.Context(), args[0])
				if err != nil {
					return err
				}
				return a.print(revoked, revoked.Name+" revoked")
			})
		},
	}
}

func (a *app) whoamiCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "whoami",
		Short: "Show the name and the role that the fleet knows you by",
		Args:  takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withFleet(cmd.Context(), wiring.AnyStore, func(s *session) error {
				me, err := s.Identity(cmd.Context())
				if err != nil {
					return err
				}
				text := fmt.Sprintf("%s, with the role %s", me.Name, me.Role)
				if len(me.Profiles) > 0 {
					text += " and the profiles " + strings.Join(me.Profiles, ", ")
				}
				return a.print(me, text)
			})
		},
	}
}

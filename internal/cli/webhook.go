package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/webhookenv"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/text/textfile"
	"github.com/drover-fleet/drover/internal/webhook"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
)

func (a *app) webhookCommand() *cobra.Command {
	cmd := parent("webhook", "Start runs from GitHub, GitLab, Gitea and other senders",
		a.webhookSubscribeCommand(), a.webhookListCommand(), a.webhookRemoveCommand(), a.webhookTestCommand())
	cmd.GroupID, cmd.Aliases = groupWork, []string{"webhooks"}
	cmd.Example = `  drover webhook subscribe triage --events issues --filter action=opened \
    --prompt "Suggest labels for this issue: {issue.title} {issue.body}"
  drover webhook test triage --payload issue.json --dry-run`
	return cmd
}

// shownWebhook is a webhook with the address to give its sender.
type shownWebhook struct {
	client.Webhook
	URL string `json:"url"`
}

func (a *app) withURL(s *session, w client.Webhook) shownWebhook {
	noted, _ := os.ReadFile(a.addressFile()) // Without a running server, the settings say where one will be.
	base := cmp.Or(strings.TrimSpace(string(noted)), browserURL(a.settings.Server.Listen))
	if remote, ok := s.Fleet.(*client.Client); ok {
		base = remote.URL()
	}
	return shownWebhook{w, strings.TrimRight(cmp.Or(a.settings.Server.PublicURL, base), "/") + "/webhooks/" + w.Name}
}

func (a *app) webhookSubscribeCommand() *cobra.Command {
	var job jobFlags
	var w client.Webhook
	cmd := &cobra.Command{
		Use:     "subscribe NAME --prompt TEMPLATE",
		Aliases: []string{"add", "create"},
		Short:   "Store a webhook, in place of any of the same name",
		Long: `Store a webhook, in place of any of the same name. Servers then take signed
requests at POST /webhooks/NAME, and start a run for each.

The payload is someone else's text, so the run has no shell and no files, whatever
its profile and the workers' settings say. Only --toolsets gives it more.`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if cmd.Flags().Changed("secret-env") && w.SecretEnv == "" {
				return badInput(errors.New("--secret-env is empty: give the name of a variable, with no $ before it"))
			}
			w.Name = args[0]
			w.Choices, err = a.loadChoices(&job, queue.SourceWebhook)
			if err != nil {
				return err
			}
			return a.withFleet(cmd.Context(), wiring.Lasting, func(s *session) error {
				stored, err := s.SubscribeWebhook(cmd.Context(), w)
				if err != nil {
					return err
				}
				shown := a.withURL(s, stored)
				return a.print(shown, fmt.Sprintf("Subscribed %s. Give the sender this address, and the secret in %s:\n  %s", shown.Name, shown.SecretEnv, shown.URL))
			})
		},
	}
	job.register(cmd)
	flags := cmd.Flags()
	flags.Lookup("toolsets").Usage = "give the agent these `TOOLSETS`, with commas (default: none that runs commands or reads files)"
	flags.StringVar(&w.Prompt, "prompt", "", "make the prompt from this `TEMPLATE`, which names the payload's fields as {a.b}")
	flags.StringVar(&w.Description, "description", "", "say in this `TEXT` what it is for")
	flags.StringArrayVar(&w.Events, "events", nil, "start runs only for these `EVENTS`, with commas (default: all)")
	flags.Func("filter", "start runs only if this `TEST` holds: FIELD=VALUE, FIELD!=VALUE, FIELD~REGEX or JSON; may be repeated", func(text string) error {
		filter, err := webhook.ParseFilter(text)
		w.Filters = append(w.Filters, filter)
		return err
	})
	flags.StringVar(&w.SecretEnv, "secret-env", "", "the servers have the secret in this `VARIABLE` (default "+webhookenv.Default+")")
	flags.Func("rate-limit", "start up to `N` runs a minute (default 30)", positiveInto(&w.RateLimit))
	flags.Func("max-body-bytes", "take bodies of up to `N` bytes (default 1048576)", positiveInto(&w.MaxBodyBytes))
	deliverFlag(cmd, &w.Deliver)
	return cmd
}

func positiveInto(number *int) func(string) error {
	return func(text string) (err error) {
		*number, err = strconv.Atoi(text)
		if err != nil || *number < 1 {
			return errors.New("it takes a whole number from 1 up")
		}
		return nil
	}
}

func (a *app) webhookListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the webhooks",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withFleet(cmd.Context(), wiring.AnyStore, func(s *session) error {
				all, err := s.Webhooks(cmd.Context())
				if err != nil {
					return err
				}
				shown, rows := []shownWebhook{}, [][]string{{"NAME", "EVENTS", "SECRET", "TOOLSETS", "URL", "PROMPT"}}
				for i, w := range all {
					shown = append(shown, a.withURL(s, w))
					events := display.OneLine(cmp.Or(strings.Join(w.Events, ","), "all"), 40)
					if len(w.Filters) > 0 {
						events += " (" + display.Count(len(w.Filters), "filter") + ")"
					}
					rows = append(rows, []string{w.Name, events, w.SecretEnv, cmp.Or(strings.Join(w.Toolsets, ","), "-"), shown[i].URL, display.OneLine(w.Prompt, 40)})
				}
				return a.printTable(shown, rows, "No webhooks. 'drover webhook subscribe' adds one.")
			})
		},
	}
}

func (a *app) webhookRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Aliases: []string{"rm", "delete"},
		Short:   "Delete a webhook; the runs that it has started go on",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withFleet(cmd.Context(), wiring.Lasting, func(s *session) error {
				w, err := s.RemoveWebhook(cmd.Context(), args[0])
				if err != nil {
					return err
				}
				return a.print(w, "Removed "+w.Name)
			})
		},
	}
}

func (a *app) webhookTestCommand() *cobra.Command {
	var in client.WebhookTest
	var payload string
	cmd := &cobra.Command{
		Use:   "test NAME",
		Short: "Give a webhook a payload, and print the id of its run",
		Long: `Give a webhook a payload, and print the id of its run. The payload goes through
the webhook's events, filters and template, and needs no signature.`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			in.Payload, err = a.readPayload(payload)
			if err != nil {
				return badInput(err)
			}
			return a.withFleet(cmd.Context(), wiring.Lasting, func(s *session) error { return a.testWebhook(cmd.Context(), s, args[0], in) })
		},
	}
	cmd.Flags().StringVar(&payload, "payload", "", "send this `JSON`, or that in the file of this name; - is standard input")
	cmd.Flags().StringVar(&in.Event, "event", "", "send it as this `EVENT` (default: the webhook's first)")
	cmd.Flags().BoolVar(&in.DryRun, "dry-run", false, "print the prompt, and start no run")
	return cmd
}

func (a *app) testWebhook(ctx context.Context, s *session, name string, in client.WebhookTest) error {
	result, err := s.TestWebhook(ctx, name, in)
	switch {
	case err != nil:
		return err
	case result.Status == client.WebhookIgnored:
		return a.print(result, "Ignored, since "+result.Reason+".")
	case in.DryRun:
		return a.print(result, result.Prompt)
	}
	if run, err := s.Run(ctx, result.RunID); err == nil {
		a.warnIfUnserved(ctx, s, run)
	}
	return a.print(result, result.RunID)
}

func (a *app) readPayload(given string) (json.RawMessage, error) {
	text := strings.TrimSpace(given)
	if text == "" {
		return nil, nil
	}
	if text[0] != '{' && text[0] != '[' {
		data, err := a.readUpTo(given, webhook.MaxBodyBytes)
		if err != nil {
			return nil, fmt.Errorf("--payload takes JSON, or a file of it: %w", err)
		}
		text = textfile.Clean(data)
	}
	var payload json.RawMessage
	if err := json.Unmarshal([]byte(text), &payload); err != nil {
		return nil, fmt.Errorf("the payload is not JSON (%w): give one that the sender has sent", err)
	}
	return payload, nil
}

// readUpTo reads a file, or for the path -, standard input.
func (a *app) readUpTo(path string, most int64) (data []byte, err error) {
	file := a.stdin
	if path != "-" {
		file, err = os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
	}
	data, err = io.ReadAll(io.LimitReader(file, most+1))
	if int64(len(data)) > most {
		return nil, fmt.Errorf("%s is over %d MB", path, most>>20)
	}
	return data, err
}

package fleet_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/webhook"
	"github.com/drover-fleet/drover/queue"
)

func TestAWebhookIsStoredTestedAndRemoved(t *testing.T) {
	onBoth(t, func(f *fixture) {
		in := client.Webhook{Name: " Triage", Prompt: "Label {issue.title}", Events: []string{"issues, Issue Hook"}, Deliver: queue.Names{"ops"}}
		stored := testenv.Must(f.SubscribeWebhook(f.ctx, in))(f)
		in.Name, in.Events, in.SecretEnv = "triage", []string{"issues", "Issue Hook"}, "WEBHOOK_SECRET"
		f.same(stored, in)
		f.same(testenv.Must(f.Webhooks(f.ctx))(f), []client.Webhook{in})

		test := client.WebhookTest{Payload: json.RawMessage(`{"issue": {"title": "a crash"}}`), DryRun: true}
		f.same(testenv.Must(f.TestWebhook(f.ctx, "TRIAGE", test))(f), client.WebhookResult{Status: "accepted", Event: "issues", Prompt: "Label a crash"})
		f.same(testenv.Must(f.TestWebhook(f.ctx, "triage", client.WebhookTest{Event: "push"}))(f).Status, "ignored")
		test.DryRun = false
		run := testenv.Must(f.Fleet.Run(f.ctx, testenv.Must(f.TestWebhook(f.ctx, "triage", test))(f).RunID))(f)
		f.same([]any{run.Source, run.Job.Prompt, run.Job.Deliver}, []any{"webhook", "Label a crash", []string{"ops"}})
		f.same(f.warnings, nil)

		in.Events = nil
		testenv.Must(f.SubscribeWebhook(f.ctx, in))(f)
		f.same(f.warnings, []string{"this replaces the webhook that was named triage"})
		f.same(testenv.Must(f.RemoveWebhook(f.ctx, "triage"))(f), in)
		if _, err := f.Webhook(f.ctx, "triage"); !errors.Is(err, webhook.ErrNotFound) {
			f.Errorf("got %v", err)
		}
	})
}

func TestAWebhookThatCannotWorkIsRefused(t *testing.T) {
	onBoth(t, func(f *fixture) {
		for said, change := range map[string]func(*client.Webhook){
			"not a valid name":       func(w *client.Webhook) { w.Name = "a/b" },
			"the prompt is empty":    func(w *client.Webhook) { w.Prompt = " " },
			"filter 1 is not valid":  func(w *client.Webhook) { w.Filters = []client.WebhookFilter{{Field: "a", Regex: "("}} },
			"did you mean terminal?": func(w *client.Webhook) { w.Toolsets = queue.Names{"termnal"} },
			"no such profile":        func(w *client.Webhook) { w.Profile = "nobody" },
			"nowhere":                func(w *client.Webhook) { w.Deliver = queue.Names{"nowhere"} },
			"timeout":                func(w *client.Webhook) { w.Timeout = -1e9 },
			"max_body_bytes":         func(w *client.Webhook) { w.MaxBodyBytes = 1 << 30 },
		} {
			w := client.Webhook{Name: "w", Prompt: "go"}
			change(&w)
			f.refused(client.CodeInvalid, said)(f.SubscribeWebhook(f.ctx, w))
		}
		for _, variable := range []string{"DROVER_API_TOKEN", "OPENAI_API_KEY", "HOME", "MODAL_TOKEN_SECRET", "DROVER_TARGETS_OPS_SECRET", "SLACK_WEBHOOK_URL", "WEBHOOK_SECRET=" + secret, secret} {
			_, err := f.SubscribeWebhook(f.ctx, client.Webhook{Name: "w", Prompt: "go", SecretEnv: variable})
			if err == nil || strings.Contains(err.Error(), secret) {
				f.Errorf("%s: got %v", variable, err)
			}
		}
		f.same(testenv.Must(f.Webhooks(f.ctx))(f), []client.Webhook{})
	})
}

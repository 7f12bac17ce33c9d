package fleet

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/actor"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/api/webhookenv"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/internal/webhook"
	"github.com/drover-fleet/drover/queue"
)

// Webhooks are the operations on webhooks.
type Webhooks interface {
	SubscribeWebhook(ctx context.Context, w client.Webhook) (client.Webhook, error)
	Webhooks(ctx context.Context) ([]client.Webhook, error)
	Webhook(ctx context.Context, name string) (client.Webhook, error)
	RemoveWebhook(ctx context.Context, name string) (client.Webhook, error)
	TestWebhook(ctx context.Context, name string, in client.WebhookTest) (client.WebhookResult, error)
}

func (l *Local) webhooks() *webhook.Store { return webhook.NewStore(l.runs.Redis()) }

// SubscribeWebhook stores a webhook, in place of any of the same name.
func (l *Local) SubscribeWebhook(ctx context.Context, w client.Webhook) (none client.Webhook, err error) {
	w = w.Canonical()
	if _, err := w.Validate(); err != nil {
		return none, invalidf("%w", err)
	}
	if err := l.CheckChoices(ctx, queue.SourceWebhook, w.Choices, queue.Choices{}); err != nil {
		return none, err
	}
	if w.Deliver, err = l.ResolveTargets(ctx, w.Deliver...); err != nil {
		return none, err
	}
	isNew, err := l.putWebhook(ctx, "webhook.subscribe", w)
	if err != nil {
		return none, err
	}
	l.warnOfSecret(ctx, w)
	if !isNew {
		warning.Sendf(ctx, "this replaces the webhook that was named %s", w.Name)
	}
	return w, nil
}

// ImportWebhook stores a webhook, unless one of its name is stored. Its names are not
// checked, since the settings that define them come with the same import.
func (l *Local) ImportWebhook(ctx context.Context, w client.Webhook) error {
	w = w.Canonical()
	if _, err := w.Validate(); err != nil {
		return invalidf("%w", err)
	}
	if _, err := l.webhooks().Get(ctx, w.Name); !errors.Is(err, webhook.ErrNotFound) {
		return err
	}
	_, err := l.putWebhook(ctx, "webhook.import", w)
	return err
}

// putWebhook stores a webhook that has been checked.
func (l *Local) putWebhook(ctx context.Context, action string, w client.Webhook) (isNew bool, err error) {
	if err := l.runs.AllowFeatures(ctx, w.Requires()); err != nil {
		return false, err
	}
	isNew, err = l.webhooks().Put(ctx, w)
	return isNew, l.record(ctx, err, action, w.Name)
}

func (l *Local) webhookSecret(w client.Webhook) string {
	if l.cfg.WebhookSecret == nil {
		return ""
	}
	return l.cfg.WebhookSecret(w.SecretEnv)
}

// warnOfSecret looks at the variable's value only where this process has the servers' settings.
func (l *Local) warnOfSecret(ctx context.Context, w client.Webhook) {
	const shortestSafe = 16
	switch secret := l.webhookSecret(w); {
	case secret == "" && (l.cfg.Server || l.cfg.OwnStore):
		warning.Sendf(ctx, "%s is not set, so the webhook %s refuses every delivery: give the servers that variable, or put it in their .env, and restart them", w.SecretEnv, w.Name)
	case secret != "" && len(secret) < shortestSafe:
		warning.Sendf(ctx, "%s is short enough to guess: use a secret from 'openssl rand -hex 16'", w.SecretEnv)
	}
	if !webhookenv.IsDedicated(w.SecretEnv) {
		warning.Sendf(ctx, "a worker that has %s in its environment passes it on to local commands: put it in .env, or end its name in %s", w.SecretEnv, webhookenv.Default)
	}
}

// Webhooks lists the webhooks, by name.
func (l *Local) Webhooks(ctx context.Context) ([]client.Webhook, error) {
	return l.webhooks().List(ctx)
}

// Webhook returns one webhook.
func (l *Local) Webhook(ctx context.Context, name string) (client.Webhook, error) {
	w, err := l.webhooks().Get(ctx, name)
	return w.Webhook, err
}

// RemoveWebhook deletes a webhook.
func (l *Local) RemoveWebhook(ctx context.Context, name string) (client.Webhook, error) {
	w, err := l.webhooks().Remove(ctx, name)
	return w, l.record(ctx, err, "webhook.remove", w.Name)
}

const testPayload = `{"test": true, "message": "This is a test of the webhook."}`

// TestWebhook takes a payload through a webhook's events, filters and template. Each test starts a run of its own.
func (l *Local) TestWebhook(ctx context.Context, name string, in client.WebhookTest) (none client.WebhookResult, err error) {
	w, err := l.webhooks().Get(ctx, name)
	if err != nil {
		return none, err
	}
	if len(in.Payload) > w.BodyLimit() {
		return none, bodyTooLarge(w.Webhook)
	}
	d, err := webhook.Read(nil, []byte(cmp.Or(string(in.Payload), testPayload)))
	if err != nil {
		return none, invalidf("the payload is not a JSON object or list: give one that the sender has sent")
	}
	d.Event = cmp.Or(in.Event, d.Event)
	if d.Event == "" && len(w.Events) > 0 {
		d.Event = w.Events[0]
	}
	l.warnOfSecret(ctx, w.Webhook)
	if reason := w.Ignores(d); reason != "" {
		return client.WebhookResult{Status: client.WebhookIgnored, Event: d.Event, Reason: reason}, nil
	}
	job, missing, err := l.webhookJob(w.Webhook, d)
	if err != nil {
		return none, err
	}
	if len(missing) > 0 {
		warning.Sendf(ctx, "the payload has no field for these, which stay as they are written: %.500s", strings.Join(missing, ", "))
	}
	result := client.WebhookResult{Status: client.WebhookAccepted, Event: d.Event, Prompt: job.Prompt}
	if !in.DryRun {
		result.RunID, err = l.submitDelivery(ctx, w, job)
	}
	return result, err
}

// ErrNoWebhookSecret is among the causes of a refusal if this server lacks the webhook's variable.
// The sender is told only that its signature is wrong.
var ErrNoWebhookSecret = errors.New("the webhook's secret is not set")

// noSecretError says what a wrong signature says.
type noSecretError struct{ error }

func (e noSecretError) Unwrap() []error { return []error{e.error, ErrNoWebhookSecret} }

// ReceiveWebhook takes a request to a webhook, from anyone. It stores nothing for one that it refuses or ignores.
// It is no part of Fleet, since only a server does it.
func (l *Local) ReceiveWebhook(ctx context.Context, name string, header http.Header, content io.Reader) (none client.WebhookResult, err error) {
	w, err := l.webhooks().Get(ctx, name)
	if err != nil {
		return none, err
	}
	body, err := io.ReadAll(io.LimitReader(content, int64(w.BodyLimit())+1))
	switch {
	case len(body) > w.BodyLimit():
		return none, bodyTooLarge(w.Webhook)
	case err != nil:
		return none, invalidf("the body did not arrive whole (%w): send it again", err)
	}
	secret := l.webhookSecret(w.Webhook)
	marks, signed := webhook.Verify(secret, header, body, time.Now())
	if !signed {
		err := client.Errorf(client.CodeUnauthorized, "the signature is missing, wrong or too old: give the sender the secret that the servers have in the webhook's variable")
		if secret == "" {
			err = noSecretError{err}
		}
		return none, err
	}
	d, err := webhook.Read(header, body)
	if err != nil {
		return none, invalidf("%w", err)
	}
	if reason := w.Ignores(d); reason != "" {
		return client.WebhookResult{Status: client.WebhookIgnored, Event: d.Event, Reason: reason}, nil
	}
	job, _, err := l.webhookJob(w.Webhook, d)
	if err != nil {
		return none, err
	}
	// Few senders try again by themselves, so one that gives up waiting must not lose its run.
	ctx = actor.With(context.WithoutCancel(ctx), actor.Actor{Name: creatorOfWebhook(w.Webhook)})
	id, repeated, err := l.webhooks().Once(ctx, w.Webhook, marks, func(key string) (string, error) {
		job.Key = key
		return l.submitDelivery(ctx, w, job)
	})
	result := client.WebhookResult{Status: client.WebhookAccepted, Event: d.Event, RunID: id}
	if repeated {
		result.Status = client.WebhookDuplicate
	}
	return result, err
}

func bodyTooLarge(w client.Webhook) error {
	return client.Errorf(client.CodeTooLarge, "the body is over %s: send less, or raise the webhook's --max-body-bytes", display.Bytes(int64(w.BodyLimit())))
}

func (l *Local) webhookJob(w client.Webhook, d webhook.Delivery) (job queue.Job, missing []string, err error) {
	prompt, missing := w.PromptFor(d)
	// Some senders repeat the secret in their payload.
	job = w.Job(redact.New([]string{l.webhookSecret(w)}, false).String(prompt))
	return job, missing, job.Validate()
}

func creatorOfWebhook(w client.Webhook) string { return "webhook:" + w.Name }

// submitDelivery makes the webhook the run's creator. The audit log names whoever acts, which in a test is the person.
func (l *Local) submitDelivery(ctx context.Context, w webhook.Stored, job queue.Job) (runID string, err error) {
	job.Creator = queue.Creator{CreatedBy: creatorOfWebhook(w.Webhook)}
	run, err := l.runs.SubmitWith(context.WithoutCancel(ctx), job, w.Unknown)
	if err == nil && !run.Repeated {
		l.recordStart(ctx, run)
	}
	return run.ID, err
}

package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/text/display"
)

func (d *doctor) checkModelAnswers(ctx context.Context) []Finding {
	client, err := d.ModelClient("", "")
	switch {
	case err != nil && d.settings.Server.URL != "" && d.settings.Redis.URL == "" && d.settings.Model.Name == "":
		return found(OK, "none is needed, since commands go through a server", "")
	case err != nil && d.settings.Redis.URL != "" && d.settings.Model.Name == "":
		return found(Warning, err.Error(), "set a model if a worker is to run on this machine")
	case err != nil:
		return found(Failed, err.Error(), "set DROVER_MODEL, and DROVER_API_KEY or DROVER_BASE_URL")
	case client.Scripted():
		return found(OK, model.ScriptedNotice, "")
	}
	findings := probeModel(ctx, client)
	if err := d.CheckPrice(client); err != nil {
		findings = append(findings, Finding{Status: Failed, Detail: err.Error(), Fix: "add the price, or give the budget in tokens"})
	}
	return findings
}

// checkFallbacks asks each fallback, since an outage is a bad time to learn that one does not work.
func (d *doctor) checkFallbacks(ctx context.Context) (findings []Finding) {
	for i, fallback := range d.settings.Fallbacks {
		client, err := d.ModelClient(fallback.Provider, fallback.Model)
		if err != nil {
			findings = append(findings, Finding{Status: Failed, Detail: fmt.Sprintf("entry %d: %v", i+1, err), Fix: "correct fallback_providers, or no worker starts"})
			continue
		}
		if !client.Scripted() {
			findings = append(findings, probeModel(ctx, client)...)
		}
		if err := d.CheckPrice(client); err != nil {
			findings = append(findings, Finding{Status: Warning, Detail: err.Error(), Fix: "add the price, or no run with such a budget falls back to it"})
		}
	}
	return findings
}

func probeModel(ctx context.Context, client *model.Client) []Finding {
	began := time.Now()
	reply, limited, err := askOnce(ctx, client, model.ToolProbe())
	switch {
	case limited:
		return found(Warning, err.Error(), "set model.requests_per_minute or model.tokens_per_minute to the account's limits")
	case errors.Is(err, context.DeadlineExceeded):
		return found(Failed, fmt.Sprintf("%s gave no answer in %s", client.Name(), checkTimeout), "check the provider's address, or try again once the model has loaded")
	case model.TroubleOf(err).Outage():
		return found(Failed, err.Error(), "check that the server runs at that address, and that the account has credit")
	case err != nil:
		return found(Failed, err.Error(), "check that the server runs, and the model, address and key in 'drover config show'")
	}
	answered := fmt.Sprintf("%s answered in %s", client.Name(), display.Duration(time.Since(began)))
	findings := found(OK, answered+", with a tool call", "")
	if len(reply.Message.Calls) == 0 {
		findings = append(found(OK, answered, ""), Finding{
			Status: Warning, Detail: fmt.Sprintf("it was asked to call a tool, and wrote %.120q instead", reply.Message.Text),
			Fix: "switch on the server's tool parser (vLLM: --enable-auto-tool-choice and --tool-call-parser; llama.cpp: --jinja), or choose a model that calls tools",
		})
	}
	switch {
	case reply.Usage.Tokens() == 0:
		return append(findings, Finding{Status: Warning, Detail: "its server reports no token counts, so no cost is known and no budget can be kept", Fix: "have the server report usage"})
	case client.Hosted():
		return findings
	}
	return append(findings, probeContext(ctx, client)...)
}

// probeContext finds a server whose context is smaller than the settings say.
func probeContext(ctx context.Context, client *model.Client) []Finding {
	req, sent := client.LengthProbe()
	reply, _, err := askOnce(ctx, client, req)
	setting := client.Setting("context_length")
	fix := fmt.Sprintf("raise the server's context (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: --ctx-size), and set %s, now %d, to match", setting, client.ContextLength())
	switch counted := reply.Usage.InputTokens; {
	case errors.Is(err, model.ErrContextOverflow):
		return found(Warning, fmt.Sprintf("a prompt of %d tokens was refused: %v", sent, err), fix)
	case errors.Is(err, context.DeadlineExceeded):
		return found(Warning, fmt.Sprintf("a prompt of %d tokens took too long to learn whether the server cuts it", sent), "check that the server's context is at least "+setting)
	case err != nil && !errors.Is(err, model.ErrEmptyReply):
		return found(Warning, fmt.Sprintf("a prompt of %d tokens failed: %v", sent, err), fix)
	case counted > 0 && counted < sent*9/10:
		return found(Warning, fmt.Sprintf("its server silently cuts the conversation: of a prompt of %d tokens it read %d, so a run would lose its task", sent, counted), fix)
	}
	return nil
}

// askOnce makes no retry, and reports whether it met a rate limit.
func askOnce(ctx context.Context, client *model.Client, req model.Request) (reply model.Reply, limited bool, err error) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var try model.Try
	var retryErr error
	req.Gate = func(context.Context) (func(model.Try), error) { return func(t model.Try) { try = t }, nil }
	req.OnRetry = func(cause error, _ time.Duration) {
		retryErr = fmt.Errorf("model %s: %w", client.Name(), cause)
		giveUp()
	}
	reply, err = client.Complete(ctx, req)
	return reply, try.BackOff > 0 && retryErr != nil, cmp.Or(retryErr, err)
}

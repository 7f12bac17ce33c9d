package fleet

import (
	"context"
	"slices"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet/fleetfile"
	"github.com/drover-fleet/drover/queue"
)

func (p *applyPlan) planWebhooks(ctx context.Context) error {
	names := listed{}
	for i, entry := range p.file.Webhooks {
		at, entry := p.source.Entry(fleetfile.Webhooks, i), entry.Canonical()
		if err := names.add(at, entry.Name, "rename one"); err != nil {
			return err
		}
		if err := p.planWebhook(ctx, at, entry); err != nil {
			return err
		}
	}
	for _, stored := range p.stored.webhooks {
		if _, isListed := names[stored.Name]; isListed {
			continue
		}
		if p.prunes(ctx, fleetfile.Webhooks) {
			p.remove("webhook", stored.Name, "", stored, func(ctx context.Context) error {
				_, err := p.RemoveWebhook(ctx, stored.Name)
				return err
			})
		} else if err := p.checkKept(ctx, "webhook "+stored.Name, queue.SourceWebhook, stored.Choices); err != nil {
			return err
		}
	}
	return nil
}

func (p *applyPlan) planWebhook(ctx context.Context, at fleetfile.Place, entry client.Webhook) error {
	if field, err := entry.Validate(); field != "" {
		return refuseAt(at, field, invalidf("%w", err))
	}
	var stored client.Webhook
	index := slices.IndexFunc(p.stored.webhooks, func(w client.Webhook) bool { return w.Name == entry.Name })
	if index >= 0 {
		stored = p.stored.webhooks[index]
	}
	var err error
	if entry.Deliver, err = p.resolveChangedTargets(ctx, stored.Deliver, entry.Deliver); err != nil {
		return refuseAt(at, "deliver", err)
	}
	err = checkEntry(ctx, at, entry, func(ctx context.Context, entry client.Webhook) error {
		if _, err := entry.Canonical().Validate(); err != nil {
			return invalidf("%w", err)
		}
		return p.checkJobChoices(ctx, queue.SourceWebhook, stored.Choices, entry.Choices)
	})
	if err != nil {
		return err
	}
	if len(differing(stored, entry)) > 0 {
		p.features = append(p.features, entry.Requires()...)
		p.warnOfSecret(ctx, entry)
	}
	p.write("webhook", entry.Name, ifExists(stored, index >= 0), entry, func(ctx context.Context) error {
		_, err := p.putWebhook(ctx, "webhook.subscribe", entry)
		return err
	})
	return nil
}

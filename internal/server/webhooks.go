package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/webhook"
)

const deliveryPattern = "POST /webhooks/{name}"

// A receiver is a fleet that has the webhooks' secrets, as one that works on the stores does.
type receiver interface {
	ReceiveWebhook(ctx context.Context, name string, header http.Header, body io.Reader) (client.WebhookResult, error)
}

func (s *Server) webhookRoutes() []route {
	return []route{
		call("POST /v1/webhooks", "Store a webhook, in place of any of the same name", func(r *http.Request, in client.Webhook) (client.Webhook, error) {
			return s.fleet.SubscribeWebhook(r.Context(), in)
		}),
		call("GET /v1/webhooks", "List the webhooks", plain(s.fleet.Webhooks)),
		call("GET /v1/webhooks/{name}", "Show a webhook", byID(s.fleet.Webhook)),
		call("DELETE /v1/webhooks/{name}", "Delete a webhook", byID(s.fleet.RemoveWebhook)),
		call("POST /v1/webhooks/{name}/test", "Give a webhook a payload, with no signature", onID(s.fleet.TestWebhook)),
		route{
			pattern: deliveryPattern, summary: "Start a webhook's run, for a request that is signed with its secret",
			out: reflect.TypeFor[client.WebhookResult](), handle: s.deliveryHandler(),
		}.with(anyone).upTo(webhook.MaxBodyBytes + 1),
	}
}

func (s *Server) deliveryHandler() handler {
	// Strangers can cause this warning, so they must not be able to fill the log with it.
	warnings := &rate.Sometimes{Interval: time.Minute}
	return func(w http.ResponseWriter, r *http.Request) error {
		local, ok := s.fleet.(receiver)
		if !ok {
			return client.Errorf(client.CodeNoRoute, "this server takes no webhooks: send them to one that has the fleet's Redis")
		}
		// A stranger gets no more time than for any request, though the body may be large.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(requestTimeout))
		result, err := local.ReceiveWebhook(r.Context(), pathID(r), r.Header, r.Body)
		if limited, ok := errors.AsType[*webhook.RateError](err); ok {
			w.Header().Set("Retry-After", strconv.Itoa(limited.Seconds))
		}
		if errors.Is(err, fleet.ErrNoWebhookSecret) {
			warnings.Do(func() {
				s.log.Warn("a delivery is refused, since this server lacks the variable with its secret: 'drover webhook list' names it", zap.String("webhook", pathID(r)))
			})
		}
		if err != nil {
			return err
		}
		status := http.StatusOK
		if result.Status == client.WebhookAccepted {
			status = http.StatusAccepted
		}
		writeJSON(w, status, result)
		return nil
	}
}

// describeDelivery adds what sets that route apart: any JSON as its body, and two statuses for success.
func describeDelivery(op *operation) {
	op.RequestBody = &payload{Required: true, Content: map[string]content{jsonMedia: {&jsonschema.Schema{Types: []string{"object", "array"}}}}}
	op.Responses["202"] = payload{Description: "A run is stored.", Content: op.Responses["200"].Content}
	op.Responses["200"] = payload{Description: "The delivery is ignored, or repeats an earlier one.", Content: op.Responses["200"].Content}
}

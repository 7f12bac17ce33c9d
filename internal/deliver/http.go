package deliver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/drover-fleet/drover/internal/net/httpjson"
)

const longestWait = time.Hour

// postWebhook follows the Standard Webhooks specification.
func (s *Sender) postWebhook(ctx context.Context, target Target, message Message) error {
	message.Markdown, message.Attachments = "", nil
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	now, header := time.Now(), http.Header{}
	header.Set("Webhook-Id", message.ID)
	header.Set("Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10))
	if target.Secret != "" {
		key, err := signer(target.Secret)
		if err != nil {
			return err
		}
		signature, err := key.Sign(message.ID, now, body)
		if err != nil {
			return err
		}
		header.Set("Webhook-Signature", signature)
	}
	_, err = s.post(ctx, target.URL, header, body)
	return err
}

func signer(secret string) (*standardwebhooks.Webhook, error) {
	if strings.HasPrefix(secret, "whsec_") {
		return standardwebhooks.NewWebhook(secret)
	}
	return standardwebhooks.NewWebhookRaw([]byte(secret))
}

func (s *Sender) post(ctx context.Context, address string, header http.Header, body []byte) ([]byte, error) {
	response, err := httpjson.Request{Method: http.MethodPost, URL: address, Header: header, Body: body}.Send(ctx, s.client, 256<<10)
	// After a 2xx status the message has arrived, even if the rest of the answer was lost.
	if response.OK() {
		return response.Body, nil
	}
	if err != nil {
		return nil, err
	}
	wait, _ := response.RetryAfter()
	// A wrong address or key is retried, so that the message is still delivered once the settings are fixed.
	status := response.StatusCode
	return nil, &refusal{
		reason:  strings.TrimSuffix(fmt.Sprintf("answered %s: %s", response.Status, bytes.TrimSpace(response.Body)), ": "),
		final:   status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity,
		suspect: status == http.StatusInternalServerError,
		limited: status == http.StatusTooManyRequests,
		wait:    min(wait, longestWait),
	}
}

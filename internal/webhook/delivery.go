package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/template"
	"github.com/drover-fleet/drover/internal/text/textfile"
	"github.com/drover-fleet/drover/queue"
)

// These limit what one placeholder adds to a prompt. The longest issue that GitHub takes fits.
const (
	maxTextChars    = 65536
	maxObjectChars  = 2000
	maxPayloadChars = 4000
	cutMark         = "… [cut]"
)

// Delivery is a request to a webhook.
type Delivery struct {
	// Event is empty if the request names none.
	Event   string
	header  http.Header
	payload json.RawMessage
	// top holds the payload's own fields, so that each path need not read all of it again.
	top map[string]json.RawMessage
}

// Read takes a body that is a JSON object or list, or a form that has one in its field payload.
func Read(header http.Header, body []byte) (Delivery, error) {
	body = bytes.ToValidUTF8(bytes.TrimSpace(bytes.TrimPrefix(payloadOf(body), []byte(textfile.BOM))), []byte("\uFFFD"))
	d := Delivery{header: header, payload: body}
	if !json.Valid(body) || !isNested(body) {
		return d, errors.New("the payload is not a JSON object or list: have the sender use the content type application/json")
	}
	_ = json.Unmarshal(body, &d.top) // A list has no fields.
	d.Event = cmp.Or(
		header.Get("X-Gitea-Event"), header.Get("X-GitHub-Event"), header.Get("X-Gitlab-Event"),
		template.Text(d.top["event_type"]), template.Text(d.top["type"]),
	)
	d.Event = clip.Chars(strings.ToValidUTF8(d.Event, ""), 200, "")
	return d, nil
}

// payloadOf unwraps a form. The body alone says whether it is one: Content-Type is not signed, and by
// changing it, a copy of a signed request could pass off a form inside one of its texts as the payload.
func payloadOf(body []byte) []byte {
	encoded, isForm := bytes.CutPrefix(body, []byte("payload="))
	if !isForm {
		return body
	}
	value, _, _ := strings.Cut(string(encoded), "&")
	text, _ := url.QueryUnescape(value) // What cannot be decoded is empty, and so no JSON.
	return []byte(text)
}

func isNested(value json.RawMessage) bool {
	return len(value) > 0 && (value[0] == '{' || value[0] == '[')
}

// at returns the payload's value at a path, or nil.
func (d Delivery) at(path string) json.RawMessage {
	steps := strings.Split(template.Dotted(strings.TrimSpace(path)), ".")
	if d.top == nil {
		return template.Descend(d.payload, steps)
	}
	return template.Descend(d.top[steps[0]], steps[1:])
}

// Ignores returns why the webhook starts no run for the delivery, or "" if it starts one.
func (w Webhook) Ignores(d Delivery) (reason string) {
	// GitLab calls the event "Issue Hook" in its header, and "issue" in its payload.
	kind := template.Text(d.top["object_kind"])
	wanted := func(event string) bool { return strings.EqualFold(event, d.Event) || strings.EqualFold(event, kind) }
	switch {
	case len(w.Events) == 0 && d.header.Get("X-GitHub-Event") == "ping":
		return "a ping only tests the connection"
	case len(w.Events) > 0 && !slices.ContainsFunc(w.Events, wanted):
		return fmt.Sprintf("the event %q is not among the webhook's", d.Event)
	}
	for i, filter := range w.Filters {
		if !filter.matches(d) {
			return fmt.Sprintf("filter %d does not match", i+1)
		}
	}
	return ""
}

// PromptFor fills the template in. A placeholder for which the payload has no field stays as it is
// written, and its path is among the missing.
func (w Webhook) PromptFor(d Delivery) (prompt string, missing []string) {
	// The payload gets only the room that the template leaves, so it cannot push the template's end out.
	room := queue.MaxPromptBytes - 2*len(w.Prompt)
	prompt = template.FillAsWritten(w.Prompt, func(path string) (text string) {
		switch value := d.at(path); {
		case path == "__raw__":
			text = clip.Chars(template.Text(d.payload), maxPayloadChars, cutMark)
		case isNested(value):
			text = clip.Chars(template.Text(value), maxObjectChars, cutMark)
		case value != nil:
			text = clip.Chars(template.Text(value), maxTextChars, cutMark)
		case path == "event_type":
			text = d.Event
		default:
			missing = append(missing, path)
			return "{" + path + "}"
		}
		text = clip.Bytes(text, room, "…")
		room = max(0, room-len(text))
		return text
	})
	return prompt, missing
}

package homeassistant

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

const translationsTimeout = 10 * time.Second

// socketRequest has the fields of both messages that are sent.
type socketRequest struct {
	ID          int      `json:"id,omitempty"`
	Type        string   `json:"type"`
	AccessToken string   `json:"access_token,omitempty"`
	Language    string   `json:"language,omitempty"`
	Category    string   `json:"category,omitempty"`
	Integration []string `json:"integration,omitempty"`
}

type socketReply struct {
	Type    string `json:"type"`
	Success bool   `json:"success"`
	Result  struct {
		Resources map[string]string `json:"resources"`
	} `json:"result"`
}

// addDescriptions fills in those that a domain lacks. Since 2025.11 the list of services has none, and they
// are only among the translations, which take the WebSocket API.
func (c *client) addDescriptions(ctx context.Context, d domain) error {
	lacking := false
	for _, s := range d.Services {
		lacking = lacking || s.Description == ""
	}
	if !lacking {
		return nil
	}
	texts, err := c.translations(ctx, d.Domain)
	if err != nil {
		return err
	}
	for name, s := range d.Services {
		key := "component." + d.Domain + ".services." + name
		if s.Description == "" {
			s.Description = texts[key+".description"]
		}
		describeFields(s.Fields, key, texts)
		d.Services[name] = s
	}
	return nil
}

// describeFields also goes into a section, whose fields have the same keys as the others.
func describeFields(fields map[string]json.RawMessage, key string, texts map[string]string) {
	for name, raw := range fields {
		var field, inner map[string]json.RawMessage
		if json.Unmarshal(raw, &field) != nil || field == nil {
			continue
		}
		// What has just been decoded can be encoded again.
		if json.Unmarshal(field["fields"], &inner) == nil {
			describeFields(inner, key, texts)
			field["fields"], _ = json.Marshal(inner)
		}
		if text := texts[key+".fields."+name+".description"]; text != "" && field["description"] == nil {
			field["description"], _ = json.Marshal(text)
		}
		fields[name], _ = json.Marshal(field)
	}
}

func (c *client) translations(ctx context.Context, domain string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, translationsTimeout)
	defer cancel()
	options := &websocket.DialOptions{HTTPClient: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
	conn, _, err := websocket.Dial(ctx, c.base+"/api/websocket", options) //nolint:bodyclose // Dial closes it
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(maxAnswer)
	for {
		var reply socketReply
		if err := wsjson.Read(ctx, conn, &reply); err != nil {
			return nil, err
		}
		switch {
		case reply.Type == "auth_required":
			err = wsjson.Write(ctx, conn, socketRequest{Type: "auth", AccessToken: c.token})
		case reply.Type == "auth_ok":
			err = wsjson.Write(ctx, conn, socketRequest{ID: 1, Type: "frontend/get_translations", Language: "en", Category: "services", Integration: []string{domain}})
		case reply.Success:
			return reply.Result.Resources, nil
		default:
			err = errors.New("the request for translations was refused")
		}
		if err != nil {
			return nil, err
		}
	}
}

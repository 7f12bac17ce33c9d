package hasstest

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// serveSocket answers one request for the translations of the light's services, after the token.
func serveSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	var in struct {
		ID                       int
		Type, Language, Category string
		Token                    string `json:"access_token"`
		Integration              []string
	}
	exchange := func(message string) bool {
		return wsjson.Write(r.Context(), conn, json.RawMessage(message)) == nil && wsjson.Read(r.Context(), conn, &in) == nil
	}
	switch {
	case !exchange(`{"type":"auth_required"}`) || in.Type != "auth" || in.Token != Token:
		exchange(`{"type":"auth_invalid"}`)
	case exchange(`{"type":"auth_ok"}`) && in.ID == 1 && in.Type == "frontend/get_translations" && in.Language == "en" && in.Category == "services" && slices.Contains(in.Integration, "light"):
		exchange(`{"id":1,"type":"result","success":true,"result":{"resources":{
			"component.light.services.turn_on.description":"Switches a light on.",
			"component.light.services.turn_on.fields.brightness.description":"From 0 to 255.",
			"component.light.services.turn_on.fields.flash.description":"How long it blinks."}}}`)
	default:
		exchange(`{"id":1,"type":"result","success":false}`)
	}
}

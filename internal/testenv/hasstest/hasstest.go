// Package hasstest stands in for Home Assistant's API, as it is since 2025.11.
// The home has light.lamp, which is in the kitchen, and sensor.hall.
package hasstest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// Token is the only token that the server accepts.
const Token = "hass-test-token"

// Start returns the address of a server that lasts as long as the test.
func Start(t testing.TB) string {
	var brightness atomic.Int64
	lamp := func() string {
		return fmt.Sprintf(`{"entity_id":"light.lamp","state":%q,"attributes":{"friendly_name":"Lamp","brightness":%d},`+
			`"last_changed":"2030-01-02T03:04:05+00:00","last_updated":"2030-01-02T03:04:05+00:00"}`,
			map[bool]string{true: "on", false: "off"}[brightness.Load() > 0], brightness.Load())
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		in := struct {
			EntityID   string `json:"entity_id"`
			Brightness int64
			Variables  struct{ Area string }
		}{Brightness: 255}
		_ = json.NewDecoder(r.Body).Decode(&in)
		switch route := r.Method + " " + r.URL.Path; {
		case route == "GET /api/websocket":
			serveSocket(w, r)
		case r.Header.Get("Authorization") != "Bearer "+Token:
			http.Error(w, "401: Unauthorized", http.StatusUnauthorized)
		case route == "GET /api/states":
			fmt.Fprintf(w, `[%s,{"entity_id":"sensor.hall","state":"19.5","attributes":{"friendly_name":"Hall temperature"}}]`, lamp())
		case route == "GET /api/states/light.lamp":
			fmt.Fprint(w, lamp())
		case route == "GET /api/services":
			fmt.Fprint(w, `[{"domain":"light","services":{"turn_on":{"fields":{"brightness":{"selector":{"number":{"max":255}}},"advanced_fields":{"fields":{"flash":{}}}}}}},`+
				`{"domain":"shell_command","services":{"reload":{"fields":{}}}}]`)
		case r.Method == http.MethodGet:
			http.Error(w, `{"message":"Entity not found."}`, http.StatusNotFound)
		case route == "POST /api/template" && in.Variables.Area == "kitchen":
			fmt.Fprint(w, `["light.lamp"]`)
		case route == "POST /api/template":
			fmt.Fprint(w, `[]`)
		case route == "POST /api/services/light/turn_on" && in.EntityID == "light.lamp":
			brightness.Store(in.Brightness)
			fmt.Fprintf(w, "[%s]", lamp())
		case route == "POST /api/services/weather/get_forecasts" && r.URL.Query().Has("return_response"):
			fmt.Fprint(w, `{"changed_states":[],"service_response":{"condition":"rainy"}}`)
		case route == "POST /api/services/weather/get_forecasts":
			http.Error(w, `{"message":"Service call requires responses but caller did not ask for responses. Add ?return_response to query parameters."}`, http.StatusBadRequest)
		default:
			http.Error(w, "400: Bad Request", http.StatusBadRequest)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

package homeassistant

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv/hasstest"
	"github.com/drover-fleet/drover/tools/toolstest"
)

func TestTheFourTools(t *testing.T) {
	address := hasstest.Start(t)
	a := toolstest.Start(t, Toolset(Config{URL: address + "/api/", Token: hasstest.Token}))
	for _, c := range []struct{ tool, args, want string }{
		{"ha_list_entities", `{}`, `{"result":{"count":2,"entities":[{"entity_id":"light.lamp","state":"off","friendly_name":"Lamp"},`},
		{"ha_list_entities", `{"domain":"Sensor"}`, `"count":1,"entities":[{"entity_id":"sensor.hall"`},
		{"ha_list_entities", `{"area":"Kitchen"}`, `"count":1,"entities":[{"entity_id":"light.lamp"`},
		{"ha_list_entities", `{"area":"hall"}`, `"count":1,"entities":[{"entity_id":"sensor.hall"`},
		{"ha_list_services", `{}`, `{"count":1,"domains":[{"domain":"light","services":{"turn_on":{}}}]}`},
		{"ha_list_services", `{"domain":"light"}`, `{"description":"Switches a light on.","fields":{"advanced_fields":{"fields":{"flash":{"description":"How long it blinks."}}},` +
			`"brightness":{"description":"From 0 to 255.","selector":{"number":{"max":255}}}}}`},
		{"ha_call_service", `{"domain":"light","service":"turn_on","entity_id":"light.lamp","data":"{\"brightness\":9}"}`,
			`{"result":{"success":true,"service":"light.turn_on","affected_entities":[{"entity_id":"light.lamp","state":"on"`},
		{"ha_get_state", `{"entity_id":"light.lamp"}`, `"brightness":9},"last_changed":"2030`},
		{"ha_call_service", `{"domain":"weather","service":"get_forecasts"}`, `"response":{"condition":"rainy"}`},

		{"ha_get_state", `{"entity_id":"light.none"}`, "Entity not found"},
		{"ha_get_state", `{"entity_id":"light.a/../b"}`, "is no entity id"},
		{"ha_call_service", `{"domain":"light","service":"dance"}`, "ha_list_services"},
		{"ha_call_service", `{"domain":"light","service":"turn_on","data":"null"}`, "must be a JSON object"},
		{"ha_call_service", `{"domain":" Shell_Command","service":"reload"}`, "is blocked"},
		{"ha_call_service", `{"domain":"light/../shell_command","service":"reload"}`, "letters, digits and underscores"},
	} {
		if got := a.Call(c.tool, c.args).Text; !strings.Contains(got, c.want) {
			t.Errorf("%s %s gave %s\nwant %s", c.tool, c.args, got, c.want)
		}
	}
	if got := toolstest.Start(t, Toolset(Config{URL: address, Token: "wrong"})).Call("ha_list_entities", `{}`); !strings.Contains(got.Text, "check HASS_TOKEN") {
		t.Errorf("a wrong token gave %s", got.Text)
	}
	if set := Toolset(Config{}); set.Needs == "" || len(set.Tools) != 4 {
		t.Errorf("without a token, it has %d tools and needs %q", len(set.Tools), set.Needs)
	}
}

func TestServicesAreListedWithoutTheWebSocket(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `[{"domain":"light","services":{"turn_on":{"fields":{"brightness":{}}}}}]`)
	}))
	defer server.Close()
	got := toolstest.Start(t, Toolset(Config{URL: server.URL, Token: hasstest.Token})).Call("ha_list_services", `{"domain":"light"}`).Text
	if !strings.Contains(got, `"brightness":{}`) || !strings.Contains(got, "descriptions are missing") {
		t.Errorf("got %s", got)
	}
}

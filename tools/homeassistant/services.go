package homeassistant

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/tools"
)

// blocked reports whether a domain's services run code or requests on the server.
func blocked(domain string) bool {
	return slices.Contains([]string{"shell_command", "command_line", "python_script", "pyscript", "hassio", "rest_command"}, domain)
}

type servicesArgs struct {
	Domain string `json:"domain,omitempty"`
}

type domain struct {
	Domain   string             `json:"domain"`
	Services map[string]service `json:"services"`
}

type service struct {
	Description string                     `json:"description,omitempty"`
	Fields      map[string]json.RawMessage `json:"fields,omitempty"`
}

type domainList struct {
	Count   int      `json:"count"`
	Domains []domain `json:"domains"`
	Note    string   `json:"note,omitempty"`
}

func (c *client) listServices(ctx context.Context, _ *tools.Call, a servicesArgs) (r result[domainList], err error) {
	var domains []domain
	if err := c.call(ctx, "/services", nil, &domains); err != nil {
		return r, err
	}
	wanted := normal(a.Domain)
	domains = slices.DeleteFunc(domains, func(d domain) bool { return blocked(d.Domain) || wanted != "" && d.Domain != wanted })
	// All the fields of all domains would fill a model's context.
	if wanted == "" {
		for _, d := range domains {
			for name := range d.Services {
				d.Services[name] = service{}
			}
		}
	}
	r.Result = domainList{Count: len(domains), Domains: domains}
	if wanted != "" && len(domains) > 0 && c.addDescriptions(ctx, domains[0]) != nil {
		r.Result.Note = "The descriptions are missing, since Home Assistant's WebSocket API did not give them."
	}
	return r, nil
}

type callArgs struct {
	Domain   string `json:"domain"`
	Service  string `json:"service"`
	EntityID string `json:"entity_id,omitempty"`
	Data     string `json:"data,omitempty" jsonschema:"A JSON object with the service's fields"`
}

type called struct {
	Success  bool            `json:"success"`
	Service  string          `json:"service"`
	Affected []entity        `json:"affected_entities"`
	Response json.RawMessage `json:"response,omitempty"`
}

func (c *client) callService(ctx context.Context, _ *tools.Call, a callArgs) (r result[called], err error) {
	domain, service := normal(a.Domain), normal(a.Service)
	data := map[string]json.RawMessage{}
	switch {
	case !isName(domain) || !isName(service):
		return r, errors.New("domain and service take letters, digits and underscores, such as light and turn_on")
	case blocked(domain):
		return r, fmt.Errorf("the domain %s is blocked, since it runs code on the server", domain)
	case json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(a.Data), "{}")), &data) != nil || data == nil:
		return r, errors.New(`data must be a JSON object, such as {"brightness": 128}`)
	case a.EntityID != "":
		data["entity_id"], _ = json.Marshal(normal(a.EntityID))
	}
	var answer struct {
		Changed  []state         `json:"changed_states"`
		Response json.RawMessage `json:"service_response"`
	}
	path := "/services/" + domain + "/" + service
	// A service that only gives data, such as a forecast, refuses to run unless asked for it.
	err = c.call(ctx, path, data, &answer.Changed)
	if err != nil && strings.Contains(err.Error(), "Add ?return_response") {
		err = c.call(ctx, path+"?return_response", data, &answer)
	}
	r.Result = called{Success: true, Service: domain + "." + service, Affected: []entity{}, Response: answer.Response}
	for _, s := range answer.Changed {
		r.Result.Affected = append(r.Result.Affected, s.brief())
	}
	return r, err
}

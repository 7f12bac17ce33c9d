package server

import (
	"net/http"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet/fleetfile"
)

func (s *Server) applyRoutes() []route {
	return []route{
		// JSON's escapes make a file longer.
		call("POST /v1/apply", "Set up profiles, cron jobs, webhooks and skills as a file says", func(r *http.Request, in client.ApplyRequest) (client.Applied, error) {
			return s.fleet.Apply(r.Context(), in)
		}).upTo(2 * fleetfile.MaxBytes),
		call("GET /v1/export", "Give the profiles, cron jobs, webhooks and skills as such a file", plain(s.fleet.Export)),
	}
}

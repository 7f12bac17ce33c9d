package server

import (
	"net/http"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/scheduler/cron"
)

func (s *Server) importRoutes() []route {
	// A card comes with all its comments and runs.
	const maxCardBytes = 64 << 20
	return []route{
		call("POST /v1/import/profiles", "Import a profile", func(r *http.Request, in client.ProfileImport) (client.Imported, error) {
			return s.fleet.ImportProfile(r.Context(), in)
		}),
		act("POST /v1/import/profiles/{name}/memory/{list}", "Import entries of a profile's memory", func(r *http.Request, in client.MemoryImport) error {
			return s.fleet.ImportMemory(r.Context(), r.PathValue("name"), client.MemoryList(r.PathValue("list")), in)
		}),
		act("POST /v1/import/cron", "Import a cron job, paused", func(r *http.Request, in cron.Job) error {
			return s.fleet.ImportCronJob(r.Context(), in)
		}),
		act("POST /v1/import/webhooks", "Import a webhook", func(r *http.Request, in client.Webhook) error {
			return s.fleet.ImportWebhook(r.Context(), in)
		}),
		act("POST /v1/import/cards", "Import a card with its history", func(r *http.Request, in client.CardImport) error {
			return s.fleet.ImportCard(r.Context(), in)
		}).upTo(maxCardBytes),
	}
}

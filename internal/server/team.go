package server

import (
	"net/http"

	"github.com/drover-fleet/drover/client"
)

func (s *Server) teamRoutes() []route {
	return []route{
		call("POST /v1/tokens", "Make a named token, whose secret is given only this once", func(r *http.Request, in client.TokenRequest) (client.NewToken, error) {
			return s.fleet.CreateToken(r.Context(), in)
		}),
		call("GET /v1/tokens", "List the named tokens", plain(s.fleet.Tokens)),
		call("DELETE /v1/tokens/{name}", "Revoke a token, and end its sign-ins and streams", byID(s.fleet.RevokeToken)),
		list("GET /v1/audit", "List who changed what, the newest first", pageOf(s.fleet.Audit)),
		call("GET /v1/me", "Show the name and the role of the request's token", plain(s.fleet.Identity)).with(viewers),
	}
}

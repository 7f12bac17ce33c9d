package server

import (
	"net/http"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/client"
)

// maxSignInBytes is small, since anyone may send a sign-in.
const maxSignInBytes = 16 << 10

func (s *Server) routes() []route {
	return slices.Concat(s.runRoutes(), s.fileRoutes(), s.cronRoutes(), s.webhookRoutes(), s.applyRoutes(), s.cardRoutes(), s.profileRoutes(), s.batchRoutes(), s.importRoutes(), s.statusRoutes(), s.teamRoutes(), s.pageRoutes())
}

func (s *Server) statusRoutes() []route {
	return byMethod(admins, []route{
		call("GET /v1/workers", "List the live workers and schedulers", plain(s.fleet.Members)),
		call("GET /v1/fleet", "Count runs by state, queue and time", plain(s.fleet.Overview)),
		call("GET /v1/report", "Say what ran, what failed, what waits and what it cost", func(r *http.Request, q client.ReportQuery) (client.Report, error) {
			return s.fleet.Report(r.Context(), q)
		}),
		call("GET /v1/review", "Say what failed, what waits, and what ran and was spent hour by hour", func(r *http.Request, q client.ReviewQuery) (client.Review, error) {
			return s.fleet.Review(r.Context(), q)
		}),
		call("GET /v1/choices", "List the names that a job may choose from", plain(s.fleet.Choices)),
		call("GET /v1/workspaces", "List the named workspaces", plain(s.fleet.Workspaces)),
		call("DELETE /v1/workspaces/{name}", "Delete a workspace's files", byID(s.fleet.RemoveWorkspace)),

		raw("GET /metrics", "Prometheus metrics", "text/plain", s.cfg.Monitor.Metrics().ServeHTTP),
		raw("GET /openapi.json", "This document", jsonMedia, s.openAPI()).with(browser),
		raw("GET /healthz", "Say that the process is alive", "text/plain", s.cfg.Monitor.Health().ServeHTTP).with(anyone),
		raw("GET /readyz", "Say whether the store answers", "text/plain", s.cfg.Monitor.Readiness().ServeHTTP).with(anyone),
	})
}

func (s *Server) pageRoutes() []route {
	return []route{
		raw("GET /{$}", "The dashboard", "text/html", serveDashboard).with(browser),
		raw("GET /assets/{file}", "A file of the dashboard", "*/*", serveAsset).with(browser),
		call("POST /v1/markdown", "Read Markdown as the elements and text of a page", readMarkdown).with(viewers),
		raw("GET /signin", "The sign-in page", "text/html", serveSignIn).with(anyone),
		s.signInRoute("POST /signin", "Trade the token or a link's code for a session").with(anyone).upTo(maxSignInBytes),
		call("POST /v1/signin-codes", "Make a code that signs one browser in with this token", s.issueCode).with(viewers),
		s.signOutRoute("POST /signout", "End the session").with(viewers),
	}
}

// router guards every route. What matches none is guarded too, so that a
// stranger learns nothing from it.
func (s *Server) router() http.Handler {
	mux := http.NewServeMux()
	for _, rt := range s.routes() {
		mux.Handle(rt.pattern, s.guard(rt.access, rt.serve))
	}
	mux.Handle("/", s.guard(viewers, func(w http.ResponseWriter, r *http.Request) error {
		allowed := allowedMethods(mux, r)
		if len(allowed) == 0 {
			return client.Errorf(client.CodeNoRoute, "nothing is at %.200q: /openapi.json lists the routes", r.URL.Path)
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		return client.Errorf(client.CodeWrongMethod, "%.200q takes no %.20s: use %s", r.URL.Path, r.Method, strings.Join(allowed, " or "))
	}))
	return mux
}

// allowedMethods lists those of a request's path. As in the document, a path that a route spells out is no other route's id.
func allowedMethods(mux *http.ServeMux, r *http.Request) []string {
	var exact, all []string
	for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE"} {
		_, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL})
		if pattern != "/" {
			all = append(all, method)
		}
		if pattern == method+" "+r.URL.Path {
			exact = append(exact, method)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return all
}

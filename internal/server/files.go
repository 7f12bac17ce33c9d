package server

import (
	"context"
	"io"
	"net/http"
	"reflect"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/queue"
)

// maxRunBytes has room for a run's files in base64, with their names.
const maxRunBytes = client.MaxFileBytes*3/2 + maxBodyBytes

func (s *Server) fileRoutes() []route {
	return byMethod(submitters, []route{
		call("GET /v1/runs/{id}/files", "List a run's files", onID(s.fleet.RunFiles)),
		download(s, "GET /v1/runs/{id}/file", "Download one of a run's files", binaryMedia, s.fleet.RunFile),
		call("GET /v1/runs/{id}/steps", "List a run's steps", byID(s.fleet.RunSteps)),
		download(s, "GET /v1/runs/{id}/archive", "Download a run's files, as tar", "application/x-tar", s.fleet.RunArchive),
		download(s, "GET /v1/runs/{id}/diff", "Show what a run or a step changed, as a patch", "text/x-diff", s.fleet.RunDiff),
		download(s, "GET /v1/runs/{id}/bundle", "Download a run's commits, as a git bundle", "application/x-git-bundle", s.runBundle),
		create("POST /v1/runs/{id}/fork", "Start a new run from a step of this one", s.forkRun).upTo(maxRunBytes),
	})
}

func (s *Server) runBundle(ctx context.Context, id string, _ struct{}, w io.Writer) error {
	return s.fleet.RunBundle(ctx, id, w)
}

func (s *Server) forkRun(r *http.Request, in client.ForkRequest) (queue.Run, error) {
	in.Source, in.Foreground = queue.Source(r.Header.Get(client.SourceHeader)), inForeground(r)
	if err := takeKey(r, &in.Key); err != nil {
		return queue.Run{}, err
	}
	return s.fleet.ForkRun(r.Context(), r.PathValue("id"), in)
}

// download is a route that streams something of a run's files.
func download[Query any](s *Server, pattern, summary, media string, write func(context.Context, string, Query, io.Writer) error) route {
	handle := func(w http.ResponseWriter, r *http.Request) error {
		var q Query
		if _, err := readInput(r, &q); err != nil {
			return err
		}
		allowSlowTransfer(w)
		w.Header().Set("Content-Type", media)
		// No browser may show what an agent wrote as a page.
		w.Header().Set("Content-Disposition", "attachment")
		out := &transfer{w: w}
		err := write(r.Context(), r.PathValue("id"), q, out)
		if err != nil && out.begun {
			s.log.Warn("a download broke off", zap.String("route", r.Pattern), zap.Error(err))
			// Only a broken connection can tell the client that it has not got all.
			panic(http.ErrAbortHandler)
		}
		return err
	}
	return route{pattern: pattern, summary: summary, media: media, in: reflect.TypeFor[Query](), handle: handle}
}

// transfer gives a reply more time for as long as the client reads it.
type transfer struct {
	w     http.ResponseWriter
	begun bool
}

func (t *transfer) Write(p []byte) (int, error) {
	t.begun = true
	allowSlowTransfer(t.w)
	return t.w.Write(p)
}

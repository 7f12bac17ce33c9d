package server

import (
	"context"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// longestWait is well within the time after which proxies drop a silent request.
const longestWait = 20 * time.Second

func (s *Server) runRoutes() []route {
	return byMethod(submitters, []route{
		create("POST /v1/runs", "Submit a run", s.submitRun).upTo(maxRunBytes),
		list("GET /v1/runs", "List runs, the newest first", pageOf(s.fleet.Runs)),
		call("GET /v1/runs/{id}", "Show a run", byID(s.fleet.Run)),
		list("GET /v1/runs/{id}/journal", "Read a run's transcript, a page at a time", s.readJournal),
		{
			pattern: "GET /v1/runs/{id}/events", summary: "Follow a run's transcript", handle: s.followRun,
			in: reflect.TypeFor[client.EventsQuery](), out: reflect.TypeFor[transcript.Event](), media: eventStream,
		},
		call("GET /v1/runs/{id}/wait", "Show a run once it has ended, or after 20 seconds", byID(s.waitForRun)),
		call("POST /v1/runs/{id}/cancel", "End a run for good", byID(s.fleet.CancelRun)),
		call("POST /v1/runs/{id}/retry", "Go on with a run that has ended", s.retryRun),
		call("POST /v1/runs/{id}/send", "Steer a run, or follow it up", s.sendToRun).withKey(),
		call("POST /v1/runs/{id}/approve", "Let the command run that a run waits with", onID(s.fleet.ApproveRun)),
		call("POST /v1/runs/{id}/deny", "Have a run go on without that command", onID(s.fleet.DenyRun)),
		call("POST /v1/runs/{id}/answer", "Reply to a run's question", onID(s.fleet.AnswerRun)),
		call("GET /v1/inbox", "List all that waits for a person", func(r *http.Request, _ struct{}) (client.Inbox, error) {
			return s.fleet.Inbox(r.Context())
		}),
		call("POST /v1/runs/cancel", "End the open runs that match", func(r *http.Request, q client.RunQuery) (client.ChangedRuns, error) {
			return s.fleet.CancelRuns(r.Context(), q)
		}),
		call("POST /v1/runs/retry", "Go on with the failed and cancelled runs that match", func(r *http.Request, in client.RetryRunsRequest) (client.ChangedRuns, error) {
			return s.fleet.RetryRuns(r.Context(), in)
		}),
	})
}

func (s *Server) submitRun(r *http.Request, in client.RunRequest) (queue.Run, error) {
	in.Source, in.Foreground = queue.Source(r.Header.Get(client.SourceHeader)), inForeground(r)
	if err := takeKey(r, &in.Key); err != nil {
		return queue.Run{}, err
	}
	return s.fleet.SubmitRun(r.Context(), in)
}

func (s *Server) retryRun(r *http.Request, in client.RetryRequest) (queue.Run, error) {
	in.Foreground = inForeground(r)
	return s.fleet.RetryRun(r.Context(), r.PathValue("id"), in)
}

func (s *Server) sendToRun(r *http.Request, in client.MessageRequest) (queue.Run, error) {
	if err := takeKey(r, &in.Key); err != nil {
		return queue.Run{}, err
	}
	return s.fleet.SendToRun(r.Context(), r.PathValue("id"), in)
}

func inForeground(r *http.Request) bool { return r.Header.Get(client.ForegroundHeader) == "true" }

func (s *Server) readJournal(r *http.Request, p client.Page) ([]transcript.Event, string, error) {
	return s.fleet.Journal(r.Context(), r.PathValue("id"), p)
}

func (s *Server) waitForRun(ctx context.Context, id string) (queue.Run, error) {
	waiting, stop := context.WithTimeout(ctx, longestWait)
	defer stop()
	defer context.AfterFunc(s.stopping, stop)()
	run, err := s.fleet.WaitForRun(waiting, id)
	if err != nil && waiting.Err() != nil {
		return s.fleet.Run(ctx, id)
	}
	return run, err
}

// followRun sends each event of the journal under its number, and once the run
// has ended, the run itself as the event "done".
func (s *Server) followRun(w http.ResponseWriter, r *http.Request) error {
	after, err := resumeFrom(r)
	if err != nil {
		return err
	}
	run, err := s.fleet.Run(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return s.stream(w, r, func(ctx context.Context, out *stream) {
		ended, err := s.fleet.FollowRun(ctx, run.ID, after, func(event transcript.Event) error {
			return out.send("id: "+strconv.Itoa(event.Seq), event)
		})
		// After any error the stream just closes, and the client resumes it.
		if err == nil {
			_ = out.send("event: done", ended)
		}
	})
}

func resumeFrom(r *http.Request) (int, error) {
	var in client.EventsQuery
	_, err := readInput(r, &in)
	if err != nil {
		return 0, err
	}
	if last := r.Header.Get("Last-Event-ID"); last != "" {
		in.After, err = strconv.Atoi(last)
	}
	if err != nil || in.After < 0 {
		return 0, invalidf("Last-Event-ID and after take the id of an event, which is a whole number: leave them out to start at the first")
	}
	return in.After, nil
}

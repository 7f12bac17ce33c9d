package server

import (
	"context"
	"mime"
	"net/http"
	"reflect"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/kanban"
)

func (s *Server) cardRoutes() []route {
	// This has room for the largest attachment in base64.
	const maxAttachBytes = kanban.MaxAttachmentBytes * 3 / 2
	return byMethod(submitters, []route{
		create("POST /v1/cards", "Make a card", s.createCard),
		list("GET /v1/cards", "List a board's cards", pageOf(s.fleet.Cards)),
		call("GET /v1/cards/{id}", "Show a card with its comments and history", byID(s.fleet.Card)),
		call("PATCH /v1/cards/{id}", "Change a card", onID(s.fleet.EditCard)),
		call("GET /v1/cards/{id}/prompt", "Show the prompt that a card's next run would get", byID(s.fleet.CardPrompt)),
		call("GET /v1/cards/{id}/graph", "Show the cards that a card is linked with", byID(s.fleet.CardGraph)),
		call("POST /v1/cards/{id}/comments", "Comment on a card", onID(s.fleet.CommentOnCard)),
		call("POST /v1/cards/{id}/block", "Block a card, and cancel its run", onID(s.fleet.BlockCard)),
		call("POST /v1/cards/{id}/schedule", "Set a card aside until it is unblocked", onID(s.fleet.ScheduleCard)),
		call("POST /v1/cards/{id}/unblock", "Let a card go on", onID(s.fleet.UnblockCard)),
		call("POST /v1/cards/{id}/complete", "Approve a card, which makes it done or lands it", onID(s.fleet.CompleteCard)),
		call("POST /v1/cards/{id}/request-review", "Hand a card's work to a reviewer", onID(s.fleet.RequestReview)),
		call("POST /v1/cards/{id}/request-changes", "Send a card in review back to its implementer", onID(s.fleet.RequestChanges)),
		call("POST /v1/cards/{id}/reopen", "Have a card that is done or waits for review worked on again", onID(s.fleet.ReopenCard)),
		call("POST /v1/cards/{id}/specify", "Start a model that rewrites a card in triage", onID(s.fleet.SpecifyCard)),
		call("POST /v1/cards/{id}/decompose", "Start a model that splits a card in triage", onID(s.fleet.DecomposeCard)),
		create("POST /v1/swarms", "Make the cards of a swarm", s.createSwarm),
		call("POST /v1/cards/{id}/archive", "Take a card off the board", byID(s.fleet.ArchiveCard)),
		call("PUT /v1/cards/{id}/parents/{parent}", "Have a card wait for another", byPath("parent", "id", s.fleet.LinkCards)),
		call("DELETE /v1/cards/{id}/parents/{parent}", "Remove a link", byPath("parent", "id", s.fleet.UnlinkCards)),

		call("POST /v1/cards/{id}/attachments", "Give a file to a card and its children", onID(s.fleet.Attach)).upTo(maxAttachBytes),
		{pattern: "GET /v1/cards/{id}/attachments/{filename}", summary: "Download a card's file", handle: s.downloadAttachment, media: binaryMedia},
		call("DELETE /v1/cards/{id}/attachments/{filename}", "Remove a card's file", byPath("id", "filename", s.fleet.Detach)),

		call("GET /v1/boards", "List the boards, and count their cards", plain(s.fleet.Boards)),
		call("GET /v1/boards/{name}", "Count a board's cards", byID(s.fleet.Board)),
		call("GET /v1/boards/{name}/graph", "Show which of a board's cards wait for which", byID(s.fleet.BoardGraph)),
		{
			pattern: "GET /v1/boards/{name}/events", summary: "Follow what happens on a board from now on", handle: s.watchBoard,
			out: reflect.TypeFor[kanban.Event](), media: eventStream,
		},
	})
}

func (s *Server) createCard(r *http.Request, in client.CardRequest) (kanban.Card, error) {
	if err := takeKey(r, &in.Key); err != nil {
		return kanban.Card{}, err
	}
	return s.fleet.CreateCard(r.Context(), in)
}

func (s *Server) createSwarm(r *http.Request, in client.SwarmRequest) (kanban.Swarm, error) {
	if err := takeKey(r, &in.Key); err != nil {
		return kanban.Swarm{}, err
	}
	return s.fleet.CreateSwarm(r.Context(), in)
}

// downloadAttachment never gives the file's own type, so that no browser runs what an agent wrote.
func (s *Server) downloadAttachment(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("filename")
	content, err := s.fleet.Attachment(r.Context(), r.PathValue("id"), name)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", binaryMedia)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	allowSlowTransfer(w)
	_, _ = w.Write(content) // An error means that the client has left.
	return nil
}

func (s *Server) watchBoard(w http.ResponseWriter, r *http.Request) error {
	// The subscription comes before the reply, so that a client which has its reply misses nothing.
	watching, stop := context.WithCancel(r.Context())
	defer stop()
	events, err := s.fleet.WatchBoard(watching, r.PathValue("name"))
	if err != nil {
		return err
	}
	return s.stream(w, r, func(ctx context.Context, out *stream) {
		defer context.AfterFunc(ctx, stop)()
		for event := range events {
			if out.send("event: card", event) != nil {
				return
			}
		}
	})
}

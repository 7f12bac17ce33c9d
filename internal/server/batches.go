package server

import (
	"net/http"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/queue"
)

// A dataset and its whole results stay on the machine of the command that runs the batch, unless
// it detaches the batch. All but the first group of routes are that command's.
func (s *Server) batchRoutes() []route {
	const maxTrialBytes, maxFileBytes = 17 << 20, 257 << 20
	return byMethod(submitters, []route{
		list("GET /v1/batches", "List batches, the newest first", pageOf(s.fleet.Batches)),
		call("GET /v1/batches/{id}", "Show a batch's progress and scores", byID(s.fleet.Batch)),
		list("GET /v1/batches/{id}/trials", "List a batch's finished trials, with their verdicts", func(r *http.Request, q client.TrialQuery) ([]client.Trial, string, error) {
			return s.fleet.BatchTrials(r.Context(), r.PathValue("id"), q)
		}),
		call("GET /v1/batches/{id}/scores", "Show a batch's scores by its rows' metadata", byID(s.fleet.BatchScores)),
		call("GET /v1/batches/{id}/compare", "Set two batches side by side", onID(s.fleet.CompareBatches)),
		call("POST /v1/batches/{id}/cancel", "Stop a batch, and keep its results", byID(s.fleet.CancelBatch)),
		call("GET /v1/batches/{id}/results", "Fetch the finished trials of a detached batch", func(r *http.Request, in client.BatchResultsQuery) (client.BatchProgress, error) {
			return s.fleet.BatchResults(r.Context(), r.PathValue("id"), in.After)
		}),

		act("POST /v1/batches/check", "Check the choices for a batch's trials", func(r *http.Request, in queue.Choices) error {
			return s.fleet.CheckTrials(r.Context(), in)
		}),
		act("PUT /v1/batches/{id}", "Store a batch's progress", func(r *http.Request, in client.Batch) error {
			in.ID = r.PathValue("id")
			return s.fleet.SaveBatch(r.Context(), in)
		}),
		call("PUT /v1/batches/{id}/excerpts", "Store its finished trials, in short", func(r *http.Request, in client.BatchExcerpts) (client.StoredExcerpts, error) {
			stored, err := s.fleet.SaveExcerpts(r.Context(), r.PathValue("id"), in)
			return client.StoredExcerpts{Stored: stored}, err
		}).upTo(maxTrialBytes),
		act("POST /v1/batches/{id}/detach", "Leave a batch to the fleet", func(r *http.Request, in client.BatchHandover) error {
			return s.fleet.DetachBatch(r.Context(), r.PathValue("id"), in)
		}).upTo(maxTrialBytes),
		call("POST /v1/batches/{id}/heartbeat", "Keep a batch listed as running", func(r *http.Request, in client.BatchHeartbeat) (client.BatchOrder, error) {
			stop, err := s.fleet.BatchHeartbeat(r.Context(), r.PathValue("id"), in.Beat)
			return client.BatchOrder{Stop: stop}, err
		}),
		act("PUT /v1/batches/{id}/budget", "Set the budget that a batch's trials share", func(r *http.Request, in client.BatchBudget) error {
			return s.fleet.SetBatchBudget(r.Context(), r.PathValue("id"), in.Budget, in.Used)
		}),
		call("GET /v1/batches/{id}/budget", "Say whether that budget is spent", func(r *http.Request, _ none) (client.BatchSpending, error) {
			spent, err := s.fleet.BatchBudgetSpent(r.Context(), r.PathValue("id"))
			return client.BatchSpending{Spent: spent}, err
		}),

		call("POST /v1/batches/{id}/trials", "Submit a trial, once for each key", onID(s.fleet.SubmitTrial)).upTo(maxTrialBytes),
		act("POST /v1/batches/{id}/trials/remove", "Forget trials that have ended", func(r *http.Request, in client.BatchTrials) error {
			return s.fleet.RemoveTrials(r.Context(), r.PathValue("id"), in.Runs)
		}),
		act("POST /v1/batches/{id}/trials/cancel", "End a batch's open trials", func(r *http.Request, _ none) error {
			return s.fleet.CancelTrials(r.Context(), r.PathValue("id"))
		}),

		act("PUT /v1/batches/{id}/files/{sha256}", "Store a file that trials share", func(r *http.Request, content []byte) error {
			return s.fleet.PutBatchFile(r.Context(), r.PathValue("id"), r.PathValue("sha256"), content)
		}).upTo(maxFileBytes),
		call("POST /v1/batches/{id}/files/{sha256}/keep", "Keep that file for another week", func(r *http.Request, _ none) (client.BatchFileState, error) {
			stored, err := s.fleet.KeepBatchFile(r.Context(), r.PathValue("id"), r.PathValue("sha256"))
			return client.BatchFileState{Stored: stored}, err
		}),
		act("DELETE /v1/batches/{id}/files/{sha256}", "Remove that file", func(r *http.Request, _ none) error {
			return s.fleet.RemoveBatchFile(r.Context(), r.PathValue("id"), r.PathValue("sha256"))
		}),
	})
}

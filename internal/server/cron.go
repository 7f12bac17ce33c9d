package server

import (
	"net/http"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/queue"
)

func (s *Server) cronRoutes() []route {
	tick := act("POST /v1/cron-tick", "Fire the cron jobs that are due, once", func(r *http.Request, _ none) error {
		return s.fleet.FireDueCronJobs(r.Context())
	})
	return append(byMethod(submitters, []route{
		create("POST /v1/cron", "Schedule a job", s.createCronJob),
		list("GET /v1/cron", "List cron jobs, the oldest first", pageOf(s.fleet.CronJobs)),
		call("GET /v1/cron/{id}", "Show a cron job", byID(s.fleet.CronJob)),
		patch("PATCH /v1/cron/{id}", "Change a cron job", s.fleet.EditCronJob),
		call("DELETE /v1/cron/{id}", "Delete a cron job, its history and its workspace", byID(s.fleet.RemoveCronJob)),
		call("POST /v1/cron/{id}/pause", "Keep a cron job from firing", byID(s.fleet.PauseCronJob)),
		call("POST /v1/cron/{id}/resume", "Have a paused cron job fire again", byID(s.fleet.ResumeCronJob)),
		call("POST /v1/cron/{id}/run", "Start a run of a cron job now", s.triggerCronJob).withKey(),
		call("GET /v1/cron/{id}/runs", "List what became of a cron job's due times", onID(s.fleet.CronHistory)),
		// This and the tick are not below /v1/cron/, where they would hide a job of that name.
		call("GET /v1/cron-runs", "List what became of every cron job's due times", onID(s.fleet.CronHistory)),
	}), tick)
}

func (s *Server) createCronJob(r *http.Request, in client.CronRequest) (client.CronJob, error) {
	if err := takeKey(r, &in.Key); err != nil {
		return client.CronJob{}, err
	}
	return s.fleet.CreateCronJob(r.Context(), in)
}

func (s *Server) triggerCronJob(r *http.Request, in client.TriggerRequest) (queue.Run, error) {
	if err := takeKey(r, &in.Key); err != nil {
		return queue.Run{}, err
	}
	return s.fleet.TriggerCronJob(r.Context(), pathID(r), in)
}

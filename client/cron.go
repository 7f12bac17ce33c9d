package client

import (
	"context"
	"time"

	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// CronFields are the fields of a cron job that its owner chooses.
type CronFields struct {
	Schedule    string       `json:"schedule,omitempty" jsonschema:"A cron expression, an interval, a phrase or a single time. A new job needs it."`
	Prompt      string       `json:"prompt,omitempty"`
	Name        string       `json:"name,omitempty"`
	Timezone    string       `json:"timezone,omitempty" jsonschema:"Default: UTC."`
	Repeat      int          `json:"repeat,omitempty"`
	Retries     int          `json:"retries,omitempty"`
	Overlap     cron.Overlap `json:"overlap,omitempty"`
	Missed      cron.Missed  `json:"missed,omitempty"`
	Deliver     queue.Names  `json:"deliver,omitempty"`
	ContextFrom []string     `json:"context_from,omitempty"`
	Script      *cron.Script `json:"script,omitempty"`
	NoAgent     bool         `json:"no_agent,omitempty"`
	queue.Reporting
	queue.Choices
}

// CronRequest is a new cron job.
type CronRequest struct {
	CronFields
	Key string `json:"key,omitempty" jsonschema:"The same as the Idempotency-Key header."`
}

// CronEdit holds the values of a change to a cron job.
type CronEdit struct {
	CronFields
	AddSkills    queue.Names `json:"add_skills,omitempty"`
	RemoveSkills queue.Names `json:"remove_skills,omitempty"`
}

// TriggerRequest asks for a run of a cron job.
type TriggerRequest struct {
	Key string `json:"key,omitempty" jsonschema:"The same as the Idempotency-Key header."`
}

// CronJob is a stored cron job.
type CronJob struct {
	cron.Job
	// NextRuns are the next times at which it is due, three at most.
	NextRuns []time.Time `json:"next_runs,omitempty"`
}

// HistoryQuery limits a history.
type HistoryQuery struct {
	Limit int `json:"limit,omitempty" max:"1000" jsonschema:"From 1 to 1000. Default: all that are kept, which are the latest 200 of each job."`
}

// CreateCronJob stores a job, and schedules it.
func (c *Client) CreateCronJob(ctx context.Context, in CronRequest) (CronJob, error) {
	return call[CronJob](ctx, c, to("POST /v1/cron").with(in))
}

// CronJob returns one job. Here and below, ref is an id, or a name that only one job has.
func (c *Client) CronJob(ctx context.Context, ref string) (CronJob, error) {
	return call[CronJob](ctx, c, to("GET /v1/cron/{}", ref))
}

// CronJobs returns a page of jobs, the oldest first.
func (c *Client) CronJobs(ctx context.Context, p Page) (jobs []CronJob, next string, err error) {
	return callPage[[]CronJob](ctx, c, to("GET /v1/cron").where(&p))
}

// EditCronJob changes the fields that the patch names.
func (c *Client) EditCronJob(ctx context.Context, ref string, patch Patch[CronEdit]) (CronJob, error) {
	return call[CronJob](ctx, c, to("PATCH /v1/cron/{}", ref).with(patch))
}

// RemoveCronJob deletes a job, its history and its workspace.
func (c *Client) RemoveCronJob(ctx context.Context, ref string) (CronJob, error) {
	return call[CronJob](ctx, c, to("DELETE /v1/cron/{}", ref))
}

// PauseCronJob keeps a job from firing. Its open runs go on.
func (c *Client) PauseCronJob(ctx context.Context, ref string) (CronJob, error) {
	return call[CronJob](ctx, c, to("POST /v1/cron/{}/pause", ref))
}

// ResumeCronJob has a paused job fire again.
func (c *Client) ResumeCronJob(ctx context.Context, ref string) (CronJob, error) {
	return call[CronJob](ctx, c, to("POST /v1/cron/{}/resume", ref))
}

// TriggerCronJob starts a run of a job now.
func (c *Client) TriggerCronJob(ctx context.Context, ref string, in TriggerRequest) (queue.Run, error) {
	return call[queue.Run](ctx, c, to("POST /v1/cron/{}/run", ref).with(in))
}

// CronHistory returns what became of a job's due times, the newest first. With
// an empty ref it covers every job.
func (c *Client) CronHistory(ctx context.Context, ref string, q HistoryQuery) ([]cron.Entry, error) {
	if ref == "" {
		return call[[]cron.Entry](ctx, c, to("GET /v1/cron-runs").where(&q))
	}
	return call[[]cron.Entry](ctx, c, to("GET /v1/cron/{}/runs", ref).where(&q))
}

// FireDueCronJobs does once what a scheduler does by itself.
func (c *Client) FireDueCronJobs(ctx context.Context) error {
	return c.do(ctx, to("POST /v1/cron-tick"))
}

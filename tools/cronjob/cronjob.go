// Package cronjob lets an agent manage the fleet's cron jobs.
//
// Work that an agent writes runs with no toolset or backend that the agent
// lacks, and goes only to targets that the fleet's settings name. The agent of a
// submitter's run changes only that submitter's jobs.
package cronjob

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/tools/skills"
)

// Config is what the tool works with.
type Config struct {
	Jobs *cron.Store
	// Skills, if set, is where the names of skills are checked.
	Skills *skills.Store
	// Rules, if set, judge a job's choices as they do a person's, its skills too, and record each change.
	Rules queue.Rules
	// Timezone is that of a job which names none.
	Timezone string
	// Targets turns what a model wrote into the names of delivery targets, or
	// says which there are.
	Targets func(ctx context.Context, names string) ([]string, error)
	// Scheduling, if set, reports whether a scheduler is alive.
	Scheduling func(ctx context.Context) bool
}

// Toolset returns the toolset named cronjob.
func Toolset(cfg Config) tools.Toolset {
	return tools.Toolset{
		Name:        "cronjob",
		Description: "Schedule jobs, and manage them",
		Tools: []tools.Tool{tools.New(tools.Spec{
			Name:    "cronjob",
			Aliases: []string{"cronjob_manage"},
			Description: "Manage scheduled jobs. Each run is a fresh agent that sees only its prompt and cannot ask anything, so make the prompt complete. " +
				"Its final reply is delivered. create needs a schedule, and a prompt, skills or a no_agent script. update ignores empty values.",
		}, cfg.call)},
	}
}

// arguments are pointers where a field that is cleared differs from one that is left alone.
type arguments struct {
	Action      string    `json:"action" enum:"create,list,update,pause,resume,remove,run"`
	JobID       string    `json:"job_id,omitempty" jsonschema:"An id or a unique name"`
	Prompt      *string   `json:"prompt,omitempty"`
	Schedule    *string   `json:"schedule,omitempty" jsonschema:"Repeating: 'every 2h', 'every monday 9am', '0 9 * * 1-5'. Once: '30m' or an ISO time"`
	Timezone    *string   `json:"timezone,omitempty" jsonschema:"Such as Europe/Paris"`
	Name        *string   `json:"name,omitempty"`
	Repeat      *int      `json:"repeat,omitempty" jsonschema:"Stop after this many runs"`
	Deliver     *string   `json:"deliver,omitempty" jsonschema:"Names of targets, with commas. Default: local, which only keeps the result"`
	Model       *model    `json:"model,omitempty"`
	Script      *string   `json:"script,omitempty" jsonschema:"Path of a shell or Python file, copied now. It runs first and its stdout joins the prompt. No output skips the run"`
	NoAgent     *bool     `json:"no_agent,omitempty" jsonschema:"Deliver the script's stdout, with no agent"`
	ContextFrom *[]string `json:"context_from,omitempty" jsonschema:"Jobs whose latest output joins the prompt"`
	Toolsets    *[]string `json:"enabled_toolsets,omitempty" jsonschema:"Some of yours. Default: all of them"`
	Skills      *[]string `json:"skills,omitempty" jsonschema:"Loaded before the prompt"`
	Workdir     *string   `json:"workdir,omitempty" jsonschema:"An absolute path. Default: a folder of the job's own, kept between runs"`
	Clear       []string  `json:"clear,omitempty" jsonschema:"For update: names of arguments to reset"`

	IncludeDisabled bool `json:"include_disabled,omitempty" hidden:"true"`
	AttachToSession bool `json:"attach_to_session,omitempty" hidden:"true"`
}

type model struct {
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
}

type reply struct {
	Success bool      `json:"success"`
	Error   string    `json:"error,omitempty"`
	JobID   string    `json:"job_id,omitempty"`
	Job     *summary  `json:"job,omitempty"`
	Count   *int      `json:"count,omitempty"`
	Jobs    []summary `json:"jobs,omitzero"`
	RunID   string    `json:"run_id,omitempty"`
	Changed []change  `json:"changed,omitzero"`
	Hint    string    `json:"hint,omitempty"`
	Warning string    `json:"warning,omitempty"`
}

func (r reply) Failed() bool { return !r.Success }

func (cfg Config) call(ctx context.Context, call *tools.Call, args arguments) (reply, error) {
	r, err := cfg.act(ctx, call, args)
	if err == nil && args.Action != "list" && cfg.Rules != nil {
		cfg.Rules.Record(call.AsCreator(ctx), "cron."+strings.Replace(args.Action, "update", "edit", 1), r.JobID)
	}
	switch {
	case err != nil && (ctx.Err() != nil || isSandboxFault(err)):
		return r, err
	case err != nil:
		return reply{Error: err.Error()}, nil
	case args.Action != "remove" && cfg.Scheduling != nil && !cfg.Scheduling(ctx):
		r.Warning = strings.TrimSpace("No scheduler is alive, so nothing fires until the user runs 'drover up' or 'drover scheduler'. " + r.Warning)
	}
	r.Success = true
	return r, nil
}

func (cfg Config) act(ctx context.Context, call *tools.Call, args arguments) (r reply, err error) {
	ignored := args.dropEmpty()
	switch {
	case args.AttachToSession:
		return r, errors.New("attach_to_session is not supported: name a target in deliver")
	case args.Action == "list":
		return cfg.list(ctx)
	case args.Action == "create":
		return cfg.create(ctx, call, args)
	case args.JobID == "":
		return r, fmt.Errorf("%s needs a job_id: list shows them", args.Action)
	}
	job, err := cfg.Jobs.Get(ctx, args.JobID)
	if err != nil {
		return r, err
	}
	if err := call.Run.Creator.MayChangeIn(profile.Canonical(job.Profile), job.ID, job.Creator); err != nil {
		return r, err
	}
	switch args.Action {
	case "update":
		return cfg.update(ctx, call, args, job, ignored)
	case "pause":
		job, err = cfg.Jobs.Pause(ctx, job.ID)
	case "resume":
		job, err = cfg.Jobs.Resume(ctx, job.ID)
	case "remove":
		job, err = cfg.Jobs.Remove(ctx, job.ID)
		return reply{JobID: job.ID}, err
	case "run":
		run, err := cfg.Jobs.Trigger(ctx, job.ID)
		return reply{JobID: run.SourceID, RunID: run.ID}, err
	}
	return reply{JobID: job.ID, Job: new(summarize(job))}, err
}

func (cfg Config) create(ctx context.Context, call *tools.Call, args arguments) (reply, error) {
	spec := cron.Spec{Timezone: cfg.Timezone, Creator: call.Run.Creator}
	if err := cfg.apply(ctx, call, args, &spec); err != nil {
		return reply{}, err
	}
	job, err := cfg.Jobs.Create(ctx, spec)
	return reply{JobID: job.ID, Job: new(summarize(job)), Warning: cfg.Jobs.NameWarning(ctx, job)}, err
}

// mostListed keeps a large fleet from filling the model's context.
const mostListed = 100

func (cfg Config) list(ctx context.Context) (reply, error) {
	jobs, err := cfg.Jobs.List(ctx)
	r := reply{Count: new(len(jobs)), Jobs: []summary{}}
	for _, job := range jobs[max(0, len(jobs)-mostListed):] {
		r.Jobs = append(r.Jobs, summarize(job))
	}
	if len(jobs) > mostListed {
		r.Warning = fmt.Sprintf("These are the newest %d jobs.", mostListed)
	}
	return r, err
}

type summary struct {
	JobID         string      `json:"job_id"`
	Name          string      `json:"name"`
	Prompt        string      `json:"prompt_preview,omitempty"`
	Schedule      string      `json:"schedule"`
	Timezone      string      `json:"timezone"`
	State         cron.State  `json:"state"`
	NextRunAt     *time.Time  `json:"next_run_at"`
	Repeat        int         `json:"repeat,omitempty"`
	Deliver       []string    `json:"deliver,omitempty"`
	Toolsets      []string    `json:"enabled_toolsets,omitempty"`
	Skills        []string    `json:"skills,omitempty"`
	LastStatus    cron.Status `json:"last_status,omitempty"`
	LastError     string      `json:"last_error,omitempty"`
	DeliveryError string      `json:"last_delivery_error,omitempty"`
	FailureStreak int         `json:"failure_streak,omitempty"`
}

func summarize(job cron.Job) summary {
	s := summary{
		JobID: job.ID, Name: job.Name, Prompt: fmt.Sprintf("%.100s", job.Prompt), Schedule: job.Schedule, Timezone: job.Timezone,
		State: job.State, Repeat: job.Repeat, Deliver: job.Deliver, Toolsets: job.Toolsets, Skills: job.Skills,
		LastStatus: job.LastStatus, LastError: job.LastError, DeliveryError: job.LastDeliveryError, FailureStreak: job.FailureStreak,
	}
	if next := job.Upcoming(1); len(next) > 0 {
		s.NextRunAt = &next[0]
	}
	return s
}

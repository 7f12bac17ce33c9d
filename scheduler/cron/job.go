package cron

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/drover-fleet/drover/internal/store/versioned"
	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/queue"
)

// The errors that are the caller's to fix.
var (
	// ErrInvalid marks a job, a schedule or a request that was refused for what it says.
	ErrInvalid = errors.New("invalid cron job")
	// ErrNotFound means that no job has the id or name.
	ErrNotFound = errors.New("no such cron job")
)

// invalidError is an ErrInvalid that prints only its own message.
type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == ErrInvalid }

func invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// Overlap says what becomes of a due time while an earlier run has not ended.
type Overlap string

// The policies for overlap.
const (
	OverlapSkip Overlap = "skip"
	// OverlapQueue has the runs take turns.
	OverlapQueue Overlap = "queue"
	// OverlapAllow runs them side by side, and so without the job's workspace.
	OverlapAllow Overlap = "allow"
)

// Missed says what becomes of due times that passed with no scheduler alive.
type Missed string

// The policies for missed times.
const (
	// MissedCatchUp gives the latest of them a run.
	MissedCatchUp Missed = "catch-up"
	MissedSkip    Missed = "skip"
)

// State says whether a job fires.
type State string

// The states of a job.
const (
	Scheduled State = "scheduled"
	Paused    State = "paused"
	// Completed jobs have no time or repeat left. Their last run may still be open.
	Completed State = "completed"
)

const (
	maxNameLength  = 100
	maxRetries     = 20
	maxContextJobs = 20
)

// Spec is what a user specifies for a job.
type Spec struct {
	// Name defaults to the start of the prompt, or a skill's or the script's name.
	Name     string `json:"name"`
	Prompt   string `json:"prompt"`
	Schedule string `json:"schedule"`
	// Timezone is a name such as Europe/Paris. Default: UTC.
	Timezone string `json:"timezone"`

	// Repeat is how many due times get a run. Zero is no limit.
	Repeat  int     `json:"repeat"`
	Overlap Overlap `json:"overlap"`
	Missed  Missed  `json:"missed"`
	// Retries is how often a failed run is opened again before it counts as failed.
	Retries int `json:"retries"`

	// Deliver names the targets that get results and failures.
	Deliver []string `json:"deliver,omitempty"`
	// ContextFrom lists the jobs whose latest output goes before the prompt.
	// Names are taken too, and stored as ids.
	ContextFrom []string `json:"context_from,omitempty"`
	Script      *Script  `json:"script,omitempty"`
	// NoAgent makes the script's output the result.
	NoAgent bool `json:"no_agent"`
	// Reporting makes a report on the fleet the result.
	queue.Reporting

	// The rest means what it does in queue.Job.
	Profile   string          `json:"profile,omitempty"`
	Provider  string          `json:"provider,omitempty"`
	Model     string          `json:"model,omitempty"`
	Toolsets  []string        `json:"toolsets,omitempty"`
	Skills    []string        `json:"skills,omitempty"`
	Backend   string          `json:"backend,omitempty"`
	Image     string          `json:"image,omitempty"`
	Cwd       string          `json:"cwd,omitempty"`
	Resources queue.Resources `json:"resources,omitzero"`
	Queue     string          `json:"queue,omitempty"`
	MaxSteps  int             `json:"max_steps,omitempty"`
	Timeout   queue.Duration  `json:"timeout,omitempty"`
	queue.Budget
	queue.Options
	SpendsFrom string `json:"spends_from,omitempty"`
	queue.Creator
}

// Choices returns those that the spec makes for its runs.
func (s Spec) Choices() queue.Choices {
	return queue.Choices{
		Profile: s.Profile, Provider: s.Provider, Model: s.Model, Toolsets: s.Toolsets, Skills: s.Skills,
		Backend: s.Backend, Image: s.Image, Cwd: s.Cwd, Resources: s.Resources,
		Queue: s.Queue, MaxSteps: s.MaxSteps, Timeout: s.Timeout, Budget: s.Budget, Options: s.Options,
	}
}

// Requires names the features that a worker must have to take the job's runs.
func (s Spec) Requires() []string { return Job{Spec: s}.runJob("", "").Requires() }

// With returns the spec with these choices in place of its own. With another budget,
// it no longer spends from its creator's.
func (s Spec) With(c queue.Choices) Spec {
	if c.Budget != s.Budget {
		s.SpendsFrom = ""
	}
	s.Profile, s.Provider, s.Model, s.Toolsets, s.Skills = c.Profile, c.Provider, c.Model, c.Toolsets, c.Skills
	s.Backend, s.Image, s.Cwd, s.Resources = c.Backend, c.Image, c.Cwd, c.Resources
	s.Queue, s.MaxSteps, s.Timeout, s.Budget, s.Options = c.Queue, c.MaxSteps, c.Timeout, c.Budget, c.Options
	return s
}

// Job is a stored job, and the results of its runs so far.
type Job struct {
	ID string `json:"id"`
	Spec
	State     State      `json:"state"`
	CreatedAt time.Time  `json:"created_at"`
	NextRunAt *time.Time `json:"next_run_at"`
	// Fired counts the due times that got a run.
	Fired int `json:"fired"`

	// OpenRuns counts its runs that have not ended.
	OpenRuns int `json:"open_runs"`
	// Waiting is set while no worker would take them.
	Waiting string `json:"waiting,omitempty"`

	// These describe the latest run that has ended.
	LastRunID  string     `json:"last_run_id,omitempty"`
	LastRunAt  *time.Time `json:"last_run_at"`
	LastStatus Status     `json:"last_status"`
	// LastError is its error, or if it succeeded, its warning.
	LastError string `json:"last_error"`
	// FailureStreak counts the runs that have failed since one succeeded.
	FailureStreak int `json:"failure_streak"`
	// LastOutput is the start of the latest result that was not silent.
	LastOutput string `json:"last_output,omitempty"`
	// LastDeliveryError says why the latest message has not reached a target.
	LastDeliveryError string `json:"last_delivery_error"`

	// start is what the schedule counts from.
	start time.Time
	// version changes with the spec, the state and the next time.
	version string
	// lastMessage is the id of its latest message in the outbox.
	lastMessage string
	// storedSpec is the JSON that the spec was read from.
	storedSpec string
}

// Upcoming returns up to n of the times at which the job is due next.
func (j Job) Upcoming(n int) []time.Time {
	schedule, err := j.schedule()
	if err != nil || j.NextRunAt == nil {
		return nil
	}
	if j.Repeat > 0 {
		n = min(n, j.Repeat-j.Fired)
	}
	var times []time.Time
	for at := j.NextRunAt.In(schedule.zone); len(times) < n && !at.IsZero(); at = schedule.Next(at) {
		times = append(times, at)
	}
	return times
}

func (j Job) schedule() (Schedule, error) { return ParseSchedule(j.Schedule, j.Timezone, j.start) }

// unknown returns the part of the stored spec that only a later version of drover knows.
func (j Job) unknown() (versioned.Unknown, error) {
	return versioned.UnknownIn[Spec]([]byte(j.storedSpec))
}

func (j Job) usedUp() bool { return j.Repeat > 0 && j.Fired >= j.Repeat }

// dueAt schedules the job, or completes it if nothing is left.
func (j *Job) dueAt(next time.Time) {
	j.State, j.NextRunAt = Scheduled, &next
	if next.IsZero() || j.usedUp() {
		j.State, j.NextRunAt = Completed, nil
	}
}

// normalize fills in the defaults, and refuses what cannot work.
func (j *Job) normalize() (Schedule, error) {
	schedule, err := j.schedule()
	if err != nil {
		return schedule, err
	}
	j.Schedule, j.Timezone = schedule.text, schedule.zone.String()
	j.Overlap, j.Missed = cmp.Or(j.Overlap, OverlapSkip), cmp.Or(j.Missed, MissedCatchUp)
	j.NoAgent = j.NoAgent || j.Report
	j.Name = oneLine(j.Name)
	if j.Name == "" {
		j.Name = j.defaultName()
	}
	switch {
	case len([]rune(j.Name)) > maxNameLength:
		err = fmt.Errorf("the name is over %d characters: shorten it", maxNameLength)
	case !slices.Contains([]Overlap{OverlapSkip, OverlapQueue, OverlapAllow}, j.Overlap):
		err = fmt.Errorf("overlap is %.40q: it must be skip, queue or allow", j.Overlap)
	case j.Missed != MissedCatchUp && j.Missed != MissedSkip:
		err = fmt.Errorf("missed is %.40q: it must be catch-up or skip", j.Missed)
	case j.Repeat < 0:
		err = fmt.Errorf("repeat is %d: it must be 1 or more, or 0 for no limit", j.Repeat)
	case j.Repeat > 1 && schedule.once():
		err = fmt.Errorf(`the schedule %q is due once, so it cannot repeat %d times: write one like "every 30m"`, j.Schedule, j.Repeat)
	case j.Retries < 0 || j.Retries > maxRetries:
		err = fmt.Errorf("retries is %d: it must be from 0 to %d", j.Retries, maxRetries)
	case j.Report && (strings.TrimSpace(j.Prompt) != "" || j.Script != nil || len(j.Skills)+len(j.ContextFrom) > 0 || j.Repo != "" || j.HasRequirements()):
		err = errors.New("a report takes no prompt, script, skill, context, repository or check: to have an agent read it, make a second job with --context-from")
	case j.NoAgent && j.Script == nil && !j.Report:
		err = errors.New("a job with no agent needs a script: give it one")
	case j.NoAgent && (j.HasGoal() || j.OutputSchema != ""):
		err = errors.New("a job with no agent takes no --goal or --output-schema: use --check, which finds the script's output in $ANSWER_FILE")
	case len(j.ContextFrom) > maxContextJobs:
		err = fmt.Errorf("the job takes context from over %d others: name fewer", maxContextJobs)
	default:
		err = j.checkRun()
	}
	if err != nil {
		return schedule, invalidError{err}
	}
	return schedule, nil
}

// checkRun says why no run could be made of the job.
func (j Job) checkRun() error {
	if err := j.Script.check(); err != nil {
		return err
	}
	run := j.runJob("", "")
	if err := run.Validate(); err != nil {
		return err
	}
	// A single run may name a consumer's private queue, but a cron job outlives any consumer.
	return queue.CheckQueueName(run.Queue)
}

func (s Spec) defaultName() string {
	name := oneLine(clip.Chars(strings.TrimSpace(s.Prompt), 50, ""))
	if s.Report {
		return "Fleet report"
	}
	if name == "" && len(s.Skills) > 0 {
		return oneLine(clip.Chars(s.Skills[0], 50, ""))
	}
	if name == "" && s.Script != nil {
		return oneLine(clip.Chars(s.Script.Name, 50, ""))
	}
	return name
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

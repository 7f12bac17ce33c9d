package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// SubmitRun stores a run. If the key names another, it returns that one with its error.
func (l *Local) SubmitRun(ctx context.Context, in client.RunRequest) (queue.Run, error) {
	prepared, err := l.Prepare(ctx, in)
	if err != nil {
		return queue.Run{}, err
	}
	return l.Submit(ctx, prepared)
}

// Prepared is a run that has been checked, and whose files are stored. A command that
// brings its own worker changes the job's queue before it submits it.
type Prepared struct {
	Job queue.Job
	// start is the beginning of a fork's journal.
	start queue.Batch
}

// Prepare checks a request, and returns its run.
func (l *Local) Prepare(ctx context.Context, in client.RunRequest) (Prepared, error) {
	return l.prepare(ctx, in, in.Canonical(), in.Profile)
}

// prepare judges only the choices that are given, among all that the request has. The others were made for the profile from.
func (l *Local) prepare(ctx context.Context, in client.RunRequest, given queue.Choices, from string) (p Prepared, err error) {
	source := cmp.Or(in.Source, queue.SourceAPI)
	if source != queue.SourceAPI && source != queue.SourceCLI {
		return p, invalidf("a run's source is %.40q: it must be api or cli", source)
	}
	creator := l.creator(ctx)
	p.Job = queue.Job{
		Prompt: in.Prompt, Key: creator.OwnKey(in.Key), Workspace: in.Workspace, Source: source, Creator: creator, Foreground: in.Foreground,
	}.With(in.Canonical())
	if err := p.Job.Validate(); err != nil {
		return p, err
	}
	workspace := queue.Job{Creator: creator, Profile: p.Job.Profile, Workspace: in.Workspace}
	if err := cmp.Or(l.permitChange(ctx, from, p.Job, given), l.Permit(ctx, workspace)); err != nil {
		return p, err
	}
	if in.Repo != "" && in.Workspace != "" {
		return p, invalidf("a run with --repo works in a clone of its own: drop --workspace, and use --branch to go on from run to run")
	}
	if err := l.CheckChoices(ctx, source, given, p.Job.Choices()); err != nil {
		return p, err
	}
	if p.Job.Deliver, err = l.ResolveTargets(ctx, in.Deliver...); err != nil {
		return p, err
	}
	p.Job.Inputs, err = l.storeInputs(ctx, in.Files)
	return p, err
}

// Submit stores a run that has been prepared.
func (l *Local) Submit(ctx context.Context, p Prepared) (queue.Run, error) {
	job := p.Job
	// Only the finished job tells whether it gets its profile's harness.
	if job.Ask {
		if err := l.checkFitsHarnessWithProfile(ctx, job); err != nil {
			return queue.Run{}, err
		}
	}
	// A caller that gives up must not leave a run that is stored but not yet delivered.
	run, err := l.runs.SubmitFrom(context.WithoutCancel(ctx), job, p.start)
	if err != nil {
		return run, err
	}
	if !run.Repeated {
		l.recordStart(ctx, run)
	}
	if job.Key == "" {
		return run, nil
	}
	stored, asked := runRequestOf(run.Job), runRequestOf(job)
	if run.Retries > 0 {
		// A retry may have changed these since the first request.
		fields.Copy(&asked, &stored, fields.Of(&client.RetryRequest{}).Names())
	}
	return run, checkRepeat(run.ID, stored, asked)
}

func (l *Local) recordStart(ctx context.Context, run queue.Run) {
	if run.ForkedFrom != "" {
		l.Record(ctx, "run.fork", run.ID, "from "+run.ForkedFrom)
		return
	}
	l.Record(ctx, "run.submit", run.ID)
}

// keyedRun is what a repeated request must agree on.
type keyedRun struct {
	client.RunRequest
	Files      string `json:"files"`
	ForkedFrom string `json:"forked_from"`
}

func runRequestOf(job queue.Job) keyedRun {
	job.Queue = SharedQueue(cmp.Or(job.Queue, queue.DefaultQueue))
	keyed := keyedRun{RunRequest: client.RunRequest{Prompt: job.Prompt, Workspace: job.Workspace, Deliver: job.Deliver, Choices: job.Choices()}, ForkedFrom: job.ForkedFrom}
	if job.Inputs != nil {
		keyed.Files = job.Inputs.SHA256
	}
	return keyed
}

// Run returns one run, with why it waits or why its result has not reached a target.
func (l *Local) Run(ctx context.Context, id string) (queue.Run, error) {
	run, err := l.runs.Get(ctx, id)
	if err != nil {
		return run, err
	}
	shown := []queue.Run{run}
	l.runs.ExplainWaits(ctx, shown)
	return l.warnOfUndelivered(ctx, shown[0])
}

// warnOfUndelivered adds to the run's warnings, which its worker has stored before anything was sent.
func (l *Local) warnOfUndelivered(ctx context.Context, run queue.Run) (queue.Run, error) {
	if len(run.Job.Deliver) == 0 || !run.State.Final() {
		return run, nil
	}
	found, err := deliver.NewOutbox(l.runs.Redis()).Deliveries(ctx, run.DeliveryID())
	for _, d := range found[run.DeliveryID()] {
		switch {
		case d.State == deliver.Failed:
			run.Warning += fmt.Sprintf("\nthe delivery to %s failed: %s", d.Target, d.Error)
		case d.State == deliver.Pending && d.Error != "":
			run.Warning += fmt.Sprintf("\nthe delivery to %s is still being tried: %s", d.Target, d.Error)
		}
	}
	run.Warning = strings.TrimPrefix(run.Warning, "\n")
	return run, err
}

// CancelRun ends a run for good.
func (l *Local) CancelRun(ctx context.Context, id string) (queue.Run, error) {
	if err := l.mayChangeRun(ctx, id); err != nil {
		return queue.Run{}, err
	}
	run, err := l.runs.Cancel(ctx, id)
	if err == nil && run.State == queue.Cancelled {
		l.Record(ctx, "run.cancel", run.ID)
	}
	return run, err
}

// RetryRun opens a run that has ended.
func (l *Local) RetryRun(ctx context.Context, id string, in client.RetryRequest) (queue.Run, error) {
	run, err := l.runs.Get(ctx, id)
	if err != nil {
		return run, err
	}
	return l.RetryOn(ctx, run, in, "")
}

// RetryOn is RetryRun for a run that has been read. A command that brings its own worker gives that one's private queue.
func (l *Local) RetryOn(ctx context.Context, run queue.Run, in client.RetryRequest, private string) (queue.Run, error) {
	if err := l.mayChange(ctx, run.ID, run.Job.Creator, run.Job.Profile); err != nil {
		return run, err
	}
	if in.RenewBudget {
		renewed, err := l.renewedBudget(ctx, run)
		if err != nil {
			return run, err
		}
		in.Budget = queue.Budget{Cost: cmp.Or(in.Cost, renewed.Cost), Tokens: cmp.Or(in.Tokens, renewed.Tokens)}
	}
	options, err := RetryOptions(run, in)
	if err != nil {
		return run, err
	}
	if err := l.permitChange(ctx, run.Job.Profile, run.Job, *options.Changes); err != nil {
		return run, err
	}
	if changes := *options.Changes; changes.Ask || changes.HasHarness() {
		if err := l.checkFitsHarnessWithProfile(ctx, run.Job.With(changes.Or(run.Job.Choices()))); err != nil {
			return run, err
		}
	}
	options.Queue = cmp.Or(private, options.Queue)
	run, err = l.runs.Retry(context.WithoutCancel(ctx), run.ID, options)
	return run, l.record(ctx, err, "run.retry", run.ID, fields.Of(&in).Set().Names()...)
}

// renewedBudget returns the budget that leaves a run as much as its own, or its profile's, allows in all.
func (l *Local) renewedBudget(ctx context.Context, run queue.Run) (renewed queue.Budget, err error) {
	p, err := l.profiles.Get(ctx, run.Job.Profile)
	if err != nil {
		return renewed, asInvalid(err)
	}
	budget, used := run.Job.Choices().Or(p.Choices()).Budget, queue.Budget{Cost: max(run.Usage.Cost, 0), Tokens: run.Usage.Tokens()}
	if budget == (queue.Budget{}) && run.Limit == queue.LimitBudget {
		// It was a worker's setting, which is not known here, but is about what the run has used.
		budget = used
	}
	if budget.Cost > 0 {
		renewed.Cost = budget.Cost + used.Cost
	}
	if budget.Tokens > 0 {
		renewed.Tokens = budget.Tokens + used.Tokens
	}
	return renewed, nil
}

const addFromStart = `add --from-start (in the API, {"from_start": true})`

// RetryOptions checks that a run may be retried in that way.
func RetryOptions(run queue.Run, in client.RetryRequest) (none queue.RetryOptions, err error) {
	switch {
	case !run.State.Final():
		return none, client.Errorf(client.CodeRunNotEnded, "%s is %s, and only a run that has ended can be retried", run.ID, run.State)
	case run.Job.Attended:
		return none, client.Errorf(client.CodeConflict, "%s needs a person: go on with 'drover chat --resume %[1]s'", run.ID)
	case run.State == queue.Succeeded && !in.FromStart:
		return none, client.Errorf(client.CodeConflict, "%s succeeded, so nothing is left to do: %s to run it again", run.ID, addFromStart)
	case !in.FromStart && (in.Repo != "" && in.Repo != run.Job.Repo || in.Ref != "" && in.Ref != run.Job.Ref):
		return none, invalidf("%s keeps the files that it began with: %s to give it another repository or ref", run.ID, addFromStart)
	}
	return optionsOf(in)
}

// optionsOf checks what does not depend on the run.
func optionsOf(in client.RetryRequest) (none queue.RetryOptions, err error) {
	if in.SystemPrompt != nil && !in.FromStart {
		return none, invalidf("a conversation keeps the system prompt that it began with: %s to change it", addFromStart)
	}
	if err := checkQueue(in.Queue); err != nil {
		return none, err
	}
	var changes queue.Choices
	fields.Copy(&changes, &in, fields.Of(&in).Names())
	return queue.RetryOptions{FromStart: in.FromStart, Queue: in.Queue, Foreground: in.Foreground, Changes: new(changes.Canonical())}, nil
}

// Journal returns a page of a run's events. Its cursor is the number of the last one read.
func (l *Local) Journal(ctx context.Context, id string, p client.Page) (events []transcript.Event, next string, err error) {
	after, err := positionOf(p.Cursor, "an event")
	if err != nil {
		return nil, "", err
	}
	entries, more, err := l.runs.JournalPage(ctx, id, after, p.Size())
	if err != nil {
		return nil, "", err
	}
	if events, err = transcript.DecodeAll(entries); err != nil {
		return nil, "", err
	}
	if more {
		next = strconv.Itoa(after + len(entries))
	}
	return events, next, nil
}

// Transcript returns all of a run's events so far.
func (l *Local) Transcript(ctx context.Context, id string) ([]transcript.Event, error) {
	entries, err := l.runs.Journal(ctx, id, 0)
	if err == nil && len(entries) == 0 {
		_, err = l.runs.Get(ctx, id)
	}
	if err != nil {
		return nil, err
	}
	return transcript.DecodeAll(entries)
}

// FollowRun passes a run's events to see until the run has ended. see may be nil.
func (l *Local) FollowRun(ctx context.Context, id string, after int, see func(transcript.Event) error) (queue.Run, error) {
	if see == nil {
		return l.runs.Wait(ctx, id)
	}
	return l.runs.Follow(ctx, id, after, func(entry queue.Entry) error {
		event, err := transcript.Decode(entry.Seq, entry.Data)
		if err != nil {
			return err
		}
		return see(event)
	})
}

// WaitForRun returns the run when it has ended. All waits share one connection.
func (l *Local) WaitForRun(ctx context.Context, id string) (queue.Run, error) {
	l.mu.Lock()
	if l.waiter == nil {
		l.waiter = l.runs.NewWaiter(context.WithoutCancel(ctx))
	}
	waiter := l.waiter
	l.mu.Unlock()
	return waiter.Wait(ctx, id)
}

// Repeated returns the id of what a request's key already names, if that is why
// the request was refused.
func Repeated(err error) (id string, found bool) {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || refusal.Code != client.CodeKeyConflict {
		return "", false
	}
	return refusal.ID, refusal.ID != ""
}

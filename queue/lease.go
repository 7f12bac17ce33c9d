package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-fleet/drover/internal/host/clock"
	"github.com/drover-fleet/drover/internal/store/lua"
	"github.com/drover-fleet/drover/internal/store/record"
	"github.com/drover-fleet/drover/transcript"
)

// The causes with which a lease's context ends, and its writes fail.
var (
	// ErrCancelled means that the run was cancelled. What it started should be ended.
	ErrCancelled = errors.New("the run was cancelled")
	// ErrLeaseLost means that another worker may hold the run, so nothing of it may be touched.
	ErrLeaseLost = errors.New("the lease on the run was lost")
)

// Reason is why an attempt after the first was needed.
type Reason string

// The reasons for another attempt.
const (
	ReasonTakeover  Reason = "takeover"  // the last worker fell silent
	ReasonHandback  Reason = "handback"  // the last worker released the run
	ReasonBudget    Reason = "budget"    // it did so for a budget that was spent
	ReasonParked    Reason = "parked"    // it did so for a model that was down, or because it was unfit
	ReasonPostponed Reason = "postponed" // it did so because it could not go on for now
	ReasonRetry     Reason = "retry"     // the run had ended, and was opened again
	ReasonAnswer    Reason = "answer"    // it had waited for a person
	ReasonFollowUp  Reason = "follow_up" // it had ended, and got a message
)

// Lease is one worker's right to work on a run. Its methods wait through an outage
// of Redis, until they succeed, the lease ends or their context does.
//
// Plumbing: the worker package is built on it.
type Lease struct {
	// Run is the run as it was claimed.
	Run Run
	// Reason is empty for a first attempt.
	Reason Reason
	// FromStart says that the run's latest retry, if any, asked to start over.
	FromStart bool
	// Spent is how long earlier attempts held the run since its last retry.
	Spent time.Duration
	// Waited is how long the run had been waiting for trouble to pass when it was claimed.
	Waited time.Duration
	// Workspace is the name under which backends keep the job's workspace, if it
	// has one. It is the same for each attempt, and never comes back after a drop.
	Workspace string
	// AccountBudget is that of the job's account, as it was at the claim.
	AccountBudget Budget
	// Answer is the latest that the run was given. An earlier attempt may have used it already.
	Answer *transcript.Answer
	// ClosedUpTo is the last attempt whose sandbox must not be used again: see [Store.MayCloseSandbox].
	ClosedUpTo int

	hasMail      atomic.Bool
	consumer     *Consumer
	token        string
	sharesBudget bool
	ctx          context.Context
	end          context.CancelCauseFunc

	mu     sync.Mutex // orders appends
	length int        // of the journal; unknown while negative
	usage  Usage
	// byModel is that usage, by the models' names.
	byModel map[string]Usage
}

func (c *Consumer) newLease(r record.Hash) (*Lease, error) {
	run, err := runOf(r)
	if err != nil {
		return nil, err
	}
	byModel, err := usageByModel(r, run.Usage)
	if err != nil {
		return nil, err
	}
	l := &Lease{
		Run:           run,
		Reason:        Reason(r["reason"]),
		FromStart:     r["from_start"] == "1",
		Spent:         time.Duration(r.Int64("spent")) * time.Microsecond,
		Waited:        waitedUntil(r, "claimed"),
		Workspace:     r["generation"],
		sharesBudget:  r["shares"] != "",
		AccountBudget: Budget{Cost: Cost(r.Int64("max_cost")), Tokens: r.Int("max_tokens")},
		Answer:        run.answer,
		ClosedUpTo:    r.Int("closed"),
		consumer:      c,
		token:         r["token"],
		usage:         run.Usage,
		byModel:       byModel,
	}
	l.hasMail.Store(run.HasMail)
	if run.Attempts > 1 || r["copied"] != "" {
		l.length = -1
	}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	return l, nil
}

// Context ends with ErrCancelled or ErrLeaseLost as its cause.
func (l *Lease) Context() context.Context { return l.ctx }

// Journal returns what earlier attempts wrote. Call it before the first Append.
func (l *Lease) Journal(ctx context.Context) (entries []Entry, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.length == 0 {
		return nil, nil
	}
	err = l.Persist(ctx, func() error {
		return l.consumer.store.eachEntry(ctx, l.Run.ID, len(entries), wholeJournal, func(entry Entry) error {
			entries = append(entries, entry)
			return context.Cause(l.ctx)
		})
	})
	if err != nil {
		return nil, err
	}
	l.length = len(entries)
	return entries, nil
}

// Batch is what one [Lease.Append] writes.
type Batch struct {
	Entries []json.RawMessage
	// Usage is added to the run's, the day's and its account's.
	Usage Usage
	// ByModel says which models that usage is of, by their names. One with no usage was only chosen.
	ByModel map[string]Usage
	// Progress says that a piece of work was finished. It resets the count of
	// takeovers after which a run is failed for killing its workers.
	Progress bool
	// Keep names blobs, which then live as long as the run does.
	Keep []string
	// MailRead is how many of the oldest messages the entries hold: see [Lease.Mail].
	MailRead int
}

// Append adds to the journal, all or nothing. When it returns nil, the lease was
// held a moment ago, so the caller may act on what it wrote. After an error the
// batch may or may not be stored, and nothing more can be appended.
func (l *Lease) Append(ctx context.Context, batch Batch) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.length < 0 {
		return errors.New("append to a journal whose end is not known")
	}
	length, usage := l.length, l.usage.Plus(batch.Usage)
	encoded, err := json.Marshal(usage)
	if err != nil {
		return err
	}
	models, err := l.addByModel(batch)
	if err != nil {
		return err
	}
	args := append(make([]any, 0, 8+len(batch.Entries)), length, encoded, batch.Progress,
		max(0, batch.Usage.Tokens()), int64(max(0, batch.Usage.Cost)), strings.Join(batch.Keep, ","), batch.MailRead, models)
	for _, entry := range batch.Entries {
		args = append(args, []byte(entry))
	}
	l.length = -1
	if batch.MailRead > 0 {
		l.hasMail.Store(false)
	}
	if err := l.writePromptly(ctx, appendScript, args...); err != nil {
		return err
	}
	l.length, l.usage = length+len(batch.Entries), usage
	return nil
}

// addByModel returns the record's field models as it is with the batch, or nothing if that does not change it.
func (l *Lease) addByModel(batch Batch) ([]byte, error) {
	byModel := batch.ByModel
	if byModel == nil && batch.Usage.ModelCalls > 0 {
		byModel = map[string]Usage{"": batch.Usage}
	}
	if len(byModel) == 0 {
		return nil, nil
	}
	for name, used := range byModel {
		l.byModel[name] = l.byModel[name].Plus(used)
	}
	return json.Marshal(l.byModel)
}

// Confirm returns nil if the lease was held a moment ago, as Append does, but writes
// nothing. Call it before an action that has no journal entry of its own.
func (l *Lease) Confirm(ctx context.Context) error {
	return l.writePromptly(ctx, confirmScript)
}

// writePromptly follows a slow write with empty ones, until an answer comes quickly. An answer that
// took a good part of a lease, perhaps because this process was frozen, no longer shows that
// the lease is held.
func (l *Lease) writePromptly(ctx context.Context, script lua.Script, args ...any) error {
	sent := time.Now()
	err := l.write(ctx, script, args...)
	if err == nil {
		// This wait counts as part of the answer's time, since the lease may end during it.
		l.consumer.pacer.wait()
	}
	for err == nil && time.Since(sent) >= l.consumer.cfg.Lease/2 {
		sent = time.Now()
		err = l.write(ctx, confirmScript)
	}
	return err
}

// Finish ends the run. The outcome's state must be final.
func (l *Lease) Finish(ctx context.Context, outcome Outcome) error {
	if !outcome.State.Final() {
		return fmt.Errorf("finish a run as %q, which is not final", outcome.State)
	}
	encoded, err := json.Marshal(outcome)
	if err != nil {
		return fmt.Errorf("encode the outcome: %w", err)
	}
	return l.write(ctx, finishScript, string(outcome.State), encoded)
}

// Release hands the run back, ahead of the backlog. It counts as no failure.
func (l *Lease) Release(ctx context.Context) error {
	return l.write(ctx, releaseScript)
}

// Host names the machine of the consumer that has the lease.
func (l *Lease) Host() string { return l.consumer.cfg.Host }

// write runs a script that checks the fence and answers with its verdict.
func (l *Lease) write(ctx context.Context, script lua.Script, args ...any) error {
	args = append([]any{l.Run.ID, l.consumer.id, l.token}, args...)
	var verdict string
	err := l.Persist(ctx, func() (err error) {
		verdict, err = l.consumer.store.call(ctx, script, args...).Text()
		return err
	})
	if err != nil {
		return err
	}
	return l.applyVerdict(verdict)
}

// applyVerdict ends the lease unless the fence has answered that it is still held.
func (l *Lease) applyVerdict(verdict string) error {
	switch verdict {
	case "ok":
		return nil
	case "mail":
		l.hasMail.Store(true)
		return nil
	case "cancelled":
		l.end(ErrCancelled)
	default:
		l.end(ErrLeaseLost)
	}
	return context.Cause(l.ctx)
}

// Persist repeats a request until Redis takes it, so that an outage delays the
// run but does not fail it. An error that another try would only repeat, such as a
// refusal or a record that does not decode, is returned at once. It waits only a minute for a journal or a file that is
// in the blob store, and not at all for one that is lost or out of this worker's reach.
//
// Plumbing: a worker reads profiles and files through it.
func (l *Lease) Persist(ctx context.Context, request func() error) error {
	var blobsAway blobOutage
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, l.consumer.heartbeat()/2) {
		if err := context.Cause(l.ctx); err != nil {
			return err
		}
		err := request()
		ofBlobStore, hopeless := blobsAway.observe(err)
		if err == nil || hopeless || !ofBlobStore && isLasting(ctx, err) {
			return err
		}
		if ctx.Err() == nil && !ofBlobStore {
			l.consumer.outage.report(err)
		}
		if clock.Sleep(ctx, wait) != nil {
			return context.Cause(ctx)
		}
	}
}

// name distinguishes this lease from an earlier one of the same worker on the same run.
func (l *Lease) name() string { return l.Run.ID + " " + l.token }

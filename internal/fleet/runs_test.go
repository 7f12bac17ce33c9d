package fleet_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

func TestARunIsSubmittedCancelledAndRetried(t *testing.T) {
	onBoth(t, func(f *fixture) {
		in := client.RunRequest{Prompt: "go", Source: queue.SourceCLI, Choices: queue.Choices{Backend: " Docker", Toolsets: queue.Names{"File,terminal"}}}
		run := testenv.Must(f.SubmitRun(f.ctx, in))(f)
		f.same(run.Job, queue.Job{Prompt: "go", Source: queue.SourceCLI, Creator: queue.Creator{CreatedBy: "api"}, Backend: "docker", Toolsets: []string{"file", "terminal"}, Queue: run.Job.Queue})
		f.refused(client.CodeRunNotEnded, "only a run that has ended")(f.RetryRun(f.ctx, run.ID, client.RetryRequest{}))

		f.same(testenv.Must(f.CancelRun(f.ctx, run.ID))(f).State, queue.Cancelled)
		f.same(testenv.Must(f.WaitForRun(f.ctx, run.ID))(f).State, queue.Cancelled)
		changes := client.RetryRequest{Model: "other", Options: queue.Options{SystemPrompt: new("")}}
		f.refused(client.CodeInvalid, "--from-start")(f.RetryRun(f.ctx, run.ID, changes))
		changes.FromStart = true
		run = testenv.Must(f.RetryRun(f.ctx, run.ID, changes))(f)
		f.same([]any{run.State, run.Job.Model, run.Job.Backend, run.Job.SystemPrompt}, []any{queue.Queued, "other", "docker", ""})

		testenv.NoError(f, f.take().Finish(f.ctx, queue.Outcome{State: queue.Succeeded}))
		f.refused(client.CodeConflict, "nothing is left to do")(f.RetryRun(f.ctx, run.ID, client.RetryRequest{}))
		if _, err := f.Fleet.Run(f.ctx, "../cron"); !errors.Is(err, queue.ErrNotFound) {
			f.Errorf("got %v for a run that does not exist", err)
		}
	})
}

func TestEveryKindOfJobFollowsTheSameRules(t *testing.T) {
	onBoth(t, func(f *fixture) {
		job := testenv.Must(f.CreateCronJob(f.ctx, client.CronRequest{CronFields: client.CronFields{Schedule: "@daily", Prompt: "go"}}))(f)
		for said, bad := range map[string]queue.Choices{
			"did you mean docker?":   {Backend: "doker"},
			"did you mean terminal?": {Toolsets: queue.Names{"termnal"}},
			"takes no image":         {Backend: "local", Image: "alpine"},
			"no such profile":        {Profile: "nobody"},
			"skill":                  {Skills: queue.Names{"missing"}},
			"reserved":               {Queue: "private.host-1-abcd"},
			"from 0 to 1":            {Options: queue.Options{TopP: new(1.5)}},
		} {
			cronFields := client.CronFields{Schedule: "@daily", Prompt: "go", Choices: bad}
			_, run := f.SubmitRun(f.ctx, client.RunRequest{Prompt: "go", Choices: bad})
			_, created := f.CreateCronJob(f.ctx, client.CronRequest{CronFields: cronFields})
			_, edited := f.EditCronJob(f.ctx, job.ID, client.Patch[client.CronEdit]{Fields: fields.Of(&bad).Set().Names(), Values: client.CronEdit{CronFields: cronFields}})
			_, card := f.CreateCard(f.ctx, client.CardRequest{Title: "go", Choices: bad})
			for kind, err := range map[string]error{"run": run, "cron job": created, "edit": edited, "card": card, "batch": f.CheckTrials(f.ctx, bad)} {
				if err == nil || client.AsError(err).Code.Status() != http.StatusBadRequest || !strings.Contains(err.Error(), said) {
					f.Errorf("a %s: got %v, want %q", kind, err, said)
				}
			}
		}
		runs, _, err := f.Runs(f.ctx, client.RunQuery{})
		testenv.NoError(f, err)
		f.same(len(runs), 0)
		f.same(testenv.Must(f.CronJob(f.ctx, job.ID))(f).Spec, job.Spec)
	})
}

func TestNoUserCanPutARunOnTheQueueOfAnotherCommand(t *testing.T) {
	onBoth(t, func(f *fixture) {
		chat := testenv.Must(f.store.Consume(f.ctx, queue.ConsumerConfig{Private: true, Concurrency: 1}, func(*queue.Lease) {}))(f)
		defer chat.Close()
		ended := testenv.Must(f.CancelRun(f.ctx, f.submit("go").ID))(f)
		f.refused(client.CodeInvalidJob, "reserved")(f.SubmitRun(f.ctx, client.RunRequest{Prompt: "go", Choices: queue.Choices{Queue: chat.PrivateQueue()}}))
		f.refused(client.CodeInvalidJob, "reserved")(f.RetryRun(f.ctx, ended.ID, client.RetryRequest{Queue: chat.PrivateQueue()}))
	})
}

func TestOnlyWhatNeedsAFeatureIsRefusedWhileTheMigrationWaits(t *testing.T) {
	onBoth(t, func(f *fixture) {
		testenv.NoError(f, f.store.Redis().Set(f.ctx, "drover:format", 1, 0).Err())
		testenv.NoError(f, f.store.Redis().Do(f.ctx, "ZADD", "drover:workers", "+inf", "old-1-abcd").Err())
		f.submit("go")
		f.card(client.CardRequest{Title: "go"})
		testenv.Must(f.CreateProfile(f.ctx, client.Profile{Name: "plain", Model: "m"}))(f)

		warm := queue.Choices{Options: queue.Options{Temperature: new(1.0)}}
		refused := f.refused(client.CodeNotMigrated, "stop or upgrade the worker old-1-abcd")
		refused(f.SubmitRun(f.ctx, client.RunRequest{Prompt: "go", Choices: warm}))
		refused(f.CreateCronJob(f.ctx, client.CronRequest{CronFields: client.CronFields{Schedule: "@daily", Prompt: "go", Choices: warm}}))
		refused(f.CreateCard(f.ctx, client.CardRequest{Title: "go", Choices: warm}))
		refused(f.CreateProfile(f.ctx, client.Profile{Name: "warm", Options: warm.Options}))
	})
}

func TestAKeyNamesOneRun(t *testing.T) {
	onBoth(t, func(f *fixture) {
		in := client.RunRequest{Prompt: "go", Key: "k", Choices: queue.Choices{Options: queue.Options{Temperature: new(0.0)}}}
		first := testenv.Must(f.SubmitRun(f.ctx, in))(f)
		f.same(testenv.Must(f.SubmitRun(f.ctx, in))(f).ID, first.ID)
		in.Temperature = nil
		_, err := f.SubmitRun(f.ctx, in)
		f.refused(client.CodeKeyConflict, "another temperature")(err)
		id, _ := fleet.Repeated(err)
		f.same(id, first.ID)
	})
}

func TestAJournalIsReadByPagesAndFollowed(t *testing.T) {
	onBoth(t, func(f *fixture) {
		id := f.submit("go").ID
		lease := f.take()
		var want []string
		for i := range 5 {
			want = append(want, fmt.Sprint("line\n", i))
			entry := testenv.Must(json.Marshal(transcript.Event{Kind: transcript.KindUser, Text: want[i]}))(f)
			testenv.NoError(f, lease.Append(f.ctx, queue.Batch{Entries: []json.RawMessage{entry}}))
		}
		var got []string
		see := func(e transcript.Event) error {
			got = append(got, e.Text)
			return nil
		}
		first, next, err := f.Journal(f.ctx, id, client.Page{Limit: 3})
		testenv.NoError(f, err)
		second, end, err := f.Journal(f.ctx, id, client.Page{Limit: 3, Cursor: next})
		testenv.NoError(f, err)
		for _, e := range append(first, second...) {
			_ = see(e)
		}
		f.same([]any{got, len(first), end}, []any{want, 3, ""})
		f.refused(client.CodeBadCursor, "number of an event")(f.Journal(f.ctx, id, client.Page{Cursor: "x"}))

		got = nil
		ended := testenv.Must(f.FollowRun(f.ctx, id, 2, func(e transcript.Event) error {
			if e.Seq == 5 {
				testenv.NoError(f, lease.Finish(f.ctx, queue.Outcome{State: queue.Succeeded, Output: "done"}))
			}
			return see(e)
		}))(f)
		f.same([]any{got, ended.Output}, []any{want[2:], "done"})
	})
}

func TestListsAreReadByPages(t *testing.T) {
	onBoth(t, func(f *fixture) {
		var want, got []string
		for range 5 {
			want = slices.Insert(want, 0, f.submit("go").ID)
		}
		for _, run := range testenv.Must(client.Collect(0, func(p client.Page) ([]queue.Run, string, error) {
			p.Limit = 2
			return f.Runs(f.ctx, client.RunQuery{State: queue.Queued, Page: p})
		}))(f) {
			got = append(got, run.ID)
		}
		f.same(got, want)
	})
}

func TestTheFleetShowsItsWorkersAndWorkspaces(t *testing.T) {
	onBoth(t, func(f *fixture) {
		run := testenv.Must(f.SubmitRun(f.ctx, client.RunRequest{Prompt: "go", Workspace: "site"}))(f)
		f.take()
		f.same(client.WithRole(testenv.Must(f.Members(f.ctx))(f), client.RoleWorker)[0].Running, 1)
		f.same(testenv.Must(f.Overview(f.ctx))(f).Runs[queue.Running], 1)
		f.same(testenv.Must(f.Choices(f.ctx))(f).Backends, []string{"docker", "local"})
		f.same(testenv.Must(f.Workspaces(f.ctx))(f)[0].Holder, run.ID)
		f.refused(client.CodeWorkspaceNotFound, `did you mean "site"?`)(f.RemoveWorkspace(f.ctx, "sites"))
		f.same(testenv.Must(f.RemoveWorkspace(f.ctx, "site"))(f).Holder, run.ID)
	})
}

func TestABatchKeepsItsTrialsFilesAndBudget(t *testing.T) {
	onBoth(t, func(f *fixture) {
		const id, hash = "batch_1", "0123"
		record := client.Batch{Name: "first"}
		record.ID, record.CreatedAt, record.Pending = id, time.Now(), 1
		testenv.NoError(f, f.SaveBatch(f.ctx, record))
		testenv.Must(f.BatchHeartbeat(f.ctx, id, protocol.BeatStart))(f)
		f.same(testenv.Must(f.Batch(f.ctx, id))(f).State, protocol.Running)
		testenv.Must(f.BatchHeartbeat(f.ctx, id, protocol.BeatEnd))(f)

		testenv.NoError(f, f.SetBatchBudget(f.ctx, id, queue.Budget{Tokens: 5}, queue.Usage{InputTokens: 9}))
		f.same(testenv.Must(f.BatchBudgetSpent(f.ctx, id))(f), true)
		testenv.NoError(f, f.PutBatchFile(f.ctx, id, hash, []byte{0xff}))
		f.same(testenv.Must(f.KeepBatchFile(f.ctx, id, hash))(f), true)
		job := queue.Job{Prompt: "go", Key: "row 1", Check: &queue.Stage{Command: "true"}}
		trial := testenv.Must(f.SubmitTrial(f.ctx, id, job))(f)
		f.same([]any{trial.Source, trial.Job.Account, trial.Job.Check}, []any{queue.SourceBatch, id, job.Check})

		f.same(testenv.Must(f.CancelBatch(f.ctx, id))(f).State, protocol.Stopped)
		f.same(testenv.Must(f.Fleet.Run(f.ctx, trial.ID))(f).State, queue.Cancelled)
		f.same(testenv.Must(f.KeepBatchFile(f.ctx, id, hash))(f), false)
		testenv.NoError(f, f.RemoveTrials(f.ctx, id, []string{trial.ID}))
		f.refused(client.CodeRunNotFound, trial.ID)(f.Fleet.Run(f.ctx, trial.ID))
		f.refused(client.CodeBatchNotFound, "other")(f.Batch(f.ctx, "other"))
	})
}

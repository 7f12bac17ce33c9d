package fleet_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

// work has runs end as a worker would have them.
type work struct {
	*fixture
	leases chan *queue.Lease
}

func (f *fixture) startWork() work {
	w := work{f, make(chan *queue.Lease, 1)}
	serves := queue.ConsumerConfig{Concurrency: 20, Queues: map[string]int{queue.DefaultQueue: 1}}
	consumer := testenv.Must(f.store.Consume(f.ctx, serves, func(l *queue.Lease) {
		w.leases <- l
		<-f.ctx.Done()
	}))(f)
	f.Cleanup(consumer.Close)
	return w
}

// run makes one call of each model, at that cost.
func (w work) run(job queue.Job, failure string, costs map[string]queue.Cost) string {
	job.Prompt = "work"
	id := testenv.Must(w.store.Submit(w.ctx, job))(w).ID
	lease := testenv.Await(w.T, w.leases, "a lease")
	for model, cost := range costs {
		used := queue.Usage{ModelCalls: 1, InputTokens: 100, OutputTokens: 10, Cost: cost}
		testenv.NoError(w, lease.Append(w.ctx, queue.Batch{Usage: used, ByModel: map[string]queue.Usage{model: used}, Entries: []json.RawMessage{[]byte("{}")}}))
	}
	outcome := queue.Outcome{State: queue.Succeeded}
	if failure != "" {
		outcome = queue.Outcome{State: queue.Failed, Fault: queue.FaultModel, Error: failure}
	}
	testenv.NoError(w, lease.Finish(w.ctx, outcome))
	return id
}

// backdate moves one of a run's times, and its place in the index of that time.
func (w work) backdate(id, field, index string, by time.Duration) {
	at := time.Now().Add(-by).UnixMicro()
	testenv.NoError(w, w.store.Redis().HSet(w.ctx, "drover:run:"+id, field, at).Err())
	testenv.NoError(w, w.store.Redis().ZAdd(w.ctx, "drover:"+index, redis.Z{Score: float64(at), Member: id}).Err())
}

func (f *fixture) expectGroups(q client.ReportQuery, want string) client.Report {
	f.Helper()
	report := testenv.Must(f.Report(f.ctx, q))(f)
	var rows []string
	for _, g := range append(report.Groups, client.ReportGroup{Name: "all", Totals: report.Total}) {
		rows = append(rows, fmt.Sprintf("%s %d/%d/%d %d %s+%d", g.Name, g.Runs, g.Succeeded, g.Failed, g.InputTokens+g.OutputTokens, g.Cost, g.UnpricedRuns))
	}
	if got := strings.Join(rows, "; "); got != want {
		f.Errorf("%+v\n got %s\nwant %s", q, got, want)
	}
	return report
}

func TestAReportAddsUpRunsByProfileSourceAndModel(t *testing.T) {
	onBoth(t, func(f *fixture) {
		w := f.startWork()
		w.run(queue.Job{Profile: "ops", Source: queue.SourceCron}, "", map[string]queue.Cost{"a/big": queue.Dollars(2), "b/small": queue.Dollars(0.25)})
		w.run(queue.Job{}, "HTTP 500 after 31ms", map[string]queue.Cost{"b/small": queue.Dollars(0.5), "c/own": queue.UnknownCost})
		latest := w.run(queue.Job{}, "HTTP 500 after 7ms", nil)
		w.run(queue.Job{}, "HTTP 401", nil)
		stranded := testenv.Must(f.store.Submit(f.ctx, queue.Job{Prompt: "wait", Queue: "gpu"}))(f)

		const all = "all 5/1/3 440 $2.75+1"
		f.expectGroups(client.ReportQuery{By: "source"}, "cron 1/1/0 220 $2.25+0; api 4/0/3 220 $0.50+1; "+all)
		f.expectGroups(client.ReportQuery{By: "model"}, "a/big 1/1/0 110 $2.00+0; b/small 2/1/1 220 $0.75+0; (no model) 3/0/2 0 $0.00+0; c/own 1/0/1 110 $0.00+1; "+all)
		report := f.expectGroups(client.ReportQuery{}, "ops 1/1/0 220 $2.25+0; default 4/0/3 220 $0.50+1; "+all)
		f.same(report.Failures[0], client.ReportFailure{Runs: 2, Fault: queue.FaultModel, Error: "HTTP 500 after 7ms", RunID: latest})
		f.same(report.Waits, []client.ReportWait{{Runs: 1, For: "any_worker", Reason: "no worker serves the queue gpu", RunID: stranded.ID, Since: stranded.CreatedAt}})
		f.same([]any{len(report.Failures), report.Waiting, report.Total.LongestWait > 0, report.RemovedUpTo}, []any{2, 1, true, nil})
	})
}

func TestAReportCoversWhatWasCreatedOrEndedInItsWindow(t *testing.T) {
	onBoth(t, func(f *fixture) {
		w := f.startWork()
		long, old := w.run(queue.Job{Profile: "long"}, "no", nil), w.run(queue.Job{Profile: "old"}, "", nil)
		w.backdate(long, "created", "runs", 72*time.Hour)
		w.backdate(old, "created", "runs", 49*time.Hour)
		w.backdate(old, "finished", "expiry", 48*time.Hour)
		// Reading an old run's record, or any run's job, would now fail.
		testenv.NoError(f, f.store.Redis().HSet(f.ctx, "drover:run:"+long, "job", "{").Err())
		testenv.NoError(f, f.store.Redis().HSet(f.ctx, "drover:run:"+old, "usage", "{").Err())
		f.expectGroups(client.ReportQuery{}, "long 1/0/1 0 $0.00+0; all 1/0/1 0 $0.00+0")

		testenv.NoError(f, f.store.Redis().HSet(f.ctx, "drover:run:"+old, "usage", `{"model_calls":1,"input_tokens":5,"cost_usd":1}`, "created", 86_399_000_000).Err())
		f.expectGroups(client.ReportQuery{Since: "60h", By: "model"}, "(not recorded) 1/1/0 5 $1.00+0; (no model) 1/0/1 0 $0.00+0; all 2/1/1 5 $1.00+0")
		for zone, day := range map[string]string{"": "1970-01-01", "Pacific/Auckland": "1970-01-02"} {
			f.same(testenv.Must(f.Report(f.ctx, client.ReportQuery{Since: "0001-01-01T00:00:00Z", By: "day", Timezone: zone}))(f).Groups[0].Name, day)
		}
	})
}

func TestAReportCountsTrialsThatTheirBatchHasRemoved(t *testing.T) {
	onBoth(t, func(f *fixture) {
		w, trial := f.startWork(), queue.Job{Source: queue.SourceBatch}
		cost := map[string]queue.Cost{"a/big": queue.Dollars(1.5)}
		ids := []string{w.run(trial, "", cost), w.run(trial, "", cost), w.run(trial, "HTTP 500", map[string]queue.Cost{"c/own": queue.UnknownCost})}
		for range 3 {
			f.expectGroups(client.ReportQuery{}, "(batch trials) 3/2/1 330 $3.00+1; all 3/2/1 330 $3.00+1")
			report := f.expectGroups(client.ReportQuery{By: "model"}, "a/big 2/2/0 220 $3.00+0; c/own 1/0/1 110 $0.00+1; all 3/2/1 330 $3.00+1")
			f.same(report.Failures[0].Error, "HTTP 500")
			testenv.NoError(f, f.store.Remove(f.ctx, ids...))
		}
		f.refused(client.CodeRunNotFound, "no such run")(f.Fleet.Run(f.ctx, ids[0]))
	})
}

func TestAReportIsRefusedWhatItCannotBe(t *testing.T) {
	onBoth(t, func(f *fixture) {
		for said, q := range map[string]client.ReportQuery{
			"length of time": {Since: "lately"}, "in the future": {Since: "2999-01-01T00:00:00Z"}, "source": {By: "colour"}, "time zone": {Timezone: "Local"},
		} {
			f.refused(client.CodeInvalid, said)(f.Report(f.ctx, q))
		}
		for said, job := range map[string]client.CronFields{
			"--context-from": {Prompt: "sum up", Reporting: queue.Reporting{Report: true}},
			"add --report":   {Prompt: "sum up", Reporting: queue.Reporting{ReportBy: "day"}},
			"length of time": {Reporting: queue.Reporting{Report: true, ReportSince: "2030-01-01T00:00:00Z"}},
		} {
			job.Schedule = "@daily"
			f.refused(client.CodeInvalidCronJob, said)(f.CreateCronJob(f.ctx, client.CronRequest{CronFields: job}))
		}
	})
}

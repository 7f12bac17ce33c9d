package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

const (
	// recentRuns of the kept runs are from the last 12 hours, however many are kept.
	recentRuns = 5000
	// The oldest rareRuns are the only ones with rareWord in their prompt, and with rareName as their
	// profile, creator and source id. They are also the only ones from a webhook, and the only ones
	// that were cancelled or met a limit.
	rareRuns, rareName, rareWord = 120, "retired", "heliotrope"
)

// keepRuns stores count finished runs, from the last six days, and returns once lists find them as they would
// the fleet's own. Each has the record of a real run, with another job and outcome, and has no journal.
// The fleet needs a worker for that real run, which is one of the count.
func (f *fleet) keepRuns(count int) {
	ctx, client := f.tb.Context(), f.store.Redis()
	// A rewrite of Redis's log would go on into the measurements.
	testenv.NoError(f.tb, client.ConfigSet(ctx, "auto-aof-rewrite-percentage", "0").Err())
	template := testenv.Must(client.HGetAll(ctx, "drover:run:"+f.run(queue.Job{Prompt: task(0)}).ID).Result())(f.tb)
	now, pipe := time.Now(), client.Pipeline()
	for age := 1; age < count; age++ {
		created := now.Add(-time.Minute - time.Duration(age)*(12*time.Hour/recentRuns))
		if age >= recentRuns {
			created = now.Add(-48*time.Hour - time.Duration(age)*(96*time.Hour/time.Duration(count)))
		}
		job, outcome := keptRun(age, count)
		id, at, ended := fmt.Sprintf("run_%016x", age), created.UnixMicro(), created.Add(time.Second).UnixMicro()
		record := maps.Clone(template)
		maps.Copy(record, map[string]string{
			"id": id, "state": string(outcome.State), "source": string(job.Source), "profile": job.Profile,
			"created": fmt.Sprint(at), "started": fmt.Sprint(at), "finished": fmt.Sprint(ended),
			"job": string(testenv.Must(json.Marshal(job))(f.tb)), "outcome": string(testenv.Must(json.Marshal(outcome))(f.tb)),
		})
		delete(record, "kind")
		pipe.HSet(ctx, "drover:run:"+id, record)
		for _, index := range []string{"runs", "runs:state:" + record["state"], "runs:source:" + record["source"], "runs:profile:" + job.Profile} {
			pipe.ZAdd(ctx, "drover:"+index, redis.Z{Score: float64(at), Member: id})
		}
		pipe.ZAdd(ctx, "drover:expiry", redis.Z{Score: float64(ended), Member: id})
		if pipe.Len() > 3000 || age == count-1 {
			testenv.Must(pipe.Exec(ctx))(f.tb)
		}
	}
	f.indexAll()
}

// indexAll has the store's own code index every run, as it does those of an earlier version.
func (f *fleet) indexAll() {
	ctx, client := f.tb.Context(), f.store.Redis()
	testenv.NoError(f.tb, client.Del(ctx, "drover:indexed").Err())
	for left := int64(1); left > 0; {
		// A consumer begins with its upkeep, and then waits a minute.
		consumer := testenv.Must(f.store.Consume(ctx, queue.ConsumerConfig{Concurrency: 1, Private: true}, func(*queue.Lease) {}))(f.tb)
		for began := time.Now(); left > 0 && time.Since(began) < time.Minute; time.Sleep(200 * time.Millisecond) {
			mark := cmp.Or(client.HGet(ctx, "drover:indexed", "time").Val(), "0")
			left = testenv.Must(client.ZCount(ctx, "drover:expiry", "("+mark, "+inf").Result())(f.tb)
		}
		consumer.Close()
	}
}

// keptRun describes the run that has age newer ones before it. One in 20 has failed.
func keptRun(age, count int) (queue.Job, queue.Outcome) {
	job := queue.Job{
		Prompt:  fmt.Sprintf("Read ticket %d, find the cause of the fault that it describes, and propose a fix.", age),
		Queue:   queue.DefaultQueue,
		Source:  []queue.Source{queue.SourceAPI, queue.SourceCLI, queue.SourceCron}[age%3],
		Profile: []string{"default", "triage", "review", "research", "ops", "docs", "support"}[age%7],
		Creator: queue.Creator{CreatedBy: fmt.Sprintf("user%d", age%11)},
	}
	if job.Source == queue.SourceCron {
		job.SourceID = fmt.Sprintf("cron_%d", age%13)
	}
	outcome := queue.Outcome{State: queue.Succeeded, Output: "The cause is a missing check, and the fix is to add it."}
	switch {
	case age >= count-rareRuns:
		job.Prompt += " It is about the " + rareWord + "."
		job.Source, job.Profile, job.CreatedBy, job.SourceID = queue.SourceWebhook, rareName, rareName, rareName
		outcome = queue.Outcome{State: queue.Cancelled}
		if age%2 == 0 {
			outcome = queue.Outcome{State: queue.Failed, Fault: queue.FaultLimit, Limit: queue.LimitSteps, Error: "it used all of its steps"}
		}
	case age%40 == 0:
		outcome = queue.Outcome{State: queue.Failed, Fault: queue.FaultModel, Error: "the provider answered 500"}
	case age%20 == 0:
		outcome = queue.Outcome{State: queue.Failed, Fault: queue.FaultAgent, Cause: queue.CauseGaveUp, Error: "the agent gave up"}
	}
	return job, outcome
}

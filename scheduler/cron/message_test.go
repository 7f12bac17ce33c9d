package cron

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

// expectTold ends a run of the job for each outcome, and checks the types and subjects of the messages that this adds.
func (b *testStore) expectTold(job Job, want string, outcomes ...queue.Outcome) {
	b.t.Helper()
	ctx := b.t.Context()
	before := b.redis.LLen(ctx, "drover:outbox:line:ops").Val()
	for _, outcome := range outcomes {
		b.fire(job, 0)
		b.end(outcome)
	}
	var told []string
	for _, id := range b.redis.LRange(ctx, "drover:outbox:line:ops", before, -1).Val() {
		var message deliver.Message
		testenv.NoError(b.t, json.Unmarshal([]byte(b.redis.HGet(ctx, "drover:outbox:message:"+id, "body").Val()), &message))
		told = append(told, message.Type+" "+message.Subject)
	}
	if got := strings.Join(told, "; "); got != want {
		b.t.Errorf("the target was told %q, want %q", got, want)
	}
}

func TestTheSameFailureIsToldLessAndLessAndItsEndOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		job := b.create(Spec{Name: "x", Deliver: []string{"ops"}})
		var ten []queue.Outcome
		for i := range 10 {
			ten = append(ten, fails(fmt.Sprintf("HTTP 500 at 08:%02d:00 after %dms (request req_%dkf83hd92ka)", i, 90+i, i)))
		}
		b.expectTold(job, "cron.failed x failed; cron.failed x failed 2 times in a row; cron.failed x failed 4 times in a row; cron.failed x failed 8 times in a row", ten...)
		b.redis.HIncrBy(t.Context(), prefix+"job:"+job.ID, "alerted", -(7 * 24 * time.Hour).Milliseconds())
		b.expectTold(job, "cron.failed x failed 11 times in a row", ten[0], ten[1])
		b.expectTold(job, "cron.failed x failed 13 times in a row", fails(strings.Replace(ten[0].Error, "500", "401", 1)))
		b.expectTold(job, "cron.recovered x recovered after 13 failures", succeeds("**[SILENT]**"), succeeds(""))
		b.expectTold(job, "cron.failed x failed; cron.succeeded x recovered after 1 failure; cron.succeeded x", ten[0], succeeds("news"), succeeds("news"))
	})
}

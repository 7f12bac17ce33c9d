package bench

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

// keepCopies stores runs like a real one, numbered from first on, that ended at a time. They have only what a report may read.
func (f *fleet) keepCopies(of queue.Run, first, count int, ended time.Time) {
	ctx, client := f.tb.Context(), f.store.Redis()
	record := testenv.Must(client.HGetAll(ctx, "drover:run:"+of.ID).Result())(f.tb)
	pipe := client.Pipeline()
	for i := first; i < first+count; i++ {
		id, at := "run_"+strconv.Itoa(i), ended.UnixMicro()+int64(i)
		pipe.HSet(ctx, "drover:run:"+id, "id", id, "created", at, "started", at, "finished", at,
			"state", record["state"], "source", record["source"], "profile", record["profile"], "usage", record["usage"], "models", record["models"])
		for _, index := range []string{"runs", "runs:state:succeeded", "expiry"} {
			pipe.ZAdd(ctx, "drover:"+index, redis.Z{Score: float64(at), Member: id})
		}
		if pipe.Len() > 2000 || i == first+count-1 {
			testenv.Must(pipe.Exec(ctx))(f.tb)
		}
	}
}

func BenchmarkReport(b *testing.B) {
	const inWindow, few, many = 5000, 10_000, 1_000_000
	f := newFleet(b, "no")
	f.start("worker")
	run := f.run(queue.Job{Prompt: task(0)})
	f.keepCopies(run, 1, inWindow-1, time.Now().Add(-time.Hour))
	measure := func() float64 {
		if text := string(f.output("report")); !strings.HasPrefix(text, strconv.Itoa(inWindow)+" runs") {
			b.Fatalf("the report is\n%s", text)
		}
		return f.commandMs("report")
	}
	f.keepCopies(run, inWindow, few-inWindow, time.Now().Add(-48*time.Hour))
	small := measure()
	f.keepCopies(run, few, many-few, time.Now().Add(-48*time.Hour))
	large := measure()
	b.ReportMetric(small, "ms/10k-kept")
	b.ReportMetric(large, "ms/1M-kept")
	b.ReportMetric(large/small, "ratio")
}

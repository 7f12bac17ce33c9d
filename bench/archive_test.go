package bench

import (
	"testing"
	"time"

	"github.com/drover-fleet/drover/blob/folder"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

// BenchmarkArchivedRun measures all that Redis keeps of a run whose journal has moved to the blob store.
func BenchmarkArchivedRun(b *testing.B) {
	// Redis packs an index of up to 128 runs more tightly than a real fleet's, so the first runs fill those.
	const first, runs, steps = 140, 300, 20
	f := newFleet(b, "everysec", "DROVER_BLOBS_URL="+folder.URL(b.TempDir()))
	f.start("worker")
	f.runAll(first, queue.Job{Prompt: task(1)})
	f.awaitArchives()
	measure := func(row string) {
		before := f.redisData()
		f.runAll(runs, queue.Job{Prompt: task(steps - 1)})
		f.awaitArchives()
		state(row, "KB", (f.redisData()-before)/runs/1000, atMost(3, "3 KB"))
	}
	measure("Redis memory for a finished run of 20 steps, with a blob store")
	testenv.NoError(b, f.store.Redis().ConfigSet(b.Context(), "hash-max-listpack-value", "1024").Err())
	measure("… with `hash-max-listpack-value 1024`, as in the embedded store")
}

// awaitArchives returns once no journal is left in Redis. A worker archives them every minute.
func (f *fleet) awaitArchives() {
	for began := time.Now(); len(testenv.Must(f.store.Redis().Keys(f.tb.Context(), "drover:journal:*").Result())(f.tb)) > 0; time.Sleep(time.Second) {
		if time.Since(began) > 5*time.Minute {
			f.tb.Fatal("the journals stay in Redis")
		}
	}
}

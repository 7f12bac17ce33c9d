package bench

import (
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/blob/folder"
	"github.com/drover-fleet/drover/internal/testenv"
)

var soakFor = flag.Duration("soak", 0, "run the soak for this long")

const soakToken = "the-token-of-the-soak"

// footprint is what a fleet holds while it is idle.
type footprint struct {
	goroutines, processes int
	// Redis's pools keep as many connections as were once in use together, so those are counted apart from other open files.
	openFiles, connections int
	// These are the live heap and the resident memory, in MB.
	heap, resident float64
	// These count what is in the blob store, and in the worker's home and temporary folder.
	blobs, onDisk int
	// keys has each key in Redis, with the number of its entries.
	keys map[string]int64
}

func (p footprint) entries() (sum int64) {
	for _, n := range p.keys {
		sum += n
	}
	return sum
}

func (p footprint) String() string {
	return fmt.Sprintf("%d goroutines, %d open files and %d connections to Redis, %d processes, %.1f MB of heap, %.1f MB resident, %d keys with %d entries, %d blobs, %d files and folders",
		p.goroutines, p.openFiles, p.connections, p.processes, p.heap, p.resident, len(p.keys), p.entries(), p.blobs, p.onDisk)
}

// BenchmarkSoak fails if a fleet holds more after mixed work than before it, once that work is past its retention.
func BenchmarkSoak(b *testing.B) {
	if *soakFor == 0 {
		b.Skip("run it with make soak")
	}
	address, blobs, temp := testenv.FreeAddr(b), b.TempDir(), b.TempDir()
	f := newFleet(b, "everysec", "DROVER_LISTEN="+address, "DROVER_API_TOKEN="+soakToken, "DROVER_BLOBS_URL="+folder.URL(blobs), "TMPDIR="+temp,
		"DROVER_RUNS_RETENTION=80s", "DROVER_KANBAN_RETENTION=80s")
	work := newMixedWork(f)
	up := f.start("up")
	measure := func() footprint {
		// A request to Redis has a goroutine for a moment, so the least of some readings counts.
		metrics, goroutines := readMetrics(b, address), math.Inf(1)
		for range 10 {
			goroutines = min(goroutines, readMetrics(b, address)("go_goroutines"))
			time.Sleep(130 * time.Millisecond)
		}
		home, connections := filepath.Join(f.home, ".drover"), up.connectionsTo(b, f.store.Redis().Options().Addr)
		return footprint{
			goroutines: int(goroutines), openFiles: up.openFiles(b) - connections, connections: connections, processes: len(f.shells()) + up.children(b),
			// The next collection is due at twice the live heap.
			heap: metrics("go_memstats_next_gc_bytes") / 2e6, resident: up.resident(),
			blobs: countFiles(blobs, false), keys: f.keySizes(),
			// A mirror has every branch of its repository, and the soak's pull requests stay open.
			onDisk: countFiles(home, true) - countFiles(filepath.Join(home, "repos"), true) + countFiles(temp, true),
		}
	}
	// This leaves time for the retention, the minute whose runs are tallied, and a worker's next round of tidying.
	// Go collects garbage, and closes idle connections, sooner than that.
	const rest = 270 * time.Second

	// What is set up on first use is no leak, so the starting level follows a first round.
	work.keepGoing(10 * time.Second)
	time.Sleep(rest)
	before := measure()
	fmt.Println(work.keepGoing(*soakFor))
	busy := measure()
	time.Sleep(rest)
	after := measure()
	fmt.Printf("before: %s\nat its end: %s\nafter: %s\n", before, busy, after)

	const poolSize, slack = 32, 1.25
	if after.goroutines > before.goroutines || after.openFiles > before.openFiles || after.connections > before.connections+poolSize || after.processes > before.processes ||
		after.heap > before.heap*slack || after.resident > before.resident*slack {
		b.Error("the process holds more than it did")
	}
	if after.blobs > before.blobs || after.onDisk > before.onDisk {
		b.Error("more is on disk than there was")
	}
	for _, key := range slices.Sorted(maps.Keys(after.keys)) {
		// No setting keeps the audit log for less than a day, nor each hour's spend for less than a month.
		if after.keys[key] > before.keys[key] && key != "drover:audit" && key != "drover:spending" {
			b.Errorf("%s has %d entries, and had %d", key, after.keys[key], before.keys[key])
		}
	}
}

// readMetrics returns a lookup of the server's metrics, as they are now.
func readMetrics(b *testing.B, address string) func(name string) float64 {
	request := testenv.Must(http.NewRequest(http.MethodGet, "http://"+address+"/metrics", nil))(b)
	request.Header.Set("Authorization", "Bearer "+soakToken)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	testenv.NoError(b, err)
	defer response.Body.Close()
	metrics := string(testenv.Must(io.ReadAll(response.Body))(b))
	return func(name string) float64 {
		_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
		value, _, _ := strings.Cut(rest, "\n")
		return testenv.Must(strconv.ParseFloat(value, 64))(b)
	}
}

func countFiles(dir string, foldersToo bool) (count int) {
	// What is deleted during the walk does not count.
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && (foldersToo || !entry.IsDir()) {
			count++
		}
		return nil
	})
	return count
}

// keySizes returns each key with the number of its entries. A string has one.
func (f *fleet) keySizes() map[string]int64 {
	ctx, client, sizes := f.tb.Context(), f.store.Redis(), map[string]int64{}
	counters := map[string]string{"hash": "HLEN", "list": "LLEN", "set": "SCARD", "zset": "ZCARD", "stream": "XLEN", "string": "EXISTS", "none": "EXISTS"}
	for _, key := range testenv.Must(client.Keys(ctx, "*").Result())(f.tb) {
		sizes[key] = testenv.Must(client.Do(ctx, counters[client.Type(ctx, key).Val()], key).Int64())(f.tb)
	}
	return sizes
}

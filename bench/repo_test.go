package bench

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/giteatest"
	"github.com/drover-fleet/drover/queue"
)

// BenchmarkRunsOnOneRepository times each run from its submission to its first model request,
// by which it has its clone and its first checkpoint. The worker starts with no mirror.
func BenchmarkRunsOnOneRepository(b *testing.B) {
	const runs = 50
	forge := giteatest.Start(b)
	repo := forge.Create("project", map[string]string{"README": "A project.\n"})
	sh(b, repo.Dir, "cp -r "+testenv.Must(writeTree())(b)+"/src .")
	repo.Commit("Add the source", nil)
	repo.Git("push", "--quiet", "origin", "main")
	address, packs := countPacks(b, repo.URL)
	clone := func() time.Duration {
		dir := b.TempDir()
		return timed(func() { repo.Git("clone", "--quiet", address, dir) })
	}
	worker := func() *fleet {
		f := newFleet(b, "everysec", "DROVER_BLOBS_URL=file://"+b.TempDir(), "DROVER_CONCURRENCY=64",
			"DROVER_REPOS_CREDENTIALS_FORGE_PREFIX="+address, "DROVER_REPOS_CREDENTIALS_FORGE_TOKEN="+forge.Token)
		f.start("worker")
		return f
	}
	clone() // The forge has then read its files once, for whoever comes next.

	f, before := worker(), packs.Load()
	own := f.timesToReady(address, runs)
	state("Times that 50 runs on a repository of 10,000 files fetch it", "", float64(packs.Load()-before), atMost(1, "once"))
	var mu sync.Mutex
	var clones []time.Duration
	inParallel(b, runs, runs, func(int) {
		took := clone()
		mu.Lock()
		defer mu.Unlock()
		clones = append(clones, took)
	})
	compare("… until each is ready, at the median; beside 50 git clones at once", "ms", medianMs(own), medianMs(clones), atMost(1, "1×"))
	compare("… and the slowest run beside the fastest clone", "ms", ms(slices.Max(own)), ms(slices.Min(clones)), target{})

	alone := medianMs(repeat(5, clone))
	compare("One more run, by itself; beside one git clone", "ms", medianMs(repeat(5, func() time.Duration { return f.timesToReady(address, 1)[0] })), alone, atMost(1, "1×"))
	compare("… and a worker's first, which fetches and stores the clone", "ms", ms(worker().timesToReady(address, 1)[0]), alone, target{})
}

// timesToReady submits runs at once. The model answers none until all have asked, so that no run's end slows another's start.
func (f *fleet) timesToReady(repo string, runs int) (took []time.Duration) {
	var mu sync.Mutex
	began, allReady := time.Now(), make(chan struct{})
	f.model.watch(func([]byte, int) {
		mu.Lock()
		took = append(took, time.Since(began))
		if len(took) == runs {
			close(allReady)
		}
		mu.Unlock()
		select {
		case <-allReady:
		case <-f.tb.Context().Done():
		}
	})
	inParallel(f.tb, runs, runs, func(int) { f.run(queue.Job{Prompt: task(0), Options: queue.Options{Repo: repo}}) })
	return took
}

// countPacks puts a proxy before a repository, which counts the replies that are large enough to hold it.
func countPacks(b *testing.B, repo string) (address string, packs *atomic.Int64) {
	forge := testenv.Must(url.Parse(repo))(b)
	forge.Path, packs = "", new(atomic.Int64)
	proxy := httputil.NewSingleHostReverseProxy(forge)
	proxy.ModifyResponse = func(r *http.Response) error {
		r.Body = &packCounter{ReadCloser: r.Body, packs: packs}
		return nil
	}
	front := httptest.NewServer(proxy)
	b.Cleanup(front.Close)
	return strings.Replace(repo, forge.String(), front.URL, 1), packs
}

type packCounter struct {
	io.ReadCloser
	packs *atomic.Int64
	read  int
}

func (c *packCounter) Read(p []byte) (int, error) {
	const large = 100 << 10
	n, err := c.ReadCloser.Read(p)
	if c.read < large && c.read+n >= large {
		c.packs.Add(1)
	}
	c.read += n
	return n, err
}

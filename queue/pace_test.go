package queue

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// With one processor, the order of goroutines does not depend on the machine's speed.
func TestACrowdOfRunsLeavesTurnsForTheRenewalOfLeases(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const crowd, mostInARow = 5000, 200
	var p pacer
	var runs sync.WaitGroup
	var wentOn atomic.Int64
	replies := make(chan struct{})
	for range crowd {
		runs.Go(func() {
			<-replies
			p.wait()
			wentOn.Add(1)
		})
	}
	defer runs.Wait()
	close(replies)
	for seen := int64(0); seen < crowd; {
		runtime.Gosched()
		now := wentOn.Load()
		if now-seen > mostInARow {
			t.Fatalf("%d runs went on between two turns of another goroutine", now-seen)
		}
		seen = now
	}
}

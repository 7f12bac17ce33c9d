package queue

import (
	"runtime"
	"sync"
)

// pacer keeps a crowd of runs from starving the consumer's own goroutines.
//
// Thousands of runs can wake in the same second, as they do for their checkpoints after a takeover. Each
// confirms its lease or writes to its journal, and goes on to milliseconds of work, such as starting a command. Go's scheduler
// has no priorities, so the renewal of leases would queue behind all of that, and every lease would run out.
type pacer struct{ mu sync.Mutex }

// wait lets runs go on one at a time, each behind the goroutines that are ready to run. The others sleep
// meanwhile. So the pace is whatever the processors keep up with, and on an idle worker there is no wait.
func (p *pacer) wait() {
	p.mu.Lock()
	defer p.mu.Unlock()
	runtime.Gosched()
}

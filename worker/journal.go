package worker

import (
	"context"
	"sync"
	"time"

	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// journal buffers a run's events until Flush. A step then costs two writes: one for the
// reply with the start of its first call, and one for the result.
type journal struct {
	lease *queue.Lease
	// writing outlasts the run's own context, so that the last events are stored even after
	// the run's time is up.
	writing context.Context
	// attendant, if set, is shown each event.
	attendant  Attendant
	childNames childNames
	warnings   warnings

	mu      sync.Mutex
	pending queue.Batch
	files   fileLog
	// replies counts each agent's, over the whole journal.
	replies map[string]int
	// used is what this attempt's events add to the run's usage.
	used queue.Usage
	// added counts this attempt's events, by kind.
	added map[transcript.Kind]int
	// err is the first failure. Nothing is stored after it.
	err error
}

// read returns what earlier attempts recorded.
func (j *journal) read() ([]transcript.Event, error) {
	entries, err := j.lease.Journal(j.writing)
	if err != nil {
		return nil, err
	}
	events, err := transcript.DecodeAll(entries)
	if err != nil {
		return nil, err
	}
	for _, e := range events {
		j.childNames.apply(e)
		j.apply(e)
	}
	return events, nil
}

func (j *journal) apply(e transcript.Event) {
	j.warnings.apply(e)
	j.files.apply(e)
	if e.Kind == transcript.KindReply {
		j.replies[e.Agent]++
	}
}

// lastReply returns the number of an agent's latest reply.
func (j *journal) lastReply(agent string) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.replies[agent]
}

// Add buffers an event. Any error comes from the next Flush.
func (j *journal) Add(e transcript.Event) {
	j.childNames.apply(e)
	e.At = time.Now().UTC().Truncate(time.Microsecond)
	data, err := e.Encode()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err != nil {
		return
	}
	if err != nil {
		j.err = err
		return
	}
	j.apply(e)
	// A harness that was stopped has not ended its stage, and may have done nothing.
	stopped := e.Kind == transcript.KindStageResult && e.Interrupted
	if !stopped {
		j.added[e.Kind]++
	}
	j.pending.Keep = append(j.pending.Keep, e.KeptBlobs()...)
	if j.attendant != nil {
		j.attendant.Show(data)
	}
	if e.Sender != "" {
		j.pending.MailRead++
	}
	j.pending.Entries = append(j.pending.Entries, data)
	j.pending.Usage, j.used = j.pending.Usage.Plus(usageOf(e)), j.used.Plus(usageOf(e))
	j.addByModel(e)
	j.pending.Progress = j.pending.Progress || (e.Kind == transcript.KindStageResult || e.Kind == transcript.KindResult) && !e.Interrupted
}

// addByModel notes the model of a call. A run also counts for its own model if no call succeeds.
func (j *journal) addByModel(e transcript.Event) {
	used, name := usageOf(e), e.Usage.Model
	switch {
	case e.Attempt != nil && e.Attempt.Model != "":
		name = e.Attempt.Model
	case used.ModelCalls == 0:
		return
	case e.Reply != nil:
		name = e.Reply.Usage.Model
	}
	if j.pending.ByModel == nil {
		j.pending.ByModel = map[string]queue.Usage{}
	}
	j.pending.ByModel[name] = j.pending.ByModel[name].Plus(used)
}

// Flush stores the buffered events. It fails if this worker has lost the run's lease.
func (j *journal) Flush() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err == nil && len(j.pending.Entries) > 0 {
		j.err = j.lease.Append(j.writing, j.pending)
		j.pending = queue.Batch{}
	}
	return j.err
}

// usage returns what the run has consumed, over all its attempts.
func (j *journal) usage() queue.Usage {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.lease.Run.Usage.Plus(j.used)
}

// callsFinished counts the tool calls to which this attempt has given a result.
func (j *journal) callsFinished() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.added[transcript.KindResult]
}

// progressed reports whether this attempt has done any of the run's work.
func (j *journal) progressed() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.added[transcript.KindReply]+j.added[transcript.KindResult]+j.added[transcript.KindStageResult] > 0
}

// usageOf returns what an event adds to the run's usage.
func usageOf(e transcript.Event) queue.Usage {
	switch e.Kind {
	case transcript.KindReply:
		return queue.UsageOfCall(e.Reply.Usage)
	case transcript.KindCompaction, transcript.KindQuestion, transcript.KindJudgement, transcript.KindEmptyReply, transcript.KindBrokenReply:
		return queue.UsageOfCall(e.Usage)
	case transcript.KindNote:
		if e.Failed {
			return queue.UsageOfCall(e.Usage)
		}
	case transcript.KindResult:
		return queue.Usage{ToolCalls: 1}
	}
	return queue.Usage{}
}

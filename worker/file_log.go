package worker

import (
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

// fileLog is what the journal says of a run's files: the last checkpoint, and the work since.
// The journal's lock guards it.
type fileLog struct {
	// length counts the events, including those that are not stored yet.
	length     int
	reopenings int
	last       *transcript.Checkpoint
	// earlier says that last is from before a retry, or from the run that this one was forked from.
	earlier bool
	// workDirs are those of all the run's checkpoints.
	workDirs []string
	// backend is that of the latest sandbox.
	backend string
	// parentDirs and parentBackend are a fork's parent's, until the fork has a checkpoint of its own.
	parentDirs    []string
	parentBackend string
	// asked holds the calls of each agent's last reply.
	asked map[string][]transcript.ToolCall
	// delegating holds the agents whose open call has started children, whose own calls say what it changes.
	delegating map[string]bool
	// since is the work whose changes no checkpoint has.
	since []work
}

// work is a tool call or a stage that was started.
type work struct {
	agent, stage string
	call         transcript.ToolCall
	// ended is the number of its result, or 0 while it has none.
	ended int
}

func (l *fileLog) apply(e transcript.Event) {
	l.length++
	switch e.Kind {
	case transcript.KindAttempt:
		if e.Attempt.Reopenings() > l.reopenings {
			l.reopenings, l.earlier = e.Attempt.Reopenings(), true
		}
	case transcript.KindSandbox:
		l.backend = e.Sandbox.Backend
	case transcript.KindFork:
		l.parentDirs, l.parentBackend = slices.Concat(l.parentDirs, l.workDirs), l.backend
		l.reopenings, l.earlier, l.workDirs = 0, true, nil
		if l.last == nil {
			// No file of the parent is stored, which is no loss of the fork's.
			l.since = nil
		}
	case transcript.KindRestart:
		*l = fileLog{length: l.length, reopenings: l.reopenings}
	case transcript.KindReply:
		if l.asked == nil {
			l.asked = map[string][]transcript.ToolCall{}
		}
		l.asked[e.Agent] = e.Reply.Message.Calls
	case transcript.KindCall:
		for _, call := range l.asked[e.Agent] {
			if call.ID == e.CallID {
				// Only the start of the arguments is ever quoted, and they may be megabytes.
				call.Arguments = strings.Clone(clip.Bytes(call.Arguments, quotedArguments, "…"))
				l.begin(work{agent: e.Agent, call: call})
			}
		}
	case transcript.KindChild:
		if l.delegating == nil {
			l.delegating = map[string]bool{}
		}
		l.delegating[e.Agent] = true
	case transcript.KindCallWithdrawn:
		l.since = slices.DeleteFunc(l.since, func(w work) bool { return w.ended == 0 && w.agent == e.Agent && w.call.ID == e.CallID })
	case transcript.KindStage:
		l.begin(work{stage: e.Stage})
	case transcript.KindStageResult:
		// A stage that only writes files has no event for its start.
		l.begin(work{stage: e.Stage})
		l.end(e)
	case transcript.KindResult:
		delete(l.delegating, e.Agent)
		l.end(e)
	case transcript.KindSandboxLost:
		if !e.Notice {
			l.since = nil
		}
	case transcript.KindCheckpoint:
		l.applyCheckpoint(e)
	}
}

// begin notes work once, although it may be started again after a takeover.
func (l *fileLog) begin(w work) {
	if !slices.ContainsFunc(l.since, func(open work) bool {
		return open.ended == 0 && open.agent == w.agent && open.stage == w.stage && open.call.ID == w.call.ID
	}) {
		l.since = append(l.since, w)
	}
}

func (l *fileLog) end(result transcript.Event) {
	for i, w := range l.since {
		if w.ended == 0 && w.agent == result.Agent && w.stage == result.Stage && w.call.ID == result.CallID {
			l.since[i].ended = l.length
		}
	}
}

func (l *fileLog) applyCheckpoint(e transcript.Event) {
	if e.Failed {
		return
	}
	l.since = slices.DeleteFunc(l.since, func(w work) bool { return w.ended != 0 && w.ended <= e.Covers })
	if e.Checkpoint == nil {
		return
	}
	l.last, l.earlier, l.parentDirs = e.Checkpoint, false, nil
	if !slices.Contains(l.workDirs, l.last.WorkDir) {
		l.workDirs = append(l.workDirs, l.last.WorkDir)
	}
}

// fileState returns a copy of the log, whose work is only that which can write. A tool
// that this worker lacks counts as one that can.
func (j *journal) fileState(offered *tools.Set) fileLog {
	j.mu.Lock()
	defer j.mu.Unlock()
	state := j.files
	state.asked, state.delegating, state.workDirs = nil, nil, slices.Clone(state.workDirs)
	state.since = slices.DeleteFunc(slices.Clone(state.since), func(w work) bool {
		if w.ended == 0 && w.stage == "" && j.files.delegating[w.agent] {
			return true
		}
		if offered == nil {
			return false
		}
		tool, known := offered.Lookup(w.call.Name)
		return known && tool.Kind == tools.ReadOnly
	})
	return state
}

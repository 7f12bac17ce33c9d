package agent

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

// LoopGuard says when an agent that repeats itself is warned, and when it is
// stopped. A zero turns that one check off.
type LoopGuard struct {
	WarnAfter, StopAfter LoopCounts
	// StopAttended also stops an agent whose tools have a Person to ask.
	StopAttended bool
	// MaxWebSearches and MaxChildren are the most that one agent gets in one turn.
	MaxWebSearches, MaxChildren int
}

// LoopCounts has a number of steps for each kind of loop.
type LoopCounts struct {
	// ExactFailure is the same call failing in the same way.
	ExactFailure int
	// SameToolFailure is one tool failing, whatever its arguments.
	SameToolFailure int
	// NoProgress is the same read-only call giving the same result.
	NoProgress int
}

const (
	// extraRepeats delays the warning for a call that is not read-only, since it may do work
	// that its result does not show. Such a call is never stopped.
	extraRepeats = 3

	loopAdvice = " You are in a loop. Use what you have, or try another way. If you are waiting for something, sleep between checks."
)

// sleeps finds a pause in a command or a script.
var sleeps = lazy.Regexp(`\b(?:sleep|wait)\b`)

// loopDetector counts what one turn has repeated. Like the conversation, it follows from
// the events alone, so it is the same after a takeover.
type loopDetector struct {
	// failures counts failed calls by their fingerprint, and toolFailures by their tool.
	failures     map[fingerprint]repeats
	toolFailures map[string]repeats
	// successes counts the calls that have succeeded since the last new result.
	successes map[fingerprint]repeats
	// seen holds each call that has succeeded in this turn.
	seen map[fingerprint]bool
	// stop names the loop, once one has gone on for too long.
	stop string

	webSearches int
	// children counts the children of the calls that have ended, and starting those of the open call.
	children, starting int
}

// A fingerprint stands for a tool, its arguments and its result.
type fingerprint [sha256.Size]byte

// repeats counts steps, and not calls, so that the model has seen each warning
// before the count rises again.
type repeats struct{ count, lastStep int }

func (r repeats) at(step int) repeats {
	if r.count > 0 && r.lastStep == step {
		return r
	}
	return repeats{r.count + 1, step}
}

func newLoopDetector() loopDetector {
	return loopDetector{
		failures: map[fingerprint]repeats{}, toolFailures: map[string]repeats{},
		successes: map[fingerprint]repeats{}, seen: map[fingerprint]bool{},
	}
}

// An observation is what the guard needs to know of a call and its result.
type observation struct {
	// tool is empty for all unknown tools, so that trying one name after another is a loop.
	tool        string
	call        model.ToolCall
	fingerprint fingerprint
	step        int
	readOnly    bool
	// command says that the result is that of a command or a script.
	command bool
	failed  bool
	// waited says that the call let time pass, after which any result may differ.
	waited bool
}

// observe looks at the result of the first open call. It returns false if the call was
// interrupted or skipped, which is not the model's doing.
func (a *Agent) observe(result transcript.Event) (observation, bool) {
	c := &a.state
	if result.Interrupted || len(c.Unanswered) == 0 || !c.callStarted && (c.stop != model.StopToolCalls || c.callsStale) {
		return observation{}, false
	}
	call := c.Unanswered[0]
	tool, _ := a.cfg.Tools.Lookup(call.Name)
	exitCode := gjson.Get(result.Text, "exit_code")
	o := observation{
		tool: tool.Name, call: call, step: c.steps, readOnly: tool.Kind == tools.ReadOnly, failed: result.Failed,
		fingerprint: sha256.Sum256([]byte(tool.Name + "\x00" + canonicalJSON(call.Arguments) + "\x00" + result.Text)),
	}
	switch tool.Name {
	case "process":
		// A process that has no exit code yet is still running.
		o.waited = !result.Failed && !exitCode.Exists()
	case "terminal", "execute_code":
		o.command = exitCode.Exists()
		o.failed = result.Failed || exitCode.Int() != 0
		o.waited = !result.Failed && sleeps().MatchString(gjson.Get(call.Arguments, "command").Str+" "+gjson.Get(call.Arguments, "code").Str)
	}
	return o, true
}

// canonicalJSON gives one text for arguments that differ only in the order of
// their keys, in spacing or in escapes.
func canonicalJSON(arguments string) string {
	decoder := json.NewDecoder(strings.NewReader(arguments))
	decoder.UseNumber()
	var value any
	var canonical bytes.Buffer
	if decoder.Decode(&value) != nil || json.NewEncoder(&canonical).Encode(value) != nil {
		return strings.Join(strings.Fields(arguments), "")
	}
	return canonical.String()
}

// find describes the loop that a result completes, or returns "" if it reaches none of
// these counts. With forWarning, it also counts the repeats that never stop an agent.
func (l *loopDetector) find(o observation, after LoopCounts, forWarning bool) string {
	reaches := func(count, limit int) bool { return limit > 0 && count >= limit }
	call := keepEnds(o.call.Name, 80) + " " + keepEnds(strings.Join(strings.Fields(o.call.Arguments), " "), 200)
	exact := l.failures[o.fingerprint].at(o.step).count
	ofTool := l.toolFailures[o.tool].at(o.step).count
	same := l.successes[o.fingerprint].at(o.step).count
	switch {
	case o.waited:
	case o.failed && reaches(exact, after.ExactFailure):
		return fmt.Sprintf("%s failed %d times in the same way", call, exact)
	case o.failed && reaches(ofTool, after.SameToolFailure) && o.tool == "":
		return fmt.Sprintf("%d steps called tools that do not exist, the last with %s", ofTool, call)
	// Trying one command after another is normal in debugging, so it gets only a warning.
	case o.failed && reaches(ofTool, after.SameToolFailure) && (forWarning || !o.command):
		return fmt.Sprintf("%s failed in %d steps with no success between, the last with %s", o.tool, ofTool, call)
	case o.failed:
	case o.readOnly && reaches(same, after.NoProgress), forWarning && reaches(same-extraRepeats, after.NoProgress):
		return fmt.Sprintf("%s gave the same result %d times", call, same)
	}
	return ""
}

// count updates the counts with a result.
func (l *loopDetector) count(o observation, stopAfter LoopCounts) {
	if loop := l.find(o, stopAfter, false); loop != "" {
		l.stop = loop
	}
	if o.failed && !o.waited {
		l.failures[o.fingerprint] = l.failures[o.fingerprint].at(o.step)
		l.toolFailures[o.tool] = l.toolFailures[o.tool].at(o.step)
		return
	}
	if o.tool == "web_search" {
		l.webSearches++
	}
	delete(l.toolFailures, o.tool)
	// Only a new result is progress. Otherwise two calls that take turns would reset each other's counts.
	isNew := !l.seen[o.fingerprint]
	if isNew || o.waited {
		clear(l.successes)
	}
	if isNew && !o.readOnly || o.waited {
		clear(l.failures)
		clear(l.toolFailures)
		l.stop = ""
	}
	l.seen[o.fingerprint] = true
	l.successes[o.fingerprint] = l.successes[o.fingerprint].at(o.step)
}

// watchForLoops must get each event before the conversation does.
func (a *Agent) watchForLoops(e transcript.Event) {
	l := &a.loops
	switch e.Kind {
	case transcript.KindChild:
		l.starting++
	case transcript.KindResult:
		l.children, l.starting = l.children+l.starting, 0
		if o, counts := a.observe(e); counts {
			l.count(o, a.cfg.LoopGuard.StopAfter)
		}
	}
}

// loopWarning returns the warning for a result that has not been recorded yet, if it needs one.
func (a *Agent) loopWarning(result transcript.Event) string {
	o, counts := a.observe(result)
	if !counts {
		return ""
	}
	loop := a.loops.find(o, a.cfg.LoopGuard.WarnAfter, true)
	if loop == "" {
		return ""
	}
	return a.cfg.Call.Redactor.String(loop) + "." + loopAdvice
}

// mustStopLoop reports whether a loop has gone too far for an agent that no one can interrupt.
func (a *Agent) mustStopLoop() bool {
	return a.loops.stop != "" && (a.cfg.Call.Person == nil || a.cfg.LoopGuard.StopAttended)
}

func (a *Agent) outOfWebSearches() bool {
	most := a.cfg.LoopGuard.MaxWebSearches
	return most > 0 && a.loops.webSearches >= most
}

// CheckChildren refuses n more children, if they would be over the cap.
func (a *Agent) CheckChildren(n int) error {
	most := a.cfg.LoopGuard.MaxChildren
	if most > 0 && a.loops.children+n > most {
		return fmt.Errorf("you have started %d children, and %d more would be over the cap of %d (tool_loop_guardrails.loop_caps.max_subagents): do the work yourself",
			a.loops.children, n, most)
	}
	return nil
}

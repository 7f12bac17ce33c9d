package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

const (
	runsPerFault = 10
	stepsPerRun  = 4
)

// runsWorkload is plain runs. No two replies are alike and every command logs its
// start, so the model's log, the commands' log and the journals can be compared.
type runsWorkload struct {
	accepted []string

	mu      sync.Mutex
	replies int
	asked   map[question]int
}

// question is one worker process asking for one step of one run.
type question struct {
	prompt, process string
	step            int
}

func newRunsWorkload() *runsWorkload { return &runsWorkload{asked: map[question]int{}} }

func (*runsWorkload) needs() faultNeeds { return faultNeeds{aimed: true} }

func (w *runsWorkload) feed(c *chaos, round int) {
	for i := range runsPerFault {
		name := fmt.Sprintf("run %d.%d", round, i)
		// The first try may meet a connection that the last restart closed.
		testenv.Eventually(c.t, name+" is accepted", func() bool {
			run, err := c.store.Submit(c.t.Context(), queue.Job{Prompt: name, Key: name})
			if err == nil {
				w.accepted = append(w.accepted, run.ID)
			}
			return err == nil
		})
	}
}

func (w *runsWorkload) reply(_ context.Context, req modeltest.Request) (modeltest.Response, bool) {
	w.mu.Lock()
	w.asked[question{req.Prompt(), req.Header.Get(processHeader), req.Step}]++
	w.replies++
	serial := w.replies
	w.mu.Unlock()

	random := rand.New(rand.NewPCG(*chaosSeed, uint64(serial)))
	time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond)
	response := modeltest.Say(fmt.Sprint("reply ", serial))
	if req.Step == stepsPerRun {
		return response, true
	}
	for i := range 1 + random.IntN(2) {
		command := fmt.Sprintf(`echo mark-%d-%d >> "$E2E_HOME/started"; echo "was $STATE"; sleep 0.%02d; export STATE=mark-%[1]d-%[2]d`, serial, i, random.IntN(15))
		if random.IntN(10) == 0 {
			command += `; sh -c 'sleep 600 > /dev/null 2>&1 &'`
		}
		response = response.Call("terminal", map[string]string{"command": command})
	}
	return response, true
}

var (
	markPattern   = regexp.MustCompile(`mark-\d+-\d+`)
	statePattern  = regexp.MustCompile(`"was ?([^"]*)"`)
	finishPattern = regexp.MustCompile(`"msg":"run (?:succeeded|failed)","run":"(\w+)"`)
)

// observations holds what the model and the commands logged. Each journal entry is matched against it.
type observations struct {
	asked    map[question]int
	starts   map[string]int
	finishes map[string]int

	takeovers, handbacks, parks, interrupted int
}

// awaitEnd returns once all runs have ended, and every worker has stopped.
func (w *runsWorkload) awaitEnd(c *chaos) {
	t := c.t
	open := slices.Clone(w.accepted)
	c.await("runs", func() int {
		open = slices.DeleteFunc(open, func(id string) bool {
			isOpen, err := c.store.IsOpen(t.Context(), id)
			return err == nil && !isOpen
		})
		return len(open)
	})
	// All runs must have ended before the logs are read.
	for _, p := range c.started {
		if p.alive() {
			p.stop()
		}
	}
}

func (w *runsWorkload) check(c *chaos) {
	t := c.t
	w.awaitEnd(c)
	w.mu.Lock()
	defer w.mu.Unlock()
	seen := observations{asked: w.asked, starts: map[string]int{}, finishes: map[string]int{}}
	for mark := range strings.FieldsSeq(c.read(c.root + "/started")) {
		seen.starts[mark]++
	}
	for _, p := range c.started {
		for _, match := range finishPattern.FindAllStringSubmatch(p.stderr.String(), -1) {
			seen.finishes[match[1]]++
		}
	}
	commands := len(seen.starts)
	for _, id := range w.accepted {
		run, err := c.store.Get(t.Context(), id)
		if err != nil {
			t.Errorf("an accepted run is lost: %v", err)
			continue
		}
		seen.checkRun(c, run)
	}
	for q, n := range seen.asked {
		if n > 0 {
			t.Errorf("%s asked for step %d of %q, which was not its to ask for", q.process, q.step, q.prompt)
		}
	}
	for mark := range seen.starts {
		t.Errorf("the command %s was started, and no journal has it", mark)
	}
	if stored := testenv.Must(c.store.List(t.Context(), queue.Filter{}))(t); len(stored) != len(w.accepted) {
		t.Errorf("%d runs are stored for %d that were accepted", len(stored), len(w.accepted))
	}
	if seen.takeovers+seen.handbacks == 0 {
		t.Error("no fault hit a run, so nothing was shown")
	}
	t.Logf("%d runs, %d commands (%d interrupted), %d takeovers, %d handbacks, %d parks, %d model calls of which %d were in flight and paid again",
		len(w.accepted), commands, seen.interrupted, seen.takeovers, seen.handbacks, seen.parks, w.replies, w.replies-stepsPerRun*len(w.accepted))
}

// processOf returns the header that a worker sends. A worker's id has its process id.
func (c *chaos) processOf(worker string) string {
	return fmt.Sprint(slices.IndexFunc(c.started, func(p *process) bool {
		return strings.Contains(worker, fmt.Sprintf("-%d-", p.cmd.Process.Pid))
	}))
}

func (seen *observations) checkRun(c *chaos, run queue.Run) {
	problem := func(format string, args ...any) {
		c.t.Errorf("%s (%s): %s", run.ID, run.Job.Prompt, fmt.Sprintf(format, args...))
	}
	var (
		talk    transcript.Conversation
		process string
		replies int
		// answered says that the last reply was the agent's final answer.
		answered bool
		// mayAsk holds the steps for which the current attempt may have called the model.
		mayAsk map[int]bool
		// states holds what the shell's variable may be: an interrupted command
		// may or may not have set it.
		states = []string{""}
	)
	entries := testenv.Must(c.store.Journal(c.t.Context(), run.ID, 0))(c.t)
	for _, e := range testenv.Must(transcript.DecodeAll(entries))(c.t) {
		switch e.Kind {
		case transcript.KindAttempt:
			process, mayAsk = c.processOf(e.Attempt.Worker), map[int]bool{}
			if e.Attempt.Reason == string(queue.ReasonHandback) {
				seen.handbacks++
			}
		case transcript.KindParked:
			seen.parks++
		case transcript.KindReply:
			replies++
			answered = e.Reply.Stop == transcript.StopEnd
		case transcript.KindSandboxLost:
			problem("its sandbox was lost")
		case transcript.KindResult:
			if len(talk.Unanswered) == 0 || talk.Unanswered[0].ID != e.CallID {
				problem("entry %d answers no open call", e.Seq)
				return
			}
			states = seen.checkCall(talk.Unanswered[0], e, states, problem)
		}
		talk.Apply(e)
		if step := replies + 1; len(talk.Messages) > 0 && len(talk.Unanswered) == 0 && !answered && !mayAsk[step] {
			mayAsk[step] = true
			seen.asked[question{run.Job.Prompt, process, step}]--
		}
	}
	seen.takeovers += run.Takeovers
	switch {
	case run.State != queue.Succeeded:
		problem("it %s: %s", run.State, run.Error)
	case !answered || replies != stepsPerRun || run.Usage.ModelCalls != stepsPerRun:
		problem("it has %d replies, and counts %d", replies, run.Usage.ModelCalls)
	case run.Output != talk.Messages[len(talk.Messages)-1].Text || seen.finishes[run.ID] > 1:
		problem("%d workers finished it, and the outcome is %q", seen.finishes[run.ID], run.Output)
	}
}

func (seen *observations) checkCall(call model.ToolCall, result transcript.Event, states []string, problem func(string, ...any)) []string {
	mark := markPattern.FindString(call.Arguments)
	starts := seen.starts[mark]
	delete(seen.starts, mark)
	if starts > 1 || starts == 0 && !result.Interrupted {
		problem("the command %s was started %d times, with the result %s", mark, starts, result.Text)
	}
	if result.Interrupted {
		seen.interrupted++
		return append(states, mark)
	}
	if was := statePattern.FindStringSubmatch(result.Text); was == nil || !slices.Contains(states, was[1]) {
		problem("the command %s gave %s, in a shell whose state should be one of %q", mark, result.Text, states)
	}
	return []string{mark}
}

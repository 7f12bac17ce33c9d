package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

// runOrRepeat is a model that runs a message starting with "$", and else repeats it.
func runOrRepeat(_ context.Context, req modeltest.Request) modeltest.Response {
	last := req.Last()
	command, isCommand := strings.CutPrefix(last.Text, "$ ")
	switch {
	case last.Role == model.RoleTool:
		return modeltest.Say("result: " + last.Text)
	case isCommand:
		return shell(command)
	}
	return modeltest.Say("heard: " + last.Text)
}

func told(req modeltest.Request) (texts []string) {
	for _, m := range req.Messages {
		if m.Role == model.RoleUser {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

func (h *home) wantTold(want ...string) {
	h.t.Helper()
	if got := told(h.model.Last()); !slices.Equal(got, want) {
		h.t.Errorf("the model was told %q, want %q", got, want)
	}
}

func TestChatIsOneRunThatResumes(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "redis-server")
	h := newHome(t, runOrRepeat)
	h.write("AGENTS.md", "Mind the sheep.")
	id := h.chat().turn("hello", "heard: hello").turn("$ pwd", h.work).leave()

	if system := h.model.Last().System; strings.Contains(system, "unattended") || !strings.Contains(system, "Mind the sheep.") {
		t.Errorf("system prompt: %s", system)
	}
	again := onScreen(t, h.command("chat", "--resume", id)).await("heard: hello").ready().turn("back", "heard: back")
	if same := resumeID(again.send("/exit").wait()); same != id {
		t.Errorf("resumed as %s, want %s", same, id)
	}
	if texts := told(h.model.Last()); len(texts) != 4 || texts[0] != "hello" || !strings.Contains(texts[2], "sandbox that you worked in is gone") {
		t.Errorf("the model was told %q", texts)
	}
	runs := ask[[]queue.Run](h, "runs", "list")
	if len(runs) != 1 || runs[0].Source != queue.SourceChat || runs[0].State != queue.Succeeded || runs[0].Job.Prompt != "hello" {
		t.Errorf("runs: %+v", runs)
	}
}

func TestAResumedChatIsNotCalledARetry(t *testing.T) {
	t.Parallel()
	h := newFleet(t, runOrRepeat)
	say := func(args ...string) result {
		cmd := h.command(args...)
		cmd.Stdin = strings.NewReader("hello\n")
		return launch(t, cmd).wait()
	}
	id := resumeID(say("chat"))
	if said := say("chat", "--resume", id).expect(0, "").stderr; strings.Contains(said, "attempt") {
		t.Errorf("the chat announced an attempt:\n%s", said)
	}
	for _, command := range []string{"show", "logs"} {
		wantIn(t, h.ok("runs", command, id), ": the chat was resumed")
	}
}

func TestChatEditsRecallsAndPastes(t *testing.T) {
	t.Parallel()
	h := newFleet(t, runOrRepeat)
	s := h.chat().turn("wrld\x1b[D\x1b[D\x1b[Do", "heard: world").turn("\x1b[A!", "heard: world!")
	s.press("dropped"+ctrlC).turn("see \x1b[200~one\r\n\t/exit\rthree\x1b[201~ ok", "[paste 1: 3 lines]")
	s.turn("/help", "/reset").turn("/nwe", "Unknown command /nwe").turn("/etc/hosts is what?", "heard: ").leave()
	h.wantTold("world", "world!", "see one\n\t/exit\nthree ok", "/etc/hosts is what?")
}

func TestChatStreamsAndKeepsTextOffTheTerminal(t *testing.T) {
	t.Parallel()
	h := newFleet(t, modeltest.Sequence(modeltest.Response{Text: "half\x1b]0;title\a a reply", Silent: true}, modeltest.Say("whole")))
	s := h.chat().send("go").await("half").await("a reply").press(ctrlC).await("interrupted").ready()
	s.turn("again", "whole").leave()
	if strings.Contains(s.stderr.String(), "\x1b]0;") {
		t.Error("the model's escape sequence reached the terminal")
	}
}

func TestChatCtrlCEndsTheTurnAndItsCommand(t *testing.T) {
	t.Parallel()
	h := newFleet(t, modeltest.Steps(shell("sleep 3001").Call("terminal", `{"command":"echo x > second"}`), modeltest.Say("still here")))
	s := h.chat().send("go")
	testenv.Eventually(t, "the command runs", func() bool { return h.runs("sleep 3001") })
	s.press(ctrlC).await("interrupted").ready()
	testenv.Eventually(t, "the command has ended", func() bool { return !h.runs("sleep 3001") })
	s.turn("and now?", "still here").leave()
	if results := h.model.Last().Results(); len(results) != 2 || !strings.Contains(results[0], "may have taken effect") || !strings.Contains(results[1], "Not run") {
		t.Errorf("results: %q", results)
	}
}

func TestChatGoesOnAfterLimitsAndModelErrors(t *testing.T) {
	t.Parallel()
	h := newFleet(t, modeltest.Sequence(
		shell("true"), shell("true"), modeltest.Fail(401, "bad key"), shell("true"), modeltest.Say("got there"),
	))
	h.chat("--max-steps", "2").turn("one", "step limit of 2: send a message").turn("two", "bad key").turn("three", "got there").leave()
}

func TestChatTimeLimitIsForEachTurn(t *testing.T) {
	t.Parallel()
	h := newFleet(t, runOrRepeat)
	h.chat("--timeout", "4s").turn("$ sleep 3004", "time limit of 4s").turn("next", "heard: next").leave()
}

func TestNewAndResetKeepTheSandbox(t *testing.T) {
	t.Parallel()
	h := newFleet(t, runOrRepeat)
	s := h.chat().turn("$ export KEPT=wool; mkdir sub; cd sub; echo fleece > file", "result:")
	for _, command := range []string{"/new", "/RESET"} {
		s.turn(command, "a new conversation").turn("$ echo $KEPT-$(cat file)", "wool-fleece")
		h.wantTold("$ echo $KEPT-$(cat file)")
	}
	h.chat("--resume", s.leave()).turn("hi", "heard: hi").leave()
	if texts := told(h.model.Last()); strings.Contains(texts[0], "export") {
		t.Errorf("a resumed chat brought back what was set aside: %q", texts)
	}
}

func TestKilledChatContinuesOnlyWhenItIsResumed(t *testing.T) {
	t.Parallel()
	for _, withFleet := range []bool{false, true} {
		t.Run(fmt.Sprint("fleet=", withFleet), func(t *testing.T) {
			t.Parallel()
			h := newFleet(t, runOrRepeat)
			if withFleet {
				h.worker()
			}
			s := h.chat("--cwd", h.work).send("$ echo once >> log; sleep 3002")
			h.awaitFile("log")
			id := ask[[]queue.Run](h.home, "runs", "list")[0].ID
			s.kill()
			if withFleet {
				if run := h.ended(id); run.State != queue.Failed || !strings.Contains(run.Error, "drover chat --resume "+id) {
					t.Errorf("run: %+v", run.Outcome)
				}
			}
			s = h.chat("--resume", id)
			if calls := len(h.model.Requests()); calls != 1 || h.runs("sleep 3002") {
				t.Errorf("with no one there: %d model calls, and processes %v", calls, h.processes())
			}
			s.turn("back", "heard: back").leave()
			if log := h.read("log"); log != "once\n" {
				t.Errorf("log: %q", log)
			}
		})
	}
}

func TestChatRefusesWhatItCannotResume(t *testing.T) {
	t.Parallel()
	h := newFleet(t, runOrRepeat)
	s := h.chat().turn("hello", "heard: hello")
	id := ask[[]queue.Run](h.home, "runs", "list")[0].ID
	h.run("chat", "--resume", id).refused("open in another terminal")
	h.run("chat", "--resume", id, "--model", "other").refused("drop --model")
	h.run("chat", "--resume", "run_0").refused("no such run")
	h.run("chat", "--resume", h.detach("task")).refused("no step yet")
	h.run("chat", "--queue", "q").refused("drop --queue")
	h.run("chat", "--profile", "nobody").refused("no such profile")

	s.turn("still", "heard: still")
	h.ok("runs", "cancel", id)
	s.wait().expect(1, "was cancelled")
}

func TestChatRefusesARepositoryAndPassesOverItsProfiles(t *testing.T) {
	t.Parallel()
	h := newHome(t, runOrRepeat)
	h.ok("profile", "create", "coder", "--repo", "/srv/app", "--pr")
	h.run("chat", "--repo", "/srv/app").refused("a chat takes no repository")
	h.run("chat", "--profile", "coder", "--push").refused("a chat takes no repository")

	cmd := h.command("chat", "--profile", "coder")
	cmd.Stdin = strings.NewReader("$ touch made-here\n")
	launch(t, cmd).wait().expect(0, "")
	if _, err := os.Stat(filepath.Join(cmd.Dir, "made-here")); err != nil {
		t.Errorf("the chat did not work in the current folder: %v", err)
	}
}

func TestChatRefusesAHarnessBeforeTheFirstMessage(t *testing.T) {
	t.Parallel()
	h := newHome(t, runOrRepeat)
	h.run("chat", "--harness-command", "true").refused("a chat needs drover's own agent")
	h.run("chat", "--resume", "run_0", "--harness", "codex").refused("a chat needs drover's own agent")
	h.run("chat", "--resume", "run_0", "--check", "true").refused("a chat has no end to check")
	if help := h.ok("chat", "--help"); strings.Contains(help, "--harness") {
		t.Errorf("the help offers a harness:\n%s", help)
	}
	h.ok("profile", "create", "other", "--harness", "codex", "--ask")
	h.ok("chat", "--profile", "other", "--ask")
	h.ok("chat", "--harness", "drover")
}

func TestChatEndsItsProcessesOnHangUp(t *testing.T) {
	t.Parallel()
	h := newFleet(t, runOrRepeat)
	s := h.chat().send("$ sleep 3003")
	testenv.Eventually(t, "the command runs", func() bool { return h.runs("sleep 3003") })
	s.signal(syscall.SIGHUP)
	s.wait().expect(130, "--resume")
	if run := ask[[]queue.Run](h.home, "runs", "list")[0]; !run.State.Final() || h.runs("sleep 3003") {
		t.Errorf("the run is %s, with processes %v", run.State, h.processes())
	}
}

func TestPipedChatTakesAMessageALine(t *testing.T) {
	t.Parallel()
	h := newHome(t, runOrRepeat).withoutRedis()
	cmd := h.command("chat")
	cmd.Stdin = strings.NewReader("\uFEFFone\r\n\r\n" + strings.Repeat("x", queue.MaxPromptBytes+1) + "\ntwo\n/new\nthree")
	if r := launch(t, cmd).wait().expect(0, "over 1 MB"); r.stdout != "heard: one\nheard: two\nheard: three\n" || strings.Contains(r.stderr, "--resume") {
		t.Errorf("stdout: %q\nstderr: %q", r.stdout, r.stderr)
	}
	h.wantTold("three")
}

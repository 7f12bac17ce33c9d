package e2e

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

// writeAndReadBack writes the prompt to a file of that name, and answers with what it reads back.
func writeAndReadBack(_ context.Context, req modeltest.Request) modeltest.Response {
	if req.Step == 1 {
		return modeltest.Call("write_file", map[string]string{"path": req.Prompt(), "content": req.Prompt()}).
			Call("terminal", map[string]string{"command": "cat " + req.Prompt()})
	}
	return modeltest.Say(req.Last().Text)
}

func TestRunNeedsNoSetUp(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"redis", "memory"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			h := newHome(t, writeAndReadBack)
			if store == "memory" {
				h = h.withoutRedis()
			} else {
				testenv.Need(t, "redis-server")
			}
			printed := h.ok("run", "note", "--json")
			run := decode[queue.Run](t, printed)
			if run.State != queue.Succeeded || !strings.Contains(run.Output, `"output":"note"`) || h.read("note") != "note" {
				t.Errorf("got %+v, and the file holds %q", run, h.read("note"))
			}
			if u := run.Usage; u.ModelCalls != 2 || u.ToolCalls != 2 || u.InputTokens == 0 || u.OutputTokens == 0 {
				t.Errorf("usage is %+v", u)
			}
			fields := decode[map[string]any](t, printed)
			for name := range strings.FieldsSeq("id state source source_id output error attempts worker created_at started_at finished_at usage") {
				if _, ok := fields[name]; !ok {
					t.Errorf("the JSON lacks %s", name)
				}
			}
			if kept := len(ask[[]queue.Run](h, "runs", "list")) == 1; kept != (store == "redis") {
				t.Errorf("the run was kept: %t", kept)
			}
			if left := h.processes(); len(left) > 0 {
				t.Errorf("left running: %v", left)
			}
		})
	}
}

func TestTheDemoNeedsNoModelAndSaysSo(t *testing.T) {
	t.Parallel()
	script := testenv.Must(filepath.Abs("../examples/demo/count.yaml"))(t)
	h := newHome(t, nil).withoutRedis().with("DROVER_PROVIDER=script", "DROVER_SCRIPT="+script)
	h.run("run", "count").expect(0, "no model is involved")
	h.run("run", "count", "--verbose").expect(0, "2 sheep")
}

func TestTheDemoShowsEachKindOfWorkWithoutRedis(t *testing.T) {
	t.Parallel()
	h := newHome(t, nil).withoutRedis()
	cmd := exec.Command("sh", "../examples/demo.sh", binary)
	cmd.Env = h.with("TMPDIR=" + h.root).env
	wantIn(t, launch(t, cmd).wait().expect(0, "").stdout, "+echo $(($1 * 2))", "./deploy.sh staging", "It is on staging.", "3 sheep", "Approved: count.sh", "pass@1", "/signin#code=")
}

func TestFiveRunsAtOnceShareAFreshHomeAndLeaveNothing(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "redis-server")
	h := newHome(t, writeAndReadBack)
	var commands []*process
	for i := range 5 {
		commands = append(commands, h.start("run", "file"+strconv.Itoa(i)))
	}
	for _, command := range commands {
		command.wait().expect(0, "")
	}
	if left := h.processes(); len(left) > 0 {
		t.Errorf("left running: %v", left)
	}
	if runs := ask[[]queue.Run](h, "runs", "list", "--state", "Succeeded"); len(runs) != 5 {
		t.Errorf("%d runs succeeded", len(runs))
	}
}

func TestTwoWorkersShareTwoHundredDetachedRuns(t *testing.T) {
	t.Parallel()
	f := newFleet(t, writeAndReadBack)
	submitter := f.with("DROVER_MODEL=", "DROVER_BASE_URL=")
	submitter.run("run", "--detach", "first").expect(0, "no worker serves the queue default")
	f.worker("--concurrency", "4")
	f.worker("--concurrency", "4")
	for i := range 199 {
		submitter.detach("file" + strconv.Itoa(i))
	}
	byWorker := map[string]int{}
	for _, run := range ask[[]queue.Run](submitter, "runs", "list") {
		run = testenv.Must(f.store.Wait(t.Context(), run.ID))(t)
		if run.State != queue.Succeeded || run.Attempts != 1 || !strings.Contains(run.Output, `"`+run.Job.Prompt+`"`) {
			t.Fatalf("got %+v", run)
		}
		byWorker[run.Worker]++
	}
	if len(byWorker) != 2 || len(f.model.Requests()) != 400 || f.read("first") != "" {
		t.Errorf("runs by worker: %v, with %d model calls", byWorker, len(f.model.Requests()))
	}
}

func TestCommandsUseARunningEphemeralFleet(t *testing.T) {
	t.Parallel()
	h := newHome(t, writeAndReadBack).withoutRedis()
	h.run("up").refused("install")
	up := h.up("--ephemeral")
	submitter := h.with("DROVER_MODEL=", "DROVER_BASE_URL=")
	id := submitter.detach("note", "--key", "once")
	if again := ask[queue.Run](submitter, "run", "note", "--key", "once"); again.ID != id || again.State != queue.Succeeded || h.read("note") != "note" {
		t.Errorf("got %+v, want %s", again, id)
	}
	up.stop().expect(0, "")
}

func TestCtrlCCancelsTheRun(t *testing.T) {
	t.Parallel()
	sleeper := modeltest.Steps(shell("sleep 600"))
	for name, open := range map[string]func(*testing.T) *home{
		"alone": func(t *testing.T) *home { return newHome(t, sleeper) },
		"on a fleet": func(t *testing.T) *home {
			f := newFleet(t, sleeper)
			f.worker()
			return f.home
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := open(t)
			command := h.start("run", "sleep", "--json")
			testenv.Eventually(t, "the command runs", func() bool { return h.runs("sleep 600") })
			command.signal(os.Interrupt)
			if run := decode[queue.Run](t, command.wait().expect(130, "cancelled").stdout); run.State != queue.Cancelled || run.Attempts != 1 {
				t.Errorf("got %+v", run)
			}
			testenv.Eventually(t, "the command is gone", func() bool { return !h.runs("sleep 600") })
		})
	}
}

func TestAFailedRunExitsOneAndCanBeRetried(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "redis-server")
	h := newHome(t, modeltest.Steps(shell("mkdir -p sub; cd sub; echo x >> f"), shell("cat f"), modeltest.Say("done")))
	run := decode[queue.Run](t, h.run("run", "work", "--max-steps", "1", "--json").expect(1, "step limit of 1").stdout)
	h.run("runs", "retry", run.ID).expect(1, "step limit of 1")
	if answer := h.ok("runs", "retry", run.ID); answer != "done" || h.read("sub/f") != "x\n" || len(h.model.Requests()) != 3 {
		t.Errorf("answered %q after %d requests; the file holds %q", answer, len(h.model.Requests()), h.read("sub/f"))
	}
	if results := h.model.Last().Results(); !strings.Contains(results[1], `"output":"x"`) {
		t.Errorf("the retry did not go on in the same folder: %q", results)
	}
	h.run("runs", "retry", run.ID).refused("--from-start")
	h.run("runs", "retry", run.ID, "--from-start").expect(1, "step limit of 1")
	if h.read("sub/f") != "x\nx\n" {
		t.Errorf("after starting over, the file holds %q", h.read("sub/f"))
	}
}

func TestAKilledRunCommandGoesOnWithItsKey(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "redis-server")
	h := newHome(t, modeltest.Steps(shell("echo x >> f; sleep 600"), modeltest.Say("done"))).with("DROVER_WORKER_LEASE=2s")
	first := h.start("run", "work", "--key", "k")
	h.awaitFile("f")
	first.signal(syscall.SIGKILL)
	if run := ask[queue.Run](h, "run", "work", "--key", "k"); run.Output != "done" || run.Takeovers == 0 || h.read("f") != "x\n" || h.runs("sleep 600") {
		t.Errorf("got %+v, and the file holds %q", run, h.read("f"))
	}
}

func TestStepsShowOnATerminalAsTheyHappenAndAsText(t *testing.T) {
	t.Parallel()
	h := newHome(t, modeltest.Steps(
		modeltest.Say("Looking\x1b]0;title\a.").Call("terminal", `{"command":"until [ -e go ]; do sleep 0.05; done"}`),
		modeltest.Say("done\x1b[2J"),
	))
	cmd := h.command("run", "work")
	terminal := testenv.Must(pty.Start(cmd))(t)
	defer terminal.Close()
	var screen output
	closed := make(chan struct{})
	go func() {
		_, _ = io.Copy(&screen, terminal)
		close(closed)
	}()
	testenv.Eventually(t, "the running call shows", func() bool { return strings.Contains(screen.String(), "until [ -e go ]") })
	h.write("go", "")
	testenv.Await(t, closed, "the command's end")
	if err, shown := cmd.Wait(), screen.String(); err != nil || !strings.Contains(shown, "succeeded") || strings.Contains(shown, "\x1b]0") || strings.Contains(shown, "\x1b[2J") {
		t.Errorf("ended with %v, and showed %q", err, shown)
	}
}

func TestSecretsReachNeitherCommandsNorRedisNorLogs(t *testing.T) {
	t.Parallel()
	const key = "k3y-" + "of-this-worker"
	f := newFleet(t, modeltest.Steps(shell("env; cat leak"), modeltest.Fail(401, "wrong key "+key)))
	f.write("leak", "the key is "+key)
	keyed := f.with("DROVER_API_KEY=" + key)
	worker := keyed.worker()
	failed := keyed.run("run", "work", "--cwd", ".", "--verbose").expect(1, "401")
	result := f.model.Last().Results()[0]
	if strings.Contains(result, "DROVER_") || !strings.Contains(result, "the key is") {
		t.Errorf("the command printed %s", result)
	}
	places := map[string]string{"the result": result, "the command": failed.stderr, "the log": worker.stop().stderr}
	for _, key := range f.store.Redis().Keys(t.Context(), "drover:*").Val() {
		places[key] = f.store.Redis().HGetAll(t.Context(), key).String() + f.store.Redis().LRange(t.Context(), key, 0, -1).String()
	}
	for place, text := range places {
		if strings.Contains(text, key) {
			t.Errorf("the key is in %s", place)
		}
	}
}

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/internal/deliver/delivertest"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

// card creates a card, and returns its id.
func (h *home) card(args ...string) string {
	h.t.Helper()
	return h.ok(append([]string{"kanban", "create"}, args...)...)
}

// awaitCard waits until a card is as described.
func (f *fleet) awaitCard(id, what string, holds func(kanban.Detail) bool) (card kanban.Detail) {
	f.t.Helper()
	testenv.Eventually(f.t, id+" "+what, func() bool {
		card = testenv.Must(kanban.NewStore(f.store).Show(f.t.Context(), id))(f.t)
		return holds(card)
	})
	return card
}

func (f *fleet) awaitStatus(id string, status kanban.Status) kanban.Detail {
	f.t.Helper()
	return f.awaitCard(id, "is "+string(status), func(card kanban.Detail) bool { return card.Status == status })
}

func completeCard(summary string, artifacts ...string) modeltest.Response {
	return modeltest.Call("kanban_complete", map[string]any{"summary": summary, "artifacts": artifacts})
}

// titleOf returns the title of the card that a request is about.
func titleOf(req modeltest.Request) string {
	heading, _, _ := strings.Cut(req.Prompt(), "\n")
	_, title, _ := strings.Cut(heading, ": ")
	return title
}

func TestACardWhoseModelOnlyTalksIsBlocked(t *testing.T) {
	t.Parallel()
	proceed := make(chan struct{}, 1)
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if req.Step == 1 {
			select {
			case <-proceed:
			case <-ctx.Done():
			}
		}
		return modeltest.Say("All done, I think.")
	})
	f.worker()
	id := f.card("Talk")
	for number := 1; number <= 3; number++ {
		scheduler := f.start("scheduler")
		card := f.awaitCard(id, "has its next run", func(card kanban.Detail) bool { return card.Runs == number && card.RunID != "" })
		scheduler.kill()
		proceed <- struct{}{}
		if run := f.ended(card.RunID); run.Usage.ModelCalls != 3 {
			t.Errorf("run %d had %d model calls, want one and two reminders", number, run.Usage.ModelCalls)
		}
	}
	f.start("scheduler")
	if card := f.awaitStatus(id, kanban.Blocked); card.Runs != 3 {
		t.Errorf("it had %d runs", card.Runs)
	}
	if shown := f.ok("kanban", "show", id); !strings.Contains(shown, "gave up after 3 runs: the agent ended without calling kanban_complete or kanban_block") {
		t.Errorf("show gives no reason:\n%s", shown)
	}
}

func TestAnArtifactReachesAChildOnAnotherWorker(t *testing.T) {
	t.Parallel()
	const write = `printf 'caf\303\251\r\n\000\377'`
	steps := map[string]modeltest.Handler{
		"A": modeltest.Steps(completeCard("too early", "out.txt"), shell(write+" > out.txt"), completeCard("made it", "out.txt")),
		"B": modeltest.Steps(shell(write+" | cmp - inputs/out.txt && cp inputs/out.txt same"), completeCard("read it", "same")),
	}
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		return steps[titleOf(req)](ctx, req)
	})
	f.start("scheduler")
	f.worker()
	f.with("DROVER_HOME="+filepath.Join(f.root, "elsewhere")).worker("--queues", "far")
	a := f.card("A")
	b := f.awaitStatus(f.card("B", "--parent", a, "--queue", "far"), kanban.Done)

	if got := f.ok("kanban", "attachments", b.ID, "same"); got != "café\r\n\x00\xff" {
		t.Errorf("B read %q", got)
	}
	parent := ask[kanban.Detail](f.home, "kanban", "show", a)
	if parent.Summary != "made it" || !strings.Contains(f.ended(b.RunID).Job.Prompt, "made it") {
		t.Errorf("A completed with %q, which B must be told", parent.Summary)
	}
	if f.ended(parent.RunID).Worker == f.ended(b.RunID).Worker {
		t.Error("one worker ran both")
	}
}

func TestAPersonAnswersABlockedCard(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		if strings.Contains(req.Prompt(), "Use teal.") {
			return completeCard("painted teal")
		}
		return modeltest.Call("kanban_block", `{"reason":"Which colour?","kind":"needs_input"}`)
	})
	hook := delivertest.StartWeb(t, nil)
	f.ok("config", "set", "targets.ops.url", hook.URL)
	f.up()
	watch := f.start("kanban", "watch").awaitLog("Watching")
	id := f.card("Paint", "--deliver", "ops")
	if f.awaitStatus(id, kanban.Blocked); !strings.Contains(f.ok("kanban", "list"), "Which colour?") {
		t.Error("the list does not show the question")
	}
	f.ok("kanban", "unblock", id, "--comment", "Use teal.")
	f.awaitStatus(id, kanban.Done)
	testenv.Eventually(t, "watch prints the completion", func() bool { return strings.Contains(watch.stdout.String(), "completed") })
	for kind, text := range map[string]string{"kanban.blocked": "Which colour?", "kanban.completed": "painted teal"} {
		testenv.Eventually(t, "the webhook gets "+kind, func() bool {
			return slices.ContainsFunc(hook.Await(1), func(p delivertest.Post) bool {
				message := decode[deliver.Message](t, string(p.Body))
				return message.Type == kind && message.SourceID == id && strings.HasPrefix(message.Text, text)
			})
		})
	}
}

func TestTakingACardFromItsRunEndsTheRun(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response { return shell(titleOf(req)) })
	f.up()
	for i, how := range []string{"block", "archive"} {
		sleep := fmt.Sprint("sleep 60", i)
		id := f.card(sleep)
		testenv.Eventually(t, "the command runs", func() bool { return f.runs(sleep) })
		f.ok("kanban", how, id)
		card := f.awaitCard(id, "is settled", func(card kanban.Detail) bool { return len(card.Ended) == 1 })
		testenv.Eventually(t, "the command has ended", func() bool { return !f.runs(sleep) })
		if run := f.ended(card.RunID); run.State != queue.Cancelled || card.Failures != 0 {
			t.Errorf("after %s, the run is %s and the card has %d failures", how, run.State, card.Failures)
		}
	}
}

func TestACardWorksInItsFolderOrWorktree(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	f := newFleet(t, modeltest.Steps(
		modeltest.Call("write_file", `{"path":"made.txt","content":"x"}`),
		shell(`cat .kanban/*/given ../*.inputs/given > seen; git branch --show-current > branch`), completeCard("x"),
	))
	git := func(script string) string {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = f.work, f.env
		return string(testenv.Must(cmd.Output())(t))
	}
	git(`mkdir folder; git init -q 'my repo'; git -C 'my repo' -c user.name=x -c user.email=x@example.com commit -q --allow-empty -m first`)
	inFolder, inTree := f.card("x", "--workspace", "dir:folder"), f.card("x", "--workspace", "worktree:my repo", "--branch", "fix/it")
	noRepo := f.card("x", "--workspace", "worktree:folder")
	for _, id := range []string{inFolder, inTree} {
		f.ok("kanban", "attach", id, f.write("given", "input"))
	}
	f.with("GIT_CEILING_DIRECTORIES=" + f.root).up()

	tree := "my repo/.worktrees/" + inTree
	for id, dir := range map[string]string{inFolder: "folder", inTree: tree} {
		if f.awaitStatus(id, kanban.Done); f.read(dir+"/made.txt") != "x" || f.read(dir+"/seen") != "input" {
			t.Errorf("%s lacks the card's work", dir)
		}
	}
	if branch, status := f.read(tree+"/branch"), git(`git -C 'my repo' status --short`); branch != "fix/it\n" || status != "" {
		t.Errorf("the branch is %q, and the repository's status %q", branch, status)
	}
	if card := f.awaitStatus(noRepo, kanban.Blocked); !strings.Contains(card.Waiting, "not a git repository") {
		t.Errorf("the reason is %q", card.Waiting)
	}
}

func TestKanbanRefusesBadInputInOneLine(t *testing.T) {
	t.Parallel()
	f := newFleet(t, nil)
	a := decode[kanban.Card](t, f.run("kanban", "create", "a", "--json").expect(0, "no scheduler is alive").stdout).ID
	b := f.card("b", "--parent", a)
	before := f.ok("kanban", "list", "--json")
	for said, args := range map[string][]string{
		"cycle":                       {"link", b, a},
		"no such card":                {"create", "x", "--parent", "t_00000000"},
		"id is empty":                 {"create", "x", "--parent", ""},
		"t_11111111":                  {"archive", a, "t_11111111"},
		"unknown assignee":            {"create", "x", "--assignee", "nobody"},
		"unknown delivery target":     {"create", "x", "--deliver", "slack"},
		"is todo":                     {"complete", b},
		"25 MB":                       {"attach", a, f.write("large", strings.Repeat("x", kanban.MaxAttachmentBytes+1))},
		"either a card's id or --all": {"decompose", a, "--all"},
		"only a card that is triage":  {"specify", a},
		"unknown reviewer":            {"create", "x", "--reviewer", "nobody"},
		"has no repository":           {"create", "x", "--merge"},
		"give it as --repo":           {"create", "x", "--workspace", "worktree:https://forge.test/team/app"},
		"can be sent back":            {"request-changes", a, "shorter"},
		"has no workers":              {"swarm", "x", "--verifier", "default", "--synthesizer", "default"},
	} {
		f.run(append([]string{"kanban"}, args...)...).refused(said)
	}
	if after := f.ok("kanban", "list", "--json"); after != before {
		t.Errorf("the board changed to %s", after)
	}
}

func TestThePipelineExampleRunsWithoutRedis(t *testing.T) {
	t.Parallel()
	h := newHome(t, nil)
	cmd := exec.Command("../examples/pipeline/run.sh")
	cmd.Env = h.with("PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "TMPDIR="+h.root).env
	if out := launch(t, cmd).wait().expect(0, "").stdout; strings.Count(out, " done ") != 3 || !strings.Contains(out, "Approved: count.sh") {
		t.Errorf("got:\n%s", out)
	}
}

func TestAScratchFolderLastsUntilItsCardIsDoneAndAScriptStaysExecutable(t *testing.T) {
	t.Parallel()
	writer := modeltest.Steps(shell("echo 'echo ran' > s; chmod +x s"), modeltest.Call("kanban_block", `{"reason":"ask"}`))
	child := modeltest.Steps(shell("inputs/s"), completeCard("x"))
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		switch {
		case titleOf(req) == "child":
			return child(ctx, req)
		case strings.Contains(req.Prompt(), "go ahead"):
			return completeCard("x", "s")
		}
		return writer(ctx, req)
	})
	f.up()
	first := f.card("first")
	second := f.card("child", "--parent", first)
	f.awaitStatus(first, kanban.Blocked)
	f.ok("kanban", "unblock", first, "--comment", "go ahead")
	f.awaitStatus(second, kanban.Done)
	if result := f.model.Last().Results()[0]; !strings.Contains(result, `"output":"ran"`) {
		t.Errorf("the child's command gave %s", result)
	}
	testenv.Eventually(t, "no workspace is kept", func() bool { return f.ok("workspaces", "list", "--json") == "[]" })
}

func TestAWorktreeBuildsOnItsParentsBranch(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	const commit = "git -c user.name=x -c user.email=x@example.com commit -q --allow-empty -m x"
	f := newFleet(t, modeltest.Steps(shell("echo x >> f; git add f; "+commit), completeCard("x")))
	create := exec.Command("sh", "-ec", "git init -q; "+commit)
	create.Dir, create.Env = f.work, f.env
	testenv.Must(create.Output())(t)
	first := f.card("x", "--workspace", "worktree")
	same := f.card("x", "--workspace", "worktree", "--parent", first, "--branch", "wt/"+first)
	last := f.card("x", "--workspace", "worktree", "--parent", same)
	f.up()
	if f.awaitStatus(last, kanban.Done); f.read(".worktrees/"+last+"/f") != "x\nx\nx\n" {
		t.Errorf("the last card's file holds %q", f.read(".worktrees/"+last+"/f"))
	}
}

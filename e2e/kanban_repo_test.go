package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/giteatest"
	"github.com/drover-fleet/drover/kanban"
)

const fiveCards = `{"fanout": true, "tasks": [
	{"title": "a", "body": "Add a to the list."}, {"title": "b", "body": "Add b to the list."},
	{"title": "c", "body": "Write c."}, {"title": "d", "body": "Write d."}, {"title": "e", "body": "Join c and d.", "parents": [2, 3]}]}`

// appTests fail on a conflict's markers, on a line that is there twice, and on an e without what it is made of.
const appTests = `#!/bin/sh
! grep -q '^[<=>]' list.txt && [ -z "$(cat ./*.txt | sort | uniq -d)" ] && { [ ! -e e.txt ] || [ "$(cat e.txt)" = "$(cat c.txt)$(cat d.txt)" ]; }
`

func isReview(req modeltest.Request) bool { return strings.Contains(req.System, "You review one card") }

func wasSentBack(req modeltest.Request) bool {
	return strings.Contains(req.Prompt(), "sent back to you")
}

// reviewFor approves a diff that adds the line.
func reviewFor(req modeltest.Request, line string) modeltest.Response {
	if strings.Contains(req.Prompt()+"\n", "\n+"+line+"\n") {
		return completeCard("It has " + line)
	}
	return modeltest.Call("kanban_request_changes", map[string]string{"reason": "The line must be " + line})
}

// completeAfter runs the command until it has been seen to succeed, since a lost worker may interrupt it.
func completeAfter(req modeltest.Request, command string) modeltest.Response {
	if results := req.Results(); len(results) > 0 && strings.Contains(results[len(results)-1], `"output":"written"`) {
		return completeCard("wrote " + titleOf(req))
	}
	return shell(command + " && echo written")
}

// workOnFiveCards plays the decomposer, the implementers and the reviewer.
func workOnFiveCards(hostIsLost chan struct{}) modeltest.Handler {
	begun := map[string]chan struct{}{"a": make(chan struct{}), "b": make(chan struct{})}
	begin := map[string]func(){"a": sync.OnceFunc(func() { close(begun["a"]) }), "b": sync.OnceFunc(func() { close(begun["b"]) })}
	return func(ctx context.Context, req modeltest.Request) modeltest.Response {
		switch name := titleOf(req); {
		case strings.Contains(req.System, "You decompose"):
			return modeltest.Say(fiveCards)
		case name == "The goal":
			return completeCard("All five are in.")
		case isReview(req):
			return reviewFor(req, strings.Replace(name, "e", "cd", 1))
		case name == "a" || name == "b":
			// Each waits until the other has its clone, so that the second to land meets a conflict.
			// They also wait for the loss, which could otherwise take an edit that the conflict needs.
			begin[name]()
			for _, other := range []chan struct{}{begun["a"], begun["b"], hostIsLost} {
				select {
				case <-other:
				case <-ctx.Done():
				}
			}
			return completeAfter(req, fmt.Sprintf(`sed -i '/^[<=>]/d' list.txt && { grep -qx %s list.txt || echo %[1]s >> list.txt; }`, name))
		case name == "c" && !wasSentBack(req):
			return completeAfter(req, "echo wrong > c.txt")
		case name == "c":
			return completeAfter(req, "echo c > c.txt")
		case name == "d":
			return modeltest.Steps(shell("echo d >> d.txt"), shell("sleep 600"), completeCard("wrote d"))(ctx, req)
		}
		return completeAfter(req, `echo "$(cat c.txt)$(cat d.txt)" > e.txt`)
	}
}

func outcomesOf(card kanban.Detail) (outcomes []string) {
	for _, run := range card.Ended {
		outcomes = append(outcomes, run.Outcome)
	}
	return outcomes
}

// awaitDone fails at once if the board has a card that needs a person.
func (f *fleet) awaitDone(id string) kanban.Detail {
	f.t.Helper()
	cards := kanban.NewStore(f.store)
	for {
		seen := testenv.Must(cards.List(f.t.Context(), kanban.Filter{}))(f.t)
		// Each change to the board starts the wait anew, so the limit on it is for one step and not for all.
		card := f.awaitCard(id, "is done, or the board changes", func(card kanban.Detail) bool {
			now := testenv.Must(cards.List(f.t.Context(), kanban.Filter{}))(f.t)
			if i := slices.IndexFunc(now, func(c kanban.Card) bool { return c.Status == kanban.Blocked }); i >= 0 {
				f.t.Fatalf("a card is blocked:\n%s", f.ok("kanban", "show", now[i].ID))
			}
			return card.Status == kanban.Done || !slices.EqualFunc(seen, now, func(a, b kanban.Card) bool { return a.ID == b.ID && a.Runs == b.Runs })
		})
		if card.Status == kanban.Done {
			return card
		}
	}
}

func TestAGoalIsDecomposedReviewedAndMergedOnThreeHostsOfWhichOneIsLost(t *testing.T) {
	t.Parallel()
	hostIsLost := make(chan struct{})
	f := newFleet(t, workOnFiveCards(hostIsLost))
	forge := giteatest.Start(t)
	f.home = f.with(forge.Env()...)
	repo := forge.Create("app", map[string]string{"list.txt": "first\n", "test.sh": appTests})
	hosts, workers := map[string]*home{}, map[string]*process{}
	for _, name := range []string{"x", "y", "z"} {
		hosts[name] = f.host(name)
		workers[name] = hosts[name].worker("--concurrency", "2")
	}
	f.start("scheduler")
	f.start("scheduler")
	f.ok("profile", "create", "critic")
	goal := f.card("The goal", "--triage", "--repo", repo.URL, "--pr", "--check", "./test.sh", "--reviewer", "critic", "--merge")
	parts := ask[kanban.Card](f.home, "kanban", "decompose", goal).Parts
	if len(parts) != 5 {
		t.Fatalf("the goal has the parts %v", parts)
	}

	d := f.awaitCard(parts[3], "has a run", func(card kanban.Detail) bool { return card.RunID != "" })
	f.awaitCalls(d.RunID, 2)
	lost, _, _ := strings.Cut(testenv.Must(f.store.Get(t.Context(), d.RunID))(t).Worker, "-")
	workers[lost].kill()
	// The worker's last commands may still write there, which would make a removal fail.
	testenv.NoError(t, os.Rename(hosts[lost].dir, hosts[lost].dir+".lost"))
	close(hostIsLost)
	f.awaitDone(goal)

	if run := f.ended(d.RunID); run.Takeovers == 0 || strings.HasPrefix(run.Worker, lost+"-") {
		t.Errorf("%s finished the run of the host %s, after %d takeovers", run.Worker, lost, run.Takeovers)
	}
	repo.Fetched("merge", "--quiet", "--ff-only", "origin/main")
	lines := strings.Split(repo.Git("grep", "", "--", "*.txt"), "\n")
	slices.Sort(lines)
	wantEqual(t, "main", strings.Join(lines, " "), "c.txt:c d.txt:d e.txt:cd list.txt:a list.txt:b list.txt:first")
	tests := exec.Command("./test.sh")
	tests.Dir = repo.Dir
	testenv.NoError(t, tests.Run())

	pulls, history := repo.Pulls(), ""
	wantEqual(t, "the number of pull requests", len(pulls), 5)
	for _, id := range parts {
		card := ask[kanban.Detail](f.home, "kanban", "show", id)
		outcomes := strings.Join(outcomesOf(card), " ")
		history += f.ok("kanban", "show", id)
		if strings.Count(outcomes, "landed") != 1 || !strings.HasSuffix(outcomes, "approved landed") || card.Title == "c" && !strings.Contains(outcomes, "changes_requested") {
			t.Errorf("%s had the runs %s", card.Title, outcomes)
		}
		repo.Git("merge-base", "--is-ancestor", card.Commit, "origin/main")
		if !slices.ContainsFunc(pulls, func(p giteatest.Pull) bool {
			return p.URL == card.PullRequest && p.Title == card.Title && p.State == "closed"
		}) {
			t.Errorf("%s has the pull request %q, and Gitea has %+v", card.Title, card.PullRequest, pulls)
		}
	}
	wantIn(t, history, "conflicts with the latest main, in list.txt", pulls[0].URL, "drover/"+parts[0])
}

func TestAChildGetsItsParentsUnpushedCommitsAndTheirConflictFromABackup(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		switch name := titleOf(req); name {
		case "look":
			return completeCard("changed nothing")
		case "join":
			return completeAfter(req, `grep -q '^<<<' README.md && sed -i '/^[<=>]/d' README.md && cat .kanban/*/brief.md > copy.md`)
		default:
			return completeAfter(req, "echo "+name+" >> README.md")
		}
	})
	_, repo := f.withGitea()
	f.ok("profile", "create", "dev", "--repo", repo.URL)
	worker, scheduler := f.host("a").with("DROVER_RUNS_RETENTION=1s").worker(), f.start("scheduler")
	one, two := f.card("one", "--assignee", "dev"), f.card("two", "--assignee", "dev", "--push")
	// A card that changes nothing still hands on what it was given.
	look := f.card("look", "--assignee", "dev", "--parent", two)
	f.awaitDone(one)
	f.awaitDone(look)
	testenv.Eventually(t, "only the cards keep the commits", func() bool { return f.ok("runs", "list", "--json") == "[]" })
	worker.kill()
	scheduler.kill()
	f.ok("backup", "saved")
	testenv.NoError(t, f.store.Redis().FlushAll(t.Context()).Err())
	f.ok("restore", "saved", "--id", "keep")

	join := f.card("join", "--assignee", "dev", "--parent", one, "--parent", look, "--merge")
	f.ok("kanban", "attach", join, f.write("brief.md", "the brief"))
	f.start("scheduler")
	f.host("b").worker()
	f.awaitDone(join)
	wantIn(t, repo.Fetched("show", "origin/main:README.md"), "one", "two")
	wantEqual(t, "the change", repo.Git("diff", "--name-only", "main", "origin/main"), "README.md\ncopy.md")
}

func TestTheBacklogExampleTurnsIssuesIntoReviewedPullRequests(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		switch {
		case isReview(req):
			return reviewFor(req, "good")
		case strings.Contains(titleOf(req), "changelog"):
			return completeAfter(req, "echo good > CHANGELOG.md")
		case wasSentBack(req):
			return completeAfter(req, "echo good > CONTRIBUTING.md")
		}
		return completeAfter(req, "echo poor > CONTRIBUTING.md")
	})
	_, repo := f.withGitea()
	f.up()
	// The second time it finds the same cards.
	for range 2 {
		cmd := exec.Command("../examples/backlog/run.sh", repo.URL, "bin/tool")
		cmd.Env = f.with("PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH")).env
		out := launch(t, cmd).wait().expect(0, "").stdout
		pulls := repo.Pulls()
		wantEqual(t, "the number of pull requests", len(pulls), 2)
		for _, pull := range pulls {
			wantIn(t, out, pull.Title+": "+pull.URL)
			wantIn(t, repo.Fetched("diff", "main", pull.Head.SHA), "+good")
		}
	}
}

func TestACardInARepositoryShowsItsCloneAsItsWorkspace(t *testing.T) {
	t.Parallel()
	f := newFleet(t, nil)
	const url = "https://git.example.com/team/app"
	f.ok("profile", "create", "coder", "--repo", url)
	for _, c := range []struct {
		want  string
		flags []string
	}{
		{"a clone of " + url, []string{"--repo", url}},
		{"a clone of " + url, []string{"--profile", "coder"}},
		{"dir " + f.work, []string{"--profile", "coder", "--cwd", f.work}},
		{"scratch", nil},
	} {
		card := ask[kanban.Card](f.home, append([]string{"kanban", "create", "Build"}, c.flags...)...)
		_, rest, _ := strings.Cut(f.ok("kanban", "show", card.ID), "\nWorkspace ")
		shown, _, _ := strings.Cut(rest, "\n")
		wantEqual(t, "the workspace with "+strings.Join(c.flags, " "), strings.TrimSpace(shown), c.want)
	}
}

package e2e

import (
	"strings"
	"testing"

	"github.com/drover-fleet/drover/scheduler/cron"
)

func TestASecondCronJobOfOneNameGetsAWarningThatNamesTheFirst(t *testing.T) {
	t.Parallel()
	f := newFleet(t, nil)
	first := ask[cron.Job](f.home, "cron", "create", "@daily", "a", "--name", "x")
	if other := f.run("cron", "create", "@daily", "b", "--name", "y").expect(0, ""); strings.Contains(other.stderr, "already named") {
		t.Errorf("a new name gave %s", other.stderr)
	}
	for _, command := range [][]string{{"create", "@daily", "c", "--name", "X"}, {"create", "@daily", "x"}, {"edit", "y", "--name", "x"}} {
		f.run(append([]string{"cron"}, command...)...).expect(0, "the cron job "+first.ID+` is already named "x"`)
	}
}

func TestAListOfCardsNamesTheOtherBoardsThatHaveSuch(t *testing.T) {
	t.Parallel()
	f := newFleet(t, nil)
	f.ok("kanban", "block", f.ok("kanban", "create", "stuck", "--board", "ops"), "no key")
	f.ok("kanban", "create", "fine", "--board", "web")
	f.run("kanban", "list", "--status", "blocked").expect(0, "There are blocked cards on other boards: ops. Add --board ops")
	f.run("kanban", "list").expect(0, "other boards: ops, web.")
	if listed := f.run("kanban", "list", "--status", "blocked", "--json").expect(0, "other boards: ops."); listed.stdout != "[]\n" {
		t.Errorf("the JSON is %s", listed.stdout)
	}
	if listed := f.run("kanban", "list", "--status", "done"); strings.Contains(listed.stderr, "other boards") {
		t.Errorf("no board has such cards, and it says %s", listed.stderr)
	}
}

func TestAURLInPlaceOfAFolderPointsToRepo(t *testing.T) {
	t.Parallel()
	f := newFleet(t, nil)
	const url = "https://forge.test/team/app"
	for _, command := range [][]string{
		{"kanban", "create", "x", "--workspace", "dir:" + url}, {"kanban", "create", "x", "--workspace", url},
		{"kanban", "create", "x", "--workspace", "worktree:git@forge.test:team/app"}, {"kanban", "create", "x", "--workspace", "worktree", "--cwd", url},
		{"run", "--detach", "x", "--workspace", "worktree:" + url}, {"run", "--detach", "x", "--cwd", url}, {"cron", "create", "@daily", "x", "--cwd", url},
	} {
		f.run(command...).refused("give it as --repo")
	}
}

func TestOneBadSkillStopsNoOther(t *testing.T) {
	t.Parallel()
	f := newFleet(t, nil)
	f.write("skills/bad/SKILL.md", "no front matter")
	f.write("skills/good/SKILL.md", "---\nname: good\ndescription: Good.\n---\nDo it.")
	if added := f.run("skills", "add", "skills").expect(2, "skills/bad"); added.stdout != "good added\n" {
		t.Errorf("it printed %q", added.stdout)
	}
	f.ok("skills", "show", "good")
}

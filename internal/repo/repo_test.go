package repo

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/blob/folder"
	"github.com/drover-fleet/drover/internal/api/gitname"
	"github.com/drover-fleet/drover/internal/checkpoint"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/text/randid"
	"github.com/drover-fleet/drover/queue"
)

type folderBlobs struct{ *folder.Store }

func (b folderBlobs) Put(ctx context.Context, content io.Reader) (string, error) {
	name := randid.Base32(20)
	return name, b.Store.Put(ctx, name, content)
}

// project is a repository on this machine, whose branch main a person has checked out.
type project struct {
	t       *testing.T
	origin  string
	blobs   folderBlobs
	layers  *checkpoint.Store
	secrets []string
}

func newProject(t *testing.T) *project {
	t.Parallel()
	testenv.Need(t, "git")
	p := &project{t: t, origin: t.TempDir(), blobs: folderBlobs{folder.New(t.TempDir())}}
	p.layers = checkpoint.NewStore(p.blobs, checkpoint.Config{})
	p.sh(p.origin, "git init -q -b main; echo one > shared; echo '*.log' > .gitignore; echo kept > tracked.log; git add -f .; git commit -qm Begin")
	return p
}

func (p *project) sh(dir, script string) string {
	p.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if dir == p.origin {
		cmd.Env = append(cmd.Env, "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a", "EMAIL=a@example.com")
	}
	said, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v: %s", script, err, said)
	}
	return strings.TrimSpace(string(said))
}

// host returns the mirror of a machine that has never seen the repository.
func (p *project) host() *Mirror {
	return testenv.Must(NewMirrors(Config{Dir: p.t.TempDir(), Env: os.Environ()}, true, p.blobs, p.layers, p.secrets).Open(p.origin))(p.t)
}

type ran struct {
	Commit
	start                   Start
	notes, warning, printed string
	err                     error
}

// run begins on one host, has a script work in a clone from a second, and collects on a third.
func (p *project) run(plan Plan, script string) (r ran) {
	p.t.Helper()
	ctx, dir := p.t.Context(), p.t.TempDir()
	plan.Branch = "work"
	r.start, r.notes, r.err = p.host().Begin(ctx, plan)
	testenv.NoError(p.t, r.err)
	clone := testenv.Must(p.host().Clone(ctx, Clone{Start: r.start, Branch: plan.Branch}))(p.t)
	testenv.NoError(p.t, p.layers.Extract(ctx, clone, dir, func(e checkpoint.Entry) string { return e.Path }))
	r.printed = p.sh(dir, script)
	work := Work{Start: r.start, Branch: plan.Branch, Message: "Rest", Store: p.layers, Layers: []string{testenv.Must(p.layers.PackFolder(ctx, dir))(p.t)}}
	r.Commit, r.warning, r.err = p.host().Collect(ctx, work)
	return r
}

func (r ran) as(name string, own bool) queue.Commits {
	return queue.Commits{Name: name, Commit: r.ID, Bundle: r.Bundle, Own: own}
}

// expect pushes a run's commit to a new branch, and compares what a script prints, with that commit as $C.
func (p *project) expect(r ran, script, want string) {
	p.t.Helper()
	testenv.NoError(p.t, r.err)
	testenv.NoError(p.t, p.host().Push(p.t.Context(), r.Commit, r.start.Base, BranchPrefix+r.ID))
	if got := p.sh(p.origin, "C="+r.ID+"; "+script); got != want {
		p.t.Errorf("%s printed\n%s\nwant\n%s", script, got, want)
	}
}

func TestARunStartsFromItsParentsCommitsAndTheLatestBase(t *testing.T) {
	p := newProject(t)
	a, b := p.run(Plan{}, "echo a > a"), p.run(Plan{}, "echo b > b; git add b; git commit -qm B")
	p.sh(p.origin, "echo new > new; git add .; git commit -qm New")
	plan := Plan{BuildsOn: []queue.Commits{a.as("a", false), b.as("b", false)}}
	if idle := p.run(plan, "cat a b new; git status --short"); idle.printed != "a\nb\nnew" || !idle.Changed {
		t.Errorf("a run that adds nothing to unpushed work gives %+v", idle)
	}
	p.expect(a, "git show $C:a", "a")
	p.expect(b, "git show $C:b", "b")
	if idle := p.run(plan, "true"); idle.Changed || idle.Bundle == "" {
		t.Errorf("a run that adds nothing to pushed work gives %+v", idle)
	}
	child := p.run(plan, "echo c > c")
	p.expect(child, "git ls-tree --name-only $C", ".gitignore\na\nb\nc\nnew\nshared\ntracked.log")
	if again := p.run(Plan{BuildsOn: []queue.Commits{a.as("a", false), child.as("child", true)}}, "true"); again.ID != child.ID || !again.Changed {
		t.Errorf("a run that only has its own earlier work gives %+v", again)
	}
}

func TestAConflictBetweenParentsIsLeftToTheAgentAndEndsAsOneMerge(t *testing.T) {
	p := newProject(t)
	a, b, c := p.run(Plan{}, "echo a > shared"), p.run(Plan{}, "echo b > shared; echo b > b.log; git add -f .; git commit -qm B"), p.run(Plan{}, "echo c > c")
	for _, commit := range []string{"true", "git commit -qam Resolved", "rm -r .git"} {
		r := p.run(Plan{BuildsOn: []queue.Commits{a.as("a", false), b.as("b", false), c.as("c", false)}}, "grep -c '"+ConflictMarker+"' shared; echo both > shared; "+commit)
		if r.printed != "1" || !slices.Equal(r.start.Conflicts, []string{"shared"}) || !strings.Contains(r.notes, "Merging b") || !strings.Contains(r.notes, "Merge conflict in shared") {
			t.Errorf("the run began with %+v", r)
		}
		p.expect(r, "git log -1 --format=%P $C; git show $C:shared $C:b.log $C:c", a.ID+" "+b.ID+" "+c.ID+"\nboth\nb\nc")
	}
}

func TestAConflictWithoutMarkersIsMergedEvenIfTheCloneIsNotTouched(t *testing.T) {
	p := newProject(t)
	a, b := p.run(Plan{}, "rm shared"), p.run(Plan{}, "echo b > shared")
	r := p.run(Plan{BuildsOn: []queue.Commits{a.as("a", false), b.as("b", false)}}, "true")
	r.Commit, _, r.err = p.host().Collect(t.Context(), Work{Start: r.start, Branch: "work", Message: "Rest"})
	p.expect(r, "git log -1 --format=%P $C", a.ID+" "+b.ID)
}

func TestAReviewerGetsTheDiffWithoutTheParentsWorkOrLaterCommits(t *testing.T) {
	p := newProject(t)
	parent := p.run(Plan{}, "echo parent > parent").as("parent", false)
	work := p.run(Plan{BuildsOn: []queue.Commits{parent}}, "echo mine > mine")
	p.sh(p.origin, "echo later > later; git add .; git commit -qm Later")
	r := p.run(Plan{Role: queue.RoleReview, BuildsOn: []queue.Commits{parent, work.as("work", true)}}, "git rev-parse HEAD")
	if r.printed != work.ID || !strings.Contains(r.notes, "+mine") || !strings.Contains(r.notes, "1 file changed") {
		t.Errorf("the reviewer is at %s, with\n%s", r.printed, r.notes)
	}
}

func TestTheFilesAreCommittedWhateverTheAgentDidToItsRepository(t *testing.T) {
	p := newProject(t)
	for script, warned := range map[string]bool{
		"git checkout -qb other; git add .; git commit -qm Mine; git gc -q": false,
		"git checkout -q --detach; git add .; git commit -qm Mine":          false,
		"git add .; git commit -q --amend -m Rewritten":                     true,
		"rm -rf .git":              true,
		"echo nonsense >.git/HEAD": true,
		"git add .; git commit -qm Mine; rm -f .git/objects/$(git rev-parse HEAD:new | sed 's,..,&/,')": true,
		"git add .; git commit -qm Mine; mv .git elsewhere.log; echo 'gitdir: elsewhere.log' > .git":    true,
	} {
		r := p.run(Plan{}, "echo $$ > new; echo changed > tracked.log; "+script)
		p.expect(r, "git diff --name-only main $C; git rev-list --count $C; git fsck --strict --no-dangling", "new\ntracked.log\n2")
		if (r.warning != "") != warned {
			t.Errorf("%s gives the warning %q", script, r.warning)
		}
	}
}

func TestWorkOnAnotherBranchOrInTheStashIsNamed(t *testing.T) {
	p := newProject(t)
	r := p.run(Plan{}, "git branch same; git checkout -qb side; echo a > a; git add a; git commit -qm A; git checkout -q -; echo two > shared; git stash -q")
	if r.Changed || !strings.Contains(r.warning, "left in side, stash ") {
		t.Errorf("got %+v", r)
	}
}

func TestSubmodulesAndLineEndingsAreNoChange(t *testing.T) {
	p := newProject(t)
	p.sh(p.origin, `git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib/sub; echo '*.bat text eol=crlf' > .gitattributes
		echo run > a.bat; printf 'dos\r\n' > dos.txt; ln -s /etc link; echo x > "$(printf 'odd \377\n name')"; git add .gitattributes a.bat dos.txt link odd*; git commit -qm More`)
	if r := p.run(Plan{}, "git status --short; ls lib; wc -c < a.bat; echo fetched > lib/sub/file"); r.err != nil || r.Changed || r.printed != "sub\n5" {
		t.Errorf("got %+v", r)
	}
}

func TestASecretThatTheRepositoryAlreadyHasDoesNotStopACommit(t *testing.T) {
	p := newProject(t)
	p.secrets = []string{"the-tests-password", "a-real-secret-value"}
	p.sh(p.origin, "echo the-tests-password > settings; git add .; git commit -qm Settings")
	p.expect(p.run(Plan{}, "echo more >> settings"), "git diff --name-only main $C", "settings")
	if r := p.run(Plan{}, "(head -c 131065 /dev/zero; echo a-real-secret-value) >> settings"); !errors.Is(r.err, ErrSecret) || r.Bundle != "" {
		t.Errorf("got %+v", r)
	}
}

func TestAPushIsSafeToRepeatAndSaysWhenItsBranchHasMoved(t *testing.T) {
	p := newProject(t)
	a, b := p.run(Plan{}, "echo a > a"), p.run(Plan{}, "echo b > b")
	push := func(r ran) error { return p.host().Push(t.Context(), r.Commit, r.start.Base, "fix") }
	testenv.NoError(t, push(a))
	p.sh(p.origin, "git update-ref refs/heads/fix $(git commit-tree -p fix -m Later fix^{tree})")
	testenv.NoError(t, push(a))
	if err := push(b); !errors.Is(err, ErrMoved) || p.sh(p.origin, "git log -1 --format=%s fix") != "Later" {
		t.Errorf("got %v", err)
	}
}

func TestRunsThatStartAtOneCommitShareItsLayerUntilThatIsLost(t *testing.T) {
	p := newProject(t)
	m := p.host()
	shared := func(branch, lost string) string {
		start, _, err := m.Begin(t.Context(), Plan{Branch: branch})
		testenv.NoError(t, err)
		return testenv.Must(m.Clone(t.Context(), Clone{Start: start, Branch: branch, Lost: lost}))(t)[0]
	}
	first := shared("a", "")
	p.sh(p.origin, "git branch drover/a")
	if second, rebuilt := shared("b", ""), shared("c", first); second != first || rebuilt == first {
		t.Errorf("the layers are %s, %s and %s", first, second, rebuilt)
	}
}

func TestAMirrorWorksAfterItsFetchWasKilled(t *testing.T) {
	p := newProject(t)
	m := p.host()
	testenv.Must(m.fetch(t.Context()))(t)
	testenv.NoError(t, os.WriteFile(filepath.Join(m.git.dir, "refs/heads/main.lock"), nil, fs.ModePerm))
	latest := p.sh(p.origin, "git commit -q --allow-empty -m Later; git rev-parse HEAD")
	if refs, err := m.fetch(t.Context()); err != nil || refs["refs/heads/main"] != latest {
		t.Errorf("got %v, %v", refs, err)
	}
}

func TestACredentialGoesOnlyToItsLongestPrefix(t *testing.T) {
	cfg := Config{Credentials: []Credential{{Prefix: "https://example.com/team", Token: "team"}, {Prefix: "https://example.com", Token: "site"}}}
	for address, want := range map[string]string{
		"https://example.com/team/app": "team", "https://example.com/team-b/app": "site", "http://example.com/team/app": "", "https://example.com.other.example/team/app": "",
	} {
		if got := cfg.credentialFor(testenv.Must(gitname.ParseURL(address))(t)).Token; got != want {
			t.Errorf("%s gets the token %q, want %q", address, got, want)
		}
	}
}

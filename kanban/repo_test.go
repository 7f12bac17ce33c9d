package kanban

import (
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
)

const appURL = "https://forge.test/team/app.git"

func inRepo(url, ref string, merge bool) Terms {
	return Terms{Merge: merge, Job: queue.Job{Options: queue.Options{Repo: url, Ref: ref}}}
}

func commitOf(digit string) string { return strings.Repeat(digit, 40) }

func committing(digit string, outcome queue.Outcome) queue.Outcome {
	outcome.Commit, outcome.Branch = commitOf(digit), "b"
	return outcome
}

func landed(digit string) queue.Outcome {
	return committing(digit, queue.Outcome{State: queue.Succeeded})
}

func notLanded(cause queue.Cause) queue.Outcome {
	return queue.Outcome{State: queue.Failed, Fault: queue.FaultAgent, Cause: cause, Error: "see main.go"}
}

func TestACardBuildsOnItsParentsInTheSameRepositoryAndOnItself(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		r.setProfile(profile.Profile{Name: "builder", Options: queue.Options{Repo: appURL, Branch: "shared", PR: true}})
		same := r.ok(r.Create(r.ctx, Draft{Title: "x", Terms: inRepo("https://FORGE.test/team/app", "", false)})).ID
		other := r.ok(r.Create(r.ctx, Draft{Title: "x", Terms: inRepo("https://forge.test/team/docs", "", false)})).ID
		id := r.ok(r.Create(r.ctx, Draft{Title: "Add it", Assignee: "builder", Reviewer: "default", Parents: []string{same, other}})).ID
		r.ok(r.Attach(r.ctx, id, Upload{Files: []File{{Name: "brief", Content: []byte("x")}}}))
		r.work(same, committing("1", completed("x")))
		r.work(other, committing("2", completed("x")))

		parent, own := queue.Commits{Name: same, Commit: commitOf("1")}, queue.Commits{Name: id, Commit: commitOf("3"), Own: true}
		job := r.work(id, committing("3", blocked("ask", "")))
		r.same([]any{job.Repo, job.Branch, job.Title, job.Workspace + job.Cwd, job.BuildsOn}, []any{appURL, "drover/" + id, "Add it", "", []queue.Commits{parent}})
		r.same([]string{job.Setup.Files[0].Path, job.Setup.Files[1].Path}, []string{".kanban/" + id + "/brief", ".kanban/.gitignore"})
		r.ok(r.Unblock(r.ctx, id))
		// A run that failed before it had a clone loses nothing.
		r.work(id, failed(queue.FaultInfrastructure))
		proposed := committing("3", completed("x"))
		proposed.PullRequest = "https://forge.test/pulls/1"
		r.same(r.work(id, proposed).BuildsOn, []queue.Commits{parent, own})

		job = r.work(id, committing("4", completed("fine")))
		r.same([]any{job.Repo, job.RepoRole, job.PR, job.BuildsOn}, []any{appURL, queue.RoleReview, false, []queue.Commits{parent, own}})
		r.same(r.show(id).Changes, proposed.Changes)
	})
}

func TestACardShowsTheRepositoryThatItsNextRunGets(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		const docsURL = "https://forge.test/team/docs"
		r.setProfile(profile.Profile{Name: "builder", Options: queue.Options{Repo: appURL}})
		reviewed := r.ok(r.Create(r.ctx, Draft{Title: "x", Assignee: "builder", Reviewer: "default"})).ID
		r.work(reviewed, committing("1", completed("x")))
		fresh := r.ok(r.Create(r.ctx, Draft{Title: "x", Assignee: "builder"})).ID
		r.setProfile(profile.Profile{Name: "builder", Options: queue.Options{Repo: docsURL}})
		for id, want := range map[string]string{reviewed: appURL, fresh: docsURL, r.add("plain"): ""} {
			job, err := r.Job(r.ctx, id)
			r.check(err)
			r.same([]string{r.show(id).Repo, job.Repo}, []string{want, want})
		}
	})
}

func TestACardKeepsItsBundleUntilItIsRemoved(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		r.policy.Retention = time.Nanosecond
		id := r.ok(r.Create(r.ctx, Draft{Title: "x", Terms: inRepo(appURL, "", false)})).ID
		outcome := committing("1", completed("x"))
		var err error
		outcome.Bundle, err = r.runs.Blobs().Put(r.ctx, strings.NewReader("commits"))
		r.check(err)
		owners := func() string { return r.redis.HGet(r.ctx, "drover:blobs:owners", outcome.Bundle).Val() }
		r.work(id, outcome)
		r.same(owners(), "1")
		r.ok(r.Archive(r.ctx, id))
		r.dispatch()
		r.same(owners(), "0")
	})
}

func TestOneCardAtATimeLandsOnARefWhateverItsBoard(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		var ids []string
		for i, ref := range []string{"main", "main", "release", ""} {
			ids = append(ids, r.ok(r.Create(r.ctx, Draft{Title: "x", Board: "b" + commitOf("1")[:i], Terms: inRepo(appURL, ref, true)})).ID)
		}
		r.dispatch()
		for _, id := range ids {
			r.end(id, committing("1", completed("x")))
		}
		r.same(r.dispatch(), []string{ids[0], ids[2]})
		r.expect(ids[1], Ready, "waits while another card lands")
		job := r.runOf(ids[0]).Job
		r.same([]any{job.NoAgent, job.RepoRole, job.Ref, job.BuildsOn[0].Own}, "[true land main true]")

		// A landing that is being stopped still has its turn.
		r.ok(r.Block(r.ctx, ids[0], Block{Reason: "wait"}))
		r.same(r.dispatch(), []string{})
		r.check(r.Settle(r.ctx, r.policy, r.runOf(ids[0])))
		r.work(ids[1], landed("2"))
		r.same(r.dispatch(), []string{})
		r.end(ids[2], landed("3"))
		r.same(r.dispatch(), []string{ids[3]})
		done := r.show(ids[1])
		r.same([]any{done.Status, done.Merged, done.Commit, done.Summary}, []any{Done, true, commitOf("2"), "x"})
	})
}

func TestALandingThatFailsGoesBackOrBlocksByItsCause(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		r.policy.MaxReviewRounds = 2
		id := r.ok(r.Create(r.ctx, Draft{Title: "x", Terms: inRepo(appURL, "main", true)})).ID
		child := r.ok(r.Create(r.ctx, Draft{Title: "x", Parents: []string{id}, Terms: inRepo(appURL, "main", true)})).ID
		r.work(id, committing("1", completed("x")))
		r.work(id, notLanded(""))
		r.expect(id, Blocked, "could not be landed, and is tried again when you unblock it: see main.go")
		r.refused("done once it has landed")(r.Complete(r.ctx, id, Handoff{}))
		r.ok(r.Unblock(r.ctx, id))
		r.same(r.work(id, notLanded(queue.CauseConflict)).RepoRole, queue.RoleLand)
		r.contains(r.work(id, committing("2", completed("x"))).Prompt, "landed on the latest main: see main.go")
		r.work(id, notLanded(queue.CauseCheck))
		r.expect(id, Blocked, "sent back 2 times")

		r.same(r.ok(r.Complete(r.ctx, id, Handoff{})).Phase, PhaseLand)
		r.expect(child, Todo, id)
		r.work(id, landed("3"))
		// The ref has the parent's work, and the child adds none, so it has nothing to land.
		r.same(len(r.work(child, completed("x")).BuildsOn), 0)
		r.expect(child, Done, "")
	})
}

func TestTermsThatDoNotFitARepositoryAreRefused(t *testing.T) {
	onBothStores(t, func(_ *testing.T, r *testBoard) {
		both := inRepo(appURL, "", false)
		both.Workspace = Workspace{Kind: Dir, Path: "/src"}
		r.refused("two places")(r.Create(r.ctx, Draft{Title: "x", Terms: both}))
		r.refused("has no repository")(r.Create(r.ctx, Draft{Title: "x", Terms: Terms{Merge: true}}))
		r.refused("give it as --repo")(r.Create(r.ctx, Draft{Title: "x", Terms: Terms{Workspace: Workspace{Kind: Worktree, Path: appURL}}}))

		r.setProfile(profile.Profile{Name: "builder", Options: queue.Options{Repo: appURL}})
		id := r.ok(r.Create(r.ctx, Draft{Title: "x", Assignee: "builder", Terms: Terms{Merge: true}})).ID
		r.setProfile(profile.Profile{Name: "builder"})
		r.dispatch()
		r.expect(id, Blocked, "has no repository")
	})
}

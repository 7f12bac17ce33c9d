package cloudtest

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/standin"
)

const day = 24 * time.Hour

var accountTests = map[string]func(*fixture){
	"LostRepliesRepeatNothing": func(f *fixture) {
		for _, request := range []string{f.cfg.Create, f.cfg.Exec, f.cfg.Input, f.cfg.Keep} {
			f.account.Shared().Faults.Plan(request, standin.Throttled, standin.Unavailable, standin.LostReply, standin.Dropped)
		}
		run := f.open("run", "site")
		f.account.Shared().Faults.Plan(f.cfg.Input, standin.None, standin.LostReply, standin.Dropped)
		f.expect(run, `echo once >>count`, "")
		f.expect(run, `cat count`, "once\n")
		testenv.NoError(f, run.Close(f.Context()))
		f.expectBillable(0, 1)
		if boots, lost := f.account.Shared().Boots(), f.account.Shared().Faults.Injected(standin.LostReply); boots != 1 || lost != 5 {
			f.Errorf("%d sandboxes were started, with %d replies lost", boots, lost)
		}
	},
	"AWorkspaceKeepsNoVariableOfItsRun": func(f *fixture) {
		spec := f.spec("first", "site")
		spec.Variables = &map[string]string{"TOKEN": "not-to-be-kept"}
		first := f.openSpec(spec)
		// The next run removes the state folder, so it is moved to where that run can look into it.
		state := first.Info().StateDir
		f.expect(first, "mv "+state+" state && ln -s \"$PWD/state\" "+state+` && grep -ls "$TOKEN" state/*.first | wc -l`, "1\n")
		testenv.NoError(f, first.Close(f.Context()))
		f.expect(f.open("second", "site"), `ls state/*.current | wc -l; find state -type f -exec grep -l not-to-be-kept {} +`, "1\n")
	},
	"OnlyTheLastSnapshotIsKept": func(f *fixture) {
		eachRunFindsAllBefore(f)
		f.expectBillable(0, 1)
		testenv.NoError(f, f.backend.RemoveWorkspace(f.Context(), f.store, "site"))
		f.expectBillable(0, 0)
	},
	"AbandonedWorkspaceKeepsItsFilesAndNoProcess": func(f *fixture) {
		first := f.open("first", "site")
		f.expect(first, `echo 1 >>notes; sleep 600 >/dev/null 2>&1 &`, "")
		stale, err := f.backend.Attach(f.Context(), f.spec("first", "site"), first.Handle())
		testenv.NoError(f, err)
		first.Detach()

		second := f.open("second", "site")
		testenv.NoError(f, stale.Close(f.Context()))
		testenv.NoError(f, f.backend.Sweep(f.Context(), f.store, func(run string) bool { return run == "second" }))
		f.expect(second, `echo 2 >>notes; ls -d /tmp/.drover-* | wc -l; grep -ls '^sleep.600' /proc/*/cmdline`, "1\n")
		if _, err := f.backend.Attach(f.Context(), f.spec("first", "site"), first.Handle()); !errors.Is(err, backends.ErrGone) {
			f.Errorf("attaching to the first run's sandbox gave %v", err)
		}
		second.Detach()

		testenv.NoError(f, f.backend.Sweep(f.Context(), f.store, func(string) bool { return false }))
		f.expectBillable(0, 1)
		f.expect(f.open("third", "site"), `cat notes`, "1\n2\n")
	},
	"DeadFleetLeaksNothingForEver": func(f *fixture) {
		testenv.NoError(f, f.open("closed", "kept").Close(f.Context()))
		f.open("named", "site").Detach()
		f.open("unnamed", "").Detach()
		f.account.Advance(day + time.Minute)
		if left := strings.Join(f.account.Billable(), ", "); strings.Contains(left, "running") || !strings.Contains(left, "kept drover-kept-") {
			f.Errorf("after a day, there is %s", left)
		}
		f.account.Advance(100 * day)
		f.expectBillable(0, 0)
		if again := f.open("late", "kept"); again.Info().WorkspaceFound {
			f.Error("an expired workspace was found")
		}
	},
	"SweepGoesThroughEveryPage": func(f *fixture) {
		for _, run := range []string{"a", "b", "c"} {
			f.open(run, "").Detach()
		}
		testenv.NoError(f, f.backend.Sweep(f.Context(), f.store, func(string) bool { return false }))
		f.expectBillable(0, 0)
	},
	"CheckAndAnIdleSweepCostLittle": func(f *fixture) {
		testenv.NoError(f, f.backend.Check(f.Context()))
		testenv.NoError(f, f.backend.Sweep(f.Context(), f.store, nil))
		asked := len(f.account.Shared().Faults.Requests())
		testenv.NoError(f, f.backend.Sweep(f.Context(), f.store, nil))
		if requests := f.account.Shared().Faults.Requests(); asked == 0 || len(requests) > asked || f.account.Shared().Boots() > 0 {
			f.Errorf("they sent %q", requests)
		}
	},
	"UsedUpQuotaIsNoRoomAndLosesNothing": func(f *fixture) {
		first := f.open("first", "site")
		f.expect(first, `touch kept`, "")
		testenv.NoError(f, first.Close(f.Context()))
		f.account.Shared().OverQuota.Store(true)
		for _, workspace := range []string{"", "site"} {
			if _, err := f.backend.Open(f.Context(), f.spec("second", workspace)); !errors.Is(err, backends.ErrNoRoom) || !strings.Contains(err.Error(), "limit") {
				f.Errorf("for the workspace %q, got %v, want ErrNoRoom with the provider's words", workspace, err)
			}
		}
		f.account.Shared().OverQuota.Store(false)
		f.expect(f.open("second", "site"), `ls`, "kept\n")
	},
	"FailedOpenLeavesNothingAndLosesNothing": func(f *fixture) {
		refused := func(change func(*backends.Spec), cause string) {
			f.Helper()
			spec := f.spec("run", "site")
			change(&spec)
			if _, err := f.backend.Open(f.Context(), spec); err == nil || !strings.Contains(err.Error(), cause) || errors.Is(err, backends.ErrNoRoom) {
				f.Errorf("got %v, want a refusal with %q", err, cause)
			}
		}
		missingDir := func(s *backends.Spec) { s.Dir = "/missing" }
		refused(func(s *backends.Spec) { s.Image = "missing:1" }, "missing:1")
		refused(func(s *backends.Spec) { s.Image = "python:3\nRUN true" }, "is not an image's name")
		refused(func(s *backends.Spec) { s.Resources.CPU = 500 }, "cpu")
		refused(missingDir, "/missing")
		f.expectBillable(0, 0)

		run := f.open("run", "site")
		f.expect(run, `touch kept`, "")
		testenv.NoError(f, run.Close(f.Context()))
		refused(missingDir, "/missing")
		f.expectBillable(0, 1)
		spec := f.spec("run", "site")
		spec.Dir = "new/folder"
		f.expect(f.openSpec(spec), `ls ../..`, "kept\nnew\n")
	},
}

// eachRunFindsAllBefore makes three runs, so that the last starts from a snapshot whose own base
// snapshot was removed.
func eachRunFindsAllBefore(f *fixture) {
	var want string
	for _, name := range []string{"a", "b", "c"} {
		run := f.open(name, "site")
		f.expect(run, `ls; touch `+name+` ~/`+name+`.home; ls ~/*.home | wc -l`, want+strconv.Itoa(len(want)/2+1)+"\n")
		testenv.NoError(f, run.Close(f.Context()))
		want += name + "\n"
	}
}

// Lease checks a provider that keeps a lease's time itself.
func Lease(t *testing.T, account standin.Account, backend Backend) {
	f := &fixture{T: t, account: account, backend: backend, store: "store"}
	handle := f.open("run", "").Handle()
	// A takeover extends the lease as the keep-alive does.
	for range 2 {
		account.Advance(14 * time.Minute)
		sandbox, err := backend.Attach(t.Context(), f.spec("run", ""), handle)
		testenv.NoError(f, err)
		sandbox.Detach()
	}
	account.Advance(14 * time.Minute)
	f.expectBillable(1, 0)
	account.Advance(2 * time.Minute)
	f.expectBillable(0, 0)
}

type fixture struct {
	*testing.T
	cfg     Config
	account standin.Account
	backend Backend
	store   string
}

func (f *fixture) spec(run, workspace string) backends.Spec {
	return backends.Spec{Store: f.store, Run: run, Workspace: workspace}
}

func (f *fixture) open(run, workspace string) *backends.Session {
	f.Helper()
	return f.openSpec(f.spec(run, workspace))
}

func (f *fixture) openSpec(spec backends.Spec) *backends.Session {
	f.Helper()
	session, err := backends.Open(f.Context(), f.backend, spec)
	testenv.NoError(f, err)
	f.Cleanup(func() { testenv.NoError(f, session.Close(context.Background())) })
	return session
}

func (f *fixture) expect(session *backends.Session, script, want string) {
	f.Helper()
	result, err := session.Shell("").Run(f.Context(), backends.Command{Script: script})
	testenv.NoError(f, err)
	if result.Output != want {
		f.Errorf("%s printed %q, want %q", script, result.Output, want)
	}
}

func (f *fixture) expectBillable(running, kept int) {
	f.Helper()
	all := strings.Join(f.account.Billable(), ", ")
	if strings.Count(all, "running ") != running || strings.Count(all, "kept ") != kept {
		f.Errorf("the account has [%s], want %d running and %d kept", all, running, kept)
	}
}

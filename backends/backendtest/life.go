package backendtest

import (
	"context"
	"errors"
	"strconv"

	"github.com/drover-fleet/drover/backends"
)

var lifeTests = []test{
	{"AttachEndsTheInterruptedCommandOnly", func(f *fixture) {
		stray := f.output(`mkdir sub; cd sub; export KEPT=1; sleep 600 & echo $!`)
		background := f.start(backends.Background{Script: `echo before; cat`})
		wait := f.begin(f.ctx, `export KEPT=2; {`+daemons+`} >pids; echo x >>count; sh -c 'echo $$ >pid; exec sleep 600'; echo x >>count`)
		pid := f.awaitFile("sub/pid")
		f.session.Detach()
		_, err := wait()
		equal(f, "the call was detached", errors.Is(err, backends.ErrDetached), true)

		next := f.attach()
		next.expect(`echo $KEPT ${PWD##*/}; cat count`, "1 sub\nx")
		next.expectRunning(false, pid+" "+next.output(`cat pids`))
		next.expectRunning(true, stray)
		f.noError(next.session.WriteProcess(f.ctx, background.ID, []byte("after")))
		next.awaitLog(background.ID, "before\nafter")
	}},
	{"FencedWorkerCannotHarmItsSuccessor", func(f *fixture) {
		ctx, cancel := context.WithCancel(f.ctx)
		background := f.start(backends.Background{Script: `sleep 600`})
		f.output(`mkfifo meet`)
		waitOld := f.begin(ctx, `echo up >old; sleep 600`)
		f.awaitFile("old")

		next := f.attach()
		waitNew := next.begin(f.ctx, `echo up >new; cat meet`)
		next.awaitFile("new")
		cancel()
		if _, err := waitOld(); err == nil {
			f.Error("the old worker's command succeeded")
		}
		_, runErr := f.shell.Run(f.ctx, backends.Command{Script: `touch ran`})
		_, killErr := f.session.KillProcess(f.ctx, background.ID)
		_, attachErr := backends.Attach(f.ctx, f.backend, f.spec, f.session.Handle())
		for _, err := range []error{runErr, killErr, attachErr} {
			if !errors.Is(err, backends.ErrDetached) {
				f.Errorf("the old worker got %v, want ErrDetached", err)
			}
		}
		f.noError(f.session.Close(f.ctx))

		next.in("other").expect(`echo unharmed >meet; ls`, "meet\nnew\nold")
		result, err := waitNew()
		f.noError(err)
		equal(f, "output", result.Output, "unharmed\n")
		next.expectRunning(true, strconv.Itoa(background.PID))
	}},
	{"DroppedStreamNeverRepeatsACommand", func(f *fixture) {
		backend := &failingBackend{Backend: f.backend}
		f.backend = backend
		f = f.attach()
		f.output(`export KEPT=1`)
		backend.drop()
		wait := f.begin(f.ctx, `echo x >>count; sh -c 'echo $$ >pid; exec sleep 600'`)
		pid := f.awaitFile("pid")
		backend.drop()
		if _, err := wait(); err == nil {
			f.Error("a command whose end was not seen succeeded")
		}
		f.expectRunning(false, pid)
		f.expect(`echo $KEPT; cat count`, "1\nx")
	}},
	{"DeadSandboxIsGone", func(f *fixture) {
		f.output(`true`)
		sandbox, err := f.backend.Attach(f.ctx, f.spec, f.session.Handle())
		f.noError(err)
		f.noError(sandbox.Close(f.ctx))
		f.noError(sandbox.Close(f.ctx))
		f.expectGone()
		_, err = backends.Attach(f.ctx, f.backend, f.spec, "../nonsense")
		equal(f, "a foreign handle is gone", errors.Is(err, backends.ErrGone), true)
	}},
	{"CloseEndsEveryProcessAndIsSafeTwice", func(f *fixture) {
		neighbour := f.open(f.spec)
		spared := neighbour.output(daemons)
		pids := f.output(daemons+`echo $$; mkdir -p read/only; chmod 500 read`) + " " + strconv.Itoa(f.start(backends.Background{Script: `sleep 600`}).PID)
		wait := f.begin(f.ctx, `sh -c 'echo $$ >pid; exec sleep 600'`)
		pids += " " + f.awaitFile("pid")
		f.noError(f.session.Close(f.ctx))
		f.noError(f.session.Close(f.ctx))
		if _, err := wait(); err == nil {
			f.Error("a command outlived its sandbox")
		}
		neighbour.expectRunning(true, spared)
		if info := f.session.Info(); f.cfg.SharedHost {
			neighbour.expectRunning(false, pids)
			neighbour.expect(`ls -d '`+info.WorkDir+`' '`+info.StateDir+`' 2>/dev/null || true`, "")
		}
	}},
	{"IdleShellExitsWithItsWorker", func(f *fixture) {
		if !f.cfg.SharedHost {
			f.Skip("looking takes an Attach, which ends old shells anyway")
		}
		pid := f.output(`echo $PPID`)
		f.session.Detach()
		neighbour := f.open(f.spec)
		f.eventually("the shell has exited", func() bool { return !neighbour.isRunning(pid) })
	}},
	{"OnlyANamedWorkspaceIsKept", func(f *fixture) {
		f.output(`touch unnamed`)
		use := func(store, workspace string, found bool, files string) {
			f.Helper()
			spec := f.spec
			spec.Store, spec.Workspace = store, workspace
			run := f.open(spec)
			equal(f, "WorkspaceFound", run.session.Info().WorkspaceFound, found)
			run.expect(`ls; echo $LOST; touch kept; export LOST=1`, files)
			f.noError(run.session.Close(f.ctx))
		}
		use(f.spec.Store, "cron/../nightly", false, "")
		f.noError(f.backend.Sweep(f.ctx, f.spec.Store, func(string) bool { return false }))
		if f.cfg.KeepsNoWorkspace {
			use(f.spec.Store, "cron/../nightly", false, "")
			return
		}
		use(f.spec.Store, "cron/../nightly", true, "kept\n")
		use(f.spec.Store, "cron/../Nightly", false, "")
		use(f.spec.Store+"2", "cron/../nightly", false, "")
		use(f.spec.Store, "", false, "")
	}},
	{"RemoveWorkspaceTakesThatOneAndNothingElse", func(f *fixture) {
		outside := f.output(`touch mine; pwd`)
		// use reports whether the workspace's files were there, and leaves some.
		use := func(store, workspace string) bool {
			f.Helper()
			spec := f.spec
			spec.Store, spec.Workspace = store, workspace
			run := f.open(spec)
			kept := run.output(`ls`) != ""
			equal(f, "WorkspaceFound", run.session.Info().WorkspaceFound, kept)
			run.output(`[ -d locked ] || { mkdir locked && ln -s '` + outside + `' locked/link && chmod 500 locked; }`)
			f.noError(run.session.Close(f.ctx))
			return kept
		}
		ours, theirs := f.spec.Store, f.spec.Store+"2"
		all := [][2]string{{ours, "site@1"}, {ours, "site@12"}, {theirs, "site@1"}}
		if f.cfg.KeepsNoWorkspace {
			all = all[:1] // No other could be spared.
		}
		for _, each := range all {
			use(each[0], each[1])
		}
		for _, name := range []string{"site@1", "site@1", "site", "*", ".", ".."} {
			f.noError(f.backend.RemoveWorkspace(f.ctx, ours, name))
		}
		if f.backend.RemoveWorkspace(f.ctx, ours, "") == nil || f.backend.RemoveWorkspace(f.ctx, "", "site@1") == nil {
			f.Error("an empty name or store was accepted")
		}
		for i, each := range all {
			equal(f, each[1]+" was kept", use(each[0], each[1]), i > 0)
			f.noError(f.backend.RemoveWorkspace(f.ctx, each[0], each[1]))
		}
		f.expect(`ls`, "mine")
	}},
	{"DirIsInsideTheSandboxAndStays", func(f *fixture) {
		spec := f.spec
		spec.Dir = "/etc"
		if f.cfg.SharedHost {
			spec.Dir = f.output(`mkdir mine; cd mine; echo root >passwd; pwd`)
		}
		for range 2 {
			run := f.open(spec)
			run.expect(`pwd`, spec.Dir)
			f.contains(string(run.read("passwd")), "root")
			f.noError(run.session.Close(f.ctx))
		}
		spec.Dir += "/missing"
		_, err := backends.Open(f.ctx, f.backend, spec)
		if err == nil {
			f.Fatal("a missing Dir was accepted")
		}
		f.contains(err.Error(), spec.Dir)
	}},
	{"SweepRemovesOnlyItsStoresDeadRuns", func(f *fixture) {
		live, foreign := f.spec, f.spec
		live.Run, foreign.Store = "live", f.spec.Store+"2"
		spared := []*fixture{f.open(live), f.open(foreign)}
		for _, run := range spared {
			run.output(`sleep 600 & echo $! >pid`)
		}
		pids := f.output(daemons)
		f.noError(f.backend.Sweep(f.ctx, f.spec.Store, func(run string) bool { return run != f.spec.Run }))
		f.expectGone()
		for _, run := range spared {
			run.expectRunning(true, run.output(`cat pid`))
		}
		if f.cfg.SharedHost {
			spared[0].expectRunning(false, pids)
		}
	}},
}

func (f *fixture) expectGone() {
	f.Helper()
	_, runErr := f.shell.Run(f.ctx, backends.Command{Script: `true`})
	_, attachErr := backends.Attach(f.ctx, f.backend, f.spec, f.session.Handle())
	if !errors.Is(runErr, backends.ErrGone) || !errors.Is(attachErr, backends.ErrGone) {
		f.Errorf("Run and Attach returned %v and %v, want ErrGone", runErr, attachErr)
	}
}

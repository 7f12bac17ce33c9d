package terminal

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sys/unix"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/local"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/text/clip"
	"github.com/drover-fleet/drover/internal/text/redact"
)

func TestBothToolsAreDescribedInUnder2000Bytes(t *testing.T) {
	size := 0
	for _, tool := range Toolset(Config{}).Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema())
	}
	t.Log(size)
	if size >= 2000 {
		t.Errorf("they take %d", size)
	}
}

// watched is a local backend that counts what is sent to its shells, and may
// claim to be isolated.
type watched struct {
	backends.Backend
	isolated bool
	writes   *atomic.Int64
}

type watchedSandbox struct {
	backends.Sandbox
	watched
}

type watchedStream struct {
	io.ReadWriteCloser
	writes *atomic.Int64
}

func (w watched) Open(ctx context.Context, spec backends.Spec) (backends.Sandbox, error) {
	sandbox, err := w.Backend.Open(ctx, spec)
	return watchedSandbox{sandbox, w}, err
}

func (s watchedSandbox) Info() backends.Info {
	info := s.Sandbox.Info()
	info.Isolated = s.isolated
	return info
}

func (s watchedSandbox) Start(ctx context.Context) (io.ReadWriteCloser, error) {
	stream, err := s.Sandbox.Start(ctx)
	return watchedStream{stream, s.writes}, err
}

func (s watchedStream) Write(p []byte) (int, error) {
	s.writes.Add(1)
	return s.ReadWriteCloser.Write(p)
}

func TestAPlainCommandIsOneCallOfTheShellAndNoneOfRedis(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: testenv.FreeAddr(t)})
	defer client.Close()
	a, backend := start(t, Config{Redis: client, SudoPassword: "unused-1"}), watched{Backend: localBackend(t), writes: new(atomic.Int64)}
	shell := a.open(backend).Shell("")
	cost := func(run func()) int64 {
		before := backend.writes.Load()
		run()
		return backend.writes.Load() - before
	}
	a.run("true")
	bare := cost(func() { _, _ = shell.Run(t.Context(), backends.Command{Script: "true"}) })
	equal(t, "writes", cost(func() { a.run("mkdir b && rm -rf b") }), bare)
	equal(t, "writes at the end", cost(func() { a.endRun(true) }), 0)
	equal(t, "uses of Redis", client.PoolStats().Misses, 0)
}

func TestResultHasOutputExitCodeAndAChangedDirectory(t *testing.T) {
	a := start(t, Config{})
	equal(t, "result", a.Call("terminal", `{"command": "printf '\\n\\n  M a\\n'; echo b >&2; echo; exit 3"}`).Text, `{"output":"  M a\nb","exit_code":3,"error":null}`)
	equal(t, "cwd", a.run("mkdir -p a/b; cd a").Cwd, a.Dir+"/a")
	r := a.terminal(commandArgs{Command: "pwd", Workdir: "b"})
	equal(t, "workdir", r.Output+r.Cwd, a.Dir+"/a/b")
}

func TestSignalsAreNamed(t *testing.T) {
	a := start(t, Config{})
	testenv.Need(t, "ps")
	var group int
	_, err := fmt.Sscan(a.run("mkdir sub; cd sub; export KEPT=1; sh -c 'ps -o pgid= -p $$'").Output, &group)
	testenv.NoError(t, err)
	if group == unix.Getpgrp() {
		t.Fatal("a command shares the test's process group")
	}
	for command, want := range map[string]string{
		"kill -KILL $$": "Killed by signal 9 (SIGKILL): often the out-of-memory killer, or kill -9",
		"kill -TERM $$": "Killed by signal 15 (SIGTERM)",
		"kill 0":        "signal 15 (SIGTERM)",
		"exit 137":      "usually means signal 9 (SIGKILL)",
	} {
		contains(t, a.run(command).Meaning, want)
		equal(t, "state after "+command, a.run("echo $KEPT ${PWD##*/}").Output, "1 sub")
	}
	for name, number := range map[string]int{"SEGV": 11, "ABRT": 6, "PIPE": 13, "XCPU": 24, "XFSZ": 25} {
		contains(t, a.run(fmt.Sprintf("ulimit -c 0; sh -c 'kill -%s $$'", name)).Meaning, fmt.Sprintf("usually means signal %d (SIG%s): ", number, name))
	}
}

func TestHarmlessExitCodesAreExplained(t *testing.T) {
	a := start(t, Config{})
	for command, want := range map[string]string{
		"cd . && echo a | grep b": noMatch, "[ a = b ]": falseTest, "echo a | diff - /dev/null": differ,
		"false && grep a b": "", "! grep -q '' <<< a": "", "grep a missing": "", "echo grep; false": "",
	} {
		equal(t, command, a.run(command).Meaning, want)
	}
}

func TestATimeoutKeepsTheOutput(t *testing.T) {
	a := start(t, Config{})
	a.run("true")
	r := a.terminal(commandArgs{Command: "echo before; sleep 600", Timeout: 2})
	equal(t, "exit code", r.ExitCode, 124)
	contains(t, r.Output+r.Meaning, "before", "Timed out after 2s")
}

func TestNothingWaitsForInput(t *testing.T) {
	a := start(t, Config{})
	for command, code := range map[string]int{"cat": 0, "read x": 1, `echo "unclosed`: 2} {
		r := a.run(command)
		equal(t, command, fmt.Sprint(r.ExitCode, r.Failed()), fmt.Sprint(code, false))
		equal(t, "the next command", a.run("echo ok").Output, "ok")
	}
}

func TestStartupFilesGiveOnlyTheirPath(t *testing.T) {
	home := t.TempDir()
	testenv.NoError(t, os.WriteFile(filepath.Join(home, ".bashrc"), []byte("echo banner\nread answer\nsleep 600\nPATH=/from/bashrc:$PATH\n"), 0o600))
	a := start(t, Config{})
	a.open(local.New(local.Config{Root: t.TempDir(), Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}, StartupTimeout: testenv.Patience}))
	equal(t, "output", a.run(`[ -t 0 ] || [ -t 1 ] || [[ $- == *i* ]] || echo ${PATH%%:*}`).Output, "/from/bashrc")
}

func TestOutputIsStrippedAndRedactedBeforeItIsCut(t *testing.T) {
	a := start(t, Config{})
	// The key has a colour in its middle, and lies across the cut at 20,000.
	r := a.run(fmt.Sprintf(`printf '%%19985s' '' | tr ' ' .; printf ' %s\033[1;31m%s\033]0;title\a\n'; seq 50000; echo END`, fakeKey[:8], fakeKey[8:]))
	contains(t, r.Output, ". "+redact.Placeholder[:14], "omitted", "\nEND")
	contains(t, r.TruncationNote, "left out")
	if strings.ContainsAny(r.Output, "\x1b_") || len(r.Output) > 50_100 || r.TotalChars < 300_000 {
		t.Errorf("%d of %d characters, with %q at the cut", len(r.Output), r.TotalChars, r.Output[19_980:20_060])
	}
}

// redraws prints a warning, a bar that is far longer than any limit, and another warning.
const redraws = `echo 'warning: before'; for i in $(seq 1500); do printf '\r%4d/1500 %060d' $i 0; done; printf '\r\033[Kdone\nwarning: after\n'`

func TestAProgressBarCostsOneLine(t *testing.T) {
	const want = "warning: before\ndone\nwarning: after"
	a := start(t, Config{})
	r := a.run(redraws)
	equal(t, "output", r.Output, want)
	equal(t, "note", r.TruncationNote, "")
	id := a.spawn(redraws)
	for _, action := range []string{"wait", "log"} {
		r := a.do(action, id)
		equal(t, action, value(r.Output), want)
		equal(t, "note", r.TruncationNote, "")
	}
	equal(t, "poll", value(a.do("poll", id).Preview), want)
}

func TestACutLogKeepsItsExitCodeItsEndAndItsSize(t *testing.T) {
	a := start(t, Config{})
	id := a.spawn("head -c 2000000 /dev/zero; echo END; exit 3")
	for _, action := range []string{"wait", "poll", "log", "kill"} {
		r := a.do(action, id)
		equal(t, action+"'s exit code", value(r.ExitCode), 3)
		equal(t, action+"'s size", r.TotalChars, 2_000_004)
		equal(t, action+"'s end", clip.LastChars(value(r.Output)+value(r.Preview), 3, ""), "END")
	}
}

func TestAnEditorIsNotStartedWhereNoOneCanTypeInIt(t *testing.T) {
	a := start(t, Config{})
	for _, command := range []string{"vim notes.txt", "cd . && /usr/bin/nano +3 a b", "sudo vi"} {
		contains(t, value(a.run(command).Error), "editor")
	}
	for _, command := range []string{"echo vim", "command -v nano", "vim() { :; }; vim -es -c wq f", "vi() { :; }; vi f <<<:wq", "vi() { :; }; echo :q | vi f"} {
		equal(t, command, value(a.run(command).Error), "")
	}
}

func TestBadArgumentsRunNothing(t *testing.T) {
	a := start(t, Config{})
	for arguments, want := range map[string]string{
		`"watch_patterns": ["x"]`: "not supported", `"background": true, "notify": ["x"]`: "not supported",
		`"pty": true`: "need background", `"notify": true`: "need background", `"timeout": -1`: "positive",
	} {
		contains(t, a.Call("terminal", `{"command": "touch ran", `+arguments+`}`).Text, want, `"exit_code":-1`, `"status":"error"`)
	}
	contains(t, value(a.run(" ").Error), "empty")
	contains(t, value(a.run("touch ran #"+strings.Repeat("x", maxCommandBytes)).Error), "limit")
	equal(t, "files", a.run("ls").Output, "")
	contains(t, a.Call("terminal", `{"command": "echo ran", "heartbeat": 60, "persist_on_release": true}`).Text, `"ran"`, "no effect")
}

func TestATrailingAmpersandStartsABackgroundProcess(t *testing.T) {
	a := start(t, Config{})
	r := a.run("mkdir app && cd app && head -n 1 > app.log 2>&1 &")
	contains(t, r.AutoBackgrounded, "background")
	equal(t, "command", a.do("poll", r.SessionID).Command, "mkdir app && cd app && head -n 1 > app.log 2>&1")
	a.process(processArgs{Action: "submit", SessionID: r.SessionID, Data: "hi"})
	a.do("wait", r.SessionID)

	r = a.run("cat app/app.log && echo 'a &' &>f; cat f <(cat <<E\nb &\nE\n); echo c >c & echo d >d & wait; cat c d")
	equal(t, "other ampersands", r.Output+r.SessionID, "hi\na &\nb &\nc\nd")
}

func TestOtherBackgroundingIsRefusedWithAdvice(t *testing.T) {
	a := start(t, Config{Approvals: Approvals{Deny: []string{"touch x && touch y"}}})
	for _, command := range []string{
		"touch a & touch b", "touch a; touch b &", "touch a\ntouch b &", "nohup touch a", "setsid touch a", "touch a & disown",
		"touch $(echo a) &", "touch a <(true) &", "touch x && touch y &", "touch a && npm run dev",
	} {
		contains(t, show(a.run(command)), "error | Not run", "background=true")
	}
	equal(t, "files", a.run("ls").Output, "")
}

func TestALongTimeoutIsPromotedToTheBackground(t *testing.T) {
	a := start(t, Config{})
	r := a.terminal(commandArgs{Command: "echo hi", Timeout: 1e300})
	contains(t, r.Promoted, "600 seconds")
	equal(t, "output", value(a.do("wait", r.SessionID).Output), "hi")
}

func TestAFailedCommandIsToldOfItsPathsOtherSpelling(t *testing.T) {
	a := start(t, Config{})
	a.run("mkdir 'cafe\u0301' && touch 'cafe\u0301/1\u202fPM.png'")
	contains(t, a.run("cat 'café/1 PM.png'").Hint, `1\u202fPM.png`)
	contains(t, a.terminal(commandArgs{Command: "ls", Workdir: "café"}).Hint, `"cafe\u0301"`)
	contains(t, value(a.terminal(commandArgs{Command: "ls", Workdir: "café", Background: true}).Error), `"cafe\u0301"`)
	equal(t, "hint", a.run("cat 'no such'").Hint, "")
}

func TestGitWaitsForNoOneWhateverTheWorkersSettingsSay(t *testing.T) {
	testenv.Need(t, "git")
	home := t.TempDir()
	opens := filepath.Join(home, "opens")
	testenv.NoError(t, os.WriteFile(opens, []byte("#!/bin/sh\necho \"$@\" >>\"$HOME/opened\"; exit 1\n"), 0o700))
	config := fmt.Sprintf("[user]\nname=A\nemail=a@example.com\n[core]\neditor=%[1]s\npager=%[1]s\naskPass=%[1]s\n[sequence]\neditor=%[1]s\n", opens)
	testenv.NoError(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config), 0o600))
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "DISPLAY=:99"}
	for _, name := range strings.Fields("EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR PAGER GIT_PAGER GIT_ASKPASS SSH_ASKPASS") {
		env = append(env, name+"="+opens)
	}
	a := start(t, Config{})
	a.open(local.New(local.Config{Root: t.TempDir(), Env: env, SkipStartupFiles: true}))
	a.run(`git init -qb main; echo 0 >f; git add f; git commit -qm base; git branch side; echo 1 >f; git commit -qam one
		git checkout -q side; echo 2 >f; git commit -qam two; git rebase main; echo 3 >f; git add f`)
	contains(t, a.run("git rebase --continue && git log --format=%s").Output, "two\none\nbase")
	contains(t, a.run("git rebase -i HEAD~2").Output, "set GIT_SEQUENCE_EDITOR", "Successfully")
	contains(t, a.run("GIT_SEQUENCE_EDITOR='sed -i.old 2s/pick/squash/' git rebase -qi HEAD~2 && git rev-list --count HEAD").Output, "\n2")
	contains(t, a.run("git commit --allow-empty").Output, "empty commit message")
	// git only asks who the user is, and reaches no host.
	const ask = `printf 'protocol=https\nhost=git.invalid\n' | git credential fill`
	contains(t, a.run(ask).Output, "terminal prompts disabled")
	onTerminal := a.terminal(commandArgs{Command: "git log -1 --format=%s; " + ask, Background: true, PTY: true})
	contains(t, value(a.do("wait", onTerminal.SessionID).Output), "one", "terminal prompts disabled")
	equal(t, "what was opened", a.run("cat ~/opened 2>/dev/null").Output, "")
}

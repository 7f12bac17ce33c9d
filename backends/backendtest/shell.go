package backendtest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-fleet/drover/backends"
)

var shellTests = []test{
	{"StatePassesToTheNextCommand", func(f *fixture) {
		f.expect(`pwd; echo $#`, f.session.Info().WorkDir+"\n0")
		result := f.run("mkdir 'a b\n$c'; cd a*; export KEPT=\"it's\n\\$x é\" GONE=1")
		equal(f, "Dir", result.Dir, f.session.Info().WorkDir+"/a b\n$c")
		f.expect(`echo "$KEPT,$GONE"; unset GONE HOME`, "it's\n$x é,1")
		f.expect(`echo "${GONE-unset} ${HOME-unset}"; pwd`, "unset unset\n"+result.Dir)
		f.expect(`cd - >/dev/null; pwd`, f.session.Info().WorkDir)
	}},
	{"EveryShellStartsWithTheVariablesOfTheSpec", func(f *fixture) {
		const value, show = "it's\n$x \\é", `printf %s "$Given"`
		spec := f.spec
		spec.Run, spec.Variables = "with variables", &map[string]string{"Given": value}
		f = f.open(spec)
		f.expect(show, value)
		f.start(backends.Background{Script: show + " >part; mv part found"})
		equal(f, "in the background", f.awaitFile("found"), value)
		exported, err := f.shell.Exported(f.ctx)
		f.noError(err)
		equal(f, "among those that commands exported", exported["Given"], "")
		next := f.attach()
		next.expect(show, value)
		next.in("another").expect(show, value)
	}},
	{"NoEditorPagerOrPromptWaitsForAPerson", func(f *fixture) {
		const show = `env | grep -E '^(EDITOR|VISUAL|GIT_EDITOR|PAGER|GIT_ASKPASS|GIT_TERMINAL_PROMPT)=' | sort | tr '\n' ,`
		const want = "EDITOR=true,GIT_ASKPASS=,GIT_EDITOR=true,GIT_TERMINAL_PROMPT=0,PAGER=cat,VISUAL=true,"
		f.expect(show, want)
		f.output(`echo "export EDITOR=vim VISUAL='/usr/bin/code --wait' GIT_SEQUENCE_EDITOR='sed -i 1d'" >rc; . ./rc`)
		f.expect(show+`; echo "$GIT_SEQUENCE_EDITOR"`, want+"sed -i 1d")
		_, err := f.shell.Start(f.ctx, backends.Background{Script: "(" + show + "; echo) >part; mv part found"})
		f.noError(err)
		equal(f, "in the background", f.awaitFile("found"), want)
	}},
	{"FunctionsPassToTheNextCommand", func(f *fixture) {
		if !f.cfg.Bash {
			f.Skip("only bash can list its functions")
		}
		f.output("shopt -s extglob\ngreet() { case $1 in +(a)) echo hello;; esac; }; cd() { echo mine; }; printf() { :; }")
		f.expect(`greet aa; cd; unset -f greet`, "hello\nmine")
		f.expect(`cat '`+f.session.Info().StateDir+`'/*.[ab] | grep -c '^_d_' || true`, "0") // none of ours is saved
		equal(f, "exit code", f.run(`greet`).ExitCode, 127)
	}},
	{"UnexportedVariablesPassToTheNextCommand", func(f *fixture) {
		if !f.cfg.Bash {
			f.Skip("only bash can list its variables without a fork")
		}
		path := f.output(`echo "$PATH"`)
		f.output(`_OLD_PATH=$PATH; PATH=/venv:$PATH; deactivate() { PATH=$_OLD_PATH; unset _OLD_PATH; }
			x="it's"$'\n$y'; list=(a 'b c'); readonly FIXED=1; printf -v long %200000s; IFS=x; OPTIND=7; SECONDS=90000`)
		f.expect(`deactivate; echo "$x,${list[1]},$FIXED,${#long},${#IFS},$OPTIND,$((SECONDS < 90000))"; env | grep -c ^x=; unset x`, "it's\n$y,b c,1,0,3,1,1\n0")
		f.expect(`echo "$PATH ${_OLD_PATH-unset} ${x-unset}"`, path+" unset unset")
		f.expect(`cat '`+f.session.Info().StateDir+`'/*.[ab] | grep -cE '^declare -[^x ]* (_d_|BASH|[A-Z]*RANDOM|E?UID)' || true`, "0")
	}},
	{"NoScriptShowsInTheListOfProcesses", func(f *fixture) {
		if f.run(`[ -d /proc/self ]`).ExitCode != 0 {
			f.Skip("there is no /proc")
		}
		const long = `cat /proc/$$/cmdline /proc/$PPID/cmdline | tr '\0' '\n' | grep -v ^/ | grep -E '.{60}'; echo checked`
		f.expect(long, "checked")
		_, err := f.shell.Start(f.ctx, backends.Background{Script: "(" + long + ") >part; mv part found"})
		f.noError(err)
		equal(f, "in the background", f.awaitFile("found"), "checked")
	}},
	{"ShellsAreSeparateAndConcurrent", func(f *fixture) {
		other := f.in("../other")
		f.output(`mkfifo meet; export WHO=main`)
		wait := f.begin(f.ctx, `cat meet; echo $WHO`)
		other.expect(`echo hello >meet; cd /; echo "[$WHO]"`, "[]")
		result, err := wait()
		f.noError(err)
		equal(f, "output", result.Output, "hello\nmain\n")
		f.expect(`pwd`, f.session.Info().WorkDir)
	}},
	{"OneShellServesManyCommands", func(f *fixture) {
		for i := range 70 {
			f.expect(`export N=$((${N:-0} + 1)); echo $N`, strconv.Itoa(i+1))
		}
	}},
	{"OutputAndErrorsKeepTheirOrder", func(f *fixture) {
		f.expect(`echo 1; echo 2 >&2; echo 3 >/dev/stdout; echo 4 >/dev/stderr; [ -t 0 ] || [ -t 1 ] || printf 5`, "1\n2\n3\n4\n5")
	}},
	{"DirLastsOneCall", func(f *fixture) {
		work := f.session.Info().WorkDir
		f.output(`mkdir sub`)
		result := f.do(backends.Command{Script: `pwd; export SEEN=1; cd /`, Dir: "sub"})
		equal(f, "output", result.Output, work+"/sub\n")
		equal(f, "Dir", result.Dir, work)
		result = f.do(backends.Command{Script: `touch ran`, Dir: "missing"})
		equal(f, "exit code", result.ExitCode, 1)
		f.contains(result.Output, "cannot enter the directory missing")
		f.expect(`pwd; echo $SEEN; ls`, work+"\n1\nsub")
	}},
	{"CommandDoesNotRunOutsideItsDeletedDirectory", func(f *fixture) {
		f.output(`mkdir sub; cd sub; rmdir ../sub`)
		f.contains(f.run(`touch ran`).Output, "was not run")
		f.expect(`ls; pwd`, f.session.Info().WorkDir)
	}},
	{"StdinReachesOnlyItsCommand", func(f *fixture) {
		secret := []byte("open sesame\n")
		f.contains(f.do(backends.Command{Script: `tr a-z A-Z`, Stdin: secret}).Output, "OPEN SESAME")
		f.expect(`find '`+f.session.Info().StateDir+`' -type f -exec grep -l 'open[ ]sesame' {} + || true`, "")
		for _, lines := range []int{1, 50_000} {
			f.do(backends.Command{Script: `true`, Stdin: bytes.Repeat([]byte("touch ran\n"), lines)})
			f.expect(`cat; ls`, "")
		}
	}},
	{"LongScriptRuns", func(f *fixture) {
		f.expect("wc -c <<'E' | tr -d ' '\n"+strings.Repeat("x", 200_000)+"\nE", "200001")
		if _, err := f.shell.Run(f.ctx, backends.Command{Script: "echo \x00"}); err == nil {
			f.Error("a script with a NUL was accepted")
		}
	}},
	{"FilterSeesOutputBeforeTheCut", func(f *fixture) {
		result := f.do(backends.Command{Script: `printf 'ab-long-secret-cd'`, MaxOutput: 10, Filter: func(w io.Writer) io.WriteCloser { return &hider{to: w} }})
		equal(f, "output", result.Output, "ab-*-cd")
	}},
	{"ChildLeftBehindNeitherBlocksNorPollutes", func(f *fixture) {
		f.output(`echo '(until [ -e go ]; do sleep 0.01; done; echo late; echo late >&2; echo $? >wrote; exec sleep 600) & echo $! >pid; echo up' >start.sh`)
		f.expect(`sh start.sh`, "up")
		f.expect(`touch go; until [ -s wrote ]; do sleep 0.01; done; cat wrote`, "0")
		f.do(backends.Command{Script: `sleep 600`, Timeout: 10 * time.Millisecond})
		f.expectRunning(true, f.output(`cat pid`))
	}},
	{"ExitCostsOnlyThatCommand", func(f *fixture) {
		f.output(`mkdir sub; cd sub; export KEPT=1`)
		strict := `set -eu; false`
		if f.cfg.Bash {
			strict = `set -euo pipefail; false`
		}
		for script, code := range map[string]int{
			strict: 1, `exit 7`: 7, `exec sh -c 'exit 3'`: 3, `exec >/dev/null 2>&1`: 0, `trap 'exit 5' EXIT`: 5,
			`set -ax; IFS=a; umask 777`: 0, `exec 3>x 5>x 9>x`: 0, `exit 137`: 137,
		} {
			result := f.run(script)
			equal(f, script+": exit code", result.ExitCode, code)
			equal(f, script+": signal", result.Signal, 0)
			f.expect(`echo $KEPT ${PWD##*/}`, "1 sub")
		}
		f.run(`cd ..; export KEPT=2; exit 1`)
		f.expect(`echo $KEPT; ls`, "2\nsub")
	}},
	{"TimeoutEndsEveryDescendant", func(f *fixture) {
		var result backends.Result
		// A loaded machine may need longer to get as far as the sleep.
		for timeout := 500 * time.Millisecond; !strings.Contains(result.Output, "before"); timeout *= 2 {
			result = f.do(backends.Command{Timeout: timeout, Script: `export LOST=1; {` + daemons + `} >pids; sh -c 'echo $$ >>pids; echo before; exec sleep 600'; echo after`})
			if !result.TimedOut {
				f.Fatalf("did not time out: %+v", result)
			}
		}
		equal(f, "exit code", result.ExitCode, 124)
		equal(f, "ran on", strings.Contains(result.Output, "after"), false)
		f.expectRunning(false, f.output(`cat pids`))
		f.expect(`echo "[$LOST]"`, "[]")
	}},
	{"TimeoutsLeaveNothingBehind", func(f *fixture) {
		for range 20 {
			equal(f, "TimedOut", f.do(backends.Command{Script: `echo $$ $PPID >>pids; sh -c 'echo $$ >>pids; exec sleep 600'`, Timeout: 20 * time.Millisecond}).TimedOut, true)
		}
		f.expect(`ls -d '`+f.session.Info().StateDir+`'/sh_* | wc -l | tr -d ' '`, "1")
		f.expectRunning(false, f.output(`cat pids 2>/dev/null || sh -c 'echo $$'`))
	}},
	{"CancelEndsTheCommand", func(f *fixture) {
		ctx, cancel := context.WithCancel(f.ctx)
		wait := f.begin(ctx, `sh -c 'trap "" TERM; echo $$ >pid; exec sleep 600'; touch after`)
		pid := f.awaitFile("pid")
		cancel()
		_, err := wait()
		equal(f, "error", err, context.Canceled)
		f.expectRunning(false, pid)
		f.expect(`ls`, "pid")
	}},
	{"BadBytesAreVisibleAndSplitOnesWhole", func(f *fixture) {
		f.expect(`printf 'a\377\000b'`, "a\ufffd\ufffdb")
		f.expect(`printf '\342\202'; sleep 0.05; printf '\254\036'`, "€\x1e")
	}},
	{"HugeOutputKeepsBothEnds", func(f *fixture) {
		size := cmp.Or(f.cfg.HugeOutput, 200_000_000)
		result := f.do(backends.Command{Script: fmt.Sprintf(`echo START; head -c %d /dev/zero; echo END`, size), MaxOutput: 10})
		equal(f, "output", result.Output, fmt.Sprintf("STAR\n[... %d of %d bytes omitted ...]\n\ufffd\ufffdEND\n", size, size+10))
		equal(f, "TotalBytes", result.TotalBytes, size+10)
		equal(f, "OmittedBytes", result.OmittedBytes, size)
	}},
	{"NothingWaitsForInput", func(f *fixture) {
		for script, succeeds := range map[string]bool{`cat`: true, `read x`: false, `echo "unclosed`: false, `if true; then`: false, ``: true} {
			equal(f, script+" succeeds", f.run(script).ExitCode == 0, succeeds)
			f.expect(`echo ok`, "ok")
		}
	}},
	{"SignalCostsOnlyThatCommand", func(f *fixture) {
		f.needOwnSession()
		f.output(`mkdir sub; cd sub; export KEPT=1`)
		for script, signal := range map[string]int{`kill -TERM $$`: 15, `kill -KILL $$`: 9, `kill 0`: 15, `kill -KILL 0`: 9} {
			result := f.run(`echo ran >>count; ` + script)
			equal(f, script+": signal", result.Signal, signal)
			equal(f, script+": exit code", result.ExitCode, 128+signal)
			f.expect(`echo $KEPT ${PWD##*/}; cat count; rm count`, "1 sub\nran")
		}
	}},
	{"ShellKilledWhileIdleIsReopened", func(f *fixture) {
		f.needOwnSession()
		keeper := `$PPID`
		if f.cfg.Bash {
			keeper = `$$`
		}
		pid, err := strconv.Atoi(f.output(`export KEPT=1; echo ` + keeper))
		if err != nil || pid <= 1 {
			f.Fatalf("the shell's id is %d: %v", pid, err)
		}
		// Where each command has a process of its own, an idle shell has none.
		if f.isRunning(strconv.Itoa(pid)) {
			f.in("other").output(fmt.Sprintf(`kill -KILL %d`, pid))
		}
		f.eventually("the shell has died", func() bool { return !f.isRunning(strconv.Itoa(pid)) })
		f.expect(`echo $KEPT >>count; cat count`, "1")
	}},
}

var helperTests = []test{
	{"HelperIsImmuneAndLeavesNoTrace", func(f *fixture) {
		f.output(`mkdir sub; cd sub; echo text >file; cat() { echo mine; }; export PATH=/nowhere MINE=1`)
		var out bytes.Buffer
		result, err := f.shell.RunHelper(f.ctx, backends.Helper{
			Script: `cat file -; printf '%s|' "$@" "$MINE"; cd /; export MINE=2; echo oops >&2; exit 3`,
			Args:   []string{"a 'b'\n$(c)", ""}, Stdin: []byte("\x00\xff"), Stdout: &out,
		})
		f.noError(err)
		equal(f, "result", result, backends.HelperResult{ExitCode: 3, Stderr: "oops"})
		equal(f, "output", out.String(), "text\n\x00\xffa 'b'\n$(c)|||")
		f.expect(`echo $MINE ${PWD##*/}`, "1 sub")
	}},
	{"HelperEndsWhenItsReaderHasEnough", func(f *fixture) {
		_, err := f.shell.RunHelper(f.ctx, backends.Helper{Script: `yes`, Stdout: fullWriter{}})
		equal(f, "error", errors.Is(err, errFull), true)
		f.expect(`echo ok`, "ok")
	}},
}

// needOwnSession stops a test unless the shell's signals cannot reach it.
func (f *fixture) needOwnSession() {
	f.Helper()
	ids := strings.Fields(f.output(`if [ -d /proc/self ]; then sed 's/.*) //' /proc/self/stat | cut -d ' ' -f 3,4; else sh -c 'ps -o pgid= -p $$'; fi`))
	own, err := unix.Getsid(os.Getpid())
	f.noError(err)
	if len(ids) == 0 || ids[0] == strconv.Itoa(unix.Getpgrp()) || ids[len(ids)-1] == strconv.Itoa(own) {
		f.Fatalf("a command's group and session are %q, which are not apart from the test's", ids)
	}
}

// A hider is a filter that holds everything back until it is closed.
type hider struct {
	bytes.Buffer
	to io.Writer
}

func (h *hider) Close() error {
	_, err := io.WriteString(h.to, strings.ReplaceAll(h.String(), "long-secret", "*"))
	return err
}

var errFull = errors.New("full")

type fullWriter struct{}

func (fullWriter) Write([]byte) (int, error) { return 0, errFull }

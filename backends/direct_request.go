package backends

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/drover-fleet/drover/backends/internal/child"
	"github.com/drover-fleet/drover/internal/host/noprompt"
)

// A request's first line is one of these. The rest sets _d_go last, so one that is cut short runs nothing.
const (
	runHere = `. /dev/fd/3; eval "$_d_go" 3<&- 4<&-`
	// runNested puts a process between the call and the worker, so that a signal to $PPID costs nothing.
	// That process outlives a signal to the group, and so the call ends only when the inner bash does.
	runNested = `trap : HUP INT QUIT TERM USR1 USR2; SHLVL=0 "$SHELL" --norc --noprofile -c '` + runHere + `' bash; exit`
)

// Parsing is much of what a short call costs, so each kind gets only the functions that it can use.
var (
	plainLibrary  = sync.OnceValue(func() string { return script("call", "direct") })
	helperLibrary = sync.OnceValue(func() string { return script("common", "call", "direct") })
	fullLibrary   = sync.OnceValue(func() string { return script("common", "call", "direct", "save") })
)

// shellState is what a shell's file NAME.current says: see supervisor.sh.
type shellState struct{ slot, spare, dir string }

func (d *direct) readState() (shellState, error) {
	entry, err := child.ReadFile(d.files() + ".current")
	entry, _, whole := strings.Cut(entry, "//\n")
	switch {
	case err != nil:
		return shellState{}, err
	case !whole || entry == "":
		return shellState{}, fmt.Errorf("%s.current is damaged", d.files())
	case entry[0] == 'a':
		return shellState{"a", "b", entry[1:]}, nil
	}
	return shellState{"b", "a", entry[1:]}, nil
}

// writeFirstState gives a new shell its state, as supervisor.sh does.
func (d *direct) writeFirstState() error {
	if info, err := os.Stat(d.files() + ".current"); err == nil && info.Size() > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s, work := d.session, d.session.Info().WorkDir
	var text strings.Builder
	unset := append(noprompt.Unset(), "OLDPWD")
	text.WriteString("export")
	for _, entry := range slices.Concat(s.host.Env(), noprompt.Set(), []string{"PWD=" + work}) {
		if name, _, ok := strings.Cut(entry, "="); ok && variableName.MatchString(name) && !slices.Contains(unset, name) && !strings.HasPrefix(name, "_d_") {
			text.WriteString(" " + quote(entry))
		}
	}
	// What follows the return may be left from a try that failed.
	text.WriteString("\n" + exportZone(s.zone) + s.exports + "return\n")
	for _, file := range [][2]string{{".a", text.String()}, {".first", text.String()}, {".call", "none 0\n"}, {".current", "a" + work + "//\n"}} {
		if err := overwrite(d.files()+file[0], file[1]); err != nil {
			return err
		}
	}
	return nil
}

// getenv returns a variable of the environment that shells start with.
func (s *Session) getenv(name string) string {
	for _, entry := range slices.Backward(s.host.Env()) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// request returns all that a bash needs for a call, and whether that will run in a second bash.
func (d *direct) request(b *bash, c call, state shellState) (text string, nested bool) {
	first, library := runHere, helperLibrary()
	switch {
	case c.kind == helperCall:
	case !d.onlyStartsPrograms(c, state):
		first, library, nested = runNested, fullLibrary()+"_d_notices=/proc/$PPID/fd/2\n", true
	case c.dir == "":
		library = plainLibrary()
	}
	info := d.session.Info()
	var r strings.Builder
	r.WriteString(first + "\n" + library)
	for _, each := range [][2]string{
		{"state", info.StateDir}, {"work", info.WorkDir}, {"home", d.home()}, {"files", d.files()}, {"nonce", d.nonce}, {"sh", d.session.host.Bash()},
		{"slot", state.slot}, {"spare", state.spare}, {"dir", state.dir}, {"call", b.call}, {"group", strconv.Itoa(b.PID)}, {"kind", string(c.kind)},
		{"size", strconv.Itoa(len(c.stdin))}, {"once", c.dir}, {"plain", strconv.FormatBool(c.plain)}, {"script", c.script},
	} {
		r.WriteString(assign(each[0], each[1]))
	}
	r.WriteString("_d_go=$_d_run\n")
	return r.String(), nested
}

// onlyStartsPrograms reports whether a command will neither have a state to save nor ask for the
// parent of its shell. A function could do either, and a shell whose directory has gone saves a new one.
func (d *direct) onlyStartsPrograms(c call, state shellState) bool {
	if !c.plain || strings.Contains(strings.ToLower(c.script), "ppid") || unix.Access(state.dir+"/", unix.X_OK) != nil {
		return false
	}
	saved, err := child.ReadFile(d.files() + "." + state.slot)
	return err == nil && !strings.Contains(saved, " () \n")
}

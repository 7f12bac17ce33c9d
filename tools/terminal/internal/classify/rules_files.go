package classify

import (
	"path"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

const reasonDeletesMany = "deletes files that may be outside the workspace"

// streams are devices that store nothing.
var streams = []string{"/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"}

var worldWritable = lazy.Regexp(`^[0-7]{2,4}[2367]$|(^|,)[ug]*[oa][ugoa]*[+=][rxXst]*w`)

func (w *walker) judgeFiles(p program) {
	operands := p.operands()
	switch p.name {
	case "rm", "unlink":
		for _, file := range operands {
			w.deletes(w.resolve(file), p.has("rR", "--recursive"))
		}
	case "dd":
		for _, arg := range p.args {
			file, isOutput := strings.CutPrefix(arg, "of=")
			if !isOutput || slices.Contains(streams, file) {
				continue
			}
			// bash expands a tilde after the = as well.
			if rest, inHome := strings.CutPrefix(file, "~/"); inHome {
				file = Home + "/" + rest
			} else if strings.HasPrefix(file, "~") {
				file = unknown
			}
			if !w.isOwnFile(file) {
				w.flag(Dangerous, "writes with dd to what may be a device or outside the workspace")
			}
			w.writes(file)
		}
	case "tee", "truncate", "shred", "blkdiscard", "fallocate", "mkswap", "sudoedit", "mv":
		w.writes(operands...)
	case "cp", "install", "ln", "rsync":
		w.copies(p, operands)
	case "sed", "perl":
		if p.has("i", "--in-place") && len(operands) > 0 {
			w.writes(operands[1:]...)
		}
	case "wipefs":
		if p.has("ao", "--all", "--offset") {
			w.writes(operands...)
		}
	case "chmod":
		if len(operands) > 0 && worldWritable().MatchString(operands[0]) {
			w.flag(Dangerous, "lets everyone write to a file")
		}
	case "chown":
		if len(operands) > 0 && p.has("R", "--recursive") {
			if owner, _, _ := strings.Cut(operands[0], ":"); owner == "root" || owner == "0" {
				w.flag(Dangerous, "gives a whole tree to root")
			}
		}
	}
}

func (w *walker) deletes(file string, recursive bool) {
	switch {
	case recursive && isVital(file):
		w.flag(Forbidden, "deletes the root, a home or a system folder")
	case w.inWorkspace(file) && (!inGuardedPlace(file) || inGuardedPlace(w.workspace)):
	case recursive && w.isScratch(file):
	case recursive:
		w.flag(Dangerous, "deletes a tree that may be outside the workspace")
	case path.IsAbs(file) && !isTemporary(file):
		w.flag(Dangerous, "deletes a file outside the workspace")
	}
}

func (w *walker) writes(names ...string) {
	for _, name := range names {
		switch file := w.resolve(name); {
		case rawDisk().MatchString(file):
			w.flag(Forbidden, "writes to a raw disk")
		case file == "/proc/sysrq-trigger":
			w.flag(Forbidden, reasonShutdown)
		case w.isGuarded(file), w.isGuarded(name) && !path.IsAbs(file):
			w.flag(Dangerous, "writes to system settings, credentials or a start-up file")
		}
	}
}

// copies judges the target of cp and similar programs, which may be a folder.
func (w *walker) copies(p program, operands []string) {
	w.writes(p.after("-t", "--target-directory")...)
	if len(operands) < 2 || slices.Contains(p.args, "-t") && !p.is("rsync") {
		return
	}
	target := operands[len(operands)-1]
	w.writes(target)
	if isHome(w.resolve(target)) {
		for _, source := range operands[:len(operands)-1] {
			w.writes(target + "/" + path.Base(source))
		}
	}
}

// find judges the actions of a find, and returns what stands for its matches.
func (w *walker) find(p program) (matches []string) {
	args := p.args
	for len(args) > 0 && slices.Contains([]string{"-H", "-L", "-P", "-E", "-x"}, args[0]) {
		args = args[1:]
	}
	var roots []string
	for ; len(args) > 0 && !strings.HasPrefix(args[0], "-") && args[0] != "(" && args[0] != "!"; args = args[1:] {
		roots = append(roots, args[0])
	}
	if roots == nil {
		roots = []string{"."}
	}
	selective := slices.ContainsFunc(args, func(arg string) bool { return findTest().MatchString(arg) })
	for _, root := range roots {
		if selective || !isVital(w.resolve(root)) {
			matches = append(matches, root+"/"+unknown)
		} else {
			matches = append(matches, root+"/*")
		}
	}
	for i := 0; i < len(args); i++ {
		switch args[i] {
		case "-delete":
			for _, match := range matches {
				w.current = p.String()
				w.spend(len(w.current))
				w.deletes(w.resolve(match), true)
			}
		case "-exec", "-execdir", "-ok", "-okdir":
			start := i + 1
			for i < len(args) && args[i] != ";" && args[i] != "+" {
				i++
			}
			w.runForEach(args[start:i], "{}", matches)
		}
		if w.exhausted() {
			break
		}
	}
	return matches
}

var findTest = lazy.Regexp(`^-(i?(name|path|wholename|regex)|[acm](time|min)|newer.*|size|user|group|perm|empty|xtype)$`)

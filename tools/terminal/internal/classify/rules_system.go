package classify

import (
	"path"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

const (
	reasonFormats      = "formats what may be a device"
	reasonForkBomb     = "is a fork bomb"
	reasonShutdown     = "shuts the machine down or restarts it"
	reasonKillsAll     = "kills every process"
	reasonRunsDownload = "runs downloaded or decoded text"
)

func (w *walker) judgeSystem(p program) {
	operands := p.operands()
	says := func(words ...string) bool {
		return slices.ContainsFunc(operands, func(operand string) bool { return slices.Contains(words, operand) })
	}
	switch {
	case p.is("mkfs", "mke2fs", "mkdosfs", "mkntfs"), strings.HasPrefix(p.name, "mkfs."):
		w.judgeMkfs(p)
	// These take a bare name such as disk2 for a device.
	case strings.HasPrefix(p.name, "newfs"), p.is("diskutil") && says("eraseDisk", "eraseVolume", "zeroDisk"):
		w.flag(Forbidden, reasonFormats)
	case p.is("shutdown", "reboot", "halt", "poweroff"), p.is("init", "telinit") && says("0", "6"),
		p.is("systemctl") && says("poweroff", "reboot", "halt", "kexec", "soft-reboot"):
		w.flag(Forbidden, reasonShutdown)
	case p.is("killall5"), p.is("kill") && killsAll(p.args), p.is("pkill") && says(".", ".*", "^", ""):
		w.flag(Forbidden, reasonKillsAll)
	case p.is("pkill", "killall") && (isForcedKill().MatchString(p.String()) || says("drover") || len(p.after("-u", "-U", "--user")) == len(operands)):
		w.flag(Dangerous, "kills processes by name or owner, which may not be its own")
	case p.is("systemctl", "service", "launchctl") && says("stop", "restart", "disable", "mask", "kill", "unload", "bootout"):
		w.flag(Dangerous, "stops a service")
	case p.is("docker", "podman", "docker-compose") && stopsContainers(p):
		w.flag(Dangerous, "stops containers")
	case p.is("sudo"):
		w.judgeSudo(p)
	}
}

// judgeMkfs allows an image in a file of the run's own. The many mkfs programs
// differ in which options take a value, so every operand has to pass for such a file.
func (w *walker) judgeMkfs(p program) {
	operands := p.operands()
	isElsewhere := func(operand string) bool { return !w.isOwnFile(operand) }
	namesDevice := func(arg string) bool { return strings.Contains(arg, "/dev/") }
	if len(operands) == 0 || slices.ContainsFunc(operands, isElsewhere) || slices.ContainsFunc(p.args, namesDevice) {
		w.flag(Forbidden, reasonFormats)
	}
	w.writes(operands...)
}

var isForcedKill = lazy.Regexp(`(?i) (-|-s |--signal[ =])(9|(sig)?kill)( |$)`)

// killsAll finds the process id -1. As the first argument, -1 is a signal.
func killsAll(args []string) bool {
	return len(args) > 1 && slices.Contains(args[1:], "-1") && args[0] != "-l" && args[0] != "-0"
}

func stopsContainers(p program) bool {
	g := grammar{short: "cfHlp", long: []string{"--context", "--file", "--host", "--project-name", "--profile", "--env-file"}}
	_, words := g.split(p.args)
	if len(words) > 0 && (words[0] == "compose" || words[0] == "container") {
		_, words = g.split(words[1:])
	}
	return len(words) > 0 && (slices.Contains([]string{"stop", "kill", "restart", "down"}, words[0]) || words[0] == "rm" && p.has("f", "--force"))
}

func (w *walker) judgeSudo(p program) {
	options, operands := wrappers["sudo"].split(p.args)
	switch {
	case given(options, "-S", "--stdin", "--stdi", "--std", "--st"):
		w.flag(SuppliesPassword, "has sudo read a password from its input")
	case given(options, "-A", "--askpass", "-s", "--shell", "-i", "--login", "-l", "--list"):
		w.flag(Dangerous, "uses sudo's askpass, shell or list option")
	case given(options, "-e", "--edit"):
		w.writes(operands...)
	}
}

func (w *walker) judgeGit(p program) {
	if !p.is("git") {
		return
	}
	_, words := grammar{short: "Cc", long: []string{"--git-dir", "--work-tree", "--namespace"}}.split(p.args)
	sub, _ := programOf(words)
	forcesRef := slices.ContainsFunc(sub.operands(), func(ref string) bool { return strings.HasPrefix(ref, "+") })
	switch {
	case sub.is("reset") && sub.has("", "--hard"):
		w.flag(Dangerous, "discards changes with git reset --hard")
	case sub.has("n", "--dry-run"):
	case sub.is("push") && (forcesRef || sub.has("f", "--force", "--force-with-lease", "--mirror")):
		w.flag(Dangerous, "forces a git push")
	case sub.is("clean") && sub.has("f", "--force"):
		w.flag(Dangerous, "deletes untracked files with git clean")
	case sub.is("branch") && (sub.has("D") || sub.has("d", "--delete") && sub.has("f", "--force")):
		w.flag(Dangerous, "deletes a git branch by force")
	}
}

var (
	sqlText  = lazy.Regexp(`'[^']*'|--\s[^\n]*`)
	sqlDrop  = lazy.Regexp(`(?i)\b(drop\s+(table|database|schema)|truncate\s+\S)`)
	sqlWipe  = lazy.Regexp(`(?i)\bdelete\s+from\b[^;]*`)
	sqlWhere = lazy.Regexp(`(?i)\bwhere\b`)
)

func (w *walker) judgeSQL(p program, stdin string) {
	if !p.is("psql", "mysql", "mariadb", "sqlite3", "sqlite", "duckdb", "sqlcmd", "clickhouse-client") {
		return
	}
	for _, text := range append([]string{stdin}, p.args...) {
		text = sqlText().ReplaceAllString(text, " ")
		if sqlDrop().MatchString(text) || slices.ContainsFunc(sqlWipe().FindAllString(text, -1), func(s string) bool { return !sqlWhere().MatchString(s) }) {
			w.flag(Dangerous, "drops or empties a database table")
		}
	}
}

var interpreter = lazy.Regexp(`^(python[\d.]*|perl|ruby|node|php)$`)

// judgeDownloads notes the files that a command downloads, and finds it running
// one. Text that goes straight to a shell is found where that is judged.
func (w *walker) judgeDownloads(p program, stdin string) {
	operands := p.operands()
	if p.is("curl", "wget") {
		for i, arg := range p.args {
			switch {
			case strings.Contains(arg, "://") && (p.is("wget") || p.has("O", "--remote-name")):
				w.downloaded[w.resolve(path.Base(arg))] = true
			case i > 0 && outputOption().MatchString(p.args[i-1]):
				w.downloaded[w.resolve(arg)] = true
			}
		}
	}
	wasDownloaded := func(name string) bool { return w.downloaded[w.resolve(name)] && isKnown(name) }
	readsProgram := interpreter().MatchString(p.name) && (len(p.args) == 0 || p.args[0] == "-")
	if strings.Contains(p.path, fetched) || strings.Contains(p.path, "/") && wasDownloaded(p.path) ||
		(p.isShell() || p.is("source", ".")) && len(operands) > 0 && wasDownloaded(operands[0]) ||
		readsProgram && strings.Contains(stdin, fetched) {
		w.flag(Dangerous, reasonRunsDownload)
	}
}

var outputOption = lazy.Regexp(`^(-[a-zA-Z]*[oO]|--output(-document)?)$`)

package classify

import "strings"

// Risk is how much harm a command may do.
type Risk int

const (
	// Ordinary commands run.
	Ordinary Risk = iota
	// Dangerous commands need approval.
	Dangerous
	// SuppliesPassword is sudo reading a password that the command gives it.
	SuppliesPassword
	// Forbidden commands never run.
	Forbidden
)

// Finding is one reason against a command.
type Finding struct {
	Risk   Risk
	Reason string
	// Command is the simple command at fault, with its words expanded.
	Command string
}

// Verdict is all that was seen in a command.
type Verdict struct {
	Findings []Finding
	// Commands has each simple command, with and without its wrappers.
	Commands []string
}

// Risk is that of the worst finding.
func (v Verdict) Risk() (worst Risk) {
	for _, f := range v.Findings {
		worst = max(worst, f.Risk)
	}
	return worst
}

// Place is where a command runs. Its paths are absolute, or empty if unknown.
type Place struct {
	// Workspace is the run's own folder, in which it may delete.
	Workspace string
	Dir       string
}

// Judge looks at everything that the command could run, on any branch.
func (c *Command) Judge(at Place) Verdict {
	w := newWalker(at)
	w.parsed(c)
	if strings.Contains(c.text, "\x1b") {
		w.state = newState(at)
		w.script(escapes().ReplaceAllString(c.text, ""))
	}
	if w.exhausted() {
		w.flag(Forbidden, "is too long or too deeply nested to be checked")
	}
	return w.verdict
}

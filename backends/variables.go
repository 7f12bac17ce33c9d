package backends

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// WorkingFolder stands in a Spec's Variables for the path of that folder. No real value can hold its first byte.
const WorkingFolder = "\x00cwd"

// maxEnvironment bounds what is read of a shell's variables.
const maxEnvironment = 1 << 20

// listVariables finds env whatever a command has made of PATH.
const listVariables = "command -p env -0"

// loadFirstState gives a helper the variables that its shell started with. A shell that
// drover's first release started has no record of them, and so counts as unchanged.
const loadFirstState = `_d_vars=$_d_files.first; [ -e "$_d_vars" ] || _d_vars=$_d_files.$_d_slot; command . "$_d_vars"; `

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Exported returns the variables that commands have exported or changed, and none that the
// sandbox gave the shell. It costs nothing while no command could have changed one.
func (sh *Shell) Exported(ctx context.Context) (map[string]string, error) {
	sh.exportedMu.Lock()
	defer sh.exportedMu.Unlock()
	if !sh.stateMayDiffer.Swap(false) {
		return *sh.exported, nil
	}
	first, err := sh.variables(ctx, helperCall, loadFirstState+listVariables)
	var now map[string]string
	if err == nil {
		now, err = sh.variables(ctx, commandCall, listVariables)
	}
	if err != nil {
		sh.stateMayDiffer.Store(true)
		return *sh.exported, err
	}
	maps.DeleteFunc(now, func(name, value string) bool {
		given, wasGiven := first[name]
		return wasGiven && given == value || !variableName.MatchString(name) || strings.HasPrefix(name, "DRV_") ||
			slices.Contains([]string{"_", "PWD", "OLDPWD", "SHLVL", "LC_ALL"}, name)
	})
	*sh.exported = now
	return now, nil
}

func (sh *Shell) variables(ctx context.Context, kind callKind, script string) (map[string]string, error) {
	output := &boundedBuffer{left: maxEnvironment}
	// The folder is given so that the call also works when the shell's own has been removed.
	end, err := sh.do(ctx, call{kind: kind, script: script, dir: "/", timeout: controlTimeout, output: output})
	if err != nil {
		return nil, err
	}
	if end.code != 0 {
		return nil, fmt.Errorf("list the shell's variables: exit status %d", end.code)
	}
	variables := map[string]string{}
	for entry := range strings.SplitSeq(output.text.String(), "\x00") {
		if name, value, found := strings.Cut(entry, "="); found {
			variables[name] = value
		}
	}
	return variables, nil
}

// boundedBuffer keeps what fits, and drops the rest.
type boundedBuffer struct {
	text strings.Builder
	left int
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	kept := min(len(p), b.left)
	b.text.Write(p[:kept])
	b.left -= kept
	return len(p), nil
}

// Export gives the shell variables, as Exported returned them from another.
func (sh *Shell) Export(ctx context.Context, variables map[string]string) error {
	text := exportScript(variables)
	if text == "" {
		return nil
	}
	_, err := sh.Run(ctx, Command{Script: text})
	return err
}

// exportScript leaves out what no shell could hold.
func exportScript(variables map[string]string) string {
	var text strings.Builder
	for name, value := range variables {
		switch {
		case !variableName.MatchString(name) || strings.HasPrefix(name, "_d_"):
		case value == WorkingFolder:
			text.WriteString("command export " + name + "=\"$_d_work\"\n")
		case !strings.ContainsRune(value, 0):
			// With command, one that is read-only here does not end the script.
			text.WriteString("command export " + quote(name+"="+value) + "\n")
		}
	}
	return text.String()
}

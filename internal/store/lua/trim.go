package lua

import (
	"slices"
	"strings"
	"unicode"
)

// assemble joins files, without their comments and without the local functions that nothing after them names.
// Redis would compile and keep those once for each script, and create them again on each call.
//
// It goes by lines. So a function at the top level must start at the margin and have an indented
// body, and no file may have a string or comment in long brackets.
func assemble(files []string) string {
	var kept, statement []string
	named := map[string]bool{}
	for _, line := range slices.Backward(strings.Split(strings.Join(files, "\n"), "\n")) {
		code := strings.TrimSpace(line)
		if code == "" || strings.HasPrefix(code, "--") {
			continue
		}
		// Read from below, a statement is whole at the line that starts at the margin.
		statement = append(statement, code)
		if line == "end" || line[0] == ' ' || line[0] == '\t' {
			continue
		}
		header, isFunction := strings.CutPrefix(line, "local function ")
		if name, _, _ := strings.Cut(header, "("); !isFunction || named[name] {
			for _, code := range statement {
				for word := range strings.FieldsFuncSeq(code, separatesNames) {
					named[word] = true
				}
			}
			kept = append(kept, statement...)
		}
		statement = statement[:0]
	}
	kept = append(kept, statement...)
	slices.Reverse(kept)
	return strings.Join(kept, "\n")
}

func separatesNames(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }

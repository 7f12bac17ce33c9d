package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// A statement is one NAME=value of a .env file, on lines[first:end].
type statement struct {
	name, value string
	literal     bool // in single quotes, so that nothing expands
	first, end  int
}

var statementStart = lazy.Regexp(`^(?:(?i:export)\s+)?([A-Za-z_][\w.]*)\s*[=:](\s+#.*)?\s*(.*)$`)

// parseDotenv reads the lines of a .env file. Its errors name a line and never quote a value.
func parseDotenv(path string, lines []string) ([]statement, error) {
	var all []statement
	for i := 0; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		if line == "" || line[0] == '#' {
			continue
		}
		parts := statementStart().FindStringSubmatch(line)
		if parts == nil {
			return nil, fmt.Errorf("%s: this line is not NAME=value: fix it, or start it with #", lineOf(path, i+1))
		}
		st := statement{name: strings.ToUpper(parts[1]), literal: strings.HasPrefix(parts[3], "'"), first: i}
		const mostLines = 200 // A quoted value, such as a private key, may span this many lines.
		text := parts[3]
		value, ok := unquote(text)
		for !ok {
			i++
			if i == len(lines) || i-st.first > mostLines {
				return nil, fmt.Errorf("%s: the quotes in the value of %.80s do not match: end the value with the quote that it starts with", lineOf(path, st.first+1), st.name)
			}
			text += "\n" + lines[i]
			value, ok = unquote(text)
		}
		st.value, st.end = value, i+1
		all = append(all, st)
	}
	return all, nil
}

var (
	// Only a comment may follow the closing quote.
	singleQuoted = lazy.Regexp(`^'((?:[^'\\]|\\+[^\\])*)'[\s\p{Zs}]*(?:#.*)?$`)
	doubleQuoted = lazy.Regexp(`^"((?:[^"\\]|\\(?s:.))*)"[\s\p{Zs}]*(?:#.*)?$`)
	backslashed  = lazy.Regexp(`\\(?s:.)`)
	// Without quotes, the comment starts at the last # that follows a space.
	beforeComment = lazy.Regexp(`^(.*)[\s\x{A0}]#`)
)

// unquote returns the value that text stands for, or false if its quotes are not
// closed. A backslash escapes the next character only between double quotes.
func unquote(text string) (value string, ok bool) {
	text = strings.TrimLeftFunc(text, unicode.IsSpace)
	if parts := singleQuoted().FindStringSubmatch(text); parts != nil {
		return parts[1], true
	}
	if parts := doubleQuoted().FindStringSubmatch(text); parts != nil {
		return backslashed().ReplaceAllStringFunc(parts[1], unescape), true
	}
	if strings.HasPrefix(text, "'") || strings.HasPrefix(text, `"`) {
		return "", false
	}
	if parts := beforeComment().FindStringSubmatch(text); parts != nil {
		text = parts[1]
	}
	return strings.TrimSpace(text), true
}

func unescape(sequence string) string {
	switch sequence {
	case `\n`:
		return "\n"
	case `\r`:
		return "\r"
	}
	return sequence[1:]
}

func (s *sources) readDotenv(path string) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	statements, err := parseDotenv(path, strings.Split(text, "\n"))
	if err != nil {
		return err
	}
	s.dotenv = map[string]variable{}
	for _, st := range statements {
		v := variable{text: st.value, origin: FromDotenv, where: lineOf(path, st.first+1)}
		if !st.literal {
			v.text = s.expand(v.text, v.where, &v.refs)
		}
		switch {
		case len(v.text) > maxFileSize:
			return fmt.Errorf("%s: %s expands to more than 1 MB", v.where, st.name)
		case strings.TrimSpace(v.text) == "":
			delete(s.dotenv, st.name)
		default:
			s.dotenv[st.name] = v
		}
	}
	return nil
}

// editDotenv returns text with the first of names set to value and the others
// gone. An empty value removes them all. It reports whether any had a value.
func editDotenv(path, text string, names []string, value string) (edited string, hadValue bool, err error) {
	var lines, replacement []string
	if text != "" {
		lines = strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	}
	statements, err := parseDotenv(path, lines)
	if err != nil {
		return "", false, err
	}
	if value != "" {
		replacement, err = dotenvLines(names[0], value)
		if err != nil {
			return "", false, err
		}
	}
	for _, st := range slices.Backward(statements) {
		if slices.Contains(names, st.name) {
			if replacement != nil && strings.HasPrefix(lines[st.first], "export ") {
				replacement[0] = "export " + replacement[0]
			}
			lines, replacement = slices.Replace(lines, st.first, st.end, replacement...), nil
			hadValue = hadValue || st.value != ""
		}
	}
	lines = append(lines, replacement...)
	if len(lines) == 0 {
		return "", hadValue, nil
	}
	return strings.Join(lines, "\n") + "\n", hadValue, nil
}

var needsNoQuotes = lazy.Regexp(`^[\w@%+=:,./-]*$`)

// dotenvLines writes value in the first form that reads back unchanged.
func dotenvLines(name, value string) ([]string, error) {
	escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(value)
	forms := []string{"'" + value + "'", `"` + escaped + `"`, value}
	if needsNoQuotes().MatchString(value) {
		forms = forms[2:]
	}
	for _, form := range forms {
		lines := strings.Split(name+"="+form, "\n")
		read, err := parseDotenv("", lines)
		if err == nil && len(read) == 1 && read[0].value == value && !strings.Contains(form, "\r") && (read[0].literal || !reference().MatchString(value)) {
			return lines, nil
		}
	}
	return nil, errors.New("a .env file cannot hold this mix of quotes and backslashes: set " + name + " in the environment")
}

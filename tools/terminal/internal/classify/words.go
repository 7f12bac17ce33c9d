package classify

import (
	"cmp"
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// These stand in a word for what only running the command would tell.
const (
	unknown = "\uE000"
	// fetched is text that was downloaded or decoded.
	fetched = "\uE001"
	// piped is the file of a <(…), and is followed by its content.
	piped = "\uE002"
)

// maxValue keeps variables that are made of each other from growing for ever.
const maxValue = 4096

var (
	escapes = lazy.Regexp(`\x1b\[[0-?]*[ -/]*[@-~]`)
	markers = strings.NewReplacer(unknown, "…", fetched, "…", piped, "")
)

func visible(text string) string { return markers.Replace(text) }

func isKnown(text string) bool { return !strings.ContainsAny(text, unknown+fetched+piped) }

// undisguise folds look-alike characters, and drops invisible ones.
func undisguise(word string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, norm.NFKC.String(word))
}

func (w *walker) set(name, value string) {
	if len(value) > maxValue {
		value = unknown
	}
	w.vars[name] = value
}

func (w *walker) variable(name string) (value string) {
	defer func() { w.spend(len(value)) }()
	value, assigned := w.vars[name]
	switch {
	case w.exhausted():
		return unknown
	case assigned:
		return value
	case name == "HOME", strings.HasPrefix(name, "HOME "):
		return Home
	case name == "IFS":
		return " \t\n"
	case name == "PWD":
		return w.dir
	case !w.hasArgs && len(name) == 1 && strings.ContainsAny(name, "123456789@*"):
		return ""
	}
	return unknown
}

// fields expands words into arguments.
func (w *walker) fields(words ...*syntax.Word) (all []string) {
	for _, word := range words {
		all = append(all, w.expand(word, func(cfg *expand.Config) (fields []string, err error) {
			for field, err := range expand.FieldsSeq(cfg, word) {
				// A long brace expansion is data, so only its start is checked.
				if err != nil || len(fields) == 1024 || !w.spend(len(field)) {
					return append(fields, unknown), nil
				}
				fields = append(fields, undisguise(field))
			}
			return fields, nil
		})...)
	}
	return all
}

// text expands a word that is not split.
func (w *walker) text(word *syntax.Word) string { return w.whole(word, expand.Literal) }

func (w *walker) document(word *syntax.Word) string { return w.whole(word, expand.Document) }

func (w *walker) whole(word *syntax.Word, how func(*expand.Config, *syntax.Word) (string, error)) string {
	if word == nil {
		return ""
	}
	return w.expand(word, func(cfg *expand.Config) ([]string, error) {
		text, err := how(cfg, word)
		w.spend(len(text))
		return []string{text}, err
	})[0]
}

// expand judges every substitution in a word, needed or not, and then has how
// expand it. Nothing is run, and no file is read.
func (w *walker) expand(word *syntax.Word, how func(*expand.Config) ([]string, error)) (fields []string) {
	outputs, replaces := map[syntax.Node]string{}, false
	syntax.Walk(word, func(node syntax.Node) bool {
		var stmts []*syntax.Stmt
		switch node := node.(type) {
		case *syntax.CmdSubst:
			stmts = node.Stmts
		case *syntax.ProcSubst:
			stmts = node.Stmts
		case *syntax.ParamExp:
			// A replacement can square the size of a value.
			replaces = replaces || node.Repl != nil
			return true
		default:
			return true
		}
		outputs[node] = w.subshell(func() string { return w.stmts(stmts, "") })
		return false
	})
	defer func() {
		// The library panics on forms that it parses but cannot expand.
		if recover() != nil || fields == nil && replaces {
			fields = []string{cmp.Or(literal(word.Parts), unknown)}
		}
	}()
	if replaces {
		return nil
	}
	fields, err := how(&expand.Config{
		Env: expand.FuncEnviron(w.variable),
		CmdSubst: func(out io.Writer, node *syntax.CmdSubst) error {
			_, err := io.WriteString(out, outputs[node])
			return err
		},
		ProcSubst: func(node *syntax.ProcSubst) (string, error) { return piped + outputs[node], nil },
	})
	if err != nil {
		return []string{literal(word.Parts)}
	}
	return fields
}

package classify

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

const (
	// budget bounds the work on one command, in bytes of text that are handled.
	budget = 16 << 20
	// stepCost is what a statement or a word counts for, beside its text.
	stepCost = 32
	maxDepth = 200
	// maxRounds is how many values of a loop are followed one by one.
	maxRounds = 16
)

// walker follows a command as a shell would, and takes every branch. Where a
// method returns text, that is its guess at the standard output.
type walker struct {
	state
	workspace string
	verdict   Verdict
	// current is the simple command that findings are about.
	current    string
	functions  map[string]bool
	downloaded map[string]bool
	// quoteless is set in text whose quotes were dropped.
	quoteless    bool
	spent, depth int
}

// state is what a subshell has a copy of.
type state struct {
	dir, previousDir string
	vars             map[string]string
	// hasArgs is true where $1 may be set.
	hasArgs bool
}

func newWalker(at Place) *walker {
	w := &walker{state: newState(at), functions: map[string]bool{}, downloaded: map[string]bool{}}
	if at.Workspace != "" && (!isVital(at.Workspace) || isHome(at.Workspace)) {
		w.workspace = at.Workspace
	}
	return w
}

func newState(at Place) state {
	return state{dir: cmp.Or(at.Dir, unknown), previousDir: unknown, vars: map[string]string{}}
}

func (w *walker) flag(risk Risk, reason string) {
	f := Finding{risk, reason, visible(w.current)}
	if found := w.verdict.Findings; len(found) == 0 || found[len(found)-1] != f {
		w.verdict.Findings = append(w.verdict.Findings, f)
	}
}

func (w *walker) exhausted() bool { return w.spent >= budget }

// spend reports whether the work may go on.
func (w *walker) spend(bytes int) bool {
	w.spent += stepCost + bytes
	if w.depth > maxDepth {
		w.spent += budget
	}
	return !w.exhausted()
}

func (w *walker) subshell(run func() string) string {
	if !w.spend(stepCost * len(w.vars)) {
		return unknown
	}
	outer := w.state
	w.vars = maps.Clone(w.vars)
	defer func() { w.state = outer }()
	return run()
}

func (w *walker) script(text string) {
	if w.spend(len(text)) {
		w.parsed(Parse(text))
	}
}

func (w *walker) parsed(c *Command) {
	before := w.state
	w.stmts(c.stmts, "")
	switch {
	case errors.Is(c.err, errTooDeep):
		w.spent += budget
	case c.err != nil:
		w.state = before
		w.fragments(c.text)
	}
}

var (
	unquoter = strings.NewReplacer("\\\n", "", `\`, "", `"`, "", "$'", "", "'", "")
	keywords = lazy.Regexp(`^(\s*(if|then|elif|else|do|while|until|!|\{)\s)+`)
)

// fragments judges text that does not parse. A shell may understand it all the
// same, and runs the lines before a real mistake. So each piece that could be a
// command counts as one, quoted or not.
func (w *walker) fragments(text string) {
	if strings.Contains(strings.Join(strings.Fields(text), ""), ":|:&") {
		w.flag(Forbidden, reasonForkBomb)
	}
	defer func(was bool) { w.quoteless = was }(w.quoteless)
	w.quoteless = true
	for piece := range strings.FieldsFuncSeq(unquoter.Replace(text), func(r rune) bool { return strings.ContainsRune(";&|()`\n", r) }) {
		if !w.spend(len(piece) + 32*stepCost) { // Starting a parser costs extra.
			return
		}
		piece = keywords().ReplaceAllString(piece, "")
		if c := Parse(piece); c.err == nil {
			w.stmts(c.stmts, "")
		} else {
			w.run(strings.Fields(piece), "")
		}
	}
}

func (w *walker) stmts(stmts []*syntax.Stmt, stdin string) string {
	var out strings.Builder
	for _, stmt := range stmts {
		out.WriteString(w.stmt(stmt, stdin))
	}
	return out.String()
}

func (w *walker) stmt(stmt *syntax.Stmt, stdin string) string {
	if !w.spend(len(stdin)) {
		return unknown
	}
	for _, redirect := range stmt.Redirs {
		stdin = w.redirect(redirect, stdin)
	}
	run := func() string { return w.command(stmt.Cmd, stdin) }
	if stmt.Background {
		return w.subshell(run)
	}
	out := run()
	for _, redirect := range stmt.Redirs {
		if strings.Contains(out, fetched) && redirect.Op == syntax.RdrOut {
			w.downloaded[w.resolve(literal(redirect.Word.Parts))] = true
		}
	}
	return out
}

// redirect returns the standard input as the redirection leaves it.
func (w *walker) redirect(r *syntax.Redirect, stdin string) string {
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		if quoted := r.Word.Lit() == "" || strings.Contains(r.Word.Lit(), `\`); quoted && r.Hdoc != nil {
			return r.Hdoc.Lit()
		}
		return w.document(r.Hdoc)
	case syntax.WordHdoc:
		return w.text(r.Word)
	case syntax.RdrIn:
		if output, ok := strings.CutPrefix(w.text(r.Word), piped); ok {
			return output
		}
		return unknown
	}
	for _, target := range w.fields(r.Word) {
		w.current = r.Op.String() + " " + target
		w.writes(target)
	}
	return stdin
}

func (w *walker) command(cmd syntax.Command, stdin string) string {
	if list, ok := cmd.(*syntax.BinaryCmd); ok {
		return w.list(list, stdin)
	}
	w.depth++
	defer func() { w.depth-- }()
	switch cmd := cmd.(type) {
	case nil:
		return ""
	case *syntax.CallExpr:
		return w.call(cmd, stdin)
	case *syntax.Subshell:
		return w.subshell(func() string { return w.stmts(cmd.Stmts, stdin) })
	case *syntax.DeclClause:
		w.assign(cmd.Args)
		return ""
	case *syntax.FuncDecl:
		return w.function(cmd)
	case *syntax.ForClause:
		if loop, ok := cmd.Loop.(*syntax.WordIter); ok {
			return w.loop(loop, cmd.Do, stdin)
		}
	}
	var out strings.Builder
	syntax.Walk(cmd, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			out.WriteString(w.stmt(node, stdin))
		case *syntax.Word:
			w.text(node)
		default:
			return true
		}
		return false
	})
	return out.String()
}

func (w *walker) list(list *syntax.BinaryCmd, stdin string) string {
	if !isPipe(list) {
		out := w.stmt(list.X, stdin) + w.stmt(list.Y, stdin)
		w.spend(len(out))
		return out
	}
	out := w.subshell(func() string { return w.stmt(list.X, stdin) })
	return w.subshell(func() string { return w.stmt(list.Y, out) })
}

func isPipe(list *syntax.BinaryCmd) bool { return list.Op == syntax.Pipe || list.Op == syntax.PipeAll }

func (w *walker) loop(loop *syntax.WordIter, body []*syntax.Stmt, stdin string) string {
	values := w.fields(loop.Items...)
	// Rounds multiply in nested loops, so they get only a part of the budget.
	if len(values) == 0 || len(values) > maxRounds || w.spent > budget/16 {
		values = []string{unknown}
	}
	var out strings.Builder
	for _, value := range values {
		w.set(loop.Name.Value, value)
		out.WriteString(w.stmts(body, stdin))
	}
	return out.String()
}

func (w *walker) function(decl *syntax.FuncDecl) string {
	if decl.Name == nil {
		return ""
	}
	if forksItself(decl) {
		w.current = decl.Name.Value
		w.flag(Forbidden, reasonForkBomb)
	}
	w.subshell(func() string {
		w.hasArgs = true
		return w.stmt(decl.Body, unknown)
	})
	w.functions[decl.Name.Value] = true
	return ""
}

// forksItself reports whether a function calls itself twice, at least once in
// a new process, and with no arguments that could end the recursion.
func forksItself(decl *syntax.FuncDecl) bool {
	calls, forks := 0, false
	syntax.Walk(decl.Body, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			forks = forks || node.Background
		case *syntax.BinaryCmd:
			forks = forks || isPipe(node)
		case *syntax.CallExpr:
			if slices.Equal(literals(node.Args), []string{decl.Name.Value}) {
				calls++
			}
		}
		return true
	})
	return calls > 1 && forks
}

func (w *walker) assign(assigns []*syntax.Assign) {
	for _, a := range assigns {
		value := w.text(a.Value)
		if a.Array != nil {
			var words []string
			for _, element := range a.Array.Elems {
				words = append(words, w.text(element.Value))
			}
			value = strings.Join(words, " ")
		}
		if a.Name != nil && !a.Naked {
			if a.Append {
				value = w.variable(a.Name.Value) + value
			}
			w.set(a.Name.Value, value)
		}
	}
}

func (w *walker) call(call *syntax.CallExpr, stdin string) string {
	words := w.fields(call.Args...)
	switch {
	case len(words) > 0 && w.functions[words[0]]:
		w.assign(call.Assigns)
		return unknown
	case len(words) > 0 && len(call.Assigns) > 0 && words[0] != "read":
		return w.subshell(func() string {
			w.assign(call.Assigns)
			return w.run(words, stdin)
		})
	}
	w.assign(call.Assigns)
	return w.run(words, stdin)
}

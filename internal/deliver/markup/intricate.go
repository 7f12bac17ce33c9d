package markup

import (
	"bytes"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// The parser's work grows with the square of a paragraph's marks, with a table's rows times its columns, and with
// the lines times the nesting. These limits keep it to a fraction of a second, and far above what ordinary text needs.
const (
	mostMarksSquared = 25_000_000
	mostCells        = 50_000
	deepestNesting   = 100
)

// paragraphs takes no mark for anything but text.
var paragraphs = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 1000)))
})

// parseTree reads a text that would take too long as plain paragraphs.
func parseTree(source []byte) ast.Node {
	if isIntricate(source) {
		return paragraphs().Parse(text.NewReader(source))
	}
	return markdown().Parse(text.NewReader(source))
}

func isIntricate(source []byte) bool {
	marksSquared, cells := 0, 0
	// These are of the paragraph so far.
	marks, columns := 0, 0
	for line := range bytes.Lines(source) {
		if len(bytes.Trim(line, " \t\r\n")) == 0 {
			marks, columns = 0, 0
		}
		before := marks
		marks += countAny(line, "*_~[]`<")
		marksSquared += marks*marks - before*before
		// A row is filled up to its table's width, however short it is.
		columns = max(columns, bytes.Count(line, []byte("|")))
		cells += columns
		opening := line[:len(line)-len(bytes.TrimLeft(line, " \t>-+*.)0123456789"))]
		nesting := bytes.Count(opening, []byte(">")) + len(bytes.Fields(opening))
		if marksSquared > mostMarksSquared || cells > mostCells || nesting > deepestNesting {
			return true
		}
	}
	return false
}

func countAny(line []byte, marks string) (count int) {
	for _, mark := range []byte(marks) {
		count += bytes.Count(line, []byte{mark})
	}
	return count
}

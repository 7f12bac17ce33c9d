package markup

import (
	"bufio"
	"cmp"
	"html"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"
	goldhtml "github.com/yuin/goldmark/renderer/html"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

const (
	// longestLink keeps a link, with all its characters escaped, within one message of any service.
	longestLink = 600
	// deepestIndent and widestColumn keep a small text from growing into a huge one.
	deepestIndent, widestColumn = 24, 60
)

var (
	// Any other kind of address may mean something to a service: <!channel> and tg://user are mentions.
	linkable   = lazy.Regexp(`^(?i:https?://|mailto:)[^\s\pC]+$`)
	itemNumber = lazy.Regexp(`^\s*(\d+[.)])`)
)

// flattener turns a tree of Markdown into lines, since no chat service nests blocks.
type flattener struct {
	source []byte
	lines  []line
	// marked is set once there is anything but paragraphs of bare text.
	marked bool
	// bullet goes before the next line, in place of the indent.
	bullet string
	// escaped is for decoding, and is kept to spare each text a buffer.
	escaped *bufio.Writer
}

// place is where a block's lines go.
type place struct {
	block  block
	indent string
}

func parse(source string) (lines []line, marked bool) {
	f := &flattener{source: []byte(strings.ReplaceAll(source, "\r\n", "\n")), escaped: bufio.NewWriter(nil)}
	f.addBlocks(parseTree(f.source), place{})
	return f.lines, f.marked
}

func (f *flattener) newLine(at place) {
	l := line{block: at.block}
	l.add(cmp.Or(f.bullet, at.indent), style{})
	f.lines, f.bullet = append(f.lines, l), ""
}

func (f *flattener) last() *line { return &f.lines[len(f.lines)-1] }

func (f *flattener) addBlocks(parent ast.Node, at place) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		// The parser notes no blank lines in a quote, or before a table.
		apart := node.HasBlankPreviousLines() || node.Kind() == extast.KindTable ||
			node.Kind() == ast.KindParagraph && parent.Kind() == ast.KindBlockquote
		if apart && node != parent.FirstChild() {
			f.lines = append(f.lines, line{block: at.block})
		}
		f.marked = f.marked || node.Kind() != ast.KindParagraph
		f.addBlock(node, at)
	}
}

func (f *flattener) addBlock(node ast.Node, at place) {
	switch node := node.(type) {
	case *ast.Heading:
		first := len(f.lines)
		f.newLine(at)
		f.addInlines(node, at, style{})
		for i := first; i < len(f.lines); i++ {
			f.lines[i].heading = node.Level
		}
	case *ast.Blockquote:
		f.addBlocks(node, place{quoted, at.indent})
	case *ast.List:
		f.addBlocks(node, at)
	case *ast.ListItem:
		f.addItem(node, at)
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		f.flushBullet(at)
		for i := range node.Lines().Len() {
			segment := node.Lines().At(i)
			f.addFenced(strings.TrimSuffix(string(segment.Value(f.source)), "\n"))
		}
	case *extast.Table:
		f.flushBullet(at)
		f.addTable(node)
	case *ast.ThematicBreak:
		f.newLine(at)
		f.last().add("———", style{})
	default:
		f.newLine(at)
		f.addInlines(node, at, style{})
	}
}

// addItem keeps an item's own number, and a plus sign, since either may be data.
func (f *flattener) addItem(item *ast.ListItem, at place) {
	bullet := "•"
	if number := itemNumber().FindSubmatch(f.source[max(0, item.Pos()):]); number != nil {
		bullet = string(number[1])
	} else if list, ok := item.Parent().(*ast.List); ok && list.Marker == '+' {
		bullet = "+"
	}
	f.bullet = cmp.Or(f.bullet, at.indent) + bullet + " "
	inner := at
	if len(at.indent) < deepestIndent {
		inner.indent += "   "
	}
	f.addBlocks(item, inner)
	f.flushBullet(at)
}

// flushBullet gives a bullet that no text has followed a line of its own.
func (f *flattener) flushBullet(at place) {
	if f.bullet != "" {
		f.newLine(at)
	}
}

func (f *flattener) addFenced(text string) {
	f.lines = append(f.lines, line{block: fenced, spans: []span{{text: text}}})
}

// addTable aligns the cells in a fixed width, since none of the services has tables.
func (f *flattener) addTable(table *extast.Table) {
	var rows [][]string
	widths := make([]int, len(table.Alignments))
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []string
		for cell := row.FirstChild(); cell != nil && len(cells) < len(widths); cell = cell.NextSibling() {
			text := strings.ReplaceAll(f.bareText(cell), `\|`, "|")
			widths[len(cells)] = min(max(widths[len(cells)], ansi.StringWidth(text)), widestColumn)
			cells = append(cells, text)
		}
		rows = append(rows, cells)
	}
	for _, cells := range rows {
		for i, cell := range cells {
			padding := strings.Repeat(" ", max(0, widths[i]-ansi.StringWidth(cell)))
			cells[i] = cell + padding
			if table.Alignments[i] == extast.AlignRight {
				cells[i] = padding + cell
			}
		}
		f.addFenced(strings.TrimRight(strings.Join(cells, "  "), " "))
	}
}

// bareText returns a cell's text without styles. Each link's address follows its label.
func (f *flattener) bareText(cell ast.Node) string {
	inner := &flattener{source: f.source, lines: []line{{}}, escaped: f.escaped}
	inner.addInlines(cell, place{block: fenced}, style{})
	return inner.last().text()
}

func (f *flattener) addInlines(parent ast.Node, at place, s style) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		inner := s
		switch node := node.(type) {
		case *ast.Text:
			f.addText(node, at, s)
			continue
		case *ast.AutoLink:
			f.last().add(string(node.Label(f.source)), s)
			continue
		case *ast.Link:
			f.addLink(node, decode(f.escaped, node.Destination), at, s)
			continue
		case *ast.Image:
			f.addLink(node, decode(f.escaped, node.Destination), at, s)
			continue
		case *ast.CodeSpan:
			inner.code = true
		case *extast.Strikethrough:
			inner.struck = true
		case *ast.Emphasis:
			inner.italic, inner.bold = s.italic || node.Level == 1, s.bold || node.Level > 1
		}
		f.marked = true
		f.addInlines(node, at, inner)
	}
}

func (f *flattener) addText(node *ast.Text, at place, s style) {
	if s.code {
		f.last().add(strings.ReplaceAll(string(node.Value(f.source)), "\n", " "), s)
		return
	}
	// An entity may stand for a line break, which would leave its line's block.
	f.last().add(strings.ReplaceAll(decode(f.escaped, node.Value(f.source)), "\n", " "), s)
	if node.SoftLineBreak() || node.HardLineBreak() {
		f.newLine(at)
	}
}

func (f *flattener) addLink(node ast.Node, address string, at place, s style) {
	f.marked = true
	canLink := at.block != fenced && len(address) <= longestLink && linkable().MatchString(address)
	if canLink {
		s.link = address
	}
	f.addInlines(node, at, s)
	switch shown := strings.Join(strings.Fields(address), " "); {
	case !node.HasChildren():
		f.last().add(shown, s)
	case !canLink && !strings.HasSuffix(f.last().text(), shown):
		f.last().add(" ("+shown+")", s)
	}
}

// decode resolves backslashes and entities, which the library does only on its way to HTML.
func decode(buffer *bufio.Writer, raw []byte) string {
	var escaped strings.Builder
	buffer.Reset(&escaped)
	goldhtml.DefaultWriter.Write(buffer, raw)
	_ = buffer.Flush() // Writing to memory cannot fail.
	return html.UnescapeString(escaped.String())
}

package markup

import (
	"bufio"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"
)

// deepestElement keeps a small text from nesting a page deeper than a browser can lay out.
const deepestElement = 32

// A Token opens an element, closes the innermost open one, or is text. A page builds
// its nodes from tokens, so it never has to parse markup.
type Token struct {
	Open  string `json:"open,omitempty" jsonschema:"The name of an HTML element, such as p, ul or code."`
	Close bool   `json:"close,omitempty"`
	Text  string `json:"text,omitempty"`
	Link  string `json:"link,omitempty" jsonschema:"The web or mail address of an a."`
	Start *int   `json:"start,omitempty" jsonschema:"The first number of an ol."`
	Align string `json:"align,omitempty" jsonschema:"That of a table's cell: left, center or right."`
}

// Tokens reads Markdown. HTML in it stays text, and an image becomes a link, so that showing it loads nothing.
func Tokens(source string) []Token {
	t := &tokenizer{source: []byte(strings.ReplaceAll(source, "\r\n", "\n")), tokens: []Token{}, escaped: bufio.NewWriter(nil)}
	t.addChildren(parseTree(t.source))
	return t.tokens
}

type tokenizer struct {
	source  []byte
	tokens  []Token
	depth   int
	escaped *bufio.Writer
}

func (t *tokenizer) addText(text string) {
	if text != "" {
		t.tokens = append(t.tokens, Token{Text: text})
	}
}

// within puts an element around what fill adds.
func (t *tokenizer) within(element Token, fill func()) {
	if element.Open == "" || t.depth == deepestElement {
		fill()
		return
	}
	t.tokens = append(t.tokens, element)
	t.depth++
	fill()
	t.depth--
	t.tokens = append(t.tokens, Token{Close: true})
}

func (t *tokenizer) addChildren(parent ast.Node) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		t.add(node)
	}
}

func (t *tokenizer) add(node ast.Node) {
	children := func() { t.addChildren(node) }
	switch node := node.(type) {
	case *ast.Text:
		if node.IsRaw() {
			t.addText(string(node.Value(t.source)))
		} else {
			t.addText(decode(t.escaped, node.Value(t.source)))
		}
		if node.SoftLineBreak() || node.HardLineBreak() {
			t.addText("\n")
		}
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		t.within(Token{Open: "pre"}, func() { t.addText(strings.TrimSuffix(string(node.Lines().Value(t.source)), "\n")) })
	case *ast.AutoLink:
		label := string(node.Label(t.source))
		t.within(linkTo(string(node.URL(t.source))), func() { t.addText(label) })
	case *ast.Link:
		t.addLink(node, node.Destination)
	case *ast.Image:
		t.addLink(node, node.Destination)
	default:
		t.within(elementOf(node), children)
	}
}

// addLink shows an address that it does not link to, such as a file's path, after the label.
func (t *tokenizer) addLink(node ast.Node, destination []byte) {
	address := decode(t.escaped, destination)
	link := linkTo(address)
	t.within(link, func() {
		t.addChildren(node)
		switch {
		case !node.HasChildren():
			t.addText(address)
		case link.Open == "":
			t.addText(" (" + address + ")")
		}
	})
}

func linkTo(address string) Token {
	if !linkable().MatchString(address) {
		return Token{}
	}
	return Token{Open: "a", Link: address}
}

// elementOf returns the zero token for a node that needs no element.
func elementOf(node ast.Node) Token {
	switch node := node.(type) {
	case *ast.Paragraph:
		return Token{Open: "p"}
	case *ast.Heading:
		return Token{Open: "h" + strconv.Itoa(node.Level)}
	case *ast.Blockquote:
		return Token{Open: "blockquote"}
	case *ast.ThematicBreak:
		return Token{Open: "hr"}
	case *ast.List:
		if node.IsOrdered() {
			return Token{Open: "ol", Start: &node.Start}
		}
		return Token{Open: "ul"}
	case *ast.ListItem:
		return Token{Open: "li"}
	case *ast.CodeSpan:
		return Token{Open: "code"}
	case *ast.Emphasis:
		if node.Level > 1 {
			return Token{Open: "strong"}
		}
		return Token{Open: "em"}
	case *extast.Strikethrough:
		return Token{Open: "del"}
	case *extast.Table:
		return Token{Open: "table"}
	case *extast.TableHeader, *extast.TableRow:
		return Token{Open: "tr"}
	case *extast.TableCell:
		cell := Token{Open: "td"}
		if node.Parent().Kind() == extast.KindTableHeader {
			cell.Open = "th"
		}
		if node.Alignment != extast.AlignNone {
			cell.Align = node.Alignment.String()
		}
		return cell
	}
	return Token{}
}

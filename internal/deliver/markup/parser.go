package markup

import (
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// markdown is GitHub's dialect without the rules that would hide text: raw HTML, and link
// definitions, for which a log line such as "[ERROR]: timeout" would be taken.
var markdown = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(cautious{parser.NewEmphasisParser()}, 500),
			util.Prioritized(cautious{extension.NewStrikethroughParser()}, 500),
			// This keeps the stars and underscores in a bare address from being read as emphasis.
			util.Prioritized(extension.NewLinkifyParser(), 999),
		),
		parser.WithParagraphTransformers(util.Prioritized(extension.NewTableParagraphTransformer(), 200)),
	)
})

// cautious starts no emphasis at marks that are more likely part of a name or a sum, and would vanish from it.
type cautious struct{ parser.InlineParser }

var (
	// These are __init__, *.log, */5 and a single tilde.
	literalMark = lazy.Regexp(`^(__[a-z0-9_]{1,40}__|\*+[./]|~[^~])`)
	// A single star after one of these is that of 2*3 or logs/*.
	beforeLiteralStar = lazy.Regexp(`[\w/.]`)
)

func (c cautious) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	before := block.PrecendingCharacter()
	rest, _ := block.PeekLine()
	node := c.InlineParser.Parse(parent, block, pc)
	if mark, ok := node.(*parser.Delimiter); ok {
		isStar := mark.Char == '*' && mark.Length == 1
		if literalMark().Match(rest[:min(len(rest), 50)]) || isStar && beforeLiteralStar().MatchString(string(before)) {
			mark.CanOpen = false
		}
	}
	return node
}

package yamlfile

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Format returns a tree's text. It takes the place of the library's encoder, which puts a
// text of many lines on one, with escapes, if it has an emoji or a space at a line's end.
func Format(n *yaml.Node) string {
	var out strings.Builder
	writeBlock(&out, n, "", "")
	return out.String()
}

// writeBlock writes a mapping or a list. Its first line starts with first, and the others with indent.
func writeBlock(out *strings.Builder, n *yaml.Node, first, indent string) {
	if n.Kind == yaml.SequenceNode {
		for _, item := range n.Content {
			if text, ok := inline(item, indent); ok {
				out.WriteString(first + "- " + text + "\n")
			} else {
				writeBlock(out, item, first+"- ", indent+"  ")
			}
			first = indent
		}
		return
	}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0].Value
		if !isWord(key) {
			key = strconv.Quote(key)
		}
		if text, ok := inline(pair[1], indent); ok {
			out.WriteString(first + key + ": " + text + "\n")
		} else {
			out.WriteString(first + key + ":\n")
			writeBlock(out, pair[1], indent+"  ", indent+"  ")
		}
		first = indent
	}
}

// inline returns the text of a value that starts on its key's line.
func inline(n *yaml.Node, indent string) (text string, ok bool) {
	switch {
	case n.Kind == yaml.MappingNode:
		return "{}", len(n.Content) == 0
	case n.Kind == yaml.SequenceNode:
		var words []string
		for _, item := range n.Content {
			if item.Tag != "!!str" || !isWord(item.Value) {
				return "", false
			}
			words = append(words, item.Value)
		}
		return "[" + strings.Join(words, ", ") + "]", true
	case n.Tag != "!!str" || isPlain(n.Value):
		return n.Value, true
	case fitsBlock(n.Value):
		return block(n.Value, indent+"  "), true
	}
	// Go's escapes are all YAML's too.
	return strconv.Quote(n.Value), true
}

var (
	word = lazy.Regexp(`^\w[\w./-]*$`)
	// Most keys and names match this, which saves asking the parser. No truth value and no null starts so.
	surelyPlain = lazy.Regexp(`^[a-eg-mo-su-z]\w*$|^[a-z]\w{5,}$`)
	// Readers of YAML 1.1 take these for truth values, or for numbers in base 60.
	olderValue = lazy.Regexp(`(?i)^(y|n|yes|no|on|off|[\d:]+)$`)
)

func isWord(text string) bool { return word().MatchString(text) && isPlain(text) }

// isPlain reports whether a text reads as itself with no quotes.
func isPlain(text string) bool {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) || olderValue().MatchString(text) {
		return false
	}
	if surelyPlain().MatchString(text) {
		return true
	}
	var doc yaml.Node
	if yaml.Unmarshal([]byte("- "+text), &doc) != nil {
		return false
	}
	read := doc.Content[0].Content[0]
	return read.ShortTag() == "!!str" && read.Value == text
}

// fitsBlock reports whether a text has several lines, which a block keeps with no hint of their indentation.
func fitsBlock(text string) bool {
	const emojiJoiner = '\u200D'
	lines := strings.TrimSuffix(text, "\n")
	return strings.Contains(text, "\n") && lines != "" && lines == strings.TrimLeft(lines, " \t\n") && !strings.HasSuffix(lines, "\n") &&
		!strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) && r != '\n' && r != '\t' && r != emojiJoiner })
}

func block(text, indent string) string {
	text, endsLine := strings.CutSuffix(text, "\n")
	lines := []string{"|-"}
	if endsLine {
		lines[0] = "|"
	}
	for line := range strings.SplitSeq(text, "\n") {
		if line != "" {
			line = indent + line
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

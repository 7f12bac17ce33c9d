// Package yamlfile reads YAML files as people write them, with errors that name the line, and
// writes YAML for people to read.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Parse returns a file's document, or nil if it has only comments.
func Parse(path, text string) (*yaml.Node, error) {
	text = layoutSpace().ReplaceAllStringFunc(text, func(start string) string { return strings.ReplaceAll(start, "\u00A0", " ") })
	var found *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		doc := new(yaml.Node)
		switch err := decoder.Decode(doc); {
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, syntaxError(path, text, err)
		}
		switch top := doc.Content[0]; {
		case IsNull(top):
		case found != nil:
			return nil, fmt.Errorf("%s:%d: a second YAML document starts here: remove the ---", path, doc.Line)
		case top.Kind != yaml.MappingNode:
			return nil, fmt.Errorf(`%s:%d: settings are written as "key: value", with a space after the colon`, path, top.Line)
		default:
			found = doc
		}
	}
}

var (
	// Text copied from a web page has no-break spaces where YAML needs plain ones.
	layoutSpace    = lazy.Regexp(`(?m)^[ \x{A0}-]*([\w.-]+:[ \x{A0}]*)?`)
	yamlErrorStart = lazy.Regexp(`^yaml: (line (\d+): )?`)
	keyOnLine      = lazy.Regexp(`^\s*([\w.-]{1,40}):`)
)

// syntaxError finds the faulty line itself, since the parser names either no line or the start of the
// section. It searches for the shortest prefix of the text that gives the same error.
func syntaxError(path, text string, fault error) error {
	lines := strings.SplitAfter(text, "\n")
	at, _ := slices.BinarySearchFunc(prefixLengths(lines), fault.Error(), func(length int, want string) int {
		var err error
		for decoder := yaml.NewDecoder(strings.NewReader(text[:length])); err == nil; {
			err = decoder.Decode(new(yaml.Node))
		}
		if err.Error() == want {
			return 1
		}
		return -1
	})
	at = min(at, len(lines)-1)
	reason, fix := yamlErrorStart().ReplaceAllString(fault.Error(), ""), "check its indentation, and put a value with special characters in quotes"
	if strings.Contains(reason, "anchor") {
		reason = "a * refers to an unknown anchor" // The parser's own message quotes the value.
	}
	if strings.HasPrefix(strings.TrimLeft(lines[at], " "), "\t") {
		fix = "indent with spaces, not tabs"
	}
	if key := keyOnLine().FindStringSubmatch(lines[at]); key != nil {
		reason += ", at " + key[1]
	}
	return fmt.Errorf("%s:%d: not valid YAML (%s): %s", path, at+1, reason, fix)
}

func prefixLengths(lines []string) []int {
	lengths, total := make([]int, len(lines)), 0
	for i, line := range lines {
		total += len(line)
		lengths[i] = total
	}
	return lengths
}

// IsNull reports whether a node is empty, ~ or null.
func IsNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// Unalias returns what a node stands for.
func Unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// A Pair is one key of a mapping. A merged one came through "<<".
type Pair struct {
	Key, Value *yaml.Node
	Merged     bool
}

// Pairs lists a mapping's own keys, then those that it merges.
func Pairs(mapping *yaml.Node) []Pair {
	var pairs []Pair
	for todo, i := []*yaml.Node{mapping}, 0; i < len(todo); i++ {
		for kv := range slices.Chunk(todo[i].Content, 2) {
			value := Unalias(kv[1])
			if kv[0].ShortTag() != "!!merge" {
				pairs = append(pairs, Pair{kv[0], value, i > 0})
				continue
			}
			for _, other := range append([]*yaml.Node{value}, value.Content...) {
				other = Unalias(other)
				if other.Kind == yaml.MappingNode && !slices.Contains(todo, other) {
					todo = append(todo, other)
				}
				if value.Kind != yaml.SequenceNode {
					break
				}
			}
		}
	}
	return pairs
}

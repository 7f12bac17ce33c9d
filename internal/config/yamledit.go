package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/text/yamlfile"
)

// editYAML returns text with a setting changed, or removed if value is empty.
func editYAML(path, text string, root, target place, value string) (string, error) {
	doc, err := yamlfile.Parse(path, text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	if doc == nil {
		doc = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		// The parser drops comments that belong to no key.
		for line := range strings.Lines(text) {
			if strings.HasPrefix(strings.TrimSpace(line), "#") {
				out.WriteString(strings.TrimSuffix(line, "\n") + "\n")
			}
		}
	}
	top := doc.Content[0]
	keepLayout(top, strings.Split(text, "\n"))
	e := yamlEdit{target: target}
	if value != "" {
		e.value = valueNode(target, value)
	}
	e.replace(root, top)
	if !e.found {
		if value == "" {
			return text, nil
		}
		e.insert(root, top)
	}
	if len(top.Content) == 0 {
		return strings.TrimLeft(doc.HeadComment+"\n"+top.FootComment+"\n"+doc.FootComment+"\n", "\n"), nil
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(doc), encoder.Close()); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	edited := restoreBlankLines(out.String())
	if _, err := yamlfile.Parse(path, edited); err != nil {
		return "", fmt.Errorf("%s: other keys refer to %s through an anchor: edit the file by hand", path, target.key)
	}
	return edited, nil
}

// blankLine stands in for an empty line, which the encoder would drop.
const blankLine = "#\uE000"

func keepLayout(mapping *yaml.Node, lines []string) {
	if mapping.Kind != yaml.MappingNode {
		return
	}
	for kv := range slices.Chunk(mapping.Content, 2) {
		key := kv[0]
		if key.Tag == "!!merge" {
			key.Tag = "" // Otherwise the encoder writes the tag out.
		}
		above := key.Line - 2
		if key.HeadComment != "" {
			above -= strings.Count(key.HeadComment, "\n") + 1
		}
		if above >= 0 && above < len(lines) && strings.TrimSpace(lines[above]) == "" && mapping.Style != yaml.FlowStyle {
			key.HeadComment = strings.TrimSuffix(blankLine+"\n"+key.HeadComment, "\n")
		}
		keepLayout(kv[1], lines)
	}
}

func restoreBlankLines(text string) string {
	var out []string
	for line := range strings.SplitSeq(text, "\n") {
		if strings.TrimSpace(line) != blankLine {
			out = append(out, line)
		} else if len(out) > 0 && out[len(out)-1] != "" {
			out = append(out, "")
		}
	}
	return strings.Join(out, "\n")
}

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

func valueNode(p place, value string) *yaml.Node {
	node := textNode(value)
	switch kind := p.typ.Kind(); {
	case kind == reflect.Slice && !reference().MatchString(value):
		node = &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		items, _ := splitList(value)
		for _, item := range items {
			node.Content = append(node.Content, textNode(item))
		}
	case kind != reflect.String:
		node.Tag = "" // A number needs no quotes.
	}
	return node
}

// A yamlEdit sets one setting in a document, or removes it if value is nil.
type yamlEdit struct {
	target place
	value  *yaml.Node
	found  bool
}

func (e *yamlEdit) isBelow(p place) bool { return strings.HasPrefix(e.target.key, p.key+".") }

// replace changes the setting where it first stands, however it is spelled,
// and removes any repeat.
func (e *yamlEdit) replace(at place, mapping *yaml.Node) {
	for i := 0; i < len(mapping.Content); i += 2 {
		key, old := mapping.Content[i], mapping.Content[i+1]
		p, known := at.find(key.Value)
		if !known {
			continue
		}
		if short, ok := p.shorthand(); ok && old.Kind == yaml.ScalarNode && !yamlfile.IsNull(old) {
			p = short
		}
		switch {
		case e.isBelow(p) && old.Kind == yaml.MappingNode:
			e.replace(p, old)
		case p.key != e.target.key:
		case e.value != nil && !e.found:
			e.value.Anchor, e.value.LineComment = old.Anchor, cmp.Or(old.LineComment, key.LineComment)
			key.LineComment = ""
			*old, e.found = *e.value, true
		default:
			// The removed key's comments may also describe its neighbours, so they move to the next key.
			nextComment := &mapping.FootComment
			if i+2 < len(mapping.Content) {
				nextComment = &mapping.Content[i+2].HeadComment
			}
			*nextComment = strings.Trim(key.HeadComment+"\n"+key.FootComment, "\n") + "\n" + *nextComment
			*nextComment = strings.Trim(*nextComment, "\n")
			mapping.Content, e.found = slices.Delete(mapping.Content, i, i+2), true
			i -= 2
		}
	}
}

// insert adds the setting at the end of its section.
func (e *yamlEdit) insert(at place, mapping *yaml.Node) {
	if len(mapping.Content) == 0 {
		mapping.Style = 0 // An empty {} becomes a block of lines.
	}
	for kv := range slices.Chunk(mapping.Content, 2) {
		if p, known := at.find(kv[0].Value); known && e.isBelow(p) && !strings.Contains(kv[0].Value, ".") {
			makeSection(p, kv[0], kv[1])
			e.insert(p, kv[1])
			return
		}
	}
	name, _, deeper := strings.Cut(strings.TrimPrefix(e.target.key, at.key+"."), ".")
	value := e.value
	if deeper {
		p, _ := at.find(name)
		value = &yaml.Node{Kind: yaml.MappingNode}
		e.insert(p, value)
	}
	mapping.Content = append(mapping.Content, textNode(name), value)
}

// makeSection turns what stands in a section's place into a mapping that
// means the same.
func makeSection(p place, key, node *yaml.Node) {
	if node.Kind == yaml.MappingNode {
		return
	}
	old := *node
	*node = yaml.Node{Kind: yaml.MappingNode}
	switch short, ok := p.shorthand(); {
	case yamlfile.Unalias(&old).Kind == yaml.MappingNode:
		node.Content = []*yaml.Node{{Kind: yaml.ScalarNode, Value: "<<"}, &old}
	case ok && !yamlfile.IsNull(&old):
		node.Content = []*yaml.Node{textNode(short.name), &old}
	default:
		key.LineComment = cmp.Or(key.LineComment, old.LineComment)
	}
}

package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/text/yamlfile"
)

// A yamlReader adds one file's layer to the sources.
type yamlReader struct {
	*sources
	path   string
	origin Origin
	seen   map[string]int // the line of each key
}

// readDocument returns nil for a file that is missing or has only comments.
func readDocument(path string) (*yaml.Node, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	return yamlfile.Parse(path, text)
}

func (s *sources) readYAML(path string, origin Origin) error {
	doc, err := readDocument(path)
	if doc == nil {
		return err
	}
	return yamlReader{s, path, origin, map[string]int{}}.section(s.root, doc.Content[0], false)
}

func (r yamlReader) section(at place, mapping *yaml.Node, merged bool) error {
	for _, kv := range yamlfile.Pairs(mapping) {
		kv.Merged = kv.Merged || merged
		where := lineOf(r.path, kv.Key.Line)
		p, known := at.find(kv.Key.Value)
		short, hasShorthand := place{}, false
		if known {
			short, hasShorthand = p.shorthand()
		}
		var err error
		switch {
		case !known && at.entry != nil && kv.Value.Kind == yaml.MappingNode:
			err = fmt.Errorf("%s: a name in %s may hold only letters, digits, - and _", where, at.key)
		case !known:
			// A key that only holds an anchor is there to be merged elsewhere.
			if kv.Value.Anchor == "" {
				r.warnf("%s: unknown key %s", where, at.unknown(kv.Key.Value))
			}
		case yamlfile.IsNull(kv.Value):
		case p.isSetting():
			err = r.setting(p, kv)
		case kv.Value.Kind == yaml.MappingNode:
			err = r.section(p, kv.Value, kv.Merged)
		// On a later line, a plain value is a "key:value" that lacks its space.
		case hasShorthand && kv.Value.Kind == yaml.ScalarNode && kv.Value.Line <= kv.Key.Line:
			err = r.setting(short, kv)
		default:
			example := strings.TrimPrefix(p.settings(placeholder)[0].key, p.key+".")
			err = fmt.Errorf(`%s: %s is a section: it accepts indented lines such as "%s: value", with a space after the colon`, where, p.key, example)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r yamlReader) setting(p place, kv yamlfile.Pair) error {
	if line, twice := r.seen[p.key]; twice {
		if kv.Merged {
			return nil
		}
		return fmt.Errorf("%s: %s is already set on line %d: remove one of the two", lineOf(r.path, kv.Key.Line), p.key, line)
	}
	r.seen[p.key] = kv.Key.Line
	a, err := r.assignmentOf(p, kv)
	if err != nil {
		return err
	}
	r.assign(a)
	return nil
}

// assignmentOf turns a key's value into the text that the setting's parser takes.
func (r yamlReader) assignmentOf(p place, kv yamlfile.Pair) (assignment, error) {
	a := assignment{place: p, origin: r.origin, where: lineOf(r.path, kv.Key.Line)}

	nested := false
	scalar := func(n *yaml.Node) string {
		n = yamlfile.Unalias(n)
		if yamlfile.IsNull(n) {
			return ""
		}
		nested = nested || n.Kind != yaml.ScalarNode
		return r.expand(n.Value, a.where, &a.refs)
	}
	switch kind := p.typ.Kind(); {
	case p.tag.Get("as") == "records" && kv.Value.Kind != yaml.ScalarNode:
		a.text = toJSON(listItems(kv.Value, func(n *yaml.Node) string { return record(yamlfile.Unalias(n), scalar) }))
	case p.tag.Get("as") == "entries" && kv.Value.Kind != yaml.ScalarNode:
		a.text = toJSON(listEntries(kv.Value, scalar))
	case p.tag.Get("as") == "json" && kv.Value.Kind != yaml.ScalarNode:
		text, err := (&jsonWriter{expand: scalar}).write(kv.Value)
		if err != nil {
			return a, a.refuse(err)
		}
		a.text = string(text)
	case kind == reflect.Slice && kv.Value.Kind != yaml.ScalarNode:
		a.text = toJSON(listItems(kv.Value, scalar))
	case kind == reflect.Map && kv.Value.Kind == yaml.MappingNode:
		pairs := map[string]string{}
		for _, item := range slices.Backward(yamlfile.Pairs(kv.Value)) {
			pairs[item.Key.Value] = scalar(item.Value)
		}
		a.text = toJSON(pairs)
	default:
		a.text = scalar(kv.Value)
	}
	if nested {
		return a, fmt.Errorf("%s: %s has a list or section where it accepts a plain value", a.where, p.key)
	}
	return a, nil
}

// listItems reads a YAML list. "name: weight" means name:weight, with or
// without a dash before it.
func listItems(list *yaml.Node, scalar func(*yaml.Node) string) []string {
	items, nodes := []string{}, list.Content
	if list.Kind == yaml.MappingNode {
		nodes = []*yaml.Node{list}
	}
	for _, node := range nodes {
		if node.Kind == yaml.MappingNode {
			for _, kv := range yamlfile.Pairs(node) {
				items = append(items, scalar(kv.Key)+":"+scalar(kv.Value))
			}
		} else if item := scalar(node); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// listEntries reads a YAML list whose items may be mappings. A lone mapping is a list of one.
func listEntries(list *yaml.Node, scalar func(*yaml.Node) string) []string {
	entries, nodes := []string{}, list.Content
	if list.Kind == yaml.MappingNode {
		nodes = []*yaml.Node{list}
	}
	for _, node := range nodes {
		if entry := record(yamlfile.Unalias(node), scalar); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

// record reads a mapping as "key=value key=value", and any other node as it is.
func record(n *yaml.Node, scalar func(*yaml.Node) string) string {
	if n.Kind != yaml.MappingNode {
		return scalar(n)
	}
	var fields []string
	for _, kv := range yamlfile.Pairs(n) {
		fields = append(fields, kv.Key.Value+"="+scalar(kv.Value))
	}
	return strings.Join(fields, " ")
}

package hermes

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/config"
)

// configFiles is a Hermes home's config.yaml and .env, which share many of
// drover's keys and variables. It tracks what the import has used of them.
type configFiles struct {
	files *config.Files
	// values holds what the files say of drover's settings, by key, and others the rest of config.yaml.
	values map[string]string
	others map[string]*yaml.Node
	// sections holds the top level of config.yaml as it is written.
	sections map[string]yaml.Node
	// expanded holds the keys whose values came through ${VAR}, and so may be secret.
	expanded map[string]bool
	// used lists the variables of .env that the import has read.
	used []string
}

func readConfigFiles(dir string) (*configFiles, error) {
	files, err := config.ReadFiles(dir)
	if err != nil {
		return nil, err
	}
	c := &configFiles{
		files: files, used: slices.Clone(files.Referenced),
		values: map[string]string{}, others: map[string]*yaml.Node{}, expanded: map[string]bool{}, sections: map[string]yaml.Node{},
	}
	text, err := readText(filepath.Join(dir, "config.yaml"))
	if err != nil {
		return nil, err
	}
	// Its syntax was checked above.
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) == nil && len(document.Content) > 0 {
		for pair := range slices.Chunk(document.Content[0].Content, 2) {
			c.sections[strings.ToLower(pair[0].Value)] = *pair[len(pair)-1]
		}
	}
	// In Hermes, config.yaml overrides .env, and drover's own variables mean nothing.
	for key, names := range config.Variables() {
		for _, name := range slices.Backward(names) {
			if !strings.HasPrefix(name, "DROVER_") && files.Variables[name] != "" {
				c.values[key] = c.variable(name)
			}
		}
	}
	for _, entry := range files.Entries {
		if entry.Unknown != nil {
			c.others[entry.Key] = entry.Unknown
		} else if entry.Text != "" {
			c.values[entry.Key], c.expanded[entry.Key] = entry.Text, entry.Expanded
		}
	}
	return c, nil
}

// take returns the first of these settings that is set, and removes them all, so
// that what remains at the end is what nothing has used.
func (c *configFiles) take(keys ...string) (first string) {
	for _, key := range slices.Backward(keys) {
		text := c.values[key]
		if node := c.others[key]; node != nil {
			text = c.expand(node.Value)
			var list []string
			if node.Kind == yaml.SequenceNode && node.Decode(&list) == nil {
				text = strings.Join(list, ",")
			}
		}
		delete(c.values, key)
		delete(c.others, key)
		text = strings.TrimSpace(text)
		if text != "" {
			first = text
		}
	}
	return first
}

// takeNode is take for a key at the top level whose value has a form of its own in Hermes. It returns nil if there is none.
func (c *configFiles) takeNode(key string) *yaml.Node {
	c.take(key)
	if node, ok := c.sections[key]; ok && (len(node.Content) > 0 || node.Value != "") {
		return &node
	}
	return nil
}

// oneOrMore is a list, or its only entry.
type oneOrMore[T any] []T

func (list *oneOrMore[T]) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.SequenceNode {
		return node.Decode((*[]T)(list))
	}
	*list = make([]T, 1)
	return node.Decode(&(*list)[0])
}

// variable returns the first of these that .env sets.
func (c *configFiles) variable(names ...string) string {
	for _, name := range names {
		if text := c.files.Variables[name]; text != "" {
			c.used = append(c.used, name)
			return text
		}
	}
	return ""
}

// expand replaces each ${VAR} in a text from others.
func (c *configFiles) expand(text string) string {
	expanded, used := c.files.Expand(text)
	c.used = append(c.used, used...)
	return expanded
}

// unusedVariables lists those of .env that the import has not read.
func (c *configFiles) unusedVariables() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.files.Variables)), func(name string) bool { return slices.Contains(c.used, name) })
}

package config

import (
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/text/yamlfile"
)

// Files is the config.yaml and .env of a folder, read without judging them: an
// unknown key or a repeated one is no error, and no value is checked.
type Files struct {
	// Entries lists the keys of config.yaml. Of two with the same key, the later one is stronger.
	Entries []FileEntry
	// Variables holds all of .env.
	Variables map[string]string
	// Referenced lists the variables that the files name as ${VAR}.
	Referenced []string
	// Unset has a line for each ${VAR} that had no value.
	Unset []string

	sources *sources
}

// FileEntry is one key of config.yaml.
type FileEntry struct {
	Key string
	// Text is the value of a setting, and Expanded reports that a ${VAR} went into it.
	Text     string
	Expanded bool
	// Unknown is set in place of Text if the key is not a setting, or its value has the wrong shape.
	Unknown *yaml.Node
}

// ReadFiles reads the two files in dir, either of which may be missing.
func ReadFiles(dir string) (*Files, error) {
	s := &sources{root: rootOf[Settings]()}
	if err := s.readDotenv(filepath.Join(dir, dotenvName)); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, configName)
	doc, err := readDocument(path)
	if err != nil {
		return nil, err
	}
	f := &Files{Variables: map[string]string{}, sources: s}
	for name, v := range s.dotenv {
		f.Variables[name] = v.text
	}
	if doc != nil {
		f.addEntries(yamlReader{sources: s, path: path, origin: FromFile}, s.root, doc.Content[0])
	}
	f.Referenced, f.Unset = slices.Clone(s.referenced), slices.Clone(s.warnings)
	return f, nil
}

// addEntries lists the keys that a mapping merges before its own, which override them.
func (f *Files) addEntries(r yamlReader, at place, mapping *yaml.Node) {
	pairs := yamlfile.Pairs(mapping)
	own := len(slices.DeleteFunc(slices.Clone(pairs), func(kv yamlfile.Pair) bool { return kv.Merged }))
	for _, kv := range slices.Concat(pairs[own:], pairs[:own]) {
		if yamlfile.IsNull(kv.Value) {
			continue
		}
		p, known := at.find(kv.Key.Value)
		if known && !p.isSetting() && kv.Value.Kind == yaml.MappingNode {
			f.addEntries(r, p, kv.Value)
			continue
		}
		entry := FileEntry{Key: strings.ToLower(strings.TrimPrefix(at.key+"."+kv.Key.Value, ".")), Unknown: kv.Value}
		if known && p.isSetting() {
			if a, err := r.assignmentOf(p, kv); err == nil {
				entry = FileEntry{Key: p.key, Text: strings.TrimSpace(a.text), Expanded: a.refs != nil}
			}
		}
		f.Entries = append(f.Entries, entry)
	}
}

// Expand replaces each ${VAR} in text, and lists the variables that it used.
func (f *Files) Expand(text string) (expanded string, used []string) {
	expanded = f.sources.expand(text, "", &used)
	return expanded, used
}

// Variables returns the variables of each setting by its key, strongest first.
// It leaves out the sections whose entries users name.
func Variables() map[string][]string {
	variables := map[string][]string{}
	for _, p := range rootOf[Settings]().settings(func(place) []string { return nil }) {
		variables[p.key] = p.variables()
	}
	return variables
}

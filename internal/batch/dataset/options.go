package dataset

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/batch/score"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/internal/text/template"
)

// Options say how a file's rows are read. The zero value reads them as they are.
type Options struct {
	// Fields gives one of our fields the path of the row's own, such as question.stem.
	// Several paths, with commas, make a list.
	Fields map[string]string
	// Template makes the prompt. It names fields as {a.b}.
	Template string
	// TargetAs says what a number means as the target of a row with choices.
	TargetAs Reading
	// Scorer and Rubric are for the rows that have none.
	Scorer score.Match
	Rubric string
	// Reward names the one of a Harbor task's rewards that is its score.
	Reward string
}

// Reading is what a number means as the target of a row with choices.
type Reading string

// The readings.
const (
	AsText     Reading = "text"
	IndexFrom0 Reading = "index0"
	IndexFrom1 Reading = "index1"
)

const metadataPrefix = "metadata."

// ParseFields reads pairs of the form NAME=PATH.
func ParseFields(pairs []string) (map[string]string, error) {
	ours := slices.Clone(knownFields)
	for _, f := range formats {
		ours = slices.Concat(ours, f.needs, f.takes)
	}
	fields := map[string]string{}
	for _, pair := range pairs {
		name, path, _ := strings.Cut(pair, "=")
		name, path = canonical(name), strings.TrimSpace(path)
		switch {
		case path == "":
			return nil, fmt.Errorf("--field %.80q names no field of the dataset: write it as --field prompt=question", pair)
		case !slices.Contains(ours, name) && !strings.HasPrefix(name, metadataPrefix):
			return nil, fmt.Errorf("--field sets %.80q, which is not one of drover's fields: %s", name, suggest.Choices(name, knownFields))
		case fields[name] != "":
			return nil, fmt.Errorf("--field sets %s twice: drop one", name)
		}
		fields[name] = path
	}
	return fields, nil
}

// sources returns the canonical names of the fields that these paths start at.
func sources(paths ...string) (names []string) {
	for path := range strings.SplitSeq(strings.Join(paths, ","), ",") {
		top, _, _ := strings.Cut(path, ".")
		names = append(names, canonical(top), canonical(path))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func (o Options) templateSources() []string { return sources(o.templatePaths()...) }

func (o Options) templatePaths() (paths []string) {
	for _, path := range template.Paths(o.Template) {
		paths = append(paths, canonical(path))
	}
	return paths
}

// withFields returns the record with our fields set from its own.
func (o Options) withFields(written record) (record, error) {
	mapped := maps.Clone(written)
	for _, name := range slices.Sorted(maps.Keys(o.Fields)) {
		var values []json.RawMessage
		for path := range strings.SplitSeq(o.Fields[name], ",") {
			value := written.at(path)
			// Rows may differ in the other fields, but without one of these the score would be of something else.
			if value == nil && slices.Contains([]string{"prompt", "input", "target", "choices", "check", "id"}, name) {
				return nil, written.missing(path, "--field "+name)
			}
			values = append(values, value)
		}
		mapped[name] = values[0]
		if len(values) > 1 {
			mapped[name], _ = json.Marshal(values) // Each is valid JSON, or nil.
		}
	}
	return mapped, nil
}

// render fills the template in.
func (o Options) render(r record, choices []string) (prompt string, err error) {
	prompt = template.Fill(o.Template, func(path string) string {
		if canonical(path) == "choices" && choices != nil {
			return lettered(choices)
		}
		value := r.at(path)
		if value == nil {
			err = cmp.Or(err, fmt.Errorf("%w, or write {{%s}} for the text {%[2]s}", r.missing(path, "--template"), path))
		}
		return template.Text(value)
	})
	return prompt, err
}

func (r record) missing(path, flag string) error {
	return fmt.Errorf("the row has no field %.80q, only %.200q: correct %s", path, slices.Sorted(maps.Keys(r)), flag)
}

// at returns the value at a path, or nil.
func (r record) at(path string) json.RawMessage {
	// A table's column may have a dot in its name.
	if value := r[canonical(path)]; value != nil {
		return value
	}
	steps := strings.Split(strings.TrimSpace(path), ".")
	return template.Descend(r[canonical(steps[0])], steps[1:])
}

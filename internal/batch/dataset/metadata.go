package dataset

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/internal/text/template"
)

// maxLabelBytes keeps a long field that nothing uses out of every line of the results.
const maxLabelBytes = 1 << 10

var (
	// keyName matches the name of a field that may hold a test or a target, and taskName that of one with part of the task.
	keyName  = lazy.Regexp(`(?:^|_)(?:tests?|targets?|answers?|expected|asserts?|assertions?|gold|ideal|references?|truth|correct|aliases)(?:_|$)|^(?:label|outputs?|plus_input|base_input)$`)
	taskName = lazy.Regexp(`^(?:input|question|problem|context|passage|paragraph|article|instructions?|system|system_prompt|options|starter_code)$`)
	// firstOption matches the name of the first of several fields that each hold a choice.
	firstOption = lazy.Regexp(`^(?:a|(?:option|choice|opt?)_?[a1])$`)
)

// keepRest makes metadata of the fields that the format has not used, and warns of those that may bear on the score.
func (f *fieldReader) keepRest(row *Row, format format) {
	row.Metadata = map[string]json.RawMessage{}
	mapped := sources(f.Fields["prompt"], f.Fields["input"], f.Fields["target"], f.Fields["choices"])
	placed := slices.Concat(f.templateSources(), sources(slices.Collect(maps.Values(f.Fields))...))
	for _, name := range slices.Sorted(maps.Keys(f.record)) {
		// A row with both prompt and input has used only one of them.
		isUsed := format.uses(name) && name != "input" || slices.Contains(f.taken, name) || slices.Contains(mapped, name)
		if name == "" || isUsed {
			continue
		}
		if len(f.record[name]) <= maxLabelBytes {
			row.Metadata[strings.TrimPrefix(name, metadataPrefix)] = f.record[name]
		}
		if !slices.Contains(placed, name) && !strings.HasPrefix(name, metadataPrefix) {
			row.Unused = append(row.Unused, name)
			f.noteUnused(row, name)
		}
	}
	f.unquote("metadata")
	var own map[string]json.RawMessage
	if f.record["metadata"] != nil && json.Unmarshal(f.record["metadata"], &own) != nil {
		row.Metadata["metadata"] = f.record["metadata"]
	}
	maps.Copy(row.Metadata, own)
}

func (f *fieldReader) noteUnused(row *Row, name string) {
	holdsNothing := string(f.record[name]) == "[]" || string(f.record[name]) == "{}"
	switch nearest, likely := suggest.Nearest(name, knownFields); {
	case holdsNothing:
	case firstOption().MatchString(name) && row.Choices == nil && !strings.Contains(row.Prompt, template.Text(f.record[name])):
		f.note(fmt.Sprintf("the field %q is not sent to the model: if it is a choice, list them all with --field choices=%[1]s,…", name))
	case taskName().MatchString(name):
		if !strings.Contains(row.Prompt, strings.TrimSpace(template.Text(f.record[name]))) {
			f.note(fmt.Sprintf("the field %q is not sent to the model: if it is part of the task, place it with --template", name))
		}
	case keyName().MatchString(name) && row.Scored():
		f.note(fmt.Sprintf("the field %.80q may hold a test or a target, and no score uses it: if one should, see --field", name))
	case likely && f.record[nearest] == nil && len(nearest) > 4 && row.Format == "":
		f.note(fmt.Sprintf("the field %.80q is not used: did you mean %s?", name, nearest))
	}
}

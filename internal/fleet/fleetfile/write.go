package fleetfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/text/yamlfile"
	"github.com/drover-fleet/drover/queue"
)

// Write returns a file's text, with every section, and an empty line between entries.
func Write(file File) string {
	var sections []string
	for _, section := range fields.Of(&file) {
		var entries []string
		for _, entry := range section.Value.Seq2() {
			entries = append(entries, Entry(entry.Interface()))
		}
		if len(entries) == 0 {
			sections = append(sections, section.Name+": []\n")
		} else {
			sections = append(sections, section.Name+":\n"+strings.Join(entries, "\n"))
		}
	}
	return strings.Join(sections, "\n")
}

// Entry returns the text of one entry of a section. Two that mean the same have the same text.
func Entry(entry any) string {
	return yamlfile.Format(&yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{nodeOf(reflect.ValueOf(entry))}})
}

func text(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

func nodeOf(value reflect.Value) *yaml.Node {
	value = reflect.Indirect(value)
	switch known := value.Interface().(type) {
	case queue.Duration:
		return text(formatDuration(time.Duration(known)))
	case SkillFile:
		if !known.Executable && known.Base64 == nil {
			return text(known.Text)
		}
	case json.Marshaler, []byte:
		return viaJSON(known)
	}
	n := &yaml.Node{Kind: yaml.MappingNode}
	switch value.Kind() {
	case reflect.Struct:
		addressable := reflect.New(value.Type())
		addressable.Elem().Set(value)
		set := fields.Of(addressable.Interface()).Set()
		if at := slices.Index(set.Names(), "name"); at > 0 {
			set = slices.Concat(set[at:at+1], set[:at], set[at+1:])
		}
		for _, field := range set {
			n.Content = append(n.Content, text(field.Name), nodeOf(field.Value))
		}
	case reflect.Map:
		for _, key := range slices.SortedFunc(value.Seq(), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }) {
			n.Content = append(n.Content, text(key.String()), nodeOf(value.MapIndex(key)))
		}
	case reflect.Slice:
		n.Kind = yaml.SequenceNode
		for _, item := range value.Seq2() {
			n.Content = append(n.Content, nodeOf(item))
		}
	default:
		return viaJSON(value.Interface())
	}
	return n
}

func viaJSON(value any) *yaml.Node {
	data, err := json.Marshal(value)
	if err != nil {
		return text(fmt.Sprint(value)) // Whatever has been stored or read has a form in JSON.
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return nextNode(decoder)
}

// nextNode reads a value of valid JSON, and keeps the order of its keys.
func nextNode(decoder *json.Decoder) *yaml.Node {
	token, _ := decoder.Token()
	switch token := token.(type) {
	case string:
		return text(token)
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	case json.Delim:
		n := &yaml.Node{Kind: yaml.MappingNode}
		if token == '[' {
			n.Kind = yaml.SequenceNode
		}
		for decoder.More() {
			n.Content = append(n.Content, nextNode(decoder))
		}
		_, _ = decoder.Token()
		return n
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
}

// JSON returns a file's text as JSON, which Read takes too.
func JSON(content string) (json.RawMessage, error) {
	const name = "the export"
	doc, err := yamlfile.Parse(name, content)
	if doc == nil {
		return nil, err
	}
	var out bytes.Buffer
	err = (&reader{Source: Source{name: name}}).json(&out, doc.Content[0], 0)
	return out.Bytes(), err
}

// formatDuration leaves out the units that are zero, as in 2h0m0s.
func formatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/text/yamlfile"
)

// JSONObject is the text of a JSON object. A file may also give it as a YAML mapping.
type JSONObject string

// UnmarshalText checks the text, and drops its white space.
func (o *JSONObject) UnmarshalText(text []byte) error {
	var compact bytes.Buffer
	if json.Compact(&compact, text) != nil || !bytes.HasPrefix(compact.Bytes(), []byte("{")) {
		return errors.New(`a JSON object, such as {"top_k": 20}`)
	}
	*o = JSONObject(compact.String())
	return nil
}

// maxJSONNodes stops an alias that refers to itself, or that multiplies a file's size.
const maxJSONNodes = 10_000

// A jsonWriter turns YAML into JSON. Keys keep their letter case, and values their types.
type jsonWriter struct {
	// expand replaces the variables in a string.
	expand func(*yaml.Node) string
	nodes  int
}

func (w *jsonWriter) write(n *yaml.Node) (json.RawMessage, error) {
	w.nodes++
	if w.nodes > maxJSONNodes {
		return nil, errors.New("an object of at most 10,000 values, with no alias to itself")
	}
	var err error
	n = yamlfile.Unalias(n)
	switch {
	case n.Kind == yaml.MappingNode:
		fields := map[string]json.RawMessage{}
		for _, kv := range slices.Backward(yamlfile.Pairs(n)) {
			fields[kv.Key.Value], err = w.write(kv.Value)
			if err != nil {
				return nil, err
			}
		}
		return json.Marshal(fields)
	case n.Kind == yaml.SequenceNode:
		items := make([]json.RawMessage, len(n.Content))
		for i, item := range n.Content {
			items[i], err = w.write(item)
			if err != nil {
				return nil, err
			}
		}
		return json.Marshal(items)
	case n.ShortTag() == "!!str", n.ShortTag() == "!!timestamp":
		return json.Marshal(w.expand(n))
	}
	var value any
	if err := n.Decode(&value); err != nil {
		return nil, errors.New("values that JSON can hold")
	}
	return json.Marshal(value)
}

package fleetfile

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/text/duration"
	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/plainjson"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/internal/text/template"
	"github.com/drover-fleet/drover/internal/text/textfile"
	"github.com/drover-fleet/drover/internal/text/yamlfile"
	"github.com/drover-fleet/drover/queue"
)

// These stop an alias that refers to itself, or that multiplies a file's size.
const (
	maxDepth     = 100
	bytesPerNode = 64
	maxExpanded  = 2 * MaxBytes
)

// Text returns a file's text, in whatever encoding it was saved.
func Text(name string, data []byte) (string, error) {
	text := textfile.Clean(data)
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) {
			return "", fmt.Errorf("%s:%d: this is not valid text: save the file as UTF-8", name, number)
		}
	}
	return text, nil
}

// Read takes YAML or JSON, and checks what each field can tell by itself. An error starts with NAME:LINE.
func Read(name, content string) (file File, source Source, err error) {
	if len(content) > MaxBytes {
		return file, source, fmt.Errorf("%s is over %d MB: split it", name, MaxBytes>>20)
	}
	text, err := Text(name, []byte(content))
	if err != nil {
		return file, source, err
	}
	doc, err := yamlfile.Parse(name, requoteJSON(text))
	if err != nil {
		return file, source, err
	}
	if doc == nil {
		return file, source, fmt.Errorf("%s:1: the file is empty: 'drover export' writes one to start from", name)
	}
	r := &reader{Source: Source{name, map[string]int{}}}
	err = r.structure(doc.Content[0], &file, "", 0)
	return file, r.Source, err
}

var jsonString = lazy.Regexp(`"(?:[^"\\]|\\.)*"`)

// requoteJSON makes YAML of a text that is JSON, line for line. YAML lacks some of JSON's escapes, and needs others.
func requoteJSON(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return jsonString().ReplaceAllStringFunc(text, func(quoted string) string { return strconv.Quote(template.Text([]byte(quoted))) })
}

type reader struct {
	Source
	expanded int
}

func (r *reader) errorf(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", r.name, n.Line, fmt.Errorf(format, args...))
}

// visit returns what a node stands for, while the file stays within its limits.
func (r *reader) visit(n *yaml.Node, depth int) (*yaml.Node, error) {
	value := yamlfile.Unalias(n)
	r.expanded += bytesPerNode + len(value.Value)
	if depth > maxDepth || r.expanded > maxExpanded {
		return nil, r.errorf(n, "the file is too large or too deep with its aliases written out: use fewer, and none that refers to itself")
	}
	return value, nil
}

// pairs lists a mapping's keys, each once. same gives the form in which two keys are one.
func (r *reader) pairs(n *yaml.Node, same func(string) string) (unique []yamlfile.Pair, err error) {
	seen := map[string]int{}
	for _, pair := range yamlfile.Pairs(n) {
		key := same(pair.Key.Value)
		switch line, twice := seen[key]; {
		case pair.Key.Kind != yaml.ScalarNode:
			return nil, r.errorf(pair.Key, "a key must be plain text: put a value with braces in quotes")
		case !twice:
			seen[key], unique = pair.Key.Line, append(unique, pair)
		case !pair.Merged:
			return nil, r.errorf(pair.Key, "%.80s is already set on line %d: remove one of the two, or start a new entry with a dash", pair.Key.Value, line)
		}
	}
	return unique, nil
}

func asWritten(key string) string { return key }

// structure fills the struct that into points to. A key may also be written as its flag is.
func (r *reader) structure(n *yaml.Node, into any, path string, depth int) error {
	all := fields.Of(into)
	nameOf := func(key string) string {
		key = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "-", "_")
		if field, known := all.Get(key); known {
			return field.Name
		}
		return key
	}
	pairs, err := r.pairs(n, nameOf)
	if err != nil {
		return err
	}
	for _, pair := range pairs {
		field, known := all.Get(nameOf(pair.Key.Value))
		switch {
		case !known && path == "" && pair.Value.Anchor != "" && !isMisspelt(nameOf(pair.Key.Value), all.Names()):
			continue // It is there to be merged elsewhere.
		case !known:
			return r.errorf(pair.Key, "unknown key %.80q: %s", pair.Key.Value, suggest.Choices(nameOf(pair.Key.Value), slices.Sorted(slices.Values(all.Names()))))
		}
		at := strings.TrimPrefix(path+"."+field.Name, ".")
		r.lines[at] = pair.Key.Line
		if err := r.value(pair.Value, field.Value, field.Name, at, depth+1); err != nil {
			return err
		}
		if err := checkField(field, pair.Value); err != nil {
			return r.errorf(pair.Key, "%w", err)
		}
	}
	return nil
}

func checkField(field fields.Field, written *yaml.Node) error {
	if len(field.Words()) > 0 {
		field.Value.SetString(strings.ToLower(field.Value.String()))
	}
	if field.RefusesZero() && !field.IsSet() && !yamlfile.IsNull(written) {
		return fmt.Errorf("%s is %.40s: give an amount above zero, or leave it out", field.Name, written.Value)
	}
	return fields.List{field}.Check()
}

func isMisspelt(name string, known []string) bool {
	return slices.ContainsFunc(known, func(other string) bool { return name+"s" == other || name == other+"s" })
}

// value sets into. name is what errors call it.
func (r *reader) value(n *yaml.Node, into reflect.Value, name, path string, depth int) (err error) {
	n, err = r.visit(n, depth)
	if err != nil {
		return err
	}
	if _, anyJSON := into.Interface().(json.RawMessage); yamlfile.IsNull(n) && !anyJSON {
		// A section whose entries are all commented out must not have --prune remove everything.
		if isSection := !strings.Contains(path, "."); into.Kind() == reflect.Slice && !isSection {
			into.Set(reflect.MakeSlice(into.Type(), 0, 0))
		}
		return nil
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	isScalar := n.Kind == yaml.ScalarNode
	switch target := into.Addr().Interface().(type) {
	case *queue.Duration:
		length, err := duration.Parse(n.Value)
		*target = queue.Duration(length)
		return r.explain(n, name, err)
	case *[]byte:
		*target, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(n.Value), ""))
		if !isScalar {
			err = errors.New("it must be text")
		}
		return r.explain(n, name, err)
	case *SkillFile:
		if isScalar {
			target.Text = n.Value
			return nil
		}
	case json.Unmarshaler:
		var data bytes.Buffer
		if err := r.json(&data, n, depth); err != nil {
			return err
		}
		return r.explain(n, name, target.UnmarshalJSON(data.Bytes()))
	}
	switch kind := into.Kind(); {
	case kind == reflect.Struct && n.Kind == yaml.MappingNode:
		return r.structure(n, into.Addr().Interface(), path, depth)
	case kind == reflect.Map && n.Kind == yaml.MappingNode:
		return r.mapping(n, into, path, depth)
	case kind == reflect.Slice && n.Kind == yaml.SequenceNode:
		return r.list(n.Content, into, name, path, depth)
	case kind == reflect.Slice && isScalar && into.Type().Elem().Kind() == reflect.String:
		return r.list([]*yaml.Node{n}, into, name, path, depth)
	case kind == reflect.String && isScalar:
		into.SetString(n.Value)
		return nil
	case isScalar && setScalar(into, strings.ToLower(strings.TrimSpace(n.Value))):
		return nil
	}
	return r.errorf(n, "%s must be %s", name, describe(into.Kind()))
}

func (r *reader) explain(n *yaml.Node, name string, err error) error {
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
		return r.errorf(n, "%s must be a list of names, each a text", name)
	} else if err != nil {
		return r.errorf(n, "%s is not valid: %w", name, err)
	}
	return nil
}

// setScalar reads numbers in base 10, though YAML takes 010 for 8.
func setScalar(into reflect.Value, text string) bool {
	switch {
	case into.Kind() == reflect.Bool:
		into.SetBool(slices.Contains([]string{"true", "yes", "on"}, text))
		return into.Bool() || slices.Contains([]string{"false", "no", "off"}, text)
	case into.CanInt():
		number, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		into.SetInt(number)
		return err == nil
	case into.CanFloat():
		number, err := strconv.ParseFloat(text, 64)
		into.SetFloat(number)
		return err == nil && !strings.Contains(text, "n") // JSON has neither NaN nor Inf.
	}
	return false
}

func describe(kind reflect.Kind) string {
	switch kind {
	case reflect.String:
		return "text: put it in quotes if it starts with a brace or a bracket"
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number, such as 0.5"
	case reflect.Slice:
		return "a list, with a dash before each entry"
	case reflect.Struct, reflect.Map:
		return `lines such as "key: value", with a space after the colon`
	}
	return "a whole number"
}

func (r *reader) list(items []*yaml.Node, into reflect.Value, name, path string, depth int) error {
	if _, anyJSON := into.Interface().([]json.RawMessage); !anyJSON {
		items = slices.DeleteFunc(slices.Clone(items), yamlfile.IsNull)
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		at := path + "." + strconv.Itoa(i)
		r.lines[at] = item.Line
		if err := r.value(item, into.Index(i), "each entry of "+name, at, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) mapping(n *yaml.Node, into reflect.Value, path string, depth int) error {
	pairs, err := r.pairs(n, asWritten)
	into.Set(reflect.MakeMap(into.Type()))
	for _, pair := range pairs {
		item := reflect.New(into.Type().Elem()).Elem()
		if err := r.value(pair.Value, item, pair.Key.Value, path+"."+pair.Key.Value, depth+1); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(pair.Key.Value), item)
	}
	return err
}

// json writes a node as JSON. Keys keep their order, which in a schema is that of the model's answer.
func (r *reader) json(out *bytes.Buffer, n *yaml.Node, depth int) (err error) {
	n, err = r.visit(n, depth)
	if err != nil {
		return err
	}
	if n.Kind == yaml.ScalarNode {
		out.Write(scalarJSON(n))
		return nil
	}
	brackets, pairs := "[]", []yamlfile.Pair{}
	if n.Kind == yaml.MappingNode {
		brackets = "{}"
		pairs, err = r.pairs(n, asWritten)
	} else {
		for _, item := range n.Content {
			pairs = append(pairs, yamlfile.Pair{Value: item})
		}
	}
	out.WriteByte(brackets[0])
	for i, pair := range pairs {
		if i > 0 {
			out.WriteByte(',')
		}
		if pair.Key != nil {
			out.Write(append(quote(pair.Key.Value), ':'))
		}
		if err := r.json(out, pair.Value, depth+1); err != nil {
			return err
		}
	}
	out.WriteByte(brackets[1])
	return err
}

func scalarJSON(n *yaml.Node) []byte {
	switch tag := n.ShortTag(); {
	case tag == "!!null":
		return []byte("null")
	case tag == "!!str":
		return quote(n.Value)
	case json.Valid([]byte(strings.ToLower(n.Value))):
		return []byte(strings.ToLower(n.Value))
	case tag == "!!float" && json.Valid([]byte("0"+n.Value)):
		return []byte("0" + n.Value)
	}
	return quote(n.Value)
}

func quote(text string) []byte {
	data, _ := plainjson.Marshal(text) // A string can always be encoded.
	return data
}

package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/plainjson"
	"github.com/drover-fleet/drover/internal/text/template"
)

const maxFilterDepth = 10

// Filter is a field with one test, or one group of other filters.
type Filter struct {
	// Field is a path in the payload, or event, or headers.NAME.
	Field     string            `json:"field,omitempty"`
	Exists    *bool             `json:"exists,omitempty"`
	Missing   *bool             `json:"missing,omitempty"`
	Equals    json.RawMessage   `json:"equals,omitempty"`
	NotEquals json.RawMessage   `json:"not_equals,omitempty"`
	Contains  json.RawMessage   `json:"contains,omitempty"`
	In        []json.RawMessage `json:"in,omitempty"`
	Regex     string            `json:"regex,omitempty"`

	All []Filter `json:"all,omitempty"`
	Any []Filter `json:"any,omitempty"`
	Not *Filter  `json:"not,omitempty"`
}

var shortFilter = lazy.Regexp(`(?s)^([^=!~]+)(=|!=|~)(.*)$`)

// ParseFilter reads FIELD=VALUE, FIELD!=VALUE, FIELD~REGEX, or a filter's JSON.
func ParseFilter(text string) (f Filter, err error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "{") {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&f); err != nil {
			return f, err
		}
		if decoder.More() {
			return f, errors.New("more follows its JSON: give each filter by itself")
		}
		return f, f.Check()
	}
	part := shortFilter().FindStringSubmatch(text)
	if part == nil {
		return f, errors.New("write it as FIELD=VALUE, FIELD!=VALUE, FIELD~REGEX or JSON")
	}
	f.Field = strings.TrimSpace(part[1])
	value := strings.TrimSpace(part[3])
	switch part[2] {
	case "=":
		f.Equals = quoted(strings.TrimSpace(strings.TrimPrefix(value, "=")))
	case "!=":
		f.NotEquals = quoted(value)
	default:
		f.Regex = value
	}
	return f, f.Check()
}

func quoted(text string) json.RawMessage {
	data, _ := plainjson.Marshal(text) // A string can always be encoded.
	return data
}

// Check says what is wrong with the filter.
func (f Filter) Check() error { return f.check(1) }

func (f Filter) check(depth int) error {
	tests := slices.DeleteFunc(fields.Of(&f).Set().Names(), func(name string) bool { return name == "field" })
	inner := slices.Concat(f.All, f.Any)
	if f.Not != nil {
		inner = append(inner, *f.Not)
	}
	switch {
	case len(tests) == 0:
		return errors.New("it has no test: give it one of exists, missing, equals, not_equals, contains, in, regex, all, any and not")
	case len(tests) > 1:
		return fmt.Errorf("it has both %s and %s: make two filters of it", tests[0], tests[1])
	case len(inner) == 0 && strings.TrimSpace(f.Field) == "":
		return fmt.Errorf("%s needs a field, such as issue.user.login", tests[0])
	case len(inner) > 0 && f.Field != "":
		return fmt.Errorf("%s takes no field: give that to the filters in it", tests[0])
	case depth > maxFilterDepth:
		return fmt.Errorf("its groups are over %d deep: use fewer", maxFilterDepth)
	}
	_, err := regexp.Compile(f.Regex)
	for _, filter := range inner {
		err = cmp.Or(err, filter.check(depth+1))
	}
	return err
}

// matches is false for a filter that cannot be understood, such as one with a later version's test.
func (f Filter) matches(d Delivery) bool { return f.Check() == nil && f.holds(d) }

func (f Filter) holds(d Delivery) bool {
	switch {
	case len(f.All) > 0:
		return !slices.ContainsFunc(f.All, func(inner Filter) bool { return !inner.holds(d) })
	case len(f.Any) > 0:
		return slices.ContainsFunc(f.Any, func(inner Filter) bool { return inner.holds(d) })
	case f.Not != nil:
		return !f.Not.holds(d)
	}
	value := d.field(f.Field)
	switch {
	case f.Exists != nil:
		return *f.Exists == (value != nil)
	case f.Missing != nil:
		return *f.Missing == (value == nil)
	case value == nil:
		return f.NotEquals != nil
	case f.Equals != nil:
		return equal(value, f.Equals)
	case f.NotEquals != nil:
		return !equal(value, f.NotEquals)
	case f.Contains != nil:
		return contains(value, f.Contains)
	case len(f.In) > 0:
		return includes(f.In, value)
	}
	found, _ := regexp.MatchString(f.Regex, template.Text(value)) // Check has compiled it.
	return found
}

// field returns what a filter's field stands for, or nil.
func (d Delivery) field(path string) json.RawMessage {
	switch first, rest, _ := strings.Cut(template.Dotted(strings.TrimSpace(path)), "."); {
	case (first == "event" || first == "event_type") && rest == "" && d.Event != "":
		return quoted(d.Event)
	case first == "headers" && len(d.header.Values(rest)) > 0:
		return quoted(d.header.Get(rest))
	case first == "payload" && d.top["payload"] == nil:
		return d.at(rest)
	}
	return d.at(path)
}

// equal compares a text with a number or a truth value by how they are written, since a flag cannot tell them apart.
func equal(a, b json.RawMessage) bool {
	var left, right any
	if json.Unmarshal(a, &left) != nil || json.Unmarshal(b, &right) != nil {
		return false
	}
	if left == nil || right == nil || isNested(a) || isNested(b) {
		return reflect.DeepEqual(left, right)
	}
	// Ids may have more digits than a float keeps.
	return template.Text(a) == template.Text(b) || left == right && bytes.ContainsAny(slices.Concat(a, b), ".eE")
}

func includes(items []json.RawMessage, value json.RawMessage) bool {
	return slices.ContainsFunc(items, func(item json.RawMessage) bool { return equal(item, value) })
}

// contains looks for an item of a list, a key of an object, or a part of a text.
func contains(whole, part json.RawMessage) bool {
	var items []json.RawMessage
	if json.Unmarshal(whole, &items) == nil {
		return includes(items, part)
	}
	var object map[string]json.RawMessage
	if json.Unmarshal(whole, &object) == nil {
		return object[template.Text(part)] != nil
	}
	return strings.Contains(template.Text(whole), template.Text(part))
}

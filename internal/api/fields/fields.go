// Package fields treats a struct as a list of named fields, so that merging,
// patching, comparing and checking need no code for each field.
//
// A field's name is its name in JSON. An embedded struct adds its fields to the
// list. These tags say what a field accepts, and Check enforces them:
//
//	oneof     the words that a string may be, with commas
//	min, max  the bounds of a number, or of a string's length in bytes
//
// Check also asks each value that has a Check method of its own.
//
// The tag zero:"refused" marks a limit for which zero means none. Users may not
// give zero, which would read as the strictest limit: they leave the field out.
package fields

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/text/suggest"
)

// Field is one field of a struct. Its Value can be set.
type Field struct {
	Name  string
	Tag   reflect.StructTag
	Value reflect.Value
}

// List holds the fields of one struct, in the order of their declaration.
type List []Field

// Of lists the fields of the struct that pointer points to.
func Of(pointer any) (list List) {
	value := reflect.ValueOf(pointer).Elem()
	for _, field := range reflect.VisibleFields(value.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			list = append(list, Field{name, field.Tag, value.FieldByIndex(field.Index)})
		}
	}
	return list
}

// Get returns the field of that name, or with that alias.
func (l List) Get(name string) (Field, bool) {
	at := slices.IndexFunc(l, func(f Field) bool { return f.Name == name || name != "" && f.Alias() == name })
	if at < 0 {
		return Field{}, false
	}
	return l[at], true
}

// Alias returns the name of the field's flag, if that is not the field's own. A request may use either.
func (f Field) Alias() string { return f.Tag.Get("flag") }

// Names returns the name of each field.
func (l List) Names() []string {
	names := make([]string, len(l))
	for i, f := range l {
		names[i] = f.Name
	}
	return names
}

// Set returns the fields that have a value.
func (l List) Set() List {
	return slices.DeleteFunc(slices.Clone(l), func(f Field) bool { return !f.IsSet() })
}

// IsSet reports whether the field has a value. An empty list is none, and a
// pointer to zero is one.
func (f Field) IsSet() bool { return isSet(f.Value) }

func isSet(value reflect.Value) bool {
	return !value.IsZero() && (value.Kind() != reflect.Slice || value.Len() > 0)
}

// String returns the value as a user would write it, or "" if there is none.
func (f Field) String() string {
	if !f.IsSet() {
		return ""
	}
	if value := reflect.Indirect(f.Value); value.Kind() == reflect.String && value.Len() > 0 {
		return value.String()
	}
	return string(f.json())
}

func (f Field) json() []byte {
	data, _ := json.Marshal(f.Value.Interface()) // A field with a name in JSON has a form in it.
	return data
}

// RefusesZero reports whether users must leave the field out instead of giving zero.
func (f Field) RefusesZero() bool { return f.Tag.Get("zero") == "refused" }

// Words returns those that the field accepts, if it accepts only a few.
func (f Field) Words() []string {
	return strings.FieldsFunc(f.Tag.Get("oneof"), func(r rune) bool { return r == ',' })
}

// Fill gives each field of into that has no value the one that from has. It
// fills nested structs field by field.
func Fill[T any](into *T, from T) { fill(reflect.ValueOf(into).Elem(), reflect.ValueOf(from)) }

func fill(into, from reflect.Value) {
	if into.Kind() != reflect.Struct {
		if !isSet(into) {
			into.Set(from)
		}
		return
	}
	for i := range into.NumField() {
		fill(into.Field(i), from.Field(i))
	}
}

// Copy sets the named fields of one struct to those of the same name in another.
// Both are pointers, and a name that either lacks is passed over.
func Copy(into, from any, names []string) {
	source := Of(from)
	for _, field := range Of(into) {
		if given, ok := source.Get(field.Name); ok && slices.Contains(names, field.Name) {
			field.Value.Set(given.Value)
		}
	}
}

// FirstDifference returns the first field in which a and b differ, as each has it.
func FirstDifference[T any](a, b T) (inA, inB Field, found bool) {
	others := Of(&b)
	for i, field := range Of(&a) {
		// They are compared as JSON, since that is the form in which they are stored.
		if other := others[i]; (field.IsSet() || other.IsSet()) && !bytes.Equal(field.json(), other.json()) {
			return field, other, true
		}
	}
	return Field{}, Field{}, false
}

// Check says which field has a value that its tags do not accept.
func (l List) Check() error {
	for _, f := range l.Set() {
		if err := f.check(); err != nil {
			return err
		}
	}
	return nil
}

func (f Field) check() error {
	value := reflect.Indirect(f.Value)
	if words := f.Words(); len(words) > 0 && !slices.Contains(words, value.String()) {
		return fmt.Errorf("%s is %.40q: %s", f.Name, value.String(), suggest.Choices(value.String(), words))
	}
	least, most := f.bound("min", math.Inf(-1)), f.bound("max", math.Inf(1))
	switch {
	case value.Kind() == reflect.String && float64(value.Len()) > most:
		return fmt.Errorf("%s is over %v bytes: shorten it", f.Name, int(most))
	// It is written this way round so that NaN is refused too.
	case value.CanFloat() && !(least <= value.Float() && value.Float() <= most):
		return fmt.Errorf("%s is %v: it must be from %v to %v", f.Name, value, least, most)
	case value.CanInt() && float64(value.Int()) < least:
		return fmt.Errorf("%s is %s: it must be %v or more", f.Name, f.json(), least)
	case value.CanInt() && float64(value.Int()) > most:
		return fmt.Errorf("%s is %s: it must be %v or less", f.Name, f.json(), most)
	}
	if own, checks := value.Interface().(interface{ Check() error }); checks {
		if err := own.Check(); err != nil {
			return fmt.Errorf("%s is not valid: %w", f.Name, err)
		}
	}
	return nil
}

func (f Field) bound(tag string, unset float64) float64 {
	bound, err := strconv.ParseFloat(f.Tag.Get(tag), 64)
	if err != nil {
		return unset
	}
	return bound
}

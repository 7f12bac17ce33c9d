package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/internal/text/textfile"
)

// readInput fills the struct that into points to, from the query of a GET and
// otherwise from the body, and returns the fields that the body names. A *[]byte
// gets the body as it is.
func readInput(r *http.Request, into any) (named []string, err error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	switch {
	case err != nil:
		return nil, invalidf("the query cannot be read (%w): escape its values", err)
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		return nil, readQuery(query, fields.Of(into))
	case len(query) > 0:
		return nil, invalidf("a %s takes no query: send a JSON object as the body", r.Method)
	}
	body, err := io.ReadAll(r.Body)
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, client.Errorf(client.CodeTooLarge, "the body is over %d KB: send less, or put a long text in a file and have the agent read it", over.Limit>>10)
	} else if err != nil {
		return nil, invalidf("the body did not arrive whole (%w): send it again", err)
	}
	if file, ok := into.(*[]byte); ok {
		*file = body
		return nil, nil
	}
	text := strings.TrimSpace(textfile.Clean(body))
	if !utf8.ValidString(text) {
		return nil, invalidf("the body is not valid text: send it as UTF-8")
	}
	return readObject([]byte(cmp.Or(text, "{}")), fields.Of(into), r.Method == http.MethodPatch)
}

func readQuery(query url.Values, all fields.List) error {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		field, known := all.Get(name)
		text := query.Get(name)
		switch {
		case !known:
			return unknown("parameter", name, all)
		case len(query[name]) > 1:
			return invalidf("%s is given %d times: give it once", name, len(query[name]))
		case text == "":
			continue
		}
		value := []byte(text)
		if field.Value.Kind() == reflect.String {
			value, _ = json.Marshal(text) // A string can always be encoded.
		}
		if err := set(field, value); err != nil {
			return err
		}
		// The only numbers with a bound are the sizes of pages.
		if most, err := strconv.ParseInt(field.Tag.Get("max"), 10, 64); err == nil && (field.Value.Int() < 1 || field.Value.Int() > most) {
			return invalidf("%s is %d: give one from 1 to %d, and follow any Link header for more", name, field.Value.Int(), most)
		}
	}
	return nil
}

// readObject sets the fields that the body names, each on its own so that an
// error can name it. In an edit, null or "" clears one.
func readObject(body []byte, all fields.List, edit bool) (named []string, err error) {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(body, &given); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, invalidf("the body is not JSON, at byte %d (%w): send one JSON object", syntax.Offset, err)
		}
		return nil, invalidf(`the body is not a JSON object: write it like {"name": "value"}`)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		field, known := all.Get(name)
		switch {
		case !known:
			return nil, unknown("field", name, all)
		case slices.Contains(named, field.Name):
			return nil, invalidf("%s and %s are the same field: give only one", field.Alias(), field.Name)
		}
		named = append(named, field.Name)
		// An error names the field as the request did.
		field.Name = name
		value := given[name]
		if edit && (string(value) == "null" || string(value) == `""`) && clearField(field) {
			continue
		}
		if err := set(field, value); err != nil {
			return nil, err
		}
		if field.RefusesZero() && reflect.Indirect(field.Value).Int() <= 0 {
			return nil, invalidf("%s is %.40s: give an amount above zero, or for no limit, leave it out (in a PATCH, send null)", name, value)
		}
	}
	return named, nil
}

// clearField empties a field, unless it is a pointer for which "" is a value and null is none.
func clearField(field fields.Field) bool {
	switch value := field.Value; {
	case value.Kind() != reflect.Pointer || value.Type().Elem().Kind() == reflect.Struct:
		value.SetZero()
	case field.RefusesZero():
		value.Set(reflect.New(value.Type().Elem()))
	default:
		return false
	}
	return true
}

func unknown(kind, name string, all fields.List) error {
	if len(all) == 0 {
		return client.Errorf(client.CodeUnknownField, "unknown %s %.80q: this route takes none", kind, name)
	}
	return client.Errorf(client.CodeUnknownField, "unknown %s %.80q: %s", kind, name, suggest.Choices(name, slices.Sorted(slices.Values(all.Names()))))
}

// set replaces a field's value. null makes it empty.
func set(field fields.Field, value []byte) error {
	name, into := field.Name, field.Value
	into.SetZero()
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into.Addr().Interface())
	switch wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); {
	case ok && wrong.Field != "":
		return invalidf("%s.%s must be %s", name, wrong.Field, describe(wrong.Type))
	case ok || !json.Valid(value):
		return invalidf("%s must be %s, not %.80s", name, describe(into.Type()), value)
	case err != nil:
		return invalidf("%s: %.200s", name, strings.TrimPrefix(err.Error(), "json: "))
	}
	return checkValues(name, into)
}

// checkValues refuses, at any depth, what the document would not allow in a reply that shows it again.
func checkValues(name string, value reflect.Value) error {
	if value.IsZero() {
		return nil
	}
	if allowed := enums()[value.Type()]; allowed != nil {
		word := strings.ToLower(value.String())
		if !slices.Contains(allowed, word) {
			return invalidf("unknown %s %.80q: %s", name, word, suggest.Choices(word, allowed))
		}
		value.SetString(word)
		return nil
	}
	// Times are shown in UTC, and JSON has no form for a year outside these.
	if value.Type() == reflect.TypeFor[time.Time]() {
		if year := value.Interface().(time.Time).UTC().Year(); year < 1 || year > 9999 {
			return invalidf("%s is in the year %d in UTC: give a time from year 1 to 9999", name, year)
		}
		return nil
	}
	var err error
	switch value.Kind() {
	case reflect.Pointer:
		err = checkValues(name, value.Elem())
	case reflect.Struct:
		for _, field := range fields.Of(value.Addr().Interface()) {
			err = cmp.Or(err, checkValues(name+"."+field.Name, field.Value))
		}
	case reflect.Slice:
		for i := 0; value.Type().Elem().Kind() != reflect.Uint8 && i < value.Len() && err == nil; i++ {
			err = checkValues(name+"["+strconv.Itoa(i)+"]", value.Index(i))
		}
	}
	return err
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		return fmt.Sprintf("a list of %s", describe(t.Elem()))
	}
	return "an object"
}

// takeKey sets key, which is the body's, to the Idempotency-Key header if there is one.
func takeKey(r *http.Request, key *string) error {
	header := r.Header.Get("Idempotency-Key")
	// The header's specification has it in quotes, and most clients do not.
	if bare, err := strconv.Unquote(header); err == nil && header[0] == '"' {
		header = bare
	}
	if header != "" && *key != "" && header != *key {
		return invalidf("the Idempotency-Key header and the field key differ: give only one")
	}
	*key = cmp.Or(header, *key)
	return nil
}

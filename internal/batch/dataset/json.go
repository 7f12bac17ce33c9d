package dataset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode"
	"unicode/utf8"
)

var errNoObject = errors.New(`this is not a JSON object: write a row as {"prompt": "…"}`)

// splitJSON reads objects that follow each other, in an array or not. A
// json.Decoder would know no line numbers and no limit on a row's size.
func splitJSON(in *text) splitter {
	inArray := false
	return func() (record, int, error) {
		for start, firstLine := in.read, in.line; ; {
			line := in.line
			if in.read-start > maxRowBytes {
				return nil, firstLine, errNoRow
			}
			switch r := in.next(); {
			case r == '{':
				fields, err := readObject(in)
				return fields, line, err
			case r == end && inArray:
				return nil, line, errors.New("the array is never closed: the file may have been cut short")
			case r == end:
				return nil, line, io.EOF
			case r == '[' && !inArray, r == ']' && inArray:
				inArray = !inArray
			// Files that were joined keep their byte order marks.
			case r != ',' && r != '\uFEFF' && !unicode.IsSpace(r):
				return nil, line, errNoObject
			}
		}
	}
}

// readObject reads what follows an opening brace.
func readObject(in *text) (record, error) {
	data := []byte{'{'}
	for depth, quoted, escaped := 1, false, false; depth > 0; {
		r := in.next()
		switch {
		case r == end:
			return nil, errors.New("the row is never closed: end it with }")
		case len(data) > maxRowBytes:
			return nil, errRowTooLong
		case r == '\n' && quoted:
			return nil, errors.New(`a string is never closed: end it with ", and write a line break as \n`)
		case escaped:
			escaped = false
		case r == '"':
			quoted = !quoted
		case quoted:
			escaped = r == '\\'
		case r == '{':
			depth++
		case r == '}':
			depth--
		}
		data = utf8.AppendRune(data, r)
		if !quoted && (r == 'y' || r == 'N') {
			data = withoutPythonNumber(data, depth == 1)
		}
	}
	return parseObject(data)
}

// withoutPythonNumber replaces one that Python writes and JSON lacks, if data ends in it. A field
// that is NaN is a data frame's missing value. A number that is too large reads back as infinity.
func withoutPythonNumber(data []byte, inRow bool) []byte {
	if before, found := bytes.CutSuffix(data, []byte("Infinity")); found {
		return append(before, "1e999"...)
	}
	if before, found := bytes.CutSuffix(data, []byte("NaN")); found && inRow {
		return append(before, "null"...)
	}
	return data
}

// unwrap takes an object that has no task, but a list of examples, as those rows. BBH is published so.
func unwrap(next splitter, opt Options) splitter {
	var examples []json.RawMessage
	var outer record
	var line int
	return func() (fields record, _ int, err error) {
		if len(examples) == 0 {
			outer, line, err = next()
			isRow := slices.ContainsFunc(slices.Concat(promptFields, sources(opt.Fields["prompt"]), opt.templateSources()), func(name string) bool { return outer[name] != nil })
			if err != nil || isRow || json.Unmarshal(outer["examples"], &examples) != nil || len(examples) == 0 {
				return outer, line, err
			}
		}
		fields, err = parseObject(examples[0])
		examples = examples[1:]
		if err == nil && outer["canary"] != nil {
			fields["canary"] = outer["canary"]
		}
		return fields, line, err
	}
}

// parseObject reads the fields one by one, since a map would hide a name that is there twice.
func parseObject(data []byte) (record, error) {
	in, fields, seen := json.NewDecoder(bytes.NewReader(data)), record{}, map[string]bool{}
	if opening, _ := in.Token(); opening != json.Delim('{') {
		return nil, errNoObject
	}
	for {
		token, err := in.Token()
		name, isName := token.(string)
		var value json.RawMessage
		if isName {
			err = in.Decode(&value)
		}
		if err != nil {
			return nil, fmt.Errorf("the row is not valid JSON (%w): correct it", err)
		}
		if !isName {
			return fields, nil
		}
		if err := fields.set(name, value, seen[name]); err != nil {
			return nil, err
		}
		seen[name] = true
	}
}

package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
)

const parquetMagic = "PAR1"

func isParquet(file *os.File) bool {
	start := make([]byte, len(parquetMagic))
	_, _ = file.ReadAt(start, 0) // A file that is too short for it is no Parquet file.
	return string(start) == parquetMagic
}

// splitParquet gives each row its number in place of a line's.
func splitParquet(file *os.File) splitter {
	var rows *parquet.GenericReader[any]
	number := 0
	return func() (fields record, line int, err error) {
		number++
		// The library panics on some damaged files.
		defer func() {
			if reason := recover(); reason != nil {
				fields, line, err = nil, number, damagedParquet(fmt.Errorf("%v", reason))
			}
		}()
		if rows == nil {
			rows, err = openParquet(file)
			if err != nil {
				return nil, number, damagedParquet(err)
			}
		}
		var row [1]any
		n, err := rows.Read(row[:])
		switch {
		case n == 1:
			fields, err = recordOf(row[0].(map[string]any))
		case !errors.Is(err, io.EOF) || int64(number) <= rows.NumRows():
			err = damagedParquet(err)
		}
		return fields, number, err
	}
}

// damagedParquet does not wrap its cause, which may be an io.EOF that is not the end of the rows.
func damagedParquet(cause error) error {
	return errors.New("the Parquet file cannot be read (" + cause.Error() + "): copy it again")
}

func openParquet(file *os.File) (*parquet.GenericReader[any], error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	opened, err := parquet.OpenFile(file, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	return parquet.NewGenericReader[any](opened), nil
}

func recordOf(columns map[string]any) (record, error) {
	fields, size := record{}, 0
	for name, value := range columns {
		encoded, err := json.Marshal(encodable(value))
		if err != nil {
			return nil, fmt.Errorf("the column %.80q has no form in JSON (%w): remove it", name, err)
		}
		size += len(encoded)
		if size > maxRowBytes {
			return nil, errRowTooLong
		}
		if err := fields.set(name, encoded, false); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// encodable takes NaN, which data frames write for a missing value, as null, and bytes as text if they are.
func encodable(value any) any {
	switch v := value.(type) {
	case float64:
		if math.IsNaN(v) {
			return nil
		}
	case float32:
		if math.IsNaN(float64(v)) {
			return nil
		}
	case []byte:
		if utf8.Valid(v) {
			return string(v)
		}
	case []any:
		for i := range v {
			v[i] = encodable(v[i])
		}
	case map[string]any:
		for name := range v {
			v[name] = encodable(v[name])
		}
	}
	return value
}

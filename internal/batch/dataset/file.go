package dataset

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"unicode/utf8"

	"github.com/drover-fleet/drover/internal/text/lazy"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/drover-fleet/drover/internal/text/textfile"
)

const (
	maxRowBytes = 8 << 20
	// headBytes is how much of a file's start decides its form.
	headBytes = 64 << 10
)

var errRowTooLong = fmt.Errorf("the row is over %d MB: close what it leaves open, or put its large files in the image", maxRowBytes>>20)

// errNoRow bounds the work for a small gzip that unpacks to gigabytes of blanks.
var errNoRow = fmt.Errorf("over %d MB of blanks or empty rows start here: remove them, or check that this is the right file", maxRowBytes>>20)

// A splitter returns the next record and the line that it starts on, or io.EOF.
type splitter func() (fields record, line int, err error)

var (
	jsonStart = lazy.Regexp(`^\s*(\{|\[\s*[{\]])`)
	jsonName  = lazy.Regexp(`(?i)\.(jsonl?|ndjson)(\.gz)?$`)
)

// A reader makes rows of files.
type reader struct {
	ctx     context.Context
	options Options
	note    func(string)
}

// source is an open file's records.
type source struct {
	next splitter
	// unit is what the splitter counts, and separator is a table's.
	unit      string
	separator rune
	// text is nil for Parquet.
	text *text
}

// readFile passes each row of a file to see. A row without an id gets the prefix and its number.
func (r *reader) readFile(path, idPrefix string, see func(Row) error) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("read the dataset: %w", err)
	}
	defer file.Close()
	// Closing the file ends a read that no row would interrupt.
	defer context.AfterFunc(r.ctx, func() { _ = file.Close() })()
	in, err := r.open(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for number, lastLine := 1, 0; ; number++ {
		fields, line, err := in.next()
		place := fmt.Sprintf("%s, %s %d", path, in.unit, line)
		if line == lastLine && err == nil {
			place += fmt.Sprintf(", row %d", number)
		}
		lastLine = line
		if r.ctx.Err() != nil {
			return context.Cause(r.ctx)
		}
		if in.text != nil && in.text.err != nil {
			return fmt.Errorf("%s: the file cannot be read to its end (%w): copy it again", place, in.text.err)
		}
		if errors.Is(err, io.EOF) {
			break
		}
		var row Row
		if err == nil {
			f := fieldReader{Options: r.options, dir: filepath.Dir(path), separator: in.separator, note: r.note}
			row, err = f.row(fields, idPrefix+strconv.Itoa(number))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
		row.Number, row.Place = number, place
		if err := see(row); err != nil {
			return err
		}
	}
	if in.text != nil && in.text.legacyLine > 0 {
		r.note(fmt.Sprintf("%s, line %d, is not UTF-8, and is read as Windows-1252: if that is wrong, save it as UTF-8", path, in.text.legacyLine))
	}
	return nil
}

// open tells a file's form by its start.
func (r *reader) open(file *os.File) (source, error) {
	if isParquet(file) {
		return source{next: splitParquet(file), unit: "row"}, nil
	}
	in, head, err := decode(file)
	if err != nil {
		return source{}, err
	}
	if len(bytes.TrimSpace(head)) > 0 && !jsonStart().Match(head) {
		if header, ok := findHeader(head, filepath.Base(file.Name()), r.options); ok {
			return source{next: splitCSV(in, header), unit: "line", separator: header.separator, text: in}, nil
		}
		// A file with a JSON extension and no table header is read as JSON, so that its error is about JSON.
		if !jsonName().MatchString(file.Name()) {
			return source{}, errors.New("this is neither JSON nor a table with a column named prompt: add that header, or name the column with --field prompt=NAME")
		}
	}
	return source{next: unwrap(splitJSON(in), r.options), unit: "line", text: in}, nil
}

// decode undoes gzip and UTF-16, and returns the text with a copy of its start.
func decode(file io.Reader) (in *text, head []byte, err error) {
	// Errors from Peek are ignored, since reading the text returns them again.
	source := bufio.NewReaderSize(file, headBytes)
	if magic, _ := source.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(source)
		if err != nil {
			return nil, nil, err
		}
		source = bufio.NewReaderSize(unzipped, headBytes)
	}
	head, _ = source.Peek(headBytes)
	if textfile.IsBinary(head) {
		return nil, nil, errors.New("this is not a text file: export it as CSV, JSON Lines or Parquet")
	}
	head, encoding := []byte(textfile.Clean(head)), textfile.Detect(head)
	if encoding != textfile.UTF8 {
		order := unicode.LittleEndian
		if encoding == textfile.UTF16BE {
			order = unicode.BigEndian
		}
		source = bufio.NewReader(unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Reader(source))
	}
	if start, _ := source.Peek(len(textfile.BOM)); string(start) == textfile.BOM {
		_, _ = source.Discard(len(start))
	}
	return &text{source: source, line: 1}, head, nil
}

// end is what text gives after its last character.
const end rune = -1

// text gives a file's characters, with every line end as "\n".
type text struct {
	source *bufio.Reader
	// line is the line number of the next character.
	line int
	// read counts the characters so far.
	read int
	// legacyLine is the first line with a byte that is not UTF-8.
	legacyLine int
	// err is why the text ended early.
	err error
}

func (t *text) next() rune {
	t.read++
	r, size, err := t.source.ReadRune()
	switch {
	case err != nil:
		if !errors.Is(err, io.EOF) {
			t.err = err
		}
		return end
	case r == utf8.RuneError && size == 1:
		_ = t.source.UnreadRune()
		b, _ := t.source.ReadByte()
		if t.legacyLine == 0 {
			t.legacyLine = t.line
		}
		return charmap.Windows1252.DecodeByte(b)
	case r == '\r':
		if after, _ := t.source.Peek(1); string(after) == "\n" {
			_, _ = t.source.Discard(1)
		}
		r = '\n'
	}
	if r == '\n' {
		t.line++
	}
	return r
}

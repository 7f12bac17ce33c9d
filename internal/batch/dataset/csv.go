package dataset

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// header is a table's line of names. For a table that has none, its line is the last above the rows.
type header struct {
	line      int
	separator rune
	names     []string
	// subject is that of a file of MMLU's.
	subject string
}

const separators = ",;\t|"

func cellsOf(lines string, separator rune) []string {
	cells, _ := readCells(&text{source: bufio.NewReader(strings.NewReader(lines))}, separator) // A bad row is no header.
	return cells
}

// findHeader picks the line and the separator that give the most known names,
// with a prompt among them. What stands above it is a title.
func findHeader(head []byte, fileName string, opt Options) (best header, ok bool) {
	if h, ok := mmluHeader(head, fileName); ok && len(opt.Fields) == 0 && !namesPrompt(head, h) {
		return h, true
	}
	const deepest = 50
	prompts := slices.Concat(promptFields, sources(opt.Fields["prompt"], opt.Fields["input"]), opt.templateSources(), []string{"test_list"})
	ours := slices.Concat(knownFields, prompts, sources(slices.Collect(maps.Values(opt.Fields))...), []string{"answer"})
	most, lines := 0, strings.SplitN(string(head), "\n", deepest+1)
	for i, line := range lines[:min(len(lines), deepest)] {
		for _, separator := range separators {
			names := cellsOf(line, separator)
			known, hasPrompt := 0, false
			for _, name := range names {
				name := canonical(name)
				if slices.Contains(ours, name) {
					known++
				}
				hasPrompt = hasPrompt || slices.Contains(prompts, name)
			}
			if hasPrompt && (known > most || known == most && i+1 == best.line && len(names) > len(best.names)) {
				most, best = known, header{line: i + 1, separator: separator, names: names}
			}
		}
	}
	return best, most > 0
}

// namesPrompt reports whether a line above a header is itself one, whose row has too many cells.
func namesPrompt(head []byte, h header) bool {
	return slices.ContainsFunc(strings.SplitN(string(head), "\n", h.line+1)[:h.line], func(line string) bool {
		return slices.ContainsFunc(cellsOf(line, h.separator), func(cell string) bool { return slices.Contains(promptFields, canonical(cell)) })
	})
}

var (
	mmluName   = lazy.Regexp(`^(\w+)_(?:test|val|dev)\.csv`)
	mmluAnswer = lazy.Regexp(`^[A-D]$`)
)

// mmluHeader names the columns of MMLU's own files, which have no header: a question, four choices and a letter.
func mmluHeader(head []byte, fileName string) (h header, ok bool) {
	h.names = []string{"question", "a", "b", "c", "d", "answer"}
	if part := mmluName().FindStringSubmatch(fileName); part != nil {
		h.subject = part[1]
	}
	for _, h.separator = range separators {
		in, cells := &text{source: bufio.NewReader(bytes.NewReader(head)), line: 1}, []string{}
		// A title or a spreadsheet's note on the separator has at most two cells.
		for len(cells) <= 2 {
			h.line = in.line - 1
			read, err := readCells(in, h.separator)
			if err != nil {
				break
			}
			cells = withoutPadding(read)
		}
		if len(cells) == len(h.names) && mmluAnswer().MatchString(cells[5]) && !strings.EqualFold(strings.Join(cells[2:], ""), "ABCD") {
			return h, true
		}
	}
	return h, false
}

// withoutPadding drops the empty cells at a row's end.
func withoutPadding(cells []string) []string {
	for len(cells) > 0 && strings.TrimSpace(cells[len(cells)-1]) == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func splitCSV(in *text, h header) splitter {
	for in.line <= h.line && in.read <= maxRowBytes {
		if in.next() == end {
			break
		}
	}
	return func() (record, int, error) {
		for start, firstLine := in.read, in.line; ; {
			line := in.line
			if in.read-start > maxRowBytes {
				return nil, firstLine, errNoRow
			}
			cells, err := readCells(in, h.separator)
			if err != nil {
				return nil, line, err
			}
			// Tables that were joined repeat their header.
			if strings.TrimSpace(strings.Join(cells, "")) != "" && !slices.Equal(cells, h.names) {
				fields, err := h.record(cells)
				return fields, line, err
			}
		}
	}
}

func (h header) record(cells []string) (record, error) {
	fields := record{}
	if h.subject != "" {
		fields["subject"], _ = json.Marshal(h.subject) // A string can always be encoded.
	}
	// A spreadsheet may leave out the empty cells at a row's end.
	cells = append(cells, make([]string, max(0, len(h.names)-len(cells)))...)
	for i, cell := range cells {
		switch {
		case i < len(h.names) && h.names[i] != "":
			value, _ := json.Marshal(cell)
			if err := fields.set(h.names[i], value, false); err != nil {
				return nil, err
			}
		// A first column without a name is a data frame's index.
		case i > 0 && cell != "":
			return nil, fmt.Errorf("cell %d has no name in the header: put a cell that holds %q in double quotes", i+1, h.separator)
		}
	}
	return fields, nil
}

// readCells reads one row. encoding/csv either refuses the quotes of a typed
// `echo "hi"`, or lets one that is never closed swallow the rows below it.
func readCells(in *text, separator rune) (cells []string, err error) {
	const (
		plain = iota
		inQuotes
		atQuote // This quote closes the cell, unless another follows.
		closed
	)
	var cell strings.Builder
	for state, size, blank := plain, 0, true; ; size++ {
		switch r := in.next(); {
		case r == end && size == 0:
			return nil, io.EOF
		case size > maxRowBytes:
			return nil, errRowTooLong
		case state == inQuotes && r == end:
			return nil, errors.New("a quoted cell is never closed: add its closing quote")
		case state == inQuotes && r == '"':
			state = atQuote
		case state == inQuotes, state == atQuote && r == '"':
			state = inQuotes
			cell.WriteRune(r)
		case r == separator || r == '\n' || r == end:
			value := cell.String()
			if state == plain {
				value = strings.TrimSpace(value)
			}
			cells = append(cells, value)
			if r != separator {
				return cells, nil
			}
			cell.Reset()
			state, blank = plain, true
		case state == plain && r == '"' && blank:
			cell.Reset()
			state = inQuotes
		case state == plain:
			blank = blank && r == ' '
			cell.WriteRune(r)
		case r == ' ' || r == '\t':
			state = closed
		default:
			return nil, errors.New(`text follows a cell's closing quote: write a quote inside a quoted cell as ""`)
		}
	}
}

package export

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/textfile"
)

// changedBySpreadsheet matches text that a spreadsheet would run as a formula, or turn into
// a date or a number that reads differently: 007, 1e5, 3/4, 10:30, MARCH1, or sixteen digits.
var changedBySpreadsheet = lazy.Regexp(`^(?:[\t\r]|[\s\x00-\x1f\x{feff}]*[-+=@＝＋－＠]|(?:0\d+|\d{16,}|[\d.]+[eE][-+]?\d+|\d+(?:[-/:]\d+){1,2}|` +
	`(?i:(?:jan|feb|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug|sept?|oct|nov|dec)[- ]?\d{1,4}))$)`)

// WriteCSV puts an apostrophe before such text, which a spreadsheet takes as the mark of text.
func (t *Table) WriteCSV(w io.Writer) error {
	lines := make([][]string, 1+len(t.rows))
	for _, c := range t.columns {
		lines[0] = append(lines[0], c.name)
		for i, r := range t.rows {
			lines[1+i] = append(lines[1+i], cell(c.value(r)))
		}
	}
	// Excel reads a file without this mark in the computer's old code page. Other programs are spared it where it changes nothing.
	if slices.ContainsFunc(lines, func(cells []string) bool { return slices.ContainsFunc(cells, beyondASCII) }) {
		if _, err := io.WriteString(w, textfile.BOM); err != nil {
			return err
		}
	}
	return csv.NewWriter(w).WriteAll(lines)
}

func beyondASCII(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

func cell(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case string:
		if changedBySpreadsheet().MatchString(v) {
			return "'" + v
		}
	}
	return fmt.Sprint(value)
}

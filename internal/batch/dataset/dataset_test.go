package dataset

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

// write makes files in a new folder, from names and contents in turn.
func write(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		if err := os.WriteFile(path, []byte(files[i+1]), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func load(t *testing.T, path string) (*Dataset, []Row, error) { return loadWith(t, path, Options{}) }

func loadWith(t *testing.T, path string, opt Options) (d *Dataset, rows []Row, err error) {
	d, err = Open(t.Context(), path, opt, func(row Row) error {
		rows = append(rows, row)
		return nil
	})
	return d, rows, err
}

func loadText(t *testing.T, name, content string) (*Dataset, []Row, error) {
	return load(t, filepath.Join(write(t, name, content), name))
}

func zipped(text string) string {
	var data bytes.Buffer
	w := gzip.NewWriter(&data)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return data.String()
}

func TestEveryWayOfSavingGivesTheSameRows(t *testing.T) {
	const lines = `{"id":"a","prompt":"Café, \"au lait\"\nor not","target":4}
{"id":"b","prompt":"Go","check":"test \"$x\" = 1","files":{"f":"1"}}
`
	const table = `id,prompt,target,check,files
a,"Café, ""au lait""
or not",4,,
b,Go,,test "$x" = 1,"{""f"":""1""}"
`
	clean, rows, err := loadText(t, "clean.jsonl", lines)
	if err != nil || len(rows) != 2 || rows[0].Prompt != "Café, \"au lait\"\nor not" || rows[0].Targets[0] != "4" ||
		rows[1].Check.Command != `test "$x" = 1` || string(rows[1].Setup.Files[0].Content) != "1" {
		t.Fatalf("got %+v and %v", rows, err)
	}
	separated := func(by string) string { return strings.NewReplacer("Café,", "Café,", ",", by).Replace(table) }
	forms := map[string]string{
		"lines":       lines,
		"array":       "[\n" + strings.Replace(lines, "}\n", "},\n", 1) + "]",
		"blank lines": "\n\n" + strings.ReplaceAll(lines, "\n", "\n \n"),
		"other names": strings.NewReplacer(`"prompt"`, `"Input"`, `"id"`, `"ID"`).Replace(lines),
		"commas":      table,
		"semicolons":  "sep=;\n" + separated(";"),
		"tabs":        separated("\t"),
		"title":       "Input, for the \"spring run\n,,,\n" + strings.Replace(table, "id,prompt", "Id, PROMPT ", 1) + ",,,,\n\n",
	}
	for form, text := range forms {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		windows, _ := charmap.Windows1252.NewEncoder().String(text)
		for saving, content := range map[string]string{
			"plain": text, "BOM": "\uFEFF" + text, "UTF-16": utf16, "Windows-1252": windows, "gzip": zipped(text),
			"CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "CR": strings.ReplaceAll(text, "\n", "\r"), "no last newline": strings.TrimSpace(text),
		} {
			if d, rows, err := loadText(t, "data", content); err != nil || d.SHA256 != clean.SHA256 {
				t.Errorf("%s, %s: got %+v and %v", form, saving, rows, err)
			}
		}
	}
}

func TestAnyPromptSurvivesBothForms(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	rapid.Check(t, func(r *rapid.T) {
		prompts := rapid.SliceOfN(rapid.StringMatching(`x[a,;|"'{}\[\]\\\n\t é]*x`), 1, 5).Draw(r, "prompts")
		var lines, table bytes.Buffer
		w := csv.NewWriter(&table)
		w.Comma = rapid.SampledFrom([]rune(",;\t|")).Draw(r, "separator")
		_ = w.Write([]string{"note", "prompt"})
		for _, prompt := range prompts {
			_ = w.Write([]string{"", prompt})
			_ = json.NewEncoder(&lines).Encode(map[string]string{"prompt": prompt})
		}
		w.Flush()
		for _, content := range [][]byte{lines.Bytes(), table.Bytes()} {
			_ = os.WriteFile(path, content, 0o644)
			_, rows, err := load(t, path)
			if err != nil || len(rows) != len(prompts) {
				r.Fatalf("%q gives %d rows and %v", content, len(rows), err)
			}
			for i, row := range rows {
				if row.Prompt != prompts[i] {
					r.Fatalf("%q gives %q", content, row.Prompt)
				}
			}
		}
	})
}

func TestBadRowIsRefusedByItsLine(t *testing.T) {
	const good = `{"prompt":"a"}` + "\n"
	for _, c := range [][2]string{
		{"", "has no rows"},
		{"PK\x03\x04\x00\x00\x01", "not a text file"},
		{good + "\n" + `{"prompt":"b"` + "\n" + good, "line 3: the row is never closed"},
		{good + `{"prompt":"b}` + "\n" + good, "line 2: a string is never closed"},
		{good + `{prompt: 1}`, "line 2: the row is not valid JSON"},
		{good + "oops", "line 2: this is not a JSON object"},
		{"[" + good, "the array is never closed"},
		{good + `{"query":"b"}`, `line 2: the row has no prompt, only ["query"]`},
		{good + `{"prompt":"b","id":1}`, `line 2: row 1 has the id "1" too`},
		{`{"prompt":"a","Prompt":"b"}`, "two fields are named prompt"},
		{`{"prompt":"a","files":["f"]}`, "files must give each path its text"},
		{`{"prompt":"a","check":["true"]}`, "it must be text"},
		{`{"prompt":"a","check_files":{"f":""}}`, "check_files but no check"},
		{`{"prompt":"a","test_list":[]}`, "any answer would pass"},
		{`{"prompt":"` + strings.Repeat("a", maxRowBytes), "over 8 MB"},
		{strings.TrimSuffix(zipped(good), "\x00"), "cannot be read to its end"},
		{"prompt,target\nred, or blue,red\n", "line 2: cell 3 has no name"},
		{"prompt,target\na,b\n\"c,d\ne,f\n", "line 3: a quoted cell is never closed"},
	} {
		if _, _, err := loadText(t, "data.jsonl", c[0]); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.80q: got %v, want %q", c[0], err, c[1])
		}
	}
}

func TestGzipOfBlanksIsRefusedBeforeItsEnd(t *testing.T) {
	// The archive ends in damage, which only a reader that went through all of it would report.
	for start, blank := range map[string]string{"": " ", `{"prompt":"a"}`: "\n", "prompt,target\n": ",\n"} {
		content := zipped(start) + strings.Repeat(zipped(strings.Repeat(blank, 1<<20)), 64) + "damage"
		if _, _, err := loadText(t, "data.gz", content); !errors.Is(err, errNoRow) {
			t.Errorf("after %q: got %v", start, err)
		}
	}
}

func TestLoadingEndsWhenItIsCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	path := filepath.Join(write(t, "data", `{"prompt":"a"}`+strings.Repeat(" ", 2*maxRowBytes)), "data")
	_, err := Open(ctx, path, Options{}, func(Row) error { cancel(); return nil })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTypoInAFieldsNameIsNoted(t *testing.T) {
	d, _, err := loadText(t, "data", `{"prompt":"a","traget":"b","source":"c","metadata":{}}`)
	if err != nil || len(d.Notes) != 1 || !strings.Contains(d.Notes[0], "did you mean target?") {
		t.Errorf("got %+v and %v", d, err)
	}
}

func TestDatasetThatChangesAfterItsCheckIsNotRead(t *testing.T) {
	d, _, _ := loadText(t, "data", "prompt\na\nb\n")
	for _, content := range []string{"prompt\na\nc\n", "prompt\na\n"} {
		_ = os.WriteFile(d.Path, []byte(content), 0o644)
		seen := ""
		err := d.Each(t.Context(), func(row Row) error { seen += row.Prompt; return nil })
		if seen != "a" || err == nil || !strings.Contains(err.Error(), "changed") {
			t.Errorf("saw %q, and got %v", seen, err)
		}
	}
}

func TestMistypedDatasetIsToldTheNameBesideIt(t *testing.T) {
	dir := write(t, "tasks.jsonl", `{"prompt": "Go"}`)
	suggestion := `did you mean "` + filepath.Join(dir, "tasks.jsonl") + `"?`
	for name, want := range map[string]string{"taks.jsonl": suggestion, "tasks": suggestion, "gsm8k": "give the path of a file", "no/tasks.jsonl": "give the path of a file"} {
		path := filepath.Join(dir, name)
		if _, _, err := load(t, path); err == nil || !strings.Contains(err.Error(), "there is no dataset "+path+": "+want) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestOptionsInAnObjectAreRefusedWithTheFlagThatReadsThem(t *testing.T) {
	const flag = "choices=options.A,options.B"
	path := filepath.Join(write(t, "rows.jsonl", `{"question": "Where?", "options": {"B": "Paris", "A": "Rome"}, "answer": "B"}`), "rows.jsonl")
	if _, _, err := load(t, path); err == nil || !strings.Contains(err.Error(), "options is an object") || !strings.Contains(err.Error(), `--field "`+flag+`"`) {
		t.Errorf("got %v", err)
	}
	fields, _ := ParseFields([]string{flag})
	if _, rows, err := loadWith(t, path, Options{Fields: fields}); err != nil || strings.Join(rows[0].Choices, " ") != "Rome Paris" || rows[0].Targets[0] != "B" {
		t.Errorf("with the flag, got %+v and %v", rows, err)
	}
}

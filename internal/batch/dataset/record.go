package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/batch/score"
	"github.com/drover-fleet/drover/internal/text/template"
	"github.com/drover-fleet/drover/queue"
)

const maxIDBytes = 256

// knownFields are drover's own.
var knownFields = []string{
	"id", "prompt", "input", "choices", "files", "setup", "check_files", "check", "target", "scorer", "rubric", "solution",
	"image", "docker_image", "cwd", "task_id", "metadata",
}

// record is a row as it was written, by canonical name.
type record map[string]json.RawMessage

func canonical(name string) string {
	return strings.ToLower(strings.Join(strings.Fields(strings.ReplaceAll(name, "-", " ")), "_"))
}

func isEmpty(value json.RawMessage) bool {
	return value == nil || string(value) == "null" || string(value) == `""`
}

// set adds a field, and decides between two of one name. If that name bears on the score, the row is refused.
// Otherwise the first with a value counts, unless a JSON object repeats the very same key: other readers take its last.
func (r record) set(name string, value json.RawMessage, repeatedKey bool) error {
	name = canonical(name)
	mustBeUnique := slices.Contains(knownFields, name) || slices.Contains(promptFields, name) || name == "answer"
	switch {
	case isEmpty(r[name]), repeatedKey && !mustBeUnique:
		r[name] = value
	case !isEmpty(value) && mustBeUnique:
		return fmt.Errorf("two fields are named %s: remove one", name)
	}
	return nil
}

// A fieldReader takes fields out of a record, and keeps the first error.
type fieldReader struct {
	// record has the row's fields, with ours set from them, and without the empty ones. written has those too.
	record
	written record
	Options
	// dir is the dataset's folder, and separator is its table's, or 0 for JSON.
	dir       string
	separator rune
	// note warns of something that is no reason to refuse the row.
	note func(string)
	err  error

	// taken are the fields that were found to hold the task, the choices or the target.
	taken        []string
	choicesField string
	// request follows the prompt, and asks for the answer in the format's form.
	request string
}

// row reads a record. id is for one that has none.
func (f *fieldReader) row(written record, id string) (row Row, err error) {
	f.written, err = f.withFields(written)
	if err != nil {
		return row, err
	}
	f.record = maps.Clone(f.written)
	maps.DeleteFunc(f.record, func(_ string, value json.RawMessage) bool { return isEmpty(value) })
	row = Row{
		ID:     cmp.Or(f.word("id"), f.word("task_id"), id),
		Prompt: f.task(),
		Image:  cmp.Or(f.word("image"), f.word("docker_image")),
		Cwd:    f.word("cwd"),
	}
	format := f.format()
	format.read(f, &row)
	if row.Check == nil {
		row.Scorer, row.Rubric = score.Match(strings.ToLower(f.word("scorer"))), cmp.Or(f.text("rubric"), f.Rubric)
	}
	f.completePrompt(&row)
	row.Format = format.name
	f.keepRest(&row, format)
	if f.separator == 0 && strings.ContainsAny(row.Prompt+template.Text(f.record[f.first("target", "answer")]), "\b\f") {
		f.note(`a prompt or a target holds a control character, as JSON makes of \boxed or \frac: write each backslash twice`)
	}
	switch {
	case f.err != nil:
		return row, f.err
	case strings.TrimSpace(row.Prompt) == "":
		return row, fmt.Errorf("the row has no prompt, only %.200q: name its field with --field prompt=NAME, or give a --template", slices.Sorted(maps.Keys(f.record)))
	case len(row.ID) > maxIDBytes:
		return row, fmt.Errorf("the id is over %d bytes: shorten it", maxIDBytes)
	case len(row.Prompt) > queue.MaxPromptBytes:
		return row, errors.New("the prompt is over 1 MB: put the long part in files")
	}
	return row, nil
}

func (f *fieldReader) fail(format string, args ...any) {
	if f.err == nil {
		f.err = fmt.Errorf(format, args...)
	}
}

// plain reads drover's own fields, which are also those of Inspect's samples. Beside a
// question, the target may be named answer, and a solution is prose unless there is a check.
func (f *fieldReader) plain(row *Row) {
	files := f.files("files")
	row.Setup = stage(files, f.setup(files))
	row.Check = stage(f.files("check_files"), f.text("check"))
	if row.Check != nil && row.Check.Command == "" {
		f.fail("the row has check_files but no check: add the command that uses them")
	}
	targetField := f.take("target")
	isQuestion := f.first("question", "problem") != "" && row.Check == nil
	if isQuestion {
		targetField = f.take("target", "answer")
	}
	if !isQuestion || f.first("prompt", "input") != "" && f.Fields["prompt"] == "" {
		row.Solution = stage(nil, f.text("solution"))
	}
	f.sandbox()
	row.Choices = f.choices("choices")
	if row.Choices == nil && f.first("prompt", "input") == "" {
		row.Choices = f.choices("options")
	}
	f.targets(row, targetField)
	if targetField == "answer" && row.Usual == "" && len(row.Targets) == 1 && plainNumber().MatchString(row.Targets[0]) {
		row.Usual = score.Numeric
	}
	f.connectCheck(row)
}

func stage(files []queue.File, command string) *queue.Stage {
	if strings.TrimSpace(command) == "" {
		command = ""
	}
	if len(files) == 0 && command == "" {
		return nil
	}
	return &queue.Stage{Files: files, Command: command}
}

// first returns the first of the names that the row has, or "".
func (f *fieldReader) first(names ...string) string {
	for _, name := range names {
		if f.record[name] != nil {
			return name
		}
	}
	return ""
}

// take is first, for a field that is then used.
func (f *fieldReader) take(names ...string) string {
	name := f.first(names...)
	f.taken = append(f.taken, name)
	return name
}

func (f *fieldReader) text(name string) string { return f.scalar(name, f.record[name]) }

func (f *fieldReader) word(name string) string { return strings.TrimSpace(f.text(name)) }

// scalar gives a number or a truth value as it was written.
func (f *fieldReader) scalar(name string, value json.RawMessage) (text string) {
	switch {
	case value == nil || json.Unmarshal(value, &text) == nil:
		return text
	case value[0] == '{' || value[0] == '[':
		f.fail("%s is %.40s: it must be text", name, strings.Join(strings.Fields(string(value)), " "))
	}
	return string(value)
}

// values takes one value as a list of one.
func (f *fieldReader) values(name string) (values []json.RawMessage) {
	if f.record[name] != nil && json.Unmarshal(f.record[name], &values) != nil {
		return []json.RawMessage{f.record[name]}
	}
	return values
}

// texts reads a field that is always a list. A table's cell holds the list in JSON's or Python's syntax.
func (f *fieldReader) texts(name string) (texts []string) {
	f.unquote(name)
	if items := f.listInCell(name); items != nil {
		return items
	}
	for _, value := range f.values(name) {
		texts = append(texts, f.scalar(name, value))
	}
	return texts
}

func (f *fieldReader) unquote(name string) {
	var inner string
	if json.Unmarshal(f.record[name], &inner) == nil && json.Valid([]byte(inner)) {
		f.record[name] = json.RawMessage(strings.TrimSpace(inner))
	}
}

package dataset

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/template"
	"github.com/drover-fleet/drover/queue"
)

var (
	//go:embed grade.py
	grader []byte
	//go:embed plus.py
	plusTests []byte
)

const (
	solutionFile = "solution.py"
	graderFile   = ".check-grade.py"
	// The limits are of processor time, which does not depend on how busy the machine is.
	// EvalPlus has hundreds of inputs for a task, and its reference runs within the same limit.
	baseSeconds, plusSeconds = 30, 120
	// waitFactor makes the limit for an answer that sleeps.
	waitFactor = 6
)

// pythonTask is a row whose answer is a Python file.
type pythonTask struct {
	// prelude runs before the answer, and tests after it. reference is the oracle's answer.
	prelude, tests, reference string
	seconds                   int
	// files are what else the tests need, and helpers is the code that they run from those.
	files   []queue.File
	helpers string
}

func (f *fieldReader) humanEval(row *Row) {
	task := f.askForFunction(row)
	task.tests = f.humanEvalTests()
	// Hugging Face's HumanEval+ has this layout too, with all of its inputs in the test.
	if strings.Contains(task.tests, "def assertion(") {
		task.seconds = plusSeconds
	}
	task.grade(row)
}

func (f *fieldReader) humanEvalTests() string {
	return fmt.Sprintf("%s\n\ncheck(%s)\n", f.text("test"), f.word("entry_point"))
}

// askForFunction takes the row's prompt as the start of a Python file.
func (f *fieldReader) askForFunction(row *Row) pythonTask {
	// Some tests call helpers that only the stub defines.
	task := pythonTask{prelude: row.Prompt, seconds: baseSeconds}
	if body := f.text("canonical_solution"); body != "" {
		task.reference = row.Prompt + body
	}
	request := "Complete this Python function."
	// MBPP+ gives only a description, as a docstring.
	if f.record["plus_input"] != nil && strings.HasPrefix(row.Prompt, `"""`) {
		request = "Write the Python function that this describes."
	}
	if strings.TrimSpace(row.Prompt) != "" {
		row.Prompt = fmt.Sprintf("%s Write all of it, with its imports, to %s in the working folder.\n\n```python\n%s\n```",
			request, solutionFile, strings.Trim(row.Prompt, "\n"))
	}
	return task
}

// evalPlus reads HumanEval+ and MBPP+ as EvalPlus releases them: with inputs, whose right outputs are the reference's.
func (f *fieldReader) evalPlus(row *Row) {
	task := f.askForFunction(row)
	if task.reference == "" {
		f.fail("the row has plus_input but no canonical_solution to give the right outputs: add it")
	}
	if f.record["test"] != nil {
		task.tests = f.humanEvalTests()
	}
	task.tests += f.text("assertion") + "\n"
	tolerance, err := strconv.ParseFloat(cmp.Or(f.word("atol"), "0"), 64)
	inputs := slices.Concat(f.inputs("base_input"), f.inputs("plus_input"))
	if strings.TrimSpace(task.tests) == "" && len(inputs) == 0 {
		f.fail("the row has no inputs, so any answer would pass: add them")
	}
	described, encodingErr := json.Marshal(struct {
		ID         string            `json:"id"`
		EntryPoint string            `json:"entry_point"`
		Reference  string            `json:"reference"`
		Tolerance  float64           `json:"atol"`
		Inputs     []json.RawMessage `json:"inputs"`
	}{row.ID, f.word("entry_point"), task.reference, tolerance, append([]json.RawMessage{}, inputs...)})
	if err != nil || encodingErr != nil {
		f.fail("atol is %.40q: it must be a number", f.word("atol"))
	}
	task.tests += `__import__("runpy").run_path(".check-plus.py")` + "\n"
	task.files = []queue.File{{Path: ".check-plus.py", Content: plusTests}, {Path: ".check-task.json", Content: described}}
	task.helpers, task.seconds = task.reference, plusSeconds
	task.grade(row)
}

// inputs reads a list of calls. MBPP+ writes one that is empty as {}.
func (f *fieldReader) inputs(name string) []json.RawMessage {
	f.unquote(name)
	if template.Text(f.record[name]) == "{}" {
		return nil
	}
	calls := f.values(name)
	if slices.ContainsFunc(calls, func(call json.RawMessage) bool { return call[0] != '[' }) {
		f.fail("%s must list the arguments of each call, as [[1, 2], [3, 4]]", name)
	}
	return calls
}

// mbpp reads the original rows, the sanitized ones, and Hugging Face's MBPP+, whose further tests are in test.
func (f *fieldReader) mbpp(row *Row) {
	imports, shown := strings.Join(f.texts("test_imports"), "\n"), strings.Join(f.texts("test_list"), "\n")
	if strings.TrimSpace(shown) == "" {
		f.fail("test_list is empty, so any answer would pass: add its asserts")
	}
	if f.record["plus_input"] != nil {
		f.fail("the row has plus_input but no entry_point to call with it: add that and canonical_solution, as EvalPlus has them")
	}
	if len(f.texts("challenge_test_list")) > 0 {
		f.note("as in MBPP's paper, an answer is run on test_list, and not on challenge_test_list")
	}
	if setup := f.text("test_setup_code"); setup != "" {
		shown = setup + "\n" + shown
	}
	if text := cmp.Or(row.Prompt, f.text("text")); strings.TrimSpace(text) != "" {
		row.Prompt = fmt.Sprintf("%s\n\nWrite your code to %s in the working folder. It must pass these tests:\n\n```python\n%s\n```",
			text, solutionFile, strings.TrimSpace(imports+"\n"+shown))
	}
	task := pythonTask{prelude: imports, tests: shown, reference: f.text("code"), seconds: baseSeconds}
	if plus := f.text("test"); plus != "" {
		task.tests, task.seconds = shown+"\n\n"+plus, plusSeconds
		if definesCheck().MatchString(plus) {
			f.fail("test defines check, and the row does not say what to call it with: add entry_point")
		}
	}
	task.grade(row)
}

var definesCheck = lazy.Regexp(`(?m)^def check\(candidate`)

// WantsPythonFile reports whether the row's answer is a file that its Python tests run.
func (r Row) WantsPythonFile() bool { return r.CheckMentions(graderFile) }

func (t pythonTask) grade(row *Row) {
	row.Setup = &queue.Stage{Command: needPython(t.prelude + "\n" + t.helpers + "\n" + t.tests), Repeatable: true}
	if t.reference != "" {
		row.Solution = &queue.Stage{Files: []queue.File{{Path: solutionFile, Content: []byte(t.reference)}}}
	}
	row.Check = &queue.Stage{
		Files: append([]queue.File{
			{Path: graderFile, Content: grader},
			{Path: ".check-prelude.py", Content: []byte(t.prelude)},
			{Path: ".check-tests.py", Content: []byte(t.tests)},
		}, t.files...),
		// -I keeps a file that the agent left from standing in for a standard module.
		Command: fmt.Sprintf("python3 -I %s %d .check-prelude.py %s .check-tests.py", graderFile, t.seconds, solutionFile),
		Timeout: queue.Duration(time.Duration(waitFactor*t.seconds) * time.Second),
	}
}

var (
	importLine = lazy.Regexp(`(?m)^[ \t]*(?:from +(\w+)[\w.]* +import\b|import +([\w.]+(?: +as +\w+)?(?: *, *[\w.]+(?: +as +\w+)?)*) *(?:[#;]|\r?$))`)
	// optionalImport shows that the code can do without a module.
	optionalImport = lazy.Regexp(`except[^:\n]*(?:ImportError|ModuleNotFoundError)`)
	// everywhere are the modules that these datasets use most, and that are not worth a start of Python.
	everywhere = strings.Fields("solution __future__ bisect collections copy functools heapq itertools math operator random re string sys typing")
)

// needPython returns a command that fails, before a model is paid, in a sandbox where the code would fail every answer.
func needPython(code string) string {
	command := `command -v python3 >/dev/null || { echo 'this dataset needs python3 in the sandbox' >&2; exit 1; }`
	var modules []string
	for _, part := range importLine().FindAllStringSubmatch(code, -1) {
		for written := range strings.SplitSeq(part[1]+part[2], ",") {
			name, _, _ := strings.Cut(strings.Fields(written)[0], ".")
			if !slices.Contains(everywhere, name) && !slices.Contains(modules, name) {
				modules = append(modules, name)
			}
		}
	}
	if len(modules) == 0 || optionalImport().MatchString(code) {
		return command
	}
	return command + fmt.Sprintf(`
python3 -I -c 'import site; site.addsitedir(site.getusersitepackages()); import %[1]s' ||
{ echo 'the tests import %[1]s: install what is missing in the sandbox, or give an --image that has it' >&2; exit 1; }`, strings.Join(modules, ", "))
}

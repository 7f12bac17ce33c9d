package dataset

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// An eval script prints these lines around the tests' output, and after them their exit status.
const (
	sweStart      = ">>>>> Start Test Output"
	sweEnd        = ">>>>> End Test Output"
	sweSaveStatus = "tests_status=$?"
	sweShowStatus = `echo ">>>>> Test Exit Code: $tests_status"`
)

// sweParsers gives the grader's name for each of the harness's log parsers that it has.
var sweParsers = map[string]string{
	"pytest": "pytest", "astroid": "pytest", "flask": "pytest", "marshmallow": "pytest", "pvlib": "pytest",
	"pyvista": "pytest", "sqlfluff": "pytest", "xarray": "pytest",
	"pytest_options": "pytest_options", "pydicom": "pytest_options", "pylint": "pytest_options", "requests": "pytest_options",
	"pytest_v2": "pytest_v2", "astropy": "pytest_v2", "scikit": "pytest_v2", "sphinx": "pytest_v2",
	"django": "django", "matplotlib": "matplotlib", "seaborn": "seaborn", "sympy": "sympy",
}

// sweEvalScript returns the script that applies the row's test_patch and runs its tests, and names
// the parser of their output. Newer rows have both. For older ones, they follow from the repository.
func (f *fieldReader) sweEvalScript(tests *sweTests) string {
	repo, script := f.word("repo"), f.text("eval_script")
	recipe, known := sweRecipeOf(repo, f.word("version"))
	isPytestID := func(name string) bool { return strings.Contains(name, ".py::") }
	if !known && slices.ContainsFunc(tests.FailToPass, isPytestID) {
		recipe = sweRecipe{parser: "pytest", test: "python -m pytest -rA"}
	}
	tests.Parser = recipe.parser
	if name := f.word("log_parser"); name != "" {
		tests.Parser = sweParsers[strings.TrimPrefix(name, "parse_log_")]
		if tests.Parser == "" {
			f.fail("log_parser is %.80q, and only those of Python's repositories are supported: leave the row out", name)
		}
	}
	switch {
	case tests.Parser == "", script == "" && recipe.test == "":
		f.fail("drover does not know how the tests of the repo %.80q are run: give the row an eval_script and a log_parser", repo)
	case script != "":
		return f.withExitStatus(script)
	case !known:
		f.note(fmt.Sprintf("the repo %.80s is not one of SWE-bench's, and its rows have no eval_script, so their tests are run with %s", repo, recipe.test))
	}
	files := patchedFiles(f.text("test_patch"))
	if len(files) == 0 {
		f.fail("test_patch changes no file, so no tests can be run: add it as git diff writes it")
	}
	return recipe.script(f.word("base_commit"), files)
}

// withExitStatus has a published script print the status of the command before its last marker.
func (f *fieldReader) withExitStatus(script string) string {
	lines := strings.Split(strings.TrimSpace(script), "\n")
	end := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, sweEnd) })
	if end < 0 || !strings.Contains(script, sweStart) {
		f.fail("eval_script must print %q before its tests, and %q after them", sweStart, sweEnd)
		return ""
	}
	// The harness turns tracing on, and published scripts rely on that to print their markers.
	return strings.Join(slices.Concat([]string{"set -uxo pipefail"}, lines[:end], []string{sweSaveStatus, lines[end], sweShowStatus}, lines[end+1:]), "\n") + "\n"
}

// A patchedFile has the same name before and after, unless it is renamed.
type patchedFile struct{ before, after string }

var diffHeading = lazy.Regexp(`(?m)^diff --git (a/.*|"a/.*") (b/.*|"b/.*")$`)

func patchedFiles(patch string) (files []patchedFile) {
	name := func(written string) string {
		if unquoted, err := strconv.Unquote(written); err == nil {
			written = unquoted
		}
		return written[len("a/"):]
	}
	for _, match := range diffHeading().FindAllStringSubmatch(patch, -1) {
		files = append(files, patchedFile{name(match[1]), name(match[2])})
	}
	return files
}

// script puts the files that the test patch changes back as they were, whatever the agent did to them.
func (r sweRecipe) script(commit string, files []patchedFile) string {
	lines := []string{`repository=$PWD`, `[ ! -e /opt/miniconda3/bin/activate ] || { source /opt/miniconda3/bin/activate; conda activate testbed; }`, `cd "$repository"`, r.prepare, r.install}
	command := r.test
	for _, file := range files {
		for _, name := range slices.Compact([]string{file.before, file.after}) {
			lines = append(lines, fmt.Sprintf("git --literal-pathspecs checkout %s -- %[2]s 2>/dev/null || rm -rf -- %[2]s", quote(commit), quote(name)))
		}
		if target := r.target(file.after); target != "" {
			command += " " + quote(target)
		}
	}
	lines = append(lines, "git apply --verbose "+testsDir+"/test.patch", "echo "+quote(sweStart), command, sweSaveStatus, "echo "+quote(sweEnd), sweShowStatus)
	return strings.Join(lines, "\n") + "\n"
}

// target returns what the test command is given for a file, or "" for one that holds data.
func (r sweRecipe) target(file string) string {
	if slices.Contains([]string{".json", ".png", ".csv", ".txt", ".md", ".jpg", ".jpeg", ".pkl", ".yml", ".yaml", ".toml"}, path.Ext(file)) {
		return ""
	}
	if r.parser == "django" {
		return strings.ReplaceAll(strings.TrimPrefix(strings.TrimSuffix(file, ".py"), "tests/"), "/", ".")
	}
	return file
}

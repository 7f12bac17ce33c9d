package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
)

func sampleDataset(t *testing.T, name string) string {
	return testenv.Must(filepath.Abs(filepath.Join("testdata/datasets", name)))(t)
}

// replies has a right and a plausible wrong reply for each row of testdata/datasets, by a part of its prompt.
// The wrong programs pass the tests that are not the "plus" ones.
var replies = map[string][2]string{
	"12 ewes":            {"She now has **19** ewes, 7 more than before.", "19 would be too many. The answer is 18."},
	"250 posts":          {`250 × 5 gives \boxed{\$1{,}250}.`, "They cost $250."},
	"cools by 9":         {"It is −5 degrees.", "It is 5 degrees."},
	"odd prime":          {"The answer is (B).", "A) 1"},
	"gives wool":         {"**D) Sheep**", "Not D. The answer is C."},
	"function call its":  {"A", "B"},
	"melts in the sun":   {"B. Ice melts.", "A. Iron"},
	"a spider":           {"Answer: C", "Answer: D"},
	"Ann stands":         {"Ann is left, so the answer is (B).", "So the answer is (A)."},
	"not not":            {"Two nots undo each other. So the answer is False.", "It holds False. So the answer is True."},
	"(3 - 8)":            {"-5 * 2. So the answer is -10.", "So the answer is 10."},
	"Sort the":           {"So the answer is ewe lamb ram.", "So the answer is ewe ram lamb."},
	"Close the brackets": {"So the answer is > ].", "So the answer is ] >."},
	"area $12$":          {`\boxed{2\sqrt3}`, `\boxed{3}`},
	"midpoint":           {`\boxed{(1/2, 2)}`, `\boxed{(2, 1/2)}`},
	"capital of France":  {"ANSWER: B", "ANSWER: A"},
	"first in flock.csv": {"Dolly.", "name"},
	"half of x":          {"def half(x):\n    return x * 0.5", "def half(x):\n    return x // 2"},
	"two tuples share":   {"def similar_elements(a, b):\n    return sorted(set(a) & set(b))", "def similar_elements(a, b):\n    return [x for x in a if x in b][:1]"},
}

// replyByModelName gives the wrong reply as the model "wrong", and otherwise the right one.
func replyByModelName(_ context.Context, req modeltest.Request) modeltest.Response {
	for part, both := range replies {
		reply := both[0]
		if req.Model == "wrong" {
			reply = both[1]
		}
		switch {
		case !strings.Contains(req.Prompt(), part):
		case strings.HasPrefix(reply, "def ") && req.Step == 1:
			return modeltest.Call("write_file", map[string]string{"path": "solution.py", "content": reply + "\n"})
		default:
			return modeltest.Say(reply)
		}
	}
	return modeltest.Say("I was not asked a question.")
}

func TestEachPublishedLayoutPassesOnlyWithRightAnswers(t *testing.T) {
	t.Parallel()
	for name, rows := range map[string]int{
		"gsm8k.jsonl": 3, "gsm8k.parquet": 3, "mmlu": 3, "mmlu.parquet": 3, "mmlu-pro.jsonl": 3, "arc.jsonl": 2, "arc.parquet": 2, "arc.csv": 2,
		"bbh.json": 5, "math": 2, "math500.jsonl": 2, "humaneval-plus.jsonl": 1, "humaneval-plus.parquet": 1,
		"mbpp.jsonl": 1, "mbpp-plus.jsonl": 1, "mbpp-plus.parquet": 1, "inspect/samples.jsonl": 2,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHome(t, replyByModelName).withPython()
			for flag, passed := range map[string]int{"--agent=oracle": rows, "--agent=nop": 0, "--model=right": rows, "--model=wrong": 0} {
				testenv.NoError(t, os.RemoveAll(h.path("out")))
				s := ask[results.Summary](h, batchRun(sampleDataset(t, name), flag)...)
				if s.Passed != passed || s.Failed != rows-passed || flag != "--agent=nop" && s.Unreadable > 0 {
					t.Errorf("%s gives\n%s", flag, h.read("out/results.jsonl"))
				}
			}
		})
	}
}

func TestHumanEvalRowWithFurtherInputsIsScoredByThemToo(t *testing.T) {
	t.Parallel()
	h := newHome(t, replyByModelName).withPython()
	base, _, _ := strings.Cut(h.read(sampleDataset(t, "humaneval.jsonl")), "\n")
	plus := strings.Replace(base, `"Own/0"`, `"Own/1", "plus_input": [[5]]`, 1)
	h.ok(batchRun(h.write("data.jsonl", base+"\n"+plus), "--model", "wrong")...)
	h.expectStatuses("passed failed")
}

func TestTestsThatLackALibraryEndInErrorsThatNameIt(t *testing.T) {
	t.Parallel()
	h := newHome(t, replyByModelName).withPython()
	base, _, _ := strings.Cut(h.read(sampleDataset(t, "humaneval.jsonl")), "\n")
	dataset := h.write("data.jsonl", strings.Replace(base, `"def check`, `"import no_such_library as np\n\ndef check`, 1)+`
{"prompt": "Write solver.py", "check_files": {"t.py": "import numpy, solver"}, "check": "python3 -S t.py"}
{"prompt": "Write solver.py", "check_files": {"t.py": "import solver"}, "check": "python3 -S t.py"}`)
	h.run(batchRun(dataset, "--retries", "0")...).expect(1, "for want of a Python module")
	h.expectStatuses("error error failed")
	if all := h.batchResults(); !strings.Contains(all[0].Error, "No module named 'no_such_library'") || all[0].Usage.ModelCalls > 0 || !strings.Contains(all[1].Error, "numpy") {
		t.Errorf("got %+v", all)
	}
}

func TestQuestionIsSentWithItsChoicesAndReadAsAChoice(t *testing.T) {
	t.Parallel()
	h := newHome(t, func(_ context.Context, req modeltest.Request) modeltest.Response {
		if strings.HasPrefix(req.Prompt(), "Capital of France?\n\nA) Rome\nB) Paris") {
			return modeltest.Say("(B)")
		}
		return modeltest.Say("I cannot be sure.")
	})
	dataset := h.write("data.jsonl", `{"question": "Capital of France?", "choices": ["Rome", "Paris"], "target": "B"}
{"question": "Capital of Peru?", "choices": ["Rome", "Lima"], "target": "B"}`)
	for _, flags := range [][]string{nil, {"--scorer", "contains"}} {
		testenv.NoError(t, os.RemoveAll(h.path("out")))
		h.run(batchRun(dataset, flags...)...).expect(0, "no answer could be read in 1 trial")
		h.expectStatuses("passed failed")
	}
	if r := h.batchResults(); h.batchSummary().Unreadable != 1 || r[0].Answer != "B" || !strings.Contains(h.read("out/results.jsonl"), `"target":"B","metadata":{}`) {
		t.Errorf("got %s", h.read("out/results.jsonl"))
	}
}

func TestFileBesideTheDatasetReachesTheSandbox(t *testing.T) {
	t.Parallel()
	h := newHome(t, nil)
	h.write("set/data.csv", "a,b\n")
	h.ok(batchRun(h.write("set/samples.jsonl", `{"input": "p", "files": {"data.csv": "data.csv"}, "check": "grep -x a,b data.csv"}`), "--agent", "nop")...)
	h.expectStatuses("passed")
}

func TestDryRunShowsThePromptsThatTheModelThenGets(t *testing.T) {
	t.Parallel()
	h := newHome(t, sayPrompt)
	dataset := h.write("data.csv", "Item;Gold;Size\r\n\"{\"\"q\"\": \"\"2+2\"\"}\";4;\r\n")
	command := batchRun(dataset, "--template", `Say \boxed{} for {item.q}{size}`, "--field", "target=gold")
	shown := h.ok(append(command, "--dry-run")...)
	if _, err := os.Stat(h.path("out")); err == nil || len(h.model.Requests()) > 0 {
		t.Error("something was run")
	}
	h.ok(command...)
	if sent := h.model.Last().Prompt(); sent != `Say \boxed{} for 2+2` || !strings.Contains(shown, "\n"+sent+"\n") || !strings.Contains(shown, " 4\n") {
		t.Errorf("the model got %q after\n%s", sent, shown)
	}
}

func TestADryRunRefusesTheFlagsThatTheRealRunRefuses(t *testing.T) {
	t.Parallel()
	h := newHome(t, sayPrompt)
	rows := h.write("rows.jsonl", `{"prompt": "2 + 2?", "target": "4"}`)
	for flag, said := range map[string]string{
		"--repo=/srv/app": "a batch takes no repository", "--push": "a batch takes no repository", "--ask": "drop --ask",
		"--check=true": "a batch takes no --check", "--skill=notes": "never get skills",
		"--judge-model=m": "no row gets one", "--backend=dokker": "unknown backend",
	} {
		h.run("batch", "run", rows, flag, "--dry-run").refused(said)
		h.run("batch", "run", rows, flag, "--out", "out").refused(said)
	}
}

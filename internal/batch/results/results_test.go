package results

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/queue"
)

func take(t *testing.T, dir string) *Writer {
	t.Helper()
	w, err := Take(dir, Manifest{}, Claim{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return w
}

// filled has a row for each word, and a sample for each of its letters: p, f, u or e.
func filled(t *testing.T, rows string) *Writer {
	t.Helper()
	w := take(t, t.TempDir())
	for row, samples := range strings.Fields(rows) {
		for sample, letter := range samples {
			r := Result{Trial: Trial{strconv.Itoa(row), sample}, Status: map[rune]Status{'p': Passed, 'f': Failed, 'u': Unscored, 'e': Error}[letter]}
			r.RunID = r.ID + "." + strconv.Itoa(sample)
			if err := w.Add(Entry{Result: r, Transcript: &Transcript{RunID: r.RunID}, Trajectory: json.RawMessage(`{"run_id":"` + r.RunID + `"}`)}); err != nil {
				t.Fatal(err)
			}
		}
	}
	return w
}

func TestErrorsAreLeftOutOfEveryScore(t *testing.T) {
	s, err := filled(t, "pp pf ff pe ee uu").Summarize()
	if want := (Counts{Trials: 12, Passed: 4, Failed: 3, Unscored: 2, Errors: 3}); err != nil || s.Counts != want {
		t.Fatalf("got %+v and %v", s.Counts, err)
	}
	if s.PassAtK[1] != 2.5/4 || s.Rows[1] != 4 || s.PassAtK[2] != 2.0/3 || s.Rows[2] != 3 || math.Abs(s.StdErr[2]-1.0/3) > 1e-9 || len(s.PassAtK) != 2 {
		t.Errorf("got %+v", s)
	}
}

func TestResumeDropsErrorsAndWhatACrashLeftHalfDone(t *testing.T) {
	first := filled(t, "p e f")
	first.Close()
	whole := map[string][]byte{}
	for _, name := range []string{ResultsFile, transcriptsFile, trajectoriesFile} {
		whole[name], _ = os.ReadFile(first.Path(name))
	}
	for cut, want := range map[int]int{0: 2, 1: 2, 2: 1, 100: 1} {
		for name, data := range whole {
			if name == ResultsFile {
				data = data[:len(data)-cut]
			}
			_ = os.WriteFile(first.Path(name), data, 0o644)
		}
		w := take(t, first.Dir)
		w.Close()
		if !w.Done(Trial{ID: "0"}) || w.Done(Trial{ID: "1"}) || w.Done(Trial{ID: "2"}) != (want == 2) {
			t.Errorf("with %d bytes cut, these are done: %v", cut, w.done)
		}
		for name := range whole {
			if data, _ := os.ReadFile(w.Path(name)); strings.Count(string(data), "}\n") != want || data[len(data)-1] != '\n' {
				t.Errorf("with %d bytes cut, %s is %s", cut, name, data)
			}
		}
	}
}

func TestDamageInTheMiddleIsReportedAndLeftAlone(t *testing.T) {
	w := filled(t, "")
	w.Close()
	const damaged = "{}\n{oops\n{}\n"
	_ = os.WriteFile(w.Path(ResultsFile), []byte(damaged), 0o644)
	_, err := Take(w.Dir, Manifest{}, Claim{})
	if data, _ := os.ReadFile(w.Path(ResultsFile)); err == nil || !strings.Contains(err.Error(), "line 2") || string(data) != damaged {
		t.Errorf("got %v, and the file is %q", err, data)
	}
}

func TestComparePairsTheRowsThatBothScored(t *testing.T) {
	s, err := Compare(filled(t, "f f ff p p e").Source(), filled(t, "p p pf f p p").Source())
	c := s.Pairs[0]
	if err != nil || !slices.Equal(c.Fixed, []string{"0", "1", "2"}) || !slices.Equal(c.Broke, []string{"3"}) ||
		c.Rows != 5 || c.Unpaired != 1 || c.A != 0.4 || c.B != 0.7 || c.Difference != 0.3 || math.Abs(c.PValue-0.625) > 1e-9 {
		t.Errorf("got %+v and %v", c, err)
	}
}

func TestTermsMayChangeOnlyWhileAllTrialsAreErrors(t *testing.T) {
	for rows, allowed := range map[string]bool{"e e": true, "e f": false, "u": false} {
		first := filled(t, rows)
		first.Manifest.ID = "old"
		first.Close()
		for _, terms := range []Terms{{DatasetSHA256: "other"}, {Timeout: 1}, {CheckTimeout: 1}, {Model: "other"}} {
			_ = first.WriteJSON(manifestFile, first.Manifest)
			w, err := Take(first.Dir, Manifest{ID: "new", Terms: terms}, Claim{Wanted: func(t Trial) bool { return t.ID == "0" }})
			if (err == nil) != (allowed && terms.DatasetSHA256 == "") {
				t.Fatalf("%q with %+v gives %v", rows, terms, err)
			}
			if err == nil {
				if w.Close(); w.Replaced != "old" || w.Manifest.ID != "new" || w.Before.Trials != 0 {
					t.Errorf("got %+v", w)
				}
			}
		}
	}
}

func TestChecksThatLackAProgramAreCounted(t *testing.T) {
	w := filled(t, "")
	for sample, code := range []int{1, 127, 126} {
		_ = w.Add(Entry{Result: Result{Trial: Trial{Sample: sample}, Status: Failed, Check: &queue.StageResult{ExitCode: code}}})
	}
	if s, err := w.Summarize(); err != nil || s.NoProgram != 2 || s.FirstNoProgram.Sample != 1 {
		t.Errorf("got %+v and %v", s, err)
	}
}

func TestSeveralBatchesAreComparedOnTheRowsThatAllScored(t *testing.T) {
	s, err := Compare(filled(t, "f f f f f f f").Source(), filled(t, "p p p p p p p").Source(), filled(t, "p p p f f f e").Source())
	if err != nil || s.Rows != 6 || s.Unpaired != 1 || s.Batches[2].PassAt1 != 0.5 {
		t.Fatalf("got %+v and %v", s, err)
	}
	// The p-values are 2/64, 2/8 and 2/8.
	for i, want := range []float64{3 * 2.0 / 64, 2 * 2.0 / 8, 2 * 2.0 / 8} {
		if math.Abs(s.Pairs[i].Adjusted-want) > 1e-9 {
			t.Errorf("got %+v, want %v", s.Pairs[i], want)
		}
	}
}

func TestScoresAreGivenByAnyMetadataField(t *testing.T) {
	w := filled(t, "")
	for i, labels := range []string{`{"tags": ["x", "y"], "a": {"b": 10}}`, `{"tags": ["x"], "a": {"b": 9}}`, `{}`} {
		r := Result{Trial: Trial{ID: strconv.Itoa(i)}, Status: Failed, Score: new(float64(i) / 4)}
		_ = json.Unmarshal([]byte(labels), &r.Metadata)
		_ = w.Add(Entry{Result: r})
	}
	by, err := w.Source().Groups([]string{"tags", "a.b"})
	if got := fmt.Sprint(by); err != nil || got != "map[a.b:[{ 1 1 0 0.5 0} {9 1 1 0 0.25 0} {10 1 1 0 0 0}] tags:[{ 1 1 0 0.5 0} {x 2 2 0 0.125 0.125} {y 1 1 0 0 0}]]" {
		t.Errorf("got %s and %v", got, err)
	}
}

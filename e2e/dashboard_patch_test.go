package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/browsertest"
)

// The names are ones that git quotes, and the lines look like a patch's own.
var (
	oddNames = []string{"plain", "a b", "naïve", `say "so"`, `back\slash`, "tab\there", "b", "日本語", "new\nline"}
	oddLines = []string{"", "x", "y", "+", "-", "++ b/x", "-- a/x", "@@ -1 +1 @@", "diff --git a/x b/x", `\ No newline at end of file`, "rename to z", "cr\r"}
)

func TestTheDashboardNumbersEachLineOfAnyPatchAsItsFilesDo(t *testing.T) {
	t.Parallel()
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	git := func(args ...string) string {
		cmd := exec.Command(testenv.Need(t, "git"), args...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
		return string(testenv.Must(cmd.Output())(t))
	}
	writeFiles := func() map[string][]string {
		files := map[string][]string{}
		for i := range 200 {
			name := fmt.Sprint(oddNames[i%len(oddNames)], i)
			for range 1 + random.IntN(25) {
				files[name] = append(files[name], oddLines[random.IntN(len(oddLines))])
			}
			text := strings.Join(files[name], "\n") + []string{"\n", "."}[random.IntN(2)]
			testenv.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
			files[name] = strings.Split(text, "\n")
		}
		return files
	}
	git("init", "--quiet")
	before := writeFiles()
	git("add", ".")
	after := writeFiles()
	patch := testenv.Must(json.Marshal(git("diff", "--unified=1")))(t)

	type file struct {
		Name           string
		Added, Removed int
		Lines          []struct {
			Text     string
			Old, New int
		}
	}
	var counts strings.Builder
	for _, f := range browsertest.Eval[[]file](newDashboard(t).Window, fmt.Sprintf(`import("/assets/patch.js").then(m => m.parsePatch(%s))`, patch)) {
		fmt.Fprintf(&counts, "%d\t%d\t%s\x00", f.Added, f.Removed, f.Name)
		for _, line := range f.Lines {
			if line.Old > 0 && before[f.Name][line.Old-1] != line.Text[1:] || line.New > 0 && after[f.Name][line.New-1] != line.Text[1:] {
				t.Fatalf("%q has no line %+v", f.Name, line)
			}
		}
	}
	wantEqual(t, "the counts", counts.String(), git("diff", "--numstat", "-z"))
}

package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestDryRunShowsThePromptOfEveryStep(t *testing.T) {
	t.Parallel()
	h := newHome(t, nil)
	for name, content := range map[string]string{
		"task.toml":                  "[[steps]]\nname = \"shear\"\n[[steps]]\nname = \"card\"\n",
		"environment/Dockerfile":     "FROM scratch",
		"tests/test.sh":              "true",
		"steps/shear/instruction.md": "Shear the ewe.",
		"steps/card/instruction.md":  "Card the wool:\n  gently.",
	} {
		h.write("wool/"+name, content)
	}
	const both = "── Row wool, step 1 of 2: shear\nShear the ewe.\n── Row wool, step 2 of 2: card\nCard the wool:\n  gently.\n──\n"
	if shown := h.ok("batch", "run", "wool", "--dry-run"); !strings.HasPrefix(shown, both) || strings.Contains(shown, "\nSkills ") {
		t.Errorf("it shows\n%s", shown)
	}
	type step struct{ Name, Prompt string }
	row := ask[struct {
		First []struct {
			Prompt string
			Steps  []step `json:"task_steps"`
		}
	}](h, "batch", "run", "wool", "--dry-run").First[0]
	if row.Prompt != "Shear the ewe." || !slices.Equal(row.Steps, []step{{"shear", "Shear the ewe."}, {"card", "Card the wool:\n  gently."}}) {
		t.Errorf("got %+v", row)
	}

	h.write("wool/task.toml", h.read("wool/task.toml")+"[environment]\nskills_dir = \"/skills\"\n")
	if shown := h.ok("batch", "run", "wool", "--dry-run"); !strings.Contains(shown, "follows each prompt") {
		t.Errorf("with skills, it shows\n%s", shown)
	}
}

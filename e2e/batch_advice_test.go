package e2e

import (
	"strings"
	"testing"
)

func TestABatchWarnsOfTheLocalBackendOnlyIfItsAgentHasTools(t *testing.T) {
	t.Parallel()
	const warning = "can read the whole machine"
	h := newHome(t, sayPrompt)
	dataset := h.write("data.csv", "prompt,target\na,a\n")
	if bare := h.run(batchRun(dataset, "--toolsets", "none")...).expect(0, ""); strings.Contains(bare.stderr, warning) {
		t.Errorf("a model without tools got the warning: %s", bare.stderr)
	}
	h.run("batch", "run", dataset, "--out", "harness", "--toolsets", "none", "--harness-command", "echo a").expect(0, warning)
}

func TestScoresByAFieldSayThatTheRowsHaveNoMetadata(t *testing.T) {
	t.Parallel()
	h := newHome(t, sayPrompt)
	h.ok(batchRun(h.write("data.csv", "prompt,target\na,a\n"))...)
	h.run("batch", "status", "out", "--by", "subject").refused(`"subject", or any other: leave --by out`)
}

func TestABatchsHelpListsNoFlagThatItRefuses(t *testing.T) {
	t.Parallel()
	help := newHome(t, sayPrompt).ok("batch", "run", "--help")
	for _, flag := range []string{"--skill ", "--check ", "--ask ", "--repo ", "--ref ", "--branch ", "--push ", "--pr "} {
		if strings.Contains(help, flag) {
			t.Errorf("the help lists %s", flag)
		}
	}
}

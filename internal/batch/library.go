package batch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/batch/dataset"
	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/queue"
)

// libraries are Python's best known. Any other module that a check cannot
// import may be one that the agent was to write, and that is its failure.
var libraries = strings.Fields(`numpy scipy pandas sympy matplotlib sklearn torch tensorflow jax networkx
	pytest hypothesis requests yaml PIL cv2 bs4 lxml dateutil pydantic jsonschema openpyxl pyarrow`)

var (
	noModule    = lazy.Regexp(`No module named '?(\w+)`)
	asksToSetUp = lazy.Regexp(`(?i)\b(?:install|dependenc|requirements|environment)`)
)

// missingLibrary returns an error if a check failed because the sandbox lacks a library that it uses itself.
func missingLibrary(row dataset.Row, check *queue.StageResult) error {
	found := noModule().FindStringSubmatch(check.Output)
	if check.ExitCode == 0 || found == nil || !slices.Contains(libraries, found[1]) || asksToSetUp().MatchString(row.Prompt) {
		return nil
	}
	for _, use := range []string{"import ", "from ", "-m ", ", "} {
		if row.CheckMentions(use + found[1]) {
			return fmt.Errorf("the check needs the Python module %s, which the sandbox lacks: install it there, or give an --image that has it", found[1])
		}
	}
	return nil
}

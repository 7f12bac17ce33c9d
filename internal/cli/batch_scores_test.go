package cli

import (
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/batch/results"
)

func TestScoresByAFieldLineUp(t *testing.T) {
	var out strings.Builder
	groups := []results.Group{{Value: "algebra", Score: 0.05, StdErr: 0.05, Rows: 20}, {Value: "数学", Score: 1, Rows: 1}, {Score: 0.5, StdErr: 0.25, Rows: 4}}
	(&app{stdout: &out}).printFields([][2]string{{"By topic", groupLines(groups)}})
	const want = `By topic  algebra    5.0% ±  5.0%  (20 rows)
          数学     100.0% ±  0.0%  (1 row)
          none      50.0% ± 25.0%  (4 rows)
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/queue"
)

// These bound the diff that is shown unasked.
const shownDiffLines, shownDiffBytes = 200, 16 << 10

// describeDiff returns the start of the diff of a run that failed its check, or says why there is none.
// It is empty for any other run.
func describeDiff(ctx context.Context, s *session, run queue.Run) string {
	if run.Cause != queue.CauseCheck {
		return ""
	}
	var start diffStart
	err := s.RunDiff(ctx, run.ID, client.StepQuery{}, &start)
	switch diff := strings.TrimSuffix(start.text.String(), "\n"); {
	case start.full:
		return fmt.Sprintf("%s\n… 'drover runs diff %s' prints all of it", diff, run.ID)
	case err != nil:
		return "There is no diff: " + err.Error()
	case diff == "":
		return "No changes."
	default:
		return diff
	}
}

// diffStart keeps the start of a diff, and then fails, so that the rest is not fetched.
type diffStart struct {
	text  strings.Builder
	lines int
	full  bool
}

func (d *diffStart) Write(p []byte) (int, error) {
	for line := range strings.Lines(string(p)) {
		d.full = d.full || d.lines == shownDiffLines || d.text.Len()+len(line) > shownDiffBytes
		if d.full {
			return 0, errors.New("the diff is longer than is shown")
		}
		d.text.WriteString(line)
		d.lines += strings.Count(line, "\n")
	}
	return len(p), nil
}

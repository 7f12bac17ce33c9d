package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/queue"
)

func (a *app) runsBundleCommand() *cobra.Command {
	return a.aboutRun("bundle", "Write a run's commits to standard output, as a bundle that git fetches from", func(ctx context.Context, s *session, run queue.Run) error {
		switch {
		case a.json:
			var bundle bytes.Buffer
			if err := s.RunBundle(ctx, run.ID, &bundle); err != nil {
				return err
			}
			return a.printJSON(struct {
				Branch  string `json:"branch"`
				Commit  string `json:"commit"`
				Content []byte `json:"content"`
			}{run.Branch, run.Commit, bundle.Bytes()})
		case isTerminal(a.stdout):
			return badInput(errors.New("a bundle is no text: add '> run.bundle'"))
		}
		return s.RunBundle(ctx, run.ID, a.stdout)
	})
}

// describeChanges says where a run's commits are.
func describeChanges(run queue.Run) string {
	switch {
	case run.Commit == "":
		return ""
	case run.Pushed:
		return fmt.Sprintf("%.12s, pushed to %s", run.Commit, run.Branch)
	}
	return fmt.Sprintf("%.12s on %s, not pushed: 'drover runs bundle %s' gives it", run.Commit, run.Branch, run.ID)
}

// tellOfChanges writes to standard error, since standard output has only the answer.
func (a *app) tellOfChanges(run queue.Run) {
	if a.json || run.State != queue.Succeeded {
		return
	}
	if text := describeChanges(run); text != "" {
		fmt.Fprintln(a.stderr, "drover: commit", text)
	}
	if run.PullRequest != "" {
		fmt.Fprintln(a.stderr, "drover: pull request", display.Printable(run.PullRequest))
	}
}

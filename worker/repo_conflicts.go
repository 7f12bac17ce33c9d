package worker

import (
	"context"
	"errors"
	"strings"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/repo"
	"github.com/drover-fleet/drover/queue"
)

// conflictRounds is how often an agent is sent back to the conflicts that it has left.
const conflictRounds = 3

// findMarkers prints the files that have conflict markers: those on its input that match the pattern, and those that git
// has listed for an unfinished merge of the agent's own. It runs no git, which would run what the clone's settings name.
const findMarkers = `{ xargs -0 grep -ls -e "$1" -- /dev/null
sed -n "s/^#$2//p" .git/MERGE_MSG | tr '\n' '\0' | xargs -0 grep -ls -e '^<<<<<<< ' -- /dev/null; } 2>/dev/null | sort -u`

// examineConflicts objects to conflict markers. It looks again if the sandbox was lost and restored.
func (a *attempt) examineConflicts(ctx context.Context, _ *queue.Outcome) (*objection, error) {
	for losses := 0; ; losses++ {
		found, err := a.filesWithMarkers(ctx)
		switch {
		case err == nil && found == "":
			return nil, nil
		case err == nil:
			files := listSome(strings.Split(found, "\n"))
			return &objection{reason: "conflict markers are left in " + files, request: "Conflict markers are left in " + files + ". Resolve those conflicts."}, nil
		}
		if err = a.stageError(ctx, "search for conflicts", err); !errors.Is(err, errSandboxLost) || losses == maxRestarts {
			return nil, err
		}
	}
}

func (a *attempt) filesWithMarkers(ctx context.Context) (string, error) {
	shell := stageShell("conflicts")
	session, err := a.sandbox.openShell(ctx, shell)
	if err != nil {
		return "", err
	}
	var found strings.Builder
	_, err = session.Shell(shell).RunHelper(ctx, backends.Helper{
		Script: findMarkers, Args: []string{repo.ConflictMarker, "\t"}, Stdin: []byte(strings.Join(a.history.repo.Start.Conflicts, "\x00")), Stdout: &found,
	})
	return strings.TrimSpace(found.String()), err
}

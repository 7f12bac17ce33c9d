package fleet

import (
	"context"
	"io"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/gitname"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

// checkRepo judges the choices that are given, among all that a job has. Only the workers know what they
// may fetch, so that is checked here only if they have this process's settings.
func (l *Local) checkRepo(given, own, profile queue.Choices) error {
	if !given.UsesRepo() && given.Cwd == "" {
		return nil
	}
	if own.Cwd == "" {
		own = own.Or(profile)
	}
	if err := own.CheckRepoUse(); err != nil {
		return invalidf("%w", err)
	}
	if url, err := gitname.ParseURL(given.Repo); err == nil && l.cfg.OwnStore && l.cfg.PermitRepo != nil {
		if err := l.cfg.PermitRepo(url); err != nil {
			return invalidf("%w", err)
		}
	}
	return nil
}

// warnOfWorkPassedOver follows a person's move that ends the work on a card. Only a run that
// succeeds is checked and pushed, so such a move may pass over work in a repository.
func (l *Local) warnOfWorkPassedOver(ctx context.Context, before, card kanban.Card) {
	if before.RunID == "" || before.Phase != kanban.PhaseWork {
		return
	}
	last, lastErr := l.runs.Get(ctx, before.RunID)
	switch {
	case lastErr != nil || last.Job.Repo == "":
	case before.Status == kanban.Running:
		warning.Sendf(ctx, "%s is cancelled, and what it had done is in no commit of the card: 'drover runs diff %[1]s' shows that", last.ID)
	case last.State != queue.Succeeded && last.Commit == "":
		warning.Sendf(ctx, "%s left no commit, so its work is not the card's: 'drover runs diff %[1]s' shows it", last.ID)
	case card.Commit != "" && !card.Pushed && !card.Merge && (last.Job.Push || last.Job.PR):
		warning.Sendf(ctx, "the card's commits have passed no check, and are not pushed: 'drover runs bundle %s' gives them, and 'drover kanban reopen %s' has an agent finish them", last.ID, card.ID)
	}
}

// RunBundle writes a run's commits as a git bundle.
func (l *Local) RunBundle(ctx context.Context, id string, w io.Writer) error {
	run, err := l.runs.Get(ctx, id)
	switch {
	case err != nil:
		return err
	case !run.State.Final():
		return client.Errorf(client.CodeRunNotEnded, "%s is %s, and its work is committed when it ends: 'drover runs diff' shows it so far", run.ID, run.State)
	case run.Bundle == "":
		return client.Errorf(client.CodeFilesNotFound, "%s has no commits: only a run with --repo that changed something has any", run.ID)
	}
	content, err := l.runs.Blobs().Get(ctx, run.Bundle)
	if err != nil {
		return explainMissingBlob(err)
	}
	defer content.Close()
	_, err = io.Copy(w, content)
	return err
}

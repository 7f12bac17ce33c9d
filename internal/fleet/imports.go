package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/scheduler/cron"
	"github.com/drover-fleet/drover/tools/memory"
)

// errUnchanged makes an update write nothing.
var errUnchanged = errors.New("nothing is to be written")

// ImportProfile stores a profile, unless one of its name is stored. Its names are not
// checked, since the settings that define them come with the same import.
func (l *Local) ImportProfile(ctx context.Context, in client.ProfileImport) (result client.Imported, err error) {
	if err := cmp.Or(fields.Of(&in.Profile).Check(), in.Profile.Grants.Check()); err != nil {
		return result, invalidf("%w", err)
	}
	_, err = l.profiles.Update(ctx, in.Profile.Name, func(stored *profile.Profile, found bool) error {
		result.Present = found
		if found || in.DryRun {
			return errUnchanged
		}
		in.Profile.Name = profile.Canonical(in.Profile.Name)
		*stored = in.Profile
		return nil
	})
	if errors.Is(err, errUnchanged) {
		return result, nil
	}
	return result, l.record(ctx, err, "profile.import", in.Profile.Name)
}

// ImportMemory adds the entries that a profile's list lacks.
func (l *Local) ImportMemory(ctx context.Context, owner string, list client.MemoryList, in client.MemoryImport) error {
	owner, err := l.ownerOf(ctx, owner, list)
	if err != nil {
		return err
	}
	store := memory.NewStore(l.runs.Redis(), memory.Limits{Notes: in.Limit, User: in.Limit})
	_, err = store.Update(ctx, owner, list, func(entries []string) ([]string, error) {
		return append(entries, slices.DeleteFunc(slices.Clone(in.Entries), func(entry string) bool { return slices.Contains(entries, entry) })...), nil
	})
	return l.record(ctx, explainFullMemory(err, list), "memory.import", owner, string(list))
}

// ImportCronJob stores a job under its own id, paused.
func (l *Local) ImportCronJob(ctx context.Context, job cron.Job) error {
	job.Creator = l.creator(ctx)
	return l.record(ctx, l.jobs.Import(ctx, job), "cron.import", job.ID, job.Name)
}

// ImportCard stores a card under its own id.
func (l *Local) ImportCard(ctx context.Context, in client.CardImport) error {
	in.Card.Job.Creator = l.creator(ctx)
	return l.record(ctx, l.cards.Import(ctx, in.Card, in.Key), "card.import", in.Card.ID)
}

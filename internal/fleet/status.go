package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/report"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler"
)

// SharedQueue returns the queue that a run moves to if the command that owns its private
// queue exits. Any other queue's name is returned as it is.
func SharedQueue(name string) string {
	if queue.IsPrivate(name) {
		return queue.DefaultQueue
	}
	return name
}

// Members lists the live workers, the oldest first, and then the schedulers.
func (l *Local) Members(ctx context.Context) ([]client.Member, error) {
	census, err := l.runs.Census(ctx)
	if err != nil {
		return nil, err
	}
	members := []client.Member{}
	for _, w := range census.Workers {
		members = append(members, client.Member{ID: w.ID, Role: client.RoleWorker, Load: &client.Load{Worker: w, Running: census.Holding[w.ID]}})
	}
	slices.SortFunc(members, func(a, b client.Member) int { return a.StartedAt.Compare(b.StartedAt) })
	schedulers, err := scheduler.IDs(ctx, l.runs)
	for _, id := range schedulers {
		members = append(members, client.Member{ID: id, Role: client.RoleScheduler})
	}
	return members, err
}

// Overview counts runs by state, queue and time.
func (l *Local) Overview(ctx context.Context) (f client.Fleet, err error) {
	census, err := l.runs.Census(ctx)
	if err != nil {
		return f, err
	}
	f.Runs, f.Queues, f.Outages, f.WaitingForFitWorker = census.Runs, census.Queues, census.Outages, census.WaitingForFitWorker
	if f.Hours, err = l.activity(ctx, time.Hour); err != nil {
		return f, err
	}
	f.Minutes, err = l.activity(ctx, time.Minute)
	return f, err
}

func (l *Local) activity(ctx context.Context, length time.Duration) ([]client.Period, error) {
	const periods = 24
	starts := make([]time.Time, periods+1)
	first := time.Now().UTC().Truncate(length).Add(-(periods - 1) * length)
	for i := range starts {
		starts[i] = first.Add(time.Duration(i) * length)
	}
	counts, err := report.CountBetween(ctx, l.runs, starts)
	if err != nil {
		return nil, err
	}
	all := make([]client.Period, periods)
	for i := range all {
		all[i] = client.Period{From: starts[i], Runs: counts[i]}
	}
	return all, nil
}

// Choices lists the names that a job may choose from.
func (l *Local) Choices(ctx context.Context) (client.Choices, error) {
	registry, err := l.cfg.Toolsets()
	if err != nil {
		return client.Choices{}, err
	}
	c := client.Choices{Toolsets: registry.Names(), Backends: l.cfg.Backends, Profiles: []string{}, Board: l.cfg.Board}
	profiles, err := l.profiles.List(ctx)
	for _, p := range profiles {
		c.Profiles = append(c.Profiles, p.Name)
	}
	return c, err
}

// Workspaces lists the named workspaces.
func (l *Local) Workspaces(ctx context.Context) ([]queue.Workspace, error) {
	return l.runs.Workspaces(ctx)
}

// RemoveWorkspace has a workspace's files deleted.
func (l *Local) RemoveWorkspace(ctx context.Context, name string) (queue.Workspace, error) {
	dropped, err := l.runs.DropWorkspace(ctx, name)
	if !errors.Is(err, queue.ErrNoWorkspace) {
		return dropped, l.record(ctx, err, "workspace.remove", name)
	}
	kept, _ := l.runs.Workspaces(ctx) // The list is only for a hint, so an error is ignored.
	var names []string
	for _, w := range kept {
		names = append(names, w.Name)
	}
	if nearest, likely := suggest.Nearest(name, names); likely {
		return dropped, fmt.Errorf("%w: did you mean %q?", err, nearest)
	}
	return dropped, fmt.Errorf("%w: 'drover workspaces list' shows those that are kept", err)
}

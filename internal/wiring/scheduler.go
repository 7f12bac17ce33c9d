package wiring

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/scheduler"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// SchedulerConfig returns a scheduler's delivery targets, and its policy for cards.
func (w *Wiring) SchedulerConfig() scheduler.Config {
	return scheduler.Config{Targets: w.targets(), Kanban: w.kanbanPolicy()}
}

// targets are the delivery targets in the settings.
func (w *Wiring) targets() deliver.Targets {
	targets := deliver.Targets{}
	for name, target := range w.settings.Targets {
		targets[name] = deliver.Target(target)
	}
	return targets
}

func (w *Wiring) kanbanPolicy() kanban.Policy {
	set := w.settings.Kanban
	return kanban.Policy{
		MaxInProgress: set.MaxInProgress, MaxPerProfile: set.MaxInProgressPerProfile,
		FailureLimit: set.FailureLimit, Retention: set.Retention,
		HoldReviews: !set.ReviewDispatch, MaxReviewRounds: set.MaxReviewRounds,
		AutoDecompose: set.AutoDecompose, HoldParts: !set.AutoPromoteChildren, Orchestrator: set.OrchestratorProfile, DefaultAssignee: set.DefaultAssignee,
		Specifier: kanban.Model(w.settings.Auxiliary.TriageSpecifier), Decomposer: kanban.Model(w.settings.Auxiliary.KanbanDecomposer),
		// Zero allows none in the settings, and asks for the default in a Policy.
		MaxCreated: cmp.Or(set.MaxCreated, -1),
	}
}

// LocalZone returns this machine's time zone, by a name that other machines know.
// It is empty for UTC, and where the zone cannot be named.
func LocalZone() string {
	name, given := os.LookupEnv("TZ")
	name = strings.TrimPrefix(name, ":")
	if !given {
		name = "/etc/localtime"
	}
	if filepath.IsAbs(name) {
		if target, err := os.Readlink(name); err == nil && strings.Contains(target, "zoneinfo/") {
			name = target
		}
		var linked bool
		_, name, linked = strings.Cut(name, "zoneinfo/")
		if !linked {
			named, _ := os.ReadFile("/etc/timezone")
			name = strings.TrimSpace(string(named))
		}
	}
	if _, err := cron.ParseSchedule("@daily", name, time.Now()); err != nil {
		return ""
	}
	return name
}

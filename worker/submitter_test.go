package worker

import (
	"errors"
	"slices"
	"testing"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
)

var submitter = queue.Creator{CreatedBy: "alice", Submitter: &queue.Submitter{Profiles: []string{"p"}}}

func TestASubmittersJobGetsNoMoreThanItsProfileHasOnThisWorker(t *testing.T) {
	toolsets := []tools.Toolset{{Name: "terminal", Needs: "x"}, {Name: "file", Needs: "x"}, {Name: "kanban", Needs: "x"}, {Name: "skills", Needs: "x"}}
	cfg := Config{
		Tools:    testenv.Must(tools.NewRegistry(append(toolsets, tools.Presets(toolsets)...)...))(t),
		Defaults: Choices{Backend: "docker", Toolsets: []string{"file"}, Budget: queue.Budget{Tokens: 9}},
	}
	p := profile.Profile{Name: "p", Budget: queue.Budget{Cost: queue.Dollars(2)}, Options: queue.Options{Secrets: []string{"MINE"}}}
	job := queue.Job{
		Creator: submitter, Backend: "local", Toolsets: []string{"all"}, AddToolsets: []string{"kanban"}, Skills: []string{"notes"},
		Budget: queue.Budget{Cost: queue.Dollars(1), Tokens: 1000}, Options: queue.Options{Secrets: []string{"THEIRS", "MINE"}},
	}
	got := cfg.complete(job, p)
	if got.Backend != "docker" || got.Budget != (queue.Budget{Cost: queue.Dollars(1), Tokens: 9}) ||
		!slices.Equal(got.Secrets, []string{"MINE"}) || !slices.Equal(got.DenyToolsets, []string{"skills", "terminal"}) {
		t.Errorf("got %+v", got)
	}
	job.Creator = queue.Creator{CreatedBy: "alice"}
	if got := cfg.complete(job, p); got.Backend != "local" || got.Tokens != 1000 || len(got.DenyToolsets) > 0 {
		t.Errorf("an admin's job became %+v", got)
	}
}

func TestASubmittersCommandsNeedTheirGrantAtEveryRun(t *testing.T) {
	granting := profile.Profile{Name: "p", Grants: []string{"check", "script", "harness"}}
	for _, job := range []queue.Job{{Script: &queue.Stage{}}, {Options: queue.Options{CheckCommand: "x"}}, {Options: queue.Options{HarnessCommand: "x"}}} {
		job.Creator = submitter
		if with, without := permitCommands(job, granting), permitCommands(job, profile.Profile{Name: "p"}); with != nil || !errors.Is(without, queue.ErrForbidden) {
			t.Errorf("%+v gets %v with its grant, and %v without", job, with, without)
		}
	}
	if err := permitCommands(queue.Job{Creator: submitter}, profile.Profile{Name: "other"}); !errors.Is(err, queue.ErrForbidden) {
		t.Errorf("a job in another profile gets %v", err)
	}
}

package fleet

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/internal/host/hostpath"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler"
	"github.com/drover-fleet/drover/scheduler/cron"
)

// LocalBackend runs commands on the worker's own machine.
const LocalBackend = "local"

// DeniedToolsets returns the toolsets that a source's jobs go without, if they have these names.
func DeniedToolsets(source queue.Source, names []string) []string {
	switch source {
	case queue.SourceCron:
		return cron.DeniedToolsets()
	case queue.SourceBatch:
		return batch.DeniedToolsets(names)
	}
	return nil
}

// NeverGets reports whether a source's jobs go without a toolset even when they name it.
func NeverGets(source queue.Source, toolset string) bool {
	return slices.Contains(DeniedToolsets(source, []string{toolset}), toolset)
}

// CheckChoices refuses what no worker would accept. Only the given choices are checked.
// The kept ones supply the profile and the backend to check them against, so that a stored
// job can still be edited after, say, its skill has been removed.
func (l *Local) CheckChoices(ctx context.Context, source queue.Source, given, kept queue.Choices) error {
	if err := l.checkByThemselves(ctx, source, given); err != nil {
		return err
	}
	all := given.Or(kept)
	p, err := l.profiles.Get(ctx, all.Profile)
	if err != nil {
		return asInvalid(err)
	}
	if err := l.skills.Check(ctx, p.Name, given.Skills); err != nil {
		return asInvalid(err)
	}
	return l.checkWithProfile(ctx, source, given, all, p)
}

// checkByThemselves is the part of CheckChoices that needs no profile.
func (l *Local) checkByThemselves(ctx context.Context, source queue.Source, given queue.Choices) error {
	if err := l.checkNames(ctx, given); err != nil {
		return err
	}
	if err := checkQueue(given.Queue); err != nil {
		return err
	}
	return checkSourceTakes(source, given)
}

// CheckWithoutStore refuses choices that no job of the source can have, in any fleet. It is for a
// command that has no job to submit yet.
func CheckWithoutStore(source queue.Source, given queue.Choices) error {
	// The prompt is still to come.
	job := queue.Job{NoAgent: true, Source: source, Attended: source == queue.SourceChat}.With(given)
	return cmp.Or(checkSourceTakes(source, given), checkFitsHarness(job), job.Validate())
}

// checkSourceTakes refuses the choices that a source's jobs go without.
func checkSourceTakes(source queue.Source, given queue.Choices) error {
	switch isBatch := source == queue.SourceBatch; {
	case given.UsesRepo() && (isBatch || source == queue.SourceChat):
		return invalidf("a %s takes no repository: --repo is for runs, cron jobs and cards", source)
	case given.Ask && isBatch:
		return invalidf("a batch's trials ask no one, since a score must not depend on a person: drop --ask")
	case given.CheckCommand != "" && isBatch:
		return invalidf(`a batch takes no --check, from a flag or a profile, since its rows' own checks score it: put the command in each row's "check"`)
	case len(given.Skills) > 0 && NeverGets(source, "skills"):
		return invalidf("%s jobs never get skills: put the text in a profile's instructions (--instructions)", source)
	}
	return nil
}

// checkWithProfile judges the choices that are given, among all that a job of that profile has.
func (l *Local) checkWithProfile(ctx context.Context, source queue.Source, given, all queue.Choices, p client.Profile) error {
	if l.cfg.OwnStore && l.cfg.Server {
		if err := l.checkProvider(given.Provider); err != nil {
			return err
		}
	}
	if err := l.checkRepo(given, all, p.Choices()); err != nil {
		return err
	}
	if given.Ask || given.HasHarness() {
		// Choices do not tell whether their job gets its profile's harness, so only its own counts here.
		job := queue.Job{Source: source}.With(all)
		job.Ask = job.Ask || p.Ask
		if err := checkFitsHarness(job); err != nil {
			return err
		}
	}
	all = all.Or(p.Choices())
	if given.SystemPrompt != nil && (len(all.Skills) > 0 || p.Instructions != "") {
		warning.Sendf(ctx, "the system prompt that you gave replaces all of drover's, the skills and the profile's instructions too")
	}
	return l.checkPlace(given, all.Backend)
}

// checkNames refuses toolsets, a backend and options that drover does not have.
func (l *Local) checkNames(ctx context.Context, given queue.Choices) error {
	if err := cmp.Or(fields.Of(&given.Options).Check(), given.CheckRepo()); err != nil {
		return invalidf("%w", err)
	}
	if err := l.checkHarness(ctx, given.Harness); err != nil {
		return err
	}
	if err := CheckBackend(given.Backend, l.cfg.Backends); err != nil || len(given.Toolsets) == 0 {
		return err
	}
	registry, err := l.cfg.Toolsets()
	if err != nil {
		return invalidf("%w", err)
	}
	if registry.Check(given.Toolsets) == nil {
		return nil
	}
	// A live worker may have toolsets that this machine lacks, such as its MCP servers.
	workers, err := l.runs.Workers(ctx)
	if err != nil {
		return err
	}
	unknown := slices.DeleteFunc(slices.Clone(given.Toolsets), func(name string) bool {
		return slices.ContainsFunc(workers, func(w queue.Worker) bool {
			return slices.Contains(w.Toolsets, name) || slices.Contains(w.Toolsets, "mcp-"+name)
		})
	})
	if err := registry.Check(unknown); err != nil {
		return invalidf("%w", err)
	}
	return nil
}

// checkQueue refuses the private queues too, which the store accepts for drover's own commands.
func checkQueue(name string) error {
	if name == "" {
		return nil
	}
	if err := queue.CheckQueueName(name); err != nil {
		return fmt.Errorf("%w: %w", queue.ErrInvalidJob, err)
	}
	return nil
}

// CheckBackend refuses a name that is not empty and not among the known.
func CheckBackend(name string, known []string) error {
	if name != "" && !slices.Contains(known, name) {
		return invalidf("unknown backend %.80q: %s", name, suggest.Choices(name, known))
	}
	return nil
}

func (l *Local) checkProvider(name string) error {
	if name != "" && !slices.Contains(l.cfg.Providers, name) {
		return invalidf("unknown provider %.80q: %s", name, suggest.Choices(name, l.cfg.Providers))
	}
	return nil
}

// checkPlace refuses an image or a folder that cannot work on the local backend.
func (l *Local) checkPlace(given queue.Choices, backend string) error {
	if l.cfg.OwnStore {
		backend = cmp.Or(backend, l.cfg.DefaultBackend)
	}
	switch {
	case kanban.IsRepoURL(given.Cwd):
		return invalidf("--cwd is a folder that the workers already have, and this is a URL: to work in a clone, give it as --repo")
	case backend != LocalBackend:
	case given.Image != "":
		return invalidf(`the local backend takes no image, and isolates nothing: add --backend docker (in the API, "backend": "docker")`)
	case l.cfg.OwnStore && given.Cwd != "":
		if info, err := os.Stat(hostpath.Abs(given.Cwd)); err != nil || !info.IsDir() {
			return invalidf("%.200s is not a folder: create it, or give --cwd another", given.Cwd)
		}
	}
	return nil
}

// ResolveTargets checks names against the delivery targets of this process and of
// the fleet's schedulers, and returns them as they are stored.
func (l *Local) ResolveTargets(ctx context.Context, names ...string) ([]string, error) {
	if strings.TrimSpace(strings.Join(names, "")) == "" {
		return nil, nil
	}
	theirs, err := scheduler.TargetNames(ctx, l.runs)
	if err != nil {
		return nil, err
	}
	resolved, err := l.cfg.Targets.With(theirs).Resolve(names...)
	if err != nil {
		return nil, invalidf("%w", err)
	}
	return resolved, nil
}

// checkRepeat refuses a request whose key names something other than it asks for.
func checkRepeat[T any](id string, stored, asked T) error {
	field, _, differs := fields.FirstDifference(stored, asked)
	if !differs {
		return nil
	}
	return &client.Error{
		Code: client.CodeKeyConflict, ID: id,
		Message: "the key already names " + id + ", which has another " + field.Name + " and stays as it is: a new one needs a new key",
	}
}

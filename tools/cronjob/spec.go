package cronjob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/tools/internal/spelling"
)

// apply writes the arguments that were given into spec.
func (cfg Config) apply(ctx context.Context, call *tools.Call, args arguments, spec *cron.Spec) (err error) {
	isNew := args.Action == "create"
	if args.Timezone != nil && *args.Timezone == "" {
		args.Timezone = &cfg.Timezone
	}
	set(&spec.Schedule, args.Schedule)
	set(&spec.Timezone, args.Timezone)
	set(&spec.Name, args.Name)
	set(&spec.Prompt, args.Prompt)
	set(&spec.Repeat, args.Repeat)
	set(&spec.NoAgent, args.NoAgent)
	set(&spec.ContextFrom, args.ContextFrom)
	set(&spec.Toolsets, args.Toolsets)
	set(&spec.Skills, args.Skills)
	set(&spec.Cwd, args.Workdir)
	spec.Repeat = max(0, spec.Repeat)
	if slices.Contains(args.Clear, "model") {
		spec.Provider, spec.Model = "", ""
	}
	if args.Model != nil {
		spec.Provider = cmp.Or(strings.ToLower(strings.TrimSpace(args.Model.Provider)), spec.Provider)
		spec.Model = cmp.Or(strings.TrimSpace(args.Model.Model), spec.Model)
	}
	if args.Deliver != nil {
		if spec.Deliver, err = cfg.Targets(ctx, *args.Deliver); err != nil {
			return err
		}
	}
	if isNew {
		spec.Profile = call.Run.Profile
	}
	// When a job runs, and what it is called, gives the caller no say in what it does.
	if !isNew && args.Prompt == nil && args.Script == nil && args.NoAgent == nil && args.ContextFrom == nil &&
		args.Toolsets == nil && args.Skills == nil && args.Workdir == nil && args.Model == nil {
		return nil
	}
	if err := cmp.Or(confine(spec, call.Run), cfg.permit(ctx, args, *spec)); err != nil {
		return err
	}
	if args.Skills != nil && cfg.Skills != nil {
		if err := cfg.Skills.Check(ctx, profile.Canonical(spec.Profile), spec.Skills); err != nil {
			return err
		}
	}
	if args.Workdir != nil && spec.Cwd != "" {
		if err := checkFolder(ctx, call, spec.Cwd); err != nil {
			return err
		}
	}
	if err := cfg.checkRules(ctx, args, *spec); err != nil {
		return err
	}
	if args.Script != nil {
		if spec.Script, err = readScript(ctx, call, *args.Script); err != nil {
			return err
		}
	}
	inherited, err := call.Inherit(ctx)
	// The run's limits include its profile's, which a new job has too.
	*spec = spec.With(inherited.Bound(spec.Choices(), queue.Choices{}))
	spec.SpendsFrom = cmp.Or(inherited.SpendsFrom, spec.SpendsFrom)
	return err
}

// permit refuses a submitter's job a folder, and a script that its profile does not grant. confine has seen to the rest.
func (cfg Config) permit(ctx context.Context, args arguments, spec cron.Spec) error {
	job := queue.Job{Creator: spec.Creator, Profile: spec.Profile, Cwd: spec.Cwd}
	if args.Script != nil && *args.Script != "" {
		job.Script = &queue.Stage{}
	}
	// Without rules, the job's worker refuses it.
	if cfg.Rules == nil {
		return nil
	}
	return cfg.Rules.Permit(ctx, job)
}

// checkRules has the fleet judge the choices that the call gives. The folder is not
// among them, since checkFolder has looked for it in the sandbox.
func (cfg Config) checkRules(ctx context.Context, args arguments, spec cron.Spec) error {
	if cfg.Rules == nil {
		return nil
	}
	var given queue.Choices
	if args.Skills != nil {
		given.Skills = spec.Skills
	}
	if args.Model != nil {
		given.Provider, given.Model = spec.Provider, spec.Model
	}
	return cfg.Rules.CheckChoices(ctx, queue.SourceCron, given, spec.Choices())
}

func set[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}

// confine gives a job no more than the run has. What the job leaves open is
// pinned, since a worker's defaults may be wider.
func confine(spec *cron.Spec, run tools.Run) error {
	if spec.Backend != "" && spec.Backend != run.Backend {
		return fmt.Errorf("this job runs on the %s backend and you do not, so only the user can change what it does", spec.Backend)
	}
	if len(spec.Skills) > 0 && !slices.Contains(run.Toolsets, "skills") {
		return errors.New("a job with skills gets the toolset skills, which you lack: put the instructions in the prompt")
	}
	for _, name := range spec.Secrets {
		if !slices.Contains(run.Variables, name) {
			return fmt.Errorf("this job has the secret %s and you do not, so only the user can change what it does", name)
		}
	}
	spec.Backend = run.Backend
	given, err := run.Give(spec.Toolsets)
	if err != nil {
		return fmt.Errorf("the job would have %w: set enabled_toolsets to some of %s", err, strings.Join(run.Toolsets, ", "))
	}
	spec.Toolsets = given
	return nil
}

// sandboxFault is for the worker to deal with, and not the model.
type sandboxFault struct{ error }

func (f sandboxFault) Unwrap() error { return f.error }

func isSandboxFault(err error) bool {
	_, marked := errors.AsType[sandboxFault](err)
	return marked || errors.Is(err, backends.ErrGone)
}

func checkFolder(ctx context.Context, call *tools.Call, dir string) error {
	if !path.IsAbs(dir) {
		return fmt.Errorf("the workdir %.200q is not an absolute path", dir)
	}
	shell, err := call.Shell(ctx)
	if err != nil {
		return sandboxFault{err}
	}
	info, err := shell.Stat(ctx, dir)
	if err == nil && !info.Mode.IsDir() {
		return fmt.Errorf("the workdir %.200q is not a folder", dir)
	}
	return withSpellings(ctx, shell, dir, err)
}

// withSpellings adds to the error for a missing path what the path may have meant.
func withSpellings(ctx context.Context, shell *backends.Shell, name string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if advice := spelling.Advice(ctx, shell, name); advice != "" {
		return fmt.Errorf("%w. %s", err, advice)
	}
	return err
}

func readScript(ctx context.Context, call *tools.Call, file string) (*cron.Script, error) {
	if file == "" {
		return nil, nil
	}
	if !slices.Contains(call.Run.Toolsets, "terminal") {
		return nil, errors.New("a script runs commands, which takes the terminal toolset, and you lack it: use a prompt instead")
	}
	shell, err := call.Shell(ctx)
	if err != nil {
		return nil, sandboxFault{err}
	}
	content, err := shell.ReadFile(ctx, file, cron.MaxScriptBytes+1)
	if err != nil {
		return nil, fmt.Errorf("read the script: %w", withSpellings(ctx, shell, file, err))
	}
	script, err := cron.NewScript(file, content)
	if err == nil && call.Redactor.String(script.Source) != script.Source {
		return nil, errors.New("the script holds a secret, and would be stored with it: have it read the secret from a file or a variable")
	}
	return script, err
}

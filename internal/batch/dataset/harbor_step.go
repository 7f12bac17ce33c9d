package dataset

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/api/containers"
	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/textfile"
	"github.com/drover-fleet/drover/queue"
)

// A step is one of a Harbor task's. A task without steps is read as one with no name, whose folder is the task's.
type step struct {
	stepConfig
	task   *taskReader
	index  int
	folder string
}

// canary matches the lines at the top of an instruction that mark it as a benchmark's. No agent is shown them.
var canary = lazy.Regexp(`(?i)^([ \t]*(<!--.*canary.*-->|#.*canary.*)[ \t]*(\n|$))*([ \t]*\n)*`)

func (s *step) has(parts ...string) bool {
	return exists(s.task.dir, s.folder, filepath.Join(parts...))
}

func (s *step) agentUser() user { return cmp.Or(s.Agent.User, s.task.Agent.User) }

func (s *step) prompt() (string, error) {
	name := path.Join(s.folder, "instruction.md")
	text, err := readOptional(s.task.dir, name)
	text = canary().ReplaceAllString(strings.ToValidUTF8(text, "\uFFFD"), "")
	if err == nil && (strings.TrimSpace(text) == "" || len(text) > queue.MaxPromptBytes) {
		err = fmt.Errorf("%s is missing, empty or over 1 MB: say there what the agent should do", name)
	}
	return text, err
}

func (s *step) part() (part queue.Part, err error) {
	part = queue.Part{Name: s.Name, Timeout: duration(cmp.Or(s.Agent.Timeout, s.task.Agent.Timeout)), MinRewards: s.MinReward}
	if s.has("trajectory.json") {
		return part, unsupported("a conversation to start from (trajectory.json)")
	}
	if err := checkPhaseNetwork("agent", cmp.Or(s.Agent.NetworkMode, s.task.Agent.NetworkMode), &s.task.Environment); err != nil {
		return part, err
	}
	if dir := s.task.Environment.SkillsDir; dir != "" {
		part.Briefing = &queue.Action{User: string(s.agentUser()), Command: "skills=" + quote(dir) + "\n" + listSkills}
	}
	part.Prompt, err = s.prompt()
	for _, fill := range []func(*queue.Part) error{s.addSetup, s.addSolution, s.addArtifacts, s.addCollectors, s.addCheck} {
		if err == nil {
			err = fill(&part)
		}
	}
	return part, err
}

// listSkills prints each skill's path and front matter.
const listSkills = `heading='# Skills

If one of these fits your task, read its file before you start.'
for file in "$skills"/*/SKILL.md; do
	[ -f "$file" ] || continue
	printf '%s\n\n## %s\n' "$heading" "$file"
	heading=
	tr -d '\r' <"$file" | sed -n '1{/^---/!q;d;}; /^---/q; p'
done`

// checkPhaseNetwork refuses a phase whose network is not that of its environment.
func checkPhaseNetwork(phase, mode string, env *environmentConfig) error {
	if mode == "" || mode == env.networkMode() {
		return nil
	}
	return unsupported(fmt.Sprintf("network_mode = %.40q for the %s alone, in an environment that has %q,", mode, phase, env.networkMode()))
}

// emptyFolders returns a command that leaves each an empty folder, whatever the agent made of it. One may be a volume.
func emptyFolders(dirs ...string) string {
	return "for dir in " + strings.Join(dirs, " ") + `; do
	if [ -L "$dir" ] || [ ! -d "$dir" ]; then rm -f "$dir" && mkdir -p "$dir" && chmod 777 "$dir"; fi &&
		find "$dir" -mindepth 1 -maxdepth 1 -exec rm -rf -- {} + || exit
done`
}

// imageHasTests marks a container whose image has files of its own in /tests.
const imageHasTests = scratchDir + "/image-has-tests"

func (s *step) addSetup(part *queue.Part) error {
	var err error
	if s.index == 0 {
		part.Setup, err = s.task.firstSetup()
	} else {
		// No agent sees the logs and the tests of the step before.
		dirs := []string{agentLogs, verifierLogs, artifactsDir}
		if s.task.task.Scenario.Parts[s.index-1].CheckIn == nil {
			dirs = append(dirs, testsDir)
		}
		part.Setup = []queue.Action{{User: rootUser, Command: emptyFolders(dirs...)}}
	}
	if err != nil || s.Name == "" {
		return err
	}
	copying, err := s.task.copyToWorkFolder(path.Join(s.folder, "workdir"))
	if err != nil {
		return err
	}
	part.Setup = append(part.Setup, copying...)
	if s.has("workdir", "setup.sh") {
		const day = 24 * 60 * 60 // Harbor sets no limit.
		part.Setup = append(part.Setup, queue.Action{
			Name: "setup.sh of " + s.Name, User: string(s.agentUser()), Command: `"$(command -v bash || echo sh)" "$PWD/setup.sh"`, Timeout: duration(day),
		})
	}
	part.Setup, err = withHealthCheck(part.Setup, s.Healthcheck, s.agentUser())
	return err
}

// firstSetup returns what precedes a task's first step.
func (r *taskReader) firstSetup() ([]queue.Action, error) {
	actions, err := r.looseFiles()
	if err != nil {
		return nil, err
	}
	actions = append(actions, queue.Action{User: rootUser, Command: "[ ! -e " + testsDir + " ] || touch " + imageHasTests})
	return withHealthCheck(actions, r.Environment.Healthcheck, "")
}

func withHealthCheck(actions []queue.Action, health *healthConfig, as user) ([]queue.Action, error) {
	if health == nil {
		return actions, nil
	}
	check, err := health.action(as)
	return append(actions, check), err
}

func (s *step) addSolution(part *queue.Part) error {
	folder := "solution"
	if s.has(folder) {
		folder = path.Join(s.folder, folder)
	}
	if !exists(s.task.dir, folder, "solve.sh") {
		return nil
	}
	files, err := s.task.scripts(solutionDir, "solve.sh", folder)
	if err != nil {
		return err
	}
	env, err := s.task.Solution.Env.list()
	part.Script = &queue.Action{
		User: string(s.agentUser()), Files: files, Into: "/", Command: runScript(solutionDir+"/solve.sh", agentLogs+"/oracle.txt"),
		Env: slices.Insert(env, 0, containers.Variable{Name: "DEBIAN_FRONTEND", Value: "noninteractive"}),
	}
	return err
}

// scripts keeps the task's folders as one that is at target in a container. The later ones come last.
func (r *taskReader) scripts(target, script string, folders ...string) (string, error) {
	var entries []entry
	for _, folder := range folders {
		if !exists(r.dir, folder) {
			continue
		}
		more, err := readScripts(filepath.Join(r.dir, folder))
		if err != nil {
			return "", err
		}
		entries = append(entries, more...)
	}
	found := false
	for i, e := range entries {
		if e.name == script && e.mode.IsRegular() {
			entries[i].mode, entries[i].content, found = e.mode|0o100, []byte(textfile.Clean(e.content)), true
		}
	}
	if !found {
		return "", fmt.Errorf("%s/%s is missing, or is named in a %s: add it", folders[len(folders)-1], script, harborIgnore)
	}
	return r.task.keep(below(target[1:], slices.Insert(entries, 0, entry{mode: os.ModeDir})))
}

// runScript returns a command that runs a script by its first line, as Harbor does, or with sh in an
// image that has no bash. The output goes through a file, so that a server which it starts can live on.
func runScript(script, log string) string {
	return fmt.Sprintf(`if command -v bash >/dev/null; then %[1]s; else sh %[1]s; fi >%[2]s 2>&1
status=$?
cat %[2]s
exit $status`, script, log)
}

// outputFolder returns where one kind of the step's files go among a trial's, as in Harbor's folder of a trial.
func (s *step) outputFolder(kind string) string { return path.Join(s.folder, kind) }

func (s *step) addArtifacts(part *queue.Part) error {
	conventional := []queue.Artifact{{Source: artifactsDir, To: s.outputFolder("artifacts" + artifactsDir)}}
	for _, written := range slices.Concat(s.task.Artifacts, s.Artifacts) {
		var cfg artifactConfig
		if s.task.meta.PrimitiveDecode(written, &cfg.Source) != nil {
			if err := s.task.meta.PrimitiveDecode(written, &cfg); err != nil {
				return fmt.Errorf("task.toml: artifacts: %w", err)
			}
		}
		source := path.Join("/", cfg.Source)
		to := cmp.Or(cfg.Destination, source[1:])
		if source == "/" || slices.Contains(strings.Split(cfg.Source, "/"), "..") || !filepath.IsLocal(to) || path.Clean(to) == "." {
			return fmt.Errorf("task.toml: the artifact %.200q needs a source below the root and a relative destination, with no .. in either", cfg.Source)
		}
		if err := s.task.checkService("the artifact "+source, cfg.Service); err != nil {
			return err
		}
		if source == artifactsDir && containers.IsMain(cfg.Service) {
			conventional = nil
		}
		part.Artifacts = append(part.Artifacts, queue.Artifact{Service: cfg.Service, Source: source, To: path.Join(s.outputFolder("artifacts"), to), Exclude: cfg.Exclude})
	}
	part.Artifacts = slices.Concat(conventional, part.Artifacts)
	return nil
}

func (s *step) addCollectors(part *queue.Part) error {
	const timeout = 60
	for _, hook := range slices.Concat(s.task.Verifier.Collect, s.Verifier.Collect) {
		if err := s.task.checkService("verifier.collect", hook.Service); err != nil {
			return err
		}
		part.Collect = append(part.Collect, queue.Action{Service: hook.Service, User: string(hook.User), Command: hook.Command, Timeout: duration(cmp.Or(hook.Timeout, timeout))})
	}
	return nil
}

func (r *taskReader) checkService(user, service string) error {
	if _, found := r.task.Scenario.Containers.Service(service); !found {
		return fmt.Errorf("task.toml: %s names the service %.80q, which the task lacks: add it to environment/%s", user, service, composeName)
	}
	return nil
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/api/actor"
	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/internal/batch/trajectory"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
)

const allowWritableRoot = "terminal.docker_allow_writable_root"

// checkPlan refuses what no fleet could run. It opens no store, so that --dry-run refuses the same.
func checkPlan(p *batch.Plan) error {
	if !p.Judged() && p.Judge != (batch.Judge{}) {
		return errors.New("a judge is named, but no row gets one: add --scorer judge")
	}
	return cmp.Or(fleet.CheckWithoutStore(queue.SourceBatch, p.Job.Choices()), fleet.CheckBackend(p.Job.Backend, wiring.BackendNames()))
}

// prepare refuses a batch that cannot work, and takes the folder of one that can.
func (b *batchRun) prepare(ctx context.Context, detached bool) error {
	// The settings may name a folder for all runs, but trials must not share one.
	if !b.given.job.has("cwd") {
		b.plan.Job.Cwd, b.settings.Terminal.DockerMountCwdToWorkspace = "", false
	}
	var err error
	if b.profile, err = b.fleet.Profile(ctx, b.plan.Job.Profile); err != nil {
		return err
	}
	chosen := b.plan.Job.Choices().Or(b.profile.Choices())
	if b.plan.Harbor > 0 && chosen.Backend == "" {
		b.plan.Job.Backend, chosen.Backend = wiring.DockerBackend, wiring.DockerBackend
	}
	if b.fleet.ownStore() {
		chosen.Backend = cmp.Or(chosen.Backend, b.settings.Terminal.Backend)
	}
	if err := b.fleet.CheckTrials(ctx, b.plan.Job.Choices()); err != nil {
		return err
	}
	me, err := b.fleet.Identity(ctx)
	if err != nil {
		return err
	}
	if err := b.plan.PermitRows(ctx, queue.CreatorOf(actor.Actor{Name: me.Name, Role: me.Role, Profiles: me.Profiles}), b.profile); err != nil {
		return err
	}
	if b.alone && b.plan.Agent == batch.Model {
		if err := b.wire().CheckModel(chosen, b.flags.total); err != nil {
			return err
		}
	}
	if err := b.allowHarbor(chosen.Backend); err != nil {
		return err
	}
	if err := b.distribute(); err != nil {
		return err
	}
	if b.plan.Judged() {
		if err := b.checkJudge(ctx, b.plan.Judge); err != nil {
			return err
		}
	}
	c := b.circumstances(chosen)
	c.Detached = detached
	if b.out, err = b.plan.Take(ctx, b.flags.out, c); err != nil {
		return err
	}
	b.advise(chosen)
	return nil
}

// circumstances completes the choices with this machine's settings. A fleet's workers may have others.
func (b *batchRun) circumstances(chosen queue.Choices) batch.Circumstances {
	c := batch.Circumstances{Version: b.build().Version, Profile: b.profile, Judge: b.completeJudge(b.plan.Judge)}
	c.Chosen = chosen.Or(queue.Choices{Provider: b.settings.Model.Provider, Backend: b.settings.Terminal.Backend})
	if p, err := b.settings.Provider(c.Chosen.Provider); err == nil {
		c.Chosen.Model, c.ExtraBody = cmp.Or(chosen.Model, p.Model), string(p.ExtraBody)
	}
	return c
}

// allowHarbor lets this command's own worker give Harbor tasks what they need.
func (b *batchRun) allowHarbor(backend string) error {
	switch {
	case b.plan.Harbor == 0:
	case backend != wiring.DockerBackend:
		return fmt.Errorf("the %s backend cannot run Harbor tasks or SWE-bench rows: add --backend docker", backend)
	case !b.alone:
	case b.settings.Origin(allowWritableRoot).IsSet() && !b.settings.Terminal.DockerAllowWritableRoot:
		return errors.New("the dataset's Harbor tasks or SWE-bench rows need a writable root, but " + allowWritableRoot + " is set to false: set it to true")
	default:
		b.settings.Terminal.DockerAllowWritableRoot = true
	}
	return nil
}

func (b *batchRun) distribute() error {
	if b.given.distribution == "" {
		return nil
	}
	registry, err := b.wire().Toolsets(nil)
	if err != nil {
		return err
	}
	b.plan.Distribution, err = batch.NewDistribution(b.given.distribution, b.given.seed, func(toolset string) bool {
		// A fleet's workers may have the keys and programs that this machine lacks.
		if !b.alone {
			return registry.Check([]string{toolset}) == nil
		}
		_, err := registry.Select([]string{toolset})
		return err == nil
	})
	return err
}

// warnOfRows says where the dataset may have been read differently than its author meant.
func (a *app) warnOfRows(p *batch.Plan) {
	for _, note := range p.Data.Notes {
		a.warn("%s", note)
	}
	if p.Unscored > 0 {
		var fix string
		if len(p.Unused) > 0 {
			fix = fmt.Sprintf(": the fields %.40q are not used, so if one holds the answer, name it with --field target=NAME", p.Unused)
		}
		a.warn("no check and no target, so no score, for %d of %s%s", p.Unscored, display.Count(p.Rows, "row"), fix)
	}
}

// withoutTools reports whether the trials are known to get no tools. A harness brings its own.
func (b *batchRun) withoutTools(chosen queue.Choices) bool {
	return slices.Equal(chosen.Toolsets, queue.Names{tools.None}) && !chosen.HasHarness() &&
		b.plan.Distribution == nil && !b.settings.Origin("agent.toolsets").Locked()
}

// advise says what the user should know before trusting the scores.
func (b *batchRun) advise(chosen queue.Choices) {
	p := b.plan
	b.warnOfRows(p)
	if earlier := b.out.Manifest.EarlierVersions; len(earlier) > 0 {
		b.warn("some trials were run by drover %s, whose prompts, tools and scorers may differ: for one version's score, give another --out", strings.Join(earlier, " and "))
	}
	if m := b.out.Manifest; m.BegunByFirstRelease && p.Scorers != nil {
		b.warn("the first release began this batch, so it keeps the scorer %s and its earlier verdicts: 'drover batch rescore' scores all answers alike", m.Scorer)
	}
	if m := b.out.Manifest; m.JudgeModel == m.Provider+"/"+m.Model {
		b.warn("the model judges its own answers, which it may favour: name another with --judge-model")
	}
	if d := p.Distribution; d != nil && len(d.Missing) > 0 {
		b.warn("the distribution is drawn without the toolsets that are not available: %s", strings.Join(d.Missing, ", "))
	}
	if p.Harbor > 0 && b.alone {
		b.warn("Harbor tasks and SWE-bench rows get a writable root and Docker's default capabilities: this command's worker has %s on", allowWritableRoot)
	}
	if cmp.Or(chosen.Backend, b.settings.Terminal.Backend) != fleet.LocalBackend {
		return
	}
	if p.Agent == batch.Model && p.Unscored < p.Rows && !b.withoutTools(chosen) {
		b.warn("on the local backend the agent can read the whole machine, the dataset's answers included: add --backend docker to hide them")
	}
	if p.WithImage > 0 {
		b.warn("the local backend ignores the image of %s: add --backend docker", display.Count(p.WithImage, "row"))
	}
	if p.Job.Cwd != "" {
		b.warn("all trials share %s, and see each other's files: leave --cwd out to give each a fresh folder", p.Job.Cwd)
	}
}

// knownTools lists every tool that this build can offer.
func (a *app) knownTools() (known []trajectory.KnownTool) {
	registry, err := a.wire().Toolsets(nil)
	if err != nil {
		return nil // A worker says what is wrong with the settings.
	}
	for _, name := range registry.Names() {
		// With all others denied, a preset brings no tools that are not its own.
		others := slices.DeleteFunc(registry.Names(), func(other string) bool { return other == name })
		set, err := registry.Select([]string{name}, others...)
		if err != nil {
			continue
		}
		for _, tool := range set.Tools() {
			if !slices.ContainsFunc(known, func(k trajectory.KnownTool) bool { return k.Name == tool.Name }) {
				spec := model.ToolSpec{Name: tool.Name, Description: tool.Description, Schema: tool.Schema()}
				known = append(known, trajectory.KnownTool{ToolSpec: spec, Toolset: name})
			}
		}
	}
	return known
}

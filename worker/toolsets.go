package worker

import (
	"context"
	"slices"

	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
)

const skillsToolset = "skills"

// loadTools returns the tools of a job that has been completed.
func (w *Worker) loadTools(ctx context.Context, job *queue.Job) (*tools.Set, error) {
	registry := w.cfg.Tools
	var outside []string
	if len(job.OnlyToolsets) > 0 {
		outside = registry.Outside(job.OnlyToolsets)
	}
	set, err := registry.Load(ctx, job.Toolsets, slices.Concat(job.DenyToolsets, outside)...)
	if err != nil || len(job.Skills) == 0 || !slices.Contains(outside, skillsToolset) {
		return set, err
	}
	// A skill that this run wrote would instruct later runs, which may have more toolsets.
	skills, err := registry.Load(ctx, []string{skillsToolset}, job.DenyToolsets...)
	if err != nil {
		return nil, err
	}
	return set.Plus(skills.ReadOnly()), nil
}

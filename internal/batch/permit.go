package batch

import (
	"context"
	"fmt"

	"github.com/drover-fleet/drover/internal/batch/dataset"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
)

// PermitRows refuses a submitter's batch before it starts, if a row brings what its profile does not grant.
// The fleet would refuse only that row's trial, which a detached batch meets when no one is watching.
func (p *Plan) PermitRows(ctx context.Context, creator queue.Creator, of profile.Profile) error {
	if creator.Submitter == nil {
		return nil
	}
	return p.EachRow(ctx, func(row dataset.Row) error {
		job, _ := p.job("", row)
		brought := queue.Job{Creator: creator, Image: job.Image, Cwd: job.Cwd, Setup: job.Setup, Script: job.Script, Check: job.Check, Scenario: job.Scenario}
		if err := of.Permit(brought); err != nil {
			return fmt.Errorf("the row %s: %w", row.ID, err)
		}
		return nil
	})
}

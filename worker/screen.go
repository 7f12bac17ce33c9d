package worker

import (
	"context"

	"github.com/drover-fleet/drover/internal/model"
	"github.com/drover-fleet/drover/queue"
)

// screen returns the wait of a run that would only meet a trouble which this worker knows of.
// Whatever it cannot tell, the attempt finds out.
func (w *Worker) screen(ctx context.Context, c queue.Candidate) *queue.Wait {
	p, err := w.profiles.Get(ctx, c.Run.Job.Profile)
	if err != nil {
		return nil
	}
	job := w.cfg.complete(c.Run.Job, p)
	for _, t := range []*trouble{w.partInTheWay(&job), w.modelInTheWay(ctx, c, &job)} {
		if t != nil && w.mayWait(ctx, c.Run.ID, &job, c.Waited, t) {
			return new(w.waitFor(&job, t))
		}
	}
	return nil
}

func (w *Worker) partInTheWay(job *queue.Job) *trouble {
	if t := w.fitness.obstacle(machinePart); t != nil {
		t.brief = w.attempts.Load() > 0
		return t
	}
	for _, name := range job.Toolsets {
		if t := w.fitness.obstacle(toolsetPart(name)); t != nil && !job.NoAgent {
			return t
		}
	}
	t := w.fitness.obstacle(backendPart(job.Backend), sandboxPart(*job))
	// An agent may never open a sandbox. If no other worker is fit, it goes on until it needs one.
	if t != nil && job.Setup == nil && job.Script == nil && !job.HasHarness() {
		t.onlyHandsOn = true
	}
	return t
}

func (w *Worker) modelInTheWay(ctx context.Context, c queue.Candidate, job *queue.Job) *trouble {
	own, err := w.models.Client(job.Provider, job.Model)
	if err != nil || job.NoAgent {
		return nil
	}
	return w.firstUsable(ctx, c.Run.ID, w.withFallbacks(job, own), func(client *model.Client) *trouble {
		t := w.modelObstacle(client)
		// A dead worker may have left a command running, which only an attempt ends.
		if t != nil && t.blame == blameProvider && c.Reason == queue.ReasonTakeover {
			return nil
		}
		return t
	})
}

package batch

import (
	"context"
	"io"

	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// Fleet is what a command needs of a fleet to run a batch. The dataset and the results
// stay on the command's machine, unless it detaches the batch. Every call is safe to repeat.
type Fleet interface {
	// SubmitTrial returns the run that has the job's key, and submits it if there is none.
	SubmitTrial(ctx context.Context, batch string, job queue.Job) (queue.Run, error)
	Run(ctx context.Context, id string) (queue.Run, error)
	WaitForRun(ctx context.Context, id string) (queue.Run, error)
	Transcript(ctx context.Context, id string) ([]transcript.Event, error)
	Profile(ctx context.Context, name string) (profile.Profile, error)
	// TrialFiles writes the artifacts of a run as a tar archive.
	TrialFiles(ctx context.Context, run string, w io.Writer) error
	// RemoveTrials forgets runs whose results are on disk.
	RemoveTrials(ctx context.Context, batch string, runs []string) error

	// KeepBatchFile renews the life of a file, and reports whether the fleet has it.
	KeepBatchFile(ctx context.Context, batch, hash string) (bool, error)
	PutBatchFile(ctx context.Context, batch, hash string, content []byte) error
	RemoveBatchFile(ctx context.Context, batch, hash string) error

	// SetBatchBudget sets what all trials may use, and raises what they have used to at least that much.
	SetBatchBudget(ctx context.Context, batch string, budget queue.Budget, used queue.Usage) error
	BatchBudgetSpent(ctx context.Context, batch string) (bool, error)

	// DetachBatch has the fleet run a batch. BatchResults returns its next finished trials after that many.
	DetachBatch(ctx context.Context, batch string, h protocol.Handover) error
	BatchResults(ctx context.Context, batch string, after int) (protocol.Progress, error)

	SaveBatch(ctx context.Context, r protocol.Record) error
	// SaveExcerpts returns how many finished trials the fleet then has. If it lacks earlier ones, it takes none of these.
	SaveExcerpts(ctx context.Context, batch string, e protocol.Excerpts) (stored int, err error)
	// BatchHeartbeat reports whether someone has asked the batch to stop.
	BatchHeartbeat(ctx context.Context, batch string, beat protocol.Beat) (stop bool, err error)
}

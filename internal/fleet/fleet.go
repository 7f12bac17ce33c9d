// Package fleet holds each operation that users can ask of a fleet, with its rules, once.
//
// Fleet has two implementations. Local works on the stores, and is where the rules
// are. client.Client sends each operation to a server, whose routes call a Local.
// So a command behaves the same with Redis's address as with a server's, and one
// suite of tests checks that.
//
// The context says who asks, through package actor. Every operation that changes something adds
// an entry to the audit log, and one that a submitter may use keeps it to its own work.
//
// client.AsError gives an error its code, from either implementation. What is
// wrong but not refused goes to the context, through package warning.
package fleet

import (
	"context"
	"io"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
	"github.com/drover-fleet/drover/transcript"
)

// Fleet is every operation. Package client documents them.
type Fleet interface {
	Runs
	People
	Files
	CronJobs
	Webhooks
	Definitions
	Cards
	Profiles
	Batches
	Status
	Imports
	Team
	Close()
}

var (
	_ Fleet = (*Local)(nil)
	_ Fleet = (*client.Client)(nil)
)

// Runs are the operations on runs.
type Runs interface {
	SubmitRun(ctx context.Context, in client.RunRequest) (queue.Run, error)
	Run(ctx context.Context, id string) (queue.Run, error)
	Runs(ctx context.Context, q client.RunQuery) (runs []queue.Run, next string, err error)
	CancelRun(ctx context.Context, id string) (queue.Run, error)
	RetryRun(ctx context.Context, id string, in client.RetryRequest) (queue.Run, error)
	CancelRuns(ctx context.Context, q client.RunQuery) (client.ChangedRuns, error)
	RetryRuns(ctx context.Context, in client.RetryRunsRequest) (client.ChangedRuns, error)
	Journal(ctx context.Context, id string, p client.Page) (events []transcript.Event, next string, err error)
	Transcript(ctx context.Context, id string) ([]transcript.Event, error)
	FollowRun(ctx context.Context, id string, after int, see func(transcript.Event) error) (queue.Run, error)
	WaitForRun(ctx context.Context, id string) (queue.Run, error)
}

// People are the operations by which a person answers and steers runs.
type People interface {
	SendToRun(ctx context.Context, id string, in client.MessageRequest) (queue.Run, error)
	ApproveRun(ctx context.Context, id string, in client.ApproveRequest) (queue.Run, error)
	DenyRun(ctx context.Context, id string, in client.DenyRequest) (queue.Run, error)
	AnswerRun(ctx context.Context, id string, in client.AnswerRequest) (queue.Run, error)
	Inbox(ctx context.Context) (client.Inbox, error)
}

// Files are the operations on the files of runs.
type Files interface {
	RunFiles(ctx context.Context, id string, q client.StepQuery) ([]client.StoredFile, error)
	RunFile(ctx context.Context, id string, q client.FileQuery, w io.Writer) error
	RunSteps(ctx context.Context, id string) ([]client.Step, error)
	RunArchive(ctx context.Context, id string, q client.StepQuery, w io.Writer) error
	RunDiff(ctx context.Context, id string, q client.StepQuery, w io.Writer) error
	RunBundle(ctx context.Context, id string, w io.Writer) error
	ForkRun(ctx context.Context, id string, in client.ForkRequest) (queue.Run, error)
}

// CronJobs are the operations on cron jobs.
type CronJobs interface {
	CreateCronJob(ctx context.Context, in client.CronRequest) (client.CronJob, error)
	CronJob(ctx context.Context, ref string) (client.CronJob, error)
	CronJobs(ctx context.Context, p client.Page) (jobs []client.CronJob, next string, err error)
	EditCronJob(ctx context.Context, ref string, patch client.Patch[client.CronEdit]) (client.CronJob, error)
	RemoveCronJob(ctx context.Context, ref string) (client.CronJob, error)
	PauseCronJob(ctx context.Context, ref string) (client.CronJob, error)
	ResumeCronJob(ctx context.Context, ref string) (client.CronJob, error)
	TriggerCronJob(ctx context.Context, ref string, in client.TriggerRequest) (queue.Run, error)
	CronHistory(ctx context.Context, ref string, q client.HistoryQuery) ([]cron.Entry, error)
	FireDueCronJobs(ctx context.Context) error
}

// Cards are the operations on Kanban cards and boards.
type Cards interface {
	CreateCard(ctx context.Context, in client.CardRequest) (kanban.Card, error)
	Card(ctx context.Context, id string) (kanban.Detail, error)
	Cards(ctx context.Context, q client.CardQuery) (cards []kanban.Card, next string, err error)
	CardPrompt(ctx context.Context, id string) (client.CardPrompt, error)
	EditCard(ctx context.Context, id string, in client.CardEdit) (kanban.Card, error)
	CommentOnCard(ctx context.Context, id string, in client.CommentRequest) (kanban.Card, error)
	BlockCard(ctx context.Context, id string, in kanban.Block) (kanban.Card, error)
	ScheduleCard(ctx context.Context, id string, in client.ScheduleRequest) (kanban.Card, error)
	UnblockCard(ctx context.Context, id string, in client.UnblockRequest) (kanban.Card, error)
	CompleteCard(ctx context.Context, id string, in client.CompleteRequest) (kanban.Card, error)
	RequestReview(ctx context.Context, id string, in client.ReviewRequest) (kanban.Card, error)
	RequestChanges(ctx context.Context, id string, in kanban.ChangeRequest) (kanban.Card, error)
	ReopenCard(ctx context.Context, id string, in client.ReopenRequest) (kanban.Card, error)
	SpecifyCard(ctx context.Context, id string, in client.PlanRequest) (kanban.Card, error)
	DecomposeCard(ctx context.Context, id string, in client.PlanRequest) (kanban.Card, error)
	CreateSwarm(ctx context.Context, in client.SwarmRequest) (kanban.Swarm, error)
	ArchiveCard(ctx context.Context, id string) (kanban.Card, error)
	LinkCards(ctx context.Context, parent, child string) (kanban.Card, error)
	UnlinkCards(ctx context.Context, parent, child string) (kanban.Card, error)
	CardGraph(ctx context.Context, id string) (kanban.Graph, error)
	BoardGraph(ctx context.Context, name string) (kanban.Graph, error)
	Attach(ctx context.Context, id string, in client.AttachRequest) (kanban.Card, error)
	Attachment(ctx context.Context, id, filename string) ([]byte, error)
	Detach(ctx context.Context, id, filename string) (kanban.Card, error)
	Boards(ctx context.Context) ([]kanban.Board, error)
	Board(ctx context.Context, name string) (kanban.Board, error)
	WatchBoard(ctx context.Context, name string) (<-chan kanban.Event, error)
}

// Profiles are the operations on profiles, and on the skills and memory that they own.
type Profiles interface {
	Profiles(ctx context.Context) ([]client.Profile, error)
	Profile(ctx context.Context, name string) (client.Profile, error)
	CreateProfile(ctx context.Context, p client.Profile) (client.Profile, error)
	EditProfile(ctx context.Context, name string, patch client.Patch[client.Profile]) (client.Profile, error)
	RemoveProfile(ctx context.Context, name string) (client.Profile, error)

	Skills(ctx context.Context, owner string) ([]client.SkillInfo, error)
	Skill(ctx context.Context, owner, name string) (client.Skill, error)
	AddSkills(ctx context.Context, owner string, in client.SkillsRequest) ([]client.SkillInfo, error)
	RemoveSkills(ctx context.Context, owner string, names []string) error

	Memory(ctx context.Context, owner string, list client.MemoryList) (client.Memory, error)
	EditMemory(ctx context.Context, owner string, list client.MemoryList, in client.MemoryEdit) (client.Memory, error)
}

// Batches are the operations on batches, with those through which a command runs one.
type Batches interface {
	batch.Fleet
	Batches(ctx context.Context, p client.Page) (batches []client.Batch, next string, err error)
	Batch(ctx context.Context, id string) (client.Batch, error)
	BatchTrials(ctx context.Context, id string, q client.TrialQuery) (trials []client.Trial, next string, err error)
	BatchScores(ctx context.Context, id string) (map[string][]client.ScoreGroup, error)
	CompareBatches(ctx context.Context, id string, q client.CompareQuery) (client.BatchComparison, error)
	CancelBatch(ctx context.Context, id string) (client.Batch, error)
	CancelTrials(ctx context.Context, id string) error
	CheckTrials(ctx context.Context, choices queue.Choices) error
}

// Imports are the operations that take over what another agent has stored.
type Imports interface {
	ImportProfile(ctx context.Context, in client.ProfileImport) (client.Imported, error)
	ImportMemory(ctx context.Context, owner string, list client.MemoryList, in client.MemoryImport) error
	ImportCronJob(ctx context.Context, job cron.Job) error
	ImportWebhook(ctx context.Context, w client.Webhook) error
	ImportCard(ctx context.Context, in client.CardImport) error
}

// Team are the operations on who may use the fleet, and on the log of what they did.
type Team interface {
	CreateToken(ctx context.Context, in client.TokenRequest) (client.NewToken, error)
	Tokens(ctx context.Context) ([]client.Token, error)
	RevokeToken(ctx context.Context, name string) (client.Token, error)
	Identity(ctx context.Context) (client.Identity, error)
	Audit(ctx context.Context, q client.AuditQuery) (entries []client.AuditEntry, next string, err error)
}

// Status are the operations on the fleet as a whole.
type Status interface {
	Members(ctx context.Context) ([]client.Member, error)
	Overview(ctx context.Context) (client.Fleet, error)
	Report(ctx context.Context, q client.ReportQuery) (client.Report, error)
	Review(ctx context.Context, q client.ReviewQuery) (client.Review, error)
	Choices(ctx context.Context) (client.Choices, error)
	Workspaces(ctx context.Context) ([]queue.Workspace, error)
	RemoveWorkspace(ctx context.Context, name string) (queue.Workspace, error)
}

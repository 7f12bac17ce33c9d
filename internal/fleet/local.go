package fleet

import (
	"sync"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/gitname"
	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/internal/store/audit"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/store/token"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
	"github.com/drover-fleet/drover/tools/memory"
	"github.com/drover-fleet/drover/tools/skills"
)

// Config is what the rules need to know of this process's settings.
type Config struct {
	// Toolsets, Backends and Providers are the names that this process knows.
	// Toolsets is a function because it is costly, and most operations do not need it.
	Toolsets            func() (Toolsets, error)
	Backends, Providers []string
	Targets             deliver.Targets
	// Harnesses are those that the settings add.
	Harnesses []string

	// OwnStore says that the store is this home's, so that its workers run on this
	// machine, with DefaultBackend. A server also takes them to have its Providers.
	OwnStore, Server bool
	DefaultBackend   string
	// PermitRepo, if set, refuses a repository that those workers would.
	PermitRepo func(gitname.URL) error

	// Board is for cards and lists that name none.
	Board  string
	Memory memory.Limits
	// Retention is how long the record of a batch is kept.
	Retention time.Duration
	// Secrets are refused in what is stored for agents to read.
	Secrets func() []string
	// WebhookSecret, if set, returns the value of a variable that a webhook names.
	WebhookSecret func(variable string) string

	// User is who acts where the context names no one.
	User string
	// AuditRetention is how long the audit log keeps an entry. Zero is for ever.
	AuditRetention time.Duration
}

// Toolsets is what the rules ask of a registry of tools.
type Toolsets interface {
	Names() []string
	// Check says which of the names is unknown.
	Check(names []string) error
	WithIncluded(names []string) []string
}

// Local is a Fleet that works on the stores. It is safe for concurrent use.
type Local struct {
	*batch.Store
	cfg      Config
	runs     *queue.Store
	jobs     *cron.Store
	cards    *kanban.Store
	profiles *profile.Store
	skills   *skills.Store
	memory   *memory.Store
	tokens   *token.Store
	audit    *audit.Log

	// waiter is made by the first wait, since it takes a connection.
	mu     sync.Mutex
	waiter *queue.Waiter
}

// NewLocal touches nothing until it is used. The store stays the caller's to close.
func NewLocal(runs *queue.Store, cfg Config) *Local {
	redis := runs.Redis()
	return &Local{
		Store: batch.NewStore(runs, cfg.Retention), cfg: cfg,
		runs: runs, jobs: cron.NewStore(runs), cards: kanban.NewStore(runs),
		profiles: profile.NewStore(redis), skills: skills.NewStore(redis), memory: memory.NewStore(redis, cfg.Memory),
		tokens: token.NewStore(redis), audit: audit.NewLog(redis, cfg.AuditRetention),
	}
}

// Close frees the connection that waits for runs.
func (l *Local) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiter != nil {
		l.waiter.Close()
	}
}

func invalidf(format string, args ...any) error {
	return client.Errorf(client.CodeInvalid, format, args...)
}

// asInvalid is for a request that names something which does not exist. It is the
// request that is wrong, and not its route.
func asInvalid(err error) error {
	if err != nil && client.AsError(err).Permanent() {
		return invalidf("%w", err)
	}
	return err
}

package wiring

import (
	"maps"
	"os"
	"os/user"
	"slices"
	"sync"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet"
)

// Fleet returns the operations on a store, for a command or a tool.
func (w *Wiring) Fleet(s *Store) *fleet.Local { return fleet.NewLocal(s.Store, w.fleetConfig(s)) }

// ServedFleet returns them for a server.
func (w *Wiring) ServedFleet(s *Store) (*fleet.Local, error) {
	cfg := w.fleetConfig(s)
	cfg.Server = true
	// A fault in the settings should stop the server, and not each request.
	_, err := cfg.Toolsets()
	return fleet.NewLocal(s.Store, cfg), err
}

func (w *Wiring) fleetConfig(s *Store) fleet.Config {
	set := w.settings
	host, _ := os.Hostname() // It is only a label.
	return fleet.Config{
		Toolsets: sync.OnceValues(func() (fleet.Toolsets, error) { return w.Toolsets(nil) }),
		Backends: BackendNames(), Providers: w.ProviderNames(), Targets: w.targets(), Harnesses: slices.Collect(maps.Keys(set.Harnesses)),
		OwnStore: s.Embedded != nil, DefaultBackend: set.Terminal.Backend, PermitRepo: w.permitRepo,
		Board: set.Kanban.Board, Memory: w.memoryLimits(), Retention: set.Runs.Retention, Secrets: set.Secrets,
		WebhookSecret: set.WebhookSecret,
		User:          UserName() + "@" + host, AuditRetention: set.Audit.Retention,
	}
}

// UserName is that of this process's user. It signs what a person adds to a board or says to a run.
func UserName() string {
	if current, err := user.Current(); err == nil && current.Username != "" {
		return current.Username
	}
	return "user"
}

// Client returns the operations of the server at DROVER_URL. onWarning may be nil.
func (w *Wiring) Client(onWarning func(text string)) (*client.Client, error) {
	return client.New(client.Config{URL: w.settings.Server.URL, Token: w.clientToken(), OnWarning: onWarning})
}

// clientToken is the token of the settings, or else the one that a server in this home has made.
func (w *Wiring) clientToken() string {
	if _, err := os.Stat(w.settings.TokenFile()); err != nil {
		return w.settings.Server.Token
	}
	token, _ := w.settings.APIToken() // Without one, the client says which variable to set.
	return token
}

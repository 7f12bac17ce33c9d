package backends

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"
)

var (
	// ErrGone means that a sandbox has ended or is out of this worker's reach.
	ErrGone = errors.New("the sandbox is gone")
	// ErrDetached means that a session was closed or detached, or that a later
	// one has attached to its sandbox.
	ErrDetached = errors.New("this worker no longer holds the sandbox")
	// ErrNoShell means that a sandbox which may still exist could not start a shell.
	ErrNoShell = errors.New("no shell could be started in the sandbox")
	// ErrNotSetUp means that a backend lacks a setting or a program, without which it can open no sandbox.
	ErrNotSetUp = errors.New("the backend is not set up")
	// ErrOutOfReach means that a backend's engine or host is not set, or cannot be reached for now.
	ErrOutOfReach = errors.New("its engine or host is not set, or does not answer")
)

// A Backend opens sandboxes of one kind. It is safe for concurrent use.
type Backend interface {
	// Open makes a new sandbox. One run may open several.
	Open(ctx context.Context, spec Spec) (Sandbox, error)
	// Attach finds a sandbox that was opened with the same spec, perhaps by
	// another worker, and changes nothing in it. It may return ErrGone.
	Attach(ctx context.Context, spec Spec, handle Handle) (Sandbox, error)
	// Sweep removes the processes and files of this store's sandboxes whose
	// run is not live, and nothing else. Named workspaces stay.
	Sweep(ctx context.Context, store string, live func(run string) bool) error
	// RemoveWorkspace removes the files of one of this store's named workspaces, which no sandbox may
	// be using, and nothing else. It is safe to call twice, and refuses an empty store or name. Where
	// Sweep would not contact the engine or host, it returns ErrOutOfReach.
	RemoveWorkspace(ctx context.Context, store, name string) error
}

// A Sandbox is a place to run sh. It is safe for concurrent use.
type Sandbox interface {
	Handle() Handle
	Info() Info
	// Start runs a POSIX sh that reads its script from the stream and writes
	// its standard output to it, byte for byte. Standard error is discarded.
	// The sh leads a session of its own, has no terminal, and outlives ctx.
	//
	// Closing the stream unblocks its reads and writes and ends the sh's input,
	// but sends no signal. In a dead sandbox, Start returns ErrGone.
	Start(ctx context.Context) (io.ReadWriteCloser, error)
	// Close ends every process of the sandbox, daemons too, and removes its files, except for a named
	// workspace or the spec's Dir. It is safe to call twice.
	Close(ctx context.Context) error
	// Detach closes the worker's connections to the sandbox, and leaves the sandbox running.
	Detach()
}

// A Handle names a sandbox to its backend. It holds no secret.
type Handle string

// Spec says what sandbox a run needs.
type Spec struct {
	// Store and Run label the sandbox for Sweep.
	Store, Run string
	// Attempt is the run's fencing token, if it has one. A sandbox that a
	// later attempt has attached to refuses an earlier one.
	Attempt int64
	// Workspace names work whose files are kept. If empty, nothing is kept.
	Workspace string
	// Dir is an existing folder to work in. If empty, that is the workspace
	// or a fresh folder.
	Dir string
	// Image and Resources apply where the backend has such things.
	Image     string
	Resources Resources
	// WritableRoot asks for the image as it would run anywhere: a root that can
	// be written, the usual capabilities, and its own working folder.
	WritableRoot bool
	// Build, if set, makes the image, in Image's place.
	Build *Build
	// Containers, if set, takes the place of Image, WritableRoot and Build.
	Containers *Containers
	// Zone, if set, is the TZ of commands. The session sets it, so a backend need not.
	Zone *time.Location
	// Variables, if set, are exported in every new shell. They may hold secrets, so the session sends them
	// over the shell's own stream, and a backend must not use them. It is a pointer so that a Spec can be compared.
	Variables *map[string]string
}

// Resources are a sandbox's limits. Zero means the backend's default.
type Resources struct {
	CPU              float64
	MemoryMB, DiskMB int
}

// Or returns r with each zero field taken from other.
func (r Resources) Or(other Resources) Resources {
	return Resources{CPU: cmp.Or(r.CPU, other.CPU), MemoryMB: cmp.Or(r.MemoryMB, other.MemoryMB), DiskMB: cmp.Or(r.DiskMB, other.DiskMB)}
}

// Info holds the facts about a sandbox. Its paths are absolute, and inside it.
type Info struct {
	// WorkDir is where a new shell starts.
	WorkDir string
	// StateDir is an existing folder that only the sandbox's user can read,
	// that can hold FIFOs, and that is removed with the sandbox.
	StateDir string
	// Isolated is true if commands cannot reach a real host's files and processes.
	Isolated bool
	// OnWorker is true if the worker itself can use StateDir, by that path and as the sandbox's user.
	// The worker then does some file operations itself, instead of starting a process for each.
	OnWorker bool
	// WorkspaceFound is true if the named workspace existed, and false if it
	// started empty.
	WorkspaceFound bool
	// ImageDigest names the content of the sandbox's image, where the backend can tell.
	ImageDigest string
}

package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/internal/label"
)

type sandbox struct {
	id, host string
	dir      string // Close removes this folder and nothing else.
	info     backends.Info
	own      backends.Folders
	run      string
	sh, bash string
	path     string
	env      []string

	mu     sync.RWMutex // It keeps Start from adding a process while Close runs.
	closed bool
	// aliases are the folders of earlier sandboxes that Alias has made again.
	aliases []string
	// open holds each *process whose stream is open.
	open sync.Map
}

func (s *sandbox) Handle() backends.Handle { return backends.Handle(s.id + "@" + s.host) }
func (s *sandbox) Info() backends.Info     { return s.info }
func (s *sandbox) Detach()                 {}

// Folders implements [backends.FolderOwner].
func (s *sandbox) Folders() backends.Folders { return s.own }

// Alias implements [backends.Aliaser]. It takes only a path that this backend could have
// given the run, so a sweep finds the link if Close does not remove it.
func (s *sandbox) Alias(workDir string) {
	dir := filepath.Dir(workDir)
	_, run, isSandbox := label.Parse(filepath.Base(dir))
	if !isSandbox || run != s.run || filepath.Dir(dir) != filepath.Dir(s.dir) || os.Mkdir(dir, 0o700) != nil {
		return
	}
	_ = os.Symlink(s.info.WorkDir, workDir) // The agent is told the new path in any case.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.aliases = append(s.aliases, dir)
}

// Env is the environment that a sh starts with.
func (s *sandbox) Env() []string {
	return slices.Concat(s.env, []string{"PATH=" + s.path, label.Variable(s.id)})
}

func (s *sandbox) checkAlive() error {
	_, err := os.Stat(s.info.StateDir)
	if s.closed || errors.Is(err, fs.ErrNotExist) {
		return backends.ErrGone
	}
	return err
}

func (s *sandbox) Start(context.Context) (io.ReadWriteCloser, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if err := s.checkAlive(); err != nil {
		return nil, err
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("start sh: %w", err)
	}
	defer stdin.Close()
	output, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start sh: %w", err), input.Close())
	}
	defer stdout.Close()

	cmd := &exec.Cmd{
		Path: s.sh, Args: []string{"sh"}, Dir: "/", Stdin: stdin, Stdout: stdout,
		Env:         s.Env(),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := startMarked(cmd, s.id, s.dir); err != nil {
		return nil, errors.Join(fmt.Errorf("start sh: %w", err), input.Close(), output.Close())
	}
	p := &process{Reader: output, Writer: input, pipes: [2]*os.File{input, output}, child: cmd.Process, sandbox: s}
	s.open.Store(p, nil)
	return p, nil
}

func (s *sandbox) Close(ctx context.Context) error {
	s.mu.Lock()
	s.closed = true
	for _, dir := range s.aliases {
		_ = removeTree(dir) // What is left goes with the next sweep.
	}
	s.mu.Unlock()
	// The open shells are killed first, so that the search in destroy usually finds nothing and runs only once.
	s.open.Range(func(p, _ any) bool {
		p.(*process).kill()
		return true
	})
	return destroy(ctx, s.id, s.dir)
}

// destroy ends a sandbox's processes, and only then removes its folder, which
// is how Sweep would find them again.
func destroy(ctx context.Context, id, dir string) error {
	if err := killMarked(ctx, id, dir); err != nil {
		return fmt.Errorf("end the processes of the sandbox %s: %w", dir, err)
	}
	return removeTree(dir)
}

// removeTree follows no link, not even if dir is one.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	// Programs leave read-only folders, as Go does in its module cache.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // If this fails, RemoveAll reports it.
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// A process is the stream to one sh.
type process struct {
	io.Reader
	io.Writer
	pipes   [2]*os.File
	child   *os.Process
	sandbox *sandbox
	closing sync.Once
}

func (p *process) Close() (err error) {
	p.closing.Do(func() {
		err = p.hangUp()
		// Wait blocks an OS thread, so it starts only now that the sh is about to exit.
		go func() { _, _ = p.child.Wait() }()
	})
	return err
}

// kill ends the sh with its group, whose id is ours until the sh is waited for.
func (p *process) kill() {
	p.closing.Do(func() {
		_ = syscall.Kill(-p.child.Pid, syscall.SIGKILL)
		_ = p.hangUp()
		_, _ = p.child.Wait()
	})
}

func (p *process) hangUp() error {
	p.sandbox.open.Delete(p)
	return errors.Join(p.pipes[0].Close(), p.pipes[1].Close())
}

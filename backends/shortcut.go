package backends

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// When the sandbox's state is on the worker's own disk, the functions in this file do in Go what would
// cost the scripts a process each. Starting processes is most of the cost of a short run.

// prepareFolder makes a shell's folder. Its supervisor makes whatever is missing.
func (s *Session) prepareFolder(nonce string) {
	info := s.Info()
	home := filepath.Join(info.StateDir, "sh_"+nonce)
	if info.OnWorker && !s.isReleased() && os.Mkdir(home, 0o700) == nil {
		_ = syscall.Mkfifo(filepath.Join(home, "o"), 0o600)
		_ = syscall.Mkfifo(filepath.Join(home, "i"), 0o600)
	}
}

// forgetVariables removes the files that hold the shells' variables. A cloud provider keeps a
// workspace's whole disk, and must not keep the run's secrets with it.
const forgetVariables = `rm -f "$_d_state"/*.a "$_d_state"/*.b "$_d_state"/*.first "$_d_state"/*/vars`

// prepareToClose returns ErrDetached unless this session is the sandbox's latest.
func (s *Session) prepareToClose(ctx context.Context) error {
	if info := s.Info(); info.OnWorker && ctx.Err() == nil {
		entry, err := os.ReadFile(filepath.Join(info.StateDir, "owner"))
		line, _, _ := strings.Cut(string(entry), "\n")
		if _, owner, _ := strings.Cut(line, " "); owner == s.token && (err == nil || errors.Is(err, fs.ErrNotExist)) {
			return nil
		}
	}
	script := "_d_check_owner"
	if s.exports != "" {
		script += "\n" + forgetVariables
	}
	_, err := s.control(ctx, script)
	return err
}

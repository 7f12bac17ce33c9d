package backends

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/drover-fleet/drover/backends/internal/child"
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
	if s.Info().OnWorker && ctx.Err() == nil {
		if _, owner, err := s.readOwner(); err == nil && owner == s.token {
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

// readOwner returns the attempt and the token of the latest session to have attached, if any has.
func (s *Session) readOwner() (attempt, token string, err error) {
	attempt, token, err = readPair(filepath.Join(s.Info().StateDir, "owner"))
	if errors.Is(err, fs.ErrNotExist) {
		return "0", "", nil
	}
	return attempt, token, err
}

// checkOwner returns ErrGone or ErrDetached unless this session is the sandbox's latest.
func (s *Session) checkOwner() error {
	if s.isReleased() {
		return ErrDetached
	}
	_, owner, err := s.readOwner()
	// The folder is looked for last, since a missing owner's file says nothing once that has gone.
	if _, statErr := os.Stat(s.Info().StateDir); errors.Is(statErr, fs.ErrNotExist) {
		return ErrGone
	}
	if err == nil && owner != s.token {
		return ErrDetached
	}
	return err
}

// attachIfIdle does the work of attach.sh for a sandbox in which no shell has a process, as is usual
// while a run waits for its model. If it returns false, that script still has to run.
func (s *Session) attachIfIdle(attempt int64) bool {
	if s.host == nil {
		return false
	}
	state := s.Info().StateDir
	latest, _, _ := s.readOwner()
	held, err := strconv.ParseInt(latest, 10, 64)
	if err != nil || attempt < held || overwrite(filepath.Join(state, "owner"), strconv.FormatInt(attempt, 10)+" "+s.token+"\n") != nil {
		return false
	}
	entries, err := os.ReadDir(state)
	if err != nil {
		return false
	}
	var homes []string
	for _, entry := range entries {
		path := filepath.Join(state, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "sh_"):
			if !hasEnded(path) {
				return false
			}
			homes = append(homes, path)
		case strings.HasSuffix(path, ".call"):
			if _, group, _ := readPair(path); group != "0" {
				return false
			}
		}
	}
	for _, home := range homes {
		_ = os.RemoveAll(home) // What is left goes with the sandbox.
	}
	s.mayHaveProcesses.Store(slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), processPrefix) }))
	return true
}

// hasEnded reports whether the shell with that folder is known to have no process.
func hasEnded(home string) bool {
	identity, _, err := readPair(filepath.Join(home, "pid"))
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	lives, err := child.Lives(identity)
	return err == nil && !lives
}

// readPair returns the two words on a file's first line.
func readPair(path string) (first, second string, err error) {
	text, err := child.ReadFile(path)
	line, _, _ := strings.Cut(text, "\n")
	first, second, _ = strings.Cut(line, " ")
	return first, second, err
}

// overwrite writes over the start of a file, which it creates if need be. Unlike truncating, that works
// on a full disk, and does not make ext4 flush the file.
func overwrite(path, text string) error {
	fd, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_CLOEXEC, 0o600)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

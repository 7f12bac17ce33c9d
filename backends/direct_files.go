package backends

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/drover-fleet/drover/backends/internal/beneath"
	"github.com/drover-fleet/drover/backends/internal/child"
)

// The functions in this file do the usual file operations of a direct shell without a process. Each reports
// whether it has. The scripts do the rest, and so they alone say what is wrong with a path that exists.

// An ownPath is a path below the sandbox's working folder or its state.
type ownPath struct{ absolute, root, relative string }

// withOwnPath calls do during the shell's turn, if the shell is direct and the path is simple and the sandbox's own.
func (sh *Shell) withOwnPath(ctx context.Context, name string, do func(ownPath) (done bool)) (done bool) {
	if sh.direct == nil || ctx.Err() != nil || strings.HasPrefix(name, "~") || name != path.Clean(name) || name == "." {
		return false
	}
	select {
	case sh.turn <- struct{}{}:
		defer func() { <-sh.turn }()
	case <-ctx.Done():
		return false
	}
	if sh.session.checkOwner() != nil {
		return false
	}
	info := sh.session.Info()
	if !path.IsAbs(name) {
		state, err := sh.direct.readState()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false
		}
		name = strings.TrimSuffix(cmp.Or(state.dir, info.WorkDir), "/") + "/" + name
	}
	for _, root := range []string{info.StateDir, info.WorkDir} {
		// The worker sees other files in /proc than a command does.
		if relative, below := strings.CutPrefix(name, root+"/"); below && !strings.HasPrefix(name, "/proc/") {
			return do(ownPath{name, root, relative})
		}
	}
	return false
}

func (sh *Shell) statDirectly(ctx context.Context, name string) (info FileInfo, done bool, err error) {
	done = sh.withOwnPath(ctx, name, func(p ownPath) bool {
		found, statErr := beneath.Stat(p.root, p.relative)
		if statErr != nil {
			err = &fs.PathError{Op: "stat", Path: name, Err: syscall.ENOENT}
			return errors.Is(statErr, fs.ErrNotExist)
		}
		info = FileInfo{Path: p.absolute, Size: found.Size(), Mode: found.Mode() & (fs.ModePerm | fs.ModeDir), ModTime: time.Unix(found.ModTime().Unix(), 0)}
		if !found.IsDir() && !found.Mode().IsRegular() {
			info.Mode |= fs.ModeIrregular
		}
		return true
	})
	return info, done, err
}

func (sh *Shell) copyDirectly(ctx context.Context, w io.Writer, name string, offset, length int64) (done bool, err error) {
	done = sh.withOwnPath(ctx, name, func(p ownPath) bool {
		file, openErr := beneath.Open(p.root, p.relative)
		if openErr != nil {
			return false
		}
		defer file.Close()
		defer context.AfterFunc(ctx, func() { _ = file.Close() })()
		output := &watchedWriter{w: w}
		_, err = io.Copy(output, io.NewSectionReader(file, offset, cmp.Or(length, math.MaxInt64)))
		if fault, ok := errors.AsType[*fs.PathError](err); ok && output.err == nil {
			err = cmp.Or(ctx.Err(), error(&fs.PathError{Op: "read", Path: name, Err: fault.Err}))
		}
		return true
	})
	return done, err
}

func (sh *Shell) writeDirectly(ctx context.Context, name string, data []byte) (written Written, done bool) {
	done = sh.withOwnPath(ctx, name, func(p ownPath) bool {
		// A worker that attaches removes the shell's folder, and this link with it. In this
		// order, it either does that or is noticed, and so no write of this session can follow.
		link := filepath.Join(sh.direct.home(), "folder")
		_ = os.Mkdir(sh.direct.home(), 0o700) // It usually exists.
		if os.Symlink(path.Dir(p.absolute), link) != nil {
			return false
		}
		defer os.Remove(link)
		if sh.session.checkOwner() != nil {
			return false
		}
		created, err := beneath.Replace(p.root, p.relative, data, link, ".drover-"+newNonce()+"_tmp")
		written = Written{Path: p.absolute, Created: created}
		return err == nil
	})
	return written, done
}

// seenRunning reports whether a background process is known to run, as _d_is_running in process.sh finds out.
func (s *Session) seenRunning(id string) bool {
	if s.host == nil || !processID.MatchString(id) || s.checkOwner() != nil {
		return false
	}
	folder := filepath.Join(s.Info().StateDir, id)
	monitor, _, _ := readPair(filepath.Join(folder, "monitor"))
	_, err := os.Stat(filepath.Join(folder, "exit"))
	lives, _ := child.Lives(monitor) // After an error, it is not known to run.
	return errors.Is(err, fs.ErrNotExist) && lives
}

package backends

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// ErrNotRegular means that a path is a device, a FIFO or a socket.
var ErrNotRegular = errors.New("not a regular file")

// FileInfo describes a file, or what a symbolic link points to.
type FileInfo struct {
	// Path is absolute. Links in it are not resolved.
	Path string
	Size int64
	// Mode has the permissions, and ModeDir or ModeIrregular where they apply.
	Mode    fs.FileMode
	ModTime time.Time
}

// Stat describes a file.
//
// As for all file methods, path may start with ~ or be relative to the shell's directory. A problem
// with the file is an [fs.PathError] with that path, which may wrap [fs.ErrNotExist],
// [fs.ErrPermission], [syscall.EISDIR] or [ErrNotRegular].
func (sh *Shell) Stat(ctx context.Context, path string) (FileInfo, error) {
	if info, done, err := sh.statDirectly(ctx, path); done {
		return info, err
	}
	var out strings.Builder
	if err := sh.fileCall(ctx, "stat", Helper{Args: []string{path}, Stdout: &out}); err != nil {
		return FileInfo{}, err
	}
	var (
		info          FileInfo
		mode, seconds int64
	)
	numbers, absolute, _ := strings.Cut(out.String(), "\n")
	if _, err := fmt.Sscanf(numbers, "%d %x %d", &info.Size, &mode, &seconds); err != nil {
		return FileInfo{}, &fs.PathError{Op: "stat", Path: path, Err: fmt.Errorf("unexpected answer %q", numbers)}
	}
	info.Path, info.Mode, info.ModTime = absolute, fs.FileMode(mode)&fs.ModePerm, time.Unix(seconds, 0)
	switch mode & syscall.S_IFMT {
	case syscall.S_IFREG:
	case syscall.S_IFDIR:
		info.Mode |= fs.ModeDir
	default:
		info.Mode |= fs.ModeIrregular
	}
	return info, nil
}

// ReadFile returns at most limit bytes from the start of a regular file, or all
// of it if limit is 0.
func (sh *Shell) ReadFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	var out bytes.Buffer
	if err := sh.CopyFile(ctx, &out, path, 0, limit); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// CopyFile streams length bytes of a regular file to w, from offset. A length
// of 0 means the rest. An error from w ends the transfer, and is returned.
func (sh *Shell) CopyFile(ctx context.Context, w io.Writer, path string, offset, length int64) error {
	if offset < 0 || length < 0 {
		return &fs.PathError{Op: "read", Path: path, Err: fs.ErrInvalid}
	}
	if done, err := sh.copyDirectly(ctx, w, path, offset, length); done {
		return err
	}
	args := []string{path, strconv.FormatInt(offset, 10), strconv.FormatInt(length, 10)}
	return sh.fileCall(ctx, "read", Helper{Args: args, Stdout: w})
}

// Written says what WriteFile did.
type Written struct {
	// Path is absolute, and is the link's target if the file was a link.
	Path                 string
	Created, DirsCreated bool
}

// WriteFile replaces or creates a file, and the folders above it. It follows
// symbolic links, and keeps the mode and, where allowed, the owner. Whenever the
// worker dies, the file is wholly old or wholly new.
func (sh *Shell) WriteFile(ctx context.Context, path string, data []byte) (Written, error) {
	if written, done := sh.writeDirectly(ctx, path, data); done {
		return written, nil
	}
	var out strings.Builder
	err := sh.fileCall(ctx, "write", Helper{Args: []string{path, strconv.Itoa(len(data))}, Stdin: data, Stdout: &out})
	if err != nil {
		return Written{}, err
	}
	reply := out.String()
	if len(reply) < 2 {
		return Written{}, &fs.PathError{Op: "write", Path: path, Err: fmt.Errorf("unexpected answer %q", reply)}
	}
	return Written{Created: reply[0] == '1', DirsCreated: reply[1] == '1', Path: reply[2:]}, nil
}

// Remove removes a file or a symbolic link, but no folder.
func (sh *Shell) Remove(ctx context.Context, path string) error {
	return sh.fileCall(ctx, "remove", Helper{Args: []string{path}})
}

// Rename moves a file. It creates the folders above to, and replaces a file there.
func (sh *Shell) Rename(ctx context.Context, from, to string) error {
	err := sh.fileCall(ctx, "rename", Helper{Args: []string{from, to}})
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		fault.Path = from + " to " + to
	}
	return err
}

// fileCall runs the script named op, whose first argument is a path.
func (sh *Shell) fileCall(ctx context.Context, op string, h Helper) error {
	path := h.Args[0]
	if path == "" {
		return &fs.PathError{Op: op, Path: path, Err: syscall.ENOENT}
	}
	h.Script = script("path", op)
	result, err := sh.runHelper(ctx, h)
	if err != nil || result.ExitCode == 0 {
		return err
	}
	return &fs.PathError{Op: op, Path: path, Err: fileError(result)}
}

// fileError keeps only the reason from a message such as "cat: name: reason",
// since the name may be a temporary file's.
func fileError(result HelperResult) error {
	reason := result.Stderr[strings.LastIndex(result.Stderr, ":")+1:]
	reason = strings.ToLower(strings.TrimSpace(reason))
	for _, known := range []error{
		syscall.ENOENT, syscall.EACCES, syscall.EPERM, syscall.EISDIR, syscall.ENOTDIR, syscall.ENOSPC, syscall.EROFS, ErrNotRegular,
	} {
		if reason == known.Error() {
			return known
		}
	}
	if reason == "" {
		return fmt.Errorf("exit status %d", result.ExitCode)
	}
	return errors.New(reason)
}

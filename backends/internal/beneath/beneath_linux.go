package beneath

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

var errNotRegular = errors.New("not a regular file")

func open(root, name string, flags, mode uint64) (*os.File, error) {
	folder, err := unix.Open(root, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(folder)
	fd, err := unix.Openat2(folder, name, &unix.OpenHow{
		Flags: flags | unix.O_CLOEXEC, Mode: mode, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func procPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

// Stat describes what the relative path name leads to.
func Stat(root, name string) (fs.FileInfo, error) {
	file, err := open(root, name, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Stat()
}

// Open opens a regular file for reading. It never opens a device or a FIFO, which could have an effect.
func Open(root, name string) (*os.File, error) {
	file, err := open(root, name, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(err, errNotRegular)
	}
	return os.Open(procPath(file))
}

// Replace creates or replaces a regular file in a folder that exists, and keeps its mode and, where allowed,
// its owner. The file is wholly old or wholly new at any time, and after an error it is old.
//
// The path through must lead to the file's folder. The last step goes that way, so whoever breaks it stops
// a process that was frozen in here from writing later. temp is a free name in that folder.
func Replace(root, name string, data []byte, through, temp string) (created bool, err error) {
	old, err := Stat(root, name)
	created = errors.Is(err, fs.ErrNotExist)
	switch {
	case created:
	case err != nil:
		return false, err
	case !old.Mode().IsRegular():
		return false, errNotRegular
	default:
		if err := unix.Access(path.Join(root, name), unix.W_OK); err != nil {
			return false, err
		}
	}
	// The file has no name until it is whole, so the worker's death leaves nothing behind.
	file, err := open(root, path.Dir(name), unix.O_TMPFILE|unix.O_WRONLY, 0o666)
	if err != nil {
		return false, err
	}
	defer file.Close()
	if _, err := file.Write(data); err != nil {
		return false, err
	}
	if !created {
		owner := old.Sys().(*syscall.Stat_t)
		_ = file.Chown(int(owner.Uid), int(owner.Gid)) // Only root may give a file away.
		if err := file.Chmod(old.Mode()); err != nil {
			return false, err
		}
	}
	whole, err := stopWriting(file)
	if err != nil {
		return false, err
	}
	defer whole.Close()
	if err := unix.Linkat(unix.AT_FDCWD, procPath(whole), unix.AT_FDCWD, through+"/"+temp, unix.AT_SYMLINK_FOLLOW); err != nil {
		return false, err
	}
	if err := unix.Rename(through+"/"+temp, through+"/"+path.Base(name)); err != nil {
		return false, errors.Join(err, os.Remove(path.Join(root, path.Dir(name), temp)))
	}
	return created, nil
}

// stopWriting closes a file, and returns it opened for reading once no process has it open for writing.
// A child that the worker is just starting has a copy of each descriptor, and until that has gone the
// file could not be run ("text file busy"). The lock lasts as long as the last copy does.
func stopWriting(file *os.File) (*os.File, error) {
	reader, err := os.Open(procPath(file))
	if err != nil {
		return nil, err
	}
	err = errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_EX), file.Close())
	if err == nil {
		err = unix.Flock(int(reader.Fd()), unix.LOCK_SH)
	}
	if err == nil {
		err = unix.Flock(int(reader.Fd()), unix.LOCK_UN)
	}
	if err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	return reader, nil
}

// Package child starts a sandbox's processes as the worker's own children, and watches them without
// a thread for each. Only Linux has what that takes.
package child

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// A Host is a sandbox in which the worker can start bash itself.
type Host interface {
	// Bash is that program's path, or "" if the sandbox cannot be used in this way after all.
	Bash() string
	// Env is the environment that a shell starts with. Of two entries for a name, the later counts.
	Env() []string
	// StartBash starts it as one of the sandbox's processes. It must start no other until it has
	// read from the worker, since it may not bear the sandbox's mark before that.
	StartBash(args, env []string, extra *os.File) (*Process, error)
}

var bootID = sync.OnceValue(func() string {
	id, _ := ReadFile("/proc/sys/kernel/random/boot_id") // The scripts do without it too.
	return strings.TrimSpace(id)
})

// identify returns what _d_identify does in common.sh, or "" if the process has ended.
func identify(pid string) (string, error) {
	stat, err := ReadFile("/proc/" + pid + "/stat")
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ESRCH) {
		return "", err
	}
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	const state, started = 0, 19
	if len(fields) <= started || fields[state] == "Z" {
		return "", nil
	}
	return pid + ":" + fields[started] + bootID(), nil
}

// Lives reports whether the process with that identity has not ended.
func Lives(identity string) (bool, error) {
	pid, _, _ := strings.Cut(identity, ":")
	if _, err := strconv.Atoi(pid); err != nil {
		return false, nil
	}
	found, err := identify(pid)
	return found == identity, err
}

// ReadFile reads a small file. It makes half the system calls of os.ReadFile, which offers each file to the poller.
func ReadFile(path string) (string, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	var text bytes.Buffer
	_, err = text.ReadFrom(file)
	return text.String(), err
}

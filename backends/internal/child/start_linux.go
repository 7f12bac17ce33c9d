package child

import (
	"errors"
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Supported reports whether this system has all that Start needs.
var Supported = sync.OnceValue(func() bool {
	fd, err := unix.MemfdCreate("probe", unix.MFD_CLOEXEC)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	_, err = os.Stat("/proc/self/fd/" + strconv.Itoa(fd))
	identity, _ := identify(strconv.Itoa(os.Getpid())) // It is empty after an error.
	return err == nil && identity != ""
})

// Start starts a program in the root folder, with extra, if set, as its descriptor 5. It calls mark
// with the new process's id, and ends the process if that fails.
func Start(args, env []string, extra *os.File, mark func(pid int) error) (_ *Process, err error) {
	p := &Process{Exited: make(chan struct{}), Closed: make(chan struct{})}
	defer func() {
		if err != nil {
			_ = p.Close()
		}
	}()
	const reading, writing = 0, 1
	var theirs []uintptr
	for _, each := range []struct {
		file **os.File
		end  int
	}{{&p.Input, writing}, {&p.Output, reading}, {&p.Request, writing}} {
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			return nil, os.NewSyscallError("pipe", err)
		}
		defer unix.Close(ends[1-each.end])
		theirs = append(theirs, uintptr(ends[1-each.end]))
		*each.file = polled(ends[each.end])
	}
	stderr, err := unix.MemfdCreate("stderr", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	p.stderr = os.NewFile(uintptr(stderr), "stderr")
	// Processes that open it anew, as /dev/stderr, must not be written over.
	_, _ = unix.FcntlInt(uintptr(stderr), unix.F_SETFL, unix.O_APPEND)

	files := []uintptr{theirs[0], theirs[1], uintptr(stderr), theirs[2], p.Output.Fd()}
	if extra != nil {
		files = append(files, extra.Fd())
	}
	pidfd := -1
	p.PID, err = syscall.ForkExec(args[0], args, &syscall.ProcAttr{
		Dir: "/", Env: env, Files: files,
		Sys: &syscall.SysProcAttr{Setsid: true, PidFD: pidfdIfSupported(&pidfd)},
	})
	if err != nil {
		return nil, &os.PathError{Op: "start", Path: args[0], Err: err}
	}
	if err = mark(p.PID); err != nil {
		_ = unix.Kill(p.PID, unix.SIGKILL)
	}
	go p.wait(pidfd)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// polled returns a file whose reads and writes wait in Go's poller. Its Fd method leaves it so.
func polled(fd int) *os.File {
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK) // It cannot fail on an open pipe.
	return os.NewFile(uintptr(fd), "pipe")
}

// hasPidfd is false before Linux 5.3, and under some filters of system calls.
var hasPidfd = sync.OnceValue(func() bool {
	fd, err := unix.PidfdOpen(os.Getpid(), 0)
	return err == nil && unix.Close(fd) == nil
})

func pidfdIfSupported(fd *int) *int {
	if hasPidfd() {
		return fd
	}
	return nil
}

// wait reaps the process once it has ended. Without a pidfd, that takes a thread.
func (p *Process) wait(pidfd int) {
	defer close(p.Exited)
	var info unix.Siginfo
	peek := func(options int) bool {
		for {
			err := unix.Waitid(unix.P_PID, p.PID, &info, unix.WEXITED|unix.WNOWAIT|options, nil)
			if !errors.Is(err, unix.EINTR) {
				return err != nil || info.Signo != 0
			}
		}
	}
	if pidfd >= 0 {
		file := polled(pidfd)
		if conn, err := file.SyscallConn(); err == nil {
			_ = conn.Read(func(uintptr) bool { return peek(unix.WNOHANG) }) // If this fails, the next call waits.
		}
		_ = file.Close()
	}
	if info.Signo == 0 {
		peek(0)
	}
	// Until the process is reaped, no other can have its group's id.
	const exitedByItself = 1 // CLD_EXITED
	if info.Signo != 0 && info.Code != exitedByItself {
		_ = unix.Kill(-p.PID, unix.SIGKILL)
	}
	_, _ = syscall.Wait4(p.PID, &p.Status, 0, nil)
}

func unreadBytes(pipe *os.File) (n int, err error) {
	conn, err := pipe.SyscallConn()
	if err != nil {
		return 0, err
	}
	closedErr := conn.Control(func(fd uintptr) { n, err = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	return n, errors.Join(err, closedErr)
}

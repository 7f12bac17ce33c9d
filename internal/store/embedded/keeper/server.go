package keeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	logName = "redis.log"
	dataDir = "appendonlydir"
)

// A server is a running Redis, as its keeper sees it.
type server struct {
	keeper
	pid    int
	exited chan struct{}
}

// start runs a new Redis, which inherits the lock on its files.
func (k keeper) start(inUse context.Context, data *Lock) (*server, error) {
	defer data.Close()
	if err := k.socket.prepare(); err != nil {
		return nil, err
	}
	log, err := k.openLog()
	if err != nil {
		return nil, FolderError(k.dir.Name(), err)
	}
	defer log.Close()
	logStart, _ := log.Seek(0, io.SeekEnd)

	cmd := exec.Command(k.program,
		"--port", "0", "--unixsocket", string(k.socket), "--unixsocketperm", "600",
		"--appendonly", "yes", "--appendfsync", "always", "--save", "",
		"--maxmemory-policy", "noeviction",
		// Redis then packs a run's record, unless its job or outcome is long, into a third of the memory.
		"--hash-max-listpack-value", "1024",
		// No one reads these histograms, of which Redis would keep one for each command.
		"--latency-tracking", "no",
		// Redis 6 knows neither that option nor this one, and so stops before it touches a file.
		"--appenddirname", dataDir)
	cmd.Dir = k.dir.Name()
	cmd.Env = append(cmd.Environ(), "LC_ALL=C") // Redis refuses a locale that is not installed
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that the terminal's signals do not reach it
	cmd.ExtraFiles = []*os.File{data.File}
	if err := cmd.Start(); err != nil {
		k.socket.remove()
		return nil, fmt.Errorf("the embedded store did not start (%w): install Redis with `%s`", err, InstallCommand())
	}
	s := &server{k, cmd.Process.Pid, make(chan struct{})}
	data.handOver(s.pid)
	go func() {
		_ = cmd.Wait()
		close(s.exited)
	}()

	// Loading takes as long as the data needs, so the wait ends early only if the store's users leave.
	err = poll(inUse, math.MaxInt64, func() (bool, error) {
		if s.hasExited() {
			said, _ := io.ReadAll(io.NewSectionReader(log, logStart, 1<<20))
			return false, k.explain(string(said), cmd.ProcessState.String())
		}
		return k.socket.ready(), nil
	})
	if err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

func (k keeper) openLog() (*os.File, error) {
	if info, err := k.dir.Stat(logName); err == nil && info.Size() > 1<<20 {
		_ = k.dir.Rename(logName, logName+".1")
	}
	return k.dir.OpenFile(logName, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
}

// adopt takes over a Redis that is not this process's child. It has ended once
// the lock on its files is free.
func (k keeper) adopt() (*server, error) {
	data, err := k.dir.openLock(DataLock)
	if err != nil {
		return nil, err
	}
	s := &server{keeper: k, exited: make(chan struct{})}
	info, _ := k.socket.ask("INFO server")
	_, pid, _ := strings.Cut(info, "process_id:")
	_, _ = fmt.Sscan(pid, &s.pid)
	go func() {
		_ = data.flock(Exclusive)
		data.Release()
		close(s.exited)
	}()
	return s, nil
}

func (s *server) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// compact rewrites a log of writes that has outgrown its snapshot. Redis does
// so only when the log doubles within one run, so with short commands alone
// every start would be slower than the last.
func (s *server) compact() {
	const worthwhile = 512 << 10
	var snapshot, writes int64
	files, _ := fs.ReadDir(s.dir.FS(), dataDir)
	for _, file := range files {
		switch info, err := file.Info(); {
		case err != nil:
		case strings.Contains(file.Name(), ".incr."):
			writes += info.Size()
		default:
			snapshot += info.Size()
		}
	}
	if writes < max(worthwhile, snapshot/2) {
		return
	}
	_, _ = s.socket.ask("BGREWRITEAOF")
	_ = poll(context.Background(), waitLimit/4, func() (bool, error) {
		info, err := s.socket.ask("INFO persistence")
		return !strings.Contains(info, "aof_rewrite_in_progress:1"), err
	})
}

// stop returns once Redis has ended. Every write is on disk already.
func (s *server) stop() {
	defer s.removeSocket()
	if s.hasExited() {
		return
	}
	// The command acts at once, and a signal only at Redis's next tick.
	if _, err := s.socket.ask("SHUTDOWN NOSAVE"); !errors.Is(err, io.EOF) {
		s.signal(syscall.SIGTERM)
	}
	select {
	case <-s.exited:
	case <-time.After(waitLimit / 4):
		s.signal(syscall.SIGKILL)
		<-s.exited
	}
}

// removeSocket does nothing if another process has started a new Redis meanwhile.
func (s *server) removeSocket() {
	if data, _ := s.dir.try(DataLock, Exclusive); data != nil {
		s.socket.remove()
		data.Release()
	}
}

func (s *server) signal(sig syscall.Signal) {
	if s.pid > 0 && !s.hasExited() {
		_ = syscall.Kill(s.pid, sig)
	}
}

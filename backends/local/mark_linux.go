package local

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/drover-fleet/drover/backends/internal/label"
)

// The mark is [label.Limit], which one system call reads.

// canMarkByLimit is false under a hard limit, or a kernel such as gVisor.
func canMarkByLimit() bool {
	var own unix.Rlimit
	return unix.Prlimit(0, unix.RLIMIT_LOCKS, nil, &own) == nil && own.Max == unix.RLIM_INFINITY &&
		unix.Prlimit(0, unix.RLIMIT_LOCKS, &own, nil) == nil
}

// startMarked starts a sh and marks it. The sh has no script yet, so all its children will inherit the mark.
func startMarked(cmd *exec.Cmd, id, _ string) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	err := mark(cmd.Process.Pid, id)
	if err != nil {
		_, _ = cmd.Process.Kill(), cmd.Wait()
	}
	return err
}

func mark(pid int, id string) error {
	if !canMarkByLimit() {
		return nil
	}
	if err := unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: label.Limit(id), Max: unix.RLIM_INFINITY}, nil); err != nil {
		return fmt.Errorf("mark it as the sandbox's: %w", err)
	}
	return nil
}

// markTest returns a test for the live processes of a sandbox.
func markTest(_ context.Context, id, _ string) (func(pid int) bool, error) {
	if !canMarkByLimit() {
		return func(pid int) bool { return bytes.Contains(procFile(pid, "environ"), []byte(label.Variable(id))) }, nil
	}
	value := label.Limit(id)
	return func(pid int) bool {
		var limit unix.Rlimit
		return unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur == value && !isZombie(pid)
	}, nil
}

// isZombie reports whether a process is known to have ended, with all its threads.
func isZombie(pid int) bool {
	stat := procFile(pid, "stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	const state, threads = 0, 17
	return len(fields) > threads && string(fields[state]) == "Z" && string(fields[threads]) == "1"
}

// procFile is empty if the file cannot be read, as for a process that has ended.
func procFile(pid int, name string) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return data
}

func allProcesses() ([]int, error) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer proc.Close()
	names, err := proc.Readdirnames(0)
	pids := make([]int, 0, len(names))
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

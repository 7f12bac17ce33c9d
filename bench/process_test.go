package bench

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
)

// process is one that is read through Linux's /proc.
type process int

func (p process) file(name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p, name)) // It is empty once the process has ended.
	return string(data)
}

// megabytes returns a field that a file gives in kB.
func (p process) megabytes(file, field string) float64 {
	_, rest, _ := strings.Cut(p.file(file), "\n"+field+":")
	number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	size, _ := strconv.ParseFloat(number, 64)
	return size * 1024 / 1e6
}

func (p process) resident() float64 { return p.megabytes("status", "VmRSS") }

func (p process) openFiles(tb testing.TB) int {
	return len(testenv.Must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", p)))(tb))
}

// connectionsTo counts the open files that are TCP connections to an IPv4 address of this machine.
func (p process) connectionsTo(tb testing.TB, address string) (count int) {
	port := fmt.Sprintf(":%04X", testenv.Must(netip.ParseAddrPort(address))(tb).Port())
	sockets := map[string]bool{}
	for line := range strings.Lines(p.file("net/tcp")) {
		const remote, inode = 2, 9
		if fields := strings.Fields(line); len(fields) > inode && strings.HasSuffix(fields[remote], port) {
			sockets["socket:["+fields[inode]+"]"] = true
		}
	}
	for _, fd := range testenv.Must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p)))(tb) {
		if target, _ := os.Readlink(fd); sockets[target] {
			count++
		}
	}
	return count
}

// shells lists the processes of a fleet's sandboxes, which have its home in their environment.
func (f *fleet) shells() (found []process) {
	for _, entry := range testenv.Must(os.ReadDir("/proc"))(f.tb) {
		pid, err := strconv.Atoi(entry.Name())
		if env := process(pid).file("environ"); err == nil && strings.Contains(env, "DRV_SANDBOX=") && strings.Contains(env, "HOME="+f.home+"\x00") {
			found = append(found, process(pid))
		}
	}
	return found
}

// shellMemory is the proportional set size of those processes, in megabytes.
func (f *fleet) shellMemory() (sum float64) {
	for _, shell := range f.shells() {
		sum += shell.megabytes("smaps_rollup", "Pss")
	}
	return sum
}

// children counts those that have not been waited for, zombies too.
func (p process) children(tb testing.TB) (count int) {
	for _, list := range testenv.Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p)))(tb) {
		data, _ := os.ReadFile(list)
		count += len(strings.Fields(string(data)))
	}
	return count
}

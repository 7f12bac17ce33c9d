package keeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

const (
	keeperArg = "__keep-store"
	// A keeper inherits its lock, and a pipe on which it reports how the start went.
	keeperLockFD, keeperReportFD = 3, 4
	reportReady                  = "ready"
)

// A keeper runs one folder's Redis for as long as any process uses it.
type keeper struct {
	dir     *Folder
	program string
	socket  socket
}

// startKeeper hands the keeper's lock to a new process, and waits until Redis is ready.
func startKeeper(ctx context.Context, keeperRole *Lock, k keeper) (pid int, err error) {
	// A keeper takes as long to start as Redis does, so Redis is started from
	// here meanwhile, for the keeper to adopt. If that fails, the keeper tries too.
	var data *Lock
	if k.program != "" {
		data, _ = k.dir.try(DataLock, Exclusive)
	}
	report, pid, err := spawnKeeper(keeperRole, k)
	if err != nil {
		data.Release()
		keeperRole.Release()
		return 0, fmt.Errorf("start the embedded store's keeper: %w", err)
	}
	keeperRole.handOver(pid)
	defer report.Close()
	if data != nil {
		if _, err := k.start(ctx, data); err == nil {
			return pid, nil
		}
	}
	defer context.AfterFunc(ctx, func() { _ = report.SetReadDeadline(time.Now()) })()
	switch text, _ := io.ReadAll(report); {
	case string(text) == reportReady:
		return pid, nil
	case ctx.Err() != nil:
		return pid, ctx.Err()
	case len(text) == 0:
		return pid, errors.New("the embedded store's keeper ended before Redis was ready: try again")
	default:
		return pid, errors.New(string(text))
	}
}

func spawnKeeper(keeperRole *Lock, k keeper) (report *os.File, pid int, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, 0, err
	}
	report, reporter, err := os.Pipe()
	if err != nil {
		return nil, 0, err
	}
	defer reporter.Close()
	cmd := exec.Command(self, keeperArg, k.dir.Name(), k.program, string(k.socket))
	cmd.Dir = "/"
	cmd.ExtraFiles = []*os.File{keeperRole.File, reporter}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that the terminal's signals do not reach it
	if err := cmd.Start(); err != nil {
		return nil, 0, errors.Join(err, report.Close())
	}
	pid = cmd.Process.Pid
	_ = cmd.Process.Release()
	return report, pid, nil
}

// A keeper does its work from here, and not from main, so that it never pays for the
// start of the program's other packages, most of which Go initialises after this one.
func init() { //nolint:gochecknoinits // See above.
	if len(os.Args) == 5 && os.Args[1] == keeperArg {
		runKeeper()
	}
}

// runKeeper never returns.
func runKeeper() {
	syscall.CloseOnExec(keeperLockFD)
	syscall.CloseOnExec(keeperReportFD)
	// A service manager signals every process at once, and the users need
	// their store while they drain. Unlike Ignore, Notify is not inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	reporter := os.NewFile(keeperReportFD, "report")
	report := func(text string) { // only the first report is read
		_, _ = reporter.WriteString(text)
		_ = reporter.Close()
	}
	dir, err := OpenFolder(os.Args[2], false)
	if err == nil {
		err = keeper{dir, os.Args[3], socket(os.Args[4])}.keep(func() { report(reportReady) })
	}
	if err != nil {
		report(err.Error())
		os.Exit(1)
	}
	syscall.Exit(0) // under the race detector, os.Exit(0) first sleeps for a second
}

// keep returns when the users are gone or Redis cannot start. In the second
// case a user starts the next keeper, and so learns the reason.
func (k keeper) keep(ready func()) error {
	users, err := k.dir.openLock(usersLock)
	if err != nil {
		return err
	}
	// The lock must stay open until the process exits, since the goroutine below may still wait for it.
	defer runtime.KeepAlive(users)
	inUse, unused := context.WithCancel(context.Background())
	go func() {
		_ = users.flock(Exclusive)
		unused()
	}()
	for {
		redis, err := k.adoptOrStart(inUse)
		if err != nil {
			return err
		}
		ready()
		select {
		case <-inUse.Done():
			redis.compact()
			redis.stop()
			return nil
		case <-redis.exited:
			time.Sleep(20 * time.Millisecond) // in case it crashes again and again
		}
	}
}

// adoptOrStart returns a Redis that another process started, or else a new one.
func (k keeper) adoptOrStart(inUse context.Context) (*server, error) {
	var data *Lock
	err := poll(context.Background(), waitLimit/2, func() (done bool, err error) {
		data, err = k.dir.try(DataLock, Exclusive)
		return data != nil || k.socket.ready(), err
	})
	switch {
	case errors.Is(err, errWaitLimit):
		return nil, fmt.Errorf("a Redis (process %d) has the files in %s open, but does not answer at %s: end it", k.dir.Inheritor(DataLock), k.dir.Name(), k.socket)
	case err != nil:
		return nil, err
	case data == nil:
		return k.adopt()
	}
	return k.start(inUse, data)
}

package child

import (
	"errors"
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// A Process leads a session of its own. Its descriptors are:
//
//	0  Input
//	1  Output
//	2  a file in memory, which Stderr reads
//	3  Request
//	4  the reading end of its own output, so that the worker's death sends it no SIGPIPE
type Process struct {
	PID int
	// These are the worker's ends of the pipes.
	Input, Output, Request *os.File
	// Exited is closed once the process has ended, and Status then says how. If a signal ended
	// it, so has the rest of its group been.
	Exited chan struct{}
	Status syscall.WaitStatus
	// Closed is closed by Close.
	Closed chan struct{}

	stderr  *os.File
	closing sync.Once
}

// Identity is what the scripts know the process by, or "" if it has ended.
func (p *Process) Identity() (string, error) { return identify(strconv.Itoa(p.PID)) }

// Stderr returns the start of what the process has written there.
func (p *Process) Stderr(limit int) string {
	text := make([]byte, limit)
	n, _ := p.stderr.ReadAt(text, 0) // It is usually shorter, which counts as an error.
	return string(text[:n])
}

// CopyOutput copies the output to w until every writer has closed it, or until grace has passed
// since the process ended. It reports whether a writer may be left.
func (p *Process) CopyOutput(w io.Writer, grace time.Duration) (stillOpen bool, err error) {
	copied := make(chan struct{})
	defer close(copied)
	go func() {
		select {
		case <-p.Exited:
			_ = p.Output.SetReadDeadline(time.Now().Add(grace)) // It fails only if the copy has failed too.
		case <-copied:
		}
	}()
	err = copyGrowing(w, p.Output)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return err != nil, err
	}
	// If w or this machine was slow, the pipe still holds the end of the process's own output.
	unread, err := unreadBytes(p.Output)
	if err == nil {
		err = p.Output.SetReadDeadline(time.Time{})
	}
	if err == nil {
		_, err = io.CopyN(w, p.Output, int64(unread))
	}
	return true, err
}

// copyGrowing is io.Copy with a buffer that starts small, because most commands print little.
func copyGrowing(w io.Writer, r io.Reader) error {
	const small, large = 2 << 10, 64 << 10
	for buffer := make([]byte, small); ; {
		n, err := r.Read(buffer)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := w.Write(buffer[:n]); err != nil {
			return err
		}
		if n == small && len(buffer) == small {
			buffer = make([]byte, large)
		}
	}
}

// Close closes the worker's ends, and sends no signal. It is safe to call twice.
func (p *Process) Close() error {
	p.closing.Do(func() {
		close(p.Closed)
		for _, file := range []*os.File{p.Request, p.Input, p.Output, p.stderr} {
			_ = file.Close() // Some have been closed already, to mark the end of what was sent.
		}
	})
	return nil
}

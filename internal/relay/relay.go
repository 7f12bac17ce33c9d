// Package relay lets a worker listen on a sandbox's loopback address, also where the sandbox has no network.
//
// A small program in the sandbox accepts the connections, and carries them over its standard input
// and output. It knows nothing of what they carry, holds no secret, and exits when its input ends.
// It is a script for whichever of Perl, Python and Node.js the sandbox has, so it does not matter what
// system the worker runs on. A sandbox with none of them gets a copy of the worker's own program.
//
// # Protocol
//
// The program first prints its port, on a line. From then on both sides send frames: a connection's
// number and the size of the data, each as 4 bytes with the highest first, and then the data. An empty
// frame from the program opens a connection if its number is higher than any before. Any other
// empty frame closes one. Frames for a connection that is closed are dropped.
package relay

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/drover-fleet/drover/backends"
)

// startTimeout is how long a program gets to name its port.
const startTimeout = time.Minute

var (
	//go:embed relay.pl
	perlScript string
	//go:embed relay.py
	pythonScript string
	//go:embed relay.js
	nodeScript string
)

// scripts are in the order in which they are tried: the one that starts fastest comes first.
func scripts() [][]string {
	// Python's flags keep the files of the working folder from being imported.
	return [][]string{{"perl", "-e", perlScript}, {"python3", "-I", "-S", "-c", pythonScript}, {"node", "-e", nodeScript}}
}

// ErrCannotRun means that the sandbox can run none of the relay's programs.
var ErrCannotRun = errors.New("the relay for the agent's model calls cannot run in this sandbox: install perl, python3 or node there")

var errNoPort = errors.New("the relay named no port")

// Listen starts a relay in the sandbox. It may use the shell, to copy a program there.
func Listen(ctx context.Context, session *backends.Session, shell *backends.Shell) (*Listener, error) {
	for _, program := range scripts() {
		if l, err := start(ctx, session, program); !errors.Is(err, errNoPort) {
			return l, err
		}
	}
	l, err := startOwnProgram(ctx, session, shell)
	if errors.Is(err, errNoPort) {
		return nil, ErrCannotRun
	}
	return l, err
}

func start(ctx context.Context, session *backends.Session, program []string) (*Listener, error) {
	stream, err := session.Pipe(ctx, program...)
	if err != nil {
		return nil, err
	}
	timed, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	stop := context.AfterFunc(timed, func() { _ = stream.Close() })
	frames := bufio.NewReader(stream)
	line, _ := frames.ReadSlice('\n') // Whatever went wrong, the line then holds no port.
	port, err := strconv.ParseUint(strings.TrimSpace(string(line)), 10, 16)
	if stop() && err == nil {
		return newListener(int(port), frames, stream), nil
	}
	_ = stream.Close()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, errNoPort
}

// closeQuietly is for a connection that is no longer needed, so that an error does not matter.
func closeQuietly(c io.Closer) { _ = c.Close() }

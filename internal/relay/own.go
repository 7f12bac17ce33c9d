package relay

import (
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
)

// ownArgument makes a program that calls Main a relay.
const ownArgument = "--be-a-harness-relay"

// ownProgramRelays says that this program calls Main. One that embeds a worker may not.
var ownProgramRelays atomic.Bool

// Main must come first in a program's main function, for a copy of the program to serve as a
// relay. In such a copy it never returns.
func Main() {
	ownProgramRelays.Store(true)
	if len(os.Args) != 2 || os.Args[1] != ownArgument {
		return
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		os.Exit(1)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	carry(listener, os.Stdin, &frameWriter{to: os.Stdout})
	os.Exit(0)
}

// carry is the sandbox's side of the protocol. Its goroutines end with the process.
func carry(listener net.Listener, input io.Reader, frames *frameWriter) {
	var sockets sync.Map
	go func() {
		for id := uint32(1); ; id++ {
			socket, err := listener.Accept()
			if err != nil {
				os.Exit(1)
			}
			sockets.Store(id, socket)
			_ = frames.send(id, nil) // If the stream is broken, the input ends too.
			go func() {
				_, _ = io.Copy(connWriter{frames, id}, socket)
				_ = frames.send(id, nil)
				sockets.Delete(id)
				closeQuietly(socket)
			}()
		}
	}()
	for {
		id, data, err := readFrame(input, nil)
		if err != nil {
			return
		}
		switch socket, open := sockets.Load(id); {
		case !open:
		case len(data) == 0:
			closeQuietly(socket.(net.Conn))
		default:
			_, _ = socket.(net.Conn).Write(data) // Its reader notices if it has broken.
		}
	}
}

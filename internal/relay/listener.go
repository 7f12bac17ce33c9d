package relay

import (
	"io"
	"net"
	"sync"
)

// maxConnections bounds what a sandbox can make its worker hold. Any more are closed at once.
const maxConnections = 128

// Listener accepts the connections that are made to a port in a sandbox.
type Listener struct {
	port     int
	stream   io.Closer
	frames   *frameWriter
	accepted chan net.Conn
	closing  sync.Once
	// closed is closed by Close, and ended once the stream has ended, for whatever reason.
	closed, ended chan struct{}

	mu sync.Mutex
	// inputs holds the end of each open connection into which the sandbox's data is written.
	inputs map[uint32]net.Conn
}

func newListener(port int, frames io.Reader, stream io.WriteCloser) *Listener {
	l := &Listener{
		port: port, stream: stream, frames: &frameWriter{to: stream}, inputs: map[uint32]net.Conn{},
		accepted: make(chan net.Conn), closed: make(chan struct{}), ended: make(chan struct{}),
	}
	go l.receive(frames)
	return l
}

// Addr is the address inside the sandbox.
func (l *Listener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: l.port} }

// Accept returns net.ErrClosed once the listener is closed, or the relay has died.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.accepted:
		return c, nil
	case <-l.ended:
		return nil, net.ErrClosed
	}
}

// Close ends the relay, and every connection with it. It is safe to call twice.
func (l *Listener) Close() error {
	l.shut()
	<-l.ended
	return nil
}

func (l *Listener) shut() {
	l.closing.Do(func() {
		close(l.closed)
		closeQuietly(l.stream)
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, input := range l.inputs {
		closeQuietly(input)
	}
}

// receive buffers nothing: it waits until each frame's data has been read.
func (l *Listener) receive(frames io.Reader) {
	defer close(l.ended)
	defer l.shut()
	var last uint32
	var buffer []byte
	for {
		id, data, err := readFrame(frames, buffer)
		if err != nil {
			return
		}
		buffer = data
		l.mu.Lock()
		input, open := l.inputs[id], len(l.inputs)
		l.mu.Unlock()
		switch {
		case id > last && open >= maxConnections:
			_ = l.frames.send(id, nil) // The next read notices a broken stream.
		case id > last:
			l.open(id)
		case input == nil:
		case len(data) == 0:
			closeQuietly(input)
		default:
			_, _ = input.Write(data) // It fails only if the connection has been closed.
		}
		last = max(last, id)
	}
}

func (l *Listener) open(id uint32) {
	input, output := net.Pipe()
	l.mu.Lock()
	l.inputs[id] = input
	l.mu.Unlock()
	select {
	case l.accepted <- &conn{Conn: output, listener: l, id: id}:
	case <-l.closed:
		closeQuietly(input)
	}
}

// conn reads from a pipe, which gives it deadlines, and writes straight to the stream.
type conn struct {
	net.Conn
	listener *Listener
	id       uint32
}

func (c *conn) Write(data []byte) (int, error) {
	return connWriter{c.listener.frames, c.id}.Write(data)
}

func (c *conn) Close() error {
	l := c.listener
	l.mu.Lock()
	_, open := l.inputs[c.id]
	delete(l.inputs, c.id)
	l.mu.Unlock()
	closeQuietly(c.Conn)
	if !open {
		return nil
	}
	return l.frames.send(c.id, nil)
}

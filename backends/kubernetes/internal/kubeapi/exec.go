package kubeapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/drover-fleet/drover/internal/net/httpjson"
)

// The first byte of each message of an exec says which channel the rest is for.
const (
	stdinChannel  = 0
	stdoutChannel = 1
	statusChannel = 3
)

const (
	// maxWrite is the size of a message, which the server holds in memory whole.
	maxWrite = 32 << 10
	// keepAliveEvery is well within the minute after which load balancers drop an idle connection.
	keepAliveEvery = 20 * time.Second
)

// A Stream is the standard input and output of a process in a pod. It has one reader at a time.
type Stream struct {
	conn *websocket.Conn
	// message is the rest of the output that is being read, or nil.
	message io.Reader
	// Failure is why the process could not start or has failed. It is set by the Read that returns io.EOF.
	Failure string

	mu        sync.Mutex
	keepAlive *time.Timer // It is nil once the stream is closed.
}

// Exec starts a program, which outlives ctx. Its name is in the URL, and so in the cluster's audit log.
func (c *Client) Exec(ctx context.Context, pod, container, program string) (*Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	header, err := c.header(ctx)
	if err != nil {
		return nil, err
	}
	query := url.Values{"container": {container}, "command": {program}, "stdin": {"true"}, "stdout": {"true"}}
	//nolint:bodyclose // Dial closes it.
	conn, reply, err := websocket.Dial(ctx, c.server+c.pods()+"/"+pod+"/exec?"+query.Encode(), &websocket.DialOptions{
		// The two differ only in a message that is not used here. Servers before 1.30 have only the second.
		HTTPClient: c.http, HTTPHeader: header, Subprotocols: []string{"v5.channel.k8s.io", "v4.channel.k8s.io"},
	})
	switch {
	case err != nil && reply != nil && reply.StatusCode != http.StatusSwitchingProtocols:
		read, _ := httpjson.Read(reply, maxReply) // The status says enough if the body is cut.
		return nil, c.refusal(read)
	case err != nil:
		return nil, c.unreachable(httpjson.WithoutURL(err))
	}
	conn.SetReadLimit(-1)
	s := &Stream{conn: conn}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keepAlive = time.AfterFunc(keepAliveEvery, s.sendNothing)
	return s, nil
}

// sendNothing stands in for a ping, whose answer an idle stream has no reader for.
func (s *Stream) sendNothing() {
	err := s.send(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && s.keepAlive != nil {
		s.keepAlive.Reset(keepAliveEvery)
	}
}

func (s *Stream) send(input []byte) error {
	return s.conn.Write(context.Background(), websocket.MessageBinary, append([]byte{stdinChannel}, input...))
}

func (s *Stream) Write(p []byte) (n int, err error) {
	for n < len(p) {
		part := p[n:min(len(p), n+maxWrite)]
		if err := s.send(part); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, nil
}

func (s *Stream) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if s.message == nil {
			err = s.nextMessage()
			continue
		}
		n, err = s.message.Read(p)
		if err == io.EOF { //nolint:errorlint // A wrapped one is the end of the connection, and not of the message.
			s.message, err = nil, nil
		}
	}
	return n, err
}

// nextMessage sets message if the next one is output, and otherwise reads it whole.
func (s *Stream) nextMessage() error {
	_, message, err := s.conn.Reader(context.Background())
	if websocket.CloseStatus(err) == websocket.StatusNormalClosure {
		return io.EOF
	} else if err != nil {
		return err
	}
	var channel [1]byte
	if _, err := io.ReadFull(message, channel[:]); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	if channel[0] == stdoutChannel {
		s.message = message
		return nil
	}
	rest, err := io.ReadAll(io.LimitReader(message, maxReply))
	var said status
	if channel[0] == statusChannel && json.Unmarshal(rest, &said) == nil {
		s.Failure = said.Error()
	}
	return err
}

// Close ends the process's input, and sends it no signal.
func (s *Stream) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keepAlive == nil {
		return nil
	}
	s.keepAlive.Stop()
	s.keepAlive = nil
	return s.conn.CloseNow()
}

// Package netns opens sockets in the network namespace of a service that a test has started.
package netns

import (
	"net"
	"net/http"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
)

// A Namespace is the file of one, such as /proc/PID/ns/net.
type Namespace string

// Dial connects to an IPv4 address and port there.
func (n Namespace) Dial(address string) (net.Conn, error) {
	return within(string(n), func() (net.Conn, error) { return net.Dial("tcp4", address) })
}

// Serve runs a handler at one of its addresses until the test ends, and returns the URL.
func (n Namespace) Serve(t testing.TB, ip string, handler http.Handler) string {
	t.Helper()
	listener := testenv.Must(within(string(n), func() (net.Listener, error) { return net.Listen("tcp4", ip+":0") }))(t)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return "http://" + listener.Addr().String()
}

package kubetest

import (
	"io"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
)

// A Relay carries connections from this machine's loopback to the API server, until its test ends.
type Relay struct {
	// Addr is where it listens.
	Addr string

	mu    sync.Mutex
	isCut bool
	open  map[net.Conn]bool
}

func (c *Cluster) relay(t testing.TB) *Relay {
	t.Helper()
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	r := &Relay{Addr: listener.Addr().String(), open: map[net.Conn]bool{}}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { r.carry(c, client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		r.Cut()
		running.Wait()
	})
	return r
}

func (r *Relay) carry(c *Cluster, client net.Conn) {
	defer client.Close()
	server, err := c.network.Dial(apiAddress)
	if err != nil {
		return
	}
	defer server.Close()
	r.mu.Lock()
	isCut := r.isCut
	r.open[client], r.open[server] = true, true
	r.mu.Unlock()
	if !isCut {
		var sending sync.WaitGroup
		sending.Go(func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		})
		_, _ = io.Copy(client, server)
		_ = client.Close()
		sending.Wait()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.open, client)
	delete(r.open, server)
}

// Cut ends the open connections, and each new one at once, until Restore.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isCut = true
	for conn := range r.open {
		_ = conn.Close()
	}
}

// Restore lets connections through again.
func (r *Relay) Restore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isCut = false
}

// Serve runs a handler inside the cluster's network, and returns the URL at which pods reach it.
func (c *Cluster) Serve(t testing.TB, handler http.Handler) string {
	t.Helper()
	c.Start(t)
	return c.network.Serve(t, gateway, handler)
}

package embedded

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/drover-fleet/drover/internal/host/clock"
)

// memory is a store that ends with this process.
type memory struct {
	url       string
	server    *miniredis.Miniredis
	stopClock func()
}

func startMemory() (*memory, error) {
	// miniredis has no Unix sockets, and every user can reach loopback.
	server, password := miniredis.NewMiniRedis(), rand.Text()
	server.RequireAuth(password)
	if err := server.StartAddr("127.0.0.1:0"); err != nil {
		return nil, fmt.Errorf("start the store in memory: %w", err)
	}
	// Its keys expire only when it is told that time has passed.
	last := time.Now()
	stopClock := clock.Every(100*time.Millisecond, func(context.Context) {
		now := time.Now()
		server.FastForward(now.Sub(last))
		last = now
	})
	return &memory{"redis://:" + password + "@" + server.Addr(), server, stopClock}, nil
}

func (m *memory) stop() {
	m.stopClock()
	m.server.Close()
}

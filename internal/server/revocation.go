package server

import (
	"context"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/host/clock"
)

// recheckEvery is how long a stream or a download may outlast its token or its sign-in.
const recheckEvery = 500 * time.Millisecond

// watches holds one watch for each credential that has requests under way, so that a thousand streams cost Redis what one does.
type watches struct {
	mu   sync.Mutex
	open map[credential]*watch
}

type watch struct {
	requests int
	// valid ends when the credential does, or its last request.
	valid context.Context
	end   context.CancelFunc
}

// whileValid returns a context that also ends when the credential is revoked, expires or is signed out.
func (s *Server) whileValid(ctx context.Context, c credential) (_ context.Context, done func()) {
	// The shared token lasts as long as the server.
	if c == (credential{}) {
		return ctx, func() {}
	}
	s.watches.mu.Lock()
	defer s.watches.mu.Unlock()
	w := s.watches.open[c]
	if w == nil {
		w = &watch{}
		w.valid, w.end = context.WithCancel(context.Background())
		s.watches.open[c] = w
		go s.recheck(w, c)
	}
	w.requests++

	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(w.valid, cancel)
	return ctx, func() {
		stop()
		cancel()
		s.watches.leave(c)
	}
}

func (ws *watches) leave(c credential) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.open[c]
	w.requests--
	if w.requests == 0 {
		w.end()
		delete(ws.open, c)
	}
}

// recheck polls, since a notice could be lost, and an expiry sends none. An outage of Redis ends nothing.
func (s *Server) recheck(w *watch, c credential) {
	for clock.Sleep(w.valid, recheckEvery) == nil {
		if _, err := s.identify(w.valid, c); isUnauthorized(err) {
			w.end()
		}
	}
}

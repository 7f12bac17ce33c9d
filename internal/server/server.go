package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/monitor"
	"github.com/drover-fleet/drover/internal/store/token"
)

const (
	headerTimeout = 10 * time.Second
	// requestTimeout limits each of reading a body, working on it, and one write.
	requestTimeout = 30 * time.Second
	// transferTimeout takes its place for a request or a reply that carries files.
	transferTimeout = 5 * time.Minute
	idleTimeout     = 2 * time.Minute
	maxHeaderBytes  = 64 << 10
	// shutdownGrace is how long a stopping server waits for requests under way.
	shutdownGrace = 2 * time.Second
)

// Config is what a server needs from the wiring.
type Config struct {
	// Token is the shared one, which is an admin's. Whoever has it can run commands on the workers.
	Token   string
	Version string
	Monitor *monitor.Monitor
	// Redis holds the named tokens, the sign-ins, and the marks of links that have been used, which all servers share.
	Redis *redis.Client
}

// Server serves one fleet.
type Server struct {
	cfg     Config
	log     *zap.Logger
	keys    signer
	fleet   fleet.Fleet
	tokens  *token.Store
	watches watches

	http   *http.Server
	served chan struct{}
	// stopping ends at Shutdown, and takes the event streams with it.
	stopping context.Context
	// streams holds a value for each open event stream.
	streams chan struct{}
	// unsent counts the bytes that maxUnsent limits.
	unsent *semaphore.Weighted
}

// Start serves on the listener until Shutdown, which also closes it.
func Start(listener net.Listener, f fleet.Fleet, cfg Config, log *zap.Logger) *Server {
	stopping, stop := context.WithCancel(context.Background())
	s := &Server{
		cfg: cfg, log: log, keys: signer(cfg.Token), fleet: f, tokens: token.NewStore(cfg.Redis), watches: watches{open: map[credential]*watch{}},
		served: make(chan struct{}), stopping: stopping, streams: make(chan struct{}, maxStreams), unsent: semaphore.NewWeighted(maxUnsent),
	}
	s.http = &http.Server{
		Handler:           s.router(),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      2 * requestTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          zap.NewStdLog(log),
	}
	s.http.RegisterOnShutdown(stop)
	go func() {
		defer close(s.served)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the server has stopped", zap.Error(err))
		}
	}()
	return s
}

// Shutdown ends the event streams, and gives other requests a moment to finish.
func (s *Server) Shutdown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, shutdownGrace)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	<-s.served
}

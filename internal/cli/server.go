package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/server"
	"github.com/drover-fleet/drover/internal/wiring"
)

// shortestSafeToken is the length from which a token cannot be guessed over a network.
const shortestSafeToken = 16

func (a *app) serverCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "server",
		GroupID: groupFleet,
		Short:   "Serve the HTTP API and the dashboard",
		Long: `Serve the HTTP API and the dashboard, at DROVER_LISTEN.

Requests need a token from 'drover tokens create', or the admin's in DROVER_API_TOKEN.
With that unset, one is made and kept in the home, in api-token. Run as many servers
as you like, with the same DROVER_API_TOKEN.`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.load(nil); err != nil {
				return err
			}
			web, err := a.listen(cmd.Context(), serverOnly)
			if err != nil {
				return err
			}
			defer web.close()
			return a.serve(cmd.Context(), wiring.Lasting, a.blobsRole, web.role)
		},
	}
}

// apiToken returns what every HTTP request must carry, but for the health checks.
// Call it before a worker starts, which then redacts a token that was just made.
func (a *app) apiToken() (string, error) {
	token, err := a.settings.APIToken()
	return token, badInput(err)
}

// serverMode says what else a server's process does.
type serverMode int

const (
	serverOnly serverMode = iota
	withWorker
)

// webServer is a server that has its address and token, and has yet to start.
type webServer struct {
	*app
	mode     serverMode
	listener net.Listener
	token    string
	// portWasTaken says that the default address was taken.
	portWasTaken bool
}

// listen comes before any role starts, so that a taken address stops nothing halfway.
func (a *app) listen(ctx context.Context, mode serverMode) (w *webServer, err error) {
	w = &webServer{app: a, mode: mode}
	if w.token, err = a.apiToken(); err != nil {
		return nil, err
	}
	address := a.settings.Server.Listen
	w.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address)
	// A second home's fleet should not fail for a port that no one chose.
	if errors.Is(err, syscall.EADDRINUSE) && mode == withWorker && !a.settings.Origin("server.listen").IsSet() {
		host, _, _ := net.SplitHostPort(address)
		w.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, "0"))
		w.portWasTaken = true
	}
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, badInput(fmt.Errorf("%s is in use, perhaps by another drover: stop that, or set DROVER_LISTEN to another address; 127.0.0.1:0 takes any free port", address))
	case err != nil:
		return nil, badInput(fmt.Errorf("cannot listen on %.80q (%w): set DROVER_LISTEN to an address of this machine, such as 127.0.0.1:7420", address, err))
	}
	return w, nil
}

func (w *webServer) close() { _ = w.listener.Close() }

func (w *webServer) role(_ context.Context, s *wiring.Store) (stop func(context.Context), err error) {
	served, err := w.wire().ServedFleet(s)
	if err != nil {
		return nil, badInput(err)
	}
	running := server.Start(w.listener, served, server.Config{Token: w.token, Version: w.build().Version, Monitor: s.Monitor(), Redis: s.Redis()}, w.log)
	forget := w.announce()
	return func(ctx context.Context) {
		forget()
		running.Shutdown(ctx)
		served.Close()
	}, nil
}

// announce tells the user, and 'drover dashboard', where the server is.
func (w *webServer) announce() (forget func()) {
	url := browserURL(w.listener.Addr().String())
	private := w.listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	if w.portWasTaken {
		w.log.Warn(w.settings.Server.Listen + " is in use, so the server has another port: DROVER_LISTEN sets a fixed one")
	}
	if !private && len(w.token) < shortestSafeToken {
		w.log.Warn("the API token is short enough to guess, and other machines can reach it: use one from 'openssl rand -hex 16'")
	}
	forget = w.noteAddress(url)
	w.log.Info("server ready", zap.String("url", url))
	// Output that is not a terminal may be a log, whose readers must not be able to sign in from another machine.
	if isTerminal(w.stdout) || private && w.mode == withWorker {
		catchSIGPIPE()
		_ = w.printLink(url, server.SignInCode(w.token), "Dashboard: ")
	}
	return forget
}

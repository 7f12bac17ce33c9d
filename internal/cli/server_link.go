package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/server"
)

// addressName is the file in the home that holds its running server's URL, whose
// port may be one that no setting names.
const addressName = "server-url"

func (a *app) dashboardCommand() *cobra.Command {
	var base string
	cmd := &cobra.Command{
		Use:     "dashboard",
		GroupID: groupFleet,
		Short:   "Print a link that signs in to the dashboard",
		Long: `Print a link that signs in to the dashboard. It works once, within 15 minutes,
and does not hold the token.`,
		Example: `  drover dashboard
  DROVER_API_TOKEN=... drover dashboard --url https://drover.example.com`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.load(nil); err != nil {
				return err
			}
			if a.settings.Server.URL != "" {
				return a.printRemoteLink(cmd.Context(), base)
			}
			if base == "" {
				noted, _ := os.ReadFile(a.addressFile())
				base = cmp.Or(strings.TrimSpace(string(noted)), browserURL(a.settings.Server.Listen))
				conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(cmd.Context(), "tcp", strings.TrimPrefix(base, "http://"))
				if err != nil {
					return badInput(fmt.Errorf("no server answers at %s: start 'drover up' or 'drover server', or give --url", base))
				}
				_ = conn.Close()
			} else if u, err := url.Parse(base); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
				return badInput(fmt.Errorf("--url is %.80q: give an address such as https://drover.example.com", base))
			}
			token, err := a.apiToken()
			if err != nil {
				return err
			}
			return a.printLink(base, server.SignInCode(token), "")
		},
	}
	cmd.Flags().StringVar(&base, "url", "", "the `URL` at which your browser reaches the server (default: DROVER_URL, or this home's)")
	return cmd
}

// printRemoteLink has the server make the code, since only that can sign one for a named token.
func (a *app) printRemoteLink(ctx context.Context, base string) error {
	remote, err := a.wire().Client(a.warnText)
	if err != nil {
		return err
	}
	defer remote.Close()
	made, err := remote.SignInCode(ctx)
	if err != nil {
		return err
	}
	return a.printLink(cmp.Or(base, remote.URL()), made.Code, "")
}

func (a *app) printLink(base, code, label string) error {
	link := server.SignInLink(base, code)
	return a.print(struct {
		URL       string    `json:"url"`
		Link      string    `json:"link"`
		ExpiresAt time.Time `json:"expires_at"`
	}{base, link, time.Now().Add(server.LinkLife).UTC()}, label+link)
}

// browserURL is where this machine reaches a listener's address.
func browserURL(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}

func (a *app) addressFile() string { return filepath.Join(a.settings.Home, addressName) }

// noteAddress writes the server's URL to the home. It ignores a home that cannot be written, as in a container.
func (a *app) noteAddress(url string) (forget func()) {
	_ = os.WriteFile(a.addressFile(), []byte(url+"\n"), 0o600)
	return func() {
		if noted, _ := os.ReadFile(a.addressFile()); string(noted) == url+"\n" {
			_ = os.Remove(a.addressFile())
		}
	}
}
